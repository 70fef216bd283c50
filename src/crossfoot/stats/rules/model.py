"""What the describer returns: rules, the region where another one holds, and their wording."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from crossfoot.stats.arrays import Bools

Columns = Mapping[str, NDArray[Any]]  # of equal length; their names are the variables of `code`


class Rule(NamedTuple):
    words: str
    code: str  # a Python expression for one row
    size: float  # how complicated it is
    wrong: Bools  # the observed rows that it does not fit


class Region(NamedTuple):
    words: str
    code: str
    size: int  # how many bounds and levels were chosen to suit the data
    inside: Bools
    is_flag: bool = False  # the caller named it beforehand, so a few rows are evidence enough


class Description(NamedTuple):
    """Each list of rules has all that fit, simplest first. With none, the describer abstains."""

    rules: Sequence[Rule] = ()
    exception: Region | None = None  # where `rules` do not hold
    exception_rules: Sequence[Rule] = ()
    rival_regions: Sequence[Region] = ()  # they explain the rows as well
    strays: int = 0  # scattered rows that do not follow the rule
    noise: float = 0.0  # the standard deviation of a number about the rule

    @property
    def words(self) -> str:
        words, there = (
            rules[0].words if rules else "no known rule fits"
            for rules in (self.rules, self.exception_rules)
        )
        if self.exception:
            words += f"; except where {self.exception.words}: there, {there}"
        if self.strays:
            words += f"; except for {self.strays:,} scattered row" + "s" * (self.strays > 1)
        if self.noise:
            words += f", give or take {self.noise:.2g}"
        return words

    @property
    def code(self) -> str:
        """None stands for an output that is not known."""
        code, there = (its[0].code if its else "None" for its in (self.rules, self.exception_rules))
        return f"({there}) if {self.exception.code} else ({code})" if self.exception else code


def in_words(name: str) -> str:
    return "the " + name.replace("_", " ")


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not including, `high`."""
    first = -math.ceil(math.log10(max(abs(low), abs(high))))
    middles = (round((low + high) / 2, digits) for digits in range(first, first + 17))
    return next((middle + 0.0 for middle in middles if low <= middle < high), low)
