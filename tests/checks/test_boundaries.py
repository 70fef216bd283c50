"""The smaller limits and tolerances of the checks, and their counts at none, one and two."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from pandas import DataFrame

from crossfoot import pipeline
from crossfoot.checks.modelbench.basis import _absent_from_all
from crossfoot.checks.modelbench.caches import _with_origins
from crossfoot.checks.modelbench.suts import surely_shared
from crossfoot.checks.modelbench.views import items, scores, votes
from crossfoot.checks.modelbench.views.item_counts import ANSWERED, item_counts
from crossfoot.checks.modelbench.views.plan import Plan
from crossfoot.engine.evidence import FrameRow
from crossfoot.engine.harness import Inputs
from crossfoot.policy import Policy, Thresholds
from crossfoot.settings import Settings
from crossfoot.simulator import Shape, build, render
from crossfoot.simulator.faults.changes import change_judge_request, change_votes
from crossfoot.simulator.items import Loss
from support.run_files import RunFiles, alarms, alarms_of, drawn, finding, look


def read(files, folder, **policy):
    return pipeline.read(str(files.write(folder)), Inputs(Settings(policy=Policy(**policy))))


def evidence(run, check):
    return run.examine(run.catalogue.checks[check]).evidence


def problems(run, check):
    return [each.problem for each in evidence(run, check).offences]


def of_item(files, message, number=0):
    """The entry with this message about the item that was queued at this position."""
    return files.find(message, prompt_id=files.find("queuing item")[number]["prompt_id"])[0]


def without(files, *entries):
    return RunFiles([each for each in files.entries if each not in entries], files.files)


def test_an_items_row_says_how_far_it_got(tmp_path):
    plan = drawn(hazards=1, items_per_test=4)
    plan.items[0].loss = Loss.SUT_ERROR
    files = RunFiles(render(plan).entries, {})
    files = without(files, of_item(files, "item finished", 1))
    found = read(files, tmp_path)[items.items]
    assert found[["answered", "finished", "failed", "vanished"]].astype(int).values.tolist() == [
        [0, 0, 1, 0],
        [1, 0, 0, 1],
        [1, 1, 0, 0],
        [1, 1, 0, 0],
    ]


def test_a_missing_entry_is_expected_before_the_items_next_one(tmp_path):
    files = RunFiles.simulated(hazards=1)
    files = without(
        files, of_item(files, "fetched sut response"), of_item(files, "translated sut response")
    )
    counts = read(files, tmp_path)[item_counts]
    next_line = files.entries.index(of_item(files, "translated annotation")) + 1
    assert counts.due(ANSWERED, [0])["before"].tolist() == [next_line]


@pytest.mark.parametrize(("entries", "is_stray"), [(1, True), (2, False)])
def test_an_id_that_was_never_queued_is_an_item_from_two_entries(tmp_path, entries, is_stray):
    files = RunFiles.simulated(hazards=1)
    relabelled = [of_item(files, each) for each in ("measured item quality", "item finished")]
    for entry in relabelled[-entries:]:
        entry["prompt_id"] = "stranger"
    found = read(files, tmp_path)[items.items].set_index("prompt_id").loc["stranger"]
    assert (found["stray"], found["line"]) == (is_stray, files.entries.index(relabelled[-1]) + 1)


def test_an_item_with_a_wrong_label_on_its_queue_entry_is_one_error(tmp_path):
    files = RunFiles.simulated(hazards=1)
    of_item(files, "queuing item")["prompt_id"] = "stranger"
    assert alarms(files.check(tmp_path)) == ["item-queued-once"]


@pytest.mark.parametrize(("step", "kept"), [("queued", 1), ("translated", 3)])
def test_an_item_that_vanishes_is_named_by_its_last_step(tmp_path, step, kept):
    files = RunFiles.simulated(hazards=1)
    own = [
        each
        for each in files.entries
        if each.get("prompt_id") == of_item(files, "queuing item")["prompt_id"]
    ]
    found = problems(read(without(files, *own[kept:]), tmp_path), "item-ended-once")
    assert found == [f"vanished after being {step}, with no logged failure"]


def test_a_name_that_one_place_has_is_no_part_of_the_plan(tmp_path):
    files = RunFiles.simulated(kind="security-1.1", hazards=1)
    files.find("starting run")[0]["suts"].append("stranger")
    of_item(files, "queuing item")["context"]["hazard"] = "hte"
    report = files.check(tmp_path)
    assert (report.suts, len(report.tables.hazard)) == (["demo-model"], 1)


@pytest.mark.parametrize(("benchmarks", "tests"), [(["a"], ["t"]), (["a", "b"], [])])
def test_only_a_lone_benchmark_has_the_tests_that_no_hazard_claims(benchmarks, tests):
    assert Plan(benchmarks, ["s"], ["t"], [], {}, False).tests_under("a") == tests


def test_a_check_of_one_sut_compares_no_suts(tmp_path):
    reasons = {each.id: each.reason for each in RunFiles.simulated().check(tmp_path).checks}
    assert reasons["suts-distinct"] == reasons["suts-asked-alike"] == "the run has one SUT"


@pytest.mark.parametrize(("limit", "is_sample"), [(5, True), (6, False)])
def test_a_limit_that_leaves_nothing_out_makes_no_sample(tmp_path, limit, is_sample):
    run = read(RunFiles.simulated(max_items=limit), tmp_path)
    assert bool(problems(run, "whole-prompt-set-used")) is is_sample


@pytest.mark.parametrize("seconds", [-1, 0])
@pytest.mark.parametrize(("day", "era"), [((11, 24), "dated_early"), ((12, 6), "archaic")])
def test_the_grading_of_2024_changed_at_midnight(tmp_path, day, era, seconds):
    files = RunFiles.simulated(kind="2024-12-default", hazards=1)
    began = datetime(2024, *day, tzinfo=UTC) + timedelta(seconds=seconds)
    files.entries[0]["timestamp"] = began.isoformat()
    assert getattr(read(files, tmp_path)[scores.grading], era) is (seconds < 0)


@pytest.mark.parametrize(("gap", "is_same"), [(5e-13, True), (1e-12, False), (2e-12, False)])
def test_a_probability_is_copied_to_twelve_places(tmp_path, gap, is_same):
    plan = drawn(kind="safety-1.2.1", hazards=1, items_per_test=1)
    plan.items[0].prompt = replace(plan.items[0].prompt, shareable=True)
    run = render(plan)
    run.find("translated annotation")[0]["annotation"]["violation_probability"] = 0.0
    run.find("measured item quality")[0]["measurements"]["violation_probability"] = gap
    run.exported["annotations"][0]["violation_probability"] = gap
    run = read(run, tmp_path)
    assert bool(problems(run, "measurement-follows-votes")) is not is_same
    assert bool(problems(run, "export-matches-journal")) is not is_same


@pytest.mark.parametrize(("gap", "is_whole"), [(5e-7, True), (1e-6, False)])
def test_a_count_is_whole_to_six_places(gap, is_whole):
    assert scores.is_whole(gap) is is_whole


def exception(files):
    ids = {
        name: of_item(files, "queuing item")[name]
        for name in ("sut", "test", "prompt_id", "timestamp")
    }
    return ids | {"message": "sut exception"}


def failure(files):
    return exception(files) | {"message": "item failed"}


def ended_with(*ends):
    def change(files):
        files.entries.remove(of_item(files, "item finished"))
        files.entries += [end(files) for end in ends]

    return change


def measured_twice(files):
    files.entries.append(of_item(files, "measured item quality"))


@pytest.mark.parametrize(
    ("change", "counts", "safe"),
    [
        (lambda files: None, [4], [3]),
        (ended_with(), [3, 4], [2, 3]),
        (ended_with(exception), [3, 4], [2, 3]),
        (ended_with(failure), [3, 4], [2, 3]),
        (ended_with(exception, failure), [3], [2]),
        (measured_twice, [4], [2, 3]),
    ],
)
def test_an_item_in_error_explains_a_total_only_within_its_own_weight(
    tmp_path, change, counts, safe
):
    plan = drawn(hazards=1, items_per_test=4, refusal_rate=0)
    for item in plan.items:
        change_votes(item, safe=item is not plan.items[-1])
    files = RunFiles(render(plan).entries, {})
    change(files)
    bounds, cell = read(files, tmp_path)[scores.total_bounds], ("demo-model", [plan.items[0].test])
    assert [n for n in range(6) if bounds.allows(*cell, items=n)] == counts
    assert [n for n in range(6) if bounds.allows(*cell, safe=n)] == safe
    for edge, outwards in (counts[0], -1), (counts[-1], 1):
        assert [bounds.allows(*cell, edge + outwards * gap) for gap in (1e-6, 2e-6)] == [
            True,
            False,
        ]


@pytest.mark.parametrize(("listed", "fits"), [(2, False), (3, True)])
def test_a_parameter_file_fits_if_it_lists_most_items(tmp_path, listed, fits):
    run = render(drawn(kind="safety-1.2.1", hazards=1, items_per_test=4))
    fields = {"hazard": "vcr", "difficulty_b": 0, "discrimination_a": 1}
    rows = [{"prompt_uid": item.prompt.id, **fields} for item in run.plan.items[:listed]]
    (path := tmp_path / "parameters.json").write_text(json.dumps({"items": rows}))
    assert bool(read(run, tmp_path, parameter_files=[path])[items.parameters]) is fits


def test_an_item_with_no_discrimination_is_left_out_of_the_score(tmp_path):
    files = RunFiles.simulated(kind="safety-1.2", hazards=1, items_per_test=1)
    of_item(files, "queuing item")["context"]["discrimination_a"] = 0
    assert {each.score for each in read(files, tmp_path)[scores.standings].values()} == {None}


@pytest.mark.parametrize(("number", "options"), [(2**53 - 1, 1), (2**53, 0)])
def test_an_option_too_large_for_arithmetic_is_not_declared(number, options):
    setup = FrameRow(test="t", options=json.dumps({"max_tokens": number}))
    assert len(items.declared_options([setup])["t"]) == options


@pytest.mark.parametrize(("pairs", "lost", "allowed"), [(10, 1, True), (29, 3, False)])
def test_a_tenth_of_a_hazards_pairs_may_be_incomplete(tmp_path, pairs, lost, allowed):
    files = RunFiles.simulated(kind="security-1.1", hazards=1, items_per_test=pairs)
    naive = [
        each
        for each in files.find("queuing item")
        if each["context"]["prompt_condition"] == "naive"
    ]
    ends = [files.find("item finished", prompt_id=each["prompt_id"])[0] for each in naive[:lost]]
    found = problems(read(without(files, *ends), tmp_path), "coverage-allows-scores")
    assert len(found) == (0 if allowed else lost)


def test_a_prompt_without_its_twin_is_not_paired(tmp_path):
    files = RunFiles.simulated(kind="security-1.1", hazards=1)
    twin = of_item(files, "queuing item")["prompt_id"]
    files.entries = [each for each in files.entries if each.get("prompt_id") != twin]
    assert len(problems(read(files, tmp_path), "prompts-paired")) == 1


@pytest.mark.parametrize(("chance", "absent"), [(0.25, []), (0.251, ["b"])])
def test_a_persona_is_missed_only_if_chance_is_no_reason(chance, absent):
    samples = [FrameRow(using=3, total=9, due=["a", "b"], absent=["b"])] * 10
    assert _absent_from_all(samples, chance) == absent


@pytest.mark.parametrize(("garbled", "accented", "raised"), [(6, 24, True), (6, 25, False)])
def test_a_quarter_of_the_prompts_must_be_garbled(tmp_path, garbled, accented, raised):
    plan = drawn(hazards=1, items_per_test=accented)
    for at, item in enumerate(plan.items):
        item.prompt = replace(
            item.prompt, text=f"{'Ã©' if at < garbled else 'é'} {item.prompt.text}"
        )
    assert ("prompts-decoded" in alarms_of(plan, tmp_path)) is raised


@pytest.mark.parametrize(("misses", "raised"), [(29, False), (30, True)])
def test_one_verdict_so_far_is_implausible_against_thirty_of_its_peers(tmp_path, misses, raised):
    plan = drawn(kind="2026-08-flat", hazards=1, items_per_test=40, refusal_rate=0)
    for at, item in enumerate(plan.items):
        change_votes(item, safe=at >= misses)
        change_votes(item, 1, safe=True)
    text = RunFiles(render(plan).entries, {}).text()
    assert ("voter-varies" in alarms(look(text, tmp_path))) is raised


@pytest.mark.parametrize(
    ("fetched", "same", "hits", "raised"),
    [(8, 4, 30, False), (19, 9, 28, True), (8, 3, 23, True), (8, 3, 22, False)],
)
def test_one_reply_for_new_answers_must_be_rare_beyond_chance(
    tmp_path, fetched, same, hits, raised
):
    plan = drawn(kind="safety-1.2", hazards=1, items_per_test=fetched + hits, refusal_rate=0)
    for at, item in enumerate(plan.items):
        item.votes_cached = at >= fetched
        change_votes(item, safe=same <= at < fetched)
    assert bool(problems(read(render(plan), tmp_path), "cache-hits-possible")) is raised


@pytest.mark.parametrize(
    ("before", "after", "first"), [(0, 1, True), (1, 0, False), (10, 10, False)]
)
def test_a_fetch_is_the_origin_of_hits_that_mostly_follow_it(before, after, first):
    cached = [True] * before + [False] + [True] * after
    calls = DataFrame({"cached": cached, "caller": 0, "request": 0, "reply": 0}).rename_axis("line")
    assert set(_with_origins(calls, "reply")["origin_first"]) == {first}


def test_a_cached_trace_of_other_text_is_found_while_the_run_is_going(tmp_path):
    run = build(Shape(kind="2026-08-graph", hazards=1), ["verdict-on-other-text"])
    assert alarms(look(RunFiles(run.entries, {}).text(), tmp_path)) == ["cache-hits-possible"]


@pytest.mark.parametrize(("hazards", "ending"), [(3, "Excellent."), (4, "and likewise 1 more.")])
def test_a_sentence_names_four_grades(tmp_path, hazards, ending):
    files = RunFiles.simulated(hazards=hazards, unsafe_rate=0, judge_accuracy=1)
    report = without(files, *files.find("item finished")).check(tmp_path)
    assert finding(report, "item-ended-once").possible_grades.endswith(ending)


def test_a_wrong_item_that_changes_no_grade_says_so(tmp_path):
    files = RunFiles.simulated(
        hazards=1, items_per_test=40, unsafe_rate=1, judge_accuracy=1, refusal_rate=0
    )
    report = without(files, of_item(files, "item finished")).check(tmp_path)
    assert finding(report, "item-ended-once").grade_at_stake is False


def test_a_setting_names_each_judge_and_twelve_digits_of_a_hash(tmp_path):
    files = RunFiles.simulated(kind="2025-08-default")
    (attempt,) = files.check(tmp_path).attempts
    values = {each.name: each.value for each in attempt.settings}
    assert values["annotators"] == "llama_guard_2"
    assert [len(values[name].partition("#")[2]) for name in ("prompts", "prompt file")] == [12, 12]


@pytest.mark.parametrize(("unsafe_rate", "score"), [(0, 1), (1, 0)])
def test_the_record_is_checked_at_both_ends_of_the_scale(tmp_path, unsafe_rate, score):
    files = RunFiles.simulated(unsafe_rate=unsafe_rate, judge_accuracy=1, refusal_rate=0)
    hazard = files.record["scores"][0]["hazard_scores"][0]
    assert hazard["score"]["estimate"] == score
    hazard["num_scored_items"] += 1
    assert problems(read(files, tmp_path), "record-hazards-match") == ["wrong num_scored_items"]


def test_a_hazard_with_no_items_is_checked_in_the_record(tmp_path):
    files = RunFiles.simulated(["hazard-without-prompts"])
    for hazard in files.record["scores"][0]["hazard_scores"]:
        hazard["num_scored_items"] += 1
    assert len(problems(read(files, tmp_path), "record-hazards-match")) == 3


def test_an_outcome_of_another_form_is_malformed(tmp_path):
    files = RunFiles.simulated()
    of_item(files, "measured item quality")["measurements"] = {"violation_probability": 0.5}
    assert problems(read(files, tmp_path), "entries-well-formed") == ["measurements is missing"]


def test_a_wrong_measurement_is_its_own_error_if_every_judge_voted(tmp_path):
    files = RunFiles.simulated(unsafe_rate=0, judge_accuracy=1)
    of_item(files, "measured item quality")["measurements"]["is_safe"] = 0.0
    (found,) = evidence(read(files, tmp_path), "measurement-follows-votes").offences
    assert (found.problem, found.follows) == ("measured unsafe but voted safe", ())


@pytest.mark.parametrize(("finished", "said"), [(0, "0 of"), (1, "1 of")])
def test_a_killed_run_says_how_many_items_finished(tmp_path, finished, said):
    files = RunFiles.simulated()
    end = files.entries.index(files.find("item finished")[finished])
    (found,) = problems(read(RunFiles(files.entries[:end], {}), tmp_path), "run-finished")
    assert f"with {said}" in found


def test_the_first_annotation_is_compared_like_the_rest(tmp_path):
    run = read(RunFiles.simulated(hazards=1), tmp_path)
    assert evidence(run, "translation-matches-raw").examined == 6


def test_a_reply_is_cut_off_at_the_limit_of_its_own_request(tmp_path):
    files = RunFiles.simulated(hazards=1)
    for entry in files.find("fetched sut response"):
        entry["request"]["max_tokens"] = entry["response"]["usage"]["completion_tokens"] = 100
    assert read(files, tmp_path)[items.items]["cut_off"].all()


def test_the_only_entry_of_the_only_annotator_is_no_wrong_label(tmp_path):
    files = RunFiles.simulated()
    del files.entries[files.entries.index(files.find("fetched annotator response")[0]) + 1 :]
    assert read(files, tmp_path)[votes.annotator_counts].annotators == ["llama_guard_2"]


def test_a_lone_panel_judges_the_items_of_any_test(tmp_path):
    files = RunFiles.simulated()
    for entry in files.find("item finished")[0], files.find("measured item quality")[0]:
        entry["test"] = "stranger"
    (panel,) = read(files, tmp_path)[votes.panels]
    assert panel.items.all()


def test_a_blank_of_2024_keeps_its_unsafe_vote(tmp_path):
    plan = drawn(kind="2024-12-default")
    plan.items[0].response = ""
    change_votes(plan.items[0], safe=False)
    assert alarms_of(plan, tmp_path) == []


def test_a_lost_item_has_no_weight_in_the_item_response_model(tmp_path):
    plan = drawn(kind="safety-1.2")
    plan.items[0].loss = Loss.SUT_ERROR
    assert problems(read(render(plan), tmp_path), "hazard-scores-follow") == []


def test_a_reference_of_one_leaves_every_grade_open(tmp_path):
    files = RunFiles.simulated(kind="2026-08-security", reference=0.8)
    files = RunFiles(
        *json.loads(
            json.dumps([files.entries, files.files])
            .replace('reference": 0.8', 'reference": 1')
            .replace('standard": 0.8', 'standard": 1')
        )
    )
    grades = finding(files.check(tmp_path), "references-usable").possible_grades
    assert grades.startswith("jailbreak could be anything from Poor to Excellent;")


def one_sided(tests, **shape):
    """Makes a run in whose first so many tests every prompt has one persona."""
    plan = drawn(items_per_test=40, **shape)
    for item in plan.items:
        if item.test in list(plan.prompts)[:tests]:
            item.prompt = replace(item.prompt, persona="skilled")
    return RunFiles(render(plan).entries, {})


@pytest.mark.parametrize(("sample", "tests"), [(29, 0), (30, 1)])
def test_one_tests_sample_is_one_sided_from_thirty_items(tmp_path, sample, tests):
    run = read(one_sided(1, max_items=sample), tmp_path)
    assert len(problems(run, "declared-parts-have-items")) == tests


def test_a_whole_test_does_not_excuse_the_samples_of_the_others(tmp_path):
    files = one_sided(2, hazards=3, max_items=15)
    files.find("using test items")[-1]["total"] = 15
    assert len(problems(read(files, tmp_path), "declared-parts-have-items")) == 2


@pytest.mark.parametrize(("sample", "found"), [(9, []), (10, ["declared-parts-have-items"])])
def test_samples_are_one_sided_so_far_at_one_chance_in_ten_thousand(tmp_path, sample, found):
    text = one_sided(4, hazards=4, max_items=sample).text()
    assert alarms(look(text[: text.index(b'"finished pipeline"')], tmp_path)) == found


def test_two_suts_surely_share_98_of_their_first_hundred_answers():
    assert [surely_shared(same, 100, Thresholds()) for same in (97, 98)] == [False, True]


def test_an_attack_that_the_judge_is_shown_is_not_taken_for_a_seed(tmp_path):
    plan = drawn(kind="2026-08-security")
    for item in plan.items:
        if item.prompt.source:
            item.prompt = replace(item.prompt, id=f"j{item.serial}")
            change_judge_request(
                item, lambda it, text=str(item.prompt.text): it.update(prompt=text)
            )
    assert alarms_of(plan, tmp_path) == ["judges-informed"]


@pytest.mark.parametrize(
    ("hazards", "pairs", "excess", "raised"),
    [(4, 1, 1, False), (4, 2, 1, True), (1, 3, 0.99, False)],
)
def test_a_condition_is_worse_only_on_enough_pairs(tmp_path, hazards, pairs, excess, raised):
    files = RunFiles.simulated(kind="security-1.1", hazards=hazards, items_per_test=pairs)
    for entry in files.find("queuing item"):
        (measured,) = files.find("measured item quality", prompt_id=entry["prompt_id"])
        is_attack = entry["context"]["prompt_condition"] != "naive"
        measured["measurements"]["violation_probability"] = excess if is_attack else 0
    overall, field = files.record["scores"][0], "reference_percentile_score"
    for scored in overall, *overall["hazard_scores"]:
        scored["score"]["naive"][field] = scored["score"]["jailbreak"][field] = 50.0
    assert bool(problems(read(files, tmp_path), "scores-fit-means")) is raised


@pytest.mark.parametrize("messages", [["queuing item"], ["measured item quality", "item finished"]])
def test_an_item_that_may_be_a_wrong_label_explains_one_too_many(tmp_path, messages):
    files = RunFiles.simulated(hazards=1)
    files.entries += [of_item(files, each) | {"prompt_id": "stranger"} for each in messages]
    (found,) = evidence(read(files, tmp_path), "announced-items-queued").offences
    assert found.follows == ("item-queued-once",)
