"""Finding the rows whose numbers are the sums of the data above them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from sureline.arrays import Mask, Vector

# Why a row is looked at: its label can only mean a total, or may mean one, or it is the last row.
Suspicion = Literal["certain", "labelled", "last"]
TOLERANCE = 1e-6


@dataclass
class Sums:
    """Goes through one file's chunks in order."""

    overall: dict[str, float] = field(default_factory=dict)
    recent: dict[str, float] = field(default_factory=dict)  # since the last total
    n_data: int = 0

    def totals(self, numbers: Mapping[str, Vector], is_data: Mask, suspects: Mapping[int, Suspicion]) -> list[int]:
        """Which of the suspects are totals. The other data rows are added to the sums."""
        is_data, found, start = is_data.copy(), [], 0
        running = {name: _running_sum(values, is_data) for name, values in numbers.items() if suspects}
        for row, suspicion in sorted(suspects.items()):
            if suspicion != "certain" and not self._is_near_sum(numbers, running, start, row):
                continue
            self._add(numbers, slice(start, row), is_data)
            start = row
            if suspicion == "certain" or self._is_sum(numbers, row, is_data, labelled=suspicion == "labelled"):
                found.append(row)
                is_data[row], self.recent, start = False, {}, row + 1
        self._add(numbers, slice(start, None), is_data)
        return found

    def _add(self, numbers: Mapping[str, Vector], rows: slice, is_data: Mask) -> None:
        kept = is_data[rows]
        n_kept = int(np.count_nonzero(kept))
        self.n_data += n_kept
        for name, values in numbers.items():
            part = values[rows] if n_kept == len(kept) else values[rows][kept]
            total = float(part.sum())
            total = float(np.nansum(part)) if math.isnan(total) else total
            for sums in (self.overall, self.recent):
                sums[name] = sums.get(name, 0.0) + total

    def _is_near_sum(self, numbers: Mapping[str, Vector], running: Mapping[str, Vector], start: int, row: int) -> bool:
        """A quick look at one column, since a real label such as 'total' makes suspects of very many rows."""
        for name, values in numbers.items():
            if math.isfinite(value := values[row]):
                before, after = running[name][start], running[name][row]
                slack = 2 * TOLERANCE * abs(value) + 1e-9 * (abs(before) + abs(after))
                wanted = value - (after - before)
                return any(abs(wanted - sums.get(name, 0.0)) <= slack for sums in (self.overall, self.recent))
        return False

    def _is_sum(self, numbers: Mapping[str, Vector], row: int, is_data: Mask, labelled: bool) -> bool:
        values = {name: column[row] for name, column in numbers.items() if np.isfinite(column[row])}
        if self.n_data < (2 if labelled else 5):
            return False
        # A sum stands out from what it adds up; without that, a last row like 1, 0 could match by chance.
        largest = (np.nanmax(np.abs(numbers[name][:row][is_data[:row]]), initial=0) for name in values)
        return (labelled or any(abs(v) > 2 * most for v, most in zip(values.values(), largest, strict=True))) and any(
            all(abs(value - sums.get(name, np.inf)) <= TOLERANCE * abs(value) for name, value in values.items())
            for sums in (self.overall, self.recent)
        )


def _running_sum(values: Vector, is_data: Mask) -> Vector:
    """Of the data above each row."""
    return np.append(0.0, np.cumsum(np.where(is_data & np.isfinite(values), values, 0.0)))
