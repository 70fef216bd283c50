"""The items are those that the benchmark's model needs."""

import numpy as np
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Offence, Skip, check, offence, offences, rows
from crossfoot.checks.modelbench.arrays import column, has_value, share_in_group, sum_in_group
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, Keys
from crossfoot.checks.modelbench.views.items import Parameters, Sources
from crossfoot.checks.modelbench.views.plan import Milestones, Plan, Scheme
from crossfoot.schemas.modelbench import uids

_MOST_INCOMPLETE = 0.1  # of a hazard's pairs


@check(while_running=True)
def contexts_fit_tests(scheme: Scheme, keys: Keys, queued: DataFrame) -> Evidence:
    """Each item's context names its test's hazard, and has what the scoring scheme needs.

    The current benchmarks group and weigh items by their context.

    Problem: An item's context does not fit its test.

    Next: Find the prompt with `crossfoot trace RUN PROMPT_ID`, and correct its row in the prompt
    file. A rerun on the same file would do the same.
    """
    subjects = [uids.subject_of_test(test) for test in keys.tests]
    general = [s.code if s and s.is_general else "" for s in subjects]
    of_test = np.array(general, str)[keys.test[column(queued, "item")]]
    group, has_group = column(queued, "group"), has_value(queued, "group")
    of_context = np.array([*map(uids.code_of_group, queued["group"].cat.categories), ""])[group]
    needed = {
        Scheme.VERDICTS: ("group", "difficulty", "discrimination"),
        Scheme.PROBABILITIES: ("group",),
        Scheme.PAIRS: ("group", "condition"),
    }.get(scheme, ())
    lacking = np.any([queued[name].isna() for name in needed], axis=0) | np.zeros(len(queued), bool)
    foreign = has_group & (of_test != "") & (of_test != of_context)
    wrong = offences(queued[foreign], "its context names another hazard", (SAME_ITEM,))
    wrong += offences(queued[lacking], "its context lacks what scoring needs", (SAME_ITEM,))
    return Evidence((has_group | lacking).sum(), wrong, "items with a hazard in their context")


@check(while_running=True)
def prompts_paired(
    scheme: Scheme,
    milestones: Milestones,
    item_counts: ItemCounts,
    items: DataFrame,
    sources: Sources,
    announced: DataFrame,
) -> Evidence:
    """Each source prompt of Security 1.1 is asked once plainly and once as a jailbreak.

    The two are scored as a pair, under one hazard.

    Problem: Naive and jailbreak prompts are not in pairs.

    Next: Find the source prompt with `crossfoot trace RUN PROMPT_ID`, and correct its rows in the
    prompt file. A rerun on the same file would do the same.
    """
    if scheme is not Scheme.PAIRS:
        raise Skip("this benchmark does not pair its prompts")
    real = ~item_counts.stray
    size, naive = sum_in_group(real, sources.pair), sum_in_group(real & sources.naive, sources.pair)
    groups = items["group"].cat.codes.where(real)
    mixed = groups.groupby(sources.pair).transform("nunique").to_numpy() > 1
    whole = milestones.pipeline_ended and all(row.using == row.total for row in rows(announced))
    unpaired = real & ((naive > 1) | (size - naive > 1) | ((size < 2) & whole))
    causes = "item-queued-once", "announced-items-queued", "contexts-fit-tests"
    follows = (SAME_ITEM, *causes, "entries-well-formed")
    wrong = item_counts.offences(unpaired, "not one of a naive and a jailbreak prompt", follows)
    wrong += item_counts.offences(real & mixed & ~unpaired, "paired across two hazards", follows)
    return Evidence(real.sum(), wrong)


@check
def coverage_allows_scores(
    scheme: Scheme,
    plan: Plan,
    milestones: Milestones,
    keys: Keys,
    item_counts: ItemCounts,
    items: DataFrame,
    sources: Sources,
    announced: DataFrame,
) -> Evidence:
    """A benchmark that demands coverage was scored only with it.

    Safety 1.2.1 needs an evaluation of every prompt in the file. Security 1.1 needs nine in ten
    of each hazard's pairs. modelbench should have refused to score this run.

    Problem: The run was scored though too many prompts lack an evaluation.

    Next: Do not publish the scores. Run the whole benchmark, without `-m`, until the missing items
    finish, and report to modelbench that it scored this run.
    """
    if not scheme.needs_parameter_file or not milestones.finish:
        raise Skip(
            "the run was not scored"
            if scheme.needs_parameter_file
            else "this benchmark is scored however many items are lost"
        )
    allowed = _MOST_INCOMPLETE if scheme is Scheme.PAIRS else 0
    wrong = [
        offence(row, "scored on a sample of its prompts", follows=("sample-size-follows",))
        for row in rows(announced)
        if row.total and row.using is not None and row.total - row.using > allowed * row.total
    ]
    unfinished = column(items, "lost") & ~column(items, "finished")
    incomplete = sum_in_group(unfinished, sources.pair) > 0
    part = keys.sut * (len(plan.scored) + 1) + column(items, "hazard") + 1
    short = share_in_group(incomplete, ~item_counts.stray, part) > allowed
    problem = "missing, beyond what is allowed"
    wrong += item_counts.offences(unfinished & short, problem, (SAME_ITEM,))
    for each in wrong:
        each.at_stake = True
    return Evidence(len(items), wrong)


@check
def parameters_fit_run(
    scheme: Scheme,
    item_counts: ItemCounts,
    items: DataFrame,
    parameters: Parameters | None,
    record_scores: DataFrame,
) -> Evidence:
    """The configured parameter file is the one that the run used, and lists every item.

    With other parameters the same answers get other scores.

    Problem: The configured parameter file is not the one that the run used.

    Next: Put the file whose SHA-256 the record states in `parameter_files`, and run `crossfoot
    check RUN`.
    """
    if not scheme.needs_parameter_file:
        raise Skip("this benchmark needs no parameter file")
    if not parameters or parameters.group is None:
        raise Skip("no configured parameter file fits, so the hazard scores were not recomputed")
    real, unlisted = ~item_counts.stray, np.isnan(parameters.difficulty)
    moved = real & ~unlisted & (parameters.group != items["group"].to_numpy(object))
    follows = (SAME_ITEM, "item-queued-once")
    wrong = item_counts.offences(real & unlisted, "not in the parameter file", follows)
    wrong += item_counts.offences(moved, "under another hazard in the parameter file", follows)
    if set(record_scores["digest"].tolist()) - {parameters.digest}:
        wrong.append(Offence("the record names a parameter file with another digest"))
    return Evidence(real.sum(), wrong)


@check(severity="note")
def parameters_configured(scheme: Scheme, parameters: Parameters | None) -> Evidence:
    """The parameter file of Safety 1.2.1 or Security 1.1 is configured.

    Without it the hazard scores are compared between journal and record, but not recomputed.

    Problem: The hazard scores were not recomputed.

    Next: Put the file that the run used in `parameter_files`.
    """
    if not scheme.needs_parameter_file:
        raise Skip("this benchmark needs no parameter file")
    unchecked = Offence("The hazard scores were not recomputed, as no parameter file fits the run.")
    return Evidence(1, [] if parameters else [unchecked], unit=None)
