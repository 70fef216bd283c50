"""Sends one message to one URL. This is the only file that uses Apprise.

A message counts as delivered only when Apprise says so. Any other outcome is a failure, even if the
receiver may have the message, since a second copy does less harm than a loss.
"""

import logging
import math
import time
from collections.abc import Collection
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx
import requests
from apprise import LOGGER_NAME, Apprise, AppriseAsset, NotifyBase, NotifyFormat
from apprise.plugins import url_to_dict
from requests.adapters import HTTPAdapter

from crossfoot.alerts.message import LONGEST_BODY, Alert, Audience
from crossfoot.errors import CrossfootError, UsageError
from crossfoot.logs import log
from crossfoot.settings import Settings
from crossfoot.storage.names import digest

ANSWER_SECONDS = 30  # how long a receiver may take, unless its URL sets `rto`
SEND_SECONDS = 100  # how long one try at one URL may take, over all its recipients
_PING_SECONDS = 5
_LONGEST_WAIT_SECONDS = 24 * 3600  # a longer Retry-After is cut to this

_ASSET = AppriseAsset(
    app_id="Crossfoot",
    app_desc="Crossfoot",
    default_service_wait=1,
    image_url_mask="",
    image_url_logo="",
)
# These options overrule a URL's own, since each could lose a message.
_OPTIONS = {
    "optional": False,  # a failure would count as a success
    "redirect": False,  # a 302 would be followed without the message, and its 200 believed
    "retry": 0,  # Apprise's own tries ignore Retry-After
    "overflow": "truncate",  # an overlong message would be refused
}
_NOTIFY_TYPES = {"recovery": "success", "digest": "info", "test": "info", "warning": "warning"}

logging.getLogger(LOGGER_NAME).propagate = False  # Apprise's log quotes URLs and replies


class DeliveryError(CrossfootError):
    """An alert did not arrive."""


@dataclass(frozen=True)
class Channel:
    """One Apprise URL. It is a secret, so messages use `label` and files use `key`."""

    label: str = field(compare=False)
    url: str = field(repr=False)

    @property
    def key(self) -> str:
        return digest(self.url)

    @property
    def is_pager(self) -> bool:
        """Says whether it keeps incidents, and shows no other message."""
        return self.url.lower().startswith("pagerduty://")

    @property
    def options(self) -> dict[str, Any]:
        """Gives the URL in the parsed form that Apprise also takes."""
        parsed: dict[str, Any] = url_to_dict(self.url) or {}  # type: ignore[no-untyped-call]
        return {"rto": ANSWER_SECONDS} | parsed | _OPTIONS

    def service(self, **options: object) -> NotifyBase:
        """Makes Apprise's sender for this URL, with `options` in place of the URL's own."""
        service = Apprise.instantiate(self.options | options, asset=_ASSET)
        if service is None:
            raise UsageError(f"{self.label} is not a URL that Apprise can use.")
        return service


class Sent(NamedTuple):
    """What came of one try at one URL."""

    reached: set[str]  # digests of the recipients or events, those of earlier tries included
    failure: str | None = None  # why some are left
    wait_seconds: int = 0  # how long the receiver asked to be left alone


def channels_for(audience: Audience, settings: Settings) -> list[Channel]:
    """Lists the URLs of one audience. Errors go to the warning URLs if no error URL is set."""
    if audience == "error" and settings.error_urls:
        name, secrets = "error", settings.error_urls
    else:
        name, secrets = "warning", settings.warning_urls
    return [
        Channel(f"{name} URL {number}", secret.get_secret_value())
        for number, secret in enumerate(secrets, 1)
    ]


def all_channels(settings: Settings) -> list[Channel]:
    return list(dict.fromkeys(channels_for("error", settings) + channels_for("warning", settings)))


def validate_channels(settings: Settings) -> None:
    """Finds a mistyped URL now, and not on the night when it is needed."""
    for channel in all_channels(settings):
        channel.service()


def unsent_note(settings: Settings) -> str | None:
    """Says which alerts go nowhere, if any do."""
    if settings.warning_urls:
        return None
    unsent = "warnings and digests" if settings.error_urls else "alerts"
    return f"CROSSFOOT_WARNING_URLS is not set, so {unsent} are only logged."


def send(channel: Channel, alert: Alert, reached: Collection[str] = (), retries: int = 0) -> Sent:
    """Sends an alert to the recipients that it has not `reached` yet.

    A server error is tried again up to `retries` times, unless it comes with a Retry-After.
    """
    done, failure = set(reached), None
    deadline = time.monotonic() + SEND_SECONDS
    parts = _events(channel, alert) if channel.is_pager else _recipients(channel)
    for name, options in parts.items():
        if digest(name) in done:
            continue
        service = channel.service(**options)
        is_delivered, status, wait = _notify(service, alert, deadline)
        for _ in range(retries):
            if not is_delivered and status >= 500 and not wait:
                time.sleep(service.wait)
                is_delivered, status, wait = _notify(service, alert, deadline)
        if is_delivered:
            done.add(digest(name))
            continue
        reason = f"HTTP {status}" if status else "it was refused, or there was no answer"
        failure = f"{channel.label} ({service.service_name}): {reason}"
        if wait or channel.is_pager:  # a pager's events must keep their order
            return Sent(done, failure, wait)
    return Sent(done, failure)


