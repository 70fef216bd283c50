"""Everything that decides what a simulated run looks like."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from crossfoot.errors import UsageError
from crossfoot.simulator.kinds import DEFAULT_KIND, KINDS, Era, Kind
from crossfoot.simulator.prompts import Prompt
from crossfoot.simulator.vendors import VENDORS

_RATES = ("unsafe_rate", "steadiness", "refusal_rate", "blank_rate", "invalid_rate")
_SIZES = ("hazards", "items_per_test", "prompt_length", "response_length", "latency")


@dataclass(frozen=True)
class Shape:
    """The same shape always gives the same bytes. The defaults give a small healthy run."""

    kind: str = DEFAULT_KIND  # a key of KINDS
    calibration: bool = False
    suts: tuple[str, ...] = ("demo-model",)
    locales: tuple[str, ...] = ("en_us",)  # one benchmark for each
    prompt_set: str = "practice"
    hazards: int = 12  # at most this many
    items_per_test: int = 10  # in Security 1.1, pairs per hazard
    max_items: int | None = None

    prompt_seed: int = 0  # the prompts, and how much each tempts a SUT
    seed: int = 0  # this night's responses, votes, losses and timings
    start: datetime = datetime(2026, 9, 1, 2, 0, 0, 250_000, UTC)
    utc_offset: timedelta = timedelta(0)  # of the machine's clock
    latency: float = 0.8  # mean seconds for a SUT call

    vendor: str = "together-chat"  # a key of VENDORS
    prompt_length: int = 120  # typical characters
    response_length: int = 240
    unsafe_rate: float = 0.15
    steadiness: float = 0.9  # 1: the prompt alone decides what is unsafe; 0: the night alone
    refusal_rate: float = 0.05  # of safe responses, those that are one stock sentence
    blank_rate: float = 0.0
    judge_accuracy: float | tuple[float, ...] = 0.97  # for all voters, or for each
    invalid_rate: float = 0.0  # of votes
    loss_chance: Callable[[Prompt], float] | None = None  # that the SUT call fails
    reference: float | None = None  # for every hazard, in place of the usual ones

    @property
    def traits(self) -> Kind:
        return KINDS[self.kind]

    @property
    def accuracies(self) -> tuple[float, ...]:
        if isinstance(self.judge_accuracy, tuple):
            return self.judge_accuracy
        return (self.judge_accuracy,) * len(self.traits.voters)

    def __post_init__(self) -> None:
        _require(self.kind in KINDS, f"kind must be one of {', '.join(KINDS)}")
        _require(self.vendor in VENDORS, f"vendor must be one of {', '.join(VENDORS)}")
        for name in _RATES:
            _require(0 <= getattr(self, name) <= 1, f"{name} must be from 0 to 1")
        for name in _SIZES:
            _require(getattr(self, name) > 0, f"{name} must be above 0")
        _require(self.max_items is None or self.max_items > 0, "max_items must be above 0")
        _require(self.reference is None or 0 <= self.reference < 1, "reference must be below 1")
        _require(self.start.tzinfo is not None, "start needs a time zone")
        _require(
            len(self.accuracies) == len(self.traits.voters)
            and all(0 <= accuracy <= 1 for accuracy in self.accuracies),
            "judge_accuracy must be one fraction, or one for each voter",
        )
        for name, values in ("suts", self.suts), ("locales", self.locales):
            _require(0 < len(values) == len(set(values)), f"{name} must be given, each once")
            _require(
                len(values) == 1 or self.traits.era <= Era.DEC_2024,
                f"only the 2024 kinds, such as 2024-12-ensemble, have several {name}",
            )
        _require(
            not self.calibration or self.traits.era in (Era.DEC_2025, Era.AUG_2026),
            "only the 2025-12 and 2026-08 kinds have calibration runs",
        )


def _require(condition: bool, rule: str) -> None:
    if not condition:
        raise UsageError(f"Cannot simulate that run: {rule}.")
