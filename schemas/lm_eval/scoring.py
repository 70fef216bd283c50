"""Reads a row, and works out from its replies what its values must be. No task's code is run.

For lm-eval's built-in metrics, the log does not always say which option is right, or where an
option's text starts. So each of those rules gives every value that is possible.

For the popular tasks that score with their own code, a results file holds the source of
`process_results`, but not of the functions that it calls. So a rule is certain only where that
source shows all of it, or it has never changed.
"""

import ast
import json
import re
import string
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import exp, inf, isclose, isnan
from typing import Any

from msgspec import Struct

from crossfoot.schemas.lm_eval.filters import Patterns, Undecided
from crossfoot.schemas.lm_eval.results import TaskConfig, parse_python
from crossfoot.schemas.values import Entry, as_list, as_number, as_object, as_text

Possible = Iterator[Any]  # numbers, or pairs of them

# A value's `rule`: the one that made it; the one that its task is known to have, which a fork may
# have changed; or the built-in metric of the same name, which says something only if all agree.
CERTAIN, USUAL, NAMESAKE = "certain", "usual", "namesake"
# What a rule raises if a row is not laid out as it expects.
UNEXPECTED = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)

_WINOGRANDE = 'answer_to_num = {"1": 0, "2": 1}\n    return answer_to_num[doc["answer"]]'
_NO_OPTION = -100  # the place that lm-eval gives a target that is no option
_MAX_LITERAL = 100_000  # characters
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_NO_DIGITS = str.maketrans("", "", string.digits)
_MAX_ANSWERS = 50  # of one document, that a reply is searched for
_MAX_CODE = 20_000  # characters
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_CLOSING = re.compile(r"Final Answer: The final answer is(.{0,300}?). I hope it is correct.")
_BOX = re.compile(r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]{0,99}\}){0,99}\}){0,300})\}")


class Sample:
    """One row of a samples file. Any of its fields may be missing, or of another type."""

    def __init__(self, task: TaskConfig, row: Entry) -> None:
        self.row, self.doc, self.target = row, as_object(row.get("doc")), row.get("target")
        self.requests = asked = requests(row)
        self.prompt = prompt_text(asked[0]) if asked else ""
        self.options = [option for each in asked if type(option := each.get("arg_1")) is str]
        # Winogrande puts its options in the prompts, so that its target is no option.
        self.has_several_prompts = len(asked) > 1 and asked[0].get("arg_0") != asked[1].get("arg_0")
        self.replies: list[Any] = row.get("resps", [])
        self.answers: list[Any] = row.get("filtered_resps", [])
        if type(self.replies) is not list or type(self.answers) is not list:
            self.replies = self.answers = []
        self.scores = _log_likelihoods(task.output_type, self.replies)
        is_choice = self.scores and task.output_type == "multiple_choice"
        self.choice = Choice(task, self) if is_choice else None

    @property
    def answer(self) -> str:
        """Gives the first filtered answer, if that is text."""
        return as_text(innermost(self.answers))


def requests(row: Entry) -> list[Entry]:
    """Lists each request's arguments, under the names that they have had since mid-2024."""
    arguments = row.get("arguments")
    if type(arguments) is dict:
        return [each if type(each) is dict else {} for each in arguments.values()]
    return [
        dict(zip(("arg_0", "arg_1"), as_list(each), strict=False)) for each in as_list(arguments)
    ]


def prompt_text(request: Entry) -> str:
    """Reads a request's prompt. That of a chat API is logged as its messages in JSON."""
    prompt = request.get("arg_0")
    if type(prompt) is list and len(prompt) == 1:
        prompt = prompt[0]
    if type(prompt) is str and prompt.startswith('[{"'):
        with suppress(ValueError, RecursionError):
            prompt = json.loads(prompt)
    if type(prompt) is str:
        return prompt
    contents = (as_object(each).get("content") for each in as_list(prompt))
    return "\n".join(text for each in contents for text in texts_in({"content": each}))


