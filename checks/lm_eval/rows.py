"""Each row's values follow from its replies."""

import numpy as np
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Offence, Skip, check, offences
from crossfoot.checks.evals.model import Doubts
from crossfoot.checks.evals.responses import STATES_TARGET
from crossfoot.checks.lm_eval.metrics import Key, is_false
from crossfoot.checks.lm_eval.views import TROUBLES, are_many
from crossfoot.policy import Policy
from crossfoot.schemas.lm_eval.reader import ResultsScan
from crossfoot.schemas.lm_eval.replies import FALLBACK, INVALID, ROUNDED_TIE, TIE
from crossfoot.schemas.lm_eval.scoring import CERTAIN, USUAL


@check
def filters_follow(samples: DataFrame) -> Evidence:
    """Each filtered answer is what the task's built-in filters make of the raw reply.

    The answer is what gets scored, so it must be the model's.

    Problem: An answer does not follow from the model's reply.

    Next: Compare the two with `crossfoot trace RUN PROMPT_ID --show-text`, and restore the samples
    file that lm-eval wrote.
    """
    unknown = "the tasks filter with code of their own"
    return _not_following(samples, "filter_follows", "filter", "rows", unknown)


@check
def values_follow(values: DataFrame) -> Evidence:
    """Each row's value follows from its answer and its target, where the rule is certain.

    It is for the built-in metrics, DROP, TruthfulQA MC2 and IFEval's values of a whole prompt. No
    hash covers replies or values, so only this shows that one of them was changed.

    Problem: A row's value does not follow from its answer.

    Next: Read the row with `crossfoot trace RUN PROMPT_ID --show-text`, and restore the samples
    file that lm-eval wrote.
    """
    unknown = "the tasks score with their own code, or do not log which option is right"
    certain = values.assign(follows=values["follows"].where(values["rule"] == CERTAIN))
    return _not_following(certain, "follows", "metric", "values", unknown)


@check(severity="warning")
def own_values_follow(values: DataFrame) -> Evidence:
    """Each value that a popular task's own code gave agrees with a plain reading of the reply.

    That covers whole numbers in the maths tasks, IFEval's simple instructions, and code that is not
    Python in HumanEval and MBPP. A fork may score otherwise, so a difference proves no edit.

    Problem: A row's value is not what its task usually gives for that reply.

    Next: Read the row with `crossfoot trace RUN PROMPT_ID --show-text`. If the task's scoring was
    changed on purpose, say so with the score. Otherwise run again.
    """
    unknown = "no task has a scorer of its own that Crossfoot knows"
    usual = values.assign(follows=values["follows"].where(values["rule"] == USUAL))
    return _not_following(usual, "follows", "metric", "values", unknown)


def _not_following(frame: DataFrame, flag: str, rule: str, unit: str, unknown: str) -> Evidence:
    """Reports the rows whose `flag` is false. Skips, for the reason `unknown`, if all are null."""
    if len(frame) and frame[flag].isna().all():
        raise Skip(unknown)
    wrong = frame[is_false(frame[flag])]
    problems = [f"not what {name} gives" for name in wrong[rule]]
    return Evidence(frame[flag].count(), offences(wrong, problems, (SAME_ITEM,)), unit)


@check(severity="warning")
def patterns_finish(scan: ResultsScan) -> Evidence:
    """The tasks' regular expressions finish within Crossfoot's time limit.

    After that, the answers and values that depend on one are not checked.

    Problem: Some answers could not be checked in time.

    Next: Look in the task's filters and `regexes_to_ignore` for a pattern with nested repeats.
    """
    sentence = "A task's regular expressions took too long, and were not run on every reply."
    found = [Offence(sentence, sut=scan.model)] if scan.patterns_gave_up else []
    return Evidence(len(scan.item_files), found, unit=None)


@check
def values_reported(scan: ResultsScan, value_rows: dict[Key, np.ndarray]) -> Evidence:
    """The results have a score for every metric and filter that the rows have values for.

    lm-eval reports them all, so one that is absent was taken out, or the rows are another run's.

    Problem: The samples have a metric that the results lack.

    Next: Restore the files that lm-eval wrote.
    """
    found = [
        Offence("no score", sut=scan.model, test=task, detail=f"{metric}, {filter}")
        for task, metric, filter in value_rows
        if (task, metric, filter) not in scan.aggregations
    ]
    return Evidence(len(value_rows), found, "metrics")


@check(severity="warning")
def few_tied_options(policy: Policy, answers: DataFrame) -> Evidence:
    """In under 3% of a task's items do all the options have the same log-likelihood.

    lm-eval then takes the first option, so the score depends on the options' order. The limits are
    `unread_share` and `fewest_items`.

    Problem: In many items all the options tie, and the first was taken.

    Next: Check that the model's back end returns real log-likelihoods, and that the options
    survive tokenizing and truncation. Then run again.
    """
    weighed = answers[answers["is_likelihood"]]
    tied = weighed[are_many(weighed, weighed["trouble"].isin([TIE, ROUNDED_TIE]), policy)]
    evidence = Evidence(len(weighed), offences(tied, map(TROUBLES.__getitem__, tied["trouble"])))
    # Ties that all have one value come from a constant, however round it is.
    if 2 * (tied["trouble"] == ROUNDED_TIE).sum() > len(tied) and tied["reply_hash"].nunique() > 1:
        evidence.problem = (
            "In many items the options are tied by rounding, and the first was taken."
        )
        evidence.advice = (
            "The log-likelihoods have the precision of bfloat16 or float16. Run again with a wider "
            "number type: `softmax_dtype=float32` or `dtype=float32` in `--model_args`."
        )
    return evidence


