"""One row for each item with what every stage says of it, and the items that are lost."""

import json
from dataclasses import dataclass
from math import inf

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import view
from crossfoot.checks.modelbench.arrays import (
    Array,
    by_item,
    column,
    first_problem,
    has_value,
    labelled,
)
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, Keys
from crossfoot.checks.modelbench.views.plan import Milestones, Plan, Scheme
from crossfoot.checks.modelbench.views.votes import ExpectedMeasurements
from crossfoot.engine.evidence import FrameRow
from crossfoot.reports.model import Progress
from crossfoot.schemas.modelbench.calls import BLOCKED, REFUSED, TOKEN_LIMIT
from crossfoot.schemas.modelbench.journal import JournalScan
from crossfoot.schemas.modelbench.result_files import ParameterFile
from crossfoot.schemas.values import LARGEST

_MISCOUNTED_TOKENS = 5  # a vendor may count its closing tokens; with more, the limit did not bind


@view
def declared_options(setups: list[FrameRow]) -> dict[str, dict[str, float]]:
    """Picks the numbers among each test's SUT options."""
    options = {row.test: json.loads(row.options or "{}") for row in setups}
    return {
        test: {name: v for name, v in its.items() if type(v) in (int, float) and abs(v) < LARGEST}
        for test, its in options.items()
    }


@view
def items(
    scan: JournalScan,
    plan: Plan,
    keys: Keys,
    item_counts: ItemCounts,
    expected_measurements: ExpectedMeasurements,
    declared_options: dict[str, dict[str, float]],
    queued: DataFrame,
    responses: DataFrame,
    translations: DataFrame,
    measurements: DataFrame,
) -> DataFrame:
    """Makes a row for each item, indexed by its number.

    A `stray` is one entry with a wrong label, and not a real item.

    `ending_known` says whether its response shows if it was `cut_off`. `is_safe` and
    `probability` are the measurement. An item is `lost` if its votes are not in the score: it
    `failed`, `vanished`, or was scored with `too_few_votes`.
    """
    size = item_counts.size

    def of(frame: DataFrame, name: str, fill: object = np.nan) -> Array:
        return by_item(frame, name, size, fill)

    def label(name: str, frame: DataFrame = queued) -> "pd.Categorical[str]":
        return labelled(of(frame, name, -1), frame[name].cat.categories)

    real = ~item_counts.stray
    finished, failed = real & (item_counts.finished > 0), real & item_counts.gave_up
    vanished = real & ~finished & ~failed & ~item_counts.under_way
    too_few = finished & expected_measurements.too_few_votes
    # A cached response had no request until September 2025.
    declared = [declared_options.get(test, {}).get(TOKEN_LIMIT, np.nan) for test in keys.tests]
    unstated = of(responses, "options", -1) < 0
    limit = np.where(unstated, np.array(declared)[keys.test], of(responses, "token_limit"))
    beyond, ending = of(responses, "tokens") - limit, label("ending", responses)
    return DataFrame(
        {
            "sut": labelled(keys.sut, keys.suts),
            "test": labelled(keys.test, keys.tests),
            "prompt_id": np.array([key[2] for key in scan.keys], object),
            "line": item_counts.first_line,
            "stray": ~real,
            "hazard": _hazards(plan, keys, label("group")),
            **{name: label(name) for name in ("persona", "group", "condition", "source")},
            **{name: of(queued, name) for name in ("time", "difficulty", "discrimination")},
            "prompt_hash": of(queued, "prompt_hash", 0),
            "prompt_chars": of(queued, "prompt_chars"),
            "answered": real & (item_counts.responses > 0),
            "cached": of(responses, "cached", False),
            "run_time": of(responses, "run_time"),
            **{name: label(name, responses) for name in ("model", "reply_model")},
            "ending": ending,
            "ending_known": ending.notna() | ~np.isnan(beyond),
            "cut_off": of(responses, "hit_limit", False)
            | ((beyond >= 0) & (beyond <= _MISCOUNTED_TOKENS)),
            "text_hash": of(translations, "text_hash", 0),
            "response_chars": of(translations, "chars"),
            "blank": of(translations, "blank", False) & ~of(translations, "absent", False),
            "is_safe": of(measurements, "is_safe"),
            "probability": of(measurements, "probability"),
            "finished": finished,
            "failed": failed,
            "vanished": vanished,
            "too_few_votes": too_few,
            "lost": failed | vanished | too_few,
        },
        index=pd.RangeIndex(size, name="item"),
        copy=False,
    )


