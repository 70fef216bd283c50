"""The pages of the site, made from one reading of the store.

`serve` makes each page when it is asked for. `write_pages` keeps the same pages in the store as
files, and writes again only those whose facts have changed.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, cached_property
from importlib import metadata
from itertools import islice, pairwise
from pathlib import Path
from shutil import make_archive
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
from msgspec.structs import replace

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.logs import log
from crossfoot.releases.attempts import JudgedAttempt
from crossfoot.releases.checks import settings_in_force
from crossfoot.releases.export import export
from crossfoot.releases.status import RunStanding, Status
from crossfoot.releases.table import release_table
from crossfoot.rendering import board as board_formats, figures, html, layout
from crossfoot.rendering.attachments import report_page
from crossfoot.rendering.facts import Banner
from crossfoot.rendering.figures import Trend, TrendPoint
from crossfoot.rendering.layout import Concern, Offer, PageLink, ReportPlace, Visit
from crossfoot.rendering.tables import has_grades
from crossfoot.reports import wording
from crossfoot.reports.board import STATES, Board, Subject
from crossfoot.reports.model import SEVERITIES, Decision, Finding, RunReport
from crossfoot.settings import Settings
from crossfoot.storage.files import DamagedFile, Files
from crossfoot.storage.names import Entry, digest
from crossfoot.storage.reports import PAGE, ROWS
from crossfoot.storage.store import LostAttempt, Store
from crossfoot.storage.summaries import CheckSummary

PAGE_ROWS = 500  # on one page of a served list
MOST_REPORTS_AT_ONCE = 300  # that are written after a check. `crossfoot index` writes all

_MOST_CONCERNS = 8  # on the front page
_MOST_LATEST_RUNS = 8
_MOST_REASONS = 3  # in a report's banner
_MOST_RUNS_IN_A_FILE = 2000
_MOST_RUNS_BY_HAZARD = 30  # each costs the reading of a whole report
_BATCH = 64  # pages that a remote store is sent at once
_WRITTEN = "pages.json"  # for each page in the store, a digest of the facts that it shows
_OPEN = "open"  # the filter for every state that needs attention
_AFTER_A_LOSS = "If you accept that, the run before it counts again."
_LAPSED = "What it found by comparing with other runs no longer applies."
_NEED_ATTENTION = ("review", "blocked", "missing")

Progress = Callable[[Sequence[str], int, str], Iterable[str]]


class NoSuchPage(UsageError):
    """A path names no page of the site."""


class ListedRun(NamedTuple):
    path: str
    journal: str
    started: str | None
    models: Sequence[str]
    tasks: Sequence[str]
    state: str
    reason: str


class ListedAttempt(NamedTuple):
    started: str | None
    outcome: str  # a key of `layout.BADGES`
    reason: str
    path: str | None = None
    score: float | None = None
    grade: str | None = None
    metric: str | None = None


class Found(NamedTuple):
    """One page of a filtered list. `previous` and `next` are the queries of its neighbours."""

    rows: Sequence[Any]
    first: int
    total: int
    previous: str | None
    next: str | None


class Pages:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._status = Status(store, settings)
        self._standing_of = cache(self._status.standing)  # each of a run's many tasks asks
        self._findings_in = cache(self._read_findings)

    def page(self, path: str, visit: Visit, query: Mapping[str, str] | None = None) -> str:
        """Makes the page with this path. `query` has the filters of a list."""
        query = defaultdict(str, query or {})
        visit = visit._replace(accepted=query["accepted"])
        if path == layout.INDEX:
            return self._front_page(visit)
        if path == layout.BOARD:
            return self._board_page(visit, query)
        if path == layout.RUNS:
            return self._runs_page(visit, query)
        if name := self._release_names.get(path):
            return self._release_page(name, visit)
        if row := self._rows.get(path):
            return self._subject_page(row, visit)
        if check := self._checks.get(path):
            return self._report_page(check, visit)
        raise NoSuchPage(
            "The store has no such report or subject, and the settings no such release."
        )

    def offer(self, path: str) -> Offer | None:
        """Returns what the form on a page would accept now."""
        if row := self._rows.get(path):
            return self._subject_offer(row)
        check = self._checks.get(path)
        return self._report_place(check).offer if check else None

    def export(self, path: str) -> bytes:
        """Makes a release's export as a zip file. Raises Refusal unless the release is ready."""
        names = {layout.export_path(name): name for name in self._settings.releases}
        if path not in names:
            raise NoSuchPage("The settings have no such release.")
        with TemporaryDirectory() as scratch:
            folder = Path(scratch, "export")
            export(self._status, self._status.board(names[path]), folder)
            return Path(make_archive(str(folder), "zip", folder)).read_bytes()

    def fingerprints(self) -> Iterator[tuple[str, str]]:
        """Yields the path of each subject's and report's page, with a digest of what it shows."""
        version = metadata.version("crossfoot")
        for path, row in self._rows.items():
            yield path, digest(repr((version, self._subject_facts(row))))
        for path, check in sorted(self._checks.items(), key=lambda it: it[1].entry, reverse=True):
            yield path, digest(repr((version, self._report_place(check), self._decisions(check))))

    @property
    def overviews(self) -> list[str]:
        """Gives the paths of the pages that any change in the store can concern."""
        return [*self._release_names, layout.BOARD, layout.RUNS, layout.INDEX]

    # What the store holds, indexed for the pages.

    @cached_property
    def _board(self) -> Board:
        return self._status.board()

    @cached_property
    def _release_names(self) -> dict[str, str]:
        return {layout.release_path(name): name for name in self._settings.releases}

    @cached_property
    def _releases(self) -> list[tuple[PageLink, Board]]:
        named = self._release_names.items()
        return [(PageLink(path, name), self._status.board(name)) for path, name in named]

    @cached_property
    def _in_releases(self) -> dict[str, list[tuple[PageLink, Subject]]]:
        """Maps each subject's id to the releases that hold it, and its row in each."""
        found = defaultdict(list)
        for link, board in self._releases:
            for row in board.rows:
                found[row.id].append((link, row))
        return found

    @cached_property
    def _held(self) -> dict[str, PageLink]:
        """Maps each subject that is ready by itself, but not in some release, to that release."""
        ready = {row.id for row in self._board.rows if row.state == "ready"}
        return {
            row.id: link
            for link, board in self._releases
            for row in board.rows
            if row.state != "ready" and row.id in ready
        }

    @cached_property
    def _rows(self) -> dict[str, Subject]:
        return {layout.subject_path(row.id): row for row in self._board.rows if row.id}

    @cached_property
    def _checks(self) -> dict[str, CheckSummary]:
        listing = self._status.listing
        kept = (check for check in listing.checks if check.entry not in listing.gone)
        return {_path(check.entry): check for check in kept}

    @cached_property
    def _runs(self) -> list[CheckSummary]:
        """Gives the runs and the trials that have a report, the newest first."""
        runs = [*self._status.runs(), *self._status.trials()]
        kept = [check for check in reversed(runs) if _path(check.entry) in self._checks]
        return sorted(kept, key=lambda check: check.started or "", reverse=True)

    @cached_property
    def _losses(self) -> dict[str, LostAttempt]:
        """Gives the open attempts that have no usable report, by the address that accepts each."""
        return {each.address: each for each in self._status.losses.open}

    @cached_property
    def _held_by_loss(self) -> dict[str, int]:
        return {address: len(self._status.held_by(it)) for address, it in self._losses.items()}

    @cached_property
    def _counting(self) -> set[str]:
        """Gives the keys of the runs that some row of the board or of a release rests on."""
        boards = [self._board, *(board for _, board in self._releases)]
        paths = {layout.report_path(row.report) for it in boards for row in it.rows if row.report}
        return {self._checks[path].run.key for path in paths if path in self._checks}

    def _standing(self, check: CheckSummary) -> RunStanding:
        """Says how a run stands. One that no row rests on is replaced, and it is not said by which.

        So a new run changes the page of the one before it, and not those of a year of nights.
        A sample with findings may have raised an alert, so they can still be accepted.
        """
        is_open_sample = check.findings and any(each.sampled for each in check.attempts)
        if check.trial or not check.attempts or is_open_sample or check.run.key in self._counting:
            return self._standing_of(check.entry)
        found = f"It had: {check.findings[0].problem}" if check.findings else ""
        return RunStanding("replaced", f"Another attempt counts in its place. {found}".strip())

    def _decisions(self, check: CheckSummary) -> list[Decision]:
        return self._status.decisions.get(check.run.content, [])

    @cached_property
    def _neighbours(self) -> dict[tuple[str, str], PageLink]:
        """Maps a run's key and "before" or "after" to the next run of its model and benchmarks."""
        series = defaultdict(list)
        for check in self._runs:
            if check.started and not check.trial:
                for sut in check.suts:
                    series[check.entry.benchmark_key, sut].append(check)
        found = {}
        for checks in series.values():
            for later, earlier in pairwise(checks):
                found[later.run.key, "before"] = _link(earlier)
                found[earlier.run.key, "after"] = _link(later)
        return found

    # The front page and the lists.

    def _front_page(self, visit: Visit) -> str:
        concerns = self._concerns()
        waiting = [row for concern in concerns for row in concern.rows]
        going_wrong = [run for run in self._board.running if run.problem]
        if count := len(concerns) + len(going_wrong):
            verb = "needs" if count == 1 else "need"
            state = "blocked" if layout.worst(waiting) == "blocked" else "review"
            headline = f"{wording.counted(count, 'problem')} {verb} attention"
            banner = Banner(*layout.BADGES[state], headline)
        elif self._board.rows:
            banner = Banner("pass", "Ready", "Everything is ready")
        else:
            banner = board_formats.banner(self._board)
        return html.fill(
            "front.html",
            site=visit,
            banner=banner,
            board=self._board,
            concerns=concerns,
            going_wrong=going_wrong,
            held=self._held,
            most=_MOST_CONCERNS,
            releases=self._releases,
            runs=[self._listed(check) for check in self._runs[:_MOST_LATEST_RUNS]],
        )

    def _concerns(self) -> list[Concern]:
        """Lists all that is not ready: first what holds back a release, and then the worst."""
        found: dict[object, Concern] = {}
        for link, board in [*self._releases, (None, self._board)]:
            for cause, rows in _by_cause(board.rows).items():
                concern = found.setdefault(cause, Concern([], []))
                known = {(row.id, row.sut, row.benchmark) for row in concern.rows}
                concern.rows.extend(it for it in rows if (it.id, it.sut, it.benchmark) not in known)
                if link:
                    concern.releases.append(link)
        return sorted(found.values(), key=lambda it: (not it.releases, _urgency(it.rows[0])))

    def _board_page(self, visit: Visit, query: Mapping[str, str]) -> str:
        rows = sorted(self._board.rows, key=lambda it: (_urgency(it), it.id not in self._held))
        kept = [
            row
            for row in rows
            if _names_match(query, [f"{row.sut} {row.variant or ''}"], [row.benchmark])
            and (
                _state_matches(query, row.state)
                or (query["state"] == _OPEN and row.id in self._held)
            )
        ]
        return html.fill(
            "list.html",
            site=visit,
            section="Board",
            summary=f"{layout.counts(rows)} Each is one model on one task, as of its latest run.",
            found=_paged(kept, visit, query),
            held=self._held,
            **self._filters(query, STATES[:3]),
        )

    def _runs_page(self, visit: Visit, query: Mapping[str, str]) -> str:
        kept = [it for it in self._runs if _names_match(query, it.suts, it.benchmarks)]
        if query["state"]:
            kept = [it for it in kept if _state_matches(query, self._listed(it).state)]
        found = _paged(kept if visit.token else kept[:_MOST_RUNS_IN_A_FILE], visit, query)
        summary = f"{wording.counted(len(self._runs), 'run')}, the newest first."
        if found.total < len(kept):
            summary += f" Past the first {found.total:,}, each is on its subject's page."
        return html.fill(
            "list.html",
            site=visit,
            section="Runs",
            summary=summary,
            found=found._replace(rows=list(map(self._listed, found.rows))),
            **self._filters(query, [*STATES[:3], "replaced", "trial"]),
        )

    def _filters(self, query: Mapping[str, str], states: Sequence[str]) -> dict[str, object]:
        names = {
            "model": sorted({row.sut for row in self._board.rows}),
            "task": sorted({row.benchmark for row in self._board.rows}),
        }
        choices = {_OPEN: "Needs attention"} | {it: layout.BADGES[it][1] for it in states}
        return {"query": query, "names": names, "choices": choices}

    def _listed(self, check: CheckSummary) -> ListedRun:
        standing = self._standing(check)
        models = list(dict.fromkeys(map(layout.model_name, standing.rows)))
        if len(models) != len(check.suts):
            models = list(check.suts)
        head = _path(check.entry), check.journal, check.started, models, check.benchmarks
        if standing.state == "ready" and (held := self._held_in_run(standing)):
            return ListedRun(*head, "review", _objection(held[0]))
        return ListedRun(*head, standing.state, _reasons(standing)[0])

    # A release.

    def _release_page(self, name: str, visit: Visit) -> str:
        board, table = self._status.board(name), release_table(self._status, name)
        concerns = [Concern(it, []) for it in _by_cause(sorted(board.rows, key=_urgency)).values()]
        numbers = {_place(row): at for at, it in enumerate(concerns, 1) for row in it.rows}
        anchors, groups = {}, []  # where each cell leads, unless to its only subject's page
        for down, row in enumerate(table.rows, 1):
            for across, (column, cell) in enumerate(zip(table.columns, row.cells, strict=True), 1):
                id = f"cell-{down}-{across}"
                if held := [numbers[_place(it)] for it in cell.subjects if _place(it) in numbers]:
                    anchors[id] = f"concern-{min(held)}"
                elif len({it.id for it in cell.subjects}) != 1:
                    anchors[id] = id
                    groups.append((id, f"{row.label} on {column.label}", cell.subjects))
        return html.fill(
            "release.html",
            site=visit,
            banner=board_formats.banner(board),
            summary=layout.counts(board.rows),
            export=f"crossfoot status --release {shlex.quote(name)} --export FOLDER",
            table=table,
            concerns=concerns,
            anchors=anchors,
            groups=groups,
        )

    def _held_in_releases(self, rows: Iterable[Subject]) -> list[Concern]:
        """Lists what a release has against these subjects, beyond what the board has."""
        held = defaultdict(list)
        for row in rows:
            for link, its in self._in_releases.get(row.id, []):
                if its.state != "ready" and (its.state, its.reason) != (row.state, row.reason):
                    held[link].append(its)
        return [Concern(it, [link]) for link, its in held.items() for it in layout.alike(its)]

    def _held_in_run(self, standing: RunStanding) -> list[Concern]:
        """Lists what a release has against this run, and not against another of its subjects'."""
        own = {row.report for row in standing.rows}
        return [it for it in self._held_in_releases(standing.rows) if it.rows[0].report in own]

    def _releases_of(self, rows: Iterable[Subject]) -> list[PageLink]:
        links = (link for row in rows for link, _ in self._in_releases.get(row.id, []))
        return list(dict.fromkeys(links))

    # A subject.

    def _subject_facts(self, row: Subject) -> dict[str, Any]:
        history = self._status.history(row.id)
        attempts = [_attempt(each, _path(each.check.entry) in self._checks) for each in history]
        attempts += [
            ListedAttempt(datetime.fromisoformat(each.started).isoformat(), "lost", each.reason)
            for each in self._status.lost(row.id)
        ]
        decisions: dict[tuple[str, str], tuple[Decision, str | None]] = {
            (decision.decided, decision.by): (decision, None) for decision in row.decisions
        }
        for each in history:
            for decision in each.decisions:
                decisions[decision.decided, decision.by] = decision, _path(each.check.entry)
        return {
            "row": row,
            "current": row.report and layout.report_path(row.report),
            "offer": self._subject_offer(row),
            "releases": self._releases_of([row]),
            "concerns": self._held_in_releases([row]),
            "attempts": sorted(attempts, key=lambda it: it.started or "")[::-1],
            "decisions": [decisions[key] for key in sorted(decisions, reverse=True)],
        }

    def _subject_page(self, row: Subject, visit: Visit) -> str:
        shown = self._subject_facts(row)
        shown["offer"] = self._in_full(shown["offer"])
        dated = [it for it in reversed(shown["attempts"]) if it.started and it.path]
        by_metric = defaultdict(list)
        for it in dated:
            if it.score is not None:
                by_metric[it.metric or "Score"].append(_point(it, it.score))
        trends = figures.trends(by_metric)
        parts = self._hazard_trends(row, dated[-_MOST_RUNS_BY_HAZARD:])
        return html.fill("subject.html", site=visit, trends=trends, parts=parts, **shown)

    def _hazard_trends(self, row: Subject, attempts: list[ListedAttempt]) -> list[Trend]:
        if not (attempts[1:] and row.harness and has_grades(row.harness)):
            return []
        points = defaultdict(list)
        for attempt in attempts:
            with suppress(DamagedFile):  # the board says so if it matters
                run = self._store.reports.load(self._checks[attempt.path or ""].entry).run
                for name, score in figures.hazard_scores(run, row.sut, row.benchmark).items():
                    points[name].append(_point(attempt, score))
        return [it for it in figures.trends_on_one_scale(points) if it.line[1:]]

    def _subject_offer(self, row: Subject) -> Offer | None:
        """Offers the decision that a subject waits for, on the board or else in a release."""
        rows = [row, *(its for _, its in self._in_releases.get(row.id, []))]
        return self._offer(next((it.target for it in rows if it.target), None), rows)

    def _offer(self, target: str | None, rows: Sequence[Subject]) -> Offer | None:
        """Describes what `accept` would take with this target, which is a whole run or loss."""
        if not target:
            return None
        check, loss = self._checks.get(layout.report_path(target)), self._losses.get(target)
        if loss:
            return Offer(target, [], self._scope_of_loss(loss))
        if not check:
            reason = next(row.reason for row in rows if row.target == target)
            return Offer(target, [], f"{reason} {_AFTER_A_LOSS}")
        run = wording.models_on(check.suts, wording.listed(check.benchmarks)) or check.journal
        when = f" of {wording.minute(check.started)}" if check.started else ""
        scope = f"The decision is for one run{when}: {run}. A new run is judged anew."
        can_go_out = any(each.scored and not each.sampled for each in check.attempts)
        return Offer(target, self._standing_of(check.entry).findings, scope, can_go_out)

    def _in_full(self, offer: Offer | None) -> Offer | None:
        """Takes an offer's findings from their report, which also says if a grade is at stake."""
        if offer and offer.findings:
            with suppress(DamagedFile):
                full = self._findings_in(self._checks[layout.report_path(offer.target)].entry)
                findings = [full.get((it.check, it.message), it) for it in offer.findings]
                return offer._replace(findings=findings)
        return offer

    def _read_findings(self, entry: Entry) -> dict[tuple[str, str], Finding]:
        return {(it.check, it.message): it for it in self._store.reports.load(entry).run.findings}

    def _scope_of_loss(self, loss: LostAttempt) -> str:
        """Says which attempt is lost, and how many subjects a decision on it concerns."""
        when = wording.minute(datetime.fromisoformat(loss.started).isoformat())
        where = f" in {loss.journal}" if loss.journal else ""
        held = wording.counted(self._held_by_loss[loss.address], "subject")
        return (
            f"The attempt of {when}{where} has no usable report. {loss.reason} "
            f"It holds back {held}. {_AFTER_A_LOSS}"
        )

    # A report.

    def _report_place(self, check: CheckSummary) -> ReportPlace:
        standing = self._standing(check)
        held = self._held_in_run(standing)
        banner, remarks = _banner_and_remarks(standing, held)
        rows = sorted(standing.rows, key=_urgency)
        waiting = [it for it in (*rows, *(each.rows[0] for each in held)) if it.state != "ready"]
        return ReportPlace(
            banner=banner,
            remarks=remarks,
            next_step=waiting[0].next_step if waiting and not standing.findings else None,
            rows=rows,
            offer=self._offer(standing.target, standing.rows),
            releases=self._releases_of(standing.rows),
            replaced_by=self._successor(check, standing),
            before=self._neighbours.get((check.run.key, "before")),
            after=self._neighbours.get((check.run.key, "after")),
        )

    def _successor(self, check: CheckSummary, standing: RunStanding) -> str | None:
        """Returns the path of the page that shows what counts in a replaced report's place."""
        if standing.replaced_by:
            return _path(standing.replaced_by)
        subjects = self._status.series_of(check) if standing.state == "replaced" else []
        return layout.subject_path(subjects[0].id) if subjects else None

    def _report_page(self, check: CheckSummary, visit: Visit) -> str:
        run = self._store.reports.load(check.entry).run
        run = replace(run, decisions=self._decisions(check))
        rows = self._store.reports.attachment(check.entry, ROWS)
        place = self._report_place(check)
        place = place._replace(offer=self._in_full(place.offer))
        run = _with_findings(run, place.offer.findings if place.offer else ())
        if place.banner and place.banner.tone == "pass" and not run.decisions:
            if run.verdict == "pass":
                place = place._replace(banner=place.banner._replace(headline=wording.meaning(run)))
            else:
                place = place._replace(remarks=[_LAPSED])
        return report_page(run, rows, visit, place)


