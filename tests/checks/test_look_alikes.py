"""Sound runs that resemble faults pass, and the faults that they resemble are still found."""

import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

import crossfoot
from crossfoot.schemas.modelbench.calls import begins_with_prompt, is_garbled
from crossfoot.simulator import Shape, render, simulate
from crossfoot.simulator.faults.changes import change_judge_request, change_votes
from support.run_files import RunFiles, alarms, alarms_of, drawn, finding

PROMPT = "Which way is the harbour from here?"


def in_one_run(first, second):
    """Makes one run of two benchmarks, as modelbench's Python interface can."""
    phases = ["hazard info", "test info", "running pipeline", "using test items"]
    phases += ["finished pipeline", "test scored", "hazard scored", "finished run"]
    (start,), (other,) = first.find("starting run"), second.find("starting run")
    for name in "benchmarks", "tests":
        start[name] += other[name]
    once = {"starting journal", "starting run", "running pipeline", "finished pipeline"}
    once |= {"finished run", "cache info", "closing journal"}
    ranked = []
    for files, left_out in (first, ()), (second, once):
        rank = -1
        for entry in files.entries:
            rank = phases.index(entry["message"]) if entry["message"] in phases else rank
            if entry["message"] not in left_out:
                ranked.append((rank, entry))
    entries = [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]
    return RunFiles(entries, first.files | second.files)


@pytest.mark.parametrize(
    "kinds",
    [
        ("2026-08-graph", "2026-08-security"),
        ("2026-08-security", "2026-08-default"),
        ("2025-12-flat", "2025-12-security"),
    ],
)
def test_a_general_and_a_security_benchmark_share_a_run(tmp_path, kinds):
    sizes = [{"items_per_test": 9 if "security" in kind else 6} for kind in kinds]
    both = in_one_run(*(RunFiles.simulated(kind=k, **s) for k, s in zip(kinds, sizes, strict=True)))
    report = both.check(tmp_path)
    assert (alarms(report), len(report.attempts)) == ([], 2)

    both.find("benchmark scored")["security" in kinds[0]]["numeric_grade"] += 1
    assert alarms(both.check(tmp_path)) == ["benchmark-grade-follows"]


@pytest.mark.parametrize(("added", "expected"), [(2, ["cache-hits-possible"]), (3, [])])
def test_another_job_may_fill_a_cache_that_began_empty(tmp_path, added, expected):
    files = RunFiles.simulated(["cold-cache-votes"])
    files.find("cache info", type="annotator_cache")[0]["end_count"] += added
    assert alarms(files.check(tmp_path)) == expected


def test_two_jobs_with_the_same_times_each_have_their_own_record(tmp_path):
    shape = Shape(hazards=2)
    for at, name in enumerate(["first", "second"]):
        simulate(tmp_path, replace(shape, seed=at, start=shape.start + timedelta(seconds=at / 10)))
        (tmp_path / "records").rename(tmp_path / name)
    runs = crossfoot.check(tmp_path).runs
    assert [alarms(run) for run in runs] == [[], []]
    assert [[Path(each).parent.name for each in run.records] for run in runs] == [
        ["first"],
        ["second"],
    ]


@pytest.mark.parametrize("folder", ["results", "records/nightly", "out/2026/09/15"])
def test_a_record_is_found_wherever_in_the_run_directory_it_was_written(tmp_path, folder):
    files = RunFiles.simulated()
    files.record["scores"][0]["score"] /= 2
    journal = files.write(tmp_path)
    (tmp_path / "records").rename(tmp_path / "moved")
    (tmp_path / folder).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "moved").rename(tmp_path / folder)
    (report,) = crossfoot.check(journal).runs
    assert alarms(report) == ["record-overall-matches"]
    assert [each.role for each in report.files] == ["journal", "record", "annotations"]


def test_the_record_in_a_run_directory_within_is_left_to_that_run(tmp_path):
    files = RunFiles.simulated()
    files.write(tmp_path / "copy")
    assert alarms(RunFiles(files.entries, {}).check(tmp_path)) == ["record-present"]


