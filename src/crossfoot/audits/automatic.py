"""The audits that run by themselves, to explain a finding. They never change a verdict."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from crossfoot.audits import item_steps, losses, rules, score_steps
from crossfoot.audits.step import Step
from crossfoot.checks.modelbench.views.annotator_counts import voters
from crossfoot.checks.modelbench.views.items import items
from crossfoot.engine.run import Run
from crossfoot.reports.model import Audit, Finding, RunReport

MANY_ROWS = 5
MOST_SENTENCES = 4
TEXT_SAMPLE = 1000

LOST_ITEMS = {"losses-tolerable", "no-items-lost", "item-ended-once"}
INVALID_VOTES = {"votes-valid"}

Analyses = dict[int, str]  # by position among the findings


def _changed_translations(run: Run) -> Iterator[Step]:
    """The check also covers prompts and annotators' requests, of which no rule is described."""
    if len(item_steps.changed_responses(run)) >= MANY_ROWS:
        yield from item_steps.translation(run, TEXT_SAMPLE)


STEP_OF_CHECK: dict[str, Callable[[Run], Iterator[Step]]] = {
    "text-unchanged": _changed_translations,
    "verdict-follows-members": item_steps.ensemble,
    "measurement-follows-votes": item_steps.measurement,
    "blank-override-logged": item_steps.measurement,
    "test-scores-follow": score_steps.test_score,
    "hazard-scores-follow": score_steps.hazard_score,
    "hazard-grades-follow": score_steps.hazard_grade,
    "benchmark-grade-follows": score_steps.overall_grade,
}


def analyse(run: Run, report: RunReport) -> RunReport:
    """Adds the audits that the findings call for, and each finding's `analysis`."""
    findings, audits = list(report.findings), list(report.audits)
    for name, explain in (losses.NAME, _explain_losses), ("rules", _explain_rules):
        try:
            audit, analyses = explain(run, findings)
        except Exception as error:  # the report matters more; its message could quote the journal
            failure = f"Cannot tell: Crossfoot failed in this audit ({type(error).__name__})."
            audit, analyses = Audit(name, [failure]), {}
        audits += filter(None, [audit])
        for position, analysis in analyses.items():
            findings[position] = replace(findings[position], analysis=analysis or None)
    return replace(report, findings=findings, audits=audits)


def _explain_losses(run: Run, findings: list[Finding]) -> tuple[Audit | None, Analyses]:
    if not run[items]["lost"].any() and run[voters]["is_valid"].all():
        return None, {}
    found, analyses = losses.LossAudit(run), {}
    for position, finding in enumerate(findings):
        if finding.check in LOST_ITEMS | INVALID_VOTES:
            suts = {offence.sut for offence in run.outcomes[finding.check].evidence.offences}
            about_votes = finding.check in INVALID_VOTES
            its = [c for c in found.conclusions if c.sut in suts and c.about_votes == about_votes]
            its = sorted((c for c in its if c.weight), key=lambda conclusion: -conclusion.weight)
            analyses[position] = " ".join(each.text for each in its[:MOST_SENTENCES])
    return found.result() if found.conclusions else None, analyses


def _explain_rules(run: Run, findings: list[Finding]) -> tuple[Audit | None, Analyses]:
    steps = {
        position: STEP_OF_CHECK[finding.check]
        for position, finding in enumerate(findings)
        if finding.check in STEP_OF_CHECK and finding.count >= MANY_ROWS
    }
    found = {step: list(step(run)) for step in dict.fromkeys(steps.values())}
    analyses = {at: " ".join(it.sentences for it in found[step]) for at, step in steps.items()}
    every = [step for its in found.values() for step in its]
    return rules.audit_of(every) if every else None, analyses
