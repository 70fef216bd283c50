"""Keeps each alert until every URL has it, across processes and restarts.

    outbox/TOPIC+NUMBER+ID.json         an alert that some URL has yet to get
    alerts/TOPIC/NUMBER+ID.json         its copy, which stays
    alerts/TOPIC/NUMBER+ID+URL.*        its receipts

The topic is a run or a job, say. The numbers give the order of all alerts.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from posixpath import basename, dirname
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from crossfoot.alerts import migration, service_messages
from crossfoot.alerts.channels import (
    SEND_SECONDS,
    Channel,
    DeliveryError,
    all_channels,
    channels_for,
    send,
)
from crossfoot.alerts.message import Alert
from crossfoot.errors import UsageError
from crossfoot.logs import log
from crossfoot.settings import Settings
from crossfoot.storage.files import DamagedFile, Files, StoreError
from crossfoot.storage.names import digest
from crossfoot.storage.store import spare_folder

Result = TypeVar("Result")

QUICK_RETRIES = 2  # of a server error at the first try
FIRST_PAUSE_SECONDS = 5
LONGEST_PAUSE_SECONDS = 3600
STUCK_SECONDS = 600  # then the other kind of URL is told of the one that fails
GIVE_UP_SECONDS = 3 * 24 * 3600


class _Pending(NamedTuple):
    files: Files
    name: str
    alert: Alert

    @property
    def topic(self) -> str:
        return self.name.partition("+")[0]

    def comes_before(self, later: "_Pending") -> bool:
        """Says whether it must be sent first. A recovery must never arrive before its error."""
        return not self._concerns().isdisjoint(later._concerns())

    def _concerns(self) -> set[str]:
        return {self.topic, *self.alert.opens, *self.alert.resolves}


def with_fallbacks(store: Files, settings: Settings) -> list[Files]:
    """Lists the store, then a folder on this machine, then this process's memory."""
    urls = [each.url for each in all_channels(settings)]
    folder = spare_folder(" ".join([store.address(""), *urls]))
    return [store, Files(str(folder)), Files(f"memory://crossfoot/{folder.name}")]


def in_first_that_works(stores: Sequence[Files], work: Callable[[Files], Result]) -> Result:
    try:
        return work(stores[0])
    except StoreError:
        if not stores[1:]:
            raise
        return in_first_that_works(stores[1:], work)


def post(files: Files, topic: str, number: int, alert: Alert) -> str:
    """Queues an alert and returns its file. Two processes give one alert the same name."""
    identity = digest(f"{datetime.now(UTC).date()} {alert.title} {alert.opens} {alert.resolves}")
    name, content = f"{topic}+{number}+{identity}.json", msgspec.json.encode(alert)
    files.write(_copy_of(name), content)
    files.write(f"outbox/{name}", content)
    return f"outbox/{name}"


