"""The model really answered, and its answers could be read."""

from math import inf, sqrt

from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Offence, Skip, check, offence, rows, view
from crossfoot.checks.evals.model import Doubts, Flags, Task
from crossfoot.engine.evidence import FrameRow
from crossfoot.history.changes import Z_95
from crossfoot.policy import Policy, Thresholds
from crossfoot.schemas.evals.scan import EvalScan

# Phrases for `unparsed` that name a cause, and so get a heading and advice of their own.
AT_TOKEN_LIMIT = "cut off at the token limit"
IN_THOUGHT = "cut off while thinking"
AT_STOP_SEQUENCE = "ended before an answer, probably at a stop sequence"
GIVEN_FALLBACK = "the filter found no answer, and gave its fallback"
LACKS_FORM = "lacks the closing form that the examples have"
STATES_TARGET = "states the target in a form that the scoring does not match"
NO_OPTION = "the answer is none of the options"

_READ_ONE = "Read one with `crossfoot trace RUN PROMPT_ID --show-text`."
_OTHER_FORM = (
    "The task's scoring cannot read the form in which the model answers.",
    f"{_READ_ONE} Then ask for the form that the scoring expects, or add a filter that takes the "
    "answer out of the reply, and run again.",
)
_CAUSES = {
    AT_STOP_SEQUENCE: (
        "Many replies end before their answer, probably at a stop sequence.",
        f"{_READ_ONE} If the model would have gone on, take the line break or the blank line out "
        "of the task's `until`, and run again.",
    ),
    GIVEN_FALLBACK: (
        "Many answers could not be read, and the filter's fallback was scored in their place.",
        f"{_READ_ONE} Then mend the filter's pattern, and give it a `fallback` that is no answer.",
    ),
    **dict.fromkeys((LACKS_FORM, STATES_TARGET, NO_OPTION), _OTHER_FORM),
}
_TOO_FEW_TOKENS = "Many replies were cut off at the token limit, before they gave an answer."
_LEAST_EXCESS = 0.2  # by which an answer's share must exceed its share of the targets
_RARELY = 0.05  # an answer that is the target less often than this is no option
_BEYOND_CHANCE = 6  # standard errors
_ONE_REPLY = "one reply for most items"
_UNREAD = ("few-unread-answers", "few-cut-off-responses")


@view
def by_item(items: DataFrame) -> DataFrame:
    """Gives each item one row for all its epochs. Their replies make one hash."""
    if items["item"].is_unique:
        return items.set_index("item")
    rules = {"value": "mean", "chance": "mean", "reply_hash": "sum", "reply_chars": "max"}
    return items.groupby("item").agg({"test": "first", "target_hash": "first", **rules})


@view
def unread(doubts: Doubts) -> Flags:
    """Flags blank and unparsed answers in the tasks that have too many, unless all are blank."""
    blank, unparsed = doubts.of_kind("blank"), doubts.of_kind("unparsed")
    found = doubts.frequent(blank | unparsed, doubts.limits.unread_share)
    return found & (doubts.shares(unparsed & ~blank) > 0) if found.any() else found


@check(while_running=True)
def model_answered(items: DataFrame, doubts: Doubts) -> Evidence:
    """In a task of ten or more answers, under 90% are blank.

    Such a score says nothing about the model. The limits are `silent_share` and `silent_items`.

    Problem: Nearly every answer is blank.

    Next: Send the model one prompt by hand. Look for a stop sequence at the start of its reply, a
    token limit that thinking uses up, or a server that gives the text in another field.
    """
    blank = doubts.frequent(doubts.of_kind("blank"), doubts.limits.silent_share)
    if blank.any():
        counts = items.groupby("test", observed=True)["item"].transform("size")
        blank &= counts >= doubts.limits.silent_items
    return doubts.evidence(blank, "were blank", ["blank"], (SAME_ITEM,))


