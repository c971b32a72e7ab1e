"""Targets and weights are matched to rows by position, so a sign that the positions disagree is an error."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureline.errors import SurelineError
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
            f"{a} and {b} have the same index in different orders, so rows would be paired wrongly. "
            f"Sort both with sort_index(), or pass {b} as an array if its order is already right."
        )


def unsettled_order(role: str, remedy: str) -> SurelineError:
    return SurelineError(
        f"A join, a grouping or a shuffle gives its rows in no fixed order, so {role} cannot be matched to the rows "
        f"of X by position. Keep {role} as a column of X and pass its name, or {remedy}."
    )


def is_vector(value: Any) -> bool:
    """Rather than nothing, the name of a column, or one weight for every row."""
    return value is not None and not np.isscalar(value)


def rows_of(vector: Any, start: int, stop: int) -> Any:
    """By position, keeping the vector's name and type."""
    return (vector.iloc if is_instance(vector, "pandas", "Series", "DataFrame") else vector)[start:stop]
