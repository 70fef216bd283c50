"""Sets each metric that the header states beside what the scores make it."""

from functools import cache
from math import nan, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from pandas import DataFrame

from crossfoot.checks import Skip, rows, view
from crossfoot.checks.evals.model import (
    NO_SAMPLES,
    Figure,
    Floats,
    Metric,
    are_shares,
    closest,
    standard_error,
    variance,
)
from crossfoot.checks.inspect import own_metrics
from crossfoot.checks.inspect.reducers import Reduced
from crossfoot.engine.evidence import FrameRow
from crossfoot.schemas.evals.values import as_number
from crossfoot.schemas.inspect.header import MEANS, OWN, STANDARD_ERRORS, MetricRule
from crossfoot.schemas.inspect.reader import LogScan
from crossfoot.schemas.inspect.scores import WHOLE

SCORED_ON_ERROR = (
    "Before 0.3.248, Inspect left the scores of failed samples out of its metrics. Upgrade it, "
    "and run or score the evaluation again."
)
_SCALED_BY_VITALS = (
    "The R package vitals divides by the best grade in the run, which is wrong if no answer is "
    "fully correct. Publish the recomputed score."
)
_PERCENT_MARGIN = 1e-4  # vitals rounds to four places


class Stated(NamedTuple):
    """A metric, with what it is made from."""

    row: FrameRow  # of `results`
    key: str | None  # of the scores that it is made from, if that is known
    metric: Metric
    values: DataFrame | None = None  # those that its entry in the results counts
    unscored: int = 0
    is_mean: bool = False  # a built-in one
    sees_zeros: bool = False  # it is the task's own, and was given 0 in place of the scores' words
    outside: DataFrame | None = None  # the values beyond 0 to 1, if it is a built-in accuracy


@view
def stated_counts(scan: LogScan, counts: DataFrame) -> FrameRow:
    if scan.refusal:
        raise Skip("the log could not be read")
    return rows(counts.assign(sut=scan.model))[0]


@view
def is_unsound(
    scan: LogScan,
    stated_counts: FrameRow,
    samples: DataFrame,
    distinct_samples: DataFrame,
    early_stops: DataFrame,
    reduced: Reduced,
) -> bool:
    """Whether an earlier check finds the scores wrong, which explains a metric that differs."""
    totals = None, len(samples), len(samples) + len(early_stops)
    is_miscounted = len(samples) and stated_counts.total not in totals
    is_repeated = len(distinct_samples) < len(samples)
    is_stale = any(
        its["in_log"].any() and (its["decided"] & ~its["agrees"]).any() for its in reduced.values()
    )
    return bool(scan.damage or scan.status != "success" or is_miscounted or is_repeated or is_stale)


@view
def stated_metrics(
    scan: LogScan,
    reduced: Reduced,
    is_unsound: bool,
    results: DataFrame,
    samples: DataFrame,
    scores: DataFrame,
    measures: DataFrame,
    labels: DataFrame,
) -> dict[int, Stated]:
    """Gives each metric by its line."""
    has_samples = bool(len(samples))
    if len(labels):  # a reduced score has the metadata of the first epoch that was scored
        order = samples.assign(is_lost=~samples.index.isin(scores.dropna(subset="number").index))
        labels = labels.join(order[["is_lost", "epoch"]]).sort_values(["is_lost", "epoch"])
    source = _Scores(scan, reduced, has_samples, scores, measures, labels)
    advice = _SCALED_BY_VITALS if scan.is_vitals else ""
    if scores["edited"].any():
        advice = "Scores were edited, so call `recompute_metrics` and write the log again."
    if scan.predates("0.3.248") and samples.index[samples["failed"]].isin(scores.index).any():
        advice = SCORED_ON_ERROR
    found = {}
    with np.errstate(all="ignore"):
        for row in rows(results):
            if None in (row.scorer, row.name, row.reducer, row.metric):
                continue  # which its schema reports
            each = source.stated(row)
            metric = each.metric._replace(explained=is_unsound, advice=advice)
            found[row.line] = each._replace(metric=metric)
    return _with_standard_errors(scan, found)


