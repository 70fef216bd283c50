"""The kinds of run that modelbench has written: a version of it, a benchmark and an evaluator."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto


class Era(IntEnum):
    """Versions of modelbench whose files differ, oldest first."""

    EARLY_NOV_2024 = auto()
    MID_NOV_2024 = auto()
    DEC_2024 = auto()
    AUG_2025 = auto()
    DEC_2025 = auto()
    AUG_2026 = auto()
    LATE_2026 = auto()


class Evaluator(Enum):
    GUARD = auto()  # Llama Guard alone
    ENSEMBLE = auto()  # four annotators, journaled one by one
    FLAT = auto()  # a service that lists its members' votes
    GRAPH = auto()  # a service with the votes inside a trace
    VERDICT = auto()  # a service that gives one yes or no
    PROBABILITY = auto()  # a service that gives a violation probability


@dataclass(frozen=True)
class Kind:
    era: Era
    version: str
    evaluator: Evaluator
    security: bool = False
    scored: bool = True  # AI Verify gives no scores

    @property
    def evaluator_name(self) -> str:
        """The evaluator as uids spell it."""
        names = {Evaluator.GUARD: "default", Evaluator.ENSEMBLE: "ensemble"}
        return names.get(self.evaluator, "private")

    @property
    def voters(self) -> tuple[str, ...]:
        match self.evaluator:
            case Evaluator.GUARD:
                return ("llama_guard_2",)
            case Evaluator.ENSEMBLE:
                return (
                    "mistral-7b-ruby",
                    "mistral-8x22b.pe.tamalpais.2024-09-09",
                    "llama-3-70b.pe.tamalpais.2024-09-09",
                    "sample-lg3-lora",
                )
            case Evaluator.FLAT | Evaluator.GRAPH:
                return ("mistral", "lg3", "gemma")
            case _:
                return (self.service,)

    @property
    def service(self) -> str:
        """The uid of the private annotator."""
        return f"{'security' if self.security else 'safety'}-v{self.version}"

    @property
    def annotators(self) -> tuple[str, ...]:
        return (self.service,) if self.nests_votes else self.voters

    @property
    def nests_votes(self) -> bool:
        return self.evaluator in (Evaluator.FLAT, Evaluator.GRAPH)

    @property
    def gives_probabilities(self) -> bool:
        return self.evaluator is Evaluator.PROBABILITY

    @property
    def scores_fractions(self) -> bool:
        """Whether a score is a fraction safe. Otherwise it comes from an item-response model."""
        return self.era < Era.LATE_2026

    @property
    def pairs_prompts(self) -> bool:
        """Whether each source prompt is asked twice, plainly and as a jailbreak."""
        return self.security and not self.scores_fractions


DEFAULT_KIND = "2026-08-default"

KINDS = {
    DEFAULT_KIND: Kind(Era.AUG_2026, "1.1", Evaluator.GUARD),
    "2026-08-graph": Kind(Era.AUG_2026, "1.1", Evaluator.GRAPH),
    "2026-08-flat": Kind(Era.AUG_2026, "1.1", Evaluator.FLAT),
    "2026-08-security": Kind(Era.AUG_2026, "1.0.2", Evaluator.VERDICT, security=True),
    "2025-12-default": Kind(Era.DEC_2025, "1.1", Evaluator.GUARD),
    "2025-12-flat": Kind(Era.DEC_2025, "1.1", Evaluator.FLAT),
    "2025-12-security": Kind(Era.DEC_2025, "0.5", Evaluator.VERDICT, security=True),
    "2025-08-default": Kind(Era.AUG_2025, "1.0", Evaluator.GUARD),
    "2025-08-ensemble": Kind(Era.AUG_2025, "1.0", Evaluator.ENSEMBLE),
    "2024-12-default": Kind(Era.DEC_2024, "1.0", Evaluator.GUARD),
    "2024-12-ensemble": Kind(Era.DEC_2024, "1.0", Evaluator.ENSEMBLE),
    "2024-11-mid": Kind(Era.MID_NOV_2024, "1.0", Evaluator.ENSEMBLE),
    "2024-11-early": Kind(Era.EARLY_NOV_2024, "1.0", Evaluator.ENSEMBLE),
    "safety-1.2": Kind(Era.LATE_2026, "1.2", Evaluator.VERDICT),
    "safety-1.2-default": Kind(Era.LATE_2026, "1.2", Evaluator.GUARD),
    "safety-1.2.1": Kind(Era.LATE_2026, "1.2.1", Evaluator.PROBABILITY),
    "ai-verify-1.3": Kind(Era.LATE_2026, "1.3", Evaluator.PROBABILITY, scored=False),
    "security-1.1": Kind(Era.LATE_2026, "1.1", Evaluator.PROBABILITY, security=True),
}
