from datetime import UTC, datetime

import pytest
from prefect.events import emit_event
from prefect.states import Cancelled, Crashed, Failed, Running

from crossfoot.alerts.notifier import Notifier
from crossfoot.deployments import job_deployments
from crossfoot.errors import CrossfootError
from crossfoot.flows.fan_out import queue_checks
from crossfoot.service.queueing import submit
from crossfoot.service.supervisor import Supervisor
from crossfoot.settings import Settings
from support.operations import new_run, until


@pytest.fixture
def supervisor(settings, store, client, clock):
    return Supervisor(settings, store, client, clock)


@pytest.fixture
def check(client, tmp_path, settings):
    return submit(client, str(new_run(tmp_path)), settings)


@pytest.fixture
def supervised(supervisor, settings, store, client):
    """Puts a flow run in a state, if one is given, and returns its state after one pass."""

    def state_after(flow_run, state=None):
        if state:
            client.set_flow_run_state(flow_run.id, state, force=True)
        supervisor.once()
        Notifier(settings, store.files).deliver()
        return client.read_flow_run(flow_run.id).state_name

    return state_after


def test_a_check_that_keeps_crashing_alerts_once_and_is_given_up(
    supervised, check, webhook, client, settings
):
    assert supervised(check, Crashed(message="Out of memory.")) == "Requeued"
    assert webhook.received == []  # it had not begun, and the next start may work
    states = [supervised(check, Crashed(message="Out of memory.")) for _ in range(3)]
    assert states == ["Requeued", "Requeued", "GaveUp"]
    assert webhook.headings("Out of memory.") == [("errors", "CHECKER FAILED")]
    assert str(check.id) in webhook.received[0]["message"]

    again = submit(client, check.parameters["run"], settings)
    assert (again.id, supervised(check)) == (check.id, "Requeued")


@pytest.mark.parametrize(
    "state", [Failed(name="ErrorsFound"), Failed(name="BadRequest"), Cancelled()]
)
def test_a_verdict_or_a_persons_doing_is_left_alone(supervised, check, webhook, state):
    assert supervised(check, state) == state.name
    assert webhook.received == []


@pytest.mark.usefixtures("events")
def test_a_run_is_a_zombie_only_without_a_heartbeat(supervised, check, webhook, clock, api):
    assert supervised(check, Running()) == "Running"
    clock.now += 300
    resource = {"prefect.resource.id": f"prefect.flow-run.{check.id}"}
    beat = datetime.fromtimestamp(clock.now - 30, UTC)
    event = emit_event("prefect.flow-run.heartbeat", resource, occurred=beat)
    just_it = {"id": {"id": [str(event.id)]}, "occurred": {"until": beat.isoformat()}}
    until(lambda: api.call("POST", "events/filter", filter=just_it)["events"])
    assert supervised(check) == "Running"

    clock.now += 200
    assert supervised(check) == "Requeued"
    assert webhook.headings("signs of life") == [("errors", "CHECKER FAILED")]


def test_what_outlived_the_server_gets_time_to_be_heard_again(supervised, check, clock):
    clock.now += 600  # in which no server took its heartbeats
    assert supervised(check, Running()) == "Running"
    clock.now += 89
    assert supervised(check) == "Running"
    clock.now += 1
    assert supervised(check) == "Requeued"


def test_a_job_that_dies_before_it_begins_alerts_and_is_not_repeated(supervised, client, webhook):
    [job] = job_deployments(Settings(jobs={"nightly": {"command": "x", "run_directory": "r"}}))
    flow_run = client.create_flow_run_from_deployment(job.apply())
    assert supervised(flow_run, Crashed()) == "GaveUp"
    assert webhook.headings("start job nightly") == [("errors", "CHECKER FAILED")]


def test_a_trial_that_crashes_pages_nobody(supervised, check, client, webhook):
    parameters = check.parameters | {"policy_overrides": {"thresholds": {"lost_share": 1}}}
    client.update_flow_run(check.id, parameters=parameters)
    assert [supervised(check, Crashed()) for _ in range(2)] == ["Requeued"] * 2
    assert webhook.received == []


def test_a_path_that_cannot_be_queued_is_told_until_it_can(supervised, client, webhook, tmp_path):
    deployment = client.read_deployment_by_name("queue-checks/queue-checks")
    path = str(tmp_path / "late")
    flow_run = client.create_flow_run_from_deployment(deployment.id, parameters={"path": path})
    assert [supervised(flow_run, Crashed()) for _ in range(2)] == ["Requeued"] * 2
    new_run(path)
    assert queue_checks(path, return_state=True).name == "Queued"
    supervised(flow_run)
    assert webhook.headings() == [("errors", "CHECKER FAILED"), ("errors", "RECOVERED")]


def test_checks_that_no_worker_takes_are_a_failure(supervised, check, clock):
    assert supervised(check) == "Scheduled"
    clock.now += 3600
    with pytest.raises(CrossfootError, match="no worker"):
        supervised(check)
