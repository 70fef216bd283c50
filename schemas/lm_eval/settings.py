"""The settings of a run and of each of its tasks, under lm-eval's own names.

A field that is not named here counts as protocol in a task's config, and as the model's own in
`model_args`. What has no effect on a task, such as the few-shot seed at 0 shots, is not compared.
"""

import re
from typing import Any

from crossfoot.reports.model import Setting, SettingKind, SettingTopic
from crossfoot.schemas.credentials import is_secret_name
from crossfoot.schemas.evals.settings import comparable, digest, setting, settings_in
from crossfoot.schemas.lm_eval.results import (
    DEFAULT_METRICS,
    MODEL_KEYS,
    TOKEN_LIMITS,
    TaskConfig,
    default_aggregation,
    example_split,
    function_name,
    model_arguments,
)
from crossfoot.schemas.values import Entry, as_count, as_list, as_number, as_object, as_text

# In `model_args`.
_CHECKPOINT = {
    *("revision", "subfolder", "gguf_file", "checkpoint", "checkpoint_dir", "ckpt_step", "load"),
    *("lora_local_path", "lora_path", "adapter", "adapter_path"),
}
_PROTOCOL = {"enable_thinking", "chat_template_args", "reasoning_effort", "system_prompt"}
_GENERATION = {"temperature", "top_p", "top_k"}
_ADDRESSES = {"base_url", "api_base", "url", "host", "port", "endpoint"}
_RESOURCES = {
    *("batch_size", "max_batch_size", "device", "device_map", "parallelize", "gpus"),
    *("num_concurrent", "max_retries", "timeout", "verify_certificate", "header", "seed"),
    *("trust_remote_code", "cache_dir", "download_dir", "offload_folder", "low_cpu_mem_usage"),
    *("tensor_parallel_size", "data_parallel_size", "pipeline_parallel_size", "tp_size", "dp_size"),
    *("gpu_memory_utilization", "max_memory_per_gpu", "max_cpu_memory", "swap_space"),
    *("enforce_eager", "enable_prefix_caching", "max_num_seqs", "distributed_executor_backend"),
}

# In `config`, and at the top of the file.
_OWN = ("model", "model_dtype", "model_sha", "peft_sha", "delta_sha", "model_num_parameters")
_SEEDS = ("random_seed", "numpy_seed", "torch_seed")
_INCIDENTAL = ("batch_size", "device", "bootstrap_iters")
_TOKENS = ("tokenizer_pad_token", "tokenizer_eos_token", "tokenizer_bos_token", "eot_token_id")
_VERSIONS = ("lm_eval_version", "git_hash", "transformers_version")

# In a task's config.
_LABELS = {"task", "task_alias", "tag", "group", "group_alias", "unsafe_code"}
_UNUSED = {"should_decontaminate", "doc_to_decontamination_query"}
_TEMPLATE = {
    *("description", "gen_prefix", "doc_to_text", "doc_to_target", "doc_to_choice"),
    *("doc_to_image", "doc_to_audio", "use_prompt", "target_delimiter", "custom_dataset"),
    "process_docs",
}
_READ_APART = {
    *("dataset_path", "dataset_name", "dataset_kwargs", "test_split", "validation_split"),
    *("training_split", "fewshot_split", "fewshot_config", "fewshot_delimiter", "num_fewshot"),
    *("metric_list", "filter_list", "process_results", "generation_kwargs", "metadata"),
}
_DEFAULTS = {"description": "", "target_delimiter": " ", "repeats": 1}
_LOADING = {"trust_remote_code", "cache_dir", "num_proc", "download_mode", "verification_mode"}
_LOCATIONS = {"data_files", "data_dir"}
_NEUTRAL_GENERATION = {
    **dict.fromkeys(("top_p", "repetition_penalty", "num_beams", "n"), 1),
    **dict.fromkeys(("min_p", "presence_penalty", "frequency_penalty"), 0),
}
_MADE_UP_NAME = re.compile(r"[a-z0-9]{8}")


def run_settings(document: Entry) -> list[Setting]:
    """Lists the settings that all the tasks of a run share."""
    config, arguments = as_object(document.get("config")), model_arguments(document)
    found = _model(document, config, arguments)
    for key, value in arguments.items():
        name = f"model_args.{key}"
        if key in _PROTOCOL:
            found += setting(name, value, "protocol", is_text=key == "system_prompt")
        elif key in _ADDRESSES or key in _RESOURCES:
            topic: SettingTopic = "seed" if key == "seed" else "options"
            found += setting(name, value, "incidental", topic, is_text=key != "device")
        elif key not in (*MODEL_KEYS, *_CHECKPOINT, *_GENERATION, "max_gen_toks"):
            found += setting(name, value, "own", is_text=key not in ("dtype", "quantization"))
    # An API's template is recorded as "", and no template as null.
    template = document.get("chat_template")
    instruction = document.get("system_instruction") or document.get("system_instruction_sha")
    found += setting("apply_chat_template", template is not None, "protocol", "prompts")
    found += setting("chat_template", template or None, "own", "prompts", is_text=True)
    found += setting("system_instruction", instruction, "protocol", "prompts", is_text=True)
    found += settings_in("", _pick(config, _OWN), "own")
    found += settings_in("", _pick(document, (*_TOKENS, "max_length")), "own", is_text=True)
    found += settings_in("", _pick(config, _SEEDS), "incidental", "seed")
    found += settings_in("", _pick(config, _INCIDENTAL) | _pick(document, _VERSIONS), "incidental")
    return found + setting("use_cache", config.get("use_cache"), "incidental", is_text=True)


