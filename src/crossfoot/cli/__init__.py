"""The command line. A command imports what it needs when it runs, so `--help` is quick."""

import os
import traceback
from importlib import import_module
from typing import Any

import click

from crossfoot.errors import CrossfootError, ExitCode

# Each is the `command` of the module of that name.
COMMANDS = (
    "run", "check", "serve", "submit", "test-alert", "status", "verify", "accept", "trace",
    "explain", "diff", "index", "audit", "simulate",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CrossfootError as error:
            click.echo(f"crossfoot: {error}", err=True)
            ctx.exit(error.exit_code)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            # Python would exit with 1, which means that errors were found in a run.
            traceback.print_tb(error.__traceback__)
            click.echo(f"crossfoot: failed with {type(error).__name__}. This is a bug.", err=True)
            ctx.exit(ExitCode.CROSSFOOT_FAILED)


@click.group(cls=_Commands)
@click.version_option(package_name="crossfoot")
def main() -> None:
    """Check that the numbers of a modelbench, lm-eval or Inspect run can be published."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on our cores
