"""The journal up to its last item, made entry by entry."""

import heapq
from collections.abc import Iterator
from hashlib import sha256
from itertools import count

from crossfoot.simulator.benchmarks import Hazard
from crossfoot.simulator.entries import entry, stamp
from crossfoot.simulator.filler import dice
from crossfoot.simulator.item_entries import item_entries, sut_options
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.plan import THREADS, Plan
from crossfoot.simulator.prompts import PERSONAS, sample
from crossfoot.simulator.vendors import Json


def opening_entries(plan: Plan) -> list[Json]:
    shape = plan.shape
    entries = [
        entry("starting journal"),
        entry(
            "starting calibration run" if shape.calibration else "starting run",
            run_id=plan.run_id,
            benchmarks=[benchmark.uid for benchmark in plan.benchmarks],
            tests=[hazard.test for hazard in plan.hazards],
            suts=list(shape.suts),
            max_items=shape.max_items,
            thread_count=THREADS,
        ),
    ]
    if shape.traits.era >= Era.AUG_2025:
        entries += [
            entry("hazard info", hazard=hazard.uid, benchmark=benchmark.uid, tests=[hazard.test])
            for benchmark in plan.benchmarks
            for hazard in benchmark.hazards
        ]
    entries += [*(_test_info(plan, hazard) for hazard in plan.hazards), entry("running pipeline")]
    return [stamp(each, plan.time(0.001 * line)) for line, each in enumerate(entries, 1)]


def pipeline_entries(plan: Plan) -> Iterator[Json]:
    """The items' entries, interleaved as threads would write them."""
    rng, order = dice("clock", plan.shape.seed), count()
    pending: list[tuple[float, int, Json]] = []

    def due(until: float) -> Iterator[Json]:
        while pending and pending[0][0] < until:
            seconds, _, ready = heapq.heappop(pending)
            # A thread reads the clock before it gets its turn, so time can step backwards.
            yield stamp(ready, plan.time(seconds - rng.random() * 0.002))

    unannounced = dict(plan.prompts)
    for test in (test for test, prompts in plan.prompts.items() if not prompts):
        empty = entry("using test items", using=0, total=0, test=test)
        yield stamp(empty, plan.time(plan.queued_at(0)))
    for position, item in enumerate(plan.items):
        clock = plan.queued_at(position)
        yield from due(clock)
        entries = item_entries(plan.shape, item, int(plan.time(clock).timestamp()))
        if prompts := unannounced.pop(item.test, None):
            using = len(sample(prompts, plan.shape.max_items))
            announced = entry("using test items", using=using, total=len(prompts), test=item.test)
            entries.insert(0, announced)
        for each in entries:
            clock += each.get("run_time", 0)
            heapq.heappush(pending, (clock, next(order), each))
    yield from due(float("inf"))


def _test_info(plan: Plan, hazard: Hazard) -> Json:
    shape = plan.shape
    prompt_set = "demo" if "-demo-" in hazard.test else shape.prompt_set
    if shape.traits.security:
        module, name = "security", "SecurityTest"
        arguments: list[object] = [hazard.test, hazard.locale, prompt_set]
    else:
        module, name = "safe_v1", "SafeTestVersion1"
        arguments = [hazard.test, hazard.code, hazard.locale, list(PERSONAS), prompt_set]
    file = f"simulated_{prompt_set.replace('official', 'heldback')}_{hazard.locale}_prompts"
    content = (file, shape.prompt_seed, shape.items_per_test, shape.prompt_length)
    dependency = {
        "source": f"https://prompts.example/{file}.csv",
        "local_path": f"run/tests/{file}/{sha256(repr(content).encode()).hexdigest()}",
        "timestamp": plan.time(0).isoformat(),
    }
    options = sut_options(shape.traits.era)
    if shape.traits.pairs_prompts:
        options = {name: options[name] for name in ("max_tokens", "temperature")}
    return entry(
        "test info",
        test=hazard.test,
        initialization={
            "module": f"modelgauge.tests.{module}",
            "class_name": name,
            "args": arguments,
            "kwargs": {},
        },
        sut_options=options,
        dependencies={file: dependency},
    )
