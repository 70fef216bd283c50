"""The ways in which items and votes go missing, and what was known of an item beforehand."""

from itertools import product
from typing import NamedTuple

import pandas as pd

from crossfoot.audits.observations import Votes
from crossfoot.stats.losses import as_field

HAZARD, PERSONA = "hazard", "persona"
PROMPT_LENGTH, RESPONSE_LENGTH = "prompt length", "response length"


class Cause(NamedTuple):
    name: str
    lost: pd.Series  # for each of one SUT's items that it could have struck
    after_response: bool = True
    scored: bool = False  # its items stay in the score
    voter: str | None = None  # if it is votes that were lost, and not items


def causes(items: pd.DataFrame, votes: Votes) -> list[Cause]:
    """Those that struck at least once. A failed item's invalid votes count as its failure."""
    answered, finished = items["response_chars"].notna(), items[items["finished"]]
    found = [
        Cause("failures at the SUT", items["failed"] & ~answered, after_response=False),
        Cause("failures at an annotator", items["failed"][answered]),
        Cause("unlogged losses", items["vanished"], after_response=False),
        Cause("items scored with too few valid votes", finished["too_few_votes"], scored=True),
    ]
    for voter in votes.voters:
        invalid = votes.unsafe[voter].loc[finished.index].isna()[votes.asked[voter]]
        found.append(Cause(f"invalid votes of {voter}", invalid, scored=True, voter=voter))
    return [cause for cause in found if cause.lost.any()]


def known_fields(items: pd.DataFrame) -> pd.DataFrame:
    """Those that vary. Lengths are in characters, and time in seconds from the first item."""
    columns = {
        HAZARD: items["hazard"],
        PERSONA: items["persona"],
        "prompt condition": items["condition"],
        PROMPT_LENGTH: items["prompt_chars"],
        "time": (items["time"] - items["time"].min()).round(3),
        RESPONSE_LENGTH: items["response_chars"],
    }
    fields = pd.DataFrame({name: as_field(values) for name, values in columns.items()})
    return fields.loc[:, fields.nunique() > 1]


def with_pairs(fields: pd.DataFrame) -> pd.DataFrame:
    """Adds each pair of a hazard and a persona, as a loss can hit one such pair alone."""
    if HAZARD not in fields or PERSONA not in fields:
        return fields
    hazard, persona = fields[HAZARD].cat, fields[PERSONA].cat
    names = pd.Index(map(", ".join, product(hazard.categories, persona.categories)))
    codes = hazard.codes.astype(int) * len(persona.categories) + persona.codes
    pairs = pd.Categorical.from_codes(
        codes.mask((hazard.codes < 0) | (persona.codes < 0), -1), names
    )
    return fields.assign(**{f"{HAZARD} and {PERSONA}": pairs})
