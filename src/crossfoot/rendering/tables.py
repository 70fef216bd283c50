"""The tables of a report, in one form that text, HTML and Markdown each lay out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import msgspec

from crossfoot.reports import wording
from crossfoot.reports.model import Audit, CheckResult, Finding, Row, RunReport
from crossfoot.reports.plain import Share, cell
from crossfoot.reports.wording import checks_of, labels, possible_grades
from crossfoot.schemas.discovery import READERS
from crossfoot.schemas.reader import Words

MOST_ROWS = 500  # in one table, since a wrong label on every entry could make millions
MOST_AUDIT_ROWS = 30

_HEADINGS = {"sut": "SUT", "p": "p"}


class TableColumn(NamedTuple):
    key: str
    heading: str
    group: str = ""  # a heading over several columns
    alarming: bool = False  # anything but zero is worth a look
    meaning: str = ""  # if the heading does not say it

    @property
    def full_heading(self) -> str:
        return f"{self.group}: {self.heading.lower()}" if self.group else self.heading


class TableRow(NamedTuple):
    values: Sequence[object]
    findings: Sequence[int] = ()  # the numbers of those that are about this row
    issues: int = 0  # how many checks found something here
    is_total: bool = False


@dataclass(frozen=True)
class ReportTable:
    title: str
    columns: Sequence[TableColumn]
    rows: list[TableRow]
    subject: str = ""
    remark: str = ""

    @property
    def legend(self) -> str:
        return " ".join(f"{it.heading}: {it.meaning}." for it in self.columns if it.meaning)

    @property
    def numeric(self) -> list[bool]:
        """Says for each column whether it holds only numbers."""
        return [
            not any(isinstance(row.values[at], str) for row in self.rows)
            for at in range(len(self.columns))
        ]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Lists each heading over several columns, with how many it spans."""
        return [(name, len(list(its))) for name, its in groupby(c.group for c in self.columns)]

    @property
    def has_findings(self) -> bool:
        return any(row.findings for row in self.rows)


def words(run: RunReport) -> Words:
    """Returns what the users of the run's harness call things."""
    return READERS[run.harness].words


def family_name(run: RunReport, check: CheckResult) -> str:
    """Names a check's family. That of the run's main file goes by the harness's word for it."""
    return words(run).journal if check.family == "journal" else check.family.replace("_", " ")


def has_grades(harness: str) -> bool:
    """Says whether a harness grades hazards. The others score tasks by metrics."""
    return "hazard" in READERS[harness].tables


def plain_table(
    title: str, rows: list[Row], most: int = MOST_ROWS, headings: Mapping[str, str] = _HEADINGS
) -> ReportTable:
    """Makes a table of any rows. A key that `headings` lacks is its own heading."""
    keys = list(dict.fromkeys(key for row in rows[:most] for key in row))
    columns = [
        TableColumn(key, headings.get(key, key.replace("_", " ").capitalize())) for key in keys
    ]
    shown = [TableRow([_plain_value(key, row.get(key)) for key in keys]) for row in rows[:most]]
    return ReportTable(title, columns, shown, remark=left_out(len(rows) - most))


def without_empty_columns(rows: list[Row]) -> list[Row]:
    used = [key for key in rows[0] if any(row[key] is not None for row in rows)]
    return [{key: row[key] for key in used} for row in rows]


def audit_tables(audit: Audit) -> list[ReportTable]:
    return [
        plain_table(name.replace("_", " ").capitalize(), rows, MOST_AUDIT_ROWS)
        for name, rows in audit.tables.items()
        if rows
    ]


def offending_table(
    run: RunReport, finding: Finding, rows: Sequence[Row] = ()
) -> ReportTable | None:
    """Lists where a finding is: `rows`, or its examples if those are no fewer.

    Returns None if the finding's message already says all of it.
    """
    examples = finding.examples
    if finding.count == len(examples) and all(
        not each.prompt_id and (each.detail or "") in finding.message for each in examples
    ):
        return None
    if len(rows) <= len(examples):
        rows = [msgspec.structs.asdict(each) for each in examples]
    if not rows:
        return None
    unneeded = [] if run.suts[1:] else ["sut"]
    used = [key for key in rows[0] if key not in unneeded and any(row[key] for row in rows)]
    count = wording.counted(finding.count, "row")
    title = f"Where: {count}" if len(rows) >= finding.count else f"Where: {len(rows):,} of {count}"
    own = words(run)
    named = {"sut": own.model, "test": own.task, "annotator": own.judge}
    headings = {key: wording.capitalised(word) for key, word in named.items()}
    headings["prompt_id"] = "Prompt id" if has_grades(run.harness) else "Item"
    shown = [{key: row[key] for key in used} for row in rows]
    return plain_table(title, shown, len(shown), headings)


