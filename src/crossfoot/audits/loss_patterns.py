"""Tests whether each cause of loss struck at random, or some kinds of item more than others."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from crossfoot.audits import loss_causes
from crossfoot.audits.loss_causes import HAZARD, PERSONA, PROMPT_LENGTH, RESPONSE_LENGTH, Cause
from crossfoot.audits.observations import Votes, as_verdict
from crossfoot.audits.proxies import Proxy, proxies_for
from crossfoot.audits.wording import joined, listed, part
from crossfoot.stats import losses
from crossfoot.stats.exact import format_p

FEWEST_TO_CLEAR = 10  # with fewer losses, finding nothing means little
FEWEST_FOR_LENGTH = 2000  # items; in a smaller run, strata by length too would be mostly empty

_UNITS = {"time": " s into the run", PROMPT_LENGTH: " characters", RESPONSE_LENGTH: " characters"}


class Pattern(NamedTuple):
    """What one cause of one SUT's losses depends on."""

    sut: str
    cause: Cause
    fields: list[str]  # that were tested
    dependence: losses.Dependence
    proxy: str | None  # None if none has a verdict for a lost item
    verdicts: losses.ProxyTest | None
    alpha: float

    @property
    def by_verdict(self) -> str:
        """A sentence if the losses depend on the verdict."""
        if not (found := self.verdicts) or found.p >= self.alpha:
            return ""
        kind, bias = ("unsafe", "high") if found.unsafe > found.expected else ("safe", "low")
        effect = "" if self.cause.scored else f", so the score is too {bias}"
        return (
            f"The {self.cause.name} fall more on {kind} responses{effect}: going by {self.proxy},"
            f" {found.unsafe:,} of {found.lost:,} are unsafe, where {found.expected:,.1f} would be"
            " expected."
        )

    @property
    def by_fields(self) -> str:
        """A sentence if they depend on something that was known beforehand."""
        if not (found := self.dependence).clusters:
            return ""
        where = [
            f"{part(it.lost, it.rows)} where the {it.field} is {it.level}{_UNITS.get(it.field, '')}"
            for it in found.clusters
        ]
        return (
            f"The {self.cause.name} are not random: {listed(where, '; ')}, against"
            f" {part(found.other_lost, found.other_rows)} elsewhere."
        )

    @property
    def otherwise(self) -> str:
        """What the tests that found nothing leave open."""
        lost, found = self.cause.lost, self.verdicts
        subject = f"{self.cause.name} ({lost.sum():,} of {len(lost):,})"
        if lost.all():
            return f"The {subject} cannot be tested, as there is nothing to compare them with."
        if lost.sum() < FEWEST_TO_CLEAR and not self.by_fields and not self.by_verdict:
            return f"The {subject} are too few to tell whether they are random."
        clear, doubt = [], ""
        if self.fields and not self.by_fields:
            clear += [f"on {joined(self.fields, 'or')} ({format_p(self.dependence.p)})"]
        if found and found.lost >= FEWEST_TO_CLEAR and not self.by_verdict:
            clear += [f"on the verdict, going by {self.proxy} ({format_p(found.p)})"]
        elif not self.by_verdict:
            why = "too few can be compared with a like item that was kept"
            why = why if self.proxy else "nothing shows what their verdicts would have been"
            doubt = f"Cannot tell whether the {self.cause.name} depend on the verdict: {why}."
        said = f"The {subject} show no clear dependence {', nor '.join(clear)}. " if clear else ""
        return (said + doubt).strip()


def find_patterns(items: pd.DataFrame, votes: Votes, given: Sequence[Proxy]) -> Iterator[Pattern]:
    """Each cause of each SUT gets two tests, and all share one false-alarm rate."""
    suts = [(str(sut), own, loss_causes.causes(own, votes)) for sut, own in items.groupby("sut")]
    alpha = losses.ALPHA / max(1, 2 * sum(len(causes) for *_, causes in suts))
    for sut, own, causes in suts:
        known = loss_causes.known_fields(own)
        for cause in causes:
            fields = known.loc[cause.lost.index]
            if not cause.after_response:  # only kept items have it, which would give the rest away
                fields = fields.drop(columns=RESPONSE_LENGTH, errors="ignore")
            found = losses.dependence(loss_causes.with_pairs(fields), cause.lost, alpha)
            by_length = any(each.field == PROMPT_LENGTH for each in found.clusters)
            by_length |= len(own) >= FEWEST_FOR_LENGTH
            strata = fields.filter([HAZARD, PERSONA, *[PROMPT_LENGTH] * by_length])
            proxies = proxies_for(own, items, votes.unsafe, given, without=cause.voter)
            proxy, verdicts = _test_verdicts(cause.lost, proxies, strata)
            yield Pattern(sut, cause, [*fields], found, proxy, verdicts, alpha)


def _test_verdicts(
    lost: pd.Series, proxies: Iterator[Proxy], strata: pd.DataFrame
) -> tuple[str | None, losses.ProxyTest | None]:
    """With the first proxy that lets lost items be compared with kept ones like them."""
    tried = None
    for proxy in proxies:
        unsafe = as_verdict(proxy.unsafe.loc[lost.index])
        like = strata if proxy.source is None else strata.assign(source=proxy.source)
        if found := losses.proxy_test(lost, unsafe, like.loc[lost.index]):
            return proxy.name, found
        tried = proxy.name if unsafe[lost].count() else tried
    return tried, None
