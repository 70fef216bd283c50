"""Runs a task's regular expressions, which come from the file and so must not run for ever."""

import time
from collections.abc import Callable
from typing import Any

import regex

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
    """Compiling writes out each counted repeat, so a large count is not tried."""
    if len(pattern) > MAX_PATTERN or _LONG_REPEAT.search(pattern, timeout=timeout):
        return None, False
    try:
        return regex.compile(pattern), bool(_CLASSES.search(pattern))
    except (regex.error, RecursionError, ValueError):
        return None, False
