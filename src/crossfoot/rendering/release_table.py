"""A release's table of models by benchmarks, and its four formats."""

import csv
import io
import re
from typing import Any

import msgspec

from crossfoot.rendering import markdown
from crossfoot.reports.board import State, Subject
from crossfoot.reports.comparison import Value, is_hash, shown
from crossfoot.reports.model import FORMAT_VERSION
from crossfoot.reports.plain import printable, spreadsheet_text

FILE_NAMES = {
    "markdown": "table.md",
    "csv": "table.csv",
    "latex": "table.tex",
    "json": "table.json",
}

_MOST_REASONS = 10
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu pi rho sigma tau phi psi omega"
)
_LATEX_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # or a row's first name is an argument of \\
    | {sign: f"$\\{name}$" for sign, name in zip("αβγδεζηθκλμπρστφψω", _GREEK.split(), strict=True)}
    | {"Δ": r"$\Delta$", "±": r"$\pm$", "≤": r"$\leq$", "≥": r"$\geq$"}
    | {
        "`": r"\textasciigrave{}",
        '"': r'\texttt{"}',
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


class ReleaseCell(msgspec.Struct, frozen=True, kw_only=True):
    """One model's score in one column. A cell that is not ready has no figures."""

    state: State
    reason: str
    score: float | None = None
    stderr: float | None = None
    spread: float | None = None  # the standard deviation of its repeats
    repeats: list[float] = []  # the scores that `score` is the mean of, if there are several
    grade: str | None = None
    footnotes: list[int] = []  # numbered from 1
    subjects: list[Subject] = []  # the rows of the board that it is made from

    @property
    def text(self) -> str:
        """Returns what a reader sees: the score with its grade or spread, or else the state."""
        if self.state != "ready":
            return self.state
        score = "" if self.score is None else figure(self.score)
        if self.spread is not None:
            score += f" ± {figure(self.spread)}"
        grade = f"grade {self.grade}" if self.grade and self.grade.isdigit() else self.grade
        return f"{grade} ({score})" if grade and score else grade or score or "no overall score"


class ReleaseTableColumn(msgspec.Struct, frozen=True, kw_only=True):
    label: str
    benchmark: str
    harness: str | None = None
    metric: str | None = None
    repeats: int = 1
    tasks: list[str] = []  # of a group
    protocol: dict[str, Value] = {}  # the settings that all its ready cells share
    task_protocols: dict[str, dict[str, Value]] = {}  # what else each task of a group has
    footnotes: list[int] = []

    @property
    def summary(self) -> str:
        """Says how the column was measured, for a reader who would repeat it."""
        what = f"{self.benchmark} in {self.harness}" if self.harness else self.benchmark
        facts = [
            f"{what}, a group of {len(self.tasks):,} tasks" if self.tasks else what,
            *([f"metric {self.metric}"] if self.metric else []),
            *([f"mean ± standard deviation of {self.repeats} seeds"] if self.repeats > 1 else []),
            *(f"{name} = {shown(it)}" for name, it in self.protocol.items() if not is_hash(it)),
        ]
        hashed = ", ".join(name for name, value in self.protocol.items() if is_hash(value))
        return "; ".join(facts) + (f". The same for every model: {hashed}." if hashed else ".")


class ReleaseTableRow(msgspec.Struct, frozen=True, kw_only=True):
    label: str
    model: str
    checkpoint: dict[str, Value] = {}  # the settings that tell it from its namesakes
    cells: list[ReleaseCell]  # in the order of the columns


class ReleaseTable(msgspec.Struct, frozen=True, kw_only=True):
    release: str
    columns: list[ReleaseTableColumn]
    rows: list[ReleaseTableRow]
    footnotes: list[str] = []

    @property
    def ready(self) -> bool:
        return all(cell.state == "ready" for row in self.rows for cell in row.cells)

    @property
    def remarks(self) -> list[tuple[str, str]]:
        """Gives each column's label and protocol, and the model behind each labelled row."""
        rows = [
            (row.label, "; ".join([row.model, *(f"{k} = {shown(v)}" for k, v in its)]) + ".")
            for row in self.rows
            if (its := row.checkpoint.items()) or row.label != row.model
        ]
        return [*((column.label, column.summary) for column in self.columns), *rows]


def figure(number: float) -> str:
    """Writes a score with four decimals, or with four digits if those would hide it."""
    return f"{number:.3e}" if 0 < abs(number) < 0.0001 else f"{number:.4f}"


def render(table: ReleaseTable, format: str) -> str:
    return {"markdown": _markdown, "csv": _csv, "latex": _latex, "json": _json}[format](table)


def unready_lines(table: ReleaseTable) -> list[str]:
    """Says why the first few cells that are not ready are not."""
    lines = [
        printable(f"{row.label} on {column.label} is not ready ({cell.state}): {cell.reason}")
        for row in table.rows
        for column, cell in zip(table.columns, row.cells, strict=True)
        if cell.state != "ready"
    ]
    if lines[_MOST_REASONS:]:
        rest = (
            f"{len(lines) - _MOST_REASONS:,} more cells are not ready. `crossfoot status` has all."
        )
        lines[_MOST_REASONS:] = [rest]
    return lines


def _markdown(table: ReleaseTable) -> str:
    def line(texts: list[str]) -> str:
        return f"| {' | '.join(texts)} |"

    def marked(text: str, footnotes: list[int]) -> str:
        marks = f"<sup>{','.join(map(str, footnotes))}</sup>" if footnotes else ""
        return markdown.escaped(text) + marks

    lines = [
        line(["Model", *(marked(each.label, each.footnotes) for each in table.columns)]),
        line([":--", *("--:" for _ in table.columns)]),
        *(
            line([marked(row.label, []), *(marked(it.text, it.footnotes) for it in row.cells)])
            for row in table.rows
        ),
    ]
    notes = [f"{at}. {markdown.escaped(text)}" for at, text in enumerate(table.footnotes, 1)]
    remarks = [
        f"- **{markdown.escaped(label.strip())}**: {markdown.escaped(text)}"
        for label, text in table.remarks
    ]
    blocks = lines, notes, remarks
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _csv(table: ReleaseTable) -> str:
    def plain(cell: ReleaseCell) -> str | float:
        return spreadsheet_text(cell.text) if cell.score is None else cell.score

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["model", *(spreadsheet_text(each.label) for each in table.columns)])
    writer.writerows([spreadsheet_text(row.label), *map(plain, row.cells)] for row in table.rows)
    return text.getvalue()


