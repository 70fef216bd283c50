"""Each group's scores follow from its tasks'."""

from pandas import DataFrame

from crossfoot.checks import Evidence, Offence, check, rows, view
from crossfoot.checks.evals.model import Metric
from crossfoot.checks.evals.scores import compare
from crossfoot.checks.lm_eval.metrics import Key, Leaves, Size
from crossfoot.schemas.lm_eval.reader import ResultsScan

_GAP = "leaves tasks out"
LeftOut = dict[tuple[str, str], list[str]]  # tasks, by a group and the name of its score


@check
def group_scores_follow(scan: ResultsScan, metrics: list[Metric]) -> Evidence:
    """Each group's score is the mean of its tasks' scores, weighted by size or not.

    The file does not say which of the two applies, so either is accepted.

    Problem: A group's score does not follow from its tasks.

    Next: Restore the results file that lm-eval wrote.
    """
    stated = [(each, each.name, each.score) for each in metrics if each.is_group]
    return compare(scan, stated, "group scores")


@check
def group_counts_follow(
    scan: ResultsScan,
    sizes: dict[str, Size],
    leaves: Leaves,
    stated_scores: dict[Key, Metric],
    results: DataFrame,
) -> Evidence:
    """Each group counts the documents of its tasks.

    Its `sample_len` covers them all, and its `sample_count` those that have the metric.

    Problem: A group's count does not add up.

    Next: Restore the results file that lm-eval wrote.
    """
    counts = [
        (group, "sample_len", stated, sum(n * (sizes[t].weight or 0) for t, n in tasks.items()))
        for group, tasks in leaves.items()
        if group in sizes and (stated := sizes[group].sample_len) is not None
    ]
    counts += [
        (row.test, "sample_count", row.sample_count, metric.items)
        for row in rows(results[results["sample_count"].notna()])
        if (metric := stated_scores.get((row.test, row.metric, row.filter))) and metric.items
    ]
    found = [
        Offence(
            f"wrong {name}",
            sut=scan.model,
            test=group,
            detail=f"{name} is {stated:,} but should be {due:,}",
            follows=("counts-follow", "results-consistent"),
        )
        for group, name, stated, due in counts
        if stated != due
    ]
    return Evidence(len(counts), found, "group counts")


@view
def left_out(leaves: Leaves, stated_scores: dict[Key, Metric]) -> LeftOut:
    """Lists, for each score of a group, the tasks that lack its metric under its filter."""
    return {
        (group, score.name): [it for it in leaves[group] if (it, *key) not in stated_scores]
        for (group, *key), score in stated_scores.items()
        if group in leaves
    }


@check(severity="warning")
def groups_cover_tasks(scan: ResultsScan, leaves: Leaves, left_out: LeftOut) -> Evidence:
    """Each task of a group counts in one of the group's scores.

    lm-eval leaves out a task that lacks the group's metric, and the results do not show it.

    Problem: A group's scores leave out some of its tasks.

    Next: Give those tasks the group's metric and filter, or say which tasks the score covers.
    """
    in_none: dict[str, set[str]] = {}
    for (group, _), left in left_out.items():
        in_none[group] = in_none.get(group, set(left)).intersection(left)
    lost = {key: [it for it in left if it in in_none[key[0]]] for key, left in left_out.items()}
    return _gaps(scan, leaves, lost)


@check(severity="note")
def group_metrics_alike(scan: ResultsScan, leaves: Leaves, left_out: LeftOut) -> Evidence:
    """Each score of a group covers all the group's tasks.

    A group whose tasks have different metrics has a score for each, over the tasks that have it.

    Problem: A group's score covers only the tasks that have its metric.

    Next: If you publish that score, say which tasks it covers.
    """
    return _gaps(scan, leaves, left_out, "groups-cover-tasks")


@check(severity="note")
def tasks_counted_once(scan: ResultsScan, leaves: Leaves) -> Evidence:
    """No task is in two subgroups of one group.

    New versions of lm-eval count such a task twice in the group's score.

    Problem: A task is in its group more than once.

    Next: If that is not meant, take the task out of one of the subgroups.
    """
    found = [
        Offence("holds a task twice", sut=scan.model, test=group, detail=task)
        for group, members in leaves.items()
        for task, times in members.most_common(1)
        if times > 1
    ]
    return Evidence(len(leaves), found, "groups")


def _gaps(scan: ResultsScan, leaves: Leaves, lost: LeftOut, *follows: str) -> Evidence:
    found = []
    for (group, metric), left in lost.items():
        if left:
            share = f"{len(left):,} of {len(leaves[group]):,} tasks"
            detail = f"{metric} leaves out {share}, such as {left[0]}"
            found.append(Offence(_GAP, sut=scan.model, test=group, detail=detail, follows=follows))
    return Evidence(len(lost), found, "group scores")
