"""The report for a terminal. It has colour codes, which `click.echo` removes in a pipe."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import compress, groupby

import click
from msgspec.structs import replace

from crossfoot.rendering import facts
from crossfoot.rendering.figures import ScoreRow, score_figures, task_scores
from crossfoot.rendering.tables import (
    ANSWER_FAULTS,
    ReportTable,
    TableRow,
    has_grades,
    main_scores,
    run_tables,
    score_range,
)
from crossfoot.reports import plain, wording
from crossfoot.reports.model import Finding, Report, Row, RunReport
from crossfoot.reports.plain import WIDTH, printable, wrapped

_COLOURS = {"pass": "green", "warning": "yellow", "error": "red", "note": "blue"}
_INDENT = " " * 4
_HEALTHY_LINES = 15
_SHORT_DIGEST = 12  # hex digits
_MOST_FILES = 2  # of one role
_BEST_FIRST = ("pass", "warning", "error")


def render(report: Report, whole: bool = False) -> str:
    """Renders a report, the verdict last. `whole` adds every table, note, file and audit."""
    if len(report.runs) == 1:
        lines = _run(report.runs[0], whole)
    elif whole:
        lines = [line for run in report.runs for line in (*_run(run, whole), "")]
    else:
        lines = list(_listed(report))
    if len(report.runs) != 1:
        tone, word, counts = facts.banner_of_all(report)
        lines.append(f"{_word(tone, word.upper())}  {counts}.")
    return "\n".join([*lines, ""])


def _run(run: RunReport, whole: bool) -> list[str]:
    lines = [click.style(printable(facts.subject(run)), bold=True), *_facts(run, whole)]
    lines += [*_findings(run, with_notes=whole), *_scores(run)]
    verdict = list(_verdict(run))
    if whole:
        lines += [*_audits(run), *_all_tables(run), *_skipped(run)]
    else:
        lines += _rows_with_issues(run)
        lines += _notes(run, room=_HEALTHY_LINES - len(lines) - len(verdict) - 1)
    return [*lines, *verdict]


def _verdict(run: RunReport) -> Iterator[str]:
    """Yields the verdict. It repeats the first problem, which may have scrolled away."""
    problem, counts = printable(wording.first_problem(run)), wording.counts(run)
    yield ""
    yield from wrapped(facts.TRIAL if run.trial else "")
    yield from wrapped(counts if problem else "")
    tone, word, meaning = facts.banner(run)
    yield f"{_word(tone, word.upper())}  {printable(meaning)} {problem or counts}"


def _notes(run: RunReport, room: int) -> list[str]:
    """Returns a line for each note, as far as there is room."""
    notes = [each for each in run.findings if not (each.needs_decision or each.waived)]
    lead = f"{_word('note', 'note')}  "
    shown = notes if len(notes) <= max(room, 1) else notes[: max(room - 1, 0)]
    lines = [_heading(lead, note) for note in shown]
    if rest := len(notes) - len(shown):
        lines.append(f"{lead}--tables shows {rest} {'more' if shown else 'notes'}.")
    return ["", *lines] if lines else []


def _listed(report: Report) -> Iterator[str]:
    """Yields a line for each run, and its problems. The worst come last, next to the total."""
    for run in sorted(report.runs, key=lambda run: _BEST_FIRST.index(run.verdict)):
        findings = list(_findings(run, with_notes=False))
        tone, word, _ = facts.banner(run)
        lack = "" if findings else facts.problem(run)
        said = printable("  ".join(filter(None, [run.journal, ", ".join(run.suts), lack])))
        if findings:
            yield ""
        yield f"{_word(tone, word.upper().ljust(7))}  {said}"
        yield from findings[1:]
    yield ""


def _word(level: str, text: str | None = None) -> str:
    return click.style(text or level.upper(), fg=_COLOURS[level], bold=True)


def _facts(run: RunReport, whole: bool) -> Iterator[str]:
    yield from wrapped(" ".join(f"{name}: {it}." for name, it in facts.facts(run).items()), "  ")
    files = facts.files(run)
    width = max(len(file.role) for file in files)
    for role, group in groupby(files, lambda file: file.role):
        its = list(group)
        if its[_MOST_FILES:] and not whole:
            yield f"  {role:<{width}}  {len(its):,} files; --tables gives the SHA-256 of each"
            continue
        for _, path, sha256 in its:
            digest = f"sha256:{sha256[: None if whole else _SHORT_DIGEST]}  " if sha256 else ""
            yield f"  {role:<{width}}  {digest}{printable(path)}"


def _findings(run: RunReport, with_notes: bool) -> Iterator[str]:
    for check in run.crashed:
        yield from ["", f"{_word('error', 'crashed')}  {printable(check.id)}"]
        yield from _paragraph(run, f"{wording.crash(check)} {wording.AFTER_CRASH}")
    for number, finding in enumerate(run.findings, 1):
        if with_notes or finding.needs_decision or finding.waived:
            severity = _word(finding.severity, "waived" if finding.waived else finding.severity)
            yield from ["", _heading(f"[{number}] {severity}  ", finding)]
            yield from _finding(run, finding)


def _heading(lead: str, finding: Finding) -> str:
    """Returns a finding's problem, with its check's id at the right margin."""
    line = lead + click.style(printable(wording.heading(finding)), bold=finding.needs_decision)
    room = WIDTH - 2 - len(click.unstyle(line))
    check = click.style(printable(finding.check).rjust(room), dim=True)
    return f"{line}  {check}" if finding.problem else line


def _finding(run: RunReport, finding: Finding) -> Iterator[str]:
    said = finding.message, wording.grade_risk(finding), finding.analysis
    yield from _paragraph(run, " ".join(filter(None, said)))
    if finding.consequences:
        explained = ", ".join(f"{each.check} ({each.count:,})" for each in finding.consequences)
        yield from _paragraph(run, explained, "It explains: ")
    if settlement := wording.settlement(run, finding):
        yield from _paragraph(run, settlement)
    elif finding.needs_decision:
        yield from _paragraph(run, wording.advice(run, finding), "Next: ")
        if command := wording.see(run, finding):
            yield f"{_INDENT}See:  {printable(command)}"


def _paragraph(run: RunReport, text: str, label: str = "") -> list[str]:
    paths = [run.journal, *(file.path for file in facts.files(run))]
    return wrapped(text, _INDENT + label, paths=paths)


def _audits(run: RunReport) -> Iterator[str]:
    for audit in run.audits:
        yield from ["", *title(f"Audit: {audit.name}")]
        yield from (line for each in audit.conclusions for line in wrapped(each, "  ", 4))


def _skipped(run: RunReport) -> Iterator[str]:
    if reasons := wording.skipped(run):
        yield from ["", *title("Skipped")]
    for reason, checks in reasons.items():
        named = ", ".join(checks) if len(checks) < 10 else wording.counted(len(checks), "check")
        yield from wrapped(f"{named}: {reason}.", "  ", 4)


# Scores and tables.

MOST_ISSUE_ROWS = 4  # of each kind of table
MOST_TABLES = 2  # kinds of table that show one finding, which also marks every later stage
MOST_TASKS = 4
MOST_MARKED_TASKS = 12  # that a finding is about

_UNCUT = sys.maxsize  # a width: names that lose their middles cannot be told apart
_MARKS = {
    "!": "recomputes differently",
    "?": "could change with the items that have no sure verdict",
}


def title(text: str) -> list[str]:
    return [click.style(line, bold=True) for line in wrapped(text, indent=2)]


def _scores(run: RunReport) -> Iterator[str]:
    """Yields a line for each model with its grades, or for each of the first tasks."""
    if not has_grades(run.harness):
        yield from _task_scores(task_scores(run))
        return
    figures = [it for it in score_figures(run) if any(s.stated is not None for s in it.scores)]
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
    yield from wrapped(legend, "  ")


def _graded(score: ScoreRow) -> str:
    shown = score.grade or plain.cell(score.stated)
    if score.is_overall:
        shown = f"{plain.cell(score.stated)} {score.grade_name or ''}".strip()
    mark = "!" if score.is_wrong else "?" if score.could_be else ""
    return shown if score.stated is None else shown + mark


def _task_scores(scores: list[ScoreRow]) -> Iterator[str]:
    """Yields the largest group's score, then those that findings are about, then the others."""
    if all(it.stated is None for it in scores):
        return
    lead = scores[:1] if scores[0].is_overall else []
    ranked = lead + sorted(scores[len(lead) :], key=lambda it: not it.findings)
    marked = sum(bool(it.findings) for it in ranked[len(lead) :])
    shown = ranked[: max(MOST_TASKS, len(lead) + min(marked, MOST_MARKED_TASKS))]
    rows = [(it.name, it.label, it.stated, _doubt(it)) for it in shown]
    yield from ["", *plain.table(["Task", "Metric", "Score", ""], rows, width=_UNCUT)]
    unshown = sum(bool(it.findings) for it in ranked[len(shown) :])
    yield from _more(
        len(scores) - len(shown), "score", f", {unshown:,} with findings" if unshown else ""
    )


