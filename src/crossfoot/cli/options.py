"""The arguments and options that several commands share."""

import click

FORMATS = ("text", "json", "markdown", "html")

paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
format = click.option(
    "--format",
    type=click.Choice(FORMATS),
    default="text",
    show_default=True,
    help="The form of the report on standard output.",
)
record = click.option(
    "--record",
    metavar="FILE",
    help="The run's record, or its folder, if it is not beside the journal.",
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
