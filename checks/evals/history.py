"""The run's replies are its model's own. What is kept for later comparisons is made here too."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from math import isclose, isfinite
from statistics import fmean
from typing import Literal

import numpy as np
from pandas import DataFrame

from crossfoot.checks import Evidence, Offence, Skip, check, view
from crossfoot.checks.evals.model import Doubts, Metric, Task, finite
from crossfoot.checks.history import UNLISTED
from crossfoot.engine.harness import Header
from crossfoot.errors import CrossfootError
from crossfoot.history.changes import Z_95
from crossfoot.history.past import History
from crossfoot.history.snapshot import ITEM, Performance, Snapshot, StatedScore
from crossfoot.reports.comparison import is_same_model
from crossfoot.reports.model import Attempt, MetricValue
from crossfoot.schemas.evals.scan import EvalScan
from crossfoot.schemas.values import fingerprint

GroupMembers = dict[tuple[str, str], list[Metric]]  # by group and metric


@view
def group_members(tasks: dict[str, Task], metrics: list[Metric]) -> GroupMembers:
    """Lists the tasks' scores that each score of a group is made from."""
    members = defaultdict(list)
    for metric in metrics:
        for group in tasks[metric.task].groups if metric.task in tasks else ():
            members[group, metric.name].append(metric)
    return dict(members)


@view
def attempts(
    header: Header, tasks: dict[str, Task], metrics: list[Metric], group_members: GroupMembers
) -> list[Attempt]:
    """Makes the model's attempt at each task, with every score of the task and of its groups."""
    headlines = {(each.name, each.headline.name) for each in tasks.values() if each.headline}
    stated = defaultdict(list)
    for each in sorted(metrics, key=lambda it: (it.task, it.name) not in headlines):
        if isfinite(each.score.stated):
            stderr = finite(each.stderr.stated) if each.stderr else None
            weights = group_weights(each, group_members.get((each.task, each.name), []))
            figures = float(each.score.stated), stderr, weights, each.caution or None
            stated[each.task].append(MetricValue(each.task, each.name, *figures))
    model = "".join(header.suts)
    return [
        _attempt(model, task, [it for name in (task.name, *task.groups) for it in stated[name]])
        for task in tasks.values()
    ]


def group_weights(group: Metric, members: Sequence[Metric]) -> Literal["items", "tasks"] | None:
    """Says what a group's score is the mean over, which its results do not record."""
    scores, sizes = [it.score.stated for it in members], [it.items or 0 for it in members]
    if not members or not all(map(isfinite, scores)):
        return None
    if all(sizes) and isclose(fmean(scores, sizes), group.score.stated, abs_tol=1e-9):
        # If the tasks score alike, either mean fits, and that says nothing of the rule.
        is_telling = len(set(sizes)) == 1 or not isclose(fmean(scores), group.score.stated)
        return "items" if is_telling else None
    return "tasks" if isclose(fmean(scores), group.score.stated, abs_tol=1e-9) else None


def _attempt(model: str, task: Task, metrics: list[MetricValue]) -> Attempt:
    headline = task.headline
    score = finite(headline.score.stated) if headline else None
    stderr = finite(headline.stderr.stated) if headline and headline.stderr else None
    lower = upper = None
    if headline and score is not None and stderr is not None:
        lower, upper = score - Z_95 * stderr, score + Z_95 * stderr
        if headline.is_share:
            lower, upper = max(lower, 0.0), min(upper, 1.0)
    return Attempt(
        sut=model,
        benchmark=task.name,
        sampled=task.sampled,
        score=score,
        metric=headline.name if headline else None,
        items=headline.items if headline else None,
        lower=lower,
        upper=upper,
        parts=list(task.groups),
        settings=list(task.settings),
        predictions_only=task.predictions_only,
        metrics=metrics,
    )


@view
def snapshot(
    scan: EvalScan, tasks: dict[str, Task], by_item: DataFrame, doubts: Doubts
) -> Snapshot:
    """Packs each item with a hash of its replies, and its value if the headline is a share."""
    codes = {name: code for code, name in enumerate(tasks)}
    shares = [name for name, task in tasks.items() if task.headline and task.headline.is_share]
    packed = np.zeros(len(scan.keys), ITEM)
    packed["number"] = np.arange(len(packed))
    packed["prompt"] = [fingerprint(f"{task} {id}") for _, task, id in scan.keys]
    packed["part"] = [codes[task] for _, task, _ in scan.keys]
    packed["answer"][by_item.index] = by_item["reply_hash"]
    packed["chars"][by_item.index] = by_item["reply_chars"]
    packed["value"] = np.nan
    packed["value"][by_item.index] = by_item["value"].where(by_item["test"].isin(shares))
    lost_items = doubts.items["item"][doubts.valueless].unique()
    failed = Counter(scan.keys[each][1] for each in lost_items)
    scores = {
        name: StatedScore(name, None, name, [codes[name]], score, failed=failed[name])
        for name, task in tasks.items()
        if task.headline and (score := finite(task.headline.score.stated)) is not None
    }
    performance = Performance(scores, packed.tobytes(), failed.total())
    return Snapshot(scan.run_id or scan.journal, {scan.model: performance})


@check(severity="warning")
def answers_not_shared(
    started: datetime,
    history: History,
    attempts: list[Attempt],
    reply_digests: dict[tuple[str, str], str],
) -> Evidence:
    """A task's replies or log-likelihoods are not, throughout, those of an earlier model.

    One model's score would be published under another's name. Two good models can share short
    right answers, so a task counts only if it has enough sentences, log-likelihoods or mistakes.

    Problem: This model has the same replies as another.

    Next: If the two runs shared a cache, as with one `--use_cache` path, give each model its own
    and run this one again. Otherwise check that they do not point at the same model.
    """
    if not reply_digests:
        raise Skip("no task has replies that could tell two models apart")
    found = []
    for attempt in attempts:
        digest = reply_digests.get((attempt.sut, attempt.benchmark))
        try:
            first = history.first_with_replies(digest, started) if digest else None
        except CrossfootError:
            raise Skip(UNLISTED) from None
        if first and not is_same_model(attempt, first.attempt):
            other = "another checkpoint" if first.attempt.sut == attempt.sut else first.attempt.sut
            problem = (
                f"every reply or log-likelihood is the same as {other} gave in {first.run_name}"
            )
            found.append(Offence(problem, sut=attempt.sut, test=attempt.benchmark))
    return Evidence(len(reply_digests), found, "tasks")
