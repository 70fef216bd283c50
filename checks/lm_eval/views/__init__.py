"""What the checks of an lm-eval run share."""
