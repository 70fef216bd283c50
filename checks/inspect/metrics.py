"""Recomputes each metric that the header states."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import nan, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
import scipy
from pandas import DataFrame

from crossfoot.checks import Skip, rows, view
from crossfoot.checks.evals import model
from crossfoot.checks.evals.model import NO_SAMPLES, Figure, Floats, Metric, are_shares, closest
from crossfoot.checks.inspect import own_metrics
from crossfoot.checks.inspect.own_metrics import ACCURACY, OWN_RULE
from crossfoot.checks.inspect.reducers import Reduced
from crossfoot.engine.evidence import FrameRow
from crossfoot.schemas.inspect.header import MEANS, OWN, STANDARD_ERRORS, MetricRule
from crossfoot.schemas.inspect.reader import LogScan
from crossfoot.schemas.inspect.scores import WHOLE
from crossfoot.schemas.values import as_number

SCORED_ON_ERROR = (
    "Before 0.3.248, Inspect left the scores of failed samples out of its metrics. Upgrade it, "
    "and run or score the evaluation again."
)
_SCALED_BY_VITALS = (
    "The R package vitals divides by the best grade in the run, which is wrong if no answer is "
    "fully correct. Publish the recomputed score."
)
_OWN_REDUCER = "its reducer is the task's own, and its values are not logged"


@dataclass
class Stated:
    """A metric, with what it is made from."""

    row: FrameRow  # of `results`
    metric: Metric
    key: str | None = None  # of the scores that it is made from, if that is known
    values: DataFrame | None = None  # those that its entry in the results counts
    unscored: int = 0
    is_mean: bool = False  # a built-in one
    sees_zeros: bool = False  # it is the task's own, and was given 0 in place of the scores' words
    outside: DataFrame | None = None  # the values beyond 0 to 1, if it is a built-in accuracy
    off_scale: str = ""  # why it is no share, if it is an accuracy
    is_range_checked: bool = False  # that would be a finding

    def change(self, **fields: Any) -> None:
        self.metric = self.metric._replace(**fields)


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
    if len(labels):  # a reduced score has the metadata of the first epoch that was scored
        order = samples.assign(is_lost=~samples.index.isin(scores.dropna(subset="number").index))
        labels = labels.join(order[["is_lost", "epoch"]]).sort_values(["is_lost", "epoch"])
    sources = {
        (scorer, reducer): _Scores(
            scan,
            by_id,
            scores[scores["scorer"] == scorer] if len(samples) else None,
            measures[measures["scorer"] == scorer],
            labels,
        )
        for (scorer, reducer), by_id in reduced.items()
    }
    advice = _SCALED_BY_VITALS if scan.is_vitals else ""
    if scores["edited"].any():
        advice = "Scores were edited, so call `recompute_metrics` and write the log again."
    if scan.predates("0.3.248") and samples.index[samples["failed"]].isin(scores.index).any():
        advice = SCORED_ON_ERROR
    found = {}
    for row in rows(results):
        if None not in (row.scorer, row.name, row.reducer, row.metric):
            with np.errstate(all="ignore"):
                found[row.line] = each = sources[row.scorer, row.reducer].stated(row)
            each.change(explained=is_unsound, advice=advice)
            _judge_scale(scan, each)
    _attach_standard_errors(scan, found)
    return found


@view
def metrics(stated_metrics: dict[int, Stated]) -> list[Metric]:
    return [each.metric for each in stated_metrics.values()]


@dataclass(eq=False)
class _Scores:
    """The scores of one scorer under one reducer, from which it works out their metrics."""

    scan: LogScan
    by_id: DataFrame
    by_epoch: DataFrame | None  # there are none if the log has no samples
    measures: DataFrame
    label_rows: DataFrame

    def __post_init__(self) -> None:
        self._tables, self._candidates = cache(self._make_tables), cache(self._apply_rules)

    @cached_property
    def _labels(self) -> "Labels":
        return {str(k): its for k, its in self.label_rows.groupby("label", observed=True)}

    def stated(self, row: FrameRow) -> Stated:
        rule = self.scan.rules[row.line]
        tried = [self._by_built_in_rule(row, rule, it) for it in self._sources(row.reducer, rule)]
        if not tried:
            return _as_stated(self.scan, row, NO_SAMPLES)
        best = next((each for each in tried if not each.metric.score.is_wrong), tried[0])
        if rule.may_be_own and best.metric.score.recomputed is None:
            self._try_own_rules(best, rule)
        return best

    def _sources(self, reducer: str, rule: MetricRule) -> list[DataFrame]:
        """Lists what a metric may have been made from. With no reducer named, it can be either."""
        by_id, is_logged = self.by_id, self.by_id["in_log"].any()
        if self.by_epoch is None:
            return [by_id] if is_logged else []
        if rule.name != "frequency" and (reducer or is_logged):
            return [by_id[by_id["in_scores"]] if by_id["decided"].any() else by_id]
        is_unreduced = self.scan.is_unreduced or rule.name == "frequency"
        return [self.by_epoch] if is_unreduced else [self.by_epoch, by_id]

    def _by_built_in_rule(self, row: FrameRow, rule: MetricRule, frame: DataFrame) -> Stated:
        scan, keys, is_reduced = self.scan, set(frame["key"].unique()), "decided" in frame
        key = row.name if row.name in keys or row.name != row.scorer else WHOLE
        if rule.name == "aggregate":
            key = str(rule.parameters.get("key"))
            if rule.parameters.get("on_missing") == "zero":
                rule = rule._replace(is_presumed=True)
        if key == WHOLE and keys - {WHOLE}:
            return _as_stated(scan, row, "it is computed from scores that have several values")
        if is_reduced and len(frame) and not (frame["decided"] | frame["in_log"]).any():
            return _as_stated(scan, row, _OWN_REDUCER)
        values = frame[(frame["key"] == key) & frame["number"].notna()]
        found = _as_stated(scan, row)
        score = _recompute(found.metric.score.stated, rule, values, self._labels)
        ids = frame["item"].unique() if is_reduced else frame.drop_duplicates(["item", "epoch"])
        found.key, found.values, found.unscored = key, values, len(ids) - len(values)
        found.is_mean = (rule.inner or rule).name in MEANS and score.recomputed is not None
        is_overall = rule.is_overall and rule.parameters.get("all") != "groups"
        is_plain = found.is_mean and self._is_mean_of_shares(row, values)
        if found.is_mean and scan.is_accuracy(row.line):
            # The mean of an id's epochs can hide values that are out of range.
            each = self.by_epoch if is_plain and self.by_epoch is not None else values
            is_outside = (each["number"] < 0) | (each["number"] > 1)
            found.outside = each[is_outside & (each["key"] == key)]
        if scan.is_vitals and found.is_mean and score.is_wrong:
            score, is_plain = _as_vitals_has_it(score), False
        items = len(values) if is_overall else None
        found.change(score=score, is_share=is_plain and is_overall, items=items)
        return found

    def _is_mean_of_shares(self, row: FrameRow, values: DataFrame) -> bool:
        """Whether the mean of these values is also that of the answers' own, from 0 to 1."""
        is_reduced = self.by_epoch is not None and "decided" in values
        is_converted = is_reduced and not values["decided"].all()
        is_mean = row.reducer in ("", "mean") and not is_converted
        return is_mean and are_shares(values["number"].to_numpy(float))

    def _try_own_rules(self, found: Stated, rule: MetricRule) -> None:
        """Confirms a metric by a one-line rule, or else notes what is suspect about it."""
        row, figure, by_id = found.row, found.metric.score, self.by_id
        key = row.name if row.name != row.scorer else None
        if key is None and (by_id["key"] == row.metric).any():
            key = row.metric  # a metric that is named after a key is not confirmed by another
        stated, column = figure.stated, None
        if rule.is_overall:
            figure, column = own_metrics.confirm(stated, row.metric, self._candidates(key, ()))
        if figure.recomputed is None and len(self.label_rows):  # it may be named after a group
            figure, _ = own_metrics.confirm(stated, row.metric, self._candidates(key, rule.words))
        its = by_id if key is None else by_id[by_id["key"] == key]
        is_zeroed = its["in_log"] & ~its["understood"] & (its["logged"] == 0)
        if stated in (0, 1) and is_zeroed.any() and column is None:
            found.sees_zeros = True
        elif figure.recomputed is not None:
            found.change(score=figure)
            values = by_id[by_id["key"] == column]
            is_whole = values["number"].count() == by_id["item"].nunique()
            if column is not None and is_whole and stated <= 1:
                found.key = column
                found.change(is_share=self._is_mean_of_shares(row, values))
        elif rule.name == OWN and row.line == self.scan.headline and self.label_rows.empty:
            doubt = own_metrics.impossible_share(stated, row.metric, self._tables(key)[0])
            found.change(score=found.metric.score._replace(doubt=doubt))

    def _make_tables(self, key: str | None) -> list[DataFrame]:
        """Lists the numbers by epoch, by id, and from the scores' metadata."""
        frames = [each for each in (self.by_epoch, self.by_id) if each is not None]
        if key is not None:
            return [own_metrics.score_columns(its[its["key"] == key]) for its in frames]
        return [*map(own_metrics.score_columns, frames), own_metrics.measure_columns(self.measures)]

    def _apply_rules(self, key: str | None, groups: tuple[int, ...]) -> own_metrics.RuleValues:
        """Applies the one-line rules to all samples, or to those with one of these labels."""
        tables = [each for each in self._tables(key) if len(each)]
        if groups:
            labels = self.label_rows[self.label_rows["word"].isin(groups)]
            tables = [
                table[table.index.get_level_values("item").isin(members["item"])]
                for _, members in labels.groupby(["label", "word"], observed=True)
                for table in tables
            ]
        return own_metrics.candidates(tables)


