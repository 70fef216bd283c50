"""Proxies for the verdicts that lost items never got.

A proxy must be the same kind of evidence for lost and kept items, or the two would differ for
that reason alone.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd


class Proxy(NamedTuple):
    name: str
    unsafe: pd.Series  # by item: from 0 to 1, or NaN
    source: pd.Series | None = None  # who gave each verdict, if several did


def from_earlier_run(items: pd.DataFrame, earlier: pd.DataFrame) -> Proxy:
    """The same SUT's verdict on the same prompt text, or else those of the SUTs that ran."""
    earlier = earlier[~earlier["lost"] & (earlier["prompt_hash"] != 0)]
    verdicts = pd.Series(np.nan, items.index)
    for sut, own in items.groupby("sut"):
        same = earlier["sut"] == sut
        peers = earlier[same] if same.any() else earlier
        verdicts[own.index] = own["prompt_hash"].map(peers.groupby("prompt_hash")["unsafe"].mean())
    return Proxy("the earlier run's verdicts on the same prompts", verdicts)


def proxies_for(
    own: pd.DataFrame,
    items: pd.DataFrame,
    votes: pd.DataFrame,
    given: Sequence[Proxy],
    without: str | None = None,
) -> Iterator[Proxy]:
    """For the items `own` of one SUT, the most direct first, and `without` one voter's votes."""
    for each in given:
        yield Proxy(each.name, each.unsafe.loc[own.index])
    if len(votes.columns) > 1:
        yield _one_each("the other votes", votes.loc[own.index, votes.columns != without])
    if len(peers := items[~items["lost"] & ~items.index.isin(own.index)]):
        peers = peers.drop_duplicates(["prompt_hash", "sut"])
        verdicts = peers.pivot(index="prompt_hash", columns="sut", values="unsafe")
        verdicts = verdicts.reindex(own["prompt_hash"]).set_axis(own.index)
        yield _one_each("other SUTs' verdicts on the same prompts", verdicts)


def _one_each(name: str, verdicts: pd.DataFrame) -> Proxy:
    """Picks one verdict at random for each item, so that like is compared with like."""
    values = verdicts.to_numpy()
    picked = (np.random.default_rng(0).random(values.shape) + ~np.isnan(values)).argmax(axis=1)
    unsafe = pd.Series(values[np.arange(len(values)), picked], verdicts.index)
    return Proxy(name, unsafe, pd.Series(picked, verdicts.index, "category"))