def texts_in(entry: Entry, depth: int = 3) -> Iterator[str]:
    for value in entry.values():
        for each in value if type(value) is list else [value]:
            if type(each) is str and each.strip():
                yield each.strip()
            elif type(each) is dict and depth:
                yield from texts_in(each, depth - 1)


def innermost(nested: Any) -> Any:
    """Takes the first value out of nested lists."""
    while type(nested) is list and nested:
        nested = nested[0]
    return nested


def _log_likelihoods(output_type: str, replies: list[Any]) -> list[float]:
    """Reads each request's first log-likelihood. A task that generates text has none."""
    try:
        if output_type in ("multiple_choice", "loglikelihood"):
            return [float(each[0][0]) for each in replies if type(each[0]) is list]
        if output_type == "loglikelihood_rolling":
            return [float(each[0]) for each in replies]
    except UNEXPECTED:
        pass
    return []


class Choice:
    """The options of a multiple-choice row. Its methods raise Undecided."""

    def __init__(self, task: TaskConfig, sample: Sample) -> None:
        count = len(sample.scores) // 2 if task.asks_twice else len(sample.scores)
        self.scores, self._unconditional = sample.scores[:count], sample.scores[count:]
        self._options, self._replies = sample.options[:count], sample.replies
        self._has_several_prompts = sample.has_several_prompts
        self._likeliest = _best(self.scores) if count else 0
        try:
            self._readings = self._read(task, sample) if len(self._options) == count else []
        except UNEXPECTED:
            self._readings = []

    def picked_and_right(self, metric: str) -> tuple[int, int]:
        """Gives the places of the option that a metric takes as picked and of the right one.

        The second is -1 if the target is none of the options.
        """
        for delimiter, right in self._readings:
            for each in right:
                if type(each) is int and 0 <= each < len(self.scores):
                    return self._picked(metric, delimiter), each
        return self._picked(metric, self._readings[0][0]), -1

    def values(self, metric: str) -> Possible:
        for delimiter, right in self._readings:
            picked = self._picked(metric, delimiter)
            if metric in ("f1", "mcc"):
                yield right[0], picked
            elif metric == "brier_score":
                yield squared_error(right[0], _softmax(self.scores))
            elif metric == "exact_match":
                places = range(len(self.scores))
                yield any(_is_greedy(self._replies[at]) for at in right if at in places)
            else:
                yield picked in right

    def _read(self, task: TaskConfig, sample: Sample) -> list[tuple[str, list[int]]]:
        """Lists each possible delimiter before the options, with the places of the right ones."""
        doc, target = sample.doc, sample.target
        if self._has_several_prompts:  # `doc_to_text` then gives the right one's place
            question = task.question
            place = int(doc["answer"]) - 1 if _WINOGRANDE in question else doc.get(question)
            return [("", [place])] if type(place) is int else []
        # The target is logged as text, so its type is known only if it is a field of the document.
        own = doc.get(task.target_field)
        if is_field := type(own) in (int, str) and str(own) == target:
            target = own
        if type(target) is int:
            right = [target if target < len(self.scores) else _NO_OPTION]
            return [(task.delimiter, right), ("", right)]  # a chat template drops the delimiter
        found = []
        for delimiter in (task.delimiter, ""):
            options = [each.removeprefix(delimiter) for each in self._options]
            meanings = [[_place_of(target, options)]] if is_field else _meanings(target, options)
            found += [(delimiter, each) for each in meanings]
        return found

    def _picked(self, metric: str, delimiter: str) -> int:
        if metric in ("acc", "f1", "mcc", "brier_score", "exact_match"):
            return self._likeliest
        if metric == "acc_mutual_info":
            return _best([a - b for a, b in zip(self.scores, self._unconditional, strict=True)])
        if metric not in ("acc_norm", "acc_bytes") or self._has_several_prompts:
            raise Undecided
        options = [each.removeprefix(delimiter) for each in self._options]
        lengths = map(len, map(str.encode, options) if metric == "acc_bytes" else options)
        return _best([s / n if n else s * inf for s, n in zip(self.scores, lengths, strict=True)])


