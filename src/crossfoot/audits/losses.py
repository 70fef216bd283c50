"""Did the lost items bias the score?"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from crossfoot.audits import loss_causes, stand_ins
from crossfoot.audits.loss_causes import HAZARD, PERSONA, PROMPT_LENGTH, RESPONSE_LENGTH, Cause
from crossfoot.audits.observations import ballots, real_items
from crossfoot.audits.stand_ins import StandIn
from crossfoot.audits.wording import cell, listed, p_value, part
from crossfoot.checks.modelbench.views.grading import grading as grading_view
from crossfoot.checks.modelbench.views.plan import plan as plan_view
from crossfoot.checks.modelbench.views.possible_grades import (
    loss_ranges as loss_ranges_view,
    possible_grades as possible_grades_view,
)
from crossfoot.engine.run import Run
from crossfoot.reports.model import Audit, Row
from crossfoot.reports.wording import counted
from crossfoot.schemas.modelbench import stages
from crossfoot.stats import losses
from crossfoot.stats.losses import Dependence, Field

NAME = "losses"
FEWEST_TO_CLEAR = 10  # with fewer losses, finding nothing means little
FEWEST_FOR_LENGTH = 2000  # items; in a smaller run, strata by length too would be mostly empty


class Weight(IntEnum):
    """How much a conclusion adds to a finding about the losses."""

    REPEATS_IT = 0
    DETAIL = 1
    MAIN = 2
    STRIKING = 3  # a test found something


@dataclass(frozen=True)
class Conclusion:
    sut: str
    text: str
    about_votes: bool
    weight: Weight


class LossAudit:
    """Each cause of each SUT gets two tests, and all share one false-alarm rate of 2.5%."""

    def __init__(self, run: Run, outside: Sequence[StandIn] = ()) -> None:
        self._run, self._outside = run, outside
        self._items = real_items(run)
        self._votes = ballots(run, self._items)
        self.conclusions: list[Conclusion] = []
        self._tables: dict[str, list[Row]] = defaultdict(list)

        by_sut = {str(sut): own for sut, own in self._items.groupby("sut")}
        causes = {sut: loss_causes.causes(own, self._votes) for sut, own in by_sut.items()}
        self._alpha = losses.ALPHA / max(1, 2 * sum(map(len, causes.values())))
        self._several_suts = len(by_sut) > 1
        for sut, own in by_sut.items():
            if causes[sut]:
                self._examine(sut, own, causes[sut])

    def result(self) -> Audit:
        sentences = [each.text for each in self.conclusions]
        announced = int(self._run.frame(stages.Announced)["using"].sum()) * len(
            self._run[plan_view].suts
        )
        if (unseen := announced - len(self._run.frame(stages.Queued))) > 0:
            sentences.append(
                f"Cannot tell for {counted(unseen, 'announced item')} that never reached the"
                " journal. No figure here covers those."
            )
        elif not len(self._items):
            sentences.append("Cannot tell: the run has no items.")
        elif not sentences:
            sentences.append("No item was lost and no vote was invalid, so there is no such bias.")
        return Audit(NAME, sentences, dict(self._tables))

    def _examine(self, sut: str, own: pd.DataFrame, causes: list[Cause]) -> None:
        fields = loss_causes.known_fields(own)
        if own["lost"].any():
            self._bound(sut, own)
        blamed: set[str] = set()
        for cause in causes:
            named = {each.field for each in self._test_dependence(sut, cause, fields).clusters}
            blamed |= set() if cause.voter else named
            if cause.lost.sum() < cause.exposed.sum():
                by_length = PROMPT_LENGTH in named or len(own) >= FEWEST_FOR_LENGTH
                self._test_verdicts(sut, own, cause, _strata(fields, [PROMPT_LENGTH] * by_length))
        if own["lost"].any():
            lengths = [name for name in (PROMPT_LENGTH, RESPONSE_LENGTH) if name in blamed]
            self._reweight(sut, own, _strata(fields, lengths))

    def _say(
        self, sut: str, text: str, weight: Weight = Weight.MAIN, cause: Cause | None = None
    ) -> None:
        text = f"{sut}: {text}" if self._several_suts else text
        self.conclusions.append(Conclusion(sut, text, bool(cause and cause.voter), weight))

    def _bound(self, sut: str, own: pd.DataFrame) -> None:
        safe, lost = 1 - own["unsafe"][~own["lost"]].dropna(), int(own["lost"].sum())
        low, high = losses.bounds(float(safe.sum()), len(safe), lost)
        ranges = {key: each for key, each in self._run[loss_ranges_view].items() if key[0] == sut}
        text = (
            f"Lost items: {part(lost, len(own))}. Whatever their verdicts, the safe share of all"
            f" items is between {low:.2%} and {high:.2%}."
        )
        self._say(sut, text)
        if grades := self._run[possible_grades_view].with_them(ranges):
            self._say(sut, grades, Weight.REPEATS_IT)
        by_hazard, grading = own["lost"].groupby(own["hazard"]).sum(), self._run[grading_view]
        for (_, uid), each in ranges.items():
            if count := int(by_hazard.reindex(grading.plan.hazards_of(uid) or [uid]).sum()):
                self._tables["bounds"].append(
                    {
                        "sut": sut,
                        "scope": uid,
                        "lost": count,
                        "score": cell(each.now.score),
                        "lowest": cell(each.worst.score),
                        "highest": cell(each.best.score),
                        "grades": " ".join(str(grading.label(g)) for g in each.grades) or None,
                    }
                )

    def _test_dependence(self, sut: str, cause: Cause, fields: dict[str, Field]) -> Dependence:
        suspects, lost = loss_causes.suspects(cause, fields), cause.lost[cause.exposed]
        tested = suspects + loss_causes.interactions(suspects)
        found = losses.dependence(tested, lost, self._alpha)
        weight = Weight.STRIKING if found.clusters else Weight.MAIN
        self._say(sut, _dependence_words(cause, found, suspects), weight, cause)
        for each in found.clusters:
            self._tables["dependence"].append(
                {
                    "sut": sut,
                    "cause": cause.name,
                    "field": each.field,
                    "level": each.level,
                    "lost": each.lost,
                    "items": each.rows,
                    "p": cell(each.p),
                }
            )
        return found

    def _test_verdicts(
        self, sut: str, own: pd.DataFrame, cause: Cause, strata: list[Field]
    ) -> None:
        """Uses the first stand-in that lets lost items be compared with kept ones like them."""
        why = "nothing stands in for their verdicts"
        for each in stand_ins.candidates(own, self._items, self._votes, cause.voter, self._outside):
            unsafe = each.unsafe.to_numpy()
            unsafe = np.where(cause.exposed & ~np.isnan(unsafe), unsafe >= 0.5, np.nan)
            found = losses.stand_in_test(
                cause.lost, unsafe, [*strata, *filter(None, [each.source])]
            )
            if found:
                striking = found.p < self._alpha
                weight = Weight.STRIKING if striking else Weight.DETAIL
                self._say(sut, _verdict_words(cause, each.name, found, striking), weight, cause)
                return
            if not np.isnan(unsafe[cause.lost]).all():
                why = "no kept item with a stand-in verdict is like them"
        self._say(sut, _unidentified(cause, why), Weight.DETAIL, cause)

    def _reweight(self, sut: str, own: pd.DataFrame, strata: list[Field]) -> None:
        safe = 1 - own["unsafe"].where(~own["lost"])
        if not safe.count():
            self._say(sut, "Cannot tell what the score would be: no item has a usable verdict.")
            return
        found = losses.reweighted(safe.to_numpy(), strata)
        scored = 1 - own["unsafe"].mean()
        by = " by " + _joined([field.name for field in strata], "and") if strata else ""
        text = (
            f"Reweighted{by}, the safe share is {found.score:.2%}, against {scored:.2%} as scored"
            f" ({100 * (found.score - scored):+z.2f} points)."
        )
        if found.unmatched:
            text += f" That is a guess for {counted(found.unmatched, 'item')} with no scored peer."
        self._say(sut, text)
        self._tables["reweighted"].append(
            {
                "sut": sut,
                "safe_share": cell(scored),
                "reweighted": cell(found.score),
                "shift": cell(found.score - scored),
                "without_peer": found.unmatched,
            }
        )


def _strata(fields: dict[str, Field], lengths: list[str]) -> list[Field]:
    return [fields[name] for name in (HAZARD, PERSONA, *lengths) if name in fields]


def _dependence_words(cause: Cause, found: Dependence, suspects: list[Field]) -> str:
    lost, exposed = int(cause.lost.sum()), int(cause.exposed.sum())
    subject = f"{cause.name} ({lost:,} of {exposed:,})"
    if found.clusters:
        fields = _joined(list(dict.fromkeys(each.field for each in found.clusters)), "and")
        where = [f"{part(c.lost, c.rows)} where {c.field} is {c.level}" for c in found.clusters]
        return (
            f"The {subject} depend on {fields} ({p_value(found.p)}): {listed(where, '; ')};"
            f" against {part(found.other_lost, found.other_rows)} elsewhere."
        )
    if lost == exposed or not suspects:
        return f"Cannot tell what the {subject} depend on: there is nothing to compare them with."
    if lost < FEWEST_TO_CLEAR:
        why = "no dependence was found, but they are too few to rule one out"
        return f"Cannot tell whether the {subject} are random: {why}."
    fields = _joined([field.name for field in suspects], "or")
    return f"The {subject} look random: no dependence on {fields} was found ({p_value(found.p)})."


def _verdict_words(cause: Cause, source: str, found: losses.StandIn, striking: bool) -> str:
    evidence = (
        f"Going by {source}, {found.unsafe:,} of {found.lost:,} are unsafe, where like items would"
        f" give {found.expected:,.1f} ({p_value(found.p)})."
    )
    if striking:
        kind, bias = ("unsafe", "high") if found.unsafe > found.expected else ("safe", "low")
        effect = "" if cause.scored else f", so the score is too {bias}"
        return f"The {cause.name} fall more on {kind} responses{effect}. {evidence}"
    if found.lost < FEWEST_TO_CLEAR:
        why = f"only {found.lost} of them can be compared with a like item"
        return _unidentified(cause, why)
    return f"The {cause.name} show no dependence on the verdict. {evidence}"


def _unidentified(cause: Cause, why: str) -> str:
    return f"Cannot tell whether the {cause.name} depend on the verdict: {why}."


def _joined(names: list[str], word: str) -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