@view
def headline_accuracies(scan: LogScan, stated_metrics: dict[int, Stated]) -> dict[int, Stated]:
    """Picks the accuracies whose range is checked. Monitors often report ratings as one."""
    return {
        line: each
        for line, each in stated_metrics.items()
        if each.row.scorer == scan.headline_scorer
        if each.outside is not None or (line == scan.headline and off_scale(scan, each))
    }


@view
def metrics(
    scan: LogScan, stated_metrics: dict[int, Stated], headline_accuracies: dict[int, Stated]
) -> list[Metric]:
    """Lists the metrics. Any other accuracy that is no share needs a decision if a table has it."""
    return [
        each.metric._replace(caution=caution)
        if line not in headline_accuracies and (caution := off_scale(scan, each))
        else each.metric
        for line, each in stated_metrics.items()
    ]


class _Scores:
    """A log's scores, from which it works out one metric after another."""

    def __init__(
        self,
        scan: LogScan,
        reduced: Reduced,
        has_samples: bool,
        scores: DataFrame,
        measures: DataFrame,
        labels: DataFrame,
    ) -> None:
        self._scan, self._reduced, self._has_samples = scan, reduced, has_samples
        self._scores, self._measures, self._label_rows = scores, measures, labels
        self._labels: Labels = {str(k): its for k, its in labels.groupby("label", observed=True)}
        self._sources, self._tables = cache(self._find_sources), cache(self._make_tables)
        self._candidates = cache(self._apply_rules)

    def stated(self, row: FrameRow) -> Stated:
        rule = self._scan.rules[row.line]
        frames = self._sources(row.scorer, row.reducer)
        if rule.name == "frequency" and self._has_samples:
            frames = [self._by_epoch(row.scorer)]
        if not frames:
            return Stated(row, None, _as_stated(self._scan, row))
        tried = [self._by_built_in_rule(row, rule, frame) for frame in frames]
        best = next((each for each in tried if not each.metric.score.is_wrong), tried[0])
        is_open = rule.may_be_own and best.metric.score.recomputed is None
        return self._by_own_rule(best, rule) if is_open else best

    def _by_epoch(self, scorer: str) -> DataFrame:
        return self._scores[self._scores["scorer"] == scorer]

    def _find_sources(self, scorer: str, reducer: str) -> list[DataFrame]:
        """Lists what a metric may have been made from. With no reducer named, it can be either."""
        by_id = self._reduced[scorer, reducer]
        is_logged = bool(by_id["in_log"].any())
        if not self._has_samples:
            return [by_id] if is_logged else []
        if reducer or is_logged:
            return [by_id[by_id["in_scores"]] if by_id["decided"].any() else by_id]
        by_epoch = self._by_epoch(scorer)
        return [by_epoch] if self._scan.is_unreduced else [by_epoch, by_id]

    def _by_built_in_rule(self, row: FrameRow, rule: MetricRule, frame: DataFrame) -> Stated:
        metric = _as_stated(self._scan, row)
        stated, keys = metric.score.stated, set(frame["key"].unique())
        key = row.name if row.name in keys or row.name != row.scorer else WHOLE
        if rule.name == "aggregate":
            key = str(rule.parameters.get("key"))
            if rule.parameters.get("on_missing") == "zero":
                rule = rule._replace(is_presumed=True)
        if key == WHOLE and keys - {WHOLE}:
            score = Figure(stated, None, "it is computed from scores that have several values")
            return Stated(row, None, metric._replace(score=score))
        is_reduced = "decided" in frame
        if is_reduced and len(frame) and not (frame["decided"] | frame["in_log"]).any():
            reason = "its reducer is the task's own, and its values are not logged"
            return Stated(row, None, metric._replace(score=Figure(stated, None, reason)))
        values = frame[(frame["key"] == key) & frame["number"].notna()]
        score = _recompute(stated, rule, values, self._labels)
        is_mean = (rule.inner or rule).name in MEANS and score.recomputed is not None
        is_overall = rule.is_overall and rule.parameters.get("all") != "groups"
        is_share = is_mean and is_overall and self._is_mean_of_shares(row, values)
        if self._scan.is_vitals and is_mean and score.is_wrong and score.recomputed is not None:
            scale = 100 if Figure(stated, score.recomputed, margin=_PERCENT_MARGIN).is_wrong else 1
            score = Figure(stated, scale * score.recomputed, margin=_PERCENT_MARGIN)
            is_share = False
        items = len(values) if is_overall else None
        metric = metric._replace(score=score, is_share=is_share, items=items)
        logged = (
            frame["item"].nunique() if is_reduced else len(frame.drop_duplicates(["item", "epoch"]))
        )
        outside = (
            self._outside(row, key, values)
            if is_mean and self._scan.is_accuracy(row.line)
            else None
        )
        return Stated(row, key, metric, values, logged - len(values), is_mean, outside=outside)

    def _outside(self, row: FrameRow, key: str, values: DataFrame) -> DataFrame:
        """Lists the values beyond 0 to 1, or else the epochs that are and that a mean hides."""
        if are_shares(values["number"].to_numpy(float)) and self._is_plain_mean(row, values):
            values = self._by_epoch(row.scorer)
            values = values[values["key"] == key]
        return values[(values["number"] < 0) | (values["number"] > 1)]

    def _is_plain_mean(self, row: FrameRow, values: DataFrame) -> bool:
        """Whether the mean of these values is also that of the answers' own."""
        is_converted = self._has_samples and "decided" in values and not values["decided"].all()
        return row.reducer in ("", "mean") and not is_converted

    def _is_mean_of_shares(self, row: FrameRow, values: DataFrame) -> bool:
        return self._is_plain_mean(row, values) and are_shares(values["number"].to_numpy(float))

    def _by_own_rule(self, unknown: Stated, rule: MetricRule) -> Stated:
        row, metric = unknown.row, unknown.metric
        stated, by_id = metric.score.stated, self._reduced[row.scorer, row.reducer]
        key = row.name if row.name != row.scorer else None
        if key is None and (by_id["key"] == row.metric).any():
            key = row.metric  # a metric that is named after a key is not confirmed by another
        source = row.scorer, row.reducer, key
        figure, column = metric.score, None
        if rule.is_overall:
            figure, column = own_metrics.confirm(stated, row.metric, self._candidates(*source, ()))
        if figure.recomputed is None and len(self._label_rows):  # it may be named after a group
            of_group = self._candidates(*source, rule.words)
            figure, _ = own_metrics.confirm(stated, row.metric, of_group)
        zeroed = by_id[by_id["in_log"] & ~by_id["understood"] & (by_id["logged"] == 0)]
        if key is not None:
            zeroed = zeroed[zeroed["key"] == key]
        if stated in (0, 1) and len(zeroed) and column is None:
            return unknown._replace(sees_zeros=True)
        if figure.recomputed is None:
            is_plain = rule.name == OWN and row.line == self._scan.headline and not self._labels
            table = self._tables(*source)[0]
            doubt = own_metrics.impossible_share(stated, row.metric, table) if is_plain else ""
            return unknown._replace(
                metric=metric._replace(score=metric.score._replace(doubt=doubt))
            )
        metric, values = metric._replace(score=figure), by_id[by_id["key"] == column]
        is_whole = len(values) == by_id["item"].nunique() and values["number"].notna().all()
        if column is None or not is_whole or stated > 1:
            return unknown._replace(metric=metric)
        is_share = self._is_mean_of_shares(row, values)
        return unknown._replace(key=column, metric=metric._replace(is_share=is_share))

    def _make_tables(self, scorer: str, reducer: str, key: str | None) -> list[DataFrame]:
        """Lists a scorer's numbers by epoch, by id, and from the scores' metadata."""
        frames = [self._by_epoch(scorer)] if self._has_samples else []
        frames.append(self._reduced[scorer, reducer])
        if key is not None:
            return [own_metrics.score_columns(its[its["key"] == key]) for its in frames]
        measures = own_metrics.measure_columns(self._measures[self._measures["scorer"] == scorer])
        return [*map(own_metrics.score_columns, frames), measures]

    def _apply_rules(
        self, scorer: str, reducer: str, key: str | None, groups: tuple[int, ...]
    ) -> own_metrics.RuleValues:
        """Applies the one-line rules to all samples, or to those with one of these labels."""
        tables = [each for each in self._tables(scorer, reducer, key) if len(each)]
        if groups:
            labels = self._label_rows[self._label_rows["word"].isin(groups)]
            tables = [
                table[_items_of(table).isin(members["item"])]
                for _, members in labels.groupby(["label", "word"], observed=True)
                for table in tables
            ]
        return own_metrics.candidates(tables)


