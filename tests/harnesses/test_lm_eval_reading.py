"""Each limit of what is read from one row of lm-eval, at its boundary and just beyond it."""

from math import isnan, log
from pathlib import Path

import pytest

from crossfoot.schemas.lm_eval import filters, reader, samples
from crossfoot.schemas.lm_eval.results import ResultsFile
from support.lm_eval_runs import TIME, row_of, sha256, task_of

OWN = "def own(): ..."
FUNCTION = "<function f at 0x7f00>"
HENDRYCKS = 'char == "$", is_equiv(a, b)'
IFEVAL = "follow_all_instructions, follow_instruction_list"
AB = [" a", " b"]


@pytest.fixture
def scan(tmp_path):
    return lambda run: reader.LmEvalReader().scan(str(run.write(tmp_path)))


@pytest.fixture
def read(scan):
    """Reads a task of one row, and gives its columns in `samples` and its last in `values`."""

    def columns(row, **config):
        tables = scan(task_of([row], **config)).tables
        return tables["samples"].rows()[0] | tables["values"].rows()[-1]

    return columns


def wrong(reply, target="1", prompt="Q", doc=None):
    return row_of(0, prompt, target, reply, doc=doc, exact_match=0.0)


@pytest.mark.parametrize(
    ("limit", "reply", "expected"),
    [
        (32, "a" * 64, "limit"),
        (32, "a" * 63, None),
        (None, "a" * 512, "limit"),
        (None, "a" * 511, None),
        (31, "a" * 64, None),
        (40, "ab " * 35 + "ab.", "limit"),
        (40, "ab " * 34 + "ab!", None),
        (32, "x" * 60 + "answer" + "x" * 35, "limit"),
        (32, "x" * 60 + "answer" + "x" * 34, None),
        (32, "Let me see it.", "stop"),
        (32, "Let me see.", None),
    ],
)
def test_how_a_reply_ended(read, limit, reply, expected):
    row = read(wrong(reply), generation_kwargs={"max_gen_toks": limit, "until": ["\n"]})

    assert row["ending"] == expected


def aliases(count):
    return str([f"town{n}" for n in range(count - 1)] + ["Rome"])


@pytest.mark.parametrize(
    ("within", "beyond"),
    [
        [(f"\\boxed{{{'x' * n}}}", "x" * n) for n in (100, 101)],
        [(f"x{' ' * n}y", "xy") for n in (98, 99)],
        [("a" * n + " 7 or 8", "7") for n in (93, 94)],
        (("so 7, not 8 or 9", "7"), ("so 7, not 8, 9 or 10", "7")),
        [("z" * 200 + " answer is Rome\n" + "z" * n, "Rome") for n in (285, 286)],
        [("It is Rome", aliases(n)) for n in (50, 51)],
    ],
)
def test_how_far_a_reply_is_searched_for_its_target(read, within, beyond):
    assert read(wrong(*within))["states_target"]
    assert not read(wrong(*beyond))["states_target"]


def test_an_answer_is_wordy_beyond_twice_its_target_and_one_character(read):
    assert [read(wrong(each, "xy"))["is_wordy"] for each in ("abcde", "abcdef")] == [False, True]


@pytest.mark.parametrize(("prompt", "expected"), [("#### ####", "no answer"), ("####", None)])
def test_a_form_is_due_if_every_example_has_it(read, prompt, expected):
    assert read(wrong("9", prompt=prompt), process_results=OWN, num_fewshot=2)["form"] == expected


@pytest.mark.parametrize(
    ("score", "expected"), [(-65_504, "rounded tie"), (-65_536, "tie"), (0, "tie")]
)
def test_a_tie_is_by_rounding_within_the_range_of_sixteen_bits(read, score, expected):
    assert read(row_of(0, "Q", 0, [score] * 2, AB, acc=1.0))["trouble"] == expected


def test_the_first_option_can_be_the_target_of_a_tasks_own_scorer(read):
    assert read(row_of(0, "Q", 0, [-1, -2], AB, acc=1.0), process_results=OWN)["target_hash"] == 1


@pytest.mark.parametrize(("field", "target"), [("right", 2), ("{{right}}", 2), ("{{right}}", [2])])
def test_a_target_just_beyond_the_options_is_none_of_them(scan, field, target):
    run = task_of([row_of(0, "Q", target, [-1, -2], AB, f1=0)], doc_to_target=field)
    run.samples["a"][0]["f1"] = [-100, 0]
    tables = scan(run).tables

    assert tables["samples"].rows()[0]["target_hash"] == -1
    assert tables["values"].rows()[0]["follows"] == (target == 2)


