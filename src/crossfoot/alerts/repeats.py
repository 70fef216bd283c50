"""Decides whether an alert repeats an earlier one on its subject."""

from collections.abc import Sequence

from msgspec.structs import replace

from crossfoot.alerts.compose import FAILED, PASSED
from crossfoot.alerts.message import Alert


def unless_repeated(alert: Alert, said: Sequence[Alert], again: bool) -> Alert | None:
    """The message to send, if any. `said` is oldest first; `again` sends a repeat too."""
    last = said[-1] if said else None
    if alert.signature == PASSED:
        if last is None or (last.signature == PASSED and not again):
            return None
        return replace(alert, audience=last.audience)  # to those who got the last alert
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
