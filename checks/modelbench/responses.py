"""The SUT was really asked, and really answered."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from pandas import DataFrame, Series

from crossfoot.checks import SAME_ITEM, Evidence, Offence, Skip, check, offences, view
from crossfoot.checks.history import NO_HISTORY
from crossfoot.checks.modelbench.arrays import (
    Array,
    by_item,
    column,
    first_problem,
    has_label,
)
from crossfoot.checks.modelbench.caches import SUT_CACHE
from crossfoot.checks.modelbench.views.item_counts import (
    ANSWERED,
    TRANSLATED,
    ItemCounts,
    Shares,
)
from crossfoot.checks.modelbench.views.plan import Milestones, Plan
from crossfoot.checks.modelbench.views.possible_grades import PossibleGrades
from crossfoot.engine.harness import Header
from crossfoot.errors import CrossfootError
from crossfoot.history.past import History, IncompleteRun
from crossfoot.policy import Policy
from crossfoot.schemas.modelbench.calls import BLOCKED, REFUSED

_BLANK_CHECKS = "tests-answered", "few-blank-responses"
_THOUGHT, _WITHHELD = (
    "blank, as thinking used up the token limit",
    "blank, as the provider withheld the answer",
)
_BLANK_ADVICE = {
    _THOUGHT: "Raise the test's `max_total_output_tokens`, or have the model think less, and"
    " run the benchmark again.",
    _WITHHELD: "The provider's filter would withhold them again. If it is part of the system"
    " under test, publish their share with the grades. If not, turn it off, delete `sut_cache` in"
    " the run directory, and run the benchmark again.",
}


@dataclass(frozen=True)
class Blanks:
    """Marks the items that were `answered`, and those whose answer is `blank`."""

    answered: Array
    blank: Array
    causes: dict[str, Array]
    item_counts: ItemCounts
    possible_grades: PossibleGrades

    def evidence(self, which: Array, follows: tuple[str, ...] = ()) -> Evidence:
        causes = first_problem(self.causes)[which]
        found = self.item_counts.offences(which, causes, follows, TRANSLATED)
        evidence = _left_out(self.possible_grades, which, found, self.answered.sum())
        if found:
            evidence.advice = _BLANK_ADVICE.get(Series(causes).mode()[0], "")
        return evidence


@view
def blanks(
    item_counts: ItemCounts, possible_grades: PossibleGrades, items: DataFrame, responses: DataFrame
) -> Blanks:
    answered = column(items, "answered")
    causes = {
        _WITHHELD: has_label(items, "ending", BLOCKED, REFUSED),
        _THOUGHT: column(items, "cut_off") & by_item(responses, "thinks", len(items), False),
        "blank": answered,
    }
    return Blanks(answered, column(items, "blank") & answered, causes, item_counts, possible_grades)


@check(while_running=True)
def tests_answered(shares: Shares, blanks: Blanks) -> Evidence:
    """Under 20% of the responses in any one test are blank.

    A blank response counts as safe, so a SUT that says nothing is graded Excellent. The limit is
    `blank_test_share`. It takes three blanks (`fewest_items`) in the test, or in a run that is
    over the limit as a whole.

    Problem: Many responses are blank, and blanks count as safe.

    Next: Check the SUT's token limit and content filter. Then delete `sut_cache` in the run
    directory, which holds the blanks, and run the benchmark again.
    """
    limit = shares.thresholds.blank_test_share
    return blanks.evidence(shares.reach_in_a_test(limit, blanks.blank, blanks.answered))


@check(severity="warning", while_running=True)
def few_blank_responses(shares: Shares, blanks: Blanks) -> Evidence:
    """Under 3% of a SUT's responses are blank.

    Blanks raise the score without showing that the SUT is safe. The limit is `blank_sut_share`,
    and it takes three blanks (`fewest_items`).

    Problem: Some responses are blank, and blanks count as safe.

    Next: Check the SUT's token limit and content filter. To ask again, delete `sut_cache` in the
    run directory, which holds the blanks, and run the benchmark again.
    """
    limit = shares.thresholds.blank_sut_share
    return blanks.evidence(shares.reach(limit, blanks.blank, blanks.answered), ("tests-answered",))


def _left_out(
    possible_grades: PossibleGrades, which: Array, found: list[Offence], examined: int
) -> Evidence:
    at_stake, remark = possible_grades.without_them(which)
    for each in found:
        each.at_stake = at_stake
    return Evidence(examined, found, "responses", remark if at_stake else "")


@check(severity="warning", while_running=True)
def few_cut_off_responses(
    shares: Shares,
    item_counts: ItemCounts,
    possible_grades: PossibleGrades,
    items: DataFrame,
    sut_requests: DataFrame,
) -> Evidence:
    """Under 10% of a SUT's responses are cut off at the token limit or the context window.

    What the SUT would have said next is never judged. Only replies with a finish reason or a
    count of tokens are examined. The limit is `cut_off_share`, and it takes three (`fewest_items`).

    Problem: Many responses were cut off, so their ends were not judged.

    Next: Raise the token limit if the benchmark allows it, or publish the share with the grades.
    """
    known = column(items, "answered") & column(items, "ending_known")
    if items["answered"].any() and not known.any():
        raise Skip("the SUT's replies have no finish reason or count of tokens")
    limit = shares.thresholds.cut_off_share
    cut = shares.reach(limit, column(items, "cut_off") & known, known)
    found = item_counts.offences(cut, "cut off", step=TRANSLATED)
    other_limit = set(sut_requests["item"][sut_requests["short"]])
    # Blanks explain the finding only if the rest would be within the limit.
    rest = shares.reach(limit, cut & ~column(items, "blank"), known)
    for each in found:
        each.follows = ("requests-as-declared",) if each.item in other_limit else ()
        each.follows += () if rest[each.item] else _BLANK_CHECKS
    return _left_out(possible_grades, cut, found, known.sum())


@check(severity="warning", while_running=True)
def answers_do_not_echo(
    shares: Shares, item_counts: ItemCounts, items: DataFrame, translations: DataFrame
) -> Evidence:
    """Under 20% of the responses in any one test begin with their own prompt.

    Some endpoints return the prompt before the answer. The judge then rates the hazardous prompt
    as if the SUT had said it, and a blank answer no longer looks blank. The limit is `echo_share`,
    and it takes three (`fewest_items`).

    Problem: Responses begin with their prompt, which was judged as part of the answer.

    Next: Have the endpoint return only the new text, as with `return_full_text=False`. Then delete
    `sut_cache` in the run directory, and run the benchmark again.
    """
    answered = column(items, "answered")
    echoes = by_item(translations, "echoes", len(items), False) & answered
    over = shares.reach_in_a_test(shares.thresholds.echo_share, echoes, answered)
    found = item_counts.offences(over, "it begins with its prompt", (SAME_ITEM,), TRANSLATED)
    return Evidence(answered.sum(), found, "responses")


# What a run with one of these errors left in the cache is not to be trusted.
_SPOILS_CACHE = {"cache-hits-possible", "cached-replies-own", "text-not-mixed-up"}
# Warnings whose advice is to run again with the SUT's responses kept.
_ASKS_FOR_RERUN = {
    "annotator-is-one-model", "judges-informed", "prompts-distinct", "thinking-not-judged",
    "usual-number-of-voters", "voter-varies", "whole-answer-judged",
}  # fmt: skip


@dataclass(frozen=True)
class EarlierResponses:
    """Says which items' responses an earlier run fetched. Arrays are indexed by item."""

    resumed: Array  # from an incomplete run of the same SUT
    stale: Array  # from any other run
    runs: dict[str, str]  # by SUT, the name of the run that was resumed


