"""The model that the log names was asked, and gave the replies itself, during this run."""

import re

import pandas as pd
from pandas import DataFrame

from crossfoot.checks import Evidence, Skip, check, offences
from crossfoot.checks.evals.model import Doubts
from crossfoot.checks.inspect.samples import flagged
from crossfoot.schemas.inspect.reader import LogScan

_DATE = re.compile(r"[-@](?:\d{4}-?\d\d-?\d\d|\d{4})$")


@check(severity="warning", while_running=True)
def model_was_called(scan: LogScan, doubts: Doubts, epochs: int, samples: DataFrame) -> Evidence:
    """Nearly every sample has a call to the model, or an output from elsewhere.

    Otherwise the scorer marks nothing at all. A task that needs no model names `none/none`. The
    limit is `blank_sut_share`.

    Problem: The model was never called for some samples, and they were scored all the same.

    Next: Give the solver a `generate()` step, and run the evaluation again.
    """
    if scan.model.startswith("none/") and not scan.reads_reply:
        raise Skip("the task needs no model")
    is_known = samples["called"].notna() & ~samples["failed"] & samples["limit"].isna()
    known = samples.loc[is_known, ["item", "epoch", "called", "has_output"]]
    if len(samples) and known.empty:
        raise Skip("the log does not record calls to the model")
    uncalled = ~known["called"].astype(bool) & ~known["has_output"]
    uncalled = doubts.frequent(uncalled, doubts.limits.blank_sut_share)
    follows = ("run-finished", "model-named-alike")
    return Evidence(len(known), flagged(known, uncalled, "no call", epochs, follows), "samples")


@check(severity="warning", while_running=True)
def no_fallback_answered(epochs: int, samples: DataFrame) -> Evidence:
    """No sample was answered by a fallback model.

    With `fallback_models`, another model takes over what the first refuses, and its answers count
    towards the first one's score.

    Problem: A fallback model answered some samples.

    Next: Run again without `fallback_models`, or publish the score as that of both models.
    """
    found = flagged(samples, samples["fell_back"], "answered by a fallback model", epochs)
    return Evidence(len(samples), found, "samples")


@check(severity="warning", while_running=True)
def one_model_answered(calls: DataFrame) -> Evidence:
    """The replies of the model, and those of each grader, all name the same model.

    A provider can move an alias to a new version, or route requests elsewhere, during a run.

    Problem: The replies name several models.

    Next: Ask for a dated version of the model, pin its provider, and run again.
    """
    named = calls.dropna(subset=["asked", "answered"])
    found = []
    for asked in named["asked"].unique():
        names = named["answered"][named["asked"] == asked]
        if names.nunique() > 1:
            versions = _versions(names.astype(str))
            others = versions != versions.value_counts(sort=False).idxmax()
            usual = names[~others].iloc[0]
            problems = [f"answered by {name}, and not by {usual}" for name in names[others]]
            its = named[named["asked"] == asked][others]
            found += offences(its, problems, ("no-fallback-answered",))
    return Evidence(named.index.nunique(), found, "samples")


def _versions(names: "pd.Series[str]") -> "pd.Series[str]":
    """Spells the names alike. One without a provider or a date stands for one that has it."""
    lower = names.str.lower()
    spellings: list[str] = sorted(lower.unique(), key=len, reverse=True)

    def fullest(name: str) -> str:
        ending = f"/{name}"
        return next(
            each
            for each in spellings
            if f"/{each}".endswith(ending) or _DATE.sub("", f"/{each}").endswith(ending)
        )

    return lower.map({name: fullest(name) for name in spellings})


@check(severity="warning", while_running=True)
def replies_not_cached(
    scan: LogScan, doubts: Doubts, epochs: int, samples: DataFrame, calls: DataFrame
) -> Evidence:
    """Under 10% of the samples got their replies from Inspect's cache.

    A cached reply is an earlier run's, from whatever then stood behind the model's name. If an
    epoch repeats another's from the cache, they are not separate tries. The limit is
    `cached_share`.

    Problem: Replies came from the cache, and not from the model.

    Next: Run again without `cache`, or after `inspect cache clear`. If you meant to reuse the
    replies, accept this.
    """
    own = calls.index[calls["cached"] & (calls["asked"] == scan.model) & ~calls["is_grading"]]
    is_cached = pd.Series(samples.index.isin(own), samples.index)
    is_cached = doubts.frequent(is_cached, doubts.limits.cached_share)
    evidence = Evidence(len(samples), flagged(samples, is_cached, "cached", epochs), "samples")
    if epochs > 1 and len(found := samples[is_cached]):
        tries = samples[samples["item"].isin(found["item"])].groupby("item")["reply_hash"]
        if (tries.nunique() == 1).all() and len(found) > found["item"].nunique() * (epochs - 2):
            evidence.problem = "Epochs repeat one reply from the cache, so they are one try."
            evidence.advice = "Run again without `cache`, or with `CachePolicy(per_epoch=True)`."
            if scan.predates("0.3.138"):
                evidence.advice += " Before 0.3.138, Inspect could ignore that, so upgrade it."
    return evidence
