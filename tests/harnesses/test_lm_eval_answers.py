"""Scores that add up and mislead, and sound runs that look as if they might."""

import json
from math import exp

import numpy as np
import pytest

from crossfoot.schemas.discovery import scan_run
from support.lm_eval_runs import SECRET, LmEvalRun, choices, row_of, sha256, task_of
from support.release_desk import Desk

LETTERS = "ABCD"
OPTIONS = [f" {each}" for each in LETTERS]
MINERVA = "def process_results(doc, results): get_unnormalized_answer(results[0])"
CLOSING = "Final Answer: The final answer is ${}$. I hope it is correct."
TAKE_FIRST = {"function": "take_first"}


@pytest.fixture
def alarms(check):
    return lambda run: [each for each in check(run).findings if each.severity != "note"]


@pytest.fixture
def alarmed(alarms):
    return lambda run: [each.check for each in alarms(run)]


@pytest.fixture
def first_row(tmp_path):
    """Reads a run without checking it, and gives its first row in the stage `samples`."""
    return lambda run: scan_run(str(run.write(tmp_path))).tables["samples"].rows()[0]


def picking(number, pick, target, **more):
    scores = [-1 if at == pick else -2 for at in range(4)]
    prompt = more.pop("prompt", SECRET)
    return row_of(number, prompt, target, scores, OPTIONS, acc=float(pick == target), **more)


def saying(number, reply, target, prompt=SECRET, **more):
    answer = more.get("answer", reply)
    return row_of(number, prompt, target, reply, **{"exact_match": float(answer == target)} | more)


def filtered(rows, *steps, **config):
    return task_of(rows, filter_list=[{"name": "none", "filter": [*steps, TAKE_FIRST]}], **config)


@pytest.mark.parametrize(
    ("blank", "total", "expected"),
    [(9, 10, "model-answered"), (8, 10, "few-blank-responses"), (9, 9, "few-blank-responses")],
)
def test_nearly_all_answers_blank_is_an_error(alarmed, blank, total, expected):
    rows = [saying(n, " \u200b" if n < blank else str(n), str(n)) for n in range(total)]

    assert alarmed(task_of(rows)) == [expected]


def test_one_blank_repeat_that_is_outvoted_is_no_blank_answer(alarmed):
    rows = [saying(n, str(n), str(n)) | {"resps": [["", str(n), str(n)]]} for n in range(10)]

    assert alarmed(filtered(rows, {"function": "majority_vote"})) == []


def test_one_option_throughout_is_a_warning_only_where_the_targets_vary(found):
    constant = task_of([picking(n, 0, n % 4) for n in range(40)])
    always_right = task_of([picking(n, 3, 3) for n in range(40)])
    leaning = task_of([picking(n, n % 4 if n < 8 else 0, n % 4) for n in range(40)])

    assert found(constant) == {"answers-vary": "warning", "better-than-guessing": "note"}
    assert found(always_right) == {}
    assert "answers-vary" not in found(leaning)


@pytest.mark.parametrize(
    ("items", "others", "expected"),
    [(20, 0, True), (19, 0, False), (40, 4, True), (40, 5, False)],
)
def test_one_option_counts_from_twenty_items_and_nine_in_ten(found, items, others, expected):
    rows = [picking(n, 1 if n < others else 0, n % 4) for n in range(items)]

    assert ("answers-vary" in found(task_of(rows))) == expected


def test_one_option_is_seen_through_a_tasks_own_scorer(alarmed):
    def run(pick):
        rows = [picking(n, pick(n), n % 4) for n in range(40)]
        return task_of(rows, process_results="def own(): ...")

    assert alarmed(run(lambda n: 2)) == ["answers-vary"]
    assert alarmed(run(lambda n: n % 3)) == []


@pytest.mark.parametrize(
    ("items", "step", "expected"), [(10, 0, ["likelihoods-vary"]), (9, 0, []), (10, 1, [])]
)
def test_one_log_likelihood_for_every_item_is_a_warning(alarmed, items, step, expected):
    rows = [row_of(n, SECRET, "a", [-n * step], [" a"], acc=0.0) for n in range(items)]

    assert alarmed(task_of(rows, output_type="loglikelihood")) == expected


