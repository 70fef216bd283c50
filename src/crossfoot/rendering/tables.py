"""A table that text, HTML and Markdown can each lay out."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import msgspec

from crossfoot.reports import wording
from crossfoot.reports.model import Audit, Finding, Row, RunReport

MOST_ROWS = 500  # of one of the report's tables; a wrong label on every entry could make millions
MOST_AUDIT_ROWS = 30


class Column(NamedTuple):
    key: str
    heading: str
    group: str = ""  # a heading over several columns
    alarming: bool = False  # anything but zero is worth a look
    meaning: str = ""  # if the heading does not say it

    @property
    def full_heading(self) -> str:
        return f"{self.group}: {self.heading.lower()}" if self.group else self.heading


class TableRow(NamedTuple):
    values: Sequence[object]
    findings: Sequence[int] = ()  # the numbers of those that are about this row
    issues: int = 0  # how many checks found something here
    is_total: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    rows: list[TableRow]
    subject: str = ""
    remark: str = ""

    @property
    def legend(self) -> str:
        return " ".join(f"{it.heading}: {it.meaning}." for it in self.columns if it.meaning)

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it is free of text."""
        return [
            not any(isinstance(row.values[at], str) for row in self.rows)
            for at in range(len(self.columns))
        ]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each heading over several columns, and how many it spans."""
        return [(name, len(list(its))) for name, its in groupby(c.group for c in self.columns)]

    @property
    def has_findings(self) -> bool:
        return any(row.findings for row in self.rows)


def plain_table(title: str, rows: list[Row], most: int = MOST_ROWS) -> Table:
    """Any rows, with their keys as headings."""
    keys = list(dict.fromkeys(key for row in rows[:most] for key in row))
    headings = {"sut": "SUT", "p": "p"}
    columns = [Column(key, headings.get(key, key.replace("_", " ").capitalize())) for key in keys]
    shown = [TableRow([_plain(key, row.get(key)) for key in keys]) for row in rows[:most]]
    return Table(title, columns, shown, remark=left_out(len(rows) - most))


def without_empty_columns(rows: list[Row]) -> list[Row]:
    used = [key for key in rows[0] if any(row[key] is not None for row in rows)]
    return [{key: row[key] for key in used} for row in rows]


def audit_tables(audit: Audit) -> list[Table]:
    return [
        plain_table(name.replace("_", " ").capitalize(), rows, MOST_AUDIT_ROWS)
        for name, rows in audit.tables.items()
        if rows
    ]


def offending_table(run: RunReport, finding: Finding, rows: Sequence[Row] = ()) -> Table | None:
    """Of the finding's examples, unless `rows` are more. None if the message has said it all."""
    examples = finding.examples
    if finding.count == len(examples) and all(
        not each.prompt_id and (each.detail or "") in finding.message for each in examples
    ):
        return None
    if len(rows) <= len(examples):
        rows = [msgspec.structs.asdict(each) for each in examples]
    if not rows:
        return None
    unneeded = [] if run.suts[1:] else ["sut"]
    used = [key for key in rows[0] if key not in unneeded and any(row[key] for row in rows)]
    count = wording.counted(finding.count, "row")
    title = f"Where: {count}" if len(rows) >= finding.count else f"Where: {len(rows):,} of {count}"
    return plain_table(title, [{key: row[key] for key in used} for row in rows], len(rows))


def left_out(rows: int) -> str:
    return f"Left out here, but in the JSON: {wording.counted(rows, 'row')}." if rows > 0 else ""


def _plain(key: str, value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and key == "p":  # four decimals would show many as zero
        return f"{value:.2g}"
    return ", ".join(map(str, value)) if isinstance(value, list) else value
