"""What a log's header alone tells: whether the run has ended, and whether it was retried."""

from crossfoot.engine.harness import Probe
from crossfoot.harnesses.evals.scan import file_name, siblings
from crossfoot.harnesses.inspect import HARNESS, USUAL_NAME
from crossfoot.harnesses.inspect.logs import open_log
from crossfoot.reading import files
from crossfoot.reading.limits import Refused
from crossfoot.reading.lines import head
from crossfoot.schemas.inspect.header import LogHeader
from crossfoot.schemas.values import seconds


def probe(path: str) -> Probe:
    """A log that is being written can be unreadable for a moment. A killed run never ends."""
    header = _header(path)
    return Probe(header is not None and header.status != "started", False, [path], [])


def replaced_by(path: str) -> str | None:
    """A later log of the same task id beside it. Names spare most logs from being opened."""
    named_id = _named_id(path)
    others = [
        each
        for name, each in siblings(path).items()
        if each != path and HARNESS.file_names.fullmatch(name) and not name.startswith(".")
        if named_id is None or _named_id(each) in (named_id, None)
    ]
    logs = [each for each in others if HARNESS.recognise(each, head(each))]
    if not logs or not (own := _header(path)) or not own.task_id:
        return None
    if named_id is None and own.status == "success" and not own.is_invalidated:
        return None  # or each renamed log would open every other
    started = seconds(own.created) or float("inf")
    for log in reversed(logs):
        other = _header(log)
        is_same = other and (other.task_id, other.model) == (own.task_id, own.model)
        if other and is_same and (seconds(other.created) or 0) > started:
            return log
    return None


def _named_id(path: str) -> str | None:
    found = USUAL_NAME.fullmatch(file_name(path))
    return found["task_id"] if found else None


def _header(path: str) -> LogHeader | None:
    try:
        with files.open_binary(path) as file:
            return LogHeader(open_log(file).header)
    except (OSError, Refused):
        return None
