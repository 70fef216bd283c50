"""One Pandera model for each stage. A row of the results file has a negative number for a line."""

from pandas import BooleanDtype as Flag, CategoricalDtype as Label, Int64Dtype as Whole

from crossfoot.schemas.models import UNBOUNDED, ItemStage, Stage, optional, required


class TaskCounts(Stage):
    """The counts of one task or group."""

    test: Label = required("a task's name")
    original: Whole = optional("n-samples.original", ge=0)
    effective: Whole = optional("n-samples.effective", ge=0)
    sample_len: Whole = optional(ge=0)


class StatedScores(Stage):
    """One score of a task or a group."""

    test: Label = required("a task's name")
    metric: Label = required("a metric's name")
    filter: Label = required("a filter's name")
    value: float = optional("a score", metadata=UNBOUNDED)
    has_stderr: bool
    stderr: float = optional("a standard error", metadata=UNBOUNDED, ge=0)
    sample_count: Whole = optional(ge=0)


class SampleLines(ItemStage):
    """One line of a samples file. A flag is null where there is nothing to compare."""

    test: Label = optional()
    filter: Label = required()
    is_first_filter: bool  # the one that the headline rests on
    is_repeat: bool  # an earlier line has the same document and filter
    position: float = optional("doc_id", ge=0)
    is_complete: bool = required(
        "target, resps or filtered_resps", eq=True, description="is missing"
    )
    value: float = optional(metadata=UNBOUNDED)  # of the headline's metric, if it is one number
    trouble: Label = optional()  # why the reply is no real answer
    cut_off: bool  # while thinking
    ending: Label = optional()  # `replies` has the values of this, of `trouble` and of `form`
    form: Label = optional()
    states_target: bool  # it was scored as wrong, but a reader would find the target in it
    metric_set: int  # numbers the set of metrics that the row has
    filter_follows: Flag = optional()
    doc_hash_holds: Flag = optional()
    prompt_hash_holds: Flag = optional()
    target_hash_holds: Flag = optional()
    reply_hash: int  # of the first reply, or of all the log-likelihoods; 0 if it is blank
    reply_chars: int
    is_likelihood: bool
    answer_hash: int  # of the answer, or the place of the option that was picked; 0 if unknown
    target_hash: int  # likewise; negative if the target is none of the options
    options: int  # how many there are, if the headline is the share of right picks; else 0
    is_wordy: bool  # the answer is over twice as long as the target
    # These three are known only in a document's first row.
    follows_template: Flag = optional()
    is_own_example: Flag = optional()
    target_as_asked: Flag = optional()


class SampleValues(ItemStage):
    """One metric's value for one line. `second` is the other half of a pair."""

    test: Label = optional()
    filter: Label = optional()
    metric: Label = required("a metric's name")
    shape: Label = optional()  # number, pair or other
    value: float = optional(metadata=UNBOUNDED)
    second: float = optional(metadata=UNBOUNDED)
    follows: Flag = optional()
    rule: Label = optional()  # how sure `follows` is; see `scoring`


MODELS: dict[str, type[Stage]] = {
    "counts": TaskCounts,
    "results": StatedScores,
    "samples": SampleLines,
    "values": SampleValues,
}
