"""What the published MechDetect procedure says of a run's lost items."""

from collections.abc import Sequence

import pandas as pd

from crossfoot.audits.observations import real_items, votes_on
from crossfoot.audits.proxies import Proxy, proxies_for
from crossfoot.engine.run import Run

LEAST_COVERAGE = 0.9  # of lost and of kept items; a stand-in with more gaps gives the mask away

_FIELDS = ["hazard", "persona", "condition", "prompt_chars", "time"]
_MEANINGS = {
    "MCAR": "it found no dependence, but it is blind to a loss that is nowhere over one half",
    "MAR": "the losses depend on fields that were observed",
    "MNAR": "the losses depend on the stand-in for the verdict",
}


def second_opinions(run: Run, outside: Sequence[Proxy] = ()) -> list[str]:
    """A sentence for each SUT that lost items."""
    items = real_items(run)
    votes, sentences = votes_on(run, items).unsafe, []
    for sut, own in items.groupby("sut"):
        if own["lost"].any():
            verdicts = (each.unsafe for each in proxies_for(own, items, votes, outside))
            usable = (
                v for v in verdicts if v.notna().groupby(own["lost"]).mean().min() >= LEAST_COVERAGE
            )
            opinion = _opinion(own, next(usable, None))
            sentences.append(f"Second opinion on {sut}, from MechDetect as published: {opinion}")
    return sentences


def _opinion(own: pd.DataFrame, verdicts: pd.Series | None) -> str:
    from crossfoot.stats import mechdetect  # scikit-learn takes a second to import

    lost = own["lost"]
    if min(lost.sum(), (~lost).sum()) < mechdetect.FOLDS:
        return f"cannot tell, as it needs {mechdetect.FOLDS} lost items and as many kept."
    table = own[_FIELDS].dropna(axis="columns", how="all")
    table = table.assign(verdict=0.0 if verdicts is None else verdicts)
    mechanism = mechdetect.detect(table, "verdict", lost).mechanism
    caveat = " With no stand-in for the verdict, it cannot say MNAR." if verdicts is None else ""
    return f"{mechanism}; {_MEANINGS[mechanism]}.{caveat}"