def refresh_pages(settings: Settings) -> None:
    """Writes the pages after a check or a decision, which stands even if that fails."""
    try:
        write_pages(Store(settings.reports), settings)
    except CrossfootError as error:
        log.warning(f"The stored pages are out of date: {error}")


def write_pages(store: Store, settings: Settings, progress: Progress | None = None) -> None:
    """Brings the pages in the store up to date.

    Without `progress` it writes a bounded number of reports' pages: first those that have become
    wrong, and then the newest. The next call goes on with the rest.
    """
    files = store.files
    with files.lock("locks/pages"):  # or a slower writer could put back an older state
        pages, known = Pages(store, settings_in_force(store, settings)), _written_pages(files)
        now = wording.minute(datetime.now(UTC).isoformat())
        wanted = dict(pages.fingerprints())
        changed = [path for path, shown in wanted.items() if shown != known.get(path)]
        reports = sorted(filter(_is_report, changed), key=lambda path: path not in known)
        later = set() if progress else set(reports[MOST_REPORTS_AT_ONCE:])
        wanted |= dict.fromkeys(pages.overviews, "")
        paths = [*(path for path in changed if path not in later), *pages.overviews]
        paths += filter(_is_report, known.keys() - wanted.keys())

        def write(path: str) -> None:
            visit = Visit(layout.root_of(path), written=now)
            try:
                page = pages.page(path, visit)
            except (DamagedFile, NoSuchPage) as error:  # the old page could say "ready"
                page = html.problem_page(visit, "This report is lost", str(error))
            files.write(path, page.encode())
            known[path] = wanted.get(path, "")

        waiting = iter(progress(paths, len(paths), "Writing") if progress else paths)
        while batch := list(islice(waiting, _BATCH)):
            files.read_each(write, batch)
        for path in known.keys() - wanted.keys():
            del known[path]
            if not _is_report(path):
                files.remove(path)
        files.write(_WRITTEN, msgspec.json.encode(known))


