"""Moved."""

from crossfoot.schemas.values import MAX_NAME, as_count, as_figure, as_number, is_id

__all__ = ["MAX_NAME", "as_count", "as_figure", "as_number", "is_id"]
