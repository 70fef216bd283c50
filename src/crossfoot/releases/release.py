"""A release as a table: which attempts fill each cell, and whether they can stand side by side."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations, groupby
from typing import NamedTuple

from msgspec.structs import replace

from crossfoot.history.changes import Z_95
from crossfoot.history.drift import SHARED_REPLIES
from crossfoot.releases.attempts import CHECK_AGAIN, JudgedAttempt, Name, Series, accepts, models_of
from crossfoot.releases.subjects import Subjects, unless_file_is_shared
from crossfoot.reports import comparison
from crossfoot.reports.board import STATES, Subject
from crossfoot.reports.comparison import is_named
from crossfoot.reports.model import Attempt, Finding, MetricValue, Setting
from crossfoot.reports.wording import acceptance, listed
from crossfoot.settings import Release, ReleaseColumn, ReleaseRow, Where
from crossfoot.storage import upgrade
from crossfoot.storage.reports import PAGE
from crossfoot.storage.summaries import AttemptSummary

_METRIC_IN_DOUBT = "metric-in-doubt"


class Pick(NamedTuple):
    """The attempt that a board shows for a model on a task, or the lack of one."""

    name: Name
    series: Series | None = None
    judged: JudgedAttempt | None = None
    row: str | None = None  # its labels in a release
    column: str | None = None
    lack: str = "No run was checked."
    metric: str | None = None  # the one that its column names


class Part(NamedTuple):
    """A row of a board, and the attempt that it rests on."""

    subject: Subject
    judged: JudgedAttempt | None


def picks(subjects: Subjects, release: Release) -> list[Pick]:
    """Fills a release's table, by column, then by row, then by task."""
    rows, columns, models = release.all_rows, release.all_columns, models_of(release)
    series = [each for name, its in subjects.series.items() if name[0] in models for each in its]
    members: dict[str, set[str]] = defaultdict(set)
    for each in series:
        for group in {group for tried in each.tried for group in tried.brief.groups}:
            members[group].add(each.name[1])
    tasks = {it: sorted(members[c.benchmark]) or [c.benchmark] for it, c in columns.items()}
    wanted = {task for its in tasks.values() for task in its}
    subjects.read_ahead(each for each in series if each.name[1] in wanted)
    found: list[Pick] = []
    for label, column in columns.items():
        by_row: dict[str | None, list[Pick]] = defaultdict(list)
        for task in tasks[label]:
            own = list(_picked(subjects, rows, task, column))
            for pick in _side_by_side(subjects, own, column, release.may_differ):
                by_row[pick.row].append(pick._replace(column=label, metric=column.metric))
        found += chain.from_iterable(by_row.values())
    return _unless_files_are_shared(_unless_rows_mix_checkpoints(found, columns))


def row(subjects: Subjects, pick: Pick) -> Subject:
    """Makes the board's row for a pick."""
    (sut, benchmark), series, judged = pick[:3]
    if not (series and judged):
        return Subject(
            sut=sut,
            benchmark=benchmark,
            state="missing",
            reason=pick.lack,
            next_step="Run it.",
            row=pick.row,
            column=pick.column,
        )
    check, brief = judged.check, judged.brief
    if pick.metric and (value := _metric(subjects.attempt(judged), pick.metric)):
        brief = _with_metric(brief, value)
    return Subject(
        sut=sut,
        benchmark=benchmark,
        state=judged.state,
        reason=judged.reason,
        journal=check.journal,
        score=brief.score,
        grade=brief.grade,
        attempts=len({each.check.run.key for each in series.tried}),
        metric=brief.metric,
        lower=brief.lower,
        upper=brief.upper,
        started=check.started,
        report=check.entry.attachment_path(PAGE) if check.has_page else check.entry.path,
        id=series.id,
        harness=series.harness,
        variant=told_apart(series, subjects.series[series.name]),
        row=pick.row,
        column=pick.column,
        next_step=judged.next_step,
        target=judged.target,
        findings=list(judged.findings),
        decisions=list(judged.decisions),
    )


def told_apart(series: Series, named: Sequence[Series]) -> str | None:
    """Gives the settings that tell a subject from the others of its names, if there are others."""
    names = sorted({name for each in named for name in each.settings})
    differing = [it for it in names if len({each.settings.get(it) for each in named}) > 1]
    values = (f"{it} = {series.settings.get(it, comparison.NOT_SET)}" for it in differing)
    return ", ".join(values) or None


