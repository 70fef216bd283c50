"""The search that all kinds of rule share: an exact fit, else one exception, else strays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossfoot.stats import losses
from crossfoot.stats.arrays import Bools, Ints
from crossfoot.stats.rules.model import Description, Region, Rule
from crossfoot.stats.rules.regions import covering

MOST_BASES = 8
MOST_REGIONS = 6
LEAST_BASE_SHARE = 0.3  # of all rows, that a rule with an exception must explain
LEAST_WRONG_SHARE = 0.4  # of a region with no rule of its own
MOST_STRAY_SHARE = 0.1
STRAY_ALPHA = 0.005

# From the numbers of some rows: every rule that fits them all, or else the few that fit most.
Candidates = Callable[[Ints], list[Rule]]


class _Exception(NamedTuple):
    base: Rule
    region: Region
    rules: list[Rule]  # that fit in the region

    @property
    def is_plausible(self) -> bool:
        inside = self.region.inside
        is_tight = self.base.wrong[inside].mean() >= LEAST_WRONG_SHARE and inside.mean() <= 0.5
        return bool(self.rules or is_tight)

    @property
    def cost(self) -> tuple[bool, float]:
        """With a rule for the region, the shortest account wins; without, the tightest region."""
        if self.rules:
            return False, self.base.size + self.region.size + self.rules[0].size
        return True, self.region.inside.sum() * (1 + self.region.size / 10)


def search(candidates: Candidates, features: pd.DataFrame, **inputs: pd.Series) -> Description:
    """Describes the rows of `features`. Strays must be unrelated to those and to `inputs`."""
    if not len(features):
        return Description()
    ranked = sorted(candidates(np.arange(len(features))), key=lambda r: (r.wrong.sum(), r.size))
    if exact := [rule for rule in ranked if not rule.wrong.any()]:
        return Description(exact)

    bases = [rule for rule in ranked if (~rule.wrong).mean() >= LEAST_BASE_SHARE][:MOST_BASES]
    if found := _exceptions(candidates, bases, features):
        best, *others = sorted(found, key=lambda each: each.cost)
        rivals = [each.region for each in others if each.rules and each.cost == best.cost]
        rules = _fitting(candidates, ~best.region.inside) or [best.base]
        return Description(rules, best.region, best.rules, rivals)

    if bases and (strays := bases[0].wrong).mean() <= MOST_STRAY_SHARE:
        fields = features.apply(losses.as_field).assign(**inputs)
        if not losses.dependence(fields, pd.Series(strays, fields.index), STRAY_ALPHA).clusters:
            rules = [rule for rule in ranked if rule.wrong.sum() == strays.sum()]
            return Description(rules, strays=int(strays.sum()))
    return Description()


def _exceptions(
    candidates: Candidates, bases: list[Rule], features: pd.DataFrame
) -> list[_Exception]:
    """Stops at the first base that has an exception with a rule of its own."""
    fitting_in: dict[bytes, list[Rule]] = {}
    found: list[_Exception] = []
    for base in bases:
        for region in covering(features, base.wrong)[:MOST_REGIONS]:
            if (key := region.inside.tobytes()) not in fitting_in:
                fitting_in[key] = _fitting(candidates, region.inside)
            found.append(_Exception(base, region, fitting_in[key]))
        if any(each.rules for each in found):
            break
    return [each for each in found if each.is_plausible]


def _fitting(candidates: Candidates, rows: Bools) -> list[Rule]:
    fitting = (rule for rule in candidates(np.flatnonzero(rows)) if not rule.wrong[rows].any())
    return sorted(fitting, key=lambda rule: rule.size)


def evenly_spaced(rows: Ints, most: int) -> Ints:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.int64)]
