"""One try at sending an alert to one URL, which leaves out the recipients who have it."""

import logging
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from crossfoot.alerts.channels import Channel
from crossfoot.alerts.message import LONGEST_BODY, Alert, Level
from crossfoot.storage.names import digest

SEND_SECONDS = 100  # for one message to one URL, with its retries
QUICK_RETRIES = 2  # a second apart

_MAIL_FAILED = "Sending email to"  # as Apprise logs it
_NOTIFY_TYPES: dict[Level, str] = {
    "error": "failure",
    "failure": "failure",
    "warning": "warning",
    "recovery": "success",
    "digest": "info",
    "test": "info",
}

# Only Apprise's debug log says why a send failed. It quotes URLs and replies, so it goes nowhere.
logging.getLogger("apprise").setLevel(logging.DEBUG)
logging.getLogger("apprise").propagate = False


class Sent(NamedTuple):
    reached: set[str]  # digests of the recipients or events, those of earlier tries included
    failure: str | None = None  # why some are left
    doubt: str | None = None  # why some that count as reached may not be


def send(channel: Channel, alert: Alert, reached: Collection[str] = (), retries: int = 0) -> Sent:
    if channel.is_pager:
        return _page(channel, alert, set(reached), retries)
    service = channel.service(retries)
    recipients = _Recipients(service, reached)
    failure = _notify(channel, service, alert, recipients.on_log)
    doubt = recipients.doubt and f"{channel.label} ({service.service_name}): {recipients.doubt}"
    return Sent(recipients.reached, failure, doubt)


def _page(channel: Channel, alert: Alert, reached: set[str], retries: int) -> Sent:
    """PagerDuty takes one event for each incident, and ignores a second copy of it."""
    events = [("trigger", key) for key in alert.opens]
    if "action=trigger" not in channel.url:
        events += [("resolve", key) for key in alert.resolves]
    for action, key in events:
        event = digest(f"{action} {key}")
        service: Any = channel.service(retries)
        service.action, service.dedup = action, service.dedup or key
        if event not in reached and (failure := _notify(channel, service, alert)):
            return Sent(reached, failure)
        reached.add(event)
    return Sent(reached)


def _notify(channel: Channel, service: Any, alert: Alert, on_log: Any = None) -> str | None:
    """Returns why it failed, if it did."""
    from apprise import Apprise, NotifyFormat

    limit = min(service.body_maxlen, LONGEST_BODY)
    if service.title_maxlen <= 0 or service.overflow_amalgamate_title:
        limit -= len(alert.title) + service.overflow_max_display_count_width
    # The text is the same in both. Declared as plain, Apprise would escape its backticks.
    is_markdown = service.resolve_format() == NotifyFormat.MARKDOWN
    result = Apprise(service).notify(
        title=alert.title,
        body=alert.body(limit) or "See the report.",
        notify_type=_NOTIFY_TYPES[alert.level],
        body_format=NotifyFormat.MARKDOWN if is_markdown else NotifyFormat.TEXT,
        timeout=SEND_SECONDS,
        log_callback=on_log,
        log_level=logging.DEBUG,
    )
    if result:
        return None
    said = " ".join(entry.message for entry in result.logs() if entry.level != "DEBUG")
    if status := re.search(r"error=(\d{3})\b", said):
        reason = f"HTTP {status[1]}"
    else:
        reason = (
            "a recipient was refused" if _MAIL_FAILED in said else "no connection, or no answer"
        )
    return f"{channel.label} ({service.service_name}): {reason}"


class _Recipients:
    """Takes the place of a service's own memory of whom it reached, which ends with each call."""

    def __init__(self, service: Any, reached: Collection[str]) -> None:
        self.reached = set(reached)
        self.doubt: str | None = None
        self._current = ""  # the recipient that the service asked about last
        self._said = ""  # its log since then
        self._doubts = {
            # A TLS handshake times out in the same words, but after another number of seconds.
            re.escape(f"(read timeout={service.socket_read_timeout})"): "it did not answer",
            f"timed out.*{_MAIL_FAILED}": "it did not answer",
            f"was refused.*{_MAIL_FAILED}": "one of a mail's recipients was refused",
        }
        service.is_delivered, service.mark_delivered = self._is_reached, self._add

    def on_log(self, entry: Any, _service: object) -> None:
        """Some failures come after the message went out, and another try would be a second copy."""
        if entry.level != "DEBUG" or entry.message.startswith("Socket Exception"):
            self._said += entry.message
        for pattern, doubt in self._doubts.items():
            if re.search(pattern, self._said):
                self.reached.add(self._current)
                self.doubt = doubt

    def _is_reached(self, recipient: object, per_message: bool = False) -> bool:
        self._current, self._said = _name(recipient), ""
        return self._current in self.reached

    def _add(self, recipient: object, per_message: bool = False) -> None:
        self.reached.add(_name(recipient))


def _name(recipient: object) -> str:
    """Apprise stands a bare object in for the URL as a whole."""
    return "all" if type(recipient) is object else digest(repr(recipient))
