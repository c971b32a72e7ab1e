"""Residuals, leverages, and Cook's distance: how far the fit would move without one observation."""

import operator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import entr

from sureline.arrays import Indices, Matrix, Vector
from sureline.assess.observations import Observations
from sureline.assess.validation import with_model_errors
from sureline.design.block import Block, Picked, lowest_rows
from sureline.design.quadratic import score_roots
from sureline.families.several import pair_matrices
from sureline.model import Model, Prediction
from sureline.notes import Note
from sureline.notes.answers import NoLeverages, NotTheFittedRows
from sureline.notes.fit import ExactFit
from sureline.table.batch import Batch
from sureline.table.rows import single_threaded_blas
from sureline.table.table import Table

if TYPE_CHECKING:
    import polars as pl


COLUMNS = ("fitted", "residual", "standardised", "leverage", "cooks_distance")


class _Information(NamedTuple):
    model: Model  # with model-based errors
    root: Matrix  # of the information's inverse
    dispersion: float
    n_parameters: float


def _information(seen: Observations) -> _Information | None:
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
    n_parameters = root.shape[1] if findings.random else findings.goodness.edf or len(model.uncertainty.slots)
    return _Information(model, root, dispersion, n_parameters)


def most_influential(seen: Observations, most: int) -> Picked | None:
    """The keys are minus the distances. A row that counts several observations has that of the furthest one."""
    if (information := _information(seen)) is None:
        return None
    model, root, dispersion, n_parameters = information
    # One trial cannot be overdispersed.
    unit = n_parameters * (1.0 if model.family.kind.trials_role else dispersion)
    picked = lowest_rows(seen.rows, partial(_negative_distances, model, root, dispersion, unit), most)
    return picked if len(picked.block) else None


@dataclass(frozen=True)
class Residuals:
    positions: Indices  # of the rows that have any, in order
    figures: Matrix  # rows x COLUMNS
    notes: list[Note]

    @classmethod
    def of(cls, model: Model, table: Table) -> "Residuals":
        model.require_probabilities()
        seen, fitted = Observations.of(model, table), model.findings.reading
        notes: list[Note] = [NotTheFittedRows(seen.data.n_rows, fitted.n_rows)] * (seen.data.n_rows != fitted.n_rows)
        needs_refit = model.findings.errors in ("robust", "cluster")
        information = None if needs_refit and notes else _information(seen)
        if information and needs_refit and not _predict_alike(model, information.model, seen.sample.batch):
            information = None
        with single_threaded_blas():
            parts = seen.rows.reduce(partial(_residuals, model, information), operator.add)
        positions, figures = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(positions, kind="stable")
        return cls(positions[order], figures[order], notes if information else [NoLeverages()])

    def at(self, positions: Indices) -> "pl.DataFrame":
        import polars as pl

        places = np.searchsorted(self.positions, positions)
        is_there = np.append(self.positions, -1)[places] == positions
        figures = np.full((len(positions), len(COLUMNS)), np.nan)
        figures[is_there] = self.figures[places[is_there]]
        return pl.DataFrame(dict(zip(COLUMNS, figures.T, strict=True)), nan_to_null=True)


def _predict_alike(one: Model, other: Model, batch: Batch) -> bool:
    a, b = (Prediction(each, each.block(batch)).response for each in (one, other))
    return bool(np.allclose(a, b, rtol=1e-5, atol=1e-5 * a.std()))


def _residuals(model: Model, information: _Information | None, block: Block) -> list[tuple[Indices, Matrix]]:
    """On the fitted scale. With several classes, what is fitted is the probability of the row's own."""
    prediction, figures = Prediction(model, block), np.full((len(COLUMNS), len(block)), np.nan)
    with np.errstate(all="ignore"):
        if model.family.several_scores:
            figures[0] = prediction.probabilities[np.arange(len(block)), block.y.astype(np.intp)]
            figures[1] = 1 - figures[0]
        else:
            figures[0] = model.outcome.mean(prediction.scores)
            figures[1] = block.y * model.outcome.scale - figures[0]
        if information is not None and len(block):
            figures[2:] = _influence(*information, information.model.block(block.batch))
    return [(block.batch.position_array(), np.where(np.isfinite(figures), figures, np.nan).T)]


