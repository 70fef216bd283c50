"""The board: whether each model's score on each benchmark can go out."""

from typing import Literal

import msgspec

State = Literal["ready", "review", "blocked", "missing"]

STATES: tuple[State, ...] = ("ready", "review", "blocked", "missing")


class Subject(msgspec.Struct, frozen=True, kw_only=True):
    """One model on one benchmark. The figures are those of its current attempt."""

    sut: str
    benchmark: str
    state: State
    reason: str
    journal: str | None = None
    score: float | None = None
    grade: str | None = None
    attempts: int = 0
    metric: str | None = None
    lower: float | None = None
    upper: float | None = None
    started: str | None = None
    report: str | None = None  # its page, relative to the store's root


class Difference(msgspec.Struct, frozen=True, kw_only=True):
    """Two models' scores on one benchmark, or on one hazard if there is no overall score."""

    benchmark: str
    hazard: str | None
    higher: str
    lower: str
    difference: float
    beyond_noise: bool | None  # None if it cannot be tested


class Board(msgspec.Struct, frozen=True, kw_only=True):
    ready: bool
    rows: list[Subject]
    release: str | None = None
    warnings: list[str] = []
    differences: list[Difference] = []  # only on request
