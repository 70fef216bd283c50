"""The lm-eval harness: its stages, its families of checks in order, and its trace of an item."""

from collections.abc import Iterator

from crossfoot.checks import history, jobs
from crossfoot.checks.evals import history as own_history, journal, losses, responses, scores
from crossfoot.checks.evals.harness import EvalHarness
from crossfoot.checks.lm_eval import documents, groups, metrics, results, rows, views
from crossfoot.checks.lm_eval.views import TROUBLES, header
from crossfoot.engine import evidence
from crossfoot.engine.harness import TraceStep
from crossfoot.engine.run import Run
from crossfoot.reading.lines import Lines
from crossfoot.schemas.evals.scan import file_name, hashed_file
from crossfoot.schemas.lm_eval.reader import LmEvalReader, entries, numbered, read_results
from crossfoot.schemas.lm_eval.scoring import requests
from crossfoot.schemas.lm_eval.stages import MODELS, SampleLines, SampleValues
from crossfoot.schemas.values import Entry, as_list, as_object


class LmEval(LmEvalReader, EvalHarness):
    stages = MODELS
    shared_labels = ("test", "filter", "metric")
    views = (metrics, views)
    families = (
        journal,
        results,
        documents,
        rows,
        scores,
        groups,
        losses,
        responses,
        history,
        own_history,
        jobs,
    )
    header = header

    def trace(self, run: Run, item: int, show_text: bool) -> list[TraceStep]:
        frames = run.frame(SampleLines), run.frame(SampleValues)
        samples, values = (evidence.rows(frame[frame["item"] == item]) for frame in frames)
        task = run.scan.keys[item][1]
        name = run.scan.item_files[task]
        logged = _rows_at(run, task, {row.line for row in samples}) if show_text else {}
        steps = []
        for row in samples:
            said = [f"answered, in {name}", f"filter {row.filter}", TROUBLES.get(row.trouble)]
            said.append("cut off while thinking" if row.cut_off else None)
            texts = list(_texts(logged[row.line])) if row.line in logged else []
            steps.append(TraceStep(row.line, ", ".join(filter(None, said)), texts))
            scored = ", ".join(_value(each) for each in values if each.line == row.line)
            steps.append(TraceStep(row.line, f"scored: {scored}" if scored else "not scored"))
        return [it._replace(place=f"row {-it.line:,}") if it.line < 0 else it for it in steps]


def _value(row: evidence.FrameRow) -> str:
    if row.shape == "other":
        return f"{row.metric} (no number)"
    numbers = [row.value, row.second] if row.shape == "pair" else [row.value]
    return f"{row.metric} {' and '.join('NaN' if n is None else f'{n:g}' for n in numbers)}"


def _rows_at(run: Run, task: str, lines: set[int]) -> dict[int, Entry]:
    own = next(each for each in run.files if file_name(each.path) == run.scan.item_files[task])
    with hashed_file(own.path) as file:
        if own.role == "results":
            found = numbered(read_results(own.path, []).rows(task))
        else:
            found = entries(Lines(file), own.path)
        return {line: as_object(row) for line, row in found if line in lines}


def _texts(row: Entry) -> Iterator[tuple[str, str]]:
    asked = requests(row)
    yield from (("prompt", str(each.get("arg_0"))) for each in asked[:1])
    yield "target", str(row.get("target"))
    replies, answers = as_list(row.get("resps")), as_list(row.get("filtered_resps"))
    for request, raw, answer in zip(asked, replies, answers, strict=False):
        if type(option := request.get("arg_1")) is str:
            yield "option", f"{option} {answer}"
        else:
            yield from (("reply", str(each)) for each in as_list(raw))
            yield "answer", str(answer)
