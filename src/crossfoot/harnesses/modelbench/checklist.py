"""modelbench's stages and check families, in the order in which they run."""

from crossfoot.checks import history
from crossfoot.checks.modelbench import (
    basis,
    caches,
    coverage,
    declarations,
    export,
    grades,
    history as own_history,
    journal,
    judging,
    losses,
    record,
    record_figures,
    responses,
    scores,
    stages,
    suts,
    text,
    totals,
    uid_claims,
    views,
    voters,
    votes,
)
from crossfoot.checks.modelbench.views.plan import header
from crossfoot.checks.modelbench.views.possible_grades import possible_grades
from crossfoot.checks.modelbench.views.snapshot import snapshot
from crossfoot.engine.checklist import Checklist, Extras, Request
from crossfoot.engine.definitions import modules_in
from crossfoot.engine.evidence import Offence
from crossfoot.engine.run import Run
from crossfoot.harnesses.modelbench.journal import JournalScan
from crossfoot.harnesses.modelbench.parameters import read_parameters
from crossfoot.harnesses.modelbench.records import read_records
from crossfoot.harnesses.modelbench.summary import grade_at_stake, summarise
from crossfoot.harnesses.modelbench.trace import trace
from crossfoot.reports.model import RunReport
from crossfoot.schemas.modelbench.record import RECORD_MODELS
from crossfoot.schemas.modelbench.stages import JOURNAL_MODELS


def _read_extras(scan: JournalScan, request: Request) -> Extras:
    settings = request.settings
    records = read_records(scan, request.record, settings.record_folders)
    values = {
        "records": records,
        "parameter_files": [read_parameters(path) for path in settings.policy.parameter_files],
        "record_seen": request.record_seen,
    }
    is_foreign = records.named_fits is False
    return Extras(records.tables(), records.files, values, records.copies, is_foreign)


def _possible_grades(run: Run, offences: list[Offence]) -> str:
    grades = run.get(possible_grades, None)
    return grades.sentence(offences) if grades else ""


def _analyse(run: Run, report: RunReport) -> RunReport:
    from crossfoot.audits.automatic import analyse  # a run that passes needs no statistics

    return analyse(run, report)


CHECKLIST = Checklist(
    stages=JOURNAL_MODELS | RECORD_MODELS,
    shared_labels=("annotator", "member"),
    read_extras=_read_extras,
    extra_values=("records", "parameter_files", "record_seen"),
    views=modules_in(views),
    families=(
        journal,
        declarations,
        uid_claims,
        stages,
        caches,
        text,
        judging,
        votes,
        coverage,
        basis,
        scores,
        totals,
        grades,
        record,
        record_figures,
        export,
        voters,
        losses,
        suts,
        responses,
        history,
        own_history,
    ),
    header=header,
    snapshot=snapshot,
    summarise=summarise,
    grade_at_stake=grade_at_stake,
    possible_grades=_possible_grades,
    analyse=_analyse,
    trace=trace,
)
