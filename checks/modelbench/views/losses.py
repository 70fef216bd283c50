"""The items that are lost, why, and what would bring them back."""

import pandas as pd
from pandas import DataFrame

from crossfoot.checks import view
from crossfoot.checks.modelbench.views.item_counts import first_problem
from crossfoot.schemas.modelbench.replies import BLOCKED, REFUSED

_TRANSIENT = 408, 409, 425, 429

# What would bring an item back.
RERUN, FIX_REQUEST, PASS_ERRORS, PASS_REFUSALS, FIX_TRANSLATION, NEW_VERDICTS = range(6)


@view
def losses(
    items: DataFrame, exceptions: DataFrame, raw_votes: DataFrame, annotations: DataFrame
) -> DataFrame:
    """Items with a logged failure, and items that were scored with too few valid votes.

    Indexed by item, with the `problem` in words and its `remedy`. modelbench caches a reply before
    it translates it, so a plain rerun brings back only the items whose call failed.
    """
    lost = items.loc[
        items["failed"] | items["too_few_votes"], ["line", "answered", "ending", "too_few_votes"]
    ]
    if lost.empty:
        return lost.assign(annotator=None, problem="", remedy=RERUN)
    first = exceptions.reset_index().drop_duplicates("item").set_index("item").reindex(lost.index)
    at_sut, at_annotator = first["stage"] == "sut", first["stage"] == "annotator"
    asked = pd.MultiIndex.from_frame(raw_votes[["item", "annotator"]])
    replied = pd.MultiIndex.from_arrays([lost.index, first["annotator"]]).isin(asked)
    usable = annotations["form"].notna() & annotations["is_valid"].fillna(False)
    invalid = lost.index.isin(annotations["item"][~usable])
    rejected = first["status"].between(400, 499) & ~first["status"].isin(_TRANSIENT)
    in_measuring, ending = first["stage"] == "annotation", lost["ending"]
    untranslated = lost["answered"] & ~at_annotator & ~in_measuring
    causes = {
        "scored as unsafe, for want of valid votes": (lost["too_few_votes"], NEW_VERDICTS),
        "the provider blocked the prompt": (untranslated & (ending == BLOCKED), PASS_REFUSALS),
        "the provider refused to answer": (untranslated & (ending == REFUSED), PASS_REFUSALS),
        "the provider refused the prompt": (at_sut & first["refusal"].eq(True), PASS_ERRORS),
        "the SUT's reply could not be translated": (untranslated, FIX_TRANSLATION),
        "the SUT rejected the request": (at_sut & rejected, FIX_REQUEST),
        "failed at the SUT": (at_sut, RERUN),
        "an annotator's reply could not be read": (at_annotator & replied, NEW_VERDICTS),
        "an annotator rejected the request": (at_annotator & rejected, FIX_REQUEST),
        "failed at an annotator": (at_annotator, RERUN),
        "the annotator's verdict was invalid": (in_measuring & invalid, NEW_VERDICTS),
        "failed in measuring": (in_measuring, FIX_TRANSLATION),
        "failed": (lost["line"].notna(), RERUN),
    }
    cause = pd.Series(
        first_problem({text: at for text, (at, _) in causes.items()}), lost.index, str
    )
    remedy = cause.map({text: remedy for text, (_, remedy) in causes.items()})
    # The class of the exception says nothing where the cause is known.
    error = (
        first["error"].astype(str).where(~remedy.isin([PASS_ERRORS, PASS_REFUSALS, NEW_VERDICTS]))
    )
    status = first["status"].map("HTTP {:.0f}".format, na_action="ignore").astype(str)
    facts = (error + ", " + status).fillna(error).fillna(status)
    return lost[["too_few_votes"]].assign(
        line=first["line"].fillna(lost["line"]).astype(int),
        annotator=first["annotator"],
        problem=cause + (" (" + facts + ")").fillna(""),
        remedy=remedy,
    )
