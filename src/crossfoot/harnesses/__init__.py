"""The harnesses that Crossfoot knows, and which of them wrote a file."""

import gc

from crossfoot.engine.harness import Harness, Scan, Watch
from crossfoot.harnesses import inspect, lm_eval, modelbench
from crossfoot.reading.lines import head

DEFAULT = modelbench.HARNESS  # it takes a file that none recognises, and says what is wrong
HARNESSES = {each.name: each for each in (DEFAULT, lm_eval.HARNESS, inspect.HARNESS)}


def recognise(path: str, among: list[Harness] | None = None) -> tuple[Harness, str] | None:
    """The harness that wrote a file, and the journal of the run that the file belongs to."""
    start = head(path)
    # The default also goes by a file's name and folder, so it is asked last.
    for harness in sorted(among or HARNESSES.values(), key=lambda each: each is DEFAULT):
        if journal := harness.recognise(path, start):
            return harness, journal
    return None


def harness_of(journal: str) -> Harness:
    found = recognise(journal)
    return found[0] if found else DEFAULT


def scan_run(journal: str, watch: Watch | None = None) -> Scan:
    """Raises only if the journal cannot be read at all."""
    collecting = gc.isenabled()
    gc.disable()  # decoding makes millions of objects and no cycles
    try:
        return harness_of(journal).scan(journal, watch)
    finally:
        if collecting:
            gc.enable()