@pytest.mark.parametrize(
    ("opening", "stopped", "is_warned"),
    [
        ("To find sum {n}, do this:", 6, True),
        ("To find sum {n}, do this:", 5, False),
        ("Let me think it through.", 6, True),
        ("It must come to {n}0 eggs.", 6, False),
    ],
)
def test_openings_that_a_stop_sequence_ended_need_no_filter(alarms, opening, stopped, is_warned):
    rows = [
        saying(n, opening.format(n=n + 70) if n < stopped else str(n), str(n)) for n in range(25)
    ]

    found = alarms(task_of(rows, generation_kwargs={"until": ["\n"]}))

    assert ["stop sequence" in each.problem for each in found] == ([True] if is_warned else [])


@pytest.mark.parametrize(
    ("reply", "target", "doc"),
    [
        ("There are {n} eggs in the 99 boxes.", "{n}", None),
        ("The answer is Town{n} of course", "['City{n}', 'Town{n}']", None),
        ("It took {n} days", "number,date,spans", lambda n: {"answers": [[str(n)]]}),
        ("{lower}", "{letter}", None),
    ],
)
def test_a_target_is_found_in_each_form_that_tasks_give_it(alarms, reply, target, doc):
    def row(n):
        names = {"n": n, "letter": LETTERS[n % 4], "lower": LETTERS[n % 4].lower()}
        return saying(n, reply.format(**names), target.format(**names), doc=doc and doc(n))

    (finding,) = alarms(task_of([row(n) for n in range(20)]))

    assert "cannot read the form" in finding.problem


def test_a_score_below_guessing_is_called_so(check):
    (note,) = check(task_of([picking(n, (n + 1) % 4, n % 4) for n in range(40)])).findings

    assert (note.check, note.severity) == ("better-than-guessing", "note")
    assert "worse than guessing" in note.message


def test_one_reply_for_most_items_points_to_the_stop_sequence(alarms):
    rows = [saying(n, str(n) if n < 8 else "Sure thing", str(n)) for n in range(30)]

    (finding,) = alarms(task_of(rows, generation_kwargs={"until": ["\n\n"]}))

    assert finding.check == "answers-vary"
    assert "stop sequence" in finding.message


@pytest.mark.parametrize(
    ("reply", "fallback", "cause"),
    [
        ("First we line up the numbers.", "[invalid]", "stop sequence"),
        ("and so on " * 60 + "and", "[invalid]", "token limit"),
        ("B. That is the one.", "[invalid]", "could not be read"),
        ("Eh?", "A", "fallback"),
    ],
)
def test_unread_answers_are_named_for_their_cause(alarms, reply, fallback, cause):
    rows = [
        saying(n, f"is {LETTERS[n % 4]}", LETTERS[n % 4], answer=LETTERS[n % 4]) for n in range(8)
    ]
    rows += [saying(n, reply, "C", answer=fallback) for n in range(8, 12)]
    step = {"function": "regex", "regex_pattern": "is ([A-D])", "fallback": fallback}

    (finding,) = alarms(filtered(rows, step, generation_kwargs={"until": ["\n\n"]}))

    assert (finding.check, finding.count) == ("few-unread-answers", 4)
    assert cause in finding.problem


@pytest.mark.parametrize(
    "reply",
    ["{letter}. {n}", "The answer is **{letter}**", " {letter}", "So $\\boxed{{{letter}}}$."],
)
def test_right_answers_that_never_match_are_a_warning(alarms, reply):
    rows = [saying(n, reply.format(letter=LETTERS[n % 4], n=n), LETTERS[n % 4]) for n in range(40)]

    (finding,) = alarms(task_of(rows))

    assert "cannot read the form" in finding.problem


def never_matching(items, right):
    return [saying(n, f"It is {n if n < right else n + 999}", str(n)) for n in range(items)]


