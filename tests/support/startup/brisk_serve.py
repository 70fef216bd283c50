"""`crossfoot serve` with shorter pauses, for the tests that would mostly wait for them."""

import os
import sys

os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "WARNING"  # as the command does

from crossfoot.cli import main
from crossfoot.service import serving

for name, seconds in {"_POLL_SECONDS": 1, "_JOB_SECONDS": 1, "_SUPERVISION_SECONDS": 2}.items():
    assert hasattr(serving, name)
    setattr(serving, name, seconds)
main(["serve", *sys.argv[1:]])
