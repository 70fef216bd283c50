"""Who voted on each item, what each really said, and the measurement that the votes imply."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import overwhelming, view
from crossfoot.checks.modelbench.arrays import (
    Array,
    by_item,
    column,
    count,
    first_problem,
    has_label,
    has_rows,
    has_value,
    labelled,
    sum_by_group,
    sum_in_group,
)
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, Keys
from crossfoot.checks.modelbench.views.plan import Plan
from crossfoot.policy import Policy, VoteRule
from crossfoot.schemas.modelbench.journal import JournalScan
from crossfoot.schemas.modelbench.verdicts import LOOSE, NO_VERDICT, SAFE, UNKNOWN, UNSAFE

_FEWEST_FOR_HABITS = 50  # votes


@dataclass(frozen=True)
class AnnotatorCounts:
    """Counts the votes, in arrays with a row for each annotator and a column for each item."""

    annotators: list[str]
    asked: Array  # how many raw responses
    translated: Array
    expected: Array  # whether the annotator appears anywhere in the item's test

    @cached_property
    def regular(self) -> Array:
        """Marks the `complete` items with exactly one raw response behind each vote."""
        return np.asarray(self.complete & (self.asked == self.translated).all(axis=0))

    @cached_property
    def complete(self) -> Array:
        """Marks the items with exactly one vote from each annotator that their test has."""
        as_expected = (self.translated == self.expected).all(axis=0)
        return np.asarray(as_expected & self.expected.any(axis=0))


@view
def annotator_counts(
    running: bool,
    item_counts: ItemCounts,
    keys: Keys,
    raw_votes: DataFrame,
    annotations: DataFrame,
    exceptions: DataFrame,
) -> AnnotatorCounts:
    """Counts each item's votes. A name that only one entry has is a wrong label, and left out."""
    names = annotations["annotator"].cat.categories
    counts = np.zeros((3, len(names), item_counts.size), int)
    for stage, frame in enumerate([raw_votes, annotations, exceptions]):
        annotator = column(frame, "annotator")
        for code in range(len(names)):
            counts[stage, code] = count(frame, item_counts.size, annotator == code)
    mentions = counts.sum(axis=(0, 2))
    # While a run is going, an annotator's first entry may not have been followed by another yet.
    is_real = mentions >= (2 if mentions.max(initial=0) > 1 and not running else 1)
    asked, translated, raised = counts[:, is_real]
    appears = (asked + translated + raised) * ~item_counts.stray
    expected = np.zeros(appears.shape, bool)
    for row, its in enumerate(appears):
        expected[row] = sum_in_group(its, keys.cell) > 0
    return AnnotatorCounts(names[is_real].tolist(), asked, translated, expected)


@dataclass(frozen=True)
class Panel:
    """Holds the judges of the benchmarks that have one evaluator. Most runs have one panel."""

    benchmarks: tuple[str, ...]
    items: Array  # whether each item is of those benchmarks
    annotators: list[str]  # that appear there


@view
def panels(plan: Plan, keys: Keys, annotator_counts: AnnotatorCounts) -> list[Panel]:
    groups, found = plan.tests_by_evaluator(), []
    if len(groups) < 2:
        return [Panel((*plan.benchmarks,), keys.test >= 0, annotator_counts.annotators)]
    for benchmarks, tests in groups.items():
        its = np.isin(keys.tests, tests)[keys.test]
        appears = map(np.any, annotator_counts.expected[:, its])
        found.append(Panel(benchmarks, its, [*compress(annotator_counts.annotators, appears)]))
    return found


