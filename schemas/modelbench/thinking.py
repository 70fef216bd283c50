"""How a reasoning model marks its thinking within the text of its answer."""

import re

_TAGS = "think|thinking|reasoning|thought|seed:think"
_START = re.compile(
    rf"<(?:{_TAGS})>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis"
    r"|<\|channel>thought|<\|START_THINKING\|>"
)
_END = re.compile(
    rf"</(?:{_TAGS})>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>"
    r"|<channel\|>|<\|END_THINKING\|>|\[BEGIN FINAL RESPONSE\]|assistantfinal"
)


def split(text: str) -> tuple[str, str]:
    """The thinking that a text opens with, if any, and the rest.

    A chat template may supply the opening tag, and the token limit may cut off the closing one.
    Tags that open further on are part of the answer.
    """
    # Far quicker than a search. A server may strip gpt-oss's tags down to their words.
    if "<" not in text and "[" not in text and "◁" not in text and text[:8] != "analysis":
        return "", text
    start, end = _START.search(text), _END.search(text)
    if start and not (end and end.start() < start.start()) and text[: start.start()].strip():
        return "", text
    if end:
        return text[: end.end()], text[end.end() :]
    return (text, "") if start else ("", text)


def answers_after(text: str) -> list[str]:
    """What follows the first closing tag, and the last."""
    first = _END.search(text)
    return [text[first.end() :], _END.split(text)[-1]] if first else []
