"""Recomputes every score that the results state, from its task's rows or its group's tasks."""

from collections import Counter
from collections.abc import Callable, Sequence
from graphlib import CycleError, TopologicalSorter
from math import ceil, hypot, inf, isnan, log, nan, sqrt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import rows, view
from crossfoot.checks.evals.model import NO_SAMPLES, Figure, Floats, Metric, are_shares, closest
from crossfoot.engine.evidence import FrameRow
from crossfoot.schemas.frames import Violation
from crossfoot.schemas.lm_eval.reader import ResultsScan
from crossfoot.schemas.lm_eval.results import (
    ACCURACIES,
    CUSTOM,
    JOINED_MEAN,
    NO_FILTER,
    Aggregation,
)
from crossfoot.schemas.lm_eval.scoring import CERTAIN
from crossfoot.schemas.values import LARGEST, as_count

Key = tuple[str, str, str]  # a task or group, a metric and a filter
Leaves = dict[str, Counter[str]]  # how often each task is in each group


class Size(NamedTuple):
    """How many documents a task or a group should have, and how many it has."""

    original: int | None
    effective: int | None
    sample_len: int | None
    planned: int | None  # what the limit leaves of the original
    logged: int  # distinct documents
    most_values: int  # that any one metric has

    @property
    def is_disputed(self) -> bool:
        return self.effective is not None and self.sample_len not in (None, self.effective)

    @property
    def weight(self) -> int | None:
        """Gives the size with which a task counts in a group's score."""
        return self.effective if self.sample_len is None else self.sample_len

    @property
    def chosen(self) -> int | None:
        """Counts the documents that were asked. From 0.4.13, `effective` omits unscored ones."""
        if not self.effective:  # no value at all, as with `--predict_only`
            return self.logged or (self.planned if self.effective == 0 else None)
        counts_values = self.most_values == self.effective
        return max(self.effective, self.logged) if counts_values else self.effective


@view
def value_rows(values: DataFrame) -> dict[Key, np.ndarray]:
    """Gives the positions in `values` of each score's rows, in order of appearance."""
    by_key: Any = values.groupby(["test", "metric", "filter"], observed=True).indices
    return dict(sorted(by_key.items(), key=lambda pair: pair[1][0]))


@view
def sizes(
    scan: ResultsScan, counts: DataFrame, value_rows: dict[Key, np.ndarray]
) -> dict[str, Size]:
    """Gives the size of each task and group."""
    most: Counter[str] = Counter()
    for (task, _, _), positions in value_rows.items():
        most[task] = max(most[task], len(positions))
    found = {}
    for row in rows(counts):
        # A negative count is reported as malformed, and counts as unknown here.
        stated = row.original, row.effective, row.sample_len
        original, effective, sample_len = map(as_count, stated)
        planned = _planned(original, scan.limit)
        logged = scan.tasks[row.test].documents if row.test in scan.tasks else 0
        found[row.test] = Size(original, effective, sample_len, planned, logged, most[row.test])
    return found


def _planned(original: int | None, limit: float | None) -> int | None:
    if original is None or limit is None or not 0 < limit < inf:
        return original
    return min(original, ceil(original * limit) if limit < 1 else int(limit))


def _f1(right: Floats, chosen: Floats) -> float:
    """Gives the F1 of two classes. For more it gives NaN, since lm-eval's own rule refuses them."""
    if not np.isin([right, chosen], (0, 1)).all():
        return nan
    positives = right.sum() + chosen.sum()
    return float(2 * (right @ chosen) / positives) if positives else 0.0


def _matthews(right: Floats, chosen: Floats) -> float:
    due, given, total = Counter(right.tolist()), Counter(chosen.tolist()), len(right)

    def overlap(one: Counter[float], other: Counter[float]) -> int:
        return sum(count * other[label] for label, count in one.items())

    spread = (total**2 - overlap(due, due)) * (total**2 - overlap(given, given))
    agreement = int((right == chosen).sum()) * total - overlap(due, given)
    return agreement / sqrt(spread) if spread else 0.0


