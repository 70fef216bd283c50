"""The report for a terminal. It has colour codes, which `click.echo` removes in a pipe."""

from collections.abc import Iterator
from itertools import groupby

import click

from crossfoot.rendering import facts, text_tables
from crossfoot.reports import wording
from crossfoot.reports.model import Finding, Report, RunReport
from crossfoot.reports.plain import WIDTH, printable, wrapped

_COLOURS = {"pass": "green", "warning": "yellow", "error": "red", "note": "blue"}
_INDENT = " " * 4
_HEALTHY_LINES = 15
_SHORT_DIGEST = 12  # hex digits
_MOST_FILES = 2  # of one role
_BEST_FIRST = ("pass", "warning", "error")


def render(report: Report, whole: bool = False) -> str:
    """It ends with the verdict. `whole` adds every table, note, file, audit and skipped check."""
    if len(report.runs) == 1:
        lines = _run(report.runs[0], whole)
    elif whole:
        lines = [line for run in report.runs for line in (*_run(run, whole), "")]
    else:
        lines = list(_listed(report))
    if len(report.runs) != 1:
        lines.append(f"{_word(report.verdict)}  {wording.run_counts(report)}.")
    return "\n".join([*lines, ""])


def _run(run: RunReport, whole: bool) -> list[str]:
    lines = [click.style(printable(facts.subject(run)), bold=True), *_facts(run, whole)]
    lines += [*_findings(run, with_notes=whole), *text_tables.scores(run)]
    verdict = list(_verdict(run))
    if whole:
        lines += [*_audits(run), *text_tables.whole(run), *_skipped(run)]
    else:
        lines += text_tables.rows_with_issues(run)
        lines += _notes(run, room=_HEALTHY_LINES - len(lines) - len(verdict) - 1)
    return [*lines, *verdict]


def _verdict(run: RunReport) -> Iterator[str]:
    """The first problem is repeated, since its finding may have scrolled away."""
    problem, counts = printable(wording.first_problem(run)), wording.counts(run)
    yield ""
    yield from wrapped(facts.TRIAL if run.trial else "")
    yield from wrapped(counts if problem else "")
    yield f"{_word(run.verdict)}  {wording.meaning(run)} {problem or counts}"


def _notes(run: RunReport, room: int) -> list[str]:
    """A line for each, as far as there is room."""
    notes = [each for each in run.findings if each.severity == "note" and not each.waived]
    lead = f"{_word('note', 'note')}  "
    shown = notes if len(notes) <= max(room, 1) else notes[: max(room - 1, 0)]
    lines = [_heading(lead, note) for note in shown]
    if rest := len(notes) - len(shown):
        lines.append(f"{lead}--tables shows {rest} {'more' if shown else 'notes'}.")
    return ["", *lines] if lines else []


def _listed(report: Report) -> Iterator[str]:
    """A line for each run, and its problems. The worst come last, next to the total."""
    for run in sorted(report.runs, key=lambda run: _BEST_FIRST.index(run.verdict)):
        findings = list(_findings(run, with_notes=False))
        word = _word(run.verdict, f"{run.verdict.upper():<7}")
        yield from [""] * bool(findings)
        yield f"{word}  {printable(run.journal)}  {printable(', '.join(run.suts))}".rstrip()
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
        if with_notes or finding.severity != "note" or finding.waived:
            severity = _word(finding.severity, "waived" if finding.waived else finding.severity)
            yield from ["", _heading(f"[{number}] {severity}  ", finding)]
            yield from _finding(run, finding)


def _heading(lead: str, finding: Finding) -> str:
    """The problem, and the check's id at the right margin."""
    line = lead + click.style(printable(wording.heading(finding)), bold=finding.severity != "note")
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
    elif finding.severity != "note":
        yield from _paragraph(run, wording.advice(run, finding), "Next: ")
        if command := wording.see(run, finding):
            yield f"{_INDENT}See:  {printable(command)}"


def _paragraph(run: RunReport, text: str, label: str = "") -> list[str]:
    paths = [run.journal, *(file.path for file in facts.files(run))]
    return wrapped(text, _INDENT + label, paths=paths)


def _audits(run: RunReport) -> Iterator[str]:
    for audit in run.audits:
        yield from ["", *text_tables.title(f"Audit: {audit.name}")]
        yield from (line for each in audit.conclusions for line in wrapped(each, "  ", 4))


def _skipped(run: RunReport) -> Iterator[str]:
    if reasons := wording.skipped(run):
        yield from ["", *text_tables.title("Skipped")]
    for reason, checks in reasons.items():
        named = ", ".join(checks) if len(checks) < 10 else wording.counted(len(checks), "check")
        yield from wrapped(f"{named}: {reason}.", "  ", 4)
