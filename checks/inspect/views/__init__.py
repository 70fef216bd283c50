"""What the checks of an Inspect log share."""
