"""Which run a report is about, and how it was checked."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crossfoot.policy import Policy
from crossfoot.reports.model import RunReport
from crossfoot.reports.wording import counted, minute

TRIAL = "This is a trial, with policy overrides or another run's record. It changes no state."

_MOST_NAMED = 3


class File(NamedTuple):
    role: str
    path: str
    sha256: str | None


def subject(run: RunReport) -> str:
    """Which SUTs ran which benchmarks, or else the journal."""
    return " on ".join(filter(None, [", ".join(run.suts), benchmarks(run)])) or run.journal


def benchmarks(run: RunReport) -> str:
    """Many tasks are counted, and named by their groups if they have any."""
    groups = dict.fromkeys(row["benchmark"] for row in run.tables.metric if row.get("is_group"))
    tasks = [name for name in run.benchmarks if name not in groups]
    if not tasks[_MOST_NAMED:]:
        return ", ".join(run.benchmarks)
    return f"{len(tasks):,} tasks ({_first_few(list(groups) or tasks)})"


def files(run: RunReport) -> list[File]:
    """A run that could not be read, or that Crossfoot 0.1.0 stored, has no digests."""
    found = [File(each.role, each.path, each.sha256) for each in run.files]
    records = [File("record", path, None) for path in run.records]
    return found or [File("journal", run.journal, None), *records]


def facts(run: RunReport) -> dict[str, str]:
    known = {
        "Started": minute(run.started),
        "Checked by": run.crossfoot_version and f"Crossfoot {run.crossfoot_version}",
        "Scoring": None if run.tables.hazard or run.tables.metric else run.scheme,
        "Policy": policy(run),
    }
    return {name: value for name, value in known.items() if value}


def policy(run: RunReport) -> str | None:
    """Where it differs from the default."""
    return (", ".join(_policy_changes(run)) or "default") if run.policy else None


def decisions(run: RunReport) -> list[str]:
    return [
        f"{each.by} accepted {', '.join(finding.check for finding in each.findings)}, "
        f"{minute(each.decided)}: {each.reason}"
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


def _first_few(names: Sequence[str]) -> str:
    return ", ".join([*names[:_MOST_NAMED], *["..."] * (len(names) > _MOST_NAMED)])
