"""Keeps the local server from answering 503 while its SQLite database is busy."""

from contextlib import AbstractAsyncContextManager
from typing import Any

from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import provide_database_interface, set_database_config


class _QueuedWriters(AioSqliteConfiguration):
    """Each transaction waits for the write lock as it begins.

    Prefect's take it at their first write. SQLite refuses that at once, however long the timeout,
    if another has written since they began to read.
    """

    def begin_transaction(  # type: ignore[override]
        self, session: Any, with_for_update: bool = False
    ) -> AbstractAsyncContextManager[Any]:
        return super().begin_transaction(session, with_for_update=True)


def queue_writers() -> None:
    config = provide_database_interface().database_config
    if isinstance(config, AioSqliteConfiguration):
        set_database_config(_QueuedWriters(config.connection_url))
