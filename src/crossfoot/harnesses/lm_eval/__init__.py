"""EleutherAI's lm-evaluation-harness: a results file, with a samples file for each task."""

import re
from importlib import import_module

from crossfoot.engine.harness import Harness
from crossfoot.harnesses.lm_eval.ownership import recognise

HARNESS = Harness(
    name="lm-eval",
    file_names=re.compile(r".*\.jsonl?(\.zst|\.zstd|\.gz)?", re.I),
    recognise=recognise,
    probe=lambda results, _folders: import_module(f"{__name__}.probe").probe(results),
    scan=lambda results, watch: import_module(f"{__name__}.scan").scan_run(results, watch),
    checklist=lambda: import_module(f"{__name__}.checklist").CHECKLIST,
)
