"""Reads a score: its value as numbers, its scorer's troubles, and whether it fits the reply.

The built-in scorers are repeated here by what they are meant to do, and not by the code of any one
release, since releases have differed. No pattern from a log is ever run.
"""

import re
from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from functools import lru_cache
from math import isclose, isfinite
from string import ascii_uppercase, punctuation, whitespace
from typing import Any, NamedTuple

from crossfoot.schemas.inspect.header import GRADING_SCORERS, DeclaredScorer
from crossfoot.schemas.inspect.logs import SampleEvent, SampleScore
from crossfoot.schemas.inspect.names import as_label
from crossfoot.schemas.values import Entry, as_number, as_text, fingerprint

WHOLE = ""  # the key of a score that is one value


class Trouble(StrEnum):
    """What a scorer says went wrong, in the words of a finding."""

    NO_GRADE = "the grader gave no grade that could be read"
    NO_ANSWER = "the scorer found no answer"
    TIMED_OUT = "the scorer timed out"
    FAILED = "the scorer failed"
    EXCLUDED = "excluded from the score"


class ScoreFit(StrEnum):
    """How a built-in scorer's value fits the reply and the target, in the words of a finding."""

    FOLLOWS = "follows from the reply"
    OTHER_REPLY = "the score is about another reply"
    CONTRADICTED = "the value contradicts the answer and the target"
    OTHER_NUMBER = "marked right, though its number is not the target"
    OTHER_WORDS = "marked right, though its words are not the target's, in order"
    NO_OPTION = "the target is none of the options"
    NO_TARGET = "marked right because the target is empty"
    PART_OF_NUMBER = "marked right because the target is part of another number"
    EARLIER_ANSWER = "an earlier answer was scored, and not the reply's last"
    EARLIER_GRADE = "the value is not the grader's last grade"
    NOT_OFFERED = "partial credit, which the grader was not offered"
    TARGET_MISSED = "marked wrong, though the reply's answer is the target"
    TARGET_HELD = "marked wrong, though the reply holds the target"


class ScorePart(NamedTuple):
    """A score, or one key of a score that is a dictionary or a list."""

    key: str
    number: float
    word: int  # a hash of the value as it was given
    understood: bool  # Inspect counts a value that it does not understand as 0
    is_word: bool  # it is text other than C and I, so a task may have its own number for it
    text: str  # its key and its number


class Answer(NamedTuple):
    """What a scorer was given."""

    reply: str
    targets: list[str]
    options: int  # how many there are to choose from


_NESTED = dict, list
_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_TROUBLES = {
    "grader_failed": Trouble.NO_GRADE,
    "grade_parse_failure": Trouble.NO_GRADE,
    "invalid_response_format": Trouble.NO_ANSWER,
    "no_response": Trouble.NO_ANSWER,
    "scoring_failed": Trouble.FAILED,
    "excluded": Trouble.EXCLUDED,
}
_TIMEOUT = re.compile(r"time[d_ -]*out", re.IGNORECASE)
_STATED_FAILURE = re.compile(
    r"(?:the )?(?:scor|grad|judg)(?:e|er|ing) (?:timed out|timeout|failed(?:$|[:.])|error)",
    re.IGNORECASE,
)
_SCORER_ERROR = re.compile(r"(?:scor|grad|judg)[a-z]*[_ -](?:error|fail|crash)", re.IGNORECASE)


def parts(value: Any) -> list[ScorePart]:
    """Splits a score's value by its keys or positions. One that has neither is a single part."""
    if type(value) is dict and value:
        return [_part(as_label(key), each) for key, each in value.items()]
    if type(value) is list and value:
        return [_part(f"[{at}]", each) for at, each in enumerate(value)]
    return [_part(WHOLE, value)]


def numbers(value: Any) -> str:
    """Writes the numbers of a score's value as text, so that NaN equals NaN."""
    if isinstance(value, _NESTED):
        return " ".join(sorted(each.text for each in parts(value)))
    return _plain_part(WHOLE, value).text


