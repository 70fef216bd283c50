"""Which rule did the pipeline really apply, and where does it deviate?"""

from crossfoot.audits import item_steps, score_steps
from crossfoot.audits.step import Step
from crossfoot.audits.wording import joined
from crossfoot.engine.run import Run
from crossfoot.reports.model import Audit

STEPS = (
    item_steps.translation,
    item_steps.ensemble,
    item_steps.measurement,
    score_steps.test_score,
    score_steps.hazard_score,
    score_steps.hazard_grade,
    score_steps.overall_grade,
)
METHOD = (
    "Method: known rules are held against each step's inputs and outputs, after FIND. The simplest"
    " that fits need not be the one in the code."
)


def audit_rules(run: Run) -> Audit:
    return audit_of([step for describe in STEPS for step in describe(run)])


def audit_of(steps: list[Step]) -> Audit:
    """`rules` has each step's rule in full; `alternatives` has whatever else fits as well."""
    if not steps:
        return Audit("rules", ["Cannot tell: the run has no step with an input and an output."])
    tables = {
        "rules": [
            {"step": step.name, "code": step.found.code} for step in steps if step.found.rules
        ],
        "alternatives": [row for step in steps for row in step.alternatives],
    }
    conclusions = [_answer(steps), *(step.sentences for step in steps), METHOD]
    return Audit("rules", conclusions, {name: rows for name, rows in tables.items() if rows})


def _answer(steps: list[Step]) -> str:
    unknown = [step.name for step in steps if not step.found.rules]
    uneven = [step.name for step in steps if step.found.exception or step.found.strays]
    kinds = {"The rule has exceptions in": uneven, "No known rule fits": unknown}
    said = [f"{words} the {joined(names, 'and the')}." for words, names in kinds.items() if names]
    return " ".join(said) or "Each step follows one rule throughout."