def off_scale(scan: LogScan, stated: Stated) -> str:
    """Says why an accuracy is no share. One that a rule confirms may be a percentage."""
    name, score = stated.metric.name, stated.metric.score
    if stated.outside is not None:
        return f"{name} is made from values outside 0 to 1." if len(stated.outside) else ""
    is_accuracy = scan.is_accuracy(stated.row.line) or own_metrics.ACCURACY.search(
        stated.row.metric
    )
    most = 1 if score.recomputed is None and not scan.is_vitals else 100
    return f"{name} is above {most}." if is_accuracy and score.stated > most else ""


def _items_of(table: DataFrame) -> "pd.Index[int]":
    return table.index.get_level_values("item")


def _as_stated(scan: LogScan, row: FrameRow) -> Metric:
    name = ", ".join(filter(None, [row.metric, row.scorer, row.shown_name, row.reducer]))
    score = Figure(nan if row.value is None else row.value, None, NO_SAMPLES)
    return Metric(scan.task, name, score, items=row.scored)


def _with_standard_errors(scan: LogScan, stated: dict[int, Stated]) -> dict[int, Stated]:
    """Gives an entry's first standard error to its first mean, since it is no score of its own."""
    means: dict[tuple[str, str, str], int] = {}
    errors: dict[tuple[str, str, str], int] = {}
    for line, (row, *_) in stated.items():
        name, entry = scan.rules[line].name, (row.scorer, row.name, row.reducer)
        if name in MEANS:
            means.setdefault(entry, line)
        elif name in STANDARD_ERRORS and line != scan.headline:
            errors.setdefault(entry, line)
    for entry in means.keys() & errors.keys():
        mean, stderr = stated[means[entry]], stated.pop(errors[entry]).metric.score
        stated[means[entry]] = mean._replace(metric=mean.metric._replace(stderr=stderr))
    return stated


