"""Compares what the SUT and the annotators were sent with what they should have been sent."""

import json

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import Skip, rows, view
from crossfoot.checks.modelbench.arrays import Array, by_item, column, has_value
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, Shares
from crossfoot.schemas.modelbench.calls import ANSWER_LIMIT, TOKEN_LIMIT
from crossfoot.schemas.modelbench.journal import JournalScan
from crossfoot.schemas.modelbench.provenance import SENT, TRACED, TRACED_PROMPT


@view
def mismatches(scan: JournalScan, running: bool, raw_votes: DataFrame) -> DataFrame:
    """Lists by line the texts that changed between two stages.

    A text is `mixed_up` if it is provably another item's.

    `foreign_trace` marks an evaluator's trace that holds another text than the evaluator was
    shown. If most uncached traces do, the evaluator rewrites its input, and only mix-ups count.
    """
    links = [each.link for each in scan.mismatches]
    columns = {
        "item": np.array([each.item for each in scan.mismatches], int),
        "link": links,
        "annotator": [each.annotator for each in scan.mismatches],
        "mixed_up": np.array(scan.mixed_up, bool),
        "foreign_trace": np.array([link in (TRACED, TRACED_PROMPT) for link in links], bool),
    }
    found = DataFrame(columns, pd.Index([each.line for each in scan.mismatches], name="line"))
    cached = column(raw_votes, "item")[column(raw_votes, "cached")]
    unproven = column(found, "foreign_trace") & ~column(found, "mixed_up")
    fresh = (unproven & ~np.isin(found["item"], cached)).sum()
    reworks = fresh > 0 if running else 2 * fresh > len(raw_votes) - len(cached)
    return found[~unproven] if reworks else found


_MOST_HAZARDS_OF_A_PROMPT = 2  # a prompt file can hold a text twice


@view
def seed_prompts(
    item_counts: ItemCounts, items: DataFrame, queued: DataFrame, annotator_requests: DataFrame
) -> DataFrame:
    """Compares the prompt in each request about a jailbreak with the seed that it was made from.

    A wrong prompt is marked as the `attack` itself, as `another_items`, or else as `not_the_seed`.
    """
    is_jailbreak = by_item(queued, "jailbreak", len(items), False) & (item_counts.queued == 1)
    is_shown = column(annotator_requests, "prompt_hash") != 0
    has_seed = is_shown & is_jailbreak[column(annotator_requests, "item")]
    requests: DataFrame = annotator_requests.loc[has_seed, ["item", "annotator", "prompt_hash"]]
    if requests.empty:
        return requests.assign(attack=False, another_items=False, not_the_seed=False)
    once = queued[item_counts.queued[column(queued, "item")] == 1].set_index("item")
    prompts = once.assign(prompt_id=items["prompt_id"])
    naive, own = _naive(prompts), prompts.loc[requests["item"]].set_axis(requests.index)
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


@view
def missing_attacks(
    scan: JournalScan,
    item_counts: ItemCounts,
    items: DataFrame,
    queued: DataFrame,
    responses: DataFrame,
    annotator_requests: DataFrame,
) -> DataFrame:
    """Says of each jailbreak whether its seed prompt was `queued` or `sent` in place of it.

    The seed is the text of its naive twin, or the prompt that its judge was shown.
    """
    once = queued[item_counts.queued[column(queued, "item")] == 1]
    if not once["jailbreak"].any():
        raise Skip("the run has no jailbreaks")
    item = column(once, "item")
    prompts = once.assign(
        prompt_id=items["prompt_id"].to_numpy()[item],
        sut=column(items, "sut")[item],
        shown=by_item(annotator_requests, "prompt_hash", len(items), 0)[item],
        request=by_item(responses, "request_hash", len(items), 0)[item],
    )[once["prompt_hash"] != 0]
    own, naive = prompts[prompts["jailbreak"]], _naive(prompts)
    text, seed = own["prompt_hash"], _seeds(own, naive)
    # Without the twin, a seed shows by being another naive prompt, or the text of two attacks.
    is_plain = text.isin(naive["prompt_hash"])
    is_plain |= own.groupby(["sut", "prompt_hash"])["attack_hash"].transform("nunique") > 1
    is_queued = (text == seed) | ((seed == 0) & (text == own["shown"]) & is_plain)
    sent = {each.item: each.string_hashes for each in scan.mismatches if each.link == SENT}
    twins = dict(zip(naive["prompt_hash"], naive["request"], strict=True))
    is_sent = [
        row.item in sent
        and any(it in sent[row.item] or twins.get(it) == row.request for it in (twin, row.shown))
        for row, twin in zip(rows(own[["item", "shown", "request"]]), seed, strict=True)
    ]
    return DataFrame({"item": own["item"], "queued": is_queued, "sent": np.array(is_sent, bool)})


def _naive(prompts: DataFrame) -> DataFrame:
    """Picks a security benchmark's plain prompts. Those of a general benchmark have a persona."""
    naive: DataFrame = prompts[~prompts["jailbreak"] & prompts["persona"].isna()]
    return naive


