"""The local Prefect server, its password, and the pages that it shows."""
