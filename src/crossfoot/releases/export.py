"""Writes the files to publish: all of them, or none.

An export is for outsiders, so it holds no local path and nothing about other subjects.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from posixpath import basename
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from crossfoot.errors import CrossfootError, Refusal
from crossfoot.history.drift import PEER_CHECKS
from crossfoot.releases.attempts import JudgedAttempt, accepts
from crossfoot.releases.status import Status
from crossfoot.releases.table import public_names, release_table
from crossfoot.rendering import board as board_formats, html, release_table as table_formats
from crossfoot.rendering.release_table import ReleaseCell, ReleaseTable
from crossfoot.reports.board import Board, Subject
from crossfoot.reports.model import Attempt, Example, Finding, Report, RunReport, Tables, worst
from crossfoot.reports.wording import checks_of, counted
from crossfoot.storage.names import safe_name
from crossfoot.storage.summaries import CheckSummary

Record = TypeVar("Record")

# The messages of these checks name other models, or files of the store.
_ABOUT_OTHERS = {*PEER_CHECKS, "history-readable"}
_OWN_FILES = ("report.json", "report.html", "decisions.json")
_PATH_KEYS = ("journal", "path", "records", "parameter_files")
_FOLDERS = re.compile(r"""(?:\b(?!https?:)[a-z][a-z0-9]+://|(?<![^\s'"`(=])~?/)(?:[^\s/]*/)+""")


def export(status: Status, board: Board, target: Path) -> str:
    """Writes a ready board's files into a new or empty folder, and says so in a sentence."""
    if not board.ready:
        raise Refusal("Nothing was exported, because not every subject is ready.")
    pairs = [(row, judged) for row, judged in status.parts(board.release) if judged]
    by_check: dict[str, list[JudgedAttempt]] = defaultdict(list)
    for _, judged in pairs:
        by_check[judged.check.entry.path].append(judged)
    checks = [its[0].check for its in by_check.values()]
    models = public_names(row.sut for row in board.rows)
    files: dict[str, bytes] = {}
    links: dict[str, str] = {}  # by the path of the stored report
    reports: dict[str, RunReport] = {}  # by link
    for path, its in by_check.items():
        check = its[0].check
        whole = status.store.reports.load(check.entry).run
        report = _without_folders(_public_report(status, whole, its), models)
        folder = safe_name(" ".join(report.suts), check.digest)
        links[path] = f"{folder}/report.html"
        reports[links[path]] = report
        written = _report_files(report) | _result_files(status, check, whole)
        files |= {f"{folder}/{name}": content for name, content in written.items()}
    rows = [replace(row, report=links[judged.check.entry.path]) for row, judged in pairs]
    board = _without_folders(replace(board, rows=rows, running=[]), models)
    files["status.json"] = board_formats.render(board, "json").encode()
    table = None
    if board.release:
        exported = {(it.id, it.report): row for (it, _), row in zip(pairs, board.rows, strict=True)}
        table = _with_rows(release_table(status, board.release), exported)
        for format, name in table_formats.FILE_NAMES.items():
            files[name] = table_formats.render(table, format).encode()
    now = datetime.now(UTC).isoformat(timespec="seconds")
    index = board_formats.export_index(table, board, reports, now, [*files, "SHA256SUMS"])
    files["index.html"] = index.encode()
    sums = (f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files))
    _write(target, files | {"SHA256SUMS": "".join(sums).encode()})
    said = f"Exported {counted(len(checks), 'run')}: {target}"
    if all(check.copies for check in checks):
        return said
    return (
        f"{said}\nWhere a run has no result file in the store, only its reports were written. "
        "Publish its files yourself, after `crossfoot verify`."
    )


def _with_rows(
    table: ReleaseTable, exported: Mapping[tuple[str, str | None], Subject]
) -> ReleaseTable:
    """Points a table's cells at the exported rows, which link to the exported reports."""

    def linked(cell: ReleaseCell) -> ReleaseCell:
        return replace(cell, subjects=[exported[it.id, it.report] for it in cell.subjects])

    return replace(table, rows=[replace(it, cells=[*map(linked, it.cells)]) for it in table.rows])


