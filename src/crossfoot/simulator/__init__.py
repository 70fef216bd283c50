"""Writes sample runs."""
