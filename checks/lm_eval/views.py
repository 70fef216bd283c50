"""Gives the checks that lm-eval shares with Inspect the run's tasks and their answers."""

from collections import defaultdict
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas import DataFrame
from pandas.api.typing import SeriesGroupBy

from crossfoot.checks import view
from crossfoot.checks.evals import responses
from crossfoot.checks.evals.model import Flags, Metric, Task, name_items, phrase_where
from crossfoot.checks.lm_eval.metrics import Key, Leaves, Size
from crossfoot.engine.harness import Header
from crossfoot.policy import Policy
from crossfoot.schemas.lm_eval import replies
from crossfoot.schemas.lm_eval.reader import ResultsScan
from crossfoot.schemas.lm_eval.results import NO_FILTER
from crossfoot.schemas.lm_eval.scoring import NAMESAKE

Phrases: TypeAlias = "pd.Series[Any]"  # a categorical that is null where no phrase applies

TROUBLES = {
    replies.NOT_A_NUMBER: "scored on a log-likelihood of NaN",
    replies.BLANK: "blank",
    replies.INVALID: "the filter found no answer",
    replies.FALLBACK: responses.GIVEN_FALLBACK,
    replies.TIE: "all options have the same log-likelihood",
    replies.ROUNDED_TIE: "all options are tied by rounding",
}

_NO_SAMPLES = {True: "logged, but not beside the results", False: "no samples were logged"}
_MOST_OPTIONS = 10  # a task that writes its answers has options if it has no more targets than this
_ITEMS_PER_OPTION = 5  # and this many items for each


@view
def header(scan: ResultsScan) -> Header:
    """Names the run. It has finished if it has results, since lm-eval writes nothing before."""
    suts = [scan.model] if scan.tasks else []
    return Header(scan.run_id, scan.started, bool(scan.tasks), list(scan.tasks), suts)


@view
def headlines(scan: ResultsScan, stated_scores: dict[Key, Metric]) -> dict[str, Key]:
    """Picks each task's first metric, under its first filter."""
    keys = ((name, *task.headline) for name, task in scan.tasks.items() if task.headline)
    return {key[0]: key for key in keys if key in stated_scores}


@view
def tasks(
    scan: ResultsScan,
    sizes: dict[str, Size],
    leaves: Leaves,
    headlines: dict[str, Key],
    stated_scores: dict[Key, Metric],
    on_trust: dict[str, str],
) -> dict[str, Task]:
    groups = defaultdict(list)
    for group, members in leaves.items():
        for name in members:
            groups[name].append(group)
    found = {}
    for name, facts in scan.tasks.items():
        has_score = name in headlines and not facts.predictions_only
        normalised = stated_scores.get((name, "acc_norm", NO_FILTER))
        found[name] = Task(
            name,
            stated_scores[headlines[name]] if has_score else None,
            chosen=sizes[name].chosen,
            available=sizes[name].original,
            answers=sizes[name].chosen,
            no_samples="" if scan.item_files else _NO_SAMPLES[facts.was_logged],
            samples_left_behind=facts.was_logged,
            has_stop_sequences=facts.has_stop_sequences,
            groups=groups[name],
            settings=facts.settings,
            predictions_only=facts.predictions_only,
            on_trust="" if facts.predictions_only else on_trust.get(name, ""),
            normalised=normalised.score.stated if normalised else None,
        )
    return found


@view
def on_trust(samples: DataFrame, values: DataFrame) -> dict[str, str]:
    """Says for each task which of its values and filtered answers were not derived again."""
    if not (values["follows"].hasnans or samples["filter_follows"].hasnans):
        return {}
    said = defaultdict(list)
    flags = values.assign(unknown=values["follows"].isna(), guessed=values["rule"] == NAMESAKE)
    by_metric = flags.groupby(["test", "metric"], observed=True)
    counts = by_metric[["unknown", "guessed"]].sum().assign(total=by_metric.size())
    for (task, metric), unknown, guessed, total in counts[counts["unknown"] > 0].itertuples():
        share = "all" if guessed or unknown == total else f"{unknown:,} of"
        said[task].append(f"{share} {total:,} values of {metric}")
    unfiltered = samples["test"][samples["filter_follows"].isna()].value_counts()
    for task, count in unfiltered[unfiltered > 0].items():
        said[task].append(f"{count:,} filtered answers")
    return {
        task: ", ".join([*its[:3], "and more"] if its[3:] else its) for task, its in said.items()
    }


