"""Ordinary mistakes, played through `crossfoot run` with a real server and a real receiver.

After each one, the board, the table, the export, `verify` and the stored pages must agree.
"""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from crossfoot.storage import reports
from support.inspect_logs import InspectLog, samples
from support.team import STORE, Team

WRONG = {"wrong": ["add"]}
NEXT_YEAR = (datetime.now(UTC) - datetime(2026, 9, 1, tzinfo=UTC)).days + 365


class RealTeam(Team):
    def __init__(self, folder, webhook):
        super().__init__(folder)
        self._webhook = webhook
        self.release(suts=["a"])

    def check(self, *runs):
        return self("run", *runs)

    @property
    def heard(self):
        return [heading for _, heading in self._webhook.headings()]

    def findings(self):
        return [each["check"] for each in self.row()["findings"]]

    def state(self):
        """The worst state in the release, once every door has given the same answer."""
        board = self.board("--release", "r")
        is_ready = board["ready"]
        shutil.rmtree("out", ignore_errors=True)
        for door in ["table"], ["status", "--export", "out"]:
            assert (self(*door, "--release", "r").exit_code == 0) == is_ready
        if is_ready:
            tables = self.folder.glob("out/table.[mc][ds]*")
            assert self("verify", "--release", "r", *tables).exit_code == 0
        assert ("Everything is ready" in self.page("index.html")) == is_ready
        for row in board["rows"]:
            if (self.folder / row["journal"]).exists():
                assert (self.refusal(row["journal"]) is None) == (row["state"] == "ready")
            if (self.folder / STORE / row["report"]).parent.with_suffix(".json").exists():
                assert ("verdict pass" in self.page(row["report"])) == (row["state"] == "ready")
        return min(row["state"] for row in board["rows"] if is_ready or row["state"] != "ready")

    def page(self, path):
        return (self.folder / STORE / path).read_text()


@pytest.fixture
def team(tmp_path, webhook, client, api, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", api.url)
    return RealTeam(tmp_path, webhook)


def inspect_log(folder, day):
    log = InspectLog.of(samples(40))
    for spec in log.header["eval"], log.start["eval"]:
        spec |= {"created": f"2026-09-0{day}T02:00:00+00:00", "task_id": str(day) * 22}
        spec["model_args"] = {}
    return log.write(folder, f"2026-09-0{day}T02-00-00+00-00_sums_{str(day) * 22}.eval")


def test_a_run_dated_ahead_silences_nothing_even_once_its_report_is_deleted(team):
    team.nightly("a", NEXT_YEAR)
    team.stored_reports()[0].unlink()
    team.nightly("a", 2, **WRONG)
    assert (team.state(), team.heard) == ("review", ["WARNING", "ERROR"])


def test_a_check_by_a_fast_clock_gives_way_to_a_later_one(team, monkeypatch):
    class Fast(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + timedelta(hours=1)

    with monkeypatch.context() as patch:
        patch.setattr(reports, "datetime", Fast)
        team.nightly("a", 1)
    team.nightly("a", 1, **WRONG)
    assert (team.state(), team.heard) == ("blocked", ["ERROR"])


def test_only_the_teams_own_policy_recovers_a_run(team, monkeypatch):
    run = team.nightly("a", 1, **WRONG)
    lax = dict.fromkeys(team.findings(), "note")
    with monkeypatch.context() as patch:
        patch.setenv("CROSSFOOT_POLICY__SEVERITY", json.dumps(lax))
        patch.setenv("CROSSFOOT_REPORTS", str(team.folder / STORE))
        patch.chdir(run.parent)
        assert team.check(run).exit_code == 0
        assert "Everything is ready" not in team.page("index.html")
        later = team.nightly("a", 2, **WRONG)
    assert (team.state(), team.heard) == ("review", ["ERROR"])

    team.release(*(f"[policy.severity]\n{check} = 'note'" for check in lax), suts=["a"])
    team("index")
    assert team.state() == "ready"
    team.release(suts=["a"])
    team.check(later)
    assert (team.state(), team.heard) == ("blocked", ["ERROR", "ERROR"])


def test_a_jump_waits_for_a_decision_though_its_baseline_is_checked_last(team):
    team.nightly("a", 3, 0.95), team.nightly("a", 2, 0.9, limit=10), team.nightly("a", 1, 0.5)
    assert (team.state(), team.findings()) == ("review", ["scores-steady"])
    assert team.accept(team.row()["journal"]).exit_code == 0
    assert (team.state(), team.heard[-2:]) == ("ready", ["WARNING", "RECOVERED"])


def test_a_half_copied_log_holds_yesterdays_back_until_the_rerun(team):
    team.release(suts=["model-a"], benchmarks=["sums"])
    team.check(inspect_log("monday", 1))
    assert team.state() == "ready"
    half = inspect_log("tuesday", 2)
    half.write_bytes(half.read_bytes()[:900])
    team.check("tuesday")
    assert team.state() == "review"
    team.check(inspect_log("wednesday", 3))
    assert (team.state(), team.heard) == ("ready", ["ERROR", "RECOVERED"])


def test_an_error_outlasts_its_samples_and_is_accepted_once_its_run_is_gone(team):
    run = team.nightly("a", 1, **WRONG)
    errors = [f"--check={each}" for each in team.findings()]
    next(run.parent.glob("samples_*")).unlink()
    team.check(run)
    team.accept(run)
    assert (team.state(), team.heard) == ("blocked", ["ERROR"])
    shutil.rmtree(run.parent)
    for name in "Ada", "Ben":
        assert team("accept", run, "--by", name, "--reason", "Known", *errors).exit_code == 0
    assert (team.state(), team.heard) == ("ready", ["ERROR", "RECOVERED"])
    assert team.row()["reason"].startswith("Accepted by Ada")


def test_a_groups_task_and_a_checkpoint_each_answer_for_themselves(team):
    team.release(suts=["a"], benchmarks=["all"])
    team.nightly("a", 1, tasks=["add", "sub"], **WRONG)
    team.nightly("a", 2, **WRONG)
    team.nightly("a", 3, revision="step2")
    rows = team.board("--release", "r")["rows"]
    assert (rows[0]["benchmark"], rows[0]["state"]) == ("add", "blocked")
    assert team("table", "--release", "r").exit_code == 1
    assert "RECOVERED" not in team.heard


def test_a_killed_run_is_not_ready_when_accepted_and_a_rerun_recovers_it(team):
    team.release(suts=["a"], benchmarks=[team.benchmark])
    run = team.night("a", "killed")
    team.accept(run, *(f"--check={each}" for each in team.findings()))
    assert (team.state(), team.heard) == ("review", ["ERROR"])
    team.night("a")
    assert (team.state(), team.heard) == ("ready", ["ERROR", "RECOVERED"])
