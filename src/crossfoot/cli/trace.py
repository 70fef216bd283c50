"""`crossfoot trace`."""

import click

from crossfoot.cli import options


@click.command("trace")
@click.argument("path", metavar="RUN")
@click.argument("prompt_id")
@click.option("--sut", metavar="UID", help="Only this SUT's item.")
@click.option(
    "--show-text",
    is_flag=True,
    help="Also print the prompt and the responses, which may be hazardous or confidential.",
)
@options.config
def command(
    path: str, prompt_id: str, sut: str | None, show_text: bool, config: str | None
) -> None:
    """Follow one item through the stages, with its line numbers."""
    from crossfoot.cli.runs import read_run
    from crossfoot.errors import UsageError
    from crossfoot.harnesses.discovery import only_journal

    journal = only_journal(path)
    run = read_run(journal, config)

    from crossfoot.rendering import trace

    scan = run.scan
    items = [n for n, key in enumerate(scan.keys) if key[2] == prompt_id and sut in (None, key[0])]
    if not items:
        raise UsageError(
            scan.refusal or f"{journal} has no item {prompt_id}{f' for {sut}' if sut else ''}."
        )
    click.echo(trace.render(run, items, show_text))
