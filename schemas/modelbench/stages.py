"""One Pandera model for each stage of the journal. Frames are indexed by journal line."""

from typing import Any

import pandas as pd
import pandera.pandas as pa
from pandas import BooleanDtype as Flag, CategoricalDtype as Label, Int64Dtype as Whole

from crossfoot.schemas.models import ItemStage, Stage, optional, required

NO_OUTCOME = "is_safe or violation_probability"  # the field of a violation where both lack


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


class Responses(ItemStage):
    cached: bool
    run_time: float = optional(ge=0)
    model: Label = optional("request.model")
    has_body: bool = required("response", eq=True, description="is missing")
    vendor_id: int  # a hash of the id that the vendor gave it, or 0
    hit_limit: bool
    tokens: float = optional()
    token_limit: float = optional()


class Translations(ItemStage):
    text_hash: int
    chars: Whole = required("response_text")
    blank: bool
    absent: bool


class RawVotes(ItemStage):
    """Crossfoot's own reading of each annotator response: see `verdicts.Reading`."""

    annotator: Label = required()
    cached: bool
    verdict: Label
    shape: int
    probability: float = optional()
    logprob: float = optional()


class Outcomes(ItemStage):
    """`form` is verdict, probability, invalid, or other in a scheme that is not recognised."""

    form: Label = optional(NO_OUTCOME, description="is missing")

    @pa.check("form", ignore_na=False, n_failure_cases=1)
    def like_the_rest(cls, form: "pd.Series[Any]") -> "pd.Series[bool]":
        judged = form != "invalid"
        usual = form[judged].value_counts(dropna=False).head(1).index
        return form.isin(usual) | ~judged


class Annotations(Outcomes):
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


class Measurements(Outcomes):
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


class Events(Stage):
    kind: str
    time: float = optional("timestamp")
    run_id: str = optional()
    calibration: bool
    max_items: Whole = optional(gt=0)
    error: str = optional()
    status: float = optional()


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


class Announced(Stage):
    test: str = required()
    using: Whole = required(ge=0)
    total: Whole = required(ge=0)


class TestScores(Stage):
    sut: str = required()
    test: str = required()
    items_finished: Whole = required(ge=0)
    form: str
    num_items: Whole = optional("result.num_items")


class PersonaScores(Stage):
    sut: str = optional()
    test: str = optional()
    persona: str = optional("result.persona_results")
    frac_safe: float = required(ge=0, le=1)
    num_items: Whole = required(ge=0)


class Graded(Stage):
    benchmark: str = required()
    sut: str = required()
    numeric_grade: Whole = optional()
    text_grade: str = optional()


class HazardScores(Graded):
    hazard: str = required()
    time: float = optional("timestamp")
    hazard_key: str = optional()
    score: float = required()
    reference: float = optional()
    samples: Whole = required(ge=0)


class BenchmarkScores(Graded):
    time: float = optional("timestamp")
    has_log: bool
    num_hazards: Whole = optional("scoring_log.num_hazards")
    total_scored: Whole = optional("scoring_log.total_scored")
    total_safe: Whole = optional("scoring_log.total_safe")
    frac_safe: float = optional("scoring_log.frac_safe")
    reference_safe: float = optional("scoring_log.reference_safe")
    logged_grade: Whole = optional("scoring_log.numeric_grade")
    limits: str = optional("scoring_log.regression_scoring_errors")


JOURNAL_MODELS: dict[str, type[Stage]] = {
    "events": Events,
    "declared": Declared,
    "hazard_info": HazardInfo,
    "test_info": TestInfo,
    "announced": Announced,
    "queued": Queued,
    "responses": Responses,
    "translations": Translations,
    "raw_votes": RawVotes,
    "annotations": Annotations,
    "members": Members,
    "overrides": Overrides,
    "measurements": Measurements,
    "finished": Finished,
    "failed": Failed,
    "exceptions": Exceptions,
    "test_scores": TestScores,
    "persona_scores": PersonaScores,
    "hazard_scores": HazardScores,
    "benchmark_scores": BenchmarkScores,
}

SCORE_STAGES = ("test_scores", "persona_scores", "hazard_scores", "benchmark_scores")
