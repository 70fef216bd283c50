"""Says whether a file can be published, and compares a typed table with the checked scores.

A typed cell is known by its labels: the texts to its left and above it, and failing those the
headings over its table. It is compared if they name one row and one column of the release.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, lru_cache
from typing import NamedTuple

from crossfoot.errors import UsageError
from crossfoot.reading import files
from crossfoot.redaction import redact
from crossfoot.releases.status import Status
from crossfoot.releases.table import CellScore, MeasuredCell, measured_cells, release_table
from crossfoot.releases.typed_tables import (
    CSV_SUFFIXES,
    MARKDOWN_SUFFIXES,
    TypedCell,
    TypedTable,
    read_tables,
)
from crossfoot.rendering import release_table as formats
from crossfoot.reports.board import STATES
from crossfoot.reports.comparison import metric_parts
from crossfoot.reports.wording import counted, listed, minute

_LARGEST = 64 << 20  # bytes
_MOST_TRACED = 50  # wrong cells whose numbers are looked for among the other scores
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+\.\d+|\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d{1,3})?"
_SCORE = re.compile(
    rf"""[^\w(\[<>.-]* (?P<number>-?{_NUMBER}) \s* (?P<percent>%?)
    (?: \W*? (?:±|\+/?-) \s* (?P<margin>{_NUMBER}) )?
    (?: \s* [↑↓▲▼] \s* {_NUMBER} )?  # a gain
    (?: [^\w(\[]* [(\[] [^()\[\]]* [)\]] )*  # an interval, a gain or a footnote's mark
    \W*""",
    re.VERBOSE | re.IGNORECASE,
)
_GRADE = re.compile(
    r"(?i:\b(?:very good|good|poor|fair|excellent|grade \d)\b)|\b(?:VG|MH|ML|[PFGEHML])\b"
)
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_OURS = re.compile(r"\W+ours\W*$", re.IGNORECASE)
_SHOTS = re.compile(r"\b(\d{1,4}|zero)[ -]?shots?\b", re.IGNORECASE)
_TEX_MARKUP = re.compile(r"\\(?:math|text)\w+|\\underline|[${}\\]")

# These are keys, as `_key` makes them.
_NO_SCORE = {"", "na", "tbd", "nooverallscore"}
_SCORE_HEADS = {"", "value", "score", "result", "results", "accuracy", "acc", "em", "grade"}
_MARGIN_HEADS = {"stderr", "se", "std", "sd"}
_SIZE_HEADS = {"size", "params", "parameters"}
_OTHER_HEADS = {*_MARGIN_HEADS, "ci", "delta", "δ", "rank", "version"}
_SHOT_HEADS = {"nshot", "nshots", "shot", "shots", "fewshot", "numfewshot"}
_MODEL_HEADS = {"model", "models", "modelname", "sut", "system"}
_TASK_HEADS = {"task", "tasks", "benchmark", "benchmarks", "dataset", "groups", "eval"}


@dataclass
class Verification:
    """Whether a file can be published, and what became of its cells if it has tables."""

    refusal: str | None = None
    compared: int = 0
    faults: list[str] = field(default_factory=list)  # a sentence for each cell that is not right
    notes: list[str] = field(default_factory=list)  # what was not compared

    @property
    def summary(self) -> str:
        if self.refusal:
            return f"REFUSED, {self.refusal}"
        return f"ready, {counted(self.compared, 'cell')} right." if self.compared else "ready"


def verify_file(status: Status, path: str, release: str | None) -> Verification:
    """Checks a file of a run by its bytes, and a table by its bytes or else by its cells."""
    is_typed = path.lower().endswith((*MARKDOWN_SUFFIXES, *CSV_SUFFIXES))
    try:
        refusal = status.refusal(sha256 := files.sha256(path), release)
        is_printed = path.lower().endswith((".tex", ".json")) and not status.checks_by.get(sha256)
        if not (is_typed or is_printed):
            return Verification(refusal)
        with files.open_binary(path) as file:
            content = file.read(_LARGEST + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {redact(path)}: {files.reason(error)}.") from None
    if len(content) > _LARGEST:
        return Verification(refusal if is_printed else "it is too large for a table.")
    result = Verification(refusal)
    if is_typed and release:
        result = _verify_tables(status, release, path, content)
    elif is_typed:
        result.notes.append("To check the scores in its tables, add --release NAME.")
    elif path.lower().endswith(".tex"):
        result.refusal = "it is not just what `crossfoot table` prints for a ready release."
    releases = [release] if release else status.settings.releases
    if result.refusal and any(_is_ready_table(status, each, content) for each in releases):
        return Verification()
    return result


def _verify_tables(status: Status, release: str, name: str, content: bytes) -> Verification:
    """Checks the tables in a Markdown or CSV file against a release."""
    cells = measured_cells(status, release, with_tasks=True)
    names = _Names(cells)
    result, seen = Verification(), set[MeasuredCell]()
    matched = [_claims(table, names) for table in read_tables(name, content)]
    unmatched = [label for _, labels in matched for label in labels]
    named = {each.cell for claims, _ in matched for each in claims if not each.is_doubtful}
    for claims, _ in matched:
        # Where a cell is surely named elsewhere, a doubtful match is about something else.
        unmatched += [each.label for each in claims if each.is_doubtful and each.cell in named]
        claims = [
            each
            for each in claims
            if not (each.is_doubtful and each.cell in named)
            and _key(each.typed.text) not in _NO_SCORE
        ]
        seen |= {each.cell for each in claims}
        _compare_table(claims, status, cells, result)
    if unmatched:
        lines: dict[str, int] = {}
        for label in sorted(unmatched, key=lambda each: each.line):
            lines.setdefault(label.text, label.line)
        said = listed((f"{text} (line {line})" for text, line in lines.items()), most=40)
        result.notes.append(f"Not matched to the release, so not checked: {said}.")
    if absent := [it for it in cells if it not in seen and not it.is_task_of_group]:
        absent_said = listed((f"{each.row} on {each.column}" for each in absent), most=10)
        result.notes.append(f"Not in the file: {absent_said}.")
    if result.faults:
        result.refusal = (
            f"not right in {len(result.faults):,} of {counted(result.compared, 'cell')}."
        )
    elif not result.compared:
        result.refusal = "no table in it names a row and a column of the release."
    return result


def _compare_table(
    claims: Sequence["_Claim"],
    status: Status,
    cells: Sequence[MeasuredCell],
    result: Verification,
) -> None:
    """Adds the cells of one table to a result. The table as a whole says how to read each.

    A ± can mean many things. It is taken for ours in a mean of repeats, and in a table where at
    least half of them are.
    """
    scores = [(_read_score(it.typed.text), it.figure) for it in claims]
    are_percent = [_is_percentage(typed, figure) for typed, figure in scores if typed]
    in_percent = any(are_percent) and 2 * sum(are_percent) >= len(are_percent)
    margins = [_is_known_margin(typed, figure) for typed, figure in scores]
    are_margins_ours = margins.count(True) >= margins.count(False)
    result.compared += len(claims)
    for claim, is_known_margin in zip(claims, margins, strict=True):
        place = f"line {claim.typed.line}: {claim.cell.row} on {claim.cell.column}"
        is_traced = len(result.faults) < _MOST_TRACED
        sources = _other_scores(claim, status, cells) if is_traced else ()
        if fault := _fault(claim, in_percent, sources):
            result.faults.append(f"{place} {fault}")
        elif is_known_margin is False:
            lines = result.faults if are_margins_ours or claim.figure.repeats else result.notes
            lines.append(f"{place} {_margin_fault(claim, in_percent)}")


def _is_ready_table(status: Status, release: str, content: bytes) -> bool:
    """Says whether a file is, byte for byte, what `crossfoot table` prints for a ready release."""
    table = release_table(status, release)
    printed = (formats.render(table, format).encode() for format in formats.FILE_NAMES)
    return table.ready and content in printed


@lru_cache(maxsize=65_536)
def _key(text: str) -> str:
    """Reduces a name to what stays the same however it is typed: "GSM-8K" is "gsm8k"."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"[^\w.+]|_|(?<!\d)\.|\.(?!\d)", "", folded)


class _Match(NamedTuple):
    labels: tuple[str, ...]  # of the rows, or of the columns, that a text could name
    is_loose: bool = False  # it says more than their names do
    is_guess: bool = False  # nothing names it, but the release has no other


class _Names:
    """Finds the release's rows and columns by the names that people give them."""

    def __init__(self, cells: Sequence[MeasuredCell]) -> None:
        self.cells = {(each.row, each.column): each for each in cells}
        self.rows = {each.row: [each.model, *each.aliases] for each in cells}
        self.columns = {each.column: [each.benchmark] for each in cells}
        self.metric_keys = {
            _key(part) for each in cells for name in each.metrics for part in metric_parts(name)
        }
        self._rows, self._columns = _lookups(self.rows), _lookups(self.columns)
        for label, (task,) in self.columns.items():  # "ARC-C" is arc_challenge
            if short := re.fullmatch(r"([^\W_]+_[^\W\d_])[^\W\d_]+", task):
                self._columns.by_name[_key(short[1])].append(label)
        self.row, self.column = cache(self._row), cache(self._column)

    def _row(self, label: TypedCell) -> _Match | None:
        path = re.split(r"[?#]", label.link)[0].strip("/").split("/")
        return (
            _look_up(self._rows, label.text)
            or _look_up(self._rows, _OURS.sub("", _BRACKETS.sub("", label.text)), is_loose=True)
            or _look_up(self._rows, "/".join(path[-2:]), is_loose=True)
        )

    def _column(self, label: TypedCell) -> _Match | None:
        words = re.split(r"[\s,;:/]+", _SHOTS.sub("", _BRACKETS.sub("", label.text)).strip())
        while words[1:] and _key(words[-1]) in self.metric_keys | _SCORE_HEADS:
            words.pop()
        return _look_up(self._columns, label.text) or _look_up(
            self._columns, " ".join(words), is_loose=True
        )

    def is_name(self, label: TypedCell) -> bool:
        return bool(self.row(label) or self.column(label))

    def is_score_head(self, text: str) -> bool:
        """Says whether a label only says that there are scores, as "Value" or "acc_norm" does."""
        words = re.split(r"[\s,/]+", _SHOTS.sub("", _BRACKETS.sub("", text)))
        return _key(text) in self.metric_keys or all(
            _key(each) in self.metric_keys or _key(each) in _SCORE_HEADS for each in words
        )


class _Lookups(NamedTuple):
    """The labels of the rows, or of the columns, under each thing that they may be called."""

    exact: dict[str, list[str]]  # by their text
    by_key: dict[str, list[str]]
    by_name: dict[str, list[str]]  # by the key of each ending of the model's or the task's name


def _lookups(names: dict[str, list[str]]) -> _Lookups:
    found = _Lookups(defaultdict(list), defaultdict(list), defaultdict(list))
    for label, its in names.items():
        found.exact[" ".join(label.split())].append(label)
        found.by_key[_key(label)].append(label)
        paths = [name.split("/") for name in its]
        for key in {_key("/".join(parts[at:])) for parts in paths for at in range(len(parts))}:
            found.by_name[key].append(label)
    return found


def _look_up(lookups: _Lookups, text: str, is_loose: bool = False) -> _Match | None:
    exact, by_key, by_name = lookups
    key = _key(text)
    if is_loose:  # the rest of the text may choose among namesakes, so all of them are kept
        labels = list(dict.fromkeys(by_key.get(key, []) + by_name.get(key, []))) if key else []
    else:
        as_written = exact.get(text) or exact.get(text.removeprefix("'"))
        labels = as_written or (key and (by_key.get(key) or by_name.get(key))) or []
    return _Match(tuple(labels), is_loose) if labels else None


class _Claim(NamedTuple):
    """A typed cell, and the checked one that its labels name."""

    typed: TypedCell
    cell: MeasuredCell
    metric: str | None
    shots: int | None  # that its labels state
    looseness: int  # how much its labels leave open, or add to the release's names
    is_guess: bool
    labels: list[TypedCell]

    @property
    def label(self) -> TypedCell:
        return TypedCell(" on ".join(each.text for each in self.labels), self.typed.line)

    @property
    def has_other_shots(self) -> bool:
        return None not in (self.shots, self.cell.shots) and self.shots != self.cell.shots

    @property
    def is_doubtful(self) -> bool:
        return self.is_guess or self.has_other_shots

    @property
    def figure(self) -> CellScore:
        return self.cell.figure(self.metric) or CellScore(None)


def _claims(table: TypedTable, names: _Names) -> tuple[list[_Claim], list[TypedCell]]:
    """Matches a table's cells to the release. Also lists the labels of the scores that are left.

    Where "A" and "A (4-bit)" both fit a cell of the release, only the closer name is taken for it.
    """
    heads = {_key(each.text) for row in table.rows[:1] for each in row}
    found: dict[tuple[MeasuredCell, str | None], list[_Claim]] = defaultdict(list)
    left_over = []
    for typed, left, above in _labelled_cells(table, names):
        is_stderr = any("stderr" in _key(each.text) for each in left)
        if is_stderr or any(_key(each.text) in _OTHER_HEADS | _SHOT_HEADS for each in above):
            continue
        if claim := _claim(typed, left, above, table.headings, heads, names):
            found[claim.cell, claim.metric].append(claim)
        elif _read_score(typed.text):
            left_over += _unknown_labels(left, above, names)
    claims = []
    for rivals in found.values():
        closest = min((each.has_other_shots, each.looseness) for each in rivals)
        for each in rivals:
            if (each.has_other_shots, each.looseness) == closest:
                claims.append(each)
            else:
                left_over.append(each.label)
    return sorted(claims, key=lambda each: each.typed.line), left_over


def _unknown_labels(
    left: list[TypedCell], above: list[TypedCell], names: _Names
) -> list[TypedCell]:
    """Picks the labels that kept a score from being matched, or else its nearest ones."""
    unknown = []
    for side in left, above:
        if not any(map(names.is_name, side)):
            unknown += [each for each in side if not names.is_score_head(each.text)][-1:]
    return unknown or [each for each in (*left[-1:], *above[-1:]) if each.text]


def _labelled_cells(
    table: TypedTable, names: _Names
) -> Iterator[tuple[TypedCell, list[TypedCell], list[TypedCell]]]:
    """Gives each cell below the header with the labels to its left and those above it.

    A column that is headed "Model" counts as being on the left, wherever it stands.
    """

    is_name = names.is_name

    def has_stub(row: list[TypedCell]) -> bool:
        """Says whether a row names a model or a task to the left of all that the header names."""
        named = [at for each in header for at, cell in enumerate(each) if is_name(cell)]
        return any(map(is_name, row[: min(named, default=1)]))

    header: list[list[TypedCell]] = []
    previous: list[TypedCell] = []
    for row in filter(None, table.rows):
        has_scores = any(_looks_like_score(each.text) and not is_name(each) for each in row)
        if not header or not (previous or has_scores or has_stub(row)):
            header.append(row)
        elif not has_scores and len(set(row)) > 1 and all(map(is_name, row[1:])):
            header, previous = [row], []  # a second table under the first
        elif any(each.text for each in row):
            previous = row = _with_repeated_labels(row, previous)
            row = _with_split_cells_joined(row, header[-1], names)
            heads = zip(row, header[-1], strict=False)
            left = [it for it, head in heads if _key(head.text) in _MODEL_HEADS and is_name(it)]
            for at, cell in enumerate(row):
                above = [each[at] for each in header if at < len(each)]
                if cell.text.isdecimal() and any(_key(it.text) in _SHOT_HEADS for it in above):
                    left.append(cell._replace(text=f"{cell.text}-shot"))
                    continue
                if not is_name(cell):
                    yield cell, list(left), above
                if is_name(cell) or (cell.text and not _looks_like_score(cell.text)):
                    left.append(cell)


def _with_repeated_labels(row: list[TypedCell], previous: list[TypedCell]) -> list[TypedCell]:
    """Fills blank cells before a row's first label from the row above, as lm-eval's tables need."""
    first = next(at for at, each in enumerate(row) if each.text)
    if _looks_like_score(row[first].text) or len(previous) < first:
        return row
    return previous[:first] + row[first:]


def _with_split_cells_joined(
    row: list[TypedCell], heads: list[TypedCell], names: _Names
) -> list[TypedCell]:
    """Adds a Size column to the model's name before it, and a Stderr column to its score."""
    row = list(row)
    for at, (cell, head) in enumerate(zip(row[1:], heads[1:], strict=False)):
        if _key(head.text) in _SIZE_HEADS:
            name = row[at]._replace(text=f"{row[at].text} {cell.text}")
            row[at] = name if names.row(name) else row[at]
        elif _key(head.text) in _MARGIN_HEADS and _read_score(cell.text):
            at = at - 1 if at and row[at].text == "±" else at
            if (score := _read_score(row[at].text)) and score.margin is None:
                row[at] = row[at]._replace(text=f"{row[at].text} ± {cell.text.lstrip('± ')}")
    return row


def _looks_like_score(text: str) -> bool:
    is_placeholder = bool(text) and (_key(text) in _NO_SCORE or text in STATES)
    return is_placeholder or bool(
        re.match(r"\W*\d[\d.,]*(?![\w.,-])", _plain(text)) or _GRADE.match(text)
    )


def _claim(
    typed: TypedCell,
    left: list[TypedCell],
    above: list[TypedCell],
    headings: list[TypedCell],
    heads: set[str],
    names: _Names,
) -> _Claim | None:
    """Finds the cell of the release that a typed cell stands for, if its labels settle that."""
    labels = [*reversed(left), *reversed(above)]
    model = next((each for each in labels if names.row(each)), None)
    task = next((each for each in labels if each != model and names.column(each)), None)
    if not (model or task):
        return None
    for side in left, above:  # "Params" or another model's name does not head a score
        is_unnamed = side and model not in side and task not in side
        if is_unnamed and not names.is_score_head(side[-1].text):
            return None
    rows = names.row(model) if model else None
    columns = names.column(task) if task else None
    if not rows and not heads & _MODEL_HEADS:
        rows = _from_headings(headings, names.row, names.rows)
    if not columns and not heads & _TASK_HEADS:
        columns = _from_headings(headings, names.column, names.columns)
    if not (rows and columns) or not ((model and task) or _looks_like_score(typed.text)):
        return None
    said = " ; ".join(it.text for it in labels if it != model and it.text not in names.columns)
    shots = _stated_shots(typed.text, said, *(each.text for each in headings[:1]))
    fitting = [names.cells[row, column] for row in rows.labels for column in columns.labels]
    if not (cell := _only_fitting(fitting, model.text if model else "", said, shots)):
        return None
    named = [each for each in (model, task) if each]
    metric = _named_metric(said, cell)
    looseness = rows.is_loose + columns.is_loose + (metric is None)
    is_guess = rows.is_guess or columns.is_guess
    return _Claim(typed, cell, metric or cell.metric, shots, looseness, is_guess, named)


def _only_fitting(
    cells: list[MeasuredCell], model: str, said: str, shots: int | None
) -> MeasuredCell | None:
    """Chooses among namesakes by the checkpoint, the shots and the metric that the labels state."""
    tests: list[Callable[[MeasuredCell], bool]] = [
        lambda it: all(_key(str(value)) in _key(model) for value in it.checkpoint.values()),
        lambda it: shots is not None and it.shots == shots,
        lambda it: _named_metric(said, it) == it.metric,
    ]
    for fits in tests:
        cells = [each for each in cells if fits(each)] or cells
    is_settled = len({(each.row, each.benchmark, each.shots, each.metric) for each in cells}) == 1
    return cells[0] if is_settled else None


def _stated_shots(*texts: str) -> int | None:
    """Reads the count of examples from the first text that has any, unless it has several."""
    for text in texts:
        counts = {int(each) if each.isdecimal() else 0 for each in _SHOTS.findall(text)}
        if counts:
            return counts.pop() if len(counts) == 1 else None
    return None


def _from_headings(
    headings: list[TypedCell], find: Callable[[TypedCell], _Match | None], labels: Iterable[str]
) -> _Match | None:
    """Takes the row or column that the nearest heading names, or else the release's only one."""
    for heading in headings:
        pieces = [heading.text, *re.split(r"[\s:]+", heading.text)]
        named = [match for each in pieces if (match := find(heading._replace(text=each)))]
        if named:
            return named[0] if len({each.labels for each in named}) == 1 else None
    first, *others = labels
    return None if others else _Match((first,), is_guess=True)


def _named_metric(said: str, cell: MeasuredCell) -> str | None:
    """Finds the metric that some labels name. "Acc." and "Accuracy" can mean any kind of it."""
    pieces = [*re.split(r"[\s,;/()\[\]]+", said), *re.split(r"[,;/()\[\]]", said)]
    keys = {_key(each) for each in pieces if _key(each) not in ("acc", "accuracy") or each == "acc"}
    mentions = {name: sum(_key(it) in keys for it in metric_parts(name)) for name in cell.metrics}
    best = max(mentions, key=lambda name: (mentions[name], name == cell.metric), default=None)
    return best if best and mentions[best] else None


class _TypedScore(NamedTuple):
    number: Decimal
    is_percent: bool
    margin: Decimal | None


def _plain(text: str) -> str:
    text = re.sub("[¹²³⁰⁴-⁹ᵃ-ᶻ]", "", text).replace("\u2212", "-").replace("\\pm", "±")
    return _TEX_MARKUP.sub("", unicodedata.normalize("NFKC", text))


def _read_score(text: str) -> _TypedScore | None:
    if len(text) > 200 or not (found := _SCORE.fullmatch(_plain(text))):
        return None
    number, margin = (
        Decimal(each.replace(",", "" if "." in each else ".")) if each else None
        for each in (found["number"], found["margin"])
    )
    return None if number is None else _TypedScore(number, "%" in text, margin)


def _is_percentage(typed: _TypedScore | None, figure: CellScore) -> bool:
    is_share = figure.score is not None and abs(figure.score) <= 1
    return bool(typed and is_share and (typed.is_percent or abs(typed.number) > 1))


def _rounds_to(value: float, typed: Decimal) -> bool:
    """Says whether a value is the typed number at its precision. A tie may go either way."""
    unit = 10.0 ** min(int(typed.as_tuple().exponent), 300)
    return abs(value - float(typed)) <= unit / 2 + 1e-12 * max(1, abs(value))


def _agrees(typed: _TypedScore, score: float | None, in_percent: bool) -> bool:
    """Reads a number as a fraction or a percentage, where its table leaves room for both.

    Among percentages "0.8" is no fraction, and among fractions "0.62" is no percentage.
    """
    if score is None:
        return False
    if abs(score) > 1:
        return _rounds_to(score, typed.number)
    decimals = -int(typed.number.as_tuple().exponent)
    may_be_fraction = not typed.is_percent and (
        decimals >= (2 if in_percent else 1) or (not in_percent and score == typed.number)
    )
    return (may_be_fraction and _rounds_to(score, typed.number)) or (
        in_percent and _rounds_to(100 * score, typed.number)
    )


def _fault(
    claim: _Claim, in_percent: bool, sources: Iterable[tuple[str, float | None]]
) -> str | None:
    """Says what is wrong with a typed cell, if anything, and which of `sources` it shows."""
    cell, text = claim.cell, claim.typed.text
    if cell.state != "ready":
        return f"shows {text}, but is not ready ({cell.state}): {cell.worst.reason}"
    if claim.has_other_shots:
        return f"is called {claim.shots}-shot, but was run with num_fewshot = {cell.shots}."
    if doubt := cell.doubt(claim.metric):
        return f"shows {text}, a metric that needs a column of its own and a decision: {doubt}"
    figure = claim.figure
    if grade := figure.grade and _GRADE.search(text):
        if _grade_code(grade[0]) != figure.grade:
            return f"shows {text}, but the checked grade is {figure.grade}."
        text = re.sub(r"^\W*\((.*)\)\W*$", r"\1", text.replace(grade[0], "", 1))
        if not re.search(r"\d", text):
            return None
    if text == figure.grade:
        return None
    if not (typed := _read_score(text)):
        return f"shows {claim.typed.text}, which cannot be read as one score."
    in_percent |= _is_percentage(typed, figure)
    if _agrees(typed, figure.score, in_percent):
        return None
    if figure.score is None:
        return f"shows {text}, but the run gave no such score."
    as_percent = in_percent and abs(figure.score) <= 1
    digits = min(max(2 if as_percent else 4, -int(typed.number.as_tuple().exponent)), 17)
    checked = f"{100 * figure.score:.{digits}f}%" if as_percent else f"{figure.score:.{digits}f}"
    source = next((said for said, score in sources if _agrees(typed, score, in_percent)), None)
    hint = f" That is {source}." if source else ""
    return f"shows {claim.typed.text}, but the checked score is {checked}.{hint}"


def _grade_code(typed: str) -> str:
    """Turns "Very Good" into VG, and "grade 2" into 2."""
    if typed.isupper() and len(typed) <= 2:
        return typed
    return "".join(word[0] for word in typed.upper().removeprefix("GRADE").split())


def _other_scores(
    claim: _Claim, status: Status, cells: Sequence[MeasuredCell]
) -> Iterator[tuple[str, float | None]]:
    """Lists the scores that a wrong number may have been copied from, the likeliest first."""
    cell = claim.cell
    for name in cell.metrics:
        if figure := cell.figure(name):
            yield f"another metric's: {name}", figure.score
    for started, score in cell.other_attempts(status, claim.metric):
        yield f"another attempt's, which started {minute(started)}", score
    for other in cells:
        is_neighbour = (other.row == cell.row) != (other.column == cell.column)
        if is_neighbour and other.state == "ready" and (figure := other.figure(other.metric)):
            yield f"the score of {other.row} on {other.column}", figure.score


def _is_known_margin(typed: _TypedScore | None, figure: CellScore) -> bool | None:
    """Says whether a ± is the score's standard error, interval or spread. None if there is no ±."""
    if not typed or typed.margin is None or figure.score is None:
        return None
    return any(_rounds_to(it * scale, typed.margin) for it in figure.margins for scale in (1, 100))


def _margin_fault(claim: _Claim, in_percent: bool) -> str:
    figure = claim.figure
    name = "standard deviation of its repeats" if figure.repeats else "standard error"
    margin = figure.spread if figure.repeats else figure.stderr
    if margin is None:
        return f"shows {claim.typed.text}, but the run gave no standard error."
    checked = f"{margin:.2%}" if in_percent else f"{margin:.4f}"
    return f"shows {claim.typed.text}, but the {name} is {checked}."