@check(severity="warning")
def likelihoods_vary(scan: ResultsScan, policy: Policy, answers: DataFrame) -> Evidence:
    """The items of a task that has no options do not all get the same log-likelihood.

    No real model gives that, so the perplexity means nothing. A task needs `silent_items` items.

    Problem: Every item has the same log-likelihood.

    Next: Check that the model's back end returns real log-likelihoods, and run again.
    """
    single = answers["is_likelihood"] & answers["trouble"].isna() & (answers["answer_hash"] == 0)
    if not single.any():
        return Evidence(0, [], "tasks")
    counts = answers[single].groupby("test", observed=True)["reply_hash"].agg(["size", "nunique"])
    found = [
        Offence("one log-likelihood throughout", sut=scan.model, test=task)
        for task, items, values in counts.itertuples()
        if values == 1 and items >= policy.thresholds.silent_items
    ]
    return Evidence(len(counts), found, "tasks")


@check(severity="note")
def few_unscorable_answers(policy: Policy, answers: DataFrame, doubts: Doubts) -> Evidence:
    """Under 3% of a task's answers are right and scored 0, and under 10% cannot be scored.

    No filter marks these answers, so they are known only by their form. They are too few for
    `few-unread-answers`, but the score is too low. So this note keeps it in review until someone
    accepts or waives it. The limits are `unread_share` and `cut_off_share`.

    Problem: Answers were scored as wrong for their form, so the score understates the model.

    Next: Read one with `crossfoot trace RUN PROMPT_ID --show-text`. Ask for the form that the
    scoring reads, or add a filter, and run again. To publish the score as it is, accept this note.
    """
    is_lost = answers["misscored"].notna()
    if not (is_lost | answers["states_target"]).any():
        return Evidence(len(answers), [], "answers")
    is_alike = answers["is_built_in"] & (answers["answer_hash"] == answers["target_hash"])
    is_counted = are_many(answers, answers["states_target"] & (is_lost | is_alike), policy)
    is_counted |= are_many(answers, is_lost, policy, policy.thresholds.cut_off_share)
    is_counted &= ~answers["is_sampled"] & ~doubts.kinds["unparsed"]
    lost = answers[is_counted]
    found = offences(lost, lost["misscored"].astype(object).fillna(STATES_TARGET))
    remark = doubts.remark(is_counted, "were scored 0 for their form")
    return Evidence(len(answers), found, "answers", remark, held=True)


@check(severity="note")
def replies_have_form(
    scan: ResultsScan, policy: Policy, answers: DataFrame, items: DataFrame
) -> Evidence:
    """Most replies have the form that the task's scoring reads.

    The others score 0. Other checks count those that were cut off or are right. This one also
    counts those that come to a wrong answer, and small samples. The limit is `unscorable_share`.

    Problem: Many replies lack the form that is scored, so the score understates the model.

    Next: Read one with `crossfoot trace RUN PROMPT_ID --show-text`. Ask for that form, or publish
    a metric that does not need it, such as the maths tasks' `math_verify`.
    """
    lacks = answers["form"].notna() | answers["misscored"].notna()
    if not lacks.any():
        return Evidence(answers["test"].nunique(), [], "tasks")
    flags = answers[["test"]].assign(lacks=lacks, is_right=lacks & answers["states_target"])
    shares = flags.groupby("test", observed=True).mean()
    unread = set(items["test"][items["unparsed"].notna()])
    found = [
        Offence(
            "many replies lack the form",
            sut=scan.model,
            test=task,
            detail=f"{share:.1%} lack it, and {right:.1%} give the right answer without it",
            follows=("few-unread-answers",) if task in unread else (),
        )
        for task, share, right in shares.itertuples()
        if share and share >= policy.thresholds.unscorable_share
    ]
    return Evidence(len(shares), found, "tasks")


@check(severity="note")
def other_filters_read_answers(scan: ResultsScan, policy: Policy, samples: DataFrame) -> Evidence:
    """A task's later filters find an answer in nearly every reply.

    `few-unread-answers` goes by the first filter, which the headline rests on. The limit is the
    same `unread_share`.

    Problem: A later filter found no answer in many replies.

    Next: If you publish that filter's score, publish the share with it.
    """
    if samples["is_first_filter"].all():
        raise Skip("there are no later filters")
    later = samples[~samples["is_first_filter"]]
    later = later.assign(share=later["trouble"].isin([INVALID, FALLBACK]))
    shares = later.groupby(["test", "filter"], observed=True)["share"].mean().reset_index()
    found = [
        Offence("many unread", sut=scan.model, test=task, detail=f"{share:.1%} under {filter}")
        for _, task, filter, share in shares.itertuples()
        if share and share >= policy.thresholds.unread_share
    ]
    return Evidence(len(shares), found, "later filters")
