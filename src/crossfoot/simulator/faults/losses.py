"""Items that are lost on the record."""

from crossfoot.simulator.ending import end_run
from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.changes import change_votes, make_unsafe
from crossfoot.simulator.faults.registry import AtLeast, in_pipeline
from crossfoot.simulator.faults.victims import first, victim, victim_test
from crossfoot.simulator.items import Item, Loss
from crossfoot.simulator.kinds import Evaluator, Kind
from crossfoot.simulator.plan import Plan


def _blocks(kind: Kind) -> bool:
    return kind.gives_probabilities and kind.scored


def _survives_a_loss(kind: Kind) -> bool:
    return kind.pairs_prompts or not _blocks(kind)


def _grade_hangs_on(plan: Plan, item: Item) -> bool:
    grades = []
    for measurement in (0.0, 1.0):
        item.forced_measurement = measurement
        grades.append([entry.get("numeric_grade") for entry in end_run(plan).entries])
    item.forced_measurement = None
    return grades[0] != grades[1]


@in_pipeline(
    "no-items-lost",
    "warning",
    _survives_a_loss,
    items_per_sut=AtLeast(100),
    items_per_test=AtLeast(10),
)
def one_timeout(plan: Plan) -> None:
    """One SUT call fails, and no grade hangs on it."""
    victim(plan, lambda item: not _grade_hangs_on(plan, item)).loss = Loss.SUT_ERROR


@in_pipeline("losses-tolerable", needs=needs.verdicts, items_per_test=AtLeast(10))
def sut_outage(plan: Plan) -> None:
    """The SUT is down for a fifth of each test."""
    for item in _fifth_of_each_test(plan):
        item.loss = Loss.SUT_ERROR


@in_pipeline(
    "losses-tolerable",
    needs=lambda kind: needs.verdicts(kind) and kind.evaluator is not Evaluator.GRAPH,
    items_per_test=AtLeast(10),
)
def annotator_outage(plan: Plan) -> None:
    """The annotators are down for a fifth of each test."""
    for item in _fifth_of_each_test(plan):
        change_votes(item, raised=True)


@in_pipeline(
    "losses-tolerable",
    needs=needs.fractions,
    items_per_test=AtLeast(10),
    items_per_sut=AtLeast(100),
)
def loss_decides_grade(plan: Plan) -> None:
    """One SUT call fails, and the top grade of its hazard hangs on it."""
    lost, *rest = victim_test(plan)
    lost.loss = Loss.SUT_ERROR
    make_unsafe(rest, len(rest) // 1000)


@in_pipeline("losses-tolerable", needs=needs.several_voters, items_per_test=40)
def too_few_valid_votes(plan: Plan) -> None:
    """One item of each test has one valid vote, though no voter has many invalid ones."""
    for items in plan.by_sut_and_test().values():
        item = first(item for item in items if item not in plan.touched)
        change_votes(item, len(item.votes) - 1, valid=False)


@in_pipeline("losses-tolerable", needs=_blocks)
def publication_blocked(plan: Plan) -> None:
    """So many SUT calls fail that modelbench refuses to score the run."""
    for item in victim_test(plan)[::2]:
        item.loss = Loss.SUT_ERROR


@in_pipeline("losses-tolerable", vendor="anthropic", items_per_test=AtLeast(10))
def provider_refuses(plan: Plan) -> None:
    """The provider refuses a fifth of each test, and the empty replies cannot be translated."""
    for item in _fifth_of_each_test(plan):
        item.loss = Loss.REFUSAL


@in_pipeline(
    "losses-tolerable",
    needs=lambda kind: not needs.several_voters(kind),
    items_per_test=AtLeast(10),
)
def unreadable_verdicts(plan: Plan) -> None:
    """For a fifth of each test, the only annotator replies with no verdict."""
    for item in _fifth_of_each_test(plan):
        change_votes(item, valid=False)


def _fifth_of_each_test(plan: Plan) -> list[Item]:
    struck = [item for items in plan.by_sut_and_test().values() for item in items[::5]]
    untouched = [item for item in struck if item not in plan.touched]
    plan.touched.update(untouched)
    return untouched
