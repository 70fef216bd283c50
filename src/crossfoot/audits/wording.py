"""The small pieces that the audits' sentences and tables are made of."""

import math
from collections.abc import Sequence

MOST_LISTED = 4


def part(count: int, total: int) -> str:
    """Such as "3 of 1,200 (0.2%)"."""
    return f"{count:,} of {total:,}" + (f" ({count / total:.1%})" if total else "")


def listed(names: Sequence[str], separator: str = ", ") -> str:
    """The first few, and how many more there are."""
    more = len(names) - MOST_LISTED
    return separator.join(names[:MOST_LISTED]) + f"{separator}and {more:,} more" * (more > 0)


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def cell(number: float | None) -> float | None:
    """A figure as a table holds it: six significant digits, and None where it is undefined."""
    return float(f"{number:.6g}") if number is not None and math.isfinite(number) else None
