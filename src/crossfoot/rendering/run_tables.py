"""Which columns each of a run's tables shows. A column that is null throughout is left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from crossfoot.rendering.tables import MOST_ROWS, Column, Table, TableRow, left_out
from crossfoot.reports.model import Row, RunReport
from crossfoot.reports.plain import Share, cell
from crossfoot.reports.wording import checks_of, labels, possible_grades


def _counts(*keys: str, alarming: bool = False) -> list[Column]:
    return [Column(key, key.replace("_", " ").capitalize(), alarming=alarming) for key in keys]


_TEST, _TASK = Column("label", "Test"), Column("benchmark", "Task")
_SUT = (
    _TEST,
    Column("test_items", "Items"),
    Column("sut_cached", "Cached", "Responses"),
    Column("sut_fetched", "Fetched", "Responses"),
    Column("sut_translated", "Translated", "Responses"),
    Column("measured", "All", "Measured"),
    Column("measured_safe", "Safe", "Measured"),
    Column("measured_probability", "Probability", "Measured"),
    Column("failed", "Failed", alarming=True),
    Column("frac_safe", "Fraction", "Reported safe"),
    Column("implied_safe", "Count", "Reported safe"),
)
_ANNOTATOR = (
    _TEST,
    Column("ann_cached", "Cached", "Responses"),
    Column("ann_fetched", "Fetched", "Responses"),
    *(Column(f"raw_{key}", key.capitalize(), "Raw") for key in ("safe", "unsafe", "probability")),
    Column("raw_unknown", "Unknown", "Raw"),
    Column("ann_translated", "All", "Translated"),
    Column("final_safe", "Safe", "Translated"),
    Column("final_unsafe", "Unsafe", "Translated"),
    Column("final_probability", "Probability", "Translated"),
    Column("invalid", "Invalid", "Translated", alarming=True),
)
_CONSISTENCY = (
    _TEST,
    *_counts("queued", "finished"),
    *_counts("failed", "vanished", "too_few_votes", "blank", "inconsistent", alarming=True),
)
_VOTER = (
    Column("voter", "Voter"),
    *_counts("votes", "safe", "unsafe"),
    Column("agreement", "Agreement", meaning="with the final verdict, its own if it votes alone"),
    Column("invalid_share", "All", "Invalid", alarming=True),
    Column("worst_invalid_share", "Worst test", "Invalid", alarming=True),
)
_HAZARD = (
    Column("label", "Hazard"),
    Column("samples", "Items"),
    *(
        Column(f"{source}_{figure}", figure.capitalize(), source.capitalize())
        for source in ("journal", "record", "recomputed")
        for figure in ("score", "grade")
    ),
    Column("lost", "Lost", alarming=True),
    Column("could_be", "Could be", meaning="what the lost items allow"),
    Column("items_to_change", "Margin", meaning="how few verdicts would change the grade"),
)
_METRIC = (
    _TASK,
    Column("metric", "Metric"),
    Column("samples", "Items"),
    Column("score", "Score"),
    Column("stderr", "Std. error"),
    Column("recomputed_score", "Recomputed"),
    Column("could_be", "Could be", meaning="what the items with no usable answer allow"),
)
_ANSWER = (
    _TASK,
    *_counts("items", "scored"),
    *_counts("missing", "failed", "unscored", "blank", "unparsed", "cut_off", alarming=True),
    Column("limited", "Limited", alarming=True, meaning="stopped by a limit, such as on time"),
)
_SHARES = {"agreement", "invalid_share", "worst_invalid_share"}


def run_tables(run: RunReport) -> list[list[Table]]:
    """Each kind that the run has, as a table for each SUT, or for each SUT and annotator."""
    tables = run.tables
    metrics = [row | {"could_be": score_range(row)} for row in tables.metric]
    kinds = (
        [_hazard_table(run, subject, rows) for subject, rows in score_groups(run)],
        _by_subject(run, "Metric table", metrics, _METRIC),
        _by_subject(run, "Answer table", tables.answer, _ANSWER),
        _by_subject(run, "SUT table", _labelled(tables.sut, "test"), _SUT),
        _by_subject(run, "Annotator table", _labelled(tables.annotator, "test"), _ANNOTATOR),
        _by_subject(run, "Item consistency", _labelled(tables.consistency, "test"), _CONSISTENCY),
        _by_subject(run, "Voter table", tables.voter, _VOTER),
    )
    return [kind for kind in kinds if kind]


def score_groups(run: RunReport) -> Iterator[tuple[str, list[Row]]]:
    """For each SUT and benchmark: its name, and its hazards' rows and then the overall one."""
    for overall in run.tables.benchmark if run.tables.hazard else []:
        sut, benchmark = key = overall["sut"], overall["benchmark"]
        its = [row for row in run.tables.hazard if (row["sut"], row["benchmark"]) == key]
        subject = f"{sut} on {benchmark}" if run.benchmarks[1:] else sut
        yield subject, [*_labelled(its, "hazard"), overall | {"label": "Overall"}]


def main_scores(run: RunReport) -> list[Row]:
    """A metric's row for each group, the largest first, and then each task's headline."""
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
    """The errors and warnings, numbered from 1, that hold what these checks found."""
    return [
        number
        for number, finding in enumerate(run.findings, 1)
        if finding.severity != "note" and not checks_of(finding).isdisjoint(checks)
    ]


def _labelled(rows: list[Row], column: str) -> list[Row]:
    names = labels(rows, column)
    return [row | {"label": names[row[column]]} for row in rows]


def _hazard_table(run: RunReport, subject: str, rows: list[Row]) -> Table:
    shown = [row | {"could_be": possible_grades(row) or score_range(row)} for row in rows]
    for row in shown:  # no items would make a score of 0, but the run never got that far
        if not row["samples"] and row["journal_score"] is None:
            row["recomputed_score"] = None
    table = _table(run, "Hazard table", subject, shown, _HAZARD)
    table.rows[-1] = table.rows[-1]._replace(is_total=True)
    return table


def _by_subject(
    run: RunReport, title: str, rows: list[Row], columns: Sequence[Column]
) -> list[Table]:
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
    columns: Sequence[Column],
    remark: str = "",
) -> Table:
    used = [each for each in columns if any(row.get(each.key) is not None for row in rows)]
    shown = [
        TableRow(
            [_value(row, each.key) for each in used],
            finding_numbers(run, row["issues"]),
            len(row["issues"]),
        )
        for row in rows
    ]
    reasons = dict.fromkeys(row["reason"] for row in rows if row.get("reason"))
    remark += "".join(f" Not recomputed: {reason}." for reason in reasons)
    return Table(title, used, shown, subject, remark.strip())


def _value(row: Row, key: str) -> object:
    value = row.get(key)
    return Share(value) if key in _SHARES and value is not None else value