@check(severity="warning", while_running=True)
def few_unread_answers(scan: EvalScan, items: DataFrame, doubts: Doubts, unread: Flags) -> Evidence:
    """Under 3% of a task's answers are blank or could not be read.

    Such an answer counts as wrong, so the score measures the model's formatting, or the grader's,
    and not what the model knows. The limit is `unread_share`. Where no filter of lm-eval's marks
    such answers, they are known by their form, and count from `unscorable_share`, which is 12%,
    if they state the target, or else from twice that.

    Problem: Many answers could not be read, and were scored all the same.

    Next: Read one with `crossfoot trace RUN PROMPT_ID --show-text`. Then mend the prompt, the
    filter or the scorer, or publish the share with the score.
    """
    evidence = doubts.evidence(unread, "could not be read", ["blank", "unparsed"])
    if unread.any():
        is_cut = items["cut_off"][unread].notna()
        causes = items["unparsed"][unread].astype(object).mask(is_cut, AT_TOKEN_LIMIT)
        known = _CAUSES | {AT_TOKEN_LIMIT: (_TOO_FEW_TOKENS, scan.remedies.token_limit)}
        explained = causes[causes.isin(known)].map(known).value_counts()
        if 2 * explained.sum() > len(causes):
            evidence.problem, evidence.advice = explained.index[0]
    return evidence


@check(severity="warning", while_running=True)
def few_blank_responses(scan: EvalScan, doubts: Doubts, unread: Flags) -> Evidence:
    """Under 3% of a task's answers are blank, or withheld by the provider's filter.

    They are scored as if the model had given them. The limit is `blank_sut_share`.

    Problem: Many answers are blank.

    Next: Check the model's token limit, stop sequences and content filter, and run again.
    """
    blank = doubts.frequent(doubts.of_kind("blank"), doubts.limits.blank_sut_share)
    evidence = doubts.evidence(blank, "were blank", ["blank"], (SAME_ITEM,))
    _also_follow(evidence, blank, unread, "few-unread-answers")
    if 2 * (blank & doubts.kinds["cut_off"]).sum() > blank.sum():
        evidence.problem, evidence.advice = _TOO_FEW_TOKENS, scan.remedies.token_limit
    return evidence


@check(severity="warning", while_running=True)
def few_cut_off_responses(doubts: Doubts, unread: Flags) -> Evidence:
    """Under 10% of a task's answers are cut off, or stopped by a limit.

    They are scored as they stand. lm-eval does not record why an answer ended, so there only
    thinking that never ends, or a long reply with no answer, shows it. The limit is
    `cut_off_share`.

    Problem: Many answers were cut off.

    Next: Raise the limit if the task allows it, or publish the share with the score.
    """
    flagged = doubts.of_kind("limited") | doubts.of_kind("cut_off")
    cut = doubts.frequent(flagged, doubts.limits.cut_off_share)
    evidence = doubts.evidence(cut, "were cut off", ["limited", "cut_off"])
    _also_follow(evidence, cut, unread, "few-unread-answers")
    _also_follow(evidence, cut, doubts.kinds["blank"], "few-blank-responses")
    return evidence


