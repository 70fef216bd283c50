"""The views that the shared checks read: the log's one task, and each of its answers."""

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import rows, view
from crossfoot.checks.evals.model import KINDS, Flags, Task, name_items
from crossfoot.checks.inspect.metrics import Stated
from crossfoot.checks.inspect.reducers import Reduced
from crossfoot.engine.evidence import FrameRow
from crossfoot.engine.harness import Header
from crossfoot.schemas.inspect.header import GRADING_SCORERS
from crossfoot.schemas.inspect.reader import LogScan
from crossfoot.schemas.inspect.scores import WHOLE, ScoreFit, Trouble

SCORER_TROUBLES = (Trouble.TIMED_OUT.value, Trouble.FAILED.value)

_NOT_UNDERSTOOD = "a score that Inspect does not understand, and counts as 0"
_NOT_LOGGED = "no samples were logged"
_FILTERED = "content_filter"
_CUT_OFF = {
    "max_tokens": "cut off at the token limit",
    "length": "cut off at the token limit",
    "model_length": "cut off by the model's context window",
}


@view
def header(scan: LogScan) -> Header:
    if scan.refusal:  # the start of a log that is cut off still tells whose score it holds back
        return Header(benchmarks=[scan.task], suts=[scan.model]) if scan.model else Header()
    return Header(scan.run_id, scan.started, scan.status == "success", [scan.task], [scan.model])


@view
def epochs(counts: DataFrame, samples: DataFrame) -> int:
    """Counts the epochs, which old logs and those of vitals do not always state."""
    stated = counts["epochs"].dropna().tolist() or samples["epoch"].dropna().tolist()
    return int(max([1, *stated]))


@view
def chosen_items(
    stated_counts: FrameRow,
    epochs: int,
    planned: DataFrame,
    samples: DataFrame,
    early_stops: DataFrame,
) -> DataFrame:
    """Lists the ids that the run was to have.

    A sample source adds ids as the run goes, and then only `total_samples` counts them.
    """
    has_source = (stated_counts.total or 0) > planned["item"].nunique() * epochs
    frames = [planned, samples, early_stops] if has_source or planned.empty else [planned]
    return DataFrame({"item": pd.concat([each["item"] for each in frames]).drop_duplicates()})


@view
def fits(scores: DataFrame) -> DataFrame:
    """Lists the scores of built-in scorers that were derived again.

    A scorer that mostly does otherwise is taken for a task's own with a built-in's name.
    """
    known = scores[scores["fit"].notna()]
    is_foreign = known["fit"].isin((ScoreFit.OTHER_REPLY.value, ScoreFit.CONTRADICTED.value))
    if not is_foreign.any():
        return known
    return known[is_foreign.groupby(known["scorer"], observed=True).transform("mean") < 0.5]


