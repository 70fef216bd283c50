"""Works out a release's table from the board: each cell's score, and each column's protocol.

The board alone decides the states. Nothing here can make a cell ready, or keep it from being so.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import hypot, sqrt
from statistics import fmean, pstdev, stdev
from typing import NamedTuple

from crossfoot.history.changes import Z_95, stated_stderr
from crossfoot.releases.attempts import JudgedAttempt
from crossfoot.releases.release import Part, in_column
from crossfoot.releases.status import Status
from crossfoot.rendering.release_table import (
    ReleaseCell,
    ReleaseTable,
    ReleaseTableColumn,
    ReleaseTableRow,
)
from crossfoot.reports import comparison
from crossfoot.reports.board import STATES, State, Subject
from crossfoot.reports.model import Attempt, MetricValue
from crossfoot.reports.wording import listed
from crossfoot.settings import Release

_GUESSING = {"better-than-guessing", "not-below-guessing"}
_LOCAL_PATH = re.compile(r"(?:~|\.\.?|[A-Za-z]:)?[/\\]")


class CellScore(NamedTuple):
    """A score, or the mean of some repeats' scores."""

    score: float | None
    stderr: float | None = None  # of one run's score
    grade: str | None = None
    repeats: Sequence[float] = ()
    is_recomputed: bool = False  # it is a group's, and its tasks are from several runs

    @property
    def spread(self) -> float | None:
        return stdev(self.repeats) if self.repeats else None

    @property
    def margins(self) -> list[float]:
        """Lists what people put after a ±."""
        errors = [] if self.stderr is None else [self.stderr]
        if self.spread is not None:
            errors += [self.spread, pstdev(self.repeats), self.spread / sqrt(len(self.repeats))]
        return [each * scale for each in errors for scale in (1, Z_95, 2)]


class ScoredPart(NamedTuple):
    """A row of the board, and its attempt in full."""

    part: Part
    attempt: Attempt


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasuredCell:
    """One model on one task or group, and the attempts that its score is made from."""

    row: str
    model: str
    aliases: Sequence[str] = ()  # the model's other names
    column: str
    benchmark: str
    wanted_metric: str | None = None  # as the release names it
    parts: Sequence[Part]  # one for each task of a group, and each repeat
    scored: Sequence[ScoredPart]  # none, unless the numbers of all its parts add up
    is_task_of_group: bool = False  # it has no column, since the group has one

    @cached_property
    def worst(self) -> Subject:
        """Gives the part whose state and reason are the cell's."""
        return max((each.subject for each in self.parts), key=lambda it: STATES.index(it.state))

    @property
    def state(self) -> State:
        return self.worst.state

    @cached_property
    def repeats(self) -> list[tuple[ScoredPart, ...]]:
        """Sorts the attempts into repeats, each with one attempt at every task."""
        by_task = defaultdict(list)
        for each in self.scored:
            by_task[each.attempt.benchmark].append(each)
        for its in by_task.values():
            if its[1:]:
                its.sort(key=lambda each: comparison.seeds(each.attempt.settings))
        return list(zip(*by_task.values(), strict=False))

    @cached_property
    def metrics(self) -> list[str]:
        """Names the scores that its runs state, the headline first."""
        stated = (value for each in self.scored for value in each.attempt.metrics)
        names = dict.fromkeys(it.metric for it in stated if it.benchmark == self.benchmark)
        headlines = {each.attempt.metric for each in self.scored}
        return sorted(names, key=lambda name: name not in headlines)

    @cached_property
    def metric(self) -> str | None:
        if self.wanted_metric and self.metrics:
            return comparison.metric_named(self.wanted_metric, self.metrics)
        return next(iter(self.metrics), self.scored[0].attempt.metric if self.scored else None)

    @property
    def shots(self) -> int | None:
        values = {
            setting.value
            for each in self.scored
            for setting in each.attempt.settings
            if setting.name == "num_fewshot"
        }
        return int(values.pop()) if len(values) == 1 else None

    @property
    def checkpoint(self) -> dict[str, comparison.Value]:
        settings = (it for each in self.scored[:1] for it in each.attempt.settings)
        return {each.name: each.value for each in settings if each.kind == "model"}

    def doubt(self, metric: str | None) -> str | None:
        """Says why one of its other metrics cannot be shown. The board has judged its own."""
        values = (value for each in self.scored for value in each.attempt.metrics)
        doubts = (each.doubt for each in values if each.metric == metric != self.metric)
        return next(filter(None, doubts), None)

    def figure(self, metric: str | None) -> CellScore | None:
        """Gives its score by some metric, unless a repeat has none."""
        figures = [self._figure_of(repeat, metric) for repeat in self.repeats]
        found = [each for each in figures if each is not None]
        if not found or len(found) < len(figures):
            return None
        scores = [each.score for each in found if each.score is not None]
        if len(found) == 1 or len(scores) < len(found):
            return found[0]
        stderrs = [each.stderr for each in found if each.stderr is not None]
        grades = {each.grade for each in found}
        return CellScore(
            fmean(scores),
            fmean(stderrs) if stderrs else None,
            None if len(grades) > 1 else grades.pop(),
            scores,
            any(each.is_recomputed for each in found),
        )

    def weights(self, repeat: Sequence[ScoredPart], metric: str | None) -> list[float] | None:
        """Gives each task's share in the score, if the run's own figures show how it is made."""
        if len(repeat) == 1:
            return [1]
        rules = {it.weights for it in _stated(repeat, self.benchmark, metric)} - {None}
        sizes = [each.attempt.items or 0 for each in repeat]
        if rules == {"items"} and all(sizes):
            return [each / sum(sizes) for each in sizes]
        return [1 / len(repeat)] * len(repeat) if rules == {"tasks"} else None

    def other_attempts(
        self, status: Status, metric: str | None
    ) -> Iterator[tuple[str | None, float | None]]:
        """Gives the start and the score of each attempt that the model has had, newest first."""
        for part in self.parts[:1]:
            for judged in reversed(status.history(part.subject.id)):
                attempt = status.attempt(judged)
                if figure := self._figure_of([ScoredPart(part, attempt)], metric):
                    yield judged.check.started, figure.score

    def _figure_of(self, repeat: Sequence[ScoredPart], metric: str | None) -> CellScore | None:
        first = repeat[0].attempt
        if first.benchmark == self.benchmark and not first.metrics:
            return CellScore(first.score, stated_stderr(first), first.grade)
        stated = _stated(repeat, self.benchmark, metric)
        runs = {(each.part.subject.journal, each.part.subject.started) for each in repeat}
        if len(stated) == len(repeat) and len(runs) == 1:
            return CellScore(stated[0].score, stated[0].stderr)
        own = [it for each in repeat for it in _stated([each], each.attempt.benchmark, metric)]
        if not stated or len(own) != len(repeat) or not (weights := self.weights(repeat, metric)):
            return None
        errors = [
            w * it.stderr for w, it in zip(weights, own, strict=True) if it.stderr is not None
        ]
        stderr = hypot(*errors) if len(errors) == len(own) else None
        return CellScore(fmean([it.score for it in own], weights), stderr, is_recomputed=True)