def trouble(scorer: DeclaredScorer, score: SampleScore) -> Trouble | None:
    """Says what went wrong in scoring, by the score's reason or, in older logs, its words."""
    metadata = score.metadata or {}
    if reason := (score.reason or as_text(metadata.get("unscored_reason")))[:100]:
        if _TIMEOUT.search(reason):
            return Trouble.TIMED_OUT
        if reason in _TROUBLES or _SCORER_ERROR.search(reason):
            return _TROUBLES.get(reason, Trouble.FAILED)
    if score.history:  # a person has given it another value
        return None
    explanation = score.explanation or ""
    if metadata and as_text(metadata.get("math_scorer_status")).endswith("timeout"):
        return Trouble.TIMED_OUT
    if explanation.startswith("Grade not found"):
        return Trouble.NO_GRADE
    if scorer.name not in _REPEATED and (stated := _STATED_FAILURE.match(explanation)):
        return Trouble.TIMED_OUT if _TIMEOUT.search(stated[0]) else Trouble.FAILED
    extracts = scorer.name == "choice" or (scorer.name == "match" and scorer.options.get("numeric"))
    found_nothing = extracts and score.answer == "" and score.value != "C"
    is_unmatched = explanation.startswith("Scoring pattern not matched")
    return Trouble.NO_ANSWER if found_nothing or is_unmatched else None


def is_as_recorded(score: SampleScore, events: list[SampleEvent], given: Answer) -> bool | None:
    """Whether a score has the value of its last edit, or else of an event with the same target."""
    values = score.history and [it.value for it in score.history if it.value != "UNCHANGED"][-1:]
    if not values:
        if not events:
            return None
        alike = (it for it in events if it.target is None or as_targets(it.target) == given.targets)
        values = [each.score.value for each in alike]
    return score.value in values or numbers(score.value) in map(numbers, values)


def as_targets(target: Any) -> list[str]:
    """Lists the targets of a sample or an event, which has one as text or in a list."""
    return [as_text(each) for each in target] if type(target) is list else [as_text(target)]


@lru_cache(64)
def option_labels(count: int) -> list[str]:
    """Lists the labels that Inspect gives to options: A to Z, and then 1, 2 and so on."""
    return [*ascii_uppercase[:count], *map(str, range(1, count - len(ascii_uppercase) + 1))]


@lru_cache(256)
def is_one_option(targets: str) -> bool:
    """Whether a sample's targets name at most one option."""
    return len(_labels(targets)) < 2


def _part(key: str, value: Any) -> ScorePart:
    if isinstance(value, _NESTED):
        return ScorePart(key, 0.0, 0, False, False, f"{key}=0.0")
    return _plain_part(key, value)


@lru_cache(256, typed=True)  # most scorers give only a few values
def _plain_part(key: str, value: str | float | None) -> ScorePart:
    known = _text_as_number(value) if isinstance(value, str) else as_number(value)
    number, is_word = known or 0.0, isinstance(value, str) and value not in ("C", "I")
    word = fingerprint(str(value))
    return ScorePart(key, number, word, known is not None, is_word, f"{key}={number}")


def _text_as_number(text: str) -> float | None:
    known = _LETTERS.get(text, _WORDS.get(text.lower()))
    number = as_number(text) if known is None else known
    return number if number is not None and isfinite(number) else None


# The built-in scorers

_EDGES = whitespace + punctuation
_END = 200  # characters at the end of a reply, in which its final answer is looked for
_DIGITS = r"(?:\d+(?:\.\d+)?|\.\d+)"
_NUMBER = re.compile(rf"(?:(?<![\w)])-)?{_DIGITS}(?:[eE][-+]?\d+)?")
_FINAL_NUMBER = re.compile(rf"(?:^|[\s=:(]|boxed\{{)(-?{_DIGITS})[\s.!?%)\]}}\"'`]*\Z")
_LOOSE_NUMBER = rf"(-?{_DIGITS})[.!?%;:)\]}}\"'`]*"
_OUTER_NUMBERS = {  # a reply's first or last number, whatever the words and marks beside it
    "begin": re.compile(rf"\A(?:\D*?[\s=:(])?{_LOOSE_NUMBER}(?:\s|\Z)"),
    "end": re.compile(rf"(?:^|[\s=:(]|boxed\{{){_LOOSE_NUMBER}(?:\s\D*)?\Z"),
}
_AROUND_NUMBERS = str.maketrans("", "", "\\$£€,*_")
_FINAL_ANSWER = re.compile(r"(?s:.*)\banswer[*_]*\s*:\s*([^\n]*)", re.IGNORECASE)
_READS_ANSWER_LINE = re.compile(r"answer[^:]{0,8}:", re.IGNORECASE)
_GRADE = re.compile(
    r"(?<![^\W_])(grade)[*_`\s]{0,9}(?:[:=\uff1a]|(?<= )(?:-+>?|[\u2013\u2014]))"
    r"[*_`\[(\s\u200b-\u200f\u2060\ufeff]{0,9}(?!grade)([^\W_]+)",
    re.IGNORECASE,
)
_GRADES = {"CORRECT": "C", "INCORRECT": "I", "PARTIAL": "P", "PARTIALLY": "P"}
_NO_PUNCTUATION = str.maketrans("", "", punctuation)


