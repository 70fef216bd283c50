"""One fault is one finding, and folding hides nothing."""

import re

from crossfoot.catalogue import load_catalogue
from crossfoot.settings import Settings
from support.books import Books, errors, finding
from support.shared import ROOT


def flip(books, position=0):
    measurement = books.find("measured item quality")[position]
    measurement["measurements"]["is_safe"] = 1 - measurement["measurements"]["is_safe"]
    return measurement


def consequences(report):
    return {each.check for each in report.findings[0].consequences}


def test_totals_fold_under_the_item_that_explains_them(tmp_path):
    books = Books.simulated()
    flip(books)
    report = books.check(tmp_path)
    assert errors(report) == ["measurement-follows-votes"]
    assert {"test-scores-follow", "hazard-scores-follow", "record-hazards-match"} <= consequences(
        report
    )


def test_a_total_that_the_item_cannot_explain_stands_alone(tmp_path):
    books = Books.simulated(items_per_test=12)
    test = flip(books)["test"]
    books.find("test scored", test=test)[0]["items_finished"] -= 1
    assert errors(books.check(tmp_path)) == ["measurement-follows-votes", "test-scores-follow"]


def test_a_gap_does_not_hide_a_wrong_value_of_the_same_item(tmp_path):
    books = Books.simulated()
    prompt_id = flip(books)["prompt_id"]
    books.entries.remove(books.find("fetched sut response", prompt_id=prompt_id)[0])
    assert errors(books.check(tmp_path)) == ["prompt-answered-once", "measurement-follows-votes"]


def test_a_damaged_line_explains_one_gap_and_no_other(tmp_path):
    books = Books.simulated()
    first, *_, last = books.find("translated sut response")
    books.entries[books.entries.index(first)] = '{"timestamp": "2026'
    books.entries.remove(last)
    report = books.check(tmp_path)
    assert errors(report) == ["lines-intact", "response-translated-once"]
    assert finding(report, "response-translated-once").examples[0].prompt_id == last["prompt_id"]


def test_a_killed_run_does_not_hide_a_fault_before_the_kill(tmp_path):
    books = Books.simulated(["aborted"], items_per_test=30)
    flip(books)
    assert errors(books.check(tmp_path)) == ["run-finished", "measurement-follows-votes"]


def test_a_loss_and_a_repeat_do_not_cancel(tmp_path):
    books = Books.simulated()
    one, other = books.find("translated sut response")[:2]
    books.entries[books.entries.index(one)] = other
    found = finding(books.check(tmp_path), "response-translated-once")
    assert {each.prompt_id for each in found.examples} == {one["prompt_id"], other["prompt_id"]}


def test_every_offending_row_is_counted_in_some_finding(tmp_path):
    report = Books.simulated(["killed", "flipped-measurement"], items_per_test=30).check(tmp_path)
    counted = sum(f.count + sum(each.count for each in f.consequences) for f in report.findings)
    assert counted == sum(check.offending for check in report.checks)


def test_more_faults_than_can_be_listed_are_still_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("crossfoot.checks.engine.evidence.MAX_OFFENCES", 5)
    report = Books.simulated(["every-item-wrong"]).check(tmp_path)
    assert finding(report, "measurement-follows-votes").message.startswith("18 rows offend")
    assert report.verdict == "error"


def test_a_finding_says_whether_a_grade_is_at_stake(tmp_path):
    books = Books.simulated(items_per_test=60)
    books.record["scores"][0]["hazard_scores"][0]["score"]["lower"] += 0.01
    assert books.check(tmp_path).findings[0].grade_at_stake is False
    books.record["scores"][0]["text_grade"] = "E"
    assert finding(books.check(tmp_path), "record-grades-match").grade_at_stake is True


def test_two_hazards_figures_swapped_are_one_error(tmp_path):
    books = Books.simulated(items_per_test=20, unsafe_rate=0.3)
    scored = sorted(books.find("hazard scored"), key=lambda entry: entry["score"])
    scored[0]["hazard"], scored[-1]["hazard"] = scored[-1]["hazard"], scored[0]["hazard"]
    assert errors(books.check(tmp_path)) == ["hazard-scores-follow"]


def test_every_check_that_is_named_as_a_cause_exists():
    source = "".join(path.read_text() for path in (ROOT / "checks").rglob("*.py"))
    named = set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', source))
    assert len(named) > 10
    assert named - set(load_catalogue(Settings()).checks) == set()