def _influence(model: Model, root: Matrix, dispersion: float, n_parameters: float, block: Block) -> list[Vector]:
    """As R's `rstandard` (of the deviance residual), `hatvalues` and `cooks.distance`. A row's trials go together."""
    if model.family.several_scores:
        leverage, distance = _of_several_scores(model, root, block)
        return [np.full(len(block), np.nan), leverage, distance / n_parameters]
    block, family = model.mean.jacobian(block, model.coef), model.family
    loss, slope, curvature = block.derivatives(model.coef)
    if family.is_log_linear:
        deviance = family.deviance(block.y, family.mean(block.scores(model.coef)), model.outcome.shape)
    else:
        deviance = slope**2 if family.is_quadratic else 2 * (loss - entr(block.y) - entr(1 - block.y))
    weight, (variance, fixed) = _weight_of_one(model, block) * block.trials, _variances(model, root, dispersion, block)
    leverage = weight * curvature * variance
    unexplained = np.where(1 - leverage > 1e-9, 1 - leverage, np.nan)
    standardised = -np.sign(slope) * np.sqrt(weight * np.maximum(deviance, 0) / (dispersion * unexplained))
    return [standardised, leverage, (weight * slope / unexplained) ** 2 * fixed / (dispersion * n_parameters)]


def _variances(model: Model, root: Matrix, dispersion: float, block: Block) -> Matrix:
    """Of the scores, over the dispersion: all of it, for the leverage, and the fixed terms' part, for the distance.

    With many levels every row moves its own random effects, which says nothing of its hold on the coefficients.
    """
    if (random := model.findings.random) is None:
        return np.broadcast_to(block.squared_lengths(root), (2, len(block)))
    root = root * dispersion**0.5
    return np.array([random.variances(block, root), random.shared_variances(block, root, root.shape[1])]) / dispersion


def _negative_distances(model: Model, root: Matrix, dispersion: float, unit: float, block: Block) -> Vector:
    block, is_several = model.block(block.batch), model.family.several_scores
    with np.errstate(all="ignore"):
        found = (
            _of_several_scores(model, root, block)[1] if is_several else _of_one_score(model, root, dispersion, block)
        )
        return np.where(np.isfinite(found), -found / unit, np.inf)


def _weight_of_one(model: Model, block: Block) -> Vector:
    return np.minimum(block.copies, 1) if model.weight_kind == "count" else block.copies


def _of_one_score(model: Model, root: Matrix, dispersion: float, block: Block) -> Vector:
    block = model.mean.jacobian(block, model.coef)
    _, slope, curvature = block.derivatives(model.coef)
    if model.family.kind.trials_role:  # of a success or of a failure, whichever the row has and is less expected
        scores, derivatives = block.scores(model.coef), model.family.derivatives
        slope = np.maximum(*(np.abs(derivatives(scores, each(block.y), 0.0)[1]) for each in (np.floor, np.ceil)))
    weight, (variance, fixed) = _weight_of_one(model, block), _variances(model, root, dispersion, block)
    unexplained = 1 - weight * curvature * variance
    return np.where(unexplained > 1e-9, (weight * slope / unexplained) ** 2 * fixed, np.nan)


def _of_several_scores(model: Model, root: Matrix, block: Block) -> Matrix:
    """The leverages, each the trace of its row's block of the hat matrix, and the distances."""
    m, found = model.layout.n_scores, []
    for chunk, roots in score_roots(block, root):
        scores, weight = chunk.scores(model.coef), _weight_of_one(model, chunk)
        variance = roots @ roots.swapaxes(1, 2)
        unexplained = np.eye(m) - pair_matrices(chunk.several.information(scores), weight, m) @ variance
        leverage = m - np.trace(unexplained, axis1=1, axis2=2)
        is_invertible = np.linalg.det(unexplained) > 1e-9
        unexplained[~is_invertible] = np.eye(m)
        gradient = np.linalg.solve(
            unexplained, (weight[:, None] * chunk.several.slopes(scores, chunk.y)[1])[:, :, None]
        )
        found.append([leverage, np.where(is_invertible, (gradient * (variance @ gradient)).sum(axis=(1, 2)), np.nan)])
    return np.concatenate(found, axis=1)
