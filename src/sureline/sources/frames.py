"""Columns of pandas, polars and Arrow tables, without copying their numbers."""

import re
import sys
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from sureline.arrays import AnyArray
from sureline.errors import SurelineError
from sureline.formatting import Kind
from sureline.language import _, sentences
from sureline.table.batch import Category, Values
from sureline.table.labels import as_category, label_text, without_blanks
from sureline.table.table import CONTENTS, Column, counted_from_zero

if TYPE_CHECKING:
    import polars as pl

INDEX_NAMES = ("__index_level_", "__null_dask_index__")  # of the columns in which Arrow keeps an unnamed index
MOST_TOP_CODED = 13  # values; more are a measurement whose top is censored
_COUNT = re.compile(r"(\d{1,9})\s*(\+|\D{0,2}以上|or more|(?:and|or) (?:over|above))?")


@dataclass(frozen=True)
class Typed:
    kind: Kind
    values: Values
    declared: bool = False  # a category by its type, rather than text that we take for one
    levels: tuple[str, ...] = ()
    ordered: bool = False

    def named(self, name: str) -> Column:
        return Column(name, self.kind, self.levels, self.ordered)


def is_instance(value: object, module: str, *names: str) -> bool:
    """Like `isinstance`, for libraries that need not be installed, and are not loaded just to ask."""
    return sys.modules.get(module) is not None and isinstance(value, _classes(module, names))


@cache
def _classes(module: str, names: tuple[str, ...]) -> tuple[type, ...]:
    return tuple(getattr(sys.modules[module], name) for name in names)


@dataclass(frozen=True)
class _DictFrame:
    """Columns as they were given: a library would turn a NaN among labels into the label 'NaN'."""

    columns: dict[Any, Any]

    def __getitem__(self, name: Any) -> Any:
        return self.columns[name]

    def __len__(self) -> int:
        shapes = {np.shape(column) for column in self.columns.values()} or {(0,)}
        if len(shapes) > 1 or len(shape := shapes.pop()) != 1:
            raise SurelineError(
                _("The columns of the dict differ in shape. Give each a list with a value for each row.")
            )
        return int(shape[0])


def as_frame(table: Any) -> Any | None:
    """Something with named `columns`, or None for what is not a table."""
    if isinstance(table, np.ndarray):
        return None
    if is_instance(table, "pandas", "DataFrame"):
        return table
    if is_instance(table, "polars", "DataFrame"):
        return table.drop(name for name in table.columns if name.startswith(INDEX_NAMES))
    if type(table) is dict:
        return _DictFrame(table)
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "schema"):
        import polars as pl

        # Arrow keeps a pandas index as columns, unless it is a range.
        index = (getattr(table.schema, "pandas_metadata", None) or {}).get("index_columns", ())
        return pl.DataFrame([column for column in pl.DataFrame(table) if column.name not in index])
    return None


def column_names(frame: Any) -> list[str]:
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise SurelineError(_("Two columns are both named {name!r}. Rename one of them.", name=repeated))
    return names


def columns_of(frame: Any, wanted: list[str]) -> list[Any]:
    names = column_names(frame)
    if wanted == names and is_instance(frame, "pandas", "DataFrame"):  # which spares looking each up
        return [column for _name, column in frame.items()]
    original = dict(zip(names, frame.columns, strict=True))
    return [frame[original[name]] for name in wanted]


def typed(column: Any, name: str) -> Typed:
    """A Series of any of the three libraries, or anything that NumPy makes a vector of."""
    if is_instance(column, "pandas", "Series"):
        return _from_pandas(column, name)
    if is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        import polars as pl

        column = pl.Series(column)
    if is_instance(column, "polars", "Series"):
        return _from_polars(column, name)
    if is_instance(column, "pandas", "Categorical", "Index"):
        return _from_pandas(sys.modules["pandas"].Series(column), name)
    return _from_numpy(column, name)


def nameless(column: "pl.Series") -> "pl.Series":
    """A user's column, fit to compute with: most methods of a Series take a name such as ^x$ for a pattern."""
    return column.alias("")


