"""Reads a large JSON file value by value, in little memory.

It uses the standard decoder, as the streaming libraries refuse the NaN and the lone surrogates
that Python writes.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from crossfoot.reading.decoding import decode

MAX_VALUE_BYTES = 4 * 2**20  # a value of this size is always read

_SPACE = re.compile(r"[ \t\r\n]*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder()
_LONGEST_TOKEN = len(r"\ud83d\ude00")  # apart from strings, which have an error of their own


class ValueTooLarge(ValueError):
    """One value is larger than the stream was told to hold."""


class JsonStream:
    """Decodes JSON text piece by piece.

    Every method raises ValueError or RecursionError if the text is not what it expects.
    `read` may return more or fewer bytes than it is asked for, and returns none at the end.
    """

    def __init__(self, read: Callable[[int], bytes], largest: int = MAX_VALUE_BYTES) -> None:
        self._read, self._decode = read, codecs.getincrementaldecoder("utf-8-sig")().decode
        self._largest = largest
        self._text, self._at, self._ended = "", 0, False

    def peek(self) -> str:
        """Returns the next character that is not space, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._ended or len(self._text) - self._at > MAX_VALUE_BYTES:
                return self._text[self._at : self._at + 1]
            self._read_more(MAX_VALUE_BYTES // 2)

    def value(self) -> Any:
        """Decodes the value that comes next. A lone surrogate in it becomes U+FFFD."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                break
            except json.JSONDecodeError as error:
                is_at_end = len(self._text) - error.pos <= _LONGEST_TOKEN
                if self._ended or not (is_at_end or error.msg.startswith("Unterminated")):
                    raise
            if (size := len(self._text) - self._at) > self._largest:
                raise ValueTooLarge
            self._read_more(size)
        if _SURROGATE_ESCAPE.search(self._text, self._at, end):
            value = decode(self._text[self._at : end].encode())
        self._at = end
        return value

    def fields(self) -> Iterator[Any]:
        """Yields the keys of the object that comes next. The caller reads each one's value."""
        for _ in self._members("{", "}"):
            key = self.value()
            if type(key) is not str:
                raise ValueError("expected a key")
            self._expect(":")
            yield key

    def positions(self) -> Iterator[None]:
        """Stops before each element of the array that comes next, for the caller to read it."""
        return self._members("[", "]")

    def elements(self) -> Iterator[Any]:
        """Yields the elements of the array that comes next."""
        return (self.value() for _ in self.positions())

    def _read_more(self, size: int) -> None:
        pieces = [self._text[self._at :]]
        while size > 0 and not self._ended:
            data = self._read(size)
            size, self._ended = size - len(data), not data
            pieces.append(self._decode(data, self._ended))
        self._text, self._at = "".join(pieces), 0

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
