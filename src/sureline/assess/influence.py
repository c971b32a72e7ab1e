"""Residuals, leverages, and Cook's distance: how far the fit would move without one observation."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import entr

from sureline.arrays import Indices, Matrix, Vector
from sureline.assess.scores import Observations
from sureline.assess.validation import with_model_errors
from sureline.design.block import Block, Picked, lowest_rows
from sureline.design.jacobians import score_roots
from sureline.families.several import pair_matrices
from sureline.model import MixedModel, Model, Prediction
from sureline.notes import Note
from sureline.notes.answers import NoLeverages, NotTheFittedRows
from sureline.notes.fit import ExactFit
from sureline.table.batch import Batch
from sureline.table.rows import single_threaded_blas
from sureline.table.table import Table

if TYPE_CHECKING:
    import polars as pl


COLUMNS = ("fitted", "residual", "standardised", "leverage", "cooks_distance")


@dataclass(frozen=True)
class _Information:
    model: Model  # with model-based errors
    root: Matrix  # of the information's inverse
    dispersion: float
    n_parameters: float

    def influence(self, batch: Batch) -> list[Vector]:
        """As R's `rstandard` (of the deviance residual), `hatvalues` and `cooks.distance`, for all a row's trials."""
        model, block, family = self.model, self.model.block(batch), self.model.family
        if family.several_scores:
            return [np.full(len(block), np.nan), *self._of_several_scores(block)]
        block = model.mean.jacobian(block, model.coef)
        loss, slope, curvature = block.derivatives(model.coef)
        if family.is_log_linear:
            deviance = family.deviance(block.y, family.mean(block.scores(model.coef)), model.outcome.shape)
        else:
            deviance = slope**2 if family.is_quadratic else 2 * (loss - entr(block.y) - entr(1 - block.y))
        weight = self._weight_of_one(block) * block.trials
        leverage, distance = self._of_one_score(block, weight, slope, curvature)
        squared = weight * np.maximum(deviance, 0) / (self.dispersion * (1 - leverage))
        return [np.where(1 - leverage > 1e-9, -np.sign(slope) * np.sqrt(squared), np.nan), leverage, distance]

    def negative_distances(self, block: Block) -> Vector:
        """Without one observation, or one trial."""
        model = self.model
        with np.errstate(all="ignore"):
            if model.family.kind.trials_role:
                found = self._of_one_trial(model.block(block.batch))
            else:
                found = self.influence(block.batch)[2]
        return np.where(np.isfinite(found), -found, np.inf)

    def _of_one_trial(self, block: Block) -> Vector:
        """A success or a failure, whichever the row has and is less expected. One trial cannot be overdispersed."""
        scores, derivatives = block.scores(self.model.coef), self.model.family.derivatives
        slope = np.maximum(*(np.abs(derivatives(scores, each(block.y), 0.0)[1]) for each in (np.floor, np.ceil)))
        curvature = block.derivatives(self.model.coef)[2]
        return self._of_one_score(block, self._weight_of_one(block), slope, curvature)[1] * self.dispersion

    def _weight_of_one(self, block: Block) -> Vector:
        return np.minimum(block.copies, 1) if self.model.weight_kind == "count" else block.copies

    def _of_one_score(self, block: Block, weight: Vector, slope: Vector, curvature: Vector) -> tuple[Vector, Vector]:
        """The leverages, from all of the scores' variance, and the distances, from the fixed terms' part of it.

        With many levels every row moves its own random effects, which says nothing of its hold on the coefficients.
        """
        model, root = self.model, self.root * self.dispersion**0.5
        variance = fixed = model.variances(block, root) / self.dispersion
        if isinstance(model, MixedModel):
            fixed = model.random.shared_variances(block, root, root.shape[1]) / self.dispersion
        leverage = weight * curvature * variance
        unexplained = np.where(1 - leverage > 1e-9, 1 - leverage, np.nan)
        return leverage, (weight * slope / unexplained) ** 2 * fixed / (self.dispersion * self.n_parameters)

    def _of_several_scores(self, block: Block) -> Matrix:
        """The leverages, each the trace of its row's block of the hat matrix, and the distances."""
        m, found = self.model.layout.n_scores, []
        for chunk, roots in score_roots(block, self.root):
            scores, weight = chunk.scores(self.model.coef), self._weight_of_one(chunk)
            variance = roots @ roots.swapaxes(1, 2)
            unexplained = np.eye(m) - pair_matrices(chunk.several.information(scores), weight, m) @ variance
            leverage = m - np.trace(unexplained, axis1=1, axis2=2)
            is_invertible = np.linalg.det(unexplained) > 1e-9
            unexplained[~is_invertible] = np.eye(m)
            slopes = weight[:, None] * chunk.several.slopes(scores, chunk.y)[1]
            gradient = np.linalg.solve(unexplained, slopes[:, :, None])
            distance = (gradient * (variance @ gradient)).sum(axis=(1, 2)) / self.n_parameters
            found.append([leverage, np.where(is_invertible, distance, np.nan)])
        return np.concatenate(found, axis=1)


def _information(seen: Observations) -> _Information | None:
    model = seen.model
    if any(isinstance(note, ExactFit) for note in model.findings.notes):  # its residuals are rounding errors
        return None
    if model.uncertainty is not None and model.findings.errors in ("robust", "cluster"):
        # Leverage rests on the information, which a sandwich hides.
        model = with_model_errors(model, seen.data.table, alpha=model.alpha).finished()
    findings, dispersion = model.findings, 1.0
    if findings.goodness.residual_sd is not None:
        unit = model.outcome.weight_scale if model.weight_kind == "precision" else 1.0
        dispersion = (findings.goodness.residual_sd / model.outcome.scale) ** 2 * unit
    elif model.family.estimates_dispersion or findings.errors == "scaled":
        dispersion = findings.goodness.dispersion or 0.0
    if model.uncertainty is None or dispersion == 0:
        return None
    root = model.uncertainty.root_by_slot * dispersion**-0.5
    n_parameters = root.shape[1] if model.design.random else findings.goodness.edf or len(model.uncertainty.slots)
    return _Information(model, root, dispersion, n_parameters)


def most_influential(seen: Observations, most: int) -> Picked | None:
    """The keys are minus the distances. A row that counts several observations has that of the furthest one."""
    if (information := _information(seen)) is None:
        return None
    picked = lowest_rows(seen.rows, information.negative_distances, most)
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
            parts = seen.rows.sum(partial(_residuals, model, information))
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
            figures[2:] = information.influence(block.batch)
    return [(block.batch.position_array(), np.where(np.isfinite(figures), figures, np.nan).T)]
