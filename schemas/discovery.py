"""Finds the runs at a path, and the reader of each."""

import os
import re
from collections.abc import Callable, Iterable, Iterator

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.reading import files
from crossfoot.reading.lines import head
from crossfoot.redaction import redact
from crossfoot.schemas.inspect.reader import InspectReader
from crossfoot.schemas.lm_eval.reader import LmEvalReader
from crossfoot.schemas.modelbench.reader import ModelbenchReader
from crossfoot.schemas.reader import Reader, Scan, Watch

# modelbench also goes by a file's name and folder, so it is asked last.
READERS: dict[str, Reader] = {
    each.name: each for each in (LmEvalReader(), InspectReader(), ModelbenchReader())
}

_COMPRESSED = re.compile(r"\.(gz|zst|zstd|bz2|xz)$", re.I)
_CACHES = {name for reader in READERS.values() for name in reader.skipped_folders}


class Unsearchable(CrossfootError):
    """Something in a folder that could be a run or hold runs, and cannot be looked into."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"Cannot search {path}: {reason}.")
        self.path, self.reason = path, reason


def recognise(path: str, among: Iterable[Reader] = ()) -> tuple[Reader, str] | None:
    """Returns the reader of a file, and the journal of the run that the file belongs to."""
    start = head(path)
    for reader in among or READERS.values():
        if journal := reader.recognise(path, start):
            return reader, journal
    return None


def reader_of(journal: str) -> Reader:
    """Returns a run's reader. An unknown file gets modelbench's, which says what is wrong."""
    found = recognise(journal)
    return found[0] if found else READERS[ModelbenchReader.name]


def scan_run(journal: str, watch: Watch | None = None) -> Scan:
    """Decodes a run of any harness to rows."""
    return reader_of(journal).scan(journal, watch)


def find_journals(path: str, report: Callable[[Unsearchable], None] | None = None) -> list[str]:
    """Lists the runs at a path. A file is a run whatever its name, and a folder is searched.

    What cannot be searched is passed to `report`. Without that, it is raised.
    """
    try:
        if not files.is_folder(path):
            found = recognise(path)
            return [found[1] if found else path]
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"There is nothing at {path}.") from None
    except (ImportError, ValueError) as error:
        why = error if redact(path) == path else files.reason(error)  # it can quote a password
        raise UsageError(f"Cannot open {path}: {why}") from None
    except Exception as error:  # each back end raises classes of its own
        raise Unsearchable(path, files.reason(error)) from None
    candidates = list(search(path))
    problems = [each for each in candidates if isinstance(each, Unsearchable)]
    for problem in problems:
        if report is None:
            raise problem
        report(problem)
    journals = [journal_of(each.path) for each in candidates if isinstance(each, files.Child)]
    if not any(journals) and not problems:
        raise UsageError(f"There is no journal or log of a run under {path}.")
    return list(dict.fromkeys(filter(None, journals)))


def only_journal(path: str) -> str:
    *others, last = find_journals(path)
    if others:
        raise UsageError(f"{path} holds {len(others) + 1} journals. Name one, such as {last}.")
    return last


def search(
    top: str, entries: Callable[[str], list[files.Child]] = files.entries
) -> Iterator[files.Child | Unsearchable]:
    """Yields the files under a folder whose names a run could have, and what cannot be searched."""
    visited: set[str] = set()

    def visit(folder: str) -> Iterator[files.Child | Unsearchable]:
        real = folder if files.is_url(folder) else os.path.realpath(folder)
        if real in visited:  # a second way to the same folder
            return
        visited.add(real)
        try:
            children = [each for each in entries(folder) if not each.name.startswith(".")]
        except Exception as error:  # each back end raises classes of its own
            yield Unsearchable(folder, files.reason(error))
            return
        for child in children:
            if child.is_folder:
                yield from () if child.name in _CACHES else visit(child.path)
            elif is_candidate(child.name) or child.problem not in (None, files.NOT_A_FILE):
                yield Unsearchable(child.path, child.problem) if child.problem else child

    return visit(top)


def is_candidate(name: str) -> bool:
    return bool(_readers_by_name(name))


def _readers_by_name(name: str) -> list[Reader]:
    """Lists the readers whose files can have this name, compressed or not."""
    names = name, _COMPRESSED.sub("", name)
    return [each for each in READERS.values() if any(map(each.file_names.fullmatch, names))]


def journal_of(file: str) -> str | None:
    """Returns the journal of the run that a file belongs to, unless a retry has replaced it.

    A file that cannot be read is taken as a journal, so that its check says what is wrong.
    """
    try:
        if found := recognise(file, _readers_by_name(os.path.basename(file))):
            reader, journal = found
            return None if reader.replaced_by(journal) else journal
        with files.open_binary(file) as opened:
            is_empty = not opened.read(1)
        return None if is_empty or head(file) else file
    except Exception:  # each back end raises classes of its own
        return file
