"""Writes the files to publish: all of them, or none."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from posixpath import basename
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from crossfoot.errors import CrossfootError, Refusal
from crossfoot.releases.board import Status
from crossfoot.releases.runs import StoredCheck
from crossfoot.rendering import board as board_formats, html
from crossfoot.reports.board import Board
from crossfoot.reports.model import Report
from crossfoot.reports.wording import counted
from crossfoot.storage.names import safe_name


def export(status: Status, board: Board, target: Path) -> list[str]:
    """Says what it wrote. `target` must be new or empty, so that nothing is mixed."""
    if not board.ready:
        raise Refusal("Nothing was exported, because not every subject is ready.")
    files: dict[str, bytes] = {}
    folders: dict[str, str] = {}  # by the path of the stored report
    rows, notes = [], []
    for row in board.rows:
        check = status.current[row.sut, row.benchmark].check
        if (path := check.entry.path) not in folders:
            if refusal := status.refusal(check):
                raise Refusal(f"Nothing was exported. The run of {row.sut} is {refusal}")
            folders[path] = safe_name(" ".join(check.run.suts), check.run.digest)
            files |= {f"{folders[path]}/{name}": text for name, text in _files(status, check)}
            if not any(file.role == "record" for file in check.run.files):
                notes.append(
                    f"The store has no result file of {check.run.journal}, so only its reports "
                    "were written. Publish its files yourself, after `crossfoot verify`."
                )
        rows.append(replace(row, report=f"{folders[path]}/report.html"))
    for name, format in ("status.json", "json"), ("index.html", "html"):
        files[name] = board_formats.render(replace(board, rows=rows), format).encode()
    sums = (f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files))
    _write(target, files | {"SHA256SUMS": "".join(sums).encode()})
    return [*notes, f"Exported {counted(len(folders), 'run')}: {target}"]


def _files(status: Status, check: StoredCheck) -> Iterator[tuple[str, bytes]]:
    reports, decisions = status.store.reports, status.store.decisions.of(check.run)
    stored = reports.load(check.entry)
    report = Report(runs=[replace(stored.run, decisions=decisions)])
    written = {
        "report.json": report.to_json().encode(),
        "report.html": html.render(report).encode(),
        "decisions.json": msgspec.json.format(msgspec.json.encode(decisions)),
    }
    records = {file.sha256: file.path for file in check.run.files if file.role == "record"}
    if len(stored.copies) < min(len(records), len(check.run.benchmarks)):
        raise Refusal(
            f"Nothing was exported. A record of {check.run.journal} was not kept, as it is damaged "
            "or holds credentials."
        )
    for sha256 in stored.copies:
        path = records[sha256]
        if (content := reports.copy(sha256)) is None:
            raise Refusal(f"Nothing was exported. The store has no whole copy of {path}.")
        name = re.sub(r"[^\w.-]", "-", basename(path), flags=re.ASCII)
        written[f"{sha256[:12]}-{name}" if name in written else name] = content
    yield from written.items()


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
