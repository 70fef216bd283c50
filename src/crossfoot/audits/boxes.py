"""The pipeline's steps as black boxes, seen through their inputs and outputs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossfoot.audits.observations import ballots, real_items
from crossfoot.audits.text_pairs import response_pairs
from crossfoot.audits.wording import listed
from crossfoot.checks.modelbench.views.annotator_counts import (
    annotator_counts as annotator_counts_view,
    voters as voters_view,
)
from crossfoot.checks.modelbench.views.expected_measurements import ensembles as ensembles_view
from crossfoot.checks.modelbench.views.item_counts import (
    by_item,
    column,
    item_counts as item_counts_view,
)
from crossfoot.checks.modelbench.views.items import items as items_view
from crossfoot.engine.run import Run
from crossfoot.schemas.modelbench import stages
from crossfoot.stats.arrays import Floats, Ints
from crossfoot.stats.rules import numbers, texts, votes
from crossfoot.stats.rules.model import Description, Rows


@dataclass(frozen=True)
class Box:
    step: str
    subject: str  # what a rule gives
    rows: int
    description: Description
    note: str = ""  # what the journal leaves open


def ensemble_boxes(run: Run) -> Iterator[Box]:
    """From an ensemble's members to its verdict."""
    items, voters = real_items(run), run[voters_view]
    ensembles = run[ensembles_view].drop_duplicates("item", keep=False)
    for annotator, own in ensembles[ensembles["item"].isin(items.index)].groupby("annotator"):
        judged = items.loc[own["item"].to_numpy()]
        members = voters["voter"][voters["nested"] & (voters["annotator"] == annotator)].unique()
        cast = ballots(run, judged).calls[list(members)]
        verdicts = _coded(_unsafe(own))
        yield _vote_box("ensemble", f"The verdict of {annotator}", cast, verdicts, judged)


def measurement_boxes(run: Run) -> Iterator[Box]:
    """From the annotators to an item's measurement."""
    items, annotations = real_items(run), run.frame(stages.Annotations)
    items = items[
        run[item_counts_view].measurements[items.index] == 1
    ]  # else whose votes are they?
    by_annotator = {
        name: by_item(own.assign(unsafe=_unsafe(own)), "unsafe", len(run[items_view]))
        for name in run[annotator_counts_view].annotators
        for own in [annotations[annotations["annotator"] == name]]
    }
    cast, subject = pd.DataFrame(by_annotator), "An item's measurement"
    if not by_annotator:
        return
    if len(measured := items[items["is_safe"].isin([0, 1])]):
        verdicts = _coded(1 - measured["is_safe"].to_numpy())
        yield _vote_box(
            "measurement", subject, cast.loc[measured.index].round(), verdicts, measured
        )
    elif len(measured := items[np.isfinite(items["probability"])]):
        given = {"annotated_probability": cast.loc[measured.index].mean(axis=1).to_numpy()}
        found = numbers.describe(given, measured["probability"].to_numpy(), _context(measured))
        yield Box("measurement", subject, len(measured), found)


def translation_boxes(run: Run, most: int = 20_000) -> Iterator[Box]:
    """From the text in a raw response to the text that is judged, on `most` items at most."""
    items = real_items(run)
    pairs = response_pairs(run, most)
    if pairs:
        raw, translated = zip(*pairs.values(), strict=True)
        context = _context(items.loc[list(pairs)], with_response=False)
        found = texts.describe(raw, translated, context)
        yield Box("translation", "A response's translation", len(pairs), found)


def _vote_box(
    step: str, subject: str, cast: pd.DataFrame, verdicts: Ints, items: pd.DataFrame
) -> Box:
    members, coded = cast.columns.tolist(), _coded(cast.to_numpy())
    if len(members) > votes.MOST_MEMBERS:
        note = f"Rules are known for up to {votes.MOST_MEMBERS} voters."
        return Box(step, subject, len(items), Description(), note)
    note = ""
    if len(members) > 1:
        note = f"The voters, in order, are {', '.join(members)}."
        if unseen := ["/".join(map(str, tally)) for tally in votes.unseen_tallies(coded)]:
            note += f" Untested, as no item had them: safe/unsafe/invalid {listed(unseen)}."
    found = votes.describe(coded, verdicts, members, _context(items))
    return Box(step, subject, len(items), found, note)


def _unsafe(annotations: pd.DataFrame) -> Floats:
    """1, 0 or a violation probability; NaN if invalid."""
    unsafe = np.fmax(1 - column(annotations, "is_safe"), column(annotations, "probability"))
    return np.where(column(annotations, "is_valid") == 1, unsafe, np.nan)


def _coded(unsafe: Floats) -> Ints:
    return np.select([unsafe == 0, unsafe == 1], [votes.SAFE, votes.UNSAFE], votes.INVALID)


def _context(items: pd.DataFrame, with_response: bool = True) -> Rows:
    """What a sub-domain may be about. The translation's own output is no such thing."""
    context = {name: items[name].to_numpy(object) for name in ("test", "sut", "persona")}
    context["response_cached"] = items["cached"].to_numpy()
    if with_response:
        context["response_blank"] = items["blank"].to_numpy()
        context["response_length"] = items["response_chars"].to_numpy()
    return context | {"queue_position": items.index.to_numpy()}
