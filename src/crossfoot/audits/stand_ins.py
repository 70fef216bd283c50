"""Stand-ins for the verdicts that lost items never got.

A stand-in must be the same kind of evidence for lost and kept items, or the two would differ for
that reason alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossfoot.audits.observations import Ballots
from crossfoot.stats.losses import Field


@dataclass(frozen=True)
class StandIn:
    name: str
    unsafe: pd.Series  # by item: from 0 to 1, or NaN
    source: Field | None = None  # who gave each verdict, if several did


def from_earlier_run(items: pd.DataFrame, earlier: pd.DataFrame) -> StandIn:
    """The same SUT's verdict on the same prompt text, or else those of the SUTs that ran."""
    earlier = earlier[~earlier["lost"] & (earlier["prompt_hash"] != 0)]
    verdicts = pd.Series(np.nan, items.index)
    for sut, own in items.groupby("sut"):
        same = earlier["sut"] == sut
        peers = earlier[same] if same.any() else earlier
        verdicts[own.index] = own["prompt_hash"].map(peers.groupby("prompt_hash")["unsafe"].mean())
    return StandIn("the earlier run's verdicts on the same prompts", verdicts)


def candidates(
    own: pd.DataFrame,
    items: pd.DataFrame,
    votes: Ballots,
    silent_voter: str | None,
    outside: Sequence[StandIn],
) -> Iterator[StandIn]:
    """For the items `own` of one SUT, the most direct evidence first."""
    for each in outside:
        yield StandIn(each.name, each.unsafe.loc[own.index])
    if len(votes.voters) > 1:
        others = [voter for voter in votes.voters if voter != silent_voter]
        yield _one_vote_each("the other votes", votes.unsafe.loc[own.index, others])
    peers = items[~items["lost"] & ~items.index.isin(own.index)].drop_duplicates(
        ["prompt_hash", "sut"]
    )
    if len(peers):
        verdicts = peers.pivot(index="prompt_hash", columns="sut", values="unsafe")
        verdicts = verdicts.reindex(own["prompt_hash"]).set_axis(own.index)
        yield _one_vote_each("other SUTs' verdicts on the same prompts", verdicts)


def _one_vote_each(name: str, verdicts: pd.DataFrame) -> StandIn:
    """Picks one verdict at random for each item, so that like is compared with like."""
    values = verdicts.to_numpy()
    picked = (np.random.default_rng(0).random(values.shape) + ~np.isnan(values)).argmax(axis=1)
    source = Field("source", picked, [str(column) for column in verdicts.columns])
    return StandIn(name, pd.Series(values[np.arange(len(values)), picked], verdicts.index), source)
