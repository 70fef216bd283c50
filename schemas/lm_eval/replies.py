"""Describes what a row's replies come to, and looks for signs of why they were no answer."""

import re
import string
import struct
from array import array
from itertools import pairwise
from math import isnan, nan

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from crossfoot.schemas.lm_eval import filters, scoring
from crossfoot.schemas.lm_eval.results import ACCURACIES, TaskConfig
from crossfoot.schemas.lm_eval.scoring import Sample
from crossfoot.schemas.values import as_list, fingerprint

# A row's `trouble`.
BLANK, INVALID, FALLBACK = "blank", "invalid", "fallback"
NOT_A_NUMBER, TIE, ROUNDED_TIE = "nan", "tie", "rounded tie"
# A reply's `ending`. lm-eval records none, so each is inferred.
THINKING, AT_LIMIT, AT_STOP = "thinking", "limit", "stop"
# A reply's `form`, where it lacks that of the task's examples, or has the target in an unread box.
NO_ANSWER, OTHER_FORM, BOXED = "no answer", "other form", "boxed"

_AROUND_ANSWER = string.punctuation.replace("-", "") + string.whitespace
_THINKING_TAGS = {
    **{f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "seed:think")},
    "[THINK]": "[/THINK]",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis": "<|channel|>final",
}
_OPENS_THINKING = re.compile("|".join(map(re.escape, _THINKING_TAGS)))
# A tag inside a sentence of the prompt is only an instruction.
_PROMPT_OPENS_THINKING = re.compile(rf"(?:{_OPENS_THINKING.pattern})(?= *(?:\n|$))")
_ANSWER_MARKS = ("answer is", "\\boxed", "####")
_LARGEST_HALF = 65_504  # of the 16-bit numbers
_SHORTEST_LIMIT = 32  # tokens; a task with a lower one expects to cut its replies short
_EDGE = 100  # characters at each end of a reply, where an answer is looked for
_FEW_NUMBERS = 3  # a short reply with no more than these can state its answer anywhere
_LETTER_OR_COMMA = re.compile(r"[^\W\d_]|[,(\[{=+\\-]")
_OPTION_LABEL = re.compile(r"\(?\w[.):]")
_NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")
_MARKUP = re.compile(r"[\s$*,(){}]|\\boxed|\\text|\\left|\\right")
_STATED = re.compile(r"answer is:?\s*(.{1,100}?)\.?(?: I hope it is correct\.?)?\s*$", re.M | re.I)


class SampleRow(Struct, gc=False):
    """A row of the stage `samples`, which is filled in as its line is read.

    `stages.SampleLines` explains the fields.
    """

    line: int
    test: str
    item: int = 0
    filter: str = ""
    is_first_filter: bool = True
    is_repeat: bool = False
    position: float = nan
    is_complete: bool = False
    value: float = nan
    trouble: str | None = None
    cut_off: bool = False
    ending: str | None = None
    form: str | None = None
    states_target: bool = False
    metric_set: int = 0
    filter_follows: bool | None = None
    doc_hash_holds: bool | None = None
    prompt_hash_holds: bool | None = None
    target_hash_holds: bool | None = None
    reply_hash: int = 0
    reply_chars: int = 0
    is_likelihood: bool = False
    answer_hash: int = 0
    target_hash: int = 0
    options: int = 0
    is_wordy: bool = False
    follows_template: bool | None = None
    is_own_example: bool | None = None
    target_as_asked: bool | None = None


