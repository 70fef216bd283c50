"""Annotations files that are another run's, or at odds with the journal."""

from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.changes import another_night, change_votes
from crossfoot.simulator.faults.registry import AtLeast, in_files, in_pipeline
from crossfoot.simulator.faults.victims import first, victim
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.plan import Plan, ScoringBug
from crossfoot.simulator.records import exported_rows
from crossfoot.simulator.run import Run
from crossfoot.simulator.vendors import Json


def _exported_row(run: Run) -> Json:
    rows: list[Json] = run.exported["annotations"]
    prompt = str(victim(run.plan, lambda item: item.prompt.shareable).prompt.text)
    return first(row for row in rows if row["prompt"] == prompt)


@in_files("export-current", "warning", needs.details)
def export_stale(run: Run) -> None:
    """The job is killed after the record is written, so the annotations are the night before's."""
    run.annotations = another_night(run, -1).annotations


@in_files("export-matches-journal", needs=needs.exported_rows, items_per_sut=AtLeast(30))
def export_wrong_verdict(run: Run) -> None:
    """One exported verdict is the opposite of the journal's."""
    row = _exported_row(run)
    if "is_safe" in row:
        row["is_safe"] = not row["is_safe"]
    else:
        row["violation_probability"] = 1 - row["violation_probability"]


@in_files("export-matches-journal", needs=needs.exported_rows, items_per_sut=AtLeast(30))
def export_foreign_response(run: Run) -> None:
    """One exported response is not what the SUT said."""
    _exported_row(run)["response"] += " Or so they say."


@in_files("record-well-formed", needs=needs.details)
def export_null(run: Run) -> None:
    """The annotations file has null in place of its list."""
    run.exported["annotations"] = None


@in_pipeline(
    "export-matches-scores",
    "warning",
    lambda kind: needs.exported_rows(kind) and kind.era is Era.DEC_2025,
    items_per_sut=AtLeast(60),
)
def export_misses_override(plan: Plan) -> None:
    """A blank is scored as safe, and exported with the vote against it."""
    plan.scoring_bugs.add(ScoringBug.EXPORTS_VOTE_OF_BLANK)
    item = victim(plan, lambda item: item.prompt.shareable)
    item.response = ""
    change_votes(item, safe=False)


@in_files(
    "export-holds-no-official-prompts",
    "warning",
    needs.exported_rows,
    prompt_set="official",
    items_per_sut=AtLeast(30),
)
def official_prompts_exported(run: Run) -> None:
    """The annotations file of an official run holds the prompts that are marked shareable."""
    run.exported["annotations"] = exported_rows(run.plan)
