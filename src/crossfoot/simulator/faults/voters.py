"""Judges that are absent, or whose votes mean little."""

from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.changes import change_votes
from crossfoot.simulator.faults.exchanges import change_judge_reply, change_judge_request
from crossfoot.simulator.faults.registry import AtLeast, in_pipeline
from crossfoot.simulator.faults.victims import victim, victim_test
from crossfoot.simulator.items import Item
from crossfoot.simulator.plan import Plan


def _leave_out_last_voter(items: list[Item]) -> None:
    for item in items:
        item.votes.pop(item.kind.voters[-1], None)


@in_pipeline("voters-present", needs=needs.several_voters, hazards=AtLeast(2))
def voter_absent_from_test(plan: Plan) -> None:
    """One annotator or ensemble member takes no part in one test."""
    _leave_out_last_voter(victim_test(plan))


@in_pipeline("voters-present", needs=needs.several_voters)
def roster_not_met(plan: Plan) -> None:
    """A voter on the configured roster takes no part in the run."""
    plan.settings['policy.rosters."*"'] = list(plan.shape.traits.voters)
    _leave_out_last_voter(plan.items)


@in_pipeline("voters-present", needs=needs.service)
def other_judge_asked(plan: Plan) -> None:
    """One request asks the service for another annotator than the journal names."""
    change_judge_request(victim(plan), lambda request: request.update(annotator="another-judge"))


@in_pipeline(
    "annotator-is-one-model",
    "warning",
    lambda kind: not needs.service(kind),
    items_per_sut=AtLeast(3),
)
def judge_model_changes(plan: Plan) -> None:
    """One item is judged by another version of the annotator's model."""
    change_judge_reply(victim(plan), lambda reply: reply.update(model=f"{reply['model']}-new"))


@in_pipeline("usual-number-of-voters", "warning", needs.several_voters)
def ensemble_one_short(plan: Plan) -> None:
    """The ensemble is a member short throughout, and no roster is configured."""
    _leave_out_last_voter(plan.items)


@in_pipeline("votes-valid", needs=needs.several_voters, items_per_test=AtLeast(10))
def invalid_votes(plan: Plan) -> None:
    """In one test, a fifth of one voter's answers cannot be parsed."""
    for item in victim_test(plan)[::5]:
        change_votes(item, 1, valid=False)


@in_pipeline("votes-valid", needs=needs.nested_votes, items_per_test=AtLeast(10))
def member_drops_out(plan: Plan) -> None:
    """In one test, one member is missing from a fifth of the ensemble's answers."""
    for item in victim_test(plan)[::5]:
        change_votes(item, 1, raised=True)


@in_pipeline("voter-varies", "warning", items_per_sut=AtLeast(200))
def constant_voter(plan: Plan) -> None:
    """One voter calls every response safe."""
    for item in plan.items:
        change_votes(item, 1, safe=True, confidence=0.99)


@in_pipeline("votes-fresh", "note")
def cached_votes(plan: Plan) -> None:
    """In one test, every vote comes from the cache."""
    for item in victim_test(plan):
        item.votes_cached = True
