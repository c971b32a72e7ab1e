"""Values as people read them."""

import math
from datetime import datetime, timedelta
from typing import Literal

# All but categories are fitted as numbers: a date in days since 1970-01-01, a time in hours.
Kind = Literal["number", "date", "time", "category"]
EPOCH = datetime(1970, 1, 1)


def format_number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, and no exponent for everyday sizes."""
    if 10**digits <= abs(value) + 0.5 < 1e9:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def format_value(value: float, kind: Kind, digits: int = 6) -> str:
    """A column's value: a number, or the date or time of day that the number stands for."""
    if kind == "date" and -719_162 < value < 2_932_896:
        return f"{EPOCH + timedelta(seconds=round(value * 86_400))}".removesuffix(" 00:00:00")
    if kind == "time" and 0 <= value < 1e9:
        minutes, seconds = divmod(round(value * 3600), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return format_number(value, digits)


def format_amount(value: float, kind: Kind, digits: int) -> str:
    """Where it is only read, and never typed back in: 12,000,000 rather than 1.2e+07. A year has no comma."""
    if kind != "number" or not 1e4 <= abs(value) < 1e15:
        return format_value(value, kind, digits)
    return f"{round(value, max(digits - 1 - int(math.log10(abs(value))), 0)):,}".removesuffix(".0")


def digits_between(low: float, high: float) -> int:
    """Four, and those that all values from `low` to `high` have in common, as years do."""
    largest = max(abs(low), abs(high))
    return min(4 + int(math.log10(max(largest / ((high - low) or largest or 1), 1))), 13)