def task_settings(document: Entry, task: str, has_samples: bool) -> list[Setting]:
    """Lists what the results file says of one task's data, prompts, generation and scoring."""
    config = as_object(as_object(document.get("configs")).get(task))
    run, arguments = as_object(document.get("config")), model_arguments(document)
    stated_shots = (config.get("num_fewshot"), as_object(document.get("n-shot")).get(task))
    shots = next((n for n in map(as_count, (*stated_shots, run.get("num_fewshot"))) if n), 0)
    found = setting("num_fewshot", shots, "variant", "prompts")
    # The samples say what a data file held, except for examples inside a model's chat template.
    hides_examples = shots > 0 and document.get("chat_template") is not None
    found += _data(config, files_matter=hides_examples or not has_samples)
    found += _examples(document, config) if shots else []
    found += _metadata(config, arguments, as_object(document.get("versions")).get(task))
    found += _scoring(config)
    if config.get("generation_kwargs") or config.get("output_type") == "generate_until":
        found += _generation(TaskConfig(config, document), config, arguments)
    for key, value in config.items():
        if key in _TEMPLATE:
            default = _DEFAULTS.get(key)
            found += setting(key, value, "protocol", "prompts", default=default, is_text=True)
        elif key not in _READ_APART and key not in _LABELS and key not in _UNUSED:
            found += setting(key, value, "protocol", default=_DEFAULTS.get(key))
    sizes = as_object(as_object(document.get("n-samples")).get(task))
    original, effective = as_count(sizes.get("original")), as_count(sizes.get("effective"))
    found += setting("n-samples.original", original, "protocol", "prompts")
    if run.get("limit") and (original is None or effective != original):
        found += setting("limit", effective or run["limit"], "protocol", "prompts")
    return found


def item_settings(document: Entry, task: str, documents: int, questions: int) -> list[Setting]:
    """Names the items themselves, from the sums of their hashes in the task's samples.

    Tasks such as RULER build their documents with the model's tokenizer.
    """
    config = as_object(as_object(document.get("configs")).get(task))
    uses_tokenizer = "tokenizer" in as_text(config.get("custom_dataset"))
    kind: SettingKind = "own" if uses_tokenizer else "protocol"
    found = setting("documents", hex(documents), kind, "prompts", is_text=True)
    if questions:
        found += setting("prompts", hex(questions), kind, "prompts", is_text=True)
    return found


def _model(document: Entry, config: Entry, arguments: Entry) -> list[Setting]:
    """Lists what tells two models of one name apart."""
    named = [key for key in MODEL_KEYS if arguments.get(key)]
    checkpoint = _pick(arguments, (*named[1:], *sorted(_CHECKPOINT)))
    checkpoint.setdefault("revision", config.get("model_revision"))
    found = settings_in("model_args", checkpoint, "model", defaults={"revision": "main"})
    name, backend = as_text(document.get("model_name")), as_text(config.get("model"))
    if not named and (_MADE_UP_NAME.fullmatch(name) if name else "/" not in backend):
        # lm-eval draws the same name for every unnamed model, so only its arguments identify it.
        # With none, any two runs may be of different models.
        telling = {k: v for k, v in comparable(arguments).items() if k not in _RESOURCES}
        identity = [backend, telling or document.get("date")]
        found += setting("model_args", identity, "model", is_text=True)
    return found


def _data(config: Entry, files_matter: bool) -> list[Setting]:
    """Lists the data set. A local file counts by its name, since its folder varies."""
    path = config.get("dataset_path")
    is_local = as_text(path).startswith(("/", ".", "~"))
    split = "test_split" if config.get("test_split") else "validation_split"
    named = _pick(config, ("dataset_name", split))
    named["dataset_path"] = _file_names(path) if is_local else path
    found = settings_in("", named, "protocol", "prompts")
    for key, value in as_object(config.get("dataset_kwargs")).items():
        is_incidental = key in _LOADING or (key in _LOCATIONS and not files_matter)
        kind: SettingKind = "incidental" if is_incidental else "protocol"
        if not is_secret_name(key):
            value = _file_names(value) if key in _LOCATIONS else value
            found += setting(f"dataset_kwargs.{key}", value, kind, "prompts")
    return found


