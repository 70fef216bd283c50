"""`crossfoot explain`."""

import click

from crossfoot.cli import options


@click.command("explain")
@click.argument("name", required=False, metavar="[CHECK]")
@click.option("--markdown", is_flag=True, help="Write the whole reference as Markdown.")
@options.config
def command(name: str | None, markdown: bool, config: str | None) -> None:
    """List the checks, or say what one means and what to do when it fails."""
    from crossfoot.catalogue import load_catalogue, unknown_check
    from crossfoot.errors import UsageError
    from crossfoot.rendering import reference
    from crossfoot.settings import load_settings

    settings = load_settings(config)
    checks, severities = load_catalogue(settings).checks, settings.policy.severity
    if name is None:
        render = reference.as_markdown if markdown else reference.as_list
        click.echo(render(list(checks.values()), severities))
    elif check := checks.get(name.lower().replace("_", "-")):
        click.echo(reference.explained(check, severities))
    else:
        raise UsageError(f"Cannot explain it: {unknown_check(name, settings)}")
