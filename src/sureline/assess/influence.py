"""Cook's distance: how far the fit would move without one observation."""

from functools import partial

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.assess.observations import Observations
from sureline.assess.validation import with_model_errors
from sureline.design.block import Block
from sureline.design.picking import Picked, lowest_rows
from sureline.design.quadratic import score_roots
from sureline.families.several import pair_matrices
from sureline.model import Model
from sureline.notes.fit import ExactFit


def most_influential(seen: Observations, most: int) -> Picked | None:
    """The keys are minus the distances. A row that counts several observations has that of the furthest one."""
    model = seen.model
    if any(isinstance(note, ExactFit) for note in model.findings.notes):  # its residuals are rounding errors
        return None
    if model.uncertainty is not None and model.findings.errors in ("robust", "cluster"):
        # Leverage rests on the information, which a sandwich hides.
        model = with_model_errors(model, seen.data.table, alpha=model.alpha)
    findings, dispersion = model.findings, 1.0
    if findings.goodness.residual_sd is not None:
        unit = model.outcome.weight_scale if model.weight_kind == "precision" else 1.0
        dispersion = (findings.goodness.residual_sd / model.outcome.scale) ** 2 * unit
    elif model.family.estimates_dispersion or findings.errors == "scaled":
        dispersion = findings.goodness.dispersion or 0.0
    if model.uncertainty is None or dispersion == 0:
        return None
    root = model.uncertainty.root_by_slot * dispersion**-0.5
    # One trial cannot be overdispersed.
    n_parameters = findings.goodness.edf or len(model.uncertainty.slots)
    unit = n_parameters * (1.0 if model.family.kind.trials_role else dispersion)
    picked = lowest_rows(seen.rows, partial(_negative_distances, model, root, unit), most)
    return picked if len(picked.block) else None


def _negative_distances(model: Model, root: Matrix, unit: float, block: Block) -> Vector:
    distance = _of_several_scores if model.family.several_scores else _of_one_score
    with np.errstate(all="ignore"):
        found = distance(model, root, model.block(block.batch)) / unit
    return np.where(np.isfinite(found), -found, np.inf)


def _weight_of_one(model: Model, block: Block) -> Vector:
    return np.minimum(block.copies, 1) if model.weight_kind == "count" else block.copies


def _of_one_score(model: Model, root: Matrix, block: Block) -> Vector:
    block = model.mean.jacobian(block, model.coef)
    _, slope, curvature = block.derivatives(model.coef)
    if model.family.kind.trials_role:  # of a success or of a failure, whichever the row has and is less expected
        scores, derivatives = block.scores(model.coef), model.family.derivatives
        slope = np.maximum(*(np.abs(derivatives(scores, each(block.y), 0.0)[1]) for each in (np.floor, np.ceil)))
    weight, variance = _weight_of_one(model, block), block.squared_lengths(root)
    unexplained = 1 - weight * curvature * variance
    return np.where(unexplained > 1e-9, (weight * slope / unexplained) ** 2 * variance, np.nan)


def _of_several_scores(model: Model, root: Matrix, block: Block) -> Vector:
    m, found = model.layout.n_scores, []
    for chunk, roots in score_roots(block, root):
        scores, weight = chunk.scores(model.coef), _weight_of_one(model, chunk)
        variance = roots @ roots.swapaxes(1, 2)
        unexplained = np.eye(m) - pair_matrices(chunk.several.information(scores), weight, m) @ variance
        is_invertible = np.linalg.det(unexplained) > 1e-9
        unexplained[~is_invertible] = np.eye(m)
        gradient = np.linalg.solve(
            unexplained, (weight[:, None] * chunk.several.slopes(scores, chunk.y)[1])[:, :, None]
        )
        found.append(np.where(is_invertible, (gradient * (variance @ gradient)).sum(axis=(1, 2)), np.nan))
    return np.concatenate(found)
