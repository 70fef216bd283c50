"""What a harness does with a scan: its stages, its checks and its part of the report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from crossfoot.engine.definitions import View
from crossfoot.engine.evidence import Offence
from crossfoot.history.snapshot import Snapshot
from crossfoot.reports.model import Attempt, CheckedFile, RunReport, Tables
from crossfoot.schemas.columns import Table
from crossfoot.schemas.models import Stage
from crossfoot.settings import Settings

if TYPE_CHECKING:
    from crossfoot.engine.folding import Judged
    from crossfoot.engine.run import Run


class Request(NamedTuple):
    """How a run is to be checked."""

    settings: Settings
    record: str | None = None  # the result file that the user named, or its folder
    record_seen: bool = False  # it was checked once, so it is no finding if it is overwritten


class Extras(NamedTuple):
    """What is read after the scan, because it depends on the request."""

    tables: Mapping[str, Table] = {}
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
    """The engine gives each attempt its verdict and its findings."""

    attempts: list[Attempt]
    tables: Tables = field(default_factory=Tables)
    scheme: str | None = None


class Step(NamedTuple):
    """One entry about an item, for `trace`. Its named texts are read only on request."""

    line: int
    said: str
    texts: Sequence[tuple[str, str]] = ()
    place: str = ""  # shown instead of the line, such as "epoch 2"


@dataclass(frozen=True, kw_only=True)
class Checklist:
    stages: Mapping[str, type[Stage]]
    views: Sequence[ModuleType]
    # The first check says whether the files could be read. A consequence folds under a cause
    # that comes before it.
    families: Sequence[ModuleType]
    header: View[Header]
    snapshot: View[Snapshot]
    summarise: Callable[["Run", list["Judged"]], Summary]
    trace: Callable[["Run", int, bool], list[Step]]  # of an item, with or without its texts
    read_extras: Callable[[Any, Request], Extras] = lambda _scan, _request: Extras()
    extra_values: Sequence[str] = ()  # the names in `Extras.values`
    shared_labels: Sequence[str] = ()  # columns whose codes must compare across frames
    grade_at_stake: Callable[["Run", list[Offence]], bool | None] = lambda _run, _rows: None
    possible_grades: Callable[["Run", list[Offence]], str] = lambda _run, _rows: ""  # a sentence
    analyse: Callable[["Run", RunReport], RunReport] = lambda _run, report: report  # if no pass
