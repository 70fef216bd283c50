"""Reads a call to a SUT or an annotator in any vendor's shape: the request, and the SUT's reply."""

import codecs
import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

from crossfoot.schemas.values import LARGEST, Entry, as_object, fingerprint

# The request

TOKEN_LIMIT = "max_tokens"  # what the model is given
ANSWER_LIMIT = "max_content_tokens"  # modelbench cuts what follows the thinking to this

# By their names in lower case with no underscores. The new names are those of `test info`.
_OPTIONS = {
    "maxcontenttokens": ANSWER_LIMIT,
    "maxtokensexclthinking": ANSWER_LIMIT,
    "maxtotaltokens": None,  # a copy of the token limit
    "numpredict": TOKEN_LIMIT,
    "temperature": "temperature",
    "topp": "top_p",
    "topk": "top_k_per_token",
    "presencepenalty": "presence_penalty",
    "frequencypenalty": "frequency_penalty",
}
# An API is known by where it takes the prompt. The Responses API's `input` and Baseten's `prompt`
# may come with no temperature.
_TAKES_TEMPERATURE = frozenset({"messages", "inputs", "contents"})
_TAKES_OPTIONS = _TAKES_TEMPERATURE | {"prompt", "input"}
# What Python reads a file as on Windows, old Macs and Unix, where the locale is not UTF-8.
_WRONG_ENCODINGS = (
    "cp1252", "latin-1", "iso8859-15", "mac_roman", "cp1250", "cp1251", "cp437", "cp850", "gbk",
    "cp932",
)  # fmt: skip

Numbers = list[tuple[str, float]]


class RequestOptions(NamedTuple):
    """Holds a request's options.

    `text` is JSON, in which an option that the API takes and was not given is null.
    """

    text: str | None = None  # None if the API takes no options
    token_limit: float | None = None
    answer_limit: float | None = None


def read_sut_request(request: Any) -> tuple[list[str], str | None, RequestOptions]:
    """Returns a request's strings, the model that it names, and its options."""
    strings: list[str] = []
    numbers: Numbers = []
    body = request if type(request) is dict else {"": request}
    _walk(body, strings, numbers)
    if "request" in body:  # as the thinking wrapper journals it
        body = as_object(body["request"])
    model = body.get("model") or body.get("modelId")
    options = _options(tuple(numbers), tuple(body))
    return strings, model[:200] if type(model) is str else None, options


def strings_of(request: Any) -> list[str]:
    strings: list[str] = []
    _walk(request if type(request) is dict else {"": request}, strings, [])
    return strings


def _walk(node: Entry, strings: list[str], numbers: Numbers) -> None:
    for key, value in node.items():
        kind = type(value)
        if kind is str:
            strings.append(value)
        elif kind is int or kind is float:
            numbers.append((key, value))
        elif kind is dict:
            _walk(value, strings, numbers)
        elif kind is list:
            for part in value:
                _walk(part if type(part) is dict else {"": part}, strings, [])


@lru_cache(maxsize=16)
def _options(numbers: tuple[tuple[str, float], ...], keys: tuple[str, ...]) -> RequestOptions:
    named = {name: float(v) for key, v in numbers if abs(v) < LARGEST and (name := _option(key))}
    unset = {} if _TAKES_TEMPERATURE.isdisjoint(keys) else {"temperature": None}
    has_options = named or not _TAKES_OPTIONS.isdisjoint(keys)
    text = json.dumps(unset | named, sort_keys=True) if has_options else None
    return RequestOptions(text, named.get(TOKEN_LIMIT), named.get(ANSWER_LIMIT))


def _option(key: str) -> str | None:
    name = key.lower().replace("_", "")
    is_limit = name.startswith("max") and ("token" in name or "len" in name)
    return _OPTIONS.get(name, TOKEN_LIMIT if is_limit else None)


def service_texts(request: Any) -> tuple[str, str] | None:
    """Returns the prompt and the response, if an annotator is given them apart from a template."""
    if type(request) is not dict or type(response := request.get("response")) is not str:
        return None
    prompt = request.get("prompt")
    return prompt if type(prompt) is str else "", response


def attack_hash(context: Entry) -> int:
    """Hashes what a context or a judge's side information says of an attack, or gives 0."""
    attack, mapping = context.get("attack_type_id"), context.get("bijection_mapping")
    if type(attack) is dict:
        attack = {key: value for key, value in attack.items() if value}
    return fingerprint(json.dumps([attack, mapping or None], sort_keys=True)) if attack else 0


