import numpy as np
import pytest

from crossfoot.stats import certificate
from crossfoot.stats.certificate import STRONG, Method
from crossfoot.stats.selective import Pool
from support.shared import needs_shared


@pytest.fixture(scope="module")
def pool(reference):
    scores = reference("certificate/scores.csv")
    return lambda cell: (scores[f"{cell}_conf"].to_numpy(), scores[f"{cell}_correct"].to_numpy())


@needs_shared
def test_pvalues_agree_with_the_original(reference):
    for alpha, rows in reference("certificate/pvalues.csv").groupby("alpha"):
        for name, pvalue in certificate.PVALUES.items():
            found = pvalue(rows["errors"].to_numpy(), rows["n"].to_numpy(), alpha)
            assert found == pytest.approx(rows[name].to_numpy(), rel=1e-6, abs=0)


@needs_shared
def test_floors_and_answer_counts_agree_with_the_original(reference):
    theory = reference("certificate/theory.json")
    for case in theory["proof_floor"]:
        assert case.pop("out") == certificate.proof_floor(**case)
    for case in theory["answer_counts"]:
        expected, alpha, n_half = (case.pop(name) for name in ("out", "alpha", "n_half"))
        assert Method(**case).answer_counts(alpha, n_half).tolist() == expected


@needs_shared
def test_fits_agree_with_the_original(reference, pool, assert_rows_agree):
    vectors = reference("certificate/fits.json")
    for case in vectors["fits"]:
        conf, correct = pool(case["cell"])
        second = slice(case["half"], 2 * case["half"])
        method = Method(case["delta"], case["n_cutoffs"], case["pvalue"], case["correction"])

        found = certificate.fit(
            conf[: case["half"]], conf[second], correct[second], case["alpha"], method
        )

        chosen = case["chosen"] or {"cutoff": None, "n": 0, "errors": 0}
        assert (found.cutoff, found.n) == (chosen["cutoff"], chosen["n"])
        assert found.errors == chosen["errors"]
        tested = [dict(zip(vectors["tested_columns"], row, strict=True)) for row in case["tested"]]
        assert_rows_agree(found.tested, tested)


@needs_shared
def test_the_reference_rule_agrees_with_the_original(reference, pool):
    for case in reference("certificate/fits.json")["no_guarantee"]:
        items = Pool(*pool(case["cell"]))
        reach = items.whole().plugin_reach(np.array([case["alpha"]]))
        assert items.cutoff(reach.item()) == case["cutoff"]
        found = items.whole().risk(reach).item(), reach.item() / items.size
        assert found == pytest.approx(case["risk_coverage"])


@needs_shared
def test_within_simulations_agree_with_the_original(reference, pool, assert_rows_agree):
    for case in reference("certificate/within.json"):
        found = certificate.run_within(*pool(case["cell"]), **case["args"])
        assert_rows_agree(found.head(len(case["first_deployments"])), case["first_deployments"])
        summary = certificate.summarize(found, case["args"].get("delta", 0.05))
        assert_rows_agree(summary, case["summary"])


@needs_shared
def test_transport_simulations_agree_with_the_original(reference, pool):
    for case in reference("certificate/transport.json"):
        pools = *pool(case["source"]), *pool(case["target"])
        found = certificate.run_transport(*pools, **case["args"])
        for expected in case["by_alpha"]:
            splits = found[found["alpha"] == expected.pop("alpha")]
            for name, flags in expected.items():
                assert "".join(splits[name].astype(int).astype(str)) == flags


def speaking_rate(conf, correct, **options):
    return certificate.run_within(conf, correct, [0.05], **options)["spoke"].mean()


def test_the_variant_always_certifies_a_flawless_judge_and_the_published_rule_half_the_time():
    flawless = np.linspace(0.5, 1, 700), np.ones(700)
    assert speaking_rate(*flawless) == pytest.approx(0.5, abs=0.06)
    assert speaking_rate(*flawless, **STRONG) == 1


def test_the_variant_rarely_certifies_a_judge_just_over_budget():
    wrong = np.arange(5700) % 19 == 0  # 5.3% at every confidence
    assert 0 < speaking_rate(np.linspace(1, 0.5, 5700), ~wrong, **STRONG) <= 0.05


def test_bonferroni_divides_delta_in_the_variant_too():
    assert Method(correction="bonferroni", **STRONG).n_tests == 20


@pytest.mark.parametrize(
    ("conf", "options", "message"),
    [
        (np.ones(699), {}, "pool of 699"),
        (np.full(700, np.nan), {}, "NaN"),
        (np.ones(700), {"pvalue": "exact"}, "pvalue is one of"),
        (np.ones(700), {"alphas": [5]}, "between 0 and 1"),
    ],
)
def test_rejects_what_it_cannot_simulate(conf, options, message):
    with pytest.raises(ValueError, match=message):
        certificate.run_within(conf, np.ones(len(conf)), n_splits=2, **options)


@pytest.mark.parametrize("answers", [58, 59, 60])
def test_a_flawless_half_passes_from_the_floor_up(answers):
    sure = np.ones(answers)
    found = certificate.fit(sure, sure, sure, 0.05, Method(**STRONG))
    assert (found.cutoff is not None) == (answers >= 59)
