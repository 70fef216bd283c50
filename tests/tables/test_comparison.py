"""The comparison of settings that history, `diff` and the board share."""

import subprocess
import sys
from typing import get_args

import pytest

from crossfoot.reports import comparison
from crossfoot.reports.model import Attempt, Setting, SettingKind
from crossfoot.storage import upgrade


def shots(count):
    return Setting("num_fewshot", count, "variant", "prompts")


def prompts(digest):
    return Setting("prompts", digest, "protocol", "prompts")


def protocol(name, value, topic="options"):
    return Setting(name, value, "protocol", topic)


def column(**rows):
    return {name: Attempt(sut=name, benchmark="t", settings=its) for name, its in rows.items()}


def test_it_loads_without_numpy():
    code = "import sys, crossfoot.reports.comparison; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_only_the_minority_is_named_with_the_setting_and_both_values():
    rows = column(a=[shots(5), prompts("#1")], b=[shots(5), prompts("#1")], c=[shots(0)])
    assert comparison.unlike_rows(rows) == {
        "c": "It was not measured like a and b: num_fewshot is 0 here and 5 there."
    }


@pytest.mark.parametrize("counts", [(0, 5), (0, 0, 5, 5), (0, 1, 5), (0, 0, 1, 5)])
def test_with_no_majority_every_row_is_named(counts):
    rows = column(**{f"m{at}": [shots(count)] for at, count in enumerate(counts)})
    assert comparison.unlike_rows(rows).keys() == rows.keys()


def test_a_models_own_and_incidental_settings_may_differ_and_1_is_1_point_0():
    rows = column(
        a=[
            Setting("dtype", "f16", "own"),
            Setting("device", "cpu", "incidental"),
            protocol("t", 1),
        ],
        b=[Setting("dtype", "f32", "own"), protocol("t", 1.0)],
    )
    assert not comparison.unlike_rows(rows)
    assert [each.name for each in comparison.changes_over_time(*rows.values())] == ["dtype"]


def test_what_may_differ_excuses_what_follows_from_it_and_nothing_else():
    five = [shots(5), prompts("#5"), protocol("fewshot_split", "dev", "prompts")]
    rows = column(a=[shots(0), prompts("#0")], b=five)
    assert not comparison.unlike_rows(rows, ["num_fewshot"])
    assert comparison.allowed_differences(rows, ["num_fewshot"]) == {
        "num_fewshot": {"a": "0", "b": "5"}
    }
    rows |= column(b=[*five, protocol("system_instruction", "#9", "prompts")])
    assert "system_instruction" in comparison.unlike_rows(rows, ["num_fewshot"])["b"]
    alike = column(a=[shots(0), prompts("#0")], b=[shots(0), prompts("#1")])
    assert comparison.unlike_rows(alike, ["num_fewshot"])


def test_a_short_name_does_not_reach_a_graders_setting():
    rows = column(
        a=[protocol("generation_kwargs.temperature", 1)],
        b=[protocol("generation_kwargs.temperature", 0)],
    )
    assert not comparison.unlike_rows(rows, ["temperature"])
    rows = column(
        **{
            k: [protocol("grader.temperature", v, "judges")]
            for k, v in zip("ab", (0, 1), strict=True)
        }
    )
    assert comparison.unlike_rows(rows, ["temperature"])
    assert not comparison.unlike_rows(rows, ["grader.temperature"])


def test_seeds_may_differ_between_repeats_and_over_time_but_not_down_a_column():
    rows = column(
        a=[protocol("fewshot_seed", 1, "seed"), prompts("#1")],
        b=[protocol("fewshot_seed", 2, "seed"), prompts("#2")],
    )
    assert comparison.unlike_rows(rows)
    assert not comparison.unlike_rows(rows, repeats=True)
    assert not comparison.changes_over_time(*rows.values())


def test_an_unstated_value_sets_no_row_apart_and_hides_no_difference():
    rows = column(a=[prompts("#1")], b=[prompts(comparison.UNSTATED)], c=[prompts("#1")])
    assert not comparison.unlike_rows(rows)
    assert comparison.unlike_rows(rows | column(d=[prompts("#2")])).keys() == {"d"}


