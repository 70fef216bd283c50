"""Every document is there once, and was asked as its task states and as it was scored."""

from typing import Any

from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, UPSTREAM, Evidence, Offence, Skip, check, offences
from crossfoot.checks.evals.model import Metric
from crossfoot.checks.lm_eval.metrics import Key, Size, is_false
from crossfoot.checks.lm_eval.views import are_many
from crossfoot.policy import Policy
from crossfoot.schemas.lm_eval.reader import ResultsScan

NO_HASHES = "the run has no samples with hashes"


@check
def items_logged_once(
    scan: ResultsScan, sizes: dict[str, Size], stated_scores: dict[Key, Metric], samples: DataFrame
) -> Evidence:
    """Each task has as many documents as the results say, with one row for each filter.

    A row that is lost, repeated or foreign changes the score that the rows give.

    Problem: The samples are not the documents that the results count.

    Next: Restore the samples file that lm-eval wrote. It must not be trimmed or joined to another.
    """
    if not scan.item_files:
        raise Skip("the run has no samples files")
    originals = {name: size.original for name, size in sizes.items() if size.original}
    is_beyond = samples["position"] >= samples["test"].map(originals).astype(float)
    found = _flagged(samples, samples["is_repeat"], "repeated")
    found += _flagged(samples, is_beyond, "a doc_id beyond the task's documents")
    for task, filter in dict.fromkeys((task, filter) for task, _, filter in stated_scores):
        if task in scan.item_files:
            count, due = (
                scan.tasks[task].documents_by_filter.get(filter, 0),
                sizes[task].chosen or 0,
            )
            if count != due:
                detail = f"{count:,} documents under the filter {filter}, where {due:,} are due"
                problem = "documents are missing" if count < due else "too many documents"
                found.append(Offence(problem, sut=scan.model, test=task, detail=detail))
    damaged = {each.test for each in scan.damage}
    for each in found:
        if each.test in damaged:
            each.follows += ("lines-intact",)
        if sizes[str(each.test)].is_disputed:
            each.follows += ("counts-follow",)
    return Evidence(len(samples), found, "rows")


@check
def counts_follow(scan: ResultsScan, sizes: dict[str, Size]) -> Evidence:
    """A task's counts agree with one another, and with the run's limit.

    They say what the score is a share of, and they weigh the task in its groups.

    Problem: A count does not add up.

    Next: Restore the results file that lm-eval wrote.
    """
    found, counted = [], _counted(scan, sizes)
    for name, size in counted.items():
        effective, planned = size.effective or 0, size.planned or 0
        if size.is_disputed:
            detail = f"sample_len is {size.sample_len:,}, and effective is {effective:,}"
        elif effective > planned:
            detail = f"effective is {effective:,}, and at most {planned:,} documents were asked"
        else:
            continue
        found.append(Offence("wrong count", sut=scan.model, test=name, detail=detail))
    return Evidence(len(counted), found, "tasks")


@check(severity="warning")
def subset_explained(scan: ResultsScan, sizes: dict[str, Size]) -> Evidence:
    """A task covers all its documents, or as many as the run's limit leaves.

    Otherwise documents were picked with `--samples`, or went unscored, and the file does not say
    which.

    Problem: A score covers fewer documents than it should.

    Next: If the documents were picked on purpose, say so with the score. Otherwise run again with
    `--log_samples`, to see which went unscored.
    """
    found, counted = [], _counted(scan, sizes)
    for name, size in counted.items():
        if max(size.effective or 0, size.logged) < (size.planned or 0):
            detail = f"{size.effective:,} of {size.planned:,} documents"
            found.append(Offence("no limit explains it", sut=scan.model, test=name, detail=detail))
    return Evidence(len(counted), found, "tasks")


def _counted(scan: ResultsScan, sizes: dict[str, Size]) -> dict[str, Size]:
    """Gives the sizes that can be checked.

    A run for predictions counts nothing. Old versions took a limit that is a share from the first
    task, and applied it to the others as a count.
    """
    is_share = scan.limit is not None and scan.limit < 1 and len(scan.tasks) > 1
    return {
        name: size
        for name, size in sizes.items()
        if None not in (size.original, size.effective)
        and not (name in scan.tasks and scan.tasks[name].predictions_only)
        and not (is_share and size.sample_len is None)
    }


@check
def row_hashes_hold(samples: DataFrame) -> Evidence:
    """Each row's prompt and target have the hashes that were logged with them.

    Otherwise the row does not show what the model was asked, or what it was scored against.

    Problem: A prompt or a target was changed after the run.

    Next: Restore the samples file that lm-eval wrote.
    """
    prompt, target = samples["prompt_hash_holds"], samples["target_hash_holds"]
    if not (examined := (prompt.notna() | target.notna()).sum()):
        raise Skip(NO_HASHES)
    found = _flagged(samples, is_false(prompt), "the prompt was changed")
    found += _flagged(samples, is_false(target), "the target was changed")
    return Evidence(examined, found, "rows")


