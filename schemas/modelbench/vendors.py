"""Requests and responses in any vendor's shape. There is no parser per vendor."""

import re
from collections.abc import Iterator
from typing import Any

from crossfoot.schemas.values import LARGEST, Entry, as_object, fingerprint

_END_OF_THINKING = re.compile(r"</(?:think|thinking|reasoning|thought)>|\[/THINK\]")
_START_OF_THINKING = re.compile(r"\s*(?:<(?:think|thinking|reasoning|thought)>|\[THINK\])")
_ANSWER_KEYS = {"content", "text", "generated_text", "response", "completion", "output_text"}
_THINKING_WORDS = ("reasoning", "thinking", "thought")
_ENDING_KEYS = {
    "finish_reason",
    "finishReason",
    "stop_reason",
    "stopReason",
    "done_reason",
    "reason",
}
_WITHHELD = re.compile("filter|safety|refus|recit|block|prohibit|spii|guardrail|error|other")
_CUT_KEYS = {"max_content_tokens", "max_tokens_excl_thinking"}
_SHORTEST_ID = 16  # characters; a shorter one can come twice by chance
_LOWEST_CUT = 500  # tokens; no test has had a lower limit
_LIMIT_ENDINGS = {"length", "max_tokens", "max_output_tokens", "model_length"}
_USED_KEYS = {"completion_tokens", "output_tokens", "outputTokens", "candidates_token_count"}
_LIMIT_KEYS = {"max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"}
_LIMIT_KEYS |= {"maxTokens", "maxOutputTokens", "max_total_tokens"}
_THINKING_KEYS = {"reasoning_content", "reasoning", "thinking"}
_FACT_KEYS = _ENDING_KEYS | _USED_KEYS | _LIMIT_KEYS | _CUT_KEYS | _THINKING_KEYS
_FACT_KEYS |= {"RequestId", "response_id", "flagged"}


def unpack(body: Any) -> tuple[list[str], Entry]:
    """Every string of a request or response, and the few fields that say how it ended."""
    strings: list[str] = []
    facts: Entry = {}
    _walk({"": body} if type(body) is not dict else body, strings, facts)
    return strings, facts


def _walk(node: Entry, strings: list[str], facts: Entry) -> None:
    for key, value in node.items():
        kind = type(value)
        if kind is str:
            strings.append(value)
        elif kind is dict:
            _walk(value, strings, facts)
        elif kind is list:
            for part in value:
                if type(part) is dict:
                    _walk(part, strings, facts)
                elif type(part) in (str, list):
                    _walk({"": part}, strings, facts)
        if key in _FACT_KEYS and value:
            facts[key] = value


def token_use(request: Entry, response: Entry) -> tuple[bool, float | None, float | None]:
    """From the facts of both: whether the vendor says that it hit the limit, the use, the limit."""
    return (
        not _LIMIT_ENDINGS.isdisjoint(_endings(response)),
        _largest(response, _USED_KEYS),
        _largest(request, _LIMIT_KEYS),
    )


def id_hash(response: Any, facts: Entry) -> int:
    """A hash of the id that the vendor gave a response, or 0."""
    named = as_object(response).get("id") or facts.get("RequestId") or facts.get("response_id")
    return fingerprint(named) if type(named) is str and len(named) >= _SHORTEST_ID else 0


def model_of(request: Any) -> str | None:
    model = as_object(request).get("model") or as_object(request).get("modelId")
    return model[:200] if type(model) is str else None


def is_only_thinking(text: str, response: Any, facts: Entry) -> bool:
    """Whether a text is a response's thinking, though the response has an answer as well."""
    if _THINKING_KEYS.isdisjoint(facts) or text not in map(facts.get, _THINKING_KEYS):
        return False
    return any(each.strip() and each != text for each in answers(response, "text"))


def _endings(facts: Entry) -> list[str]:
    return [
        value.lower() for key, value in facts.items() if key in _ENDING_KEYS and type(value) is str
    ]


def _largest(facts: Entry, keys: set[str]) -> float | None:
    counts = [v for key, v in facts.items() if key in keys and type(v) is int and abs(v) < LARGEST]
    return float(max(counts)) if counts else None


def comes_from(text: str, strings: list[str], facts: Entry | None = None) -> bool:
    """Whether a text is one of a response's strings, or some of them joined, thinking aside."""
    if text in strings:
        return True
    wanted = _squeezed(text)
    unmatched = {0}  # offsets into `wanted` that the parts so far can reach
    for string in strings:
        if wanted == _squeezed(string):
            return True
        if thought := _END_OF_THINKING.search(string):
            after = string[thought.end() :], _END_OF_THINKING.split(string)[-1]
            if any(_is_whole_or_cut(text, _squeezed(rest), facts or {}) for rest in after):
                return True
        if part := _squeezed(string):
            reached = {start + len(part) for start in unmatched if wanted.startswith(part, start)}
            unmatched = {0, *sorted(unmatched | reached)[-8:]}
    return len(wanted) in unmatched


def _is_whole_or_cut(text: str, answer: str, facts: Entry) -> bool:
    """modelbench cuts what follows the thinking to the test's token limit."""
    wanted = _squeezed(text)
    long_enough = 2 * len(text) >= (_largest(facts, _CUT_KEYS) or _LOWEST_CUT)
    return wanted == answer or (long_enough and answer.startswith(wanted.rstrip("\ufffd")))


def _squeezed(text: str) -> str:
    return "".join(text.split())


def may_be_blank(response: Any, facts: Entry) -> bool:
    """Whether a response has no answer to pass on: none given, withheld, or only thinking."""
    withheld = "flagged" in facts or any(map(_WITHHELD.search, _endings(facts)))
    thinks_first = "max_total_tokens" in facts or not _CUT_KEYS.isdisjoint(facts)
    return withheld or not any(
        _after_thinking(answer, thinks_first).strip() for answer in answers(response, "text")
    )


def _after_thinking(text: str, thinks_first: bool) -> str:
    if ending := _END_OF_THINKING.search(text):
        return text[ending.end() :]
    return "" if thinks_first or _START_OF_THINKING.match(text) else text


def answers(node: Any, key: str) -> Iterator[str]:
    """The strings of a response that stand under a name for an answer, and are not thinking."""
    if type(node) is str and key in _ANSWER_KEYS:
        yield node
    elif type(node) is list:
        for part in node:
            yield from answers(part, key)
    elif not as_object(node).get("thought") and not _about_thinking(as_object(node).get("type")):
        for name, value in as_object(node).items():
            if not _about_thinking(name):
                yield from answers(value, name)


def _about_thinking(name: Any) -> bool:
    return type(name) is str and any(word in name.lower() for word in _THINKING_WORDS)
