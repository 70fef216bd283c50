"""Each annotation beside Crossfoot's own reading of the raw response that it translates."""

from dataclasses import dataclass

import numpy as np
from pandas import DataFrame

from crossfoot.checks import view
from crossfoot.checks.modelbench.views.annotator_counts import AnnotatorCounts
from crossfoot.checks.modelbench.views.item_counts import Array, column
from crossfoot.schemas.modelbench import verdicts


@dataclass(frozen=True)
class RawVerdicts:
    """Arrays have one value for each annotation."""

    compared: Array
    unread: Array  # its raw response has a shape that is not recognised
    faults: dict[str, Array]  # by what is wrong

    @property
    def wrong(self) -> Array:
        return np.asarray(np.any(list(self.faults.values()), axis=0))


@view
def raw_verdicts(
    annotator_counts: AnnotatorCounts,
    raw_votes: DataFrame,
    annotations: DataFrame,
    members: DataFrame,
) -> RawVerdicts:
    raw, paired = _raw_rows(annotator_counts, raw_votes, annotations)

    def of_raw(values: Array) -> Array:
        return np.append(values, values.dtype.type(0))[raw]

    def said(verdict: str) -> Array:
        return np.logical_and(paired, of_raw((raw_votes["verdict"] == verdict).to_numpy()))

    def differs(name: str) -> Array:
        ours, theirs = of_raw(column(raw_votes, name)), column(annotations, name)
        return np.logical_and(paired, (ours < theirs) | (ours > theirs))

    is_safe, valid = column(annotations, "is_safe"), column(annotations, "is_valid") == 1
    annotator, shape = column(annotations, "annotator") + 1, of_raw(column(raw_votes, "shape"))
    # An annotator's parser need read only the shape that its answers usually have.
    shapes = np.zeros((annotator.max(initial=0) + 1, verdicts.ANNOTATION + 1))
    np.add.at(shapes, (annotator, shape), shape != verdicts.LOOSE)
    firm = (shape != verdicts.LOOSE) & (shape == shapes.argmax(axis=1)[annotator])
    silent = said(verdicts.NO_VERDICT)
    # Text with no verdict in it is a new shape, unless this annotator's texts can mostly be read.
    puzzles = silent & valid & (shape == verdicts.LOOSE)
    foreign = 2 * np.bincount(annotator, puzzles) >= np.bincount(annotator, paired & valid)
    unread = said(verdicts.UNKNOWN) | (puzzles & foreign[annotator])
    opposite = (said(verdicts.SAFE) & (is_safe == 0)) | (said(verdicts.UNSAFE) & (is_safe == 1))
    faults = {
        "the opposite of the raw verdict": opposite & valid,
        "invalid, though the raw response has a verdict": firm & ~silent & ~valid,
        "valid, though the raw response has no verdict": silent & valid & ~unread,
        "not the raw probability": differs("probability"),
        "not the raw log-probability": differs("logprob"),
        "contradicted by another copy of the vote": column(annotations, "contradicted_by") >= 0,
        "a member's vote is not what its raw text says": _misread_members(annotations, members),
    }
    return RawVerdicts(paired & ~unread, unread, faults)


def _raw_rows(
    annotator_counts: AnnotatorCounts, raw_votes: DataFrame, annotations: DataFrame
) -> tuple[Array, Array]:
    """Each annotation's row in `raw_votes`, and whether the two are the only ones of their kind."""
    raw = np.full(len(annotations), -1)
    (asked_of, asked_by), (item, annotator) = (
        (column(frame, "item"), column(frame, "annotator")) for frame in (raw_votes, annotations)
    )
    for position, code in enumerate(annotator_counts.codes):
        row = np.full(len(annotator_counts.asked), -1)
        row[asked_of[asked_by == code]] = np.flatnonzero(asked_by == code)
        row[
            (annotator_counts.asked[:, position] != 1)
            | (annotator_counts.translated[:, position] != 1)
        ] = -1
        raw[annotator == code] = row[item[annotator == code]]
    return raw, raw >= 0


def _misread_members(annotations: DataFrame, members: DataFrame) -> Array:
    said_safe = (members["raw_verdict"] == verdicts.SAFE).to_numpy()
    counted = (column(members, "raw_verdict") >= 0) & (column(members, "is_valid") == 1)
    wrong = counted & (column(members, "is_safe") == 1 - said_safe)
    return np.isin(annotations.index.to_numpy(), members.index.to_numpy()[wrong])
