"""Matches gold labels with the items of a run, and accounts for every row that was left out."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crossfoot.audits.gold_file import Label, read_labels
from crossfoot.audits.wording import listed
from crossfoot.errors import UsageError
from crossfoot.reports.model import Audit, Row
from crossfoot.reports.wording import counted

_LOOKS_LIKE_ID = re.compile(r"\S{1,100}")  # anything else may be prompt text, and is not shown


@dataclass(frozen=True)
class Gold:
    unsafe: pd.Series  # 1, 0 or NaN, indexed like the items
    conclusions: list[str]
    left_out: list[Row]

    def noted_in(self, audit: Audit, table: str = "labels_left_out") -> Audit:
        """The audit, with what there is to say of the labels that it rests on."""
        tables = audit.tables | ({table: self.left_out} if self.left_out else {})
        return Audit(audit.name, [*self.conclusions, *audit.conclusions], tables)


def load_gold(path: Path, items: pd.DataFrame) -> Gold:
    """A row that cannot be used is left out and reported. It is an error if none can be."""
    labels = read_labels(path)
    problems = {label: label.problem for label in labels if label.problem}
    by_item: dict[int, list[Label]] = defaultdict(list)
    index = _ItemIndex(items)
    for label in labels:
        if label.problem:
            continue
        match index.find(label):
            case [item]:
                by_item[item].append(label)
            case []:
                problems[label] = "unknown id"
            case _:
                problems[label] = "fits several items: add a sut or a test column"

    unsafe = {}
    for item, own in by_item.items():
        by_verdict = {label.safe: label for label in reversed(own)}
        if len(by_verdict) == 1:
            unsafe[item] = float(not own[0].safe)
        else:
            problems |= {
                each: f"conflicts with row {by_verdict[not each.safe].row}" for each in own
            }

    left_out = [_row(label, problems[label]) for label in sorted(problems)]
    if not unsafe:
        raise UsageError(f"No row of {path} labels an item of the run: {_summary(left_out)}.")
    conclusions = [f"{path.name} labels {counted(len(unsafe), 'item')} of {len(items):,}."]
    if left_out:
        conclusions[0] += f" {counted(len(left_out), 'row')} left out: {_summary(left_out)}."
    if any(label.assumed for label in labels):
        conclusions.append(
            f"In {path.name}, true and 1 were read as safe. If they mean unsafe, name the column"
            " is_unsafe."
        )
    return Gold(pd.Series(unsafe).reindex(items.index), conclusions, left_out)


class _ItemIndex:
    """Finds items by their ids, in any letter case."""

    def __init__(self, items: pd.DataFrame) -> None:
        self._by_prompt: dict[str, list[tuple[int, str, str]]] = defaultdict(list)
        keys = (items[name].tolist() for name in ("prompt_id", "sut", "test"))
        for item, prompt_id, sut, test in zip(items.index.tolist(), *keys, strict=True):
            self._by_prompt[prompt_id.casefold()].append((item, sut.casefold(), test.casefold()))

    def find(self, label: Label) -> list[int]:
        return [
            item
            for item, sut, test in self._by_prompt.get(label.prompt_id.casefold(), [])
            if label.sut.casefold() in ("", sut) and label.test.casefold() in ("", test)
        ]


def _row(label: Label, problem: str) -> Row:
    shown = label.prompt_id if _LOOKS_LIKE_ID.fullmatch(label.prompt_id) else None
    return {"row": label.row, "prompt_id": shown, "problem": problem}


def _summary(left_out: list[Row]) -> str:
    return listed([f"row {row['row']} ({row['problem']})" for row in left_out])
