"""Runs that did not finish, and damage to the journal as a file."""

from datetime import datetime

from crossfoot.simulator.entries import stamp, stopping_entries
from crossfoot.simulator.faults.registry import in_files
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.run import Garbled, Run


def _stop_midway(run: Run) -> None:
    del run.entries[len(run.entries) * 2 // 3 :]
    run.records.clear()
    run.annotations.clear()


@in_files("run-finished")
def killed(run: Run) -> None:
    """The process is killed: the journal ends in the middle of a line."""
    _stop_midway(run)
    run.entries[-1] = Garbled(run.entries[-1])
    run.closed = False


@in_files("run-finished")
def aborted(run: Run) -> None:
    """An exception stops the run with items in flight."""
    _stop_midway(run)
    if run.plan.shape.traits.era <= Era.DEC_2024:
        run.closed = False
        return
    time = datetime.fromisoformat(run.entries[-1]["timestamp"])
    run.entries += [stamp(last, time) for last in stopping_entries("OSError", "The disk is full")]
