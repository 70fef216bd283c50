"""JSON as Python writes it, which allows NaN, Infinity and lone surrogates."""

import json
import re
from typing import Any

import msgspec

_strict = msgspec.json.Decoder().decode
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(text: bytes | msgspec.Raw) -> Any:
    """Decodes JSON, or raises ValueError or RecursionError. A lone surrogate becomes U+FFFD."""
    try:
        return _strict(text)
    except ValueError:
        value = json.loads(str(text, "utf-8-sig"))
    if _SURROGATE_ESCAPE.search(text):
        value = json.loads(_LONE_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value
