"""One `crossfoot serve` with no password configured, and every way to have it check a run."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import httpx
import pytest

from support.operations import PASSWORDS, Api, Background, new_run, run_id, run_module, until
from support.receivers import SECRET, Mailbox, Webhook, free_port

pytestmark = pytest.mark.e2e

SETTINGS = """
[jobs.nightly]
command = ["sh", "-c", "mv tonight/* nightly; exit 137"]
run_directory = "nightly"
cron = "* * * * *"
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
    root, port = tmp_path_factory.mktemp("site"), free_port()
    (root / "crossfoot.toml").write_text(SETTINGS)
    (root / "emitter.py").write_text(EMITTER)
    model_run(root / "tonight", "killed")
    model_run(root / "watched/old", "dropped-item")
    with Webhook() as webhook, Mailbox() as mailbox:
        env = new_environment(root, **webhook.environment)
        env = {name: value for name, value in env.items() if name not in PASSWORDS}
        env["CROSSFOOT_ERROR_URLS"] += f" {mailbox.url}"
        arguments = ("crossfoot", "serve", "--watch", "watched", "--port", port)
        with Background(*arguments, env=env, cwd=root) as serve:
            serve.wait_for(f"Prefect UI: http://127.0.0.1:{port}")
            with open(re.search(r"Password: the line in (.*)", serve.output)[1]) as file:
                password = file.read().strip()
            api = Api(port, password)

            def run(*arguments):  # Crossfoot's own commands find the password
                told = {} if arguments[0] == "crossfoot" else {"PREFECT_API_AUTH_STRING": password}
                result = run_module(
                    *arguments, env=env | told | {"PREFECT_API_URL": api.url}, cwd=root
                )
                assert result.returncode == 0, result.stderr

            yield SimpleNamespace(
                root=root, api=api, webhook=webhook, mailbox=mailbox, run=run, password=password
            )
            for unwanted in SECRET, password.partition(":")[2], "Traceback":
                assert unwanted not in serve.output


def model_run(folder, *faults):
    """Each folder has a model of its own, so that no run is another attempt at the last."""
    return new_run(folder, *faults, suts=(folder.name,))


def assert_one_check_and_one_alert(site, journal):
    [flow_run] = site.api.await_checks(journal, "ErrorsFound")
    assert site.webhook.headings(run_id(journal)) == ERROR
    bodies = [each.get_body().get_content() for each in site.mailbox.received]
    [mail] = [body for body in bodies if run_id(journal) in body]
    assert f"{site.api.ui}/v2/runs/flow-run/{flow_run['id']}" in mail
    return flow_run


def test_nothing_answers_without_the_password(site):
    with httpx.Client(base_url=site.api.ui, trust_env=False) as stranger:
        answers = [stranger.post("/api/deployments/filter"), stranger.get("/reports/")]
    assert [answer.status_code for answer in answers] == [401, 401]


def test_the_task_recorder_pauses_between_writes(site):
    """Prefect rounds the interval down, and at 0 an idle server takes a whole core."""
    services = site.api.call("GET", "admin/settings")["server"]["services"]
    assert services["task_run_recorder"]["flush_interval"] >= 1


def test_runs_already_there_come_as_one_message(site):
    [summary] = until(lambda: site.webhook.about("first sweep of watched"))
    assert "1 with errors, 0 passed." in summary["message"]


def test_a_sweep_a_submit_and_an_event_that_race_share_one_flow_run(site):
    folder = site.root / "watched/raced"
    journal = model_run(folder, "dropped-item")
    triggers = [("crossfoot", "submit", journal), ("emitter", folder)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda trigger: site.run(*trigger), triggers))
    queueing = partial(site.api.flow_runs, "queue-checks", path=str(folder))
    until(lambda: [each["state_name"] for each in queueing()] == ["Queued"])
    assert assert_one_check_and_one_alert(site, journal)["run_count"] == 1