def _latex(table: ReleaseTable) -> str:
    """Writes a `table` environment that needs no package."""

    def line(texts: list[str]) -> str:
        return " & ".join(texts) + r" \\"

    def marked(text: str, footnotes: list[int]) -> str:
        escaped = re.sub(r"\s+", " ", text).translate(_LATEX_ESCAPES)
        escaped = re.sub("-(?=-)", "-{}", escaped)  # or two hyphens become a dash
        return escaped + (f"$^{{{','.join(map(str, footnotes))}}}$" if footnotes else "")

    notes = [
        *(marked("", [at]) + marked(text, []) for at, text in enumerate(table.footnotes, 1)),
        *(rf"\textbf{{{marked(name, [])}}}: {marked(text, [])}" for name, text in table.remarks),
    ]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
        r"\hline",
        line(["Model", *(marked(each.label, each.footnotes) for each in table.columns)]),
        r"\hline",
        *(
            line([marked(row.label, []), *(marked(it.text, it.footnotes) for it in row.cells)])
            for row in table.rows
        ),
        r"\hline",
        r"\end{tabular}",
        r"\par\smallskip\footnotesize\raggedright",
        *(rf"{note}\par" for note in notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _json(table: ReleaseTable) -> str:
    """Leaves out the rows of the board, which hold local paths."""

    def cell(column: ReleaseTableColumn, its: ReleaseCell) -> dict[str, Any]:
        fields = msgspec.structs.asdict(its)
        return {"column": column.label} | {k: v for k, v in fields.items() if k != "subjects"}

    rows = [
        msgspec.structs.asdict(row) | {"cells": list(map(cell, table.columns, row.cells))}
        for row in table.rows
    ]
    heading = {"format_version": FORMAT_VERSION, "ready": table.ready}
    whole = heading | msgspec.structs.asdict(table) | {"rows": rows}
    return msgspec.json.format(msgspec.json.encode(whole)).decode() + "\n"
