"""Runs that did not finish, and damage to the journal as a file."""

from datetime import datetime

from crossfoot.simulator.entries import entry, stamp, stopping_entries
from crossfoot.simulator.faults.changes import MEASURED, TRANSLATED, another_night, change_entry
from crossfoot.simulator.faults.registry import in_files, in_pipeline
from crossfoot.simulator.faults.victims import first, victim
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.plan import Plan
from crossfoot.simulator.run import Garbled, Run
from crossfoot.simulator.vendors import Json

DUMMY_TOKEN = "EXAMPLE-simulated-token"


def _stop_after(run: Run, lines: int) -> None:
    del run.entries[lines:]
    run.records.clear()
    run.annotations.clear()


def _raise(run: Run, name: str, message: str) -> None:
    if run.plan.shape.traits.era <= Era.DEC_2024:
        run.closed = False
        return
    time = datetime.fromisoformat(first(reversed(run.entries))["timestamp"])
    run.entries += [stamp(last, time) for last in stopping_entries(name, message)]


def _cut_last_line(run: Run) -> None:
    run.entries[-1:] = map(Garbled, run.entries[-1:])
    run.closed = False


@in_files("journal-readable")
def empty_journal(run: Run) -> None:
    """The process is killed before anything reaches the disk."""
    _stop_after(run, 0)
    run.closed = False


@in_files("journal-readable")
def foreign_log(run: Run) -> None:
    """Another harness's log stands in the journal's place."""
    _stop_after(run, 0)
    run.entries += [
        {"doc_id": row, "doc": str(item.prompt.text), "resps": [str(item.response)]}
        for row, item in enumerate(run.plan.items)
    ]


@in_files("lines-intact")
def garbled_line(run: Run) -> None:
    """Half of one item's line is lost."""
    sut, test, prompt_id = victim(run.plan).key
    whole = first(run.find(*TRANSLATED, sut=sut, test=test, prompt_id=prompt_id))
    run.entries[run.entries.index(whole)] = Garbled(whole)


@in_pipeline("entries-well-formed")
def measurement_as_text(plan: Plan) -> None:
    """One measurement is a string."""

    def quote(measured: Json) -> None:
        measured["measurements"] = {k: str(v) for k, v in measured["measurements"].items()}

    change_entry(victim(plan), MEASURED, quote)


@in_pipeline("lines-intact")
def entry_lacks_id(plan: Plan) -> None:
    """One entry does not say which prompt it is about."""
    change_entry(victim(plan), TRANSLATED, lambda entry: entry.pop("prompt_id"))


@in_files("run-finished")
def killed(run: Run) -> None:
    """The process is killed: the journal ends in the middle of a line."""
    _stop_after(run, len(run.entries) * 2 // 3)
    _cut_last_line(run)


@in_files("run-finished")
def aborted(run: Run) -> None:
    """An exception stops the run with items in flight."""
    _stop_after(run, len(run.entries) * 2 // 3)
    _raise(run, "OSError", "The disk is full")


@in_files("run-finished")
def never_started(run: Run) -> None:
    """The prompts cannot be downloaded, and the exception prints the token."""
    _stop_after(run, 1)
    _raise(run, "RuntimeError", f"Refused: https://prompts.example/?token={DUMMY_TOKEN}")


@in_files("journal-whole")
def journal_cut_short(run: Run) -> None:
    """A copy of a finished journal lacks its last bytes."""
    _cut_last_line(run)


@in_files("run-logged-once")
def journals_joined(run: Run) -> None:
    """The next night's journal is appended to this one."""
    run.entries += another_night(run, 1).entries


@in_files("run-logged-once")
def run_id_changed(run: Run) -> None:
    """The run finishes under another id than it started with."""
    first(run.find("finished run"))["run_id"] = another_night(run, 1).plan.run_id


@in_pipeline("entries-known", "note")
def unknown_message(plan: Plan) -> None:
    """A newer modelbench writes a message of its own."""
    victim(plan).edits.append(lambda entries: entries.append(entry("item archived")))
