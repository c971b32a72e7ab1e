"""Missing values, and the spaces and character widths that people type unawares."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

INVISIBLE = " \t\r\n\v\f\u00a0\u3000\u200b\ufeff"
UNCOMPUTED = "#UNCOMPUTED!"  # stands for a formula whose value the workbook does not hold
# fmt: off
# Case matters among labels, where Na is sodium and Nan a name.
_MISSING = frozenset({
    "", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "\\N",
    "欠損", "欠測", "欠損値", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!",
    "#ERROR!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOMBRE!", "#N/D", "#NA", "#N/A N/A",
})
# Any of these can be a real label.
_AMONG_NUMBERS = frozenset({
    *map(str.lower, _MISSING), "-", "--", "---", "−", "–", "—", "―", "ー", "‐", ".", "..", "...", "*", "**", "***",
    "///", "×", "?", "none", "nil", "missing", "unknown", "(blank)", "なし", "不明", "未測定", "未記入", "無回答",
})
# fmt: on


@dataclass(frozen=True)
class Gaps:
    """The spellings of a missing value: the usual ones, or the user's in their place."""

    among_labels: frozenset[str] = _MISSING
    among_numbers: frozenset[str] = _AMONG_NUMBERS  # in lower case
    numbers: tuple[float, ...] = ()  # so that -999 is also -999.0
    given: bool = False

    @classmethod
    def of(cls, na: Sequence[str | float] | str | float | None) -> "Gaps":
        if na is None:
            return cls()
        codes = {"", *(narrow(str(code)) for code in ([na] if isinstance(na, str | int | float) else na))}
        numbers = [float(code.replace(",", ".")) for code in codes if re.fullmatch(r"-?\d+([.,]\d+)?(e.?\d+)?", code)]
        return cls(frozenset(codes), frozenset(map(str.lower, codes)), tuple(numbers), given=True)

    def has(self, cell: str) -> bool:
        return narrow(cell).lower() in self.among_numbers

    def tidy(self, cells: pl.Series) -> pl.Series:
        """Narrow, stripped, and null where a value is missing among numbers."""
        text = _narrowed(cells)
        return text.set(text.str.to_lowercase().is_in(self.among_numbers).fill_null(False), None)

    def blanked(self, cells: pl.Series) -> pl.Series:
        """Null where a value is missing even among labels. The others stay as they are."""
        if cells.dtype == pl.String:
            is_gap = _narrowed(cells).is_in(self.among_labels)
        elif cells.dtype.is_numeric():
            is_gap = cells.cast(pl.Float64).is_in(self.numbers)
        else:
            return cells
        return cells.clone().scatter(is_gap.arg_true(), None) if is_gap.any() else cells


def narrow(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip(INVISIBLE)


def _narrowed(cells: pl.Series) -> pl.Series:
    if cells.str.len_bytes().sum() == cells.str.len_chars().sum():
        return cells.str.strip_chars()  # ASCII, for which this is twice as fast
    return cells.str.normalize("NFKC").str.strip_chars(INVISIBLE)