def _stated(scored: Iterable[ScoredPart], benchmark: str, metric: str | None) -> list[MetricValue]:
    values = (value for each in scored for value in each.attempt.metrics)
    return [each for each in values if (each.benchmark, each.metric) == (benchmark, metric)]


def measured_cells(status: Status, name: str, with_tasks: bool = False) -> list[MeasuredCell]:
    """Lists a release's cells, column by column.

    A group that has no score of its own gives way to its tasks. `with_tasks` lists those of every
    group.
    """
    by_column: dict[str, dict[str, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for part in status.parts(name):
        by_column[part.subject.column or ""][part.subject.row or ""].append(part)
    release = status.settings.releases[name]
    rows, columns = release.all_rows, release.all_columns
    taken, found = set(columns), []
    for label, by_row in by_column.items():
        column = columns[label]
        wholes = [
            MeasuredCell(
                row=row,
                model=rows[row].sut,
                aliases=rows[row].aliases,
                column=label,
                benchmark=column.benchmark,
                wanted_metric=column.metric,
                parts=parts,
                scored=scored_parts(status, parts),
            )
            for row, parts in by_row.items()
        ]
        tasks = dict.fromkeys(part.subject.benchmark for part in wholes[0].parts)
        is_group = any(task != column.benchmark for task in tasks)
        has_score = not is_group or all(
            each.figure(each.metric) for each in wholes if each.state == "ready"
        )
        if has_score:
            found += wholes
        if is_group and (with_tasks or not has_score):
            for task in tasks:
                is_plain = label == column.benchmark and task not in taken
                own_label = task if is_plain else f"{label}: {task}"
                taken.add(own_label)
                found += [_of_task(each, task, own_label, has_score) for each in wholes]
    return found


def scored_parts(status: Status, parts: Sequence[Part]) -> list[ScoredPart]:
    """Reads the attempts behind some rows of the board, if the numbers of all of them add up."""
    sound = [each for each in parts if each.subject.state in ("ready", "review") and each.judged]
    if len(sound) < len(parts):
        return []
    return [ScoredPart(each, status.attempt(each.judged)) for each in sound if each.judged]


def _of_task(group: MeasuredCell, task: str, label: str, is_hidden: bool) -> MeasuredCell:
    """Narrows a group's cell to one of its tasks."""
    return replace(
        group,
        column=label,
        benchmark=task,
        parts=[each for each in group.parts if each.subject.benchmark == task],
        scored=[each for each in group.scored if each.attempt.benchmark == task],
        is_task_of_group=is_hidden,
    )


def release_table(status: Status, name: str) -> ReleaseTable:
    """Builds the table that `crossfoot table`, the export and the site show."""
    by_row, by_column = defaultdict(list), defaultdict(list)
    for each in measured_cells(status, name):
        by_row[each.row].append(each)
        by_column[each.column].append(each)
    release = status.settings.releases[name]
    public = public_names([*by_row, *(cells[0].model for cells in by_row.values())])
    footnotes: dict[str, int] = {}

    def numbered(notes: Iterable[str]) -> list[int]:
        return [footnotes.setdefault(each, len(footnotes) + 1) for each in notes]

    columns = [
        _column(its, numbered(_allowed_differences(its, release, public)))
        for its in by_column.values()
    ]
    rows = [
        ReleaseTableRow(
            label=public[label],
            model=public[its[0].model],
            checkpoint=next((it.checkpoint for it in its if it.state == "ready"), {}),
            cells=[_cell(each, numbered(_cell_notes(each))) for each in its],
        )
        for label, its in by_row.items()
    ]
    return ReleaseTable(release=name, columns=columns, rows=rows, footnotes=list(footnotes))


def public_names(names: Iterable[str]) -> dict[str, str]:
    """Cuts each name that is a local path down to the last folders that tell it from the rest."""
    found = {name: name for name in names}
    paths = {name: re.findall(r"[^/\\]+", name) for name in found if _LOCAL_PATH.match(name)}
    others = found.keys() - paths.keys()
    for depth in range(1, max(map(len, paths.values()), default=0) + 1):
        found |= {name: "/".join(parts[-depth:]) for name, parts in paths.items()}
        if len({found[name] for name in paths} - others) == len(paths):
            break
    return found


def _cell(cell: MeasuredCell, footnotes: list[int]) -> ReleaseCell:
    figure = (cell.state == "ready" and cell.figure(cell.metric)) or CellScore(None)
    return ReleaseCell(
        state=cell.state,
        reason=cell.worst.reason,
        score=figure.score,
        stderr=None if figure.repeats else figure.stderr,
        spread=figure.spread,
        repeats=list(figure.repeats),
        grade=figure.grade,
        footnotes=footnotes,
        subjects=[each.subject for each in cell.parts],
    )


def _cell_notes(cell: MeasuredCell) -> Iterator[str]:
    if cell.state != "ready":
        return
    guessed = [_is_guessed(each.judged) for each in cell.parts if each.judged]
    headline = cell.scored[0].attempt.metric  # the note is about this metric
    if any(guessed) and headline != cell.metric:
        yield f"By {headline}, the model did no better than guessing."
    elif all(guessed):
        yield "This score is no better than guessing."
    elif any(guessed):
        yield "Some of the scores in this mean are no better than guessing."
    if len(cell.scored) > 1 and (figure := cell.figure(cell.metric)) and figure.is_recomputed:
        yield "Its tasks are from several runs. Their scores are averaged as the harness does."


def _is_guessed(judged: JudgedAttempt) -> bool:
    """Says whether a score is no better than guessing, even if someone has accepted that."""
    accepted = (judged.check.findings[at].check for at in judged.brief.findings)
    return not _GUESSING.isdisjoint([*judged.brief.notes, *accepted])


def _ready_attempts(cells: Sequence[MeasuredCell]) -> dict[str, dict[str, Attempt]]:
    """Gives one ready attempt of each row, by task and then by row."""
    found: dict[str, dict[str, Attempt]] = defaultdict(dict)
    for cell in cells:
        for each in cell.scored if cell.state == "ready" else ():
            found[each.attempt.benchmark].setdefault(
                cell.row, in_column(each.attempt, cell.benchmark)
            )
    return found


def _column(cells: Sequence[MeasuredCell], footnotes: list[int]) -> ReleaseTableColumn:
    """Describes a column by its ready cells, since only those show a number."""
    ready = [each for each in cells if each.state == "ready"]
    first = next(iter(ready), cells[0])
    by_task = defaultdict(list)
    for each in (scored.attempt for cell in ready for scored in cell.scored):
        by_task[each.benchmark].append(each)
    protocol = comparison.shared_protocol([each for its in by_task.values() for each in its])
    is_group = by_task.keys() - {first.benchmark}
    return ReleaseTableColumn(
        label=first.column,
        benchmark=first.benchmark,
        harness=next(filter(None, (each.subject.harness for each in first.parts)), None),
        metric=first.metric if ready else first.wanted_metric,
        repeats=len(first.repeats) if ready else 1,
        tasks=list(by_task) if is_group else [],
        protocol=protocol,
        task_protocols={
            task: {k: v for k, v in comparison.shared_protocol(its).items() if k not in protocol}
            for task, its in by_task.items()
            if is_group
        },
        footnotes=footnotes,
    )


def _allowed_differences(
    cells: Sequence[MeasuredCell], release: Release, public: dict[str, str]
) -> Iterator[str]:
    """Words each difference that `may_differ` allows in a column, once for all its tasks."""
    said: dict[str, None] = {}
    for attempts in _ready_attempts(cells).values() if release.may_differ else ():
        for name, values in comparison.allowed_differences(attempts, release.may_differ).items():
            rows = defaultdict(list)
            for row, value in values.items():
                rows[value].append(public[row])
            sides = "; ".join(f"{value} for {listed(its, most=10)}" for value, its in rows.items())
            said[f"The models differ in {name}: {sides}."] = None
    yield from said
