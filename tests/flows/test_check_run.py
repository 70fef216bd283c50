import json
import shutil
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import pytest

from crossfoot.alerts.notifier import Notifier
from crossfoot.flows import ErrorsFound, check_run
from crossfoot.releases.status import Status
from crossfoot.service.supervisor import mark_delivered
from crossfoot.storage.files import Files
from support.operations import new_run, run_id, until
from support.receivers import SECRET

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = "<img src=x> ![a](https://example.org/a.png) @everyone"
CRASHING_CHECK = f'''
from crossfoot.checks import check

@check
def always_crashes(queued):
    """Stands for a bug."""
    raise ValueError("{SECRET}")
'''
TIMED_CHECK = '''
import datetime, pathlib
from crossfoot.checks import Evidence, check

@check
def says_when_it_runs(queued):
    """Stands for any check."""
    pathlib.Path("ran").write_text(datetime.datetime.now(datetime.UTC).isoformat())
    return Evidence(1, [])
'''


def tasks_of(api, flow_run_id):
    """The server records them a while after they end."""

    def recorded():
        found = {each["name"]: each for each in api.of_flow_run("task_runs", flow_run_id)}
        return found.get("publish", {}).get("end_time") and found

    return until(recorded, pause=0.2)


@pytest.fixture
def run(client, webhook):
    return lambda path, **parameters: check_run(str(path), **parameters, return_state=True)


def test_a_warning_an_error_and_silence(run, webhook, tmp_path, store, api):
    faults = {"healthy": [], "warm": ["warm-cache"], "wrong": ["flipped-measurement"]}
    states = [run(new_run(tmp_path / name, *each)) for name, each in faults.items()]

    assert [(state.name, state.type.value) for state in states] == [
        ("Passed", "COMPLETED"),
        ("PassedWithWarnings", "COMPLETED"),
        ("ErrorsFound", "FAILED"),
    ]
    assert webhook.headings() == [("warnings", "WARNING"), ("errors", "ERROR")]
    link = f"{api.ui}/runs/flow-run/{states[2].state_details.flow_run_id}"
    assert webhook.received[1]["message"].endswith(link)
    assert "measurement-follows-votes" in webhook.received[1]["message"]
    stored = [store.reports.load(entry) for entry in store.reports.entries()]
    assert [each.run.verdict for each in stored] == ["error", "warning", "pass"]
    record = next(tmp_path.glob("healthy/records/benchmark_record*")).read_bytes()
    assert record in [
        each.read_bytes() for each in tmp_path.glob(".crossfoot/**/*") if each.is_file()
    ]
    assert stored[0].flow_run_url == link


@pytest.mark.usefixtures("events")
def test_the_flow_run_shows_what_is_wrong_and_leaks_nothing(run, tmp_path, api, client, store):
    journal = new_run(tmp_path, "flipped-measurement", suts=(MARKUP,))
    flow_run_id = run(journal).state_details.flow_run_id
    report = store.reports.load(store.reports.entries()[0]).run
    [family] = {each.family for each in report.checks if each.id == "measurement-follows-votes"}

    tasks = {name: each["state_name"] for name, each in tasks_of(api, flow_run_id).items()}
    assert [name for name, state in tasks.items() if state == "ErrorsFound"] == [
        f"reconcile {family}"
    ]
    assert {"read", "validate", "store", "alert"} <= tasks.keys()

    flow_run = client.read_flow_run(flow_run_id)
    assert run_id(journal) in flow_run.name
    assert sorted(tag.partition(":")[0] for tag in flow_run.tags) == ["benchmark", "sut"]

    artifacts = {each["key"]: each["data"] for each in api.of_flow_run("artifacts", flow_run_id)}
    summary = artifacts["crossfoot-summary"]
    assert report.findings[0].examples[0].prompt_id in summary
    for markup in "<img", "![a](":
        assert markup not in summary
    assert json.loads(artifacts["crossfoot-sut-table"])[0]["sut"] == MARKUP

    until(lambda: any(line.startswith("Sent an alert") for line in api.logs(flow_run_id)))
    logs = api.logs(flow_run_id)
    assert any("verdict='error'" in line and run_id(journal) in line for line in logs)
    everything = str([tasks, flow_run, artifacts, logs, report])
    assert SECRET not in everything
    assert "Sure, here are" not in everything


def test_reruns_tell_only_news(run, webhook, tmp_path, store):
    journal = new_run(tmp_path, "warm-cache")
    run(journal)
    run(tmp_path / "journals")
    assert len(webhook.received) == 1
    run(journal, notify_again=True)
    assert [heading for _, heading in webhook.headings()] == ["WARNING", "WARNING"]
    assert len(store.reports.entries()) == 3


def test_a_record_that_was_checked_may_be_overwritten(run, webhook, tmp_path):
    seen = new_run(tmp_path)
    run(seen)
    unseen, _ = new_run(tmp_path), new_run(tmp_path)
    assert [run(each).name for each in (seen, seen, unseen)] == ["Passed"] * 2 + [
        "PassedWithWarnings"
    ]
    assert webhook.headings() == [("warnings", "WARNING")]


def test_a_record_can_be_named(run, tmp_path):
    journal = new_run(tmp_path / "run")
    elsewhere = shutil.move(tmp_path / "run/records", tmp_path / "elsewhere")
    assert run(journal, record=str(elsewhere)).name == "Passed"


