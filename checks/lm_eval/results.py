"""The results file agrees with itself, and with the files beside it."""

from crossfoot.checks import Evidence, Offence, Skip, check
from crossfoot.checks.evals.model import Metric
from crossfoot.checks.lm_eval.metrics import Key
from crossfoot.schemas.lm_eval.reader import ResultsScan


@check
def results_consistent(scan: ResultsScan) -> Evidence:
    """What the results file says twice, it says alike.

    Every task is in `results`, `configs`, `n-samples` and `task_hashes`; `groups` repeats
    `results`; and `n-shot` repeats the task's `num_fewshot`.

    Problem: The results file contradicts itself.

    Next: Restore the file that lm-eval wrote. To publish fewer tasks, run only those.
    """
    found = [Offence(problem, sut=scan.model, test=task) for problem, task in scan.contradictions]
    return Evidence(len(scan.tasks) + len(scan.children), found, "tasks and groups")


@check(severity="warning")
def model_named_alike(scan: ResultsScan) -> Evidence:
    """`model_name` is the model that `model_args` names.

    lm-eval takes the one from the other, so a difference means that one was edited.

    Problem: The scores may be another model's.

    Next: Compare `model_name` with `config.model_args` in the results file.
    """
    if scan.is_misnamed is None:
        raise Skip("the file does not name the model twice")
    sentence = f"The results name {scan.model}, and their model_args name another model."
    return Evidence(1, [Offence(sentence, sut=scan.model)] if scan.is_misnamed else [], unit=None)


@check
def samples_files_complete(scan: ResultsScan) -> Evidence:
    """If the run has samples files, it has one for each of its tasks and for no other.

    lm-eval only logs a failure to save samples, and ends as usual.

    Problem: The samples files are not those that the results name.

    Next: Copy all the files with this run's time in their names. If one was never written, run
    that task again.
    """
    if not scan.item_files and not scan.strays:
        raise Skip("the run has no samples files")
    unopened = {each.test for each in scan.damage}
    found = [
        Offence("no samples file", sut=scan.model, test=name)
        for name in scan.tasks
        if name not in scan.item_files and name not in unopened
    ]
    found += [
        Offence("samples, but no results", sut=scan.model, test=name, detail=file)
        for name, file in scan.strays.items()
    ]
    return Evidence(len(scan.tasks) + len(scan.strays), found, "tasks")


@check(severity="warning")
def filters_agree(
    scan: ResultsScan, headlines: dict[str, Key], stated_scores: dict[Key, Metric]
) -> Evidence:
    """A task with no samples scores at least half as much under its first filter as under another.

    A wider gap, of 20 points or more, means that the first filter could not read most answers.
    Where there are samples, `few-unread-answers` counts those answers.

    Problem: The headline's filter reads far fewer answers than another filter does.

    Next: Publish the other filter's score and name it, or ask for the form that the first expects.
    """
    found, examined = [], 0
    for (task, metric, filter), other in stated_scores.items():
        first = headlines.get(task)
        if first and task not in scan.item_files and first[1] == metric and first[2] != filter:
            examined += 1
            low, high = stated_scores[first].score.stated, other.score.stated
            if 0 <= 2 * low < high <= 1 and round(high - low, 9) >= 0.2:
                detail = f"{low:.1%} under {first[2]}, and {high:.1%} under {filter}"
                found.append(Offence("a wide gap", sut=scan.model, test=task, detail=detail))
    return Evidence(examined, found, "pairs of filters")


@check(severity="note")
def replies_not_cached(scan: ResultsScan) -> Evidence:
    """The run was made without `--use_cache`.

    The keys of that cache leave out the model, and the results do not say which replies it gave.

    Problem: Replies may have come from a cache.

    Next: Give each model and checkpoint a cache of its own.
    """
    sentence = "The run used `--use_cache`, which gives any model the replies that it holds."
    return Evidence(1, [Offence(sentence, sut=scan.model)] if scan.uses_cache else [], unit=None)
