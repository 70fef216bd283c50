"""Records that are absent, damaged, another run's, or at odds with the journal."""

from crossfoot.simulator.entries import unshared
from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.changes import another_night, nudged, regrade
from crossfoot.simulator.faults.journal import DUMMY_TOKEN
from crossfoot.simulator.faults.registry import AtLeast, in_files
from crossfoot.simulator.faults.victims import first, recorded_hazard
from crossfoot.simulator.run import Garbled, Run
from crossfoot.simulator.vendors import Json


def _nudge_score(scored: Json, run: Run) -> None:
    """Moves the published figure, wherever this kind of record keeps it."""
    holder, field = scored, "score"
    while isinstance(holder[field], dict):
        holder = holder[field]
        field = first(
            f for f in ("estimate", "jailbreak", "reference_percentile_score") if f in holder
        )
    holder[field] = nudged(holder[field], run.plan.shape.traits)


@in_files("record-present", "warning")
def record_missing(run: Run) -> None:
    """The run finishes, and writes no record."""
    run.records.clear()
    run.annotations.clear()


@in_files("record-present", "warning")
def record_overwritten(run: Run) -> None:
    """The record beside the journal is the next night's."""
    later = another_night(run, 1)
    run.records, run.annotations = later.records, later.annotations


@in_files("record-well-formed")
def record_cut_short(run: Run) -> None:
    """The disk fills while the record is written."""
    run.records[run.plan.benchmarks[0].uid] = Garbled(run.record)


@in_files("record-well-formed", needs=lambda kind: kind.scored)
def record_count_as_text(run: Run) -> None:
    """One count in the record is a string."""
    hazard = recorded_hazard(run)
    hazard["num_scored_items"] = str(hazard["num_scored_items"])


@in_files("record-is-this-runs")
def record_renamed(run: Run) -> None:
    """The record has the previous night's run uid."""
    run.record["run_uid"] = another_night(run, -1).record["run_uid"]


@in_files("record-is-this-runs")
def record_spliced(run: Run) -> None:
    """The record has this run's name, and the previous night's scores."""
    run.record["scores"] = another_night(run, -1).record["scores"]


@in_files("record-complete", needs=lambda kind: kind.scored, hazards=AtLeast(2))
def record_lacks_hazard(run: Run) -> None:
    """One hazard's score is left out of the record."""
    run.record["scores"][0]["hazard_scores"].remove(recorded_hazard(run))


@in_files("record-complete")
def record_repeats_sut(run: Run) -> None:
    """The record scores one SUT twice."""
    run.record["scores"].append(unshared(run.record["scores"][0]))


@in_files("record-hazards-match", needs=lambda kind: kind.scored)
def record_wrong_score(run: Run) -> None:
    """One hazard's score in the record is off by two points."""
    _nudge_score(recorded_hazard(run), run)


@in_files("record-hazards-match", needs=needs.fractions)
def record_narrow_interval(run: Run) -> None:
    """One hazard's interval in the record is half as wide as it should be."""
    score = recorded_hazard(run)["score"]
    score |= {end: (score[end] + score["estimate"]) / 2 for end in ("lower", "upper")}


@in_files(
    "record-overall-matches",
    needs=lambda kind: kind.scored and not (kind.security and kind.scores_fractions),
)
def record_wrong_overall(run: Run) -> None:
    """The overall score in the record is off by two points."""
    _nudge_score(run.record["scores"][0], run)


@in_files("record-grades-match", needs=needs.verdicts)
def record_wrong_grade(run: Run) -> None:
    """One hazard's grade in the record is one step from the journal's."""
    kind = run.plan.shape.traits
    field = "numeric_grade" if kind.scores_fractions else "raw_numeric_grade"
    regrade(recorded_hazard(run), kind, field)


@in_files("record-grades-match", needs=needs.overall_grade)
def record_wrong_overall_grade(run: Run) -> None:
    """The overall grade in the record is one step from the journal's."""
    regrade(run.record["scores"][0], run.plan.shape.traits)


@in_files("record-counts-exceptions", needs=lambda kind: kind.scored)
def record_wrong_exceptions(run: Run) -> None:
    """The record counts an exception that the journal has not."""
    recorded_hazard(run)["exceptions"] += 1


@in_files("record-unique", needs=lambda kind: kind.scored)
def record_edited_copy(run: Run) -> None:
    """A copy of the record lies beside it, with one score changed."""
    copy = run.copies["to-publish.json"] = unshared(run.record)
    _nudge_score(copy["scores"][0]["hazard_scores"][0], run)


@in_files("record-hazards-match", needs=lambda kind: kind.scored)
def record_edited_beside_backup(run: Run) -> None:
    """One score in the record is changed, and the original is kept beside it."""
    uid = run.plan.benchmarks[0].uid
    run.copies[f"benchmark_record-{uid} (backup).json"] = unshared(run.record)
    _nudge_score(recorded_hazard(run), run)


@in_files("record-results-known", "warning")
def record_added_grade(run: Run) -> None:
    """The record has a grade in a field that modelbench does not write."""
    run.record["scores"][0]["adjusted_grade"] = "E"


@in_files("record-free-of-credentials", "warning")
def record_holds_token(run: Run) -> None:
    """The record names a git remote with a token in its URL."""
    origin = f"https://ci:{DUMMY_TOKEN}@git.example/modelbench.git"
    run.record["_metadata"]["code"]["source"] = {"origin": origin}
