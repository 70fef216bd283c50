"""Which model a request or a reply names."""

from pandas import DataFrame


def unusual_models(calls: DataFrame, caller: str, model: str, verb: str) -> DataFrame:
    """The calls that name another model than their caller's commonest, with that as a `problem`."""
    none = calls[:0].assign(problem="")
    if len(calls[model].cat.categories) < 2:
        return none
    counts = calls.groupby([caller, model]).size()
    usual = dict(counts.groupby(caller).idxmax().tolist())
    if len(counts) == len(usual):
        return none
    named = calls.dropna(subset=[caller, model]).astype({caller: str, model: str})
    expected = named[caller].map(usual)
    problem = f"{verb} " + named[model] + ", and not " + expected + " like the rest"
    return named.assign(problem=problem)[named[model] != expected]
