"""From a column of cells to labels."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from sureline.arrays import AnyArray
from sureline.policy import POLICY
from sureline.sources.files.cells.gaps import INVISIBLE, Gaps
from sureline.sources.files.cells.packed import PackedLabels
from sureline.sources.frames import codes_among, factorize
from sureline.table.batch import Category


class LabelParser:
    """Each spelling is cleaned once, however many rows have it, and most chunks bring no new one."""

    def __init__(self, gaps: Gaps, trims: bool) -> None:
        self.gaps, self.trims, self.has_merged = gaps, trims, False
        self.spellings = pl.Series(dtype=pl.String)
        self._levels: Sequence[str] = []
        self._merged: AnyArray | None = None  # each spelling's level, where cleaning changed any

    def parse(self, cells: pl.Series) -> Category:
        codes = self._known_codes(cells)
        if codes is None:
            codes, self.spellings = factorize(cells)
            levels, self._merged = self.gaps.blanked(self.spellings), None
            levels = levels.str.strip_chars(INVISIBLE) if self.trims else levels
            if not levels.equals(self.spellings):
                merged, levels = factorize(levels)
                self.has_merged |= bool(np.count_nonzero(merged >= 0) > len(levels))
                self._merged = np.append(merged, np.int32(-1))
            self._levels = levels.to_list() if len(levels) <= POLICY.most_terms else PackedLabels.of(levels)
        return Category(codes if self._merged is None else self._merged[codes], self._levels)

    def _known_codes(self, cells: pl.Series) -> AnyArray | None:
        if not 0 < len(self.spellings) <= POLICY.most_terms:
            return None
        codes = codes_among(cells, self.spellings)
        return codes if np.count_nonzero(codes < 0) == cells.null_count() else None