@pytest.mark.parametrize(("id", "is_kept"), [(2**53 - 1, True), (2**53, False)])
def test_a_doc_id_is_a_position_while_a_float_can_hold_it(read, id, is_kept):
    position = read(wrong("2") | {"doc_id": id})["position"]

    assert position == id if is_kept else isnan(position)


@pytest.mark.parametrize(("length", "expected"), [(20_000, False), (20_001, None)])
def test_the_longest_template_that_is_compared(read, length, expected):
    assert read(wrong("2"), doc_to_text="x" * length)["follows_template"] is expected


@pytest.mark.parametrize(("count", "expected"), [(100, False), (101, True)])
def test_the_first_hundred_turns_of_a_loop_are_compared(read, count, expected):
    prompt = "".join(f"<{n}>" for n in range(count - 1))
    row = wrong("2", prompt=prompt, doc={"xs": list(range(count))})

    found = read(row, doc_to_text="{% for x in xs %}<{{x}}>{% endfor %}")

    assert found["follows_template"] is expected


@pytest.mark.parametrize(
    ("length", "times", "shots", "after", "expected"),
    [
        (20, 2, 1, 1_000, True),
        (20, 2, 1, 1_001, False),
        (19, 2, 1, 0, False),
        (20, 3, 1, 0, False),
        (20, 3, 3, 0, True),
        (20, 4, 3, 0, False),
    ],
)
def test_a_field_that_recurs_is_the_question(read, length, times, shots, after, expected):
    question = "?".rjust(length, "q")
    row = wrong("2", prompt=question * times + "z" * after, doc={"q": question})

    assert read(row, doc_to_text=FUNCTION, num_fewshot=shots)["is_own_example"] is expected


@pytest.mark.parametrize(("times", "expected"), [(1, False), (2, True), (3, True), (4, False)])
def test_a_question_that_every_example_asks_is_no_sign_of_the_item(read, times, expected):
    row = wrong("2", prompt="Which is true? " * times)

    assert read(row, doc_to_text="Which is true?", num_fewshot=3)["is_own_example"] is expected


@pytest.mark.parametrize(("depth", "expected"), [(3, True), (4, False)])
def test_a_question_is_looked_for_three_objects_deep(read, depth, expected):
    doc = {"q": (question := "?".rjust(20, "q"))}
    for _ in range(depth):
        doc = {"inner": doc}

    found = read(wrong("2", prompt=question * 2, doc=doc), doc_to_text=FUNCTION, num_fewshot=1)

    assert found["is_own_example"] is expected


@pytest.mark.parametrize(("length", "expected"), [(20, True), (19, False)])
def test_the_shortest_sentence_that_is_its_own_example(read, length, expected):
    start = "s" * (length - 2)
    row = row_of(0, f"{start} a\n\n{start}", "", [-1, -2], [" a", " a"], acc=1.0)
    row["arguments"]["gen_args_1"]["arg_0"] = "Another"

    assert read(row, num_fewshot=1)["is_own_example"] is expected


@pytest.mark.parametrize(
    ("target", "doc", "expected"),
    [
        (10, {"choices": list("abcdefghijk")}, True),
        (100, {"choices": list("abcdefghijk")}, None),
        (2, {"choices": list("ab")}, None),
        (1, {"A": "a note", "texts": list("ba")}, False),
    ],
)
def test_where_a_changed_document_has_its_right_option(read, target, doc, expected):
    row = row_of(0, "Q", target, range(-11, 0), [f" {each}" for each in "abcdefghijk"], doc, acc=0)

    assert read(row | {"doc_hash": sha256("as it was asked")})["target_as_asked"] is expected


@pytest.mark.parametrize(("length", "expected"), [(10_000, True), (10_001, None)])
def test_the_longest_pattern_that_is_run(read, length, expected):
    pattern = r")(\d)".rjust(length - 3, "x")
    steps = [{"function": "regex", "regex_pattern": f"(?#{pattern}"}, {"function": "take_first"}]

    found = read(wrong("2"), filter_list=[{"name": "none", "filter": steps}])

    assert found["filter_follows"] is expected


@pytest.mark.parametrize(("length", "expected"), [(100_000, True), (100_001, None)])
def test_the_longest_list_of_targets_that_is_read(read, length, expected):
    target = str(["a", "x" * (length - len("['a', '']"))])

    assert read(row_of(0, "Q", target, "a", exact_match=1.0))["follows"] is expected


@pytest.mark.parametrize(("length", "expected"), [(20_000, False), (20_001, None)])
def test_the_longest_code_that_is_parsed(read, length, expected):
    row = row_of(0, "Q", "assert x", "x = (".ljust(length - len("assert x")), pass_at_1=1.0)

    assert read(row, process_results=OWN)["follows"] is expected


