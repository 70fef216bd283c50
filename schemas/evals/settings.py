"""Turns the values that a harness records into settings, which hold no text and no secret."""

import re
from collections.abc import Mapping
from hashlib import sha256
from math import isfinite
from typing import Any

import msgspec

from crossfoot.redaction import redact
from crossfoot.reports.model import Setting, SettingKind, SettingTopic
from crossfoot.schemas.credentials import holds_key, is_secret, is_secret_name
from crossfoot.schemas.values import LARGEST, as_object

MAX_SETTINGS = 200  # taken by name from one mapping; a larger one is a single hash

_WORD = re.compile(r"[A-Za-z0-9][\w.+-]*(?:[/:@][\w.+-]+){0,3}", re.ASCII)
_MAX_WORD = 80  # characters
_MAX_LISTED = 8  # words in a list that is shown
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{4,16}")


def setting(
    name: str,
    value: Any,
    kind: SettingKind,
    topic: SettingTopic = "options",
    *,
    default: Any = None,
    is_text: bool = False,
) -> list[Setting]:
    """Makes a list of the one setting, or of none if it is unset, its default or a credential.

    Numbers, flags and single words such as "high" or "org/model" are kept. Anything else becomes
    a hash, as does every string if `is_text` says that it may be part of a prompt.
    """
    key = name.rpartition(".")[2]
    if value is None or value == default or value in ([], {}) or is_secret(key, value):
        return []
    name = ".".join(part if _is_word(part) else digest(part) for part in name.split("."))
    may_be_secret = is_secret_name(key) or key.lower().endswith("key")
    return [Setting(name, _stored(value, is_text or may_be_secret), kind, topic)]


def settings_in(
    prefix: str,
    values: Any,
    kind: SettingKind,
    topic: SettingTopic = "options",
    *,
    defaults: Mapping[str, Any] | None = None,
    is_text: bool = False,
) -> list[Setting]:
    """Makes a setting named "prefix.key" of each entry of a JSON object."""
    if len(as_object(values)) > MAX_SETTINGS or type(values) is not dict:
        return setting(prefix, values, kind, topic, is_text=is_text)
    found = []
    for key, value in values.items():
        name, default = f"{prefix}.{key}" if prefix else key, (defaults or {}).get(key)
        found += setting(name, value, kind, topic, default=default, is_text=is_text)
    return found


def digest(value: Any) -> str:
    """Gives "#" and a short hash of a JSON value.

    The order of keys, unset keys, credentials and Python's memory addresses make no difference.
    """
    try:
        text = msgspec.json.encode(comparable(value), order="sorted")
    except RecursionError:
        text = b"nested too deeply"
    return f"#{sha256(text).hexdigest()[:10]}"


def comparable(value: Any) -> Any:
    """Takes out of a JSON value what can differ between two runs with the same settings."""
    if type(value) is dict:
        return {
            key: comparable(each)
            for key, each in value.items()
            if each is not None and not is_secret(key, each)
        }
    if type(value) in (list, tuple):
        return [comparable(each) for each in value]
    if type(value) is float:
        return int(value) if value.is_integer() else value if isfinite(value) else str(value)
    if type(value) is str:
        is_url = re.fullmatch(r"\w+://\S{1,2000}", value)
        return redact(value) if is_url else _ADDRESS.sub("", value)
    return value


def _stored(value: Any, is_text: bool) -> str | int | float | bool:
    if type(value) is bool:
        return value
    if type(value) in (int, float):
        return value if abs(value) < LARGEST else digest(value)
    words = value if type(value) is list and len(value) <= _MAX_LISTED else [value]
    if not is_text and all(type(each) in (str, int) and _is_word(str(each)) for each in words):
        return ", ".join(map(str, words))
    return digest(value)


def _is_word(text: str) -> bool:
    is_short = len(text) <= _MAX_WORD and _WORD.fullmatch(text.lstrip("_"))
    may_be_login = ":" in text.rpartition("@")[0]
    return bool(is_short) and not may_be_login and not holds_key(text)
