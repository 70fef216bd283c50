"""Lists a log's settings, under Inspect's own names, each with its kind.

What is unset or at its default is left out, so that logs of different releases compare as equal.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, cast

from crossfoot.reports.model import Setting, SettingKind, SettingTopic
from crossfoot.schemas.evals.settings import MAX_SETTINGS, digest, setting
from crossfoot.schemas.inspect.header import GRADING_SCORERS, LogHeader
from crossfoot.schemas.values import Entry, as_list, as_object, as_text


def _kinds(**names: str) -> dict[str, SettingKind]:
    return {name: cast(SettingKind, kind) for kind, its in names.items() for name in its.split()}


# Any other field of a GenerateConfig is protocol.
GENERATION = _kinds(
    own="extra_headers",
    incidental="""seed max_retries max_transient_retries timeout attempt_timeout stream_idle_timeout
    max_connections adaptive_connections cache cache_prompt batch""",
)
# Any other field of `eval.config` is protocol. Samples that failed are a finding of their own, so
# it does not matter how many failures were allowed.
RUNNING = _kinds(
    incidental="""fail_on_error continue_on_fail retry_on_error notification sentinel_proxy
    score_display acp_server trace max_samples max_dataset_memory max_tasks max_subprocesses
    max_sandboxes sandbox_cleanup sandbox_prebuilt log_samples log_realtime log_images
    log_model_api log_buffer log_shared""",
)
# Any other of `model_args` is the model's own.
MODEL_ARGS = _kinds(
    model="""revision model_path checkpoint subfolder gguf_file peft adapter adapter_path lora
    lora_path lora_modules""",
    protocol="""use_chat_template chat_template_kwargs default_chat_template_kwargs enable_thinking
    thinking reasoning_enabled reasoning_effort do_sample temperature top_p top_k min_p num_beams
    repetition_penalty max_tokens max_new_tokens extra_body generation_config
    override_generation_config safety_settings transforms""",
    incidental="""seed device device_map batch_size base_url host port timeout client_timeout
    max_retries retry_delay stream streaming background service_tier organization project user
    region region_name location cache_dir download_dir local_files_only trust_remote_code
    low_cpu_mem_usage gpu_memory_utilization tensor_parallel_size pipeline_parallel_size
    data_parallel_size max_num_seqs enforce_eager enable_prefix_caching configure_logging
    prompt_cache_key prompt_cache_retention safety_identifier http_client custom_outputs""",
)

_CHOOSING = ("limit", "sample_id", "sample_shuffle")  # they matter only if items were left out
_GENERATION_DEFAULTS = {
    "best_of": 1,
    "num_choices": 1,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "logprobs": False,
    "parallel_tool_calls": True,
    "internal_tools": True,
    "max_tool_output": 16 * 1024,
    "fail_on_refusal": False,
}
_RUNNING_DEFAULTS = {"epochs": 1, "epochs_reducer": ["mean"], "token_limit_type": "all"}
_GRADING_DEFAULTS = {
    "include_history": False,
    "partial_credit": False,
    "model_role": "grader",
    "reducer": "majority",
}
# Of built-in solvers and scorers. Whether a log states a default depends on its release.
_DEFAULTS: dict[str, Entry] = {
    "generate": {"tool_calls": "loop", **_GENERATION_DEFAULTS},
    "multiple_choice": {"cot": False, "multiple_correct": False, "shuffle": False},
    "use_tools": {"tool_choice": "auto", "append": False},
    "match": {"location": "end", "ignore_case": True, "numeric": False},
    "includes": {"ignore_case": True},
    "pattern": {"ignore_case": True, "match_all": False},
    **dict.fromkeys(GRADING_SCORERS, _GRADING_DEFAULTS),
}
_TEXT = re.compile(r"prompt|template|message|instruction|system|pattern|stop|text|[a-z]fix|rubric")
_DEEPEST = 8  # levels of a value that are looked into


class Field(NamedTuple):
    """A setting whose value is still as the log has it."""

    name: str
    value: Any
    kind: SettingKind = "protocol"
    topic: SettingTopic = "options"


def log_settings(
    header: LogHeader, items: Collection[int], graders: Collection[str]
) -> list[Setting]:
    """Lists the settings of a log.

    `items` has a hash of each item, and `graders` the models that were called during scoring.
    """
    commit = as_object(header.spec.get("revision")).get("commit")
    fields = [
        *_task(header, bool(items)),
        *_plan(header),
        *_running(header),
        *_model_fields("", header.generation, header.spec.get("model_args")),
        *_scoring(header),
        *_graders(header, graders),
        Field("model_base_url", header.spec.get("model_base_url"), "incidental"),
        Field("revision.commit", commit, "incidental"),
        Field("packages", header.spec.get("packages"), "incidental"),
    ]
    found = {it.name: it for field in fields for each in _flattened(field) for it in _stored(each)}
    if items:  # their order makes no difference
        found["items"] = Setting("items", digest(sum(items) % 2**63), "protocol", "prompts")
    return list(found.values())


def _stored(field: Field) -> list[Setting]:
    return setting(*field, is_text=bool(_TEXT.search(field.name.rpartition(".")[2])))


def _task(header: LogHeader, has_items: bool) -> Iterator[Field]:
    spec, dataset = header.spec, header.dataset
    yield Field("task_version", spec.get("task_version") or None, topic="prompts")
    yield Field("task_args", spec.get("task_args"), "variant", "prompts")
    yield Field("task_attribs", spec.get("task_attribs"), topic="prompts")
    yield Field("dataset.samples", dataset.get("samples"), topic="prompts")
    kind: SettingKind = "incidental" if has_items else "protocol"
    yield Field("dataset.name", dataset.get("name"), kind, "prompts")
    for name in ("location", "shuffled"):  # the items themselves show whether these mattered
        yield Field(f"dataset.{name}", dataset.get(name), "incidental", "prompts")
    sandbox = spec.get("sandbox")
    if type(sandbox) is list:  # until 2025
        sandbox = dict(zip(("type", "config"), sandbox, strict=False))
    config = as_object(sandbox).get("config")
    yield Field("sandbox.type", as_object(sandbox).get("type"))
    # The folder of a sandbox's file differs between machines.
    yield Field("sandbox.config", re.split(r"[/\\]", config)[-1] if type(config) is str else config)


def _plan(header: LogHeader) -> Iterator[Field]:
    steps = [as_object(each) for each in as_list(header.plan.get("steps"))]
    names = [as_text(step.get("solver")).rpartition("/")[2] for step in steps]
    yield Field("solvers", names, topic="prompts")
    yield Field("solver_args", _without_own_model(header.spec.get("solver_args"), header.model))
    yield Field("finish", _without_own_model(header.plan.get("finish"), header.model))
    seen: Counter[str] = Counter()
    for name, step in zip(names, steps, strict=True):
        label = f"{name}{seen[name] or ''}"
        seen[name] += 1
        params = as_object(_without_own_model(step.get("params"), header.model))
        params = params | {"kwargs": None} | as_object(params.get("kwargs"))
        for key, value in _without(params, _DEFAULTS.get(name, {})).items():
            if name == "generate":
                yield Field(f"{label}.{key}", value, GENERATION.get(key, "protocol"))
            else:
                yield Field(f"{label}.{key}", value, topic="prompts")


def _running(header: LogHeader) -> Iterator[Field]:
    is_subset = len(header.sample_ids) != header.dataset.get("samples")
    for name, value in _without(header.config, _RUNNING_DEFAULTS).items():
        if name in _CHOOSING:
            yield Field(name, value, "protocol" if is_subset else "incidental", "prompts")
        elif value is not False:
            yield Field(name, value, RUNNING.get(name, "protocol"))
    changed: dict[str, list[Any]] = {}
    for update in header.config_updates:
        for change in map(as_object, as_list(as_object(update).get("changes"))):
            if change.get("config") != "concurrency":
                changed.setdefault(as_text(change.get("name")), []).append(change.get("value"))
    for name, values in changed.items():
        yield Field(f"config_updates.{name}", values, (RUNNING | GENERATION).get(name, "protocol"))


def _model_fields(prefix: str, config: Any, args: Any) -> Iterator[Field]:
    for name, value in _without(as_object(config), _GENERATION_DEFAULTS).items():
        if name == "stop_seqs":
            value = sorted(map(str, as_list(value)))
        topic: SettingTopic = "prompts" if name == "system_message" else "options"
        yield Field(prefix + name, value, GENERATION.get(name, "protocol"), topic)
    for name, value in as_object(args).items():
        yield Field(f"{prefix}model_args.{name}", value, MODEL_ARGS.get(name, "own"))


def _scoring(header: LogHeader) -> Iterator[Field]:
    yield Field("scorers", sorted(header.scorers), topic="judges")
    for key, scorer in header.scorers.items():
        options = _without(scorer.options, _DEFAULTS.get(scorer.name, {}))
        if scorer.name in GRADING_SCORERS:
            options |= {"model": None, "model_role": None}  # `_graders` says whom they stand for
        yield Field(key, options, topic="judges")
        yield Field(f"{key}.metrics", _metric_names(scorer.metrics), topic="judges")
    yield Field("metrics", _metric_names(header.spec.get("metrics")), topic="judges")
    yield Field("headline_metric", header.spec.get("headline_metric"), topic="judges")


def _graders(header: LogHeader, called: Collection[str]) -> Iterator[Field]:
    """Names the models that graded, however they were chosen, and those in other roles."""
    roles = dict(header.roles)
    grading = [each for each in header.scorers.values() if each.name in GRADING_SCORERS]
    graders = [it.options.get("model") or roles.get(it.role) or header.model for it in grading]
    for scorer in grading:
        if not scorer.options.get("model") and scorer.role != "grader":
            roles.pop(scorer.role, None)
    if (by_role := roles.pop("grader", None)) and by_role not in graders:
        graders.append(by_role)
    named = set(_strings([graders, roles, [each.options for each in header.scorers.values()]]))
    graders += sorted(set(called) - named)
    for at, grader in enumerate(graders):
        yield Field(f"grader{at or ''}", grader, topic="judges")
    yield Field("model_roles", roles, topic="judges")


def _flattened(field: Field, depth: int = 2) -> Iterator[Field]:
    """Gives each entry of a dictionary a dotted name, so that a reason can name it."""
    name, value = field.name, field.value
    if _is_model(value):
        yield field._replace(value=value["model"])
        for each in _of_other_model(f"{name}.", value):
            yield from _flattened(field._replace(name=each.name, value=each.value), 0)
    elif type(value) is dict and depth and len(value) <= MAX_SETTINGS:
        for key, each in value.items():
            yield from _flattened(field._replace(name=f"{name}.{key}", value=each), depth - 1)
    elif name.rpartition(".")[2] == "seed" and field.kind != "variant" and field.topic == "options":
        yield field._replace(kind="incidental", topic="seed")
    else:
        yield field._replace(value=_comparable(value))


def _comparable(value: Any, depth: int = _DEEPEST) -> Any:
    """Takes out of a value what differs between two machines or two runs."""
    if depth and _is_model(value):
        fields = {each.name: each.value for each in _of_other_model("", value)}
        return _comparable([value["model"], fields] if fields else value["model"], depth - 1)
    if depth and type(value) is list:
        return [_comparable(each, depth - 1) for each in value]
    if depth and type(value) is dict:
        # A chat message has an id that is made up for each run.
        kept = _without(value, {"id": value.get("id")} if "role" in value else {})
        return {key: _comparable(each, depth - 1) for key, each in kept.items()}
    return value


def _of_other_model(prefix: str, model: Entry) -> list[Field]:
    """Lists how a grader or another helper was set up, apart from where and how fast it ran."""
    fields = _model_fields(prefix, model.get("config"), model.get("args", model.get("model_args")))
    return [each for each in fields if each.kind != "incidental" and setting(*each)]


def _without_own_model(value: Any, model: str, depth: int = _DEEPEST) -> Any:
    """Takes out the model under test, so that a solver that is given it is the same for each."""
    if value == model or (_is_model(value) and value["model"] == model):
        return None
    if depth and type(value) is list:
        return [_without_own_model(each, model, depth - 1) for each in value]
    if depth and type(value) is dict:
        return {key: _without_own_model(each, model, depth - 1) for key, each in value.items()}
    return value


def _metric_names(metrics: Any) -> Any:
    """Shortens a list of metrics that have no options to their names."""
    listed = [as_object(each) for each in as_list(metrics)]
    if listed and all("name" in each and not each.get("options") for each in listed):
        return [as_text(each["name"]).rpartition("/")[2] for each in listed]
    return metrics and [metrics]


def _is_model(value: Any) -> bool:
    return type(value) is dict and type(value.get("model")) is str and "config" in value


def _without(values: Entry, defaults: Entry) -> Entry:
    return {key: each for key, each in values.items() if each not in (None, defaults.get(key))}


def _strings(value: Any, depth: int = _DEEPEST) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif depth:
        for each in as_list(value) or as_object(value).values():
            yield from _strings(each, depth - 1)
