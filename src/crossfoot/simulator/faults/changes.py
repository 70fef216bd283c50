"""Changes that several faults make."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from crossfoot.simulator.entries import unshared
from crossfoot.simulator.faults.victims import first
from crossfoot.simulator.fraction_scores import with_letter
from crossfoot.simulator.items import Item
from crossfoot.simulator.kinds import Kind
from crossfoot.simulator.plan import Plan, draw_plan
from crossfoot.simulator.rendering import render
from crossfoot.simulator.run import PARAMETER_FILE, Run
from crossfoot.simulator.vendors import Json

# The messages of each stage of an item.
Stage = tuple[str, ...]
QUEUED = ("queuing item",)
ANSWERED = ("fetched sut response", "using cached sut response")
TRANSLATED = ("translated sut response",)
VOTED = ("fetched annotator response", "using cached annotator response")
ANNOTATED = ("translated annotation",)
OVERRIDDEN = ("overrode item quality", "overrode item annotation")
MEASURED = ("measured item quality",)
FINISHED = ("item finished",)


def position(entries: list[Json], stage: Stage) -> int:
    return first(at for at, entry in enumerate(entries) if entry["message"] in stage)


def change_entry(item: Item, stage: Stage, change: Callable[[Json], object]) -> None:
    item.edits.append(lambda entries: change(entries[position(entries, stage)]))


def drop_entry(item: Item, stage: Stage) -> None:
    item.edits.append(lambda entries: entries.pop(position(entries, stage)))


def repeat_entry(item: Item, stage: Stage) -> None:
    def repeat(entries: list[Json]) -> None:
        at = position(entries, stage)
        entries.insert(at, unshared(entries[at]))

    item.edits.append(repeat)


def change_votes(item: Item, voters: int | None = None, **fields: Any) -> None:
    """Of the first so many voters, or else of all."""
    for voter in list(item.votes)[:voters]:
        item.votes[voter] = replace(item.votes[voter], **fields)


def answer_from_cache(item: Item, original: Item) -> None:
    item.response, item.serial = original.response, original.serial
    item.votes, item.sut_cached = dict(original.votes), True


def make_unsafe(items: list[Item], count: int) -> None:
    """Has exactly this many of the items voted unsafe, and the rest safe."""
    for at, item in enumerate(items):
        change_votes(item, safe=at >= count)


def regrade(scored: Json, kind: Kind, field: str = "numeric_grade") -> None:
    """Raises a grade by one, with its letter. From 3 up, the top of some scales, lowers it."""
    scored[field] += 1 if scored[field] < 3 else -1
    if kind.scores_fractions:
        scored |= with_letter(scored[field], kind.era)


def nudged(score: float, kind: Kind) -> float:
    """The score, moved by a fiftieth of its scale towards the middle."""
    scale = 1 if kind.scores_fractions else 100
    return score + scale * (0.02 if score < scale / 2 else -0.02)


def another_night(run: Run, days: int) -> Run:
    """A healthy run of the same benchmark, so many days later."""
    shape = run.plan.shape
    start = shape.start + timedelta(days=days)
    return render(draw_plan(replace(shape, seed=shape.seed + days, start=start)))


def configure_parameter_file(plan: Plan) -> None:
    if plan.shape.traits.gives_probabilities:
        plan.settings["policy.parameter_files"] = [PARAMETER_FILE]
