"""A row that counts as several, written out as that many: a weighted table, k of n and their rows then check alike."""

from dataclasses import dataclass, replace

import numpy as np

from sureline.arrays import Indices, Vector
from sureline.assess.sampling import class_shares
from sureline.design.block import Block
from sureline.formula.tree import column
from sureline.model import Model

SORTING_COLUMNS = 20  # rows alike in so many are seldom told apart by another
RARE = 0.1  # of an equal share of the rows; a class that would get less of a sample is given this much


@dataclass(frozen=True)
class WrittenOut:
    block: Block  # in the table's order; a row of k of n has become trials of 1 or 0
    order: Indices  # of its rows by their values, which is the same however the table was written
    share: float  # of the table's observations
    is_reweighted: bool  # a rare class has more than its share of the rows, and weights make up for that


def counts_of(model: Model, block: Block) -> Vector | None:
    """How many observations each row stands for, if that is not always one."""
    if _weights_count(model, block):
        return block.weight
    return block.trials if model.family.kind.trials_role else None


def _weights_count(model: Model, block: Block) -> bool:
    """A fraction of a row cannot be written out, so such weights stay weights."""
    return model.weight_kind == "count" and "weight" in block.batch.roles and not (block.copies % 1).any()


def written_out(model: Model, block: Block, multiples: Vector, most: int) -> WrittenOut:
    """Past `most` observations, an even sample of them. Each row stands for `multiples` of the table's."""
    counts = counts_of(model, block)
    shares = class_shares(block) * (1 if counts is None else counts[:, None])
    rows, classes = np.nonzero(shares)
    counts, y = shares[rows, classes], classes.astype(np.float64) if model.family.kind.trials_role else block.y[rows]
    numbers = [block.values(column(name)) for name in list(block.design.numbers)[:SORTING_COLUMNS]]
    keys = [each[rows] for each in (*numbers, *block.levels.values())]
    by_value, in_table = np.lexsort([*keys[::-1], y]), counts * multiples[rows]
    totals, least = np.bincount(classes, in_table), max(RARE * most / shares.shape[1], 1)
    quotas = totals * (most / totals.sum())
    is_rare = (quotas > 0) & (quotas < least)
    is_rare[0] &= not model.family.is_log_linear  # counts of zero are not missed
    is_reweighted = bool(totals.sum() > most and is_rare.any())
    strata = [(by_value, most)]
    if is_reweighted:
        quotas = np.maximum((1 - RARE) * quotas, least)
        strata = [(by_value[classes[by_value] == k], quotas[k]) for k in np.flatnonzero(totals)]
    picks, weight = [], np.ones(len(rows))
    for own, quota in strata:
        ends, taken = np.cumsum(in_table[own]), min(quota, counts[own].sum())
        if is_reweighted:  # by whole numbers, since they may be trials
            weight[own] = stride = np.ceil(ends[-1] / taken - 1e-6)
            taken = ends[-1] / stride
        taken = max(round(taken), 1)
        picks.append(own[np.searchsorted(ends, (np.arange(taken) + 0.5 - 1e-6) * (ends[-1] / taken))])
    chosen = np.concatenate(picks)
    in_table_order = np.argsort(chosen, kind="stable")
    chosen = chosen[in_table_order]
    batch = block.batch.take(rows[chosen])
    roles = dict(batch.roles)
    if role := model.family.kind.trials_role:
        roles |= {"target": y[chosen], role: np.ones(len(chosen))}
    if _weights_count(model, block):
        roles["weight"] = np.ones(len(chosen))
    if is_reweighted:
        roles["weight"] = weight[chosen] * np.asarray(roles.get("weight", 1))
    written = model.block(replace(batch, roles=roles))
    return WrittenOut(written, np.argsort(in_table_order), float(len(chosen) / totals.sum()), is_reweighted)
