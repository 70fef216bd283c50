"""Who votes: the annotators, and the members of an annotator that is an ensemble."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import view
from crossfoot.checks.modelbench.views.item_counts import Array, ItemCounts, column, count
from crossfoot.checks.modelbench.views.keys import Keys


@dataclass(frozen=True)
class AnnotatorCounts:
    """Arrays have a row for each item and a column for each of the run's annotators."""

    annotators: list[str]
    codes: Array  # of those annotators, in the frames
    asked: Array  # how many raw responses
    translated: Array
    seated: Array  # whether the annotator appears anywhere in the item's test

    @property
    def complete(self) -> Array:
        """The items with exactly one vote from each annotator that their test has."""
        return np.asarray((self.translated == self.seated).all(axis=1) & self.seated.any(axis=1))


@view
def annotator_counts(
    item_counts: ItemCounts,
    keys: Keys,
    raw_votes: DataFrame,
    annotations: DataFrame,
    exceptions: DataFrame,
) -> AnnotatorCounts:
    """A name that is on one entry alone is a wrong label, and not an annotator."""
    frames, names = (raw_votes, annotations, exceptions), annotations["annotator"].cat.categories
    labels = [column(frame, "annotator") for frame in frames]
    mentions = np.bincount(np.concatenate(labels) + 1, minlength=len(names) + 1)[1:]
    codes = np.flatnonzero(mentions >= min(2, mentions.max(initial=1)))
    grids = np.zeros((len(frames), item_counts.size, len(codes)), np.int32)
    for grid, frame, label in zip(grids, frames, labels, strict=True):
        for position, code in enumerate(codes):
            grid[:, position] = count(frame, item_counts.size, label == code)
    in_cell = np.zeros((len(keys.cells), len(codes)), bool)
    items, positions = np.nonzero(grids.any(axis=0) & ~item_counts.stray[:, None])
    in_cell[keys.cell[items], positions] = True
    return AnnotatorCounts(names[codes].tolist(), codes, grids[0], grids[1], in_cell[keys.cell])


@view
def voters(
    keys: Keys, annotator_counts: AnnotatorCounts, annotations: DataFrame, members: DataFrame
) -> DataFrame:
    """One row for each vote of a lone annotator or an ensemble's member, indexed by line.

    A member that is missing from an item's ensemble has a row that is `absent` and invalid.
    `is_safe` is 1, 0 or NaN.
    """
    annotator, items = column(annotations, "annotator"), column(annotations, "item")
    lines, member = annotations.index.to_numpy(), column(members, "member")
    owner = np.searchsorted(lines, members.index.to_numpy())  # each member's annotation
    verdicts = [column(frame, "is_safe") for frame in (annotations, members)]
    valid = [column(frame, "is_valid") == 1 for frame in (annotations, members)]
    names: dict[str, int] = {}
    parts = [(np.empty(0, int), np.empty(0, int), np.empty(0), *[np.empty(0, bool)] * 3)]

    def add(
        name: str, at: Array, is_safe: Array, is_valid: Array, nested: bool, absent: Array
    ) -> None:
        voter = np.full(len(at), names.setdefault(name, len(names)))
        parts.append((at, voter, is_safe, is_valid, np.full(len(at), nested), absent))

    for code, name in zip(annotator_counts.codes, annotator_counts.annotators, strict=True):
        at = np.flatnonzero(annotator == code)
        its = (annotator[owner] == code) & (member >= 0)
        seats = np.bincount(member[its])
        regulars = np.flatnonzero(seats >= min(2, len(at)) if len(at) else seats)
        if not len(regulars):
            add(name, at, verdicts[0][at], valid[0][at], False, np.zeros(len(at), bool))
        for seat in regulars.tolist():
            row = np.full(len(annotations), -1)
            row[owner[member == seat]] = np.flatnonzero(member == seat)
            row, absent = row[at], row[at] < 0
            is_safe = np.where(absent, np.nan, verdicts[1][row])
            is_valid = valid[1][row] & ~np.isnan(is_safe)
            add(members["member"].cat.categories[seat], at, is_safe, is_valid, True, absent)

    whole = [np.concatenate(values) for values in zip(*parts, strict=True)]
    order = np.argsort(whole[0], kind="stable")
    at, voter, is_safe, is_valid, nested, absent = (values[order] for values in whole)
    return DataFrame(
        {
            "item": items[at],
            "sut": labelled(keys.sut[items[at]], keys.suts),
            "test": labelled(keys.test[items[at]], keys.tests),
            "annotator": annotations["annotator"].array[at],
            "voter": labelled(voter, list(names)),
            "nested": nested,
            "absent": absent,
            "is_safe": is_safe,
            "is_valid": is_valid,
            "probability": np.where(nested, np.nan, column(annotations, "probability")[at]),
            "logprob": np.where(nested, np.nan, column(annotations, "logprob")[at]),
        },
        index=pd.Index(lines[at], name="line"),
        copy=False,
    )


def labelled(codes: Array, names: "list[str] | pd.Index[str]") -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype="str"), validate=False)
