"""Where alerts go: the Apprise URLs of each audience."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from crossfoot.alerts.message import Audience
from crossfoot.errors import CrossfootError, UsageError
from crossfoot.settings import Settings
from crossfoot.storage.names import digest

if TYPE_CHECKING:  # Apprise is slow to import, and most checks send nothing
    from apprise import NotifyBase

ANSWER_SECONDS = 30.0  # how long a receiver may take, unless its URL sets `rto`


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
        """A pager keeps incidents, and shows no other message."""
        return self.url.lower().startswith("pagerduty://")

    def service(self, retries: int = 0) -> "NotifyBase":
        from apprise import Apprise, AppriseAsset, OverflowMode

        asset = AppriseAsset(
            app_id="Crossfoot",
            app_desc="Crossfoot",
            default_service_retry=retries,
            default_service_wait=1,
            http_redirects=False,  # a 302 is followed without the message, and its 200 believed
            image_url_mask="",
            image_url_logo="",
        )
        service = Apprise.instantiate(self.url, asset=asset)
        if service is None:
            raise UsageError(f"{self.label} is not a URL that Apprise can use.")
        # Apprise knows each limit, but by default leaves an overlong message to be refused.
        service.overflow_mode = OverflowMode.TRUNCATE
        if "rto=" not in self.url:
            service.socket_read_timeout = ANSWER_SECONDS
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
        channel.service()


def unsent_note(settings: Settings) -> str | None:
    """Says which alerts go nowhere, if any do."""
    if settings.warning_urls:
        return None
    unsent = "warnings and digests" if settings.error_urls else "alerts"
    return f"CROSSFOOT_WARNING_URLS is not set, so {unsent} are only logged."
