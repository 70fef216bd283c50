"""The arguments and options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

FORMATS = ("text", "json", "markdown", "html")


def format_among(*formats: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "--format",
        type=click.Choice(formats),
        default="text",
        show_default=True,
        help="The form of the report on standard output.",
    )


paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
format = format_among(*FORMATS)
record = click.option(
    "--record",
    metavar="FILE",
    help="The run's record, or its folder, if it is not beside the journal.",
)
tables = click.option(
    "--tables",
    is_flag=True,
    help="In text, also print the whole tables, the notes, the audits and the skipped checks.",
)
config = click.option(
    "--config",
    metavar="FILE",
    help="The settings. Default: crossfoot.toml, if there is one here.",
)
fail_on = click.option(
    "--fail-on",
    type=click.Choice(["error", "warning"]),
    default="error",
    show_default=True,
    help="The least severity that gives exit code 1.",
)
