"""What people accepted. Each decision is a file of its own, so none replaces or loses another.

decisions/DIGEST+DECIDED-RANDOM.json
"""

from collections.abc import Collection
from contextlib import suppress
from secrets import token_hex

import msgspec

from crossfoot.reports.model import Decision, RunOutline
from crossfoot.storage.files import Files
from crossfoot.storage.identity import content_key


class Decisions:
    def __init__(self, files: Files) -> None:
        self._files = files

    def add(self, decision: Decision) -> None:
        time = "".join(filter(str.isdigit, decision.decided))
        name = f"decisions/{decision.digest}+{time}-{token_hex(4)}.json"
        self._files.write(name, msgspec.json.encode(decision))

    def of(self, run: RunOutline) -> list[Decision]:
        """Those on this run's bytes, oldest first."""
        key = content_key(run)
        return self.on([key]).get(key, [])

    def on(self, digests: Collection[str | None]) -> dict[str | None, list[Decision]]:
        """By content key. A damaged one accepts nothing, so its findings wait for review again."""
        found: dict[str | None, list[Decision]] = {}
        for name in self._files.names("decisions"):
            if name.partition("+")[0] in digests:
                content = self._files.read(f"decisions/{name}") or b""
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    decision = msgspec.json.decode(content, type=Decision)
                    found.setdefault(decision.digest, []).append(decision)
        return found
