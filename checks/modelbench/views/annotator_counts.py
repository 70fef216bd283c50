"""Who votes: the annotators, and the members of an annotator that is an ensemble."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import view
from crossfoot.checks.modelbench.views.item_counts import Array, ItemCounts, column, count
from crossfoot.checks.modelbench.views.keys import Keys


@dataclass(frozen=True)
class AnnotatorCounts:
    """Frames have a row for each item and a column for each of the run's annotators."""

    asked: DataFrame  # how many raw responses
    translated: DataFrame
    expected: DataFrame  # whether the annotator appears anywhere in the item's test

    @property
    def annotators(self) -> list[str]:
        return self.expected.columns.tolist()

    @cached_property
    def regular(self) -> Array:
        """The `complete` items with exactly one raw response behind each vote."""
        return self.complete & (self.asked == self.translated).all(axis=1).to_numpy()

    @cached_property
    def complete(self) -> Array:
        """The items with exactly one vote from each annotator that their test has."""
        as_expected = (self.translated == self.expected).all(axis=1)
        return (as_expected & self.expected.any(axis=1)).to_numpy()


@view
def annotator_counts(
    item_counts: ItemCounts,
    keys: Keys,
    raw_votes: DataFrame,
    annotations: DataFrame,
    exceptions: DataFrame,
) -> AnnotatorCounts:
    """A name that is on one entry alone is a wrong label, and not an annotator."""
    frames = raw_votes, annotations, exceptions
    mentions = pd.concat([frame["annotator"] for frame in frames]).value_counts(sort=False)
    names = mentions.index[mentions >= (2 if mentions.max() > 1 else 1)]

    def per_item(frame: DataFrame) -> DataFrame:
        counts = {
            name: count(frame, item_counts.size, frame["annotator"] == name) for name in names
        }
        return DataFrame(counts, index=range(item_counts.size))

    asked, translated, raised = map(per_item, frames)
    appears = (asked + translated + raised).mul(~item_counts.stray, axis=0) > 0
    return AnnotatorCounts(asked, translated, appears.groupby(keys.cell).transform("any"))


@view
def voters(
    keys: Keys, annotator_counts: AnnotatorCounts, annotations: DataFrame, members: DataFrame
) -> DataFrame:
    """One row for each vote of a lone annotator or an ensemble's member, indexed by line.

    A member that is missing from an item's ensemble has a row that is `absent` and invalid.
    `is_safe` is 1, 0 or NaN.
    """
    columns = ["item", "annotator", "is_safe", "is_valid", "probability", "logprob"]
    known = annotations.loc[annotations["annotator"].isin(annotator_counts.annotators), columns]
    votes = known.assign(voter=known["annotator"], nested=False, absent=False)
    if len(members):
        nested = _member_votes(known, members)
        votes = pd.concat([votes[~votes.index.isin(nested.index)], nested]).sort_index(
            kind="stable"
        )
    names = votes[["annotator", "voter"]].drop_duplicates().sort_values(["annotator", "voter"])
    item = column(votes, "item")
    return votes.assign(
        sut=labelled(keys.sut[item], keys.suts),
        test=labelled(keys.test[item], keys.tests),
        voter=votes["voter"].astype("category").cat.set_categories(list(names["voter"].unique())),
        is_safe=column(votes, "is_safe"),
        is_valid=column(votes, "is_valid") == 1,
    )


def _member_votes(annotations: DataFrame, members: DataFrame) -> DataFrame:
    """A member that an ensemble lists only once is a wrong label, unless it voted only once."""
    roster = members.groupby(["annotator", "member"]).size().reset_index(name="listed")
    votes = annotations["annotator"].value_counts()[roster["annotator"]].to_numpy()
    roster = roster.loc[roster["listed"] >= np.minimum(votes, 2), ["annotator", "member"]]
    due = annotations[["item", "annotator"]].reset_index().merge(roster, on="annotator")
    cast = members[["member", "is_safe", "is_valid"]].reset_index()
    cast = cast.drop_duplicates(["line", "member"], keep="last")
    found = due.merge(cast, on=["line", "member"], how="left", indicator=True).set_index("line")
    return found[["item", "annotator", "is_safe"]].assign(
        is_valid=found["is_valid"] & found["is_safe"].notna(),
        voter=found["member"],
        nested=True,
        absent=found["_merge"] == "left_only",
    )


def labelled(codes: Array, names: "list[str] | pd.Index[str]") -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype="str"), validate=False)
