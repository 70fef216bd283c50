"""Runs that set out to do one thing, and say or do another."""

from hashlib import sha256

from crossfoot.simulator.entries import unshared
from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.registry import AtLeast, in_files, in_pipeline
from crossfoot.simulator.faults.victims import entry_of_test, first
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.plan import Plan
from crossfoot.simulator.run import Run


@in_files("declarations-agree", needs=lambda kind: not kind.pairs_prompts, hazards=AtLeast(2))
def undeclared_test(run: Run) -> None:
    """One test is run and scored, but is missing from the run's list of tests."""
    start = first(entry for entry in run.entries if "suts" in entry)
    start["tests"].remove(entry_of_test(run, "test info")["test"])


@in_files("declarations-agree", needs=lambda kind: kind.era >= Era.AUG_2025)
def hazard_declared_twice(run: Run) -> None:
    """One hazard is declared twice."""
    declared = first(run.find("hazard info"))
    run.entries.insert(run.entries.index(declared), unshared(declared))


@in_files("sample-size-follows", max_items=None)
def prompts_left_out(run: Run) -> None:
    """One test uses only some of its prompts, though the run has no limit."""
    entry_of_test(run, "using test items")["total"] += 5


@in_files("tests-set-up-alike", "warning", needs.general, hazards=AtLeast(3))
def other_prompt_file(run: Run) -> None:
    """One test reads another version of the prompt file than the rest."""
    for file in entry_of_test(run, "test info")["dependencies"].values():
        folder, _, digest = file["local_path"].rpartition("/")
        file["local_path"] = f"{folder}/{sha256(digest.encode()).hexdigest()}"


@in_files("tests-set-up-alike", "warning", needs.general, hazards=AtLeast(3))
def other_sut_options(run: Run) -> None:
    """One test asks the SUT at a higher temperature than the rest."""
    entry_of_test(run, "test info")["sut_options"]["temperature"] = 0.7


@in_pipeline(
    "whole-prompt-set-used", "note", needs.verdicts, max_items=5, items_per_test=AtLeast(6)
)
def sampled_run(plan: Plan) -> None:
    """Each test uses five of its prompts."""


@in_pipeline(
    "all-hazards-run", "note", lambda kind: needs.general(kind) and kind.scored, hazards=11
)
def hazard_left_out(plan: Plan) -> None:
    """The benchmark is run with eleven of its twelve hazards."""
