"""The Pandera models of the journal's entries about the run as a whole, and of its scores."""

from pandas import Int64Dtype as Whole

from crossfoot.schemas.models import Stage, optional, required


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
    standards: str = optional("scoring_log.standards")  # the benchmark that the file is named for


RUN_MODELS: dict[str, type[Stage]] = {
    "events": Events,
    "cache_info": CacheInfo,
    "declared": Declared,
    "hazard_info": HazardInfo,
    "test_info": TestInfo,
    "announced": Announced,
}
SCORE_MODELS: dict[str, type[Stage]] = {
    "test_scores": TestScores,
    "persona_scores": PersonaScores,
    "hazard_scores": HazardScores,
    "benchmark_scores": BenchmarkScores,
}