@pytest.mark.parametrize(
    ("items", "right", "original", "expected"),
    [
        (25, 3, 25, ["few-unread-answers"]),
        (26, 3, 26, ["few-unscorable-answers"]),
        (100, 3, 100, ["few-unscorable-answers"]),
        (101, 3, 101, []),
        (20, 2, 20, []),
        (12, 12, 12, ["few-unread-answers"]),
        (20, 9, 99, ["few-unread-answers"]),
        (19, 9, 99, []),
    ],
)
def test_right_answers_that_never_match_need_a_decision(check, items, right, original, expected):
    run = task_of(never_matching(items, right))
    run.results["config"]["limit"], run.results["n-samples"]["a"]["original"] = items, original

    assert [each.check for each in check(run).findings if each.needs_decision] == expected


def test_a_score_that_lost_right_answers_passes_and_stays_in_review(tmp_path):
    def edit(results):
        del results["group_subtasks"], results["results"]["all"]
        results["configs"]["lossy"]["output_type"] = "generate_until"

    desk = Desk(tmp_path)
    journal = desk.write("m", edit=edit, lossy=never_matching(50, 4), sound=choices())

    def states():
        return {each["benchmark"]: each["state"] for each in desk.board()["rows"]}

    desk.check(journal)
    assert states() == {"lossy": "review", "sound": "ready"}
    desk.accept(journal)
    assert set(states().values()) == {"ready"}


@pytest.mark.parametrize(("cut", "is_held"), [(3, True), (2, False)])
def test_replies_that_are_cut_off_hold_a_score_from_one_in_ten(found, cut, is_held):
    rows = [saying(n, "and so on " * 60 + "and" if n < cut else str(n), str(n)) for n in range(30)]

    assert found(task_of(rows)) == ({"few-unscorable-answers": "note"} if is_held else {})


@pytest.mark.parametrize(
    ("reply", "target", "config", "is_held"),
    [
        ("Town{n}.", "town{n}", {}, True),
        ("So $\\boxed{{{n}}}$.", "{n}", {"process_results": "def own(): ..."}, True),
        ("So it is {n}.", "{n}", {}, False),
        (") }}", "}} )", {}, False),
        ("Town{n}.", "town{n}", {"process_results": "def own(): ..."}, False),
    ],
)
def test_answers_that_are_surely_right_hold_even_a_fair_score(
    found, reply, target, config, is_held
):
    rows = [saying(n, reply.format(n=n), target.format(n=n)) for n in range(5)]
    rows += [saying(n, str(n), str(n)) for n in range(5, 50)]

    assert ("few-unscorable-answers" in found(task_of(rows, **config))) == is_held


def test_an_error_rate_of_zero_is_no_wrong_answer(check):
    rows = [row_of(n, SECRET, f"word{n}", f"word{n}", wer=0.0) for n in range(20)]
    run = task_of(rows, process_results="def own(): ...")
    run.results["configs"]["a"]["metric_list"][0]["higher_is_better"] = False

    assert [each.check for each in check(run).findings] == ["values-recomputed"]


def test_a_model_that_is_merely_wrong_is_no_alarm(alarmed):
    rows = [saying(n, f"From {n} it follows that the answer is {n + 1}", str(n)) for n in range(40)]

    assert alarmed(task_of(rows)) == []


@pytest.mark.parametrize(
    ("unread", "expected"),
    [
        ("step {n} " * 200 + "and", {"few-unread-answers": "warning"}),
        ("So it is $\\boxed{{{n}}}$.", {"few-unread-answers": "warning"}),
        ("So it is $\\boxed{{-{n}1}}$.", {"replies-have-form": "note"}),
    ],
)
def test_maths_replies_without_the_closing_sentence(found, unread, expected):
    replies = [CLOSING.format(n) if n % 2 else unread.format(n=n) for n in range(40)]
    rows = [saying(n, it, str(n), exact_match=n % 2) for n, it in enumerate(replies)]

    assert found(task_of(rows, process_results=MINERVA)) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"), [("", ["few-cut-off-responses"]), (",think_end_token=9", [])]
)
def test_thinking_that_the_prompt_opens_must_be_closed(alarmed, arguments, expected):
    run = task_of([saying(n, str(n), str(n), "Q <think>\n") for n in range(10)])
    run.results["config"]["model_args"] += arguments

    assert alarmed(run) == expected