def fit(scorer: DeclaredScorer, score: SampleScore, given: Answer) -> ScoreFit | None:
    """Says how a score fits its sample, or None if the task's own code or a person gave it.

    A built-in scorer quotes the reply, which tells it from a task's own of the same name.
    """
    if scorer.name not in _REPEATED or score.history:
        return None
    repeat, field, options = _REPEATED[scorer.name]
    quoted = score.answer if field == "answer" else score.explanation
    if quoted is None or not options.issuperset(scorer.options):
        return None
    is_shuffled = scorer.name == "choice" and quoted.startswith("Choices were shuffled")
    if is_shuffled:  # the letters in the reply may then be those of the shuffled options
        return repeat(scorer.options, score, given._replace(reply=""))
    if scorer.options.get("answer_fn"):  # the task's own code took this answer out of the reply
        given = given._replace(reply=quoted)
    if not quoted.endswith(given.reply):
        return ScoreFit.OTHER_REPLY if field == "explanation" and quoted else None
    found = repeat(scorer.options, score, given)
    may_hold = found is ScoreFit.FOLLOWS and scorer.name in ("match", "exact", "pattern", "answer")
    if may_hold and score.value == "I" and _holds_target(given):
        return ScoreFit.TARGET_HELD
    return found


def reads_reply(scorer: DeclaredScorer) -> bool:
    """Whether a scorer is a built-in one that sees nothing of the model's but its last reply."""
    is_built_in = scorer.name in _REPEATED or scorer.name == "math"
    return is_built_in and not scorer.options.get("include_history")


def finds_answer(scorer: DeclaredScorer) -> bool:
    """Whether a scorer finds no answer in a reply that ends too soon. Others take what is there."""
    reads_start = scorer.name == "match" and scorer.options.get("location") == "begin"
    return reads_start or scorer.name in ("choice", "answer", "pattern")


def _match(options: Entry, score: SampleScore, given: Answer) -> ScoreFit | None:
    location, is_right = options.get("location", "end"), score.value == "C"
    if options.get("numeric"):
        targets = [_number(each) for each in given.targets]
        if None in targets:
            return None
        return _match_number(location, is_right, score, given, [it or 0.0 for it in targets])
    fold = str.casefold if options.get("ignore_case", True) else str
    reply, texts = fold(given.reply).strip(_EDGES), [fold(it).strip(_EDGES) for it in given.targets]
    if location in ("begin", "end"):
        matches = (reply.startswith if location == "begin" else reply.endswith)(tuple(texts))
    else:
        matches = reply in texts if location == "exact" else any(it in reply for it in texts)
    return _by_text(is_right, given) if is_right == matches else ScoreFit.CONTRADICTED


def _match_number(
    location: Any, is_right: bool, score: SampleScore, given: Answer, targets: list[float]
) -> ScoreFit:
    read = _number(score.answer or "")
    if is_right and read is not None and not _is_among(read, targets):
        return ScoreFit.OTHER_NUMBER
    # Inspect logs only five digits of the number that it read.
    is_cut = read is None or abs(read) >= 1e5
    if is_right and is_cut and not _has_number(given.reply, targets):
        return ScoreFit.OTHER_NUMBER
    text = given.reply[:_END] if location == "begin" else given.reply[-_END:]
    text = text.translate(_AROUND_NUMBERS)
    if is_right:
        final = _FINAL_NUMBER.search(text) if location == "end" else None
        is_earlier = final and not _is_among(float(final[1]), targets)
        return ScoreFit.EARLIER_ANSWER if is_earlier else ScoreFit.FOLLOWS
    if location in ("begin", "end") and (outer := _OUTER_NUMBERS[location].search(text)):
        is_missed = float(outer[1]) in targets
    else:
        is_missed = not is_cut and location != "exact" and read in targets
    return ScoreFit.TARGET_MISSED if is_missed else ScoreFit.FOLLOWS


def _includes(options: Entry, score: SampleScore, given: Answer) -> ScoreFit:
    folded = any(each.casefold() in given.reply.casefold() for each in given.targets)
    as_written = any(each in given.reply for each in given.targets)
    is_right = score.value == "C"
    if is_right != (folded if options.get("ignore_case", True) else as_written):
        return ScoreFit.CONTRADICTED
    return _by_text(is_right, given)


