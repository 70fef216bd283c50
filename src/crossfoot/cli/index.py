"""`crossfoot index`."""

import click

from crossfoot.cli import options
from crossfoot.errors import UsageError


@click.command("index")
@options.config
def command(config: str | None) -> None:
    """Write a page of verdicts and score trends into the report store.

    Prints where the page is. Each run's page is linked to it, and to the runs before and after.
    """
    from crossfoot.cli.progress import counted
    from crossfoot.rendering.stored_pages import INDEX, StoredPages
    from crossfoot.settings import load_settings
    from crossfoot.storage.store import Store

    store = Store(load_settings(config).reports)
    if not (entries := store.reports.entries()):
        raise UsageError(
            f"There are no reports in {store.files.address('')}. `crossfoot run` stores them."
        )
    StoredPages(store).write_all(entries, counted)
    click.echo(store.files.address(INDEX))