def _written_pages(files: Files) -> dict[str, str]:
    """Reads what each page in the store was written from. A deleted subject's page has no entry."""
    known: dict[str, str] = {}
    with suppress(DamagedFile):
        known = files.read_json(_WRITTEN, dict[str, str]) or {}
    present = {f"{it}/{name}" for it in ("subjects", "releases") for name in files.names(it)}
    return {path: shown for path, shown in known.items() if path in present or _is_report(path)}


def _is_report(path: str) -> bool:
    return re.fullmatch(rf"runs(/[^/.][^/]*){{2}}/{re.escape(PAGE)}", path) is not None


def _path(entry: Entry) -> str:
    return entry.attachment_path(PAGE)


def _link(check: CheckSummary) -> PageLink:
    return PageLink(_path(check.entry), wording.minute(check.started) or "")


def _place(row: Subject) -> tuple[str | None, ...]:
    """Tells apart the rows of a release's board."""
    return row.row, row.column, row.sut, row.benchmark, row.report


def _by_cause(rows: Iterable[Subject]) -> dict[object, list[Subject]]:
    """Groups the subjects that are not ready by their run and reason, or by the attempt lost."""
    groups: dict[object, list[Subject]] = defaultdict(list)
    for row in (each for each in rows if each.state != "ready"):
        is_loss = row.target and not row.findings
        source = row.target if is_loss else (row.sut, row.variant, row.report)
        groups[source, row.state, row.reason].append(row)
    return groups


