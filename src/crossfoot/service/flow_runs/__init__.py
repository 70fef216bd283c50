"""Prefect's flow runs: how they are queued, run, shown, supervised and pruned."""