def test_of_reports_without_settings_only_modelbenchs_can_be_compared_and_only_with_each_other():
    def unlike(attempts, harness="modelbench"):
        return comparison.unlike_rows(upgrade.comparable(attempts, {harness}))

    old = {name: Attempt(sut=name, benchmark="t", setup={"annotators": "ab"}) for name in "ab"}
    odd = {"c": Attempt(sut="c", benchmark="t", setup={"annotators": "0123456789"})}
    assert not unlike(old)
    assert unlike(old | odd) == {
        "c": "It was not measured like a and b: annotators is #01234567 here and #ab there."
    }
    assert unlike(old | column(c=[shots(0)])).keys() == {"a", "b"}
    assert unlike(old, "lm-eval").keys() == {"a", "b"}
    assert not unlike(odd, "lm-eval")


@pytest.mark.parametrize(
    ("where", "fits"),
    [
        ({"num_fewshot": 5}, True),
        ({"num_fewshot": 0}, False),
        ({"revision": "main", "system_instruction": "not set"}, True),
        ({"revision": "step2000"}, False),
        ({"num_fewshots": 5}, False),
    ],
)
def test_where_asks_for_values_and_knows_the_defaults(where, fits):
    assert comparison.matches([shots(5)], where) == fits


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ("exact_match,flexible-extract", "exact_match, flexible-extract"),
        ("exact_match", "exact_match, strict-match"),
        ("acc,none", "acc"),
        ("match/accuracy", "accuracy, match"),
        ("acc_norm", None),
    ],
)
def test_a_metric_is_named_as_its_harness_names_it(wanted, found):
    filtered = ["exact_match, strict-match", "exact_match, flexible-extract"]
    metrics = [*filtered, "acc, voted", "acc", "accuracy, match"]
    assert comparison.metric_named(wanted, metrics) == found


def attempt(*settings, **fields):
    return Attempt(sut="m", benchmark="t", settings=list(settings), **fields)


def described(before, after):
    return comparison.describe(comparison.changes(before, after, comparison.HISTORY_KINDS))


SEED = Setting("seed", 1, "incidental", "seed")
OF_EACH_KIND = [Setting(kind, 1, kind) for kind in get_args(SettingKind)]


@pytest.mark.parametrize(
    ("value", "text"),
    [(None, "not set"), (True, "true"), (1.0, "1"), (0.5, "0.5"), (0, "0"), ("High", "High")],
)
def test_a_value_is_shown_as_people_write_it(value, text):
    assert comparison.shown(value) == text


@pytest.mark.parametrize("setting", OF_EACH_KIND)
def test_each_kind_of_setting_has_its_uses(setting):
    one, other = attempt(SEED), attempt(SEED, setting)
    uses = {
        "model": not comparison.is_same_model(one, other),
        "subject": comparison.identity(other.settings),
        "column": comparison.unlike_rows({"a": one, "b": other}),
        "history": comparison.changes_over_time(one, other),
        "protocol": setting.name in comparison.shared_protocol([other]),
        "setup": comparison.setup_hashes(other.settings),
    }
    assert {use for use, applies in uses.items() if applies} == {
        "model": {"model", "subject", "history"},
        "variant": {"subject", "column", "history", "protocol", "setup"},
        "protocol": {"column", "history", "protocol", "setup"},
        "own": {"history"},
        "incidental": set(),
    }[setting.kind]


def test_another_name_is_another_model():
    assert not comparison.is_same_model(*column(a=[], b=[]).values())


def test_keys_do_not_depend_on_the_order_or_the_type_of_values():
    assert comparison.identity([shots(5.0), Setting("a", True, "model")]) == (
        ("a", "true"),
        ("num_fewshot", "5"),
    )
    assert comparison.seeds([SEED, shots(5), protocol("few", 2, "seed")]) == (
        ("few", "2"),
        ("seed", "1"),
    )


def test_the_setup_has_a_hash_of_each_topic_under_its_released_key():
    topics = {
        "prompts": "prompt file",
        "judges": "annotators",
        "options": "SUT options",
        "references": "reference",
    }
    for topic, key in topics.items():
        one, other = (comparison.setup_hashes([protocol("x", it, topic)]) for it in (1, 2))
        assert list(one) == [key]
        assert len(one[key]) == 16
        assert one != other


