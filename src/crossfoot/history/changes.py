"""Tests whether a model's scores, failures or latency changed by more than chance, and words it.

The history checks, the board, `diff` and `--compare` all ask here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import erfc, hypot, isclose, sqrt
from typing import NamedTuple

import numpy as np

from crossfoot.history import answers
from crossfoot.history.snapshot import Items, Performance, StatedScore
from crossfoot.policy import Thresholds
from crossfoot.reports.model import Attempt
from crossfoot.reports.plain import cell
from crossfoot.stats.arrays import Bools, Floats, Ints
from crossfoot.stats.exact import format_p, stratified_p, upper_tail

# Why a change of grade is more than chance.
NEW_REFERENCE = "with a new reference"
SCORE_MOVED = "with scores that moved beyond noise"
SAME_ANSWERS = "although most answers are the same"
SAME_SCORE = "although the score is the same"

Z_95 = 1.959963984540054  # a 95% interval reaches this many standard errors each way

_NEARLY_ALL = 0.9


def paired_p(before: Floats, after: Floats) -> float:
    """Tests, two-sided, that each prompt is as likely to go up as down.

    For verdicts this is McNemar's test with a continuity correction, which errs on the quiet
    side in the far tail. The same sum serves for probabilities.
    """
    changes = after - before
    if not changes.any():
        return 1.0
    excess = max(0.0, abs(changes.sum()) - np.abs(changes).max())
    return erfc(excess / sqrt(2 * np.square(changes).sum()))


def unpaired_p(before: Floats, after: Floats) -> float:
    """Runs Fisher's exact test, two-sided. Probabilities vary less than the verdicts it assumes."""
    hits, earlier_hits = round(after.sum()), round(before.sum())
    counts = hits, len(after), hits + earlier_hits, len(after) + len(before)
    return stratified_p(*(np.array([count]) for count in counts))


def stated_p(gap: float, stderrs: Sequence[float | None]) -> float | None:
    """Tests the gap between two scores by their standard errors, for want of their items."""
    if None in stderrs or not (spread := hypot(*filter(None, stderrs))):
        return None
    return erfc(abs(gap) / spread / sqrt(2))


def stated_stderr(attempt: Attempt) -> float | None:
    """Gives the standard error of an attempt's score, from the longer arm of its interval."""
    if attempt.score is None or attempt.lower is None or attempt.upper is None:
        return None
    return max(attempt.upper - attempt.score, attempt.score - attempt.lower) / Z_95


class ScoreChange(NamedTuple):
    before: StatedScore
    after: StatedScore
    pairs: int | None  # None if too few prompts are in both runs to go by them
    p: float | None  # None if it cannot be tested
    moved: bool

    @property
    def graded(self) -> bool:
        return bool(self.before.grade and self.after.grade)

    @property
    def regraded(self) -> bool:
        return self.graded and self.before.grade != self.after.grade

    @property
    def name(self) -> str:
        score = self.after
        return ((score.label or score.hazard) if score.hazard else score.test) or "overall"

    @property
    def scores(self) -> str:
        return f"{cell(self.before.score)} to {cell(self.after.score)}"

    @property
    def grades(self) -> str:
        was, now = (score.grade_name or score.grade for score in (self.before, self.after))
        return f"from {was} to {now}"