def _picked(
    subjects: Subjects, rows: Mapping[str, ReleaseRow], task: str, column: ReleaseColumn
) -> Iterator[Pick]:
    """Picks the attempts at one task for each row."""
    fitting = {
        it: _fitting(subjects, row, task, row.where | column.where) for it, row in rows.items()
    }
    variants = [{(each.harness, each.variant) for each in its} for its in fitting.values() if its]
    shared = set.intersection(*variants) if variants else set()
    for label, row in rows.items():
        its, name, where = fitting[label], (row.sut, task), row.where | column.where
        if len(shared) == 1 and len({each.model for each in its}) == 1:
            its = {it: its[it] for it in its if (it.harness, it.variant) in shared}
        if not its:
            asked = ", ".join(f"{key} = {comparison.shown(value)}" for key, value in where.items())
            lack = f"No run with {asked} was checked." if where else "No run was checked."
            yield Pick(name, row=label, lack=lack)
        elif len(its) > 1:
            series, judged = _ambiguous(subjects, its)
            yield Pick(series.name, series, judged, label)
        else:
            ((series, attempts),) = its.items()
            repeats = _repeats(subjects, series, attempts, column.repeats)
            for judged in repeats:
                yield Pick(series.name, series, _as_asked(subjects, judged, where, column), label)
            if len(repeats) < column.repeats:
                lack = f"It has attempts with {len(repeats)} of {column.repeats} different seeds."
                yield Pick(name, row=label, lack=lack)


def _fitting(
    subjects: Subjects, row: ReleaseRow, task: str, where: Where
) -> dict[Series, list[JudgedAttempt]]:
    """Gives the subjects that a row's names and a `where` can mean, with the attempts that count.

    A subject with only samples or predictions is left out, unless there is no other.
    """
    named = [it for sut in (row.sut, *row.aliases) for it in subjects.series.get((sut, task), [])]
    found = {series: subjects.judge.attempts(series) for series in named}
    if where:
        stated = {series: _settings_of(series.settings.items()) for series in named}
        of_subjects = {
            key: value
            for key, value in where.items()
            if any(is_named(it, [key]) for its in stated.values() for it in its)
        }
        rest = {key: value for key, value in where.items() if key not in of_subjects}
        found = {
            series: [it for it in attempts if _may_have(subjects, it, rest)]
            for series, attempts in found.items()
            if comparison.matches(stated[series], of_subjects)
        }
    whole = {series: its for series, its in found.items() if any(it.is_whole for it in its)}
    return whole or {series: its for series, its in found.items() if its}


def _settings_of(identity: Iterable[tuple[str, str]]) -> list[Setting]:
    return [Setting(name, value, "variant") for name, value in identity]


def _may_have(subjects: Subjects, judged: JudgedAttempt, where: Where) -> bool:
    """Says whether an attempt has these settings, or does not say."""
    if not where:
        return True
    settings = subjects.attempt(judged).settings
    return not _states(settings, where) or comparison.matches(settings, where)


def _states(settings: Sequence[Setting], where: Where) -> bool:
    """Says whether an attempt got far enough to state the settings that a `where` asks about."""
    unstated = (each for each in settings if each.value == comparison.UNSTATED)
    return bool(settings) and not any(is_named(each, where) for each in unstated)


def _ambiguous(
    subjects: Subjects, fitting: Mapping[Series, list[JudgedAttempt]]
) -> tuple[Series, JudgedAttempt]:
    """Gives the row of a name that fits several subjects. It shows the worst of them."""
    latest = {series: subjects.latest(series, attempts) for series, attempts in fitting.items()}
    series = max(latest, key=lambda each: (STATES.index(latest[each].state), latest[each].rank))
    if len(names := sorted({each.name[0] for each in latest})) > 1:
        reason = f"It was run under several of its row's names: {listed(names)}."
        step = "Keep one of them in the row's `sut` and `aliases`, or say which run with `where`."
        return series, _doubted(latest[series], reason, step)
    kind = "checkpoints" if len({each.model for each in latest}) > 1 else "variants of the task"
    apart = "; ".join(told_apart(each, list(latest)) or "" for each in list(latest)[:3])
    step = "Say which one is meant, with `where` in the release's row or column."
    if any(name == "model_args" for each in latest for name, _ in each.model):
        step = "lm-eval made this name up. Run each again with model=NAME in `--model_args`."
    return series, _doubted(latest[series], f"Its name fits {len(latest)} {kind}: {apart}.", step)


