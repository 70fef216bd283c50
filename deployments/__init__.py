"""Prefect deployments, and the local server and runner that serve them."""

import crossfoot.flows  # noqa: F401  (turns Prefect's telemetry off before anything imports it)
