"""The half of a harness that finds and decodes its files.

Nothing here imports pandas, so one process can read a run while another imports it. A run goes by
its main file, which the code calls its journal whatever the harness.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from crossfoot.reports.model import CheckedFile
from crossfoot.schemas.columns import StageRows

Watch = Callable[[BinaryIO], BinaryIO]  # wraps a file to show how much of it has been read


@dataclass
class Scan:
    """A run decoded to rows, with no prompt or response left in it. A harness adds fields."""

    harness: str
    journal: str
    tables: dict[str, StageRows]  # by stage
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
    sha256s: Mapping[str, str] = {}  # by path, of the files that were read whole to tell


class Words(NamedTuple):
    """What the users of a harness call things."""

    journal: str  # a run's main file
    model: str = "model"
    task: str = "task"
    judge: str = "grader"
    prompts: str = "prompts"


class Reader(ABC):
    name: str
    words: Words
    tables: tuple[str, ...]  # the report's tables that this harness fills
    file_names: re.Pattern[str]  # those in a folder that are worth opening
    skipped_folders: frozenset[str] = frozenset()  # its caches, which are large and hold no runs
    logs_while_running = False  # what it has written so far can be checked before it ends

    @abstractmethod
    def recognise(self, path: str, start: bytes) -> str | None:
        """Returns the journal of the run that a file belongs to, or None if the file is not ours.

        `start` is the first block of the file's text.
        """

    @abstractmethod
    def probe(self, journal: str, record_folders: Sequence[str] = ()) -> Probe:
        """Says whether a run has ended and which files it has, without checking it."""

    @abstractmethod
    def scan(self, journal: str, watch: Watch | None = None) -> Scan:
        """Decodes a run to rows. Raises only if the journal cannot be read at all."""

    def replaced_by(self, journal: str) -> str | None:
        """Returns the journal of a run in the same folder that takes this one's place, if any."""
        return None
