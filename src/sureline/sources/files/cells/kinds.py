"""What the first rows settle: each column's kind, and the file's decimal mark."""

import polars as pl

from sureline.formatting import Kind
from sureline.sources.files.cells.dates import date_readings, parse_time
from sureline.sources.files.cells.gaps import UNCOMPUTED, Gaps
from sureline.sources.files.cells.numbers import CURRENCIES, is_ambiguous, readings
from sureline.sources.frames import as_feature, typed

USUAL_GAPS = Gaps()


def guess_kind(name: str, cells: pl.Series, gaps: Gaps = USUAL_GAPS, prefer_numbers: bool = False) -> Kind | None:
    """What most of the cells are; None where they are all missing."""
    if prefer_numbers and cells.dtype == pl.Boolean:
        return "number"
    if cells.dtype != pl.String:
        return as_feature(typed(cells.head(1), name), name, 0).kind
    values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if values.is_finite().sum() > len(cells) / 2:
        is_identifier = not prefer_numbers and (values.abs() > 2**53).sum() > len(cells) / 2 and has_long_digits(cells)
        return "category" if is_identifier else "number"
    filled = gaps.tidy(cells).drop_nulls()
    if len(filled) == 0:
        return "category" if gaps.blanked(cells).drop_nulls().n_unique() > 1 else None  # such as *, ** and ***
    if prefer_numbers and filled.str.to_lowercase().is_in(["true", "false"]).all():
        return "number"
    found = (
        readings(filled.replace(UNCOMPUTED, "0")).select(value=pl.coalesce(".", ","), unit="unit").drop_nulls("value")
    )
    plain = found.filter(pl.col("unit").is_in(["", "%", *CURRENCIES]))
    if len(plain) > len(filled) / 2 or (len(plain) > len(filled) / 5 and plain["value"].n_unique() > 10):
        return "number"
    some = filled.gather_every(len(filled) // 100 + 1).str.head(100).to_list()
    if sum(bool(date_readings(cell)) for cell in some) > len(some) / 2:
        return "date"
    if sum(parse_time(cell) is not None for cell in some) > len(some) / 2:
        return "time"
    # Many values with a unit typed after each are measurements; a few, like 10mg and 20mg, are groups.
    measured = found["value"].n_unique() > 10 and found["unit"].n_unique() <= 3
    return "number" if len(found) > 0.8 * len(filled) and (measured or prefer_numbers) else "category"


def has_codes(cells: pl.Series, gaps: Gaps) -> bool:
    """Whether all have a digit, but some are no whole number. A word, such as unknown, may stand for a gap."""
    if cells.dtype != pl.String:
        return False
    filled = gaps.tidy(cells).drop_nulls()
    return filled.str.contains(r"\d").all() and not filled.str.contains(r"^-?\d+(,\d{3})*(\.0+)?$").all()


def has_long_digits(cells: pl.Series) -> bool:
    """Whether a column of whole numbers has one that a float would round."""
    whole = cells.cast(pl.Int128, strict=False) if cells.dtype == pl.String or cells.dtype.is_integer() else None
    if whole is None or not (whole.abs() > 2**53).any():
        return False
    return whole.count() == USUAL_GAPS.blanked(cells).count()


def decimal_mark(head: pl.DataFrame, usual: str | None) -> str | None:
    """What the columns of numbers show, else what is usual. A cell that needs the other mark is then a stray."""
    texts = [column for column in head if column.dtype == pl.String]
    if usual == "." and not any(3 * column.str.contains("[,，]").sum() > len(column) for column in texts):
        return usual  # a rare 1,2 among whole numbers may be two answers
    cells = pl.concat([pl.Series([""]), *texts])
    found = readings(USUAL_GAPS.tidy(cells.filter(cells.str.contains("[.,．，]"))))
    support = {mark: (found[mark].is_not_null() & found[other].is_null()).sum() for mark, other in (".,", ",.")}
    if not any(support.values()) or (usual and support[usual]):
        return usual
    mark = max(support, key=support.__getitem__)
    # One slip of the finger must not multiply a whole column by a thousand.
    return None if usual and 10 * support[mark] < is_ambiguous(found).sum() else mark