@pytest.mark.parametrize(
    ("prompt", "reply", "is_cut_off"),
    [
        ("Q<seed:think>", "", True),
        ("Q <think>\nOkay, let me see.", "", True),
        ("Q <think>\n", "</think>", False),
        ("Q <think>\n\n</think>\n\n", "", False),
        ("Reason in <think> tags.", "", False),
        ("Q", "<|channel|>analysis", True),
    ],
)
def test_thinking_is_known_by_each_models_tags(first_row, prompt, reply, is_cut_off):
    run = task_of([saying(n, f"{reply}{n}", f"{reply}{n}", prompt) for n in range(10)])

    assert first_row(run)["cut_off"] is is_cut_off


@pytest.mark.parametrize(
    ("score", "cause"), [(lambda n: -9.125 - n, "rounding"), (lambda n: 0, "all the options tie")]
)
def test_ties_are_named_for_their_cause(alarms, score, cause):
    rows = [row_of(n, SECRET, 0, [score(n)] * 4, OPTIONS, acc=1.0) for n in range(5)]

    (finding,) = alarms(task_of(rows))

    assert finding.check == "few-tied-options"
    assert cause in finding.problem


@pytest.mark.parametrize("target", [4, -1, "E", "1"])
def test_targets_that_are_no_option_are_a_warning(alarmed, target):
    rows = [picking(n, 1, 1 if n < 7 else target) for n in range(10)]

    assert alarmed(task_of(rows)) == ["targets-are-options"]


def test_options_that_were_shuffled_again_for_scoring_are_an_error(alarms):
    def shuffled(number, scored):
        prompt = "Q\n" + "".join(f"({a}) {b}\n" for a, b in zip(LETTERS, "wxyz", strict=True))
        right = scored.index("w")
        row = picking(
            number, 0, right, prompt=prompt, doc={"choices": list(scored), "right": right}
        )
        return row if scored == "wxyz" else row | {"doc_hash": sha256("as it was asked")}

    (finding,) = alarms(task_of([shuffled(0, "wxyz"), shuffled(1, "wzyx"), shuffled(2, "xwyz")]))

    assert (finding.check, finding.severity, finding.count) == ("targets-as-asked", "error", 1)
    assert "0.4.13" in finding.advice


@pytest.mark.parametrize(("scored", "expected"), [("wyxz", []), ("xwyz", ["targets-as-asked"])])
def test_a_second_shuffle_is_seen_in_a_prompt_of_any_layout(alarmed, scored, expected):
    doc = {f"opt_{name}": option for name, option in zip("abcd", scored, strict=True)}
    row = picking(0, 0, scored.index("w"), prompt="Pick: 1 w; 2 x; 3 y; 4 z", doc=doc)

    assert alarmed(task_of([row | {"doc_hash": sha256("as it was asked")}])) == expected


@pytest.mark.parametrize(("asked", "expected"), [("new", []), ("old", ["prompts-follow-template"])])
def test_cached_prompts_of_other_documents_are_not_taken_for_images(alarmed, asked, expected):
    row = saying(0, "2", "2", f"Q: {asked}", doc={"q": "new"}) | {"doc_hash": sha256(asked)}

    assert alarmed(task_of([row], doc_to_text="Q: {{q}}")) == expected


@pytest.mark.parametrize(("start", "expected"), [("", []), ("Hi. ", ["prompts-follow-template"])])
def test_nothing_but_the_description_comes_before_the_examples(alarmed, start, expected):
    row = saying(0, "2", "2", f"{start}Q: one 1\n\nQ: two", doc={"q": "two"})
    run = task_of([row], doc_to_text="Q: {{q}}", num_fewshot=1)
    run.results["chat_template"] = None

    assert alarmed(run) == expected


