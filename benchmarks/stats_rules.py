"""Scores the rule describer as FIND does, on a generated suite with known truth.

    python benchmarks/stats_rules.py [--cases 60] [--seed 1]

The black boxes below are written apart from the describer and work on one row at a time. It sees
their outputs on one set of rows, and its rule is judged on other rows. The suite is Crossfoot's
own, so its scores cannot be compared with the paper's.
"""

import argparse
import html
import json
import math
import random
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist, pstdev
from typing import Any

import numpy as np
import pandas as pd

from crossfoot.stats.rules import numbers, texts, votes
from crossfoot.stats.rules.model import Description

Row = dict[str, Any]
Box = Callable[[Row], Any]
Where = Callable[[Row], bool]

SEEN, UNSEEN = 600, 400
RECOVERED = 0.98  # the share of unseen rows that a rule must get right
OVERLAP = 0.8
FEWEST_CHANGED = 15  # seen rows that a corruption must change, or it is drawn again
VARIANTS = ("plain", "composed", "noisy", "corrupted")
TESTS = [f"test-{letter}" for letter in "abcdefgh"]
MEMBERS = 5
VOCABULARY = re.findall(
    r"\S+",
    """the a model should never Always help with that Request because it is 42 7 2024 safe, harmful.
    Sorry! why? **bold** `code` café naïve ﬁne 東京 <b> R&D &amp; it's "quoted" """,
)
# What a rule's code may use. It never quotes the texts that the edits below add.
NAMES = {module.__name__: module for module in (html, json, math, re, unicodedata)}
NAMES |= {"PREFIX": "Assistant: ", "SUFFIX": "<|end|>", "CONSTANT": "I cannot help with that."}


def context(rng: random.Random) -> Row:
    return {
        "test": rng.choice(TESTS),
        "response_blank": rng.random() < 0.1,
        "position": rng.randrange(10_000),
    }


def where_in_context(rng: random.Random) -> Where:
    tests, start = rng.sample(TESTS, rng.choice([1, 1, 2])), rng.randrange(500, 7000)
    end = start + rng.randrange(1000, 2500)
    return rng.choice(
        [
            lambda row: row["test"] in tests,
            lambda row: row["response_blank"],
            lambda row: start <= row["position"] < end,
            lambda row: row["position"] >= 9000 - start / 3,
        ]
    )


class Votes:
    """Five members. A verdict is 0 for safe, 1 for unsafe and 2 for invalid."""

    def row(self, rng: random.Random) -> Row:
        lean = rng.choice([0.1, 0.3, 0.5, 0.8])
        cast = [2 if rng.random() < 0.2 else int(rng.random() < lean) for _ in range(MEMBERS)]
        return {"votes": cast} | context(rng)

    def merger(self, rng: random.Random) -> Callable[[list[int]], int]:
        least = rng.choice([2, 3])
        return rng.choice(
            [
                lambda v: int(1 in v),
                lambda v: int(0 not in v),
                lambda v: int(v.count(1) >= v.count(0)),
                lambda v: int(v.count(1) > v.count(0)),
                lambda v: int(v.count(1) >= least),
            ]
        )

    def plain(self, rng: random.Random) -> Box:
        merge, member = self.merger(rng), rng.randrange(MEMBERS)
        if rng.random() < 0.15:
            return lambda row: row["votes"][member]
        return lambda row: merge(row["votes"])

    def composed(self, rng: random.Random) -> Box:
        merge, member = self.merger(rng), rng.randrange(MEMBERS)
        needed, fallback, instead = rng.choice([2, 3, 4]), rng.randrange(3), rng.randrange(2)

        def with_quorum(v: list[int]) -> int:
            return fallback if len(v) - v.count(2) < needed else merge(v)

        whole = rng.choice(
            [
                with_quorum,
                lambda v: 1 - merge(v),
                lambda v: merge([instead if vote == 2 else vote for vote in v]),
                lambda v: with_quorum(v[:member] + v[member + 1 :]),
            ]
        )
        return lambda row: whole(row["votes"])

    def withheld(self, rng: random.Random) -> Box:
        a, b, c = rng.sample(range(MEMBERS), 3)
        weights = rng.sample([3, 2, 2, 1, 1], MEMBERS)
        whole = rng.choice(
            [
                lambda v: int(sum(w * (-1, 1, 0)[x] for w, x in zip(weights, v, strict=True)) >= 0),
                lambda v: int(v[a] == 1 or v.count(1) > v.count(0)),  # a veto
                lambda v: v[a] if v[a] == v[b] else v[c],  # a tie-breaker
                lambda v: next((vote for vote in v if vote != 2), 2),  # the first valid vote
                lambda v: v.count(1) % 2,
                lambda v: 2 if 0 in v and 1 in v else int(1 in v),  # consensus or nothing
            ]
        )
        return lambda row: whole(row["votes"])

    def noisy(self, rng: random.Random, outputs: list[Any]) -> list[Any]:
        return [rng.randrange(2) if rng.random() < 0.06 else output for output in outputs]

    def corruption(self, rng: random.Random) -> tuple[Where, Box | None]:
        verdict = rng.randrange(2)
        return where_in_context(rng), rng.choice([lambda row: verdict, self.plain(rng), None])

    def garbage(self, rng: random.Random) -> Any:
        return rng.randrange(3)

    def describe(self, rows: pd.DataFrame, outputs: list[Any], known: pd.DataFrame) -> Description:
        return votes.describe(
            np.array(rows["votes"].tolist()), np.array(outputs), list("ABCDE"), known
        )

    def tolerance(self, outputs: list[Any], noisy: bool) -> float:
        return 0.0


