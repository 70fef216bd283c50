"""The board of `crossfoot status`, in each format."""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from crossfoot.rendering import markdown, pages, tables
from crossfoot.reports.board import STATES, Board, Subject
from crossfoot.reports.plain import cell, printable, table, wrapped
from crossfoot.reports.wording import counted

_TONES = {"ready": "pass", "review": "warning", "blocked": "error", "missing": "note"}
_COUNTED = {"ready": "ready", "review": "to review", "blocked": "blocked", "missing": "missing"}
_HEADINGS = ("State", "SUT", "Score", "Grade", "Reason")
_NOISE = {True: "beyond noise", False: "within noise", None: "not tested"}


class Section(NamedTuple):
    benchmark: str
    rows: list[Subject]
    differences: list[str]


def render(board: Board, format: str, base: str = "", index: str | None = None) -> str:
    """`base` is the address of the store's root, and `index` that of the page of all runs."""
    if format == "json":
        return msgspec.json.format(msgspec.json.encode(board)).decode() + "\n"
    if format == "html":
        return pages.fill(
            "board.html",
            board=board,
            sections=_sections(board),
            answer=_answer(board),
            tones=_TONES,
            index=index,
            link=lambda row: base + quote(row.report),
        )
    if format == "markdown":
        return markdown.joined(_markdown(board))
    return "".join(f"{line}\n" for line in _text(board))


def _answer(board: Board) -> tuple[str, str]:
    """Whether to publish, and the counts."""
    if not board.rows:
        return "Nothing to publish", "No run is stored. `crossfoot run` stores one."
    states = Counter(row.state for row in board.rows)
    counts = ", ".join(f"{states[each]:,} {_COUNTED[each]}" for each in STATES if states[each])
    whole = f"Release {board.release} is" if board.release else "The scores are"
    answer = f"{whole} {'' if board.ready else 'not '}ready"
    return answer, f"{counted(len(board.rows), 'subject')}: {counts}."


def _sections(board: Board) -> list[Section]:
    sections = {row.benchmark: Section(row.benchmark, [], []) for row in board.rows}
    for row in board.rows:
        sections[row.benchmark].rows.append(row)
    for each in board.differences:
        where = f" on {each.hazard}" if each.hazard else ""
        lead = f"leads {each.lower} by {cell(each.difference)}" if each.difference else ""
        said = f"{each.higher} {lead or f'equals {each.lower}'}{where}"
        sections[each.benchmark].differences.append(f"{said}: {_NOISE[each.beyond_noise]}.")
    return list(sections.values())


def _text(board: Board) -> Iterator[str]:
    for benchmark, rows, differences in _sections(board):
        yield printable(benchmark)
        cells = [[row.state, row.sut, row.score, row.grade or "-", row.reason] for row in rows]
        yield from table(_HEADINGS, cells, width=sys.maxsize)
        yield from (f"  {printable(difference)}" for difference in differences)
        yield ""
    for warning in board.warnings:
        yield from wrapped(warning, "Warning: ", 2)
    yield printable(". ".join(_answer(board)))


def _markdown(board: Board) -> Iterator[str]:
    answer, counts = map(markdown.escaped, _answer(board))
    yield from (f"# {answer}", counts)
    yield from (f"**Warning:** {markdown.escaped(warning)}" for warning in board.warnings)
    for benchmark, rows, differences in _sections(board):
        yield f"## {markdown.escaped(benchmark)}"
        cells = [{name.lower(): getattr(row, name.lower()) for name in _HEADINGS} for row in rows]
        yield markdown.table(tables.plain_table(benchmark, cells, len(cells)))
        yield markdown.bullets(differences)
