"""Knows the runs under a watched folder and their files' stamps, without listing it each time.

On a disk, a folder is listed again only if its own date or that of one of its files has changed.
Each refresh looks at the folders that are in use, and at as many others, in turn, as it can afford.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from crossfoot.errors import UsageError
from crossfoot.reading import files
from crossfoot.schemas.discovery import Unsearchable, is_candidate, journal_of, search
from crossfoot.storage.names import digest

_STATS_PER_REFRESH = 2000
_MOST_RECENT = 50  # the folders that changed last, which are the likeliest to change next
_TICK_NS = 2 * 10**9  # the coarsest clock of a file system: two changes within it have one date

Stamp = tuple[int, int, int] | None  # size, mtime and ctime; None for what is not there


def require_folder(folder: str) -> None:
    """Raises unless the folder is there. A mistyped or unmounted one would look empty for ever."""
    # In object storage an empty folder does not exist, so only its bucket must.
    place = "/".join(folder.split("/")[:3]) if files.is_url(folder) else folder
    try:
        is_folder = files.is_folder(place)
    except Exception as error:  # each back end raises classes of its own
        raise UsageError(f"Cannot watch {folder} ({type(error).__name__}).") from None
    if not is_folder:
        raise UsageError(f"Cannot watch {folder}: it is not a folder.")


def make_folder(folder: str) -> str:
    """Makes a folder on a disk if it can, and returns it. Whatever uses it reports a failure."""
    if not files.is_url(folder):
        with suppress(OSError):
            os.makedirs(folder, exist_ok=True)
    return folder


class WatchedFolder:
    """Says which journals a folder holds, and which of its files have changed."""

    def __init__(self, top: str) -> None:
        self._top = top
        self._listings = _Listings(top)
        self._candidates: list[files.Child] = []
        self._recognised: dict[str, tuple[Hashable, str | None]] = {}  # each file's journal
        self._owned: set[str] = set()  # the files that some run has claimed
        self._unowned: dict[str, str] = {}  # the stamps of the other files, by folder
        self.unsearchable: list[Unsearchable] = []

    def refresh(self, in_use: Iterable[str], known: Callable[[], set[str]]) -> set[str]:
        """Returns the folders that have changed. Those `in_use` are certain to be looked at.

        `known` gives the folders in which runs keep files, which can lie outside the watched one.
        """
        self._listings.refresh(in_use)
        if self._listings.is_reshaped:
            self._search(known())
        for problem in self.unsearchable:
            if problem.path == self._top:
                raise problem.with_traceback(None)
        return self._listings.changed

    def journals(self, checked: Collection[str]) -> set[str]:
        """Returns the journal of each run. One that was `checked` stays one, even if ruined."""
        found = (
            file.path if file.path in checked else self._journal_of(file)
            for file in self._candidates
        )
        return set(filter(None, found))

    def forget(self, journal: str) -> None:
        """Has a file recognised afresh, when its folder next changes."""
        self._recognised.pop(journal, None)
        self._owned.discard(journal)

    def set_owned(self, paths: Iterable[str]) -> None:
        self._owned = set(paths)
        self._unowned.clear()

    def add_owned(self, paths: Sequence[str]) -> None:
        if not self._owned.issuperset(paths):
            self._owned.update(paths)
            self._unowned.clear()

    def stamp_of(self, paths: Sequence[str]) -> str:
        """Returns a digest that changes when any of these files does."""
        return digest(repr([self._listings.stamps(files.parent(path)).get(path) for path in paths]))

    def stamp_of_unowned(self, folders: Sequence[str]) -> str:
        """Returns a digest of the files in these folders that no run has claimed."""
        for folder in folders:
            if folder not in self._unowned:
                listed = self._listings.stamps(folder).items()
                self._unowned[folder] = repr([e for e in listed if e[0] not in self._owned])
        return digest(" ".join(self._unowned[folder] for folder in folders))

    def _search(self, visited: set[str]) -> None:
        def entries(folder: str) -> list[files.Child]:
            visited.add(folder)
            return self._listings.entries(folder)

        found = list(search(self._top, entries))
        self._listings.keep_only(visited)
        self._candidates = [each for each in found if isinstance(each, files.Child)]
        kept = self._recognised.keys() & {each.path for each in self._candidates}
        self._recognised = {path: self._recognised[path] for path in kept}
        self.unsearchable = [each for each in found if isinstance(each, Unsearchable)]

    def _journal_of(self, file: files.Child) -> str | None:
        """Opens a file only if it has changed, and is not known to be a part of some run."""
        before, journal = self._recognised.get(file.path, (None, None))
        if file.path in self._owned and journal != file.path:
            return None
        stamps = self._listings.stamps(file.path.removesuffix(file.name).rstrip("/") or "/")
        stamp = stamps.get(file.path), len(stamps)  # a file that joins it can be its journal
        if stamp != before:
            journal = journal_of(file.path)
            self._recognised[file.path] = stamp, journal
        return journal


@dataclass
class _Listing:
    children: list[files.Child] = field(default_factory=list)
    stamps: dict[str, Hashable] = field(default_factory=dict)  # of files that a run could own
    own: Stamp = None
    is_certain: bool = False  # a change to the folder will show in `own`
    error: Exception | None = None

    @property
    def shape(self) -> object:
        return [child[:-1] for child in self.children], type(self.error)


class _Listings:
    """What each folder holds, as of the last refresh."""

    def __init__(self, top: str) -> None:
        self._top = top
        self._listings: dict[str, _Listing] = {}
        self._turns: deque[str] = deque()
        self._recent: deque[str] = deque(maxlen=_MOST_RECENT)
        self._snapshot: dict[str, list[files.Child]] | None = None
        self.changed: set[str] = set()  # the folders that differ from the refresh before
        self.is_reshaped = False  # something in them has come or gone

    def refresh(self, in_use: Iterable[str]) -> None:
        self._snapshot = files.entries_under(self._top)
        self.changed, self.is_reshaped = set(), not self._listings
        if files.is_url(self._top):
            due = set(self._listings)
        else:
            due = {self._top, *in_use, *self._recent, *self._next_turns()} & self._listings.keys()
        for folder in due:
            if not _is_current(folder, before := self._listings[folder]):
                after = self._listings[folder] = self._list(folder)
                is_reshaped = after.shape != before.shape
                if is_reshaped or after.stamps != before.stamps:
                    self.changed.add(folder)
                    self.is_reshaped |= is_reshaped
        self._recent.extend(self.changed.difference(self._recent))

    def entries(self, folder: str) -> list[files.Child]:
        listing = self._listing(folder)
        if listing.error:
            raise listing.error.with_traceback(None)
        return listing.children

    def stamps(self, folder: str) -> dict[str, Hashable]:
        """Returns each file's stamp by its path. A stamp changes when the file does."""
        if folder not in self._listings and folder.startswith(self._top):
            above = self._listings.get(files.parent(folder))
            if above and all(child.path != folder for child in above.children):
                return {}  # if it appears, the folder above shows that
        return self._listing(folder).stamps

    def keep_only(self, folders: Collection[str]) -> None:
        if gone := self._listings.keys() - folders:
            self.changed |= gone
            self._listings = {key: v for key, v in self._listings.items() if key not in gone}
            self._turns = deque(folder for folder in self._turns if folder not in gone)

    def _next_turns(self) -> Iterator[str]:
        stats = 0
        for _ in range(len(self._turns)):
            self._turns.rotate()
            yield self._turns[0]
            stats += 1 + len(self._listings[self._turns[0]].stamps)
            if stats >= _STATS_PER_REFRESH:
                return

    def _listing(self, folder: str) -> _Listing:
        if folder not in self._listings:
            self._listings[folder] = self._list(folder)
            self._turns.append(folder)
            self._recent.append(folder)
            self.changed.add(folder)
        return self._listings[folder]

    def _list(self, folder: str) -> _Listing:
        is_remote = files.is_url(folder)
        own = None if is_remote else _stamp(folder)
        try:
            if self._snapshot is not None and f"{folder}/".startswith(f"{self._top}/"):
                children = self._snapshot.get(folder, [])
            else:
                children = files.entries(folder)
        except Exception as error:  # each back end raises classes of its own
            return _Listing(error=error)
        kept = [each for each in children if each.is_folder or each.problem or _matters(each)]
        stamps: dict[str, Hashable] = {
            each.path: each.details if is_remote else _stamp(each.path)
            for each in kept
            if not each.is_folder
        }
        is_certain = (
            not is_remote
            and (own is None or abs(time.time_ns() - own[2]) > _TICK_NS)
            and all(os.path.exists(each.path) for each in children)  # a link's target can appear
        )
        return _Listing(kept, stamps, own, is_certain)


def _matters(file: files.Child) -> bool:
    return not file.name.startswith(".") and (
        ".json" in file.name.lower() or is_candidate(file.name)
    )


def _is_current(folder: str, listing: _Listing) -> bool:
    return (
        listing.is_certain
        and _stamp(folder) == listing.own
        and all(_stamp(path) == stamp for path, stamp in listing.stamps.items())
    )


def _stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