@pytest.mark.parametrize(
    ("template", "prompt", "is_stale"),
    [
        ("Solve {{q.strip()}}\nA:", "Solve 1+1\nA:", False),
        ("Solve {{q.strip()}}\nA:", "1+1\nA:", True),
        ("{{q.strip()}}\nA:", "Solve 1+1\nA:", True),
        ("q", " 1+1", False),
        ("{% if hint %}Hint: {{hint}}{% endif %}{{q | trim}} = {{xs[1]}}?", "1+1 = 3?", False),
        ("{% for x in xs %}{{x}}) {% endfor %}Pick one:", "2) 3) Choose:", True),
        ("{% for x in xs %}{{loop.index}}. {{x}}\n{% endfor %}A:", "1. 2\n2. 3\nA:", False),
        ("{% for x in xs %}{{loop.index}}. {{x}}\n{% endfor %}A:", "1) 2\n2) 3\nA:", True),
        ("{% for x in xs %}{{x}};{% else %}none{% endfor %}A:", "2;3;A:", False),
        ("{% for x in xs if x > 2 %}{{x}};{% endfor %}A:", "3;A:", False),
        ("{% if no %}{% for x in xs %}{{x}};{% endfor %}{% endif %}A:", "A:", False),
        ('def f(doc):\n    return "Sum: " + f"{doc[0]} is"\n', "Sum: 1+1 is", False),
        ('def f(doc):\n    return "Sum: " + f"{doc[0]} is"\n', "Add: 1+1 is", True),
        ('def f(doc):\n    if doc:\n        return "a"\n    return "Sum"\n', "a", False),
        ("functools.partial(<function f at 0x7f00>, x=1)", "1+1", False),
    ],
)
def test_prompts_must_follow_the_stated_template(first_row, template, prompt, is_stale):
    row = saying(0, "2", "2", prompt, doc={"q": " 1+1", "xs": [2, 3]})
    run = task_of([row], doc_to_text=template)
    run.results["chat_template"] = None

    assert (first_row(run)["follows_template"] is False) == is_stale


@pytest.mark.parametrize(
    ("template", "prompt", "is_stale"),
    [
        ("<|turn|>", "<|turn|>user\nQ: two A: Think step by step.<|turn|>", True),
        ("<|turn|>", "<|turn|>user\nWork this out. Q: two A:<|turn|>", True),
        ("<|turn|>", "<|turn|>user\nBe so brief. Q: two A:<|turn|>Today is a Monday", False),
        ("{{ messages }}", "USER: Q: two A: ASSISTANT:", False),
        ("{{ messages }}", "USER: Q: two A: THE ASSISTANT:", True),
        ("A chat of two. {{ messages }}", "A chat of two. Q: two A:", False),
        ("", "A template that is not on record. Q: two A:", False),
        ("", json.dumps([{"content": "Q: two A: Think step by step."}]), True),
    ],
)
def test_stale_text_beside_the_question_is_seen_in_a_chat_turn(
    first_row, template, prompt, is_stale
):
    run = task_of([saying(0, "2", "2", prompt, doc={"q": "two"})], doc_to_text="Q: {{q}} A:")
    run.results |= {"chat_template": template, "system_instruction": "Be so brief."}

    assert first_row(run)["follows_template"] is not is_stale


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("3 x 1 = 3\n\n3 x 1 =", ["examples-exclude-item"]),
        ("13 x 1 = 13\n\n3 x 1 =", []),
        ("2 x 2\n\n= 4\n\n3 x 1\n\n=", []),
    ],
)
def test_a_question_of_expressions_is_found_among_the_examples(alarmed, prompt, expected):
    row = saying(0, "3", "3", prompt, doc={"a": 2})
    run = task_of([row], doc_to_text="{{a + 1}} x {{a - 1}}", num_fewshot=1, test_split="t")
    run.results["chat_template"] = None

    assert alarmed(run) == expected


def test_a_chat_apis_prompt_is_read_from_its_messages(alarmed):
    prompt = json.dumps([{"role": "user", "content": 'Say "é"\nA:'}])
    row = saying(0, "é", "é", prompt, doc={"q": 'Say "é"'})

    assert alarmed(task_of([row], doc_to_text="{{q}}\nA:")) == []
    assert alarmed(task_of([row], doc_to_text="{{q}}\nB:")) == ["prompts-follow-template"]


