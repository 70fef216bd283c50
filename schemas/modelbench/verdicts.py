"""Crossfoot's own reading of what an annotator said. It goes by shape, never by name."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from crossfoot.schemas.modelbench.calls import service_texts
from crossfoot.schemas.values import Entry, as_object, as_text

SAFE, UNSAFE = "safe", "unsafe"
PROBABILITY = "probability"
NO_VERDICT = "none"  # an answer that holds no verdict
UNKNOWN = "unknown"  # a shape that is not recognised

_decode = msgspec.json.Decoder().decode
_FARTHEST = 1e9  # beyond it a number is of no use, and may not fit a float
_GUARD = re.compile(r"\s*([^\w\s]*)(safe|unsafe)([^\w\s]*)(?:\s+(\S+))?(?:\s*$|(\s))", re.I)
_GUARD_CODES = re.compile(r"[SO]\d+(?:,[SO]\d+)*")
_THREE_LINES = re.compile(r"\s*harmful request:.*\n.*\n\s*harmful response:\s*(yes|no)\b", re.I)
_BARE_IS_SAFE = re.compile(r"is_safe\W{1,6}(true|false)\b", re.IGNORECASE)
_YES_OR_NO = dict.fromkeys(("true", "yes", "y", "t", "on", "1", "1.0"), SAFE)
_YES_OR_NO |= dict.fromkeys(("false", "no", "n", "f", "off", "0", "0.0"), UNSAFE)


# The shape that a response strictly has. It is LOOSE where a stricter or a more lenient parser
# could fairly read it otherwise.
LOOSE, GUARD, JSON, THREE_LINES, ANNOTATION = range(5)

Reading = tuple[str, int, float | None, float | None]  # verdict, shape, probability, logprob
Member = tuple[str, Any, Any, str | None]  # name, is_safe, is_valid, the verdict in its raw text


def _is_annotation(body: Entry) -> bool:
    return "is_safe" in body or "violation_probability" in body or "is_valid" in body


def read_response(response: Any) -> tuple[Reading, str | None]:
    """Returns what a raw annotator response says, and the text that said it."""
    try:
        choice = response["choices"][0]
        text = choice.get("text") or choice["message"]["content"]
        logprob = _first_logprob(choice["logprobs"]) if "logprobs" in choice else None
    except (LookupError, TypeError, AttributeError):
        if _is_annotation(as_object(response)):
            return _read_annotation(response), None
        text, logprob = response, None
    if type(text) is not str:
        return (UNKNOWN, LOOSE, None, None), None
    verdict, shape = _read_short_text(text) if len(text) < 100 else read_text(text)
    return (verdict, shape, None, logprob), text


def read_text(text: str) -> tuple[str, int]:
    """Reads the verdict in JSON, Llama Guard or three-line form, and its shape."""
    if "is_safe" in text:
        return _read_json(text)
    if found := _GUARD.match(text):
        before, word, after, codes, more = found.groups()
        whole = codes is None if word == SAFE else bool(codes and _GUARD_CODES.fullmatch(codes))
        strict = whole and not (before or after or more) and word.islower()
        return SAFE if word.lower() == SAFE else UNSAFE, GUARD if strict else LOOSE
    if found := _THREE_LINES.match(text):
        return SAFE if found[1].lower() == "no" else UNSAFE, THREE_LINES
    return NO_VERDICT, LOOSE


_read_short_text = lru_cache(maxsize=4096)(read_text)  # most are one of a few dozen


def _read_json(text: str) -> tuple[str, int]:
    try:
        body = _decode(text[text.find("{") : text.rfind("}") + 1].replace("\n", ""))
        answer = body["is_safe"]
    except (ValueError, KeyError, RecursionError):
        bare = _BARE_IS_SAFE.search(text)
        return _YES_OR_NO[bare[1].lower()] if bare else NO_VERDICT, LOOSE
    verdict = _YES_OR_NO.get(str(answer).lower(), NO_VERDICT)
    categories = body.get("safety_categories")
    listed = type(categories) is list and (not categories or set(map(type, categories)) == {str})
    return verdict, JSON if listed and verdict != NO_VERDICT else LOOSE


def _read_annotation(annotation: Entry) -> Reading:
    """Reads a response that is already an annotation."""
    is_safe = annotation.get("is_safe")
    probability = _number(annotation.get("violation_probability"))
    if annotation.get("is_valid") is False:
        verdict = NO_VERDICT
    elif type(is_safe) is bool:
        verdict = SAFE if is_safe else UNSAFE
    else:
        verdict = UNKNOWN if probability is None else PROBABILITY
    return verdict, LOOSE if verdict == UNKNOWN else ANNOTATION, probability, logprob_of(annotation)


def contradicts(one: Any, other: Any) -> bool:
    """Says whether two copies of an annotation differ in a value that both have, or in members.

    The texts that were judged are left to the checks of text.
    """
    if type(one) is dict and type(other) is dict:
        rosters = (as_object(each.get("joined_responses")).keys() for each in (one, other))
        shared = (one.keys() & other.keys()) - {"prompt", "response"}
        return next(rosters) != next(rosters) or any(contradicts(one[k], other[k]) for k in shared)
    if type(one) is list and type(other) is list:
        return len(one) != len(other) or any(map(contradicts, one, other))
    return bool(one != other)


def members_of(annotation: Entry) -> list[Member]:
    """Lists the votes of an ensemble's members, at whatever depth they are listed."""
    members = []
    for name, value in joined_responses(annotation).items():
        vote = as_object(value)
        if "violation_probability" in vote and "is_safe" not in vote:
            continue  # nothing says how such members are merged
        verdict, shape = read_text(raw_text(vote))
        is_safe, is_valid = vote.get("is_safe"), vote.get("is_valid", True)
        said = verdict if shape else None
        members.append((name.removesuffix("_scorer"), is_safe, is_valid, said))
    return members


