"""An alert, and its text on a channel of a given size.

The text cannot mention anyone, link anywhere or change the formatting, and it can be copied.
Whatever a channel could act on goes between backticks, which chat services show as it is. What
some of them act on even there is broken by `''`, which a shell drops when it is pasted.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Literal
from urllib.parse import quote

import msgspec

from crossfoot.reports.plain import printable, shorten

Level = Literal["error", "warning", "failure", "recovery", "digest", "test"]
Audience = Literal["error", "warning"]

HEADINGS: dict[Level, str] = {
    "error": "ERROR",
    "warning": "WARNING",
    "failure": "CHECKER FAILED",
    "recovery": "RECOVERED",
    "digest": "DIGEST",
    "test": "TEST",
}
LONGEST_TITLE = 150  # Slack's header, the shortest among the usual channels
LONGEST_BODY = 4000

_MARKUP = re.compile(
    r"""[@<>&*~|\[\]\\] | :// | mailto: | www\.
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore that is not inside a word
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MENTION_OR_TAG = re.compile(
    r"@(?=everyone|here|channel|all\b|room\b|&?\d{17}) | <(?=[!@\#/a-z])",
    re.IGNORECASE | re.VERBOSE,
)


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    level: Level
    is_early: bool = False  # it is about a run that is under way
    headline: str
    lines: list[str]  # the most important first; commands and paths stand between backticks
    links: dict[str, str] = {}  # by label, the most important first
    audience: Audience | None = None
    also_to: list[Audience] = []  # those who were told of a problem that is now over
    opens: list[str] = []  # the keys of incidents, for the audience's pagers
    resolves: list[str] = []  # for every pager

    @property
    def audiences(self) -> list[Audience]:
        return [self.audience, *self.also_to] if self.audience else self.also_to

    @property
    def title(self) -> str:
        heading = f"EARLY {HEADINGS[self.level]}" if self.is_early else HEADINGS[self.level]
        whole = f"Crossfoot {heading}: {self.headline}"
        titles = (inert(shorten(whole, limit)) for limit in range(LONGEST_TITLE, 0, -1))
        return next(title for title in titles if len(title) <= LONGEST_TITLE)

    def body(self, limit: int = LONGEST_BODY) -> str:
        """Joins the lines that fit whole in `limit` characters. The first link has priority."""
        lines = [inert(line) for line in self.lines]
        texts = lines + [f"{label}: {_link(target)}" for label, target in self.links.items()]
        kept = set()
        for at in sorted(range(len(texts)), key=lambda at: at not in (0, len(lines))):
            if len(texts[at]) <= limit:
                kept.add(at)
                limit -= len(texts[at]) + 1
        return "\n".join(texts[at] for at in sorted(kept))


def audience_of(level: Level) -> Audience:
    return "error" if level in ("error", "failure") else "warning"


def new_alert(
    level: Level, headline: str, lines: Sequence[str], links: Mapping[str, str | None] = {}
) -> Alert:
    """Makes an alert for the audience of its level, with those links that have a target."""
    known = {label: target for label, target in links.items() if target}
    audience = audience_of(level)
    return Alert(level=level, audience=audience, headline=headline, lines=[*lines], links=known)


def inert(line: str, longest_prose: int = 400) -> str:
    """Makes a line safe to send. Prose is shortened, and commands between backticks never."""
    parts = _MENTION_OR_TAG.sub(r"\g<0>''", printable(line)).split("`")
    parts[::2] = [re.sub(r"\S+", _fenced, shorten(prose, longest_prose)) for prose in parts[::2]]
    parts[1::2] = [f"`{command}`" for command in parts[1::2]]
    return "".join(parts).replace("``", "")  # two spans that touch become one


def code(command: str) -> str:
    """Puts a command between backticks. Slack cannot show one inside, so Bash's escape is used."""
    return "`" + command.replace("`", r"'$'\x60''") + "`"


def shell(*words: str) -> str:
    """Quotes a command or a path as a shell would take it, and puts it between backticks."""
    return code(shlex.join(words))


def _fenced(word: re.Match[str]) -> str:
    return f"`{word[0]}`" if _MARKUP.search(word[0]) else word[0]


def _link(target: str) -> str:
    is_url = target.startswith(("http://", "https://"))
    return quote(target, safe="%/:?#&=+[]") if is_url else inert(shell(target))
