"""Columns in which a code for a gap may be a value, or a value may be a code for a gap."""

import re
from dataclasses import dataclass, field

import numpy as np

from sureline.arrays import Indices, Vector
from sureline.doors import option

_NINES = re.compile(r"-?99+(\.(0|9+))?|-?99+[78]\.0|-(88+|77+)\.0|-999\.25|(-9|-?3276[78]|65535)\.0|.*e\+3\d")
_PLACES = {"EU", "EMEA", "APAC", "LATAM", "AF", "OC", "ASIA", "ZA", "BW", "ZW", "US", "JP", "GB"}


@dataclass
class Nines:
    """Watches a column for a code such as -999 at either end of its range, and far from the other values."""

    codes: dict[float, int] = field(default_factory=dict)  # each with its first row
    low: float = np.inf  # of the other values
    high: float = -np.inf
    n_others: int = 0

    def add(self, values: Vector, rows: Indices) -> None:
        for _ in range(5):
            ends = float(np.fmin.reduce(values, initial=None)), float(np.fmax.reduce(values, initial=None))
            code = max((end for end in ends if _NINES.fullmatch(str(end))), key=abs, default=None)
            if code is None or (values == code).all():
                break
            self.codes.setdefault(code, int(rows[np.argmax(values == code)]))
            values = np.where(values == code, np.nan, values)
        if code is None and not np.isnan(ends[0]):
            self.low, self.high = min(self.low, ends[0]), max(self.high, ends[1])
            self.n_others += int(np.count_nonzero(~np.isnan(values))) if self.codes else len(values)

    def doubt(self, name: str, label: str) -> str | None:
        far = {
            str(code).removesuffix(".0"): row
            for code, row in self.codes.items()
            if max(self.low - code, code - self.high) >= (3 if abs(code) < 100 else 2) * (self.high - self.low)
            or code < 0 <= self.low
        }
        if not far or self.n_others < 5 or self.low == self.high:
            return None
        code, row = next(iter(far.items()))
        return (
            f"{name!r} has {code} in row {row} of {label}, far from its other values ({self.low:g} to "
            f"{self.high:g}), like a code for a gap. Give {option('na', [*far, 'NA'])} if it is one, or "
            f"{option('na', ['NA'])} if it is a real value."
        )


def region_doubt(name: str, spellings: set[str], label: str) -> str | None:
    """NA is also North America, and Namibia."""
    are_codes = all(re.fullmatch("[A-Z]{2,5}|", each) for each in spellings) and len(spellings) > 1
    is_named = spellings & _PLACES or re.search("(?i)region|continent|country|market|iso|地域|国", name)
    lacks_america = "Europe" in spellings and len(spellings) < 9 and not re.search("(?i)america|US", str(spellings))
    if "NA" not in spellings or not ((are_codes and is_named) or lacks_america):
        return None
    return (
        f"{name!r} of {label} has NA among codes of places, so it could be a gap or a place. "
        f"Give {option('na', [''])} if it is a place, or {option('na', ['NA'])} if it is a gap."
    )
