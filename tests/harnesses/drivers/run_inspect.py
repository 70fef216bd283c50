# /// script
# dependencies = ["inspect-ai==0.3.299"]
# ///
"""Has the real Inspect score a fake model on made-up questions.

    uv run --script run_inspect.py RUN...

Each RUN is a name in RUNS, and becomes a folder in the current one.
"""

# ruff: noqa: TID251
import itertools
import json
import os
import re
import sys
import time
import zlib
from math import nan
from pathlib import Path

from inspect_ai import Epochs, SampleSource, Task, eval, eval_retry, score, scorer as scoring, task
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalConfig, EvalSpec, edit_score, read_eval_log, write_eval_log
from inspect_ai.model import GenerateConfig, ModelAPI, ModelOutput, ModelUsage, modelapi
from inspect_ai.scorer import Score, ScoreEdit, accuracy, grouped, mean, stderr
from inspect_ai.solver import generate

CALLS = itertools.count()
OUTAGES = [True]


def chance(*values):
    return zlib.crc32(repr(values).encode()) / 2**32


@modelapi("fake")
class Fake(ModelAPI):
    def __init__(self, model_name, base_url=None, api_key=None, config=None, cuts=0, fails=False):
        super().__init__(model_name, base_url, api_key, [], config)
        self.cuts, self.fails = cuts, fails

    async def generate(self, input, tools, tool_choice, config):
        question = input[-1].text
        boxes, eggs = map(int, re.findall(r"\d+", question))
        if self.fails and boxes == 5 and OUTAGES and OUTAGES.pop():
            raise RuntimeError("The fake model is down.")
        answer = boxes * eggs + (chance(question, next(CALLS)) < 0.3)
        is_cut = chance(question) < self.cuts
        text = "Each box holds" if is_cut else f"Answer: {answer}"
        output = ModelOutput.from_content(self.model_name, text, "max_tokens" if is_cut else "stop")
        output.usage = ModelUsage(input_tokens=9, output_tokens=3, total_tokens=12)
        return output


def questions(count):
    return [
        Sample(
            f"How many eggs are in {boxes} boxes of {eggs}?",
            target=str(boxes * eggs),
            metadata={"size": "few" if boxes < 6 else "many", "shelf": number % 4},
        )
        for number in range(count)
        for boxes, eggs in [(2 + number % 10, 3 + number // 10)]
    ]


@task
def eggs(count=40):
    return Task(questions(count), scorer=scoring.match(numeric=True))


@scoring.scorer(metrics=[{"*": [mean(), stderr()]}, scoring.aggregate("tidy", accuracy())])
def rubric():
    async def score(state, target):
        tidy = ["C", "P", "I", "yes", True, "0.25"][(state.sample_id + state.epoch) % 6]
        short = nan if (state.sample_id, state.epoch) == (1, 1) else state.sample_id / 10
        return Score(value={"tidy": tidy, "short": short})

    return score


@scoring.scorer(
    metrics=[
        accuracy(),
        stderr(),
        stderr(cluster="shelf"),
        scoring.std(),
        scoring.var(),
        scoring.bootstrap_stderr(seed=1),
        scoring.ci(),
        scoring.ci(level=0.9, cluster="shelf"),
        scoring.ci_wilson(),
        scoring.ci_wilson(cluster="shelf"),
        scoring.frequency(),
        grouped(accuracy(), "size"),
        grouped(
            stderr(), "shelf", all="groups", all_label="shelves", name_template="s{group_name}"
        ),
        grouped(scoring.ci(), "size", all=False),
    ]
)
def exact():
    async def score(state, target):
        return Score(value="C" if state.output.completion.endswith(f" {target.text}") else "I")

    return score


REDUCERS = ["mean", "median", "mode", "max", "min", "at_least_2", "pass_at_2", "pass_k_2"]


def run(name, task, **options):
    return eval(task, "fake/demo-model", log_dir=name, display="none", **options)[0]


def every_metric(name):
    both = Task(questions(8), scorer=[exact(), rubric()], epochs=Epochs(3, REDUCERS), name="eggs")
    log = read_eval_log(run(name, both).location)
    write_eval_log(log, f"{name}/copy.json", format="json")
    run(name, Task(questions(6), scorer=scoring.includes(), epochs=Epochs(3, "majority")))
    run(name, Task(questions(6), scorer=scoring.includes(), epochs=Epochs(2, [])))


def edited(name, recompute):
    log = read_eval_log(run(name, eggs(6)).location)
    edit_score(log, 1, "match", ScoreEdit(value="P"), recompute_metrics=recompute)
    write_eval_log(log)


def retried(name):
    log = run(name, eggs(6), model_args={"fails": True}, max_samples=1)
    time.sleep(1)  # a log's time is in whole seconds
    eval_retry(log, log_dir=name, display="none")


def scored_later(name):
    log = run(name, eggs(6), score=False)
    scored = score(read_eval_log(log.location), scoring.match(numeric=True), display="none")
    write_eval_log(scored, log.location.replace(".eval", "-scored.eval"))


@scoring.scorer(metrics=[mean()])
def stars():
    async def score(state, target):
        return Score(value=1 + (state.sample_id + state.epoch) % 5)

    return score


@scoring.metric
def top_share():
    def compute(scores: list[scoring.SampleScore]):
        return sum(each.score.as_float() >= 4 for each in scores) / len(scores)

    return compute


def own_rules(name):
    halved = scoring.mean_score(lambda value: value / 2)
    run(name, Task(questions(9), scorer=stars(), epochs=Epochs(2, [scoring.pass_at(1, 4), halved])))
    run(name, Task(questions(9), scorer=stars(), metrics=[top_share()]))
    later = [questions(6)[3:]]

    async def next_samples():
        return later.pop() if later else None

    source = SampleSource.from_samples(questions(3), next_samples=next_samples)
    run(name, Task(source, scorer=scoring.match(numeric=True)))


def cached(name):
    os.environ["INSPECT_CACHE_DIR"] = "cache"
    for folder in ("first", name):
        run(folder, Task(questions(6), solver=generate(cache=True), scorer=scoring.includes()))


def fields(name):
    models = {"eval": EvalSpec, "config": EvalConfig, "model_generate_config": GenerateConfig}
    Path(name).write_text(json.dumps({part: [*its.model_fields] for part, its in models.items()}))


RUNS = {
    "fields": fields,
    "scored-later": scored_later,
    "own-rules": own_rules,
    "cached": cached,
    "every-metric": every_metric,
    "edited": lambda name: edited(name, recompute=True),
    "edited-stale": lambda name: edited(name, recompute=False),
    "retried": retried,
    "cut-off-answers": lambda name: run(name, eggs(20), model_args={"cuts": 0.2}),
}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        RUNS[name](name)
