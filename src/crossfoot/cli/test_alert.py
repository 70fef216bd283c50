"""`crossfoot test-alert`: proves that every alert URL works."""

import click

from crossfoot.cli import options
from crossfoot.errors import CrossfootError, UsageError


@click.command()
@options.config
def command(config: str | None) -> None:
    """Send a test message to every error URL and every warning URL."""
    from crossfoot.alerts.channels import channels_for, validate_channels
    from crossfoot.alerts.compose import about_test
    from crossfoot.settings import load_settings

    settings = load_settings(config)
    if not settings.error_urls and not settings.warning_urls:
        raise UsageError("No alert URL is set. Set CROSSFOOT_ERROR_URLS or CROSSFOOT_WARNING_URLS.")
    validate_channels(settings)
    failures = []
    for alert in about_test("error"), about_test("warning"):
        channels = channels_for(alert.audience, settings)
        if not channels:
            click.echo("No warning URL is set, so warnings are only logged.")
        for channel in channels:
            try:
                channel.send(alert)
                click.echo(f"Sent a test {alert.audience} to {channel.label}.")
            except CrossfootError as error:
                failures.append(str(error))
    if failures:
        raise CrossfootError(f"Not delivered: {'; '.join(dict.fromkeys(failures))}.")
