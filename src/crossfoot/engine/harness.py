"""The class that tells the engine about one harness, and what its methods take and return."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from crossfoot.engine.definitions import View
from crossfoot.engine.evidence import Offence
from crossfoot.history.past import History
from crossfoot.history.snapshot import Snapshot
from crossfoot.reports.context import JobRun
from crossfoot.reports.model import Attempt, Audit, CheckedFile, Finding, Progress, Tables
from crossfoot.schemas.columns import StageRows
from crossfoot.schemas.models import Stage
from crossfoot.schemas.reader import Reader
from crossfoot.settings import Settings

if TYPE_CHECKING:
    from crossfoot.engine.folding import Judged
    from crossfoot.engine.run import Run


@dataclass(frozen=True)
class Inputs:
    """Everything besides a run's own files that its check depends on."""

    settings: Settings
    record: str | None = None  # the result file that the user named, or its folder
    record_seen: bool = False  # it was checked once, so it is no finding if it is overwritten
    history: History | None = None  # the earlier runs
    job: JobRun | None = None  # the command that made the run
    running: bool = False  # the run is under way, so only what it has written so far is judged
    trial: bool = False  # the policy is not the one in force
    now: datetime = field(default_factory=lambda: datetime.now().astimezone())


class Extras(NamedTuple):
    """What is read after the scan, because it depends on the inputs."""

    tables: Mapping[str, StageRows] = {}
    files: Sequence[CheckedFile] = ()
    values: Mapping[str, object] = {}  # for checks to name
    copies: Mapping[str, bytes] = {}  # by path: result files to keep, with no prompt or secret
    foreign_record: bool = False  # the file that the user named is not this run's


class Header(NamedTuple):
    """Which run this is."""

    run_id: str | None = None
    started: float | None = None  # seconds since 1970
    finished: bool = False
    benchmarks: Sequence[str] = ()
    suts: Sequence[str] = ()


@dataclass(frozen=True)
class Summary:
    """A harness's part of the report. The engine adds each attempt's verdict and findings."""

    attempts: list[Attempt]
    tables: Tables = field(default_factory=Tables)
    scheme: str | None = None
    progress: Progress | None = None  # of a run that is under way


class TraceStep(NamedTuple):
    """One entry about an item, for `trace`. Its named texts are read only on request."""

    line: int
    said: str
    texts: Sequence[tuple[str, str]] = ()
    place: str = ""  # shown instead of the line, such as "epoch 2"


class Harness(Reader):
    """A harness inherits its reading from `schemas/NAME/`, and adds what `checks/NAME/` holds."""

    stages: Mapping[str, type[Stage]]
    shared_labels: Sequence[str] = ()  # columns whose codes must compare across frames
    extra_values: Sequence[str] = ()  # the names in `Extras.values`
    views: Sequence[ModuleType]
    # The first check says whether the files could be read. A consequence folds under a cause
    # that comes before it.
    families: Sequence[ModuleType]
    header: View[Header]
    snapshot: View[Snapshot]

    @abstractmethod
    def read_extras(self, scan: Any, inputs: Inputs) -> Extras:
        """Reads the files whose place depends on the settings. `scan` is this harness's own."""

    @abstractmethod
    def summarise(self, run: "Run", judged: list["Judged"]) -> Summary:
        """Makes the report's tables, and an attempt for each model on each benchmark."""

    @abstractmethod
    def trace(self, run: "Run", item: int, show_text: bool) -> list[TraceStep]:
        """Lists the entries about one item, in order."""

    def grade_at_stake(self, run: "Run", offences: list[Offence]) -> bool | None:
        """Says whether these rows could change a grade, or None if there are no grades."""
        return None

    def possible_grades(self, run: "Run", offences: list[Offence]) -> str:
        """Says in a sentence which grades these rows leave open."""
        return ""

    def analyse(self, run: "Run", findings: list[Finding]) -> tuple[list[Finding], list[Audit]]:
        """Adds what statistics can tell to the findings of a run that does not pass."""
        return findings, []
