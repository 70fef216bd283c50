"""Decides whether an alert is news, given what was said about its subject before."""

from collections.abc import Sequence

from msgspec.structs import replace

from crossfoot.alerts.compose import FAILED, PASSED
from crossfoot.alerts.message import Alert


def news(alert: Alert, said: Sequence[Alert], again: bool = False) -> Alert | None:
    """The message to send, if any. `said` is oldest first; `again` repeats what is not news."""
    last = said[-1] if said else None
    if alert.signature == PASSED:
        if last is None or (last.signature == PASSED and not again):
            return None
        return replace(alert, audience=last.audience)  # to those who heard the bad news
    if last is None or again:
        return alert
    if last.signature == alert.signature:
        return None

    verdicts = [earlier for earlier in said if earlier.signature != FAILED]
    if alert.signature == FAILED or not verdicts:
        return alert
    if verdicts[-1].signature == alert.signature:
        # Only a failure of the checker came between. "Recovered" would read as an all-clear.
        headline = f"{alert.headline} (checked again, same findings)"
        return replace(alert, audience=last.audience, headline=headline)
    return replace(alert, headline=f"{alert.headline} (findings changed)")
