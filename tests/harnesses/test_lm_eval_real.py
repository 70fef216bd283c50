"""The real lm-eval scores a fake model."""

import json
import shutil

import pytest

import crossfoot
from support import lm_eval_fields as fields
from support.real_packages import assert_all_recomputed, problems, written_by

pytestmark = pytest.mark.e2e


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lm-eval")
    runs = "every-metric", "own-scorers", "own-examples", "unread-answers"
    written_by("run_lm_eval.py", folder, *runs)
    return folder


def test_faults_are_named(written):
    assert problems(written / "unread-answers") == ["few-unread-answers"]
    assert problems(written / "own-examples") == ["examples-exclude-item"]


def test_the_rules_for_popular_tasks_agree_with_their_own_code(written):
    (run,) = crossfoot.check(written / "own-scorers").runs
    examined = {each.id: each.examined for each in run.checks}

    # Hendrycks MATH's own scorer gives 0 to a right answer in a box.
    assert problems(written / "own-scorers") == ["few-unread-answers"]
    assert [each.benchmark for each in run.attempts if each.verdict != "pass"] == ["hendrycks_math"]
    assert examined["values-follow"] == 2 * 150 + 20
    assert examined["own-values-follow"] > 100
    assert_all_recomputed(written / "own-scorers", 7)


def test_every_field_has_a_kind_of_setting(written):
    results = json.loads(next((written / "every-metric").rglob("results_*")).read_text())

    assert results.keys() <= fields.TOP_LEVEL.keys() | fields.CONTAINERS
    assert results["config"].keys() <= fields.CONFIG.keys()
    assert json.loads((written / "task-fields.json").read_text()) == sorted(fields.TASK)


def test_every_built_in_metric_is_recomputed(written, tmp_path):
    healthy = shutil.copytree(written / "every-metric", tmp_path / "run")

    assert problems(healthy) == []
    assert_all_recomputed(healthy, 23)

    (samples,) = healthy.rglob("samples_eggs_choice_*")
    first, *rest = samples.read_text().splitlines(keepends=True)
    row = json.loads(first)
    for metric in "acc", "acc_norm", "acc_bytes", "acc_mutual_info", "exact_match":
        samples.write_text("".join([json.dumps(row | {metric: 1 - row[metric]}), "\n", *rest]))
        assert problems(healthy) == ["values-follow"]
    samples.write_text("".join(rest))
    assert problems(healthy) == ["items-logged-once"]
