"""Keeps each alert until every URL has it, across processes and restarts.

    outbox/TOPIC+NUMBER+ID.json         an alert that some URL has yet to get
    alerts/TOPIC/NUMBER+ID.json         its copy, which stays
    alerts/TOPIC/NUMBER+ID+URL.*        its receipts

The topic is a journal or a job, say. The numbers give the order of all alerts.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from crossfoot.alerts import migration, service_messages
from crossfoot.alerts.channels import Channel, DeliveryError, all_channels, channels_for
from crossfoot.alerts.message import Alert
from crossfoot.alerts.receipts import Receipts
from crossfoot.alerts.sending import QUICK_RETRIES, send
from crossfoot.errors import UsageError
from crossfoot.logs import log
from crossfoot.settings import Settings
from crossfoot.storage.files import DamagedFile, Files, StoreError
from crossfoot.storage.names import digest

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
        """Whether it must, lest a recovery arrive before its error."""
        return not self._concerns().isdisjoint(later._concerns())

    def _concerns(self) -> set[str]:
        return {self.topic, *self.alert.opens, *self.alert.resolves}


def post(files: Files, topic: str, number: int, alert: Alert) -> str:
    """Returns its file. A process that has not heard of an alert posts it under the same name."""
    identity = digest(f"{datetime.now(UTC).date()} {alert.title} {alert.opens} {alert.resolves}")
    name, content = f"{topic}+{number}+{identity}.json", msgspec.json.encode(alert)
    files.write(_copy_of(name), content)
    files.write(f"outbox/{name}", content)
    return f"outbox/{name}"


class Outbox:
    def __init__(self, settings: Settings, stores: Sequence[Files]) -> None:
        self._settings = settings
        self._stores = stores

    def deliver(self, topic: str | None = None, at_once: bool = False) -> None:
        """Sends one topic's alerts now, or else all that are due. Raises if any stay pending."""
        pending = self._pending()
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
            failure, doubt = f"{channel.label}: waiting to try again", None
            if channel not in waiting and (at_once or receipts.is_due):
                failure, doubt = _try(channel, alert, receipts)
            elif receipts.tries == 1:
                with receipts.exclusively():  # another process may be in the middle of that try
                    failure = "" if receipts.is_sent else failure
            if doubt or (failure and receipts.failing_seconds >= STUCK_SECONDS):
                self._tell_the_others(pending, still_open, doubt or failure)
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
        """Any pager may hold an incident that is over, but only the audience's are woken."""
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
            if not receipts.is_sent and receipts.is_due:
                _try(channel, notice, receipts)

    def _receipts(self, pending: _Pending, channel: Channel, suffix: str = "") -> Receipts:
        stem = _copy_of(pending.name).removesuffix(".json")
        return Receipts(self._stores, f"{stem}+{channel.key}{suffix}")


def _try(channel: Channel, alert: Alert, receipts: Receipts) -> tuple[str, str | None]:
    """Returns why it failed, or nothing, and any doubt about what counts as delivered."""
    with receipts.exclusively():
        if receipts.is_sent:
            return "", None
        receipts.add(f"try-{receipts.tries + 1}")
        retries = QUICK_RETRIES if receipts.tries == 1 else 0
        try:
            sent = send(channel, alert, receipts.reached, retries)
        except UsageError as error:
            return str(error).rstrip("."), None
        if sent.failure:
            for recipient in sent.reached - receipts.reached:
                receipts.add(f"got-{recipient}")
        else:
            receipts.add("sent")
    if sent.doubt:
        log.warning("An alert went out, but may not have arrived.", reason=sent.doubt)
    elif sent.reached and not sent.failure:
        log.info("Sent an alert.", to=channel.label, title=alert.title)
    return sent.failure or "", sent.doubt


def _read(files: Files, name: str) -> Alert | None:
    """None if another process has just delivered it."""
    read = migration.read_alert if migration.is_from_0_1(name) else _read_alert
    try:
        return read(files, f"outbox/{name}")
    except DamagedFile:
        with suppress(DamagedFile):
            if copy := read(files, _copy_of(name)):
                return copy
        return service_messages.lost(name.partition("+")[0])


def _read_alert(files: Files, name: str) -> Alert | None:
    return files.read_json(name, Alert)


def _copy_of(name: str) -> str:
    return f"alerts/{name.replace('+', '/', 1)}"
