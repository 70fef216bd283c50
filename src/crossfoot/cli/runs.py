"""Gets from the paths on a command line to checked runs, using every core.

A lone run is decoded in another process while this one imports pandas and Pandera, which takes
about as long. That is why the pipeline is imported inside the functions here.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from crossfoot.cli.progress import counted, scan_with_progress
from crossfoot.errors import CrossfootError, ExitCode, why_unchecked
from crossfoot.reports.model import unchecked
from crossfoot.schemas.discovery import find_journals
from crossfoot.workers import in_workers

if TYPE_CHECKING:
    from crossfoot.engine.harness import Inputs
    from crossfoot.engine.run import Run
    from crossfoot.pipeline import Checked

Result = TypeVar("Result")


def journals_at(paths: Iterable[str]) -> tuple[list[str], ExitCode]:
    """Finds the runs. A path with none is reported and sets the exit code, but stops no other."""
    journals: dict[str, None] = {}
    problems: list[CrossfootError] = []
    for path in paths:
        try:
            journals |= dict.fromkeys(find_journals(path, problems.append))
        except CrossfootError as error:
            problems.append(error)
    last = None if journals else problems.pop()
    for problem in problems:
        click.echo(f"crossfoot: {problem}", err=True)
    if last:
        raise last
    return list(journals), max((each.exit_code for each in problems), default=ExitCode.PASSED)


def read_run(journal: str, config: str | None) -> "Run":
    """Reads one run into frames, for a command that needs more of it than its report."""
    with in_workers(scan_with_progress, [journal]) as scans:
        from crossfoot import pipeline

        inputs = pipeline.prepare(journal, config)
        return pipeline.read(journal, inputs, next(scans).result())


def check_runs(
    journals: list[str], config: str | None, keep: Callable[["Checked"], Result], **options: Any
) -> Iterable[Result]:
    """Checks each run, and gives what `keep` takes from it, in order.

    `keep` may be called in another process. The `options` are fields of `Inputs`.
    """
    if len(journals) > 1:
        return _check_many(journals, config, keep, **options)
    with in_workers(scan_with_progress, journals) as scans:
        from crossfoot import pipeline

        inputs = pipeline.prepare(journals[0], config, **options)
        return [keep(pipeline.check(journals[0], inputs, lambda _: next(scans).result()))]


def _check_many(
    journals: list[str], config: str | None, keep: Callable[["Checked"], Result], **options: Any
) -> Iterator[Result]:
    from crossfoot import pipeline

    inputs = pipeline.prepare(journals[0], config, **options)
    work = partial(_check_one, inputs, keep)
    shown = counted(journals, len(journals), "Checking")
    if inputs.settings.plugins:  # a worker would lose a plugin's state and its unflushed files
        yield from map(work, shown)
        return
    with in_workers(work, journals) as futures:
        for journal, future in zip(shown, futures, strict=True):
            try:
                yield future.result()
            except CrossfootError as error:
                yield keep(pipeline.Checked(unchecked(journal, why_unchecked(error))))


def _check_one(inputs: "Inputs", keep: Callable[["Checked"], Result], journal: str) -> Result:
    from crossfoot import pipeline

    return keep(pipeline.check(journal, inputs))
