"""Reads the results file: its tasks and how they are scored, its groups, counts and scores.

Code in a task's config is named, and never run.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from hashlib import sha256
from math import nan
from typing import Any, NamedTuple

from crossfoot.schemas.columns import StageRows
from crossfoot.schemas.values import (
    Entry,
    as_count,
    as_figure,
    as_list,
    as_number,
    as_object,
    as_text,
)

NO_FILTER = "none"
TAKE_FIRST = [{"function": "take_first"}]
CUSTOM, JOINED_MEAN = "custom", "joined mean"  # aggregations that are the task's own code
TOKEN_LIMITS = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
ACCURACIES = ("acc", "acc_norm", "acc_bytes", "acc_mutual_info")
MODEL_KEYS = ("peft", "delta", "pretrained", "model", "path", "engine")  # in lm-eval's order

_DEFAULT_AGGREGATIONS = {
    "perplexity": "perplexity",
    "word_perplexity": "weighted_perplexity",
    "byte_perplexity": "weighted_perplexity",
    "mcc": "matthews_corrcoef",
    **{name: name for name in ("bits_per_byte", "f1", "brier_score", "bypass")},
    **{name: name for name in ("bleu", "chrf", "chrf++", "ter")},
}
DEFAULT_METRICS = {
    "multiple_choice": ["acc", "acc_norm"],
    "loglikelihood": ["perplexity", "acc"],
    "loglikelihood_rolling": ["word_perplexity", "byte_perplexity", "bits_per_byte"],
    "generate_until": ["exact_match"],
}
_FUNCTION = re.compile(r"(?:^def|^<function) (\w+)", re.MULTILINE)
_CODE = re.compile(
    r"^\s*(?:def \w+\(|@\w|<[\w. ]*(?:function|method|object) |functools\.)|\blambda \w+:"
)
_LABELS = frozenset({"alias", "name", "sample_len", "sample_count", "samples", " "})
_JOINS_LISTS = "inst_level_acc = sum(flat_items) / len(flat_items)"  # in IFEval's aggregation


class Aggregation(NamedTuple):
    name: str
    is_presumed: bool = False  # the file does not say, and this is the usual one


class TaskConfig:
    """How one task asks and scores. `document` is the whole results file."""

    def __init__(self, config: Entry, document: Entry) -> None:
        arguments = model_arguments(document)
        self.output_type = as_text(config.get("output_type"))
        self.question = "" if config.get("use_prompt") else as_text(config.get("doc_to_text"))
        self.description = as_text(config.get("description"))
        self.target_field = as_text(config.get("doc_to_target"))
        self.scoring_code = as_text(config.get("process_results"))
        self.shots = as_count(config.get("num_fewshot")) or 0
        self.example_delimiter = as_text(config.get("fewshot_delimiter")) or "\n\n"
        own_template = as_object(config.get("fewshot_config")).get("doc_to_text")
        self.examples_have_own_template = own_template not in (None, self.question)
        scored_split = config.get("test_split") or config.get("validation_split")
        self.draws_on_own_items = bool(scored_split) and example_split(config) == scored_split
        self.chat_template = as_text(document.get("chat_template"))  # that of an API is empty
        self.has_chat_template = document.get("chat_template") is not None
        self.instruction = as_text(document.get("system_instruction"))
        self.begins_reply = bool(config.get("gen_prefix"))
        # Nothing is put around a bare prompt. Old files do not say whether anything was.
        is_plain = document.get("chat_template", "") is None
        self.is_bare = is_plain and not (self.instruction or self.begins_reply)
        self.generation = generation = as_object(config.get("generation_kwargs"))
        until = generation.get("until")
        self.stops = [as_text(each) for each in (as_list(until) or [until]) if each]
        limits = [*map(generation.get, TOKEN_LIMITS), arguments.get("max_gen_toks")]
        self.token_limit = next(filter(None, map(as_count, limits)), 256)
        self.drops_thinking = bool(arguments.get("think_end_token"))
        self.choices = config.get("doc_to_choice")
        self.delimiter = as_text(config.get("target_delimiter", " "))
        self.filters: dict[str, list[Entry]] = {
            as_text(each.get("name")): [as_object(step) for step in as_list(each.get("filter"))]
            for each in map(as_object, as_list(config.get("filter_list")))
        }
        # A task that is written as a class has none of these fields, and scores in its own way.
        self.is_declared = config.get("doc_to_target") is not None
        listed = [as_object(each) for each in as_list(config.get("metric_list"))]
        if not listed and self.is_declared:
            listed = [{"metric": name} for name in DEFAULT_METRICS.get(self.output_type, [])]
        self.metrics = {function_name(each.get("metric")): each for each in listed}
        self.asks_twice = "acc_mutual_info" in self.metrics  # each option, once with no prompt
        is_standard = self.is_declared and not config.get("process_results")
        self.built_in = {
            name
            for name, each in self.metrics.items()
            if is_standard and each.get("metric") == name
        }

    def steps(self, filter: str) -> list[Entry] | None:
        """Gives a filter's steps, or None if the file does not have them."""
        if filter == NO_FILTER and self.is_declared and not self.filters:
            return TAKE_FIRST
        return TAKE_FIRST if (steps := self.filters.get(filter)) == TAKE_FIRST else steps

    def aggregation(self, metric: str) -> Aggregation:
        default = default_aggregation(metric)
        if metric not in self.metrics:  # it can have the rule of the function that returned it
            rules = {as_text(each.get("aggregation", "mean")) for each in self.metrics.values()}
            is_certain = self.is_declared and rules == {"mean"}
            return Aggregation("mean" if self.is_declared else default, not is_certain)
        name = as_text(self.metrics[metric].get("aggregation") or default)
        if name.startswith("def agg_inst_level_acc") and _JOINS_LISTS in name:
            return Aggregation(JOINED_MEAN)
        is_named = re.fullmatch(r"[\w+]{1,64}", name)
        return Aggregation(name if is_named else CUSTOM, not self.is_declared)


