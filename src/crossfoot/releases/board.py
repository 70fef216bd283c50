"""Builds the board from the store."""

from collections import defaultdict
from collections.abc import Iterator

from crossfoot.errors import UsageError
from crossfoot.releases.runs import RunReader, StoredCheck
from crossfoot.releases.subjects import Current, Key, current_attempts
from crossfoot.rendering.index import PAGE
from crossfoot.reports.board import Board, Subject
from crossfoot.reports.wording import counted, listed
from crossfoot.settings import Settings
from crossfoot.storage.identity import content_key
from crossfoot.storage.store import Store

_SETUP_WORDS = {"annotators": "judges", "reference": "references"}


class Status:
    """The store as it is now. Pass the same `reader` each time to read only what is new."""

    def __init__(self, store: Store, reader: RunReader | None = None) -> None:
        self.store = store
        self.runs = (reader or RunReader(store.reports)).runs()
        self.current = current_attempts(self.runs, store.decisions)

    def board(self, settings: Settings, release: str | None = None) -> Board:
        everything = sorted(self.current, key=lambda key: key[::-1])
        keys = self._keys(settings, release) if release else everything
        rows = [_row(key, self.current.get(key)) for key in keys]
        shown = [self.current[key] for key in keys if key in self.current]
        warnings = [*self.runs.unreadable.values(), *self._shared_files(shown)]
        warnings += self._unnamed_runs(shown)
        warnings += _setup_warnings(shown) if release else []
        ready = bool(rows) and all(row.state == "ready" for row in rows)
        return Board(ready=ready, rows=rows, release=release, warnings=warnings)

    def refusal(self, check: StoredCheck) -> str | None:
        """Why a run's files may not go out. They hold the scores of all its attempts."""
        run, refusals = check.run, {}
        if not run.attempts:
            is_faulty = run.verdict == "error"
            return "blocked: its run has errors." if is_faulty else "not a result: it has no score."
        for attempt in run.attempts:
            current = self.current[attempt.sut, attempt.benchmark]
            subject = f"{attempt.sut} on {attempt.benchmark}"
            if current.check.entry != check.entry:
                is_sample = attempt.sampled and not current.attempt.sampled
                by = "a whole run" if is_sample else "a later attempt"
                refusals[1] = f"replaced by {by} at {subject}: {current.check.run.journal}"
            elif current.state == "blocked":
                refusals[0] = f"blocked: {subject}. {current.reason}"
            elif current.state == "review":
                refusals[2] = f"waiting for review: {subject}. {current.reason}"
        return refusals[min(refusals)] if refusals else None

    def _keys(self, settings: Settings, name: str) -> list[Key]:
        """A group of tasks stands for each task that any run has in it."""
        if not (release := settings.releases.get(name)):
            known = f"They have {', '.join(settings.releases)}." if settings.releases else ""
            raise UsageError(f"The settings have no [releases.{name}]. {known}".strip())
        attempts = [each.attempt for key, each in self.current.items() if key[0] in release.suts]
        benchmarks = [
            task
            for uid in release.benchmarks
            for task in sorted({it.benchmark for it in attempts if uid in it.parts}) or [uid]
        ]
        return list(dict.fromkeys((sut, each) for each in benchmarks for sut in release.suts))

    def _unnamed_runs(self, shown: list[Current]) -> Iterator[str]:
        """Of failed runs that no row can show, and that came after a row's check."""
        since = min((each.check.entry.checked for each in shown), default="")
        by_check = sorted(self.runs.standing, key=lambda check: check.entry.checked)
        at_place = {it.entry.journal_key: it.run for it in by_check if it.entry.checked > since}
        unnamed = [run for run in at_place.values() if run.verdict == "error" and not run.suts]
        decided = self.store.decisions.on(set(map(content_key, unnamed))) if unnamed else {}
        if failed := [run.journal for run in unnamed if content_key(run) not in decided]:
            yield (
                f"{counted(len(failed), 'run')} failed without naming a model, so a row may show "
                f"an earlier attempt. The latest is {failed[-1]}"
            )

    def _shared_files(self, shown: list[Current]) -> Iterator[str]:
        """Of runs that look ready here, and that `verify` refuses for another of their attempts."""
        waiting = {each.check.entry for each in shown if each.state != "ready"}
        for entry, check in {each.check.entry: each.check for each in shown}.items():
            if entry not in waiting and (refusal := self.refusal(check)):
                yield (
                    f"The files of {check.run.journal} cannot go out, "
                    f"as they also hold a score that is {refusal}"
                )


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


def _setup_warnings(shown: list[Current]) -> Iterator[str]:
    """A run that stopped early states only part of its set-up, and is left out."""
    suts: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for attempt in (each.attempt for each in shown if each.check.run.finished):
        for kind, value in attempt.setup.items():
            suts[attempt.benchmark, kind][value].append(attempt.sut)
    benchmarks: dict[str, list[str]] = defaultdict(list)
    for (benchmark, kind), alike in suts.items():
        if len(alike) > 1:
            sides = " against ".join(", ".join(each) for each in alike.values())
            benchmarks[f"{_SETUP_WORDS.get(kind, kind)}: {sides}"].append(benchmark)
    for difference, its in benchmarks.items():
        yield f"The runs of {listed(its)} differ in {difference}."
