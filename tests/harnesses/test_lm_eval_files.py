import gzip
import hashlib
import json
from pathlib import Path

import pytest
import zstandard

import crossfoot
from crossfoot.catalogue import HARNESSES
from crossfoot.schemas.evals import scan as limits
from crossfoot.schemas.lm_eval import reader, samples as rows
from support.lm_eval_runs import SECRET, TIME, LmEvalRun, choices

LATER = "2026-09-02T02-00-00.000001"


@pytest.fixture
def results(tmp_path):
    return LmEvalRun.of(a=choices(), a_b=choices(5)).write(tmp_path)


@pytest.fixture
def samples(results):
    return results.with_name(f"samples_a_{TIME}.jsonl")


def indented(text):
    return "".join(
        json.dumps(json.loads(each), indent=2) + "\n" for each in text.splitlines()
    ).encode()


@pytest.mark.parametrize(
    ("ending", "saved"),
    [
        (".jsonl.zst", zstandard.compress),
        (".jsonl.gz", gzip.compress),
        (".jsonl", lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n")),
        (".jsonl", indented),
        (".json", lambda text: b"[" + b",".join(text.splitlines()) + b"]"),
    ],
)
def test_samples_are_read_however_they_are_saved(check, samples, ending, saved):
    content = saved(samples.read_bytes())
    samples.unlink()
    samples.with_suffix(ending).write_bytes(content)

    report = check(samples.parent)

    assert report.findings == []
    assert hashlib.sha256(content).hexdigest() in [each.sha256 for each in report.files]


def test_samples_inside_the_results_are_checked(found):
    run = LmEvalRun.of(a=choices())
    run.results["samples"], run.samples = run.samples, {}
    assert found(run) == {}

    run.results["samples"]["a"][0]["acc"] = 1.0
    assert found(run) == {"values-follow": "error"}


def test_a_samples_file_stands_for_its_run(check, results, samples):
    assert check(samples).journal == str(results)


def test_runs_in_one_folder_are_paired_by_time(results):
    LmEvalRun.of(a=choices(3)).write(results.parent, LATER)

    runs = crossfoot.check(results.parent).runs

    assert [(run.verdict, len(run.files)) for run in runs] == [("pass", 3), ("pass", 2)]


def test_results_with_a_name_of_the_users_own_are_paired_by_time(results):
    later = LmEvalRun.of(a=choices(3), b=choices(3)).write(results.parent, LATER)
    for each in results, later:
        each.rename(each.with_name(each.name.replace("results", "mine")))

    runs = crossfoot.check(results.parent).runs

    assert [(run.verdict, len(run.files)) for run in runs] == [("pass", 3), ("pass", 3)]


def test_renamed_files_are_paired_if_the_folder_has_one_run(check, results, samples):
    samples.rename(samples.with_name("mine_a.jsonl"))
    results.rename(results.with_name("final.json"))

    report = check(results.parent)

    assert (report.findings, len(report.files)) == ([], 3)


def test_another_runs_samples_are_not_taken_and_are_reported_once(results):
    results.rename(results.with_name(f"results_{LATER}.json"))

    runs = crossfoot.check(results.parent).runs

    assert [(run.harness, run.findings[0].check) for run in runs] == [
        ("lm-eval", "samples-logged"),
        ("lm-eval", "journal-readable"),
    ]


@pytest.mark.parametrize("size", [0, 3, 400])
def test_results_that_are_cut_off_are_an_error_of_this_harness(check, results, size):
    results.write_bytes(results.read_bytes()[:size])

    report = check(results.parent)

    assert (report.harness, report.findings[0].check) == ("lm-eval", "journal-readable")


def test_another_tools_results_are_passed_over(check, results):
    other = {"config_general": {}, "results": {"a|0": {"acc_stderr": 0}}, "versions": {}}
    results.with_name(f"results_{LATER}.json").write_text(json.dumps(other))

    assert check(results.parent).journal == str(results)


def test_results_from_before_0_4_name_their_model_and_score(check, tmp_path):
    config = {"model": "hf", "model_args": f"pretrained=https://me:{SECRET}@host/model"}
    old = {
        "results": {"a": {"acc": 0.5, "acc_stderr": 0.1}},
        "versions": {"a": 0},
        "config": config,
    }
    (tmp_path / "old.json").write_text(json.dumps(old))

    (attempt,) = check(tmp_path).attempts

    assert (attempt.sut, attempt.score, attempt.verdict) == ("https://host/model", 0.5, "warning")


@pytest.mark.parametrize(
    ("module", "name", "size"),
    [
        (reader, "MAX_TASKS", 3),
        (reader, "MAX_FIGURES", 10),
        (rows, "MAX_METRIC_SETS", 1),
        (limits, "MAX_ITEMS", 13),
        (limits, "MAX_VALUES", 13),
    ],
)
def test_a_run_beyond_a_limit_is_refused(found, results, monkeypatch, module, name, size):
    monkeypatch.setattr(module, name, size)
    assert found(results) == {}
    monkeypatch.setattr(module, name, size - 1)
    assert found(results) == {"journal-readable": "error"}


def test_a_probe_waits_for_every_samples_file_to_be_whole(check, results, samples):
    def probe():
        return HARNESSES["lm-eval"].probe(str(results), [])

    assert probe()[:2] == (True, False)
    samples.write_bytes(b"".join(samples.read_bytes().splitlines(keepends=True)[:-1]))
    assert probe().awaits_files
    assert probe().files == [each.path for each in check(results).files]
    samples.unlink()
    assert probe().awaits_files
    assert list(map(Path, probe().folders)) == [results.parent]
