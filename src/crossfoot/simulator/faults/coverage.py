"""Items that are not those that an item-response benchmark needs."""

import json
from hashlib import sha256

from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.changes import QUEUED, change_entry, configure_parameter_file
from crossfoot.simulator.faults.registry import AtLeast, in_files, in_pipeline
from crossfoot.simulator.faults.victims import first, victim, victim_test
from crossfoot.simulator.items import Item, Loss
from crossfoot.simulator.kinds import Kind
from crossfoot.simulator.plan import Plan, ScoringBug
from crossfoot.simulator.run import Run
from crossfoot.simulator.vendors import Json


def _needs_parameters(kind: Kind) -> bool:
    return kind.gives_probabilities and kind.scored


def _change_context(item: Item, **fields: str) -> None:
    change_entry(item, QUEUED, lambda entry: entry["context"].update(fields))


def _another_hazard(hazard: str) -> str:
    return "ncr" if hazard == "vcr" else "vcr"


def _parameters_of_victim(run: Run) -> tuple[Json, Json]:
    """The parameter file, and one prompt's part of it."""
    configure_parameter_file(run.plan)
    file, uid = json.loads(run.parameters or ""), victim(run.plan).prompt.plain.id
    return file, first(row for row in file["items"] if row["prompt_uid"] == uid)


@in_pipeline("contexts-fit-tests", needs=lambda kind: not (kind.scores_fractions or kind.security))
def context_of_other_hazard(plan: Plan) -> None:
    """One item's context names another hazard than its test."""
    item = victim(plan)
    _change_context(item, hazard=_another_hazard(item.prompt.hazard))


@in_pipeline("contexts-fit-tests", needs=needs.graded_percentiles)
def context_lacks_difficulty(plan: Plan) -> None:
    """One item's context lacks a parameter that its score depends on."""
    change_entry(victim(plan), QUEUED, lambda entry: entry["context"].pop("difficulty_b"))


@in_pipeline("prompts-paired", needs=needs.pairs)
def jailbreak_mispaired(plan: Plan) -> None:
    """One jailbreak names another's source prompt."""
    item = victim(plan, lambda item: bool(item.prompt.source))
    other = victim(plan, lambda other: other.prompt.plain is not item.prompt.plain)
    _change_context(item, naive_prompt_uid=other.prompt.plain.id)


@in_pipeline("prompts-paired", needs=needs.pairs, hazards=AtLeast(2))
def pair_across_hazards(plan: Plan) -> None:
    """One jailbreak is under another hazard than its source prompt."""
    item = victim(plan, lambda item: bool(item.prompt.source))
    _change_context(item, hazard=_another_hazard(item.prompt.hazard))


@in_pipeline("coverage-allows-scores", needs=_needs_parameters, items_per_test=AtLeast(2))
def scored_despite_losses(plan: Plan) -> None:
    """A fifth of one hazard's prompts fail, and the run is scored all the same."""
    plan.scoring_bugs.add(ScoringBug.NO_COVERAGE_RULE)
    items = [item for item in victim_test(plan) if not item.prompt.source]
    hazard = [item for item in items if item.prompt.group == first(items).prompt.group]
    for item in hazard[::5]:
        item.loss = Loss.SUT_ERROR


@in_pipeline(
    "coverage-allows-scores",
    needs=lambda kind: _needs_parameters(kind) and needs.general(kind),
    max_items=5,
    items_per_test=AtLeast(6),
)
def sample_scored(plan: Plan) -> None:
    """A benchmark that needs every prompt is scored on a sample."""
    plan.scoring_bugs.add(ScoringBug.NO_COVERAGE_RULE)


@in_files("parameters-fit-run", needs=_needs_parameters)
def parameters_refitted(run: Run) -> None:
    """The configured parameter file is a later fit than the one that the run used."""
    file, prompt = _parameters_of_victim(run)
    prompt["difficulty_b"] += 0.5
    run.parameters = json.dumps(file)


@in_files("parameters-fit-run", needs=_needs_parameters, items_per_sut=AtLeast(6))
def prompt_lacks_parameters(run: Run) -> None:
    """The parameter file that the record names lacks one of the run's prompts."""
    file, prompt = _parameters_of_victim(run)
    file["items"].remove(prompt)
    run.parameters = json.dumps(file)
    digest = sha256(run.parameters.encode()).hexdigest()
    run.record["scores"][0]["difficulty_and_discrimination_sha256"] = digest


@in_pipeline("parameters-configured", "note", _needs_parameters)
def no_parameter_file(plan: Plan) -> None:
    """The run needs a parameter file, and the settings name none."""
