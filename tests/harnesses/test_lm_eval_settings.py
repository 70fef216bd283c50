import pytest

from crossfoot.reports.comparison import COLUMN_KINDS, changes, identity
from crossfoot.schemas.lm_eval.settings import run_settings, task_settings
from support import lm_eval_fields as fields
from support.json_paths import change
from support.lm_eval_runs import SECRET, LmEvalRun, choice_row, choices, row_of, task_of

KINDS = ("model", "variant", "protocol", "own", "incidental")
OTHER = {
    "model_args": {"pretrained": "m", "dtype": "float16"},
    "dataset_kwargs": {"revision": "v2"},
    "fewshot_config": {"sampler": "first_n"},
    "generation_kwargs": {"min_p": 0.1},
    "metadata": {"version": 2},
    "metric_list": [{"metric": "f1"}],
    "filter_list": [{"name": "last", "filter": []}],
    "num_fewshot": 3,
    "limit": 10,
    "fewshot_as_multiturn": True,
}


def settings(*edits, has_samples=False):
    document = {
        "model_name": "m",
        "chat_template": "",
        "system_instruction": "Be brief.",
        "config": {"model": "hf", "model_args": {"pretrained": "m"}},
        "configs": {"a": {"num_fewshot": 5, "output_type": "generate_until", "metadata": {}}},
    }
    for path, value in edits:
        change(document, path, value)
    return task_settings(document, "a", has_samples) + run_settings(document)


def differences(one, other, kinds=KINDS):
    return {each.name: each.kind for each in changes(one, other, kinds)}


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        (prefix + name, kind)
        for prefix, table in (
            ("", fields.TOP_LEVEL),
            ("config/", fields.CONFIG),
            ("configs/a/", fields.TASK),
        )
        for name, kind in table.items()
    ],
)
def test_each_field_that_lm_eval_writes_has_its_kind(path, kind):
    other = settings((path, OTHER.get(path.rpartition("/")[2], "other")))

    assert set(differences(settings(), other).values()) == ({kind} if kind else set())


@pytest.mark.parametrize(
    ("path", "value", "name"),
    [
        ("chat_template", None, "apply_chat_template"),
        ("configs/a/generation_kwargs", {"max_tokens": 9}, "generation_kwargs.max_gen_toks"),
        ("config/model_args/max_gen_toks", 9, "generation_kwargs.max_gen_toks"),
        ("config/model_args/enable_thinking", False, "model_args.enable_thinking"),
        ("configs/a/generation_kwargs", {"novel": 1}, "generation_kwargs.novel"),
        ("configs/a/metadata/max_seq_lengths", [4096], "metadata.max_seq_lengths"),
        ("configs/a/generation_kwargs", {"yes_token": "Yes"}, "generation_kwargs.yes_token"),
        ("configs/a/field_of_a_fork", 1, "field_of_a_fork"),
        (
            "configs/a/metric_list",
            [{"metric": "exact_match", "ignore_case": True}],
            "metric_list.exact_match.ignore_case",
        ),
    ],
)
def test_a_difference_in_protocol_has_lm_evals_name(path, value, name):
    assert differences(settings(), settings((path, value)))[name] == "protocol"


@pytest.mark.parametrize(
    ("path", "one", "other"),
    [
        ("configs/a/generation_kwargs", None, {"max_new_tokens": 256, "temperature": 0.0}),
        ("configs/a/generation_kwargs", {"until": "a"}, {"until": ["a"], "do_sample": False}),
        ("configs/a/generation_kwargs", {"seed": 1}, {"seed": 2, "top_p": 1.0}),
        ("configs/a/repeats", None, 1),
        ("configs/a/metric_list", None, [{"metric": "exact_match", "aggregation": "mean"}]),
        ("configs/a/fewshot_config", None, {"sampler": "default", "samples": None}),
        ("configs/a/doc_to_text", *(f"partial(<function f at 0x7f{n}f100>)" for n in "12")),
        ("configs/a/dataset_kwargs", {"data_files": "/a/d.json"}, {"data_files": "/b/d.json"}),
        ("configs/a/metadata", {"config_source": "/a/t.yaml"}, {"config_source": "/b/t.yaml"}),
        ("configs/a/metadata", {"pretrained": "one"}, {"pretrained": "other"}),
        ("chat_template", "", "{{ messages }}"),
    ],
)
def test_what_differs_between_sound_models_is_not_protocol(path, one, other):
    assert differences(settings((path, one)), settings((path, other)), COLUMN_KINDS) == {}


def test_model_args_are_the_same_as_text_and_as_an_object():
    text = settings(("config/model_args", "pretrained=m,revision=main,max_length=9,add_bos=True"))
    object = settings(("config/model_args", {"pretrained": "m", "max_length": 9, "add_bos": True}))

    assert differences(text, object) == {}


