"""What must be true of an Inspect log, beside the checks in `evals`."""