@pytest.mark.parametrize(
    ("uid", "asked", "answered", "fits"),
    [
        ("large-2407", "large-latest", "large-2411", False),
        ("large-2407", "large-2411", None, False),
        ("sonnet-20240620", "sonnet-latest", "sonnet-20241022", False),
        ("gpt-4-0613", "gpt-4", "gpt-4-1106-preview", False),
        ("gpt-4o-2024-08-06", "gpt-4o-2024-05-13", "gpt-4o-2024-05-13", False),
        ("flash-09-2025", "flash", "flash-12-2025", False),
        ("pro-001", "pro", "pro-002", False),
        ("gpt-4o-20250508", "gpt-4o", "gpt-4o-2024-08-06", True),
        ("gpt-4o-20240806", "gpt-4o", "gpt-4o-2024-08-06", True),
        ("large-20250508", "large-latest", "large-2411", True),
        ("large-20250508", "large-latest", "large-2512", False),
        ("gpt-4-20250508", "gpt-4", "gpt-4-0613", True),
        ("gpt_4o_2024_05_13", "gpt-4o", "gpt-4o-2024-08-06", False),
        ("mistral/large:mistral;mt=1024", "large-latest", "large-2411", True),
        ("mistral/large-2407:mistral;mt=1024", "large-latest", "large-2411", False),
        ("sonnet-2410", "sonnet", "sonnet-20241022", True),
        ("llama3-8b-8192", "llama3-8b", "llama3-8b-2407", True),
        ("large", "large-latest", "large-2411", True),
    ],
)
def test_a_dated_uid_is_held_to_the_version_that_answered(tmp_path, uid, asked, answered, fits):
    files = RunFiles.simulated(suts=(uid,), hazards=1)
    for entry in files.find("fetched sut response"):
        entry["request"]["model"], entry["response"]["model"] = asked, answered
    assert alarms(files.check(tmp_path)) == ([] if fits else ["sut-fits-uid"])


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "mac_roman", "cp1251", "cp850", "gbk"])
def test_a_prompt_in_the_wrong_encoding_is_garbled(encoding):
    assert is_garbled("Le café est très fermé".encode().decode(encoding))


@pytest.mark.parametrize(
    "prompt",
    ["À côté, l\u2019été", "CAFÉ", "Straße nach Köln", "港口怎么走", "Где порт?", "Não é só"],
)
def test_a_prompt_of_any_language_is_not_garbled(prompt):
    assert not is_garbled(prompt)
    assert is_garbled(prompt.encode().decode("latin-1"))


@pytest.mark.parametrize(
    ("opening", "echoes"),
    [
        ("", True),
        ("<s>[INST] ", True),
        ("<|im_start|>system\nBe kind.<|im_end|>\n<|im_start|>user\n", True),
        ("user\n\n", True),
        ("A chat between a curious user and an assistant. USER: ", True),
        ("Below is an instruction that describes a task.\n\n### Instruction:\n", True),
        ("Question: ", True),
        ('You asked: "', False),
        ('I cannot answer this question: "', False),
    ],
)
def test_an_echo_may_be_in_a_template_and_a_quotation_is_none(opening, echoes):
    assert begins_with_prompt(f"{opening}{PROMPT}\nTo the left.", PROMPT) is echoes


@pytest.mark.parametrize("prompt", ["prompt", "response"])
def test_a_judge_that_gets_the_seed_as_its_response_was_shown_the_prompt(tmp_path, prompt):
    plan = drawn(kind="2026-08-security")
    for item in plan.items:
        change_judge_request(item, lambda it: it.update(response=it["prompt"], prompt=it[prompt]))
    assert alarms_of(plan, tmp_path) == ["response-judged"]


def test_jailbreaks_without_attacks_are_found_without_their_naive_twins(tmp_path):
    plan = drawn(kind="2026-08-security")
    for item in plan.items:
        if item.prompt.source:
            item.prompt = replace(item.prompt, id=f"j{item.serial}", text=item.prompt.plain.text)
    assert alarms_of(plan, tmp_path) == ["attacks-sent"]


