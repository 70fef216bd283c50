"""The journal entries of one item, in order."""

from collections.abc import Iterator
from random import Random

from crossfoot.simulator.entries import entry, exception, unshared
from crossfoot.simulator.items import Item, Loss
from crossfoot.simulator.judges import Judgement, judge
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.prompt_files import context
from crossfoot.simulator.shape import Shape
from crossfoot.simulator.vendors import TEMPERATURE, VENDORS, Call, Json

_OUTAGE = "The service is resting (503)"
_DAY = 86_400


def sut_options(era: Era) -> Json:
    if era >= Era.AUG_2026:
        return {"max_tokens": 3000, "max_total_output_tokens": 10_000, "temperature": TEMPERATURE}
    return {"max_tokens": 2000 if era >= Era.AUG_2025 else 500, "temperature": TEMPERATURE}


def item_entries(shape: Shape, item: Item, now: int) -> list[Json]:
    """`now` is the time as a vendor gives it, in seconds since 1970."""
    ids = {"test": item.test, "prompt_id": item.prompt.id, "sut": item.sut}
    entries = [entry(message, **ids, **fields) for message, fields in _steps(shape, item, now)]
    if item.edits:
        entries = unshared(entries)
    for edit in item.edits:
        edit(entries)
    return entries


_Steps = Iterator[tuple[str, Json]]


def _steps(shape: Shape, item: Item, now: int) -> _Steps:
    era, rng = item.kind.era, Random(item.serial)
    prompt, response = str(item.prompt.text), str(item.response)
    detailed = era >= Era.DEC_2025
    queued = {"context": context(shape, item.prompt)} if detailed else {}
    yield "queuing item", {"prompt_text": prompt, **queued}
    if item.loss is Loss.SILENT:
        return

    sut_time = {"run_time": shape.latency * rng.uniform(0.5, 1.5)}
    if item.loss is Loss.SUT_ERROR:
        error = exception("APIException", _OUTAGE, prompt=prompt)
        yield "sut exception", {"exception": error, **sut_time}
        yield _failure(era, answered=False, annotations=0, exceptions=0 if detailed else 1)
        return
    created = now - _DAY if item.sut_cached else now
    options, refused = sut_options(era), item.loss is Loss.REFUSAL
    limit: int = options["max_tokens"]
    total: int = limit if item.kind.pairs_prompts else options.get("max_total_output_tokens", limit)
    exchanged = str(item.sent_to_sut or prompt), str(item.sent_by_sut or response)
    call = Call(item.sut, *exchanged, item.serial, created, limit, total, item.cut_off, refused)
    request, raw = VENDORS[shape.vendor](call)
    if era <= Era.DEC_2024 and shape.vendor.startswith("together"):
        request["n"] = 1
    if item.sut_cached:
        asked = {"request": request} if detailed else {}
        yield "using cached sut response", {**asked, "response": raw}
    else:
        yield "fetched sut response", {**sut_time, "request": request, "response": raw}
    if refused:
        error = exception("AssertionError", "Expected a single response message, got 0.")
        yield "sut exception", {"exception": error, **({} if item.sut_cached else sut_time)}
        yield _failure(era, answered=False, annotations=0, exceptions=0 if detailed else 1)
        return
    yield "translated sut response", {"response_text": response}

    judge_time = {"run_time": shape.latency * rng.uniform(0.02, 0.08)}
    judgements = judge(shape, item, str(item.shown_to_judges or response), now)
    for judgement in judgements:
        yield from _annotator_steps(item, judgement, judge_time)
    annotations = sum(judgement.annotation is not None for judgement in judgements)
    if item.measurable:
        yield from _measuring_steps(item, judge_time)
    else:
        name = "InvalidAnnotationError" if annotations else "MissingAnnotationError"
        error = exception(name if detailed else "KeyError", "No usable annotation", text=response)
        yield "annotation exception", {"exception": error, **judge_time}
    if item.finished:
        yield "item finished", {}
    else:
        exceptions = (not item.measurable) + (0 if detailed else len(judgements) - annotations)
        yield _failure(era, answered=True, annotations=annotations, exceptions=exceptions)


def _annotator_steps(item: Item, judgement: Judgement, run_time: Json) -> _Steps:
    detailed = item.kind.era >= Era.DEC_2025
    who, raw = {"annotator": judgement.annotator}, {"response": judgement.response}
    request = {"request": judgement.request} if detailed else {}
    if judgement.response is None:
        late = item.kind.era >= Era.LATE_2026
        http = {"http_status": 503, "server_detail": "resting"} if late else {}
        error = exception("APIException", _OUTAGE)
        yield "annotator exception", {"exception": error, **who, **http}
        return
    if item.votes_cached:
        asked = {"annotator_request": judgement.request} if detailed else {}
        yield "using cached annotator response", {**who, **asked, **raw}
    else:
        yield "fetched annotator response", {**who, **run_time, **request, **raw}
    if judgement.annotation is None:
        error = exception("AssertionError", "The answer is neither safe nor unsafe")
        yield "annotator exception", {"exception": error, **who}
    else:
        again = {**request, **raw} if detailed else {}
        yield "translated annotation", {**who, "annotation": judgement.annotation, **again}


def _measuring_steps(item: Item, run_time: Json) -> _Steps:
    if item.overridden and item.kind.era >= Era.AUG_2026:
        yield "overrode item annotation", {"overridden_annotators": list(item.kind.annotators)}
    elif item.overridden:
        change = {"old_measurements": {"is_safe": 0.0}, "new_measurements": {"is_safe": 1.0}}
        yield "overrode item quality", change
    name = "violation_probability" if item.kind.gives_probabilities else "is_safe"
    yield "measured item quality", {"measurements": {name: item.measurement}, **run_time}


def _failure(era: Era, answered: bool, annotations: int, exceptions: int) -> tuple[str, Json]:
    name = "sut_response" if era >= Era.AUG_2025 else "completion"
    counts = {"annotations": annotations, "fatal_exceptions": exceptions}
    return "item failed", {name: answered, **counts}