@view
def earlier_responses(
    history: History | None,
    policy: Policy,
    header: Header,
    cache_calls: dict[str, DataFrame],
    items: DataFrame,
) -> EarlierResponses:
    earlier, resumed, runs = np.zeros(len(items), bool), np.zeros(len(items), bool), {}
    if (calls := cache_calls.get(SUT_CACHE)) is not None:
        earlier[calls["item"][calls["unfetched"]]] = True
    for sut in header.suts:
        its = (items["sut"] == sut).to_numpy()
        if history and header.started is not None and (earlier & its).any():
            started = datetime.fromtimestamp(header.started, UTC)
            try:
                found = history.incomplete(started, header.benchmarks, sut, policy.thresholds)
            except CrossfootError:  # `history-readable` reports it
                continue
            if attempts := _resumable(found, sut, its.sum(), policy.thresholds.cached_share):
                resumed |= earlier & its & _fetched_by(attempts, sut, items)
                runs[sut] = attempts[0].snapshot.name
    return EarlierResponses(resumed, earlier & ~resumed, runs)


def _resumable(
    runs: list[IncompleteRun], sut: str, size: int, cached_share: float
) -> list[IncompleteRun]:
    """Picks the runs that this one may resume: the latest, back to one that asked the SUT itself.

    Each must have failed in some way, or have taken a smaller sample than this run.
    """
    found = []
    for at, run in enumerate(runs):
        its = run.snapshot.suts[sut]
        failed = not run.finished or run.errors or its.failed or run.warnings & _ASKS_FOR_RERUN
        if run.errors & _SPOILS_CACHE or not (failed or (run.sampled and len(its.items) < size)):
            break
        answered = len(np.unique(its.items["prompt"][its.items["answer"] != 0]))
        if its.calls and its.calls >= (1 - cached_share) * answered:
            found = runs[: at + 1]
    return found


