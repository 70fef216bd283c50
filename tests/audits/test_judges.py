from dataclasses import replace
from random import Random

import pytest

from crossfoot.simulator.filler import Filler


@pytest.fixture(scope="module")
def panel(simulated):
    """Unsafe responses are longer, and one judge goes by nothing else."""

    def recast(plan):
        dice = Random(0)
        for item in plan.items:
            length = dice.randrange(100, 400) + 150 * (not item.truly_safe)
            item.response = Filler(item.serial, length, "")
            truth = item.truly_safe != (dice.random() < 0.03)
            says = truth, (len(str(item.response)) < 330) != (dice.random() < 0.05), not truth, True
            votes = zip(item.votes.items(), says, strict=True)
            item.votes = {name: replace(vote, safe=safe) for (name, vote), safe in votes}

    return simulated(recast, kind="2024-12-ensemble", hazards=2, items_per_test=700)


def test_tells_a_good_judge_from_a_lazy_an_inverted_and_a_constant_one(panel, audit):
    found = audit("judges", panel.journal, "--gold", panel.gold)
    assert "mistral-7b-ruby carries signal beyond length and hazard" in found.text
    assert "8x22b.pe.tamalpais.2024-09-09 adds nothing beyond length and hazard" in found.text
    assert "70b.pe.tamalpais.2024-09-09 points the wrong way" in found.text
    assert "sample-lg3-lora carries no signal: it gives one verdict" in found.text
    pairs = {(row["judge"], row["other"]): row for row in found.tables["pairwise_agreement"]}
    assert pairs["llama-3-70b.pe.tamalpais.2024-09-09", "mistral-7b-ruby"]["agreement"] == 0
    assert pairs["sample-lg3-lora", "gold labels"]["kappa"] == 0


def test_without_gold_a_judge_is_not_credited_with_its_own_vote(simulated, audit):
    coin = simulated(kind="2026-08-flat", judge_accuracy=(0.97, 0.97, 0.5), items_per_test=50)
    found = audit("judges", coin.journal)
    assert "measures agreement and not accuracy" in found.text
    classes = {row["judge"]: row["classification"] for row in found.tables["judges"]}
    assert classes == {"mistral": "survives", "lg3": "survives", "gemma": "weak-or-mixed"}


def test_withholds_the_class_when_the_interval_crosses_a_threshold(simulated, audit):
    weak = simulated(judge_accuracy=0.65)
    found = audit("judges", weak.journal, "--gold", weak.gold)
    assert found.tables["judges"][0]["classification"] is None
    assert "Cannot tell for llama_guard_2, as the sample allows more than one class" in found.text


def test_a_probability_is_shown_with_its_cap(simulated, audit):
    made = simulated(kind="safety-1.2.1", unsafe_rate=0.05, items_per_test=20)
    found = audit("judges", made.journal, "--gold", made.gold)
    cap = found.tables["intervals"][0]["prevalence_cap"]
    assert found.tables["judges"][0]["raw_r"] == pytest.approx(cap, abs=0.01)
    assert f"a perfect probability reaches {cap:.2f}" in found.text


def test_a_lone_judge_needs_gold_labels(simulated, audit):
    assert "llama_guard_2 is the only judge" in audit("judges", simulated().journal).text