class _Receipts:
    """How far one alert has got with one URL. The files are empty, so that a full disk takes them.

    STEM.try-N           is written before the try, so a killed sender has used that try up
    STEM.wait-N-SECONDS  the receiver answered try N with a Retry-After
    STEM.got-WHO         one of the URL's recipients has the alert
    STEM.sent            all of them have it
    """

    def __init__(self, stores: Sequence[Files], stem: str) -> None:
        self._stores = stores
        self._stem = stem
        self._found = self._list()

    @property
    def is_sent(self) -> bool:
        return "sent" in self._found

    @property
    def tries(self) -> int:
        return len(self._named("try-"))

    @property
    def reached(self) -> set[str]:
        return set(self._named("got-"))

    @property
    def is_due(self) -> bool:
        """Says whether the pause after the last try is over. Each pause is twice the one before."""
        pause = min(FIRST_PAUSE_SECONDS * 2 ** (self.tries - 1), LONGEST_PAUSE_SECONDS)
        return not self.tries or self._age(f"try-{self.tries}") >= pause

    @property
    def wait_seconds(self) -> float:
        """Says what is left of the Retry-After that answered the last try."""
        prefix = f"wait-{self.tries}-"
        return max([0, *(int(each) - self._age(prefix + each) for each in self._named(prefix))])

    @property
    def failing_seconds(self) -> float:
        """Measures from the first try to the last, so that time with no sender does not count."""
        return self._age("try-1") - self._age(f"try-{self.tries}") if self.tries else 0

    def add(self, name: str) -> None:
        def claim(files: Files) -> Files:
            files.claim(f"{self._stem}.{name}")
            return files

        self._found[name] = in_first_that_works(self._stores, claim)

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Waits for any other sender, and then reads what that one did."""
        with ExitStack() as stack:
            name, seconds = f"{self._stem}.lock", SEND_SECONDS + 20
            in_first_that_works(self._stores, lambda f: stack.enter_context(f.lock(name, seconds)))
            self._found = self._list()
            yield

    def _named(self, prefix: str) -> list[str]:
        return [name.removeprefix(prefix) for name in self._found if name.startswith(prefix)]

    def _list(self) -> dict[str, Files]:
        found: dict[str, Files] = {}
        prefix = f"{basename(self._stem)}."
        for files in self._stores:
            with suppress(StoreError):
                names = files.names(dirname(self._stem))
                found |= {n.removeprefix(prefix): files for n in names if n.startswith(prefix)}
        return found

    def _age(self, name: str) -> float:
        files = self._found.get(name, self._stores[0])
        return abs(files.age(f"{self._stem}.{name}") or 0)


class Outbox:
    def __init__(self, settings: Settings, stores: Sequence[Files]) -> None:
        self._settings = settings
        self._stores = stores
        self._rate_limited: set[Channel] = set()  # these get nothing until their wait is over

    def deliver(self, topic: str | None = None, at_once: bool = False) -> None:
        """Sends one topic's alerts now, or else all that are due. Raises if any stay pending."""
        pending = self._pending()
        self._rate_limited = {
            channel
            for each in pending
            for channel in self._copies(each.alert)
            if self._receipts(each, channel).wait_seconds
        }
        if topic:
            own = [each for each in pending if each.topic == topic]
            pending = [each for each in pending if any(map(each.comes_before, own))]
        held_up: list[tuple[Channel, _Pending]] = []
        reasons: list[str] = []
        for each in pending:
            waiting = {channel for channel, earlier in held_up if earlier.comes_before(each)}
            # A notice must not open again what a later alert has resolved.
            still_open = set(each.alert.opens).difference(*(p.alert.resolves for p in pending))
            failures = self._deliver(each, waiting, sorted(still_open), at_once or bool(topic))
            reasons += failures.values()
            held_up += [(c, each) for c in failures if c and not self._receipts(each, c).reached]
        if reasons:
            listed = "; ".join(dict.fromkeys(reasons))
            raise DeliveryError(f"An alert was not delivered and stays pending: {listed}.")

    def is_pending(self, topic: str) -> bool:
        """Says whether some URL has yet to get an alert on this topic."""
        return any(each.topic == topic for each in self._pending())

    def _pending(self) -> list[_Pending]:
        found = []
        for files in self._stores:
            with suppress(StoreError):  # whatever writes to the store reports that
                names = (name for name in files.names("outbox") if name.count("+") == 2)
                for name in sorted(names, key=lambda name: name.split("+")[1].zfill(12)):
                    with suppress(StoreError):
                        if alert := _read(files, name):
                            found.append(_Pending(files, name, alert))
        return found

    def _deliver(
        self, pending: _Pending, waiting: set[Channel], still_open: list[str], at_once: bool
    ) -> dict[Channel | None, str]:
        """Returns why it stays pending, for each URL."""
        has_no_url = pending.alert.audiences and not self._readers(pending.alert)
        if has_no_url and (pending.files.age(f"outbox/{pending.name}") or 0) < GIVE_UP_SECONDS:
            return {None: f"no {pending.alert.audiences[0]} URL is set"}  # `serve` may have one
        failures: dict[Channel | None, str] = {}
        for channel, alert in self._copies(pending.alert).items():
            receipts = self._receipts(pending, channel)
            if receipts.is_sent or receipts.failing_seconds >= GIVE_UP_SECONDS:
                continue
            failure: str | None = f"{channel.label}: waiting to try again"
            if channel not in waiting | self._rate_limited and (at_once or receipts.is_due):
                failure = self._try(channel, alert, receipts)
            elif receipts.tries == 1:
                with receipts.exclusively():  # another process may be in the middle of that try
                    failure = None if receipts.is_sent else failure
            if failure and receipts.failing_seconds + receipts.wait_seconds >= STUCK_SECONDS:
                self._tell_the_others(pending, still_open, failure)
            if failure and receipts.failing_seconds >= GIVE_UP_SECONDS:
                log.error("Gave up an alert.", reason=failure, title=alert.title)
            elif failure:
                failures[channel] = failure
        if not failures:
            with suppress(StoreError):  # its receipts keep it from being sent again
                pending.files.remove(f"outbox/{pending.name}")
        return failures

    def _readers(self, alert: Alert) -> list[Channel]:
        return [url for each in alert.audiences for url in channels_for(each, self._settings)]

    def _copies(self, alert: Alert) -> dict[Channel, Alert]:
        """Makes each URL's copy. Every pager resolves incidents, and the audience's open them."""
        woken = channels_for(alert.audience, self._settings) if alert.audience else []
        pagers = [each for each in all_channels(self._settings) if alert.resolves and each.is_pager]
        return {
            channel: alert if channel in woken else replace(alert, opens=[])
            for channel in [*self._readers(alert), *pagers]
        }

    def _tell_the_others(self, pending: _Pending, still_open: list[str], reason: str) -> None:
        notice = replace(service_messages.undelivered(pending.alert, reason), opens=still_open)
        for channel in set(all_channels(self._settings)) - set(self._readers(pending.alert)):
            receipts = self._receipts(pending, channel, "+notice")
            if not (receipts.is_sent or receipts.wait_seconds) and receipts.is_due:
                self._try(channel, notice, receipts)

    def _receipts(self, pending: _Pending, channel: Channel, suffix: str = "") -> _Receipts:
        stem = _copy_of(pending.name).removesuffix(".json")
        return _Receipts(self._stores, f"{stem}+{channel.key}{suffix}")

    def _try(self, channel: Channel, alert: Alert, receipts: _Receipts) -> str | None:
        """Sends the alert to one URL, and returns why that failed, if it did."""
        with receipts.exclusively():
            if receipts.is_sent:
                return None
            if receipts.wait_seconds:  # another process has just been refused
                return f"{channel.label}: waiting to try again"
            receipts.add(f"try-{receipts.tries + 1}")
            retries = QUICK_RETRIES if receipts.tries == 1 else 0
            try:
                sent = send(channel, alert, receipts.reached, retries)
            except UsageError as error:
                return str(error).rstrip(".")
            if sent.wait_seconds:
                receipts.add(f"wait-{receipts.tries}-{sent.wait_seconds}")
                self._rate_limited.add(channel)
            if sent.failure:
                for recipient in sent.reached - receipts.reached:
                    receipts.add(f"got-{recipient}")
                return sent.failure
            receipts.add("sent")
        if sent.reached:
            log.info("Sent an alert.", to=channel.label, title=alert.title)
        return None


def _read(files: Files, name: str) -> Alert | None:
    """Reads a pending alert, or returns None if another process has just delivered it."""
    try:
        return migration.read_alert(files, f"outbox/{name}")
    except DamagedFile:
        with suppress(DamagedFile):
            if copy := migration.read_alert(files, _copy_of(name)):
                return copy
        return service_messages.lost(name.partition("+")[0])


def _copy_of(name: str) -> str:
    return f"alerts/{name.replace('+', '/', 1)}"