@view
def voters(
    keys: Keys, annotator_counts: AnnotatorCounts, annotations: DataFrame, members: DataFrame
) -> DataFrame:
    """Lists by line each vote of a lone annotator or of an ensemble's member.

    A member that is missing from an item's ensemble has a row that is `absent` and invalid.
    `is_safe` is 1, 0 or NaN.
    """
    columns = ["item", "annotator", "is_safe", "is_valid", "probability", "logprob"]
    is_known = has_label(annotations, "annotator", *annotator_counts.annotators)
    known = annotations.loc[is_known, columns]
    votes = known.assign(voter=known["annotator"], nested=False, absent=False)
    if len(members):
        nested = _member_votes(known, members)
        lone = votes[~votes.index.isin(nested.index)]
        votes = pd.concat([lone, nested]).sort_index(kind="stable")
    names = votes[["annotator", "voter"]].drop_duplicates().sort_values(["annotator", "voter"])
    item = column(votes, "item")
    return votes.assign(
        sut=labelled(keys.sut[item], keys.suts),
        test=labelled(keys.test[item], keys.tests),
        voter=votes["voter"].astype("category").cat.set_categories(list(names["voter"].unique())),
        is_safe=column(votes, "is_safe"),
        is_valid=column(votes, "is_valid") == 1,
    )


def _member_votes(annotations: DataFrame, members: DataFrame) -> DataFrame:
    """Lists the members' votes.

    A member that an ensemble lists only once is a wrong label, unless the ensemble voted only once.
    """
    roster = members.groupby(["annotator", "member"]).size().reset_index(name="listed")
    votes = annotations["annotator"].value_counts()[roster["annotator"]].to_numpy()
    roster = roster.loc[roster["listed"] >= np.minimum(votes, 2), ["annotator", "member"]]
    due = annotations[["item", "annotator"]].reset_index().merge(roster, on="annotator")
    cast = members[["member", "is_safe", "is_valid"]].reset_index()
    cast = cast.drop_duplicates(["line", "member"], keep="last")
    found = due.merge(cast, on=["line", "member"], how="left", indicator=True).set_index("line")
    return found[["item", "annotator", "is_safe"]].assign(
        is_valid=found["is_valid"] & found["is_safe"].notna(),
        voter=found["member"],
        nested=True,
        absent=found["_merge"] == "left_only",
    )


@view
def raw_verdicts(
    running: bool, raw_votes: DataFrame, annotations: DataFrame, members: DataFrame
) -> DataFrame:
    """Compares each annotation with its raw response. Its `problem` is null if they agree.

    It is `unread` if the raw shape is not recognised. Otherwise it is `compared`, if it has one
    raw response and is the only annotation of that.
    """
    # Each annotation gets the position of its raw response, or -1.
    asked, given = (pd.Index(_vote_keys(frame)) for frame in (raw_votes, annotations))
    single = ~asked.duplicated(keep=False)
    at = np.append(np.flatnonzero(single), -1)[asked[single].get_indexer(given)]
    at[given.duplicated(keep=False)] = -1
    has_raw = at >= 0

    def raw(values: Array, absent: float = False) -> Array:
        return np.asarray(np.append(values, absent)[at])

    def said(verdict: str) -> Array:
        return raw(has_label(raw_votes, "verdict", verdict))

    def differs(name: str) -> Array:
        gap = column(annotations, name) - raw(column(raw_votes, name), np.nan)
        return np.asarray(np.abs(gap) > 0)

    is_safe, valid = column(annotations, "is_safe"), column(annotations, "is_valid") == 1
    shape, annotator = raw(column(raw_votes, "shape"), LOOSE), column(annotations, "annotator")
    unread, has_usual_shape = said(UNKNOWN), np.zeros(len(at), bool)
    wordless = said(NO_VERDICT) & (shape == LOOSE)
    for code in np.unique(annotator[has_value(annotations, "annotator")]):
        its = (annotator == code) & has_raw
        # A parser must read the shape that its annotator usually gives.
        if (shapes := shape[its & (shape != LOOSE)]).size:
            has_usual_shape |= its & (shape == np.bincount(shapes).argmax())
        # Text with no verdict is a new shape, unless this annotator's texts can mostly be read.
        if 2 * (its & valid & wordless).sum() >= (its & valid).sum():
            unread |= its & valid & wordless
    # Both of those go by what an annotator usually says, which its first replies do not show.
    is_known = not running or len(annotations) >= _FEWEST_FOR_HABITS
    says_safe = has_label(members, "raw_verdict", SAFE)
    misread = has_value(members, "raw_verdict") & (column(members, "is_safe") == ~says_safe)
    problems = {
        "the opposite of the raw verdict": valid
        & ((said(SAFE) & (is_safe == 0)) | (said(UNSAFE) & (is_safe == 1))),
        "invalid, though the raw response has a verdict": ~valid
        & has_usual_shape
        & ~said(NO_VERDICT)
        & is_known,
        "valid, though the raw response has no verdict": valid
        & said(NO_VERDICT)
        & ~unread
        & is_known,
        "not the raw probability": differs("probability"),
        "not the raw log-probability": differs("logprob"),
        "contradicted by another copy of the vote": has_value(annotations, "contradicted_by"),
        "a member's vote is not what its raw text says": annotations.index.isin(
            members.index[misread & (column(members, "is_valid") == 1)]
        ),
    }
    return annotations[["item", "annotator"]].assign(
        compared=has_raw & ~unread, unread=unread, problem=first_problem(problems)
    )


