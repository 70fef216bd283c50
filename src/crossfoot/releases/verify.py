"""Whether a file may be published: it is, byte for byte, a file of a run that is ready."""

from crossfoot.errors import UsageError
from crossfoot.reading import files
from crossfoot.releases.board import Status
from crossfoot.releases.runs import StoredCheck


def sha256_of(path: str) -> str:
    try:
        with files.open_binary(path) as file:
            return files.Hashed(file).sha256()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or type(error).__name__}.") from None


def refusal_of_file(status: Status, sha256: str) -> str | None:
    """Why the file with this digest may not go out, or None if it may."""

    def holding(checks: list[StoredCheck]) -> list[StoredCheck]:
        return [each for each in checks if any(file.sha256 == sha256 for file in each.run.files)]

    if refusals := [status.refusal(check) for check in holding(status.runs.standing)]:
        return None if None in refusals else refusals[-1]
    if earlier := holding(status.runs.superseded):
        why = "blocked: it had errors, and" if earlier[-1].run.verdict == "error" else "replaced:"
        return f"{why} its run was checked again with other files. Only the latest check stands."
    if holding(status.runs.trials):
        return "never checked, except in a trial."
    return "never checked: no stored report has a file with these bytes."
