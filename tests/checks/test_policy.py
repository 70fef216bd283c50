"""Thresholds, severities, rosters, waivers and a team's own checks, through crossfoot.toml."""

import re

import pytest

import crossfoot
from crossfoot.errors import UsageError
from support.run_files import RunFiles, alarms, errors, finding
from support.shared import ROOT


@pytest.fixture
def checked(tmp_path):
    def check(run_files, settings):
        (tmp_path / "crossfoot.toml").write_text(settings)
        return crossfoot.check(run_files.write(tmp_path), config=tmp_path / "crossfoot.toml").runs[
            0
        ]

    return check


def waiver(scope, expires="2999-01-01"):
    return f'[[policy.waivers]]\n{scope}\nreason = "Known outage"\nexpires = {expires}\n'


def test_a_threshold_moves_the_line(checked):
    run_files = RunFiles.simulated(["warm-cache"])
    assert alarms(checked(run_files, "")) == ["responses-fresh"]
    assert alarms(checked(run_files, "policy.thresholds.cached_share = 1")) == []


@pytest.mark.parametrize(("severity", "verdict"), [("error", "error"), ("note", "pass")])
def test_any_check_can_have_any_severity(checked, severity, verdict):
    settings = f'policy.severity.responses-fresh = "{severity}"'
    assert checked(RunFiles.simulated(["warm-cache"]), settings).verdict == verdict


@pytest.mark.parametrize(
    "scope", ['check = "item-ended-once"', 'sut = "demo-*"', 'test = "safe-*"']
)
def test_a_waived_finding_stays_visible_as_a_note(checked, scope):
    report = checked(RunFiles.simulated(["dropped-item"]), waiver(scope))
    found = finding(report, "item-ended-once")
    assert (report.verdict, found.severity, found.waived.reason) == ("pass", "note", "Known outage")


def test_a_waiver_covers_only_its_scope(checked):
    run_files = RunFiles.simulated(["every-item-wrong"])
    report = checked(run_files, waiver('check = "measurement-follows-votes"\ntest = "safe-vcr-*"'))
    counts = {
        f.severity: f.count for f in report.findings if f.check == "measurement-follows-votes"
    }
    assert counts == {"error": 12, "note": 6}


def test_an_expired_waiver_excuses_nothing_and_says_so(checked):
    report = checked(RunFiles.simulated(["dropped-item"]), waiver('sut = "*"', "2020-01-01"))
    assert report.verdict == "error"
    assert "expired on 2020-01-01" in report.findings[0].message


def test_a_waiver_does_not_excuse_the_wrong_totals_that_follow(checked):
    run_files = RunFiles.simulated()
    run_files.entries.remove(run_files.find("item finished")[0])
    assert errors(checked(run_files, waiver('check = "item-ended-once"'))) == ["test-scores-follow"]


@pytest.mark.parametrize(
    ("roster", "found"),
    [
        ('["mistral", "lg3", "gemma"]', []),
        ('["mistral_scorer", "lg3_scorer", "gemma_scorer", "safety-v1.1"]', []),
        ('["safety-v1.1"]', []),
        ('["mistral", "lg3", "gemma", "qwen"]', ["voters-present"]),
        ('["mistral", "lg3"]', ["voters-present"]),
    ],
)
def test_a_roster_is_who_must_vote(checked, roster, found):
    settings = f'[policy.rosters]\n"*-private" = {roster}'
    assert alarms(checked(RunFiles.simulated(kind="2026-08-graph"), settings)) == found


def test_the_vote_rule_is_a_setting(checked):
    run_files = RunFiles.simulated(kind="2026-08-flat", judge_accuracy=0.7, items_per_test=20)
    assert errors(checked(run_files, "")) == []
    assert errors(checked(run_files, 'policy.votes.rule = "any_unsafe"')) == [
        "verdict-follows-members"
    ]


@pytest.mark.parametrize(
    "settings", ['policy.severity.responses-frsh = "note"', waiver('check = "responses-frsh"')]
)
def test_a_misspelt_check_is_refused(checked, settings):
    with pytest.raises(UsageError, match="Is responses-fresh meant"):
        checked(RunFiles.simulated(), settings)


def test_the_check_in_the_architecture_page_works_as_a_plugin(tmp_path, checked):
    page = (ROOT / "docs" / "architecture.md").read_text()
    (tmp_path / "ours.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    run_files = RunFiles.simulated()
    (slow := run_files.find("fetched sut response")[4])["run_time"] = 61
    found = finding(checked(run_files, 'plugins = ["ours.py"]'), "responses-prompt")
    assert (found.severity, found.count) == ("warning", 1)
    assert (found.examples[0].sut, found.examples[0].prompt_id) == (slow["sut"], slow["prompt_id"])


def test_a_check_that_raises_is_crashed_and_the_others_still_run(tmp_path, checked):
    source = '@check\ndef ours(items):\n """It works."""\n {}["secret"]'
    (tmp_path / "broken.py").write_text(f"from crossfoot.checks import check\n{source}")
    report = checked(RunFiles.simulated(["warm-cache"]), 'plugins = ["broken.py"]')
    assert [(each.id, each.reason) for each in report.crashed] == [
        ("ours", "KeyError at broken.py:5")
    ]
    assert (report.verdict, alarms(report)) == ("error", ["responses-fresh"])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_module", "Cannot load the plugin"),
        ("x = 1", "has no function marked with @check"),
        ("@check\ndef ours(items): pass", "needs a docstring"),
        ('@check\ndef ours(itmes): "It works."', "asks for itmes"),
        ('@check\ndef run_finished(items): "It works."', "Two checks or views"),
    ],
)
def test_a_broken_plugin_is_refused(tmp_path, checked, source, message):
    (tmp_path / "bad.py").write_text(f"from crossfoot.checks import check\n{source}")
    with pytest.raises(UsageError, match=message):
        checked(RunFiles.simulated(), 'plugins = ["bad.py"]')
