from random import Random

import pytest

from crossfoot import pipeline
from crossfoot.audits import automatic, losses
from crossfoot.audits.rules import audit_rules
from crossfoot.simulator import KINDS

ODD_VALUES = [None, "", "x", -1, 1e308, float("inf"), float("nan"), True, [], {}]


def test_the_checks_that_it_explains_exist(simulated):
    named = {*automatic.LOST_ITEMS, *automatic.INVALID_VOTES, *automatic.STEP_OF_CHECK}
    assert named <= set(simulated().run.catalogue.checks)


@pytest.mark.parametrize("kind", list(KINDS)[::2])
def test_no_audit_raises_on_a_damaged_run(simulated, kind):
    dice = Random(kind)

    def damage(files):
        for entry in dice.sample(files.entries, 40) + files.entries[-15:]:
            inner = dice.choice([entry, *(v for v in entry.values() if type(v) is dict and v)])
            inner[dice.choice(list(inner))] = dice.choice(ODD_VALUES)
        files.entries[:] = [e for e in files.entries for _ in range(dice.choice([0, 2] + [1] * 30))]

    shape = {"kind": kind, "hazards": 4, "invalid_rate": 0.1, "loss_chance": lambda _: 0.2}
    run = simulated(edited=damage, **shape).run
    assert losses.LossAudit(run).result().conclusions
    assert audit_rules(run).conclusions
    assert "Crossfoot failed" not in str(pipeline.conclude(run).audits)


def test_a_failing_audit_is_reported_and_leaves_the_findings(simulated, monkeypatch):
    def fail(run):
        raise KeyError("some journal text")

    run = simulated(loss_chance=lambda _: 0.2).run
    monkeypatch.setattr(losses, "LossAudit", fail)
    report = pipeline.conclude(run)
    assert report.verdict == "error"
    assert report.audits[0].conclusions == [
        "Cannot tell: Crossfoot failed in this audit (KeyError)."
    ]
