"""Which rule did the pipeline really apply, and where does it deviate?"""

from collections.abc import Iterable, Iterator

from crossfoot.audits import boxes, figure_boxes
from crossfoot.audits.boxes import Box
from crossfoot.audits.wording import listed
from crossfoot.engine.run import Run
from crossfoot.reports.model import Audit, Row
from crossfoot.reports.wording import counted

NAME = "rules"
MOST_NAMED = 2

STEPS = (
    boxes.translation_boxes,
    boxes.ensemble_boxes,
    boxes.measurement_boxes,
    figure_boxes.test_score_boxes,
    figure_boxes.hazard_score_boxes,
    figure_boxes.hazard_grade_boxes,
    figure_boxes.benchmark_grade_boxes,
)


def audit_rules(run: Run) -> Audit:
    return described([box for step in STEPS for box in step(run)])


def described(found: Iterable[Box]) -> Audit:
    """`rules` has each step's rule in full; `alternatives` has whatever else fits as well."""
    conclusions: list[str] = []
    tables: dict[str, list[Row]] = {"rules": [], "alternatives": []}
    for box in found:
        conclusions.append(sentence(box))
        if not box.description.abstained:
            tables["rules"].append({"step": box.step, "code": box.description.code})
            tables["alternatives"] += _alternatives(box)
    conclusions = conclusions or ["Cannot tell: the run has no step with an input and an output."]
    return Audit(NAME, conclusions, {name: rows for name, rows in tables.items() if rows})


def sentence(box: Box) -> str:
    found, rows = box.description, counted(box.rows, "row")
    if found.abstained:
        words = [f"{box.subject}: cannot tell, as no known rule fits its {rows}."]
    else:
        words = [f"{box.subject}, over {rows}: {found.words}."]
    if found.deviation:
        words.append(f"The exception covers {counted(found.deviation.rows, 'row')}.")
    if rivals := list(dict.fromkeys(region.words for region in found.rival_regions)):
        words.append(f"It could equally be where {listed(rivals, ', or ')}.")
    if len(others := found.rules[1:]) > MOST_NAMED:
        words.append(f"{len(others):,} other rules fit as well.")
    else:
        words += [f"This fits as well: {rule.words}." for rule in others]
    return " ".join(filter(None, [*words, box.note]))


def _alternatives(box: Box) -> Iterator[Row]:
    found = box.description
    inside = found.deviation.rules if found.deviation else []
    for part, rules in ("rule", found.rules), ("exception", inside):
        for rule in rules[1:]:
            yield {"step": box.step, "for": part, "words": rule.words, "code": rule.code}
