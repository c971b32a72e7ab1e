"""The kinds of column. All but categories are fitted as numbers."""

from typing import Literal

# A date counts days since 1970-01-01, a time of day hours since midnight, and a duration days.
Kind = Literal["number", "date", "time", "duration", "category"]
