"""Takes columns out of frames as plain arrays, and sums and selects with them.

Items are numbered from 0, so an array that is indexed by item stands in for a join.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pandas import Categorical, DataFrame, Index
from pandas.arrays import BooleanArray, IntegerArray

from crossfoot.checks import Offence, offences

Array = NDArray[Any]


def column(frame: DataFrame, name: str) -> Array:
    """Returns a column as a plain array: a label as its codes, and a null flag or number as NaN."""
    values = frame[name].array
    if isinstance(values, Categorical):
        return np.asarray(values.codes, np.int64)
    if isinstance(values, BooleanArray | IntegerArray):
        return np.asarray(values.to_numpy(float, na_value=np.nan))
    return np.asarray(values)


def has_value(frame: DataFrame, name: str) -> Array:
    """Marks the rows in which a column is not null."""
    return ~np.asarray(frame[name].array.isna())


def has_label(frame: DataFrame, name: str, *labels: str) -> Array:
    """Marks the rows that have one of these labels in a column."""
    values = Categorical(frame[name].array)
    is_wanted = [each in labels for each in values.categories.tolist()]
    return np.take([*is_wanted, False], values.codes)  # a null has the code -1


def labels_in(frame: DataFrame, name: str, where: Array) -> list[str]:
    """Lists the different labels that some rows have in a column, in alphabetical order."""
    values = Categorical(frame[name].array)
    names = values.categories.tolist()
    return sorted(names[code] for code in np.unique(values.codes[where]) if code >= 0)


def count(frame: DataFrame, size: int, where: Array | None = None) -> Array:
    """Counts each item's rows."""
    items = column(frame, "item")
    return np.bincount(items if where is None else items[where], minlength=size)


def has_rows(frame: DataFrame, size: int, where: Array | None = None) -> Array:
    """Marks the items that have any row."""
    return count(frame, size, where) > 0


def sum_by_group(values: Array, groups: Array, size: int = 0) -> Array:
    """Sums the values of each group. Groups are numbered from 0, and an empty one sums to 0.

    A check makes some 80 such sums, and with `groupby` they were a fifth of its time at full size.
    """
    return np.bincount(groups, values, size)


def sum_in_group(values: Array, groups: Array) -> Array:
    """Gives each item the sum of `values` over its group, such as `keys.sut` or `keys.cell`."""
    return np.asarray(sum_by_group(values, groups)[groups])


def share_in_group(part: Array, whole: Array, groups: Array) -> Array:
    """Gives each item the share that `part` has of `whole` in its group."""
    return np.asarray(sum_in_group(part, groups) / np.maximum(sum_in_group(whole, groups), 1))


def by_item(frame: DataFrame, name: str, size: int, fill: Any = np.nan) -> Array:
    """Takes each item's value in its last row."""
    values = column(frame, name)
    spread = np.full(size, fill, np.result_type(values, fill))
    spread[column(frame, "item")] = values
    return spread


def labelled(codes: Array, names: "list[str] | Index[str]") -> "Categorical[str]":
    """Makes a column of labels from positions in `names`, with null for -1."""
    return Categorical.from_codes(codes, Index(names, dtype="str"), validate=False)


def first_problem(problems: Mapping[str, Any]) -> "Categorical[str]":
    """Gives each row the first problem whose mask is true there, or null."""
    return labelled(np.select(list(problems.values()), range(len(problems)), -1), list(problems))


def with_problem(
    frame: DataFrame, problems: Mapping[str, Any], follows: tuple[str, ...] = ()
) -> list[Offence]:
    """Makes an offence of each row that has a problem: the first whose mask is true there."""
    wrong = np.any(list(problems.values()), axis=0)
    if not wrong.any():
        return []
    return offences(frame[wrong], np.asarray(first_problem(problems))[wrong], follows)


def first_of_each_item(found: list[Offence]) -> list[Offence]:
    """Keeps only the first offence of each item."""
    firsts: dict[int | None, Offence] = {}
    for each in found:
        firsts.setdefault(each.item, each)
    return list(firsts.values())
