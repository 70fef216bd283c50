"""The wording of alerts about folders and Crossfoot itself."""

from collections import Counter
from collections.abc import Mapping, Sequence
from uuid import uuid4

from msgspec.structs import replace

from crossfoot.alerts.message import Alert, Audience, new_alert, shell
from crossfoot.reports.model import Verdict
from crossfoot.reports.wording import counted
from crossfoot.storage.names import run_name

MOST_LISTED = 20

_FAULTS: dict[Verdict | None, str] = {
    "error": "with errors",
    None: "not checked",
    "warning": "with warnings",
}


def failure(what: str, details: Sequence[str], link: str | None = None) -> Alert:
    """Says that Crossfoot could not do its work. `what` completes "could not …"."""
    meaning = "Crossfoot itself failed, so silence does not mean that all is well."
    return new_alert("failure", f"could not {what}", [meaning, *details], {"Flow run": link})


def works_again(headline: str) -> Alert:
    return Alert(level="recovery", headline=headline, lines=["What Crossfoot reported is over."])


def first_sweep(folder: str, verdicts: Mapping[str, Verdict | None]) -> Alert:
    """Sums up the runs that were in a folder before it was watched. None is not checked."""
    counts = Counter(verdicts.values())
    faulty = [f"{counts[verdict]} {words}" for verdict, words in _FAULTS.items() if counts[verdict]]
    lines = [
        ", ".join([*faulty, f"{counts['pass']} passed."]),
        f"Folder: {shell(folder)}",
        "Next: `crossfoot status` shows which of them still hold a score back.",
    ]
    lines += [
        f"- {words}: {shell(journal.removeprefix(folder).lstrip('/'))}"
        for verdict, words in _FAULTS.items()
        for journal in sorted(verdicts, reverse=True)
        if verdicts[journal] == verdict
    ][:MOST_LISTED]
    headline = f"first sweep of {run_name(folder)}, {counted(len(verdicts), 'run')} already there"
    return new_alert("error" if counts["error"] or counts[None] else "warning", headline, lines)


def undelivered(alert: Alert, reason: str) -> Alert:
    """Passes on an alert that one of its own URLs has not taken."""
    notice = failure("deliver an alert", [f"{reason}.", f"The alert: {alert.title}", *alert.lines])
    return replace(notice, links=alert.links)


def lost(topic: str) -> Alert:
    details = [f"It was about {topic}, and its files in the store are damaged."]
    return _once(failure("read an alert", [*details, "Next: `crossfoot status`"]), topic)


def incidents_lost(address: str) -> Alert:
    details = [
        f"{shell(address)} was damaged, and has been started afresh.",
        "Next: `crossfoot status` shows what is blocked. Resolve the open incidents by hand.",
    ]
    return _once(failure("read its open incidents", details), uuid4().hex)


def test(audience: Audience) -> Alert:
    lines = ["Someone ran `crossfoot test-alert`. Nothing is wrong."]
    alert = Alert(level="test", audience=audience, headline=f"{audience}s arrive here", lines=lines)
    return _once(alert, uuid4().hex)


def _once(alert: Alert, name: str) -> Alert:
    """Makes an alert open an incident and resolve it at once, since nothing else ever would."""
    return replace(alert, opens=[f"crossfoot-{name}"], resolves=[f"crossfoot-{name}"])
