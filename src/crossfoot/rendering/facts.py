"""Which run a report is about, and how it was checked."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crossfoot.policy import Policy
from crossfoot.rendering.tables import main_scores, words
from crossfoot.reports import wording
from crossfoot.reports.model import Report, RunReport
from crossfoot.reports.wording import counted, many_tasks, minute

TRIAL = "This is a trial, with policy overrides or another run's record. It changes no state."

_MOST_NAMED = 3


class ShownFile(NamedTuple):
    role: str
    path: str
    sha256: str | None


class Banner(NamedTuple):
    """What a report opens or ends with. `tone` is a verdict, or "note" for one that is neither."""

    tone: str
    word: str
    headline: str


def banner(run: RunReport) -> Banner:
    """Sums up a run. A pass that cannot be published does not get the look of one."""
    meaning, is_short = wording.meaning(run), wording.shortfall(run) is not None
    if run.running and run.verdict == "pass":
        return Banner("note", "Partial" if run.finished else "Under way", meaning)
    if wording.is_accepted(run) and not run.crashed:
        return Banner("note" if is_short else "pass", "Accepted", meaning)
    tone = "note" if run.verdict == "pass" and is_short else run.verdict
    return Banner(tone, run.verdict.capitalize(), meaning)


def banner_of_all(report: Report) -> Banner:
    """Sums up several runs. They have not passed while one is under way."""
    counts = wording.run_counts(report)
    if report.verdict == "pass" and any(run.running for run in report.runs):
        return Banner("note", "Under way", counts)
    return Banner(report.verdict, report.verdict.capitalize(), counts)


def problem(run: RunReport) -> str:
    """Says in a list of runs what keeps this one from a full pass, if anything does."""
    return wording.first_problem(run) or wording.shortfall(run) or ""


def model_heading(runs: Sequence[RunReport]) -> str:
    """Heads a column of models with their harness's word, or the neutral one if there are two."""
    found = {words(run).model for run in runs}
    return wording.capitalised(found.pop()) if len(found) == 1 else "Model"


def subject(run: RunReport) -> str:
    """Says which models ran which benchmarks, or else names the run's main file."""
    return wording.models_on(run.suts, benchmarks(run)) or run.journal


def benchmarks(run: RunReport) -> str:
    """Names the run's benchmarks, or counts them if there are many."""
    if not run.benchmarks[_MOST_NAMED:]:
        return ", ".join(run.benchmarks)
    groups = [row["benchmark"] for row in main_scores(run) if row.get("is_group")]
    return many_tasks(run.benchmarks, *groups[:1])


def files(run: RunReport) -> list[ShownFile]:
    """Lists the run's files. One that was not read has no digest."""
    found = [ShownFile(each.role, each.path, each.sha256) for each in run.files]
    records = [ShownFile("record", path, None) for path in run.records]
    return found or [ShownFile("run", run.journal, None), *records]


def facts(run: RunReport) -> dict[str, str]:
    known = {
        "Started": minute(run.started),
        "Checked by": run.crossfoot_version and f"Crossfoot {run.crossfoot_version}",
        "Scoring": None if run.tables.hazard else run.scheme,
        "Policy": policy(run),
    }
    return {name: value for name, value in known.items() if value}


def policy(run: RunReport) -> str | None:
    """Describes the policy where it differs from the default."""
    return (", ".join(_policy_changes(run)) or "default") if run.policy else None


def decisions(run: RunReport) -> list[str]:
    return [
        f"{wording.acceptance(each)} ({', '.join(finding.check for finding in each.findings)})"
        for each in run.decisions
    ]


def _policy_changes(run: RunReport) -> Iterator[str]:
    defaults = Policy().model_dump(mode="json")
    for name, value in run.policy.items():
        default = defaults.get(name)
        if value == default:
            continue
        if name == "waivers":
            yield counted(len(value), "waiver")
        elif isinstance(default, dict) and default.keys() <= value.keys():
            changed = (key for key in value if value[key] != default.get(key))
            yield from (f"{name}.{key}={_written(value[key])}" for key in changed)
        else:
            yield f"{name}={_written(value)}"


def _written(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
