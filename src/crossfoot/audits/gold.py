"""Matches gold labels with the items of a run, and accounts for every row that was left out."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from crossfoot.audits.gold_file import Label, read_labels
from crossfoot.audits.wording import listed
from crossfoot.errors import UsageError
from crossfoot.reports.model import Audit, Row
from crossfoot.reports.wording import counted

_LOOKS_LIKE_ID = re.compile(r"\S{1,100}")  # anything else may be prompt text, and is not shown


class Gold(NamedTuple):
    unsafe: pd.Series  # 1, 0 or NaN, indexed like the items
    conclusions: list[str]
    left_out: list[Row]

    def note_in(self, audit: Audit, table: str = "labels_left_out") -> None:
        """Adds what there is to say of the labels that the audit rests on."""
        audit.conclusions.extend(self.conclusions)
        if self.left_out:
            audit.tables[table] = self.left_out


def load_gold(path: Path, items: pd.DataFrame) -> Gold:
    """A row that cannot be used is left out and reported. It is an error if none can be."""
    labels = read_labels(path)
    problems = {label: label.problem for label in labels if label.problem}
    by_item: dict[int, list[Label]] = defaultdict(list)
    by_prompt = defaultdict(list)
    for item, *ids in items[["prompt_id", "sut", "test"]].itertuples():
        prompt_id, sut, test = map(str.casefold, ids)
        by_prompt[prompt_id].append((item, sut, test))
    for label in (each for each in labels if not each.problem):
        match [
            item
            for item, sut, test in by_prompt[label.prompt_id.casefold()]
            if label.sut.casefold() in ("", sut) and label.test.casefold() in ("", test)
        ]:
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


def _row(label: Label, problem: str) -> Row:
    shown = label.prompt_id if _LOOKS_LIKE_ID.fullmatch(label.prompt_id) else None
    return {"row": label.row, "prompt_id": shown, "problem": problem}


def _summary(left_out: list[Row]) -> str:
    return listed([f"row {row['row']} ({row['problem']})" for row in left_out])
