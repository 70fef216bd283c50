"""Finds a run's files and reads each once. Nothing here imports pandas."""
