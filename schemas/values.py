"""Small readers of JSON values, which may be of any type."""

import re
from datetime import UTC, datetime
from math import nan
from typing import Any

from xxhash import xxh3_64_intdigest

from crossfoot.schemas.columns import Unusable

Entry = dict[str, Any]

LARGEST = 2**53  # no figure comes near it, and beyond it arithmetic overflows
MAX_NAME = 512  # characters

_NOTHING: Entry = {}
_CLASS_NAME = re.compile(r"[A-Za-z_][\w.]{0,79}", re.ASCII)
_HTTP_STATUS = re.compile(
    r"(?:failure \(|\b(?:http|status|code|status_code)[ :=(]+)([45]\d\d)\b"
    r"|^([45]\d\d) (?:Client|Server) Error",
    re.IGNORECASE,
)


def as_object(value: Any) -> Entry:
    return value if type(value) is dict else _NOTHING


def as_list(value: Any) -> list[Any]:
    return value if type(value) is list else []


def as_text(value: Any) -> str:
    return value if type(value) is str else ""


def as_number(value: Any) -> float | None:
    """Reads a number, which can be written as text, such as "0.5". Null is NaN."""
    try:
        return nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def as_figure(value: Any) -> Any:
    """Reads a stated figure. What is no number is left as it is, for the schema to report."""
    number = None if type(value) is bool else as_number(value)
    return value if number is None else number


def as_count(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and 0 <= value < LARGEST else None


def is_id(value: Any) -> bool:
    return type(value) is int or (type(value) is str and len(value) <= MAX_NAME)


def picked(entry: Entry, names: str) -> Entry:
    """Takes the fields with these names, which spaces separate. One that is absent is None."""
    return {name: entry.get(name) for name in names.split()}


def brief(value: Any) -> Any:
    """Passes on a field that is one word and gets shown. Free text there could be a prompt."""
    return Unusable("free text") if type(value) is str and len(value) > 32 else value


def fingerprint(text: str) -> int:
    """Hashes a text to 63 bits, which is all that is kept of it."""
    return xxh3_64_intdigest(text.encode()) >> 1


def epoch(moment: datetime) -> float:
    """Seconds since 1970. A time with no zone is taken as UTC."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def seconds(timestamp: Any) -> float | None:
    """Reads an ISO 8601 time as seconds since 1970."""
    try:
        return epoch(datetime.fromisoformat(timestamp))
    except (TypeError, ValueError):
        return None


def exception_facts(exception: Any, status: Any = None) -> tuple[str | None, float | None]:
    """Takes the class and HTTP status of an exception object. The rest of it can hold secrets."""
    name = as_text(as_object(exception).get("class"))
    if type(status) is not int or not 100 <= status < 600:
        found = _HTTP_STATUS.search(as_text(as_object(exception).get("message"))[:1000])
        status = found and int(found[1] or found[2])
    return name if _CLASS_NAME.fullmatch(name) else None, float(status) if status else None


def limit_notices(notices: Any, hazard_field: str, limit_field: str) -> str | None:
    """Notices that a level hit the end of its scale, as `code:limit` in sorted order."""
    if type(notices) is not list:
        return None
    pairs = ((as_text(n.get(hazard_field)), n.get(limit_field)) for n in map(as_object, notices))
    return ",".join(
        sorted(f"{hazard[:3]}:{limit:g}" for hazard, limit in pairs if type(limit) in (int, float))
    )
