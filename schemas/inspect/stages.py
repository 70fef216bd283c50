"""One Pandera model for each stage. A log has no lines, so its entries count from -1 down."""

from pandas import BooleanDtype as Flag, CategoricalDtype as Label, Int64Dtype as Whole

from crossfoot.schemas.models import UNBOUNDED, ItemStage, Stage, optional, required, stage_models


class Counts(Stage):
    """The counts that the header states."""

    test: Label = optional()
    available: Whole = optional("eval.dataset.samples", ge=0)
    epochs: Whole = optional("eval.config.epochs", ge=1)
    total: Whole = optional("results.total_samples", ge=0)
    completed: Whole = optional("results.completed_samples", ge=0)


class Results(Stage):
    """One metric of one entry in `results.scores`. `reducer` is empty where the log names none."""

    test: Label = optional()
    scorer: Label = required("results.scores.scorer")
    name: Label = required("results.scores.name")
    shown_name: Label = optional()  # that name as reports give it, or empty if it is the scorer's
    reducer: Label = required("results.scores.reducer")
    metric: Label = required("a metric's name")  # a hash, if it may be a prompt or a reply
    value: float = optional("a metric's value", metadata=UNBOUNDED)
    scored: Whole = optional("scored_samples", ge=0)
    unscored: Whole = optional("unscored_samples", ge=0)


class Planned(ItemStage):
    """An id in `eval.dataset.sample_ids`."""


class EarlyStops(ItemStage):
    """A sample that was skipped on purpose."""

    epoch: Whole = required("early_stops.epoch", ge=1)


class _Sample(ItemStage):
    epoch: Whole = required(ge=1)
    uuid: int  # a hash of it, or 0
    scores_hash: int
    failed: bool
    limit: Label = optional("limit.type")


class Samples(_Sample):
    """One id in one epoch. A hash is 0 where there is nothing to hash."""

    error: Label = optional()  # its class and HTTP status
    stop_reason: Label = optional("output.choices.stop_reason")
    blank: bool
    has_output: bool  # it has a reply, or work in a sandbox at which its scorer can look
    called: Flag = optional()  # whether its solvers called a model, if the log tells
    fell_back: bool  # a fallback model answered
    retries: int
    tokens: float = optional("model_usage.total_tokens", ge=0)
    invalidated: bool
    reply_hash: int
    reply_chars: int
    answer_hash: int  # of what the headline's scorer read in the reply
    target_hash: int
    options: int  # how many it has to choose from, if just one is right


class _Value(ItemStage):
    scorer: Label = required("a scorer's name")
    key: Label = optional()
    number: float = optional(metadata=UNBOUNDED)  # as Inspect converts it; null if unscored
    word: int  # a hash of the value as it was given
    understood: bool
    is_word: bool  # the value is text other than C and I


class Scores(_Value):
    """A score, or one `key` of a score that is a dictionary or a list."""

    epoch: Whole = optional()
    trouble: Label = optional()  # a `scores.Trouble`
    edited: bool
    as_recorded: Flag = optional()  # by its score event, or by its last edit
    fit: Label = optional()  # a `scores.ScoreFit`
    of_nothing: bool  # the scorer had only an empty reply to go by


class Measures(ItemStage):
    """A number in a score's metadata, from which a task's own metric may be made."""

    scorer: Label = required()
    field: int  # a hash of its key
    number: float = optional(metadata=UNBOUNDED)


class Calls(ItemStage):
    """The calls that one sample made to one model, which answered them under one name."""

    asked: Label = optional()
    answered: Label = optional()
    is_grading: bool
    cached: bool  # one of them was read from Inspect's cache


class Labels(ItemStage):
    """A sample's value of a metadata key that a metric groups by."""

    label: Label = required()
    word: int


class Summaries(_Sample):
    """The short form of a sample."""


class Reductions(_Value):
    """One id's value over all its epochs, or one `key` of it."""

    reducer: Label = required("reductions.reducer")


MODELS = stage_models(globals())
