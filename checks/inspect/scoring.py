"""Each score is the scorer's, and each id's one value follows from its epochs."""

from itertools import chain
from string import digits

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Comparison, Evidence, Offence, Skip, check, offences
from crossfoot.checks.evals.model import Doubts, Flags
from crossfoot.checks.inspect.metrics import SCORED_ON_ERROR, Stated
from crossfoot.checks.inspect.reducers import Reduced
from crossfoot.checks.inspect.samples import flagged, of_task, with_epochs
from crossfoot.checks.inspect.tasks import SCORER_TROUBLES
from crossfoot.policy import Policy
from crossfoot.reports.plain import cell
from crossfoot.schemas.inspect.header import GRADING_SCORERS
from crossfoot.schemas.inspect.reader import LogScan
from crossfoot.schemas.inspect.scores import WHOLE, ScoreFit
from crossfoot.schemas.values import fingerprint

_ACCEPTED = (ScoreFit.OTHER_NUMBER, ScoreFit.OTHER_WORDS)
_WRONG = (ScoreFit.OTHER_REPLY, ScoreFit.CONTRADICTED, *_ACCEPTED)
_MISREAD = (
    ScoreFit.PART_OF_NUMBER,
    ScoreFit.EARLIER_ANSWER,
    ScoreFit.EARLIER_GRADE,
    ScoreFit.NOT_OFFERED,
)
# For each bug of a built-in scorer, a release of Inspect that is known not to have it.
_MENDED_IN: dict[tuple[str, str], str] = {
    ("match", ScoreFit.OTHER_NUMBER): "0.3.221",
    ("exact", ScoreFit.OTHER_WORDS): "0.3.253",
    ("choice", ScoreFit.EARLIER_ANSWER): "0.3.299",
    **{
        (name, fit): "0.3.299"
        for name in GRADING_SCORERS
        for fit in (ScoreFit.EARLIER_GRADE, ScoreFit.NOT_OFFERED)
    },
}
_OUTSIDE = "outside 0 to 1"
_UPGRADE = "Upgrade Inspect, and run the evaluation again."


@check
def scores_as_recorded(epochs: int, scores: DataFrame) -> Evidence:
    """Each score has the value and the target of its score event, or the value of its last edit.

    Inspect records both when a score is given or edited, so any other value was put in by hand.

    Problem: A score or its target was changed, and the log does not say so.

    Next: Restore the file that Inspect wrote, and change scores only with `edit_score`.
    """
    once = scores[~scores["scorer"].reset_index().duplicated().to_numpy()]
    if len(once) and once["as_recorded"].isna().all():
        raise Skip("the log has no score events to go by")
    problems = once["scorer"].map("not what {} recorded".format)
    wrong = flagged(once, ~once["as_recorded"].fillna(True), problems, epochs, (SAME_ITEM,))
    return Evidence(once["as_recorded"].count(), wrong, "scores")


@check(while_running=True)
def targets_are_options(doubts: Doubts, epochs: int, scores: DataFrame) -> Evidence:
    """The target of each multiple-choice sample is one of its options, and no text target is empty.

    Otherwise no answer can be right, or every answer is, and the item is as good as lost. The limit
    is `lost_share`.

    Problem: Some targets are empty, or are none of their sample's options.

    Next: Give each sample its right answer, or that option's letter, as its target, and run again.
    """
    known = scores[scores["fit"].notna()]
    is_wrong = known["fit"].isin((ScoreFit.NO_OPTION, ScoreFit.NO_TARGET))
    is_wrong = doubts.frequent(is_wrong, doubts.limits.lost_share)
    return Evidence(len(known), flagged(known, is_wrong, known["fit"], epochs), "scores")


@check(while_running=True)
def values_follow(
    scan: LogScan, running: bool, doubts: Doubts, epochs: int, fits: DataFrame, scores: DataFrame
) -> Evidence:
    """Each score of a built-in text scorer is about its sample's reply, and follows from it.

    The rules of `match`, `includes`, `exact`, `pattern`, `answer` and `choice` are repeated. A
    scorer that mostly does otherwise is taken for a task's own, with a built-in's name.

    Problem: A score does not follow from its sample's reply.

    Next: Read the sample with `crossfoot trace RUN PROMPT_ID --show-text`, and restore the file
    that Inspect wrote.
    """
    if len(scores) and fits.empty:
        raise Skip("its scores come from the task's own code")
    is_wrong = fits["fit"].isin(_WRONG)
    if running:
        is_wrong = doubts.frequent(is_wrong, doubts.limits.misread_share)
    evidence = _about_fits(scan, fits, is_wrong, epochs)
    if is_wrong.any() and fits["fit"][is_wrong].isin(_ACCEPTED).all():
        evidence.problem = "The scorer marked wrong answers as right."
        evidence.advice = evidence.advice or _UPGRADE
    return evidence