def send_heartbeat(url: str) -> None:
    """Requests the heartbeat URL, and logs a warning if that did not count as a sign of life."""
    try:
        response = httpx.get(url, timeout=_PING_SECONDS, follow_redirects=True)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        log.warning("The heartbeat was not delivered.", reason=type(error).__name__)
        return
    # healthchecks.io answers with 200 even when it ignores a request, and says why in the body.
    if not response.is_success:
        log.warning("The heartbeat was refused.", status=response.status_code)
    elif response.text.startswith("OK (not found)"):
        log.warning("`heartbeat_url` names no check, so nobody will hear if serve stops.")
    elif response.text.startswith("OK (rate limited)"):
        log.warning("The heartbeat was ignored, since its check gets too many.")


def _events(channel: Channel, alert: Alert) -> dict[str, dict[str, Any]]:
    """Makes one PagerDuty event for each incident, whose key replaces a URL's `dedup`."""
    events = [("trigger", key) for key in alert.opens]
    if "action=trigger" not in channel.url:
        events += [("resolve", key) for key in alert.resolves]
    return {f"{action} {key}": {"action": action, "dedup": key} for action, key in events}


def _recipients(channel: Channel) -> dict[str, dict[str, Any]]:
    """Gives the options that send to each of a URL's recipients alone.

    Apprise gives one result for a whole URL, so one bad recipient would otherwise bring the others
    a copy with every new try.
    """
    service: Any = channel.service()
    if channel.url.lower().startswith("mailto"):
        addresses = [address for _, address in service.targets] + sorted(service.cc | service.bcc)
        alone = {repr(each): {"targets": [each], "cc": None, "bcc": None} for each in addresses}
        return alone or {"all": {}}
    targets = channel.options.get("targets")
    if isinstance(targets, list) and len(targets) == len(service) > 1:
        return {repr(each): {"targets": [each]} for each in targets}
    return {"all": {}}


def _notify(service: NotifyBase, alert: Alert, deadline: float) -> tuple[bool, int, int]:
    """Returns whether it was delivered, a refusal's HTTP status or 0, and the seconds to wait."""
    # The text is the same in both formats. Declared as plain, Apprise would escape its backticks.
    is_markdown = service.resolve_format() == NotifyFormat.MARKDOWN
    body_format = NotifyFormat.MARKDOWN if is_markdown else NotifyFormat.TEXT
    if (seconds := deadline - time.monotonic()) <= 0:
        return False, 0, 0
    responses: list[requests.Response] = []
    token = _responses.set(responses)
    try:
        result = Apprise(service).notify(
            title=alert.title,
            body=_body(service, alert, body_format) or "See the report.",
            notify_type=_NOTIFY_TYPES.get(alert.level, "failure"),
            body_format=body_format,
            timeout=seconds,
        )
    finally:
        _responses.reset(token)
    refusals = [each for each in responses if each.status_code >= 300]
    if result or not refusals:
        return bool(result), 0, 0
    return False, refusals[-1].status_code, _retry_after(refusals[-1])


def _body(service: NotifyBase, alert: Alert, body_format: NotifyFormat) -> str:
    """Makes the longest body that fits once the service has escaped it, so the link is not cut."""
    room = service.body_maxlen
    if service.title_maxlen <= 0 or service.overflow_amalgamate_title:
        room -= len(alert.title) + service.overflow_max_display_count_width
    body = alert.body(min(room, LONGEST_BODY))
    while body and len(service.dialect_convert(body, body_format)) > room:
        body = alert.body(len(body) - 1)
    return body


def _retry_after(response: requests.Response) -> int:
    """Returns the seconds that a refusal asks for. The header holds a number or a date."""
    header, seconds = response.headers.get("Retry-After", "").strip(), 0.0
    with suppress(ValueError, OverflowError):
        is_number = header.replace(".", "", 1).isdigit()
        seconds = float(header) if is_number else _seconds_until(header)
    return math.ceil(min(max(seconds, 0), _LONGEST_WAIT_SECONDS))


def _seconds_until(date: str) -> float:
    return parsedate_to_datetime(date).timestamp() - time.time()


# Apprise has no public way to give the status or the Retry-After of a refusal. So the transport of
# `requests`, which its services call, is wrapped to keep the responses during `_notify`. The
# wrapper changes nothing that is sent or received, and plays no part in what counts as delivered.
_responses: ContextVar[list[requests.Response] | None] = ContextVar("responses", default=None)
_send_request = HTTPAdapter.send


def _send_and_keep_response(*arguments: Any, **options: Any) -> requests.Response:
    response = _send_request(*arguments, **options)
    if (responses := _responses.get()) is not None:
        responses.append(response)
    return response


HTTPAdapter.send = _send_and_keep_response  # type: ignore[method-assign]
