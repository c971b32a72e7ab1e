"""Cells without the spaces and character widths that people type unawares."""

import polars as pl

from sureline.sources.files.gaps import MISSING, MISSING_AMONG_NUMBERS

INVISIBLE = " \t\r\n\u00a0\u3000\u200b\ufeff"


def tidy(cells: pl.Series) -> pl.Series:
    """Narrow, stripped, and null where a value is missing among numbers."""
    text = (cells if _is_ascii(cells) else cells.str.normalize("NFKC")).str.strip_chars(INVISIBLE)
    return text.set(text.str.to_lowercase().is_in(MISSING_AMONG_NUMBERS).fill_null(False), None)


def tidy_labels(cells: pl.Series) -> pl.Series:
    """Stripped, and null where a label is missing. Their widths stay."""
    if _is_ascii(cells):
        stripped = narrow = cells.str.strip_chars()  # twice as fast as with the characters named
    else:
        stripped = cells.str.strip_chars(INVISIBLE + "\v\f")
        narrow = stripped.str.normalize("NFKC").str.strip_chars()
    is_missing = narrow.is_in(MISSING)
    return stripped.set(is_missing, None) if is_missing.any() else stripped


def _is_ascii(cells: pl.Series) -> bool:
    return cells.str.len_bytes().sum() == cells.str.len_chars().sum()
