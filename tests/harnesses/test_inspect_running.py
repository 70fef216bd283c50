"""A log that is still growing."""

import json

import pytest

import crossfoot
from crossfoot.schemas.inspect.logs import open_log
from support.inspect_logs import InspectLog, call, failed, sample, samples
from support.shared import SHARED, needs_shared


def under_way(log, count):
    """Gives the log as it was with this many samples."""
    start = {name: log.header[name] for name in ("eval", "plan") if name in log.header}
    return InspectLog(None, log.samples[:count], None, None, start)


def look(log, folder):
    path = log.write(folder) if hasattr(log, "write") else log
    (report,) = crossfoot.check(path, running=True).runs
    assert (report.running, report.crashed) == (True, [])
    return report


def alarms(report):
    return [each.check for each in report.findings if each.severity != "note"]


def of_600(made):
    log = InspectLog.of([*made, *samples(600)[len(made) :]])
    log.header["eval"]["scorers"] = [{"name": "match"}]
    return log


def test_a_healthy_log_under_way_is_silent_and_says_how_far_it_is(tmp_path):
    for count in (0, 1, 130):
        report = look(under_way(of_600([]), count), tmp_path)

        assert (report.findings, report.progress.done, report.progress.total) == ([], count, 600)


def test_a_run_without_scoring_has_lost_nothing(tmp_path):
    log = of_600([sample(id, scores={}, events=[]) for id in range(1, 101)])

    assert look(under_way(log, 100), tmp_path).findings == []


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_a_half_written_log_is_no_finding(tmp_path, name):
    path = InspectLog.of(samples()).write(tmp_path, name)
    whole = path.read_bytes()
    for size in (len(whole) - 10, len(whole) // 2, 600):
        path.write_bytes(whole[:size])

        assert look(path, tmp_path).findings == []


@pytest.mark.parametrize(
    ("bad", "check_id"),
    [
        (failed, "losses-tolerable"),
        (lambda id: sample(id, reply=""), "few-blank-responses"),
        (lambda id: sample(id, stop_reason="max_tokens"), "few-cut-off-responses"),
        (lambda id: sample(id, events=call(cache="read")), "replies-not-cached"),
    ],
)
def test_a_fault_is_named_once_it_is_beyond_doubt(tmp_path, bad, check_id):
    log = of_600([*samples(20), *map(bad, range(21, 601))])

    assert alarms(look(under_way(log, 22), tmp_path)) == []
    assert alarms(look(under_way(log, 60), tmp_path)) == [check_id]


HEALTHY = [
    log
    for manifest in (
        *SHARED.glob("inspect/*/MANIFEST.json"),
        *SHARED.glob("field/inspect/MANIFEST.json"),
    )
    for run in json.loads(manifest.read_text())["runs"]
    if run["expected"][0] == "pass" and run["name"] not in ("large", "eval-retry")
    for log in sorted((manifest.parent / run["name"]).glob("*.eval"))[:1]
]


@needs_shared
@pytest.mark.parametrize("path", HEALTHY, ids=lambda path: path.parent.name)
def test_no_healthy_log_raises_an_alarm_part_of_the_way(tmp_path, path):
    with path.open("rb") as file, open_log(file) as opened:
        log = InspectLog(
            opened.header, [each for _, each in opened.samples(dict)], None, None, None
        )

    for count in {1, len(log.samples) // 2}:
        assert alarms(look(under_way(log, count), tmp_path)) == []
