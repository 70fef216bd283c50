"""Runs checks, and turns their evidence into findings."""