def _as_stated(scan: LogScan, row: FrameRow, reason: str = "") -> Stated:
    name = ", ".join(filter(None, [row.metric, row.scorer, row.shown_name, row.reducer]))
    score = Figure(nan if row.value is None else row.value, None, reason)
    return Stated(row, Metric(scan.task, name, score, items=row.scored))


def _as_vitals_has_it(mean: Figure) -> Figure:
    """Allows for vitals, which rounds to four places and mostly gives a percentage."""
    rounded = mean._replace(margin=1e-4)
    percentage = rounded._replace(recomputed=100 * (mean.recomputed or 0))
    return percentage if rounded.is_wrong else rounded


def _judge_scale(scan: LogScan, each: Stated) -> None:
    """Notes why an accuracy is no share. One that a rule confirms may be a percentage.

    Monitors often report ratings as an accuracy, so another scorer's counts only in a table.
    """
    row, name, score = each.row, each.metric.name, each.metric.score
    most = 1 if score.recomputed is None and not scan.is_vitals else 100
    if each.outside is not None:
        each.off_scale = f"{name} is made from values outside 0 to 1." if len(each.outside) else ""
        each.is_range_checked = row.scorer == scan.headline_scorer
    elif score.stated > most and (scan.is_accuracy(row.line) or ACCURACY.search(row.metric)):
        each.off_scale = f"{name} is above {most}."
        each.is_range_checked = row.line == scan.headline
    if not each.is_range_checked:
        each.change(caution=each.off_scale)