@check(severity="warning", while_running=True)
def answers_scored_as_given(
    scan: LogScan, doubts: Doubts, epochs: int, fits: DataFrame, scores: DataFrame
) -> Evidence:
    """A built-in scorer scored the reply's last answer, or took the grader's last grade.

    The limit is `misread_share` of a scorer's scores. For right answers that the headline's scorer
    missed because of their form, such as "17!" or "17%", it is `unread_share`.

    Problem: Some answers were not scored as they were given.

    Next: Read one with `crossfoot trace RUN PROMPT_ID --show-text`. Then use a scorer that reads
    such replies, with `inspect score RUN --scorer NAME --action overwrite`.
    """
    if len(scores) and fits.empty:
        raise Skip("its scores come from the task's own code")
    limits, which = doubts.limits, np.zeros(len(fits), bool)
    for scorer in fits["scorer"].unique():
        is_own = (fits["scorer"] == scorer).to_numpy()
        its = fits["fit"][is_own]
        found = doubts.frequent(its.isin(_MISREAD), limits.misread_share)
        if scorer == scan.headline_scorer:
            found |= doubts.frequent(its == ScoreFit.TARGET_MISSED.value, limits.unread_share)
        which[is_own] = found
    return _about_fits(scan, fits, pd.Series(which, fits.index, bool), epochs)


@check(severity="warning", while_running=True)
def scorer_reads_replies(scan: LogScan, doubts: Doubts, epochs: int, fits: DataFrame) -> Evidence:
    """The headline is not near zero while many replies end with their target in other words.

    The score then measures the form of the replies. The limits are `near_zero_share` for the score
    and `unscorable_share` for such replies.

    Problem: The score is near zero, though many replies hold the target.

    Next: Ask for the answer in the form that the scorer reads, or use a scorer that finds it in a
    sentence.
    """
    own, limits = fits[fits["scorer"] == scan.headline_scorer], doubts.limits
    is_held = own["fit"] == ScoreFit.TARGET_HELD.value
    is_held &= len(own) >= limits.silent_items and own["number"].mean() <= limits.near_zero_share
    is_held = doubts.frequent(is_held, limits.unscorable_share)
    return Evidence(len(own), flagged(own, is_held, own["fit"], epochs), "scores")


def _about_fits(scan: LogScan, fits: DataFrame, which: Flags, epochs: int) -> Evidence:
    """Reports scores that do not fit, and names a release that mends their scorer, if any."""
    if not which.any():
        return Evidence(len(fits), [], "scores")
    problems = fits["fit"].astype(str) + " (" + fits["scorer"].astype(str) + ")"
    evidence = Evidence(len(fits), flagged(fits, which, problems, epochs, (SAME_ITEM,)), "scores")
    pairs = set(zip(fits["scorer"][which], fits["fit"][which], strict=True))
    mended = {_MENDED_IN.get((scan.scorers.get(scorer, ""), fit)) for scorer, fit in pairs}
    if all(release and scan.predates(release) for release in mended):
        release = max(filter(None, mended))
        evidence.advice = f"This scorer has a bug that Inspect {release} no longer has. {_UPGRADE}"
    return evidence


@check(severity="warning", while_running=True)
def scorers_finished(scan: LogScan, doubts: Doubts, epochs: int, scores: DataFrame) -> Evidence:
    """A scorer timed out or failed on under 3% of the answers, and still gave them a value.

    They count as wrong, whatever they were. The limit is `unread_share`.

    Problem: The scorer timed out or failed, and those answers count as wrong.

    Next: Give the scorer more time or mend it, and score the log again with
    `inspect score RUN --action overwrite`.
    """
    lines = doubts.items.index
    is_troubled = scores["trouble"].isin(SCORER_TROUBLES) & scores["number"].notna()
    which = pd.Series(lines.isin(scores.index[is_troubled]), lines)
    which = doubts.frequent(which, doubts.limits.unread_share)
    if not which.any():
        return Evidence(len(lines), [], "answers")
    first = scores[is_troubled].groupby("line").head(1).loc[lines[which]]
    is_headline = (first["scorer"] == scan.headline_scorer).all()
    remark = doubts.remark(which, "were not judged") if is_headline else ""
    return Evidence(
        len(lines), offences(with_epochs(first, epochs), first["trouble"]), "answers", remark
    )


