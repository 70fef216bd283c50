"""What must be true of a run, one module per family."""
