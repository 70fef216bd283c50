"""What modelbench writes, and the frames that it becomes."""
