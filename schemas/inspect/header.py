"""Reads a log's header: what was run, and the metrics that it states."""

import re
from collections.abc import Iterator
from itertools import islice
from string import digits
from typing import Any, NamedTuple

from crossfoot.schemas.values import (
    MAX_NAME,
    Entry,
    as_count,
    as_list,
    as_object,
    as_text,
    fingerprint,
)

GRADING_SCORERS = ("model_graded_qa", "model_graded_fact", "_model_graded_qa_single")

MEANS = ("accuracy", "mean")
STANDARD_ERRORS = ("stderr", "bootstrap_stderr", "bootstrap_std")
INTERVALS = ("ci", "ci_wilson")
OWN = "own"  # the rule of any metric that is not among these
RULES = (*MEANS, *STANDARD_ERRORS, *INTERVALS, "var", "std", "frequency", "grouped", "aggregate")

_BUILT_IN = "inspect_ai/"
_PARAMETERS = "cluster group_key all level method num_samples key on_missing normalize"
_VERSION = re.compile(r"(\d{1,4})\.(\d{1,4})\.(\d{1,4})")

_SEPARATOR = re.compile(r"[_/:= -]")


class DeclaredScorer(NamedTuple):
    """A scorer as the header declares it. The name of a built-in one has no package."""

    name: str
    options: Entry
    metrics: Any = None  # None if the header does not declare them

    @property
    def role(self) -> str:
        """The role whose model grades, if this is a grading scorer that names no model."""
        role = self.options.get("model_role", "grader")
        return as_text(as_object(role).get("name", role))

    def with_panel(self, roles: Entry) -> "DeclaredScorer":
        """Puts the graders into its options, if its role gives it several."""
        panel = roles.get(self.role)
        if self.name in GRADING_SCORERS and type(panel) is list and not self.options.get("model"):
            return self._replace(options=self.options | {"model": panel})
        return self


OWN_SCORER = DeclaredScorer("", {})  # stands for one that the header does not name


class StatedMetric(NamedTuple):
    """One metric in the results."""

    score: Entry  # the entry of `results.scores` that holds it
    scorer: Any
    key: str  # its key there
    name: str  # without its package
    fields: Entry


class MetricRule(NamedTuple):
    """How a metric was computed."""

    name: str
    parameters: Entry
    inner: "MetricRule | None" = None  # what `grouped` or `aggregate` applies
    end: str = ""  # "lower" or "upper", if it is one end of an interval
    words: tuple[int, ...] = ()  # hashes of the group or the score value that it may be about
    is_overall: bool = True  # it is not about one group
    is_presumed: bool = False  # it has a built-in's name, but may be the task's own

    @property
    def may_be_own(self) -> bool:
        return self.name == OWN or self.is_presumed or bool(self.inner and self.inner.may_be_own)


