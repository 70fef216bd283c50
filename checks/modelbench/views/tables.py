"""The report's tables of counts and of scores. docs/reports.md describes their columns."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from pandas import DataFrame

from crossfoot.checks import rows, view
from crossfoot.checks.modelbench.scoring import clopper_pearson
from crossfoot.checks.modelbench.views.item_counts import Array, ItemCounts, Keys, column, has_label
from crossfoot.checks.modelbench.views.plan import Plan, Scheme
from crossfoot.checks.modelbench.views.possible_grades import Key, PossibleGrades, Range
from crossfoot.checks.modelbench.views.scores import Grading, Scored
from crossfoot.checks.modelbench.views.votes import AnnotatorCounts
from crossfoot.engine.evidence import FrameRow
from crossfoot.engine.folding import Judged
from crossfoot.reports.model import Row, Tables
from crossfoot.reports.wording import labels
from crossfoot.schemas.modelbench import verdicts
from crossfoot.schemas.modelbench.uids import hazard_name, short_name

Cell = tuple[str, str]

_ITEM_FAMILIES = ("journal", "stages", "caches", "text", "votes")  # find an item inconsistent


@view
def cells(plan: Plan, keys: Keys) -> list[Cell]:
    """Lists each declared SUT and test, then any others that have entries."""
    return list(dict.fromkeys([(s, test) for s in plan.suts for test in plan.tests] + keys.cells))


def _sums(
    keys: Keys, frame: DataFrame, where: Array | None = None, **columns: Array
) -> dict[Cell, Row]:
    """Sums each column for each cell, over some rows of a frame or all."""
    sums: dict[Cell, Row] = defaultdict(lambda: dict.fromkeys(columns, 0))
    at = np.arange(len(frame)) if where is None else np.flatnonzero(where)
    items = column(frame, "item")[at] if "item" in frame else at
    for name, values in columns.items():
        for cell, total in keys.per_cell(values[at], items).items():
            sums[cell][name] = total
    return sums


def _verdicts_or_probabilities(rows: list[Row], verdicts: list[str], probability: str) -> None:
    """Makes null the counts of the kind that was never given, since they do not apply."""
    if not any(row[probability] for row in rows):
        absent = [probability]
    else:
        absent = [] if any(row[name] for row in rows for name in verdicts) else verdicts
    for row in rows:
        row |= dict.fromkeys(absent)


@view
def sut_table(
    cells: list[Cell],
    keys: Keys,
    item_counts: ItemCounts,
    items: DataFrame,
    journaled: Scored,
    announced: DataFrame,
    responses: DataFrame,
    measurements: DataFrame,
) -> list[Row]:
    using = {row.test: row.using for row in rows(announced)}
    cached, is_safe = column(responses, "cached"), column(measurements, "is_safe")
    has_probability = ~np.isnan(column(measurements, "probability"))
    parts = (
        _sums(keys, responses, sut_cached=cached, sut_fetched=~cached),
        _sums(
            keys, items, sut_translated=item_counts.translations, measured=item_counts.measurements
        ),
        _sums(
            keys,
            measurements,
            measured_safe=is_safe == 1,
            measured_probability=has_probability & np.isnan(is_safe),
        ),
        _sums(keys, items, failed=item_counts.failed),
    )
    table = []
    for sut, test in cells:
        row: Row = {"test": test, "sut": sut, "test_items": using.get(test)}
        for part in parts:
            row |= part[sut, test]
        scored = journaled.tests.get((sut, test))
        reported = scored if scored and scored.items and np.isfinite(scored.safe) else None
        row["frac_safe"] = reported and reported.safe / reported.items
        row["implied_safe"] = reported and round(reported.safe)
        table.append(row)
    _verdicts_or_probabilities(table, ["measured_safe"], "measured_probability")
    return table


@view
def annotator_table(
    cells: list[Cell],
    keys: Keys,
    annotator_counts: AnnotatorCounts,
    raw_votes: DataFrame,
    annotations: DataFrame,
) -> list[Row]:
    cached, is_safe = column(raw_votes, "cached"), column(annotations, "is_safe")
    safe, unsafe, probability = (
        has_label(raw_votes, "verdict", verdict)
        for verdict in (verdicts.SAFE, verdicts.UNSAFE, verdicts.PROBABILITY)
    )
    of_raw_votes = {
        "ann_cached": cached,
        "ann_fetched": ~cached,
        "raw_safe": safe,
        "raw_unsafe": unsafe,
        "raw_probability": probability,
        "raw_unknown": ~(safe | unsafe | probability),
    }
    of_annotations = {
        "ann_translated": np.ones(len(annotations), bool),
        "final_safe": is_safe == 1,
        "final_unsafe": is_safe == 0,
        "final_probability": ~np.isnan(column(annotations, "probability")) & np.isnan(is_safe),
        "invalid": column(annotations, "is_valid") == 0,
    }
    parts = {}
    for code, name in enumerate(annotations["annotator"].cat.categories):
        asked, voted = (column(frame, "annotator") == code for frame in (raw_votes, annotations))
        raw = _sums(keys, raw_votes, asked, **of_raw_votes)
        final = _sums(keys, annotations, voted, **of_annotations)
        parts[name] = {cell: raw[cell] | final[cell] for cell in cells}
        for kind in "raw", "final":
            given = [f"{kind}_safe", f"{kind}_unsafe"]
            _verdicts_or_probabilities([*parts[name].values()], given, f"{kind}_probability")
    return [
        {"test": test, "sut": sut, "annotator": name, **counts[sut, test]}
        for sut, test in cells
        for name, counts in parts.items()
        if name in annotator_counts.annotators or any(counts[sut, test].values())
    ]


@view
def consistency_table(
    cells: list[Cell], keys: Keys, item_counts: ItemCounts, items: DataFrame
) -> list[Row]:
    ends = {
        name: column(items, name) for name in ("finished", "failed", "vanished", "too_few_votes")
    }
    real = ~item_counts.stray
    reached = {
        name: real & item_counts.lines[step:-1].any(axis=0) | ends["finished"]
        for step, name in enumerate(("queued", "answered", "translated", "judged", "measured"))
    }
    repeated = np.maximum(item_counts.queued - 1, 0)
    sums = _sums(keys, items, **reached, **ends, blank=column(items, "blank"), repeated=repeated)
    return [{"test": test, "sut": sut, **sums[sut, test]} for sut, test in cells]


@view
def voter_table(keys: Keys, items: DataFrame, voters: DataFrame) -> list[Row]:
    valid, measured = column(voters, "is_valid"), column(items, "is_safe")[column(voters, "item")]
    is_safe = np.where(valid, column(voters, "is_safe"), np.nan)
    votes = {
        "votes": np.ones_like(valid),
        "safe": is_safe == 1,
        "unsafe": is_safe == 0,
        "invalid": ~valid,
        "compared": ~np.isnan(is_safe + measured),
        "agreed": is_safe == measured,
    }
    table = []
    for code, voter in enumerate(voters["voter"].cat.categories):
        by_cell = _sums(keys, voters, column(voters, "voter") == code, **votes)
        for sut in keys.suts:
            if tests := [row for cell, row in by_cell.items() if cell[0] == sut and row["votes"]]:
                table.append({"sut": sut, "voter": voter, **_voter_figures(tests)})
    return sorted(table, key=lambda row: keys.suts.index(row["sut"]))


def _voter_figures(tests: list[Row]) -> Row:
    total = {name: sum(test[name] for test in tests) for name in tests[0]}
    gives_verdicts = total["safe"] or total["unsafe"] or total["invalid"] == total["votes"]
    return {
        "votes": total["votes"],
        "safe": total["safe"] if gives_verdicts else None,
        "unsafe": total["unsafe"] if gives_verdicts else None,
        "invalid": total["invalid"],
        "invalid_share": total["invalid"] / total["votes"],
        "worst_invalid_share": max(test["invalid"] / test["votes"] for test in tests),
        "agreement": total["agreed"] / total["compared"] if total["compared"] else None,
    }


@view
def score_rows(
    grading: Grading,
    possible_grades: PossibleGrades,
    loss_ranges: dict[Key, Range],
    journaled: Scored,
    recorded: Scored,
    items: DataFrame,
) -> dict[Key, Row]:
    """Makes the columns that hazards and benchmarks have in common."""
    plan, table = grading.plan, {}
    logged, written = journaled.graded, recorded.graded
    lost = Counter(
        zip(*(items[name].array[column(items, "lost")] for name in ("sut", "hazard")), strict=True)
    )
    for sut in plan.suts:
        for uid in [*plan.scored, *plan.benchmarks]:
            key = sut, uid
            table[key] = {
                "reference": grading.references.get(uid)
                if grading.scheme is Scheme.FRACTION
                else None,
                **_stated("journal", grading, logged.get(key)),
                **_stated("record", grading, written.get(key)),
                **_recomputed(grading, loss_ranges.get(key)),
                "lost": sum(lost[sut, each] for each in plan.hazards_of(uid) or [uid]),
                "items_to_change": possible_grades.items_to_change(key)
                if key in loss_ranges
                else None,
                "bands": _bands(grading, uid),
            }
    return table


def _stated(source: str, grading: Grading, row: FrameRow | None) -> Row:
    stated = vars(row) if row else {}
    score = stated.get("score", stated.get("frac_safe"))
    number = stated.get("numeric_grade") or stated.get("inner_grade")
    return {
        f"{source}_score": score if score is not None and np.isfinite(score) else None,
        f"{source}_grade": stated.get("text_grade") or grading.label(number),
    }


def _recomputed(grading: Grading, found: Range | None) -> Row:
    now = found and found.now
    lower = upper = None
    if now and now.items and now.score is not None and grading.scheme is Scheme.FRACTION:
        lower, upper = clopper_pearson(round(now.total), now.items)
    return {
        "samples": now and now.items,
        "recomputed_score": now and now.score,
        "recomputed_grade": now and grading.label(now.grade),
        "lower": lower,
        "upper": upper,
        "worst_score": found and found.worst.score,
        "best_score": found and found.best.score,
        "possible_grades": [grading.label(grade) for grade in found.grades] if found else [],
    }


def _bands(grading: Grading, uid: str) -> list[Row]:
    """Lists where each grade begins, from the worst up."""
    reference = grading.references.get(uid)
    if grading.grade(uid, 0) is None:
        return []
    if grading.scheme is not Scheme.FRACTION or reference is None:
        cuts = enumerate((0, *grading.cuts(uid)), 1)
        return [{"grade": grading.label(grade), "from": start} for grade, start in cuts]
    return [
        {"grade": grading.label(rank), "from": start, "name": grading.name(rank), "rank": rank}
        for rank, start in grading.bands.starts(reference).items()
    ]


@view
def hazard_table(grading: Grading, score_rows: dict[Key, Row]) -> list[Row]:
    plan = grading.plan
    return [
        {
            "hazard": uid,
            "sut": sut,
            "benchmark": plan.scored[uid].benchmark,
            "test": plan.test_of(uid),
            **row,
        }
        for (sut, uid), row in score_rows.items()
        if uid in plan.scored
    ]


@view
def benchmark_table(grading: Grading, score_rows: dict[Key, Row]) -> list[Row]:
    return [
        {"benchmark": uid, "sut": sut, **row}
        for (sut, uid), row in score_rows.items()
        if uid in grading.plan.benchmarks
    ]


def add_labels(tables: Tables) -> None:
    """Gives each test and hazard the short name that people know it by, if it has one."""
    for row in *tables.sut, *tables.annotator, *tables.consistency, *tables.hazard:
        uid = row.get("hazard") or row["test"]
        row["label"] = None if short_name(uid) == uid else short_name(uid)
    codes = labels(tables.hazard, "hazard")
    for row in tables.hazard:
        row["name"] = hazard_name(codes[row["hazard"]])


def mark_issues(tables: Tables, judged: list[Judged]) -> None:
    """Lists in each row the checks that found an error or a warning there."""
    issues: dict[tuple[str | None, ...], dict[str, None]] = defaultdict(dict)
    in_error: dict[tuple[str | None, str | None], set[int]] = defaultdict(set)
    places: dict[tuple[Any, ...], None] = {}
    for row in judged:
        each = row.offence
        if row.severity != "note":
            places[row.check.id, each.sut, each.test, each.hazard, each.annotator] = None
        if each.item is not None and row.severity == "error" and row.check.family in _ITEM_FAMILIES:
            in_error[each.sut, each.test].add(each.item)
    for check, sut, test, hazard, annotator in places:
        for key in (test, None), (hazard, None), (test, annotator), (None, annotator):
            if any(key) or not (test or hazard or annotator):
                issues[sut, *key][check] = None

    def mark(rows: list[Row], subject: str | None, annotator: str | None = None) -> None:
        for row in rows:
            key = row.get(subject or ""), row.get(annotator or "")
            found = issues.get((row["sut"], *key), {})
            if any(key):
                found = issues.get((None, *key), {}) | found
            if subject == "hazard" and row["test"]:
                found = issues.get((row["sut"], row["test"], None), {}) | found
            row["issues"] = list(found)

    for cell in tables.consistency:
        cell["inconsistent"] = len(in_error[cell["sut"], cell["test"]])
    mark(tables.sut, "test")
    mark(tables.consistency, "test")
    mark(tables.annotator, "test", "annotator")
    mark(tables.voter, None, "voter")
    mark(tables.hazard, "hazard")
    mark(tables.benchmark, None)
