"""The deployments: for `crossfoot serve` in catalog.py, and for a work pool in prefect.yaml."""

import crossfoot.service  # noqa: F401  (turns Prefect's telemetry off before anything imports it)
