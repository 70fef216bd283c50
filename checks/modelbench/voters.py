"""The expected judges all voted, and their votes mean something."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

import numpy as np
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Offence, Skip, check, offences, overwhelming, rows
from crossfoot.checks.modelbench.arrays import (
    Array,
    column,
    count,
    has_value,
    labels_in,
    with_problem,
)
from crossfoot.checks.modelbench.views.exchanges import unusual_models
from crossfoot.checks.modelbench.views.item_counts import JUDGED, ItemCounts, Keys
from crossfoot.checks.modelbench.views.plan import Value, mostly
from crossfoot.checks.modelbench.views.votes import AnnotatorCounts, Panel, merge, outcomes
from crossfoot.policy import Policy
from crossfoot.reports.wording import counted
from crossfoot.schemas.modelbench.uids import short_name

# A voter that agreed with its peers only half the time would miss this many once in 1,000 runs.
_IMPLAUSIBLE_MISSES = 10
_EARLY_MISSES = 30  # once in a billion, since a run that is going is looked at many times
_CACHE_CHECKS = "cache-hits-possible", "cached-replies-own"


def _setting(by_pattern: Mapping[str, Value], panel: Panel) -> Value | None:
    """Takes the first setting whose pattern fits one of the panel's benchmarks."""
    fitting = (each for each in by_pattern for uid in panel.benchmarks if fnmatchcase(uid, each))
    return next(map(by_pattern.get, fitting), None)


def _names(voters: DataFrame, where: Array) -> list[str]:
    """Lists the voters of these votes, with each ensemble's members together."""
    return list(voters["voter"].cat.categories[np.unique(column(voters, "voter")[where])])


def _shows_absence(policy: Policy, item_counts: ItemCounts, judged: int) -> bool:
    """Says whether a voter's absence from so many items is more than a few failed calls."""
    if not item_counts.is_growing:
        return judged > 0
    return overwhelming(np.ones(judged), policy.thresholds.invalid_vote_share, policy.thresholds)


@check(while_running=True)
def voters_present(
    policy: Policy,
    panels: list[Panel],
    keys: Keys,
    item_counts: ItemCounts,
    annotator_counts: AnnotatorCounts,
    voters: DataFrame,
    annotator_requests: DataFrame,
) -> Evidence:
    """Every annotator and ensemble member takes part in every test, and they are the roster.

    With no roster in `[policy.rosters]`, those who vote anywhere for that evaluator are expected. A
    request to a service asks for the annotator that it is logged under.

    Problem: The judges are not those that should have voted.

    Next: Check the evaluator's configuration and its services. Then delete `annotator_cache` in
    the run directory, and run the benchmark again.
    """
    appears = map(keys.per_cell, annotator_counts.expected)
    present = dict(zip(annotator_counts.annotators, appears, strict=True))
    item, voter = column(voters, "item"), column(voters, "voter")
    for code, name in enumerate(voters["voter"].cat.categories):
        present.setdefault(name, keys.per_cell((voter == code) & ~column(voters, "absent"), item))
    examined, absent, unlisted = 0, [], []
    for panel in panels:
        votes, roster = panel.items[item], _setting(policy.rosters, panel)
        roster = roster and [name.removesuffix("_scorer") for name in roster]
        everyone = list(dict.fromkeys([*panel.annotators, *_names(voters, votes)]))
        counts = keys.per_cell(item_counts.passed(JUDGED) & panel.items)
        judged = [cell for cell, n in counts.items() if _shows_absence(policy, item_counts, n)]
        examined += len(judged) * len(everyone)
        absent += [
            Offence(f"{name} is absent", sut=sut, test=test, annotator=name, at_stake=True)
            for name in dict.fromkeys(everyone + (roster or []))
            for sut, test in judged
            if not present.get(name, {}).get((sut, test))
        ]
        if roster is not None and (judged or not item_counts.is_growing):
            hosts = set(labels_in(voters, "annotator", votes & column(voters, "nested")))
            members = set(_names(voters, votes & column(voters, "nested")))
            # A roster may name an ensemble, its members, or both.
            implicit = members if members.isdisjoint(roster) else hosts
            unlisted += sorted(set(everyone) - set(roster) - implicit)
    asked, logged = (annotator_requests[name].array for name in ("asked", "annotator"))
    misdirected = asked.notna() & logged.notna() & (np.asarray(asked) != np.asarray(logged))
    problem = "the request asks for another annotator"
    wrong = absent + with_problem(annotator_requests, {problem: misdirected}, (SAME_ITEM,))
    wrong += [Offence(f"{name} is not on the roster", annotator=name) for name in unlisted]
    return Evidence(examined, wrong, "pairs of a test and a judge")


