"""Labels such as `10 mg` in a data frame, which a formula uses as numbers."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from sureline.arrays import Vector
from sureline.errors import SurelineError
from sureline.language import _
from sureline.names import listed
from sureline.table.batch import Batch, Category, Label
from sureline.table.labels import as_flag, label_text
from sureline.table.table import Column, Table


def with_measurements(table: Table, names: Iterable[str]) -> Table:
    """Those of these categories whose labels are all numbers in one unit become the table's last numbers."""
    for name in dict.fromkeys(names):
        places = {column.name: j for j, column in enumerate(table.categories)}
        if name not in places:
            continue
        units = table.rows.reduce(partial(_units_in, place=places[name]), operator.or_)
        if len(units) > 1 and None not in units:
            shown = listed(sorted(unit or _("none") for unit in units))
            raise SurelineError(
                _(
                    "{column!r} has several units ({units}). Convert its values to one of them.",
                    column=name,
                    units=shown,
                )
            )
        for unit in (each for each in units if each is not None and len(units) == 1):
            features = (*(each for each in table.features if each.name != name), Column(name, unit=unit))
            convert = partial(_converted, place=places[name], name=name, unit=unit)
            table = table.mapped(convert, features=features)
    return table


def measured(labels: Category, name: str, unit: str) -> Vector:
    """Each row's number of this unit."""
    labels = labels.without_unused()
    found = _readings(labels.levels)
    for label, (_value, own) in zip(labels.levels, found, strict=True):
        if own not in (unit, ""):
            raise SurelineError(
                _("{column!r} is in {unit}, but has {text!r}. Convert it first.", column=name, unit=unit, text=label)
            )
    return labels.as_numbers(value for value, _unit in found)


def common_unit(labels: Sequence[Label]) -> str | None:
    """The unit, if these are all numbers of one."""
    units = {unit for _, unit in _readings(labels)}
    return units.pop() if len(units) == 1 else None


def _readings(labels: Sequence[Label]) -> list[tuple[float, str | None]]:
    """True is 1. A label that is no number has no unit. Nor has 1,250, which could be either of two."""
    import polars as pl

    from sureline.sources.files.cells import is_ambiguous, narrow, readings

    texts = (label_text(each if (flag := as_flag(each)) is None else int(flag)) for each in labels)
    cells = pl.Series([narrow(each) for each in texts], dtype=pl.String)
    found = readings(cells)
    is_clear = found["."].is_not_null() & ~(is_ambiguous(found) & cells.str.contains(","))
    return found.select(".", pl.when(is_clear).then("unit")).rows()


def _units_in(batch: Batch, place: int) -> set[str | None]:
    return {unit for _, unit in _readings(batch.categories[place].without_unused().levels)}


def _converted(batch: Batch, place: int, name: str, unit: str) -> Batch:
    others = batch.categories[:place] + batch.categories[place + 1 :]
    return replace(batch, numbers=(*batch.numbers, measured(batch.categories[place], name, unit)), categories=others)