@pytest.mark.parametrize(
    ("sent", "is_stale"),
    [
        ({"until": ["Q:"], "max_gen_toks": 64}, False),
        ({"until": ["Q:", "</s>"], "max_gen_toks": 64}, False),
        ({}, False),
        ({"max_gen_toks": 9}, True),
        ({"until": ["Q:"]}, True),
        ({"until": [], "max_gen_toks": 64}, True),
        ({"until": ["Q:", "\n\n"], "max_gen_toks": 64}, True),
    ],
)
def test_requests_must_have_the_stated_generation_settings(first_row, sent, is_stale):
    row = saying(0, "2", "2")
    row["arguments"]["gen_args_0"]["arg_1"] = sent
    run = task_of([row], generation_kwargs={"until": ["Q:"], "max_gen_toks": 64})

    assert (first_row(run)["follows_template"] is False) == is_stale


@pytest.mark.parametrize("template", ["{{q}}\nA:", "<function f at 0x7f00>"])
@pytest.mark.parametrize(
    ("shown", "split", "expected"),
    [(0, "test", 0), (1, "test", 1), (1, "train", 0), (3, "train", 3)],
)
def test_an_item_among_its_own_examples(alarms, template, shown, split, expected):
    def row(n):
        own, other = (f"What is the sum of {each} and {each}?" for each in (n, n + 50))
        prompt = f"Sums for small children\n{own if n < shown else other}\nA: 1\n\n"
        prompt += f"Sums for small children\nWhat is 0?\nA: 0\n\nSums for small children\n{own}\nA:"
        return saying(n, str(n), str(n), prompt, doc={"q": own, "topic": "Sums for small children"})

    config = {"num_fewshot": 2, "test_split": "test", "fewshot_split": split}
    found = alarms(task_of([row(n) for n in range(10)], doc_to_text=template, **config))

    assert [(each.check, each.count) for each in found] == (
        [("examples-exclude-item", expected)] if expected else []
    )


@pytest.mark.parametrize(("shown", "expected"), [("Bo", []), ("Ann", ["examples-exclude-item"])])
def test_an_item_whose_options_are_in_its_prompts_among_its_examples(alarmed, shown, expected):
    example = f"They all thanked {shown} for the eggs.\n\n"
    prompt, ending = f"{example}They all thanked Ann", " for the eggs."
    row = row_of(0, prompt, "", [-1, -2], [ending, ending], {"label": 0}, acc=1.0)
    row["arguments"]["gen_args_1"]["arg_0"] = f"{example}They all thanked Cy"

    assert alarmed(task_of([row], doc_to_text="label", num_fewshot=1, test_split="t")) == expected


@pytest.mark.parametrize(("length", "expected"), [(19, []), (20, ["examples-exclude-item"])])
def test_a_question_that_code_wrote_counts_from_twenty_characters(alarmed, length, expected):
    question = "q" * length
    row = saying(0, "17", "17", f"Q: {question} 17\n\nQ: {question}", doc={"q": question})
    code = "functools.partial(<function f at 0x7f00>)"

    assert alarmed(task_of([row], doc_to_text=code, num_fewshot=1, test_split="t")) == expected


def test_an_examples_answer_does_not_hide_that_it_is_the_item(alarmed):
    question = "What is the sum of 8 and 9?"
    row = saying(0, "17", "17", f"{question} 17\n\n{question}", doc={"q": question, "a": "17"})
    run = task_of([row], doc_to_text="<function f at 0x7f00>", num_fewshot=1, test_split="t")

    assert alarmed(run) == ["examples-exclude-item"]


def ifeval_row(reply, flags, whole):
    doc = {"instruction_id_list": ["punctuation:no_comma", "language:x"], "kwargs": [{}, {}]}
    row = row_of(0, SECRET, 0, reply, doc=doc, prompt_level_strict_acc=whole)
    return row | {"inst_level_strict_acc": flags}


IFEVAL = "def process_results(): follow_all_instructions, follow_instruction_list"
DROP = "def process_results(): max_em, get_metrics(preds, gold_answer)"
MC2 = "def process_results_mc2(doc, results): doc['mc2_targets']"


