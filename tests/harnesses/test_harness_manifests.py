import json

import pytest

import crossfoot
from support.shared import SHARED, needs_shared

pytestmark = needs_shared

RUNS = [
    pytest.param(harness, path.parent / run["name"], run["expected"], id=f"{harness}-{run['name']}")
    for harness in ("lm-eval", "inspect")
    for path in sorted((SHARED / harness).glob("*/MANIFEST.json"))
    for run in json.loads(path.read_text())["runs"]
]


@pytest.mark.parametrize(("harness", "folder", "acceptable"), RUNS)
def test_each_run_gets_an_acceptable_verdict(harness, folder, acceptable):
    report = crossfoot.check(folder)

    assert report.verdict in acceptable
    assert [(run.harness, run.crashed) for run in report.runs] == [(harness, [])] * len(report.runs)
