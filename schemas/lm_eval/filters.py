"""lm-eval's built-in filters, which take an answer out of a request's replies."""

from collections import Counter
from typing import Any

from crossfoot.schemas.lm_eval.patterns import Patterns, Undecided
from crossfoot.schemas.values import Entry

INVALID = "[invalid]"
MARKERS = {INVALID, "[invalidanswer]"}  # the second is the MATH tasks'

_DEFAULT_PATTERN = r"#### (\-?[0-9\.\,]+)"


def fallbacks(steps: list[Entry]) -> set[str]:
    """What these steps give when they find no answer, in small letters."""
    own = {str(step["fallback"]).lower() for step in steps if "fallback" in step}
    unmapped = {str(s.get("default_value")).lower() for s in steps if s.get("function") == "map"}
    # A fallback such as "A" or "0" cannot be told from an answer.
    return MARKERS | {each for each in own | unmapped if len(each) != 1}


def apply(steps: list[Entry], replies: Any, patterns: Patterns) -> Any:
    """As it is logged, so with text for every value. Raises Undecided."""
    try:
        for step in steps:
            replies = _step(step, replies, patterns)
    except (AttributeError, LookupError, TypeError):
        raise Undecided from None
    return [str(each) for each in replies] if type(replies) is list else str(replies)


def _step(step: Entry, replies: Any, patterns: Patterns) -> Any:
    if type(replies) is not list:
        raise Undecided
    match step.get("function"):
        case "take_first":
            return replies[0]
        case "take_first_k":
            return replies[: step["k"]]
        case "majority_vote":
            return [Counter(replies).most_common(1)[0][0]]
        case "regex":
            return [_extract(step, reply, patterns) for reply in replies]
        case "lowercase":
            return [reply.lower() for reply in replies]
        case "uppercase":
            return [reply.upper() for reply in replies]
        case "remove_whitespace":
            return [reply.strip() for reply in replies]
        case "map":
            return [step["mapping_dict"].get(each, step.get("default_value")) for each in replies]
    raise Undecided


def _extract(step: Entry, reply: str, patterns: Patterns) -> Any:
    fallback = step.get("fallback", INVALID)
    if not (matches := patterns.find_all(step.get("regex_pattern", _DEFAULT_PATTERN), reply)):
        return fallback
    match = matches[step.get("group_select", 0)]
    return (next(filter(None, match), fallback) if type(match) is tuple else match).strip()


def same_answer(one: Any, other: Any) -> bool:
    """Versions differ in how much white space `remove_whitespace` takes."""
    if type(one) is list and type(other) is list and len(one) == len(other):
        return all(map(same_answer, one, other))
    return str(one).strip() == str(other).strip()