def _repeats(
    subjects: Subjects, series: Series, attempts: list[JudgedAttempt], count: int
) -> list[JudgedAttempt]:
    """Picks the latest attempts with `count` different seeds, or as many as there are.

    An attempt from before a change in the model's own settings, such as its weights, is no repeat.
    """
    found = [subjects.latest(series, attempts)]
    if count == 1:
        return found
    latest = subjects.attempt(found[0]).settings
    seen = {comparison.seeds(latest)}
    earlier = (it for it in reversed(attempts) if it.is_whole)
    for _, tied in groupby(earlier, key=lambda each: each.check.run.key):
        if not (judged := subjects.worst(tied)) or not judged.brief.has_settings:
            continue
        settings = subjects.attempt(judged).settings  # there are none if its report is gone
        is_alike = not (settings and comparison.changes(settings, latest, ["own"]))
        if is_alike and comparison.seeds(settings) not in seen:
            seen.add(comparison.seeds(settings))
            found.append(judged)
        if len(found) == count:
            break
    return found


def _as_asked(
    subjects: Subjects, judged: JudgedAttempt, where: Where, column: ReleaseColumn
) -> JudgedAttempt:
    """Withdraws `ready` if an attempt cannot show that it is what the release asks for."""
    attempt = subjects.attempt(judged)
    value = _metric(attempt, column.metric) if column.metric else None
    if judged.state == "ready" and where and not _states(attempt.settings, where):
        step = "Run it again, and keep all its files." if attempt.settings else CHECK_AGAIN
        return judged.in_review("Its report lacks the settings that `where` asks about.", step)
    if judged.state == "ready" and column.metric and not value:
        names = [each.metric for each in attempt.metrics if each.benchmark == attempt.benchmark]
        reason = f"It has no metric {column.metric}. It has {listed(names, 6) or 'none'}."
        step = "Name one of its metrics in the column, or run it again with that one."
        return judged.in_review(reason, step)
    return _unless_metric_is_in_doubt(subjects, judged, value) if value else judged


def _unless_metric_is_in_doubt(
    subjects: Subjects, judged: JudgedAttempt, value: MetricValue
) -> JudgedAttempt:
    """Adds the doubt about a column's metric to the findings that wait for a decision.

    The finding is named after the metric, so that accepting one metric accepts no other.
    """
    if not value.doubt or not (judged.state == "ready" or judged.findings):
        return judged
    step = "If that is as it should be, accept the run. Otherwise mend the scorer, and score again."
    name = f"{_METRIC_IN_DOUBT} ({value.metric})"
    doubt = Finding(name, "warning", value.doubt, 1, advice=step, problem=value.doubt)
    decisions = subjects.decisions.get(judged.check.run.content, [])
    if not (used := [each for each in decisions if accepts(each, doubt)]):
        return _doubted(replace(judged, findings=[*judged.findings, doubt]), value.doubt, step)
    used = [*(each for each in judged.decisions if each not in used), *used]
    reason = " ".join(map(acceptance, used)) if judged.state == "ready" else judged.reason
    return replace(judged, reason=reason, decisions=used)


def _metric(attempt: Attempt, wanted: str) -> MetricValue | None:
    own = {each.metric: each for each in attempt.metrics if each.benchmark == attempt.benchmark}
    return own.get(comparison.metric_named(wanted, list(own)) or "")


def _with_metric(brief: AttemptSummary, value: MetricValue) -> AttemptSummary:
    """Puts one of an attempt's metrics in the place of its headline."""
    if value.metric == brief.metric:
        return brief
    lower = upper = None
    if value.stderr is not None:
        lower, upper = value.score - Z_95 * value.stderr, value.score + Z_95 * value.stderr
    return replace(brief, metric=value.metric, score=value.score, lower=lower, upper=upper)


def in_column(attempt: Attempt, benchmark: str) -> Attempt:
    """Adds to a task's settings how its group's score is weighted, if its column is that group."""
    if benchmark == attempt.benchmark or not attempt.settings:
        return attempt
    rule = next((it.weights for it in attempt.metrics if it.benchmark == benchmark), None)
    by_size = Setting(
        "weight_by_size", rule == "items" if rule else comparison.UNSTATED, "protocol"
    )
    return replace(attempt, settings=[*attempt.settings, by_size])


