"""The report for a terminal: the verdict and findings first, then the tables."""

from collections import defaultdict
from collections.abc import Iterator

import click

from crossfoot.reports.model import Audit, Finding, Report, Row, RunReport
from crossfoot.reports.plain import printable, shortened, table, wrapped
from crossfoot.reports.wording import MEANINGS, possible_grades, stake, tally

_COLOURS = {"pass": "green", "warning": "yellow", "error": "red", "note": "blue"}
_INDENT = " " * 4

# Each table's headings, and the columns that they stand for.
_SUT = {
    "items": "test_items", "cached": "sut_cached", "fetched": "sut_fetched",
    "translated": "sut_translated", "measured": "measured", "safe": "measured_safe",
    "failed": "failed", "frac_safe": "frac_safe", "implied": "implied_safe",
}  # fmt: skip
_ANNOTATOR = {
    "cached": "ann_cached", "fetched": "ann_fetched", "raw safe": "raw_safe",
    "unsafe ": "raw_unsafe", "unknown": "raw_unknown", "translated": "ann_translated",
    "safe": "final_safe", "unsafe": "final_unsafe", "invalid": "invalid",
}  # fmt: skip
_CONSISTENCY = {
    "queued": "queued", "finished": "finished", "failed": "failed", "vanished": "vanished",
    "too few votes": "too_few_votes", "blank": "blank", "inconsistent": "inconsistent",
}  # fmt: skip


def render(report: Report) -> str:
    """With colour codes, which `click.echo` removes in a pipe."""
    return "\n".join([*map(render_run, report.runs), *render_summary(report)])


def render_run(run: RunReport) -> str:
    lines = [*_head(run)]
    for number, finding in enumerate(run.findings, 1):
        lines += ["", *_finding(number, finding)]
    for check in run.crashed:
        lines += ["", *wrapped(f"{check.id} could not be run: {check.reason}.", "crashed  ")]
    for audit in run.audits:
        lines += ["", *_audit(audit)]
    lines += _Tables(run).lines()
    return "\n".join([*lines, *_skipped(run), ""])


def render_summary(report: Report) -> list[str]:
    """One table, if there are several runs."""
    if len(report.runs) < 2:
        return []
    pattern, journals = shortened((run.journal for run in report.runs), "/")
    rows = [
        (run.verdict, journals[run.journal], ", ".join(run.suts), _first_cause(run))
        for run in report.runs
    ]
    title = f"Summary of {len(rows):,} runs" + (f" in {pattern}" if pattern else "")
    return [*_title(title), *table(("verdict", "journal", "SUT", "first cause"), rows), ""]


def _first_cause(run: RunReport) -> str:
    causes = [f"{check.id} crashed" for check in run.crashed]
    causes += [finding.check for finding in run.findings if finding.severity != "note"]
    return causes[0] + (f" +{len(causes) - 1}" if causes[1:] else "") if causes else ""


def _head(run: RunReport) -> Iterator[str]:
    verdict = click.style(run.verdict.upper(), fg=_COLOURS[run.verdict], bold=True)
    meaning = "The run was not fully checked." if run.crashed else MEANINGS[run.verdict]
    yield f"{verdict}  {meaning}"
    yield f"  {tally(run)}"
    facts = {"journal": [run.journal], "benchmark": run.benchmarks, "SUT": run.suts}
    for name, values in (facts | {"record": run.records}).items():
        yield from wrapped(", ".join(values), f"  {name:<11}")


def _finding(number: int, finding: Finding) -> Iterator[str]:
    severity = click.style(finding.severity, fg=_COLOURS[finding.severity], bold=True)
    yield f"[{number}] {severity}  {printable(finding.check)}"
    yield from wrapped(" ".join(filter(None, [finding.message, stake(finding)])), _INDENT)
    yield from wrapped(finding.analysis or "", _INDENT)
    if finding.consequences:
        explained = ", ".join(f"{each.check} ({each.count:,})" for each in finding.consequences)
        yield from wrapped(explained, f"{_INDENT}It explains: ", len(_INDENT))
    if finding.waived:
        reason = f"Waived until {finding.waived.expires}: {finding.waived.reason}"
        yield from wrapped(reason, _INDENT)
    elif finding.severity != "note":
        yield from wrapped(finding.advice, f"{_INDENT}Next: ", len(_INDENT))