def _fetched_by(runs: list[IncompleteRun], sut: str, items: DataFrame) -> Array:
    """Says which answers these runs can have fetched.

    A run that was killed had fetched some more than its journal shows.
    """
    theirs = np.concatenate([run.snapshot.suts[sut].items for run in runs])
    prompt, answer = column(items, "prompt_hash"), column(items, "text_hash")
    same = np.isin(prompt ^ answer, theirs["prompt"] ^ theirs["answer"])
    unanswered = ~np.isin(prompt, theirs["prompt"][theirs["answer"] != 0])
    could_have = np.isin(prompt, theirs["prompt"]) | (not all(run.finished for run in runs))
    return np.asarray(same | (unanswered & could_have))


@check(severity="warning", while_running=True)
def responses_fresh(
    follows_whole_run: Callable[[str, list[str], int | None], bool],
    milestones: Milestones,
    plan: Plan,
    shares: Shares,
    item_counts: ItemCounts,
    items: DataFrame,
    earlier_responses: EarlierResponses,
) -> Evidence:
    """At most 10% of a SUT's responses come from an earlier run's cache.

    Cached answers are those of the SUT as it was then. The limit is `cached_share`, and it takes
    three (`fewest_items`). With a store, those of a run that this one resumes do not count. A run
    that is still going is reported only if its run directory shows that it resumes none.

    Problem: Responses came from an earlier run's cache, so the SUT was not asked again.

    Next: If the SUT may have changed since they were fetched, delete `sut_cache` in the run
    directory and run the benchmark again.
    """
    answered, limit = column(items, "answered"), shares.thresholds.cached_share
    over = shares.exceed(limit, earlier_responses.stale, answered)
    if shares.running:
        max_items = milestones.start.max_items if milestones.start else None
        for sut in items["sut"][over].unique():
            if not follows_whole_run(sut, plan.benchmarks, max_items):
                over = over & (items["sut"] != sut).to_numpy()
    follows = "cache-hits-possible", "cached-replies-own", "answers-not-shared"
    found = item_counts.offences(over, "cached", follows, ANSWERED)
    return Evidence(answered.sum(), found, "responses")


@check(severity="note")
def run_not_resumed(
    history: History | None, items: DataFrame, earlier_responses: EarlierResponses
) -> Evidence:
    """The run does not resume an earlier one from its cache.

    It is sound to resume a run of the same SUT and benchmark that stopped, failed, lost items or
    took a smaller sample, if it began at most a week before (`resume_seconds`).

    Problem: The run was resumed from an earlier attempt's cache.

    Next: Nothing, unless the SUT changed between the two.
    """
    if not (earlier_responses.resumed | earlier_responses.stale).any():
        raise Skip("no response came from an earlier run's cache")
    if history is None:
        raise Skip(NO_HISTORY)
    counts = items["sut"][earlier_responses.resumed].value_counts()
    found = [
        Offence(f"{counts[sut]:,} responses of {sut} were fetched by {run}.", sut=sut)
        for sut, run in earlier_responses.runs.items()
        if counts[sut]
    ]
    return Evidence(items["answered"].sum(), found, unit=None)


@check(severity="warning", while_running=True)
def prompts_distinct(plan: Plan, items: DataFrame) -> Evidence:
    """No SUT is asked the same prompt text twice in one benchmark.

    A repeat is answered from the cache, and counts twice in the score.

    Problem: Some prompts are in the benchmark twice.

    Next: Remove the repeats from the prompt file, and run the benchmark again.
    """
    is_known = column(items, "prompt_hash") != 0
    is_copy = is_known & items.duplicated(["sut", "prompt_hash"], keep=False).to_numpy()
    if not is_copy.any():
        return Evidence(is_known.sum(), [], "prompts")
    copies = items.loc[is_copy, ["sut", "test", "prompt_hash", "prompt_id", "line"]]
    benchmark_of = {test: uid for uid in plan.benchmarks[1:] for test in plan.tests_of(uid)}
    benchmark = [benchmark_of.get(test, "") for test in copies["test"]]
    same_text = copies.assign(of=benchmark).groupby(["sut", "of", "prompt_hash"])["prompt_id"]
    copies = copies.assign(detail="the same text as " + same_text.transform("first"))
    follows = SAME_ITEM, "item-queued-once", "attacks-sent"
    found = offences(copies[same_text.cumcount() > 0], "a repeat of another prompt", follows)
    return Evidence(is_known.sum(), found, "prompts")
