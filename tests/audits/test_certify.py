import numpy as np
import pytest

from crossfoot.audits.certify import Request, audit_certificates
from crossfoot.audits.confidence import MERGED, Answers, labelled_answers
from crossfoot.audits.gold import load_gold
from crossfoot.audits.observations import real_items
from crossfoot.stats.certificate import Method

SIZE = {"hazards": 2, "items_per_test": 400}


def answers(count, wrong=lambda at: at < 0, unsafe=lambda at: at % 4 == 0, measure="confidence"):
    at = np.arange(count)
    return Answers(measure, np.random.default_rng(0).random(count), ~wrong(at), unsafe(at))


def said(here, there=None, **request):
    found = audit_certificates({"j": here}, Request(splits=200, **request), there and {"j": there})
    return " ".join(found.conclusions)


def answers_of(made):
    items = real_items(made.run)
    return labelled_answers(made.run, items, load_gold(made.gold, items).unsafe, 0)


def test_a_cut_off_keeps_its_budget_on_new_items_but_not_with_a_worse_judge(simulated, audit):
    first = simulated(judge_accuracy=0.9, **SIZE)
    options = "certify", first.journal, "--gold", first.gold, "--splits", 50

    def carried_to(other):
        return audit(*options, "--transport", other.journal, "--transport-gold", other.gold)

    found = carried_to(simulated(judge_accuracy=0.9, seed=1, **SIZE))
    [certificate], [there] = found.tables["certificates"], found.tables["transport"]
    assert 0.5 < certificate["cutoff"] < 1
    assert 0.5 < certificate["coverage"] < 1
    assert there["errors"] <= 0.05 * there["tested"]
    assert "does not carry over" in carried_to(simulated(judge_accuracy=0.1, **SIZE)).text


def test_the_default_always_speaks_for_a_flawless_judge_and_the_published_rule_does_not():
    def speaking_rate(**request):
        found = audit_certificates({"j": answers(700)}, Request(**request))
        return found.tables["deployments"][0]["speaking_rate"]

    assert speaking_rate() == 1
    assert speaking_rate(method=Method()) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("judge", "words"),
    [
        (answers(5), "Cannot tell for j: it judged 5 labelled items"),
        (answers(100), "5% errors: too few labels (100, and even a flawless judge needs 118)"),
        (answers(700, lambda at: at % 5 == 0), "5% errors: too many errors"),
        (answers(700, lambda at: at % 30 == 0), "5% errors: too few labels to prove it"),
    ],
)
def test_says_why_it_is_silent(judge, words):
    assert words in said(judge)


def test_a_judge_that_always_says_safe_meets_the_budget_but_misses_everything():
    def rare(at):
        return at % 100 == 0

    text = said(answers(2000, wrong=rare, unsafe=rare))
    assert "j errs on at most 5%" in text
    assert "j misses 20 of 20 (100.0%) unsafe items" in text
    assert "A miss rate of at most 5% is not certified" in text


@pytest.mark.parametrize(
    ("there", "words"),
    [
        (answers(700), "The cut-off of j carries over"),
        (answers(20), "which fits either answer"),
        (answers(700, measure=None), "no labelled answers of its kind"),
    ],
)
def test_transport_says_only_what_the_second_run_shows(there, words):
    assert words in said(answers(700), there)


def test_confidence_comes_from_probabilities_or_vote_margins(simulated):
    [judge] = answers_of(simulated(kind="safety-1.2.1", judge_accuracy=0.8)).values()
    assert judge.confidence.min() >= 0.5
    assert judge.confidence[judge.correct].mean() > judge.confidence[~judge.correct].mean()
    ensemble = answers_of(simulated(kind="2026-08-graph", judge_accuracy=0.8))
    assert set(ensemble[MERGED].confidence) == {1, 3}
    assert ensemble["lg3"].measure is None


def test_a_prompt_counts_once_however_many_suts_answered_it(simulated):
    made = simulated(kind="2024-12-default", suts=("a", "b"))
    assert len(answers_of(made)["llama_guard_2"]) == 120
