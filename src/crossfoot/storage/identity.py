"""Moved to `names.py`."""

from crossfoot.storage.names import Entry

__all__ = ["Entry"]
