"""Text that cannot mention anyone, link anywhere or change the formatting, and can be copied.

Whatever a channel could act on goes between backticks, which chat services show as it is. What
some of them act on even there is broken by `''`, which a shell drops when it is pasted.
"""

import re
import shlex

from crossfoot.reports.plain import printable, shorten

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


def inert(line: str, longest_prose: int = 400) -> str:
    """One line, whose commands stand between backticks. Prose is shortened, and commands never."""
    parts = _MENTION_OR_TAG.sub(r"\g<0>''", printable(line)).split("`")
    parts[::2] = [re.sub(r"\S+", _fenced, shorten(prose, longest_prose)) for prose in parts[::2]]
    parts[1::2] = [f"`{command}`" for command in parts[1::2]]
    return "".join(parts).replace("``", "")  # two spans that touch become one


def code(command: str) -> str:
    """For a line. Slack cannot show a backtick in code, so a quoted one is spelled as in Bash."""
    return "`" + command.replace("`", r"'$'\x60''") + "`"


def shell(*words: str) -> str:
    """A command or a path for a line, as a shell would take it."""
    return code(shlex.join(words))


def _fenced(word: re.Match[str]) -> str:
    return f"`{word[0]}`" if _MARKUP.search(word[0]) else word[0]
