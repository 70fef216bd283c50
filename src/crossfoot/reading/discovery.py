"""Finds the journals at a path."""

import os
import re
from collections.abc import Iterator

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.reading import files

_JOURNAL = re.compile(r"(?!\.).*\.jsonl(\.zst|\.zstd|\.gz)?|journal.*\.(zst|zstd|gz)", re.I)
# What modelbench keeps beside `journals`. Prompt files in there can be JSON Lines too.
_NOT_JOURNALS = {"records", "tests", "sut_cache", "annotator_cache", "logs", "web"}


def find_journals(path: str) -> list[str]:
    """A file is taken as a journal whatever its name. A folder is searched recursively."""
    try:
        journals = list(_search(path, set())) if files.is_folder(path) else [path]
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"There is nothing at {path}.") from None
    except (ImportError, ValueError) as error:
        raise UsageError(f"Cannot open {path}: {error}") from None
    except OSError as error:
        raise CrossfootError(f"Cannot search {path}: {error}") from None
    if not journals:
        raise UsageError(f"There is no journal (.jsonl, .jsonl.zst or .jsonl.gz) under {path}.")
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
    found = files.children(folder)
    is_run = any(child.name == "journals" and child.is_folder for child in found)
    for child in found:
        if not child.is_folder:
            if _JOURNAL.fullmatch(child.name) and (not is_run or "journal" in child.name):
                yield child.path
        elif not child.name.startswith(".") and not (is_run and child.name in _NOT_JOURNALS):
            yield from _search(child.path, visited)
