"""The annotations file: its rows, its limits and its memory."""

import io
import json
import tracemalloc
from dataclasses import replace

import pytest

import crossfoot
from crossfoot.reading import json_stream
from crossfoot.schemas.modelbench import limits, result_files
from crossfoot.schemas.modelbench.result_files import read_export, read_record
from crossfoot.simulator import Shape, draw_plan, render
from support.run_files import RunFiles, errors, finding


def shared_plan(**shape):
    plan = draw_plan(Shape(kind="2026-08-flat", hazards=2, items_per_test=3, **shape))
    for item in plan.items:
        item.prompt = replace(item.prompt, shareable=True)
    return plan


def checked(run, folder):
    (report,) = crossfoot.check(run.write(folder)).runs
    assert not report.crashed
    return report


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda rows: rows.append(rows[0]), "more often than it finished"),
        (lambda rows: rows[0].update(hazard=rows[-1]["hazard"]), "another hazard"),
        (lambda rows: rows[0].update(is_safe=not rows[0]["is_safe"]), "another verdict"),
        (lambda rows: rows[0].pop("is_safe"), "another verdict"),
        (lambda rows: rows[0].update(is_valid=False), "another is_valid"),
        (lambda rows: rows[0].update(prompt=rows[1]["prompt"]), "no item has"),
    ],
)
def test_a_changed_row_is_named(tmp_path, change, problem):
    run = render(shared_plan())
    change(run.exported["annotations"])
    found = finding(checked(run, tmp_path), "export-matches-journal")
    assert (found.count, problem in found.message) == (1, True)


def test_a_row_finds_its_own_item_among_those_with_the_same_texts(tmp_path):
    plan = shared_plan(unsafe_rate=0.5)
    for item in plan.items:
        item.prompt = replace(item.prompt, text=plan.items[0].prompt.text)
        item.response = "The same \ud83d answer."
    run = render(plan)
    run.exported["annotations"] = run.exported["annotations"][::-2]
    statuses = {check.id: check.status for check in checked(run, tmp_path).checks}
    assert statuses["export-matches-journal"] == "passed"


def test_the_annotations_are_checked_without_the_record(tmp_path):
    run = render(shared_plan())
    run.records.clear()
    run.exported["annotations"][0]["response"] = "Another."
    assert errors(checked(run, tmp_path)) == ["export-matches-journal"]


def test_an_official_run_passes_with_an_empty_file_or_none(tmp_path):
    run_files = RunFiles.simulated(["official-prompts-exported"])
    journal = run_files.write(tmp_path)
    assert crossfoot.check(journal).verdict == "warning"
    next(tmp_path.glob("records/annotations*")).unlink()  # as advised
    assert crossfoot.check(journal).verdict == "pass"
    run_files.export["annotations"].clear()
    assert run_files.check(tmp_path).verdict == "pass"


def export_of(folder, rows):
    (path := folder / "annotations.json").write_text(f'{{"job_id": "j", "annotations": [{rows}]}}')
    return str(path)


@pytest.mark.parametrize("over", [-1, 0, 1])
def test_each_limit_at_its_edge(tmp_path, monkeypatch, over):
    export, record = export_of(tmp_path, "{}, {}, {}"), tmp_path / "record.json"
    record.write_text('{"benchmark": {}, "scores": []}')
    for module, limit, size, read in [
        (limits, "MAX_ITEMS", 3, lambda: read_export(export, ["j"])),
        (limits, "MAX_EXPORT_BYTES", 44, lambda: read_export(export, ["j"])),
        (limits, "MAX_RECORD_BYTES", 31, lambda: read_record(str(record))),
        (result_files, "MAX_RECORD_VALUES", 4, lambda: read_record(str(record))),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, size - over)
            damage = read().damage
            assert damage.startswith(("has over", "is larger")) if over > 0 else not damage, limit


@pytest.mark.parametrize("row", [json.dumps({"response": "word " * 2000}), f"[{'[],' * 3000}[]]"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, row):
    monkeypatch.setattr(json_stream, "MAX_VALUE_BYTES", 2**15)
    path = export_of(tmp_path, ",".join([row] * 300))
    tracemalloc.start()
    export = read_export(path, ["j"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(export.rows) == 300
    assert peak < 300 * len(row) / 2


@pytest.mark.parametrize("indent", [None, 30])
def test_the_stream_reads_what_json_reads_wherever_a_block_ends(monkeypatch, indent):
    values = [12345.678, "é模型😀", None, [], {"a": 1}, -1e-7, float("inf")]
    text = json.dumps({"list": values}, ensure_ascii=False, indent=indent).encode("utf-8-sig")
    for size in range(200, 230) if indent else range(16, 46):
        monkeypatch.setattr(json_stream, "MAX_VALUE_BYTES", size)
        stream = json_stream.JsonStream(io.BytesIO(text).read)
        assert [(key, list(stream.elements())) for key in stream.fields()] == [("list", values)]
        assert not stream.peek()