def _side_by_side(
    subjects: Subjects, picked: list[Pick], column: ReleaseColumn, may_differ: Sequence[str]
) -> list[Pick]:
    """Withdraws `ready` from the rows that were not measured alike, or share their replies."""
    has_repeats, labels, attempts = column.repeats > 1, {}, {}
    counts = Counter[str | None]()
    for at, pick in enumerate(picked):
        if (it := pick.judged) and it.is_whole and it.brief.scored and subjects.has_report(it):
            counts[pick.row] += 1
            labels[at] = f"{pick.row} (repeat {counts[pick.row]})" if has_repeats else str(pick.row)
            attempts[labels[at]] = in_column(subjects.attempt(it), column.benchmark)
    harnesses = {each.series.harness for each in picked if each.series}
    unlike = comparison.unlike_rows(
        upgrade.comparable(attempts, harnesses), may_differ, has_repeats
    )
    copied = {
        it.brief.replies: pick.row
        for pick in picked
        if (it := pick.judged) and any(each.check == SHARED_REPLIES for each in it.findings)
    }
    found = []
    for at, pick in enumerate(picked):
        if (judged := pick.judged) and labels.get(at) in unlike:
            step = "Run it again as the others were, or list the setting under `may_differ`."
            step = step if judged.brief.has_settings else CHECK_AGAIN
            judged = _doubted(judged, unlike[labels[at]], step)
        if judged and judged.state == "ready" and (other := copied.get(judged.brief.replies or "")):
            reason = f"Its replies are the same as those of {other}, as if the two shared a cache."
            judged = judged.in_review(reason, f"Run {other} again with no cache, or accept it.")
        found.append(pick._replace(judged=judged))
    return found


def _unless_rows_mix_checkpoints(
    picked: Sequence[Pick], columns: Mapping[str, ReleaseColumn]
) -> list[Pick]:
    """Withdraws `ready` from a row whose scores are of several checkpoints.

    A column whose `where` picks a checkpoint means to differ, so it need only agree with itself.
    """
    stated = _settings_of({each for pick in picked if pick.series for each in pick.series.model})
    meant = {at for at, it in columns.items() if any(is_named(each, it.where) for each in stated)}
    by_row = defaultdict(list)
    for at, pick in enumerate(picked):
        if (it := pick.judged) and it.is_whole and it.brief.has_settings:
            by_row[pick.row, pick.column if pick.column in meant else None].append((at, it))
    found, step = list(picked), "Say which one is meant, with `where` in the release's row."
    for its in by_row.values():
        if reason := _two_checkpoints([judged for _, judged in its]):
            for at, judged in its:
                found[at] = picked[at]._replace(judged=_doubted(judged, reason, step))
    return found


def _two_checkpoints(attempts: Sequence[JudgedAttempt]) -> str | None:
    """Says how two of a row's attempts differ in their checkpoints, if any do.

    Each harness has its own settings for a checkpoint, so two are compared by those in common.
    """
    distinct = {(each.check.harness, each.brief.model): each for each in attempts}
    for one, other in combinations(distinct.values(), 2):
        before, after = _settings_of(one.brief.model), _settings_of(other.brief.model)
        changes = comparison.changes(before, after, ["variant"])
        if one.check.harness != other.check.harness:
            changes = [each for each in changes if None not in (each.before, each.after)]
        if changes:
            how = comparison.describe(changes, "is {before} on the first and {after} on the second")
            first, second = one.brief.benchmark, other.brief.benchmark
            return f"Its row has one checkpoint on {first} and another on {second}: {how}."
    return None


def _unless_files_are_shared(picked: Sequence[Pick]) -> list[Pick]:
    by_check = defaultdict(list)
    for judged in filter(None, (each.judged for each in picked)):
        by_check[judged.check].append(judged)
    return [
        pick._replace(judged=unless_file_is_shared(it, by_check[it.check], "the release"))
        if (it := pick.judged)
        else pick
        for pick in picked
    ]


def _doubted(judged: JudgedAttempt, reason: str, next_step: str) -> JudgedAttempt:
    """Puts an attempt in review, or adds the reason to those that it has."""
    if judged.state == "ready":
        return judged.in_review(reason, next_step)
    return replace(judged, reason=f"{judged.reason} {reason}")
