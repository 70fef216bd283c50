"""One row for each item, with what is known of it from every stage."""

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import view
from crossfoot.checks.views.implied import Implied
from crossfoot.checks.views.keys import Keys
from crossfoot.checks.views.panel import labelled
from crossfoot.checks.views.plan import Plan
from crossfoot.checks.views.tally import Array, Tally, by_item, column
from crossfoot.reading.journal import Scan


@view
def items(
    scan: Scan,
    plan: Plan,
    keys: Keys,
    tally: Tally,
    implied: Implied,
    queued: DataFrame,
    responses: DataFrame,
    translations: DataFrame,
    measurements: DataFrame,
) -> DataFrame:
    """Indexed by item number. A `stray` is one entry with a wrong label, and not a real item.

    `is_safe` and `probability` are the measurement. An item is `lost` if its votes are not in
    the score: it `failed`, `vanished`, or was scored with `too_few_votes`.
    """
    size = tally.size

    def of(frame: DataFrame, name: str, fill: object = np.nan) -> Array:
        return by_item(frame, name, size, fill)

    def label(name: str) -> pd.Categorical:
        return labelled(of(queued, name, -1), queued[name].cat.categories)

    real = ~tally.stray
    finished, failed = real & (tally.finished > 0), real & tally.gave_up
    too_few = finished & implied.too_few_votes
    used_up = of(responses, "tokens") == of(responses, "token_limit")  # more, and it did not bind
    return DataFrame(
        {
            "sut": labelled(keys.sut, keys.suts),
            "test": labelled(keys.test, keys.tests),
            "prompt_id": np.array([key[2] for key in scan.keys], object),
            "line": np.where(tally.queued > 0, tally.lines[0], tally.lines.max(axis=0)),
            "stray": ~real,
            "hazard": _hazards(plan, keys, label("group")),
            **{name: label(name) for name in ("persona", "group", "condition", "source")},
            **{name: of(queued, name) for name in ("time", "difficulty", "discrimination")},
            "prompt_hash": of(queued, "prompt_hash", 0),
            "prompt_chars": of(queued, "prompt_chars"),
            "answered": real & (tally.responses > 0),
            "cached": of(responses, "cached", False),
            "run_time": of(responses, "run_time"),
            "cut_off": of(responses, "hit_limit", False) | used_up,
            "text_hash": of(translations, "text_hash", 0),
            "response_chars": of(translations, "chars"),
            "blank": of(translations, "blank", False) & ~of(translations, "absent", False),
            "is_safe": of(measurements, "is_safe"),
            "probability": of(measurements, "probability"),
            "finished": finished,
            "failed": failed,
            "vanished": real & ~finished & ~failed,
            "too_few_votes": too_few,
            "lost": (real & ~finished) | too_few,
        },
        index=pd.RangeIndex(size, name="item"),
        copy=False,
    )


def _hazards(plan: Plan, keys: Keys, group: pd.Categorical) -> pd.Categorical:
    codes, tests = np.full(len(group), -1), {test: at for at, test in enumerate(keys.tests)}
    for code, hazard in enumerate(plan.scored.values()):
        its = np.isin(keys.test, [tests.get(test, -1) for test in hazard.tests])
        codes[its & (group == hazard.group) if hazard.group else its] = code
    return labelled(codes, list(plan.scored))


def chosen(items: DataFrame, where: Array, lines: Array | None = None) -> DataFrame:
    """Some items, as rows that `offences` can place."""
    at = np.flatnonzero(where)
    line = column(items, "line") if lines is None else lines
    return DataFrame({"item": at}, index=pd.Index(line[at], name="line"))
