"""Rows gathered while reading, packed into compact columns. Packing changes no value's type."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from math import nan
from types import NoneType
from typing import Any, NamedTuple

from msgspec import Struct, defstruct
from msgspec.structs import astuple

MAX_LABEL = 512  # characters; a longer string is not an id, and is not kept


class Unusable(NamedTuple):
    """Stands in for a value that no column can hold."""

    kind: str


class Chunk(NamedTuple):
    """Holds part of a column: `values` as they are, or `values[code]` for each code."""

    values: Sequence[Any]
    codes: "array[int] | None" = None


class StageRows:
    """Gathers one stage's rows.

    `add` takes a row by name: its `line`, and every column of the stage's Pandera model.
    """

    def __init__(self) -> None:
        self.chunks: dict[str, list[Chunk]] = defaultdict(list)
        self.size = 0
        self.add: Callable[..., object] = self._add_first
        self._names: Sequence[str] = []
        self._waiting: list[Any] = []  # row after row, in the order of `_names`

    def _add_first(self, /, **row: Any) -> None:
        """Makes `add` a struct with this row's fields, which adds itself as it is made.

        Taking every row as `**row` instead made a full-size journal 10% slower to read.
        """
        if not self._names:
            self._names, extend = list(row), self._waiting.extend
            methods = {"__post_init__": lambda made: extend(astuple(made))}
            self.add = defstruct("Row", self._names, namespace=methods, gc=False)
        self.add(**row)

    def append(self, row: Struct) -> None:
        """Adds a row that is already such a struct. A stage uses either this or `add`."""
        self._names = row.__struct_fields__
        self._waiting.extend(astuple(row))

    def __getstate__(self) -> dict[str, Any]:
        """Sends only the packed rows to another process."""
        return {"chunks": self.chunks, "size": self.size, "_names": [], "_waiting": []}

    def pack(self) -> None:
        """Moves the rows that were added into the columns, which the other methods read."""
        if not self._waiting:
            return
        width = len(self._names)
        for at, name in enumerate(self._names):
            self.chunks[name].append(_chunk(self._waiting[at::width]))
        self.size += len(self._waiting) // width
        self._waiting.clear()

    def column(self, name: str) -> Iterator[Any]:
        for values, codes in self.chunks.get(name, ()):
            yield from values if codes is None else map(values.__getitem__, codes)

    def rows(self) -> list[dict[str, Any]]:
        columns = map(self.column, self.chunks)
        return [dict(zip(self.chunks, row, strict=True)) for row in zip(*columns, strict=True)]

    def labels(self, name: str, first_chunk: int = 0) -> dict[str, None]:
        """Returns the distinct strings of a column, in order of appearance."""
        chunks = self.chunks.get(name, [])[first_chunk:]
        loose = (values for values, _ in chunks if not isinstance(values, array))
        return {value: None for values in loose for value in values if type(value) is str}


def rows_by_stage() -> dict[str, StageRows]:
    """Makes the tables of a scan, in which a stage's rows exist as soon as they are asked for."""
    return defaultdict(StageRows)


def _chunk(values: list[Any]) -> Chunk:
    first = values[0]
    if (first is None or type(first) is str) and values.count(first) == len(values):
        return Chunk([_kept(first)], array("B", bytes(len(values))))
    types = set(map(type, values))
    if types == {bool}:
        return Chunk([False, True], array("B", bytes(values)))
    if types == {int}:
        try:
            return Chunk(array("q", values))
        except OverflowError:
            pass
    elif types == {float}:
        return Chunk(array("d", values))
    elif types == {float, NoneType}:
        return Chunk(array("d", [nan if value is None else value for value in values]))
    elif types <= {str, bool, NoneType}:
        codes = dict(zip(dict.fromkeys(values), count()))
        coded = map(codes.__getitem__, values)
        packed = array("B", bytes(coded)) if len(codes) <= 256 else array("i", list(coded))
        return Chunk(list(map(_kept, codes)), packed)
    return Chunk([_kept(value) for value in values])


def _kept(value: Any) -> Any:
    if isinstance(value, dict | list):
        return Unusable("an object" if isinstance(value, dict) else "a list")
    if type(value) is str and len(value) > MAX_LABEL:
        return Unusable(f"text of over {MAX_LABEL} characters")
    if type(value) is int and abs(value) >= 2**63:
        return Unusable("a huge number")
    return value