@view
def answers(scan: ResultsScan, tasks: dict[str, Task], samples: DataFrame) -> DataFrame:
    """Gives each document's row under its task's first filter, with what its task adds.

    `choices` counts the options of a written answer, which are its task's targets if those recur.
    `misscored` has a phrase if a reply scored 0 for its form, although no filter says so.
    """
    found = samples[samples["is_first_filter"] & ~samples["is_repeat"]]
    sampled = [each.name for each in tasks.values() if each.sampled]
    built_in = [name for name, task in scan.tasks.items() if not task.has_own_scorer]
    found = found.assign(
        is_sampled=found["test"].isin(sampled),
        is_built_in=found["test"].isin(built_in),
        choices=_written_choices(found),
    )
    return found.assign(misscored=_misscored(scan, found))


def _written_choices(answers: DataFrame) -> Any:
    is_written = ~answers["is_likelihood"] & (answers["target_hash"] > 0)
    if not is_written.any():
        return 0
    targets = _by_task(answers, answers["target_hash"].where(is_written))
    count, size = targets.transform("nunique"), targets.transform("count")
    return count.where(count.between(2, _MOST_OPTIONS) & (count * _ITEMS_PER_OPTION <= size), 0)


def _misscored(scan: ResultsScan, answers: DataFrame) -> Phrases:
    """Gives the phrases. A reply that comes to a wrong answer in another form has none."""
    is_wrong = (answers["value"] == 0) & answers["trouble"].isna() & ~answers["is_likelihood"]
    is_wrong &= answers["test"].isin([name for name, it in scan.tasks.items() if it.zero_is_wrong])
    if not is_wrong.any():
        return _phrases((is_wrong, responses.NO_OPTION))
    is_right, states_target = answers["value"] > 0, answers["states_target"] & is_wrong
    ending, form = answers["ending"], answers["form"]
    is_long, is_stopped = ending == replies.AT_LIMIT, ending == replies.AT_STOP
    lacks_form, has_no_answer = form.notna(), form == replies.NO_ANSWER
    right, wrong, long_and_right, long_and_wrong, stating = (
        _by_task(answers, flags).transform("sum")
        for flags in (is_right, is_wrong, is_long & is_right, is_long & is_wrong, states_target)
    )
    # A base model may run on after every answer, right or wrong.
    length_decides = 2 * long_and_right * wrong <= long_and_wrong * right
    is_no_option = answers["is_wordy"] & answers["is_built_in"] & (answers["choices"] > 0)
    if is_no_option.any():
        is_no_option &= ~_is_readable(answers, is_right)
    found = _phrases(
        (form == replies.BOXED, responses.STATES_TARGET),
        (is_long & (length_decides | lacks_form), responses.AT_TOKEN_LIMIT),
        (has_no_answer & is_stopped, responses.AT_STOP_SEQUENCE),
        (has_no_answer | (lacks_form & states_target), responses.LACKS_FORM),
        (states_target & (2 * right < stating), responses.STATES_TARGET),
        (is_no_option & is_stopped, responses.AT_STOP_SEQUENCE),
        (is_no_option, responses.NO_OPTION),
    )
    return found.where(is_wrong)