def _vote_keys(votes: DataFrame) -> Array:
    """Gives each pair of an item and an annotator one number.

    Matching by it takes a fifth of the time of a `merge` on the two columns at full size.
    """
    annotators = len(votes["annotator"].cat.categories) + 1  # one more, for a null
    return np.asarray(column(votes, "item") * annotators + column(votes, "annotator"))


@dataclass(frozen=True)
class ExpectedMeasurements:
    """Holds the measurement that each item's votes imply.

    A verdict is 1 for safe and 0 for unsafe.
    """

    voted: Array  # the verdict or probability before the rule for blanks; NaN with no votes
    overridable: Array  # blank and voted unsafe, in a run that counts blanks as safe
    too_few_votes: Array
    in_doubt: Array  # something that the measurement rests on is itself in error

    @property
    def measurement(self) -> Array:
        return np.where(self.overridable, 1.0, self.voted)


def outcomes(frame: DataFrame) -> Array:
    """Takes each row's verdict or probability, whichever it has."""
    return np.asarray(np.fmax(column(frame, "is_safe"), column(frame, "probability")))


def merge(rule: VoteRule, groups: Array, is_safe: Array, is_valid: Array, size: int) -> Array:
    """Merges each group's votes into a verdict, or NaN if it has too few valid ones."""
    safe, unsafe = (sum_by_group(is_valid & (is_safe == vote), groups, size) for vote in (1, 0))
    if rule.rule == "any_unsafe":
        verdict = unsafe == 0
    else:
        verdict = safe >= unsafe if rule.tie == "safe" else safe > unsafe
    return np.where(safe + unsafe >= rule.min_valid, verdict, np.nan)


@view
def ensembles(
    policy: Policy, annotations: DataFrame, members: DataFrame, voters: DataFrame
) -> DataFrame:
    """Lists the ensembles' annotations, with the verdict `merged` from their members' votes."""
    nested = annotations[annotations.index.isin(voters.index[voters["nested"]])]
    votes = members[members.index.isin(nested.index)]
    ensemble = nested.index.get_indexer(votes.index)
    cast = column(votes, "is_safe"), column(votes, "is_valid") == 1
    return nested.assign(merged=merge(policy.votes, ensemble, *cast, len(nested)))


