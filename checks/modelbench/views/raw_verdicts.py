"""Each annotation beside Crossfoot's own reading of the raw response that it translates."""

import pandas as pd
from pandas import DataFrame

from crossfoot.checks import view
from crossfoot.checks.modelbench.views.item_counts import first_problem
from crossfoot.schemas.modelbench.verdicts import LOOSE, NO_VERDICT, SAFE, UNKNOWN, UNSAFE


@view
def raw_verdicts(raw_votes: DataFrame, annotations: DataFrame, members: DataFrame) -> DataFrame:
    """A row for each annotation. Its `problem` is null if it agrees with its raw response.

    It is `unread` if the raw shape is not recognised. Otherwise it is `compared`, if it has one
    raw response and is the only annotation of that.
    """
    key = ["item", "annotator"]
    raw = raw_votes.drop_duplicates(key, keep=False)
    votes = annotations.merge(raw, on=key, how="left", suffixes=("", "_raw"))
    votes.index = annotations.index
    said = votes["verdict"].mask(annotations.duplicated(key, keep=False))
    is_safe, valid = votes["is_safe"].astype(float), votes["is_valid"].fillna(False).astype(bool)

    shape, annotator = votes["shape"].where(said.notna()), votes["annotator"]
    readable = _has_usual_shape(shape, annotator, ~valid) & (said != NO_VERDICT)
    # Text with no verdict in it is a new shape, unless this annotator's texts can mostly be read.
    unread, without_verdict = said == UNKNOWN, (said == NO_VERDICT) & (shape == LOOSE)
    if without_verdict.any():
        share = without_verdict[valid & said.notna()].groupby(annotator).transform("mean")
        unread |= without_verdict & votes.index.isin(share.index[share >= 0.5])

    def differs(name: str) -> "pd.Series[bool]":
        return said.notna() & ((votes[name] - votes[f"{name}_raw"]).abs() > 0)

    opposite = ((said == SAFE) & (is_safe == 0)) | ((said == UNSAFE) & (is_safe == 1))
    misread = members["raw_verdict"].notna() & (
        (members["raw_verdict"] == SAFE) != members["is_safe"]
    )
    problems = {
        "the opposite of the raw verdict": opposite & valid,
        "invalid, though the raw response has a verdict": readable,
        "valid, though the raw response has no verdict": (said == NO_VERDICT) & valid & ~unread,
        "not the raw probability": differs("probability"),
        "not the raw log-probability": differs("logprob"),
        "contradicted by another copy of the vote": votes["contradicted_by"].notna(),
        "a member's vote is not what its raw text says": votes.index.isin(
            members.index[(misread & members["is_valid"]).fillna(False)]
        ),
    }
    problem = first_problem(problems)
    return votes[key].assign(compared=said.notna() & ~unread, unread=unread, problem=problem)


def _has_usual_shape(
    shape: "pd.Series[float]", annotator: "pd.Series[str]", among: "pd.Series[bool]"
) -> "pd.Series[bool]":
    """An annotator's parser need read only the shape that its answers usually have."""
    if not among.any():
        return among
    counts = shape[shape != LOOSE].groupby(annotator).value_counts(sort=False)
    usual = dict(counts.groupby("annotator").idxmax().tolist())
    return among & (shape == annotator.map(usual).astype(float))
