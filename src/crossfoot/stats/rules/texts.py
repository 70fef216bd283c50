"""Rules that turn one text into another: up to two edits, one after the other."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from crossfoot.stats.arrays import Bools, Ints
from crossfoot.stats.rules.edits import FIXED_EDITS, Edit, cut, fitted_edits, replacement
from crossfoot.stats.rules.model import Description, Rule
from crossfoot.stats.rules.search import evenly_spaced, search

Program = tuple[Edit, ...]

MOST_SEEDS = 5  # pairs that programs are derived from
MOST_SCREENED = 32  # pairs that choose among them
MOST_MISFITTING = 3  # programs to hand on when none fits


def describe(texts: Sequence[str], outputs: Sequence[str], context: pd.DataFrame) -> Description:
    """A rule takes the column `text`, and a region may take `text_length`."""

    @cache
    def solutions(row: int) -> list[Program]:
        return list(_programs(texts[row], outputs[row]))

    @cache
    def wrong(program: Program) -> Bools:
        return np.array([_run(program, a) != b for a, b in zip(texts, outputs, strict=True)])

    def candidates(among: Ints) -> list[Rule]:
        """Solves single pairs, each time one that the programs so far leave unexplained."""
        screened = evenly_spaced(among, MOST_SCREENED).tolist()

        @cache
        def rank(program: Program) -> tuple[int, float]:
            return sum(_run(program, texts[at]) != outputs[at] for at in screened), _size(program)

        tried: list[Program] = [()]
        unexplained = among[wrong(())[among]]
        for turn in range(MOST_SEEDS):
            if len(unexplained):
                own = solutions(unexplained[len(unexplained) * (2 * turn + 1) // (2 * MOST_SEEDS)])
                tried += own
                unexplained = unexplained[wrong(min(own, key=rank))[unexplained]]

        ranked = sorted(dict.fromkeys(tried), key=rank)
        fitting: list[Program] = []
        for program in ranked:
            needless = any(set(simpler) < set(program) for simpler in fitting)
            if not rank(program)[0] and not needless and not wrong(program)[among].any():
                fitting.append(program)
        if not fitting:
            closest = sorted(ranked[: 4 * MOST_MISFITTING], key=lambda p: wrong(p)[among].sum())
            fitting = list(dict.fromkeys([*closest[:MOST_MISFITTING], ()]))
        return [_rule(program, wrong(program)) for program in fitting]

    features = pd.DataFrame({"text_length": [len(text) for text in texts], **context})
    return search(candidates, features)


def _rule(program: Program, wrong: Bools) -> Rule:
    code = "text"
    for edit in program:
        code = edit.code.format(code)
    words = ", then ".join(edit.words for edit in program) or "unchanged"
    return Rule(f"the text is {words}", code, _size(program), wrong)


def _programs(text: str, output: str) -> Iterator[Program]:
    """The programs that solve this one pair."""
    yield (replacement(output),)
    yield from ((edit,) for edit in fitted_edits(text, output))
    for first in FIXED_EDITS:
        edited = first.of(text)
        if edited == output:
            yield (first,)
        elif edited != text:
            yield from ((first, edit) for edit in fitted_edits(edited, output))
            yield from ((first, edit) for edit in FIXED_EDITS if edit.of(edited) == output)
            if length := _cut_before(first, text, output):
                yield (cut(length), first)


def _cut_before(edit: Edit, text: str, output: str) -> int | None:
    """The length at which `text` was cut, if `edit` then made `output` of it."""
    length = bisect_left(range(len(text)), len(output), key=lambda n: len(edit.of(text[:n])))
    return length if length < len(text) and edit.of(text[:length]) == output else None


def _run(program: Program, text: str) -> str:
    for edit in program:
        text = edit.of(text)
    return text


def _size(program: Program) -> float:
    return sum(edit.size for edit in program)
