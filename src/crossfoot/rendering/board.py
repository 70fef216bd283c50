"""The board of `crossfoot status`, in each format, and the index of an export."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec

from crossfoot.rendering import facts, html, layout, markdown, tables
from crossfoot.rendering.facts import Banner
from crossfoot.rendering.release_table import ReleaseTable
from crossfoot.reports import wording
from crossfoot.reports.board import Board, Difference, Running, Subject
from crossfoot.reports.model import Decision, Row, RunReport
from crossfoot.reports.plain import cell, printable, table, wrapped
from crossfoot.reports.wording import counted, many_tasks

MOST_BENCHMARKS = 3  # of one run, with a section each. More share one
MOST_DIFFERENCES = 6  # under one title. Of more, only those beyond noise are listed

_NOISE = {True: "beyond noise", False: "within noise", None: "not tested"}


@dataclass
class BoardSection:
    """One benchmark, or the many tasks that a run holds."""

    title: str
    lines: list[list[Subject]]  # the subjects on a line have one model, run, state and reason
    has_many: bool

    @cached_property
    def shows_columns(self) -> bool:
        """Says whether a release has one of these tasks in several columns."""
        places = {(row.benchmark, row.column) for line in self.lines for row in line}
        return len(places) > len({benchmark for benchmark, _ in places})

    @property
    def cells(self) -> list[Row]:
        """Returns the cells of each line."""
        rows = [
            {
                "State": first.state,
                "Model": layout.model_name(first),
                "Column": _columns([first, *more]) if self.shows_columns else None,
                "Tasks": _tasks([first, *more]) if self.has_many else None,
                "Metric": None if more else first.metric,
                "Score": None if more else first.score,
                "Grade": None if more else first.grade,
                "Reason": first.reason,
            }
            for first, *more in self.lines
        ]
        return tables.without_empty_columns(rows)


def render(board: Board, format: str, base: str = "") -> str:
    """Renders the board. `base` is the address of the store's root, for links to the reports."""
    if format == "json":
        return msgspec.json.format(msgspec.json.encode(board)).decode() + "\n"
    if format == "html":
        return html.fill(
            "board.html",
            board=board,
            base=base,
            banner=banner(board),
            summary=_summary(board),
            sections=_sections(board),
            differences=_differences(board),
        )
    if format == "markdown":
        return markdown.joined(_markdown(board))
    return "".join(f"{line}\n" for line in _text(board))


def export_index(
    release: ReleaseTable | None,
    board: Board,
    reports: Mapping[str, RunReport],
    exported: str,
    files: Sequence[str],
) -> str:
    """Renders an export's first page. `reports` are by link, and `files` are all its paths."""
    accepted = [
        (link, run, finding, settlement)
        for link, run in reports.items()
        for finding in run.findings
        if (settlement := wording.settlement(run, finding))
    ]
    listed = {settlement for *_, settlement in accepted}
    other_decisions = defaultdict(list)  # on what no report holds
    for row in board.rows:
        for decision in row.decisions:
            if (settlement := wording.acceptance(decision)) not in listed:
                other_decisions[_what_was_accepted(decision), settlement].append(row)
    bands = (it for run in reports.values() for row in run.tables.benchmark for it in row["bands"])
    return html.fill(
        "export.html",
        other_decisions=other_decisions,
        grades={band["grade"]: band["name"] for band in bands if band.get("name")},
        table=release,
        board=board,
        reports=reports,
        accepted=accepted,
        exported=exported,
        files=sorted(files),
        facts=facts,
    )


def _what_was_accepted(decision: Decision) -> str:
    if not decision.findings:
        return "A later run left no result, so an earlier one is shown."
    checks = ", ".join(each.check for each in decision.findings)
    return f"There was a doubt that the run's own report does not show ({checks})."


def banner(board: Board) -> Banner:
    """Says whether the board's scores can go out."""
    if not board.rows:
        return Banner("note", "Empty", "Nothing to publish")
    whole = f"Release {board.release} is" if board.release else "The scores are"
    headline = f"{whole} {'ready' if board.ready else 'not ready'}"
    return Banner(*layout.BADGES[layout.worst(board.rows)], headline)


def _summary(board: Board) -> str:
    if not board.rows:
        return "No run is stored. `crossfoot run` stores one."
    return layout.counts(board.rows)


def _tasks(line: list[Subject]) -> str:
    return counted(len(line), "task") if line[MOST_BENCHMARKS:] else _names(line)


def _columns(line: list[Subject]) -> str:
    return wording.listed(each.column or "" for each in line)


