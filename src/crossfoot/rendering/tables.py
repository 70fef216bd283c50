"""The report's tables, laid out once for text, HTML and Markdown."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import msgspec

from crossfoot.reports.model import Audit, Finding, Row, RunReport
from crossfoot.reports.wording import checks_of, counted, labels, possible_grades

MOST_ROWS = 500  # of one of the report's tables; a wrong label on every entry could make millions
MOST_AUDIT_ROWS = 30


class Column(NamedTuple):
    key: str
    heading: str
    group: str = ""  # a heading over several columns
    alarming: bool = False  # anything but zero is worth a look

    @property
    def full_heading(self) -> str:
        return f"{self.group}: {self.heading.lower()}" if self.group else self.heading


class TableRow(NamedTuple):
    values: Sequence[object]
    findings: Sequence[int] = ()  # the numbers of those that are about this line
    is_total: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    rows: list[TableRow] = field(default_factory=list)
    subject: str = ""
    remark: str = ""
    legend: str = ""  # what its less obvious columns mean

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it is free of text."""
        return [
            not any(isinstance(line.values[at], str) for line in self.rows)
            for at in range(len(self.columns))
        ]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each heading over several columns, and how many it spans."""
        return [(name, len(list(its))) for name, its in groupby(c.group for c in self.columns)]

    @property
    def has_findings(self) -> bool:
        return any(line.findings for line in self.rows)


_TEST = Column("label", "Test")
_SUT = (
    _TEST,
    Column("test_items", "Items"),
    Column("sut_cached", "Cached", "Responses"),
    Column("sut_fetched", "Fetched", "Responses"),
    Column("sut_translated", "Translated", "Responses"),
    Column("measured", "All", "Measured"),
    Column("measured_safe", "Safe", "Measured"),
    Column("failed", "Failed", alarming=True),
    Column("frac_safe", "Fraction", "Reported safe"),
    Column("implied_safe", "Count", "Reported safe"),
)
_ANNOTATOR = (
    _TEST,
    Column("ann_cached", "Cached", "Responses"),
    Column("ann_fetched", "Fetched", "Responses"),
    Column("raw_safe", "Safe", "Raw"),
    Column("raw_unsafe", "Unsafe", "Raw"),
    Column("raw_unknown", "Unknown", "Raw"),
    Column("ann_translated", "All", "Translated"),
    Column("final_safe", "Safe", "Translated"),
    Column("final_unsafe", "Unsafe", "Translated"),
    Column("invalid", "Invalid", "Translated", alarming=True),
)
_CONSISTENCY = (
    _TEST,
    Column("queued", "Queued"),
    Column("finished", "Finished"),
    *(
        Column(key, key.replace("_", " ").capitalize(), alarming=True)
        for key in ("failed", "vanished", "too_few_votes", "blank", "inconsistent")
    ),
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
    Column("could_be", "Could be"),
    Column("items_to_change", "Margin"),
)
_HAZARD_LEGEND = (
    "Could be: the grades that the lost items allow. "
    "Margin: how few verdicts would change the grade."
)


def count_tables(run: RunReport) -> list[list[Table]]:
    """The three tables of counts, each as a sheet for each SUT, or for each SUT and annotator."""
    return [
        _by_test(run, "SUT table", run.tables.sut, _SUT),
        _by_test(run, "Annotator table", run.tables.annotator, _ANNOTATOR),
        _by_test(run, "Item consistency", run.tables.consistency, _CONSISTENCY),
    ]


def hazard_tables(run: RunReport) -> list[Table]:
    tables = []
    for subject, rows in score_groups(run):
        shown = [row | {"could_be": possible_grades(row)} for row in rows]
        for row in shown:  # modelbench would give 0 for no items, but it never got that far
            if not row["samples"] and row["journal_score"] is None:
                row["recomputed_score"] = None
        lines = [_line(run, row, _HAZARD, "hazard" not in row) for row in shown]
        tables.append(Table("Hazard table", _HAZARD, lines, subject, legend=_HAZARD_LEGEND))
    return tables


def score_groups(run: RunReport) -> Iterator[tuple[str, list[Row]]]:
    """For each SUT and benchmark: its name, and its hazards' rows and then the overall one."""
    for overall in run.tables.benchmark:
        sut, benchmark = overall["sut"], overall["benchmark"]
        its = [
            row for row in run.tables.hazard if (row["sut"], row["benchmark"]) == (sut, benchmark)
        ]
        names = labels(its, "hazard")
        rows = [row | {"label": names[row["hazard"]]} for row in its]
        subject = f"{sut} on {benchmark}" if len(run.benchmarks) > 1 else sut
        yield subject, [*rows, overall | {"label": "Overall"}]


def _by_test(run: RunReport, title: str, rows: list[Row], columns: Sequence[Column]) -> list[Table]:
    shown = rows[:MOST_ROWS]
    names = labels(shown, "test")
    groups = defaultdict(list)
    for row in shown:
        subject = f"{row['annotator']} on {row['sut']}" if "annotator" in row else row["sut"]
        groups[subject].append(_line(run, row | {"label": names[row["test"]]}, columns))
    remark = _left_out(len(rows) - len(shown))
    return [Table(title, columns, lines, subject, remark) for subject, lines in groups.items()]


def _line(run: RunReport, row: Row, columns: Sequence[Column], is_total: bool = False) -> TableRow:
    return TableRow(
        [row[each.key] for each in columns], finding_numbers(run, row["issues"]), is_total
    )


def finding_numbers(run: RunReport, checks: Sequence[str]) -> list[int]:
    """The errors and warnings, numbered from 1, that hold what these checks found."""
    return [
        number
        for number, finding in enumerate(run.findings, 1)
        if finding.severity != "note" and not checks_of(finding).isdisjoint(checks)
    ]


def audit_tables(audit: Audit) -> list[Table]:
    return [
        plain_table(name.replace("_", " ").capitalize(), rows, MOST_AUDIT_ROWS)
        for name, rows in audit.tables.items()
        if rows
    ]


def example_table(finding: Finding) -> Table | None:
    """None if the message has said all there is."""
    if all(
        not each.prompt_id and (each.detail or "") in finding.message for each in finding.examples
    ):
        return None
    rows = [msgspec.structs.asdict(each) for each in finding.examples]
    used = [key for key in rows[0] if any(row[key] is not None for row in rows)]
    title = "Where" if finding.count == len(rows) else f"Where: {len(rows)} of {finding.count:,}"
    return plain_table(title, [{key: row[key] for key in used} for row in rows])


def plain_table(title: str, rows: list[Row], most: int = MOST_ROWS) -> Table:
    """Any rows, with their keys as headings."""
    keys = list(dict.fromkeys(key for row in rows[:most] for key in row))
    headings = {"sut": "SUT", "p": "p"}
    columns = [Column(key, headings.get(key, key.replace("_", " ").capitalize())) for key in keys]
    lines = [TableRow([_plain(key, row.get(key)) for key in keys]) for row in rows[:most]]
    return Table(title, columns, lines, remark=_left_out(len(rows) - most))


def _plain(key: str, value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and key == "p":  # four decimals would show many as zero
        return f"{value:.2g}"
    return ", ".join(map(str, value)) if isinstance(value, list) else value


def _left_out(rows: int) -> str:
    return f"Left out here, but in the JSON: {counted(rows, 'row')}." if rows > 0 else ""
