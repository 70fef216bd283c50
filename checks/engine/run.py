"""One run under examination: its frames, the views derived from them, and what each check found."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crossfoot.checks.engine.definitions import Catalogue, Check, View
from crossfoot.checks.engine.evidence import MAX_OFFENCES, Evidence, Offence, Skip, TooMany
from crossfoot.reports.model import Status

READABLE = "journal-readable"
_ALWAYS_LISTED = 2_000


@dataclass(frozen=True)
class Outcome:
    check: Check
    status: Status
    evidence: Evidence
    reason: str | None = None


class Run:
    """`run[name]` is a given value, such as a stage's frame, or a view, computed on first use."""

    def __init__(self, catalogue: Catalogue, given: dict[str, Any]) -> None:
        self.catalogue = catalogue
        self.outcomes: dict[str, Outcome] = {}
        self._values = dict(given)

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            try:
                self._values[name] = self._call(self.catalogue.views[name])
            except Skip as skip:
                self._values[name] = skip
        if isinstance(value := self._values[name], Skip):
            raise Skip(*value.args)
        return value

    @property
    def run_id(self) -> str | None:
        run_id: str | None = self["progress"].run_id
        return run_id

    def examine(self, check: Check) -> Outcome:
        if check.id not in self.outcomes:
            self.outcomes[check.id] = self._outcome(check)
        return self.outcomes[check.id]

    def _call(self, function: View) -> Any:
        return function(*(self[name] for name in function.needs))

    def _outcome(self, check: Check) -> Outcome:
        try:
            if self["scan"].refusal and check.id != READABLE:
                raise Skip("the journal could not be read")
            evidence = self._call(check)
            self._take(evidence)
        except TooMany as many:
            sentence = f"{many.args[0]:,} rows offend, which is more than can be listed."
            evidence = Evidence(many.args[0], [Offence(sentence)], unit=None)
        except Skip as skip:
            return Outcome(check, "skipped", Evidence(0, []), str(skip))
        except Exception as error:
            return Outcome(check, "crashed", Evidence(0, []), _where_raised(error))
        # What a check of context notes is no failure, unless the policy makes it one.
        only_notes = check.severity == self["policy"].severity.get(check.id, "note") == "note"
        if evidence.offences and not only_notes:
            return Outcome(check, "failed", evidence)
        if evidence.examined:
            return Outcome(check, "passed", evidence)
        return Outcome(check, "skipped", evidence, f"there are no {evidence.unit or 'entries'}")

    def _take(self, evidence: Evidence) -> None:
        """Names each offence's item. A check with few offences always finds room."""
        listed = sum(len(each.evidence.offences) for each in self.outcomes.values())
        if len(evidence.offences) > max(MAX_OFFENCES - listed, _ALWAYS_LISTED):
            raise TooMany(len(evidence.offences))
        keys = self["scan"].keys
        evidence.examined = int(evidence.examined)
        for offence in evidence.offences:
            if offence.item is not None:
                offence.sut, offence.test, offence.prompt_id = keys[offence.item]


def _where_raised(error: Exception) -> str:
    """An exception's message can quote the journal, so it is left out."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "site-packages/pandas" not in frame.filename]
    return f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"