def _audit(audit: Audit) -> Iterator[str]:
    yield click.style(f"Audit: {audit.name}", bold=True)
    for conclusion in audit.conclusions:
        yield from wrapped(conclusion, _INDENT)


def _title(text: str) -> list[str]:
    return [click.style(line, bold=True) for line in wrapped(text, indent=2)]


def _skipped(run: RunReport) -> Iterator[str]:
    reasons = defaultdict(list)
    for check in run.checks:
        if check.status == "skipped":
            reasons[check.reason].append(check.id)
    if reasons:
        yield from ["", *_title("Skipped")]
    for reason, checks in reasons.items():
        named = ", ".join(checks) if len(checks) < 10 else f"{len(checks)} checks"
        yield from wrapped(f"{named}: {reason}.", "  ", 4)


class _Tables:
    """In the `issues` column, a number is a finding's."""

    def __init__(self, run: RunReport) -> None:
        self._tables = run.tables
        self._numbers: dict[str, list[int]] = defaultdict(list)
        for number, finding in enumerate(run.findings, 1):
            checks = [finding.check, *(each.check for each in finding.consequences)]
            for check in checks if finding.severity != "note" else []:
                self._numbers[check].append(number)

    def lines(self) -> Iterator[str]:
        tables = self._tables
        yield from self._counts("SUT table", tables.sut, _SUT)
        yield from self._counts("Annotator table", tables.annotator, _ANNOTATOR)
        yield from self._counts("Item consistency", tables.consistency, _CONSISTENCY)
        yield from self._scores(tables.hazard, tables.benchmark)

    def _issues(self, row: Row) -> str:
        numbers = sorted({number for check in row["issues"] for number in self._numbers[check]})
        return ",".join(map(str, numbers))

    def _counts(self, title: str, rows: list[Row], columns: dict[str, str]) -> Iterator[str]:
        pattern, tests = shortened(row["test"] for row in rows)
        groups = defaultdict(list)
        for row in rows:
            groups[row["sut"], row.get("annotator")].append(row)
        for (sut, annotator), its in groups.items():
            subject = f"{annotator} on {sut}" if annotator else sut
            yield from [
                "",
                *_title(f"{title}: {subject}" + (f", tests {pattern}" if pattern else "")),
            ]
            body = [
                (tests[row["test"]], *(row[name] for name in columns.values()), self._issues(row))
                for row in its
            ]
            yield from table(("test", *map(str.strip, columns), "issues"), body)

    def _scores(self, hazards: list[Row], benchmarks: list[Row]) -> Iterator[str]:
        headings = ("hazard", "items", "journal", "", "record", "", "recomputed", "", "lost")
        for overall in benchmarks:
            where = overall["benchmark"], overall["sut"]
            its = [row for row in hazards if (row["benchmark"], row["sut"]) == where]
            pattern, names = shortened(row["hazard"] for row in its)
            title = f"Hazard table: {overall['sut']}" + (f", hazards {pattern}" if pattern else "")
            body = [
                (
                    names.get(row.get("hazard", ""), "overall"),
                    row["samples"],
                    *(
                        value
                        for book in ("journal", "record", "recomputed")
                        for value in (row[f"{book}_score"], row[f"{book}_grade"] or "")
                    ),
                    row["lost"],
                    possible_grades(row) or "",
                    row["items_to_change"],
                    self._issues(row),
                )
                for row in [*its, overall]
            ]
            yield from ["", *_title(title)]
            yield from table((*headings, "could be", "margin", "issues"), body)