def test_the_settings_of_examples_do_not_count_without_examples():
    no_shots = ("configs/a/num_fewshot", 0)
    other = settings(no_shots, ("config/fewshot_seed", 7), ("fewshot_as_multiturn", True))

    assert differences(settings(no_shots), other) == {}


@pytest.mark.parametrize(("shots", "kind"), [(0, "incidental"), (1, "protocol")])
def test_a_data_files_name_counts_only_if_the_samples_hide_its_examples(shots, kind):
    def of(file):
        edits = ("configs/a/num_fewshot", shots), ("configs/a/dataset_kwargs", {"data_files": file})
        return settings(*edits, has_samples=True)

    assert differences(of("a.json"), of("b.json")) == {"dataset_kwargs.data_files": kind}


def test_a_revision_an_adapters_base_and_an_unnamed_models_arguments_tell_models_apart():
    def subject(arguments, name="m", date=1):
        return identity(
            settings(("config/model_args", arguments), ("model_name", name), ("date", date))
        )

    assert subject("pretrained=m,revision=step1") == (
        ("model_args.revision", "step1"),
        ("num_fewshot", "5"),
    )
    assert subject("peft=m,pretrained=a") != subject("peft=m,pretrained=b")
    assert subject("model=m,base_url=http://a") == subject("model=m,base_url=http://b")
    assert subject("base_url=http://a", "qdpv68r5") != subject("base_url=http://b", "qdpv68r5")
    assert subject("base_url=http://a", "qdpv68r5") == subject(
        "base_url=http://a,timeout=9", "qdpv68r5", 2
    )
    assert subject(None, "qdpv68r5") != subject(None, "qdpv68r5", 2)


def test_no_text_path_or_secret_is_kept():
    found = settings(
        ("system_instruction", SECRET),
        ("config/use_cache", f"/home/{SECRET}"),
        ("config/model_args", f"model=m,api_key={SECRET},base_url=http://u:{SECRET}@h,x={SECRET}"),
        ("configs/a/generation_kwargs", {"until": [SECRET], "headers": {"a": SECRET}}),
        ("configs/a/doc_to_text", SECRET),
        ("configs/a/dataset_path", f"/{SECRET}/data"),
    )

    assert SECRET not in str(found)
    assert not any("api_key" in each.name for each in found)


def test_the_items_themselves_are_compared_in_any_order(check):
    def protocol(rows):
        return check(LmEvalRun.of(a=rows)).attempts[0].settings

    assert differences(protocol(choices()), protocol(choices()[::-1])) == {}
    other = [*choices(7), choice_row(9) | {"doc_id": 7}]
    assert differences(protocol(choices()), protocol(other)).keys() == {"documents", "prompts"}


@pytest.mark.parametrize(("template", "expected"), [(None, {"prompts"}), ("", set())])
def test_prompts_are_compared_as_far_as_sound_runs_share_them(check, template, expected):
    def protocol(*prompts):
        rows = [row_of(n, it, "1", "1", exact_match=1.0) for n, it in enumerate(prompts)]
        run = task_of(rows, num_fewshot=1)
        run.results["chat_template"] = template
        return check(run).attempts[0].settings

    usual = protocol("One\n\nQ", "Two\n\nR")

    assert differences(usual, protocol("One\n\nQ", "Drawn on another device\n\nR")) == {}
    assert differences(usual, protocol("From other data\n\nQ", "Two\n\nR")).keys() == expected
    assert differences(usual, protocol("One\n\nQ", "Two\n\nR, it is 1")).keys() == expected


def test_under_a_chat_template_the_examples_are_compared_and_the_template_is_not(check):
    def protocol(turn, example):
        said = ["Q: " + example + "\nA:", "2", "Q: 2+2\nA:"]
        row = row_of(0, "".join(map(turn.format, said)), "4", "4", exact_match=1.0)
        run = task_of([row], num_fewshot=1, doc_to_text="Q: {{q}}\nA:")
        run.results["chat_template"] = ""
        return check(run).attempts[0].settings

    usual = protocol("<|turn|>{}<|end|>\n", "1+1")

    assert differences(usual, protocol("Today is Monday. [INST] {} [/INST]", "1+1")) == {}
    assert differences(usual, protocol("<|turn|>{}<|end|>\n", "3-1")).keys() == {"prompts"}


def test_a_run_for_predictions_has_no_score_and_has_lost_nothing(check):
    run = LmEvalRun.of(a=choices())
    run.samples["a"] = [row | {"metrics": []} for row in choices()]
    for row in run.samples["a"]:
        del row["acc"]
    run.results["configs"]["a"]["metric_list"] = [{"metric": "bypass"}]
    run.results["results"]["a"] = {"sample_len": 0}
    run.results["n-samples"]["a"]["effective"] = 0

    report = check(run)

    assert [each.check for each in report.findings] == ["headline-recomputed"]
    assert (report.attempts[0].predictions_only, report.attempts[0].sampled) == (True, False)
