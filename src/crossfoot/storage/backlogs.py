"""Moved to `store.py`."""

from crossfoot.storage.store import Backlogs

__all__ = ["Backlogs"]
