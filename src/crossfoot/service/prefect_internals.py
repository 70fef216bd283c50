"""Every use of Prefect's insides, each for something that has no public interface.

tests/flows/test_prefect_internals.py tests them, and pyproject.toml limits Prefect to the versions
that they were tested with. Prefect imports each of its modules at its first use, so only the
server's process pays for the server's.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NoReturn

import prefect
from starlette.applications import Starlette

if TYPE_CHECKING:
    import prefect.runner._scheduled_run_poller
    import prefect.server.api.server
    import prefect.server.database


def server_app(with_ui: bool) -> Starlette:
    """Makes Prefect's server as an application, so that the reports can share its port.

    `prefect server start` can serve nothing else, and cannot be handed a socket that is open.
    """
    _make_writers_wait()
    return prefect.server.api.server.create_app(ephemeral=not with_ui)


def _make_writers_wait() -> None:
    """Makes each transaction wait for SQLite's write lock as it begins. PostgreSQL ignores this.

    Prefect's transactions take the lock at their first write. SQLite refuses that at once if
    another has written since they began to read, and the UI's forms then get HTTP 503. No setting
    changes how a transaction begins.
    """
    config: Any = prefect.server.database.provide_database_interface().database_config
    begin = config.begin_transaction
    config.begin_transaction = lambda session, **_: begin(session, with_for_update=True)


def make_runners_outlast_failures() -> None:
    """Makes every `Runner` go on asking for work, whatever the server answers.

    It would give up at the first refusal or the third failure. It would then kill its flow runs,
    and with them a benchmark that is half paid for. No setting changes that. The supervisor
    tells of a server that fails, and of checks that nobody takes.
    """

    async def poll(workload: Callable[[], Awaitable[None]], interval: float, **_: Any) -> NoReturn:
        while True:
            with suppress(Exception):
                await workload()
            await asyncio.sleep(interval)

    poller: Any = prefect.runner._scheduled_run_poller
    poller.critical_service_loop = poll


@lru_cache
def next_due(cron: str, timezone: str, after: datetime) -> datetime | None:
    """Returns when a schedule next falls due, by the rules of Prefect's own scheduler.

    The client's schedule classes only hold a schedule, and cannot list its dates.
    """
    schedule = prefect.server.schemas.schedules.CronSchedule(cron=cron, timezone=timezone)
    dates = asyncio.run(schedule.get_dates(n=1, start=after + timedelta(seconds=1)))
    return dates[0] if dates else None
