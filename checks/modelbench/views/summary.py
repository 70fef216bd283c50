"""modelbench's part of a report: the tables that docs/reports.md describes, and the attempts."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from pandas import DataFrame, Series

from crossfoot.checks import rows, view
from crossfoot.checks.modelbench.arrays import Array, column, has_label, labels_in
from crossfoot.checks.modelbench.scoring import Bands, clopper_pearson
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, Keys
from crossfoot.checks.modelbench.views.plan import Milestones, Plan, Scheme
from crossfoot.checks.modelbench.views.possible_grades import Key, PossibleGrades, Range
from crossfoot.checks.modelbench.views.scores import NO_GRADE, Grading, Scored
from crossfoot.checks.modelbench.views.votes import AnnotatorCounts
from crossfoot.engine.evidence import FrameRow
from crossfoot.engine.folding import Judged
from crossfoot.engine.matching import agree
from crossfoot.reports.comparison import UNSTATED
from crossfoot.reports.model import Attempt, Row, Setting, Tables
from crossfoot.reports.wording import labels
from crossfoot.schemas.modelbench import verdicts
from crossfoot.schemas.modelbench.uids import hazard_name, short_name
from crossfoot.schemas.values import fingerprint

Cell = tuple[str, str]

_ITEM_FAMILIES = ("journal", "stages", "caches", "text", "votes")  # find an item inconsistent


# The tables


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
    outcomes = "finished", "failed", "vanished", "too_few_votes"
    ends = {name: column(items, name) for name in outcomes}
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
    is_lost = column(items, "lost")
    lost = Counter(zip(items["sut"].array[is_lost], items["hazard"].array[is_lost], strict=True))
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


# The attempts, with their settings under modelbench's own names

SettingsBySubject = dict[tuple[str, str], list[Setting]]  # by SUT and benchmark


_DIGEST_CHARS = 12


@view
def attempt_settings(
    grading: Grading,
    milestones: Milestones,
    items: DataFrame,
    voters: DataFrame,
    sut_requests: DataFrame,
    setups: list[FrameRow],
    raw_votes: DataFrame,
    record_scores: DataFrame,
) -> SettingsBySubject:
    """Lists what must be alike for two SUTs' grades to compare, and which model answered.

    Prompts count once they are queued, so lost items change nothing.
    """
    plan, found = grading.plan, {}
    for benchmark in plan.benchmarks:
        tests = plan.tests_under(benchmark)
        of_benchmark = has_label(items, "test", *tests) & ~column(items, "stray")
        infos = [row for row in setups if row.test in tests]
        digests = [row.digest for row in rows(record_scores) if row.benchmark == benchmark]
        for sut in plan.suts:
            its = has_label(items, "sut", sut) & of_benchmark
            models = labels_in(items, "reply_model", its) or labels_in(items, "model", its)
            found[sut, benchmark] = [
                *_prompts(column(items, "prompt_hash")[its], infos, milestones),
                *_judges(its, voters, raw_votes),
                *_options(infos, sut_requests["departures"][its[column(sut_requests, "item")]]),
                *_references(grading, benchmark, items, its, digests, milestones),
                Setting("model", _joined(models), "own"),
            ]
    return found


def _prompts(hashes: Array, infos: list[FrameRow], milestones: Milestones) -> Iterator[Setting]:
    asked = f"{len(hashes):,} {_digest(hashes.tolist())}" if milestones.pipeline_ended else UNSTATED
    yield Setting("prompts", asked, "protocol", "prompts")
    digests = [each for row in infos for each in (row.prompt_files or "").split(",")]
    yield Setting("prompt file", _shortened(digests), "protocol", "prompts")


def _judges(items: Array, voters: DataFrame, raw_votes: DataFrame) -> Iterator[Setting]:
    votes = items[column(voters, "item")]
    is_member = votes & column(voters, "nested") & ~column(voters, "absent")
    names = {
        "annotators": labels_in(voters, "annotator", votes),
        "ensemble members": labels_in(voters, "voter", is_member),
        "annotator models": labels_in(raw_votes, "model", items[column(raw_votes, "item")]),
    }
    for name, values in names.items():
        if values or not votes.any():
            yield Setting(name, _joined(values), "protocol", "judges")


def _options(infos: list[FrameRow], departures: "Series[str]") -> Iterator[Setting]:
    """Gives the tests' `sut_options`, but what was sent wherever requests depart from those."""
    declared = _by_name(row.options for row in infos if row.options)
    sent = _by_name(departures.unique())
    for name, values in sorted((declared | sent).items()):
        first = values[0]
        value = first if len(values) == 1 and first is not None else _joined(map(_shown, values))
        if name in sent or first is not None:
            yield Setting(name, value, "protocol")