def link_in_alert(site, journal, pattern):
    return re.search(rf"http\S*{pattern}", site.webhook.about(run_id(journal))[0]["message"])[0]


def submit_form(site, page, deployment, **fields):
    page.goto(
        f"{site.api.ui}/v2/deployments/deployment/{site.api.deployment(deployment)['id']}/run"
    )
    for name, value in fields.items():
        field = page.get_by_label(re.compile(rf"^{name}\s*(\(Optional\))?$"))
        field.click() if value is True else field.fill(str(value))
    with page.expect_response("**/create_flow_run") as answer:
        page.get_by_role("button", name="Submit").click()
    assert answer.value.status == 201


def test_from_a_delayed_alert_to_the_report_and_on_to_a_decision(site, page):
    site.webhook.down.add("errors")  # its alert first has to wait
    journal = model_run(site.root / "watched/signed", "flipped-measurement")
    site.api.await_checks(journal, "AlertNotDelivered")
    site.webhook.down.clear()
    assert_one_check_and_one_alert(site, journal)

    page.goto(link_in_alert(site, journal, r"report\.html"))
    for password, then in ("wrong:one", "password is wrong"), (site.password, "Do not publish"):
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_text(then).first.wait_for()
    rows = page.request.get(link_in_alert(site, journal, r"\.csv"))
    assert "measurement-follows-votes" in rows.text()

    decision = {"by": "Ada", "reason": "Judged again.", "checks": "measurement-follows-votes"}
    submit_form(site, page, "accept-run/accept-run", run=page.url, **decision)  # signed in already
    until(lambda: site.api.flow_runs("accept-run")[0]["state_name"] == "Accepted")
    assert "Accepted by Ada" in (site.root / ".crossfoot/reports/board.html").read_text()
    page.goto(f"{site.api.ui}/reports/")
    row = page.get_by_role("row").filter(has_text="signed")
    assert "ready" in row.inner_text().lower()
    row.get_by_role("link").click()
    page.get_by_text("Judged again.").first.wait_for()


def test_from_an_alert_to_the_flow_run_and_retry_and_a_custom_run(site, page):
    [journal] = site.root.glob("watched/raced/journals/*")

    page.goto(link_in_alert(site, journal, r"flow-run/[\w-]+"))
    page.get_by_placeholder("admin:pass").fill(site.password)
    page.get_by_role("button", name="Login").click()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="report.html").click()
    opened.value.get_by_text("Do not publish").first.wait_for()  # with no second sign-in
    opened.value.close()

    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name="Retry").click()
    page.get_by_role("alertdialog").get_by_role("button", name="Retry").click()
    until(lambda: site.api.checks(journal)[0]["run_count"] == 2)
    assert_one_check_and_one_alert(site, journal)

    submit_form(site, page, "check-run/check-run", run=journal, notify_again=True)
    site.api.await_checks(journal, "ErrorsFound", "ErrorsFound")
    assert site.webhook.headings(run_id(journal)) == ERROR * 2
    assert len(list(site.root.glob(f".crossfoot/reports/runs/*/*{run_id(journal)}*.json"))) == 3


def test_flow_runs_give_the_signs_of_life_that_the_supervisor_looks_for(site):
    heartbeats = {"event": {"name": ["prefect.flow-run.heartbeat"]}}
    assert site.api.call("POST", "events/filter", filter=heartbeats, limit=1)["events"]


def test_a_scheduled_job_is_checked_however_it_exits(site):
    """It comes last, so that the minute has turned by now."""

    ours = {"name": {"any_": ["run-job"]}}
    failed = {"state": {"name": {"any_": ["ErrorsFound"]}}}
    ended = partial(site.api.call, "POST", "flow_runs/filter", flows=ours, flow_runs=failed)
    assert until(ended)[0]["auto_scheduled"]
    assert_one_check_and_one_alert(site, min((site.root / "nightly/journals").iterdir()))
