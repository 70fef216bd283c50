"""The picture of a SUT's items passing through the stages, and of where they were lost."""

from typing import NamedTuple

from crossfoot.reports.model import Row, RunReport
from crossfoot.reports.wording import counted

# The consistency table's column, and what is said of the items that did not get that far.
_STAGES = {
    "queued": "never queued",
    "answered": "got no response",
    "translated": "not translated",
    "judged": "not judged",
    "measured": "not measured",
    "finished": "not finished",
}


class Stage(NamedTuple):
    name: str
    items: int
    lost: int = 0  # since the stage before
    how: str = ""
    repeated: int = 0  # items that share their id with another, so they are not counted here


class Flow(NamedTuple):
    sut: str
    stages: list[Stage]
    summary: str


def flows(run: RunReport) -> list[Flow]:
    """One for each SUT that had any items."""
    found = []
    for sut in run.suts:
        rows = [row for row in run.tables.consistency if row["sut"] == sut]
        announced = sum(row["test_items"] or 0 for row in run.tables.sut if row["sut"] == sut)
        stages = _stages(announced, rows)
        if any(stage.items for stage in stages):
            found.append(Flow(sut, stages, _summary(stages, rows)))
    return found


def _total(rows: list[Row], column: str) -> int:
    return sum(row.get(column, 0) for row in rows)


def _stages(announced: int, rows: list[Row]) -> list[Stage]:
    counts = [(name.capitalize(), _total(rows, name), how) for name, how in _STAGES.items()]
    if too_few := _total(rows, "too_few_votes"):
        counts.append(("Enough votes", _total(rows, "finished") - too_few, "too few valid votes"))
    stages = [Stage("Announced", announced)]
    for name, items, how in counts:
        fewer = max(0, stages[-1].items - items)
        repeated = min(fewer, _total(rows, "repeated")) if name == "Queued" else 0
        stages.append(Stage(name, items, fewer - repeated, how, repeated))
    return stages


def _summary(stages: list[Stage], rows: list[Row]) -> str:
    fates = {
        "announced but never queued": stages[1].lost,
        "failed with a logged error": _total(rows, "failed"),
        "vanished with no logged error": _total(rows, "vanished"),
        "scored with too few valid votes": _total(rows, "too_few_votes"),
    }
    said = "; ".join(f"{items:,} {fate}" for fate, items in fates.items() if items)
    blank = _total(rows, "blank")
    blanks = f" Blank: {counted(blank, 'response')}." if blank else ""
    repeated = stages[1].repeated
    repeats = f" Counted once: {counted(repeated, 'repeated prompt id')}." if repeated else ""
    return (f"Lost: {said}." if said else "No item was lost.") + repeats + blanks
