import gc
import os
from itertools import chain, zip_longest
from pathlib import Path

# Each Python process that a test starts runs the sitecustomize.py in this folder.
os.environ["PYTHONPATH"] = str(Path(__file__).parent / "support" / "startup")


def pytest_collection_finish():
    """Otherwise the garbage collector walks every module and test again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    """Starts the files with slow tests first, so that none is left to run alone at the end.

    Those in e2e/ mostly wait, so they take turns with the others, which keep the cores busy.
    """
    slow = dict.fromkeys(item.path for item in items if item.get_closest_marker("e2e"))
    waiting = [path for path in slow if path.parent.name == "e2e"]
    busy = [path for path in slow if path not in waiting]
    place = {path: at for at, path in enumerate(chain(*zip_longest(waiting, busy)))}
    items.sort(key=lambda item: place.get(item.path, 2 * len(slow)))
