"""Prefect deployments."""
