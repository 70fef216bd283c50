"""Importing this does, once, the set-up that each flow run of `serve` would otherwise repeat."""

import gc

from crossfoot.deployments import catalog  # noqa: F401  (every flow)
from crossfoot.harnesses import HARNESSES
from crossfoot.schemas import frames

for harness in HARNESSES.values():
    frames.prepare(harness.checklist().stages.values())
gc.freeze()
