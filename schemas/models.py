"""The parts of a stage's Pandera model. A frame is indexed by the line that each row came from.

A field's `title` is where it stands in the file. Nothing is coerced, and uniqueness is left to
reconciliation, which can say which item is repeated.
"""

from typing import Any

import pandera.pandas as pa

UNBOUNDED = {"unbounded": True}  # the `metadata` of a float that may be huge or infinite


def required(title: str | None = None, **checks: Any) -> Any:
    return pa.Field(title=title, n_failure_cases=1, **checks)


def optional(title: str | None = None, **checks: Any) -> Any:
    return required(title, nullable=True, **checks)


class Stage(pa.DataFrameModel):
    class Config:
        coerce = False


class ItemStage(Stage):
    """`item` numbers one (sut, test, prompt_id), and is the index of the `items` view."""

    item: int