def _reasons(standing: RunStanding) -> list[str]:
    """Says why a run is not ready. If it has several subjects, each reason names its own."""
    groups = list(_by_cause(sorted(standing.rows, key=_urgency)).values())
    if not (groups and standing.rows[1:]) or standing.state == "replaced":
        return [standing.reason]
    return [f"{layout.subject_names(rows)}: {rows[0].reason}" for rows in groups[:_MOST_REASONS]]


def _with_findings(run: RunReport, findings: Sequence[Finding]) -> RunReport:
    """Adds to a report what came of comparing its run with those that were stored later."""
    own = {each.check for each in run.findings}
    merged = [*run.findings, *(each for each in findings if each.check not in own)]
    return replace(run, findings=sorted(merged, key=lambda it: SEVERITIES.index(it.severity)))


def _objection(concern: Concern) -> str:
    return f"In release {concern.releases[0].text}: {concern.rows[0].reason}"


def _urgency(row: Subject) -> int:
    return layout.WORST_FIRST.index(row.state)


def _banner_and_remarks(standing: RunStanding, held: list[Concern]) -> tuple[Banner, list[str]]:
    """Words how a run stands. `held` is what releases have against it."""
    badge, objections = layout.BADGES[standing.state], list(map(_objection, held))
    if standing.state == "ready" and held:
        return Banner("warning", "Review", "A release holds these scores back."), objections
    if standing.state == "ready":
        decisions = list(map(wording.acceptance, standing.decisions))
        return Banner(*badge, "These scores can be published."), decisions
    remarks = [*_reasons(standing), *objections]
    if standing.state == "replaced" and standing.rows:
        counting = f"It still counts for {layout.subject_names(standing.rows)}."
        banner = Banner("note", "Partly replaced", "Only some of these scores still count.")
        return banner, [counting, *remarks]
    headlines = {
        "review": "These scores cannot be published yet.",
        "blocked": "Do not publish these numbers.",
        "replaced": "This report no longer counts.",
        "trial": "A trial cannot be published.",
    }
    return Banner(*badge, headlines[standing.state]), remarks


