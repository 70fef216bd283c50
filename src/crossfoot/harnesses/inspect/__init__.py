"""The UK AI Security Institute's Inspect: one log, a zip or a JSON file, for a task and a model."""

import re
from importlib import import_module
from pathlib import PurePath

from crossfoot.engine.harness import Harness

USUAL_NAME = re.compile(
    r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d.*_(?P<task_id>[A-Za-z0-9]{22})\.(eval|json)"
)

_FIRST_MEMBER = re.compile(
    rb"PK\x03\x04.{26}(_journal/|samples/[^/]{1,600}_epoch_|(header|summaries|reductions)\.json)",
    re.DOTALL,
)
# An index of logs holds the same fields, under each log's name.
_FIRST_KEY = re.compile(
    rb'\s*\{\s*"(version|status|eval|plan|results|stats|error|invalidated|config_updates'
    rb'|log_updates|total_samples|tags|metadata|samples|reductions)"\s*:'
)
_EVAL = re.compile(rb'"eval"\s*:\s*\{')
_OWN_KEY = re.compile(rb'"(task_id|model_args)"\s*:')


def recognise(path: str, start: bytes) -> str | None:
    """A file that is named like a log is one, however damaged it is."""
    file = PurePath(path)
    is_text = bool(start) and b"\0" not in start and not start.startswith(b"PK")
    is_named = USUAL_NAME.fullmatch(file.name) or (file.suffix == ".eval" and not is_text)
    is_json = _FIRST_KEY.match(start) and _EVAL.search(start) and _OWN_KEY.search(start)
    return path if is_named or is_json or _FIRST_MEMBER.match(start) else None


HARNESS = Harness(
    name="inspect",
    file_names=re.compile(r".*\.(eval|zip|json(\.zst|\.zstd|\.gz)?)", re.I),
    recognise=recognise,
    probe=lambda log, _folders: import_module(f"{__name__}.probe").probe(log),
    replaced_by=lambda log: import_module(f"{__name__}.probe").replaced_by(log),
    scan=lambda log, watch: import_module(f"{__name__}.scan").scan_log(log, watch),
    checklist=lambda: import_module(f"{__name__}.checklist").CHECKLIST,
)
