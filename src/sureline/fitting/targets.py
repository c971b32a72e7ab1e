"""Whether a family can hold every row of the target."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from sureline.arrays import Mask
from sureline.design.block import Block
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.formatting import format_number
from sureline.language import _, sentences
from sureline.notes.reading import Place
from sureline.table.rows import Rows


def check_targets(rows: Rows[Block], locate: Callable[[int], Place]) -> None:
    """Refuses the first row that the family cannot hold."""
    for fault in rows.reduce(partial(_first_fault, locate=locate), _earlier)[:1]:
        raise SurelineError(fault[1])


def check_events(rows: Rows[Block], sample: Block) -> None:
    """Refuses counts that could all escape the same way, as a target of one class is refused."""
    if sample.family.can_escape and not _sides(sample).all():
        falling, rising = rows.reduce(_sides, operator.or_)
        if not (falling and rising):
            name = sample.outcome.name
            if falling:
                raise SurelineError(
                    _(
                        "{target!r} has no events in the rows used, so there is nothing to compare. Include rows that "
                        "have some events.",
                        target=name,
                    )
                )
            raise SurelineError(
                _(
                    "{target!r} has only successes in the rows used, so there is nothing to compare. Include rows "
                    "that have some failures.",
                    target=name,
                )
            )


def _sides(block: Block) -> Mask:
    return np.array([(block.sign <= 0).any(), (block.sign >= 0).any()])


def _first_fault(block: Block, locate: Callable[[int], Place]) -> list[tuple[int, str]]:
    family, batch = block.family, block.batch
    with np.errstate(all="ignore"):
        faults = np.flatnonzero(~family.kind.holds(block.y, block.trials))
    for row in faults[:1].tolist():
        value, position = format_number(float(np.asarray(batch.target)[row]), 6), int(batch.positions[row])
        if family.kind.trials_role == "trials":
            value = _("{successes} out of {trials}", successes=value, trials=format_number(float(block.trials[row]), 6))
        is_share = family.kind.trials_role == "trials" and 0 < np.asarray(batch.target)[row] < 1
        remedy = (
            _(
                "For a proportion, give {weights} in place of {trials}.",
                weights=option("weights"),
                trials=option("trials"),
            )
            if is_share
            else _("Correct the row, or choose another model.")
        )
        fact = _("{target!r} is {value} in {row}.", target=block.outcome.name, value=value, row=locate(position))
        return [(position, sentences(fact, family.kind.requirement or "", remedy))]
    return []


def _earlier(a: list[tuple[int, str]], b: list[tuple[int, str]]) -> list[tuple[int, str]]:
    return sorted(a + b)[:1]