def _attach_standard_errors(scan: LogScan, stated: dict[int, Stated]) -> None:
    """Gives an entry's first standard error to its first mean, since it is no score of its own."""
    means: dict[tuple[str, str, str], Stated] = {}
    errors: dict[tuple[str, str, str], int] = {}
    for line, each in stated.items():
        name, entry = scan.rules[line].name, (each.row.scorer, each.row.name, each.row.reducer)
        if name in MEANS:
            means.setdefault(entry, each)
        elif name in STANDARD_ERRORS and line != scan.headline:
            errors.setdefault(entry, line)
    for entry in means.keys() & errors.keys():
        means[entry].change(stderr=stated.pop(errors[entry]).metric.score)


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
    return figure.unless_wrong(OWN_RULE) if rule.may_be_own else figure


def _figure(stated: float, rule: MetricRule, values: DataFrame, labels: Labels) -> Figure:
    if rule.name == "grouped" and rule.inner:
        return _grouped(stated, rule, rule.inner, values, labels)
    if rule.name == "aggregate" and rule.inner:
        return _figure(stated, rule.inner._replace(words=rule.words), values, labels)
    if rule.name == OWN:
        raise NoRule(OWN_RULE)
    numbers, count = values["number"].to_numpy(float), len(values)
    if not count:  # it depends on the release
        return closest(stated, [nan, 0.0])
    clusters = _label(rule, "cluster", values, labels) if "cluster" in rule.parameters else None
    match rule.name:
        case "accuracy" | "mean":
            return Figure(stated, float(numbers.mean()))
        case "var":  # it once divided by n
            return closest(stated, [model.variance(numbers), float(numbers.var())])
        case "std":
            return Figure(stated, sqrt(model.variance(numbers)))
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
    raise NoRule(OWN_RULE)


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
        return model.standard_error(numbers), len(numbers)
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