def _doubt(score: ScoreRow) -> str:
    numbers = "".join(f"[{number}]" for number in score.findings)
    if score.recomputed is not None:
        return f"{numbers} recomputed: {plain.cell(score.recomputed)}".strip()
    return f"{numbers} could be {score.could_be}".strip() if score.could_be else numbers


def _all_tables(run: RunReport) -> Iterator[str]:
    for kind in run_tables(run):
        for table in kind:
            yield from ["", *title(f"{table.title}: {table.subject}"), *table_lines(table)]


def _rows_with_issues(run: RunReport) -> Iterator[str]:
    """Yields the rows of each table in which most checks found something."""
    shown: Counter[int] = Counter()  # in how many kinds of table each finding has been
    for kind in run_tables(_without_plain_rows(run)):
        room = MOST_ISSUE_ROWS
        told = {number for number in shown if shown[number] >= MOST_TABLES}
        shown.update({number for table in kind for row in table.rows for number in row.findings})
        for table in kind:
            rows = [row for row in table.rows if not told.issuperset(row.findings)]
            rows.sort(key=lambda row: -row.issues)
            if rows and room > 0:
                yield from ["", *title(f"{table.title}: {table.subject}")]
                yield from table_lines(_in_brief(table, rows[:room]))
            room -= len(rows)
        yield from _more(-room, "such row")


