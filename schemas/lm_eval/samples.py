"""Turns the lines of a task's samples file into rows that hold no text."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from math import exp, log, nan
from typing import Any

import msgspec

from crossfoot.reading.limits import require
from crossfoot.reports.model import Setting
from crossfoot.schemas.evals.scan import Damage, EvalScan
from crossfoot.schemas.evals.settings import digest
from crossfoot.schemas.lm_eval import filters, scoring
from crossfoot.schemas.lm_eval.filters import Fallback, Patterns, Undecided
from crossfoot.schemas.lm_eval.prompts import Prompts
from crossfoot.schemas.lm_eval.replies import Replies, SampleRow
from crossfoot.schemas.lm_eval.results import NO_FILTER, TAKE_FIRST, ResultsFile
from crossfoot.schemas.lm_eval.scoring import UNKNOWN, Rescorer, Sample
from crossfoot.schemas.lm_eval.settings import item_settings
from crossfoot.schemas.values import LARGEST, Entry, as_list, as_number, fingerprint, is_id

Entries = Iterator[tuple[int, Any]]  # rows with their lines; None for one that is not JSON

MAX_METRIC_SETS = 1_000  # in one task
_MAX_LABELS = 10_000
_BLEU_SPLITS = (  # the "13a" tokenizer of WMT's mteval, which is sacreBLEU's default
    (re.compile(r"([!-&(-+/:-@\[-`{-~])"), r" \1 "),
    (re.compile(r"([^0-9])([.,])"), r"\1 \2 "),
    (re.compile(r"([.,])([^0-9])"), r" \1 \2"),
    (re.compile(r"([0-9])(-)"), r"\1 \2 "),
)
_ENTITIES = {"&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}


class TaskFacts(msgspec.Struct):
    """What is kept of a task besides its rows. Reading those fills in the fields with defaults."""

    was_logged: bool  # the results have a hash of its samples
    headline: tuple[str, str] | None  # its metric and its filter
    settings: list[Setting]
    predictions_only: bool
    has_own_scorer: bool
    zero_is_wrong: bool  # which it is not for an error rate, or where nothing is scored
    has_stop_sequences: bool
    draws_on_own_items: bool  # its examples come from the split that it scores
    documents: int = 0
    documents_by_filter: dict[str, int] = {}
    hash_holds: bool | None = None
    metric_sets: dict[tuple[str, ...], int] = {}  # numbers each set of metrics that a row has
    tallies: dict[tuple[str, str], list[float]] = {}  # possible scores, by metric and filter


class SampleRows:
    """Reads the rows of one task into the stages `samples` and `values`, and into its facts."""

    def __init__(
        self, scan: EvalScan, results: ResultsFile, name: str, facts: TaskFacts, patterns: Patterns
    ) -> None:
        task, scores = results.tasks[name], results.score_keys(name)
        self._scan, self._results, self._name, self._facts = scan, results, name, facts
        self._task, self._patterns, self._scorer = task, patterns, Rescorer(task, patterns)
        self._filters = list(dict.fromkeys(filter for _, filter in scores)) or [NO_FILTER]
        self._metrics = list(dict.fromkeys(metric for metric, _ in scores))
        self._headline, self._first_filter = facts.headline or ("", "")
        self._prompts, self._replies = Prompts(task), Replies(task, self._headline)
        self._items: dict[int | str, int] = {}  # by doc_id
        self._items_by_filter: dict[str, set[int]] = defaultdict(set)
        self._tallies: dict[tuple[str, str], Tally] = {}
        self._task_hash = sha256()
        self._documents = self._questions = 0  # sums of their hashes, so that order is no matter

    def read(self, entries: Entries) -> None:
        scan, name, facts = self._scan, self._name, self._facts
        for line, row in entries:
            scan.count_entry()
            if type(row) is dict and is_id(row.get("doc_id")):
                self._add(Sample(self._task, row), SampleRow(line, name))
            else:
                scan.add_damage(Damage("not JSON" if row is None else "has no doc_id", name, line))
        require(len(facts.metric_sets), MAX_METRIC_SETS, "sets of metrics in one task")
        if (stated := self._results.task_hashes.get(name)) is not None:
            facts.hash_holds = self._task_hash.hexdigest() == stated
        facts.documents = len(self._items)
        facts.documents_by_filter = {key: len(its) for key, its in self._items_by_filter.items()}
        facts.tallies = {key: tally.scores() for key, tally in self._tallies.items()}
        sums = self._documents, self._questions
        facts.settings += item_settings(self._results.document, name, *sums)

    def _add(self, sample: Sample, found: SampleRow) -> None:
        if sample.answers and sample.replies and all(sample.replies):
            found.is_complete = "target" in sample.row
        self._compare_hashes(sample, found)
        self._place(sample, found)
        steps = self._task.steps(found.filter)
        found.filter_follows, fell_back = self._filter_again(steps, sample)
        self._add_values(sample, found, can_derive=steps is TAKE_FIRST or not sample.scores)
        if sample.scores:
            self._replies.describe_likelihoods(sample, found)
        else:
            self._replies.describe_text(sample, found, fell_back)
        self._scan.tables["samples"].append(found)

    def _compare_hashes(self, sample: Sample, found: SampleRow) -> None:
        row = sample.row
        doc, prompt, target = row.get("doc_hash"), row.get("prompt_hash"), row.get("target_hash")
        self._task_hash.update(f"{doc}{prompt}{target}".encode())
        if doc and "doc" in row:
            found.doc_hash_holds = _doc_has_hash(row["doc"], doc)
        if sample.requests:
            found.prompt_hash_holds = _has_hash(sample.requests[0].get("arg_0"), prompt)
        found.target_hash_holds = _has_hash(sample.target, target)

    def _place(self, sample: Sample, found: SampleRow) -> None:
        """Finds a row's document and its filter."""
        id, filter = sample.row["doc_id"], sample.row.get("filter")
        if id not in self._items:
            self._items[id] = self._scan.add_item(self._name, str(id))
            self._add_document(sample, found)
        found.item = item = self._items[id]
        if type(id) is int and abs(id) < LARGEST:
            found.position = float(id)
        if type(filter) is not str:  # a document's k-th row in an old file is the k-th filter's
            unused = (each for each in self._filters if item not in self._items_by_filter[each])
            filter = next(unused, self._filters[-1])
        found.filter, found.is_first_filter = filter, self._first_filter in (filter, "")
        found.is_repeat = item in self._items_by_filter[filter]
        self._items_by_filter[filter].add(item)

    def _add_document(self, sample: Sample, found: SampleRow) -> None:
        """Adds a document to the sums of hashes, and says in its first row how it was asked."""
        doc_hash = sample.row.get("doc_hash") or digest(sample.doc)
        self._documents += fingerprint(f"{doc_hash} {sample.target}")
        if content := self._prompts.content(sample):
            self._questions += fingerprint(content)
        flags = self._prompts.examine(sample, is_changed=found.doc_hash_holds is False)
        found.follows_template, found.is_own_example, found.target_as_asked = flags

    def _add_values(self, sample: Sample, found: SampleRow, can_derive: bool) -> None:
        names, sets = self._metric_names(sample.row), self._facts.metric_sets
        found.metric_set = sets.setdefault(names, len(sets))
        for metric in names:
            shape, value, second = _numbers(metric, sample.row[metric])
            ruling = self._scorer.judge(metric, sample, value, second) if can_derive else UNKNOWN
            if shape != "number":
                self._tally(metric, found.filter).add(sample.row[metric])
            elif metric == self._headline:
                found.value = value
            self._scan.tables["values"].add(
                line=found.line,
                item=found.item,
                test=self._name,
                filter=found.filter,
                metric=metric,
                shape=shape,
                value=value,
                second=second,
                follows=ruling.follows,
                rule=ruling.rule,
            )

    def _metric_names(self, row: Entry) -> tuple[str, ...]:
        named = row.get("metrics", self._metrics)
        if named != self._metrics:
            own = (each for each in as_list(named) if type(each) is str)
            named = dict.fromkeys([*self._metrics, *own])
        return tuple(filter(row.__contains__, named))

    def _tally(self, metric: str, filter: str) -> "Tally":
        if (metric, filter) not in self._tallies:
            kind = {"bleu": Bleu, "chrf": Chrf}.get(self._task.aggregation(metric).name, Tally)
            self._tallies[metric, filter] = kind()
        return self._tallies[metric, filter]

    def _filter_again(self, steps: list[Entry] | None, sample: Sample) -> tuple[bool | None, bool]:
        """Says whether the answers follow from the replies, and if the first is a fallback."""
        if steps is None or not sample.replies or not sample.answers:
            return None, False
        try:
            if steps is TAKE_FIRST:
                return [each[0] for each in sample.replies] == sample.answers, False
            answers = [filters.apply(steps, each, self._patterns) for each in sample.replies]
            fell_back = type(scoring.innermost(answers)) is Fallback
            return filters.same_answer(answers, sample.answers), fell_back
        except (Undecided, *scoring.UNEXPECTED):
            return None, False


