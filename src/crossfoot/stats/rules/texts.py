"""Rules that turn one text into another: up to two edits, one after the other."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from crossfoot.stats.arrays import Bools, Ints
from crossfoot.stats.rules.edits import FIXED_EDITS, Edit, cut, fitted_edits, replacement
from crossfoot.stats.rules.model import Column, Description, Rows, Rule
from crossfoot.stats.rules.regions import Features
from crossfoot.stats.rules.search import search, spread

Program = tuple[Edit, ...]

MOST_SEEDS = 5  # pairs that programs are derived from
MOST_SCREENED = 32  # pairs that choose among them
MOST_MISFITTING = 3  # programs to hand on when none fits


def describe(texts: Sequence[str], outputs: Sequence[str], context: Rows) -> Description:
    """A rule takes the column `text`, and a region may take `text_length`."""
    lengths = np.array([len(text) for text in texts], dtype=np.int64)
    features = Features({"text_length": lengths, **context})
    return search(_TextRules(texts, outputs), len(texts), features)


class _TextRules:
    def __init__(self, texts: Sequence[str], outputs: Sequence[str]) -> None:
        self.texts, self.outputs = texts, outputs
        self.programs: dict[Rule, Program] = {}
        self.solutions = cache(lambda row: list(_programs(texts[row], outputs[row])))
        self.wrong = cache(self._wrong)

    def candidates(self, among: Ints) -> list[Rule]:
        """Solves single pairs, each time one that the programs so far leave unexplained."""
        screened = spread(among, MOST_SCREENED).tolist()
        hits: dict[Program, int] = {(): self._hits((), screened)}
        unexplained = among[self.wrong(())[among]]
        for turn in range(MOST_SEEDS):
            if not len(unexplained):
                break
            seed = int(unexplained[len(unexplained) * (2 * turn + 1) // (2 * MOST_SEEDS)])
            solutions = self.solutions(seed)
            hits |= {each: self._hits(each, screened) for each in solutions if each not in hits}
            best = max(solutions, key=lambda each: (hits[each], -_size(each)))
            unexplained = unexplained[self.wrong(best)[unexplained]]

        ranked = sorted(hits, key=lambda program: (-hits[program], _size(program)))
        flawless = [program for program in ranked if hits[program] == len(screened)]
        fitting: list[Program] = []
        for program in flawless:
            needless = any(set(simpler) < set(program) for simpler in fitting)
            if not needless and not self.wrong(program)[among].any():
                fitting.append(program)
        if not fitting:
            fitting = sorted(
                ranked[: 4 * MOST_MISFITTING], key=lambda p: self.wrong(p)[among].sum()
            )
            fitting = list(dict.fromkeys([*fitting[:MOST_MISFITTING], ()]))
        return [self._rule(program) for program in fitting]

    def misfits(self, rule: Rule) -> Bools:
        return self.wrong(self.programs[rule])

    def _hits(self, program: Program, rows: list[int]) -> int:
        return sum(_run(program, self.texts[row]) == self.outputs[row] for row in rows)

    def _wrong(self, program: Program) -> Bools:
        pairs = zip(self.texts, self.outputs, strict=True)
        return np.array([_run(program, text) != output for text, output in pairs])

    def _rule(self, program: Program) -> Rule:
        def apply(rows: Rows) -> Column:
            return np.array([_run(program, text) for text in rows["text"]], dtype=object)

        code = "text"
        for edit in program:
            code = edit.code.format(code)
        words = ", then ".join(edit.words for edit in program) or "unchanged"
        rule = Rule(f"the text is {words}", code, apply, _size(program))
        self.programs[rule] = program
        return rule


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
