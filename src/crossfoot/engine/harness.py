"""What Crossfoot needs of a harness to find and read its runs. Nothing here imports pandas.

A run goes by its main file, which is called its journal whatever the harness.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from crossfoot.reports.model import CheckedFile
from crossfoot.schemas.columns import Table

if TYPE_CHECKING:
    from crossfoot.engine.checklist import Checklist

Watch = Callable[[BinaryIO], BinaryIO]  # wraps a file to show how much of it has been read


@dataclass
class Scan:
    """A run decoded to rows, with no prompt or response left in it. A harness adds fields."""

    harness: str
    journal: str
    tables: dict[str, Table]  # by stage
    keys: list[tuple[str, str, str]] = field(default_factory=list)  # each item's sut, test and id
    files: list[CheckedFile] = field(default_factory=list)
    refusal: str | None = None  # why nothing could be read
    item_files: dict[str, str] = field(default_factory=dict)  # by test, if not in the journal


class Probe(NamedTuple):
    """How far a run has got."""

    ended: bool  # nothing more will be written to its journal
    awaits_files: bool  # it writes other files, and they are not all there whole
    files: list[str]  # its own, as they are now, the journal first
    folders: list[str]  # where more of them could appear


@dataclass(frozen=True)
class Harness:
    name: str
    file_names: re.Pattern[str]  # those in a folder that are worth opening
    # From a path and the start of its text: the journal of the run that the file belongs to.
    recognise: Callable[[str, bytes], str | None]
    probe: Callable[[str, Sequence[str]], Probe]  # from a journal and `record_folders`
    # It needs no settings, so that it can run in another process while this one imports pandas.
    scan: Callable[[str, Watch | None], Scan]
    checklist: Callable[[], "Checklist"]  # imports the rest
    replaced_by: Callable[[str], str | None] = lambda _journal: None  # a retry beside it
    skipped_folders: frozenset[str] = frozenset()  # its caches, which are large and hold no runs
