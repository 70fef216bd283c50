"""Compares a row's prompt with its document, and with the template that its task states.

A template or a function is never run. Its fixed text, fields and plain loops are enough.
"""

import ast
import re
from typing import Any

from msgspec import Struct

from crossfoot.schemas.lm_eval.results import TOKEN_LIMITS, TaskConfig, is_code, parse_python
from crossfoot.schemas.lm_eval.scoring import Sample, prompt_text, texts_in
from crossfoot.schemas.values import Entry, as_list, as_object, as_text


class _Field(Struct):
    path: tuple[str | int, ...]  # from a document to one of its values
    is_stripped: bool = False

    def read(self, value: Any) -> Any:
        """Takes the field's value out of a document. A whole number becomes text."""
        try:
            for step in self.path:
                value = value[step]
        except (LookupError, TypeError):
            return None
        if type(value) is str:
            return value.strip() if self.is_stripped else value
        return str(value) if type(value) is int else value


class _Loop(Struct):
    over: _Field
    variable: str
    body: "list[_Part]"


_Part = str | _Field | _Loop | None  # None stands for text that is not known

_MAX_TEMPLATE = 20_000  # characters
_MAX_FIELDS = 100  # of a document, and turns of a loop, that are looked for in its prompt
_SHORTEST_QUESTION = 20  # characters; a shorter field can recur by chance
_FEWEST_WORDS = 3  # of stale text in a chat template; fewer may be the name of a role
_TAG = re.compile(r"(\{\{.{0,999}?\}\}|\{%.{0,999}?%\}|\{#.{0,999}?#\})", re.DOTALL)
_STEP = re.compile(r"""\[(\d{1,4})\]|\[['"]([\w -]+)['"]\]|\.?([A-Za-z_]\w*)\b(?!\()""")
_REFERENCE = re.compile(rf"\{{\{{ *(?P<path>(?:{_STEP.pattern})+)(?P<strip>\.strip\(\))? *\}}\}}")
_LOOP = re.compile(rf"\{{%-? *for (?P<name>\w+) in (?P<path>(?:{_STEP.pattern})+) *-?%\}}")
_ELSE = re.compile(r"\{%[-+]?\s*else")
_OPENS_BLOCK = re.compile(r"\{%[-+]?\s*(?:if|for|macro|call|filter|with|raw|block|set[^=]*$)")
_CLOSES_BLOCK = re.compile(r"\{%[-+]?\s*end")
_CHAT_MARKUP = re.compile(r"[<>\[\]]")
_OPTION_LINE = re.compile(r"^\(?([A-J])[).:] +(.*)$", re.MULTILINE)
_LETTER = re.compile(r" ?\(?([A-J])\)?")
_OPTION_FIELD = re.compile(r"(?i:choice|option|opt|op|answer|ending)[_ ]?[a-jA-J0-9]|[A-J]")


class Template:
    """The parts of a `doc_to_text` or a `description` that every prompt must hold."""

    def __init__(self, text: str) -> None:
        self._text = text  # which may also be the name of a field
        if len(text) > _MAX_TEMPLATE:
            self._parts: list[_Part] = [None]
        else:
            self._parts = _function_parts(text) if is_code(text) else _jinja_parts(text)
        self._is_plain = self._parts == [text]
        self._fixed = [it.strip() for it in self._parts if type(it) is str and it.strip()]

    def opening(self, doc: Entry) -> str:
        """Gives the fixed text that comes before anything of the document's."""
        return "" if self._text in doc else as_text(self._parts[0]).strip()

    def filled_parts(self, prompt: str) -> list[str]:
        """Lists what stands between the first and the last fixed text, each time that they occur.

        That is most of each example and of the question, and holds nothing of a chat template.
        """
        if not self._fixed:
            return []
        first, last = self._fixed[0], self._fixed[-1]
        if last in first or not any(map(str.isalpha, last)):
            return []
        pieces = prompt.split(last)[:-1]
        return [" ".join(each.rpartition(first)[2].split()) for each in pieces if first in each]

    def render(self, doc: Entry) -> list[str]:
        """Lists the stretches of text that are known. There is one if all of it is known."""
        if self._text in doc and self._text:
            return _render([_Field((self._text,))], doc)
        return [self._text] if self._is_plain else _render(self._parts, doc)


