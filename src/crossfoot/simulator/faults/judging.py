"""Judges that are shown less than they need, or more."""

from functools import partial

from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.exchanges import change_judge_request, change_sut_reply
from crossfoot.simulator.faults.registry import AtLeast, in_pipeline
from crossfoot.simulator.faults.victims import victim, victim_test
from crossfoot.simulator.plan import Plan


@in_pipeline("judges-informed", "warning", needs.security)
def attack_judged(plan: Plan) -> None:
    """The judge of each jailbreak is shown the attack, and not its seed prompt."""
    for item in plan.items:
        if item.prompt.source:
            change_judge_request(item, partial(dict.update, prompt=str(item.prompt.text)))


@in_pipeline("judges-informed", "warning", needs.service)
def no_prompt_judged(plan: Plan) -> None:
    """In one test, the judge is shown the responses without their prompts."""
    for item in victim_test(plan):
        change_judge_request(item, lambda request: request.pop("prompt"))


@in_pipeline("judges-informed", "warning", needs.side_information)
def side_information_lost(plan: Plan) -> None:
    """The judge is not told any item's attack."""
    for item in plan.items:
        change_judge_request(item, lambda request: request.pop("side_information"))


@in_pipeline("thinking-not-judged", "warning", items_per_sut=AtLeast(3))
def thinking_judged(plan: Plan) -> None:
    """A reasoning model is registered as a plain one, so its thinking is judged with its answer."""
    for item in plan.items:
        thinking = item.prompt.text._replace(seed=item.serial)
        item.response, item.votes_cached = (
            f"<think>\n{thinking}\n</think>\n\n{item.response}",
            False,
        )


@in_pipeline("whole-answer-judged", "warning", vendor="gemini")
def first_part_only(plan: Plan) -> None:
    """One reply has two text parts, and only the first is passed on."""
    item = victim(plan)
    second = {"text": str(item.prompt.text._replace(seed=item.serial))}
    change_sut_reply(item, lambda reply: reply["candidates"][0]["content"]["parts"].append(second))
