"""Tables derived from the stage frames and shared by the checks."""