def _without_plain_rows(run: RunReport) -> RunReport:
    """Drops the rows of tasks that would add nothing to the list of their main scores."""
    main = {(row["benchmark"], row["metric"]) for row in main_scores(run)}
    metric = [
        row
        for row in run.tables.metric
        if (row["benchmark"], row["metric"]) not in main and _is_in_doubt(row)
    ]
    answer = [row for row in run.tables.answer if any(map(row.get, ANSWER_FAULTS))]
    return replace(run, tables=replace(run.tables, metric=metric, answer=answer))


def _is_in_doubt(row: Row) -> bool:
    recomputed = row.get("recomputed_score")
    differs = recomputed is not None and plain.cell(recomputed) != plain.cell(row.get("score"))
    return differs or score_range(row) is not None


def _in_brief(table: ReportTable, rows: list[TableRow]) -> ReportTable:
    """Cuts a table down to these rows, and drops the counts of faults that they do not have."""
    used = [
        not column.alarming or any(row.values[at] for row in rows)
        for at, column in enumerate(table.columns)
    ]
    shown = [row._replace(values=list(compress(row.values, used))) for row in rows]
    columns = [column._replace(meaning="") for column in compress(table.columns, used)]
    return ReportTable(table.title, columns, shown)


def table_lines(table: ReportTable) -> Iterator[str]:
    alone = {name for name, span in table.groups if span == 1}  # its heading must span no more
    headings = [it.heading.rjust(len(it.group) if it.group in alone else 0) for it in table.columns]
    rows = [list(row.values) for row in table.rows]
    if table.has_findings:
        headings.append("See")
        for values, row in zip(rows, table.rows, strict=True):
            values.append("".join(f"[{number}]" for number in row.findings))
    yield from plain.table(headings, rows, table.groups, _UNCUT)
    yield from wrapped(f"{table.legend} {table.remark}".strip(), "  ")


def _more(number: int, noun: str, remark: str = "") -> list[str]:
    more = wording.counted(number, f"more {noun}")
    return [f"  and {more}{remark}; --tables shows all"] if number > 0 else []