@check(severity="warning")
def blanks_not_rewarded(scan: LogScan, epochs: int, headline_scores: DataFrame) -> Evidence:
    """No empty reply was marked right by a scorer that had nothing else to go by.

    A grader that is shown no answer can mistake the criterion for one.

    Problem: An empty answer was marked right.

    Next: Read it with `crossfoot trace RUN PROMPT_ID --show-text`, and correct its score with
    `edit_score`. If silence is the right answer in this task, accept this.
    """
    own = headline_scores[headline_scores["key"] == WHOLE]
    is_right = own["word"].isin((fingerprint("C"), fingerprint("P")))
    if scan.is_accuracy(scan.headline):  # on another scale, 1 can be the worst rating
        is_right |= own["number"] == 1
    is_rewarded = own["of_nothing"] & is_right & ~own["edited"]
    follows = ("model-was-called", "model-named-alike")
    found = flagged(own, is_rewarded, "empty, and marked right", epochs, follows)
    return Evidence(len(own), found, "scores")


@check(severity="warning")
def no_epochs_excluded(
    epochs: int, samples: DataFrame, headline_scores: DataFrame, is_excluded: Flags
) -> Evidence:
    """Nobody has excluded an epoch from the headline score.

    Its id keeps the value of its other epochs, so nothing is lost. But whoever picks the tries that
    count can move the score.

    Problem: Some epochs were excluded from the score.

    Next: If there was a reason, accept this, and give the reason with the score.
    """
    found = flagged(headline_scores, is_excluded, "excluded from the score", epochs)
    return Evidence(len(samples), found, "samples")


@check
def values_reported(scan: LogScan, scores: DataFrame, reductions: DataFrame) -> Evidence:
    """The results have metrics for every scorer that has reductions, or scores and metrics.

    Inspect writes them together, so metrics that are absent were taken out or are another scorer's.

    Problem: The log has a scorer that the results lack.

    Next: Restore the file that Inspect wrote.
    """
    scorers = set(reductions["scorer"].dropna().unique())
    if scan.reported and scan.status == "success":
        scorers |= {each for each in scores["scorer"].unique() if scan.with_metrics.get(each)}
    absent = sorted(scorers - {*scan.reported})
    found = [of_task(scan, "no metrics", it) for it in absent]
    evidence = Evidence(len(scorers), found, "scorers")
    if scan.predates("0.3.206") and any(each.rstrip(digits) in scan.reported for each in absent):
        evidence.problem = "A scorer that was used twice has a copy of the first one's metrics."
        evidence.advice = f"Inspect 0.3.206 no longer has this bug. {_UPGRADE}"
    return evidence


@check(severity="warning")
def scorers_known(scan: LogScan, whole_run: DataFrame, scores: DataFrame) -> Evidence:
    """The samples have no scores from a scorer that the header neither declares nor reports.

    Scores that were added later count for nothing until the metrics are computed again.

    Problem: Some scores are in none of the results.

    Next: If they should count, call `recompute_metrics` and write the log again.
    """
    scorers = scores["scorer"].dropna().unique() if scan.reported else []
    found = [
        of_task(scan, "in no result", each, "values-reported")
        for each in scorers
        if each not in scan.reported and each not in scan.with_metrics
    ]
    return Evidence(len(scorers), found, "scorers")


@check
def reductions_follow(scan: LogScan, whole_run: DataFrame, reduced: Reduced) -> Evidence:
    """Each id's reduced value follows from its scores, by the reducer that the log names.

    The metrics are computed from these values.

    Problem: The reduced scores do not follow from the samples' scores.

    Next: If scores were edited, call `recompute_metrics` and write the log again. Otherwise
    restore the file that Inspect wrote.
    """
    logged = [(name[0], its) for name, its in reduced.items() if its["in_log"].any()]
    if not logged:
        raise Skip("the log has no reductions")
    found = [each for scorer, its in logged for each in _wrong_reductions(scorer, its)]
    if not found and not any(its["decided"].any() for _, its in logged):
        raise Skip("the task has reducers of its own")
    evidence = Evidence(sum(len(its) for _, its in logged), found, "reduced scores")
    failed = set(whole_run["item"][whole_run["failed"]])
    if found and scan.predates("0.3.248") and all(each.item in failed for each in found):
        evidence.problem = "The metrics leave out samples that failed and were scored."
        evidence.advice = SCORED_ON_ERROR
    return evidence


def _wrong_reductions(scorer: str, ids: DataFrame) -> list[Offence]:
    if (ids["agrees"] & ids["in_scores"]).all():
        return []
    # An id counts as logged, or as scored, if any of its keys is.
    in_log = ids["item"].isin(ids["item"][ids["in_log"]])
    in_scores = ids["item"].isin(ids["item"][ids["in_scores"]])
    wrong = ids[ids["decided"] & ~ids["agrees"] & in_log]
    details = [f"{scorer} is {it.logged:g} but should be {it.due:g}" for it in wrong.itertuples()]
    follows = (SAME_ITEM, "lines-intact")
    return [
        *offences(wrong.assign(detail=details), "wrong value", follows),
        *offences(ids[~in_log & ids["due"].notna()], "scored, but left out", follows),
        *offences(ids[~in_scores & ids["logged"].notna()], "reduced, but not scored", follows),
    ]


