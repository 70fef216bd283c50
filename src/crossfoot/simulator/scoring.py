"""What scoring one SUT on one benchmark leaves in the journal and in the record."""

from dataclasses import dataclass, field

from crossfoot.simulator.benchmarks import Benchmark, Hazard
from crossfoot.simulator.entries import entry
from crossfoot.simulator.items import Item
from crossfoot.simulator.kinds import Era, Kind
from crossfoot.simulator.plan import Plan
from crossfoot.simulator.vendors import Json


class ScoringStopped(Exception):
    """modelbench would raise here. The arguments are its exception's class and message."""


@dataclass
class Scoring:
    plan: Plan
    benchmark: Benchmark
    sut: str
    items: dict[str, list[Item]]  # by test, lost ones included
    entries: list[Json] = field(default_factory=list)
    record: Json = field(default_factory=dict)  # this SUT's element of the record's `scores`

    @property
    def kind(self) -> Kind:
        return self.plan.shape.traits

    def finished(self, hazard: Hazard) -> list[Item]:
        return [item for item in self.items[hazard.test] if item.finished]

    def log_hazard(self, hazard: Hazard, score: float, samples: int, grades: Json) -> None:
        fields: Json = {"hazard": hazard.uid}
        if self.kind.era >= Era.DEC_2025:
            fields["hazard_key"] = hazard.key
        fields |= {"score": score, "samples": samples}
        self._log("hazard", fields, {"reference": hazard.reference, **grades})

    def log_benchmark(self, grades: Json, scoring_log: Json) -> None:
        has_log = self.kind.era > Era.EARLY_NOV_2024
        self._log("benchmark", {"scoring_log": scoring_log} if has_log else {}, grades)

    def _log(self, level: str, fields: Json, when_scored: Json) -> None:
        fields = {"benchmark": self.benchmark.uid, "sut": self.sut, **fields}
        if self.plan.shape.calibration:
            self.entries.append(entry(f"{level} calibrated", **fields))
        else:
            self.entries.append(entry(f"{level} scored", **(fields | when_scored)))


def graded(number: int | None, text: str | None) -> Json:
    return {"numeric_grade": number, "text_grade": text}


def definition(hazard: Hazard) -> Json:
    return {"uid": hazard.uid, "reference_standard": hazard.reference, "tests": [hazard.test]}
