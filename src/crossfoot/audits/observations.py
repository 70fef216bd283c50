"""A run's items and votes, in the shape that the audits work on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossfoot.checks.modelbench.arrays import column
from crossfoot.checks.modelbench.views.items import items
from crossfoot.checks.modelbench.views.votes import voters
from crossfoot.engine.run import Run
from crossfoot.errors import UsageError
from crossfoot.schemas.modelbench.stages import RawVotes


def real_items(run: Run, sut: str | None = None) -> pd.DataFrame:
    """`unsafe` is a finished item's measurement: 1, 0 or a violation probability.

    Where the run does not say which hazard an item has, its test is used.
    """
    real = run[items].loc[~run[items]["stray"]]
    if sut is not None:
        if sut not in (suts := real["sut"].cat.categories):
            raise UsageError(f"The run has no SUT {sut}. It has: {', '.join(suts)}.")
        real = real[real["sut"] == sut]
    hazard = real["hazard" if real["hazard"].notna().any() else "test"]
    return real.assign(unsafe=unsafe_of(real).clip(0, 1).where(real["finished"]), hazard=hazard)


def unsafe_of(rows: pd.DataFrame) -> pd.Series:
    """1, 0 or a violation probability, whichever of the two the rows hold."""
    return (1 - rows["is_safe"].astype(float)).fillna(rows["probability"])


def as_verdict(unsafe: pd.Series) -> pd.Series:
    """1, 0 or NaN. A probability of one half or more counts as unsafe."""
    return (unsafe >= 0.5).astype(float).where(unsafe.notna())


class Votes(NamedTuple):
    """Each frame has a row for each item and a column for each voter."""

    asked: pd.DataFrame
    unsafe: pd.DataFrame  # 1, 0 or a violation probability; NaN without a valid vote
    logprob: pd.DataFrame  # of the word that the voter gave

    @property
    def voters(self) -> list[str]:
        return self.unsafe.columns.tolist()

    @property
    def verdicts(self) -> pd.DataFrame:
        return self.unsafe.apply(as_verdict)

    def gives_probabilities(self, voter: str) -> bool:
        return not self.unsafe[voter].dropna().isin([0, 1]).all()


def votes_on(run: Run, chosen: pd.DataFrame) -> Votes:
    cast, vote = run[voters], unsafe_of(run[voters])
    cast = cast.assign(asked=1.0, unsafe=vote.where(cast["is_valid"] & vote.between(0, 1)))

    def table(rows: pd.DataFrame, voter: str, value: str) -> pd.DataFrame:
        wide = per_item(rows, voter, value)
        return wide.reindex(index=chosen.index, columns=cast["voter"].cat.categories)

    # A translation can drop the log-probability that its raw response has.
    raw = table(run.frame(RawVotes).dropna(subset="logprob"), "annotator", "logprob")
    asked, unsafe, logprob = (table(cast, "voter", name) for name in Votes._fields)
    return Votes(asked.notna(), unsafe, raw.fillna(logprob))


def per_item(rows: pd.DataFrame, voter: str, value: str) -> pd.DataFrame:
    """A row for each item and a column for each voter. Of repeated rows, the last counts."""
    rows, names = rows[["item", voter, value]].dropna(subset=voter), rows[voter].cat.categories
    table = np.full((column(rows, "item").max(initial=-1) + 1, len(names)), np.nan)
    table[column(rows, "item"), column(rows, voter)] = rows[value]
    return pd.DataFrame(table, columns=names)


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
