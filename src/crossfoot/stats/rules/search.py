"""The search that all kinds of rule share: an exact fit, else one exception, else strays."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from crossfoot.stats import losses
from crossfoot.stats.arrays import Bools, Ints
from crossfoot.stats.rules.model import Description, Deviation, Region, Rule
from crossfoot.stats.rules.regions import Features

MOST_BASES = 8
MOST_REGIONS = 6
LEAST_BASE_SHARE = 0.3  # of all rows, that a rule with an exception must explain
LEAST_WRONG_SHARE = 0.4  # of a region with no rule of its own
MOST_STRAY_SHARE = 0.1
STRAY_ALPHA = 0.005


class Family(Protocol):
    """Rules of one kind, held against the observed rows."""

    def candidates(self, among: Ints) -> list[Rule]:
        """Every rule that fits all of these rows, or else the few that fit most of them."""

    def misfits(self, rule: Rule) -> Bools:
        """For each observed row, whether the rule gets it wrong."""


class _Explanation(NamedTuple):
    cost: tuple[bool, float]
    deviation: Deviation
    inside: Bools


def search(
    family: Family, count: int, features: Features, inputs: Sequence[losses.Field] = ()
) -> Description:
    """Describes `count` rows. Strays must be unrelated to `features` and to `inputs`."""
    if not count:
        return Description()
    wrong = {rule: family.misfits(rule) for rule in family.candidates(np.arange(count))}
    ranked = sorted(wrong, key=lambda rule: (wrong[rule].sum(), rule.size))
    if exact := [rule for rule in ranked if not wrong[rule].any()]:
        return Description(exact)

    bases = [rule for rule in ranked if 1 - wrong[rule].mean() >= LEAST_BASE_SHARE][:MOST_BASES]
    if found := _with_exception(family, {rule: wrong[rule] for rule in bases}, features):
        return found

    if bases and (strays := wrong[bases[0]]).mean() <= MOST_STRAY_SHARE:
        fields = [*features.fields(), *inputs]
        if not losses.dependence(fields, strays, STRAY_ALPHA).clusters:
            rules = [rule for rule in ranked if wrong[rule].sum() == strays.sum()]
            return Description(rules, strays=int(strays.sum()))
    return Description()


def _with_exception(
    family: Family, bases: dict[Rule, Bools], features: Features
) -> Description | None:
    fitting_in: dict[bytes, list[Rule]] = {}
    found: list[tuple[_Explanation, Rule]] = []
    for base, wrong in bases.items():
        for region, inside in features.covering(wrong)[:MOST_REGIONS]:
            if (key := inside.tobytes()) not in fitting_in:
                fitting_in[key] = _fitting(family, inside)
            if explanation := _explain(base, wrong, region, inside, fitting_in[key]):
                found.append((explanation, base))
        if any(explanation.deviation.rules for explanation, _ in found):
            break
    if not found:
        return None
    best, base = min(found, key=lambda pair: pair[0].cost)
    rules = _fitting(family, ~best.inside) or [base]
    rivals = [
        other.deviation.region
        for other, _ in found
        if other is not best and other.deviation.rules and other.cost == best.cost
    ]
    return Description(rules, best.deviation, rivals)


def _explain(
    base: Rule, wrong: Bools, region: Region, inside: Bools, rules: list[Rule]
) -> _Explanation | None:
    """With a rule for the region, the shortest account wins; without, the tightest region."""
    deviation = Deviation(region, int(inside.sum()), rules)
    if rules:
        return _Explanation((False, base.size + region.size + rules[0].size), deviation, inside)
    if wrong[inside].mean() >= LEAST_WRONG_SHARE and inside.mean() <= 0.5:
        return _Explanation((True, deviation.rows * (1 + region.size / 10)), deviation, inside)
    return None


def _fitting(family: Family, rows: Bools) -> list[Rule]:
    rules = family.candidates(np.flatnonzero(rows))
    fitting = (rule for rule in rules if not family.misfits(rule)[rows].any())
    return sorted(fitting, key=lambda rule: rule.size)


def spread(rows: Ints, most: int) -> Ints:
    """At most `most` of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.int64)]