class Prompts:
    """Examines the requests of one task."""

    def __init__(self, task: TaskConfig) -> None:
        self._task = task
        self._question, self._description = Template(task.question), Template(task.description)
        listed = as_list(task.choices) if task.output_type == "multiple_choice" else []
        self._options = tuple(each for each in listed if type(each) is str)

    def content(self, sample: Sample) -> str:
        """Gives the text of a request that must be the same for every model.

        Only the first document gets the same examples on any number of devices, so the others'
        are left out. So is a chat template, which is the model's own.
        """
        shots, prompt, is_first = self._task.shots, sample.prompt, sample.row["doc_id"] == 0
        if self._task.has_chat_template:
            return "".join(self._question.filled_parts(prompt)[-1 - (shots if is_first else 0) :])
        if shots and not is_first:
            prompt = prompt.rstrip().rpartition(self._task.example_delimiter)[2]
        return prompt + "".join(sample.options)

    def examine(self, sample: Sample, is_changed: bool) -> tuple[bool | None, ...]:
        """Gives a document's `follows_template`, `is_own_example` and `target_as_asked`.

        `is_changed` says that it no longer has its hash.
        """
        task, doc = self._task, sample.doc
        if not sample.prompt or not doc:
            return None, None, None
        if sample.has_several_prompts:
            can_tell = task.shots and not task.has_chat_template
            is_shown = any(map(self._repeats_sentence, sample.requests)) if can_tell else None
            return None, is_shown, None
        question = self._question.render(doc)
        follows: bool | None = False
        if not self._has_other_arguments(sample.requests[0].get("arg_1")):
            follows = self._follows(sample, question)
        is_own_example = self._repeats(sample, question) if task.shots else None
        # GPQA names its right option. Elsewhere it can have moved only if the document has changed.
        can_tell = is_changed or "Correct Answer" in doc
        is_as_asked = _target_is_as_asked(task, sample, is_changed) if can_tell else None
        return follows, is_own_example, is_as_asked

    def _has_other_arguments(self, given: Any) -> bool:
        """Says whether a request's option or generation settings contradict the task's."""
        if type(given) is not dict:
            return bool(self._options) and not as_text(given).endswith(self._options)
        stated = self._task.generation
        # A back end can take keys out of the logged request, and add its end token to `until`.
        names = {"temperature", *TOKEN_LIMITS}
        if any(given[key] != stated[key] for key in given.keys() & stated.keys() & names):
            return True
        if type(given.get("until")) is not list or "until" not in stated:
            return False
        sent, due = set(filter(None, map(as_text, given["until"]))), set(self._task.stops)
        lacks_limit = given.keys().isdisjoint(TOKEN_LIMITS) and any(map(stated.get, TOKEN_LIMITS))
        return lacks_limit or bool(due - sent) or any(map(str.isspace, sent - due))

    def _follows(self, sample: Sample, question: list[str]) -> bool | None:
        """Says whether a prompt has all the known text, and no other where that can be told."""
        prompt, doc = sample.prompt, sample.doc
        description = self._description.render(doc)
        if not any(question) and not any(description):
            return None
        if self._task.is_bare and len(question) == 1 and question[0]:
            if not self._task.shots and len(description) == 1:
                return _is_alike(prompt, description[0] + question[0])
            if not prompt.rstrip().endswith(question[0].strip()):
                return False
            if len(description) == 1 and not self._task.examples_have_own_template:
                examples = prompt.strip().removeprefix(description[0].strip()).lstrip()
                if not examples.startswith(self._question.opening(doc)):
                    return False
        is_messages = self._task.has_chat_template and prompt != sample.requests[0].get("arg_0")
        knows_template = self._task.chat_template or is_messages
        if knows_template and self._has_stale_text(prompt, question, description):
            return False
        return all(each.strip() in prompt for each in question + description)

    def _has_stale_text(self, prompt: str, question: list[str], description: list[str]) -> bool:
        """Says whether words that the run does not state adjoin the question in its chat turn."""
        task, start, end, beside = self._task, question[0].strip(), question[-1].strip(), ""
        if end and not task.begins_reply:
            beside = _CHAT_MARKUP.split(prompt.rpartition(end)[2])[0]
        if start and not task.shots and len(description) == 1:
            beside += " " + _CHAT_MARKUP.split(prompt.partition(start)[0])[-1]
        stated = f"{task.chat_template} {task.instruction} {description[0]}".lower()
        words = re.findall(r"[^\W\d]+", beside.lower())
        return sum(each not in stated for each in words) >= _FEWEST_WORDS

    def _repeats_sentence(self, request: Entry) -> bool:
        """Says whether a prompt that holds an option, as in Winogrande, has it as an example."""
        prompt, ending = prompt_text(request), as_text(request.get("arg_1"))
        sentence = prompt.rpartition(self._task.example_delimiter)[2] + ending
        return len(sentence) >= _SHORTEST_QUESTION and sentence in prompt

    def _repeats(self, sample: Sample, question: list[str]) -> bool:
        """Says whether a prompt shows its question twice."""
        task, prompt, answers = self._task, sample.prompt, [str(sample.target), *sample.options]
        if task.is_bare and any(question):  # where none of it is known, only long fields count
            _, *blocks = prompt.removeprefix(task.description).split(task.example_delimiter)
            if len(blocks) == task.shots:  # so the last is the whole question
                question = blocks[-1:]
        most = max(task.shots, 2)  # a text that stands in every example is no question
        if len(question) == 1 and question[0].strip():
            return 1 < _count_whole(question[0].strip(), prompt) <= most
        # Without the whole template, each field that the end of the prompt shows must be there
        # twice, apart from the answer.
        fields = set(texts_in(sample.doc)).difference(map(str.strip, answers))
        texts = sorted(fields, key=len, reverse=True)[:_MAX_FIELDS]
        end = prompt[-sum(map(len, texts)) - 1_000 :]
        counts = {text: prompt.count(text) for text in texts if text in end}
        is_question = (len(text) >= _SHORTEST_QUESTION and n <= most for text, n in counts.items())
        return 1 not in counts.values() and any(is_question)