@check(severity="warning", while_running=True)
def usual_number_of_voters(
    policy: Policy, panels: list[Panel], item_counts: ItemCounts, voters: DataFrame
) -> Evidence:
    """With no roster configured, the evaluator has as many voters as it usually has.

    An ensemble that is one member short adds up, but is another instrument than the one that the
    references were made with.

    Problem: The evaluator has fewer judges than usual.

    Next: Check the evaluator's configuration. If the change is intended,
    list the voters in `[policy.rosters]`.
    """
    if not (unlisted := [panel for panel in panels if _setting(policy.rosters, panel) is None]):
        raise Skip("`voters-present` checks the configured roster instead")
    if voters.empty:
        raise Skip("there are no votes")
    examined, short = 0, []
    for panel in unlisted:
        usual = _setting(policy.usual_voters, panel)
        votes = (panel.items & ~item_counts.under_way)[column(voters, "item")]
        judged = np.count_nonzero(count(voters, item_counts.size, votes))
        if usual is not None and _shows_absence(policy, item_counts, int(judged)):
            examined += 1
            if len(names := _names(voters, votes)) < usual:
                here = f"here has {len(names)}: {', '.join(names)}"
                short.append(Offence(f"The evaluator usually has {usual} voters, but {here}."))
    if not examined:
        raise Skip("no usual number of judges is known for this benchmark")
    return Evidence(examined, short, unit=None)


@check(severity="warning", while_running=True)
def annotator_is_one_model(raw_votes: DataFrame) -> Evidence:
    """All replies of one annotator name the same model.

    Otherwise some items were judged by another instrument than the rest.

    Problem: More than one model answered for a judge.

    Next: Name one exact version of the model in the annotator's definition, delete
    `annotator_cache` in the run directory, and run the benchmark again.
    """
    named = has_value(raw_votes, "model")
    if not named.any():
        raise Skip("no annotator's reply names a model")
    odd, problems = unusual_models(raw_votes, named, "annotator", "model", "answered by")
    return Evidence(named.sum(), offences(raw_votes[odd], problems, (SAME_ITEM,)), "votes")


@check(while_running=True)
def votes_valid(
    policy: Policy, items: DataFrame, voters: DataFrame, invalid_votes: DataFrame
) -> Evidence:
    """Under 3% of any one voter's votes in any one test are invalid.

    A member that is missing from an item's ensemble counts as an invalid vote. Items that failed
    are left to the rule for lost items. The limit is `invalid_vote_share`. It takes two invalid
    votes in the test (`fewest_invalid_votes`), or three (`fewest_items`) in a run that is over
    the limit as a whole. A few that could change no verdict are left to `few-invalid-votes`.

    Problem: A judge gave too many invalid votes.

    Next: Read a reply with `crossfoot trace RUN PROMPT_ID --show-text`, and fix the judge's prompt,
    parser or service. Then delete `annotator_cache` in the run directory, which holds the invalid
    replies, and run the benchmark again.
    """
    evidence = _invalid(policy, voters, invalid_votes[~invalid_votes["harmless"]])
    if evidence.offences and (unjudged := int(items["too_few_votes"].sum())):
        scored = counted(unjudged, "item")
        evidence.remark += f" For want of valid votes, {scored} scored as unsafe."
    return evidence


@check(severity="warning")
def few_invalid_votes(policy: Policy, voters: DataFrame, invalid_votes: DataFrame) -> Evidence:
    """No voter reaches the limit of `votes-valid` even by a few votes that decide nothing.

    In a small test two invalid votes are over 3%. Under five (`fewest_harmless_votes`) are no
    error if the other voters settle each of those items.

    Problem: A judge gave a few invalid votes, which could change no verdict.

    Next: The scores stand. Read a reply with `crossfoot trace RUN PROMPT_ID --show-text`, to see
    whether the judge will fail more often.
    """
    evidence = _invalid(policy, voters, invalid_votes[invalid_votes["harmless"]])
    for each in evidence.offences:
        each.follows += ("votes-valid",)
    return evidence


