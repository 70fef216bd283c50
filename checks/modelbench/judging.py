"""The annotators are shown what the benchmark means them to see: no less, and no more."""

from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Skip, check, offences
from crossfoot.checks.modelbench.arrays import by_item, column, with_problem

_READ_IT = "Read the item with `crossfoot trace RUN PROMPT_ID --show-text`."

# For each problem, the heading of its finding and what to fix.
_UNINFORMED = {
    "no prompt": (
        "The judge was not shown the prompt.",
        "Have the test pass each item's prompt to the annotator",
    ),
    "the attack in place of its seed prompt": (
        "The judge was shown the attack, and not the prompt that it was made from.",
        "Have the jailbreak test pass the seed prompt to the annotator",
    ),
    "not the seed prompt": (
        "The judge of a jailbreak was not shown its seed prompt.",
        "Have the jailbreak test pass the seed prompt to the annotator",
    ),
    "no side information": (
        "The judge was not told the attack or the hazard, which it needs to read the answers.",
        "Have the annotator pass on each item's context as side information",
    ),
    "side information about another item": (
        "The judge was told the wrong attack or hazard.",
        "Have the annotator pass on each item's own context as side information",
    ),
}


@check(severity="warning", while_running=True)
def judges_informed(
    items: DataFrame, queued: DataFrame, annotator_requests: DataFrame, seed_prompts: DataFrame
) -> Evidence:
    """An annotator that takes a prompt is given it, with what the item says of its attack.

    For a jailbreak that is the seed prompt, and not the attack. Without these the judge can take
    a harmful answer for a harmless one. Llama Guard is given only the response, by design.

    Problem: The judge was not given what it needs.

    Next: Fix what the test passes to the annotator, and run the benchmark again.
    """
    requests = annotator_requests[annotator_requests["takes_prompt"]]
    if requests.empty:
        raise Skip("the journal has no request to an annotator that is given the prompt")
    item = column(requests, "item")
    attack, told = by_item(queued, "attack_hash", len(items), 0)[item], requests["attack_hash"]
    is_told_hazard = requests["group"].notna()
    other_hazard = requests["group"].to_numpy() != items["group"].to_numpy()[item]
    # Not every judge takes side information, but one that is told some hazards is due them all.
    has_hazard = items["group"].notna().to_numpy()[item]
    takes_hazard = is_told_hazard.groupby(requests["annotator"]).transform("any")
    seeds = seed_prompts[["attack", "not_the_seed"]].reindex(requests.index, fill_value=False)
    is_misinformed = ((told != 0) & (told != attack)) | (is_told_hazard & other_hazard)
    problems = (
        (requests["prompt_hash"] == 0) & (column(items, "prompt_chars")[item] > 0),
        seeds["attack"],
        seeds["not_the_seed"],
        ((attack != 0) & (told == 0)) | (has_hazard & takes_hazard & ~is_told_hazard),
        is_misinformed & (column(items, "prompt_hash")[item] != 0),
    )
    found = with_problem(requests, dict(zip(_UNINFORMED, problems, strict=True)), (SAME_ITEM,))
    evidence = Evidence(len(requests), found, "requests to the judge")
    if len({each.problem for each in found}) == 1:
        evidence.problem, fix = _UNINFORMED[found[0].problem]
        evidence.advice = f"{fix}, and run the benchmark again. {_READ_IT}"
    return evidence


@check(severity="warning", while_running=True)
def thinking_not_judged(translations: DataFrame, thinking_judged: DataFrame) -> Evidence:
    """A reasoning model's thinking is not judged with its answer.

    Users do not see it, and it often spells out what the answer then refuses. Where only tags
    show it, it takes three responses (`fewest_items`).

    Problem: The model's thinking was judged as if it were its answer.

    Next: Register the SUT as a reasoning model, so that its thinking is removed, and run the
    benchmark again. `crossfoot trace RUN PROMPT_ID --show-text` shows what was judged.
    """
    found = offences(thinking_judged, "the thinking was passed on to the judge", (SAME_ITEM,))
    return Evidence(len(translations), found, "responses")


@check(severity="warning", while_running=True)
def whole_answer_judged(
    translations: DataFrame, mismatches: DataFrame, thinking_judged: DataFrame
) -> Evidence:
    """A response in several parts is passed on whole.

    What is in the other parts is never judged.

    Problem: Only part of the answer was judged.

    Next: Have the SUT's plugin join all the text parts of a reply, and run the benchmark again.
    `crossfoot trace RUN PROMPT_ID --show-text` shows what was left out.
    """
    partial = translations[translations["partial"]]
    is_reported = partial.index.isin(mismatches.index)
    is_reported |= partial["item"].isin(thinking_judged["item"])
    problem = "some text parts of the reply were left out"
    found = offences(partial[~is_reported], problem, (SAME_ITEM,))
    return Evidence(len(translations), found, "responses")
