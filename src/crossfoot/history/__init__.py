"""Runs compared over time: what is kept of each, where, and what counts as a change."""
