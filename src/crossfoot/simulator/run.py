"""A run's files, in memory and on disk."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from crossfoot.errors import UsageError
from crossfoot.simulator.plan import Plan
from crossfoot.simulator.vendors import Json

PARAMETER_FILE = "item-parameters.json"  # in the run directory
SETTINGS_FILE = "simulated-settings.toml"  # likewise, if a fault needs a setting to be seen


class Garbled(dict[str, Any]):
    """An entry or a file of which only the first half reaches the disk."""


@dataclass
class Run:
    """Change any part, then `write`. Nothing is recomputed."""

    plan: Plan
    entries: list[Json]
    records: dict[str, Json]  # by benchmark uid
    annotations: dict[str, Json]  # by benchmark uid
    parameters: str | None  # the text of the item-response parameter file
    copies: dict[str, Json] = field(default_factory=dict)  # more files in records/, by name
    closed: bool = True  # whether the compressed stream was ended

    @property
    def record(self) -> Json:
        """The record of the first benchmark."""
        return self._of_first_benchmark(self.records, "record")

    @property
    def exported(self) -> Json:
        """The annotations file of the first benchmark."""
        return self._of_first_benchmark(self.annotations, "annotations file")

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
            _save(root / "records" / f"benchmark_record-{uid}.json", _as_json(record, indent=4))
        for uid, exported in self.annotations.items():
            _save(root / "records" / f"annotations-{uid}.json", _as_json(exported))
        for name, copy in self.copies.items():
            _save(root / "records" / name, _as_json(copy))
        if self.parameters is not None:
            _save(root / PARAMETER_FILE, self.parameters)
        if settings := self.plan.settings.items():
            lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings)
            _save(root / SETTINGS_FILE, "".join(lines))
        return journal

    def _of_first_benchmark(self, files: dict[str, Json], name: str) -> Json:
        if (uid := self.plan.benchmarks[0].uid) not in files:
            raise UsageError(f"This run has no {name} to change.")
        return files[uid]

    def _compress(self, entries: Iterable[Json], file: BinaryIO) -> None:
        stream = zstandard.ZstdCompressor().compressobj()
        for entry in entries:
            cut_off = isinstance(entry, Garbled) and not self.closed and entry is self.entries[-1]
            line = _as_json(entry) + ("" if cut_off else "\n")
            file.write(stream.compress(line.encode()))
        file.write(
            stream.flush() if self.closed else stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        )


def _as_json(content: Json, indent: int | None = None) -> str:
    text = json.dumps(content, indent=indent)
    return text[: (len(text) + 1) // 2] if isinstance(content, Garbled) else text


def _save(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
