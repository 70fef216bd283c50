"""Reads a large JSON file value by value, in little memory.

It uses the standard decoder, as the streaming libraries refuse the NaN and the lone surrogates
that Python writes.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

MAX_VALUE_BYTES = 4 * 2**20  # a value of this size is always read

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class JsonStream:
    """Every method raises ValueError or RecursionError if the text is not what it expects."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self._decode = read, codecs.getincrementaldecoder("utf-8-sig")().decode
        self._text, self._at, self._ended = "", 0, False

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._ended or len(self._text) - self._at > MAX_VALUE_BYTES:
                return self._text[self._at : self._at + 1]
            data = self._read(MAX_VALUE_BYTES // 2)
            self._text = self._text[self._at :] + self._decode(data, not data)
            self._at, self._ended = 0, not data

    def value(self) -> Any:
        self.peek()
        value, self._at = _DECODER.raw_decode(self._text, self._at)
        return value

    def fields(self) -> Iterator[Any]:
        """The keys of the object that comes next. The caller reads each one's value."""
        for _ in self._members("{", "}"):
            key = self.value()
            self._expect(":")
            yield key

    def elements(self) -> Iterator[Any]:
        """Of the array that comes next."""
        return (self.value() for _ in self._members("[", "]"))

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        if self.peek() != closing:
            yield
        while self.peek() != closing:
            self._expect(",")
            yield
        self._at += 1

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise ValueError(f"expected {character}")
        self._at += 1