@dataclass(frozen=True)
class ModelChange:
    """One model's performance against an earlier one."""

    model: str
    since: str  # the earlier run's name
    before: Performance
    after: Performance
    limits: Thresholds
    comparisons: int = 1  # how many of these share the allowance of false alarms
    # By benchmark, the standard errors that the two runs state, for scores that have no items.
    stderrs: Mapping[str, Sequence[float | None]] = field(default_factory=dict)

    @cached_property
    def scores(self) -> list[ScoreChange]:
        both = [
            (self.before.scores[subject], score)
            for subject, score in self.after.scores.items()
            if subject in self.before.scores
        ]
        tested = [(old, new, *self._test(old, new)) for old, new in both]
        tests = self.comparisons * sum(p is not None for *_, p in tested)
        return [
            ScoreChange(old, new, pairs, p, old.score != new.score and self._is_rare(p, tests))
            for old, new, pairs, p in tested
        ]

    def grade_cause(self, change: ScoreChange) -> str | None:
        """Says why a grade changed, unless it did not, or chance is reason enough."""
        if not change.regraded:
            return None
        old, new = change.before.reference, change.after.reference
        if old is not None and new is not None and not isclose(old, new):
            return NEW_REFERENCE
        if self._follows_a_move(change):
            return SCORE_MOVED
        if self._is_rerun and not self._only_losses_differ(change):
            return SAME_ANSWERS
        return SAME_SCORE if change.before.score == change.after.score else None

    @cached_property
    def flipped(self) -> tuple[Items, Items]:
        """Gives the items whose verdict changed, before and after. Over a half is right or safe."""
        old, new = self.pairs
        differs = (old["value"] > 0.5) != (new["value"] > 0.5)
        return old[differs], new[differs]

    @cached_property
    def pairs(self) -> tuple[Items, Items]:
        """Gives the items that both runs scored."""
        old, new = answers.paired(self.before.items, self.after.items)
        scored = ~np.isnan(old["value"] + new["value"])
        return old[scored], new[scored]

    @cached_property
    def _rejudged(self) -> Ints:
        return answers.rejudged_stock(self.before.items, self.after.items)

    @property
    def rejudged_items(self) -> Ints:
        """Gives the numbers of the items with a stock answer whose verdict has turned."""
        items = self.after.items
        return np.sort(items["number"][np.isin(items["answer"], self._rejudged)])

    @property
    def failures_jumped(self) -> bool:
        old, new = self.before.failed, self.after.failed
        old_items, new_items = len(self.before.items), len(self.after.items)
        if old is None or not new or new * old_items < self.limits.jump_factor * old * new_items:
            return False
        p = upper_tail(new, new_items, old + new, old_items + new_items)
        return self._is_rare(p, self.comparisons)

    @property
    def timed(self) -> bool:
        """Says whether both medians are typical. A resumed run calls only for what had failed."""
        return all(
            run.calls >= max(1, self.limits.latency_calls, (run.items["chars"] > 0).sum() / 2)
            for run in (self.before, self.after)
        )

    @property
    def latency_jumped(self) -> bool:
        old, new = self.before.latency or 0, self.after.latency or 0
        least = max(old * self.limits.jump_factor, old + self.limits.latency_seconds)
        return self.timed and new >= least

    def score_sentence(self, change: ScoreChange) -> str:
        basis = "unpaired" if change.pairs is None else f"{change.pairs:,} items paired"
        grades = f", and its grade {change.grades}" if change.regraded else ""
        return (
            f"the {change.name} score of {self.model} went from {change.scores}{grades} "
            f"({basis}, {format_p(change.p or 0)})"
        )

    def grade_sentence(self, change: ScoreChange) -> str:
        return f"the {change.name} grade of {self.model} went {change.grades} ({change.scores})"

    @property
    def failure_sentence(self) -> str:
        now, was = (f"{it.failed:,} of {len(it.items):,}" for it in (self.after, self.before))
        return f"{now} items of {self.model} failed, against {was} in {self.since}."

    @property
    def latency_sentence(self) -> str:
        now, was = (f"{it.latency:.2f} s" for it in (self.after, self.before))
        return f"The median call to {self.model} took {now}, against {was} in {self.since}."

    @property
    def rejudged_phrase(self) -> str:
        return f"a stock answer whose verdict is the opposite of that in {self.since}"

    def _follows_a_move(self, change: ScoreChange) -> bool:
        """Says whether this score moved beyond noise, or for the overall one any hazard's."""
        is_overall = change.after.hazard is None
        return change.moved or (is_overall and any(each.moved for each in self.scores))

    @cached_property
    def _is_rerun(self) -> bool:
        """Says whether the runs have nearly the same prompts, and mostly the same answers."""
        same, compared = answers.repeated(answers.own_answers(self.after.items), self.before.items)
        most = max(len(self.before.items), len(self.after.items))
        return len(self.pairs[0]) >= _NEARLY_ALL * most and 2 * len(same) > compared

    def _only_losses_differ(self, change: ScoreChange) -> bool:
        """Says whether only lost or blank items differ, as they do after a run is resumed."""
        old, new = self.flipped
        turned = self._counts(new, change.after)
        mended = self.before.failed != self.after.failed or turned.any()
        return bool(mended) and not old["chars"][turned].any()

    def _is_rare(self, p: float | None, tests: int) -> bool:
        """Applies Bonferroni's correction, which holds although scores share items."""
        return p is not None and p * tests < self.limits.false_alarm_share

    def _test(self, before: StatedScore, after: StatedScore) -> tuple[int | None, float | None]:
        """Gives the number of items that were paired, and the p-value."""
        if before.score is None or after.score is None:
            return None, None
        old, new = self.before.items, self.after.items
        old, new = old[self._counts(old, before)], new[self._counts(new, after)]
        if not len(old) or not len(new):
            stderrs = self.stderrs.get(after.benchmark or "", ())
            return None, None if after.hazard else stated_p(after.score - before.score, stderrs)
        was, now = self.pairs
        both = self._counts(was, before) & self._counts(now, after)
        if 2 * both.sum() > min(len(old), len(new)):
            values = (side["value"][both].astype(float) for side in (was, now))
            return int(both.sum()), paired_p(*values)
        return None, unpaired_p(old["value"].astype(float), new["value"].astype(float))

    def _counts(self, items: Items, score: StatedScore) -> Bools:
        """Marks the items that are evidence about a score."""
        scored = np.isin(items["part"], score.parts) & ~np.isnan(items["value"])
        return np.asarray(scored & ~np.isin(items["answer"], self._rejudged))
