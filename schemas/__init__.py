"""What each harness writes, and how its rows become validated frames."""
