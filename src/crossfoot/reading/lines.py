"""A JSON Lines file as numbered entries, whether it is zstd, gzip or plain."""

import codecs
import io
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import zstandard

from crossfoot.reading import files
from crossfoot.reading.limits import (
    MAX_LINE_BYTES,
    MAX_LINES,
    MAX_TEXT_BYTES,
    MAX_WINDOW_BYTES,
    Refused,
    require,
)

Batch = Iterable[tuple[int, bytes]]  # line numbers and their text

_BLOCK = 2**18
_FEED = 2**11  # zstd can expand 32,768 times, so this bounds one step to 64 MiB
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # a frame, or a skippable one
_GZIP = b"\x1f\x8b"
_NO_CONTENT = {
    (b"version https://git-lfs.github.com/spec/",): (
        "This file is only a git LFS pointer. Fetch its content with `git lfs pull`."
    ),
    (b"BZh", b"\xfd7zXZ"): "This file is compressed with bzip2 or xz. Unpack it first.",
}
_NO_LINES = {
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "This file is UTF-16. Save it as UTF-8.",
    (b"PK\x03\x04",): "This file is a zip archive. Unpack it first.",
}
_LONG_WINDOW = (
    f"Decompressing this file takes over {MAX_WINDOW_BYTES >> 20} MiB of memory. Compress it again"
    " without zstd's --long."
)
_INDENTED = re.compile(rb"\s*\{\r?\n")  # as `jq .` writes it
_LINES_PER_INDENTED_ENTRY = 10


class Lines:
    """Reads a file's lines in batches. After that, `cut` says why the text ended early, if so."""

    def __init__(self, file: BinaryIO | files.Hashed) -> None:
        self._file = file
        self._zstd = zstandard.ZstdDecompressor(max_window_size=2**31)  # as `--long=31` needs
        self.cut: str | None = None
        self.bytes_read = 0

    def batches(self) -> Iterator[Batch]:
        blocks = self.blocks()
        first = next(blocks, b"")
        _refuse(first, _NO_LINES)
        first = first.removeprefix(codecs.BOM_UTF8)
        indented = _INDENTED.match(first)
        most = MAX_LINES * (_LINES_PER_INDENTED_ENTRY if indented else 1)
        batches = _split(chain([first], blocks), most)
        return (
            ([each] for each in _regrouped(chain.from_iterable(batches))) if indented else batches
        )

    def blocks(self) -> Iterator[bytes]:
        """Yields the text in blocks of about _BLOCK bytes."""
        pieces: list[bytes] = []
        size = 0
        for piece in self._pieces():
            pieces.append(piece)
            size += len(piece)
            if size >= _BLOCK:
                text, pieces, size = b"".join(pieces), [], 0
                for start in range(0, len(text), 4 * _BLOCK):
                    block = text[start : start + 4 * _BLOCK]
                    self.bytes_read += len(block)
                    yield block
                self._keep_within_limits()
        yield b"".join(pieces)

    def _keep_within_limits(self) -> None:
        if self.bytes_read > MAX_TEXT_BYTES:
            raise Refused(f"The file holds over {MAX_TEXT_BYTES >> 30} GiB of text.")
        if min(self.bytes_read, self._zstd.memory_size()) > MAX_WINDOW_BYTES:
            raise Refused(_LONG_WINDOW)

    def _pieces(self) -> Iterator[bytes]:
        head = self._file.read(_BLOCK)
        _refuse(head, _NO_CONTENT)
        stored = chain([head], iter(partial(self._file.read, _BLOCK), b""))
        if _ZSTD.match(head):
            return self._expanded(stored, self._zstd.decompressobj)
        if head.startswith(_GZIP):
            return self._expanded(stored, partial(zlib.decompressobj, wbits=31))
        return stored

    def _expanded(self, stored: Iterator[bytes], new_frame: Callable[[], Any]) -> Iterator[bytes]:
        """Decompresses frame by frame, since a stream reader does not say if the last one ended."""
        frame = None
        try:
            for block in stored:
                for start in range(0, len(block), _FEED):
                    data = block[start : start + _FEED]
                    while data:
                        frame = frame or new_frame()
                        yield frame.decompress(data)
                        data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
        except (zstandard.ZstdError, zlib.error) as error:
            if "memory" in str(error):
                raise Refused(_LONG_WINDOW) from None
            self.cut = "its compressed data is corrupt"
            return
        if frame:
            self.cut = "its compressed data ends early"


def head(path: str) -> bytes:
    """Returns the start of a file's text, or nothing for a pipe, which can be read only once."""
    try:
        if not files.is_url(path) and not os.path.isfile(path):
            return b""
        with files.open_binary(path) as file:
            return next(Lines(file).blocks())[:_BLOCK].removeprefix(codecs.BOM_UTF8)
    except (OSError, Refused):  # whoever reads it next says why
        return b""


def _refuse(start: bytes, messages: dict[Any, str]) -> None:
    """Raises the message of the signatures that a file starts with, if any."""
    for signatures, message in messages.items():
        if start.startswith(signatures):
            raise Refused(message)


def _split(blocks: Iterator[bytes], most: int) -> Iterator[Batch]:
    unfinished, count = b"", 0
    for block in blocks:
        lines = io.BytesIO(block).readlines() or [b""]
        lines[0] = unfinished + lines[0]
        if len(lines[0]) > MAX_LINE_BYTES:
            raise Refused(f"Line {count + 1:,} is longer than {MAX_LINE_BYTES >> 20} MiB.")
        unfinished = b"" if lines[-1].endswith(b"\n") else lines.pop()
        count += len(lines)
        require(count, most, "lines")
        yield enumerate(lines, count - len(lines) + 1)
    if unfinished:
        yield [(count + 1, unfinished)]


def _regrouped(lines: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """Joins the lines of each indented entry, and numbers it by its first."""
    entry, first = bytearray(), 0
    for number, line in lines:
        if entry and line.startswith(b"{"):
            yield first, bytes(entry)
            entry.clear()
        if not entry:
            first = number
        entry += line
        if len(entry) > MAX_LINE_BYTES:
            raise Refused(f"The entry at line {first:,} is longer than {MAX_LINE_BYTES >> 20} MiB.")
    if entry:
        yield first, bytes(entry)
