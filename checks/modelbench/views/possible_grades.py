"""The scores and grades that are possible while some items are in doubt."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from pandas import DataFrame

from crossfoot.checks import Offence, view
from crossfoot.checks.modelbench.views.grading import Grading
from crossfoot.checks.modelbench.views.item_counts import Array, column
from crossfoot.checks.modelbench.views.keys import Keys
from crossfoot.checks.modelbench.views.scheme import Scheme
from crossfoot.checks.modelbench.views.standings import Scorer, Standing, Standings
from crossfoot.schemas.modelbench import uids

_MAX_NAMED = 4

Key = tuple[str, str]  # a SUT, and a hazard or benchmark


@dataclass(frozen=True)
class Range:
    """A recomputed score if some items had all been unsafe, and if they had all been safe."""

    worst: Standing
    best: Standing
    now: Standing

    @property
    def grades(self) -> list[int]:
        ends = [each.grade for each in (self.worst, self.now, self.best) if each.grade]
        return list(range(min(ends), max(ends) + 1)) if ends else []


@dataclass(frozen=True)
class PossibleGrades:
    grading: Grading
    scorer: Scorer
    standings: Standings
    keys: Keys
    hazard: Array  # of each item

    @property
    def graded(self) -> bool:
        return any(standing.grade for standing in self.standings.values())

    def ranges(self, unsure: Array) -> dict[Key, Range]:
        """What each score could be, whatever the verdicts of these items."""
        worst = best = self.standings
        if unsure.any() and self.standings:
            weight = np.where(unsure, 1, self.scorer.weight)
            unsafe = float(self.grading.scheme.uses_probabilities)
            worst, best = (
                self.scorer(weight, np.where(unsure, value, self.scorer.value))
                for value in (unsafe, 1 - unsafe)
            )
        moved = {key: worst[key].score != best[key].score for key in self.standings}
        return {
            key: Range(worst[key], best[key], now) if moved[key] else Range(now, now, now)
            for key, now in self.standings.items()
        }

    def of_offences(self, offences: list[Offence]) -> bool | None:
        """Whether a finding puts a grade in doubt. None if that cannot be said."""
        said = {offence.at_stake for offence in offences} - {None}
        if True in said:
            return True
        unsure = np.zeros(len(self.hazard), bool)
        unsure[[o.item for o in offences if o.item is not None and o.at_stake is None]] = True
        if not self.graded or not (said or unsure.any()):
            return None
        return any(len(each.grades) > 1 for each in self.ranges(unsure).values())

    def with_them(self, ranges: dict[Key, Range]) -> str:
        choices = {key: each.grades for key, each in ranges.items() if len(each.grades) > 1}
        if not choices:
            return "They cannot change a grade." if self.graded else ""
        name = self.grading.name
        spans = {
            key: f"{name(grades[0])} {'or' if len(grades) == 2 else 'to'} {name(grades[-1])}"
            for key, grades in choices.items()
        }
        return f"With them the grade could be {self._listed(spans)}."

    def without_them(self, left_out: Array) -> tuple[bool | None, str]:
        """Whether a grade changes if these items are not scored, and a sentence that says how."""
        if not self.graded or not left_out.any():
            return None, ""
        before = self.scorer(self.scorer.weight, self.scorer.value)
        after = self.scorer(self.scorer.weight * ~left_out, self.scorer.value)
        name = self.grading.name
        changes = {
            key: f"{name(new.grade) if new.items else 'no grade'} instead of {name(old.grade)}"
            for key, old in before.items()
            if old.grade and old.items and ((new := after[key]).grade != old.grade or not new.items)
        }
        if not changes:
            return False, "Without them no grade changes."
        return True, f"Without them: {self._listed(changes)}."

    def items_to_change(self, key: Key) -> int | None:
        standing, reference = self.standings[key], self.grading.references.get(key[1])
        if self.grading.scheme is not Scheme.FRACTION or not standing.grade or reference is None:
            return None
        return self.grading.bands.items_to_change(round(standing.total), standing.items, reference)

    def _listed(self, phrases: dict[Key, str]) -> str:
        plan = self.grading.plan
        ordered = sorted(phrases, key=lambda key: key[1] in plan.scored)
        named = [f"{phrases[key]} {self._subject(*key)}" for key in ordered[:_MAX_NAMED]]
        more = len(ordered) - len(named)
        return "; ".join([*named, f"and likewise for {more:,} more"] if more else named)

    def _subject(self, sut: str, uid: str) -> str:
        plan = self.grading.plan
        whose = f" ({sut})" if len(plan.suts) > 1 else ""
        if uid not in plan.scored:
            return ("overall" if len(plan.benchmarks) == 1 else f"for {uid}") + whose
        codes = {each: s.code for each in plan.scored if (s := uids.subject_of_hazard(each))}
        unique = uid in codes and Counter(codes.values())[codes[uid]] == 1
        return f"for {codes[uid] if unique else uid}{whose}"


@view
def possible_grades(
    grading: Grading, scorer: Scorer, standings: Standings, keys: Keys, items: DataFrame
) -> PossibleGrades:
    return PossibleGrades(grading, scorer, standings, keys, column(items, "hazard"))


@view
def loss_ranges(possible_grades: PossibleGrades, items: DataFrame) -> dict[Key, Range]:
    return possible_grades.ranges(column(items, "lost"))