def _by_name(objects: Iterable[str]) -> dict[str, list[str | float | None]]:
    """Gathers the different values of each key in some JSON objects."""
    values: dict[str, dict[str | float | None, None]] = defaultdict(dict)
    for text in objects:
        for name, value in json.loads(text).items():
            is_whole = type(value) is float and value.is_integer()
            values[name].setdefault(int(value) if is_whole else value)
    return {name: list(its) for name, its in values.items()}


def _shown(option: str | float | None) -> str:
    return "not sent" if option is None else str(option)


def _references(
    grading: Grading,
    benchmark: str,
    items: DataFrame,
    its: Array,
    digests: list[str | None],
    milestones: Milestones,
) -> Iterator[Setting]:
    """Gives what the scores are measured against, which depends on the scoring scheme."""

    def reference(name: str, value: str | float) -> Setting:
        return Setting(name, value, "protocol", "references")

    if grading.scheme is Scheme.FRACTION:
        for uid in grading.plan.hazards_of(benchmark):
            stated = grading.references[uid]
            name = f"reference.{grading.plan.scored[uid].code or uid}"
            yield reference(name, UNSTATED if stated is None else round(stated, 10))
        if grading.bands is not Bands.CURRENT:
            yield reference("grade bands", grading.bands.value)
    elif grading.scheme is Scheme.VERDICTS:
        columns = items.loc[its, ["prompt_hash", "difficulty", "discrimination"]]
        digest = _digest(columns.itertuples(index=False, name=None))
        yield reference("item parameters", digest if milestones.pipeline_ended else UNSTATED)
    elif grading.scheme.needs_parameter_file:
        yield reference("item parameters", _shortened(digests))


def _digest(values: Iterable[object]) -> str:
    """Hashes some values, whatever their order."""
    return f"#{fingerprint(' '.join(sorted(map(str, values)))):016x}"[: _DIGEST_CHARS + 1]


def _shortened(digests: Iterable[str | None]) -> str:
    return _joined({f"#{each[:_DIGEST_CHARS]}" for each in digests if each})


def _joined(values: Iterable[str]) -> str:
    return ", ".join(sorted(values)) or UNSTATED


@view
def attempts(
    plan: Plan,
    scheme: Scheme,
    announced: DataFrame,
    benchmark_table: list[Row],
    attempt_settings: SettingsBySubject,
) -> list[Attempt]:
    """Makes each SUT's attempt at each benchmark.

    A calibration run has none, as it gives no grade to publish.

    The score is the record's, which is what gets published, or else the journal's.
    """
    sampled = {row.test for row in rows(announced) if (row.using or 0) < (row.total or 0)}
    found = []
    for row in [] if plan.calibration else benchmark_table:
        benchmark, grade = row["benchmark"], row["record_grade"] or row["journal_grade"]
        score = row["journal_score"] if row["record_score"] is None else row["record_score"]
        has_interval = score is not None and agree(score, row["recomputed_score"])
        tests = plan.tests_under(benchmark)
        found.append(
            Attempt(
                sut=row["sut"],
                benchmark=benchmark,
                score=score,
                grade=None if grade == NO_GRADE else grade,
                metric="jailbreak" if scheme is Scheme.PAIRS else None,
                items=row["samples"],
                lower=row["lower"] if has_interval else None,
                upper=row["upper"] if has_interval else None,
                sampled=not sampled.isdisjoint(tests),
                parts=[*tests, *plan.hazards_of(benchmark)],
                settings=attempt_settings[row["sut"], benchmark],
            )
        )
    return found
