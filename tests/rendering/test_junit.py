from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from crossfoot.cli import main
from crossfoot.rendering import junit
from crossfoot.reports.model import CheckResult, Report, unchecked
from support import sample_reports


def test_one_fault_fails_one_case_and_the_counts_add_up(samples):
    runs = samples.report("killed", "healthy").runs
    result = CliRunner().invoke(main, ["check", *(it.journal for it in runs), "--format", "junit"])
    root = ElementTree.fromstring(result.stdout_bytes)
    (failed,) = root.findall(".//testcase[failure]")
    assert (result.exit_code, failed.get("name")) == (1, "run-finished")
    assert failed[0].get("message") == runs[0].findings[0].problem
    assert "Next: " in failed[0].text
    assert [it.get("failures") for it in (root, *root)] == ["1", "1", "0"]
    assert [int(suite.get("tests")) for suite in root] == [len(run.checks) for run in runs]
    skipped = root.find(".//testcase[@name='item-ended-once']/skipped")
    assert skipped.get("message").endswith("follows from run-finished")


@pytest.mark.parametrize(
    ("fail_on", "tags"), [("error", ["skipped", "system-out"]), ("warning", ["failure"])]
)
def test_a_warning_fails_only_where_the_exit_code_would_and_shows_either_way(fail_on, tags):
    found = sample_reports.finding("warning", "c")
    run = sample_reports.report(found, checks=[CheckResult("c", "failed", 1)])
    case = ElementTree.fromstring(junit.render(Report(runs=[run]), fail_on)).find(".//testcase")
    assert [child.tag for child in case] == tags
    assert found.message in case[0].text  # all that GitLab shows


def test_jenkins_finds_the_run_before_the_last_dot_and_the_family_after_it(samples):
    report = samples.report("healthy")
    cases = ElementTree.fromstring(junit.render(report)).iter("testcase")
    assert [case.get("classname").rsplit(".", 1) for case in cases] == [
        [report.runs[0].journal, check.family.replace("_", " ")] for check in report.runs[0].checks
    ]


def test_a_run_under_way_has_a_skipped_case_that_says_so():
    report = sample_reports.report(running=True, finished=False)
    root = ElementTree.fromstring(junit.render(Report(runs=[report])))
    assert (
        root.find(".//testcase[@name='can-be-published']/skipped").text == "The run is under way."
    )


def test_a_run_that_could_not_be_checked_is_an_error_and_any_id_is_well_formed(samples):
    runs = [unchecked("gone\x00\ud800", "OSError"), *samples.report("markup").runs]
    root = ElementTree.fromstring(junit.render(Report(runs=runs)).encode())
    assert root.get("errors") == "1"
