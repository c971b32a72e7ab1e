"""Values as people read them."""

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
