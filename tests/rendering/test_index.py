import re
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from crossfoot import pipeline
from crossfoot.cli import main
from crossfoot.rendering.attachments import attachments
from crossfoot.rendering.trend_figure import Night, trend
from crossfoot.settings import Settings
from crossfoot.storage.store import Store

START = datetime(2026, 9, 1, 2, tzinfo=UTC)


def index(folder):
    return CliRunner().invoke(main, ["index"], env={"CROSSFOOT_REPORTS": str(folder)})


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("healthy", {"report.html", "snapshot.bin"}),
        ("killed", {"report.html", "offending-rows.csv"}),
        ("empty", {"report.html", "offending-rows.csv"}),
    ],
)
def test_the_index_links_to_the_page_that_is_stored_with_a_run(samples, tmp_path, name, files):
    run = pipeline.read(samples.journal(name), Settings())
    report = pipeline.conclude(run)
    stored = attachments(run, report)
    assert set(stored) == files
    Store(str(tmp_path)).reports.add(report, stored)
    assert index(tmp_path).stdout == f"{tmp_path}/index.html\n"
    (link,) = set(re.findall(r'href="(runs/.*?)"', (tmp_path / "index.html").read_text("utf-8")))
    assert (tmp_path / unquote(link)).read_bytes() == stored["report.html"]


def test_runs_are_grouped_by_benchmark_and_sut_and_a_damaged_one_is_named(samples, tmp_path):
    store = Store(str(tmp_path))
    healthy, *others = samples.report("healthy", "three_suts", "markup", "ungraded").runs
    for day in 0, 1, 2, 2:  # the last is a rerun
        started = (START + timedelta(days=day)).isoformat()
        store.reports.add(replace(healthy, journal=f"night-{day}", started=started))
    *_, damaged = (store.reports.add(run) for run in others)
    store.files.write(damaged.path, b"{")

    assert index(tmp_path).exit_code == 0
    page = (tmp_path / "index.html").read_text("utf-8")
    assert ">5 runs</h1>" in page
    assert len(re.findall("<h2>", page)) == 3
    assert {"demo-model", "alpha", "beta", "gamma"} < set(re.findall("<h3>(.*)</h3>", page))
    assert page.count('class="trend"') == 1
    assert damaged.path in page
    assert "<script" not in page


def test_an_empty_store_is_a_usage_error(tmp_path):
    result = index(tmp_path)
    assert result.exit_code == 2
    assert "There are no reports" in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_line_falls_with_the_score_and_passes_by_a_run_in_error():
    nights = [("pass", 0.9), ("error", 0.2), ("warning", 0.8)]
    figure = trend([Night(START + timedelta(n), *it, {}) for n, it in enumerate(nights)])
    first, last = (figure.y.at(score) for _, score in figure.lines[None])
    assert first < last < figure.y.at(figure.dots["error"][0][1])  # y runs down the page