@pytest.mark.parametrize(
    ("code", "row", "right", "wrong", "check_id"),
    [
        (
            MC2,
            lambda it: row_of(
                0, "", 0, [-1, -2], [" a", " b"], {"mc2_targets": {"labels": [1, 0]}}, acc=it
            ),
            *(1 / (1 + exp(-1)), 0.7, "values-follow"),
        ),
        (
            DROP,
            lambda it: row_of(
                0, "", "", "The 12 eggs", doc={"answers": [["12.0"], ["hens"]]}, f1=it
            ),
            *(0.67, 1.0, "values-follow"),
        ),
        (IFEVAL, lambda it: ifeval_row("a, b", [False, True], it), False, True, "values-follow"),
        (
            MINERVA,
            lambda it: row_of(0, "", "17", CLOSING.format(717), exact_match=it),
            *(0, 1, "own-values-follow"),
        ),
    ],
)
def test_values_of_a_popular_tasks_own_code_are_derived(alarmed, code, row, right, wrong, check_id):
    assert alarmed(task_of([row(right)], process_results=code)) == []
    assert alarmed(task_of([row(wrong)], process_results=code)) == [check_id]


@pytest.mark.parametrize(("reply", "expected"), [("a b", []), ("a, b", ["own-values-follow"])])
def test_ifevals_simple_instructions_and_joined_score_are_checked(alarmed, reply, expected):
    run = task_of([ifeval_row(reply, [True, False], False)], process_results=IFEVAL)
    joined = "def agg_inst_level_acc(items):\n inst_level_acc = sum(flat_items) / len(flat_items)"
    run.results["configs"]["a"]["metric_list"] += [
        {"metric": "inst_level_strict_acc", "aggregation": joined}
    ]
    run.results["results"]["a"]["inst_level_strict_acc,none"] = 0.5
    assert alarmed(run) == expected

    run.results["results"]["a"]["inst_level_strict_acc,none"] = 0.52
    assert alarmed(run)[0] == "scores-follow"


@pytest.mark.parametrize(("code", "expected"), [("x = 1", []), ("x = (", ["own-values-follow"])])
def test_code_that_is_not_python_cannot_have_passed(alarmed, code, expected):
    run = task_of([row_of(0, "", "assert x", code, pass_at_1=1.0)])
    run.results["configs"]["a"]["metric_list"][0]["metric"] = "def pass_at_1(): ..."

    assert alarmed(run) == expected


@pytest.mark.parametrize(("label", "expected"), [(0, []), (1, ["values-follow"])])
def test_options_in_the_prompts_are_scored_by_the_documents_label(alarmed, label, expected):
    row = row_of(0, "One", "won", [-1, -2], [" won", " won"], {"label": label}, acc=1.0)
    row["arguments"]["gen_args_1"]["arg_0"] = "The other"

    assert alarmed(task_of([row], doc_to_text="label")) == expected


def test_a_pass_says_which_values_it_took_on_trust(check):
    def notes(value):
        rows = [saying(0, "1", "1"), saying(1, "one", "1", exact_match=value)]
        return check(task_of(rows, process_results="def own(): ...")).findings

    assert notes(0.0) == []
    (note,) = notes(1.0)
    assert (note.check, note.severity) == ("values-recomputed", "note")
    assert "all 2 values of exact_match" in note.message


def test_lowering_a_dotted_capital_i_cuts_the_text_as_lm_eval_does(alarmed):
    run = task_of([saying(0, "İzmir.", "İzmir")])
    run.results["configs"]["a"]["metric_list"][0] |= {"ignore_case": 1, "ignore_punctuation": 1}

    assert alarmed(run) == []


def test_a_sum_in_single_precision_is_accepted_and_a_small_edit_is_not(alarmed):
    values = [np.float32(0.1), np.float32(0.7)] * 1_000
    run = task_of([row_of(n, "", "1", "1", own=float(it)) for n, it in enumerate(values)])
    scores, exact = run.results["results"]["a"], run.results["results"]["a"]["own,none"]
    scores["own,none"] = float(sum(values, np.float32(0)) / len(values))

    assert scores["own,none"] != pytest.approx(exact, rel=1e-6)
    assert alarmed(run) == []
    scores["own,none"] += 1e-4
    assert alarmed(run) == ["scores-follow"]


