"""What must be true of an lm-evaluation-harness run, beside the checks in `evals`."""