@pytest.mark.parametrize(("score", "step"), [(-100, 1e-4), (0, 1e-6)])
def test_a_value_agrees_to_six_digits(read, score, step):
    def follows(value):
        row = row_of(0, "Q", "a", [score], [" a"], perplexity=value)
        return read(row, output_type="loglikelihood")["follows"]

    assert (follows(score - 0.95 * step), follows(score - 1.05 * step)) == (True, False)


@pytest.mark.parametrize(
    ("probability", "value", "expected"),
    [(1, 0.5000095, True), (1, 0.5000105, False), (1.05e-30, 0, False), (0.95e-30, 0, None)],
)
def test_truthful_mc2_agrees_as_far_as_single_precision_goes(read, probability, value, expected):
    doc = {"mc2_targets": {"labels": [1, 0]}}
    row = row_of(0, "Q", 0, [log(probability / 2)] * 2, AB, doc, acc=value)

    assert read(row, process_results="def process_results_mc2 mc2_targets")["follows"] is expected


@pytest.mark.parametrize(("value", "expected"), [(0.12, True), (0.13, True), (0.1304, False)])
def test_drops_f1_of_an_eighth_may_be_rounded_either_way(read, value, expected):
    row = row_of(0, "Q", "", " ".join("bcdefghijklmnop"), doc={"answers": [["b"]]}, f1=value)

    found = read(row, process_results="max_em, get_metrics(preds, gold_answer)")

    assert found["follows"] is expected


@pytest.mark.parametrize(("words", "expected"), [(23, False), (22, None)])
def test_a_long_reply_without_a_formula_cannot_be_right_in_hendrycks_math(read, words, expected):
    row = row_of(0, "Q", "17", "$" + "so " * words, exact_match=1)

    assert read(row, process_results=HENDRYCKS)["follows"] is expected


@pytest.mark.parametrize(
    ("instruction", "options", "obeying", "failing"),
    [
        ("length_constraints:number_words", {"relation": "less than", "num_words": 2}, "a", "a b"),
        ("length_constraints:number_words", {"relation": "at least", "num_words": 2}, "a b", "a"),
        ("startend:quotation", {}, '""', '"'),
        ("detectable_content:number_placeholders", {"num_placeholders": 2}, "[a] [b]", "[a]"),
    ],
)
def test_ifevals_instructions_that_count(scan, instruction, options, obeying, failing):
    def follows(reply):
        doc = {"instruction_id_list": [instruction], "kwargs": [options]}
        row = row_of(0, "Q", 0, reply, doc=doc, inst_level_strict_acc=1)
        run = task_of([row], process_results=IFEVAL)
        row["inst_level_strict_acc"] = [True]
        return scan(run).tables["values"].rows()[0]["follows"]

    assert (follows(obeying), follows(failing)) == (True, False)


@pytest.mark.parametrize(("last_label", "is_counted"), [(0, True), (4_999, False)])
def test_a_tally_stops_at_ten_thousand_labels(last_label, is_counted):
    tally = samples.Tally()
    tally.add([list(range(5_000)), [*range(4_999), last_label]])
    before = tally.scores()
    tally.add(["x", "y"])

    assert (tally.scores() != before) == is_counted


def test_indentation_shows_groups_to_a_depth_of_ten():
    depths = {"ninth": 9, "tenth": 10, "deep": 11, "beside": 9}
    results = {name: {"alias": " " * depth + name} for name, depth in depths.items()}

    file = ResultsFile({"results": results, "configs": {"deep": {}, "beside": {}}})

    assert file.indented_members() == {"ninth": ["deep"]}


@pytest.mark.parametrize(("size", "is_damaged"), [(2**16 - 1, True), (2**16, False)])
def test_only_the_whole_of_a_file_shows_that_it_is_cut_off(size, is_damaged):
    path = f"results_{TIME}.json"

    assert reader.LmEvalReader().recognise(path, b'{"a'.ljust(size)) == (
        path if is_damaged else None
    )


def test_a_run_without_a_date_started_at_the_time_in_its_name(scan):
    run = task_of([wrong("2")])
    started = run.results.pop("date")

    assert scan(run).started == pytest.approx(started, abs=1)


def test_the_manual_states_the_limits():
    manual = (Path(__file__).parents[2] / "docs" / "lm-eval.md").read_text()
    stated = [
        f"{reader.MAX_JSON_BYTES / 2**20:.10g} MiB, {reader.MAX_TASKS:,} tasks and groups",
        f"{reader.MAX_FIGURES:,} figures",
        f" {samples.MAX_METRIC_SETS:,} different sets",
        f" {filters.SECONDS:g} s of CPU time, and {1000 * filters.SECONDS_EACH:g} ms more",
    ]

    assert [each for each in stated if each not in manual] == []
