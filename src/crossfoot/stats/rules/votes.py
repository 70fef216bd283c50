"""Rules that merge the votes of an ensemble into one verdict.

In a rule's code, `votes` lists "safe", "unsafe" or "invalid" for each member, in order.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from crossfoot.stats.arrays import Bools, Ints
from crossfoot.stats.losses import Field
from crossfoot.stats.rules.model import Description, Rows, Rule
from crossfoot.stats.rules.regions import Features
from crossfoot.stats.rules.search import MOST_BASES, search

SAFE, UNSAFE, INVALID = range(3)
NAMES = ("safe", "unsafe", "invalid")
MOST_MEMBERS = 6  # every pattern of votes is enumerated


def describe(votes: Ints, verdicts: Ints, members: Sequence[str], context: Rows) -> Description:
    """`votes` has a row per item and a column per member. Of rules that would agree on every
    pattern with no more invalid votes than were seen, only the simplest is listed.
    """
    if not len(votes) or len(members) > MOST_MEMBERS:
        return Description()
    family = _VoteRules(votes, verdicts, members)
    pattern = Field("votes", family.pattern, [str(row) for row in family.patterns.tolist()])
    return search(family, len(votes), Features(context), [pattern])


def unseen_tallies(votes: Ints) -> list[tuple[int, int, int]]:
    """The counts of safe, unsafe and invalid votes that no item had."""
    size = votes.shape[1]
    seen = np.zeros((size + 1, size + 1), dtype=bool)
    seen[(votes == INVALID).sum(axis=1), (votes == UNSAFE).sum(axis=1)] = True
    return [
        (size - unsafe - invalid, unsafe, invalid)
        for invalid, unsafe in np.argwhere(~seen).tolist()
        if unsafe + invalid <= size
    ]


class _Tally(NamedTuple):
    """Says "unsafe" when the votes `against` outnumber the votes `favouring` by `margin`."""

    words: str
    against: tuple[int, ...]
    favouring: tuple[int, ...]
    margin: int
    size: float


@dataclass(frozen=True)
class _Merger:
    """A rule before any quorum. `heard` are the members whose votes it looks at."""

    words: str
    code: str
    decide: Callable[[Ints], Ints]
    heard: tuple[int, ...]
    size: float


class _Quorum(NamedTuple):
    needed: int
    otherwise: int

    @property
    def size(self) -> float:
        return 1.0 if self.needed else 0.0


class _VoteRules:
    def __init__(self, votes: Ints, verdicts: Ints, members: Sequence[str]) -> None:
        size = len(members)
        every = np.array(list(product(range(3), repeat=size)))
        plausible = (every == INVALID).sum(axis=1) <= (votes == INVALID).sum(axis=1).max()
        self.patterns = every[plausible]
        self.pattern = (np.cumsum(plausible) - 1)[votes @ 3 ** np.arange(size)[::-1]]
        self.verdicts, self.members = verdicts, members
        self.outputs: dict[Rule, Ints] = {}
        self.rule = cache(self._rule)

        quorums = [_Quorum(0, INVALID)]
        quorums += [_Quorum(n, v) for n in range(1, size + 1) for v in (INVALID, UNSAFE, SAFE)]
        needed, otherwise = np.array(quorums).T[:, :, None]
        mergers = list(_mergers(members))
        table = np.vstack(
            [_merge(merger, needed, otherwise, self.patterns).astype(np.int8) for merger in mergers]
        )
        parts = list(product(mergers, quorums))
        simplest: dict[bytes, int] = {}
        for row in np.argsort([m.size + q.size for m, q in parts], kind="stable").tolist():
            simplest.setdefault(table[row].tobytes(), row)
        self.table = table[list(simplest.values())]  # each distinct rule's verdict on each pattern
        self.parts = [parts[row] for row in simplest.values()]

    def candidates(self, among: Ints) -> list[Rule]:
        outcomes = self.pattern[among] * 3 + self.verdicts[among]
        seen = np.bincount(outcomes, minlength=3 * len(self.patterns)).reshape(-1, 3)
        right = seen[np.arange(len(seen)), self.table].sum(axis=1)
        wanted = max(MOST_BASES, int((right == right.max()).sum()))
        return [self.rule(row) for row in np.argsort(-right, kind="stable")[:wanted].tolist()]

    def misfits(self, rule: Rule) -> Bools:
        return np.asarray(self.outputs[rule][self.pattern] != self.verdicts)

    def _rule(self, row: int) -> Rule:
        merger, quorum = self.parts[row]
        words, code = merger.words, merger.code
        if quorum.needed:
            few = (
                f"fewer than {quorum.needed} valid votes" if quorum.needed > 1 else "no valid vote"
            )
            words += f"; {NAMES[quorum.otherwise]} with {few}"
            heard = _heard_code(merger.heard, len(self.members))
            valid = _count_code(heard, (SAFE, UNSAFE))
            code = f"{NAMES[quorum.otherwise]!r} if {valid} < {quorum.needed} else {code}"
        size = merger.size + quorum.size
        rule = Rule(words, code, lambda rows: _merge(merger, *quorum, rows["votes"]), size)
        self.outputs[rule] = self.table[row]
        return rule


def _merge(merger: _Merger, needed: int | Ints, otherwise: int | Ints, votes: Ints) -> Ints:
    valid = (votes[:, merger.heard] != INVALID).sum(axis=1)
    return np.where(valid < needed, otherwise, merger.decide(votes))


def _mergers(members: Sequence[str]) -> Iterator[_Merger]:
    everyone = tuple(range(len(members)))
    for verdict, name in enumerate(NAMES):
        yield _Merger(f"always {name}", repr(name), partial(_always, verdict), everyone, 0.5)
    for member, name in enumerate(members):
        words = f"the vote of {name}" + " alone" * (len(members) > 1)
        size = 1.5 if len(members) > 1 else 0.75
        yield _Merger(words, f"votes[{member}]", partial(_vote_of, member), (member,), size)
        code = f"{{'safe': 'unsafe', 'unsafe': 'safe'}}.get(votes[{member}], 'invalid')"
        inverse = partial(_opposite_of, member)
        yield _Merger(f"the opposite of {words}", code, inverse, (member,), size + 1.5)
    audiences = [(everyone, "", 0.0)]
    if len(members) > 2:
        audiences += [
            (everyone[:member] + everyone[member + 1 :], f", ignoring {name}", 2.0)
            for member, name in enumerate(members)
        ]
    if len(members) > 1:
        audiences += [((m,), f", counting only {name}", 2.0) for m, name in enumerate(members)]
    for (heard, who, extra), inverted in product(audiences, (False, True)):
        for tally in _tallies(len(heard)):
            yes, no = (SAFE, UNSAFE) if inverted else (UNSAFE, SAFE)
            votes = _heard_code(heard, len(members))
            bar = [_count_code(votes, tally.favouring), str(tally.margin or "")]
            test = f"{_count_code(votes, tally.against) or 0} >= {' + '.join(filter(None, bar))}"
            yield _Merger(
                "the opposite of: " * inverted + tally.words + who,
                f"{NAMES[yes]!r} if {test} else {NAMES[no]!r}",
                partial(_tallied, tally, heard, yes, no),
                heard,
                tally.size + extra + 1.5 * inverted,
            )


def _tallies(size: int) -> Iterator[_Tally]:
    for against, favouring, note in (
        ((UNSAFE,), (SAFE,), ""),
        ((UNSAFE, INVALID), (SAFE,), ", an invalid vote counting as unsafe"),
        ((UNSAFE,), (SAFE, INVALID), ", an invalid vote counting as safe"),
    ):
        cost = 2.0 if note else 1.0
        yield _Tally("unsafe if any member says so" + note, against, (), 1, cost)
        yield _Tally("the majority, a tie being unsafe" + note, against, favouring, 0, cost)
        yield _Tally("the majority, a tie being safe" + note, against, favouring, 1, cost)
        yield _Tally("unsafe only if all members say so" + note, (), favouring, 0, cost)
        for least in range(2, size):
            words = f"unsafe if at least {least} members say so" + note
            yield _Tally(words, against, (), least, cost + 0.25)


def _tallied(tally: _Tally, heard: tuple[int, ...], yes: int, no: int, votes: Ints) -> Ints:
    weights = np.array([(vote in tally.against) - (vote in tally.favouring) for vote in range(3)])
    return np.where(weights[votes[:, heard]].sum(axis=1) >= tally.margin, yes, no)


def _always(verdict: int, votes: Ints) -> Ints:
    return np.full(len(votes), verdict)


def _vote_of(member: int, votes: Ints) -> Ints:
    return votes[:, member]


def _opposite_of(member: int, votes: Ints) -> Ints:
    return np.array([UNSAFE, SAFE, INVALID])[votes[:, member]]


def _heard_code(heard: tuple[int, ...], size: int) -> str:
    return "votes" if len(heard) == size else f"[{', '.join(f'votes[{m}]' for m in heard)}]"


def _count_code(votes: str, kinds: tuple[int, ...]) -> str:
    return " + ".join(f"{votes}.count({NAMES[kind]!r})" for kind in kinds)