def test_an_undelivered_alert_shows_and_is_sent_by_the_next_run(run, webhook, tmp_path):
    journal = new_run(tmp_path, "warm-cache")
    webhook.down.add("warnings")
    state = run(journal)
    assert (state.name, "HTTP 503" in state.message) == ("AlertNotDelivered", True)
    webhook.down.clear()
    assert run(journal).name == "PassedWithWarnings"
    assert webhook.headings() == [("warnings", "WARNING")]


def test_a_check_gets_its_verdict_as_its_state_once_its_alert_is_delivered(
    run, webhook, tmp_path, client, settings, store
):
    webhook.down.add("errors")
    flow_run_id = run(new_run(tmp_path, "dropped-item")).state_details.flow_run_id

    def state_for(files):
        mark_delivered(client, settings, files)
        return client.read_flow_run(flow_run_id).state

    assert state_for(store.files).name == "AlertNotDelivered"
    assert state_for(Files(str(tmp_path / "another-store"))).name == "AlertNotDelivered"
    webhook.down.clear()
    Notifier(settings, store.files).deliver(at_once=True)
    state = state_for(store.files)
    assert (state.name, state.is_failed(), "503" in state.message) == ("ErrorsFound", True, False)


def test_a_check_that_fails_holds_back_the_run_before_it(run, tmp_path, store, settings):
    run(new_run(tmp_path / "monday"))
    tuesday = new_run(tmp_path / "tuesday")
    with patch("crossfoot.pipeline.evaluate", side_effect=MemoryError):
        assert run(tuesday).name == "CheckerFailed"
    assert [row.state for row in Status(store, settings).board().rows] == ["review"]
    assert run(tuesday).name == "Passed"
    assert Status(store, settings).board().ready


def test_findings_are_told_even_if_they_cannot_be_stored(run, webhook, tmp_path):
    (tmp_path / ".crossfoot").touch()
    assert run(new_run(tmp_path / "run", "flipped-measurement")).name == "CheckerFailed"
    assert webhook.headings("measurement-follows-votes") == [("errors", "CHECKER FAILED")]


def test_a_crashed_check_is_no_pass(run, webhook, tmp_path):
    (tmp_path / "buggy.py").write_text(CRASHING_CHECK)
    (tmp_path / "crossfoot.toml").write_text('plugins = ["buggy.py"]')
    assert run(new_run(tmp_path / "run")).name == "ChecksCrashed"
    assert webhook.headings("always-crashes") == [("errors", "CHECKER FAILED")]
    assert SECRET not in str(webhook.received)


def test_a_wrong_call_is_shown_and_wakes_nobody(run, webhook, tmp_path):
    assert run(tmp_path / "nowhere").name == "BadRequest"
    assert run(new_run(tmp_path), record="absent.json").name == "BadRequest"
    assert webhook.received == []


@pytest.mark.usefixtures("run")
def test_a_python_caller_gets_the_report_or_an_exception(tmp_path):
    assert check_run(str(new_run(tmp_path / "healthy"))).verdict == "pass"
    with pytest.raises(ErrorsFound, match="Do not publish"):
        check_run(str(new_run(tmp_path / "killed", "killed")))


def test_a_run_is_compared_with_the_night_before_and_its_page_is_stored(
    run, webhook, tmp_path, store
):
    first = new_run(tmp_path / "monday", items_per_test=200, unsafe_rate=0.05)
    assert run(first).name == "Passed"
    assert (
        run(new_run(tmp_path / "tuesday", items_per_test=200, unsafe_rate=0.4)).name
        == "PassedWithWarnings"
    )
    assert "scores-steady" in webhook.received[0]["message"]
    page = store.reports.attachment(store.reports.entries()[0], "report.html").decode()
    assert "scores-steady" in page
    assert run_id(first) in page


@pytest.mark.parametrize("harness", ["lm-eval", "inspect"])
def test_other_harnesses_take_the_same_flow(run, webhook, tmp_path, store, client, harness):
    state = run(shutil.copytree(EXAMPLES / harness, tmp_path / "run"))
    [report] = [store.reports.load(entry).run for entry in store.reports.entries()]
    assert (state.name, report.harness) == ("PassedWithWarnings", harness)
    assert f"sut:{report.suts[0]}" in client.read_flow_run(state.state_details.flow_run_id).tags
    assert webhook.headings(report.suts[0]) == [("warnings", "WARNING")]


@pytest.mark.usefixtures("events")
def test_a_task_shows_the_state_and_the_time_of_its_own_work(run, tmp_path, api):
    (tmp_path / "timed.py").write_text(TIMED_CHECK)
    (tmp_path / "crossfoot.toml").write_text('plugins = ["timed.py"]')
    flow_run_id = run(new_run(tmp_path / "run", "measurement-as-text")).state_details.flow_run_id
    tasks = tasks_of(api, flow_run_id)
    assert tasks["validate"]["state_name"] == "ErrorsFound"
    began, ended = (tasks["reconcile custom"][edge] for edge in ("start_time", "end_time"))
    times = [
        datetime.fromisoformat(each) for each in (began, (tmp_path / "ran").read_text(), ended)
    ]
    assert times == sorted(times)
