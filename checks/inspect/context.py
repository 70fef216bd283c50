"""What is worth knowing of a run, and changes no verdict."""

from pandas import DataFrame

from crossfoot.checks import Evidence, Skip, check
from crossfoot.checks.inspect.samples import flagged, of_task
from crossfoot.schemas.inspect.reader import LogScan


@check(severity="note")
def samples_ran_once(epochs: int, samples: DataFrame) -> Evidence:
    """No sample failed before it succeeded.

    That is no loss, but a sample that gets several tries can do better than one that gets one.

    Problem: Some samples succeeded only when they were retried.

    Next: Nothing, unless the errors were the model's own doing.
    """
    retried = (samples["retries"] > 0) & ~samples["failed"]
    return Evidence(len(samples), flagged(samples, retried, "retried", epochs), "samples")


@check(severity="note")
def samples_end_freely(scan: LogScan, ends_at_limit: bool) -> Evidence:
    """Not every sample ends at the limit on messages or turns.

    If all do, and the task's own scorer gives credit all the same, the limit is taken for the
    task's length and no answer counts as cut off.

    Problem: Every sample ran until its limit.

    Next: Nothing, if the task has a fixed length. Otherwise raise the limit, and run again.
    """
    sentence = f"Every sample of {scan.task} ended at the limit on messages or turns."
    return Evidence(1, [of_task(scan, sentence)] if ends_at_limit else [], unit=None)


@check(severity="note")
def scores_unedited(epochs: int, scores: DataFrame) -> Evidence:
    """No score was edited after its scorer gave it.

    Each edit is in the score's history, and the other checks go by the edited value.

    Problem: Some scores were edited.

    Next: Say so when you publish the scores.
    """
    return Evidence(len(scores), flagged(scores, scores["edited"], "edited", epochs), "scores")


@check(severity="note")
def other_scorers_apply(scan: LogScan, scores: DataFrame) -> Evidence:
    """Each scorer beside the headline's gave a score wherever that one did.

    A scorer returns nothing for a sample that it does not apply to, so its metrics have a smaller
    denominator.

    Problem: A scorer beside the headline's skipped some samples.

    Next: If you publish its score, give its own count with it.
    """
    scored = {each: scores.index[scores["scorer"] == each].nunique() for each in scan.reported}
    due = scored.pop(scan.headline_scorer, 0)
    found = [
        of_task(scan, "skipped samples", f"{name} scored {count:,} of {due:,}")
        for name, count in scored.items()
        if count < due
    ]
    return Evidence(len(scored), found, "other scorers")


@check(severity="note")
def token_totals_agree(scan: LogScan, whole_run: DataFrame) -> Evidence:
    """The header's token total is the sum of the samples'.

    A retry makes them differ, since it counts the failed attempt or leaves out reused samples.

    Problem: The token totals differ.

    Next: If you publish costs, say which of the two they rest on.
    """
    if scan.tokens is None or whole_run["tokens"].isna().all():
        raise Skip("the log does not count tokens twice")
    total = whole_run["tokens"].sum()
    sentence = f"The header counts {scan.tokens:,.0f} tokens, and the samples {total:,.0f}."
    return Evidence(1, [of_task(scan, sentence)] if total != scan.tokens else [], unit=None)