def _names(line: list[Subject]) -> str:
    return ", ".join(each.benchmark for each in line)


def _sections(board: Board) -> list[BoardSection]:
    family, rows = _families(board), defaultdict(list)
    for row in board.rows:
        rows[family[row.benchmark]].append(row)
    place = {sut: at for at, sut in enumerate(dict.fromkeys(row.sut for row in board.rows))}
    return [
        BoardSection(
            _title(tasks),
            sorted(layout.alike(its), key=lambda line: place[line[0].sut]),
            len(tasks) > 1,
        )
        for tasks, its in rows.items()
    ]


def _families(board: Board) -> dict[str, tuple[str, ...]]:
    """Maps each benchmark to those that share its section. The largest run has first choice."""
    of_run: dict[str, dict[str, None]] = defaultdict(dict)
    for row in board.rows:
        of_run[row.report or ""][row.benchmark] = None
    never_run = of_run.pop("", {})
    family: dict[str, tuple[str, ...]] = {}
    for benchmarks in [*sorted(of_run.values(), key=len, reverse=True), never_run]:
        rest = tuple(each for each in benchmarks if each not in family)
        family |= {each: rest if rest[MOST_BENCHMARKS:] else (each,) for each in rest}
    return family


def _differences(board: Board) -> dict[str, list[str]]:
    """Words the differences between models, by column. The many tasks of one run share a title."""
    family, found = _families(board), defaultdict(list)
    for it in board.differences:
        label = it.column or it.benchmark
        found[family.get(label, (label,))].append(it)
    return {f"Differences on {_title(it)}": _sentences(its, it) for it, its in found.items()}


def _title(tasks: tuple[str, ...]) -> str:
    return many_tasks(tasks) if tasks[1:] else tasks[0]


def _sentences(found: list[Difference], tasks: tuple[str, ...]) -> list[str]:
    def said(it: Difference) -> str:
        gap = f"is {cell(it.difference)} above" if it.difference else "equals"
        where = it.hazard or (it.benchmark if tasks[1:] else None)
        return f"{it.higher} {gap} {it.lower}{f' on {where}' if where else ''}"

    shown = [it for it in found if it.beyond_noise or not found[MOST_DIFFERENCES:]]
    rest = Counter(_NOISE[it.beyond_noise] for it in found if it not in shown)
    sentences = [f"{said(it)}: {_NOISE[it.beyond_noise]}." for it in shown]
    return sentences + [f"{counted(n, 'difference')}: {noise}." for noise, n in rest.items()]


def _under_way(run: Running) -> str:
    what = wording.models_on(run.suts, wording.listed(run.benchmarks))
    progress = f", {wording.answers(run.progress)}" if run.progress else ""
    return f"{what or run.journal}{progress}. {run.problem or 'Nothing is wrong so far.'}"


def _text(board: Board) -> Iterator[str]:
    for section in _sections(board):
        cells = section.cells
        head, *rows = table(list(cells[0]), [[*row.values()] for row in cells], width=sys.maxsize)
        yield from (printable(section.title), head)
        margin = " " * head.index("Model")
        for row, line in zip(rows, section.lines, strict=True):
            yield row
            if (first := line[0]).state == "ready":
                continue
            if line[MOST_BENCHMARKS:]:
                yield from wrapped(_names(line), f"{margin}Tasks: ")
            yield from wrapped(
                first.next_step or "", f"{margin}Next: ", paths=filter(None, [first.journal])
            )
            if first.journal and first.journal not in (first.next_step or ""):
                yield margin + printable(first.journal)
        yield ""
    for title, sentences in _differences(board).items():
        yield from (printable(title), *(f"  {printable(each)}" for each in sentences), "")
    for run in board.running:
        yield from wrapped(_under_way(run), "Under way: ", 2)
    yield printable(f"{banner(board).headline}. {_summary(board)}")


def _markdown(board: Board) -> Iterator[str]:
    yield f"# {markdown.escaped(banner(board).headline)}"
    yield markdown.escaped(_summary(board))
    for section in _sections(board):
        yield f"## {markdown.escaped(section.title)}"
        cells = section.cells
        if any(line[0].next_step for line in section.lines):
            for row, line in zip(cells, section.lines, strict=True):
                row["Next step"] = line[0].next_step or ""
        yield markdown.table(tables.plain_table("", cells, len(cells)))
    for title, sentences in _differences(board).items():
        yield from (f"## {markdown.escaped(title)}", markdown.bullets(sentences))
    if board.running:
        yield from ("## Under way", markdown.bullets(map(_under_way, board.running)))
