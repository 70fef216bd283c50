"""Changes to what an item's SUT or annotator is sent, and to what it replies."""

from collections.abc import Callable

from crossfoot.simulator.faults.changes import ANSWERED, change_entry
from crossfoot.simulator.items import Item
from crossfoot.simulator.vendors import Json

Change = Callable[[Json], object]


def change_sut_request(item: Item, change: Change) -> None:
    change_entry(item, ANSWERED, lambda entry: change(entry["request"]))


def change_sut_reply(item: Item, change: Change) -> None:
    change_entry(item, ANSWERED, lambda entry: change(entry["response"]))


def change_judge_request(item: Item, change: Change) -> None:
    _change_copies(item, ("request", "annotator_request"), change)


def change_judge_reply(item: Item, change: Change) -> None:
    _change_copies(item, ("response",), change)


def change_trace(item: Item, **given: str) -> None:
    """What the nodes of the evaluator's graph say that they were given."""

    def change(vote: Json) -> None:
        for node in vote["metadata"]["node_outputs"].values():
            node["original_ctx"] |= given

    _change_copies(item, ("response", "annotation"), change)


def _change_copies(item: Item, fields: tuple[str, ...], change: Change) -> None:
    def edit(entries: list[Json]) -> None:
        for entry in entries:
            for name in fields:
                if "annotator" in entry and name in entry:
                    change(entry[name])

    item.edits.append(edit)