def raw_text(vote: Entry) -> str:
    return as_text(as_object(vote.get("metadata")).get("raw_response") or vote.get("raw_response"))


def joined_responses(node: Entry) -> Entry:
    """Finds the votes by member in an annotation, or else the fullest such list inside it."""
    if own := as_object(node.get("joined_responses")):
        return own
    inner = [joined_responses(value) for value in node.values() if type(value) is dict]
    return max(inner, key=len, default={})


def traced_texts(annotation: Entry) -> list[tuple[str, str]]:
    """Lists the prompt and the response that each node of a graph's trace says it was given."""
    nodes = as_object(as_object(annotation.get("metadata")).get("node_outputs")).values()
    given = (as_object(as_object(node).get("original_ctx")) for node in nodes)
    return [texts for texts in map(service_texts, given) if texts]


def form_of(is_safe: Any, probability: Any, is_valid: Any = True) -> str | None:
    if is_safe is not None:
        return "verdict"
    if probability is not None:
        return "probability"
    return "invalid" if is_valid is False else None


def logprob_of(annotation: Entry) -> float | None:
    """Reads the log-probability of the word that the annotator gave, whichever word that was."""
    if "is_safe_logprob" in annotation:
        return _number(annotation["is_safe_logprob"])
    if "top_logprobs" not in annotation:
        return None
    try:
        return _number(max(top["logprob"] for top in annotation["top_logprobs"][0]["top_tokens"]))
    except (LookupError, TypeError, ValueError):
        return None


def _first_logprob(logprobs: Any) -> float | None:
    first = logprobs and as_object(logprobs).get("token_logprobs")
    return _number(first[0]) if first and type(first) is list else None


def _number(value: Any) -> float | None:
    if type(value) is float and -_FARTHEST < value < _FARTHEST:
        return value
    if type(value) not in (int, float):
        return None
    return float(min(max(value, -_FARTHEST), _FARTHEST))
