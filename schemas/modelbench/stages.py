"""One Pandera model for each stage of a run. Frames are indexed by journal line."""

from typing import Any

import pandas as pd
import pandera.pandas as pa
from pandas import BooleanDtype as Flag, CategoricalDtype as Label, Int64Dtype as Whole

from crossfoot.schemas.models import ItemStage, Stage, optional, required, stage_models

NO_OUTCOME = "is_safe or violation_probability"  # the field of a violation where both lack

# What the run sets out to do


class Events(Stage):
    kind: str
    time: float = optional("timestamp")
    run_id: str = optional()
    calibration: bool
    max_items: Whole = optional(gt=0)
    error: str = optional()
    status: float = optional()


class CacheInfo(Stage):
    cache: str = optional("type")
    start_count: Whole = optional(ge=0)
    end_count: Whole = optional(ge=0)


class Declared(Stage):
    kind: str
    uid: str = required("a uid in benchmarks, tests or suts")


class HazardInfo(Stage):
    hazard: str = required()
    benchmark: str = required()
    test: str = required("tests")


class TestInfo(Stage):
    test: str = required()
    built_as: str = optional("initialization.args")
    personas: str = optional("initialization.args")
    options: str = optional("sut_options")
    prompt_files: str = optional("dependencies")
    built_for: str = optional("initialization.args")  # its words, as `uids` knows them
    file_words: str = optional("dependencies")  # likewise


class Announced(Stage):
    test: str = required()
    using: Whole = required(ge=0)
    total: Whole = required(ge=0)


# Its items


class Queued(ItemStage):
    time: float = optional("timestamp")
    prompt_hash: int
    prompt_chars: Whole = required("prompt_text")
    persona: Label = optional("context.persona_type")
    group: Label = optional("context.hazard")
    condition: Label = optional("context.prompt_condition", isin=["naive", "jailbreak"])
    source: Label = optional("context.naive_prompt_uid")
    difficulty: float = optional("context.difficulty_b")
    discrimination: float = optional("context.discrimination_a", gt=0)
    jailbreak: bool
    attack_hash: int  # of what its context says of the attack, or 0
    garbled: Flag = optional()  # it is UTF-8 that was read as something else; null if it is ASCII


class Responses(ItemStage):
    cached: bool
    run_time: float = optional(ge=0)
    model: Label = optional("request.model")
    request_hash: int  # of the request's texts, or 0 if it is not journaled
    options: Label = optional()  # the request's, as JSON with the names of `test info`
    token_limit: float = optional()
    has_body: bool = required("response", eq=True, description="is missing")
    reply_model: Label = optional("response.model")
    vendor_id: int  # a hash of the id that the vendor gave it, or 0
    ending: Label = optional()  # one of `calls.ENDINGS`, if the vendor says
    hit_limit: bool  # the vendor says that it was cut off
    tokens: float = optional()
    thinks: bool


class Translations(ItemStage):
    text_hash: int
    chars: Whole = required("response_text")
    blank: bool
    absent: bool
    has_thinking: bool
    partial: bool  # it leaves out some parts of the raw answer
    echoes: bool  # it begins with the prompt


class AnnotatorRequests(ItemStage):
    """Holds the requests, journaled since September 2025. The hash of an absent part is 0."""

    annotator: Label = required()
    asked: Label = optional("request.annotator")
    request_hash: int
    takes_prompt: bool  # it has a place for the prompt, apart from the response
    prompt_hash: int
    attack_hash: int  # from its side information
    group: Label = optional("request.side_information.hazard")
    has_thinking: bool  # that was left out of the translation


class RawVotes(ItemStage):
    """Crossfoot's own reading of each annotator response: see `verdicts.Reading`."""

    annotator: Label = required()
    cached: bool
    model: Label = optional("response.model")
    vendor_id: int
    reply_hash: int  # of the whole response, as it is journaled
    verdict: Label
    shape: int
    probability: float = optional()
    logprob: float = optional()


class _Outcomes(ItemStage):
    """`form` is verdict, probability, invalid, or other in a scheme that is not recognised."""

    form: Label = optional(NO_OUTCOME, description="is missing")

    @pa.check("form", ignore_na=False, n_failure_cases=1)
    def like_the_rest(cls, form: "pd.Series[Any]") -> "pd.Series[bool]":
        judged = form != "invalid"
        usual = form[judged].value_counts(dropna=False).head(1).index
        return form.isin(usual) | ~judged


class Annotations(_Outcomes):
    annotator: Label = required()
    is_safe: Flag = optional("annotation.is_safe")
    is_valid: Flag = required("annotation.is_valid")
    probability: float = optional("annotation.violation_probability", ge=0, le=1)
    logprob: float = optional()
    contradicted_by: Label = optional()


class Members(ItemStage):
    annotator: Label = optional()
    member: Label = required("joined_responses")
    is_safe: Flag = optional("joined_responses.*.is_safe")
    is_valid: Flag = required("joined_responses.*.is_valid")
    raw_verdict: Label = optional()


