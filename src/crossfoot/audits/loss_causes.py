"""The ways in which items and votes go missing, and what was known of an item beforehand."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossfoot.audits.observations import Ballots
from crossfoot.stats.arrays import Bools
from crossfoot.stats.losses import Field

HAZARD, PERSONA = "hazard", "persona"
PROMPT_LENGTH, RESPONSE_LENGTH = "prompt length", "response length"


@dataclass(frozen=True)
class Cause:
    """Arrays have a value for each of one SUT's items."""

    name: str
    lost: Bools
    exposed: Bools  # the items that it could have struck
    after_response: bool
    voter: str | None = None  # if it is votes that were lost, and not items
    scored: bool = False  # its items stay in the score


def causes(items: pd.DataFrame, votes: Ballots) -> list[Cause]:
    """Those that struck at least once. A failed item's invalid votes count as its failure."""
    failed, vanished, finished, too_few = (
        items[name].to_numpy() for name in ("failed", "vanished", "finished", "too_few_votes")
    )
    everything, answered = np.ones_like(failed), items["response_chars"].notna().to_numpy()
    found = [
        Cause("failures at the SUT", failed & ~answered, everything, False),
        Cause("failures at an annotator", failed & answered, answered, True),
        Cause("unlogged losses", vanished, everything, False),
        Cause("items scored with too few valid votes", too_few, finished, True, scored=True),
    ]
    for voter in votes.voters:
        asked = finished & votes.asked[voter].loc[items.index].to_numpy()
        invalid = asked & votes.unsafe[voter].loc[items.index].isna().to_numpy()
        found.append(Cause(f"invalid votes of {voter}", invalid, asked, True, voter, scored=True))
    return [cause for cause in found if cause.lost.any()]


def known_fields(items: pd.DataFrame) -> dict[str, Field]:
    """Those that vary. Lengths are in characters, and time in seconds from the first item."""
    columns = {
        HAZARD: items["hazard"],
        PERSONA: items["persona"],
        "prompt condition": items["condition"],
        PROMPT_LENGTH: items["prompt_chars"],
        "time": (items["time"] - items["time"].min()).round(3),
        RESPONSE_LENGTH: items["response_chars"],
    }
    fields = (Field.of(name, values) for name, values in columns.items())
    return {field.name: field for field in fields if len(field.labels) > 1}


def suspects(cause: Cause, fields: dict[str, Field]) -> list[Field]:
    """What the cause may depend on. A field that only survivors have would give the mask away."""
    return [
        field.among(cause.exposed)
        for name, field in fields.items()
        if cause.after_response or name != RESPONSE_LENGTH
    ]


def interactions(fields: list[Field]) -> list[Field]:
    pair = [field for field in fields if field.name in (HAZARD, PERSONA)]
    return [pair[0].crossed(pair[1])] if len(pair) == 2 else []
