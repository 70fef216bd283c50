"""How far one alert has got with one URL. The files are empty, so that a full disk takes them.

STEM.try-N      written before the try, which a killed sender has then also used up
STEM.got-WHO    one of the URL's recipients has it
STEM.sent       all have it
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from posixpath import basename, dirname

from crossfoot.alerts.fallback import in_first_that_works
from crossfoot.alerts.sending import SEND_SECONDS
from crossfoot.storage.files import Files, StoreError

FIRST_PAUSE_SECONDS = 5
LONGEST_PAUSE_SECONDS = 3600


class Receipts:
    def __init__(self, stores: Sequence[Files], stem: str) -> None:
        self._stores = stores
        self._stem = stem
        self._found = self._list()

    @property
    def is_sent(self) -> bool:
        return "sent" in self._found

    @property
    def tries(self) -> int:
        return sum(name.startswith("try-") for name in self._found)

    @property
    def reached(self) -> set[str]:
        return {name.removeprefix("got-") for name in self._found if name.startswith("got-")}

    @property
    def is_due(self) -> bool:
        """Each pause is twice the one before."""
        pause = min(FIRST_PAUSE_SECONDS * 2 ** (self.tries - 1), LONGEST_PAUSE_SECONDS)
        return not self.tries or self._age(f"try-{self.tries}") >= pause

    @property
    def failing_seconds(self) -> float:
        """From the first try to the last, so that time in which nobody tried does not count."""
        return self._age("try-1") - self._age(f"try-{self.tries}") if self.tries else 0

    def add(self, name: str) -> None:
        def claim(files: Files) -> Files:
            files.claim(f"{self._stem}.{name}")
            return files

        self._found[name] = in_first_that_works(self._stores, claim)

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Waits for any other sender, and then shows what that one did."""
        with ExitStack() as stack:
            name, seconds = f"{self._stem}.lock", SEND_SECONDS + 20
            in_first_that_works(self._stores, lambda f: stack.enter_context(f.lock(name, seconds)))
            self._found = self._list()
            yield

    def _list(self) -> dict[str, Files]:
        found: dict[str, Files] = {}
        prefix = f"{basename(self._stem)}."
        for files in self._stores:
            with suppress(StoreError):
                names = files.names(dirname(self._stem))
                found |= {n.removeprefix(prefix): files for n in names if n.startswith(prefix)}
        return found

    def _age(self, name: str) -> float:
        files = self._found.get(name, self._stores[0])
        return abs(files.age(f"{self._stem}.{name}") or 0)