@view
def tasks(
    scan: LogScan,
    epochs: int,
    stated_metrics: dict[int, Stated],
    stated_counts: FrameRow,
    chosen_items: DataFrame,
    on_trust: str,
    planned: DataFrame,
    early_stops: DataFrame,
    samples: DataFrame,
    summaries: DataFrame,
    scores: DataFrame,
) -> dict[str, Task]:
    """Describes the log's one task."""
    stated, has_ended = stated_counts, scan.status == "success"
    chosen = max(len(chosen_items) if len(planned) else 0, (stated.total or 0) // epochs) or None
    answers = chosen and max(chosen * epochs - len(early_stops), 0)
    if chosen and len(early_stops):
        chosen -= int((early_stops.groupby("item").size() >= epochs).sum())
    is_bare = samples.empty and summaries.empty and has_ended and not scan.damage
    headline = stated_metrics.get(scan.headline or 0)
    lost = 0
    if is_bare:
        failed = 0 if None in (answers, stated.completed) else answers - stated.completed
        lost = max(failed, 0) + epochs * ((headline.row.unscored or 0) if headline else 0)
    has_no_scores = scores.empty and not stated_metrics and not scan.damage
    has_replies = is_bare or not samples["failed"].all()
    lack = "its samples were logged, but are not in it" if scan.logged_samples else _NOT_LOGGED
    task = Task(
        scan.task,
        headline.metric if headline else None,
        chosen=chosen,
        available=stated.available,
        answers=answers,
        no_samples=lack if is_bare else "",
        samples_left_behind=is_bare and scan.logged_samples,
        lost_unlisted=lost,
        settings=scan.settings,
        has_stop_sequences=any(each.name.endswith("stop_seqs") for each in scan.settings),
        predictions_only=has_ended and has_no_scores and has_replies,
        on_trust=on_trust if len(samples) else "",
    )
    return {scan.task: task}


@view
def on_trust(
    scan: LogScan,
    stated_metrics: dict[int, Stated],
    fits: DataFrame,
    headline_scores: DataFrame,
    reduced: Reduced,
) -> str:
    """Says which of the values behind the headline were not derived again."""
    if not (headline := stated_metrics.get(scan.headline or 0)):
        return ""
    if scan.scorers.get(scan.headline_scorer) in GRADING_SCORERS:
        return "a grader judged its answers"
    if not (fits["scorer"] == scan.headline_scorer).any():
        return "its scorer's own code gave the answers their values"
    by_id = reduced[headline.row.scorer, headline.row.reducer]
    if by_id["in_log"].any() and not by_id["decided"].any():
        return "its own rule reduced the epochs"
    is_given = headline_scores["number"].notna() & ~headline_scores["edited"]
    count = (is_given & headline_scores["fit"].isna()).sum()
    return f"{count:,} of {is_given.sum():,} values of {scan.headline_scorer}" if count else ""


@view
def headline_scores(scan: LogScan, scores: DataFrame) -> DataFrame:
    """Lists the scores of the headline's scorer."""
    return scores[scores["scorer"] == scan.headline_scorer]


@view
def ends_at_limit(scan: LogScan, samples: DataFrame, headline_scores: DataFrame) -> bool:
    """Whether a limit on messages or turns is how the task ends, as a game of fixed length does.

    Every sample then reaches it, and the task's own scorer gives credit for what came before.
    """
    if scan.reads_reply or not (headline_scores["number"] > 0).any():
        return False
    return bool(samples["limit"][~samples["failed"]].isin(("message", "turn")).all())


@view
def is_excluded(headline_scores: DataFrame) -> Flags:
    """Flags the headline's scores that someone excluded, of ids that other epochs still score."""
    item, is_scored = headline_scores["item"], headline_scores["number"].notna()
    return (headline_scores["trouble"] == Trouble.EXCLUDED.value) & item.isin(item[is_scored])


@view
def items(
    scan: LogScan,
    epochs: int,
    ends_at_limit: bool,
    is_excluded: Flags,
    stated_metrics: dict[int, Stated],
    distinct_samples: DataFrame,
    scores: DataFrame,
    headline_scores: DataFrame,
) -> DataFrame:
    """Lists each sample's answer, and what is wrong with it.

    An answer counts as lost only if the headline's scorer has no value for it.
    """
    samples = distinct_samples
    lines, headline = samples.index, stated_metrics.get(scan.headline or 0)
    value, is_unscored = _headline_values(headline, headline_scores, lines)
    own_troubles, troubles = _first_troubles(headline_scores), _first_troubles(scores)
    odd, excluded = _not_understood(stated_metrics, scores), {*is_excluded.index[is_excluded]}
    is_doubtful = samples["failed"] | samples["blank"] | samples["limit"].notna()
    is_doubtful |= samples["stop_reason"].isin([*_CUT_OFF, _FILTERED])
    is_doubtful |= is_unscored | lines.isin([*troubles, *odd])
    problems = {}
    for row in rows(samples.assign(value=value, is_unscored=is_unscored)[is_doubtful]):
        row.own_trouble, row.first_trouble = own_troubles.get(row.line), troubles.get(row.line)
        row.is_odd, row.is_excluded = row.line in odd, row.line in excluded
        problems[row.line] = _problems(scan, row, ends_at_limit)
    phrases = DataFrame(list(problems.values()), list(problems), KINDS, "str").reindex(lines)
    is_choice = scan.scorers.get(scan.headline_scorer) == "choice"
    is_guessable = is_choice and (not headline or headline.metric.is_share)
    columns = {
        "test": pd.Categorical([scan.task]).repeat(len(lines)),
        "detail": "epoch " + samples["epoch"].astype("str") if epochs > 1 else None,
        "value": value,
        "is_likelihood": False,
        "chance": 1 / samples["options"].replace(0, np.nan) if is_guessable else np.nan,
    }
    kept = samples[["item", "reply_hash", "reply_chars", "answer_hash", "target_hash"]]
    return name_items(scan, DataFrame({**kept, **phrases, **columns}))


def _problems(scan: LogScan, row: FrameRow, ends_at_limit: bool) -> dict[str, str | None]:
    """Says what is wrong with one answer, with a phrase for each kind that applies."""
    found: dict[str, str | None] = dict.fromkeys(KINDS)
    if row.failed:
        found["failed"] = f"failed ({row.error})" if row.error else "failed"
    elif row.is_unscored and not row.is_excluded:
        found["unscored"] = row.own_trouble or "not scored"
    if row.stop_reason == _FILTERED:
        found["blank"] = "stopped by the provider's filter"
    elif row.blank:
        found["blank"] = "blank"

    cut_off = _CUT_OFF.get(row.stop_reason)
    limited = row.limit and f"stopped by the {row.limit} limit"
    is_read = row.answer_hash and not row.own_trouble and scan.finds_answer
    # More text could not have made a reply lose the target that it includes.
    is_included = row.value == 1 and scan.scorers.get(scan.headline_scorer) == "includes"
    found["cut_off"] = None if is_read or is_included else cut_off
    found["limited"] = None if ends_at_limit else limited

    trouble = row.own_trouble or row.first_trouble
    # A scorer's own failure, and a model that was never called, each have a check of their own.
    was_asked = row.has_output or row.called is not False
    if row.is_odd:
        found["unparsed"] = _NOT_UNDERSTOOD
    elif was_asked and not (row.is_unscored or row.blank or trouble in SCORER_TROUBLES):
        found["unparsed"] = trouble
        if trouble == Trouble.NO_ANSWER and (cut_off or limited):
            found["unparsed"] = f"{cut_off or limited} before it gave an answer"
    return found


def _first_troubles(scores: DataFrame) -> dict[int, str]:
    """Gives the first trouble that each sample's scores have, by its line."""
    troubles = scores["trouble"].dropna()[::-1]
    return dict(zip(troubles.index, troubles, strict=True))


def _headline_values(
    headline: Stated | None, own: DataFrame, lines: "pd.Index[int]"
) -> tuple["pd.Series[float]", Flags]:
    """Gives each sample its value among the headline's `own` scores, and whether it lacks one."""
    value, is_unscored = pd.Series(np.nan, lines), pd.Series(False, lines)
    if headline or len(own):  # a run may also have been told not to score
        is_unscored |= ~lines.isin(own.index[own["number"].notna() | (own["key"] != WHOLE)])
    if (key := headline.key if headline else WHOLE) is not None:
        known = own["number"][own["key"] == key].dropna()
        value = known[~known.index.duplicated()].reindex(lines)
        is_unscored |= value.isna() & bool(headline)
    return value, is_unscored


def _not_understood(stated_metrics: dict[int, Stated], scores: DataFrame) -> set[int]:
    """Finds the lines of the scores that are words, and that a built-in mean counted as 0."""
    found: set[int] = set()
    for each in stated_metrics.values():
        if each.values is not None and each.is_mean:
            found.update(each.values["item"][~each.values["understood"]])
    return set(scores.index[scores["item"].isin(found) & ~scores["understood"]])
