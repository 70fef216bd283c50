"""An alert, and its text on a channel of a given size."""

import re
from typing import Literal

import msgspec

Level = Literal["error", "warning", "failure", "recovery", "test"]
Audience = Literal["error", "warning"]

HEADINGS: dict[Level, str] = {
    "error": "ERROR",
    "warning": "WARNING",
    "failure": "CHECKER FAILED",
    "recovery": "RECOVERED",
    "test": "TEST",
}
LONGEST_TITLE = 150  # Slack's header, the shortest among the usual channels
LONGEST_LINE = 400

# Escaping differs by channel, and Apprise escapes some of them again. Look-alikes work on all.
_LOOK_ALIKES = dict(zip("@<>&*`~|[]\\_:.", "＠‹›＆∗'∼¦()∖ˍ∶․", strict=True))  # noqa: RUF001
_ACTIVE = re.compile(
    r"""[@<>&*`~|\[\]\\]
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore that is not inside a word
    | (?<=http): | (?<=https): | (?<=mailto): | (?<=www)\.  # what makes bare text a link
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    subject: str  # what it is about, as a file name: a journal, a job or a folder
    signature: str  # alerts with one subject and one signature say the same
    level: Level
    audience: Audience
    headline: str
    lines: list[str]  # most important first, since a short channel drops the last
    link: str | None = None

    @property
    def title(self) -> str:
        return shorten(inert(f"Crossfoot {HEADINGS[self.level]}: {self.headline}"), LONGEST_TITLE)

    def body(self, limit: int = 4000) -> str:
        """As many of the lines as fit in `limit` characters. Room is kept for the link."""
        ending = f"\n{self.link}" if self.link and len(self.link) < limit - 1 else ""
        text = "\n".join(shorten(inert(line), LONGEST_LINE) for line in self.lines)
        return shorten(text, limit - len(ending)) + ending


def inert(text: str) -> str:
    """One line that cannot mention anyone, link anywhere or change the formatting."""
    line = "".join(each if each.isprintable() else " " for each in text)
    return _ACTIVE.sub(lambda mark: _LOOK_ALIKES[mark[0]], line)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - 1, 0)] + "…"
