"""Remembers alerts and delivers each once to each URL, across processes and restarts.

    outbox/SUBJECT+N+SIGNATURE.json                 an alert that some URL has yet to get
    alerts/SUBJECT/N+SIGNATURE.json                 every alert about that subject
    alerts/SUBJECT/N+SIGNATURE+CHANNEL.claim-K      someone is sending it
    alerts/SUBJECT/N+SIGNATURE+CHANNEL.sent         it arrived

Two checks that race with the same findings choose the same names, and one of them wins the claim.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count

import msgspec
from msgspec.structs import replace

from crossfoot.alerts.channels import (
    SEND_SECONDS,
    Channel,
    DeliveryError,
    all_channels,
    channels_for,
)
from crossfoot.alerts.compose import about_stuck
from crossfoot.alerts.message import Alert
from crossfoot.alerts.repeats import unless_repeated
from crossfoot.errors import CrossfootError
from crossfoot.logs import log
from crossfoot.settings import Settings
from crossfoot.storage.files import Files

CLAIM_SECONDS = SEND_SECONDS + 15  # an older claim was left by a process that died
STUCK_SECONDS = 600  # then the URLs that work are told of the one that does not


class Outbox:
    def __init__(self, settings: Settings, files: Files) -> None:
        self._settings = settings
        self._files = files

    def post(self, alert: Alert, *, again: bool = False, summed_up: bool = False) -> str:
        """Queues the alert unless it is a repeat, and says what became of it.

        With `summed_up`, a summary tells of it, so it is remembered and not sent.
        """
        said = self._said(alert.subject)
        message = unless_repeated(alert, said, again)
        if message is None:
            return "Nothing new to tell."
        if said and not channels_for(message.audience, self._settings):
            message = replace(message, audience=said[-1].audience)
        if not channels_for(message.audience, self._settings):
            _log_unsent(message)
            return f"No {message.audience} URL is set, so the alert was only logged."

        name, content = f"{len(said):04}+{message.signature}.json", msgspec.json.encode(message)
        is_sent = again or not summed_up
        if is_sent:  # first, so that what is remembered as said cannot be lost
            self._files.write(f"outbox/{message.subject}+{name}", content)
        self._files.write(f"alerts/{message.subject}/{name}", content)
        return message.title if is_sent else "Left to the summary of the first sweep."

    def deliver(self, subject: str | None = None) -> None:
        """Sends what is pending, on one subject or on all. What fails stays, and raises."""
        pending: dict[str, list[str]] = {}
        for name in self._files.names("outbox"):
            pending.setdefault(name.partition("+")[0], []).append(name)
        reasons: list[str] = []
        for names in pending.values() if subject is None else [pending.get(subject, [])]:
            try:
                reasons += self._deliver_in_order(names)
            except CrossfootError as error:
                reasons.append(str(error).rstrip("."))
        if reasons:
            listed = "; ".join(dict.fromkeys(reasons))
            raise DeliveryError(f"An alert was not delivered and stays pending: {listed}.")

    def _said(self, subject: str) -> list[Alert]:
        folder = f"alerts/{subject}"
        names = [name for name in self._files.names(folder) if name.endswith(".json")]
        alerts = (self._files.read_json(f"{folder}/{name}", Alert) for name in names)
        return [alert for alert in alerts if alert]

    def _deliver_in_order(self, names: Sequence[str]) -> list[str]:
        """A URL that fails gets no later alert on the subject, lest a recovery come first."""
        failures: dict[Channel, str] = {}
        for name in names:
            alert = self._files.read_json(f"outbox/{name}", Alert)
            if alert is None:  # another process has just delivered it
                continue
            channels = channels_for(alert.audience, self._settings)
            if not channels:
                raise DeliveryError(f"no {alert.audience} URL is set")
            for channel in channels:
                try:
                    if channel not in failures:
                        self._send_once(alert, name, channel)
                except CrossfootError as error:
                    failures[channel] = str(error).rstrip(".")
            if failures.keys().isdisjoint(channels):
                self._files.remove(f"outbox/{name}")
            elif (self._files.age(f"outbox/{name}") or 0) > STUCK_SECONDS:
                self._tell_the_others(about_stuck(alert, [*failures.values()]), name, channels)
        return [*failures.values()]

    def _tell_the_others(self, alert: Alert, name: str, tried: Sequence[Channel]) -> None:
        for channel in all_channels(self._settings):
            if channel not in tried:
                with suppress(CrossfootError):  # the alert stays pending, so this is tried again
                    self._send_once(alert, name, channel)

    def _send_once(self, alert: Alert, name: str, channel: Channel) -> None:
        stem = f"alerts/{name.removesuffix('.json').replace('+', '/', 1)}+{channel.key}"
        claim = None
        # Asking again after the claim is won covers a sender that finished in between.
        while self._files.read(f"{stem}.sent") is None:
            if claim:
                try:
                    channel.send(alert)
                except BaseException:
                    self._files.remove(claim)
                    raise
                self._files.write(f"{stem}.sent", datetime.now(UTC).isoformat().encode())
                log.info("Sent an alert.", to=channel.label, title=alert.title)
            elif not (claim := self._claim(stem)):
                time.sleep(0.5)

    def _claim(self, stem: str) -> str | None:
        """Takes the first claim that is free, unless a live sender holds one before it."""
        for number in count():
            claim = f"{stem}.claim-{number}"
            if self._files.claim(claim):
                return claim
            if abs(self._files.age(claim) or 0) < CLAIM_SECONDS:
                break
        return None


def send_unrecorded(alert: Alert, settings: Settings) -> bool:
    """Sends at once, for when the store is what failed. Says whether it reached anyone."""
    channels = channels_for(alert.audience, settings)
    if not channels:
        _log_unsent(alert)
    arrived = False
    for channel in channels:
        try:
            channel.send(alert)
            arrived = True
        except CrossfootError as error:
            log.error("An alert was not delivered.", reason=str(error))
    return arrived


def _log_unsent(alert: Alert) -> None:
    variable = f"CROSSFOOT_{alert.audience.upper()}_URLS"
    log.warning(
        f"No alert URL is set ({variable}), so here is the alert.\n{alert.title}\n{alert.body()}"
    )