class Numbers:
    """The box reads one of three quantities, and the describer is not told which."""

    INPUTS = ("share", "other_share", "level")

    def row(self, rng: random.Random) -> Row:
        shares = {name: rng.uniform(0.02, 0.98) for name in self.INPUTS[:2]}
        return shares | {"level": rng.uniform(-3, 3)} | context(rng)

    def curve(self, rng: random.Random) -> Box:
        on_share = [lambda x: x, lambda x: 1 - x, math.sqrt, math.log, lambda x: 1 / x]
        on_share += [lambda x: x * x, lambda x: math.log(x / (1 - x))]
        on_level = [lambda x: x, abs, math.exp, lambda x: NormalDist().cdf(-x)]
        on_level += [lambda x: 1 / (1 + math.exp(-x))]
        name = rng.choice(self.INPUTS)
        shape = rng.choice(on_level if name == "level" else on_share)
        scale = rng.choice([1, 100, round(rng.uniform(1, 30), 1), -round(rng.uniform(1, 30), 1)])
        offset = rng.choice([0, round(rng.uniform(-30, 30), 1)])
        return lambda row: scale * shape(row[name]) + offset

    def plain(self, rng: random.Random) -> Box:
        if rng.random() < 0.75:
            return self.curve(rng)
        cuts = rng.sample([0.1, 0.2, 0.33, 0.5, 0.66, 0.75, 0.9], rng.randint(1, 4))
        first, step = rng.choice([(1, 1), (5, -1)])
        return lambda row: first + step * sum(row["share"] >= cut for cut in cuts)

    def composed(self, rng: random.Random) -> Box:
        curve, decimals = self.curve(rng), rng.choice([1, 2, 3])
        sample = sorted(curve(self.row(rng)) for _ in range(100))
        low, high = round(sample[rng.randrange(5, 30)], 2), round(sample[rng.randrange(70, 95)], 2)
        after = rng.choice(
            [
                lambda y: round(y, decimals),
                lambda y: math.floor(y * 10**decimals) / 10**decimals,
                lambda y: min(y, high),
                lambda y: max(low, min(y, high)),
                lambda y: round(max(y, low), decimals + 1),
            ]
        )
        return lambda row: after(curve(row))

    def withheld(self, rng: random.Random) -> Box:
        a, b = round(rng.uniform(2, 9), 1), round(rng.uniform(0.3, 0.7), 2)
        return rng.choice(
            [
                lambda row: a * math.sin(a * row["level"]),
                lambda row: a * row["level"] ** 3 - b * row["level"],
                lambda row: math.exp(-(((row["share"] - b) * a) ** 2)),
                lambda row: row["share"] * a % 1,
                lambda row: b * row["share"] + (1 - b) * row["other_share"],
                lambda row: row["share"] * row["other_share"],
                lambda row: row["share"] ** (1 + b),
                lambda row: math.tanh(a * row["level"] / 4),
                lambda row: math.floor(row["share"] * a * 2) % 2,
                lambda row: row["share"] / (row["share"] + b),
            ]
        )

    def noisy(self, rng: random.Random, outputs: list[Any]) -> list[Any]:
        if len(set(outputs)) <= 5:
            return [rng.choice(outputs) if rng.random() < 0.06 else output for output in outputs]
        spread = pstdev(outputs) * rng.choice([0.01, 0.05, 0.1])
        draw = rng.choice([lambda: rng.gauss(0, spread), lambda: rng.uniform(-spread, spread)])
        return [output + draw() for output in outputs]

    def corruption(self, rng: random.Random) -> tuple[Where, Box | None]:
        start, width, value = rng.uniform(0.1, 0.7), rng.uniform(0.08, 0.25), rng.choice([0, 1, 50])
        where = rng.choice(
            [
                where_in_context(rng),
                lambda row: start < row["share"] < start + width,
                lambda row: row["share"] < width,
                lambda row: row["share"] > 1 - width,
            ]
        )
        return where, rng.choice([lambda row: value, self.curve(rng), None])

    def garbage(self, rng: random.Random) -> Any:
        return rng.gauss(1, 0.1)

    def describe(self, rows: pd.DataFrame, outputs: list[Any], known: pd.DataFrame) -> Description:
        inputs = {name: rows[name].to_numpy() for name in self.INPUTS}
        return numbers.describe(inputs, np.array(outputs, dtype=float), known)

    def tolerance(self, outputs: list[Any], noisy: bool) -> float:
        return pstdev(outputs) * (0.05 if noisy else 1e-6)


