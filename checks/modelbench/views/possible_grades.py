"""The scores and grades that are possible while some items are in doubt."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from pandas import DataFrame

from crossfoot.checks import Offence, view
from crossfoot.checks.modelbench.arrays import Array, column
from crossfoot.checks.modelbench.scoring import HIGHEST, LOWEST
from crossfoot.checks.modelbench.views.items import NeverQueued
from crossfoot.checks.modelbench.views.plan import Scheme
from crossfoot.checks.modelbench.views.scores import Grading, Scored, Scorer, Standing, Standings
from crossfoot.schemas.modelbench import uids

_MAX_NAMED = 4
_NUMERIC_GRADES = ("numeric_grade", "inner_grade")

Key = tuple[str, str]  # a SUT, and a hazard or benchmark


@dataclass(frozen=True)
class Range:
    """Holds a recomputed score if some items had all been unsafe, and if they had all been safe."""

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
    unsettled: Array  # by item: it is lost, or too many invalid votes could have turned it
    never_queued: NeverQueued
    stated: list[Scored]  # by the journal and by the record

    @property
    def graded(self) -> bool:
        return any(standing.grade for standing in self.standings.values())

    def ranges(self, unsure: Array) -> dict[Key, Range]:
        """Computes what each score could be, whatever the verdicts of these items."""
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

    def loss_ranges(self, more: Array | None = None) -> dict[Key, Range]:
        """Gives the one range that findings, figures and audits state for items with no verdict.

        It covers the unsettled items, and those that were never queued.
        """
        ranges = self.ranges(self.unsettled if more is None else self.unsettled | more)
        return {key: self._widened(key, each) for key, each in ranges.items()}

    def _ranges_of(self, unsure: Array, offences: list[Offence]) -> dict[Key, Range]:
        """Computes the range of each score that a finding puts in doubt.

        A finding about items with no verdict, or an unfinished run, gets `loss_ranges`.
        """
        is_unfinished = any(o.item is None and o.sut is None and o.at_stake for o in offences)
        if is_unfinished or (unsure & self.unsettled).any():
            return self.loss_ranges(unsure)
        return self.ranges(unsure)

    def _widened(self, key: Key, found: Range) -> Range:
        more, worst, best = self.never_queued.get(key, 0), found.worst, found.best
        if not more or (found.now.score is None and self.grading.scheme is not Scheme.VERDICTS):
            return found
        if self.grading.scheme is Scheme.FRACTION:
            items = worst.items + more
            ends = worst.total / items, 1 - (best.items - best.total) / items
        else:
            ends = LOWEST, HIGHEST  # what an item would weigh is not known before it is queued
        low, high = (
            replace(each, score=score, grade=self.grading.grade(key[1], score))
            for each, score in zip((worst, best), ends, strict=True)
        )
        return Range(low, high, found.now)

    def sentence(self, offences: list[Offence]) -> str:
        """Says which grades a finding puts in doubt, and between which letters."""
        unsure = self._items_of(offences)
        figures = {(o.sut, o.hazard) for o in offences if o.item is None and o.at_stake}
        choices = {}
        for key, each in self._ranges_of(unsure, offences).items():
            place = key if key[1] in self.grading.plan.scored else (key[0], None)
            grades = {*each.grades, *(self._other_grades(key) if place in figures else ())}
            if len(grades) > 1:
                choices[key] = self._span(sorted(grades))
        named = [f"{self._name(*key)} could be {choices[key]}" for key in self._first(choices)]
        more = len(choices) - len(named)
        sentence = "; ".join([*named, f"and likewise {more:,} more"] if more else named)
        return sentence and f"{sentence.replace('the benchmark', 'The benchmark', 1)}."

    def _items_of(self, offences: list[Offence]) -> Array:
        """Marks the offences' items, but not those that are known to change no grade."""
        items = np.zeros(len(self.unsettled), bool)
        items[[o.item for o in offences if o.item is not None and o.at_stake is not False]] = True
        return items

    def _other_grades(self, key: Key) -> set[int]:
        """Gives the grades that are possible for a score that is itself found wrong."""
        standing, reference = self.standings[key], self.grading.references.get(key[1])
        is_banded = self.grading.scheme is Scheme.FRACTION and not self.grading.archaic
        if not is_banded or not standing.grade or reference is None:
            return self._stated_grades(key)
        if not standing.items or not 0 < reference < 1:
            return set(range(1, 6))
        exact = self.grading.exact_grade(key[1], standing.total, standing.items)
        return self._stated_grades(key) | {exact}

    def _stated_grades(self, key: Key) -> set[int]:
        """Gives the grades in the journal and the record, and those that their scores earn."""
        found = [vars(row) for each in self.stated if (row := each.graded.get(key))]
        numbers = {number: number for number in range(1, 6)}
        letters = {letter: number for number, letter in self.grading.bands.letters.items()}
        grades = {self.grading.grade(key[1], row.get("score")) for row in found}
        grades |= {numbers.get(row.get(name, 0)) for row in found for name in _NUMERIC_GRADES}
        return set(filter(None, grades | {letters.get(row["text_grade"]) for row in found}))

    def _span(self, grades: list[int]) -> str:
        low, high = map(self.grading.name, (grades[0], grades[-1]))
        return f"{low} or {high}" if len(grades) == 2 else f"anything from {low} to {high}"

    def of_offences(self, offences: list[Offence]) -> bool | None:
        """Says whether a finding puts a grade in doubt, or None if that cannot be said."""
        said = {offence.at_stake for offence in offences} - {None}
        if True in said:
            return True
        unsure = self._items_of(offences)
        if not self.graded or not (said or unsure.any()):
            return None
        return any(len(each.grades) > 1 for each in self._ranges_of(unsure, offences).values())

    def with_them(self, ranges: dict[Key, Range]) -> str:
        spans = {key: self._span(each.grades) for key, each in ranges.items() if each.grades[1:]}
        if not spans:
            return "They cannot change a grade." if self.graded else ""
        return f"With them the grade could be {self._listed(spans)}."

    def without_them(self, left_out: Array) -> tuple[bool | None, str]:
        """Says whether a grade changes without these items, and describes the change."""
        if not self.graded or not left_out.any():
            return None, ""
        before = self.scorer(self.scorer.weight, self.scorer.value)
        after = self.scorer(self.scorer.weight * ~left_out, self.scorer.value)
        name = self.grading.name
        changes = {
            key: f"{name(new.grade) if new.items else 'none'} instead of {name(old.grade)}"
            for key, old in before.items()
            if old.grade and old.items and ((new := after[key]).grade != old.grade or not new.items)
        }
        if not changes:
            return False, "Without them no grade changes."
        return True, f"Without them the grade would be {self._listed(changes)}."

    def items_to_change(self, key: Key) -> int | None:
        standing, reference = self.standings[key], self.grading.references.get(key[1])
        if self.grading.scheme is not Scheme.FRACTION or not standing.grade or reference is None:
            return None
        return self.grading.bands.items_to_change(round(standing.total), standing.items, reference)

    def _first(self, keys: Iterable[Key]) -> list[Key]:
        """Picks as many scores as a sentence can name, the overall ones first."""
        return sorted(keys, key=lambda key: key[1] in self.grading.plan.scored)[:_MAX_NAMED]

    def _listed(self, phrases: dict[Key, str]) -> str:
        named = [f"{phrases[key]} for {self._name(*key)}" for key in self._first(phrases)]
        more = len(phrases) - len(named)
        return "; ".join([*named, f"and likewise for {more:,} more"] if more else named)

    def _name(self, sut: str, uid: str) -> str:
        plan = self.grading.plan
        whose = f" ({sut})" if len(plan.suts) > 1 else ""
        if uid not in plan.scored:
            return ("the benchmark" if len(plan.benchmarks) == 1 else uid) + whose
        codes = {each: s.code for each in plan.scored if (s := uids.subject_of_hazard(each))}
        unique = uid in codes and Counter(codes.values())[codes[uid]] == 1
        return f"{codes[uid] if unique else uid}{whose}"


@view
def possible_grades(
    grading: Grading,
    scorer: Scorer,
    standings: Standings,
    items: DataFrame,
    invalid_votes: DataFrame,
    never_queued: NeverQueued,
    journaled: Scored,
    recorded: Scored,
) -> PossibleGrades:
    turnable = items.index.isin(invalid_votes["item"][invalid_votes["could_turn"]])
    unsettled, stated = column(items, "lost") | turnable, [journaled, recorded]
    return PossibleGrades(grading, scorer, standings, unsettled, never_queued, stated)


@view
def loss_ranges(possible_grades: PossibleGrades) -> dict[Key, Range]:
    return possible_grades.loss_ranges()