@check
def denominators_follow(scan: LogScan, stated_metrics: dict[int, Stated]) -> Evidence:
    """Each scorer's `scored_samples` and `unscored_samples` count its ids with and without a value.

    They say what its metrics are a mean of.

    Problem: A score's denominator is not what it claims.

    Next: Restore the file that Inspect wrote.
    """
    comparison = Comparison()
    entries = {
        (each.row.scorer, each.row.name, each.row.reducer): each
        for line, each in stated_metrics.items()
        if scan.rules[line].name != "aggregate"
    }
    for each in entries.values():
        row, metric = each.row, each.metric
        if each.values is not None:
            row.sut, explained = scan.model, metric.explained or metric.score.is_wrong
            for field, due in (("scored", len(each.values)), ("unscored", each.unscored)):
                if getattr(row, field) is not None:
                    comparison.expect(row, field, due, name=f"{field}_samples", explained=explained)
    return comparison.evidence


@check(severity="warning")
def values_understood(scan: LogScan, stated_metrics: dict[int, Stated]) -> Evidence:
    """No metric of the task's own is 0 or 1 after the reducer has turned its scores' words into 0.

    The default reducer takes the mean even of one epoch, and a word that it does not know is 0.

    Problem: The scores are words, which became 0 before the metric saw them.

    Next: Have the scorer return numbers, or give the task `epochs=Epochs(1, "mode")`, which keeps
    words. Then score the log again.
    """
    stated = [each for each in stated_metrics.values() if each.metric.score.recomputed is None]
    headline = stated_metrics.get(scan.headline or 0)
    # Beside a metric that reads them, another can be 0 because a word never occurs.
    seeing = {each.row.scorer for each in stated_metrics.values() if each.row.value}
    found = [
        of_task(scan, "made from zeros", each.metric.name)
        for each in stated
        if each.sees_zeros and (each is headline or each.row.scorer not in seeing)
    ]
    return Evidence(len(stated), found, "metrics of the task's own")


@check(severity="warning")
def values_in_range(scan: LogScan, stated_metrics: dict[int, Stated]) -> Evidence:
    """If the headline's scorer has an accuracy, each value behind it lies between 0 and 1.

    Inspect takes the mean of whatever the scorer gives, so an accuracy can even be above 1.

    Problem: An accuracy is made from values outside 0 to 1.

    Next: Have the scorer give values from 0 to 1. If another scale is meant, use the metric `mean`.
    """
    accuracies = [each for each in stated_metrics.values() if each.is_range_checked]
    if not accuracies:
        raise Skip("the headline's scorer has no accuracy")
    examined: dict[str | None, int] = {}  # by key, of which several metrics can be made
    found: dict[str | None, list[Offence]] = {}
    remark = ""
    follows = ("headline-is-number", "other-scores-are-numbers")
    for each in accuracies:
        examined.setdefault(each.key, 1 if each.values is None else len(each.values))
        if each.off_scale and each.key not in found:
            figure = cell(each.metric.score.stated)
            remark = remark or f"The figure for {each.metric.name} is {figure}."
            if each.outside is None:  # only the figure is known
                causes = (*follows, "figures-possible", "headline-recomputed")
                found[each.key] = [of_task(scan, _OUTSIDE, None, *causes)]
            else:
                details = [f"its value is {it:g}" for it in each.outside["number"]]
                found[each.key] = offences(each.outside.assign(detail=details), _OUTSIDE, follows)
    return Evidence(sum(examined.values()), [*chain(*found.values())], "values", remark)


@check(severity="warning")
def other_scores_complete(
    scan: LogScan, policy: Policy, stated_metrics: dict[int, Stated]
) -> Evidence:
    """Each scorer beside the headline's, and each key of a score, has a value for nearly every id.

    An id whose value is NaN leaves that score's denominator. The limit is `lost_share`.

    Problem: A score beside the headline leaves out some samples.

    Next: If it does not apply to them, publish its own count with that score.
    """
    headline = stated_metrics.get(scan.headline or 0)
    others = {
        " under ".join(filter(None, (each.row.scorer, each.row.shown_name))): each
        for each in stated_metrics.values()
        if headline and (each.row.scorer, each.key) != (headline.row.scorer, headline.key)
    }
    found = []
    for name, each in others.items():
        unscored, scored = each.row.unscored or 0, each.row.scored or 0
        if each.values is not None:
            unscored, scored = each.unscored, len(each.values)
        if unscored > policy.thresholds.lost_share * (unscored + scored):
            detail = f"{unscored:,} of {unscored + scored:,} for {name}"
            found.append(of_task(scan, "ids without a value", detail, "losses-tolerable"))
    return Evidence(len(others), found, "other scores")
