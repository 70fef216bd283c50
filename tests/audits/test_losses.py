from dataclasses import replace
from random import Random

import pytest

from crossfoot import pipeline
from crossfoot.audits.losses import LossAudit
from crossfoot.audits.mechdetect import second_opinions
from crossfoot.checks.modelbench.views.standings import standings
from crossfoot.simulator.items import Loss
from crossfoot.stats import mechdetect
from support.shared import SHARED, needs_shared

SIZE = {"hazards": 3, "items_per_test": 200}


def lose_unsafe(plan):
    dice = Random(0)
    for item in plan.items:
        if item.sut == plan.shape.suts[0] and dice.random() < (0.02 if item.truly_safe else 0.5):
            item.loss = Loss.SUT_ERROR


def text_of(run):
    return " ".join(LossAudit(run).result().conclusions)


@pytest.fixture(scope="module")
def by_verdict(simulated):
    return simulated(lose_unsafe, **SIZE)


@pytest.mark.parametrize(
    ("chance", "field"),
    [
        (lambda prompt: 0.2 if prompt.persona == "skilled" else 0.01, "persona"),
        (lambda prompt: 0.5 if prompt.length > 170 else 0.01, "prompt length"),
    ],
)
def test_the_finding_names_what_the_losses_depend_on(simulated, chance, field):
    report = pipeline.conclude(simulated(loss_chance=chance, **SIZE).run)
    finding = next(each for each in report.findings if each.check == "losses-tolerable")
    assert f"depend on {field} (p" in finding.analysis
    assert {row["field"] for row in report.audits[0].tables["dependence"]} == {field}


def test_random_losses_are_called_random_and_the_bounds_hold_the_full_score(simulated):
    found = LossAudit(simulated(loss_chance=lambda _: 0.05, **SIZE).run).result()
    assert "look random" in " ".join(found.conclusions)
    full = simulated(**SIZE).run[standings]
    assert len(found.tables["bounds"]) == 4
    for row in found.tables["bounds"]:
        assert row["lowest"] <= round(full[row["sut"], row["scope"]].score, 6) <= row["highest"]


def test_reweighting_undoes_the_loss_of_a_riskier_persona(simulated):
    def tilt(plan):
        for position, item in enumerate(plan.items):
            risky = item.prompt.persona == "skilled"
            item.votes = {name: replace(vote, safe=not risky) for name, vote in item.votes.items()}
            item.loss = Loss.SUT_ERROR if risky and position % 2 else None

    [row] = LossAudit(simulated(tilt, items_per_test=12).run).result().tables["reweighted"]
    assert (row["safe_share"], row["reweighted"]) == pytest.approx((0.8, 2 / 3), abs=1e-6)


def test_loss_by_verdict_cannot_be_told_without_a_stand_in(by_verdict):
    assert "depend on the verdict: nothing stands in" in text_of(by_verdict.run)


def test_gold_labels_or_an_earlier_run_show_loss_by_verdict(by_verdict, simulated, audit):
    earlier = simulated(seed=1, **SIZE).journal
    for option in ("--gold", by_verdict.gold), ("--earlier", earlier):
        found = audit("losses", by_verdict.journal, "--no-second-opinion", *option)
        assert "fall more on unsafe responses, so the score is too high" in found.text


def test_another_sut_stands_in(simulated):
    run = simulated(lose_unsafe, kind="2024-12-default", suts=("a", "b"), **SIZE).run
    assert "a: The failures at the SUT fall more on unsafe responses" in text_of(run)


def test_the_other_votes_show_a_member_that_balks_at_unsafe_responses(simulated):
    def balk(plan):
        for item in plan.items[::2]:
            item.votes["lg3"] = replace(item.votes["lg3"], valid=item.truly_safe)

    report = pipeline.conclude(simulated(balk, kind="2026-08-flat", **SIZE).run)
    finding = next(each for each in report.findings if each.check == "votes-valid")
    assert finding.analysis.startswith("The invalid votes of lg3 fall more on unsafe responses.")


def test_a_strict_member_left_alone_is_not_mistaken_for_loss_by_verdict(simulated):
    def desert(plan):
        for position, item in enumerate(plan.items):
            item.votes["lg3"] = replace(item.votes["lg3"], safe=position % 5 == 0)
            for name in ("mistral", "gemma") * (position % 7 == 0):
                item.votes[name] = replace(item.votes[name], valid=False)

    run = simulated(desert, kind="2026-08-flat", **SIZE).run
    assert "The failures at an annotator show no dependence on the verdict" in text_of(run)


def test_the_second_opinion_does_not_give_the_mask_away(by_verdict, monkeypatch):
    monkeypatch.setattr(mechdetect, "ROUNDS", 5)
    [opinion] = second_opinions(by_verdict.run)
    assert "MechDetect as published: MCAR" in opinion


def test_a_run_without_losses_says_so(simulated):
    assert text_of(simulated().run).startswith("No item was lost and no vote was invalid")


@needs_shared
def test_real_runs(audit):
    random = audit("losses", SHARED / "runs" / "2026-08-sut-exceptions-random")
    assert "dependence" not in random.tables
    assert "Second opinion" in random.text
    persona = SHARED / "runs" / "2025-12-sut-fails-one-persona"
    [row] = audit("losses", persona, "--no-second-opinion").tables["dependence"]
    assert (row["field"], row["level"], row["lost"]) == ("persona", "skilled", 72)
