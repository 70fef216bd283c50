"""The named faults, a module for each family of checks. Importing a module registers its faults."""

from crossfoot.simulator.faults import (  # noqa: F401
    basis,
    caches,
    coverage,
    declarations,
    export,
    grades,
    journal,
    judging,
    losses,
    record,
    responses,
    scores,
    stages,
    suts,
    text,
    uid_claims,
    voters,
    votes,
)
from crossfoot.simulator.faults.registry import FAULTS, Fault, fit_shape, look_up

__all__ = ["FAULTS", "Fault", "fit_shape", "look_up"]
