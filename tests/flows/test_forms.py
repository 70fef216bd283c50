"""What a person does in the UI: the forms, and Retry."""

import shutil

import pytest
from prefect.flow_engine import run_flow
from prefect.states import AwaitingRetry

from crossfoot.flows.accepting import accept_run
from crossfoot.flows.checking import check_run
from crossfoot.releases.status import Status
from crossfoot.service.connection import announce_pages
from crossfoot.service.queueing import requeue
from crossfoot.storage.files import Files
from support.operations import edit_score, new_run, run_id

LENIENT = {"severity": {"responses-fresh": "note"}}


@pytest.fixture
def work(client, webhook):
    """Does a runner's part, in this process."""

    def work(flow_run, flow=check_run):
        run_flow(flow, client.read_flow_run(flow_run.id), return_type="state")
        return client.read_flow_run(flow_run.id)

    return work


@pytest.fixture
def form(client, work):
    def submit(run, flow=check_run, key=None, **parameters):
        deployment = client.read_deployment_by_name(f"{flow.name}/{flow.name}")
        flow_run = client.create_flow_run_from_deployment(
            deployment.id, parameters={"run": str(run), **parameters}, idempotency_key=key
        )
        return work(flow_run, flow)

    return submit


@pytest.fixture
def queued(form):
    """A check that Crossfoot queued itself."""
    return lambda journal: form(journal, key=f"crossfoot:{journal}")


@pytest.fixture
def retry(client, work):
    def retry(flow_run):
        client.set_flow_run_state(flow_run.id, AwaitingRetry())
        return work(flow_run)

    return retry


def states(store, settings):
    return [row.state for row in Status(store, settings).board().rows]


def summaries(api, flow_run):
    artifacts = api.of_flow_run("artifacts", flow_run.id)
    return [each["data"] for each in artifacts if each["key"] == "crossfoot-summary"]


def test_a_mistake_in_the_form_is_shown_and_wakes_nobody(form, webhook, tmp_path, store):
    for folder in "one", "two", "two":
        new_run(tmp_path / folder)
    mistakes = {
        "Name the run": (" ", {}),
        "There is nothing at": (tmp_path / "nowhere", {}),
        "Cannot open": ("s4://bucket/run", {}),
        "holds 2 journals": (tmp_path / "two", {}),
        "is not the journal or log of a run": (next(tmp_path.glob("one/records/bench*")), {}),
        "lost is not a setting": (tmp_path / "one", {"policy_overrides": {"lost": 1}}),
        "no check named x": (tmp_path / "one", {"policy_overrides": {"severity": {"x": "note"}}}),
        "There is no record at": (tmp_path / "one", {"record": "absent.json"}),
    }
    for said, (run, parameters) in mistakes.items():
        state = form(run, **parameters).state
        assert (state.name, said in state.message) == ("BadRequest", True), state.message
    assert (webhook.received, store.reports.entries()) == ([], [])


def test_retry_checks_the_run_that_took_the_broken_ones_place(
    queued, retry, webhook, tmp_path, api
):
    flow_run = queued(new_run(tmp_path / "run", "dropped-item", suts=("first",)))
    shutil.rmtree(tmp_path / "run")
    assert (retry(flow_run).state_name, summaries(api, flow_run)) == ("BadRequest", [])

    good = new_run(tmp_path / "run", suts=("second",))
    retried = retry(flow_run)
    assert (retried.state_name, good.name in retried.state.message) == ("Passed", True)
    assert retried.name == f"second {run_id(good)}"
    assert [tag for tag in retried.tags if tag.startswith("sut:")] == ["sut:second"]
    assert len(summaries(api, retry(flow_run))) == 1
    assert webhook.headings() == [("errors", "ERROR")]


@pytest.mark.parametrize("is_deleted", [True, False])
def test_retry_recovers_an_empty_journal_that_a_good_run_has_replaced(
    queued, retry, tmp_path, is_deleted
):
    empty = new_run(tmp_path / "run", "empty-journal")
    flow_run = queued(empty)
    if is_deleted:
        empty.unlink()
    good = new_run(tmp_path / "run")
    retried = retry(flow_run)
    assert (flow_run.state_name, retried.state_name) == ("ErrorsFound", "Passed")
    assert good.name in retried.state.message