def default_aggregation(metric: str) -> str:
    return _DEFAULT_AGGREGATIONS.get(metric, "mean")


def function_name(value: Any) -> str:
    """Names a function, which is written as its source or as Python prints it."""
    found = _FUNCTION.search(as_text(value))
    return found[1] if found else as_text(value)


def is_code(text: str) -> bool:
    """Says whether a field of a task's config holds a function, and no template."""
    return bool(_CODE.search(text))


def parse_python(source: str) -> ast.Module | None:
    """Parses code without running it. Gives None if it is not Python, or is nested too deeply."""
    with warnings.catch_warnings(action="ignore"):  # a warning would print a line of it
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            return None


def example_split(config: Entry) -> Any:
    """Gives the split that a task's examples come from, or None if its config lists them."""
    examples = as_object(config.get("fewshot_config"))
    if (split := examples.get("split") or config.get("fewshot_split")) or examples.get("samples"):
        return split
    splits = ("training_split", "validation_split", "test_split")
    return next(filter(None, map(config.get, splits)), None)


class ResultsFile:
    """A results file. Any of its parts may be missing, or of another type."""

    def __init__(self, document: Entry) -> None:
        self.document = document
        self._results, self._configs = self._part("results"), self._part("configs")
        self.children = {
            group: [as_text(each) for each in children]
            for group, children in self._part("group_subtasks").items()
            if as_list(children) and children != [group]
        }
        # Before 0.4 there are no configs, and no groups.
        names = [name for name in self._results if name in self._configs or not self._configs]
        self.tasks = {
            name: TaskConfig(as_object(self._configs.get(name)), document)
            for name in dict.fromkeys([*names, *self._configs])
        }
        self.task_hashes = self._part("task_hashes")
        self.limit = as_number(self._part("config").get("limit") or 0) or None
        self.uses_cache = bool(self._part("config").get("use_cache"))
        self.started = document["date"] if as_count(document.get("date")) else None

    @property
    def model(self) -> str:
        """Names the model. Where an old file has no `model_name`, it is taken from `model_args`."""
        named = as_text(self.document.get("model_name"))
        backend = as_text(self._part("config").get("model"))
        return named or next(iter(self._models_in_arguments()), backend)

    def score_keys(self, name: str) -> dict[tuple[str, str], str]:
        """Gives a task's or group's keys by metric and filter, with the headline's first."""
        keys = {}
        for key in as_object(self._results.get(name)):
            metric, comma, filter = key.rpartition(",")
            keys[(metric, filter) if comma else (key, NO_FILTER)] = key
        scores = [
            (metric, filter)
            for (metric, filter), key in keys.items()
            if key not in _LABELS and not metric.endswith("_stderr")
        ]
        if task := self.tasks.get(name):  # the keys may have been sorted since
            filters = {filter: at for at, filter in enumerate(task.filters)}
            metrics = {metric: at for at, metric in enumerate(task.metrics)}
            scores.sort(key=lambda its: (filters.get(its[1], 0), metrics.get(its[0], len(metrics))))
        return {each: keys[each] for each in scores}

    def headline(self, task: str) -> tuple[str, str] | None:
        """Gives the metric and the filter of a task's first score."""
        keys = self.score_keys(task).items()
        return next((its for its, key in keys if self._is_score(task, its[0], key)), None)

    def aggregations(self) -> dict[tuple[str, str, str], Aggregation]:
        return {
            (name, metric, filter): task.aggregation(metric)
            for name, task in self.tasks.items()
            for metric, filter in self.score_keys(name)
        }

    def rows(self, task: str) -> list[Any]:
        """Gives the rows inside the file, which has them if it is what `simple_evaluate` gave."""
        return as_list(self._part("samples").get(task))

    def effective(self, task: str) -> int | None:
        return as_count(as_object(self._part("n-samples").get(task)).get("effective"))

    def fill(self, counts: StageRows, results: StageRows) -> None:
        """Adds a row for each task and group, and one for each of its scores."""
        line = 0
        for name in dict.fromkeys([*self.tasks, *self._results]):
            entry = as_object(self._results.get(name))
            stated = as_object(self._part("n-samples").get(name))
            line -= 1
            counts.add(
                line=line,
                test=name,
                original=stated.get("original"),
                effective=stated.get("effective"),
                sample_len=entry.get("sample_len"),
            )
            for (metric, filter), key in self.score_keys(name).items():
                if not self._is_score(name, metric, key):
                    continue
                stderr = entry.get(f"{metric}_stderr{key[len(metric) :]}")
                has_stderr = stderr not in (None, "N/A")
                line -= 1
                results.add(
                    line=line,
                    test=name,
                    metric=metric,
                    filter=filter,
                    value=as_figure(entry[key]),
                    has_stderr=has_stderr,
                    stderr=as_figure(stderr) if has_stderr else nan,
                    sample_count=as_object(entry.get("sample_count")).get(key),
                )

    def indented_members(self) -> dict[str, list[str]]:
        """Lists each group's tasks as the indentation of their aliases shows them.

        Before 0.4.2 nothing else does. The file may have been sorted since, so this is presumed.
        """
        found: dict[str, list[str]] = {}
        above: dict[int, str] = {}  # the groups that are open, by their depth
        for name, entry in self._results.items():
            alias = as_text(as_object(entry).get("alias"))
            depth = min(len(alias) - len(alias.lstrip(" ")), 10)
            above = {at: group for at, group in above.items() if at < depth}
            if name not in self.tasks:
                above[depth] = name
                continue
            for group in above.values():
                found.setdefault(group, []).append(name)
        return found

    def contradictions(self) -> Iterator[tuple[str, str | None]]:
        """Yields each problem where two parts of the file should agree, and its task or group."""
        members = [child for children in self.children.values() for child in children]
        named = [*self._configs, *self._part("n-samples"), *self.task_hashes, *members]
        for name in dict.fromkeys(named):
            if name not in self._results and name not in self.children:
                yield "named in the file, but absent from results", name
        for name in self._results:
            is_placed = name in self.tasks or name in self.children or name in self._part("groups")
            if not is_placed and self.score_keys(name):
                yield "has scores, but is neither a task nor a group", name
        for part in ("n-samples", "task_hashes"):
            if listed := self._part(part):
                yield from (
                    (f"absent from {part}", name) for name in self.tasks if name not in listed
                )
        for name, copy in self._part("groups").items():
            if _scores(copy) != _scores(self._results.get(name)):
                yield "has other scores in groups than in results", name
        for name, shots in self._part("n-shot").items():
            config = as_object(self._configs.get(name))
            is_overridden = "num_fewshot" in as_object(config.get("metadata"))
            if config.get("num_fewshot") not in (None, shots) and not is_overridden:
                yield "has another n-shot than its num_fewshot", name
        for name in ("system_instruction", "chat_template"):
            text, stated = as_text(self.document.get(name)), self.document.get(f"{name}_sha")
            if text and stated and sha256(text.encode()).hexdigest() != stated:
                yield f"{name} does not have the hash {name}_sha", None

    def without_items(self) -> Entry:
        """Gives the parts of the file in which a credential could stand.

        Samples and examples can be about passwords, and a task can be named after them.
        """
        configs = {
            name: as_object(config) | {"fewshot_config": None}
            for name, config in self._configs.items()
        }
        by_task = dict.fromkeys(("samples", "task_hashes", "versions", "group_subtasks"))
        return self.document | by_task | {"configs": configs}

    def is_misnamed(self) -> bool | None:
        """Says whether `model_name` is no model of `model_args`, if the file has both."""
        named, models = as_text(self.document.get("model_name")), self._models_in_arguments()
        is_among = any(named in each or each in named for each in models)
        return not is_among if named and models else None

    def _models_in_arguments(self) -> list[str]:
        arguments = model_arguments(self.document)
        return [name for key in MODEL_KEYS if (name := as_text(arguments.get(key)))]

    def _is_score(self, name: str, metric: str, key: str) -> bool:
        """Says whether a value is a number or must be one. A task's own rule may give text."""
        if as_number(self._results[name][key]) is not None:
            return True
        task = self.tasks.get(name)
        return "," in key and task is not None and task.aggregation(metric) == Aggregation("mean")

    def _part(self, name: str) -> Entry:
        return as_object(self.document.get(name))


def _scores(entry: Any) -> dict[str, str]:
    """Gives an entry's figures as text, so that NaN equals NaN."""
    figures = as_object(entry).items()
    return {key: str(as_number(it)) for key, it in figures if "," in key or key == "sample_len"}


def model_arguments(document: Entry) -> Entry:
    """Reads `model_args`, which older versions record as the text of the command line."""
    arguments = as_object(document.get("config")).get("model_args")
    if type(arguments) is not str:
        return as_object(arguments)
    pairs = re.findall(r"(?:^|,)\s*(\w+)=([^,]*)", arguments)
    return {key: _typed(text.strip()) for key, text in pairs}


def _typed(text: str) -> Any:
    """Converts a value of the command line as lm-eval does."""
    if text.lower() in ("true", "false", "none"):
        return None if text.lower() == "none" else text.lower() == "true"
    if re.fullmatch(r"-?[0-9]{1,15}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?[0-9]*\.[0-9]+", text) else text