def _by_text(is_right: bool, given: Answer) -> ScoreFit:
    """Judges a value that a comparison of text has given, which finds 17 in 717."""
    if is_right and not all(each.strip() for each in given.targets):
        return ScoreFit.NO_TARGET
    targets = [_number(each) for each in given.targets] if is_right else [None]
    if None in targets or _has_number(given.reply, [each or 0.0 for each in targets]):
        return ScoreFit.FOLLOWS
    return ScoreFit.PART_OF_NUMBER


def _exact(options: Entry, score: SampleScore, given: Answer) -> ScoreFit:
    words, targets = _words(given.reply), [_words(each) for each in given.targets]
    if score.value != "C":
        return ScoreFit.TARGET_MISSED if words and words in targets else ScoreFit.FOLLOWS
    letters = [re.sub(r"[\W_]", "", each.casefold()) for each in (given.reply, *given.targets)]
    is_same = words in targets or letters[0] in letters[1:]
    return ScoreFit.FOLLOWS if is_same else ScoreFit.OTHER_WORDS


def _f1(options: Entry, score: SampleScore, given: Answer) -> ScoreFit | None:
    """Confirms a value if it can. Releases split words differently, so it refutes only 0 and 1."""
    words, value = _words(given.reply), as_number(score.value)
    due = [0.0]
    for count in (Counter, lambda its: Counter(set(its))):  # it once counted each word once
        pairs = [(count(words), count(_words(each))) for each in given.targets]
        due += [max(2 * (a & b).total() / max(a.total() + b.total(), 1) for a, b in pairs)]
    if value is None or any(abs(value - each) <= 0.0051 for each in due[1:]):
        return ScoreFit.FOLLOWS if value is not None else None
    if (value, max(due)) == (0, 1):
        return ScoreFit.TARGET_MISSED
    return ScoreFit.OTHER_WORDS if (value, max(due)) == (1, 0) and words else None


def _pattern(options: Entry, score: SampleScore, given: Answer) -> ScoreFit:
    found = _by_what_was_read(options, score, given)
    if found is ScoreFit.FOLLOWS and _READS_ANSWER_LINE.search(as_text(options.get("pattern"))):
        return _by_last_answer(score, given, reads_letter=False)
    return found


def _answer(options: Entry, score: SampleScore, given: Answer) -> ScoreFit:
    if (found := _by_what_was_read({}, score, given)) is not ScoreFit.FOLLOWS:
        return found
    return _by_last_answer(score, given, reads_letter=options.get("pattern") == "letter")


def _by_what_was_read(options: Entry, score: SampleScore, given: Answer) -> ScoreFit:
    """Judges a value by the answer that the scorer says it read."""
    fold = str.lower if options.get("ignore_case", True) else str
    answer, targets = fold(score.answer or ""), list(map(fold, given.targets))
    if score.value != "C":
        return ScoreFit.CONTRADICTED if answer and answer in targets else ScoreFit.FOLLOWS
    is_read = options.get("match_all") or answer in targets
    is_in_reply = any(each in fold(given.reply) for each in targets)
    return ScoreFit.FOLLOWS if is_read and is_in_reply else ScoreFit.CONTRADICTED


def _by_last_answer(score: SampleScore, given: Answer, reads_letter: bool) -> ScoreFit:
    """Judges a value by the reply's last "ANSWER:" line."""
    if not (final := _final_answer(given.reply).lower()):
        return ScoreFit.FOLLOWS
    read = (score.answer or "").strip(_EDGES).lower()
    if score.value == "C":
        is_part = reads_letter and len(final) > 1
        return ScoreFit.FOLLOWS if is_part or read in final else ScoreFit.EARLIER_ANSWER
    if not read or final not in (each.strip(_EDGES).lower() for each in given.targets):
        return ScoreFit.FOLLOWS  # an answer that was not found is reported as that
    is_same = read == final or read in final.split()
    return ScoreFit.TARGET_MISSED if is_same else ScoreFit.EARLIER_ANSWER


def _choice(options: Entry, score: SampleScore, given: Answer) -> ScoreFit | None:
    if score.answer is None:
        return None
    final = _final_answer(given.reply).partition(")")[0]
    targets = " ".join(given.targets)
    return _by_labels(score.answer, targets, final, given.options, score.value == "C")


@lru_cache(1024)  # a task has few letters
def _by_labels(answer: str, targets: str, last: str, options: int, is_right: bool) -> ScoreFit:
    """Judges a value by the options that were read, that are right, and that the reply ends in."""
    chosen, target, offered = _labels(answer), _labels(targets), option_labels(options)
    if offered and not target.issubset(offered):
        return ScoreFit.NO_OPTION
    if is_right != (chosen == target):
        return ScoreFit.CONTRADICTED
    final = {*last.upper().replace(",", " ").split()}
    is_other = chosen and final and final.issubset(offered) and is_right != (final == target)
    return ScoreFit.EARLIER_ANSWER if is_other else ScoreFit.FOLLOWS


