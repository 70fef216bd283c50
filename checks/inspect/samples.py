"""Every sample is there once, and the header counts them rightly."""

import pandas as pd
from pandas import DataFrame

from crossfoot.checks import (
    SAME_ITEM,
    Comparison,
    Evidence,
    Offence,
    Skip,
    check,
    offences,
    reconcile,
    view,
)
from crossfoot.checks.evals.model import Flags, Task
from crossfoot.engine.evidence import MAX_OFFENCES, FrameRow, TooMany
from crossfoot.schemas.inspect.reader import LogScan

_SAMPLE = ["item", "epoch"]


@view
def whole_run(scan: LogScan, tasks: dict[str, Task], samples: DataFrame) -> DataFrame:
    """Gives the samples of a run that should have them all."""
    if scan.status != "success":
        raise Skip("the run did not finish")
    if reason := tasks[scan.task].no_samples:
        raise Skip(reason)
    return samples


@view
def distinct_samples(samples: DataFrame) -> DataFrame:
    """Keeps the first sample of each id and epoch."""
    return samples if samples["item"].is_unique else samples.drop_duplicates(_SAMPLE)


@view
def accounted(whole_run: DataFrame, early_stops: DataFrame) -> DataFrame:
    """Lists the id and epoch of each sample, and of each that was stopped early and not logged."""
    if early_stops.empty:
        return whole_run[_SAMPLE]
    found = pd.concat([whole_run[_SAMPLE], early_stops[_SAMPLE]])
    return found[~found.duplicated() | ~found.index.isin(early_stops.index)]


def with_epochs(frame: DataFrame, epochs: int) -> DataFrame:
    """Adds the detail by which an offence names its epoch, if there are several."""
    return frame.assign(detail="epoch " + frame["epoch"].astype("str")) if epochs > 1 else frame


def flagged(
    frame: DataFrame,
    which: Flags,
    problem: "str | pd.Series[str]",
    epochs: int,
    follows: tuple[str, ...] = (),
) -> list[Offence]:
    """Makes an offence of each flagged sample or score. `problem` can be a column of the frame."""
    if not which.any():
        return []
    problems = problem if isinstance(problem, str) else problem[which]
    return offences(with_epochs(frame[which], epochs), problems, follows)


def of_task(scan: LogScan, problem: str, detail: str | None = None, *follows: str) -> Offence:
    """Makes an offence of the log's one task as a whole."""
    return Offence(problem, sut=scan.model, test=scan.task, detail=detail, follows=follows)


@check
def items_logged_once(accounted: DataFrame, epochs: int, chosen_items: DataFrame) -> Evidence:
    """Each id that the run chose has one sample for each epoch, unless it was stopped early.

    A sample that is lost, repeated or foreign changes what the scores are a share of.

    Problem: The samples are not those that the run chose.

    Next: Restore the file that Inspect wrote. If it wrote it so, run `inspect eval-retry RUN`.
    """
    lacking = max(len(chosen_items), 1) * epochs - len(accounted)
    if lacking > MAX_OFFENCES:
        raise TooMany(lacking)
    due = chosen_items.merge(DataFrame({"epoch": range(1, epochs + 1)}, dtype="Int64"), how="cross")
    return reconcile(
        with_epochs(due, epochs),
        with_epochs(accounted, epochs),
        on=_SAMPLE,
        unexpected="not chosen for the run",
        unit="samples",
        follows=(SAME_ITEM, "lines-intact", "entries-well-formed"),
    )


@check
def counts_follow(
    whole_run: DataFrame, stated_counts: FrameRow, accounted: DataFrame, scores: DataFrame
) -> Evidence:
    """The header counts the samples that the log holds, and those of them that did not fail.

    Inspect's viewer shows these counts beside the scores.

    Problem: A count does not add up.

    Next: Restore the file that Inspect wrote.
    """
    row = stated_counts
    comparison = Comparison(follows=("items-logged-once", "lines-intact"))
    if row.total is not None:
        # Editing a log, or scoring it again, forgets its early stops.
        total = row.total if row.total == len(whole_run) else len(accounted.drop_duplicates())
        comparison.expect(row, "total", total, name="total_samples")
    if row.completed is not None:
        is_scored = whole_run.index.isin(scores.index)
        completed = int((~whole_run["failed"]).sum())
        # Before 0.3.252 it counted those that were scored.
        older = int(is_scored.sum()), int((is_scored | ~whole_run["failed"]).sum())
        due = row.completed if row.completed in older else completed
        comparison.expect(row, "completed", due, name="completed_samples")
    return comparison.evidence


@check
def summaries_match(
    whole_run: DataFrame, epochs: int, distinct_samples: DataFrame, summaries: DataFrame
) -> Evidence:
    """The summaries list the same samples, with the same uuids, scores, errors and limits.

    Inspect's viewer and its data frames read the summaries, and not the samples.

    Problem: The summaries contradict the samples.

    Next: Restore the file that Inspect wrote, or read it and write it again with Inspect.
    """
    if summaries.empty:
        raise Skip("the log has no summaries")
    samples = distinct_samples[[*_SAMPLE, "uuid", "scores_hash", "failed", "limit"]]
    summaries = summaries.drop_duplicates(_SAMPLE, keep="last")
    both = samples.merge(summaries, on=_SAMPLE, suffixes=("", "_summary"))
    evidence = Evidence(len(samples), [], "samples")
    if not len(both) == len(samples) == len(summaries):
        evidence = reconcile(
            with_epochs(samples, epochs),
            with_epochs(summaries, epochs),
            on=_SAMPLE,
            missing="no summary",
            unexpected="a summary, but no sample",
            unit="samples",
            follows=(SAME_ITEM, "lines-intact", "items-logged-once"),
        )
    differs = both["scores_hash"] != both["scores_hash_summary"]
    differs |= both["failed_summary"] & ~both["failed"]  # early summaries state neither of these
    differs |= both["limit_summary"].notna() & both["limit"].isna()
    have_uuids = (both["uuid"] != 0) & (both["uuid_summary"] != 0)
    differs |= have_uuids & (both["uuid"] != both["uuid_summary"])
    evidence.offences += flagged(both, differs, "the summary differs", epochs, (SAME_ITEM,))
    return evidence