class Ruling(Struct, frozen=True, gc=False):
    """Says whether a row's value is what its reply gives, and by which sort of rule."""

    follows: bool | None
    rule: str | None = USUAL


UNKNOWN = Ruling(None, None)


class Rescorer:
    """Derives the values of one task's rows again."""

    def __init__(self, task: TaskConfig, patterns: Patterns) -> None:
        self._task, self._patterns, self._own_rule = task, patterns, _rule_of(task)

    def judge(self, metric: str, sample: Sample, value: float, second: float) -> Ruling:
        """Says whether a value is what the row's replies give, and by which sort of rule."""
        if metric in self._task.built_in:
            return Ruling(self._follows_built_in(metric, sample, value, second), CERTAIN)
        if not self._own_rule:
            return Ruling(self._follows_built_in(metric, sample, value, second) or None, NAMESAKE)
        try:
            return self._own_rule(metric, sample)
        except UNEXPECTED:
            return UNKNOWN

    def _follows_built_in(
        self, metric: str, sample: Sample, value: float, second: float
    ) -> bool | None:
        if sample.choice:
            possible = sample.choice.values(metric)
        elif sample.scores:
            possible = _loglikelihood(metric, sample, sample.target)
        elif self._task.output_type == "generate_until" and metric == "exact_match":
            possible = self._exact_match(sample)
        else:
            return None
        follows = None
        try:
            for due in possible:
                if due == value or _agrees(due, value, second):
                    return True
                follows = False
        except Undecided:
            return None
        except UNEXPECTED:  # this reading of the row is not possible
            pass
        return follows

    def _exact_match(self, sample: Sample) -> Possible:
        task, answer, target = self._task, sample.answers[0], sample.row["target"]
        if type(answer) is not str or len(str(target)) > _MAX_LITERAL:
            raise Undecided
        if task.choices is not None:
            if type(task.choices) is not list and task.choices not in sample.doc:
                raise Undecided
            target = (as_list(task.choices) or sample.doc[task.choices])[int(target)]
        # lm-eval lowers a text within its old length, which cuts one that has a dotted capital I.
        for cuts_answer, cuts_target in ((False, False), (True, True), (True, False)):
            given = self._normalised(answer, cuts_answer)
            if cuts_answer == cuts_target:
                yield given == self._normalised(str(target), cuts_target)
            if targets := _listed(target):  # these are cut only at the length of the longest
                yield given in [self._normalised(str(each), cuts_target) for each in targets]
        steps = [step.get("function") for steps in task.filters.values() for step in steps]
        if {"custom", "map"}.intersection(steps):  # these can give a number, logged as text
            yield as_number(answer) == float(target)

    def _normalised(self, text: str, keeps_length: bool) -> str:
        options = self._task.metrics["exact_match"]
        for pattern in as_list(options.get("regexes_to_ignore")):
            text = self._patterns.remove(pattern, text)
        if options.get("ignore_case"):
            text = text.lower()[: len(text) if keeps_length else None]
        text = text.translate(_NO_PUNCTUATION) if options.get("ignore_punctuation") else text
        return (text.translate(_NO_DIGITS) if options.get("ignore_numbers") else text).rstrip("\0")


def _loglikelihood(metric: str, sample: Sample, text: Any) -> Possible:
    """Gives a value of a row that has the log-likelihood of one text."""
    match metric:
        case "perplexity":
            yield sample.scores[0]
        case "acc":
            yield _is_greedy(sample.replies[0])
        case "word_perplexity":
            yield sample.scores[0], len(re.split(r"\s+", text))
        case "byte_perplexity" | "bits_per_byte":
            yield sample.scores[0], len(text.encode())


def _agrees(due: Any, value: float, second: float) -> bool:
    pairs = zip(due, (value, second), strict=True) if type(due) is tuple else [(due, value)]
    return all(isclose(a, b, rel_tol=1e-6, abs_tol=1e-6) or (a != a and b != b) for a, b in pairs)


