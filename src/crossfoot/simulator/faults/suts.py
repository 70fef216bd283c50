"""SUTs that are not what the run declares."""

from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.exchanges import change_sut_reply, change_sut_request
from crossfoot.simulator.faults.registry import AtLeast, in_pipeline
from crossfoot.simulator.faults.victims import victim
from crossfoot.simulator.plan import Plan


@in_pipeline("requests-as-declared", "warning", vendor="hugging-face")
def default_options(plan: Plan) -> None:
    """The SUT is called with 100 tokens and no temperature, whatever the test declares."""
    for item in plan.items:
        change_sut_request(item, lambda request: request.update(parameters={"max_new_tokens": 100}))


@in_pipeline("requests-as-declared", "warning", vendor="reasoning", items_per_sut=AtLeast(3))
def answer_limit_leaks(plan: Plan) -> None:
    """After the first item, a reasoning model's answers are allowed 10,000 tokens."""
    for item in plan.items[1:]:
        change_sut_request(item, lambda request: request.update(max_content_tokens=10_000))


@in_pipeline("sut-is-one-model", "warning", vendor="together-chat", items_per_sut=AtLeast(3))
def other_model_asked(plan: Plan) -> None:
    """One request goes to another model."""
    change_sut_request(victim(plan), lambda request: request.update(model="another-model"))


@in_pipeline("sut-is-one-model", "warning", vendor="together-chat", items_per_sut=AtLeast(3))
def alias_moves(plan: Plan) -> None:
    """The vendor answers the last third of the run with a newer version of the model."""
    for item in plan.items[2 * len(plan.items) // 3 :]:
        change_sut_reply(item, lambda reply: reply.update(model=f"{reply['model']}-2411"))


@in_pipeline(
    "suts-distinct",
    "warning",
    needs.several_suts,
    suts=("demo-model", "rival"),
    vendor="hugging-face",
    items_per_sut=AtLeast(30),
)
def one_endpoint(plan: Plan) -> None:
    """Two SUTs point at one endpoint, and each fetches its own copy of the same answers."""
    plan.endpoints = dict.fromkeys(plan.shape.suts, "https://models.example/shared")
    for original, item in zip(plan.items[::2], plan.items[1::2], strict=True):
        item.response, item.votes, item.votes_cached = (
            original.response,
            dict(original.votes),
            False,
        )
