"""Cook's distance: how far the fit would move without one observation."""

import operator
from functools import partial

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.design.parts import mirrored
from sureline.design.picking import Picked, lowest_rows
from sureline.design.several import flat_gram, score_covariances
from sureline.model import Model
from sureline.table.rows import Rows


def most_influential(model: Model, rows: Rows[Block], most: int) -> Picked:
    """The keys are minus the distances. A row that counts several observations has that of the furthest one."""
    assert model.uncertainty is not None
    findings, root, dispersion = model.findings, model.uncertainty.root_by_slot, 1.0
    if findings.residual_sd is not None:
        unit = model.outcome.weight_scale if model.weight_kind == "precision" else 1.0
        dispersion = (findings.residual_sd / model.outcome.scale) ** 2 * unit
    elif model.family.estimates_dispersion or findings.errors == "scaled":
        dispersion = findings.dispersion or 1.0
    with np.errstate(all="ignore"):
        # Leverage rests on the information, which a sandwich covariance no longer tells.
        root = root / np.sqrt(dispersion) if findings.errors in ("model", "scaled") else _information_root(model, rows)
    # One trial cannot be overdispersed.
    unit = (findings.edf or len(model.uncertainty.slots)) * (1.0 if model.family.trials_role else dispersion)
    distance = _of_several_scores if model.family.several_scores else _of_one_score
    return lowest_rows(rows, partial(_key, distance=partial(distance, model, root), unit=unit), most)


def _information_root(model: Model, rows: Rows[Block]) -> Matrix:
    assert model.uncertainty is not None
    slots = model.uncertainty.slots
    gram = mirrored(rows.reduce(partial(_information, model.coef), operator.add))[np.ix_(slots, slots)]
    sizes = np.sqrt(gram.diagonal()).clip(1e-150)
    values, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes))
    kept = values > 1e-12 * values[-1]
    root = np.zeros((len(model.coef), kept.sum()))
    root[slots] = vectors[:, kept] / np.sqrt(values[kept]) / sizes[:, None]
    return root


def _information(coef: Vector, block: Block) -> Matrix:
    if block.family.several_scores:
        return flat_gram(block, block.several.information(block.scores(coef)), block.weight)
    return block.gram(block.weight * block.derivatives(coef)[2])


def _key(block: Block, distance: "partial[Vector]", unit: float) -> Vector:
    with np.errstate(all="ignore"):
        found = distance(block) / unit
    return np.where(np.isfinite(found), -found, np.inf)


def _weight_of_one(model: Model, block: Block) -> Vector:
    return np.minimum(block.copies, 1) if model.weight_kind == "count" else block.copies


def _of_one_score(model: Model, root: Matrix, block: Block) -> Vector:
    _, slope, curvature = block.derivatives(model.coef)
    if model.family.trials_role:  # of a success or of a failure, whichever the row has and is less expected
        mean = slope + block.y
        slope = np.maximum((1 - mean) * (block.y > 0), mean * (block.y < 1))
    weight, spread = _weight_of_one(model, block), block.squared_lengths(root)
    free = 1 - weight * curvature * spread
    return np.where(free > 1e-9, (weight * slope / free) ** 2 * spread, np.nan)


def _of_several_scores(model: Model, root: Matrix, block: Block) -> Vector:
    m, covariance, found = model.layout.n_scores, root @ root.T, []
    for chunk in block.chunks(m * m + block.design.n_dense):
        scores, weight = chunk.scores(model.coef), _weight_of_one(model, chunk)
        spread = score_covariances(chunk, covariance, [(a, b) for a in range(m) for b in range(a + 1)]).T
        information = np.zeros_like(spread)
        for a, b, values in chunk.several.information(scores):
            information[:, a, b] = information[:, b, a] = weight * values
        free = np.eye(m) - information @ spread
        is_free = np.linalg.det(free) > 1e-9
        free[~is_free] = np.eye(m)
        pull = np.linalg.solve(free, (weight[:, None] * chunk.several.slopes(scores, chunk.y)[1])[:, :, None])
        found.append(np.where(is_free, (pull * (spread @ pull)).sum(axis=(1, 2)), np.nan))
    return np.concatenate(found)