def _has_hash(text: Any, stated: Any) -> bool | None:
    if type(text) is list and len(text) == 1:  # a chat prompt
        text = text[0]
    return sha256(text.encode()).hexdigest() == stated if stated and type(text) is str else None


def _doc_has_hash(doc: Any, stated: Any) -> bool | None:
    """Hashes a document as lm-eval does. msgspec is ten times as fast, and nearly always agrees."""
    try:
        if sha256(msgspec.json.format(msgspec.json.encode(doc), indent=2)).hexdigest() == stated:
            return True
        texts = (json.dumps(doc, indent=2, ensure_ascii=escaped) for escaped in (False, True))
        return any(_has_hash(text, stated) for text in texts)
    except RecursionError:
        return None


def _numbers(metric: str, value: Any) -> tuple[str, float, float]:
    """Reads a row's value as a shape and two numbers. NumPy's own values are logged as text."""
    if type(value) is float:
        return "number", value, nan
    if type(value) is list and len(value) == 2:
        first, second = as_number(value[0]), as_number(value[1])
        if metric == "brier_score" and type(value[0]) is int:
            texts = value[1].strip("[]").split() if type(value[1]) is str else as_list(value[1])
            probabilities = [nan if (p := as_number(each)) is None else p for each in texts]
            return "number", scoring.squared_error(value[0], probabilities), nan
        if first is not None and second is not None:
            return "pair", first, second
    number = as_number(value == "True" if value in ("True", "False") else value)
    return ("other", nan, nan) if number is None else ("number", number, nan)


