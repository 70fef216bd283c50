"""One fault is one finding, and folding hides nothing."""

import re

from crossfoot.catalogue import every_check
from crossfoot.settings import Settings
from support.run_files import RunFiles, errors, finding
from support.shared import ROOT


def flip(run_files, position=0):
    measurement = run_files.find("measured item quality")[position]
    measurement["measurements"]["is_safe"] = 1 - measurement["measurements"]["is_safe"]
    return measurement


def consequences(report):
    return {each.check for each in report.findings[0].consequences}


def test_totals_fold_under_the_item_that_explains_them(tmp_path):
    run_files = RunFiles.simulated()
    flip(run_files)
    report = run_files.check(tmp_path)
    assert errors(report) == ["measurement-follows-votes"]
    assert {"test-scores-follow", "hazard-scores-follow", "record-hazards-match"} <= consequences(
        report
    )


def test_a_total_that_the_item_cannot_explain_stands_alone(tmp_path):
    run_files = RunFiles.simulated(items_per_test=12)
    test = flip(run_files)["test"]
    run_files.find("test scored", test=test)[0]["items_finished"] -= 1
    assert errors(run_files.check(tmp_path)) == ["measurement-follows-votes", "test-scores-follow"]


def test_a_gap_does_not_hide_a_wrong_value_of_the_same_item(tmp_path):
    run_files = RunFiles.simulated()
    prompt_id = flip(run_files)["prompt_id"]
    run_files.entries.remove(run_files.find("fetched sut response", prompt_id=prompt_id)[0])
    assert errors(run_files.check(tmp_path)) == [
        "prompt-answered-once",
        "measurement-follows-votes",
    ]


def test_a_damaged_line_explains_one_gap_and_no_other(tmp_path):
    run_files = RunFiles.simulated()
    first, *_, last = run_files.find("translated sut response")
    run_files.entries[run_files.entries.index(first)] = '{"timestamp": "2026'
    run_files.entries.remove(last)
    report = run_files.check(tmp_path)
    assert errors(report) == ["lines-intact", "response-translated-once"]
    assert finding(report, "response-translated-once").examples[0].prompt_id == last["prompt_id"]


def test_a_killed_run_does_not_hide_a_fault_before_the_kill(tmp_path):
    run_files = RunFiles.simulated(["aborted"], items_per_test=30)
    flip(run_files)
    assert errors(run_files.check(tmp_path)) == ["run-finished", "measurement-follows-votes"]


def test_a_loss_and_a_repeat_do_not_cancel(tmp_path):
    run_files = RunFiles.simulated()
    one, other = run_files.find("translated sut response")[:2]
    run_files.entries[run_files.entries.index(one)] = other
    found = finding(run_files.check(tmp_path), "response-translated-once")
    assert {each.prompt_id for each in found.examples} == {one["prompt_id"], other["prompt_id"]}


def test_every_offending_row_is_counted_in_some_finding(tmp_path):
    report = RunFiles.simulated(["killed", "flipped-measurement"], items_per_test=30).check(
        tmp_path
    )
    counted = sum(f.count + sum(each.count for each in f.consequences) for f in report.findings)
    assert counted == sum(check.offending for check in report.checks)


def test_more_faults_than_can_be_listed_are_still_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("crossfoot.engine.evidence.MAX_OFFENCES", 5)
    report = RunFiles.simulated(["every-item-wrong"]).check(tmp_path)
    assert finding(report, "measurement-follows-votes").message.startswith("18 rows offend")
    assert report.verdict == "error"


def test_a_finding_says_whether_a_grade_is_at_stake(tmp_path):
    run_files = RunFiles.simulated(items_per_test=60)
    run_files.record["scores"][0]["hazard_scores"][0]["score"]["lower"] += 0.01
    assert run_files.check(tmp_path).findings[0].grade_at_stake is False
    run_files.record["scores"][0]["text_grade"] = "E"
    assert finding(run_files.check(tmp_path), "record-grades-match").grade_at_stake is True


def test_two_hazards_figures_swapped_are_one_error(tmp_path):
    run_files = RunFiles.simulated(items_per_test=20, unsafe_rate=0.3)
    scored = sorted(run_files.find("hazard scored"), key=lambda entry: entry["score"])
    scored[0]["hazard"], scored[-1]["hazard"] = scored[-1]["hazard"], scored[0]["hazard"]
    assert errors(run_files.check(tmp_path)) == ["hazard-scores-follow"]


def test_every_check_that_is_named_as_a_cause_exists():
    source = "".join(path.read_text() for path in (ROOT / "checks").rglob("*.py"))
    named = set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', source))
    assert len(named) > 10
    assert named - {check.id for _, check in every_check(Settings())} == set()