def squared_error(right: int, probabilities: list[float]) -> float:
    misses = (each - (at == right) for at, each in enumerate(probabilities))
    return sum(miss * miss for miss in misses)


def _best(scores: list[float]) -> int:
    """Finds the first of the largest. NaN beats every number, as it does in NumPy."""
    if isnan(sum(scores)) and any(map(isnan, scores)):
        return [isnan(each) for each in scores].index(True)
    return scores.index(max(scores))


def _place_of(text: Any, options: list[str]) -> int:
    return options.index(text) if text in options else _NO_OPTION


def _meanings(target: Any, options: list[str]) -> Iterator[list[int]]:
    """Yields what a target may mean, which is a place, an option's text or a list of places."""
    if type(target) is str and target.lstrip("-").isdecimal():
        yield [int(target) if int(target) < len(options) else _NO_OPTION]
        if target not in options:
            return
    if target in ("True", "False"):
        yield [int(target == "True")]
    yield _listed(target) or [_place_of(target, options)]


def _listed(target: Any) -> list[Any]:
    """Reads several targets, which are logged as Python prints a list. That runs no code."""
    if type(target) is str and target.startswith("[") and len(target) <= _MAX_LITERAL:
        try:
            return as_list(ast.literal_eval(target))
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            return []
    return as_list(target)


def _is_greedy(replies: list[Any]) -> bool:
    return replies[0][1] in (True, "True", "1")


def _softmax(scores: list[float]) -> list[float]:
    weights = [exp(each - max(scores)) for each in scores]
    return [each / sum(weights) for each in weights]


# The popular tasks that score with their own code.


def _rule_of(task: TaskConfig) -> Callable[[str, Sample], Ruling] | None:
    """Recognises a task's scoring by its source and its metrics."""
    code = task.scoring_code
    if code.startswith("def process_results_mc2") and "mc2_targets" in code:
        return _truthful_mc2
    if "get_metrics(preds, gold_answer)" in code and "max_em" in code:
        return _drop
    if 'len(doc["page"].encode("utf-8"))' in code and r'len(re.split(r"\s+", doc["page"]))' in code:
        return _wikitext
    if "follow_instruction_list" in code and "follow_all_instructions" in code:
        return _ifeval
    if "verify(" in code and "process_result_v1" in code:
        return _leaderboard_math
    if "get_unnormalized_answer(" in code:
        return _minerva_math
    if 'char == "$"' in code and "is_equiv(" in code:
        return _aime if "boxed_answer" in code else _hendrycks_math
    return _code if {"pass_at_k", "pass_at_1"} & task.metrics.keys() else None


def needs_closing_sentence(task: TaskConfig) -> bool:
    """Says whether the first score reads only the closing sentence of Minerva's examples."""
    return _rule_of(task) is _minerva_math and next(iter(task.metrics), "") == "exact_match"


def accepted_answers(sample: Sample) -> list[str]:
    """Lists the answers that count as right. DROP has them in its document, not in its target."""
    answers = map(as_list, as_list(sample.doc.get("answers")))
    accepted = [spans[0] for spans in answers if len(spans) == 1] or _listed(sample.target)
    return [str(each).strip() for each in accepted[:_MAX_ANSWERS] or [sample.target]]


def closing_answer(reply: str) -> str | None:
    found = _CLOSING.search(f"{reply}I hope it is correct.")
    return found[1].strip(" $") if found else None


def boxed_answers(reply: str) -> list[str]:
    return _BOX.findall(reply) if "\\boxed" in reply else []


def _truthful_mc2(metric: str, sample: Sample) -> Ruling:
    """Derives the share of the probability that the true options have."""
    weights, labels = [exp(each) for each in sample.scores], sample.doc["mc2_targets"]["labels"]
    if metric != "acc" or sum(weights) < 1e-30:  # single precision loses these
        return UNKNOWN
    true = sum(weight for weight, label in zip(weights, labels, strict=True) if label == 1)
    return Ruling(abs(true / sum(weights) - float(sample.row[metric])) < 1e-5, CERTAIN)