class LogHeader:
    """Gives the fields of a header, whatever their types and whichever release wrote them."""

    def __init__(self, document: Entry) -> None:
        self._document, self.spec = document, as_object(document.get("eval"))
        self.results = as_object(document.get("results"))
        self.config = as_object(self.spec.get("config"))
        self.status = as_text(document.get("status", "started"))
        self.task = as_text(self.spec.get("task"))[:MAX_NAME] or "unnamed"
        self.model = as_text(self.spec.get("model"))
        self.task_id = as_text(self.spec.get("task_id"))[:MAX_NAME]
        self.created = self.spec.get("created")
        found = _VERSION.match(as_text(as_object(self.spec.get("packages")).get("inspect_ai")))
        self.release = tuple(map(int, found.groups())) if found else None
        self.dataset = as_object(self.spec.get("dataset"))
        self.sample_ids = as_list(self.dataset.get("sample_ids"))
        self.plan = as_object(document.get("plan"))
        own = as_object(self.spec.get("model_generate_config"))
        self.generation = own | as_object(self.plan.get("config"))
        self.config_updates = as_list(document.get("config_updates"))
        self.roles = as_object(self.spec.get("model_roles"))
        stopping = as_object(self.results.get("early_stopping"))
        self.early_stops = as_list(stopping.get("early_stops"))
        self.is_unreduced = self.config.get("epochs_reducer") == []
        self.is_invalidated = document.get("invalidated") is True
        self.error = document.get("error")
        self.usage = as_object(as_object(document.get("stats")).get("model_usage"))
        self.scores = [as_object(each) for each in as_list(self.results.get("scores"))]
        if only := as_object(self.results.get("scorer")):  # until mid-2024
            self.scores = [only | {"metrics": self.results.get("metrics")}]
        stated = (
            _stated_metric(score, key, as_object(metric))
            for score in self.scores
            for key, metric in as_object(score.get("metrics")).items()
        )
        self.metrics = {-at: each for at, each in enumerate(stated, 2)}  # by line
        self.declared_scorers = self._declared_scorers()
        self.scorers = self._stated_scorers() or self.declared_scorers
        # The R package vitals writes this format too, in its own way.
        self.is_vitals = any(
            "1" in as_object(metric.fields.get(name))
            for metric in self.metrics.values()
            for name in ("params", "options", "arguments")
        )
        declared = [
            self.spec.get("metrics"),
            *(it.metrics for it in self.declared_scorers.values()),
        ]
        self.declared_metrics = {name for each in declared for name in _names(each)}

    def rules(self) -> dict[int, MetricRule]:
        """Gives each metric's rule, by its line."""
        declared = set() if self.is_vitals else self.declared_metrics
        return {line: _rule(each.fields, declared) for line, each in self.metrics.items()}

    def headline(self) -> int | None:
        """Gives the line of the first metric that fits the log's headline, or else of the first.

        A standard error comes last, since a tool that reorders keys can put it first.
        """
        fits = self._fits(self.results.get("headline") or self.spec.get("headline_metric"))
        errors = {line for line, each in self.metrics.items() if each.key in STANDARD_ERRORS}
        return max(fits, key=lambda line: (fits[line], line not in errors), default=None)

    def headline_scorer(self) -> str:
        """Names the scorer of the headline, or the one that it will have when the run ends."""
        if line := self.headline():
            return as_text(self.metrics[line].scorer)
        declared = as_text(as_object(self.spec.get("headline_metric")).get("scorer"))
        return declared or next(iter(self.scorers), "")

    def contradictions(self, start: Entry) -> list[str]:
        """Lists what the header says against itself, or against its `start` as the run began."""
        began = as_object(start.get("eval"))
        found = [
            f"The header has another {name} than the run began with."
            for name in ("task", "task_id", "model")
            if began and began.get(name) != self.spec.get(name)
        ]
        if self.error and self.status == "success":
            found.append("The header says that the run succeeded, and that an error stopped it.")
        if (headline := self.results.get("headline")) and not any(self._fits(headline).values()):
            found.append("The results lack the metric that they name as their headline.")
        return found

    def is_misnamed(self) -> bool | None:
        """Whether other models used tokens and its own did not. None if that cannot be told."""
        if not self.usage or self.model.startswith(("none/", "mockllm/")) or self.is_vitals:
            return None
        return self.model not in self.usage

    def configuration(self) -> Entry:
        """Gives the parts that hold what the user passed in, and so could hold a credential."""
        spec = self.spec | {"dataset": self.dataset | {"sample_ids": None}}
        if not self.declared_scorers:
            spec["scorers"] = [each.options for each in self.scorers.values()]
        others = ("plan", "error", "metadata", "config_updates", "log_updates")
        return {"eval": spec} | {name: self._document.get(name) for name in others}

    def _declared_scorers(self) -> dict[str, DeclaredScorer]:
        """Finds each scorer under the key that the samples' scores have for it."""
        found: dict[str, DeclaredScorer] = {}
        repeats: dict[str, int] = {}
        for each in map(as_object, as_list(self.spec.get("scorers"))):
            name = as_text(each.get("name")).removeprefix(_BUILT_IN)
            stem = as_text(each.get("score_name")) or name.rpartition("/")[2]
            repeats[stem] = repeats.get(stem, -1) + 1  # a scorer that is used again gets a number
            scorer = DeclaredScorer(name, as_object(each.get("options")), each.get("metrics"))
            found[f"{stem}{repeats[stem] or ''}"] = scorer
        return found

    def _stated_scorers(self) -> dict[str, DeclaredScorer]:
        """Finds those of the results. A log that was scored later declares some that never ran."""
        found: dict[str, DeclaredScorer] = {}
        for each in self.scores:
            key = as_text(_scorer_of(each))
            undeclared = DeclaredScorer(key if key == "f1" else key.rstrip(digits), {})
            scorer = self.declared_scorers.get(key, undeclared)
            options = as_object(each.get("params")) or scorer.options
            found.setdefault(key, scorer._replace(options=options))
        return found

    def _fits(self, headline: Any) -> dict[int, bool]:
        """Says of each metric whether it has all that a headline names."""
        named, fits = as_object(headline).items(), {}
        for line, each in self.metrics.items():
            own = {**each.score, "score": each.score.get("name"), "metric": each.key}
            fits[line] = all(it in (None, own.get(name)) for name, it in named)
        return fits


