"""One `crossfoot serve`, and every way to have it check a run."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from support.operations import Api, Background, new_run, run_id, run_module, until
from support.receivers import SECRET, Mailbox, Webhook, free_port

pytestmark = pytest.mark.e2e

SETTINGS = f"""
[sweep]
interval_seconds = 1

[jobs.nightly]
command = ["sh", "-c", "{sys.executable} -m crossfoot simulate nightly --fault killed; exit 137"]
run_directory = "nightly"
cron = "* * * * *"

[jobs.broken]
command = "false"
run_directory = "broken"
"""
EMITTER = """
import sys
from prefect import flow
from prefect.events import emit_event

@flow
def benchmark(path):
    resource = {"prefect.resource.id": "modelbench"}
    emit_event("modelbench.run.finished", resource, payload={"path": path})

benchmark(sys.argv[1])
"""
ERROR = [("errors", "ERROR")]


@pytest.fixture(scope="module")
def site(tmp_path_factory, new_environment):
    root, api = tmp_path_factory.mktemp("site"), Api(free_port())
    (root / "crossfoot.toml").write_text(SETTINGS)
    (root / "emitter.py").write_text(EMITTER)
    for name, *faults in ["healthy"], ["warm", "warm-cache"], ["wrong", "dropped-item"]:
        new_run(root / "watched/old" / name, *faults)
    with Webhook() as webhook, Mailbox() as mailbox:
        env = new_environment(root, **webhook.environment)
        env["CROSSFOOT_ERROR_URLS"] += f" {mailbox.url}"
        arguments = ("crossfoot", "serve", "--watch", "watched", "--port", api.port)
        with Background(*arguments, env=env, cwd=root) as serve:
            serve.wait_for(f"Prefect UI: {api.ui}")

            def run(*arguments):
                result = run_module(*arguments, env=env | {"PREFECT_API_URL": api.url}, cwd=root)
                assert result.returncode == 0, result.stderr

            yield SimpleNamespace(root=root, api=api, webhook=webhook, mailbox=mailbox, run=run)
            assert SECRET not in serve.output
            assert "Traceback" not in serve.output


def assert_one_check_and_one_alert(site, journal):
    [flow_run] = site.api.await_checks(journal, "ErrorsFound")
    assert site.webhook.headings(run_id(journal)) == ERROR
    [mail] = [each for each in site.mailbox.received if run_id(journal) in each["Subject"]]
    assert f"{site.api.ui}/v2/runs/flow-run/{flow_run['id']}" in mail.get_body().get_content()
    return flow_run


def test_runs_already_there_come_as_one_message(site):
    [summary] = until(lambda: site.webhook.about("first sweep of watched"))
    assert summary["message"].startswith("1 with errors, 1 with warnings, 1 passed.")


def test_a_scheduled_job_is_checked_however_it_exits(site):
    def ended():
        found = site.api.flow_runs("run-job", job="nightly")
        return [each for each in found if each["state_name"] == "CommandFailed"]

    assert until(ended)[0]["auto_scheduled"]
    deployment = site.api.deployment("run-job/nightly")
    site.api.call("POST", f"deployments/{deployment['id']}/pause_deployment")
    assert_one_check_and_one_alert(site, min((site.root / "nightly/journals").iterdir()))


def test_a_run_that_appears_later_alerts_whatever_its_date(site):
    os.utime(journal := new_run(site.root / "elsewhere", "flipped-measurement"), (1e9, 1e9))
    shutil.copytree(site.root / "elsewhere", site.root / "watched/later")
    assert_one_check_and_one_alert(site, site.root / "watched/later/journals" / journal.name)


def test_a_job_that_leaves_no_journal_is_an_error(site):
    site.api.start("run-job/broken")
    assert until(lambda: site.webhook.headings("job broken left no journal")) == ERROR


def test_a_submitted_run_is_checked(site):
    journal = new_run(site.root / "submitted", "killed")
    site.run("crossfoot", "submit", "submitted")
    assert_one_check_and_one_alert(site, journal)


def test_an_event_from_another_flow_starts_a_check(site):
    journal = new_run(site.root / "announced", "aborted")
    site.run("emitter", site.root / "announced")
    assert_one_check_and_one_alert(site, journal)


def test_triggers_that_race_share_one_flow_run(site):
    folder = site.root / "watched/raced"
    journal = new_run(folder, "dropped-item")
    triggers = [
        ("crossfoot", "submit", folder),
        ("crossfoot", "submit", journal),
        ("emitter", folder),
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda trigger: site.run(*trigger), triggers))
    until(
        lambda: [e for e in site.api.flow_runs("queue-checks", path=str(folder)) if e["end_time"]]
    )
    assert assert_one_check_and_one_alert(site, journal)["run_count"] == 1


def test_an_alert_waits_for_a_receiver_that_is_down(site):
    site.webhook.down.add("errors")
    journal = new_run(site.root / "watched/outage", "dropped-item")
    site.api.await_checks(journal, "AlertNotDelivered")
    site.webhook.down.clear()
    until(lambda: not any((site.root / ".crossfoot/reports/outbox").iterdir()))
    assert site.webhook.headings(run_id(journal)) == ERROR
    assert sum(run_id(journal) in mail["Subject"] for mail in site.mailbox.received) == 1


@pytest.fixture
def page():
    """A browser that can reach nothing but the loopback address."""
    from playwright.sync_api import sync_playwright

    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-3d-apis",  # drawing the run's graph in software would take both cores
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(120_000)
        yield page
        browser.close()


def test_retry_and_a_custom_run_in_the_browser(site, page):
    journal = new_run(site.root / "watched/rerun", "dropped-item")
    flow_run = assert_one_check_and_one_alert(site, journal)

    page.goto(site.webhook.about(run_id(journal))[0]["message"].splitlines()[-1])
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name="Retry").click()
    page.get_by_role("alertdialog").get_by_role("button", name="Retry").click()
    until(lambda: site.api.checks(journal)[0]["run_count"] == 2)
    page.goto(f"{site.api.ui}/v2/deployments/deployment/{flow_run['deployment_id']}/run")
    assert_one_check_and_one_alert(site, journal)

    page.get_by_label("run", exact=True).fill(str(journal))
    page.get_by_label("notify_again").click()

    def submitted():  # on SQLite a busy server refuses, and the UI does not try again by itself
        with page.expect_response("**/create_flow_run") as answer:
            page.get_by_role("button", name="Submit").dispatch_event("click")  # under any toast
        assert answer.value.status in (201, 503)
        return answer.value.ok

    until(submitted)
    site.api.await_checks(journal, "ErrorsFound", "ErrorsFound")
    assert site.webhook.headings(run_id(journal)) == ERROR * 2
    assert len(list(site.root.glob(f".crossfoot/reports/runs/*/*{run_id(journal)}*.json"))) == 3