def is_top_coded(labels: Collection[object]) -> bool:
    """Whether these are a few whole numbers, the highest of them open-ended, as in 0, 1, 2 and 3+."""
    if len(labels) > MOST_TOP_CODED:
        return False
    texts = (unicodedata.normalize("NFKC", str(label)).strip() for label in labels)
    found = [_COUNT.fullmatch(re.sub(r"^(?:>=|[≥≧])\s*(\d+)$", r"\1+", text)) for text in texts]
    counts = sorted((int(each[1]), each[2] is not None) for each in found if each)
    return len(counts) == len(found) > 1 and counts[-1][1] and not any(is_open for _, is_open in counts[:-1])


def factorize(text: "pl.Series") -> tuple[AnyArray, "pl.Series"]:
    """Each cell's position among the distinct texts, which come in order of appearance. A null is -1."""
    # Identifiers are proved different in under half the time that listing them takes.
    if not text.has_nulls() and text.head(100).is_unique().all() and text.n_unique() == len(text):
        return np.arange(len(text), dtype=np.int32), text
    distinct = text.drop_nulls().unique(maintain_order=True)
    return codes_among(text, distinct), distinct


def codes_among(text: "pl.Series", distinct: "pl.Series") -> AnyArray:
    """Each cell's position in `distinct`, or -1."""
    import polars as pl

    return text.cast(pl.Enum(distinct), strict=False).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def as_feature(column: Typed) -> Typed:
    """Booleans become categories."""
    if isinstance(column.values, Category) or column.values.dtype.kind != "b":
        return column
    return Typed("category", Category(column.values.view(np.int8), [False, True]))


def as_kind(column: Typed, name: str, kind: Kind) -> Values:
    """The column as the kind that a model, or another partition, has for it."""
    values = column.values
    if kind == "category":
        return values if isinstance(values, Category) else as_category(values, column.kind)
    if isinstance(values, Category):
        labels = values.without_unused()
        try:
            if kind != "number" and labels.levels:
                raise ValueError(labels.levels[-1])
            return labels.as_numbers(map(float, labels.levels))
        except ValueError as error:
            raise SurelineError(
                _(
                    "{column!r} must hold {kind}, but has text ({text}). Convert it first.",
                    column=name,
                    text=error,
                    kind=CONTENTS[kind],
                )
            ) from None
    if column.kind != kind and not np.isnan(values).all():
        raise SurelineError(
            _(
                "{column!r} must hold {kind}, but holds {found}. Convert it first.",
                column=name,
                kind=CONTENTS[kind],
                found=CONTENTS[column.kind],
            )
        )
    return values