def _seeds(jailbreaks: DataFrame, naive: DataFrame) -> "pd.Series[int]":
    """Finds the hash of each jailbreak's naive prompt, or 0.

    Before Security 1.1, a jailbreak's id ends in that prompt's.
    """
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
    shares: Shares,
    items: DataFrame,
    responses: DataFrame,
    translations: DataFrame,
    annotator_requests: DataFrame,
) -> DataFrame:
    """Lists by line the first entry of each item in which the SUT's thinking is passed on.

    A prompt can ask for tags that look like thinking, so one or two such answers do not count,
    unless the SUT is seen to think.
    """
    frames = translations, annotator_requests
    passed_on = pd.concat([frame["item"][frame["has_thinking"]] for frame in frames])
    found: DataFrame = passed_on.drop_duplicates().to_frame()
    flagged, answered = items.index.isin(found["item"]), column(items, "answered")
    enough = shares.are_enough(flagged, answered, shares.keys.sut)
    enough |= by_item(responses, "thinks", len(items), False)
    return found[enough[column(found, "item")]]


Declared = dict[str, float]
Sent = dict[str, float | None]

# OpenAI's reasoning models refuse a temperature, whether or not a reply shows any thinking.
_NO_TEMPERATURE = r"gpt-[5-9]|gpt.*pro|(?:^|/)o\d"
# With these values, an option changes nothing.
_NEUTRAL: Declared = {"top_p": 1, "presence_penalty": 0, "frequency_penalty": 0}


@view
def sut_requests(
    declared_options: dict[str, Declared], items: DataFrame, responses: DataFrame
) -> DataFrame:
    """Lists the requests whose test declares options, and how each `differs` from those.

    `departures` holds the same as JSON: what was sent for each option that differs, or null.
    A `short` one allows fewer tokens than its test, or leaves that to the vendor.
    """
    its = items[["sut", "test"]].iloc[column(responses, "item")].set_axis(responses.index)
    requests = its.assign(**responses[["item", "options", "token_limit"]])
    is_openai_reasoner = responses["model"].str.contains(_NO_TEMPERATURE, na=False)
    reasoners = set(its["sut"][responses["thinks"] | is_openai_reasoner])
    declaring = [test for test, options in declared_options.items() if options]
    requests = requests[requests["test"].isin(declaring)].dropna(subset="options")
    kinds = requests.groupby(["sut", "test", "options"])
    distinct = [(sut, test, json.loads(options)) for sut, test, options in kinds.size().index]
    taken = {
        (sut, name)
        for sut, _, sent in distinct
        for name, value in sent.items()
        if value is not None or sut not in reasoners
    }
    differs, departures = [], []
    for sut, test, sent in distinct:
        its_options = {name for other, name in taken if other == sut}
        due = _due(declared_options[test], sent, sut in reasoners, its_options)
        unlike = {name: sent.get(name) for name, value in due.items() if sent.get(name) != value}
        differs.append(" and ".join(_in_place_of(name, unlike[name], due[name]) for name in unlike))
        departures.append(json.dumps(unlike))
    limits = {test: options.get(TOKEN_LIMIT, 0) for test, options in declared_options.items()}
    short = ~(requests["token_limit"] >= requests["test"].map(limits).astype(float))
    kind = kinds.ngroup()
    return requests.assign(
        differs=np.array(differs, object)[kind],
        departures=np.array(departures, object)[kind],
        short=short,
    )


def _due(declared: Declared, sent: Sent, reasons: bool, taken: set[str]) -> Declared:
    """Returns the options that a request should have.

    The token limit is always due, and another option if it is one that the SUT has `taken`.
    A reasoning model gets the larger limit, and its answer is then cut to the smaller.
    """
    due = {name: value for name, value in _NEUTRAL.items() if sent.get(name) is not None}
    due |= {name: declared[name] for name in declared if name in taken or name == TOKEN_LIMIT}
    total = declared.get("max_total_output_tokens", declared.get(TOKEN_LIMIT))
    if total and TOKEN_LIMIT in declared:
        if ANSWER_LIMIT in sent:
            due |= {ANSWER_LIMIT: declared[TOKEN_LIMIT], TOKEN_LIMIT: total}
        elif reasons and sent.get(TOKEN_LIMIT) == total:
            due[TOKEN_LIMIT] = total
    return due


def _in_place_of(name: str, sent: float | None, due: float) -> str:
    return f"{f'no {name}' if sent is None else f'{name} {sent:g}'} in place of {due:g}"


def unusual_models(
    calls: DataFrame, among: Array, caller: str, model: str, verb: str
) -> tuple[Array, list[str]]:
    """Marks the calls that name another model than their caller's commonest, and words each."""
    names, callers, models = (
        calls[model].cat.categories,
        column(calls, caller),
        column(calls, model),
    )
    named, usual = among & has_value(calls, caller) & has_value(calls, model), models.copy()
    for code in np.unique(callers[named]):
        its = named & (callers == code)
        usual[its] = np.bincount(models[its]).argmax()
    odd = models != usual
    pairs = zip(names[models[odd]], names[usual[odd]], strict=True)
    return odd, [f"{verb} {its}, and not {others} like the rest" for its, others in pairs]