class Tally:
    """Counts values that are no numbers: lists of flags, and pairs of right and chosen labels.

    The results do not say what a task's own aggregation does with them. So a tally offers the
    scores of the usual rules, and one that agrees confirms the stated score.
    """

    def __init__(self) -> None:
        self._flags = self._raised = self._pairs = self._equal = 0
        self._right: Counter[int] = Counter()
        self._chosen: Counter[int] = Counter()
        self._both: Counter[int] = Counter()

    def add(self, value: Any) -> None:
        if type(value) is not list:
            return
        if all(each in (0, 1, "True", "False") for each in value):
            self._flags += len(value)
            self._raised += sum(each in (1, "True") for each in value)
        if len(value) == 2 and len(self._right) + len(self._chosen) < _MAX_LABELS:
            right, chosen = map(_labels, value)
            self._pairs += 1
            self._equal += right == chosen
            self._right.update(right)
            self._chosen.update(chosen)
            self._both.update(right & chosen)

    def scores(self) -> list[float]:
        """Lists the share of the flags; then accuracy, and micro, macro and weighted F1."""
        found = [self._raised / self._flags] if self._flags else []
        if self._right:
            either = self._right + self._chosen
            f1 = {label: 2 * self._both[label] / count for label, count in either.items()}
            found += [
                self._equal / self._pairs,
                2 * self._both.total() / either.total(),
                sum(f1.values()) / len(f1),
                sum(f1[label] for label in self._right) / len(self._right),
                sum(f1[label] * n for label, n in self._right.items()) / self._right.total(),
            ]
        return found


class Chrf(Tally):
    """Counts the n-grams of characters in pairs of a reference and a translation."""

    orders = 6

    def __init__(self) -> None:
        self._counts = [[0, 0, 0] for _ in range(self.orders)]  # due, given and matching

    def add(self, value: Any) -> None:
        texts = [each[0] if type(each) is list and each else each for each in value or ()]
        if [type(each) for each in texts] != [str, str]:
            return
        reference, translation = map(self._units, texts)
        for order, counts in enumerate(self._counts, 1):
            due, given = _ngrams(reference, order), _ngrams(translation, order)
            if due or isinstance(self, Bleu):
                counts[0] += due.total()
                counts[1] += given.total()
                counts[2] += (due & given).total()

    def scores(self) -> list[float]:
        """Gives the F-score of the mean precision and recall, with recall counting twice."""
        known = [(both / given, both / due) for due, given, both in self._counts if due and given]
        precision, recall = (sum(each[at] for each in known) / (len(known) or 1) for at in (0, 1))
        return [500 * precision * recall / (4 * precision + recall) if recall else 0.0]

    def _units(self, text: str) -> Sequence[str]:
        return "".join(text.split())


class Bleu(Chrf):
    """Counts the n-grams of words instead."""

    orders = 4

    def scores(self) -> list[float]:
        """Gives BLEU, where an order with no match has half a match, and the next a quarter."""
        due, given, matching = self._counts[0]
        if not matching or not self._counts[-1][1]:
            return [0.0]
        logs, stand_in = [], 1.0
        for _, total, both in self._counts:
            if not both:
                stand_in /= 2
            logs.append(log((both or stand_in) / total))
        return [100 * exp(min(0, 1 - due / given) + sum(logs) / len(logs))]

    def _units(self, text: str) -> Sequence[str]:
        text = f" {text.rstrip()} "
        for old, new in ({"<skipped>": "", "-\n": "", "\n": " "} | _ENTITIES).items():
            text = text.replace(old, new)
        for pattern, spaced in _BLEU_SPLITS:
            text = pattern.sub(spaced, text)
        return text.split()


def _labels(value: Any) -> set[int]:
    listed = value if type(value) is list else [value]
    return {fingerprint(str(each)) for each in listed if type(each) not in (list, dict)}


def _ngrams(units: Sequence[str], order: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(units[at:] for at in range(order)), strict=False))
