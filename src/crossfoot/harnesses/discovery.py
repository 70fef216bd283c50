"""Finds the journals at a path."""

import os
from collections.abc import Iterator

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.harnesses import HARNESSES, recognise
from crossfoot.reading import files

_SKIPPED = {name for harness in HARNESSES.values() for name in harness.skipped_folders}


def find_journals(path: str) -> list[str]:
    """A file is taken as a journal whatever its name. A folder is searched recursively."""
    try:
        if not files.is_folder(path):
            found = recognise(path)
            return [found[1] if found else path]
        journals = list(dict.fromkeys(_search(path, set())))
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"There is nothing at {path}.") from None
    except (ImportError, ValueError) as error:
        raise UsageError(f"Cannot open {path}: {error}") from None
    except OSError as error:
        raise CrossfootError(f"Cannot search {path}: {error}") from None
    if not journals:
        raise UsageError(f"There is no journal or log of a run under {path}.")
    return journals


def only_journal(path: str) -> str:
    *others, last = find_journals(path)
    if others:
        raise UsageError(f"{path} holds {len(others) + 1} journals. Name one, such as {last}.")
    return last


def _search(folder: str, visited: set[str]) -> Iterator[str]:
    real = folder if files.is_url(folder) else os.path.realpath(folder)
    if real in visited:  # a link that leads back
        return
    visited.add(real)
    for child in files.children(folder):
        if child.name.startswith("."):
            continue
        if not child.is_folder:
            yield from journal_of(child)
        elif child.name not in _SKIPPED:
            yield from _search(child.path, visited)


def journal_of(file: files.Child) -> list[str]:
    """The journal of the run that a file in a folder belongs to, if there is one."""
    among = [each for each in HARNESSES.values() if each.file_names.fullmatch(file.name)]
    found = recognise(file.path, among) if among else None
    return [found[1]] if found else []