# The built-in metrics

Labels = dict[str, DataFrame]  # by metadata key: each sample's `item` and `word`, in epoch order


class NoRule(Exception):
    """A metric cannot be recomputed. Its argument says why."""


def _recompute(stated: float, rule: MetricRule, values: DataFrame, labels: Labels) -> Figure:
    """Recomputes a metric from the `item` and `number` of each score that counts.

    Scores that are not reduced also have their `word`.
    """
    try:
        figure = _figure(stated, rule, values, labels)
    except NoRule as unknown:
        return Figure(stated, None, unknown.args[0])
    return figure.unless_wrong(own_metrics.OWN_RULE) if rule.may_be_own else figure


def _figure(stated: float, rule: MetricRule, values: DataFrame, labels: Labels) -> Figure:
    if rule.name == "grouped" and rule.inner:
        return _grouped(stated, rule, rule.inner, values, labels)
    if rule.name == "aggregate" and rule.inner:
        return _figure(stated, rule.inner._replace(words=rule.words), values, labels)
    if rule.name == OWN:
        raise NoRule(own_metrics.OWN_RULE)
    numbers, count = values["number"].to_numpy(float), len(values)
    if not count:  # it depends on the release
        return closest(stated, [nan, 0.0])
    clusters = _label(rule, "cluster", values, labels) if "cluster" in rule.parameters else None
    match rule.name:
        case "accuracy" | "mean":
            return Figure(stated, float(numbers.mean()))
        case "var":  # it once divided by n
            return closest(stated, [variance(numbers), float(numbers.var())])
        case "std":
            return Figure(stated, sqrt(variance(numbers)))
        case "stderr":  # a clustered one once lacked its correction, and one value gave NaN
            error, groups = _standard_error(numbers, clusters)
            uncorrected = error if clusters is None else error * sqrt((groups - 1) / groups)
            return closest(stated, [error, uncorrected, nan if count == 1 else error])
        case "bootstrap_stderr" | "bootstrap_std":
            due = float(numbers.std()) / sqrt(count)
            draws = max(as_number(rule.parameters.get("num_samples", 1000)) or 1, 1)
            return Figure(stated, due, margin=1e-9 + due * max(0.15, 4.7 / sqrt(draws)))
        case "frequency" if "word" in values:
            times = float(values["word"].isin(rule.words).sum())
            is_share = rule.parameters.get("normalize", True)
            return Figure(stated, times / count if is_share else times)
        case "ci" | "ci_wilson" if rule.end:
            lower, upper = _interval(rule, numbers, clusters)
            return Figure(stated, lower if rule.end == "lower" else upper)
    raise NoRule(own_metrics.OWN_RULE)


