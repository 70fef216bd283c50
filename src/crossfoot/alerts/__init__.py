"""Alerts: what they say and how they are delivered."""
