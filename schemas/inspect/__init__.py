"""What Inspect AI writes: one log for each task and model."""
