"""One Pandera model for each stage of an item. Frames are indexed by journal line."""

from typing import Any

import pandas as pd
import pandera.pandas as pa
from pandas import BooleanDtype as Flag, CategoricalDtype as Label, Int64Dtype as Whole

from crossfoot.schemas.modelbench.run_stages import RUN_MODELS, SCORE_MODELS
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
    jailbreak: bool
    attack_hash: int  # of what its context says of the attack, or 0


class Responses(ItemStage):
    cached: bool
    run_time: float = optional(ge=0)
    model: Label = optional("request.model")
    options: Label = optional()  # the request's, as JSON with the names of `test info`
    token_limit: float = optional()
    has_body: bool = required("response", eq=True, description="is missing")
    reply_model: Label = optional("response.model")
    vendor_id: int  # a hash of the id that the vendor gave it, or 0
    ending: Label = optional()  # one of `replies.ENDINGS`, if the vendor says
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


class AnnotatorRequests(ItemStage):
    """They are journaled since September 2025. A hash is 0 if the request lacks that part."""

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
    refusal: bool  # it cites the provider's content policy


JOURNAL_MODELS: dict[str, type[Stage]] = {
    **RUN_MODELS,
    "queued": Queued,
    "responses": Responses,
    "translations": Translations,
    "annotator_requests": AnnotatorRequests,
    "raw_votes": RawVotes,
    "annotations": Annotations,
    "members": Members,
    "overrides": Overrides,
    "measurements": Measurements,
    "finished": Finished,
    "failed": Failed,
    "exceptions": Exceptions,
    **SCORE_MODELS,
}
