"""The two ways in which things are compared: key against key, and figure against figure."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from crossfoot.engine.evidence import (
    LAST_LINE,
    UPSTREAM,
    Evidence,
    FrameRow,
    offence,
    offences,
)

Key = tuple[object, ...]

TOLERANCE = 1e-9  # a hazard's score can differ from safe / n in its last digit


def reconcile(
    expected: pd.DataFrame,
    found: pd.DataFrame,
    on: Sequence[str] = ("item",),
    *,
    missing: str = "missing",
    unexpected: str = "unexpected",
    repeated: str = "repeated",
    unit: str = "items",
    follows: tuple[str, ...] = (),
    gaps_follow: tuple[str, ...] = (),
) -> Evidence:
    """Checks that each key is found as often as it is expected.

    `missing`, `unexpected` and `repeated` word the three kinds of offence. A missing entry belongs
    after its expected row's line, and before the line in `before`.
    """
    wanted, had = _keys(expected, on), _keys(found, on)
    if Counter(wanted).items() == Counter(had).items():
        return Evidence(len(expected), [], unit)

    lacking = expected.iloc[_unpaired(wanted, had)]
    gaps = offences(lacking, missing, follows + gaps_follow)
    ends = lacking["before"].tolist() if "before" in lacking else [LAST_LINE] * len(gaps)
    for gap, end in zip(gaps, ends, strict=True):
        gap.gap = (gap.line or 0, end)
    extra, known = _unpaired(had, wanted), set(wanted)
    again = found.iloc[[at for at in extra if had[at] in known]]
    strangers = found.iloc[[at for at in extra if had[at] not in known]]
    surplus = offences(again, repeated, follows) + offences(strangers, unexpected, follows)
    return Evidence(len(expected) + len(surplus), gaps + surplus, unit)


def _keys(frame: pd.DataFrame, on: Sequence[str]) -> list[Key]:
    null: Any = None  # NaN would not equal itself
    columns = (frame[name].to_numpy(object, na_value=null) for name in on)
    return list(zip(*columns, strict=True))


def _unpaired(keys: list[Key], others: list[Key]) -> list[int]:
    """Lists the positions of the keys that have no partner left, when they are paired in order."""
    partners, positions = Counter(others), []
    for at, key in enumerate(keys):
        partners[key] -= 1
        if partners[key] < 0:
            positions.append(at)
    return positions


class Comparison:
    """Collects reported figures that are not what they should be."""

    def __init__(self, follows: tuple[str, ...] = ()) -> None:
        self.evidence = Evidence(0, [], "figures")
        self._follows = follows

    def expect(
        self,
        row: FrameRow,
        field: str,
        recomputed: Any,
        *,
        name: str | None = None,
        carried: Sequence[Any] = (),
        explained: bool = False,
        tolerance: float = TOLERANCE,
        at_stake: bool | None = None,
        follows: tuple[str, ...] = (),
    ) -> None:
        """Compares one field of a row with its recomputed value.

        `carried` holds what the figure would be if it were made from a wrong one upstream. If it is
        that, or is `explained` in another way, it is a consequence and not a cause.
        """
        reported, name = getattr(row, field), name or field
        self.evidence.examined += 1
        if agree(reported, recomputed, tolerance):
            return
        if reported is not None:
            explained = explained or any(agree(reported, each, tolerance) for each in carried)
        wrong = offence(
            row,
            f"wrong {name}",
            detail=f"{name} is {_shown(reported)} but should be {_shown(recomputed)}",
            follows=self._follows + follows + ((UPSTREAM,) if explained else ()),
            at_stake=at_stake,
        )
        self.evidence.offences.append(wrong)

    def reject(self, row: FrameRow, problem: str) -> None:
        """Records a figure that is impossible, whatever it should be."""
        self.evidence.offences.append(offence(row, problem))

    @contextmanager
    def explained_if(self, test: Callable[..., object], *arguments: Any) -> Iterator[None]:
        """Marks the figures that are found wrong in the block as consequences, if `test` holds."""
        before = len(self.evidence.offences)
        yield
        if (wrong := self.evidence.offences[before:]) and test(*arguments):
            for each in wrong:
                each.follows += (UPSTREAM,)


def agree(one: Any, other: Any, tolerance: float = TOLERANCE) -> bool:
    if isinstance(one, int | float) and isinstance(other, int | float):
        return abs(one - other) <= tolerance
    return bool(one == other)


def _shown(value: Any) -> str:
    if value is None or value == "":
        return "absent" if value is None else "empty"
    return f"{value:.10g}" if isinstance(value, float) else str(value)