def test_retry_turns_green_only_by_a_rerun_of_the_same_model(queued, retry, tmp_path):
    journal = new_run(tmp_path / "run", suts=("ours",))
    edit_score(next(tmp_path.glob("run/records/benchmark_record*")))
    flow_run = queued(journal)
    new_run(tmp_path / "run", suts=("another",))  # this overwrites the record with the error
    assert (flow_run.state_name, retry(flow_run).state_name) == ("ErrorsFound", "ErrorsFound")

    rerun = new_run(tmp_path / "run", suts=("ours",))
    for _ in range(2):
        retried = retry(flow_run)
        assert (retried.state_name, rerun.name in retried.state.message) == ("Passed", True)


def test_retry_of_a_run_that_passed_checks_that_run(queued, retry, tmp_path):
    flow_run = queued(journal := new_run(tmp_path / "run"))
    new_run(tmp_path / "run", "dropped-item")
    assert run_id(journal) in retry(flow_run).name


def test_a_queued_run_that_cannot_be_found_is_no_typing_mistake(queued, work, client, tmp_path):
    flow_run = queued(tmp_path / "journal-elsewhere.jsonl")
    assert flow_run.state_name == "CheckerFailed"
    requeue(client, flow_run, "The supervisor tries again.")
    assert work(flow_run).state_name == "CheckerFailed"


def test_a_trial_is_stored_and_marked_and_changes_nothing(
    form, webhook, tmp_path, store, settings, api
):
    journal = new_run(tmp_path / "run", "warm-cache")
    new_run(tmp_path / "other", unsafe_rate=0.5)
    form(journal)
    lenient = form(journal, policy_overrides=LENIENT)
    foreign = form(journal, record=str(next(tmp_path.glob("other/records/bench*"))))

    assert (lenient.state_name, foreign.state_name) == ("Passed", "ErrorsFound")
    for flow_run, why in (
        (lenient, '{"responses-fresh": "note"}'),
        (foreign, "another run's record"),
    ):
        assert (flow_run.name.split()[0], "trial" in flow_run.tags) == ("trial", True)
        assert why in flow_run.state.message
        assert why in summaries(api, flow_run)[0]
    stored = [store.reports.load(entry) for entry in store.reports.entries()]
    assert [each.run.trial for each in stored] == [True, True, False]
    assert stored[1].policy_overrides == LENIENT
    assert states(store, settings) == ["review"]
    assert webhook.headings() == [("warnings", "WARNING")]


def test_findings_are_accepted_with_a_form(form, webhook, tmp_path, store, settings):
    journal = new_run(tmp_path / "run", "flipped-measurement")
    form(journal)
    decision = {"flow": accept_run, "by": "Ada", "reason": "Judged again."}
    for checks in "", "no-such-check":
        refused = form(journal, **decision, checks=checks)
        assert (refused.state_name, states(store, settings)) == ("Refused", ["blocked"])
        assert "measurement-follows-votes" in refused.state.message

    page = store.reports.entries()[0].attachment_path("report.html")
    accepted = form(
        f"https://example.org/checks/{page}", **decision, checks="measurement-follows-votes"
    )
    assert (accepted.state_name, states(store, settings)) == ("Accepted", ["ready"])
    assert "Ada" in webhook.received[-1]["message"]
    assert len(webhook.received) == 2


def test_links_lead_to_the_pages_of_the_serve_that_shows_this_store(form, tmp_path, store, api):
    announce_pages("http://127.0.0.1:1/", Files(str(tmp_path / "another-store")))
    journal = new_run(tmp_path / "run", "dropped-item")
    assert "](" not in summaries(api, form(journal))[0]

    announce_pages("https://example.org/checks/", store.files)
    [summary] = summaries(api, form(journal))
    for name in "report.html", "offending-rows.csv":
        path = store.reports.entries()[0].attachment_path(name)
        assert f"](<https://example.org/checks/{path}>)" in summary
