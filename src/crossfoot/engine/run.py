"""One run under examination: its frames, the views derived from them, and what each check found."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pandas import DataFrame

from crossfoot.engine.checklist import Checklist, Extras, Header
from crossfoot.engine.definitions import Catalogue, Check, View
from crossfoot.engine.evidence import MAX_OFFENCES, Evidence, Offence, Skip, TooMany
from crossfoot.engine.harness import Scan
from crossfoot.history.past import History
from crossfoot.policy import Policy
from crossfoot.reports.model import Status
from crossfoot.schemas.frames import StageFrames
from crossfoot.schemas.models import Stage

Value = TypeVar("Value")
Other = TypeVar("Other")

GIVEN = ("scan", "policy", "history", "violations")  # what any harness's checks can name
_ALWAYS_LISTED = 2_000


@dataclass(frozen=True)
class Outcome:
    check: Check
    status: Status
    evidence: Evidence
    reason: str | None = None


class Run:
    """`run[view]` is that view's value, computed on first use."""

    def __init__(
        self,
        checklist: Checklist,
        catalogue: Catalogue,
        scan: Scan,
        extras: Extras,
        policy: Policy,
        history: History | None = None,
    ) -> None:
        self.checklist, self.catalogue, self.scan, self.policy = checklist, catalogue, scan, policy
        self.files, self.copies = [*scan.files, *extras.files], extras.copies
        self.foreign_record = extras.foreign_record
        tables = {**scan.tables, **extras.tables}
        self.stages = StageFrames(checklist.stages, tables, checklist.shared_labels)
        self.outcomes: dict[str, Outcome] = {}
        given = zip(GIVEN, (scan, policy, history, self.stages.violations), strict=True)
        self._values: dict[str, Any] = {**dict(given), **extras.values, **self.stages.frames}

    def __getitem__(self, view: View[Value]) -> Value:
        value: Value = self._value(view.name)
        return value

    def frame(self, model: type[Stage]) -> DataFrame:
        stages = self.checklist.stages
        return self.stages.frames[next(name for name in stages if stages[name] is model)]

    def get(self, view: View[Value], otherwise: Other) -> Value | Other:
        """For the report. What made a check crash can break a view, and findings must come out."""
        try:
            return self[view]
        except Skip:
            return otherwise
        except Exception:
            if all(outcome.status != "crashed" for outcome in self.outcomes.values()):
                raise
            return otherwise

    @property
    def header(self) -> Header:
        return self.get(self.checklist.header, Header())

    def examine(self, check: Check) -> Outcome:
        if check.id not in self.outcomes:
            self.outcomes[check.id] = self._outcome(check)
        return self.outcomes[check.id]

    def _value(self, name: str) -> Any:
        if name not in self._values:
            try:
                self._values[name] = self._call(self.catalogue.views[name])
            except Skip as skip:
                self._values[name] = skip
        if isinstance(value := self._values[name], Skip):
            raise Skip(*value.args)
        return value

    def _call(self, view: View[Value]) -> Value:
        return view(*map(self._value, view.needs))

    def _outcome(self, check: Check) -> Outcome:
        try:
            if self.scan.refusal and check.id != next(iter(self.catalogue.checks)):
                raise Skip("the journal could not be read")
            evidence = self._call(check)
            self._name_items(evidence)
        except TooMany as many:
            sentence = f"{many.args[0]:,} rows offend, which is more than can be listed."
            evidence = Evidence(many.args[0], [Offence(sentence)], unit=None, too_many=True)
        except Skip as skip:
            return Outcome(check, "skipped", Evidence(0, []), str(skip))
        except Exception as error:
            return Outcome(check, "crashed", Evidence(0, []), _where_raised(error))
        # What a check of context notes is no failure, unless the policy makes it one.
        only_notes = check.severity == self.policy.severity.get(check.id, "note") == "note"
        if evidence.offences and not only_notes:
            return Outcome(check, "failed", evidence)
        if evidence.examined:
            return Outcome(check, "passed", evidence)
        return Outcome(check, "skipped", evidence, f"there are no {evidence.unit or 'entries'}")

    def _name_items(self, evidence: Evidence) -> None:
        """Raises TooMany if the report is full. A check with few offences always finds room."""
        listed = sum(len(each.evidence.offences) for each in self.outcomes.values())
        if len(evidence.offences) > max(MAX_OFFENCES - listed, _ALWAYS_LISTED):
            raise TooMany(len(evidence.offences))
        evidence.examined = int(evidence.examined)
        for offence in evidence.offences:
            if offence.item is not None:
                offence.sut, offence.test, offence.prompt_id = self.scan.keys[offence.item]
            if self.scan.item_files and offence.test and (offence.line or 0) > 0:
                offence.file = offence.file or self.scan.item_files.get(offence.test)


def _where_raised(error: Exception) -> str:
    """An exception's message can quote the journal, so it is left out."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "site-packages/pandas" not in frame.filename]
    return f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"
