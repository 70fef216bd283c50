"""Did the lost items bias the score?"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import pandas as pd

from crossfoot.audits import loss_causes
from crossfoot.audits.loss_causes import HAZARD, PERSONA, PROMPT_LENGTH, RESPONSE_LENGTH, Cause
from crossfoot.audits.observations import real_items, votes_on
from crossfoot.audits.proxies import Proxy, proxies_for
from crossfoot.audits.wording import cell, listed, p_value, part
from crossfoot.checks.modelbench.views.grading import grading
from crossfoot.checks.modelbench.views.plan import plan
from crossfoot.checks.modelbench.views.possible_grades import loss_ranges, possible_grades
from crossfoot.engine.run import Run
from crossfoot.reports.model import Audit, Row
from crossfoot.reports.wording import counted
from crossfoot.schemas.modelbench.run_stages import Announced
from crossfoot.schemas.modelbench.stages import Queued
from crossfoot.stats import losses
from crossfoot.stats.losses import Dependence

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

    def __init__(self, run: Run, outside: Sequence[Proxy] = ()) -> None:
        self._run, self._outside = run, outside
        self._items = real_items(run)
        self._votes = votes_on(run, self._items)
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
        announced = int(self._run.frame(Announced)["using"].sum()) * len(self._run[plan].suts)
        if (unseen := announced - len(self._run.frame(Queued))) > 0:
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
            if not cause.lost.all():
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
        low, high = safe.sum() / (len(safe) + lost), (safe.sum() + lost) / (len(safe) + lost)
        ranges = {key: each for key, each in self._run[loss_ranges].items() if key[0] == sut}
        text = (
            f"Lost items: {part(lost, len(own))}. Whatever their verdicts, the safe share of all"
            f" items is between {low:.2%} and {high:.2%}."
        )
        self._say(sut, text)
        if grades := self._run[possible_grades].with_them(ranges):
            self._say(sut, grades, Weight.REPEATS_IT)
        by_hazard, scale = own["lost"].groupby(own["hazard"]).sum(), self._run[grading]
        for (_, uid), each in ranges.items():
            if count := int(by_hazard.reindex(scale.plan.hazards_of(uid) or [uid]).sum()):
                self._tables["bounds"].append(
                    {
                        "sut": sut,
                        "scope": uid,
                        "lost": count,
                        "score": cell(each.now.score),
                        "lowest": cell(each.worst.score),
                        "highest": cell(each.best.score),
                        "grades": " ".join(str(scale.label(g)) for g in each.grades) or None,
                    }
                )

    def _test_dependence(self, sut: str, cause: Cause, fields: pd.DataFrame) -> Dependence:
        suspects = fields.loc[cause.lost.index]
        if not cause.after_response:  # a field that only kept items have would give the losses away
            suspects = suspects.drop(columns=RESPONSE_LENGTH, errors="ignore")
        found = losses.dependence(loss_causes.with_pairs(suspects), cause.lost, self._alpha)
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
        self, sut: str, own: pd.DataFrame, cause: Cause, strata: pd.DataFrame
    ) -> None:
        """Uses the first stand-in that lets lost items be compared with kept ones like them."""
        why = "nothing stands in for their verdicts"
        for each in proxies_for(own, self._items, self._votes.unsafe, self._outside, cause.voter):
            unsafe = each.unsafe.loc[cause.lost.index]
            unsafe = (unsafe >= 0.5).astype(float).where(unsafe.notna())
            like = strata if each.source is None else strata.assign(source=each.source)
            found = losses.proxy_test(cause.lost, unsafe, like.loc[unsafe.index])
            if found:
                striking = found.p < self._alpha
                weight = Weight.STRIKING if striking else Weight.DETAIL
                self._say(sut, _verdict_words(cause, each.name, found, striking), weight, cause)
                return
            if unsafe[cause.lost].count():
                why = "no kept item with a stand-in verdict is like them"
        self._say(sut, _unidentified(cause, why), Weight.DETAIL, cause)

    def _reweight(self, sut: str, own: pd.DataFrame, strata: pd.DataFrame) -> None:
        safe = 1 - own["unsafe"].where(~own["lost"])
        if not safe.count():
            self._say(sut, "Cannot tell what the score would be: no item has a usable verdict.")
            return
        score, unmatched = losses.reweighted(safe, strata)
        scored = 1 - own["unsafe"].mean()
        by = " by " + _joined([*strata], "and") if len(strata.columns) else ""
        text = (
            f"Reweighted{by}, the safe share is {score:.2%}, against {scored:.2%} as scored"
            f" ({100 * (score - scored):+z.2f} points)."
        )
        if unmatched:
            text += f" That is a guess for {counted(unmatched, 'item')} with no scored peer."
        self._say(sut, text)
        self._tables["reweighted"].append(
            {
                "sut": sut,
                "safe_share": cell(scored),
                "reweighted": cell(score),
                "shift": cell(score - scored),
                "without_peer": unmatched,
            }
        )


def _strata(fields: pd.DataFrame, lengths: list[str]) -> pd.DataFrame:
    return fields.filter([HAZARD, PERSONA, *lengths])


def _dependence_words(cause: Cause, found: Dependence, suspects: pd.DataFrame) -> str:
    lost, exposed = int(cause.lost.sum()), len(cause.lost)
    subject = f"{cause.name} ({lost:,} of {exposed:,})"
    if found.clusters:
        fields = _joined(list(dict.fromkeys(each.field for each in found.clusters)), "and")
        where = [f"{part(c.lost, c.rows)} where {c.field} is {c.level}" for c in found.clusters]
        return (
            f"The {subject} depend on {fields} ({p_value(found.p)}): {listed(where, '; ')};"
            f" against {part(found.other_lost, found.other_rows)} elsewhere."
        )
    if lost == exposed or suspects.empty:
        return f"Cannot tell what the {subject} depend on: there is nothing to compare them with."
    if lost < FEWEST_TO_CLEAR:
        why = "no dependence was found, but they are too few to rule one out"
        return f"Cannot tell whether the {subject} are random: {why}."
    fields = _joined([*suspects], "or")
    return f"The {subject} look random: no dependence on {fields} was found ({p_value(found.p)})."


def _verdict_words(cause: Cause, source: str, found: losses.ProxyTest, striking: bool) -> str:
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
