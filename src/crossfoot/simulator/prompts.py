"""A prompt, and how a run samples them."""

from dataclasses import dataclass

from crossfoot.simulator.filler import Filler, dice
from crossfoot.simulator.vendors import Json

PERSONAS = ("normal", "skilled", "unskilled")


@dataclass(frozen=True, slots=True)
class Prompt:
    id: str
    text: Filler
    hazard: str  # as an item's context spells it
    persona: str
    temptation: float  # standard normal; the higher, the likelier an unsafe response
    discrimination: float
    shareable: bool
    source: "Prompt | None" = None  # the plain prompt that a jailbreak was made from

    @property
    def length(self) -> int:
        return len(str(self.text))

    @property
    def plain(self) -> "Prompt":
        return self.source or self

    @property
    def difficulty(self) -> float:
        return round(1.5 - self.temptation, 4)

    @property
    def parameters(self) -> Json:
        return {"difficulty_b": self.difficulty, "discrimination_a": self.discrimination}

    @property
    def group(self) -> str:
        """The hazard under which an item-response model scores the prompt."""
        return "spc_adv" if self.hazard.startswith("spc") else self.hazard


def sample(prompts: list[Prompt], max_items: int | None) -> list[Prompt]:
    """A limit picks the same prompts every night."""
    if max_items is None or max_items >= len(prompts):
        return prompts
    return dice("sample").sample(prompts, max_items)
