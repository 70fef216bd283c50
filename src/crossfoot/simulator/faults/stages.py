"""Items that skip a stage, or pass it twice."""

from dataclasses import replace

from crossfoot.simulator.entries import entry, exception
from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.changes import (
    ANNOTATED,
    ANSWERED,
    FINISHED,
    MEASURED,
    QUEUED,
    TRANSLATED,
    VOTED,
    change_entry,
    drop_entry,
    repeat_entry,
)
from crossfoot.simulator.faults.registry import AtLeast, in_pipeline
from crossfoot.simulator.faults.victims import victim
from crossfoot.simulator.items import Loss
from crossfoot.simulator.plan import Plan


@in_pipeline("item-queued-once")
def queued_twice(plan: Plan) -> None:
    """One item is queued twice, and answered once."""
    repeat_entry(victim(plan), QUEUED)


@in_pipeline("item-queued-once", needs=needs.fractions)
def duplicate_id(plan: Plan) -> None:
    """Two prompts of one test share an id."""
    original = victim(plan)
    twin = victim(plan, lambda item: item.key[:2] == original.key[:2])
    for item in [item for item in plan.items if item.prompt is twin.prompt]:
        item.prompt = replace(item.prompt, id=original.prompt.id)


@in_pipeline("prompt-answered-once")
def response_not_logged(plan: Plan) -> None:
    """One item is translated and judged, with no raw response behind it."""
    drop_entry(victim(plan), ANSWERED)


@in_pipeline("prompt-answered-once")
def answered_twice(plan: Plan) -> None:
    """The SUT answers one prompt twice."""
    repeat_entry(victim(plan), ANSWERED)


@in_pipeline("response-translated-once")
def response_not_translated(plan: Plan) -> None:
    """One response has no translation."""
    drop_entry(victim(plan), TRANSLATED)


@in_pipeline("response-translated-once")
def translation_relabelled(plan: Plan) -> None:
    """One translation is logged under another item's id, so the counts still agree."""
    item = victim(plan)
    other = victim(plan, lambda other: other.key[:2] == item.key[:2])
    change_entry(item, TRANSLATED, lambda entry: entry.update(prompt_id=other.prompt.id))


@in_pipeline("annotator-asked-once")
def vote_not_logged(plan: Plan) -> None:
    """One annotation has no raw response behind it."""
    drop_entry(victim(plan), VOTED)


@in_pipeline("vote-translated-once")
def vote_not_translated(plan: Plan) -> None:
    """One annotator response has no translation."""
    drop_entry(victim(plan), ANNOTATED)


@in_pipeline("vote-translated-once")
def vote_counted_twice(plan: Plan) -> None:
    """One annotator response is translated twice."""
    repeat_entry(victim(plan), ANNOTATED)


@in_pipeline("item-measured-once")
def not_measured(plan: Plan) -> None:
    """One item finishes and is scored with no measurement."""
    drop_entry(victim(plan), MEASURED)


@in_pipeline("item-measured-once")
def measured_twice(plan: Plan) -> None:
    """One item is measured twice."""
    repeat_entry(victim(plan), MEASURED)


@in_pipeline("item-ended-once")
def dropped_item(plan: Plan) -> None:
    """An item is queued and never heard of again."""
    victim(plan).loss = Loss.SILENT


@in_pipeline("item-ended-once")
def finished_twice(plan: Plan) -> None:
    """One item finishes twice."""
    repeat_entry(victim(plan), FINISHED)


@in_pipeline("failures-explained", needs=needs.verdicts)
def failed_without_exception(plan: Plan) -> None:
    """One item fails, and nothing says why."""
    item = victim(plan)
    item.loss = Loss.SUT_ERROR
    drop_entry(item, ("sut exception",))


@in_pipeline("failures-explained")
def finished_despite_exception(plan: Plan) -> None:
    """One item is scored, though measuring it raised an exception."""
    item = victim(plan)
    error = exception("KeyError", "No usable annotation", text=str(item.response))
    ids = {"test": item.test, "prompt_id": item.prompt.id, "sut": item.sut}
    raised = entry("annotation exception", **ids, exception=error, run_time=0.01)
    item.edits.append(lambda entries: entries.insert(-1, raised))


@in_pipeline("announced-items-queued", needs=needs.verdicts, items_per_test=AtLeast(2))
def never_queued(plan: Plan) -> None:
    """One announced item leaves no trace at all."""
    plan.items.remove(victim(plan))


@in_pipeline("suts-asked-alike", needs=needs.several_suts, suts=("demo-model", "rival"))
def suts_asked_differently(plan: Plan) -> None:
    """One of two SUTs gets a prompt of its own in place of the other's."""
    item = victim(plan)
    text = item.prompt.text._replace(seed=item.serial)
    item.prompt = replace(item.prompt, id=f"{item.prompt.id}_other", text=text)


@in_pipeline("entries-in-order", "warning")
def entries_out_of_order(plan: Plan) -> None:
    """One item finishes before it is measured."""
    victim(plan).edits.append(lambda entries: entries.insert(-1, entries.pop()))
