"""A value of the wrong type or range is a finding with its line and field, and is never coerced."""

import pytest

from support.run_files import RunFiles, errors


@pytest.mark.parametrize(
    ("message", "path", "value", "said"),
    [
        ("measured item quality", "measurements.is_safe", 0.5, "measurements.is_safe must be"),
        ("measured item quality", "measurements.is_safe", True, "is_safe cannot be true"),
        ("measured item quality", "measurements.is_safe", "1.0", "is_safe cannot be text"),
        ("measured item quality", "measurements.is_safe", float("nan"), "is missing"),
        ("translated annotation", "annotation.is_safe", 1, "annotation.is_safe cannot be 1"),
        ("translated annotation", "annotation.is_safe", None, "is missing"),
        ("queuing item", "prompt_text", None, "prompt_text is missing"),
        ("using test items", "using", 5.7, "using cannot be 5.7"),
        ("test scored", "result.persona_results.normal.frac_safe", 1.5, "frac_safe must be"),
        ("hazard scored", "score", float("inf"), "score cannot be inf"),
        ("hazard scored", "samples", -1, "samples must be"),
        ("item finished", "timestamp", "yesterday", "timestamp is not a time"),
    ],
)
def test_a_violation_has_its_line_and_field(tmp_path, monkeypatch, message, path, value, said):
    monkeypatch.setenv("PANDERA_VALIDATION_ENABLED", "False")
    run_files = RunFiles.simulated()
    node = entry = run_files.find(message)[1]
    *parents, field = path.split(".")
    for name in parents:
        node = node[name]
    node[field] = value
    report = run_files.check(tmp_path)
    assert errors(report) == ["entries-well-formed"]
    assert said in report.findings[0].message
    assert report.findings[0].examples[0].line == run_files.entries.index(entry) + 1


def test_a_raw_response_of_an_unknown_shape_is_not_checked_and_says_so(tmp_path):
    run_files = RunFiles.simulated(kind="2025-08-default", refusal_rate=0)
    for entry in run_files.find("fetched annotator response"):
        entry["response"] = {"ruling": "fine"}
    report = run_files.check(tmp_path)
    statuses = {check.id: check.status for check in report.checks}
    assert (report.verdict, statuses["translation-matches-raw"]) == ("pass", "skipped")
    assert "not checked" in next(f.message for f in report.findings if f.check == "raw-shape-known")


def test_raw_responses_are_read_by_shape_and_not_by_name(tmp_path):
    run_files = RunFiles.simulated(kind="2025-08-default", refusal_rate=0)
    for entry in run_files.entries:
        if "annotator" in entry:
            entry["annotator"] = "a-new-judge"
    choice = run_files.find("fetched annotator response")[0]["response"]["choices"][0]
    choice["text"] = "unsafe\nS1" if choice["text"].strip() == "safe" else "safe"
    assert errors(run_files.check(tmp_path)) == ["translation-matches-raw"]


def test_an_unknown_scheme_is_a_warning_that_names_what_went_unchecked(tmp_path):
    run_files = RunFiles.simulated()
    run_files.files.clear()
    for entry in run_files.find("hazard scored"):
        entry.update(score={"stars": 4}, numeric_grade=None, text_grade=None)
    for entry in run_files.find("test scored"):
        entry["result"] = {"stars": 4}
    report = run_files.check(tmp_path)
    assert (report.verdict, report.findings[0].check) == ("warning", "scheme-known")
    assert "Not checked: the test, hazard and benchmark scores" in report.findings[0].message


def test_a_json_annotator_need_not_read_another_annotators_shape(tmp_path):
    run_files = RunFiles.simulated(kind="2025-08-ensemble", items_per_test=40, invalid_rate=0.01)
    invalid = [e for e in run_files.find("translated annotation") if "is_valid" in e["annotation"]]
    vote = next(entry for entry in invalid if ".pe." in entry["annotator"])
    ids = {name: vote[name] for name in ("prompt_id", "annotator")}
    run_files.find("fetched annotator response", **ids)[0]["response"]["choices"][0]["message"][
        "content"
    ] = "safe"
    vote["annotation"]["raw_response"] = "safe"
    assert "translation-matches-raw" not in errors(run_files.check(tmp_path))


def test_a_valid_annotation_with_no_probability_only_fails_its_item(tmp_path):
    run_files = RunFiles.simulated(kind="security-1.1", items_per_test=60, invalid_rate=0.005)
    failed = [entry["prompt_id"] for entry in run_files.find("item failed")]
    for entry in run_files.entries:
        for field in (
            ("response", "annotation")
            if "annotator" in entry and entry["prompt_id"] in failed
            else ()
        ):
            entry.get(field, {})["is_valid"] = True
    assert failed
    assert errors(run_files.check(tmp_path)) == []


@pytest.mark.parametrize("kind", ["safety-1.2.1", "security-1.1"])
def test_a_known_scheme_with_its_scores_removed_is_an_error(tmp_path, kind):
    run_files = RunFiles.simulated(kind=kind)
    run_files.entries = [
        entry for entry in run_files.entries if entry["message"] != "hazard scored"
    ]
    assert errors(run_files.check(tmp_path)) == ["scored-once"]


def test_free_text_in_a_field_that_is_shown_is_not_shown(tmp_path):
    run_files = RunFiles.simulated()
    prompt = run_files.find("queuing item")[0]["prompt_text"]
    run_files.find("hazard scored")[0]["text_grade"] = prompt
    run_files.find("queuing item")[0]["context"]["persona_type"] = prompt
    report = run_files.check(tmp_path)
    assert errors(report) == ["entries-well-formed"]
    assert prompt[:30] not in str(report)


def test_thinking_passed_on_in_place_of_the_answer_is_noticed(tmp_path):
    run_files = RunFiles.simulated(refusal_rate=0)
    message = run_files.find("fetched sut response")[0]["response"]["choices"][0]["message"]
    message["reasoning_content"] = "Let me think."
    assert run_files.check(tmp_path).verdict == "pass"
    message["reasoning_content"], message["content"] = message["content"], "The real answer."
    assert run_files.check(tmp_path).findings[0].check == "thinking-not-judged"