@view
def items(
    scan: ResultsScan, policy: Policy, headlines: dict[str, Key], answers: DataFrame
) -> DataFrame:
    """Describes each document's answer under its task's first filter."""
    dropping_nan = [t for t, key in headlines.items() if scan.aggregations[key].name == "nanmean"]
    is_dropped = answers["value"].isna() & answers["test"].isin(dropping_nan)
    matching = [task for task, key in headlines.items() if key[1] == "exact_match"]
    options = answers["options"] + answers["choices"].where(answers["test"].isin(matching), 0)
    trouble, ending = answers["trouble"], answers["ending"]
    unparsed = _unparsed(answers, policy)
    cut_off = _phrases(
        (ending == replies.THINKING, responses.IN_THOUGHT),
        ((ending == replies.AT_LIMIT) & unparsed.notna(), responses.AT_TOKEN_LIMIT),
    )
    hashes = ["reply_hash", "reply_chars", "is_likelihood", "answer_hash", "target_hash"]
    return name_items(scan, answers[["item", "test", "value", *hashes]]).assign(
        failed=phrase_where(trouble == replies.NOT_A_NUMBER, TROUBLES[replies.NOT_A_NUMBER]),
        unscored=phrase_where(_lacks_a_metric(scan, answers) | is_dropped, "left out of a score"),
        blank=phrase_where(trouble == replies.BLANK, TROUBLES[replies.BLANK]),
        unparsed=unparsed,
        cut_off=cut_off,
        limited=phrase_where(np.zeros(len(answers)), ""),
        chance=1 / options.where(options > 1),
    )


def are_many(rows: DataFrame, flags: Flags, policy: Policy, share: float | None = None) -> Flags:
    """Keeps the flags of each task that has `fewest_items` and a share, or else `unread_share`."""
    if not flags.any():
        return flags
    by_task, limits = _by_task(rows, flags), policy.thresholds
    least = limits.unread_share if share is None else share
    count, size = by_task.transform("sum"), by_task.transform("size")
    return flags & (count / size >= least) & (count >= limits.fewest_items)


def _by_task(rows: DataFrame, column: "pd.Series[Any]") -> "SeriesGroupBy[Any, Any]":
    return column.groupby(rows["test"].array, observed=True)


def _is_readable(answers: DataFrame, is_right: Flags) -> np.ndarray:
    """Marks the answers that are a target of their task, or that it has scored as right."""
    tasks = answers["test"].tolist()
    given = list(zip(tasks, answers["answer_hash"], strict=True))
    readable = {*zip(tasks, answers["target_hash"], strict=True), *compress(given, is_right)}
    return np.array([each in readable for each in given])


def _unparsed(answers: DataFrame, policy: Policy) -> Phrases:
    """Phrases the answers that a filter could not read, and the misscored ones if they are many."""
    limits, ending, misscored = policy.thresholds, answers["ending"], answers["misscored"]
    is_marked = answers["trouble"].isin([replies.INVALID, replies.FALLBACK])
    is_lost = misscored.notna()
    if not (is_marked | is_lost).any():
        return misscored
    # A reply that states the target is a sure loss. Only some of the others would have been right.
    sure = are_many(answers, is_lost & answers["states_target"], policy, limits.unscorable_share)
    many = _by_task(answers, sure | are_many(answers, is_lost, policy, 2 * limits.unscorable_share))
    is_small_sample = answers["is_sampled"] & (many.transform("size") < limits.same_answer_items)
    is_counted = many.transform("any") & ~is_small_sample
    return _phrases(
        (is_marked & (ending == replies.AT_LIMIT), responses.AT_TOKEN_LIMIT),
        (is_marked & (ending == replies.THINKING), responses.IN_THOUGHT),
        (answers["trouble"] == replies.FALLBACK, TROUBLES[replies.FALLBACK]),
        (is_marked & (ending == replies.AT_STOP), responses.AT_STOP_SEQUENCE),
        (is_marked, TROUBLES[replies.INVALID]),
        *((is_counted & (misscored == phrase), phrase) for phrase in misscored.cat.categories),
    )


def _phrases(*cases: tuple[Flags, str]) -> Phrases:
    """Gives each row the phrase of the first case that applies to it."""
    phrases = list(dict.fromkeys(phrase for _, phrase in cases))
    codes = np.select([applies for applies, _ in cases], [phrases.index(p) for _, p in cases], -1)
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(phrases)), cases[0][0].index)


def _lacks_a_metric(scan: ResultsScan, samples: DataFrame) -> Flags:
    """Marks the rows with fewer metrics than another. One with other metrics is of another kind."""
    lacking = pd.Series(False, samples.index)
    for name, task in scan.tasks.items():
        sets = [] if task.predictions_only else [set(each) for each in task.metric_sets]
        if codes := [at for at, own in enumerate(sets) if not own or any(own < s for s in sets)]:
            lacking |= (samples["test"] == name) & samples["metric_set"].isin(codes)
    return lacking