@check
def task_hashes_hold(scan: ResultsScan, misread: set[str]) -> Evidence:
    """The hashes in a task's rows give the hash that the results have for it.

    That exposes rows that were lost, added or reordered, and samples of other prompts.

    Problem: The samples are not the ones that the results were made from.

    Next: Restore the samples file that lm-eval wrote with these results.
    """
    hashed = {name: task for name, task in scan.tasks.items() if task.hash_holds is not None}
    if not hashed:
        raise Skip(NO_HASHES)
    found = []
    for name, task in hashed.items():
        if not task.hash_holds:
            follows = (UPSTREAM,) if name in misread else ()
            found.append(Offence("wrong task hash", sut=scan.model, test=name, follows=follows))
    return Evidence(len(hashed), found, "tasks")


@check
def targets_as_asked(samples: DataFrame) -> Evidence:
    """The target that is scored is the right option of the prompt that was asked.

    lm-eval 0.4.13 can prepare a task's documents once for asking and again for scoring. A task
    that shuffles its options, as GPQA does, is then scored against another order than it showed.

    Problem: The options were shuffled again after asking, so the targets do not fit the prompts.

    Next: This is a bug of lm-eval 0.4.13 with a `process_docs` that shuffles. Seed the shuffle
    from each document, so that it always gives the same order, and run again.
    """
    holds = samples["target_as_asked"]
    problem = "the target is another option of the prompt than the right one"
    found = _flagged(samples, is_false(holds), problem, SAME_ITEM)
    return Evidence(holds.count(), found, "documents")


@check(severity="warning")
def documents_unchanged(samples: DataFrame) -> Evidence:
    """Each row's document has the hash that was logged with it.

    The hash is of the document that was asked, and the row holds the one that was scored. A task
    in which no document has its hash is passed over, since a document with an image in it is not
    logged as it was hashed.

    Problem: A document that was scored is not the one that was asked.

    Next: Compare a row's prompt with its target: `crossfoot trace RUN PROMPT_ID --show-text`. If
    they do not fit, run again without `--cache_requests`, and with a `process_docs` that always
    gives the same documents. If the samples file was edited, restore it.
    """
    holds = samples["doc_hash_holds"]
    hashable = samples["test"].isin(samples["test"][holds.fillna(False)].unique()) & holds.notna()
    if not hashable.any():
        raise Skip(NO_HASHES)
    found = _flagged(samples, hashable & is_false(holds), "the document was changed")
    shuffled = set(samples["test"][is_false(samples["target_as_asked"])])
    for each in found:
        each.follows = ("targets-as-asked",) if each.test in shuffled else ()
    return Evidence(hashable.sum(), found, "rows")


@check(severity="warning")
def prompts_follow_template(samples: DataFrame) -> Evidence:
    """Each request has the prompt template, options and generation settings that the results state.

    lm-eval's cache of requests does not notice that a task has changed, and then sends the old
    prompts. Of a `doc_to_text` that is a function, only the fixed text that it returns is compared.

    Problem: The prompts were not made from the template and documents that the run states.

    Next: They probably came from a stale cache. Run again without `--cache_requests`, or with
    `--cache_requests refresh`. If none was used, see whether the chat template drops text, or
    `process_docs` gives other documents each time.
    """
    holds = samples["follows_template"]
    is_stale, is_changed = is_false(holds), is_false(samples["doc_hash_holds"])
    found = _flagged(samples, is_stale & ~is_changed, "not asked as the task states", SAME_ITEM)
    causes = ("targets-as-asked", "documents-unchanged")
    found += _flagged(samples, is_stale & is_changed, "made from another document", *causes)
    return Evidence(holds.count(), found, "prompts")


@check(severity="warning")
def examples_exclude_item(scan: ResultsScan, policy: Policy, samples: DataFrame) -> Evidence:
    """No prompt shows its own item, with the answer, among its few-shot examples.

    lm-eval can draw it where the examples come from the split that is scored. Elsewhere a data set
    may hold an item twice, which counts from `unread_share` and `fewest_items`.

    Problem: Some items are among their own few-shot examples, with their answers.

    Next: Set `fewshot_split` to a split that is not scored. If there is only one, name it as both
    `test_split` and `fewshot_split`, so that lm-eval leaves the item out. Then run again.
    """
    known = samples[["item", "test", "is_own_example"]].dropna()
    drawing = [name for name, task in scan.tasks.items() if task.draws_on_own_items]
    is_shown = known["is_own_example"].astype(bool)
    is_shown &= known["test"].isin(drawing) | are_many(known, is_shown, policy)
    found = _flagged(known, is_shown, "the item is one of its own examples")
    return Evidence(len(known), found, "prompts")


@check(severity="warning")
def targets_are_options(policy: Policy, answers: DataFrame) -> Evidence:
    """The target of a multiple-choice item is one of its options.

    lm-eval scores any other item as wrong, whatever the model picks. A data set may have a few, so
    they count from `unread_share` and `fewest_items`.

    Problem: Many targets are none of their item's options.

    Next: Mend `doc_to_target`, which must give an option's exact text or its place from 0. A test
    split with hidden labels cannot be scored.
    """
    known = answers[answers["is_likelihood"] & (answers["target_hash"] != 0)]
    is_outside = are_many(known, (known["target_hash"] < 0) & ~(known["value"] > 0), policy)
    found = _flagged(known, is_outside, "the target is not an option", SAME_ITEM)
    return Evidence(len(known), found, "documents")


def _flagged(rows: DataFrame, flags: Any, problem: str, *follows: str) -> list[Offence]:
    return offences(rows[flags], problem, follows) if flags.any() else []
