"""A model's features, levels and classes, as a picture names and places them."""

from sureline.arrays import AnyArray, Matrix
from sureline.assess.observations import class_shares
from sureline.design.block import Block
from sureline.formatting import format_value
from sureline.formula.tree import column
from sureline.model import Model
from sureline.table.table import Column


def features_of(model: Model) -> dict[str, Column]:
    """The columns that terms are made from, in the formula's order. An exposure or an absorbed column is none."""
    design = model.design
    columns = {each.name: each for each in sorted(design.columns, key=lambda each: each.kind == "category")}
    return {name: columns[name] for term in design.terms if not term.absorbed for name in term.columns}


def levels_of(model: Model, name: str) -> dict[str, float]:
    """Each level's text and its code; or the two values of a column such as 0/1. Other numbers have none."""
    if name in model.design.levels:
        return {level: k for k, level in enumerate(model.design.levels[name])}
    extent = model.extents[name]
    ends = (extent.low, extent.high) if extent.is_binary else ()
    return {format_value(value, features_of(model)[name].kind, 15): value for value in ends}


def values_of(block: Block, name: str) -> AnyArray:
    """As `levels_of` codes them."""
    return block.levels[name] if name in block.design.levels else block.values(column(name))


def observed_shares(model: Model, block: Block) -> Matrix:
    """Rows x classes where there are several scores; otherwise one column, the target in its own units."""
    return class_shares(block) if model.family.several_scores else model.observed(block)[:, None]