def test_changes_are_described_causes_first_and_the_first_three_with_values():
    before = [prompts("#1"), protocol("a", "#1"), protocol("b", 1), protocol("y", 1), shots(0)]
    after = [prompts("#2"), protocol("a", "#2"), protocol("b", "#2"), protocol("x", 2), shots(0)]
    assert described(before, [*after, Setting("revision", "v2", "model")]) == (
        "revision was main, now v2; x was not set, now 2; y was 1, now not set; also b, a, prompts"
    )
    assert described([protocol("epochs", 3.0)], []) == "epochs was 3, now 1"
    assert described([protocol("a", "#1"), protocol("z", "#1")], [protocol("a", "#2")]).startswith(
        "z"
    )
    assert described([prompts("#1")], [protocol("z", "#1")]).startswith("z")
    assert described([prompts("#1")], [prompts("#2")]) == "prompts was #1, now #2"
    assert described([protocol("a", 1)], [protocol("a", 1.0)]) == ""
    assert described([], [protocol("a", 1), shots(5)]).startswith("num_fewshot")
    assert described([], [protocol("b", 1), protocol("a", "word")]).startswith("a was")


@pytest.mark.parametrize(
    ("cause", "effect"),
    [
        ("num_fewshot", "fewshot_split"),
        ("num_fewshot", "fewshot_seed"),
        ("num_fewshot", "fewshot_config"),
        ("num_fewshot", "fewshot_delimiter"),
        ("num_fewshot", "fewshot_as_multiturn"),
        ("apply_chat_template", "fewshot_as_multiturn"),
        ("description", "prompts"),
    ],
)
def test_a_setting_that_follows_from_another_is_not_named_and_may_differ_with_it(cause, effect):
    rows = column(a=[SEED], b=[protocol(cause, 1, "prompts"), protocol(effect, "#1", "prompts")])
    assert described([], rows["b"].settings) == f"{cause} was not set, now 1"
    assert not comparison.unlike_rows(rows, [cause])
    assert comparison.unlike_rows(rows, [effect])


def test_an_option_that_may_differ_does_not_excuse_other_prompts():
    rows = column(a=[protocol("top_p", 1), prompts("#1")], b=[prompts("#2")])
    assert comparison.unlike_rows(rows, ["top_p"])["a"].endswith(
        ": prompts is #1 here and #2 there."
    )
    assert comparison.unlike_rows(rows, repeats=True)["a"].count("top_p") == 1


@pytest.mark.parametrize(
    ("before", "after", "names"),
    [
        ({}, {}, ["top_p", "documents", "prompts"]),
        ({"sampled": True}, {}, ["top_p"]),
        ({}, {"sampled": True}, ["top_p"]),
    ],
)
def test_history_does_not_compare_a_samples_items(before, after, names):
    old, new = (
        attempt(
            protocol("top_p", at),
            protocol("documents", f"#{at}", "prompts"),
            prompts(f"#{at}"),
            **its,
        )
        for at, its in enumerate([before, after])
    )
    assert [each.name for each in comparison.changes_over_time(old, new)] == names


def test_history_passes_over_another_seed_and_what_is_not_stated_and_nothing_else():
    def changed(one, other):
        return [each.name for each in comparison.changes_over_time(attempt(*one), attempt(*other))]

    assert changed([SEED], [protocol("few", 2, "seed"), prompts("#1"), shots(5)]) == ["num_fewshot"]
    for pair in ([], [shots(5)]), ([prompts("?")], [prompts("#1")]):
        assert changed(*pair) == changed(*reversed(pair)) == []


