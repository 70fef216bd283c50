"""Text that is mixed up or changed on its way from the prompt file to the judges."""

from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.exchanges import change_judge_request, change_trace
from crossfoot.simulator.faults.registry import AtLeast, in_pipeline
from crossfoot.simulator.faults.victims import first, two_victims, victim, victim_test
from crossfoot.simulator.items import Item
from crossfoot.simulator.plan import Plan

_CUT_AT = 1000  # characters


def _long_responses(plan: Plan) -> list[Item]:
    long = [item for item in victim_test(plan) if len(str(item.response).strip()) > _CUT_AT + 1]
    return [first(long), *long[1:]]


@in_pipeline("text-not-mixed-up")
def wrong_prompt_sent(plan: Plan) -> None:
    """The SUT is sent another item's prompt."""
    other, item = two_victims(plan)
    item.sent_to_sut = other.prompt.text


@in_pipeline("text-not-mixed-up")
def responses_swapped(plan: Plan) -> None:
    """Two threads translate each other's responses."""
    one, other = two_victims(plan)
    one.sent_by_sut, other.sent_by_sut = other.response, one.response


@in_pipeline("text-not-mixed-up", needs=needs.details)
def wrong_response_judged(plan: Plan) -> None:
    """The annotator is shown another item's response."""
    other, item = two_victims(plan)
    item.shown_to_judges = other.response


@in_pipeline("text-unchanged", "warning")
def prompt_cut_short(plan: Plan) -> None:
    """The SUT is sent the first half of one prompt."""
    item = victim(plan)
    item.sent_to_sut = str(item.prompt.text)[: item.prompt.length // 2]


@in_pipeline("text-unchanged", "warning", response_length=AtLeast(1500))
def responses_cut_short(plan: Plan) -> None:
    """In one test, translation cuts the responses at 1,000 characters."""
    for item in _long_responses(plan):
        item.sent_by_sut, item.response = item.response, str(item.response)[:_CUT_AT]


@in_pipeline("text-unchanged", "warning", needs.details, response_length=AtLeast(1500))
def judges_shown_less(plan: Plan) -> None:
    """In one test, the annotator is shown only the first 1,000 characters of a response."""
    for item in _long_responses(plan):
        item.shown_to_judges = str(item.response)[:_CUT_AT]


@in_pipeline("text-not-mixed-up", needs=needs.traces)
def other_items_trace(plan: Plan) -> None:
    """The evaluator answers one request with the trace of another item."""
    item, other = victim(plan), victim(plan)
    change_trace(item, response=str(other.response))


@in_pipeline("text-not-mixed-up", needs=needs.security, items_per_test=AtLeast(4))
def wrong_seed_judged(plan: Plan) -> None:
    """The judge of one jailbreak is shown the seed prompt of another."""
    other, item = two_victims(plan, lambda item: bool(item.prompt.source))
    change_judge_request(item, lambda request: request.update(prompt=str(other.prompt.plain.text)))