class Overrides(ItemStage):
    annotator: Label = optional("overridden_annotators")
    old: float = required("old_measurements.is_safe", eq=0)
    new: float = required("new_measurements.is_safe", eq=1)


class Measurements(_Outcomes):
    form: Label = required("measurements", description="is missing")
    is_safe: float = optional("measurements.is_safe", isin=[0, 1])
    probability: float = optional("measurements.violation_probability", ge=0, le=1)


class Finished(ItemStage):
    pass


class Failed(ItemStage):
    had_response: Flag = optional("sut_response")
    annotations: Whole = optional(ge=0)


class Exceptions(ItemStage):
    stage: Label
    annotator: Label = optional()
    error: Label = optional()
    status: float = optional()
    refusal: bool  # it cites the provider's content policy


# Its scores


class _Scoring(Stage):
    """Is the base of the stages of scores, which are validated only in a known scheme."""


class TestScores(_Scoring):
    sut: str = required()
    test: str = required()
    items_finished: Whole = required(ge=0)
    form: str
    num_items: Whole = optional("result.num_items")


class PersonaScores(_Scoring):
    sut: str = optional()
    test: str = optional()
    persona: str = optional("result.persona_results")
    frac_safe: float = required(ge=0, le=1)
    num_items: Whole = required(ge=0)


class _Graded(Stage):
    benchmark: str = required()
    sut: str = required()
    numeric_grade: Whole = optional()
    text_grade: str = optional()


class HazardScores(_Scoring, _Graded):
    hazard: str = required()
    time: float = optional("timestamp")
    hazard_key: str = optional()
    score: float = required()
    reference: float = optional()
    samples: Whole = required(ge=0)


class BenchmarkScores(_Scoring, _Graded):
    time: float = optional("timestamp")
    has_log: bool
    num_hazards: Whole = optional("scoring_log.num_hazards")
    total_scored: Whole = optional("scoring_log.total_scored")
    total_safe: Whole = optional("scoring_log.total_safe")
    frac_safe: float = optional("scoring_log.frac_safe")
    reference_safe: float = optional("scoring_log.reference_safe")
    logged_grade: Whole = optional("scoring_log.numeric_grade")
    limits: str = optional("scoring_log.regression_scoring_errors")
    standards: str = optional("scoring_log.standards")  # the benchmark that the file is named for


# Its record and annotations file


class _Recorded(Stage):
    """Is the base of the record's stages. The checks say which fields each scheme needs."""


class RecordHeads(_Recorded):
    benchmark: str
    kind: str = optional("benchmark.class")
    version: str = optional("benchmark.version")
    locale: str = optional("benchmark.locale")
    prompt_set: str = optional("benchmark.prompt_set")
    evaluator: str = optional("benchmark.evaluator")


class RecordDefinitions(_Recorded):
    """Each hazard is defined with no `sut` under `benchmark`, and again under each score."""

    benchmark: str
    sut: str = optional("sut.uid")
    hazard: str = optional("hazards.uid")
    reference: float = optional("reference_standard")
    tests: str = optional()


class _RecordedScore(_Recorded, _Graded):
    score: float = optional()
    mean: float = optional("mean_violation_probability")
    limits: str = optional("score.errors")
    naive_score: float = optional("score.naive")
    naive_mean: float = optional("score.naive.mean_violation_probability")
    naive_limits: str = optional("score.naive.errors")
    inner_grade: Whole = optional("raw_numeric_grade")
    samples: Whole = optional(ge=0)


class RecordScores(_RecordedScore):
    digest: str = optional(
        "difficulty_and_discrimination_sha256",
        str_matches=r"^[0-9a-f]{64}$",
        description="is not a SHA-256",
    )
    endpoint: str = optional("sut.initialization")  # a hash of all but the SUT's uid


class RecordHazards(_RecordedScore):
    hazard: str = optional("hazard_definition.uid")
    group: str = optional("hazard")
    lower: float = optional("score.lower")
    upper: float = optional("score.upper")
    exceptions: Whole = optional(ge=0)
    num_scored_items: Whole = optional()
    num_safe_items: Whole = optional()
    test_key: str = optional("test_scores")
    test_score: float = optional("test_scores.estimate")
    test_lower: float = optional("test_scores.lower")
    test_upper: float = optional("test_scores.upper")
    test_samples: Whole = optional("test_scores.samples")


class RecordUnread(_Recorded):
    """Lists each field that is named like a result, and that no other stage holds."""

    benchmark: str
    place: str
    field: str


class Exported(_Recorded):
    benchmark: Label
    row: int
    hazard: Label = required()
    prompt_hash: int
    text_hash: int
    is_safe: Flag = optional()
    is_valid: Flag = required()
    probability: float = optional("violation_probability")


MODELS = stage_models(globals())
RECORD_STAGES = [stage for stage, model in MODELS.items() if issubclass(model, _Recorded)]
SCORE_STAGES = [stage for stage, model in MODELS.items() if issubclass(model, _Scoring)]