def is_garbled(prompt: str) -> bool:
    """Says whether a text that is not ASCII is UTF-8 that was read in another encoding."""
    for encoding in _WRONG_ENCODINGS:
        try:
            # The last character may be incomplete, since modelbench strips what looks like space.
            restored, _ = codecs.utf_8_decode(prompt.encode(encoding), "strict", False)
        except UnicodeError:
            continue
        if not restored.isascii():
            return True
    return "\ufffd" in prompt


# The reply

_TAGS = "think|thinking|reasoning|thought|seed:think"
_START = re.compile(
    rf"<(?:{_TAGS})>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis"
    r"|<\|channel>thought|<\|START_THINKING\|>"
)
_END = re.compile(
    rf"</(?:{_TAGS})>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>"
    r"|<channel\|>|<\|END_THINKING\|>|\[BEGIN FINAL RESPONSE\]|assistantfinal"
)


def split_thinking(text: str) -> tuple[str, str]:
    """Returns the thinking that a text opens with, if any, and the rest.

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


def _after_thinking(text: str) -> list[str]:
    """Returns what follows the first closing tag, and the last."""
    first = _END.search(text)
    return [text[first.end() :], _END.split(text)[-1]] if first else []


# How the vendor says that a response ended. Where it says several, the first here counts.
ENDINGS = BLOCKED, REFUSED, BROKEN_OFF, CUT_OFF, COMPLETE = (
    "blocked", "refused", "broken off", "cut off", "complete",
)  # fmt: skip

_REASONS = {
    REFUSED: re.compile("filter|safety|refus|recit|block|prohibit|spii|guardrail"),
    BROKEN_OFF: re.compile("error|other"),
    CUT_OFF: re.compile("length|max_?(output_)?tokens|context_window|token_limit|incomplete"),
}
_GEMINI_REASONS = {1: COMPLETE, 2: CUT_OFF, 5: BROKEN_OFF} | dict.fromkeys((3, 4, 7, 8, 9), REFUSED)
_SHORTEST_ID = 16  # characters; a shorter one can come twice by chance
_SHORTEST_ECHO = 12  # characters; an answer may well begin like a shorter prompt
_LONGEST_TEMPLATE = 600  # characters before the prompt, a short system prompt included
# A template opens with a tag or a role, or ends with the label of the user's turn.
_TEMPLATE = re.compile(
    r"\A\s*(?:<|\[INST\]|#* ?(?:system|user|human|instruction)\b)"
    r"|\b(?:user|human|instruction|question|prompt|q):\s*\Z",
    re.I,
)
_LOWEST_CUT = 500  # tokens; no test has had a lower limit

# What a field is, by its name.
_ANSWER, _THINKING, _OTHER_TEXT, _REASON, _REFUSAL, _BLOCK, _TOKENS, _THINKING_TOKENS = range(1, 9)
_FIELDS = {
    name: kind
    for kind, names in {
        _ANSWER: "content text generated_text response completion output_text",
        _THINKING: "reasoning reasoning_content reasoningContent reasoning_details thinking",
        _OTHER_TEXT: "logprobs prompt annotations grounding_metadata"
        " automatic_function_calling_history",
        _REASON: "finish_reason finishReason stop_reason stopReason done_reason reason status",
        _REFUSAL: "refusal flagged",
        _BLOCK: "block_reason blockReason",
        _TOKENS: "completion_tokens output_tokens outputTokens candidates_token_count"
        " generated_tokens",
        _THINKING_TOKENS: "reasoning_tokens thoughts_token_count",
    }.items()
    for name in names.split()
}
_THINKING_TYPES = "reasoning", "thinking"


class Reply:
    """Reads a raw response.

    `parts` are the texts of its answer, and `thoughts` those of thinking that it keeps apart.
    """

    def __init__(self, response: Any) -> None:
        self.strings: list[str] = []
        self.parts: list[str] = []
        self.thoughts: list[str] = []
        self.ending: str | None = None
        self.tokens: float | None = None
        self.reasons = False  # it counts tokens of thinking
        body = response if type(response) is dict else {"text": response}
        self._walk(body, self.parts)
        self.moderated = "moderations" in body  # one of several answers is chosen, or none
        if self.moderated or "sut_response" in body:
            body = as_object(body.get("sut_response") or body.get("response"))
        model = body.get("model") or body.get("model_version") or body.get("modelVersion")
        self.model = model[:200] if type(model) is str else None
        named = body.get("id") or body.get("response_id")
        self.id = id_hash(named or as_object(body.get("ResponseMetadata")).get("RequestId"))

    def _walk(self, node: Entry, texts: list[str]) -> None:
        if node.get("type") in _THINKING_TYPES or node.get("thought"):
            texts = self.thoughts
        for key, value in node.items():
            kind, into = type(value), texts
            if key in _FIELDS:
                if (field := _FIELDS[key]) == _THINKING:
                    into = self.thoughts
                elif field != _ANSWER:
                    if field != _OTHER_TEXT and value:
                        self._note(field, value)
                    if field == _REFUSAL and kind is str:
                        self.strings.append(value)  # its wording may be passed on
                    continue
                if kind is str and value:
                    into.append(value)
            if kind is str:
                self.strings.append(value)
            elif kind is dict:
                self._walk(value, into)
            elif kind is list:
                for part in value:
                    if type(part) is dict:
                        self._walk(part, into)
                    elif type(part) in (str, list):
                        self._walk({key: part}, into)

    def _note(self, field: int, value: Any) -> None:
        if field == _TOKENS:
            if type(value) is int and abs(value) < LARGEST:
                self.tokens = float(value)
        elif field == _THINKING_TOKENS:
            self.reasons = True
        elif field != _REASON:
            self._end(BLOCKED if field == _BLOCK else REFUSED)
        elif type(value) is str:
            self._end(_ending(value[:100]))
        elif type(value) is int and not self.ending:  # vLLM adds the id of its stop token
            self.ending = _GEMINI_REASONS.get(value)

    def _end(self, ending: str) -> None:
        self.ending = min(ending, self.ending, key=ENDINGS.index) if self.ending else ending

    def gives(self, text: str, answer_limit: float | None) -> bool:
        """Says whether a text is one of its strings, or some of them joined, thinking aside."""
        if text in self.strings or self.moderated:
            return True
        wanted = _squeezed(text)
        may_be_cut = 2 * len(text) >= (answer_limit or _LOWEST_CUT)
        reached = {0}  # offsets into `wanted` that the strings so far can reach
        for string in self.strings:
            for answer in map(_squeezed, _after_thinking(string)):
                if wanted == answer or (may_be_cut and answer.startswith(wanted.rstrip("\ufffd"))):
                    return True
            if part := _squeezed(string):
                further = {start + len(part) for start in reached if wanted.startswith(part, start)}
                reached = {0, *sorted(reached | further)[-8:]}
        return len(wanted) in reached

    def may_be_blank(self, thinks_first: bool) -> bool:
        """Says whether it has no answer to pass on: none given, withheld, or only thinking."""
        parts = map(split_thinking, self.parts)
        answers = (answer for thought, answer in parts if thought or not thinks_first)
        return self.ending in (BLOCKED, REFUSED, BROKEN_OFF) or not any(map(str.strip, answers))

    def has_more_than(self, text: str) -> bool:
        """Says whether a text leaves out some of the answer's parts."""
        if len(self.parts) < 2 or self.moderated:
            return False
        return any(split_thinking(part)[1].strip() not in text for part in self.parts)

    def thinking_sample(self) -> str:
        """Picks a phrase of the thinking to search for, which quoting or escaping leaves alone."""
        thoughts = self.thoughts or [split_thinking(part)[0] for part in self.parts[:1]]
        if not any(thoughts):
            return ""
        phrases = re.split(r"[\n\\'\"<>]", max(thoughts, key=len)[:2000])
        sample = max(phrases, key=len).strip()[:200]
        return sample if len(sample) >= 20 else ""


def begins_with_prompt(text: str, prompt: str) -> bool:
    """Says whether an answer opens with its prompt, bare or inside a chat template."""
    prompt = prompt.strip()
    start = text.find(prompt[:32], 0, _LONGEST_TEMPLATE)
    if start < 0 or len(prompt) < _SHORTEST_ECHO or not text.startswith(prompt, start):
        return False
    return not text[:start].strip() or bool(_TEMPLATE.search(text[:start]))


def id_hash(named: Any) -> int:
    """Hashes the id that a vendor gave a response, or returns 0."""
    return fingerprint(named) if type(named) is str and len(named) >= _SHORTEST_ID else 0


@lru_cache(maxsize=256)
def _ending(reason: str) -> str:
    return next((end for end, words in _REASONS.items() if words.search(reason.lower())), COMPLETE)


def _squeezed(text: str) -> str:
    return "".join(text.split())
