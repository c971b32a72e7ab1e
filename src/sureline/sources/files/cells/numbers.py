"""Numbers as people write them: 1,234.5  1.234,5  １２  −3  ▲3  (3)  12%  ¥1,200  3750 g."""

import re

import polars as pl

CURRENCIES = ("$", "€", "£", "¥", "\\", "₩", "₹", "円")  # the yen sign of cp932 decodes as a backslash

_MINUS = "-−–—‐ー▲△"
_CURRENCY = "[" + re.escape("".join(CURRENCIES[:-1])) + "]"
_PARTS = (
    rf"^'?(?P<open>\()?(?P<sign>[{_MINUS}+])?\s*(?P<before>{_CURRENCY})?\s*(?P<inner>[{_MINUS}])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ’]*[0-9])?\.?)(?:[eE](?P<exponent>[-−+]?[0-9]{1,4}))?"
    r"\s*(?P<after>[^0-9\s.,()+-][^0-9()]{0,7})?(?P<close>\))?(?P<trailing>-)?$"
)
_SHAPE = re.compile(_PARTS)


def looks_numeric(cell: str) -> bool:
    """For one normalised cell, without any unit but a percent or currency sign."""
    found = _SHAPE.match(cell)
    return found is not None and found["after"] in (None, "%", *CURRENCIES)


def readings(cells: pl.Series) -> pl.DataFrame:
    """Each cell's value with `.` as the decimal mark, its value with `,`, and its `unit`. Null where it has none."""
    parts = cells.str.extract_groups(_PARTS).struct.unnest()
    unit = pl.coalesce("before", "after", pl.lit("")).replace({"\\": "¥", "円": "¥"})
    signs = [pl.col(name).is_not_null() & (pl.col(name) != "+") for name in ("open", "sign", "inner", "trailing")]
    minuses = pl.sum_horizontal(signs)
    sound = (minuses <= 1) & (pl.col("open").is_null() == pl.col("close").is_null())
    sound &= pl.col("before").is_null() | pl.col("after").is_null()
    # Shifting the exponent in the text rounds once; dividing by 100 afterwards would round twice.
    exponent = pl.col("exponent").str.replace("−", "-").cast(pl.Int32).fill_null(0) - 2 * (unit == "%").cast(pl.Int32)

    def value(mark: str, group: str) -> pl.Expr:
        shape = rf"^(?:[1-9][0-9]{{0,2}}(?:[{group}' ’][0-9]{{3}})+|[0-9]*)(?:[{mark}][0-9]*)?$"
        plain = pl.col("digits").str.replace_all(f"[{group}' ’]", "").str.replace(",", ".", literal=True)
        size = pl.format("{}e{}", plain, exponent).cast(pl.Float64, strict=False)
        return pl.when(sound & pl.col("digits").str.contains(shape)).then(size * (1 - 2 * minuses.cast(pl.Int32)))

    return parts.select(value(".", ",").alias("."), value(",", ".").alias(","), unit.alias("unit"))


def is_ambiguous(found: pl.DataFrame) -> pl.Series:
    """1,234 and 1.234 are either a little over one or over a thousand."""
    return (found["."] != found[","]).fill_null(False)