def fragments(name: str) -> list[str]:
    """Lists a name and each of its beginnings and ends, such as "algebra" for "acc_algebra"."""
    cuts = [each.start() for each in islice(_SEPARATOR.finditer(name), 10)]
    return [name, *filter(None, (part for at in cuts for part in (name[:at], name[at + 1 :])))]


def total_tokens(usage: Entry) -> float | None:
    """Adds up a `model_usage`, which has an entry for each model."""
    counts = [as_count(as_object(each).get("total_tokens")) or 0 for each in usage.values()]
    return float(sum(counts)) if counts else None


def _stated_metric(score: Entry, key: str, metric: Entry) -> StatedMetric:
    name = as_text(metric.get("name")) or key
    # A metric's name starts with its package, unless it is one of several values.
    if "group" not in metric and key.rstrip(digits) != name.rstrip(digits):
        name = name.rpartition("/")[2]
    return StatedMetric(score, _scorer_of(score), key, name, metric)


def _scorer_of(score: Entry) -> Any:
    return score.get("scorer", score.get("name"))


def _names(definitions: Any, depth: int = 3) -> Iterator[str]:
    """Yields the names of declared metrics, which lie in lists and dictionaries."""
    if type(name := as_object(definitions).get("name")) is str:
        yield name
    elif depth:
        for each in as_list(definitions) or as_object(definitions).values():
            yield from _names(each, depth - 1)


def _rule(metric: Entry, declared: set[str]) -> MetricRule:
    """Finds a metric's rule. Among the `declared` names, those of built-in ones have a prefix."""
    name = as_text(metric.get("name")).removeprefix(_BUILT_IN)
    parameters = as_object(metric.get("params") or metric.get("options"))
    group = as_text(metric.get("group")) or ("grouped" if "group_key" in parameters else "")
    rule = _plain_rule(group or name, parameters)
    if declared and (rule.name in declared or _BUILT_IN + rule.name not in declared):
        rule = rule._replace(is_presumed=True)
    if rule.name in ("grouped", "aggregate"):
        applied = as_object(parameters.get("metric") or parameters.get("agg"))
        inner = _plain_rule(as_text(applied.get("name")), as_object(applied.get("params")))
        if inner.name in INTERVALS:
            name, _, end = name.rpartition("-")
            inner = inner._replace(end=_end(end))
        rule = rule._replace(inner=inner)
    if rule.name == "grouped":
        before, _, after = as_text(parameters.get("name_template")).partition("{group_name}")
        is_overall = parameters.get("all", True) and name == parameters.get("all_label", "all")
        word = fingerprint(name.removeprefix(before).removesuffix(after))
        return rule._replace(words=(word,), is_overall=bool(is_overall))
    names = fragments(name) if rule.name == OWN else [name]
    return rule._replace(end=_end(name), words=tuple(map(fingerprint, names)))


def _end(name: str) -> str:
    return name if name in ("lower", "upper") else ""


def _plain_rule(name: str, parameters: Entry) -> MetricRule:
    kept = {
        key: value
        for key in _PARAMETERS.split()
        if isinstance(value := parameters.get(key), str | int | float)
    }
    name = name.removeprefix(_BUILT_IN)
    converts = bool(parameters.get("to_float") or parameters.get("value_to_float"))
    return MetricRule(name, kept, is_presumed=converts) if name in RULES else MetricRule(OWN, {})
