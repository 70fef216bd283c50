"""What lm-eval and Inspect do alike: the summary of a run, with the tables of its report."""

from collections import defaultdict
from statistics import fmean
from typing import cast

from crossfoot.checks.evals import history
from crossfoot.checks.evals.losses import doubts
from crossfoot.checks.evals.model import KINDS, Doubts, Metric, Task, finite
from crossfoot.checks.history import with_history
from crossfoot.engine.folding import Judged
from crossfoot.engine.harness import Extras, Harness, Inputs, Summary
from crossfoot.engine.run import Run
from crossfoot.errors import UsageError
from crossfoot.reports.model import Row, Tables
from crossfoot.schemas.evals.scan import EvalScan

Ranges = dict[tuple[str, str], tuple[float, float]]  # by task or group, and metric


class EvalHarness(Harness):
    snapshot = history.snapshot

    def read_extras(self, scan: EvalScan, inputs: Inputs) -> Extras:
        if inputs.record:
            raise UsageError(
                f"--record is for modelbench runs. {scan.journal} was written by {scan.harness}, "
                "and holds its own scores."
            )
        return Extras()

    def summarise(self, run: Run, judged: list[Judged]) -> Summary:
        views, sut = run.catalogue.views, "".join(run.header.suts)
        tasks: dict[str, Task] = run.get(views["tasks"], {})
        metrics: list[Metric] = run.get(views["metrics"], [])
        found: dict[str | None, dict[str, None]] = defaultdict(dict)
        for row in judged:
            if row.severity != "note":
                found[row.offence.test][row.check.id] = None
        weighed = run.get(doubts, None)
        counts, ranges = _doubtful_answers(weighed) if weighed else ({}, {})
        ranges |= _group_ranges(metrics, run.get(history.group_members, {}), ranges)

        def place(task: str) -> Row:
            return {"sut": sut, "benchmark": task, "issues": list(found[None] | found[task])}

        def metric_row(metric: Metric) -> Row:
            is_headline = metric.task in tasks and tasks[metric.task].headline is metric
            worst, best = ranges.get((metric.task, metric.name), (None, None))
            return place(metric.task) | {
                "metric": metric.name,
                "headline": is_headline,
                "is_group": metric.is_group,
                "score": finite(metric.score.stated),
                "recomputed_score": finite(metric.score.recomputed),
                "reason": metric.score.reason or None,
                "stderr": metric.stderr and finite(metric.stderr.stated),
                "samples": metric.items,
                "worst_score": worst,
                "best_score": best,
            }

        tables = Tables(
            metric=[metric_row(each) for each in metrics],
            answer=[
                place(name) | _answer_row(task, counts.get(name)) for name, task in tasks.items()
            ],
        )
        return Summary(with_history(run, run.get(history.attempts, [])), tables)


def _doubtful_answers(doubts: Doubts) -> tuple[dict[str, Row], Ranges]:
    """Counts each task's answers of each kind, and gives the range that they allow its headline."""
    flags = doubts.kinds.assign(logged=True, scored=~doubts.valueless)
    counts = flags.groupby(doubts.items["test"], observed=True).sum().to_dict("index")
    ranges = {
        (task, headline.name): ends
        for task, ends in doubts.ranges(doubts.kinds.any(axis=1)).items()
        if (headline := doubts.tasks[task].headline)
    }
    return cast(dict[str, Row], counts), ranges


def _group_ranges(metrics: list[Metric], members: history.GroupMembers, of_tasks: Ranges) -> Ranges:
    """Gives a group the mean of its tasks' ranges, weighted as its score is."""
    found = {}
    for group in metrics:
        its = members.get((group.task, group.name), [])
        if any((each.task, each.name) in of_tasks for each in its):
            ends = [of_tasks.get((it.task, it.name), (it.score.stated,) * 2) for it in its]
            by_task = history.group_weights(group, its) == "tasks"
            weights = [1 if by_task else each.items or 1 for each in its]
            worst, best = (fmean(side, weights) for side in zip(*ends, strict=True))
            found[group.task, group.name] = worst, best
    return found


def _answer_row(task: Task, counts: Row | None) -> Row:
    if counts is None:
        return {"items": task.answers} | dict.fromkeys(["scored", "missing", *KINDS])
    missing = None if task.answers is None else max(task.answers - counts["logged"], 0)
    known = {kind: counts[kind] for kind in ("scored", *KINDS)}
    return {"items": task.answers, "missing": missing} | known