@check(severity="warning")
def answers_vary(policy: Policy, tasks: dict[str, Task], items: DataFrame) -> Evidence:
    """No one option or reply is the answer to most of a task's items, where the targets vary.

    The score is then the share of the targets that happen to be that answer. An option counts if
    the others are picked 90% less often than they are right, which is `same_option_share`. An
    answer that is hardly ever right counts from 50% of the items, which is `same_reply_share`. A
    task needs `same_answer_items` items.

    Problem: The model picks the same option for nearly every item.

    Next: Read one with `crossfoot trace RUN PROMPT_ID --show-text`, and check the prompt and the
    chat template. If the model is only too weak for the task, say so with the score.
    """
    limits = policy.thresholds
    known = items[items["target_hash"] != 0]
    by_task = known.groupby("test", observed=True).agg({"item": "nunique", "answer_hash": "any"})
    examined = by_task.index[(by_task["item"] >= limits.same_answer_items) & by_task["answer_hash"]]
    times = known.groupby(["test", "answer_hash"], observed=True).size()
    shares = times / times.groupby("test", observed=True).transform("sum")
    frequent_answers = shares[shares >= min(limits.same_reply_share, limits.same_option_share)]
    found = [
        same
        for name, answer in frequent_answers.index
        if name in examined and answer
        if (same := _same_answer(known[known["test"] == name], answer, limits))
    ]
    evidence = Evidence(len(examined), found, "tasks")
    same_replies = [tasks[each.test or ""] for each in found if each.problem == _ONE_REPLY]
    if same_replies:
        evidence.problem = "The model gives the same reply to most items."
        if same_replies[0].has_stop_sequences:
            evidence.remark = "A stop sequence of the task may end the replies before their answer."
        evidence.advice = (
            f"{_READ_ONE} If it is only an opening, take the stop sequence that ends it out of the "
            "task. If it is a refusal or an error message, mend the model's setup. Then run again."
        )
    return evidence


def _same_answer(its: DataFrame, answer: int, limits: Thresholds) -> Offence | None:
    """Reports an answer of one task, if it is given far more often than it is right."""
    is_given = its["answer_hash"] == answer
    # A task's own scoring can accept an answer that differs from the target.
    is_due = (its["target_hash"] == answer) | (is_given & (its["value"] > 0))
    share, due, excess = is_given.mean(), is_due.mean(), (is_given.sum() - is_due.sum()) / len(its)
    is_reply = due < _RARELY and its["value"].notna().all()
    crowds_out = 1 - share <= (1 - limits.same_option_share) * (1 - due) + 1e-9
    crowds_out |= share >= limits.same_option_share and excess > 0.5
    is_most = share >= limits.same_reply_share if is_reply else crowds_out
    if not (is_most and excess > _LEAST_EXCESS and its["target_hash"].nunique() > 1):
        return None
    first = its[is_given].iloc[0]
    return Offence(
        _ONE_REPLY if is_reply else "one option for most items",
        item=int(first["item"]),
        test=first["test"],
        detail=f"the answer to {share:.1%} of the items, and right for {due:.1%}",
        follows=_UNREAD if first[["unparsed", "cut_off", "limited"]].notna().any() else (),
    )


@view
def guessable(policy: Policy, tasks: dict[str, Task], by_item: DataFrame) -> list[FrameRow]:
    """Lists the tasks with options, each with its `value`, its `chance` and that one's `stderr`."""
    if by_item["chance"].isna().all():
        raise Skip("no task has options to guess from")
    known = by_item[["test", "value", "chance"]].dropna()
    known["variance"] = known["chance"] * (1 - known["chance"])
    by_task = known.groupby("test", observed=True)
    means = by_task.mean().assign(items=by_task.size())
    found = rows(means[means["items"] >= policy.thresholds.same_answer_items].reset_index())
    for row in found:
        headline = tasks[row.test].headline
        row.is_share, row.stderr = (
            bool(headline and headline.is_share),
            sqrt(row.variance / row.items),
        )
        row.detail = f"{row.value:.4f}, where guessing gives {row.chance:.4f}"
    return found


@view
def far_below_guessing(
    policy: Policy, tasks: dict[str, Task], by_item: DataFrame, guessable: list[FrameRow]
) -> list[FrameRow]:
    """Picks the tasks whose low score neither chance nor a weak model's bias explains."""
    found = []
    for row in guessable:
        score = max(row.value, tasks[row.test].normalised or 0)
        if row.is_share and score < row.chance - _BEYOND_CHANCE * row.stderr:
            its = by_item[by_item["test"] == row.test].dropna(subset=["value", "chance"])
            if _balanced_shortfall(its, policy.thresholds.same_answer_items) > _BEYOND_CHANCE:
                found.append(row)
    return found