def _from_numpy(column: Any, name: str) -> Typed:
    values = np.asarray(column)
    if np.ma.is_masked(column):
        values = np.where(column.mask, np.array(None), values)
    elif values.dtype.kind == "U" and not isinstance(column, np.ndarray):
        values = np.array(column, dtype=object)  # or a NaN in a list of text would become the label 'nan'
    kind = values.dtype.kind
    if kind in "biuf":
        return Typed("number", values)
    if kind == "M":
        return Typed("date", (values - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    if kind == "m":
        return Typed("time", values / np.timedelta64(1, "h"))
    if kind == "c":
        raise SurelineError(
            _("Complex data not supported: take the real part or the modulus of {column!r}.", column=name)
        )
    return _from_objects(values, name) if kind == "O" else Typed("category", as_category(values.astype(str)))


def _from_objects(values: AnyArray, name: str) -> Typed:
    category = as_category(values)
    present = category.codes >= 0
    if len(values) and isinstance(values[present.argmax()], str) and present.any():
        return Typed("category", category)
    types = {bool if each is np.bool_ else each for each in set(map(type, values[present]))}
    if bool not in types and all(issubclass(each, Real | Decimal) for each in types):
        whole = present.all() and all(issubclass(each, int | np.integer) for each in types)
        return Typed("number", _integers(values, name) if whole else _floats(np.where(present, values, np.nan), name))
    if bool in types and set(category.levels) <= {0, 1}:  # True and 1 are equal, so either may stand for both
        return Typed("category", Category(category.codes, list(map(bool, category.levels))))
    if not any(issubclass(each, str | bool | Real) for each in types):
        import polars as pl

        series = pl.Series(np.where(present, values, np.array(None)).tolist(), strict=False)
        if series.dtype.is_temporal():
            return _from_polars(series, "")
    return Typed("category", category)


def _integers(values: AnyArray, name: str) -> AnyArray:
    """In a type that holds them exactly, if there is one."""
    low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return values.astype(dtype)
    return _floats(values, name)


def _floats(values: AnyArray, name: str) -> AnyArray:
    try:
        return values.astype(np.float64)
    except OverflowError:
        raise SurelineError(
            _("{column!r} has a number over 1e308, too large to compute with. Rescale it.", column=name)
        ) from None


def _from_pandas(column: Any, name: str) -> Typed:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(column.values, name)
    if dtype.name == "category":
        category = without_blanks(column.array.codes, dtype.categories.tolist())
        return Typed("category", category, True, tuple(map(label_text, category.levels)), bool(dtype.ordered))
    if dtype.name.startswith("period"):
        return _from_pandas(column.dt.to_timestamp(), name)
    if dtype.kind in "Mm":
        return _from_numpy(column.to_numpy(f"{dtype.kind}8[us]"), name)
    if dtype.kind in "iuf":
        if dtype.kind == "f" or column.hasnans:
            return Typed("number", column.to_numpy(np.float64, na_value=np.nan))
        return Typed("number", column.to_numpy(f"{dtype.kind}8"))
    if dtype.kind == "O" and "str" not in dtype.name and "dictionary" not in dtype.name:
        return _from_objects(column.to_numpy(object), name)
    codes, levels = column.factorize()
    return Typed("category", without_blanks(codes, levels.tolist()))


def _from_polars(column: Any, name: str) -> Typed:
    import polars as pl

    column, dtype = nameless(column), column.dtype
    if dtype.is_integer() or dtype.is_float():
        narrow_gaps = column.has_nulls() or dtype in (pl.Int128, pl.UInt128)
        return Typed("number", (column.cast(pl.Float64) if narrow_gaps else column).to_numpy())
    if dtype.is_decimal() or dtype == pl.Null:
        return Typed("number", column.cast(pl.Float64).to_numpy())
    if dtype.is_temporal():
        return _from_numpy((column.cast(pl.Duration("us")) if dtype == pl.Time else column).to_numpy(), name)
    if dtype == pl.Boolean:
        return Typed("category", Category(column.cast(pl.Int8).fill_null(-1).to_numpy(), [False, True]))
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        codes, levels = factorize(column.cast(pl.String))
        order = tuple(filter(str.strip, dtype.categories)) if dtype == pl.Enum else ()
        return Typed("category", without_blanks(codes, levels.to_list()), dtype != pl.String, order, dtype == pl.Enum)
    raise SurelineError(
        _("{column!r} holds {type}, not numbers, dates or labels. Convert it or leave it out.", column=name, type=dtype)
    )


def refuse_spoilt_numbers(category: Category, name: str, first_position: int) -> None:
    """One mistyped cell makes pandas read a whole column as text, which must not pass for a category."""
    if sum(map(_is_number, category.levels[:50])) < min(3, len(category.levels)) or is_top_coded(category.levels):
        return
    numeric = np.array([*map(_is_number, category.levels), False])
    rows_numeric, present = numeric[category.codes], category.codes >= 0
    remedy = _("Correct it and convert the column to numbers, or make it categorical if it holds labels.")
    if present.sum() / 2 < rows_numeric.sum() < present.sum():
        row = int(np.argmax(present & ~rows_numeric))
        stray, where = category.levels[category.codes[row]], counted_from_zero(first_position + row)
        fault = _("{column!r} is mostly numbers, but has {text!r} in {row}.", column=name, text=stray, row=where)
        raise SurelineError(sentences(fault, remedy))
    if numeric[:-1].all() and len(numeric) > 10 and any("." in str(level) for level in category.levels):
        fault = _("{column!r} holds numbers as text, such as {text!r}.", column=name, text=category.levels[0])
        raise SurelineError(sentences(fault, remedy))


def _is_number(label: Any) -> bool:
    try:
        return bool(np.isfinite(float(label))) and not isinstance(label, bool) and "_" not in str(label)
    except ValueError:
        return False
