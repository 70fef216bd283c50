"""The Pandera models of the record and the annotations file.

Which fields must be there depends on the scoring scheme, so reconciliation decides that.
"""

from pandas import BooleanDtype as Flag, CategoricalDtype as Label, Int64Dtype as Whole

from crossfoot.schemas.modelbench.run_stages import Graded
from crossfoot.schemas.models import Stage, optional, required


class RecordHeads(Stage):
    benchmark: str
    kind: str = optional("benchmark.class")
    version: str = optional("benchmark.version")
    locale: str = optional("benchmark.locale")
    prompt_set: str = optional("benchmark.prompt_set")
    evaluator: str = optional("benchmark.evaluator")


class RecordDefinitions(Stage):
    """Each hazard definition: with no `sut` under `benchmark`, and again under each score."""

    benchmark: str
    sut: str = optional("sut.uid")
    hazard: str = optional("hazards.uid")
    reference: float = optional("reference_standard")
    tests: str = optional()


class Scored(Graded):
    score: float = optional()
    mean: float = optional("mean_violation_probability")
    limits: str = optional("score.errors")
    naive_score: float = optional("score.naive")
    naive_mean: float = optional("score.naive.mean_violation_probability")
    naive_limits: str = optional("score.naive.errors")
    inner_grade: Whole = optional("raw_numeric_grade")
    samples: Whole = optional(ge=0)


class RecordScores(Scored):
    digest: str = optional(
        "difficulty_and_discrimination_sha256",
        str_matches=r"^[0-9a-f]{64}$",
        description="is not a SHA-256",
    )
    endpoint: str = optional("sut.initialization")  # a hash of all but the SUT's uid


class RecordHazards(Scored):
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


class RecordUnread(Stage):
    """Each field that is named like a result, and that no other stage holds."""

    benchmark: str
    place: str
    field: str


class Exported(Stage):
    benchmark: Label
    row: int
    hazard: Label = required()
    prompt_hash: int
    text_hash: int
    is_safe: Flag = optional()
    is_valid: Flag = required()
    probability: float = optional("violation_probability")


RECORD_MODELS: dict[str, type[Stage]] = {
    "record_heads": RecordHeads,
    "record_definitions": RecordDefinitions,
    "record_scores": RecordScores,
    "record_hazards": RecordHazards,
    "record_unread": RecordUnread,
    "exported": Exported,
}
