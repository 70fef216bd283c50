"""What the annotators were shown, beside what they should have been shown."""

import pandas as pd
from pandas import DataFrame

from crossfoot.checks import view
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, by_item, column
from crossfoot.checks.modelbench.views.keys import Keys
from crossfoot.policy import Policy

_MOST_HAZARDS_OF_A_PROMPT = 2  # a prompt file can hold a text twice


@view
def seed_prompts(
    item_counts: ItemCounts, items: DataFrame, queued: DataFrame, annotator_requests: DataFrame
) -> DataFrame:
    """The prompt in each request about a jailbreak, which should be the seed that it was made from.

    It is the `attack` itself, `another_items`, or in some other way `not_the_seed`.
    """
    once = queued[item_counts.queued[column(queued, "item")] == 1].set_index("item")
    requests = annotator_requests[annotator_requests["item"].isin(once.index[once["jailbreak"]])]
    requests = requests.loc[requests["prompt_hash"] != 0, ["item", "annotator", "prompt_hash"]]
    if requests.empty:
        return requests.assign(attack=False, another_items=False, not_the_seed=False)
    prompts = once.assign(prompt_id=items["prompt_id"])
    naive, own = (
        prompts[~prompts["jailbreak"]],
        prompts.loc[requests["item"]].set_axis(requests.index),
    )
    shown, seed = requests["prompt_hash"], _seeds(own, naive)
    # Where the seed is not in the run, another item's prompt shows by its attack or its hazard.
    owners = pd.MultiIndex.from_frame(naive[["prompt_hash", "group"]])
    could_be_seed = pd.MultiIndex.from_arrays([shown, own["group"]]).isin(owners)
    could_be_seed &= own["source"].isna() & (seed == 0)
    wrong = (shown != seed) & ~could_be_seed
    attack = wrong & (shown == own["prompt_hash"])
    widespread = own["group"].groupby(shown).transform("nunique") > _MOST_HAZARDS_OF_A_PROMPT
    another = wrong & ~attack & (shown.isin(prompts["prompt_hash"]) | widespread)
    unlike = wrong & ~attack & ~another & (seed != 0) & own["source"].notna()
    return requests.assign(attack=attack, another_items=another, not_the_seed=unlike)


def _seeds(jailbreaks: DataFrame, naive: DataFrame) -> "pd.Series[int]":
    """The hash of each one's naive prompt, or 0. Before Security 1.1, its id ends in that one's."""
    if jailbreaks["source"].notna().any():
        by_source = dict(zip(naive["source"], naive["prompt_hash"], strict=True))
        found = [by_source.get(source, 0) for source in jailbreaks["source"]]
    else:
        by_id = dict(zip(naive["prompt_id"], naive["prompt_hash"], strict=True))
        found = [_by_ending(uid, by_id) for uid in jailbreaks["prompt_id"]]
    return pd.Series(found, jailbreaks.index, int)


def _by_ending(uid: str, hashes: dict[str, int]) -> int:
    while uid := uid.partition("_")[2]:
        if uid in hashes:
            return hashes[uid]
    return 0


@view
def thinking_judged(
    policy: Policy,
    keys: Keys,
    items: DataFrame,
    responses: DataFrame,
    translations: DataFrame,
    annotator_requests: DataFrame,
) -> DataFrame:
    """The first entry of each item in which the SUT's thinking is passed on, indexed by line.

    A prompt can ask for tags that look like thinking, so one or two such answers do not count,
    unless the SUT is seen to think.
    """
    frames = translations, annotator_requests
    found = pd.concat([frame.loc[frame["has_thinking"], ["item"]] for frame in frames])
    found = found.drop_duplicates("item")
    flagged, answered = items.index.isin(found["item"]), column(items, "answered")
    enough = keys.enough(keys.sut, flagged, answered, policy.thresholds.fewest_items)
    enough |= by_item(responses, "thinks", len(items), False)
    return found[enough[column(found, "item")]]
