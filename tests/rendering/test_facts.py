"""Every format says what was checked, how, and what was decided."""

import pytest
from msgspec.structs import replace

from crossfoot.policy import Policy
from crossfoot.rendering import facts, html, junit, markdown, text
from crossfoot.reports.model import AcceptedFinding, Decision, Report
from support import sample_reports

READ = {"text": text.render, "markdown": markdown.render, "html": html.render}


def with_policy(run, **changes):
    return replace(run, policy=Policy(**changes).model_dump(mode="json"))


@pytest.mark.parametrize("render", [*READ.values(), junit.render], ids=[*READ, "junit"])
def test_the_digests_the_version_and_a_changed_threshold_are_shown(samples, render):
    run = with_policy(samples.report("healthy").runs[0], thresholds={"lost_share": 0.5})
    shown = render(Report(runs=[run]))
    digits = 12 if render is text.render else 64
    assert len(run.files) > 1
    assert all(file.sha256[:digits] in shown for file in run.files)
    assert run.crossfoot_version in shown
    assert "thresholds.lost_share=0.5" in shown
    assert "cut_off_share" not in shown


def test_the_policy_is_given_only_where_it_differs():
    run, waiver = sample_reports.report(), {"check": "c", "reason": "r", "expires": "2030-01-01"}
    assert facts.policy(run) is None
    assert facts.policy(with_policy(run)) == "default"
    changed = with_policy(run, severity={"c": "note"}, usual_voters={}, waivers=[waiver])
    assert facts.policy(changed) == 'severity.c="note", usual_voters={}, 1 waiver'


@pytest.mark.parametrize("render", READ.values(), ids=READ)
def test_a_decision_replaces_the_next_step_of_the_findings_that_it_accepted(render):
    first, second = (sample_reports.finding(check=it, advice=f"Mend {it}.") for it in "ab")
    accepted = [AcceptedFinding.of(first)]
    decision = Decision(
        by="Ada", reason="Known", decided="2026-09-02T10:00:00Z", digest="d", findings=accepted
    )
    partly = render(Report(runs=[sample_reports.report(first, second, decisions=[decision])]))
    assert "Accepted by Ada, 2026-09-02 10:00 UTC: Known" in partly
    assert ("Mend a." in partly, "Mend b." in partly) == (False, True)
    assert "Do not publish" in partly
    wholly = render(Report(runs=[sample_reports.report(first, decisions=[decision])]))
    assert ("Do not publish" in wholly, "Every finding was accepted." in wholly) == (False, True)


@pytest.mark.parametrize("render", READ.values(), ids=READ)
@pytest.mark.parametrize("trial", [False, True])
def test_a_trial_says_so(render, trial):
    assert ("is a trial" in render(Report(runs=[sample_reports.report(trial=trial)]))) == trial


@pytest.mark.parametrize("render", READ.values(), ids=READ)
def test_a_report_without_the_labels_and_digests_of_this_release_renders(samples, render):
    (run,) = samples.report("lossy").runs

    def bare(row):
        added = ("label", "name", "rank", "repeated", "_probability")
        kept = {key: value for key, value in row.items() if not key.endswith(added)}
        return kept | ({"bands": list(map(bare, row["bands"]))} if "bands" in row else {})

    tables = {
        name: list(map(bare, getattr(run.tables, name))) for name in run.tables.__struct_fields__
    }
    findings = [replace(each, problem="") for each in run.findings]
    old = replace(run, tables=replace(run.tables, **tables), findings=findings, files=[], policy={})
    shown = render(Report(runs=[replace(old, crossfoot_version=None, attempts=[])]))
    assert all(words in shown for words in ("losses-tolerable", "vcr", run.records[0]))
