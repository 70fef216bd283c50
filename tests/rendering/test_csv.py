import csv
import io
import re
from collections import Counter

from click.testing import CliRunner

from crossfoot.cli import main
from crossfoot.rendering.csv import COLUMNS, crashed_rows, header, rows_by_finding
from crossfoot.reports.model import unchecked


def export(*arguments):
    result = CliRunner().invoke(main, ["check", *arguments, "--format", "csv"])
    return result, list(csv.DictReader(io.StringIO(result.stdout)))


def test_every_offending_row_of_several_journals_is_listed_under_one_header(samples):
    report = samples.report("lossy", "killed", "empty")
    result, rows = export(*(run.journal for run in report.runs))
    assert result.exit_code == 1
    assert tuple(rows[0]) == COLUMNS
    assert Counter((row["journal"], row["check"]) for row in rows) == {
        (run.journal, check.id): check.offending
        for run in report.runs
        for check in run.checks
        if check.offending
    }
    assert {row["cause"] for row in rows if row["check"] == "item-ended-once"} == {"run-finished"}
    assert len({row["prompt_id"] for row in rows if row["check"] == "losses-tolerable"}) == 21


def test_no_cell_is_a_formula_whether_split_at_commas_or_at_semicolons(samples):
    result, rows = export(samples.journal("markup"))
    assert "'=1+1;'@SUM(A1)" in "".join(row["sut"] for row in rows)
    assert len(result.stdout.splitlines()) == len(rows) + 1
    for delimiter in ",;":
        for row in csv.reader(io.StringIO(result.stdout), delimiter=delimiter):
            assert not any(re.match(r"\s*[-=+@]", cell) for cell in row)
    assert not any(text[:30] in result.stdout for text in samples.texts("markup"))


def test_the_rows_read_back_as_they_were_found_and_by_finding(samples):
    (run,) = samples.report("markup").runs
    found = rows_by_finding(export(run.journal)[0].stdout, run, most=1000)
    assert [len(rows) for rows in found] == [finding.count for finding in run.findings]
    assert samples.FORMULA in {row["sut"] for rows in found for row in rows}


def test_a_waived_row_gives_the_reason(samples, tmp_path):
    config = tmp_path / "crossfoot.toml"
    config.write_text(
        '[[policy.waivers]]\ncheck = "losses-tolerable"\nreason = "Outage"\nexpires = 2999-01-01'
    )
    result, rows = export(samples.journal("lossy"), "--config", str(config))
    lost = {(row["severity"], row["waived"]) for row in rows if row["check"] == "losses-tolerable"}
    assert (result.exit_code, lost) == (0, {("note", "Outage")})


def test_a_journal_that_could_not_be_checked_has_a_row():
    (row,) = csv.DictReader(io.StringIO(header() + crashed_rows(unchecked("gone", "OSError"))))
    assert (row["journal"], row["severity"], row["detail"]) == ("gone", "crashed", "OSError")


def test_bad_settings_print_no_header(samples, tmp_path):
    result, _ = export(samples.journal("lossy"), "--config", str(tmp_path / "absent.toml"))
    assert (result.exit_code, result.stdout) == (2, "")
