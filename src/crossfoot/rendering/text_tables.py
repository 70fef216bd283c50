"""A run's scores and tables for a terminal."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import compress, groupby

import click

from crossfoot.rendering.run_tables import run_tables
from crossfoot.rendering.score_figure import Score, score_figures
from crossfoot.rendering.tables import Table, TableRow
from crossfoot.reports import plain
from crossfoot.reports.model import RunReport
from crossfoot.reports.wording import counted

MOST_ISSUE_ROWS = 4  # of each kind of table
MOST_TABLES = 2  # kinds that show one finding. It runs through every later stage too
MOST_TASKS = 4

_UNCUT = sys.maxsize  # a width: names that lose their middles cannot be told apart
_MARKS = {"!": "recomputes differently", "?": "could change with the lost items"}


def title(text: str) -> list[str]:
    return [click.style(line, bold=True) for line in plain.wrapped(text, indent=2)]


def scores(run: RunReport) -> Iterator[str]:
    """A line for each SUT with its grades, or for each of the first tasks with its score."""
    figures = [it for it in score_figures(run) if any(s.stated is not None for s in it.scores)]
    if run.tables.metric:
        yield from _task_scores([score for figure in figures for score in figure.scores])
        return
    used = ""
    for labels, alike in groupby(figures, lambda figure: [each.label for each in figure.scores]):
        rows = [[it.subject, *map(_graded, it.scores)] for it in alike]
        if labels[-1] == "Overall":  # it matters most, so it goes first
            labels, rows = [labels[-1], *labels[:-1]], [[r[0], r[-1], *r[1:-1]] for r in rows]
        first = 0 if figures[1:] else 1  # the title has named a lone SUT
        headings, *shown = (row[first:] for row in (["SUT", *labels], *rows))
        yield from ["", *plain.table(headings, shown, width=_UNCUT)]
        used += "".join(text[-1] for row in rows for text in row[1:])
    legend = "   ".join(f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used)
    yield from plain.wrapped(legend, "  ")


def _graded(score: Score) -> str:
    shown = score.grade or plain.cell(score.stated)
    if score.is_overall:
        shown = f"{plain.cell(score.stated)} {score.grade_name or ''}".strip()
    mark = "!" if score.is_wrong else "?" if score.could_be else ""
    return shown + mark * (score.stated is not None)


def _task_scores(scores: list[Score]) -> Iterator[str]:
    shown = scores[:MOST_TASKS]
    rows = [(it.name, it.label, it.stated, _doubt(it)) for it in shown]
    if rows:
        yield from ["", *plain.table(["Task", "Metric", "Score", ""], rows, width=_UNCUT)]
    yield from _more(len(scores) - len(shown), "score")


def _doubt(score: Score) -> str:
    if score.recomputed is not None:
        return f"recomputed: {plain.cell(score.recomputed)}"
    return f"could be {score.could_be}" if score.could_be else ""


def whole(run: RunReport) -> Iterator[str]:
    for kind in run_tables(run):
        for table in kind:
            yield from ["", *title(f"{table.title}: {table.subject}"), *lines(table)]


def rows_with_issues(run: RunReport) -> Iterator[str]:
    """Of each table, those in which most checks found something."""
    shown: Counter[int] = Counter()  # in how many kinds of table each finding has been
    for kind in run_tables(run):
        room = MOST_ISSUE_ROWS
        told = {number for number in shown if shown[number] >= MOST_TABLES}
        shown.update({number for table in kind for row in table.rows for number in row.findings})
        for table in kind:
            rows = [row for row in table.rows if not told.issuperset(row.findings)]
            rows.sort(key=lambda row: -row.issues)
            if rows and room > 0:
                yield from ["", *title(f"{table.title}: {table.subject}")]
                yield from lines(_in_brief(table, rows[:room]))
            room -= len(rows)
        yield from _more(-room, "such row")


def _in_brief(table: Table, rows: list[TableRow]) -> Table:
    """Only these rows, and no count of faults that they do not have."""
    used = [
        not column.alarming or any(row.values[at] for row in rows)
        for at, column in enumerate(table.columns)
    ]
    shown = [row._replace(values=list(compress(row.values, used))) for row in rows]
    columns = [column._replace(meaning="") for column in compress(table.columns, used)]
    return Table(table.title, columns, shown)


def lines(table: Table) -> Iterator[str]:
    alone = {name for name, span in table.groups if span == 1}  # its heading must span no more
    headings = [it.heading.rjust(len(it.group) * (it.group in alone)) for it in table.columns]
    rows = [list(row.values) for row in table.rows]
    if table.has_findings:
        headings.append("See")
        for values, row in zip(rows, table.rows, strict=True):
            values.append("".join(f"[{number}]" for number in row.findings))
    yield from plain.table(headings, rows, table.groups, _UNCUT)
    yield from plain.wrapped(f"{table.legend} {table.remark}".strip(), "  ")


def _more(number: int, noun: str) -> list[str]:
    return [f"  and {counted(number, f'more {noun}')}; --tables shows all"] if number > 0 else []
