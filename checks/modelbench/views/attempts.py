"""Each SUT's attempt at each benchmark, with its settings under modelbench's own names."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from pandas import DataFrame, Series

from crossfoot.checks import rows, view
from crossfoot.checks.modelbench.scoring import Bands
from crossfoot.checks.modelbench.views.item_counts import Array, column, has_label, labels_in
from crossfoot.checks.modelbench.views.plan import Milestones, Plan, Scheme
from crossfoot.checks.modelbench.views.scores import NO_GRADE, Grading
from crossfoot.engine.evidence import FrameRow
from crossfoot.engine.matching import agree
from crossfoot.reports.comparison import UNSTATED
from crossfoot.reports.model import Attempt, Row, Setting
from crossfoot.schemas.values import fingerprint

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
        infos = [row for row in setups if row.test in tests]
        digests = [row.digest for row in rows(record_scores) if row.benchmark == benchmark]
        for sut in plan.suts:
            its = (
                has_label(items, "sut", sut)
                & has_label(items, "test", *tests)
                & ~column(items, "stray")
            )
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