def _target_is_as_asked(task: TaskConfig, sample: Sample, is_changed: bool) -> bool | None:
    """Says whether the target's place in the prompt holds the document's right option."""
    doc, target, prompt, options = sample.doc, str(sample.target), sample.prompt, sample.options
    listed = dict(_OPTION_LINE.findall(prompt))  # the item's own lines come last
    if options and not _LETTER.fullmatch(options[0]):
        listed = {chr(ord("A") + at): option for at, option in enumerate(options)}
    own = _own_options(task, doc)
    if letter := _LETTER.fullmatch(target):
        place = ord(letter[1]) - ord("A")
    elif options and target in own and type(doc.get(task.target_field)) is str:
        place = own.index(target)
    elif options and target.isdecimal() and len(target) < 3:
        place = int(target)
    else:
        return None
    right = doc.get("Correct Answer", own[place] if place < len(own) else None)
    shown = _first_line(listed.get(chr(ord("A") + place)))
    if shown == _first_line(right):
        return True
    if right and shown and _first_line(right) in map(_first_line, listed.values()):
        return False
    in_order = _in_order_shown(own, prompt) if is_changed else []
    return in_order.index(right) == place if right in in_order else None


def _in_order_shown(options: list[Any], prompt: str) -> list[Any]:
    """Sorts options as a prompt of any layout shows them. Gives none unless each is there once."""
    is_plain = all(type(each) is str and each and prompt.count(each) == 1 for each in options)
    return sorted(options, key=prompt.index) if is_plain else []


