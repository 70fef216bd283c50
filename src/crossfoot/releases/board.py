"""Builds the board from the store."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from crossfoot.errors import UsageError
from crossfoot.releases.runs import RunReader
from crossfoot.releases.subjects import Current, Key, current_attempts
from crossfoot.rendering.index import PAGE
from crossfoot.reports.board import Board, Subject
from crossfoot.settings import Settings
from crossfoot.storage.store import Store

_SETUP_WORDS = {"annotators": "judges", "reference": "references"}


class Status:
    """The store as it is now. Pass the same `reader` each time to read only what is new."""

    def __init__(self, store: Store, reader: RunReader | None = None) -> None:
        self.store = store
        self.runs = (reader or RunReader(store.reports)).runs()
        self.current = current_attempts(self.runs, store.decisions)

    def board(self, settings: Settings, release: str | None = None) -> Board:
        keys = _keys(settings, release) if release else sorted(self.current, key=lambda k: k[::-1])
        rows = [_row(key, self.current.get(key)) for key in keys]
        warnings = list(self.runs.unreadable.values())
        if release:
            warnings += _setup_warnings({k: self.current[k] for k in keys if k in self.current})
        ready = bool(rows) and all(row.state == "ready" for row in rows)
        return Board(ready=ready, rows=rows, release=release, warnings=warnings)


def _keys(settings: Settings, name: str) -> list[Key]:
    if not (release := settings.releases.get(name)):
        known = f"They have {', '.join(settings.releases)}." if settings.releases else ""
        raise UsageError(f"The settings have no [releases.{name}]. {known}".strip())
    return list(dict.fromkeys((sut, each) for each in release.benchmarks for sut in release.suts))


def _row(key: Key, current: Current | None) -> Subject:
    if not current:
        return Subject(sut=key[0], benchmark=key[1], state="missing", reason="No run was checked.")
    check, attempt = current.check, current.attempt
    return Subject(
        sut=attempt.sut,
        benchmark=attempt.benchmark,
        state=current.state,
        reason=current.reason,
        journal=check.run.journal,
        score=attempt.score,
        grade=attempt.grade,
        attempts=current.attempts,
        metric=attempt.metric,
        lower=attempt.lower,
        upper=attempt.upper,
        started=check.run.started,
        report=check.entry.attachment_path(PAGE) if PAGE in check.attachments else check.entry.path,
    )


def _setup_warnings(attempts: Mapping[Key, Current]) -> Iterator[str]:
    """A run that stopped early states only part of its set-up, and is left out."""
    suts: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for (sut, benchmark), current in attempts.items():
        for kind, value in current.attempt.setup.items() if current.check.run.finished else ():
            suts[benchmark, kind][value].append(sut)
    for (benchmark, kind), alike in suts.items():
        if len(alike) > 1:
            sides = " against ".join(", ".join(each) for each in alike.values())
            yield f"The runs of {benchmark} differ in {_SETUP_WORDS.get(kind, kind)}: {sides}."
