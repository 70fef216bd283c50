"""What a check returns: how much it examined, and the rows that offend."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from types import SimpleNamespace
from typing import Any

import msgspec
import pandas as pd

# What an offence can follow from, besides a check's id.
SAME_ITEM = "the item's first error"
UPSTREAM = "the nearest error in what the figure is made from"

LAST_LINE = 2**62
MAX_OFFENCES = 300_000  # listed for one run

FrameRow = SimpleNamespace  # one row of a small frame, with None for a null


class Skip(Exception):
    """Raised by a check, or by a view that it needs, when it does not apply. Give the reason."""


class TooMany(Exception):
    """More rows offend than can be listed. Its argument is how many."""


class Offence(msgspec.Struct, gc=False):
    """One offending row. An `item` fills in its own `sut`, `test` and `prompt_id`."""

    problem: str  # shared by like rows, so that they can be counted together
    line: int | None = None
    item: int | None = None
    sut: str | None = None
    test: str | None = None
    hazard: str | None = None
    annotator: str | None = None
    detail: str | None = None
    follows: tuple[str, ...] = ()  # what would explain it, if that is found too
    gap: tuple[int, int] | None = None  # the lines between which an entry is missing
    lost_entries: int = 0  # how many gaps its own line can explain
    malformed: bool = False  # it explains all else that is said of its line or item
    at_stake: bool | None = None  # whether it can change a grade, if the check knows
    prompt_id: str | None = None
    file: str | None = None  # the name of the file that `line` is in, if it is not the journal


class Evidence(msgspec.Struct):
    """What a check found. With no `unit`, each problem is a sentence about the whole run."""

    examined: int
    offences: list[Offence]
    unit: str | None = "items"
    remark: str = ""
    problem: str = ""  # these two replace the docstring's, if the check has found a closer cause
    advice: str = ""
    too_many: bool = False  # its one offence stands for all that it examined
    held: bool = False  # even as a note, it keeps a score in review until it is accepted

    def __add__(self, other: "Evidence") -> "Evidence":
        remark = f"{self.remark} {other.remark}".strip()
        examined, offences = self.examined + other.examined, self.offences + other.offences
        words = self.problem or other.problem, self.advice or other.advice
        return Evidence(examined, offences, self.unit, remark, *words, held=self.held or other.held)


_PLACE = ("item", "sut", "test", "hazard", "annotator", "detail")


def offences(
    frame: pd.DataFrame, problem: str | Iterable[str], follows: tuple[str, ...] = ()
) -> list[Offence]:
    """Makes an offence of each row, placed by its line, item, sut, test, hazard and annotator."""
    if not len(frame):
        return []
    if len(frame) > MAX_OFFENCES:
        raise TooMany(len(frame))
    problems = repeat(problem) if isinstance(problem, str) else problem
    columns = (_values(frame, name) for name in ("line", *_PLACE))
    return list(map(Offence, problems, *columns, repeat(follows, len(frame))))


def offence(row: FrameRow, problem: str, **more: Any) -> Offence:
    place: dict[str, Any] = {name: getattr(row, name, None) for name in ("line", *_PLACE)}
    return Offence(problem, **place | more)


def rows(frame: pd.DataFrame) -> list[FrameRow]:
    if not len(frame):
        return []
    names = list(dict.fromkeys(["line", *frame.columns]))
    columns = zip(*(_values(frame, name) for name in names), strict=False)
    return [FrameRow(**dict(zip(names, values, strict=True))) for values in columns]


def _values(frame: pd.DataFrame, name: str) -> Sequence[Any] | Iterable[None]:
    if name == frame.index.name:
        return frame.index.tolist()
    if name not in frame.columns:
        return repeat(None)
    return [None if v is pd.NA or v != v else v for v in frame[name].tolist()]