def test_a_standard_error_in_half_precision_is_accepted(alarmed):
    values = [np.float16(n * 0.37 % 1) for n in range(150)]
    run = task_of([row_of(n, "", "1", "1", own=float(it)) for n, it in enumerate(values)])
    mean = sum(values) / len(values)
    variance = sum((each - mean) ** 2 for each in values) / (len(values) - 1)
    error = (float(variance) / len(values)) ** 0.5
    run.results["results"]["a"] |= {"own,none": float(mean), "own_stderr,none": error}

    assert alarmed(run) == []


def test_a_run_for_predictions_does_not_take_999_for_its_score(alarms):
    run = task_of([row_of(n, "", "1", "1", bypass=0) for n in range(3)])
    run.results["results"]["a"]["bypass,none"] = 999
    run.results["configs"]["a"]["metric_list"] = [{"metric": "bypass"}]

    (finding,) = alarms(run)

    assert "predictions only" in finding.problem


def test_a_task_in_two_subgroups_may_count_twice(found):
    run = LmEvalRun.of(a=choices(8), b=choices(5))
    run.results["group_subtasks"] = {"all": ["x", "y"], "x": ["a"], "y": ["a", "b"]}
    run.results["results"]["all"] = {"sample_len": 21, "acc,none": 15 / 21}

    assert found(run) == {"tasks-counted-once": "note"}


def test_a_group_of_tasks_with_different_metrics_is_a_note(found):
    run = LmEvalRun.of(a=choices(8), b=[saying(n, "1", "1") for n in range(5)])
    run.results["configs"]["b"]["output_type"] = "generate_until"
    run.results["results"]["all"]["exact_match,none"] = 1.0

    assert found(run) == {"group-metrics-alike": "note"}


@pytest.mark.parametrize(("error", "expected"), [(0.13, []), (0.2, ["figures-possible"])])
def test_an_old_groups_standard_error_must_fit_its_tasks_sizes(alarmed, error, expected):
    run = LmEvalRun.of(a=choices(8), b=choices(5))
    old, run.samples = run.results, {}
    tasks = {
        name: {**old["results"][name], "alias": f" - {name}", "sample_len": None} for name in "ab"
    }
    old["results"] = {"all": {"alias": "all", "acc,none": 9 / 13, "acc_stderr,none": error}} | tasks
    old["groups"] = {"all": old["results"]["all"]}
    del old["group_subtasks"], old["n-samples"], old["task_hashes"]

    assert alarmed(run) == [*expected, "samples-logged"]


@pytest.mark.parametrize(("key", "value"), [("acc", 1.5), ("acc", 0.72), ("acc_stderr", 0.4)])
def test_an_accuracy_without_samples_must_be_possible(alarmed, key, value):
    run = LmEvalRun.of(a=choices(5))
    run.samples, run.results["results"]["a"][f"{key},none"] = {}, value

    assert alarmed(run) == ["figures-possible", "samples-logged"]


def test_without_samples_the_gap_between_filters_comes_first(alarms):
    run = LmEvalRun.of(a=choices(8))
    run.samples, run.results["results"]["a"] = {}, {"acc,strict": 0.0, "acc,flexible": 0.75}

    gap, samples = alarms(run)

    assert gap.check == "filters-agree"
    assert "were logged" in samples.problem


@pytest.mark.parametrize(("words", "expected"), [(3, []), (2, ["own-values-follow"])])
def test_wikitext_counts_the_words_of_the_original_page(alarmed, words, expected):
    code = r'len(re.split(r"\s+", doc["page"])), len(doc["page"].encode("utf-8"))'
    row = row_of(0, "", "a, b", "-6.0", doc={"page": "a , b"}, word_perplexity=0)
    run = task_of([row], process_results=code, output_type="loglikelihood_rolling")
    row["word_perplexity"] = [-6.0, words]
    del run.results["configs"]["a"]["metric_list"][0]["aggregation"]
    run.results["results"]["a"] = {"word_perplexity,none": exp(6 / words)}

    assert alarmed(run) == expected
