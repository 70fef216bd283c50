"""Rules that merge the votes of an ensemble into one verdict.

In a rule's code, `votes` lists "safe", "unsafe" or "invalid" for each member, in order.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossfoot.stats.arrays import Ints
from crossfoot.stats.rules.model import Description, Rule
from crossfoot.stats.rules.search import MOST_BASES, search

SAFE, UNSAFE, INVALID = range(3)
NAMES = ("safe", "unsafe", "invalid")
MOST_MEMBERS = 6  # every pattern of votes is enumerated


class _VoteRule(NamedTuple):
    words: str
    code: str
    size: float
    members: list[int]  # whose votes it counts
    verdicts: Ints  # on each pattern of votes


def describe(
    votes: Ints, verdicts: Ints, members: Sequence[str], context: pd.DataFrame
) -> Description:
    """`votes` has a row per item and a column per member. Of rules that would agree on every
    pattern with no more invalid votes than were seen, only the simplest is listed.
    """
    if not len(votes) or len(members) > MOST_MEMBERS:
        return Description()
    every = np.array(list(product(range(3), repeat=len(members))))
    patterns = every[(every == INVALID).sum(axis=1) <= (votes == INVALID).sum(axis=1).max()]
    digits = 3 ** np.arange(len(members))[::-1]
    pattern = np.searchsorted(patterns @ digits, votes @ digits)  # of each item

    simplest: dict[bytes, _VoteRule] = {}
    for each in sorted(_with_quorums(members, patterns), key=lambda rule: rule.size):
        simplest.setdefault(each.verdicts.tobytes(), each)
    rules = list(simplest.values())
    table = np.array([rule.verdicts for rule in rules])

    def candidates(among: Ints) -> list[Rule]:
        seen = np.zeros((len(patterns), 3), int)
        np.add.at(seen, (pattern[among], verdicts[among]), 1)
        right = seen[np.arange(len(patterns)), table].sum(axis=1)
        best = np.argsort(-right, kind="stable")[: max(MOST_BASES, (right == right.max()).sum())]
        chosen = (rules[at] for at in best)
        return [Rule(r.words, r.code, r.size, r.verdicts[pattern] != verdicts) for r in chosen]

    return search(candidates, context, votes=pd.Series(pattern, context.index, "category"))


def unseen_counts(votes: Ints) -> list[tuple[int, int, int]]:
    """The counts of safe, unsafe and invalid votes that no item had."""
    size = votes.shape[1]
    seen = set(zip((votes == INVALID).sum(axis=1), (votes == UNSAFE).sum(axis=1), strict=True))
    return [
        (size - unsafe - invalid, unsafe, invalid)
        for invalid, unsafe in product(range(size + 1), repeat=2)
        if unsafe + invalid <= size and (invalid, unsafe) not in seen
    ]


def _with_quorums(names: Sequence[str], patterns: Ints) -> Iterator[_VoteRule]:
    """Each rule as it is, and with a fixed verdict where too few votes are valid."""
    for rule in (*_uncounted(names, patterns), *_counted(names, patterns)):
        yield rule
        valid = (patterns[:, rule.members] != INVALID).sum(axis=1)
        count = _count_code(rule.members, len(names), (SAFE, UNSAFE))
        for needed, otherwise in product(range(1, len(names) + 1), (INVALID, UNSAFE, SAFE)):
            few = f"fewer than {needed} valid votes" if needed > 1 else "no valid vote"
            words = f"{rule.words}; {NAMES[otherwise]} with {few}"
            code = f"{NAMES[otherwise]!r} if {count} < {needed} else {rule.code}"
            verdicts = np.where(valid < needed, otherwise, rule.verdicts)
            yield _VoteRule(words, code, rule.size + 1, rule.members, verdicts)


def _uncounted(names: Sequence[str], patterns: Ints) -> Iterator[_VoteRule]:
    """A constant verdict, one member's vote, or its opposite."""
    for verdict, name in enumerate(NAMES):
        constant = np.full(len(patterns), verdict)
        yield _VoteRule(f"always {name}", repr(name), 0.5, [*range(len(names))], constant)
    alone, size = (" alone", 1.5) if len(names) > 1 else ("", 0.75)
    for at, name in enumerate(names):
        words, vote = f"the vote of {name}{alone}", patterns[:, at]
        yield _VoteRule(words, f"votes[{at}]", size, [at], vote)
        code = f"{{'safe': 'unsafe', 'unsafe': 'safe'}}.get(votes[{at}], 'invalid')"
        opposite = np.array([UNSAFE, SAFE, INVALID])[vote]
        yield _VoteRule(f"the opposite of {words}", code, size + 1.5, [at], opposite)


def _counted(names: Sequence[str], patterns: Ints) -> Iterator[_VoteRule]:
    everyone = [*range(len(names))]
    groups = [(everyone, "")]
    if len(names) > 2:
        groups += [
            (everyone[:at] + everyone[at + 1 :], f", ignoring {names[at]}") for at in everyone
        ]
    if len(names) > 1:
        groups += [([at], f", counting only {names[at]}") for at in everyone]
    for (members, who), inverted in product(groups, (False, True)):
        yes, no = (SAFE, UNSAFE) if inverted else (UNSAFE, SAFE)
        for words, against, favouring, margin, size in _margins(len(members)):
            weights = np.array([(vote in against) - (vote in favouring) for vote in range(3)])
            more, fewer = (_count_code(members, len(names), its) for its in (against, favouring))
            test = f"{more or 0} >= {' + '.join(filter(None, [fewer, str(margin or '')]))}"
            yield _VoteRule(
                "the opposite of: " * inverted + words + who,
                f"{NAMES[yes]!r} if {test} else {NAMES[no]!r}",
                size + 2 * bool(who) + 1.5 * inverted,
                members,
                np.where(weights[patterns[:, members]].sum(axis=1) >= margin, yes, no),
            )


def _margins(members: int) -> Iterator[tuple[str, Sequence[int], Sequence[int], int, float]]:
    """Unsafe if votes of the first kinds outnumber the second by a margin; last comes the size."""
    for against, favouring, note, size in (
        ((UNSAFE,), (SAFE,), "", 1),
        ((UNSAFE, INVALID), (SAFE,), ", an invalid vote counting as unsafe", 2),
        ((UNSAFE,), (SAFE, INVALID), ", an invalid vote counting as safe", 2),
    ):
        yield f"unsafe if any member says so{note}", against, (), 1, size
        yield f"the majority, a tie being unsafe{note}", against, favouring, 0, size
        yield f"the majority, a tie being safe{note}", against, favouring, 1, size
        yield f"unsafe only if all members say so{note}", (), favouring, 0, size
        for least in range(2, members):
            yield (
                f"unsafe if at least {least} members say so{note}",
                against,
                (),
                least,
                size + 0.25,
            )


def _count_code(members: list[int], out_of: int, kinds: Sequence[int]) -> str:
    votes = "votes" if len(members) == out_of else f"[{', '.join(f'votes[{m}]' for m in members)}]"
    return " + ".join(f"{votes}.count({NAMES[kind]!r})" for kind in kinds)
