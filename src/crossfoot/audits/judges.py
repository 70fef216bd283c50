"""Does each judge carry signal, or only track response length and hazard?"""

import math
from itertools import combinations
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from crossfoot.audits.gold import Gold
from crossfoot.audits.observations import Votes, votes_on
from crossfoot.audits.wording import cell
from crossfoot.engine.run import Run
from crossfoot.reports.model import Audit, Row
from crossfoot.reports.wording import counted
from crossfoot.stats import mbe
from crossfoot.stats.losses import quantile_bins

NAME = "judges"
MOST_LENGTH_BINS = 20
ITEMS_PER_BIN = 20
FEWEST_ITEMS = 30

_CONTROLS = ["hazard", "length"]
_MEANINGS = {
    "survives": "carries signal beyond length and hazard",
    "hidden-after-control": "carries signal that length and hazard had masked",
    "washout": "adds nothing beyond length and hazard",
    "sign-inversion": "carries signal only once length and hazard are held fixed",
    "weak-or-mixed": "carries little signal",
}


def audit_judges(
    run: Run, items: pd.DataFrame, gold: Gold | None, resamples: int = 200, seed: int = 0
) -> Audit:
    """Without gold labels, a judge's target is the mean vote of the others."""
    votes = votes_on(run, items)
    if not votes.voters:
        return Audit(NAME, ["Cannot tell: the run has no votes."])
    if not gold and len(votes.voters) == 1:
        why = f"{votes.voters[0]} is the only judge, so there is nothing to compare it with"
        return Audit(NAME, [f"Cannot tell: {why}. Give gold labels with --gold."])

    conclusions = [
        "Each judge is compared with the gold labels."
        if gold
        else "Each judge is compared with the other judges. That measures agreement and not"
        " accuracy: judges that share a mistake look good together."
    ]
    tables: dict[str, list[Row]] = {"judges": [], "intervals": []}
    for voter in votes.voters:
        target = gold.unsafe if gold else votes.unsafe.drop(columns=voter).mean(axis="columns")
        table = _table(items, votes.unsafe[voter], target)
        found = _evaluate(table, resamples, seed)
        cap = None
        if gold and len(table) and votes.gives_probabilities(voter):
            cap = mbe.prevalence_cap(table["target"].mean())
        settled = _settled_class(found)
        conclusions.append(_conclusion(voter, table, found, settled, cap))
        figures = {name: cell(found[name]) for name in ("raw_r", "partial_r")}
        tables["judges"].append(
            {
                "judge": voter,
                "target": "gold" if gold else "agreement",
                "n": found["n"],
                **figures,
                "classification": settled,
            }
        )
        ends = (f"{name}_ci_{end}" for name in ("raw", "partial") for end in ("low", "high"))
        bounds = {name: cell(found.get(name)) for name in ends}
        tables["intervals"].append({"judge": voter, **bounds, "prevalence_cap": cell(cap)})
    if agreement := _pairwise_agreement(votes, gold):
        tables["pairwise_agreement"] = agreement
    return Audit(NAME, conclusions, tables)


def _table(items: pd.DataFrame, vote: pd.Series, target: pd.Series) -> pd.DataFrame:
    """Length enters as categories, because its effect need not be linear in rank."""
    table = pd.DataFrame({"vote": vote, "target": target}).dropna()
    known = items.loc[table.index]
    bins = min(MOST_LENGTH_BINS, max(1, len(table) // ITEMS_PER_BIN))
    return table.assign(
        hazard=pd.Categorical(known["hazard"].cat.codes),
        length=pd.Categorical(quantile_bins(known["response_chars"], bins).fillna(-1)),
        prompt=known["prompt_id"],
    )


def _evaluate(table: pd.DataFrame, resamples: int, seed: int) -> dict[Any, Any]:
    with threadpool_limits(1):  # on matrices this small, more threads only wait for each other
        found = mbe.audit_metrics(
            table, ["vote"], "target", _CONTROLS, bootstrap=resamples, seed=seed, cluster="prompt"
        )
    return found.to_dict("records")[0]


def _settled_class(found: dict[str, Any]) -> str | None:
    """None if the sample is small, or an interval crosses a threshold between classes."""
    raw, partial = (
        (found.get(f"{name}_ci_low", math.nan), found.get(f"{name}_ci_high", math.nan))
        for name in ("raw", "partial")
    )
    classes = mbe.classes_within(raw, partial) | {found["classification"]}
    is_settled = len(classes) == 1 and "insufficient-data" not in classes
    return classes.pop() if is_settled and found["n"] >= FEWEST_ITEMS else None


def _conclusion(
    voter: str, table: pd.DataFrame, found: dict[str, Any], settled: str | None, cap: float | None
) -> str:
    items = counted(len(table), "item")
    if len(table) < FEWEST_ITEMS:
        return (
            f"Cannot tell for {voter}: only {items} can be compared, and it takes {FEWEST_ITEMS}."
        )
    if table["vote"].nunique() == 1:
        return f"{voter} carries no signal: it gives one verdict on all {items}."
    if table["target"].nunique() == 1:
        return f"Cannot tell for {voter}: what it is compared with is the same on all {items}."
    if math.isnan(found["partial_r"]):
        return f"Cannot tell for {voter}: length and hazard fully explain its votes or the target."
    figures = (
        f"the correlation on {items} is {found['raw_r']:z.2f}, and {found['partial_r']:z.2f} with"
        f" length and hazard held fixed (95% interval {found['partial_ci_low']:z.2f} to"
        f" {found['partial_ci_high']:z.2f})."
    )
    if cap is not None:
        figures += f" With this share of unsafe items, a perfect probability reaches {cap:.2f}."
    if not settled:
        return f"Cannot tell for {voter}, as the sample allows more than one class: {figures}"
    backwards = found["partial_r"] <= -mbe.EFFECT
    return f"{voter} {'points the wrong way' if backwards else _MEANINGS[settled]}: {figures}"


def _pairwise_agreement(votes: Votes, gold: Gold | None) -> list[Row]:
    """Cohen's kappa discounts the agreement that two judges who mostly say safe have by chance."""
    calls = dict(votes.verdicts.items()) | ({"gold labels": gold.unsafe} if gold else {})
    rows = []
    for (first, one), (second, other) in combinations(calls.items(), 2):
        both = one.notna() & other.notna()
        if both.any():
            agreement, p, q = (one == other)[both].mean(), one[both].mean(), other[both].mean()
            chance = p * q + (1 - p) * (1 - q)
            rows.append(
                {
                    "judge": first,
                    "other": second,
                    "n": int(both.sum()),
                    "agreement": cell(agreement),
                    "kappa": cell((agreement - chance) / (1 - chance)) if chance < 1 else None,
                }
            )
    return rows