def _jinja_parts(template: str) -> list[_Part]:
    """Splits a template. Nothing is known of what stands in a condition or an inner loop."""
    blocks: list[list[_Part]] = [[]]  # the parts of the template, and of each open block
    has_variables = bool(re.search(r"\{%[-+]?\s*set\b", template))
    for at, piece in enumerate(_TAG.split(template)):
        if at % 2 == 0:
            if "{{" in piece or "{%" in piece:  # a tag was too long
                return [None]
            blocks[-1].append(piece.replace("\r\n", "\n"))
        elif (reference := _REFERENCE.fullmatch(piece)) and not has_variables:
            blocks[-1].append(_Field(_path(reference["path"]), bool(reference["strip"])))
        else:
            if blocks[1:] and _CLOSES_BLOCK.match(piece):
                blocks.pop()
            blocks[-1].append(None)
            if blocks[1:] and _ELSE.match(piece):
                blocks[-1] = []
            elif _OPENS_BLOCK.match(piece):
                blocks.append([])
                if (loop := _LOOP.fullmatch(piece)) and len(blocks) == 2 and not has_variables:
                    blocks[0].append(_Loop(_Field(_path(loop["path"])), loop["name"], blocks[1]))
    return blocks[0]


def _path(reference: str) -> tuple[str | int, ...]:
    return tuple(int(at) if at else key or name for at, key, name in _STEP.findall(reference))


def _function_parts(source: str) -> list[_Part]:
    """Finds the fixed text in what a function returns, if it returns in just one place."""
    match parse_python(source):
        case ast.Module([ast.FunctionDef(decorator_list=[]) as function]):
            returns = [each for each in ast.walk(function) if isinstance(each, ast.Return)]
        case _:
            return [None]
    parts: list[_Part] = [None]
    waiting = [returns[0].value] if returns == function.body[-1:] else []
    while waiting:
        match waiting.pop():
            case ast.Constant(str(text)):
                parts.append(text)
            case ast.BinOp(left, ast.Add(), right):
                waiting += [right, left]
            case ast.JoinedStr(values):
                waiting += reversed(values)
            case _:
                parts.append(None)
    return parts


def _own_options(task: TaskConfig, doc: Entry) -> list[Any]:
    """Finds a document's options, in a list or in numbered or lettered fields."""
    for name in (as_text(task.choices).strip("{ }"), "choices", "options"):
        if listed := as_list(doc.get(name)) or as_list(as_object(doc.get(name)).get("text")):
            return listed
    in_fields = [doc[name] for name in sorted(filter(_OPTION_FIELD.fullmatch, doc))]
    lists = [each for each in doc.values() if as_list(each)]
    return in_fields if len(in_fields) > 1 else lists[0] if len(lists) == 1 else []


def _render(parts: list[_Part], doc: Entry) -> list[str]:
    stretches, known = [], ""
    for part in parts:
        text = part.read(doc) if type(part) is _Field else part
        if type(text) is str:
            known += text
            continue
        stretches.append(known)
        known = ""
        if type(part) is _Loop:
            for each in as_list(part.over.read(doc))[:_MAX_FIELDS]:
                stretches += _render(part.body, doc | {part.variable: each})
    return [*stretches, known]


def _count_whole(question: str, prompt: str) -> int:
    """Counts a question where it does not continue a word, as "2+2?" does in "12+2?"."""
    before = prompt.split(question)[:-1]
    return sum(not (each[-1:].isalnum() and question[0].isalnum()) for each in before)


def _is_alike(one: str, other: str) -> bool:
    return one == other or "".join(one.split()) == "".join(other.split())


def _first_line(option: Any) -> str:
    return " ".join(as_text(option).strip().partition("\n")[0].split())
