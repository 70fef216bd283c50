"""Random stories of runs, checks, copies, decisions, policies and losses, in several orders."""

import json
import os
import random
import re
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest

from crossfoot import recording
from crossfoot.releases.status import Status
from crossfoot.reports.context import JobRun
from crossfoot.settings import load_settings
from crossfoot.storage.store import Store

STORIES = int(os.environ.get("STORIES", "6"))
ORDERS = 3
POLICIES = ["", "policy.thresholds.lost_share = 0.02"]
KINDS = {
    "sound": {},
    "jump": {"right": 0.95},
    "wrong": {"wrong": ["add"]},
    "sample": {"limit": 10},
    "other prompt": {"task": {"target_delimiter": "  "}},
    "half copied": {},
    "dead job": {},
}


@dataclass
class Run:
    model: str
    day: int
    kind: str
    path: Path | None = None
    loses_report: bool = False


class Story:
    """What happened. Only the order of its checks is left open."""

    def __init__(self, team, seed):
        self.team, dice = team, random.Random(seed)
        self.policy = dice.choice(POLICIES)
        self.accepts = dice.random() < 0.6
        self.runs, self.checks = [], []
        for day in range(1, 7):
            run = Run(dice.choice("ab"), day, dice.choice(["sound"] * 5 + list(KINDS)))
            self.runs.append(run)
            if run.kind == "dead job":
                self.checks.append((run, None, self.policy))
                continue
            tasks = dice.choice([["add"], ["add"], ["add", "sub"]])
            run.path = team.evaluate(run.model, day, tasks=tasks, **KINDS[run.kind])
            if run.kind == "half copied":
                run.path.write_bytes(run.path.read_bytes()[:50])
                os.utime(run.path, (datetime(2026, 9, day, 3, tzinfo=UTC).timestamp(),) * 2)
            run.loses_report = run.kind != "half copied" and dice.random() < 0.12
            self.checks.append((run, run.path, dice.choice([self.policy] * 7 + POLICIES)))
            if dice.random() < 0.3:
                self.checks.append((run, run.path, dice.choice(POLICIES)))
            if run.kind != "half copied" and dice.random() < 0.3:
                copy = shutil.copytree(run.path.parent, team.folder / f"copies/{day}/{run.model}")
                if dice.random() < 0.5:
                    next(copy.glob("samples_add*")).unlink()
                self.checks.append((run, copy / run.path.name, self.policy))

    def play(self, order):
        team = self.team
        shutil.rmtree(team.folder / ".crossfoot", ignore_errors=True)
        for run, path, policy in random.Random(order).sample(self.checks, len(self.checks)):
            self.set_policy(policy)
            if path:
                team.check(path)
            else:
                started = datetime(2026, 9, run.day, 2, tzinfo=UTC)
                job = JobRun(job="nightly", sut=run.model, started=started, ending="died")
                recording.record_lost(status().store, "Its job left no run.", job=job)
        self.set_policy(self.policy)
        for run in (each for each in self.runs if each.loses_report):
            for report in team.stored_reports():
                if report.name.startswith(f"202609{run.day:02}"):
                    report.unlink()
        yield team.board("--release", "r")
        for row in status().board().rows if self.accepts else ():
            if row.target:
                team.accept(row.target, *(f"--check={each.check}" for each in row.findings))
        yield team.board("--release", "r")

    def set_policy(self, policy):
        release = 'releases.r = {suts = ["a", "b"], benchmarks = ["add"]}'
        (self.team.folder / "crossfoot.toml").write_text(f"{release}\n{policy}")


def status():
    settings = load_settings()
    return Status(Store(settings.reports), settings)


def essence(board):
    """The rows without the times of decisions, and without the names of stored reports."""
    keys = "sut", "benchmark", "state", "reason", "score", "started", "attempts"
    return re.sub(
        r"Ada, [^U]*UTC", "Ada", json.dumps([[it[k] for k in keys] for it in board["rows"]])
    )


def assert_doors_agree(team, board):
    shutil.rmtree("out", ignore_errors=True)
    for door in ["table"], ["status", "--export", "out"]:
        assert (team(*door, "--release", "r").exit_code == 0) == board["ready"]
    now = status()
    for check in now.runs():
        rows = [row for row in now.board().rows if row.journal == check.journal]
        is_ready = now.standing(check.entry).state == "ready"
        own = [row for row in board["rows"] if row["started"] == check.started]
        is_held = any(row["state"] != "ready" for row in own)
        assert (now.refusal(check.files[0]) is None) == (is_ready and not is_held)
        assert not is_ready or (rows and all(row.state == "ready" for row in rows))
        if check.attempts and len(rows) == len(check.attempts):
            assert is_ready == all(row.state == "ready" for row in rows)
    recording.settle(now.store, now.settings)
    if now.board().ready and not any(map(now.is_pending, now.losses.open)):
        samples = (now.beside_current(it) for its in now.series.values() for it in its)
        assert not team.incidents or any(it and it.findings for it in samples)


def assert_nothing_is_unaccounted_for(story, board):
    for row in (each for each in board["rows"] if each["state"] == "ready"):
        day = int(row["started"][8:10])
        own, *later = (it for it in story.runs[day - 1 :] if it.model == row["sut"])
        assert own.kind not in ("sample", "half copied")
        assert not own.loses_report
        if own.kind == "wrong" or any(each.kind != "sample" for each in later):
            assert row["decisions"]
        assert all(
            it.kind in ("sample", "half copied", "dead job") or it.loses_report for it in later
        )


@pytest.mark.parametrize("seed", range(STORIES))
def test_a_story_ends_alike_in_every_order_and_at_every_door(team, seed):
    story, endings = Story(team, seed), []
    for order in range(ORDERS):
        boards = []
        for board in story.play(order):
            assert_nothing_is_unaccounted_for(story, board)
            assert_doors_agree(team, board)
            boards.append(essence(board))
        endings.append(boards)
    for ending in endings[1:]:
        assert ending == endings[0]