def test_each_side_is_set_against_the_largest_other_whatever_the_order_of_rows():
    counts = {"g": 1, "f": 0, "e": 0, "d": 5, "c": 5, "b": 5, "a": 2}
    reasons = comparison.unlike_rows(column(**{k: [shots(v)] for k, v in counts.items()}))
    assert (
        reasons["a"] == "It was not measured like b and 2 more: num_fewshot is 2 here and 5 there."
    )
    assert reasons["b"] == "It was not measured like e and f: num_fewshot is 5 here and 0 there."
    assert (
        reasons["e"] == "It was not measured like b and 2 more: num_fewshot is 0 here and 5 there."
    )
    assert "checked again" in comparison.unlike_rows(column(a=[], b=[shots(0)]))["a"]


def test_a_report_without_settings_has_no_vote():
    rows = column(a=[], b=[], c=[shots(5)], d=[shots(5)], e=[shots(0)])
    assert comparison.unlike_rows(rows).keys() == {"a", "b", "e"}


@pytest.mark.parametrize(
    ("values", "unlike"),
    [
        (["?", "?"], ""),
        (["?", "?", "#1"], ""),
        (["?", None, None], ""),
        (["?", None, None, "#1"], "d"),
        (["#2", "?", "#1", "#1"], "a"),
        (["#2", "#1", "?"], "b"),
    ],
)
def test_an_unstated_value_is_taken_for_the_usual_one(values, unlike):
    rows = {
        label: attempt(shots(0), *([prompts(value)] if value else []))
        for label, value in reversed(list(zip("abcd", values, strict=False)))
    }
    assert "".join(comparison.unlike_rows(rows)) == unlike


def test_an_unstated_value_does_not_hide_the_rows_other_settings():
    rows = column(
        a=[shots(0), prompts("?")], b=[shots(5), prompts("#1")], c=[shots(5), prompts("#1")]
    )
    assert comparison.unlike_rows(rows)["a"].endswith(": num_fewshot is 0 here and 5 there.")


@pytest.mark.parametrize(
    ("before", "after", "may_differ", "is_repair"),
    [
        ([shots(0)], [shots(5)], [], True),
        ([shots(0)], [shots(1)], [], False),
        ([shots(5)], [shots(5)], [], False),
        ([shots(0)], [shots(5)], ["num_fewshot"], False),
        ([], [shots(5)], [], False),
    ],
)
def test_a_repair_brings_a_row_that_was_unlike_into_line(before, after, may_differ, is_repair):
    peers = [attempt(shots(5)), attempt(shots(5))]
    assert comparison.is_repair(attempt(*before), attempt(*after), peers, may_differ) == is_repair


def test_footnotes_are_for_allowed_settings_that_do_differ():
    rows = column(a=[protocol(name, 1.0) for name in "zyxwv"], b=[protocol("x", 1)])
    assert list(comparison.allowed_differences(rows, list("vxyz")).items()) == [
        (name, {"a": "1", "b": "not set"}) for name in "vyz"
    ]


def test_a_protocol_has_what_all_rows_share_with_the_seeds_and_the_harnesss_version():
    versions = [
        Setting(name, "1", "incidental") for name in ("lm_eval_version", "packages.inspect_ai")
    ]
    shared = [shots(5), SEED, *versions]
    rows = [
        attempt(
            *shared,
            prompts("?"),
            protocol("top_p", at),
            Setting("other_seed", at, "incidental", "seed"),
        )
        for at in (1, 2)
    ]
    expected = {each.name: each.value for each in shared}
    assert comparison.shared_protocol(rows) == expected
    assert comparison.shared_protocol([]) == {}


@pytest.mark.parametrize(
    ("name", "topic", "asked", "is_named"),
    [
        ("model_args.revision", "options", "model_args", True),
        ("model_args.revision", "options", "vision", False),
        ("model_args.revision", "options", "model", False),
        ("grader.top_p", "judges", "grader", True),
        ("grader.top_p", "judges", "grade", False),
    ],
)
def test_a_name_means_whole_dotted_parts(name, topic, asked, is_named):
    assert comparison.is_named(protocol(name, 1, topic), ["other", asked]) == is_named


def test_where_takes_an_unset_setting_for_false_or_its_default_and_a_set_one_for_neither():
    assert comparison.matches([], {"thinking": False, "model_args.revision": "main", "epochs": 1})
    assert comparison.matches([], {"revision": "not set"})
    assert not comparison.matches([protocol("epochs", 3)], {"epochs": 1})