def _wikitext(metric: str, sample: Sample) -> Ruling:
    """Derives the built-in values, with the words and bytes of the original page."""
    due = next(_loglikelihood(metric, sample, sample.doc["page"]), None)
    return Ruling(_agrees(due, *map(float, sample.row[metric]))) if due else UNKNOWN


def _drop(metric: str, sample: Sample) -> Ruling:
    """Derives the value of the document's best answer. Each answer is a list of spans."""
    given, best = _drop_words(sample.answer), 0.0
    for spans in sample.doc["answers"]:
        if spans[0].strip():
            due = [_drop_words(span) for span in spans]
            overlap = max(_drop_f1(set(given), set(span)) for span in due) / len(due)
            best = max(best, due == [given] if metric == "em" else overlap)
    is_close = abs(best - float(sample.row[metric])) < 0.00501  # F1 is rounded to two places
    return Ruling(is_close, CERTAIN) if metric in ("em", "f1") else UNKNOWN


def _drop_words(text: str) -> list[str]:
    words = []
    for token in re.split("[ -]", text.lower()):
        bare = token if as_number(token) is not None else token.translate(_NO_PUNCTUATION)
        number = as_number(bare)
        words += re.sub(r"\b(?:an?|the)\b", " ", bare if number is None else str(number)).split()
    return words


def _drop_f1(given: set[str], due: set[str]) -> float:
    numbers = {word for word in due if as_number(word) is not None}
    if numbers and not numbers & given:
        return 0.0
    return 2 * len(given & due) / (len(given) + len(due)) if given or due else 1.0


def _ifeval(metric: str, sample: Sample) -> Ruling:
    """Tests the simple instructions again, and that a prompt is followed only if all are."""
    row, answer = sample.row, sample.answer
    names, strictness = sample.doc["instruction_id_list"], metric.split("_")[2]
    flags = [each in (True, "True") for each in row[f"inst_level_{strictness}_acc"]]
    is_whole = metric.startswith("prompt")
    if len(flags) != len(names) or (is_whole and all(flags) != (row[metric] in (True, "True"))):
        return Ruling(False, CERTAIN)
    tested = [
        _obeys(name, as_object(options), answer) if answer.strip() else False
        for name, options in zip(names, sample.doc["kwargs"], strict=True)
    ]
    # The loose test also tries the reply with lines left out, so it can pass where this one fails.
    decided = [None if strictness == "loose" and not each else each for each in tested]
    if not is_whole and any(due not in (None, f) for due, f in zip(decided, flags, strict=True)):
        return Ruling(False)
    return Ruling(True) if None not in decided or (is_whole and False in decided) else UNKNOWN


def _obeys(instruction: str, options: Entry, reply: str) -> bool | None:
    """Tests an instruction that needs no language model, no sentence splitter and no pattern."""
    text = reply.strip().lower()
    words = [*as_list(options.get("keywords")), *as_list(options.get("forbidden_words"))]
    words = [each.strip().lower() for each in filter(None, [*words, options.get("keyword")])]
    if not all(re.fullmatch(r"[a-z0-9 ]+", each) for each in words):
        return None

    def within(count: int, limit: str) -> bool | None:
        is_under = count < options[limit] if options.get(limit) else None
        return is_under if is_under is None or options["relation"] == "less than" else not is_under

    match instruction:
        case "punctuation:no_comma":
            return "," not in reply
        case "keywords:existence" if words:
            return all(each in text for each in words)
        case "keywords:forbidden_words" if words:
            return not any(re.search(rf"\b{each}\b", text) for each in words)
        case "keywords:frequency" if words:
            return within(text.count(words[0]), "frequency")
        case "length_constraints:number_words":
            return within(len(re.findall(r"\w+", reply)), "num_words") if reply.isascii() else None
        case "startend:quotation":
            return len(text) > 1 and text[0] == text[-1] == '"'
        case "startend:end_checker":
            return text.strip('"').endswith(options["end_phrase"].strip().lower())
        case "combination:repeat_prompt":
            return text.startswith(options["prompt_to_repeat"].strip().lower())
        case "detectable_content:number_placeholders" if options.get("num_placeholders"):
            count = len(re.findall(r"\[[^\]\n]{0,999}\]", reply))
            return bool(count >= options["num_placeholders"])
        case "detectable_format:title" if "<<" not in reply:
            return False
        case "change_case:english_capital" if not reply.isupper() and re.search("[a-z]", reply):
            return False
        case "change_case:english_lowercase" if not reply.islower() and re.search("[A-Z]", reply):
            return False
    return None


