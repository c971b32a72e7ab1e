"""Refusing a curve for each of too many groups, before any work is spent on them."""

from collections.abc import Mapping, Sized

from sureline.errors import SurelineError
from sureline.formula.curves import features_and_group
from sureline.formula.tree import Formula

MOST_GROUPS, FEWEST_ROWS = 200, 3


def check_groups(formula: Formula, levels: Mapping[str, Sized], n: float) -> None:
    for curve in formula.curves:
        (feature, *_), group = features_and_group(curve)
        if group is not None and (count := len(levels[name := group.columns[0]])) > min(MOST_GROUPS, n / FEWEST_ROWS):
            raise SurelineError(
                f"s({feature.name}, by={name}) would be {count:,} curves, one for each value of {name!r}. The limit is "
                f"{MOST_GROUPS}, with {FEWEST_ROWS} rows for each. Merge them into fewer groups, or if {name!r} is a "
                f"measurement, write s({feature.name}, {name})."
            )
