"""The limits of the engine and of reading, at their exact values."""

import io
from dataclasses import replace
from datetime import date, datetime
from types import SimpleNamespace

import pandas as pd
import pytest

from crossfoot import pipeline
from crossfoot.catalogue import DEFAULT, load_catalogue
from crossfoot.checks import Comparison, Evidence, Offence, check, offences, view
from crossfoot.checks.dates import start_in_past
from crossfoot.engine import evidence, run as runs
from crossfoot.engine.definitions import Catalogue
from crossfoot.engine.harness import Header, Inputs
from crossfoot.reading import lines
from crossfoot.reading.limits import Refused, require
from crossfoot.schemas.columns import StageRows
from crossfoot.schemas.discovery import scan_run
from crossfoot.schemas.frames import StageFrames
from crossfoot.schemas.models import Stage, optional
from crossfoot.settings import Settings
from support.run_files import RunFiles


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return scan_run(str(RunFiles.simulated(hazards=1).write(tmp_path_factory.mktemp("run"))))


@pytest.fixture
def found(scan):
    """Gives the finding of a healthy run's only check, which returns these offences."""

    def finding(rows, unit="items", today=date(2030, 1, 1), tasks=(), **waiver):
        @check
        def ours():
            """It holds."""
            return Evidence(100, rows, unit)

        waivers = [{"check": "ours", "reason": "Known", **waiver}] if waiver else []
        now = datetime.fromisoformat(f"{today}T23:59+00:00")
        inputs = Inputs(Settings(policy={"waivers": waivers}), now=now)
        catalogue = Catalogue([])
        catalogue.checks = {"ours": ours}
        catalogue.views = load_catalogue(Settings()).views | {
            "header": view(lambda: Header(benchmarks=tasks))
        }
        with_files = replace(scan, item_files={task: f"{task}.jsonl" for task in tasks})
        return pipeline.evaluate(runs.Run(DEFAULT, catalogue, with_files, inputs)).findings[0]

    return finding


def test_a_waiver_holds_through_its_last_day(found):
    rows, last = [Offence("odd"), Offence("odd")], date(2030, 1, 1)
    assert found(rows, expires=last).severity == "note"
    assert "more than its waiver allows" in found(rows, expires=last, max_rows=1).message
    assert "expired on 2030-01-01" in found(rows, today=date(2030, 1, 2), expires=last).message


@pytest.mark.parametrize(("count", "end"), [(4, "3."), (5, "3. There are 1 more like these.")])
def test_a_message_gives_four_problems(found, count, end):
    assert found([Offence(f"{n}.") for n in range(count)], unit=None).message == f"0. 1. 2. {end}"


def test_the_examples_are_ten_and_begin_with_one_of_each_problem(found):
    rows = [Offence("common", line) for line in range(1, 13)] + [Offence("rare", 13)]
    assert [each.line for each in found(rows).examples] == [1, 13, *range(2, 10)]


def test_a_lone_row_is_placed_in_its_test_and_on_its_line(found):
    assert found([Offence("odd", 1, test="t")]).message.endswith("Where: t (line 1).")
    for line in 0, -1:  # such a row comes from another file than the journal
        finding = found([Offence("odd", line, test="t")])
        assert (finding.message[-9:], finding.examples[0].line) == ("Where: t.", None)


@pytest.mark.parametrize(("tasks", "said"), [("abcde", "a, b, c, d and e"), ("abcdef", "6 tests")])
def test_a_message_names_five_tasks(found, tasks, said):
    finding = found([Offence("odd", test=task) for task in tasks], tasks=list(tasks))
    assert f"They are in {said}." in finding.message


def test_only_a_row_with_a_line_is_placed_in_its_tasks_file(found):
    finding = found([Offence("odd", line, test="t") for line in (1, None)], tasks=["t"])
    assert [each.file for each in finding.examples] == ["t.jsonl", None]


@pytest.mark.parametrize(("ahead", "count"), [(600, 0), (600.5, 1)])
def test_a_clock_may_be_ahead_by_the_whole_allowance(ahead, count):
    now = datetime.fromisoformat("2030-01-01T00:00+00:00")
    found = start_in_past(Header(started=now.timestamp() + ahead), now, Settings().policy)
    assert len(found.offences) == count


@pytest.mark.parametrize(("count", "listed"), [(3, 3), (4, 1)])
def test_a_report_lists_rows_up_to_its_limit(found, monkeypatch, count, listed):
    monkeypatch.setattr(runs, "MAX_OFFENCES", 3)
    monkeypatch.setattr(runs, "_ALWAYS_LISTED", 0)
    assert found([Offence("odd") for _ in range(count)]).count == listed


def test_a_frame_gives_offences_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(evidence, "MAX_OFFENCES", 2)
    assert len(offences(pd.DataFrame({"item": [0, 1]}), "odd")) == 2
    with pytest.raises(evidence.TooMany):
        offences(pd.DataFrame({"item": [0, 1, 2]}), "odd")


@pytest.mark.parametrize(("recomputed", "wrong"), [(0.75, 0), (0.7501, 1)])
def test_a_figure_may_be_off_by_its_tolerance(recomputed, wrong):
    comparison = Comparison()
    comparison.expect(SimpleNamespace(score=0.5), "score", recomputed, tolerance=0.25)
    assert len(comparison.evidence.offences) == wrong


def test_a_count_may_reach_its_limit():
    require(3, 3, "lines")
    with pytest.raises(Refused, match="over 3 lines"):
        require(4, 3, "lines")


@pytest.mark.parametrize(
    ("limit", "text"),
    [
        ("MAX_LINE_BYTES", b'{"a": 1}\n'),
        ("MAX_LINE_BYTES", b'{\n  "a": 1\n}\n'),
        ("MAX_TEXT_BYTES", b'{"a": 1}\n'.rjust(2**18)),
    ],
    ids=["line", "indented entry", "text"],
)
def test_a_file_may_reach_a_limit_in_bytes(monkeypatch, limit, text):
    def read(most):
        monkeypatch.setattr(lines, limit, most)
        return [entry for batch in lines.Lines(io.BytesIO(text)).batches() for _, entry in batch]

    assert read(len(text)) == [text]
    with pytest.raises(Refused):
        read(len(text) - 1)


class Figures(Stage):
    figure: float = optional()


@pytest.mark.parametrize(
    ("value", "problems"),
    [
        (2**53 - 1, []),
        (-(2**53), [f"cannot be {-(2**53)}"]),
        (2**63, ["cannot be a huge number"]),
    ],
)
def test_a_figure_stays_below_where_floats_lose_whole_numbers(value, problems):
    rows = StageRows()
    rows.add(line=1, figure=value)
    rows.pack()
    violations = StageFrames({"figures": Figures}, {"figures": rows}, []).violations["figures"]
    assert [each.problem for each in violations] == problems


@pytest.mark.parametrize(("length", "kept"), [(512, 1), (513, 0)])
def test_a_label_may_have_512_characters(length, kept):
    rows = StageRows()
    rows.add(line=1, label="x" * length)
    rows.pack()
    assert len(rows.labels("label")) == kept