def _public_report(status: Status, run: RunReport, exported: Sequence[JudgedAttempt]) -> RunReport:
    """Cuts a report down to the exported attempts. Advice and waivers are the team's own affair."""
    names = {(each.brief.sut, each.brief.benchmark) for each in exported}
    attempts = [each for each in run.attempts if (each.sut, each.benchmark) in names]
    others = [each for each in run.attempts if (each.sut, each.benchmark) not in names]
    # A group's score says something of each of its tasks.
    hidden = {name for each in others for name in (each.benchmark, *each.parts)}
    hidden -= {each.benchmark for each in attempts}
    decisions = status.decisions.get(exported[0].check.run.content, [])
    # A finding that is open on a ready attempt compared it with a run that is no longer the one.
    lapsed = {
        at
        for at, finding in enumerate(run.findings)
        if finding.needs_decision and not any(accepts(each, finding) for each in decisions)
    }
    positions = sorted({at for each in attempts for at in each.findings} - lapsed)
    findings = [_public_finding(run.findings[at], hidden) for at in positions]
    failed = {check for each in findings for check in checks_of(each)}
    used = [decision for each in exported for decision in each.decisions]
    tables: dict[str, Any] = {
        name: [row for row in rows if row.get("benchmark") not in hidden]
        for name, rows in asdict(run.tables).items()
    }
    return replace(
        run,
        verdict=worst(each.severity for each in findings),
        findings=findings,
        checks=[
            replace(
                check,
                offending_by_test={
                    test: n for test, n in check.offending_by_test.items() if test not in hidden
                },
            )
            for check in run.checks
            if not ((hidden or lapsed) and check.offending) or check.id in failed
        ],
        attempts=[_public_attempt(each, run, positions, hidden) for each in attempts],
        benchmarks=[each for each in run.benchmarks if each not in hidden],
        files=[each for each in run.files if _task_of_samples(each.path) not in hidden],
        tables=Tables(**tables),
        policy={
            key: value for key, value in run.policy.items() if key not in ("waivers", "rosters")
        },
        decisions=[
            each for each in decisions if each in used or any(accepts(each, it) for it in findings)
        ],
    )


def _public_attempt(
    attempt: Attempt, run: RunReport, positions: list[int], hidden: Collection[str]
) -> Attempt:
    kept = [at for at in attempt.findings if at in positions]
    return replace(
        attempt,
        verdict=worst(run.findings[at].severity for at in kept),
        findings=[positions.index(at) for at in kept],
        parts=[each for each in attempt.parts if each not in hidden],
        metrics=[each for each in attempt.metrics if each.benchmark not in hidden],
    )


def _public_finding(finding: Finding, hidden: Collection[str]) -> Finding:
    """Keeps only the heading of a finding whose message may speak of other subjects."""
    is_about_others = not checks_of(finding).isdisjoint(_ABOUT_OTHERS)
    if not (hidden or is_about_others):
        return replace(finding, advice="")

    def own(examples: list[Example]) -> list[Example]:
        named = (each for each in examples if each.test and each.test not in hidden)
        return [] if is_about_others else list(named)

    return replace(
        finding,
        message=finding.problem,
        advice="",
        examples=own(finding.examples),
        consequences=[
            replace(each, message="", examples=own(each.examples)) for each in finding.consequences
        ],
    )


def _task_of_samples(path: str) -> str | None:
    """Reads the task's name from that of its file of samples, such as samples_TASK_DATE.jsonl."""
    name = basename(path)
    return name.removeprefix("samples_").rpartition("_")[0] if name.startswith("samples_") else None


def _without_folders(record: Record, models: Mapping[str, str]) -> Record:
    """Takes the folders out of each path in a record. `models` gives the public name of each."""
    paths = sorted((name for name in models if models[name] != name), key=len, reverse=True)

    def cleaned(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: cleaned(each, name) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [cleaned(each, key) for each in value]
        if not isinstance(value, str):
            return value
        if key in _PATH_KEYS:
            return basename(value)
        for path in paths:
            value = value.replace(path, models[path])
        return _FOLDERS.sub("", value)

    return msgspec.convert(cleaned(msgspec.to_builtins(record)), type(record))


def _report_files(run: RunReport) -> dict[str, bytes]:
    report = Report(runs=[run])
    return {
        "report.json": report.to_json().encode(),
        "report.html": html.render(report).encode(),
        "decisions.json": msgspec.json.format(msgspec.json.encode(run.decisions)),
    }


def _result_files(status: Status, check: CheckSummary, run: RunReport) -> dict[str, bytes]:
    """Reads the store's copies of a run's result files, which go out byte for byte."""
    paths = {each.sha256: each.path for each in run.files}
    found: dict[str, bytes] = {}
    for sha256 in check.copies:
        if (content := status.store.reports.copy(sha256)) is None:
            raise Refusal(f"Nothing was exported. The store has lost its copy of {paths[sha256]}.")
        name = re.sub(r"[^\w.-]", "-", basename(paths[sha256]), flags=re.ASCII)
        found[f"{sha256[:12]}-{name}" if name in (*found, *_OWN_FILES) else name] = content
    return found


def _write(target: Path, files: dict[str, bytes]) -> None:
    try:
        if target.exists() and any(target.iterdir()):
            raise Refusal(f"Nothing was exported, because {target} is not empty.")
        place = target.resolve()
        place.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=place.parent, prefix=".export-") as scratch:
            draft = Path(scratch, "draft")
            for name, content in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
            os.replace(draft, place)
    except OSError as error:
        raise CrossfootError(f"Cannot export to {target}: {error.strerror}.") from None
