"""Python runs this in each process that a test starts, since conftest.py puts it on the path.

Such a process lives for seconds, and would spend a third of them collecting garbage: while it
imports pandas and Prefect, and again as it exits.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