def _graded(options: Entry, score: SampleScore, given: Answer) -> ScoreFit | None:
    explanation, value = score.explanation or "", score.value
    is_panel = type(options.get("model")) is list
    if is_panel or type(value) is not str or explanation.startswith("Grade not found"):
        return None
    if options.get("grade_pattern"):
        return ScoreFit.FOLLOWS if value.lower() in explanation.lower() else ScoreFit.EARLIER_GRADE
    stated = [(name, _GRADES.get(it.upper(), it)) for name, it in _GRADE.findall(explanation)]
    if not stated:
        return None
    # A sentence that follows "grade:" is no verdict, unless the grader gave no other.
    verdicts = [word for label, word in stated if len(word) == 1 or (label + word).isupper()]
    if (verdicts or [stated[-1][1]])[-1].upper() != value.upper():
        return ScoreFit.EARLIER_GRADE
    template = as_text(options.get("template"))
    has_own_grades = options.get("instructions") or (template and "{instructions}" not in template)
    is_offered = options.get("partial_credit") or has_own_grades
    return ScoreFit.NOT_OFFERED if value == "P" and not is_offered else ScoreFit.FOLLOWS


def _final_answer(reply: str) -> str:
    """Gives the rest of the line after a reply's last "ANSWER:", without the marks around it."""
    found = _FINAL_ANSWER.match(reply[-10 * _END :])
    return found[1].strip(_EDGES) if found else ""


def _labels(text: str) -> set[str]:
    """Reads the labels of options. "AB" is two labels, and "12" is one."""
    return set(re.findall(r"\d+|[^\s,]", text.upper()))


def _number(text: str) -> float | None:
    found = _NUMBER.fullmatch(text.translate(_AROUND_NUMBERS).strip()) if len(text) < 40 else None
    return float(found[0]) if found else None


def _is_among(number: float, targets: list[float], rounded: bool = True) -> bool:
    """Whether a number is a target, by default to the five digits that Inspect compares."""
    return any(isclose(number, each, rel_tol=1e-4 if rounded else 0) for each in targets)


def _has_number(reply: str, targets: list[float]) -> bool:
    """Whether a reply may hold one of these numbers, with or without marks for thousands."""
    if not reply.isascii() and any(each.isnumeric() and not each.isascii() for each in set(reply)):
        return True
    texts = reply.translate(_AROUND_NUMBERS), reply
    found = (float(each) for text in texts for each in _NUMBER.findall(text.replace("\u2212", "-")))
    return any(_is_among(each, targets, rounded=not each.is_integer()) for each in found)


def _words(text: str) -> list[str]:
    """Splits a text into words without case, punctuation or articles. 3.50 and 3.5 are alike."""
    words = []
    for token in re.split(r"\s|(?<=[^\s(\[{])-|-(?![\d.])", text.casefold()):
        number = _number(token.lstrip("([{\"'").rstrip(punctuation))
        bare = token.translate(_NO_PUNCTUATION)
        number = _number(bare) if number is None else number
        words.append(bare if number is None else repr(number))
    return [each for each in words if each not in ("", "a", "an", "the")]


def _holds_target(given: Answer) -> bool:
    """Whether the end of a reply has a target as a word. A letter is too often there by chance."""
    ending = f" {' '.join(_words(given.reply[-_END:]))} "
    targets = (" ".join(_words(each)) for each in given.targets)
    return any(len(each) > 1 and f" {each} " in ending for each in targets)


_GRADING_OPTIONS = {
    *("template", "instructions", "grade_pattern", "include_history", "partial_credit"),
    *("model", "model_role", "reducer"),
}
_Rule = Callable[[Entry, SampleScore, Answer], ScoreFit | None]
# Each scorer's rule, the field in which it quotes the reply, and the options that the rule allows.
_REPEATED: dict[str, tuple[_Rule, str, set[str]]] = {
    "match": (_match, "explanation", {"location", "ignore_case", "numeric"}),
    "includes": (_includes, "explanation", {"ignore_case"}),
    "pattern": (_pattern, "explanation", {"pattern", "ignore_case", "match_all"}),
    "answer": (_answer, "explanation", {"pattern", "type"}),
    "choice": (_choice, "explanation", set()),
    "exact": (_exact, "answer", set()),
    "f1": (_f1, "answer", {"answer_fn"}),
    **dict.fromkeys(GRADING_SCORERS, (_graded, "answer", _GRADING_OPTIONS)),
}