def _grouped(
    stated: float, rule: MetricRule, inner: MetricRule, values: DataFrame, labels: Labels
) -> Figure:
    words = _label(rule, "group_key", values, labels)
    if not rule.is_overall:
        members = values[words.isin(rule.words).to_numpy()]
        if members.empty:
            raise NoRule("no sample's metadata names its group")
        return _figure(stated, inner, members, labels)
    if rule.parameters.get("all") != "groups":
        return _figure(stated, inner, values, labels)
    figures = [_figure(stated, inner, its, labels) for _, its in values.groupby(words.to_numpy())]
    mean = pd.Series([each.recomputed for each in figures], dtype=float).mean()
    return Figure(stated, float(mean), margin=max((each.margin for each in figures), default=0))


def _label(rule: MetricRule, parameter: str, values: DataFrame, labels: Labels) -> "pd.Series[int]":
    """Gives each score's value of a metadata key. A reduced score has that of its first epoch."""
    known = labels.get(str(rule.parameters.get(parameter)))
    if known is not None and "epoch" not in values:
        known, values = known.drop_duplicates("item").set_index("item"), values.set_index("item")
    if known is None or not values.index.isin(known.index).all():
        raise NoRule("it groups by metadata that is not logged")
    return known["word"].loc[values.index]


def _standard_error(numbers: Floats, clusters: "pd.Series[int] | None") -> tuple[float, int]:
    """Gives the standard error, and the number of clusters. Without any, each value is one."""
    if clusters is None:
        return standard_error(numbers), len(numbers)
    sums = pd.Series(numbers - numbers.mean()).groupby(clusters.to_numpy()).sum()
    groups = len(sums)
    squares = float((sums**2).sum()) * groups / (groups - 1) if groups > 1 else 0.0
    return sqrt(squares) / len(numbers), groups


def _interval(
    rule: MetricRule, numbers: Floats, clusters: "pd.Series[int] | None"
) -> tuple[float, float]:
    level = as_number(rule.parameters.get("level", 0.95)) or 0
    if rule.parameters.get("method") == "bootstrap" or not 0 < level < 0.999_999:
        raise NoRule("it is a random bootstrap's")
    mean, (error, groups) = float(numbers.mean()), _standard_error(numbers, clusters)
    critical = float(scipy.special.stdtrit(max(groups - 1, 1), (1 + level) / 2))
    if rule.name == "ci":
        return mean - critical * error, mean + critical * error
    size, spread = float(len(numbers)), mean * (1 - mean)
    if not spread >= 0:
        return nan, nan
    if clusters is None:
        critical = NormalDist().inv_cdf((1 + level) / 2)
    elif spread and error:
        size = min(spread / error**2, size)
    weight = critical**2 / size
    centre, half = mean + weight / 2, critical * sqrt((spread + weight / 4) / size)
    return max((centre - half) / (1 + weight), 0.0), min((centre + half) / (1 + weight), 1.0)
