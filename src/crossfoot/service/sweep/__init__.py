"""Finds the runs in a watched folder that are new or have changed."""