class Replies:
    """Examines the replies of one task. `headline` is the metric of its first score."""

    def __init__(self, task: TaskConfig, headline: str) -> None:
        self._task, self._headline = task, headline
        self._fallbacks = {name: filters.fallbacks(steps) for name, steps in task.filters.items()}
        self._needs_closing = scoring.needs_closing_sentence(task)
        self._stops_at_line = any(not stop.strip() and "\n" in stop for stop in task.stops)

    def describe_likelihoods(self, sample: Sample, found: SampleRow) -> None:
        choice, asked = sample.choice, sample.requests
        found.is_likelihood = True
        if any(map(isnan, sample.scores)):
            found.trouble = NOT_A_NUMBER
            return
        found.reply_hash = xxh3_64_intdigest(array("d", sample.scores)) >> 1
        scores = choice.scores if choice else sample.scores
        if len(scores) > 1 and scores.count(scores[0]) == len(scores) and asked[:1] != asked[1:2]:
            found.trouble = ROUNDED_TIE if _is_rounded(scores[0]) else TIE
        if found.trouble or not choice:
            return
        try:
            picked, right = choice.picked_and_right(self._headline)
        except (filters.Undecided, *scoring.UNEXPECTED):
            return
        if self._headline in self._task.built_in:
            found.options = len(scores) if self._headline in ACCURACIES else 0
        elif right < 0 or found.value != (picked == right):
            return  # the task's own scoring goes by other rules
        found.answer_hash, found.target_hash = picked + 1, right + 1 or -1

    def describe_text(self, sample: Sample, found: SampleRow, fell_back: bool) -> None:
        """Describes the first reply. One blank reply among repeats may be outvoted."""
        replies = [it for each in sample.replies[:1] for it in as_list(each) if type(it) is str]
        if not replies:
            return
        reply, answer, target = replies[0], scoring.innermost(sample.answers), str(sample.target)
        markers = self._fallbacks.get(found.filter, filters.MARKERS)
        is_marked = type(answer) is str and (answer.lower() in markers or not answer.strip())
        if _is_blank(reply) and (is_marked or fell_back or _is_blank("".join(replies))):
            found.trouble = BLANK
            return
        found.trouble = INVALID if is_marked else FALLBACK if fell_back else None
        found.reply_hash = 0 if _is_blank(reply) else fingerprint(reply)
        found.reply_chars = len(reply)
        found.answer_hash = 0 if found.trouble else _answer_hash(str(answer))
        found.target_hash = _answer_hash(target)
        found.is_wordy = len(str(answer).strip(_AROUND_ANSWER)) > 2 * len(target.strip()) + 1
        found.cut_off = self._is_thinking(sample.prompt, reply)
        found.ending = THINKING if found.cut_off else self._at_limit(reply)
        if found.trouble or found.value == 0:
            self._explain(sample, found, reply)

    def _explain(self, sample: Sample, found: SampleRow, reply: str) -> None:
        """Adds the form of a reply that was scored as wrong, and whether it states the target."""
        targets = scoring.accepted_answers(sample)
        found.states_target = any(_states(reply.strip(), each) for each in targets)
        found.form = self._form(sample.prompt, reply)
        if found.states_target and not found.form and scoring.boxed_answers(reply):
            found.form = BOXED
        if self._stops_at_line and not (found.ending or found.states_target) and _is_opening(reply):
            found.ending = AT_STOP
            lacks_number = all(map(_NUMBER.fullmatch, targets)) and not _NUMBER.search(reply)
            if lacks_number or reply.rstrip().endswith(":"):
                found.form = NO_ANSWER

    def _is_thinking(self, prompt: str, reply: str) -> bool:
        """Says whether the reply, or the end of its prompt, opens thinking that is never closed."""
        opened = _OPENS_THINKING.search(reply)
        # With `think_end_token`, lm-eval logs only what follows the thinking.
        if not opened and not self._task.drops_thinking:
            opened = _PROMPT_OPENS_THINKING.search(prompt[-_EDGE:])
        if not opened:
            return False
        end = _THINKING_TAGS[opened[0]]
        return end not in opened.string[opened.end() :] + reply and end not in self._task.stops

    def _at_limit(self, reply: str) -> str | None:
        # A token has about four characters, or three quarters of a word.
        limit = self._task.token_limit
        if limit < _SHORTEST_LIMIT or len(reply) < 2 * limit or "answer" in reply[-40:].lower():
            return None
        is_unfinished = _LETTER_OR_COMMA.match(reply[-1]) or len(reply.split()) >= 0.9 * limit
        return AT_LIMIT if is_unfinished else None

    def _form(self, prompt: str, reply: str) -> str | None:
        if self._needs_closing:
            has_form = scoring.closing_answer(reply) is not None
        elif self._task.scoring_code and self._task.shots:
            marks = [each for each in _ANSWER_MARKS if prompt.count(each) >= self._task.shots]
            has_form = not marks or any(each in reply for each in marks)
        else:
            return None
        if has_form:
            return None
        return OTHER_FORM if any(each in reply for each in _ANSWER_MARKS) else NO_ANSWER


def _is_blank(text: str) -> bool:
    """Says whether a text has only white space and characters of no width."""
    return not text.strip().strip("\u200b\u200c\u200d\u2060\ufeff\0 \n")


def _answer_hash(text: str) -> int:
    """Hashes an answer without its case and the punctuation around it, unless that is all of it."""
    return fingerprint(text.strip(_AROUND_ANSWER).lower() or text.strip())


def _is_rounded(score: float) -> bool:
    """Says whether a log-likelihood has no more digits than a 16-bit number can hold."""
    return -_LARGEST_HALF <= score < 0 and struct.unpack("e", struct.pack("e", score)) == (score,)


def _states(reply: str, target: str) -> bool:
    """Says whether a reader would take the target for the reply's answer."""
    if not target or len(target) > _EDGE:
        return False
    if boxed := scoring.boxed_answers(reply):
        return _bare(boxed[-1]) == _bare(target)
    if stated := _STATED.findall(reply[-3 * _EDGE :]):
        reply = stated[-1]
    if len(reply) <= _EDGE and _bare(reply.rstrip(".")) == _bare(target):
        return True
    if _NUMBER.fullmatch(target):
        numbers = _NUMBER.findall(reply[-_EDGE:])
        if len(reply) > _EDGE or len(numbers) > _FEW_NUMBERS:
            first = _NUMBER.match(reply)
            numbers = [first[0], *numbers[-1:]] if first else numbers[-1:]
        return _bare(target) in map(_bare, numbers)
    word = target.strip("()")
    # Replies often list all the options, so a letter counts only as the first one that is named.
    if len(word) == 1:
        named = re.search(r"\b[B-J]\b|\bA\b(?! [a-z])", reply[:_EDGE])
        return bool(named and named[0] == word)
    edges = f"{reply[:_EDGE]} {reply[-_EDGE:]}".lower()
    return bool(word) and word.lower() in edges and _has_word(edges, word.lower())


def _has_word(text: str, word: str) -> bool:
    pieces = text.split(word)
    return any(
        not before[-1:].isalnum() and not after[:1].isalnum() for before, after in pairwise(pieces)
    )


def _bare(answer: str) -> str:
    return _MARKUP.sub("", answer).lower()


def _is_opening(reply: str) -> bool:
    """Says whether a reply is one finished sentence or paragraph that names no answer."""
    text = reply.strip()
    if _OPTION_LABEL.match(text):
        return False
    return text.endswith((".", ":")) and text.count(" ") >= 3 and "answer is" not in text.lower()
