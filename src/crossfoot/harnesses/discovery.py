"""Finds the journals at a path."""

import os
from collections.abc import Callable, Iterator

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.harnesses import HARNESSES, recognise
from crossfoot.reading import files
from crossfoot.reading.lines import head
from crossfoot.redaction import redact

_CACHES = {name for harness in HARNESSES.values() for name in harness.skipped_folders}


class Unsearchable(CrossfootError):
    """Something in a folder that could be a run or hold runs, and cannot be looked into."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"Cannot search {path}: {reason}.")
        self.path, self.reason = path, reason


def find_journals(path: str, report: Callable[[Unsearchable], None] | None = None) -> list[str]:
    """A file is taken as a journal whatever its name. A folder is searched recursively.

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
    """The files under a folder whose names a run could have, and what is in the way."""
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
    return any(harness.file_names.fullmatch(name) for harness in HARNESSES.values())


def journal_of(file: str) -> str | None:
    """The journal of the run that a file in a folder belongs to, unless a retry has replaced it.

    A file that cannot be read could be one. It is taken as one, and its check says what is wrong.
    """
    name = os.path.basename(file)
    among = [harness for harness in HARNESSES.values() if harness.file_names.fullmatch(name)]
    try:
        if found := recognise(file, among):
            harness, journal = found
            return None if harness.replaced_by(journal) else journal
        with files.open_binary(file) as opened:
            is_empty = not opened.read(1)
        return None if is_empty or head(file) else file
    except Exception:  # each back end raises classes of its own
        return file
