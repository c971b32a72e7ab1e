"""Which family a target gets, and whether that family can hold every row of it."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from sureline.arrays import Mask
from sureline.design.block import Block
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families import FAMILIES, Family
from sureline.formatting import format_number
from sureline.formula.tree import Node, call, column
from sureline.sources.measurements import common_unit
from sureline.spec import Spec
from sureline.table.batch import Batch
from sureline.table.rows import Rows
from sureline.table.survey import Dataset, thinned

MOST_DIGITS = 7  # a share with more is as good as exact, also as a float32
MOST_CLASSES_WITH_A_UNIT = 10


def choose_family(data: Dataset, spec: Spec, target: Node) -> Family:
    if "trials" in data.table.roles:
        return FAMILIES["binomial"]
    if spec.family not in (None, "logistic"):
        return FAMILIES[str(spec.family)]
    is_labelled = data.table.target.kind == "category" or spec.positive is not None or spec.learner == "perceptron"
    if not is_labelled and _weights_are_trials(data, spec):
        return FAMILIES["proportion"]
    is_class = spec.family or is_labelled or (data.classes.distinct == 2 and target.op == "column")
    if spec.family is None and spec.positive is None:
        _check_not_measured(data)
    if spec.firth is True and not is_class:
        raise SurelineError(
            f"{target.name!r} is fitted by least squares, which has no Firth penalty. Omit firth, or choose a model."
        )
    return FAMILIES["logistic" if is_class else "linear"]


def _check_not_measured(data: Dataset) -> None:
    """A data frame's 4.2 mm, 11.5 mm and so on are text, but not classes."""
    labels, name = list(data.classes.counts or ()), data.table.target.name
    if data.table.target.kind == "category" and len(labels) > MOST_CLASSES_WITH_A_UNIT and common_unit(labels):
        raise SurelineError(
            f"The target {name!r} holds measurements as text, such as {labels[0]!r}. To fit them as numbers, write "
            f"{call('I', column(name)).text()} in a formula. If they are classes, give {option('model', 'logistic')}."
        )


def check_targets(rows: Rows[Block], locate: Callable[[int], str]) -> None:
    """Refuses the first row that the family cannot hold."""
    for fault in rows.reduce(partial(_first_fault, locate=locate), _earlier)[:1]:
        raise SurelineError(fault[1])


def check_events(rows: Rows[Block], sample: Block) -> None:
    """Refuses counts that could all escape the same way, as a target of one class is refused."""
    if sample.family.can_escape and not _sides(sample).all():
        falling, rising = rows.reduce(_sides, operator.or_)
        if not (falling and rising):
            raise SurelineError(
                f"{sample.outcome.name!r} has {'no events' if falling else 'only successes'} in the rows used, so "
                "there is nothing to compare. Include rows that have some " + ("events." if falling else "failures.")
            )


def _sides(block: Block) -> Mask:
    return np.array([(block.sign <= 0).any(), (block.sign >= 0).any()])


def _first_fault(block: Block, locate: Callable[[int], str]) -> list[tuple[int, str]]:
    family, batch = block.family, block.batch
    with np.errstate(all="ignore"):
        faults = np.flatnonzero(~family.holds(block.y, block.trials))
    for row in faults[:1].tolist():
        value, position = format_number(float(np.asarray(batch.target)[row]), 6), int(batch.positions[row])
        if family.trials_role == "trials":
            value += f" out of {format_number(float(block.trials[row]), 6)}"
        is_share = family.trials_role == "trials" and 0 < np.asarray(batch.target)[row] < 1
        remedy = (
            f"For a proportion, give the trials as {option('weights')}."
            if is_share
            else "Correct the row, or choose another model."
        )
        fact = f"{block.outcome.name!r} is {value} in {locate(position)}"
        return [(position, f"{fact}, but this model needs {family.requirement}. {remedy}")]
    return []


def _earlier(a: list[tuple[int, str]], b: list[tuple[int, str]]) -> list[tuple[int, str]]:
    return sorted(a + b)[:1]


def _weights_are_trials(data: Dataset, spec: Spec) -> bool:
    """Whether the target is a proportion that its weights turn into counts, to the rounding shown."""
    if data.sample.weight is None or data.fractional_weights or spec.weight_kind != "auto":
        return False
    if data.table.target.kind != "number" or set(data.classes.counts or [0.5]) <= {0, 1}:
        return False
    return _makes_counts(data, most=1)


def weights_are_exposures(data: Dataset, spec: Spec, family: Family, weights: Node) -> bool:
    """Whether the target is a rate that its weights turn into counts. Only a Poisson model can take it so."""
    is_count = family.ratio == "rate" and not family.estimates_dispersion
    if spec.weight_kind != "exposure":
        if spec.weight_kind != "auto" or not is_count or not data.table.rows.reduce(_has_fractions, max):
            return False
        # Any rounded number would pass beside large sampling weights, so fractional ones must give exact counts.
        if not (data.table.rows.reduce(_is_exact, min) if data.fractional_weights else _makes_counts(data, np.inf)):
            return False
    if not is_count:
        raise SurelineError(
            f"{option('weight_kind', 'exposure')} is for rates of events. Use {option('model', 'poisson')}, or omit it."
        )
    if family.estimates_shape:
        raise SurelineError(
            f"{data.table.target.name!r} is a rate, with its exposure as the weight, but a negative binomial's spread "
            f"depends on the count itself. Fit the counts, with offset(log({weights.name})) in a formula and no "
            f"weights, or use {option('model', 'poisson')}."
        )
    return True


def _has_fractions(batch: Batch) -> bool:
    target = np.asarray(batch.target)
    return bool((target != np.rint(target)).any())


def _is_exact(batch: Batch) -> bool:
    counts = np.asarray(batch.target, dtype=np.float64) * np.asarray(batch.weight)
    return bool((np.abs(counts - np.rint(counts)) <= np.minimum(1e-6 * counts, 0.01)).all())


def _makes_counts(data: Dataset, most: float) -> bool:
    """Whether each target, from 0 to `most`, is a whole number over its weight, to the rounding shown."""
    if not _roundings(thinned(data.sample, 500), most)[0].any():
        return False
    fits, shown = data.table.rows.reduce(partial(_roundings, most=most), operator.and_)
    return bool((fits & shown).any())


def _roundings(batch: Batch, most: float) -> Mask:
    """For each number of decimals, then of digits: whether the shares are k / n to that, and are rounded to that."""
    share, trials = np.asarray(batch.target, dtype=np.float64), np.asarray(batch.weight)
    found = np.zeros((2, 2 * MOST_DIGITS), dtype=bool)
    if ((share < 0) | (share > most)).any():
        return found
    error = np.abs(share - np.rint(share * trials) / trials)
    size = 10 ** np.ceil(np.log10(np.where(share > 0, share, 1)))
    for k, unit in enumerate(scale * 0.1**digits for scale in (1, size) for digits in range(1, MOST_DIGITS + 1)):
        is_rounded = (np.abs(share - np.rint(share / unit) * unit) <= 1e-7 * share).all()
        found[:, k] = (error <= 0.5000001 * unit + 1e-7 * share).all(), is_rounded or (k + 1) % MOST_DIGITS == 0
    return found
