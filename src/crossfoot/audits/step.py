"""One step of a run, such as grading, with the rules that fit its inputs and outputs."""

from typing import NamedTuple

from crossfoot.audits.wording import listed
from crossfoot.reports.model import Row
from crossfoot.reports.wording import counted
from crossfoot.stats.rules.model import Description

MOST_NAMED = 2


class Step(NamedTuple):
    name: str
    subject: str  # what a rule gives
    rows: int
    found: Description
    note: str = ""  # what the journal leaves open

    @property
    def rule(self) -> str:
        return f"{self.subject} follows this rule: {self.found.words}."

    @property
    def sentences(self) -> str:
        found, rows = self.found, counted(self.rows, "row")
        if not found.rules:
            return f"{self.subject}: no known rule fits its {rows}. {self.note}".strip()
        words = [f"{self.subject}, over {rows}: {found.words}."]
        if found.exception:
            inside = int(found.exception.inside.sum())
            words.append(f"The exception covers {counted(inside, 'row')}.")
        if rivals := list(dict.fromkeys(region.words for region in found.rival_regions)):
            words.append(f"It could equally be where {listed(rivals, ', or ')}.")
        if len(others := found.rules[1:]) > MOST_NAMED:
            words.append(f"{len(others):,} other rules fit as well.")
        else:
            words += [f"This fits as well: {rule.words}." for rule in others]
        return " ".join(filter(None, [*words, self.note]))

    @property
    def alternatives(self) -> list[Row]:
        return [
            {"step": self.name, "for": part, "words": rule.words, "code": rule.code}
            for part, rules in (
                ("rule", self.found.rules),
                ("exception", self.found.exception_rules),
            )
            for rule in rules[1:]
        ]