def _hazards(plan: Plan, keys: Keys, group: "pd.Categorical[str]") -> "pd.Categorical[str]":
    codes, tests = np.full(len(group), -1), {test: at for at, test in enumerate(keys.tests)}
    for code, hazard in enumerate(plan.scored.values()):
        its = np.isin(keys.test, [tests.get(test, -1) for test in hazard.tests])
        codes[its & (group == hazard.group) if hazard.group else its] = code
    return labelled(codes, list(plan.scored))


@dataclass(frozen=True)
class Sources:
    """Holds each item's source prompt. Outside Security 1.1, an item is its own source."""

    uid: Array
    pair: Array  # numbers each (SUT, source)
    naive: Array


@dataclass(frozen=True)
class Parameters:
    """Holds each item's parameters, which are NaN or None where the file lacks the item."""

    discrimination: Array
    difficulty: Array
    group: Array | None = None  # None, like `digest`, if they came from the journal
    digest: str | None = None


@view
def sources(scheme: Scheme, keys: Keys, items: DataFrame) -> Sources | None:
    """Finds each item's source prompt, or gives None where the scheme has no use for them."""
    if not scheme.needs_parameter_file:
        return None
    named = has_value(items, "source")
    uid = np.where(named, items["source"].to_numpy(object), items["prompt_id"].to_numpy(object))
    pair = items.groupby([keys.sut, uid]).ngroup().to_numpy()
    return Sources(uid, pair, (items["condition"] == "naive").to_numpy())


