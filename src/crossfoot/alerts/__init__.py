"""Alerts: what to say, whether it is news, and getting it delivered once."""