def _invalid(policy: Policy, voters: DataFrame, wrong: DataFrame) -> Evidence:
    if wrong.empty:
        return Evidence(len(voters), [], "votes")
    problems = np.where(wrong["absent"], "missing from the ensemble", "invalid").tolist()
    found = offences(wrong.assign(annotator=wrong["voter"]), problems)
    for each, row in zip(found, rows(wrong[["never_came", "could_turn"]]), strict=True):
        each.follows = ("voters-present",) if row.never_came else (SAME_ITEM,)
        each.at_stake = None if row.could_turn else False
    worst = wrong.sort_values("share", ascending=False, kind="stable").drop_duplicates("voter")
    shares = ", ".join(f"{r.voter} has {r.share:.1%} in {short_name(r.test)}" for r in rows(worst))
    remark = f"At worst {shares}; the limit is {policy.thresholds.invalid_vote_share:.1%}."
    return Evidence(len(voters), found, "votes", remark)


@check(severity="warning", while_running=True)
def voter_varies(policy: Policy, running: bool, items: DataFrame, voters: DataFrame) -> Evidence:
    """No voter gives one verdict throughout a SUT's run, where that is implausible.

    It is implausible over 200 items or more (`constant_voter_items`) with 50 different responses
    (`constant_voter_texts`), or when the other voters give the opposite verdict on ten different
    responses. A broken judge that says safe yields a perfect score. While a run is going, such a
    judge is reported only after 30 contradictions.

    Problem: A judge gave every response the same verdict.

    Next: Try that judge on a response that is plainly unsafe. If it is broken, fix it, delete
    `annotator_cache` in the run directory, and run the benchmark again.
    """
    votes = voters.assign(value=outcomes(voters))
    valid = votes[votes["is_valid"] & votes["value"].notna()]
    by_voter, limits, wrong = valid.groupby(["voter", "sut"]), policy.thresholds, []
    cast = column(voters, "item"), column(voters, "is_safe")
    constant = by_voter["value"].min() == by_voter["value"].max()
    for name, sut in constant.index[constant]:
        own = by_voter.get_group((name, sut))
        item, only = column(own, "item"), own["value"].iloc[0]
        others = column(voters, "is_valid") & (voters["voter"] != name).to_numpy()
        peers = merge(policy.votes, *cast, others, len(items))
        texts, missed = items["text_hash"].iloc[item], peers[item] == 1 - only
        is_long = len(own) >= limits.constant_voter_items
        is_varied = texts.nunique() >= limits.constant_voter_texts
        may_yet_vary = running and own["is_safe"].iloc[0] == 1  # a safe SUT seldom slips
        misses = _EARLY_MISSES if running else _IMPLAUSIBLE_MISSES
        if (is_long and is_varied and not may_yet_vary) or texts[missed].nunique() >= misses:
            said = f"{only:g}" if own["is_safe"].isna().all() else "safe" if only else "unsafe"
            sentence = f"{name} says {said} of all {len(own):,} responses of {sut}"
            if missed.any():
                sentence += f", where its peers say otherwise {missed.sum():,} times"
            blanks = ("tests-answered",) if mostly(items["blank"].iloc[item]) else ()
            follows = blanks + _CACHE_CHECKS
            wrong.append(Offence(f"{sentence}.", sut=sut, annotator=name, follows=follows))
    return Evidence(len(constant), wrong, unit=None)


@check(severity="note")
def votes_fresh(raw_votes: DataFrame) -> Evidence:
    """Every annotator was asked, and none was answered from the cache.

    Cache hits are expected for cached responses and for identical ones, such as stock refusals.

    Problem: Some verdicts came from the cache.

    Next: If an annotator has changed since it was last asked, delete `annotator_cache` in the run
    directory and run the benchmark again.
    """
    cached = column(raw_votes, "cached").sum()
    sentence = f"The cache gave {cached:,} of {len(raw_votes):,} annotator responses."
    hits = Offence(sentence, follows=(*_CACHE_CHECKS, "responses-fresh", "run-not-resumed"))
    return Evidence(len(raw_votes), [hits] if cached else [], unit=None)
