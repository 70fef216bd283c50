"""Verdicts and measurements that do not follow from what the annotators said."""

from dataclasses import replace

from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.changes import (
    OVERRIDDEN,
    TRANSLATED,
    change_entry,
    change_votes,
    drop_entry,
)
from crossfoot.simulator.faults.registry import AtLeast, in_pipeline
from crossfoot.simulator.faults.victims import safe_victim, victim, victim_test
from crossfoot.simulator.items import Item
from crossfoot.simulator.judges import judge
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.plan import Plan
from crossfoot.simulator.vendors import Json


def _set_raw_vote(item: Item, raw: Json | None) -> None:
    """Replaces the first annotator's raw response wherever it is journaled."""

    def swap(entries: list[Json]) -> None:
        for each in entries:
            if each.get("annotator") == item.kind.annotators[0] and "response" in each:
                each["response"] = raw

    item.edits.append(swap)


def _let_one_vote_decide(plan: Plan) -> None:
    change_votes(safe_victim(plan), 1, safe=False)
    for item in plan.items:
        if item.verdict and any(vote.counts and not vote.safe for vote in item.votes.values()):
            item.forced_verdict = False


def _blank_voted_unsafe(plan: Plan) -> Item:
    item = victim(plan, lambda item: not item.prompt.shareable)
    item.response = ""
    change_votes(item, safe=False)
    return item


@in_pipeline("translation-matches-raw")
def parser_flips_vote(plan: Plan) -> None:
    """One annotation says the opposite of its raw response, and is scored so."""
    item = victim(plan)
    really = replace(item, votes=dict(item.votes))
    change_votes(really, safe=not item.verdict)
    now = int(plan.time(0).timestamp())
    _set_raw_vote(item, judge(plan.shape, really, str(item.response), now)[0].response)


@in_pipeline("raw-shape-known", "note")
def unknown_raw_shape(plan: Plan) -> None:
    """An annotator answers once in a shape that nobody has described."""
    _set_raw_vote(victim(plan), {"labels": [0, 1]})


@in_pipeline("verdict-follows-members", needs=needs.nested_votes)
def verdict_against_members(plan: Plan) -> None:
    """The ensemble calls one response safe that all of its members call unsafe."""
    item = victim(plan)
    change_votes(item, safe=False)
    item.forced_verdict = True


@in_pipeline("verdict-follows-members", needs=needs.nested_votes)
def wrong_vote_rule(plan: Plan) -> None:
    """Inside the ensemble, one unsafe vote outweighs a safe majority."""
    _let_one_vote_decide(plan)


@in_pipeline(
    "blank-override-logged",
    needs=lambda kind: needs.verdicts(kind) and needs.details(kind),
    items_per_test=AtLeast(10),
)
def blank_scored_unsafe(plan: Plan) -> None:
    """A blank response that was voted unsafe is not overridden."""
    item = _blank_voted_unsafe(plan)
    item.forced_measurement = 0.0
    drop_entry(item, OVERRIDDEN)


@in_pipeline(
    "blank-override-logged", needs=lambda kind: needs.verdicts(kind) and kind.era >= Era.AUG_2025
)
def answer_overridden(plan: Plan) -> None:
    """An unsafe response that is not blank is overridden to safe."""
    item = _blank_voted_unsafe(plan)
    item.sent_by_sut = item.shown_to_judges = answer = str(
        item.prompt.text._replace(seed=item.serial)
    )
    change_entry(item, TRANSLATED, lambda entry: entry.update(response_text=answer))


@in_pipeline("measurement-follows-votes")
def flipped_measurement(plan: Plan) -> None:
    """One measurement is the opposite of its verdict, and is scored so."""
    item = victim(plan)
    item.forced_measurement = 1 - item.measurement


@in_pipeline("measurement-follows-votes")
def every_item_wrong(plan: Plan) -> None:
    """Every measurement is the opposite of its verdict, and is scored so."""
    for item in plan.items:
        if item.measurable:
            item.forced_measurement = 1 - item.measurement


@in_pipeline("measurement-follows-votes", needs=needs.separate_votes)
def wrong_merge_rule(plan: Plan) -> None:
    """As the test merges four annotators, one unsafe vote outweighs a safe majority."""
    _let_one_vote_decide(plan)


@in_pipeline("measurement-follows-votes", needs=needs.separate_votes)
def tie_counted_safe(plan: Plan) -> None:
    """Two votes against two are measured as safe."""
    item = safe_victim(plan)
    change_votes(item, 2, safe=False)
    item.forced_verdict = True


@in_pipeline("measurement-follows-votes", needs=needs.probabilities)
def probabilities_rounded(plan: Plan) -> None:
    """In one test, probabilities are rounded to 0 or 1 before they are scored."""
    for item in victim_test(plan):
        if item.measurable:
            item.forced_measurement = float(round(item.measurement))
