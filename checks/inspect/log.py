"""The log is of one run, which finished and has not been invalidated."""

from pandas import DataFrame

from crossfoot.checks import Evidence, Offence, Skip, check
from crossfoot.checks.evals.model import Task
from crossfoot.checks.inspect.samples import of_task
from crossfoot.checks.jobs import stopped_by
from crossfoot.reports.context import JobRun
from crossfoot.schemas.inspect.reader import LogScan

_ENDINGS = {
    "started": "The run was killed, or is still going",
    "cancelled": "The run was cancelled",
    "error": "An error stopped the run",
}


@check
def run_finished(
    scan: LogScan, job: JobRun | None, tasks: dict[str, Task], samples: DataFrame
) -> Evidence:
    """The run reached its end: its status is `success`.

    A run that was killed, cancelled or stopped by an error has no scores, or scores of the samples
    that came first.

    Problem: The run did not finish.

    Next: If it is not still going, mend what stopped it and run `inspect eval-retry RUN`. That
    keeps the finished samples.
    """
    if scan.status == "success":
        return Evidence(1, [], unit=None)
    ending = _ENDINGS.get(scan.status, "The log has a status that Inspect does not write")
    cause = f" ({scan.error})" if scan.error else ""
    due = f" of {answers:,}" if (answers := tasks[scan.task].answers) else ""
    sentence = f"{ending}{cause}, with {len(samples):,}{due} samples logged."
    return stopped_by(job, Evidence(1, [of_task(scan, sentence)], unit=None))


@check
def results_consistent(scan: LogScan) -> Evidence:
    """The log agrees with itself wherever it states something twice.

    Its header names the task and the model that it named at the start, a run that succeeded has
    no error, and the headline is one of the metrics.

    Problem: The log contradicts itself.

    Next: Restore the file that Inspect wrote.
    """
    return Evidence(1, [of_task(scan, each) for each in scan.contradictions], unit=None)


@check(severity="warning")
def model_named_alike(scan: LogScan) -> Evidence:
    """The model that the log names is one of those that it counts tokens for.

    Otherwise the name was edited, or the task's solver called another model.

    Problem: The scores may be another model's.

    Next: Compare `eval.model` with `stats.model_usage` in the log.
    """
    if scan.is_misnamed is None:
        raise Skip("the log does not name the model twice")
    sentence = f"The log names {scan.model}, and counts tokens only for other models."
    found = Offence(sentence, sut=scan.model, follows=("results-consistent", "run-finished"))
    return Evidence(1, [found] if scan.is_misnamed else [], unit=None)


@check
def samples_not_invalidated(scan: LogScan, samples: DataFrame) -> Evidence:
    """Nobody has marked samples to be run again.

    The scores still count them.

    Problem: Someone has invalidated samples of this run.

    Next: Run `inspect eval-retry RUN`, and publish the new log.
    """
    count = int(samples["invalidated"].sum())
    sentence = f"The log is marked as invalidated, and so are {count:,} of its samples."
    found = [of_task(scan, sentence)]
    return Evidence(1, found if count or scan.is_invalidated else [], unit=None)
