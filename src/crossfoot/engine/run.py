"""One run under examination: its frames, the views derived from them, and what each check found."""

from dataclasses import dataclass
from typing import Any, TypeVar

from pandas import DataFrame

from crossfoot.engine.definitions import Catalogue, Check, View
from crossfoot.engine.evidence import MAX_OFFENCES, Evidence, Offence, Skip, TooMany
from crossfoot.engine.harness import Harness, Header, Inputs
from crossfoot.errors import described
from crossfoot.reports.model import Status
from crossfoot.schemas.frames import StageFrames
from crossfoot.schemas.models import Stage
from crossfoot.schemas.reader import Scan

Value = TypeVar("Value")
Other = TypeVar("Other")

# What the checks of any harness can name, besides its stages and views.
GIVEN = ("scan", "policy", "history", "job", "running", "now", "violations")
_ALWAYS_LISTED = 2_000


@dataclass(frozen=True)
class Examination:
    """What one check found."""

    check: Check
    status: Status
    evidence: Evidence
    reason: str | None = None


class Run:
    """A run that is being checked. `run[view]` is that view's value, computed on first use."""

    def __init__(self, harness: Harness, catalogue: Catalogue, scan: Scan, inputs: Inputs) -> None:
        self.harness, self.catalogue, self.scan, self.inputs = harness, catalogue, scan, inputs
        self.policy = inputs.settings.policy
        extras = harness.read_extras(scan, inputs)
        self.files, self.copies = [*scan.files, *extras.files], extras.copies
        self.is_trial = inputs.trial or extras.foreign_record
        tables = {**scan.tables, **extras.tables}
        self.stages = StageFrames(harness.stages, tables, harness.shared_labels)
        self.examinations: dict[str, Examination] = {}
        self._values: dict[str, Any] = {
            "scan": scan,
            "policy": self.policy,
            "history": inputs.history,
            "job": inputs.job,
            "running": inputs.running,
            "now": inputs.now,
            "violations": self.stages.violations,
        }
        self._values |= {**extras.values, **self.stages.frames}

    def __getitem__(self, view: View[Value]) -> Value:
        value: Value = self._value(view.name)
        return value

    def frame(self, model: type[Stage]) -> DataFrame:
        stages = self.harness.stages
        return self.stages.frames[next(name for name in stages if stages[name] is model)]

    def get(self, view: View[Value], otherwise: Other) -> Value | Other:
        """Returns a view's value, or `otherwise` if it is skipped.

        What made a check crash can break a view too. It is not raised, so there is a report.
        """
        try:
            return self[view]
        except Skip:
            return otherwise
        except Exception:
            if all(each.status != "crashed" for each in self.examinations.values()):
                raise
            return otherwise

    @property
    def header(self) -> Header:
        return self.get(self.harness.header, Header())

    def examine(self, check: Check) -> Examination:
        if check.id not in self.examinations:
            self.examinations[check.id] = self._examination(check)
        return self.examinations[check.id]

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

    def _examination(self, check: Check) -> Examination:
        try:
            if self.scan.refusal and check.id != next(iter(self.catalogue.checks)):
                raise Skip(f"the {self.harness.words.journal} could not be read")
            if self.inputs.running and not check.while_running:
                raise Skip("the run is still going")
            evidence = self._call(check)
            self._name_items(evidence)
        except TooMany as many:
            sentence = f"{many.args[0]:,} rows offend, which is more than can be listed."
            evidence = Evidence(many.args[0], [Offence(sentence)], unit=None, too_many=True)
        except Skip as skip:
            return Examination(check, "skipped", Evidence(0, []), str(skip))
        except Exception as error:
            return Examination(check, "crashed", Evidence(0, []), described(error))
        # What a check of context notes is no failure, unless the policy makes it one.
        only_notes = check.severity == self.policy.severity.get(check.id, "note") == "note"
        if evidence.offences and not only_notes:
            return Examination(check, "failed", evidence)
        if evidence.examined:
            return Examination(check, "passed", evidence)
        return Examination(check, "skipped", evidence, f"there are no {evidence.unit or 'entries'}")

    def _name_items(self, evidence: Evidence) -> None:
        """Gives each offence the names of its item. Raises TooMany if the report is full.

        A check with few offences always finds room.
        """
        listed = sum(len(each.evidence.offences) for each in self.examinations.values())
        if len(evidence.offences) > max(MAX_OFFENCES - listed, _ALWAYS_LISTED):
            raise TooMany(len(evidence.offences))
        evidence.examined = int(evidence.examined)
        for offence in evidence.offences:
            if offence.item is not None:
                offence.sut, offence.test, offence.prompt_id = self.scan.keys[offence.item]
            if self.scan.item_files and offence.test and (offence.line or 0) > 0:
                offence.file = offence.file or self.scan.item_files.get(offence.test)
