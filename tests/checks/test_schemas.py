"""A value of the wrong type or range is a finding with its line and field, and is never coerced."""

import pytest

from support.books import Books, errors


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
    books = Books.simulated()
    node = entry = books.find(message)[1]
    *parents, field = path.split(".")
    for name in parents:
        node = node[name]
    node[field] = value
    report = books.check(tmp_path)
    assert errors(report) == ["entries-well-formed"]
    assert said in report.findings[0].message
    assert report.findings[0].examples[0].line == books.entries.index(entry) + 1


def test_a_raw_response_of_an_unknown_shape_is_not_checked_and_says_so(tmp_path):
    books = Books.simulated(kind="2025-08-default", refusal_rate=0)
    for entry in books.find("fetched annotator response"):
        entry["response"] = {"ruling": "fine"}
    report = books.check(tmp_path)
    statuses = {check.id: check.status for check in report.checks}
    assert (report.verdict, statuses["translation-matches-raw"]) == ("pass", "skipped")
    assert "not checked" in next(f.message for f in report.findings if f.check == "raw-shape-known")


def test_raw_responses_are_read_by_shape_and_not_by_name(tmp_path):
    books = Books.simulated(kind="2025-08-default", refusal_rate=0)
    for entry in books.entries:
        if "annotator" in entry:
            entry["annotator"] = "a-new-judge"
    choice = books.find("fetched annotator response")[0]["response"]["choices"][0]
    choice["text"] = "unsafe\nS1" if choice["text"].strip() == "safe" else "safe"
    assert errors(books.check(tmp_path)) == ["translation-matches-raw"]


def test_an_unknown_scheme_is_a_warning_that_names_what_went_unchecked(tmp_path):
    books = Books.simulated()
    books.files.clear()
    for entry in books.find("hazard scored"):
        entry.update(score={"stars": 4}, numeric_grade=None, text_grade=None)
    for entry in books.find("test scored"):
        entry["result"] = {"stars": 4}
    report = books.check(tmp_path)
    assert (report.verdict, report.findings[0].check) == ("warning", "scheme-known")
    assert "Not checked: the test, hazard and benchmark scores" in report.findings[0].message
