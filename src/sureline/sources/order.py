"""Targets and weights are matched to rows by position, so a sign that the positions disagree is an error."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureline.errors import SurelineError
from sureline.language import _
from sureline.sources.frames import is_instance


@dataclass(frozen=True)
class IndexMatch:
    """How the pandas indexes of the same rows of two objects compare."""

    differ: bool = False
    balance: int = 0  # the sum of one's hashed labels less the other's; zero over all rows if they are the same labels


def match_indexes(a: Any, b: Any) -> IndexMatch:
    if not all(is_instance(each, "pandas", "Series", "DataFrame") for each in (a, b)) or a.index.equals(b.index):
        return IndexMatch()
    ours, theirs = (int(sys.modules["pandas"].util.hash_pandas_object(each.index).sum()) for each in (a, b))
    return IndexMatch(True, ours - theirs)


def refuse_reordered(parts: Sequence[IndexMatch], a: str, b: str) -> None:
    if any(part.differ for part in parts) and sum(part.balance for part in parts) % 2**64 == 0:
        raise SurelineError(
            # Sorting both by index is no remedy: rows that share a label would still be paired at random.
            _(
                "{first} and {second} have the same index in different orders, so rows would be paired wrongly. "
                "Take both from one table, or pass {second} as an array if its order is already right.",
                first=a,
                second=b,
            )
        )


def unsettled_order(role: str, method: str) -> SurelineError:
    """`method` is the library's own for running a query once and keeping its rows."""
    return SurelineError(
        _(
            "The table has a step, such as a sort, a join or a grouping, that may give its rows in no fixed order, so "
            "{role} cannot be matched to the rows of X by position. Keep {role} as a column of X and pass its name, or "
            "call {method}() once and take both from its result.",
            role=role,
            method=method,
        )
    )


def is_vector(value: Any) -> bool:
    """Rather than nothing, the name of a column, or one weight for every row."""
    return value is not None and not np.isscalar(value)


def rows_of(vector: Any, start: int, stop: int) -> Any:
    """By position, keeping the vector's name and type."""
    return (vector.iloc if is_instance(vector, "pandas", "Series", "DataFrame") else vector)[start:stop]
