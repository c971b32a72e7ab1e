"""Columns in which a code for a gap may be a value, or a value may be a code for a gap."""

import re
from dataclasses import dataclass

import numpy as np

from sureline.arrays import Indices, Vector
from sureline.doors import option

_NINES = re.compile(r"-?99+(\.(0|9+))?")
_PLACES = {"EU", "EMEA", "APAC", "LATAM", "AF", "OC", "ASIA", "ZA", "BW", "ZW"}


@dataclass
class Nines:
    """Watches a column for a code such as -999 at either end of its range, and far from the other values."""

    code: float | None = None
    row: int = 0
    low: float = np.inf  # of the other values
    high: float = -np.inf
    n_others: int = 0

    def add(self, values: Vector, rows: Indices) -> None:
        for _ in range(3):
            ends = float(np.fmin.reduce(values, initial=None)), float(np.fmax.reduce(values, initial=None))
            code = max((end for end in ends if _NINES.fullmatch(str(end))), key=abs, default=None)
            if code is None or (values == code).all():
                break
            if self.code is None or abs(code) > abs(self.code):
                self.code, self.row = code, int(rows[np.argmax(values == code)])
            values = np.where(values == code, np.nan, values)
        if code is None and not np.isnan(ends[0]):
            self.low, self.high = min(self.low, ends[0]), max(self.high, ends[1])
            self.n_others += len(values) if self.code is None else int(np.count_nonzero(~np.isnan(values)))

    def doubt(self, name: str, label: str) -> str | None:
        if self.code is None or self.n_others < 5 or self.low == self.high:
            return None
        distance, spread = max(self.low - self.code, self.code - self.high), self.high - self.low
        if distance < (3 if abs(self.code) < 100 else 2) * spread and not self.code < 0 <= self.low:
            return None
        code = str(self.code).removesuffix(".0")
        return (
            f"{name!r} has {code} in row {self.row} of {label}, far from its other values ({self.low:g} to "
            f"{self.high:g}), like a code for a gap. Give {option('na', [code, 'NA'])} if it is one, or "
            f"{option('na', ['NA'])} if it is a real value."
        )


def region_doubt(name: str, spellings: set[str], label: str) -> str | None:
    """NA is also North America, and Namibia."""
    if "NA" not in spellings or not all(re.fullmatch("[A-Z]{2,5}|", each) for each in spellings):
        return None
    if not spellings & _PLACES and not (re.search("(?i)region|continent|country", name) and len(spellings) > 1):
        return None
    return (
        f"{name!r} of {label} has NA among codes of places, so it could be a gap or a place. "
        f"Give {option('na', [''])} if it is a place, or {option('na', ['NA'])} if it is a gap."
    )
