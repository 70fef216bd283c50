"""What the describer returns: rules, the region where another one holds, and their wording."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossfoot.stats.arrays import Bools

Column = NDArray[Any]
Rows = Mapping[str, Column]  # columns of equal length; their names are the variables of `code`


@dataclass(frozen=True, eq=False)
class Rule:
    """`code` is a Python expression for one row; `apply` does the same for many."""

    words: str
    code: str
    apply: Callable[[Rows], Column]
    size: float  # how complicated it is


@dataclass(frozen=True, eq=False)
class Region:
    words: str
    code: str
    contains: Callable[[Rows], Bools]
    size: int  # how many bounds and levels were chosen to suit the data
    is_flag: bool = False  # the caller named it beforehand, so a few rows are evidence enough


@dataclass(frozen=True)
class Deviation:
    region: Region
    rows: int
    rules: list[Rule]  # all that fit in the region, simplest first; empty if none does


@dataclass(frozen=True)
class Description:
    """`rules` are all that fit, simplest first. With none, the describer abstains."""

    rules: list[Rule] = field(default_factory=list)
    deviation: Deviation | None = None
    rival_regions: list[Region] = field(default_factory=list)  # they explain the rows as well
    strays: int = 0  # scattered rows that do not follow the rule
    noise: float = 0.0  # the standard deviation of a number about the rule

    @property
    def abstained(self) -> bool:
        return not self.rules

    @property
    def words(self) -> str:
        if self.abstained:
            return "no known rule fits"
        words = self.rules[0].words
        if self.deviation:
            there = self.deviation.rules[0].words if self.deviation.rules else "no known rule fits"
            words += f"; except where {self.deviation.region.words}: there, {there}"
        if self.strays:
            words += f"; except for {self.strays:,} scattered row" + "s" * (self.strays > 1)
        if self.noise:
            words += f", give or take {self.noise:.2g}"
        return words

    @property
    def code(self) -> str:
        """None stands for an output that is not known."""
        code = self.rules[0].code if self.rules else "None"
        if not self.deviation:
            return code
        there = self.deviation.rules[0].code if self.deviation.rules else "None"
        return f"({there}) if {self.deviation.region.code} else ({code})"

    def predict(self, rows: Rows) -> Column:
        """What `code` gives for each row."""
        outputs = np.full(len(next(iter(rows.values()))), None)
        if self.rules:
            outputs[:] = self.rules[0].apply(rows)
        if self.deviation:
            inside = self.deviation.region.contains(rows)
            there = self.deviation.rules
            outputs[inside] = there[0].apply(rows)[inside] if there else None
        return outputs


def spoken(name: str) -> str:
    return "the " + name.replace("_", " ")


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not including, `high`."""
    first = -math.ceil(math.log10(max(abs(low), abs(high))))
    middles = (round((low + high) / 2, digits) for digits in range(first, first + 17))
    return next((middle + 0.0 for middle in middles if low <= middle < high), low)