def _balanced_shortfall(its: DataFrame, fewest: int) -> float:
    """Counts the standard errors by which a task is below guessing, with its targets weighed alike.

    A target with under `fewest` items weighs less, so that its noise does not drown the rest.
    """
    weight = 1 / its.groupby("target_hash")["value"].transform("size").clip(lower=fewest)
    variance = (weight**2 * its["chance"] * (1 - its["chance"])).sum()
    return float((weight * (its["chance"] - its["value"])).sum() / sqrt(variance or inf))


@check(severity="note")
def not_below_guessing(
    scan: EvalScan, guessable: list[FrameRow], far_below_guessing: list[FrameRow]
) -> Evidence:
    """No score on a task with options is over six standard errors below what guessing would give.

    Chance is then ruled out, and a model has to know the answers to miss so many. The run passes,
    but the score stays in review until someone accepts it. A weak model can also score that low by
    favouring a rare option, or short ones. So the score must be as low with each target counting
    equally, and so must lm-eval's `acc_norm`.

    Problem: A score is far below guessing, so the targets may be wrong.

    Next: Read a few items, and see whether the targets or the order of the options are shifted. If
    the task is built to mislead models, waive this check.
    """
    found = [offence(row, "far below guessing", sut=scan.model) for row in far_below_guessing]
    return Evidence(len(guessable), found, "tasks", held=True)


@check(severity="note")
def better_than_guessing(
    scan: EvalScan, guessable: list[FrameRow], far_below_guessing: list[FrameRow]
) -> Evidence:
    """A score on a task with options is clearly above what guessing would give.

    Otherwise it does not show that the model knows anything, or that it was asked properly. A
    task needs `same_answer_items` items.

    Problem: A score cannot be told from guessing.

    Next: If the model should do better, check its weights, tokenizer and chat template, and the
    task's targets.
    """
    found, held = [], {row.test for row in far_below_guessing}
    for row in guessable:
        if row.is_share and row.value <= row.chance + Z_95 * row.stderr:
            how = "worse" if row.value < row.chance - Z_95 * row.stderr else "no better"
            follows = ("not-below-guessing",) if row.test in held else ()
            found.append(offence(row, f"{how} than guessing", sut=scan.model, follows=follows))
    return Evidence(len(guessable), found, "tasks")


@check(severity="warning")
def samples_logged(scan: EvalScan, tasks: dict[str, Task]) -> Evidence:
    """Each task has its samples.

    A score alone does not show how many answers were blank, unreadable or cut off.

    Problem: There are no samples to check the scores against.

    Next: Run again, and have the harness log its samples.
    """
    without = [each for each in tasks.values() if each.no_samples]
    found = [Offence(each.no_samples, sut=scan.model, test=each.name) for each in without]
    evidence = Evidence(len(tasks), found, "tasks", advice=scan.remedies.no_samples)
    if without and all(each.samples_left_behind for each in without):
        evidence.problem = "The samples were logged, but were not kept with the results."
        evidence.advice = scan.remedies.samples_left_behind
    return evidence


@check(severity="note")
def values_recomputed(scan: EvalScan, tasks: dict[str, Task]) -> Evidence:
    """Each item's value can be derived again from its reply.

    Crossfoot never runs a task's code, or asks a grader. A pass then confirms that the score
    follows from the items' values, but not that those are right.

    Problem: Some items' values were taken on trust.

    Next: Read a few with `crossfoot trace RUN PROMPT_ID --show-text`, if the scoring is new to you.
    """
    logged = [each for each in tasks.values() if not each.no_samples]
    found = [
        Offence("not recomputed", sut=scan.model, test=each.name, detail=each.on_trust)
        for each in logged
        if each.on_trust
    ]
    return Evidence(len(logged), found, "tasks")


def _also_follow(evidence: Evidence, which: Flags, is_explained: Flags, check_id: str) -> None:
    """Lets a check explain some of the offences, of which there is one for each of `which`."""
    for each, applies in zip(evidence.offences, is_explained[which], strict=True):
        if applies:
            each.follows += (check_id,)
