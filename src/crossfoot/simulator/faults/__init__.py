"""The named faults, a module for each part of a run. Importing a module registers its faults."""

from crossfoot.simulator.faults import health, journal, stages, votes
from crossfoot.simulator.faults.registry import FAULTS, Fault, fit_shape, look_up

__all__ = ["FAULTS", "Fault", "fit_shape", "health", "journal", "look_up", "stages", "votes"]
