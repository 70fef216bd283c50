"""Which checks count: those under the settings in force, and of one run those that stand.

A run can be checked many times: at several places, under several policies, and with its files
changed or missing. Only the order of the checks at one place matters, since it is the order in
which the files there changed. No clock is asked.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from os.path import basename
from typing import NamedTuple

import msgspec
from pydantic import ValidationError

from crossfoot.policy import Policy, Section
from crossfoot.reading import files
from crossfoot.settings import Release, Settings
from crossfoot.storage import upgrade
from crossfoot.storage.names import Entry, digest
from crossfoot.storage.store import Store
from crossfoot.storage.summaries import CheckSummary, policy_digest

_SETTINGS_FILE = "settings.json"


class Rules(NamedTuple):
    """What a check must have been made under, to count today."""

    policy: str
    extensions: str
    today: date

    @classmethod
    def of(cls, settings: Settings, today: date) -> "Rules":
        policy = policy_digest(settings.policy.model_dump(mode="json"))
        return cls(policy, extensions_digest(settings), today)

    def objection(self, check: CheckSummary) -> str | None:
        """Says why a check does not count, or returns None if it does."""
        if check.policy not in (None, self.policy):
            return "It was checked under another policy than the one in force."
        if check.circumstances.extensions not in (None, self.extensions):
            return "It was checked with other plugins or parameter files than those in force."
        if check.expires and check.expires < self.today:
            return f"A waiver that its check used expired on {check.expires}."
        return None


class _NotedSettings(Section):
    """The settings that a store's pages and incidents follow."""

    policy: Policy
    plugins: list[str]
    releases: dict[str, Release]
    is_firm: bool


class StoredRun(msgspec.Struct, gc=False):
    """One run, with all its checks but for trials."""

    checks: list[CheckSummary]  # in the order in which they were made
    standing: list[CheckSummary]  # one, unless copies of the run differ
    fuller: list[CheckSummary]  # they no longer count, but found errors in files now missing
    rank: str  # attempts are in this order
    is_misdated: bool  # it is dated after its first check, or in the future


def put_in_force(store: Store, settings: Settings, is_firm: bool) -> None:
    """Notes these settings in the store. Only firm ones replace firm ones.

    Settings are firm if they come from a settings file or from `serve`. Anyone can check a run from
    another folder, or with a variable set, and that must not tell the team that a score is ready.
    """
    known = _noted(store)
    own = _NotedSettings(
        policy=settings.policy,
        plugins=settings.plugins,
        releases=settings.releases,
        is_firm=is_firm,
    )
    if own != known and (is_firm or not (known and known.is_firm)):
        store.files.write(_SETTINGS_FILE, own.model_dump_json(exclude_defaults=True).encode())


def settings_in_force(store: Store, settings: Settings) -> Settings:
    """Gives a command's own settings if they come from a file, and else those in the store."""
    if settings.policy_is_from_file or not (known := _noted(store)):
        return settings
    noted = {"policy": known.policy, "plugins": known.plugins, "releases": known.releases}
    return settings.model_copy(update=noted)


def _noted(store: Store) -> _NotedSettings | None:
    with suppress(ValidationError):
        return _NotedSettings.model_validate_json(store.files.read(_SETTINGS_FILE) or b"")
    return None


def extensions_digest(settings: Settings) -> str:
    """Gives a digest of the plugins and parameter files, by name and by content."""
    named = []
    for path in [*settings.plugins, *map(str, settings.policy.parameter_files)]:
        named.append(basename(path))
        with suppress(OSError):  # a plugin can be the name of a module
            named.append(files.sha256(path))
    return digest(" ".join(named))


def stored_runs(
    checks: Iterable[CheckSummary], gone: Collection[Entry], rules: Rules, clock_seconds: float
) -> dict[str, StoredRun]:
    """Groups checks by the key of their run. `gone` are those that have lost their reports."""
    by_run: dict[str, list[CheckSummary]] = defaultdict(list)
    for check in checks:
        if not check.trial:
            by_run[check.run.key].append(check)
    # Today's date is the local one, and it is already tomorrow somewhere.
    future = f"{rules.today + timedelta(days=2):%Y%m%d}"
    runs = {}
    for key, its in by_run.items():
        standing = its
        fuller: list[CheckSummary] = []
        if its[1:]:
            its.sort(key=check_order)
            standing, fuller = _standing_and_fuller(its, gone, rules)
        runs[key] = StoredRun(its, standing, fuller, *_rank(its[0], future, clock_seconds))
    return runs


def check_order(check: CheckSummary) -> tuple[int, bool, str]:
    """Gives the key that sorts checks as they were made. Of two at once, an error is the later."""
    number = check.circumstances.number
    return number, bool(number) and check.verdict == "error", check.entry.checked


def time_of_check(entry: Entry) -> str:
    return entry.checked.partition("-")[0]


def _standing_and_fuller(
    checks: list[CheckSummary], gone: Collection[Entry], rules: Rules
) -> tuple[list[CheckSummary], list[CheckSummary]]:
    """Picks among the checks of one run, as `StoredRun` describes them."""
    hashed = [each for each in checks if each.files] or checks
    standing = _versions([each for each in hashed if not rules.objection(each)] or hashed, gone)
    doubted = [each for each in _versions(hashed, gone) if rules.objection(each)]
    unhashed = [each for each in checks if not each.files][-1:]
    failed = (each for each in (*doubted, *unhashed) if each.verdict == "error")
    return standing, [each for each in failed if any(_has_more_files(each, it) for it in standing)]


def _rank(first: CheckSummary, future: str, clock_seconds: float) -> tuple[str, bool]:
    """Gives a run's rank by its first check, and says whether the run is misdated."""
    started, checked = first.entry.started, time_of_check(first.entry)
    if not first.started:
        return first.circumstances.modified or checked, False
    if min(started, checked) > future:  # no clock was right, so only the order of checks is left
        return "", True
    ahead = datetime.fromisoformat(started) - datetime.fromisoformat(checked)
    if ahead.total_seconds() > clock_seconds:
        return checked, True
    return started, False


def _versions(checks: list[CheckSummary], gone: Collection[Entry]) -> list[CheckSummary]:
    """Gives a check of each version of the run's files that no other version has replaced.

    A version replaces those that were at its place before, unless it has fewer files. One that
    only lacks files of another, or is an unfinished copy of a finished run, adds nothing. Nor does
    one that has since been scored again.
    """
    latest = {each.run.content: each for each in checks}
    latest |= {each.run.content: each for each in checks if each.entry not in gone}
    whole = [each for each in latest.values() if not each.crashed and each.entry not in gone]
    checks = [it for it in checks if not any(set(it.files) < set(each.files) for each in whole)]
    if finished := {each.place for each in checks if each.finished}:
        checks = [each for each in checks if each.place in finished]
    last_scored = max(each.scored_at for each in checks)
    checks = [each for each in checks if each.scored_at in (0, last_scored)]
    at_place: dict[str, dict[str | None, CheckSummary]] = defaultdict(dict)
    for check in checks:
        before = at_place[check.place].items()
        at_place[check.place] = {key: it for key, it in before if len(it.files) > len(check.files)}
        at_place[check.place][check.run.content] = check
    present = {content for its in at_place.values() for content in its}
    replaced = {it.run.content for it in checks if it.run.content not in at_place[it.place]}
    return [latest[content] for content in sorted(present - replaced or present, key=str)]


def _has_more_files(check: CheckSummary, other: CheckSummary) -> bool:
    if not check.files:
        return upgrade.saw_more_files(check, other)
    return check.files[:1] == other.files[:1] and len(check.files) > len(other.files)
