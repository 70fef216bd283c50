"""lm-eval's stages and check families, in the order in which they run."""

from crossfoot.checks import history
from crossfoot.checks.evals import journal, losses, responses, scores, snapshot
from crossfoot.checks.lm_eval import documents, groups, results, rows, views
from crossfoot.checks.lm_eval.views.tasks import header
from crossfoot.engine.checklist import Checklist
from crossfoot.engine.definitions import modules_in
from crossfoot.harnesses.evals.summary import refuse_record, summarise
from crossfoot.harnesses.lm_eval.trace import trace
from crossfoot.schemas.lm_eval.stages import MODELS

CHECKLIST = Checklist(
    stages=MODELS,
    shared_labels=("test", "filter", "metric"),
    read_extras=refuse_record,
    views=[*modules_in(views), snapshot],
    families=(journal, results, documents, rows, scores, groups, losses, responses, history),
    header=header,
    snapshot=snapshot.snapshot,
    summarise=summarise,
    trace=trace,
)