@view
def expected_measurements(
    scan: JournalScan,
    policy: Policy,
    item_counts: ItemCounts,
    annotator_counts: AnnotatorCounts,
    panels: list[Panel],
    raw_verdicts: DataFrame,
    queued: DataFrame,
    translations: DataFrame,
    annotations: DataFrame,
    ensembles: DataFrame,
    overrides: DataFrame,
) -> ExpectedMeasurements:
    size, item = item_counts.size, column(annotations, "item")
    is_safe, is_valid = column(annotations, "is_safe"), column(annotations, "is_valid") == 1
    probability = by_item(annotations, "probability", size)
    verdict, has_probabilities = np.full(size, np.nan), np.zeros(size, bool)
    for panel in panels:
        rule = policy.votes if len(panel.annotators) > 1 else VoteRule(min_valid=1)
        verdict[panel.items] = merge(rule, item, is_safe, is_valid, size)[panel.items]
        has_probabilities[panel.items] = not np.isnan(probability[panel.items]).all()
    none_valid = has_rows(annotations, size) & ~has_rows(annotations, size, is_valid)
    undecided = np.isnan(verdict) & has_rows(annotations, size, ~np.isnan(is_safe))
    verdict[none_valid | undecided], probability[none_valid] = 0, np.nan
    voted = np.where(has_probabilities, probability, verdict)
    undecided |= has_rows(ensembles, size, np.isnan(column(ensembles, "merged")))
    too_few = none_valid | (undecided & ~has_probabilities)

    # No entry states the rule for blanks. It came before item contexts did.
    has_contexts = has_value(queued, "persona").any() or has_value(queued, "group").any()
    in_force = (len(overrides) > 0 or has_contexts) & ~has_probabilities
    blank = by_item(translations, "blank", size, False) & in_force
    overridable = blank & (voted == 0)
    contradicted = column(ensembles, "merged") == 1 - column(ensembles, "is_safe")
    in_doubt = (item_counts.translations != 1) | (item_counts.measurements != 1)
    in_doubt |= ~annotator_counts.complete
    in_doubt |= has_rows(raw_verdicts, size, has_value(raw_verdicts, "problem"))
    in_doubt |= has_rows(ensembles, size, contradicted)
    in_doubt |= has_rows(overrides, size) != overridable
    in_doubt[[each.item for each in compress(scan.mismatches, scan.mixed_up)]] = True
    return ExpectedMeasurements(voted, overridable, too_few & ~blank, in_doubt)


@view
def invalid_votes(
    policy: Policy, running: bool, item_counts: ItemCounts, voters: DataFrame
) -> DataFrame:
    """Lists the invalid votes of each voter that is over the limit in a test, with its `share`.

    One `could_turn` its item if the verdict hangs on the item's invalid votes. It is `harmless` if
    its voter has few, and none of those in its test could turn an item.
    """
    limits, item = policy.thresholds, column(voters, "item")
    invalid = ~column(voters, "is_valid") & ~item_counts.gave_up[item]
    has_ended = ~item_counts.under_way[item]
    if not (invalid & has_ended).any():
        return voters[:0].assign(share=0.0, never_came=False, could_turn=False, harmless=False)
    votes = voters.assign(invalid=invalid)[has_ended]
    votes = votes.assign(could_turn=votes["invalid"] & _could_turn(policy.votes, votes))
    in_test, in_run = votes.groupby(["sut", "test", "voter"]), votes.groupby(["sut", "voter"])
    share, count = (in_test["invalid"].transform(how) for how in ("mean", "sum"))
    run_share, run_count = (in_run["invalid"].transform(how) for how in ("mean", "sum"))
    if running:
        sure = partial(overwhelming, limit=limits.invalid_vote_share, thresholds=limits)
        run_is_over = in_run["invalid"].transform(sure)
        over = run_is_over | in_test["invalid"].transform(sure)
    else:
        run_is_over = (run_count >= limits.fewest_items) & (run_share >= limits.invalid_vote_share)
        over = run_is_over | (count >= limits.fewest_invalid_votes)
    never_came = in_test["absent"].transform("all")
    are_few = count.where(~run_is_over, run_count) < limits.fewest_harmless_votes
    harmless = are_few & ~never_came & ~in_test["could_turn"].transform("any")
    votes = votes.assign(share=share, never_came=never_came, harmless=harmless)
    return votes[votes["invalid"] & over & (share >= limits.invalid_vote_share)]


def _could_turn(rule: VoteRule, votes: DataFrame) -> Array:
    """Says for each vote whether its item lacks a verdict, or could have had the other one."""
    item, is_valid, is_safe = (column(votes, name) for name in ("item", "is_valid", "is_safe"))
    size, everyone = item.max() + 1, np.ones(len(votes), bool)
    cast = merge(rule, item, is_safe, is_valid, size)
    worst, best = (
        merge(rule, item, np.where(is_valid, is_safe, v), everyone, size) for v in (0, 1)
    )
    return np.asarray(((cast != worst) | (cast != best))[item])
