"""What must be true of a modelbench run. Each module is a family, and reads as a checklist."""
