"""A run's files, in memory and on disk."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from crossfoot.errors import UsageError
from crossfoot.simulator.plan import Plan
from crossfoot.simulator.vendors import Json

PARAMETER_FILE = "item-parameters.json"  # in the run directory


class Garbled(dict[str, Any]):
    """An entry of which only the first half reaches the disk."""


@dataclass
class Run:
    """Change any part, then `write`. Nothing is recomputed."""

    plan: Plan
    entries: list[Json]
    records: dict[str, Json]  # by benchmark uid
    annotations: dict[str, Json]  # by benchmark uid
    parameters: str | None  # the text of the item-response parameter file
    closed: bool = True  # whether the compressed stream was ended

    @property
    def record(self) -> Json:
        """The record of the first benchmark."""
        return self.records[self.plan.benchmarks[0].uid]

    @property
    def exported(self) -> Json:
        """The annotations file of the first benchmark."""
        return self.annotations[self.plan.benchmarks[0].uid]

    def find(self, message: str, **fields: Any) -> list[Json]:
        """The entries with this message and these values."""
        wanted = {"message": message, **fields}.items()
        return [entry for entry in self.entries if wanted <= entry.items()]

    def write(self, directory: str | Path, entries: Iterable[Json] | None = None) -> Path:
        """Returns the journal's path. `entries`, if given, are streamed in place of the run's."""
        root = Path(directory)
        journal = root / "journals" / f"journal-{self.plan.run_id}.jsonl.zst"
        if journal.exists():
            raise UsageError(f"{journal} exists already. Choose another folder or start time.")
        journal.parent.mkdir(parents=True, exist_ok=True)
        with journal.open("xb") as file:
            self._compress(self.entries if entries is None else entries, file)
        for uid, record in self.records.items():
            _save(root / "records" / f"benchmark_record-{uid}.json", json.dumps(record, indent=4))
        for uid, exported in self.annotations.items():
            _save(root / "records" / f"annotations-{uid}.json", json.dumps(exported))
        if self.parameters is not None:
            _save(root / PARAMETER_FILE, self.parameters)
        return journal

    def _compress(self, entries: Iterable[Json], file: BinaryIO) -> None:
        stream = zstandard.ZstdCompressor().compressobj()
        for entry in entries:
            line = json.dumps(entry) + "\n"
            if isinstance(entry, Garbled):
                cut_off = not self.closed and entry is self.entries[-1]
                line = line[: len(line) // 2] + ("" if cut_off else "\n")
            file.write(stream.compress(line.encode()))
        file.write(
            stream.flush() if self.closed else stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        )


def _save(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
