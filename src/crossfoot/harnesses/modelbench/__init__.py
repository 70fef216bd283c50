"""MLCommons modelbench: a journal, with a record and an annotations file for each benchmark."""

import re
from importlib import import_module
from pathlib import PurePath

from crossfoot.engine.harness import Harness
from crossfoot.harnesses.modelbench.journal import scan_journal

_ENTRY = re.compile(
    rb'"message": ?"(starting (journal|run|calibration run)|queuing item|test info|item finished)"'
)


def _recognise(path: str, start: bytes) -> str | None:
    """A file that is named or placed like a journal is one, however damaged it is.

    So is one in UTF-16, whose every other byte is zero: it gets a message that says so.
    """
    file = PurePath(path)
    is_named = file.name.lower().startswith("journal") or file.parent.name == "journals"
    return path if is_named or _ENTRY.search(start.replace(b"\0", b"")) else None


HARNESS = Harness(
    name="modelbench",
    file_names=re.compile(r".*\.jsonl(\.zst|\.zstd|\.gz)?|journal.*\.(zst|zstd|gz)", re.I),
    skipped_folders=frozenset({"sut_cache", "annotator_cache"}),
    recognise=_recognise,
    probe=lambda journal, folders: import_module(f"{__name__}.probe").probe(journal, folders),
    scan=scan_journal,
    checklist=lambda: import_module(f"{__name__}.checklist").CHECKLIST,
)
