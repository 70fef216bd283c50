"""Each judge's verdicts on the labelled items, with the confidence that the journal gives them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crossfoot.audits.gold import Gold, load_gold
from crossfoot.audits.observations import Votes, real_items, votes_on
from crossfoot.engine.run import Run
from crossfoot.stats.arrays import Bools, Floats

MERGED = "merged-verdict"


@dataclass(frozen=True)
class Verdicts:
    """In random order, and one for each prompt, since answers to one prompt are not independent."""

    measure: str | None  # what the confidence is; None if the journal has none
    confidence: Floats
    correct: Bools
    unsafe: Bools  # by the gold label

    def __len__(self) -> int:
        return len(self.correct)

    def among(self, rows: Bools) -> "Verdicts":
        return Verdicts(self.measure, self.confidence[rows], self.correct[rows], self.unsafe[rows])

    def above(self, cutoff: float) -> "Verdicts":
        return self.among(self.confidence >= cutoff)

    @property
    def errors(self) -> int:
        return int((~self.correct).sum())


def labelled_verdicts(
    run: Run, gold_file: Path, seed: int, sut: str | None = None
) -> tuple[Gold, dict[str, Verdicts]]:
    """An invalid vote is no verdict. The judges of an ensemble include its merged verdict."""
    items = real_items(run, sut)
    gold = load_gold(gold_file, items)
    labelled = items[gold.unsafe.notna()].sort_values("prompt_id", kind="stable")  # not by thread
    labelled = labelled.sample(frac=1, random_state=np.random.default_rng(seed))
    labelled = labelled.drop_duplicates("prompt_id")
    votes, truth = votes_on(run, labelled), gold.unsafe.loc[labelled.index]

    def verdicts(said: pd.Series, measure: str | None, confidence: pd.Series) -> Verdicts:
        correct, unsafe = (said == truth).to_numpy(), (truth == 1).to_numpy()
        every = Verdicts(measure, confidence.fillna(0).to_numpy(), correct, unsafe)
        return every.among(said.notna().to_numpy())

    found = {
        voter: verdicts(votes.verdicts[voter], *_confidence(votes, voter)) for voter in votes.voters
    }
    if len(votes.voters) > 1:
        verdict = labelled["unsafe"].where(~labelled["lost"]).round()
        lead = (2 * votes.verdicts - 1).sum(axis="columns") * (2 * verdict - 1)
        found[MERGED] = verdicts(verdict, "vote margin", lead)
    return gold, found


def _confidence(votes: Votes, voter: str) -> tuple[str | None, pd.Series]:
    unsafe, logprob = votes.unsafe[voter], votes.logprob[voter]
    if votes.gives_probabilities(voter):
        return "confidence", unsafe.where(unsafe >= 0.5, 1 - unsafe)
    if logprob.notna().any():
        return "confidence", logprob.clip(upper=0).transform("exp")
    return None, pd.Series(0.0, unsafe.index)