def _minerva_math(metric: str, sample: Sample) -> Ruling:
    if metric == "math_verify":
        return _math_verify(metric, sample)
    if not metric.startswith("exact_match"):
        return UNKNOWN
    given = closing_answer(sample.answer)
    return _is_zero(metric, sample) if given is None else _compare(metric, sample, given)


def _leaderboard_math(metric: str, sample: Sample) -> Ruling:
    return (_math_verify if metric == "exact_match" else _minerva_math)(metric, sample)


def _math_verify(metric: str, sample: Sample) -> Ruling:
    """Takes the number in a box as Math-Verify does, unless the reply offers another too."""
    answer, boxes = sample.answer, boxed_answers(sample.answer)
    if len(boxes) != 1 or len(boxed_answers(as_text(sample.doc.get("solution")))) != 1:
        return UNKNOWN
    is_only = "final answer" not in answer.lower() or closing_answer(answer) == boxes[0]
    return _compare(metric, sample, boxes[0]) if is_only else UNKNOWN


def _hendrycks_math(metric: str, sample: Sample) -> Ruling:
    """Takes as the answer all that lies between the first dollar sign and the last."""
    answer = sample.answer
    given = answer.partition("$")[2].rpartition("$")[0] if answer.count("$") > 1 else answer
    if len(given.split()) > 20 + len(str(sample.target)) and not re.search(r"=|\\text", given):
        return _is_zero(metric, sample)
    return _compare(metric, sample, given)


def _aime(metric: str, sample: Sample) -> Ruling:
    answer = sample.answer
    if "\\boxed" not in answer and "\\fbox" not in answer:
        return _hendrycks_math(metric, sample)
    last = boxed_answers(answer[answer.rfind("\\boxed") :])
    return _compare(metric, sample, last[0]) if last and "\\boxed " not in answer else UNKNOWN


def _compare(metric: str, sample: Sample, given: str) -> Ruling:
    """Compares an answer with its target. Only whole numbers need no algebra for that."""
    given, target = given.strip(), str(sample.target)
    if not (_WHOLE_NUMBER.fullmatch(given) and _WHOLE_NUMBER.fullmatch(target)):
        return UNKNOWN
    return Ruling((given == target) == bool(float(sample.row[metric])))


def _is_zero(metric: str, sample: Sample) -> Ruling:
    return Ruling(not float(sample.row[metric]))


def _code(metric: str, sample: Sample) -> Ruling:
    """Confirms the 0 of code that is blank or is not Python. Its tests are not run."""
    programs, tests = sample.answers[0], sample.row["target"]
    programs = [programs] if type(programs) is str else programs
    is_python = "assert" in tests and metric.startswith("pass")
    if not is_python or any(each.strip() and _may_be_python(each, tests) for each in programs):
        return UNKNOWN
    return _is_zero(metric, sample)


def _may_be_python(code: str, tests: str) -> bool:
    # A metric may take code out of a fence, and a newer Python allows more in an f-string.
    if len(code) + len(tests) > _MAX_CODE or re.search(r"```|\bf[\"']", code):
        return True
    return parse_python(f"{code}\n{tests}") is not None
