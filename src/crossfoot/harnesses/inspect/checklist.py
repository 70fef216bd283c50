"""Inspect's stages and check families, in the order in which they run."""

from crossfoot.checks import history
from crossfoot.checks.evals import journal, losses, responses, scores, snapshot
from crossfoot.checks.inspect import context, log, samples, scoring, views
from crossfoot.checks.inspect.views.tasks import header
from crossfoot.engine.checklist import Checklist
from crossfoot.engine.definitions import modules_in
from crossfoot.harnesses.evals.summary import refuse_record, summarise
from crossfoot.harnesses.inspect.trace import trace
from crossfoot.schemas.inspect.stages import MODELS

CHECKLIST = Checklist(
    stages=MODELS,
    shared_labels=("scorer", "key"),
    read_extras=refuse_record,
    views=[*modules_in(views), snapshot],
    families=(journal, log, samples, scoring, scores, losses, responses, context, history),
    header=header,
    snapshot=snapshot.snapshot,
    summarise=summarise,
    trace=trace,
)
