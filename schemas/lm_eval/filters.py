"""Repeats lm-eval's built-in filters, which take an answer out of a request's replies.

Their regular expressions come from the file, so they are run under a time limit.
"""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import regex

from crossfoot.schemas.values import Entry

SECONDS = 5.0  # of CPU time for a run's patterns, and SECONDS_EACH more for each text
SECONDS_EACH = 0.005
MAX_PATTERN = 10_000  # characters

# lm-eval uses `re`, which has no timeout. `regex` takes these characters for other classes.
_CLASSES = regex.compile(r"\\[wWbBsS]")
_CLASSED_OTHERWISE = regex.compile(
    r"[\p{M}\p{No}\p{Nl}\p{So}\u200c\u200d\u203f\u2040\uff3f\x1c-\x1f]"
)
_LONG_REPEAT = regex.compile(r"\{\d{3,}|\{\d{2}.*\{\d{2}.*\{\d{2}|(\{\d.*){8}", regex.DOTALL)


class Undecided(Exception):
    """What lm-eval made of a reply cannot be told."""


class Patterns:
    """Runs a run's regular expressions until they have used up their time."""

    def __init__(self) -> None:
        self._compiled: dict[str, Any] = {}
        self._seconds_left = SECONDS
        self.gave_up = False

    def find_all(self, pattern: Any, text: str) -> list[Any]:
        found: list[Any] = self._timed(self._compile(pattern, text).findall, text)
        return found

    def remove(self, pattern: Any, text: str) -> str:
        return str(self._timed(self._compile(pattern, text).sub, "", text))

    def _compile(self, pattern: Any, text: str) -> Any:
        if self.gave_up or type(pattern) is not str:
            raise Undecided
        if pattern not in self._compiled:
            self._compiled[pattern] = self._timed(_compiled, pattern)
        compiled, has_classes = self._compiled[pattern]
        if not compiled or (has_classes and _CLASSED_OTHERWISE.search(text)):
            raise Undecided
        return compiled

    def _timed(self, call: Callable[..., Any], *arguments: str) -> Any:
        start = time.thread_time()
        try:
            return call(*arguments, timeout=SECONDS)
        except (TimeoutError, MemoryError):
            self._seconds_left = -SECONDS
            raise Undecided from None
        finally:
            self._seconds_left += SECONDS_EACH - (time.thread_time() - start)
            self.gave_up = self._seconds_left < 0


def _compiled(pattern: str, timeout: float) -> tuple[Any, bool]:
    """Compiles a pattern, unless it has a large counted repeat, which compiling writes out."""
    if len(pattern) > MAX_PATTERN or _LONG_REPEAT.search(pattern, timeout=timeout):
        return None, False
    try:
        return regex.compile(pattern), bool(_CLASSES.search(pattern))
    except (regex.error, RecursionError, ValueError):
        return None, False


INVALID = "[invalid]"
MARKERS = {INVALID, "[invalidanswer]"}  # the second is the MATH tasks'

_TEXT_METHODS = {"lowercase": "lower", "uppercase": "upper", "remove_whitespace": "strip"}
_NO_ANSWER = {"none", "null", "invalid"}
_DEFAULT_PATTERN = r"#### (\-?[0-9\.\,]+)"


class Fallback(str):
    """What a filter gives when it finds no answer. It can look like one, such as "A"."""


def fallbacks(steps: list[Entry]) -> set[str]:
    """Lists in small letters the fallbacks of these steps that cannot be taken for an answer."""
    own = {str(step["fallback"]).lower() for step in steps if "fallback" in step}
    unmapped = {str(s.get("default_value")).lower() for s in steps if s.get("function") == "map"}
    return MARKERS | {each for each in own | unmapped if not each.isalnum() or each in _NO_ANSWER}


def apply(steps: list[Entry], replies: Any, patterns: Patterns) -> Any:
    """Filters one request's replies, and gives each value as text, as it is logged.

    Raises Undecided.
    """
    try:
        for step in steps:
            replies = _step(step, replies, patterns)
    except (AttributeError, LookupError, TypeError):
        raise Undecided from None
    return list(map(_as_logged, replies)) if type(replies) is list else _as_logged(replies)


def _step(step: Entry, replies: Any, patterns: Patterns) -> Any:
    if type(replies) is not list:
        raise Undecided
    match step.get("function"):
        case "take_first":
            return replies[0]
        case "take_first_k":
            return replies[: step["k"]]
        case "majority_vote":
            return [Counter(replies).most_common(1)[0][0]]
        case "regex":
            return [_keeping_mark(reply, _extract(step, reply, patterns)) for reply in replies]
        case "multi_choice_regex":  # with no match, it goes on to look for the options' texts
            answers = [_extract(step, reply, patterns) for reply in replies]
            if all(each and type(each) is not Fallback for each in answers):
                return answers
        case name if name in _TEXT_METHODS:
            return [
                _keeping_mark(reply, getattr(reply, _TEXT_METHODS[name])()) for reply in replies
            ]
        case "map":
            default = Fallback(step.get("default_value"))
            return [_keeping_mark(it, step["mapping_dict"].get(it, default)) for it in replies]
    raise Undecided


def _extract(step: Entry, reply: str, patterns: Patterns) -> str:
    fallback = Fallback(step.get("fallback", INVALID))
    matches = patterns.find_all(step.get("regex_pattern", _DEFAULT_PATTERN), reply)
    match: Any = matches[step.get("group_select", 0)] if matches else ()
    if type(match) is tuple:
        return next((each.strip() for each in match if each), fallback)
    return str(match.strip())


def _keeping_mark(before: Any, after: Any) -> Any:
    """Marks what a later step makes of a fallback, which is still no answer."""
    return Fallback(after) if type(before) is Fallback else after


def _as_logged(value: Any) -> str:
    return value if type(value) is Fallback else str(value)


def same_answer(one: Any, other: Any) -> bool:
    """Compares answers apart from white space, of which versions remove more or less."""
    if type(one) is list and type(other) is list and len(one) == len(other):
        return all(map(same_answer, one, other))
    return str(one).strip() == str(other).strip()
