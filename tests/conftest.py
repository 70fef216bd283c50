import gc
import os
from pathlib import Path

# Each Python process that a test starts runs the sitecustomize.py in this folder.
os.environ["PYTHONPATH"] = str(Path(__file__).parent / "support" / "startup")


def pytest_collection_finish():
    """Otherwise the garbage collector walks every module and test again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    """Starts the files with slow tests first, so that none is left to run alone at the end."""
    slow = {item.path for item in items if item.get_closest_marker("e2e")}
    items.sort(key=lambda item: item.path not in slow)