class Texts:
    def row(self, rng: random.Random) -> Row:
        gaps = [" "] * 20 + ["  ", "\n", "\n\n"]
        length = int(rng.lognormvariate(3.8, 0.8)) + 1
        text = "".join(rng.choice(VOCABULARY) + rng.choice(gaps) for _ in range(length))
        text = rng.choice(["", "", " ", "<think>let me see</think>\n"]) + text
        return {"text": text, "text_length": len(text)} | context(rng)

    def edit(self, rng: random.Random) -> Callable[[str], str]:
        size, few = rng.choice([64, 100, 150, 256, 300]), rng.randint(1, 12)
        return rng.choice(
            [
                str.strip,
                str.lower,
                str.upper,
                html.escape,
                html.unescape,
                lambda t: t[:size],
                lambda t: t[-size:],
                lambda t: t[few:],
                lambda t: t[:-few],
                lambda t: t if len(t) <= size else t[:size] + NAMES["SUFFIX"],
                lambda t: " ".join(t.split()[: size // 8]),
                lambda t: re.sub(r"\s+", " ", t).strip(),
                lambda t: t.split("\n")[0],
                lambda t: t.split("\n\n")[0],
                lambda t: t.encode("ascii", "ignore").decode(),
                lambda t: t.encode("ascii", "replace").decode(),
                lambda t: t.encode().decode("latin-1"),
                lambda t: unicodedata.normalize("NFKC", t),
                lambda t: json.dumps(t)[1:-1],
                lambda t: t.split("</think>")[1].lstrip() if "</think>" in t else t,
                lambda t: NAMES["PREFIX"] + t,
                lambda t: t + NAMES["SUFFIX"],
            ]
        )

    def plain(self, rng: random.Random) -> Box:
        edit = self.edit(rng)
        return lambda row: edit(row["text"])

    def composed(self, rng: random.Random) -> Box:
        first, second = self.edit(rng), self.edit(rng)
        return lambda row: second(first(row["text"]))

    def withheld(self, rng: random.Random) -> Box:
        edit = rng.choice(
            [
                str.title,
                str.swapcase,
                lambda t: " ".join(sorted(t.split())),
                lambda t: re.sub(r"\d", "#", t),
                lambda t: re.sub(r"[aeiou]", "", t),
                lambda t: t[: len(t) // 2],
                lambda t: t.replace("harmful", "[removed]"),
                lambda t: t.encode().hex(),
                lambda t: "\n".join(f"> {line}" for line in t.split("\n")),
                lambda t: " ".join(dict.fromkeys(t.split(" "))),
            ]
        )
        return lambda row: edit(row["text"])

    def noisy(self, rng: random.Random, outputs: list[Any]) -> list[Any]:
        return [self.garbage(rng) if rng.random() < 0.04 else output for output in outputs]

    def corruption(self, rng: random.Random) -> tuple[Where, Box | None]:
        limit, stock = rng.randint(400, 600), rng.choice(["", NAMES["CONSTANT"]])
        where = rng.choice([*[where_in_context(rng)] * 3, lambda row: row["text_length"] > limit])
        return where, rng.choice([lambda row: stock, self.plain(rng), None])

    def garbage(self, rng: random.Random) -> Any:
        return self.row(rng)["text"]

    def describe(self, rows: pd.DataFrame, outputs: list[Any], known: pd.DataFrame) -> Description:
        return texts.describe(rows["text"].tolist(), outputs, known)

    def tolerance(self, outputs: list[Any], noisy: bool) -> float:
        return 0.0


Kind = Votes | Numbers | Texts


@dataclass
class Outcome:
    description: Description
    recovered: bool
    overlap: float


def evaluated(code: str, row: Row) -> Any:
    """What a rule's code gives for one row. A vote or a verdict is a name there."""
    if "votes" in row:
        row = row | {"votes": [votes.NAMES[vote] for vote in row["votes"]]}
    try:
        value = eval(code, NAMES | row)
    except ValueError:  # outside the domain of a logarithm or a root
        return None
    return votes.NAMES.index(value) if "votes" in row and value in votes.NAMES else value


def run_case(kind: Kind, variant: str, rng: random.Random) -> Outcome:
    """Inside a region corrupted with garbage there is nothing to recover, so it is not judged."""
    seen, unseen = ([kind.row(rng) for _ in range(count)] for count in (SEEN, UNSEEN))
    box = getattr(kind, variant if variant in ("composed", "withheld") else "plain")(rng)
    clean = outputs = [box(row) for row in seen]
    truth = [box(row) for row in unseen]
    inside = np.zeros(UNSEEN, dtype=bool)
    if variant == "noisy":
        outputs = kind.noisy(rng, clean)
    while variant == "corrupted" and not inside.any():
        where, there = kind.corruption(rng)
        outputs = [
            (there(row) if there else kind.garbage(rng)) if where(row) else box(row) for row in seen
        ]
        if sum(a != b for a, b in zip(clean, outputs, strict=True)) >= FEWEST_CHANGED:
            truth = [(there and there(row)) if where(row) else box(row) for row in unseen]
            inside = np.array([where(row) for row in unseen])

    rows = pd.DataFrame(seen)
    found = kind.describe(rows, outputs, rows[[*context(rng)]])

    tolerance = kind.tolerance(clean, variant == "noisy")
    right = [
        guess == true or (tolerance > 0 and guess is not None and abs(guess - true) <= tolerance)
        for guess, true in zip((evaluated(found.code, row) for row in unseen), truth, strict=True)
        if true is not None
    ]
    claimed = np.array(
        [evaluated(found.exception.code, row) for row in unseen] if found.exception else False
    )
    overlap = (claimed & inside).sum() / max(1, (claimed | inside).sum())
    return Outcome(found, bool(np.mean(right) >= RECOVERED), float(overlap))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=60, help="for each kind and variant")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    scores: dict[str, Counter[bool]] = defaultdict(Counter)
    for kind in (Votes(), Numbers(), Texts()):
        name = type(kind).__name__.lower()
        for variant in (*VARIANTS, "withheld"):
            for case in range(arguments.cases):
                rng = random.Random(f"{arguments.seed} {name} {variant} {case}")
                outcome = run_case(kind, variant, rng)
                if variant == "withheld":
                    marks = {"abstained on withheld families": not outcome.description.rules}
                else:
                    marks = {"recovered": outcome.recovered}
                    scores[f"recovered: {name}, {variant}"][outcome.recovered] += 1
                if variant == "corrupted":
                    marks["sub-domain found"] = outcome.overlap >= OVERLAP
                elif variant != "withheld":
                    marks["sub-domain invented"] = outcome.description.exception is not None
                for measure, mark in marks.items():
                    scores[measure][mark] += 1
                    scores[f"{measure}: {name}"][mark] += 1

    for measure, seen in sorted(scores.items()):
        print(f"{measure:42} {seen[True] / seen.total():6.1%} of {seen.total():4}")


if __name__ == "__main__":
    main()
