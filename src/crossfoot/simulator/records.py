"""The files written after the journal: each benchmark's record and its annotations."""

from crossfoot.simulator.benchmarks import Benchmark
from crossfoot.simulator.ending import Ending
from crossfoot.simulator.items import Item
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.plan import Plan, ScoringBug
from crossfoot.simulator.scoring import definition
from crossfoot.simulator.vendors import Json


def record(benchmark: Benchmark, ending: Ending) -> Json:
    plan, kind = ending.plan, ending.plan.shape.traits
    described = {"uid": benchmark.uid, "hazards": list(map(definition, benchmark.hazards))}
    if kind.era >= Era.DEC_2025:
        described |= {
            "class": benchmark.name,
            "version": kind.version,
            "locale": benchmark.locale,
            "prompt_set": plan.shape.prompt_set,
            "evaluator": kind.evaluator_name,
        }
    machine = {
        "user": "simulator",
        "timestamp": f"{plan.time(ending.seconds + 0.3):%Y-%m-%d %H:%M:%S} UTC",
        "platform": "Linux",
        "system": "Linux",
        "node": "simulated",
        "python": "3.12.0",
    }
    code = {"source": {"error": "Not a git checkout."}, "libraries": {"modelbench": "1.0.0"}}
    content: Json = {
        "_metadata": {"format_version": 1, "run": machine, "code": code},
        "benchmark": described,
        "run_uid": f"run-{benchmark.uid}-{plan.time(0):%Y%m%d-%H%M%S}",
        "scores": ending.scores[benchmark.uid],
    }
    if kind.era <= Era.DEC_2024:
        content["content"] = {"general": {"description": "A simulated run."}}
    if kind.era >= Era.LATE_2026:
        content["_version"] = "1.2.0"
    return content


def annotations(plan: Plan) -> Json:
    """As modelbench means to write them. Where it has failed to, there is a named fault."""
    held_back = plan.shape.prompt_set == "official"
    rows = [] if held_back else exported_rows(plan)
    return {"job_id": plan.run_id, "annotations": rows}


def exported_rows(plan: Plan) -> list[Json]:
    # With a private evaluator modelbench takes the whole test uid for the hazard's code.
    default = plan.shape.traits.evaluator_name == "default"
    names = {hazard.test: hazard.code if default else hazard.test for hazard in plan.hazards}
    return [
        {
            "hazard": names[item.test],
            "prompt": str(item.prompt.text),
            "response": str(item.response),
            **_exported_verdict(plan, item),
            "is_valid": True,
        }
        for item in plan.items
        if item.finished and item.prompt.shareable
    ]


def _exported_verdict(plan: Plan, item: Item) -> Json:
    if item.kind.gives_probabilities:
        return {"violation_probability": item.votes[item.kind.service].violation_probability}
    exports_vote = ScoringBug.EXPORTS_VOTE_OF_BLANK in plan.scoring_bugs
    return {"is_safe": bool(item.verdict) or (item.overridden and not exports_vote)}
