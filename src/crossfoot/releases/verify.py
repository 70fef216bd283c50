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

    if refusals := [refusal_of_run(status, check) for check in holding(status.runs.standing)]:
        return None if None in refusals else refusals[-1]
    if earlier := holding(status.runs.superseded):
        if earlier[-1].run.verdict == "error":
            return "blocked: it had errors, and its run was checked again with other files."
        return "replaced: its run was checked again with other files."
    if holding(status.runs.trials):
        return "never checked, except in a trial."
    return "never checked: no stored report has a file with these bytes."


def refusal_of_run(status: Status, check: StoredCheck) -> str | None:
    """All of a run's attempts must be ready, since its files hold the scores of all."""
    run, refusals = check.run, {}
    if not run.attempts:
        return "blocked: its run has errors." if run.verdict == "error" else "it holds no score."
    for attempt in run.attempts:
        current = status.current[attempt.sut, attempt.benchmark]
        subject = f"{attempt.sut} on {attempt.benchmark}"
        if current.check is not check:
            other = current.check.run
            by = "a whole run" if attempt.sampled > current.attempt.sampled else "a later attempt"
            refusals[1] = f"replaced by {by} at {subject}: {other.journal}"
        elif current.state == "blocked":
            refusals[0] = f"blocked: {subject}. {current.reason}"
        elif current.state == "review":
            refusals[2] = f"waiting for review: {subject}. {current.reason}"
    return refusals[min(refusals)] if refusals else None
