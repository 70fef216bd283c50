"""The store's HTML pages, made afresh from its reports and decisions.

A page that was stored with its report cannot know of later runs and decisions. So `serve` makes
each page as it is asked for, and `index` and `accept` write again those that are out of date.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import metadata
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from crossfoot.rendering import csv, html, index
from crossfoot.rendering.html import Link, Links
from crossfoot.rendering.index import PAGE, Listed
from crossfoot.reports.model import Report, RunReport
from crossfoot.reports.wording import minute
from crossfoot.storage.files import StoreError
from crossfoot.storage.reports import Entry
from crossfoot.storage.store import Store

INDEX = "index.html"  # in the store's root
MOST_RECENT = 50  # checks in the index that `run` keeps
ROWS = "offending-rows.csv"

_ROOT = "../../../"  # from a run's page
_WRITTEN = "pages.json"  # for each page that `write_all` wrote, what it knew then

Progress = Callable[[Sequence[Entry], int, str], Iterable[Entry]]


def run_page(
    run: RunReport, rows: bytes | None, before: Link | None = None, after: Link | None = None
) -> str:
    """`rows` is the stored CSV file, if there is one."""
    listed = csv.rows_by_finding((rows or b"").decode(errors="replace"), run, html.MOST_ROWS)
    links = Links(Link(_ROOT + INDEX), before, after, Link(ROWS) if rows else None)
    return html.render(Report(runs=[run]), {run.journal: listed}, links)


class StoredPages:
    """A stored report never changes, so each is summarised once for as long as this lives."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._listed: dict[Entry, list[Listed]] = {}

    def at(self, path: str) -> str | None:
        """The page with this path in the store, as it should be now. None if it is no page."""
        entries = self._store.reports.entries()
        if path == INDEX:
            return self._index(entries)[0]
        entry = next((each for each in entries if each.attachment_path(PAGE) == path), None)
        return self._page(entry, self._neighbours(entry, entries)) if entry else None

    def write(self, entry: Entry) -> None:
        """Brings one run's page up to date."""
        page = self._page(entry, self._neighbours(entry, self._store.reports.entries()))
        self._store.files.write(entry.attachment_path(PAGE), page.encode())

    def write_recent(self) -> None:
        """An index at a bounded cost. One that `write_all` made of a larger store is kept."""
        files, entries = self._store.files, self._store.reports.entries()
        recent = sorted(entries, key=lambda entry: entry.checked)[-MOST_RECENT:]
        if len(recent) == len(entries) or files.age(_WRITTEN) is None:
            files.write(
                INDEX, self._index(recent, is_whole=len(recent) == len(entries))[0].encode()
            )

    def write_all(self, entries: list[Entry], progress: Progress) -> None:
        """The index, and each page in it that has a new neighbour, decision or Crossfoot."""
        files, version = self._store.files, metadata.version("crossfoot")
        page, shown = self._index(entries, progress)
        written = files.read_json(_WRITTEN, dict[str, str]) or {}
        decided = self._store.decisions.on({self._listed[each][0].digest for each in shown})
        known = {}
        for entry in progress(shown, len(shown), "Linking"):
            path, neighbours = entry.attachment_path(PAGE), self._neighbours(entry, entries)
            decisions = len(decided.get(self._listed[entry][0].digest, []))
            known[path] = repr((version, decisions, *(link and link.href for link in neighbours)))
            if written.get(path) != known[path]:
                files.write(path, self._page(entry, neighbours).encode())
        files.write(_WRITTEN, msgspec.json.encode(known))
        files.write(INDEX, page.encode())

    def _index(
        self,
        entries: list[Entry],
        progress: Progress = lambda entries, *_: entries,
        is_whole: bool = True,
    ) -> tuple[str, list[Entry]]:
        """It lists each journal's latest check, and any trials since."""
        shown, unreadable, settled = [], [], set()
        latest_first = sorted(entries, key=lambda entry: entry.checked, reverse=True)
        for entry in progress(latest_first, len(entries), "Reading"):
            if entry.journal_key in settled:
                continue
            try:
                is_trial = self._summary(entry)[0].trial
                shown.append(entry)
            except StoreError as error:
                is_trial = False
                unreadable.append(str(error))
            if not is_trial:
                settled.add(entry.journal_key)
        shown.sort(reverse=True)
        return index.render([self._listed[entry] for entry in shown], unreadable, is_whole), shown

    def _summary(self, entry: Entry) -> list[Listed]:
        if entry not in self._listed:
            link = quote(entry.attachment_path(PAGE))
            self._listed[entry] = index.listed(self._store.reports.load(entry).run, link)
        return self._listed[entry]

    def _page(self, entry: Entry, neighbours: tuple[Link | None, Link | None]) -> str:
        run = self._store.reports.load(entry).run
        rows = self._store.reports.attachment(entry, ROWS)
        return run_page(replace(run, decisions=self._store.decisions.of(run)), rows, *neighbours)

    def _neighbours(self, entry: Entry, entries: list[Entry]) -> tuple[Link | None, Link | None]:
        """The runs before and after, of the same benchmarks and one of its SUTs."""
        own = self._summary(entry)
        suts = {part.scores.sut for part in own}
        others = [each for each in entries if each.benchmark_key == entry.benchmark_key]
        earlier = [each for each in others if each.started < entry.started]
        later = [each for each in others if each.started > entry.started]
        later.sort(key=lambda each: each.started)  # the latest check of each stays first

        def links(nearest_first: list[Entry]) -> Iterator[Link]:
            for other in nearest_first:
                try:
                    parts = self._summary(other)
                except StoreError:  # the index names it
                    continue
                for part in parts:
                    if part.scores.sut in suts and part.started and not part.trial:
                        yield Link(_ROOT + part.link, minute(part.started) or "")

        if not own[0].started:
            return None, None
        return next(links(earlier), None), next(links(later), None)