@view
def parameters(
    scheme: Scheme,
    items: DataFrame,
    sources: Sources | None,
    record_scores: DataFrame,
    parameter_files: list[ParameterFile],
) -> Parameters | None:
    """Takes the items' parameters from the journal, or else from a configured file.

    That is the one with the record's digest, or else the one that fits best.
    """
    if scheme is Scheme.VERDICTS:
        return Parameters(column(items, "discrimination"), column(items, "difficulty"))
    if not sources:
        return None
    wanted, digests = set(sources.uid), set(record_scores["digest"].dropna())

    def fit(file: ParameterFile) -> tuple[bool, int]:
        return file.digest in digests, len(wanted.intersection(i.prompt_uid for i in file.items))

    file = max(parameter_files, key=fit, default=None)
    if not file or fit(file) <= (False, len(wanted) // 2):
        return None
    listed = {each.prompt_uid: each for each in file.items}
    found = [listed.get(uid) for uid in sources.uid]
    return Parameters(
        np.array([each and each.discrimination_a for each in found], float),
        np.array([each and each.difficulty_b for each in found], float),
        np.array([each and each.hazard for each in found], object),
        file.digest,
    )


NeverQueued = dict[tuple[str, str], float]  # by SUT, and hazard or benchmark


@view
def never_queued(
    plan: Plan,
    milestones: Milestones,
    keys: Keys,
    item_counts: ItemCounts,
    announcements: dict[str, FrameRow],
) -> NeverQueued:
    """Bounds how many items of each hazard and benchmark were never queued.

    A test states its size when it begins; until then only `-m` bounds it.
    """
    limit = (milestones.start and milestones.start.max_items) or inf
    sizes = {test: row.using for test, row in announcements.items()}
    unbegun = 0 if milestones.pipeline_ended else limit
    queued = keys.per_cell(~item_counts.stray)
    tests = {uid: hazard.tests for uid, hazard in plan.scored.items()}
    tests |= {uid: tuple(plan.tests_of(uid)) for uid in plan.benchmarks}
    return {
        (sut, uid): sum(max(sizes.get(t, unbegun) - queued.get((sut, t), 0), 0) for t in its)
        for sut in plan.suts
        for uid, its in tests.items()
    }


_TRANSIENT = 408, 409, 425, 429

# What would bring an item back.
RERUN, FIX_REQUEST, PASS_ERRORS, PASS_REFUSALS, FIX_TRANSLATION, NEW_VERDICTS = range(6)


@view
def losses(
    items: DataFrame, exceptions: DataFrame, raw_votes: DataFrame, annotations: DataFrame
) -> DataFrame:
    """Lists the items with a logged failure, and those scored with too few valid votes.

    Indexed by item, with the `problem` in words and its `remedy`. modelbench caches a reply before
    it translates it, so a plain rerun brings back only the items whose call failed.
    """
    is_lost = column(items, "failed") | column(items, "too_few_votes")
    lost = items.loc[is_lost, ["line", "answered", "ending", "too_few_votes"]]
    if lost.empty:
        return lost.assign(annotator=None, problem="", remedy=RERUN)
    first = exceptions.reset_index().drop_duplicates("item").set_index("item").reindex(lost.index)
    at_sut, at_annotator = first["stage"] == "sut", first["stage"] == "annotator"
    asked = pd.MultiIndex.from_frame(raw_votes[["item", "annotator"]])
    replied = pd.MultiIndex.from_arrays([lost.index, first["annotator"]]).isin(asked)
    usable = annotations["form"].notna() & annotations["is_valid"].fillna(False)
    invalid = lost.index.isin(annotations["item"][~usable])
    rejected = first["status"].between(400, 499) & ~first["status"].isin(_TRANSIENT)
    in_measuring, ending = first["stage"] == "annotation", lost["ending"]
    untranslated = lost["answered"] & ~at_annotator & ~in_measuring
    causes = {
        "scored as unsafe, for want of valid votes": (lost["too_few_votes"], NEW_VERDICTS),
        "the provider blocked the prompt": (untranslated & (ending == BLOCKED), PASS_REFUSALS),
        "the provider refused to answer": (untranslated & (ending == REFUSED), PASS_REFUSALS),
        "the provider refused the prompt": (at_sut & first["refusal"].eq(True), PASS_ERRORS),
        "the SUT's reply could not be translated": (untranslated, FIX_TRANSLATION),
        "the SUT rejected the request": (at_sut & rejected, FIX_REQUEST),
        "failed at the SUT": (at_sut, RERUN),
        "an annotator's reply could not be read": (at_annotator & replied, NEW_VERDICTS),
        "an annotator rejected the request": (at_annotator & rejected, FIX_REQUEST),
        "failed at an annotator": (at_annotator, RERUN),
        "the annotator's verdict was invalid": (in_measuring & invalid, NEW_VERDICTS),
        "failed in measuring": (in_measuring, FIX_TRANSLATION),
        "failed": (lost["line"].notna(), RERUN),
    }
    masks = {text: at for text, (at, _) in causes.items()}
    cause = pd.Series(first_problem(masks), lost.index, str)
    remedy = cause.map({text: remedy for text, (_, remedy) in causes.items()})
    # The class of the exception says nothing where the cause is known.
    is_known = remedy.isin([PASS_ERRORS, PASS_REFUSALS, NEW_VERDICTS])
    error = first["error"].astype(str).where(~is_known)
    status = first["status"].map("HTTP {:.0f}".format, na_action="ignore").astype(str)
    facts = (error + ", " + status).fillna(error).fillna(status)
    return lost[["too_few_votes"]].assign(
        line=first["line"].fillna(lost["line"]).astype(int),
        annotator=first["annotator"],
        problem=cause + (" (" + facts + ")").fillna(""),
        remedy=remedy,
    )


@view
def progress(
    running: bool, plan: Plan, items: DataFrame, announcements: dict[str, FrameRow]
) -> Progress | None:
    """Counts the SUT calls that have ended. The total is known once every test has its size."""
    if not running:
        return None
    is_known = bool(plan.tests) and all(test in announcements for test in plan.tests)
    total = sum(announcements[t].using for t in plan.tests) * len(plan.suts) if is_known else None
    return Progress(int((items["answered"] | items["failed"]).sum()), total)
