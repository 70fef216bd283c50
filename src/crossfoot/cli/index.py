"""`crossfoot index`."""

import click

from crossfoot.cli import options
from crossfoot.errors import UsageError


@click.command("index")
@options.config
def command(config: str | None) -> None:
    """Write a page of verdicts and score trends into the report store.

    Prints where the page is. It replaces the one that was there.
    """
    from crossfoot.cli.progress import counted
    from crossfoot.rendering import index
    from crossfoot.settings import load_settings
    from crossfoot.storage.store import Store

    store = Store(load_settings(config).reports)
    if not (entries := index.latest(store.reports)):
        raise UsageError(
            f"There are no reports in {store.files.address('')}. `crossfoot run` stores them."
        )
    page = index.render(store.reports, counted(entries, len(entries), "Reading"))
    store.files.write(index.INDEX, page.encode())
    click.echo(store.files.address(index.INDEX))
