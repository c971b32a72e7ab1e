"""Why a row cannot be predicted, or should not be trusted."""

from collections.abc import Iterator

import numpy as np

from sureline.design.block import Block
from sureline.formatting import format_value
from sureline.language import _
from sureline.model.model import Model
from sureline.names import listed
from sureline.table.labels import LabelIndex, label_text
from sureline.table.tally import find_faults

FAR = 0.5  # of the training range's length, beyond either end


def obstacles(block: Block, row: int) -> list[str]:
    one = block.take(slice(row, row + 1))
    return list(_in_columns(one)) or list(_in_terms(one))


def _in_columns(row: Block) -> Iterator[str]:
    design, batch = row.design, row.batch
    (gaps, infinities), names = find_faults(batch), list(design.numbers)
    for j in sorted(j for j in gaps | infinities if j < len(batch.numbers)):
        name = design.name_of(1 + j) if design.n_unlisted else names[j]
        yield (
            _("{column} is missing (NaN or blank)", column=name)
            if j in gaps
            else _("{column} is infinite (inf)", column=name)
        )
    for name, category in zip(design.categories, batch.categories, strict=True):
        if name in design.only_groups:
            continue
        if category.codes[0] < 0:
            yield _("{column} is missing", column=name)
        elif row.levels[name][0] < 0:
            label, known = label_text(category.levels[category.codes[0]]), listed(map(repr, design.levels[name]), 6)
            yield _(
                "{column} is {label!r}, which the model has not seen (it knows {known})",
                column=name,
                label=label,
                known=known,
            )


def _in_terms(row: Block) -> Iterator[str]:
    design = row.design
    for expression in dict.fromkeys(
        [*(n.expression for term in (*design.terms, *design.random_terms) for n in term.numbers), *design.offsets]
    ):
        if not np.isfinite(row.values(expression)[0]):
            yield _("{term} has no finite value", term=expression.name)
    if row.is_across_sets[0]:
        levels = (f"{t.name}[{t.categories[0].levels[row.cells(t)[0]]}]" for t in design.absorbed_terms)
        yield _("no fitted rows link {levels}, so their sum is not known", levels=listed(levels))
    for term in design.coded:
        if (cell := int(row.cells(term)[0])) in term.empty:
            yield _("the model has seen no row with {cell}", cell=design.slot_names[design.slots[term][cell]])
            return


def lookalike_levels(block: Block) -> Iterator[str]:
    """New levels of a grouping that differ from a fitted one only in case, spaces or width."""
    design = block.design
    for name in sorted(design.only_groups.intersection(design.categories)):
        category, known = block.batch.categories[design.categories[name]], design.all_levels[name]
        forgiving = LabelIndex(known, loose=True)
        new = (category.levels[code] for code in np.unique(category.codes[block.levels[name] < 0]) if code >= 0)
        if label := next((label_text(each) for each in new if forgiving.find(each) >= 0), None):
            yield _(
                "{column} = {label!r} is predicted as a new level, though the model knows {known!r}. If they are the "
                "same, spell them alike.",
                column=name,
                label=label,
                known=known[forgiving.find(label)],
            )


def extrapolations(model: Model, block: Block) -> Iterator[tuple[int, str]]:
    """Rows with a value far outside the training range, such as 42000 typed for 4200."""
    numbers = (column for column in model.design.columns if column.kind != "category")
    for column, values in zip(numbers, block.batch.numbers, strict=True):
        extent = model.extents[column.name]
        slack = FAR * (extent.high - extent.low)
        low, high = (format_value(end, column.kind) for end in (extent.low, extent.high))
        far = np.isfinite(values) & ((values < extent.low - slack) | (values > extent.high + slack))
        for row in np.flatnonzero(far).tolist():
            value = format_value(float(values[row]), column.kind)
            yield (
                row,
                _(
                    "{column} = {value} is far outside the training range, {low} to {high}",
                    column=column.name,
                    value=value,
                    low=low,
                    high=high,
                ),
            )
