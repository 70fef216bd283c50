"""Crossfoot checks that the numbers of a modelbench run add up."""

from os import PathLike, fspath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crossfoot.reports.model import Report

__all__ = ["check"]


def check(
    path: str | PathLike[str],
    *,
    record: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
) -> "Report":
    """Checks a journal, a run directory or a folder of runs, as `crossfoot check` does.

    Raises `crossfoot.errors.UsageError` if the settings are bad or there is nothing to check.
    """
    from crossfoot.errors import CrossfootError, UsageError
    from crossfoot.harnesses.discovery import find_journals
    from crossfoot.pipeline import check_journal
    from crossfoot.reports.model import Report, unchecked
    from crossfoot.settings import load_settings

    settings, runs = load_settings(fspath(config) if config else None), []
    for journal in find_journals(fspath(path)):
        try:
            runs.append(check_journal(journal, settings, fspath(record) if record else None))
        except UsageError:
            raise
        except CrossfootError as error:
            runs.append(unchecked(journal, str(error).rstrip(".")))
    return Report(runs=runs)
