"""Figures as a journal prints them: no more digits than their uncertainty supports."""

import math
from typing import NamedTuple

from sureline.language import _


class Figure(NamedTuple):
    """A number and how it is shown. A spreadsheet gets both."""

    value: float
    text: str

    def __str__(self) -> str:
        return self.text


Cell = str | Figure


def fixed(value: float | None, decimals: int) -> Cell:
    if value is None:
        return ""
    if abs(value) >= 1e9 or decimals > 6:
        shown = decimals + _magnitude(value)
        return Figure(value, f"{value:.{min(max(shown, 1), 14)}e}")
    return Figure(value, f"{value:z.{max(decimals, 0)}f}")


def estimate_cells(value: float | None, lower: float | None, upper: float | None) -> tuple[Cell, str]:
    """An estimate and its interval, to the place of the second digit of a third of the interval's half-width."""
    places = decimals_for(value, lower, upper)
    return fixed(value, places), interval_text(fixed(lower, places), fixed(upper, places))


def ratio_cells(value: float | None, lower: float | None, upper: float | None) -> tuple[Cell, str]:
    """Two decimals, as is usual; more for a tiny ratio or a narrow interval, and fewer for a large ratio."""
    needed = 1 - _magnitude(upper - lower) if lower is not None and upper is not None and upper > lower else -99

    def cell(ratio: float | None) -> Cell:
        size = _magnitude(ratio or 1)
        places = max(needed, 2 - size if size >= 0 else 1 - size)
        # Which side of 1 a bound is on matters more than a tidy column.
        return fixed(ratio, next((n for n in range(places, 5) if ratio == 1 or round(ratio or 0, n) != 1), places))

    return cell(value), interval_text(cell(lower), cell(upper))


def decimals_for(value: float | None, lower: float | None, upper: float | None) -> int:
    if lower is None or upper is None or upper <= lower:
        return 3 - _magnitude(value or 1)
    # An exact fit's interval is only rounding error.
    return min(1 - _magnitude((upper - lower) / 6), 9 - _magnitude(value or upper))


def p_cell(p_value: float | None) -> Cell:
    if p_value is None:
        return ""
    if p_value < 0.001:
        return "<0.001"
    if p_value > 0.99:
        return ">0.99"
    # Rounding must not carry a value up to the 0.05 that it is under.
    return fixed(p_value, 2 if p_value >= 0.0995 else 4 if 0.0495 <= p_value < 0.05 else 3)


def interval_text(lower: Cell, upper: Cell) -> str:
    """An empty end is unbounded."""
    low, high = (end or _("unbounded") for end in (lower, upper))
    return _("{low} to {high}", low=low, high=high) if lower or upper else ""


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value else 0
