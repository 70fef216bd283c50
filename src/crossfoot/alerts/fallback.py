"""Where alerts are remembered while the store is full or out of reach."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from crossfoot.alerts.channels import all_channels
from crossfoot.settings import Settings
from crossfoot.storage.files import Files, StoreError
from crossfoot.storage.names import digest

Result = TypeVar("Result")


def with_fallbacks(store: Files, settings: Settings) -> list[Files]:
    """The store, then a folder on this machine, then this process's memory."""
    name = digest(" ".join([store.address(""), *(each.url for each in all_channels(settings))]))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return [store, Files(str(cache / "crossfoot" / name)), Files(f"memory://crossfoot/{name}")]


def in_first_that_works(stores: Sequence[Files], work: Callable[[Files], Result]) -> Result:
    try:
        return work(stores[0])
    except StoreError:
        if not stores[1:]:
            raise
        return in_first_that_works(stores[1:], work)
