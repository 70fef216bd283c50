"""A diff of two runs as text, JSON or Markdown."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from crossfoot.history.diff import Diff, Heading, ModelDiff
from crossfoot.rendering import markdown, text
from crossfoot.rendering.tables import ReportTable, plain_table, without_empty_columns
from crossfoot.reports import plain
from crossfoot.reports.model import Row
from crossfoot.reports.wording import labels, minute

MOST_ITEMS = 40
MOST_SCORES = 20

DiffSection = tuple[str, list[str] | ReportTable]  # a heading, over sentences or a table


def render(diff: Diff, format: str) -> str:
    if format == "json":
        return msgspec.json.format(msgspec.json.encode(diff)).decode() + "\n"
    blocks = _markdown if format == "markdown" else _text
    return markdown.joined(block for each in _sections(diff) for block in blocks(*each))


def _markdown(heading: str, body: list[str] | ReportTable) -> Iterator[str]:
    yield f"### {markdown.escaped(heading)}"
    yield markdown.table(body) if isinstance(body, ReportTable) else markdown.bullets(body)


def _text(heading: str, body: list[str] | ReportTable) -> Iterator[str]:
    lines = text.title(heading)
    if isinstance(body, ReportTable):
        lines += text.table_lines(body)
    else:
        lines += [line for sentence in body for line in plain.wrapped(sentence, "  ", 4)]
    yield "\n".join(lines)


def _sections(diff: Diff) -> Iterator[DiffSection]:
    yield "Runs", [_described("Before", diff.before), _described("After", diff.after)]
    yield "What changed", diff.warnings or ["No setting changed, and nothing moved beyond noise."]
    for sut in diff.suts:
        name = sut.after if sut.before == sut.after else f"{sut.before}, then {sut.after}"
        scores = _scores(sut, same_scale=diff.before.scheme == diff.after.scheme)
        yield f"Scores: {name}", scores or ["The runs have no score in common."]
        yield f"Failures and latency: {name}", _table(sut.health)
        yield _flips(sut)


def _described(which: str, run: Heading) -> str:
    started = f", started {minute(run.started)}" if run.started else ""
    caution = " Its own numbers are in doubt." if run.verdict == "error" else ""
    return f"{which}: {run.journal}{started}, verdict {run.verdict}.{caution}"


def _scores(sut: ModelDiff, same_scale: bool) -> ReportTable | None:
    names = labels((row for row in sut.scores if row["hazard"]), "hazard")
    scores = sut.scores
    if scores[MOST_SCORES:]:  # the surest changes first
        scores = sorted(scores, key=lambda row: 1 if row["p"] is None else row["p"])
    is_one_benchmark = len({row["benchmark"] for row in scores}) == 1
    rows = []
    for row in scores:
        whole = "overall" if names and is_one_benchmark else row["benchmark"]
        before, after = row["score_before"], row["score_after"]
        grades = dict.fromkeys(filter(None, [row["grade_before"], row["grade_after"]]))
        rows.append(
            {
                "hazard" if names else "task": names.get(row["hazard"], whole),
                "before": before,
                "after": after,
                "change": after - before if same_scale and None not in (before, after) else None,
                "grade": " to ".join(grades) or None,
                "paired": row["paired"],
                "p": row["p"],
                "reading": _reading(row),
            }
        )
    return _table(rows, MOST_SCORES) if rows else None


def _table(rows: list[Row], most: int = MOST_ITEMS) -> ReportTable:
    return plain_table("", without_empty_columns(rows), most)


def _reading(score: Row) -> str:
    if score["p"] is None:
        return "not tested"
    if score["beyond_noise"]:
        return "beyond noise"
    return "grade changed" if score["grade_cause"] else "within noise"


def _flips(sut: ModelDiff) -> DiffSection:
    heading = f"Items that changed verdict: {len(sut.items):,} of {sut.paired:,} in both runs"
    if not sut.items:
        return heading, []
    names = labels(sut.items, "test")
    names |= {row["benchmark"]: row["benchmark"] for row in sut.scores}  # a task keeps its name
    rows = [row | {"test": names[row["test"]]} for row in sut.items]
    ways = ", ".join(f"{n:,} to {now}" for now, n in Counter(row["now"] for row in rows).items())
    return f"{heading} ({ways})", _table(rows)