def _examples(document: Entry, config: Entry) -> list[Setting]:
    """Lists how examples are drawn, without the task's fields that `fewshot_config` repeats."""
    own = {k: v for k, v in as_object(config.get("fewshot_config")).items() if v is not None}
    own.pop("split", None)
    sampler = own.pop("sampler", "default")
    replaced = {key: value for key, value in own.items() if not _is_same(value, config.get(key))}
    found = setting("fewshot_split", example_split(config), "protocol", "prompts")
    found += setting("fewshot_config.sampler", sampler, "protocol", "prompts", default="default")
    found += settings_in("fewshot_config", replaced, "protocol", "prompts", is_text=True)
    delimiter = config.get("fewshot_delimiter")
    found += setting(
        "fewshot_delimiter", delimiter, "protocol", "prompts", default="\n\n", is_text=True
    )
    if document.get("chat_template") is not None:
        as_turns = bool(document.get("fewshot_as_multiturn"))
        found += setting("fewshot_as_multiturn", as_turns, "protocol", "prompts")
    if sampler != "first_n":
        seed = as_object(document.get("config")).get("fewshot_seed", 1234)
        found += setting("fewshot_seed", seed, "protocol", "seed")
    return found


def _metadata(config: Entry, arguments: Entry, version: Any) -> list[Setting]:
    """Lists the metadata, without the `model_args` and the path that lm-eval merges into it."""
    metadata = as_object(config.get("metadata"))
    merged = {*arguments, *MODEL_KEYS, "tokenizer", "config_source", "version"}
    own = {key: value for key, value in metadata.items() if key not in merged}
    version = metadata.get("version", None if version in ("N/A", "Yaml") else version)
    found = setting("metadata.version", version, "protocol", "prompts")
    return found + settings_in("metadata", own, "protocol", "prompts", is_text=True)


def _generation(task: TaskConfig, config: Entry, arguments: Entry) -> list[Setting]:
    """Fills in what lm-eval takes for an unset limit, temperature and `do_sample`."""
    stated = as_object(config.get("generation_kwargs"))
    options = _pick(arguments, sorted(_GENERATION)) | stated
    options = {key: value for key, value in options.items() if key not in TOKEN_LIMITS}
    options["max_gen_toks"] = task.token_limit
    options["temperature"] = options.get("temperature") or 0
    if options.get("do_sample") is None:
        options["do_sample"] = (as_number(options["temperature"]) or 0) > 0
    options.pop("until", None)
    found = setting("generation_kwargs.until", sorted(set(task.stops)), "protocol", is_text=True)
    found += setting("generation_kwargs.seed", options.pop("seed", None), "incidental", "seed")
    found += setting("generation_kwargs.stop", options.pop("stop", None), "protocol", is_text=True)
    return found + settings_in(
        "generation_kwargs", options, "protocol", defaults=_NEUTRAL_GENERATION
    )


def _scoring(config: Entry) -> list[Setting]:
    listed = [as_object(each) for each in as_list(config.get("metric_list"))]
    usual = DEFAULT_METRICS.get(as_text(config.get("output_type")), [])
    listed = listed or [{"metric": name} for name in usual]
    names = [function_name(each.get("metric")) for each in listed]
    found = setting("metric_list", names, "protocol", "judges")
    for name, entry in zip(names, listed, strict=True):
        defaults = {
            "metric": name,
            "aggregation": default_aggregation(name),
            "higher_is_better": not re.search("perplexity|bits_per_byte|brier|^ter$", name),
            **dict.fromkeys(("ignore_case", "ignore_punctuation", "ignore_numbers"), False),
        }
        options = dict(entry)
        ignored = options.pop("regexes_to_ignore", None)
        prefix = f"metric_list.{name}"
        found += settings_in(prefix, options, "protocol", "judges", defaults=defaults)
        found += setting(f"{prefix}.regexes_to_ignore", ignored, "protocol", "judges", is_text=True)
    filters = [as_object(each) for each in as_list(config.get("filter_list"))]
    if filters != [{"name": "none", "filter": [{"function": "take_first"}]}]:
        names = [as_text(each.get("name")) for each in filters]
        found += setting("filter_list", names, "protocol", "judges", default=["none"])
        steps = {as_text(each.get("name")): each.get("filter") for each in filters}
        found += settings_in("filter_list", steps, "protocol", "judges", is_text=True)
    code = config.get("process_results")
    return found + setting("process_results", code, "protocol", "judges", is_text=True)


def _file_names(value: Any) -> Any:
    if type(value) is dict:
        return {key: _file_names(each) for key, each in value.items() if type(each) is not dict}
    paths = [value] if type(value) is str else as_list(value)
    return [as_text(path).partition("?")[0].rstrip("/").rpartition("/")[2] for path in paths]


def _is_same(one: Any, other: Any) -> bool:
    """Compares two fields. `fewshot_config` has a function's name, and the task its source."""
    if as_text(one).startswith("<function "):
        return function_name(one) == function_name(other)
    return digest(one) == digest(other)


def _pick(entry: Entry, keys: Any) -> Entry:
    return {key: entry[key] for key in keys if entry.get(key) not in (None, "")}
