"""The wording of alerts about jobs, and the advice on running one again."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from crossfoot.alerts.message import Alert, Level, new_alert, shell
from crossfoot.reports.context import JobRun
from crossfoot.reports.model import RunReport
from crossfoot.reports.wording import listed, minute

NOT_RUN = "not run"
_MOST_LISTED = 20
_STATES = {
    "blocked": "blocked",
    "missing": "missing",
    "review": "to review",
    NOT_RUN: NOT_RUN,
    "ready": "ready",
}

# These checks find fault with the replies themselves, which a harness keeps and would use again.
BAD_REPLY_CHECKS = {
    "answers-do-not-echo",
    "answers-vary",
    "cache-hits-possible",
    "cached-replies-own",
    "few-blank-responses",
    "few-cut-off-responses",
    "few-unread-answers",
    "model-answered",
    "no-fallback-answered",
    "one-model-answered",
    "replies-not-cached",
    "responses-fresh",
    "sut-fits-uid",
    "sut-is-one-model",
    "suts-distinct",
    "tests-answered",
}
_WHAT_RESUME_SAVES = {
    "modelbench": "With `resume` on, only the lost items are paid for again.",
    "lm-eval": "With `resume` on, only the lost items are paid for again if the command's "
    "`--use_cache` is in its run directory. Otherwise all are.",
    "inspect": "With `resume` on, `inspect eval-set` fetches only what an unfinished log lacks. "
    "`inspect eval` pays for all items again.",
}


class ModelResult(NamedTuple):
    """How one of a job's models stands: its state on the board, or `NOT_RUN`."""

    sut: str
    state: str
    reason: str = ""


def has_bad_replies(checks: Iterable[str]) -> bool:
    """Says whether findings of these checks mean that a run's cache must not be used again."""
    return not BAD_REPLY_CHECKS.isdisjoint(checks)


def is_closed_to_resume(harness: str, finished: bool) -> bool:
    """Says whether a harness that is started in the folder of a run would add nothing to it."""
    return harness == "inspect" and finished


def job_lines(job: JobRun | None) -> list[str]:
    """Says how the command ended and where its log is, if a job made the run."""
    if not job:
        return []
    log = f" Its log is {shell(job.log)}" if job.log else ""
    return [f"Job {job.job}: the command {job.ending}.{log}"]


def rerun_line(job: JobRun, report: RunReport) -> str:
    """Says how to run a model again, and whether resuming it will save anything."""
    if has_bad_replies(each.check for each in report.findings if each.severity != "note"):
        resume = (
            "Its folder now holds bad replies that `resume` would use again, so leave that off."
        )
    elif is_closed_to_resume(report.harness, report.finished):
        resume = "Leave `resume` off, since `inspect eval-set` adds nothing to a finished log."
    else:
        resume = _WHAT_RESUME_SAVES[report.harness]
    suts = f" with {job.sut} in `suts`" if job.sut else ""
    return f"To run it again, start a custom run of run-job/{job.job}{suts}. {resume}"


def early_advice(job: JobRun, report: RunReport) -> str:
    """Says how a run that is going wrong is stopped, and how it is then run again."""
    if job.stops_early and report.verdict == "error":
        stop = f"Job {job.job} has `stop_early`, so its command is being stopped."
    else:
        stop = f"To stop it, press Cancel on the flow run of job {job.job}."
    return f"{stop} {rerun_line(job, report)}"


def turn_failed(job: JobRun, not_reached: Sequence[str]) -> Alert:
    """Tells of a command that left no run, was not started, or was ended with its whole job."""
    name = f"job {job.job} for {job.sut}" if job.sut else f"job {job.job}"
    level: Level = "error"
    step = "find the cause in the log, and mend it. Then press"
    if job.stop == "cancel":
        level, headline, step = "warning", f"a person cancelled {name}", "press"
    elif job.stop in ("shutdown", "crash"):
        headline, step = f"{name} did not finish", "once `crossfoot serve` is running, press"
    elif job.stop == "preflight":
        headline, step = f"{name} failed its preflight", "mend the cause. Then press"
    else:
        headline = f"{name} left no run"
    lines = ["There is no new score.", *job_lines(job)]
    if job.cause:
        lines.append(job.cause)
    if not_reached:
        lines.append(f"Not run: {listed(not_reached, _MOST_LISTED)}")
    lines.append(f"Next: {step} Retry on the job's flow run, which runs only what is left.")
    if job.run_directory:
        lines.append(f"Run directory: {shell(job.run_directory)}")
    return new_alert(level, headline, lines, {"Flow run": job.link})


def missed(job: str, due: datetime) -> Alert:
    lines = [
        f"It was due at {minute(due.astimezone(UTC).isoformat())}, so there is no new score.",
        "Next: see that `crossfoot serve` or a worker is running, and that the last run has ended.",
        f"Then start the deployment run-job/{job} in the Prefect UI.",
    ]
    return new_alert("error", f"job {job} did not start on time", lines)


def totals(results: Sequence[ModelResult]) -> str:
    """Counts the models by state, as in "2 ready, 0 to review, 1 blocked"."""
    counts = Counter(each.state for each in results)
    shown = ["ready", "review", "blocked", *(s for s in ("missing", NOT_RUN) if s in counts)]
    return ", ".join(f"{counts[state]} {_STATES[state]}" for state in shown)


def digest(
    job: str, how: str, results: Sequence[ModelResult], links: dict[str, str | None]
) -> Alert:
    """Sums up a job over several models. `how` says why it ended, unless it finished."""
    lines = [how] if how else []
    for state, words in _STATES.items():
        if suts := [each.sut for each in results if each.state == state]:
            lines.append(f"{words.capitalize()}: {listed(suts, _MOST_LISTED)}")
    lines += [f"- {each.sut}: {each.reason}" for each in results if each.state != "ready"]
    return new_alert("digest", f"job {job}: {totals(results)}", lines, links)