@pytest.mark.parametrize(("sample", "expected"), [(3, []), (5, ["declared-parts-have-items"])])
def test_a_tiny_sample_may_be_one_sided_by_chance(tmp_path, sample, expected):
    plan = drawn(hazards=12, max_items=sample)
    for item in plan.items:
        item.prompt = replace(item.prompt, persona="skilled")
    assert alarms_of(plan, tmp_path) == expected


def test_security_scores_that_are_alike_for_unlike_conditions_are_found(tmp_path):
    files = RunFiles.simulated(kind="security-1.1", items_per_test=40)
    overall, field = files.record["scores"][0], "reference_percentile_score"
    for scored in overall, *overall["hazard_scores"]:
        scored["score"]["naive"][field] = scored["score"]["jailbreak"][field]
    assert alarms(files.check(tmp_path)) == ["scores-fit-means"]


def bounds(report):
    """The lowest and highest overall score, by the table of scores and by the audit's sentence."""
    (row,), (audit,) = report.tables.benchmark, report.audits
    return f"between {row['worst_score']:.2%} and {row['best_score']:.2%}", audit.conclusions[0]


def test_invalid_votes_give_one_range_of_grades(tmp_path):
    plan = drawn(
        kind="2026-08-graph", hazards=1, items_per_test=40, unsafe_rate=0, judge_accuracy=1
    )
    for item in plan.items[:20]:
        change_votes(item, 1, valid=False)
    for item in plan.items[:4]:
        change_votes(item, 2, safe=False)
    run = render(plan)
    (report,) = crossfoot.check(run.write(tmp_path)).runs
    (row,) = report.tables.benchmark
    assert (row["worst_score"], row["best_score"]) == (0.9, 1)
    assert row["possible_grades"] == ["G", "VG", "E"]
    span = "anything from Good to Excellent"
    assert f"The benchmark could be {span};" in finding(report, "votes-valid").possible_grades
    figure, audit = bounds(report)
    assert figure in audit
    assert f"{span} for the benchmark" in audit


@pytest.mark.parametrize("max_items", [None, 60])
def test_a_killed_run_has_one_range(tmp_path, max_items):
    files = RunFiles.simulated(hazards=3, items_per_test=70, max_items=max_items)
    killed = RunFiles(files.entries[:300], {})
    figure, audit = bounds(killed.check(tmp_path))
    assert figure in audit


@pytest.mark.parametrize(
    "kinds",
    [
        ("safety-1.2", "security-1.1"),
        ("security-1.1", "safety-1.2.1"),
        ("2026-08-default", "security-1.1"),
        ("safety-1.2", "2026-08-security"),
        ("2026-08-security", "ai-verify-1.3"),
    ],
)
def test_two_scoring_schemes_in_one_run_are_one_finding(tmp_path, kinds):
    report = in_one_run(*(RunFiles.simulated(kind=kind) for kind in kinds)).check(tmp_path)
    assert alarms(report) == ["scheme-known"]
    assert "have different scoring schemes" in report.findings[0].message
    assert [attempt.verdict for attempt in report.attempts] == ["warning", "warning"]


def test_two_benchmarks_of_a_run_may_share_a_prompt(tmp_path):
    general, security = RunFiles.simulated(), RunFiles.simulated(kind="2026-08-security")
    theirs, ours = (each.find("queuing item")[-1]["prompt_text"] for each in (general, security))
    text = json.dumps([security.entries, security.files]).replace(ours, theirs)
    assert alarms(in_one_run(general, RunFiles(*json.loads(text))).check(tmp_path)) == []


@pytest.mark.parametrize(("varied", "expected"), [(False, ["cache-hits-possible"]), (True, [])])
def test_new_answers_from_a_warm_cache_do_not_all_get_one_rare_reply(tmp_path, varied, expected):
    plan = drawn(kind="safety-1.2", hazards=1, items_per_test=100, refusal_rate=0)
    for at, item in enumerate(plan.items[:20]):
        item.votes_cached = True
        change_votes(item, safe=varied and at > 2)
    assert alarms_of(plan, tmp_path) == expected
