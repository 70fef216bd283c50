from datetime import UTC, datetime, timedelta

from prefect import flow
from prefect.blocks.system import Secret
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.filters import ArtifactFilter
from prefect.states import Completed, Running

from crossfoot.flows import check_run
from crossfoot.service.queueing import as_parameter
from crossfoot.service.supervisor import prune


@flow
def someone_elses():
    pass


def test_only_our_own_flow_runs_go_and_only_once_they_are_old(client):
    def add(name, its_flow, *states):
        flow_run = client.create_flow_run(its_flow, name)
        client.create_artifact(ArtifactCreate(key="pruning", data=name, flow_run_id=flow_run.id))
        for state in states:
            client.set_flow_run_state(flow_run.id, state)
        return client.read_flow_run(flow_run.id).end_time

    def left(now):
        prune(client, 30, now=now)
        names = {each.name for each in client.read_flow_runs()}
        ours = ArtifactFilter(key={"any_": ["pruning"]})
        assert {each.data for each in client.read_artifacts(artifact_filter=ours)} == names
        return names

    add("theirs", someone_elses, Running(), Completed())
    add("running", check_run, Running())
    limit = add("ended", check_run, Running(), Completed()) + timedelta(days=30)
    assert left(limit - timedelta(seconds=1)) == {"theirs", "running", "ended"}
    assert left(limit) == {"theirs", "running"}


def test_credentials_go_once_their_url_has_not_been_queued_for_as_long(client):
    Secret(value="theirs").save("crossfoot-token", overwrite=True)
    as_parameter("ftp://user:secret@host/again")
    as_parameter("ftp://user:secret@host/once")
    limit = datetime.now(UTC) + timedelta(days=30)
    again = as_parameter("ftp://user:secret@host/again").split()[1].strip("()")
    prune(client, 30, now=limit)
    assert {each.name for each in client.read_block_documents()} == {"crossfoot-token", again}
