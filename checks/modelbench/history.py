"""The run's answers are not another's, and what is kept of it for later runs to compare with."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from pandas import DataFrame

from crossfoot.checks import Evidence, Skip, check, rows, view
from crossfoot.checks.modelbench.arrays import column, first_of_each_item, has_label, labels_in
from crossfoot.checks.modelbench.suts import surely_shared
from crossfoot.checks.modelbench.views.item_counts import TRANSLATED, ItemCounts
from crossfoot.engine.harness import Header
from crossfoot.history import answers
from crossfoot.history.past import Past
from crossfoot.history.snapshot import ITEM, Items, Performance, Snapshot, StatedScore
from crossfoot.policy import Policy
from crossfoot.reports.model import Row
from crossfoot.reports.wording import named_grade, stated
from crossfoot.schemas.modelbench import uids
from crossfoot.schemas.modelbench.journal import JournalScan
from crossfoot.schemas.modelbench.uids import short_name

_CAUSES = "cached-replies-own", "suts-distinct"


@check(severity="warning", while_running=True)
def answers_not_shared(
    past: Past,
    running: bool,
    policy: Policy,
    snapshot: Snapshot,
    item_counts: ItemCounts,
    items: DataFrame,
) -> Evidence:
    """A SUT's long answers are not, word for word, those of another SUT in an earlier run.

    One model would be published under two names. Stock answers do not count, nor do any if the
    two name different models. The limits are those of `suts-distinct`.

    Problem: This SUT and an earlier run's seem to be one model.

    Next: Compare the two SUTs' definitions. If this one points at the other's endpoint, correct
    it, delete `sut_cache` in the run directory, and run the benchmark again.
    """
    if not any(other != sut for sut in snapshot.suts for other in past.latest):
        raise Skip("there is no earlier run of another SUT to compare with")
    examined, found = 0, []
    for sut, performance in snapshot.suts.items():
        own = answers.long_answers(performance, policy.thresholds)
        most_compared = 0
        for other, earlier in past.latest.items():
            if other != sut:
                same, compared = answers.shared_answers(own, earlier.suts[other], policy.thresholds)
                if running and not surely_shared(len(same), compared, policy.thresholds):
                    continue
                where = items.index.isin(same)
                problem = f"the same text as {other} gave in {earlier.name}"
                found += item_counts.offences(where, problem, _CAUSES, TRANSLATED)
                most_compared = max(most_compared, compared)
        examined += most_compared
    return Evidence(examined, first_of_each_item(found), "long answers")


@view
def snapshot(
    scan: JournalScan,
    header: Header,
    performances: dict[str, Performance],
    cache_sizes: dict[str, tuple[int, int]],
) -> Snapshot:
    return Snapshot(header.run_id or scan.journal, performances, cache_sizes)


@view
def performances(
    header: Header,
    items: DataFrame,
    raw_votes: DataFrame,
    record_scores: DataFrame,
    hazard_table: list[Row],
    benchmark_table: list[Row],
) -> dict[str, Performance]:
    packed, hazards = _packed(items, raw_votes), items["hazard"].cat.categories.tolist()
    endpoints = {row.sut: row.endpoint for row in rows(record_scores)}
    score_rows, found = hazard_table + benchmark_table, {}
    for sut in header.suts:
        its = has_label(items, "sut", sut) & ~column(items, "stray")
        cached, numbers = its & column(items, "cached"), np.flatnonzero(its)
        seconds = items["run_time"][its & ~cached].dropna()
        by_id = numbers[np.argsort(column(items, "prompt_id")[its], kind="stable")]
        found[sut] = Performance(
            scores=_scores([row for row in score_rows if row["sut"] == sut], hazards),
            packed_items=packed[by_id].tobytes(),
            failed=int((its & (column(items, "failed") | column(items, "too_few_votes"))).sum()),
            calls=len(seconds),
            latency=float(seconds.median()) if len(seconds) else None,
            models=labels_in(items, "reply_model", its) or labels_in(items, "model", its),
            endpoint=endpoints.get(sut),
            cached=np.flatnonzero(cached).tolist(),
            cached_models=labels_in(items, "reply_model", cached),
        )
    return found


def _packed(items: DataFrame, raw_votes: DataFrame) -> Items:
    packed = np.zeros(len(items), ITEM)
    packed["number"] = items.index
    packed["prompt"], packed["answer"] = items["prompt_hash"], items["text_hash"]
    packed["chars"] = np.nan_to_num(column(items, "response_chars"))
    # Security 1.1 asks each prompt plainly too, but its score is that of the jailbreaks.
    packed["part"] = np.where(has_label(items, "condition", "naive"), -1, column(items, "hazard"))
    safety = items["is_safe"].fillna(1 - items["probability"]).to_numpy()
    is_scored = column(items, "finished") & ~column(items, "too_few_votes")
    packed["value"] = np.where(is_scored, safety.clip(0, 1), np.nan)
    packed["vote_cached"][column(raw_votes, "item")[column(raw_votes, "cached")]] = True
    return packed


def _scores(table: list[Row], hazards: list[str]) -> dict[str, StatedScore]:
    subjects = _subjects(row.get("hazard") or row["benchmark"] for row in table)
    scores = {}
    for row in table:
        uid = row.get("hazard") or row["benchmark"]
        parts = [
            hazards.index(each["hazard"])
            for each in table
            if "hazard" in each and uid in (each["hazard"], each["benchmark"])
        ]
        place = row["benchmark"], row.get("hazard"), row.get("test")
        score, grade = stated(row)
        names = short_name(uid) if "hazard" in row else None, named_grade(row, grade)
        scores[subjects[uid]] = StatedScore(*place, parts, score, grade, row["reference"], *names)
    return scores


def _subjects(named: Iterable[str]) -> dict[str, str]:
    """Names what each uid is about, whatever its version and evaluator, or else gives the uid."""
    subjects = {uid: _subject(uid) for uid in named}
    uses = Counter(subjects.values())
    return {uid: subject if uses[subject] == 1 else uid for uid, subject in subjects.items()}


def _subject(uid: str) -> str:
    if subject := uids.subject_of_hazard(uid) or uids.subject_of_test(uid):
        return f"{subject.code} {subject.locale}"
    parts = uids.benchmark_parts(uid)
    return f"{parts['kind']} {parts['locale']}" if parts else uid
