"""Where alerts go, and sending one there through Apprise."""

import logging
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from crossfoot.alerts.message import Alert, Audience
from crossfoot.errors import CrossfootError, UsageError
from crossfoot.settings import Settings
from crossfoot.storage.names import digest

if TYPE_CHECKING:  # Apprise is slow to import, and most checks send nothing
    from apprise import NotifyBase

SEND_SECONDS = 30  # for one alert to one URL, retries included
RETRIES = 2

NOTIFY_TYPES = {
    "error": "failure",
    "failure": "failure",
    "warning": "warning",
    "recovery": "success",
    "test": "info",
}

# Apprise's own log quotes parts of URLs and of replies.
logging.getLogger("apprise").propagate = False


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

    def validate(self) -> None:
        self._service()

    def send(self, alert: Alert) -> None:
        from apprise import Apprise, NotifyFormat, OverflowMode
        from apprise.plugins.pagerduty import NotifyPagerDuty, PagerDutyAction

        service = self._service()
        # Apprise knows each limit, but by default leaves an overlong message to be refused.
        service.overflow_mode = OverflowMode.TRUNCATE
        limit = min(service.body_maxlen, 4000)
        if service.title_maxlen <= 0 or service.overflow_amalgamate_title:
            limit -= len(alert.title) + service.overflow_max_display_count_width
        if isinstance(service, NotifyPagerDuty) and "action=" not in self.url:
            # One incident per subject, which a recovery resolves instead of paging again.
            service.action, service.dedup = PagerDutyAction.MAP, service.dedup or alert.subject

        result = Apprise(service).notify(
            title=alert.title,
            body=alert.body(limit),
            notify_type=NOTIFY_TYPES[alert.level],
            body_format=NotifyFormat.TEXT,
            timeout=SEND_SECONDS,
        )
        if not result:
            said = " ".join(entry.message for entry in result.logs())
            status = re.search(r"error=(\d{3})\b", said)
            reason = f"HTTP {status[1]}" if status else "no connection, or no answer"
            raise DeliveryError(f"{self.label} ({service.service_name}): {reason}")

    def _service(self) -> "NotifyBase":
        from apprise import Apprise, AppriseAsset

        asset = AppriseAsset(
            app_id="Crossfoot",
            app_desc="Crossfoot",
            default_service_retry=RETRIES,
            default_service_wait=1,
            image_url_mask="",
            image_url_logo="",
        )
        service = Apprise.instantiate(self.url, asset=asset)
        if service is None:
            raise UsageError(f"{self.label} is not a URL that Apprise can use.")
        return service


def channels_for(audience: Audience, settings: Settings) -> list[Channel]:
    """Errors go to the warning URLs if no error URL is set."""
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
        channel.validate()


def unsent_note(settings: Settings) -> str | None:
    """Says which alerts go nowhere, if any do."""
    if settings.warning_urls:
        return None
    unsent = "warnings and digests" if settings.error_urls else "alerts"
    return f"CROSSFOOT_WARNING_URLS is not set, so {unsent} are only logged."
