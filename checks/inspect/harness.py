"""The Inspect harness: its families of checks in the order in which they run, and its trace."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from msgspec import field, structs

from crossfoot.checks import history, jobs
from crossfoot.checks.evals import history as own_history, journal, losses, responses, scores
from crossfoot.checks.evals.harness import EvalHarness
from crossfoot.checks.inspect import calls, context, log, metrics, reducers, samples, scoring, tasks
from crossfoot.checks.inspect.tasks import header
from crossfoot.engine.evidence import FrameRow, rows
from crossfoot.engine.folding import Judged
from crossfoot.engine.harness import Summary, TraceStep
from crossfoot.engine.run import Run
from crossfoot.reading import files
from crossfoot.reports.model import Progress
from crossfoot.reports.wording import counted
from crossfoot.schemas.evals.settings import digest
from crossfoot.schemas.inspect.logs import EvalSample, open_log
from crossfoot.schemas.inspect.names import shown_id
from crossfoot.schemas.inspect.reader import InspectReader, LogScan
from crossfoot.schemas.inspect.scores import WHOLE, ScoreFit
from crossfoot.schemas.inspect.stages import MODELS, Reductions, Results, Samples, Scores
from crossfoot.schemas.values import Entry, as_text


class Inspect(InspectReader, EvalHarness):
    stages = MODELS
    shared_labels = ("scorer", "key")
    views = (reducers, metrics, tasks)
    families = (
        *(journal, log, samples, calls, scoring, scores, losses, responses),
        *(context, history, own_history, jobs),
    )
    header = header

    def summarise(self, run: Run, judged: list[Judged]) -> Summary:
        """Adds when the log was last scored, and how far a run that is under way has got."""
        summary, scan = super().summarise(run, judged), cast(LogScan, run.scan)
        attempts = [structs.replace(each, scored_at=scan.scored_at) for each in summary.attempts]
        progress = None
        if run.inputs.running and (task := run.get(tasks.tasks, {}).get(scan.task)):
            done = len(run.frame(Samples))
            progress = Progress(done, task.answers and max(task.answers, done))
        return replace(summary, attempts=attempts, progress=progress)

    def trace(self, run: Run, item: int, show_text: bool) -> list[TraceStep]:
        frames = map(run.frame, (Samples, Scores, Reductions))
        samples, scores, reductions = (rows(frame[frame["item"] == item]) for frame in frames)
        # A key that no other sample's score has can be a piece of this one's reply.
        everyone = run.frame(Scores)
        shared = {WHOLE, *everyone["key"][everyone["item"] != item], *run.frame(Results)["name"]}
        shared -= cast(LogScan, run.scan).quoted_keys
        for row in (*scores, *reductions):
            row.key = row.key if show_text or row.key in shared else digest(row.key)
        logged = _samples(run.scan.journal, run.scan.keys[item][2]) if show_text else {}
        steps = [] if samples else [TraceStep(0, "not logged", place="sample")]
        for row in sorted(samples, key=lambda row: row.epoch or 0):
            place = f"epoch {row.epoch}"
            texts = list(_texts(logged[str(row.epoch)])) if str(row.epoch) in logged else []
            steps.append(TraceStep(row.line, _outcome(row), texts, place))
            own = (each for each in scores if each.line == row.line)
            steps += [TraceStep(row.line, _score(each), place=place) for each in own]
        for row in reductions:
            reduced = f"{_value(row)}, by {row.reducer or 'mean'}"
            steps.append(TraceStep(row.line, reduced, place="reduced"))
        return steps


def _outcome(row: FrameRow) -> str:
    facts = [
        "failed" if row.failed else "completed",
        row.error,
        row.limit and f"stopped by its {row.limit} limit",
        row.stop_reason and f"stop reason {row.stop_reason}",
        row.blank and "blank",
        row.retries and f"after {counted(row.retries, 'failed attempt')}",
        row.invalidated and "invalidated",
    ]
    return ", ".join(filter(None, facts))


def _score(row: FrameRow) -> str:
    facts = [
        f"scored by {_value(row)}",
        None if row.understood else "from a value that Inspect does not understand",
        row.trouble,
        row.fit if row.fit != ScoreFit.FOLLOWS else None,
        row.edited and "edited",
    ]
    return ", ".join(filter(None, facts))


def _value(row: FrameRow) -> str:
    name = f"{row.scorer} {row.key or ''}".strip()
    return f"{name}: {'no value' if row.number is None else f'{row.number:g}'}"


class _WholeSample(EvalSample, frozen=True):
    attachments: Entry = field(default_factory=dict)  # long texts, which the other fields refer to


def _samples(path: str, id: str) -> dict[str, _WholeSample]:
    """Reads the samples of one id again, and gives them by epoch."""
    with files.open_binary(path) as file, open_log(file) as opened:
        samples = (each for _, each in opened.samples(_WholeSample) if each)
        return {str(each.epoch): each for each in samples if shown_id(str(each.id)) == id}


def _texts(sample: _WholeSample) -> Iterator[tuple[str, str]]:
    def resolved(text: Any) -> str:
        return str(sample.attachments.get(as_text(text).removeprefix("attachment://"), text))

    for text in sample.prompts:
        yield "input", resolved(text)
    yield "target", str(sample.target)
    yield "reply", resolved(sample.output.reply)
    for scorer, score in sample.scores.items():
        for name in ("value", "answer", "explanation"):
            if (text := getattr(score, name)) is not None:
                yield f"{scorer} {name}", resolved(text)
