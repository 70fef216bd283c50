"""Runs benchmark jobs, and keeps what their alerts and digests say."""