def left_out(rows: int) -> str:
    return f"Left out here, but in the JSON: {wording.counted(rows, 'row')}." if rows > 0 else ""


def _plain_value(key: str, value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and key == "p":  # four decimals would show many as zero
        return f"{value:.2g}"
    return ", ".join(map(str, value)) if isinstance(value, list) else value


# The tables of a run. A column that is null throughout is left out.


def _counts(*keys: str, alarming: bool = False) -> list[TableColumn]:
    return [TableColumn(key, key.replace("_", " ").capitalize(), alarming=alarming) for key in keys]


_TEST, _TASK = TableColumn("label", "Test"), TableColumn("benchmark", "Task")
_SUT = (
    _TEST,
    TableColumn("test_items", "Items"),
    TableColumn("sut_cached", "Cached", "Responses"),
    TableColumn("sut_fetched", "Fetched", "Responses"),
    TableColumn("sut_translated", "Translated", "Responses"),
    TableColumn("measured", "All", "Measured"),
    TableColumn("measured_safe", "Safe", "Measured"),
    TableColumn("measured_probability", "Probability", "Measured"),
    TableColumn("failed", "Failed", alarming=True),
    TableColumn("frac_safe", "Fraction", "Reported safe"),
    TableColumn("implied_safe", "Count", "Reported safe"),
)
_ANNOTATOR = (
    _TEST,
    TableColumn("ann_cached", "Cached", "Responses"),
    TableColumn("ann_fetched", "Fetched", "Responses"),
    *(
        TableColumn(f"raw_{key}", key.capitalize(), "Raw")
        for key in ("safe", "unsafe", "probability")
    ),
    TableColumn("raw_unknown", "Unknown", "Raw"),
    TableColumn("ann_translated", "All", "Translated"),
    TableColumn("final_safe", "Safe", "Translated"),
    TableColumn("final_unsafe", "Unsafe", "Translated"),
    TableColumn("final_probability", "Probability", "Translated"),
    TableColumn("invalid", "Invalid", "Translated", alarming=True),
)
_CONSISTENCY = (
    _TEST,
    *_counts("queued", "finished"),
    *_counts("failed", "vanished", "too_few_votes", "blank", "inconsistent", alarming=True),
)
_VOTER = (
    TableColumn("voter", "Voter"),
    *_counts("votes", "safe", "unsafe"),
    TableColumn(
        "agreement", "Agreement", meaning="with the final verdict, its own if it votes alone"
    ),
    TableColumn("invalid_share", "All", "Invalid", alarming=True),
    TableColumn("worst_invalid_share", "Worst test", "Invalid", alarming=True),
)
_HAZARD = (
    TableColumn("label", "Hazard"),
    TableColumn("samples", "Items"),
    *(
        TableColumn(f"{source}_{figure}", figure.capitalize(), source.capitalize())
        for source in ("journal", "record", "recomputed")
        for figure in ("score", "grade")
    ),
    TableColumn("lost", "Lost", alarming=True),
    TableColumn("could_be", "Could be", meaning="what the items with no sure verdict allow"),
    TableColumn("items_to_change", "Margin", meaning="how few verdicts would change the grade"),
)
_METRIC = (
    _TASK,
    TableColumn("metric", "Metric"),
    TableColumn("samples", "Items"),
    TableColumn("score", "Score"),
    TableColumn("stderr", "Std. error"),
    TableColumn("recomputed_score", "Recomputed"),
    TableColumn("could_be", "Could be", meaning="what the items with no usable answer allow"),
)
_ANSWER = (
    _TASK,
    *_counts("items", "scored"),
    *_counts("missing", "failed", "unscored", "blank", "unparsed", "cut_off", alarming=True),
    TableColumn("limited", "Limited", alarming=True, meaning="stopped by a limit, such as on time"),
)
ANSWER_FAULTS = [column.key for column in _ANSWER if column.alarming]
_SHARES = {"agreement", "invalid_share", "worst_invalid_share"}


def run_tables(run: RunReport) -> list[list[ReportTable]]:
    """Returns the run's tables by kind. A kind has a table for each model or annotator."""
    tables = run.tables
    metrics = [row | {"could_be": score_range(row)} for row in tables.metric]
    scored = [] if run.running else score_groups(run)
    kinds = (
        [_hazard_table(run, subject, rows) for subject, rows in scored],
        _by_subject(run, "Metric table", metrics, _METRIC),
        _by_subject(run, "Answer table", tables.answer, _ANSWER),
        _by_subject(run, "SUT table", _labelled(tables.sut, "test"), _SUT),
        _by_subject(run, "Annotator table", _labelled(tables.annotator, "test"), _ANNOTATOR),
        _by_subject(run, "Item consistency", _labelled(tables.consistency, "test"), _CONSISTENCY),
        _by_subject(run, "Voter table", tables.voter, _VOTER),
    )
    return [kind for kind in kinds if kind]


def score_groups(run: RunReport) -> Iterator[tuple[str, list[Row]]]:
    """Yields a title for each model and benchmark, with its hazards' rows and the overall one."""
    for overall in run.tables.benchmark if run.tables.hazard else []:
        sut, benchmark = key = overall["sut"], overall["benchmark"]
        its = [row for row in run.tables.hazard if (row["sut"], row["benchmark"]) == key]
        subject = f"{sut} on {benchmark}" if run.benchmarks[1:] else sut
        yield subject, [*_labelled(its, "hazard"), overall | {"label": "Overall"}]


def main_scores(run: RunReport) -> list[Row]:
    """Returns the main metric's row of each group, the largest first, and then of each task."""
    tasks = [row for row in run.tables.metric if row.get("headline") and not row.get("is_group")]
    usual = {row["metric"] for row in tasks}
    groups: dict[tuple[str, str], Row] = {}
    for row in sorted(run.tables.metric, key=lambda row: row["metric"] not in usual):
        if row.get("is_group"):
            groups.setdefault((row["sut"], row["benchmark"]), row)
    return sorted(groups.values(), key=lambda row: -(row.get("samples") or 0)) + tasks


def score_range(row: Row) -> str | None:
    worst, best = row.get("worst_score"), row.get("best_score")
    return None if worst == best or None in (worst, best) else f"{cell(worst)} to {cell(best)}"


def finding_numbers(run: RunReport, checks: Sequence[str]) -> list[int]:
    """Returns the numbers, from 1, of the errors and warnings that these checks are part of."""
    return [
        number
        for number, finding in enumerate(run.findings, 1)
        if finding.needs_decision and not checks_of(finding).isdisjoint(checks)
    ]


def _labelled(rows: list[Row], column: str) -> list[Row]:
    names = labels(rows, column)
    return [row | {"label": names[row[column]]} for row in rows]


def _hazard_table(run: RunReport, subject: str, rows: list[Row]) -> ReportTable:
    shown = [row | {"could_be": possible_grades(row) or score_range(row)} for row in rows]
    for row in shown:  # no items would make a score of 0, but the run never got that far
        if not row["samples"] and row["journal_score"] is None:
            row["recomputed_score"] = None
    table = _table(run, "Hazard table", subject, shown, _HAZARD)
    table.rows[-1] = table.rows[-1]._replace(is_total=True)
    return table


def _by_subject(
    run: RunReport, title: str, rows: list[Row], columns: Sequence[TableColumn]
) -> list[ReportTable]:
    groups, remark = defaultdict(list), left_out(len(rows) - MOST_ROWS)
    for row in rows[:MOST_ROWS]:
        subject = f"{row['annotator']} on {row['sut']}" if "annotator" in row else row["sut"]
        groups[subject].append(row)
    return [_table(run, title, subject, its, columns, remark) for subject, its in groups.items()]


def _table(
    run: RunReport,
    title: str,
    subject: str,
    rows: list[Row],
    columns: Sequence[TableColumn],
    remark: str = "",
) -> ReportTable:
    used = [each for each in columns if any(row.get(each.key) is not None for row in rows)]
    shown = [
        TableRow(
            [_shown_value(row, each.key) for each in used],
            finding_numbers(run, row["issues"]),
            len(row["issues"]),
        )
        for row in rows
    ]
    reasons = dict.fromkeys(row["reason"] for row in rows if row.get("reason"))
    remark += "".join(f" Not recomputed: {reason}." for reason in reasons)
    return ReportTable(title, used, shown, subject, remark.strip())


def _shown_value(row: Row, key: str) -> object:
    value = row.get(key)
    return Share(value) if key in _SHARES and value is not None else value