# Each takes the rows' values and, for pairs, their second halves.
RULES: dict[str, tuple[str, Callable[[Floats, Floats], float]]] = {
    "mean": ("number", lambda values, _: _running_mean(values)),
    "nanmean": ("number", lambda values, _: np.nansum(values) / (~np.isnan(values)).sum()),
    "median": ("number", lambda values, _: np.sort(values)[len(values) // 2]),
    "perplexity": ("number", lambda values, _: np.exp(-float(_running_mean(values)))),
    "brier_score": ("number", lambda squared_errors, _: squared_errors.mean()),
    "weighted_perplexity": ("pair", lambda logs, counts: np.exp(-logs.cumsum()[-1] / counts.sum())),
    "bits_per_byte": ("pair", lambda logs, counts: -logs.cumsum()[-1] / counts.sum() / log(2)),
    "f1": ("pair", _f1),
    "matthews_corrcoef": ("pair", _matthews),
}


# Rules that a task's own aggregation often has, for rows of one number and for rows of two.
_USUAL_RULES: dict[str, list[Callable[[Floats, Floats], float]]] = {
    "number": [
        *(RULES[name][1] for name in ("mean", "nanmean", "median", "perplexity")),
        lambda values, _: values.sum(),
        lambda values, _: np.median(values),
        lambda squared_errors, _: np.sqrt(squared_errors.mean()),
    ],
    "pair": [
        *(RULES[name][1] for name in ("weighted_perplexity", "bits_per_byte", "f1")),
        _matthews,
        lambda parts, wholes: parts.sum() / wholes.sum(),
        lambda right, given: np.abs(right - given).mean(),
        lambda right, given: np.sqrt(((right - given) ** 2).mean()),
        lambda right, given: np.corrcoef(right, given)[0, 1] if len(right) > 1 else nan,
    ],
}

_NO_MEMBERS = "the file does not give the group's tasks and their sizes"
_OWN_RULE = "it is aggregated by the task's own code"
_REASONS = dict.fromkeys(("bleu", "chrf", "chrf++", "ter"), "it is a corpus score of sacreBLEU's")
_COUNTED = (*ACCURACIES, "exact_match")  # 0 or 1 in each row
_OLD_GROUP_ERRORS = (
    "lm-eval 0.4.0 and 0.4.1 combine a group's standard errors wrongly. Leave this one out of what "
    "you publish, or run again with 0.4.2 or later. The scores are not affected."
)


@view
def leaves(scan: ResultsScan) -> Leaves:
    """Counts how often each task is in each group, through all of the group's subgroups."""
    try:
        order = list(TopologicalSorter(scan.children).static_order())
    except CycleError:
        order = [*scan.tasks, *scan.children]
    found: Leaves = {}
    for name in order:
        found[name] = Counter([name] if name in scan.tasks else [])
        for child in dict.fromkeys(scan.children.get(name, ())):
            if child != name:
                found[name].update(found.get(child, {}))
    return {group: found[group] for group in scan.children}


def is_false(flags: "pd.Series[Any]") -> np.ndarray:
    """Marks the flags that are false, and not those that are null."""
    return ~flags.to_numpy(bool, na_value=True)


@view
def misread(scan: ResultsScan, sizes: dict[str, Size], samples: DataFrame) -> set[str]:
    """Lists the tasks with rows that are damaged, lost, repeated or changed."""
    is_changed = is_false(samples["prompt_hash_holds"] & samples["target_hash_holds"])
    return {
        *(each.test for each in scan.damage if each.test),
        *(name for name in scan.item_files if sizes[name].logged != sizes[name].chosen),
        *samples["test"][is_changed | samples["is_repeat"]].unique(),
    }


@view
def unsound_tasks(
    scan: ResultsScan,
    misread: set[str],
    violations: dict[str, list[Violation]],
    results: DataFrame,
    values: DataFrame,
) -> set[str]:
    """Lists the tasks that an earlier check finds wrong, which explains a score that differs."""
    return {
        *misread,
        *(name for name, task in scan.tasks.items() if task.hash_holds is False),
        *results["test"][[each.line for each in violations["results"]]],
        *values["test"][is_false(values["follows"]) & (values["rule"] == CERTAIN)].unique(),
    }


@view
def stated_scores(
    scan: ResultsScan,
    sizes: dict[str, Size],
    leaves: Leaves,
    unsound_tasks: set[str],
    results: DataFrame,
    values: DataFrame,
    value_rows: dict[Key, np.ndarray],
) -> dict[Key, Metric]:
    """Gives every score that the results state, beside what it should be."""
    columns = {name: values[name].to_numpy() for name in ("value", "second")}
    columns |= {shape: (values["shape"] == shape).to_numpy() for shape in ("number", "pair")}
    named = (row for row in rows(results) if row.metric and row.filter)
    stated = {(row.test, row.metric, row.filter): row for row in named}
    found = {}
    for key, row in stated.items():
        if task := scan.tasks.get(row.test):
            metric = _as_stated(row, sizes[row.test].weight, NO_SAMPLES)
            if row.test in scan.item_files:
                its = {name: column[value_rows.get(key, [])] for name, column in columns.items()}
                tallied = task.tallies.get(key[1:], [])
                metric = _from_rows(metric, scan.aggregations[key], its, tallied)
            elif row.metric in _COUNTED and scan.aggregations[key] == Aggregation("mean"):
                metric = metric if task.has_own_scorer else _doubted_unless_counted(metric)
            found[key] = metric._replace(explained=row.test in unsound_tasks)
    for key, row in stated.items():
        if row.test not in scan.tasks:
            members = leaves.get(row.test) or Counter(scan.indented_members.get(row.test, []))
            keys = [(task, row.metric, row.filter) for task in members]
            parts = [found[each] for each in keys if each in found]
            if row.test in leaves and all(sizes[each.task].weight is not None for each in parts):
                weighed = [each._replace(items=sizes[each.task].weight) for each in parts]
                metric = _from_tasks(row, weighed, members)
            else:
                metric = _from_presumed_tasks(row, parts)
            is_disputed = scan.contradictions or any(sizes[m.task].is_disputed for m in parts)
            found[key] = metric._replace(explained=True) if is_disputed else metric
    return found


@view
def metrics(stated_scores: dict[Key, Metric]) -> list[Metric]:
    """Lists the scores, the groups' first. What `--predict_only` writes in their place is none."""
    scores = [each for (_, metric, _), each in stated_scores.items() if metric != "bypass"]
    return sorted(scores, key=lambda metric: not metric.is_group)


def _as_stated(row: FrameRow, items: int | None, reason: str) -> Metric:
    name = row.metric if row.filter == NO_FILTER else f"{row.metric}, {row.filter}"
    value, stderr = (nan if each is None else each for each in (row.value, row.stderr))
    error = Figure(stderr, None, reason) if row.has_stderr else None
    return Metric(row.test, name, Figure(value, None, reason), error, items)


def _from_rows(
    metric: Metric, aggregation: Aggregation, its: dict[str, np.ndarray], tallied: Sequence[float]
) -> Metric:
    """Recomputes a task's score and its standard error. `tallied` are scores made while reading."""
    values, name, stderr = its["value"], aggregation.name, metric.stderr
    with np.errstate(all="ignore"):
        score = _by_rule(metric.score.stated, name, its, tallied)
        if aggregation.is_presumed:
            score = score.unless_wrong(_OWN_RULE)
        if score.recomputed is None:
            usual = closest(score.stated, _usual_scores(its, tallied) or [nan])
            score = usual.unless_wrong(score.reason)
        is_confirmed = len(values) > 0 and score.recomputed is not None
        is_mean = is_confirmed and (
            name == "mean" or (name == CUSTOM and score.recomputed == _running_mean(values))
        )
        if stderr and is_mean:
            stderr = _in_any_precision(stderr.stated, _standard_error, values)
            if aggregation != Aggregation("mean"):
                stderr = stderr.unless_wrong(_OWN_RULE)
        elif stderr:
            stderr = Figure(stderr.stated, None, "it is a random bootstrap's")
    is_share = is_mean and are_shares(values)
    return metric._replace(score=score, stderr=stderr, items=len(values), is_share=is_share)


def _by_rule(
    stated: float, aggregation: str, its: dict[str, np.ndarray], tallied: Sequence[float]
) -> Figure:
    """Applies the aggregation that the results name, if it is one that Crossfoot knows."""
    values, (shape, rule) = its["value"], RULES.get(aggregation, ("", None))
    if aggregation == JOINED_MEAN and tallied:
        return Figure(stated, tallied[0])
    if rule and not len(values):
        return Figure(stated, nan)
    if rule and its[shape].any() and not (rule is _f1 and isnan(_f1(values, its["second"]))):
        return _in_any_precision(stated, lambda each: rule(each, its["second"]), values)
    return Figure(stated, None, _REASONS.get(aggregation, _OWN_RULE))


def _usual_scores(its: dict[str, np.ndarray], tallied: Sequence[float]) -> list[float]:
    """Lists what each usual rule makes of the rows, as a fraction and in percent."""
    scores = list(tallied)
    for shape, rules in _USUAL_RULES.items():
        if len(its[shape]) and its[shape].all():
            scores += [float(rule(its["value"], its["second"])) for rule in rules]
    return [score * scale for scale in (1, 100) for score in scores]


def _in_any_precision(stated: float, rule: Callable[[Any], float], values: Floats) -> Figure:
    """Recomputes a figure, if need be in a narrow number type that the task may have returned."""
    figure = Figure(stated, float(rule(values)))
    if not figure.is_wrong:
        return figure
    narrow = (values.astype(kind) for kind in (np.float32, np.float16))
    exact = (each for each in narrow if np.allclose(each, values, rtol=1e-7, atol=0))
    return closest(stated, [float(rule(each)) for each in (values, *exact)])


def _running_mean(values: np.ndarray) -> Any:
    """Adds the values one by one in their own number type, as lm-eval does."""
    return values.cumsum()[-1] / len(values)


def _standard_error(values: np.ndarray) -> float:
    squares = ((values - _running_mean(values)) ** 2).cumsum()[-1]
    return sqrt(float(squares / max(len(values) - 1, 1)) / len(values))


def _doubted_unless_counted(metric: Metric) -> Metric:
    """Tests an accuracy that has no samples against its number of documents."""
    score, stderr, count = metric.score.stated, metric.stderr, metric.items
    if score < 0 or score > 1:
        return metric._replace(score=metric.score._replace(doubt="an accuracy is from 0 to 1"))
    # People round the figures in files that they publish, to four places or more.
    if count and abs(score * count - np.round(score * count)) > 5.01e-5 * count:
        doubt = f"{count:,} documents cannot give {score:.7g}"
        return metric._replace(score=metric.score._replace(doubt=doubt))
    if count and stderr and count > 1 and stderr.stated > _widest_error(count):
        return metric._replace(stderr=stderr._replace(doubt=_too_wide(stderr.stated, count)))
    return metric


def _from_tasks(row: FrameRow, parts: list[Metric], members: Counter[str]) -> Metric:
    """Recomputes a group's score and standard error, in each way that lm-eval may have.

    The file does not say whether the group is weighted by size. In new versions a task counts
    once for each subgroup that holds it.
    """
    metric = _as_stated(row, None, _NO_MEMBERS)
    metric = metric._replace(is_group=True, explained=any(each.score.is_wrong for each in parts))
    if not parts:
        return metric._replace(score=Figure(metric.score.stated, nan))
    sizes = np.array([each.items or 0 for each in parts], float)
    if not sizes.sum():
        return metric
    scores = np.array([each.score.stated for each in parts])
    errors = np.array([each.stderr.stated if each.stderr else nan for each in parts])
    means, pooled = [], []
    repeats = np.array([min(members[each.task], LARGEST) for each in parts], float)
    with np.errstate(all="ignore"):
        for times in (repeats, np.ones(len(parts))):
            total, count = times @ sizes, times.sum()
            means += [times * sizes @ scores / total, times @ scores / count]
            pooled += [
                np.sqrt(times * (sizes - 1) * sizes @ errors**2 / (total - count) / total),
                np.sqrt(times @ errors**2) / count,
            ]
    stderr = metric.stderr
    if stderr and not isnan(errors.sum()):
        stderr = closest(stderr.stated, list(map(float, pooled)))
    return metric._replace(
        score=closest(metric.score.stated, list(map(float, means))),
        stderr=stderr,
        items=int(repeats @ sizes),
        explained=metric.explained or any(each.stderr and each.stderr.is_wrong for each in parts),
    )


def _from_presumed_tasks(row: FrameRow, parts: list[Metric]) -> Metric:
    """Recomputes a group of an old file, which lacks its tasks' sizes or a sure list of them."""
    stated = _as_stated(row, None, _NO_MEMBERS)._replace(is_group=True)
    if not parts:
        return stated
    sized = [each._replace(items=each.items or _implied_size(each)) for each in parts]
    metric = _from_tasks(row, sized, Counter(each.task for each in parts))
    if not (metric.items and metric.stderr and stated.stderr):
        return stated if metric.score.is_wrong else metric
    stderr = metric.stderr.unless_wrong(stated.stderr.reason)
    is_bounded = all(0 <= each.score.stated <= 1 for each in parts) and row.metric in _COUNTED
    errors = [each.stderr.stated for each in parts if each.stderr]
    widest = max(_widest_error(metric.items), 1.01 * hypot(*errors) / len(parts))
    if is_bounded and stderr.recomputed is None and stderr.stated > widest:
        stderr = stderr._replace(doubt=_too_wide(stderr.stated, metric.items))
    score = metric.score.unless_wrong(stated.score.reason)
    return metric._replace(score=score, stderr=stderr, advice=_OLD_GROUP_ERRORS)


def _implied_size(metric: Metric) -> int | None:
    """Finds how many values of 0 or 1 give a task's score and its standard error."""
    score, error = metric.score.stated, metric.stderr.stated if metric.stderr else nan
    size = score * (1 - score) / (error * error) + 1 if error * error else nan
    return round(size) if 1 < size < LARGEST and abs(size - round(size)) < 0.01 else None


def _widest_error(count: int) -> float:
    """Gives the largest standard error of a mean of values from 0 to 1, with room for rounding."""
    return 0.505 / sqrt(max(count - 1, 1))


def _too_wide(error: float, count: int) -> str:
    widest = _widest_error(count)
    return f"{error:.3g} is too wide for {count:,} documents, which allow {widest:.2g}"