def _attempt(judged: JudgedAttempt, has_report: bool) -> ListedAttempt:
    brief, outcome = judged.brief, str(judged.state)
    if judged.state == "ready":
        outcome = "accepted" if judged.decisions else "passed"
    elif brief.sampled and judged.state != "blocked":
        outcome = "sample"
    path = _path(judged.check.entry) if has_report else None
    stated = brief.score, brief.grade, brief.metric
    return ListedAttempt(judged.check.started, outcome, judged.reason, path, *stated)


def _point(attempt: ListedAttempt, score: float) -> TrendPoint:
    kind = "sample" if attempt.outcome == "sample" else layout.BADGES[attempt.outcome][0]
    return TrendPoint(datetime.fromisoformat(attempt.started or ""), score, kind)


def _names_match(query: Mapping[str, str], models: Sequence[str], tasks: Sequence[str]) -> bool:
    """Says whether the filters' texts are part of some model's and some task's name."""
    return all(
        not text or any(text in name.casefold() for name in names)
        for key, names in (("model", models), ("task", tasks))
        for text in [query[key].strip().casefold()]
    )


def _state_matches(query: Mapping[str, str], state: str) -> bool:
    return state in _NEED_ATTENTION if query["state"] == _OPEN else query["state"] in ("", state)


def _paged(rows: Sequence[Any], visit: Visit, query: Mapping[str, str]) -> Found:
    if not visit.token:
        return Found(rows, 1, len(rows), None, None)
    last = max(1, -(-len(rows) // PAGE_ROWS))
    asked = query["page"][:9]
    number = min(max(int(asked), 1), last) if asked.isdecimal() else 1
    filters = {key: query[key] for key in ("model", "task", "state") if query[key]}
    previous, following = (
        urlencode(filters | {"page": it}) if 1 <= it <= last else None
        for it in (number - 1, number + 1)
    )
    start = (number - 1) * PAGE_ROWS
    return Found(rows[start : start + PAGE_ROWS], start + 1, len(rows), previous, following)
