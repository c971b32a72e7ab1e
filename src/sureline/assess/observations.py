"""Labelled rows seen through a fitted model: to score it on, or to draw it over."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sureline.arrays import Vector
from sureline.assess.scores import Errors, Ranking
from sureline.design.block import Block
from sureline.design.picking import Picked, lowest_rows
from sureline.errors import SurelineError
from sureline.model import Model
from sureline.names import listed
from sureline.table.batch import Batch, Category
from sureline.table.labels import label_text
from sureline.table.rows import Rows
from sureline.table.survey import Dataset, survey
from sureline.table.table import Table
from sureline.table.threads import single_threaded_blas


@dataclass(frozen=True)
class Observations:
    model: Model
    data: Dataset
    rows: Rows[Block]  # complete, and with levels that the model knows
    sample: Block

    @classmethod
    def of(cls, model: Model, table: Table) -> "Observations":
        known = {column.name for column in model.design.columns}
        table = table.without({column.name for column in table.features} - known)
        data = survey(table, drop_missing=True, count_classes=model.is_classifier, keep_columns=True)
        if model.is_classifier:
            _check_classes(model, data)
        elif isinstance(data.sample.target, Category):
            raise SurelineError(f"The model predicts a number, but {model.outcome.name!r} holds labels. Convert it.")
        return cls(model, data, data.table.rows.map(partial(_known_rows, model)), _known_rows(model, data.sample))

    def at(self, positions: tuple[int, ...]) -> Block:
        return lowest_rows(self.rows, partial(_is_elsewhere, positions=positions), max(len(positions), 1)).block

    def most_influential(self, most: int) -> Picked:
        """By Cook's distance, whose negative is the key."""
        return lowest_rows(self.rows, partial(_minus_cooks_distance, self.model), most)

    def scores(self) -> dict[str, Any]:
        with single_threaded_blas():
            n_rows, sums = self.rows.reduce(partial(_count_and_score, self.model), _add_pairs)
        if n_rows == 0:
            raise SurelineError("Every row has a level that the model has not seen. Check the file and its labels.")
        found: dict[str, Any] = sums.to_dict()
        if self.model.settings.family == "perceptron":
            found["log_loss"] = None
        counts = {"n_rows": n_rows, "n_dropped": self.data.n_dropped, "n_unseen": self.data.n_rows - n_rows}
        return counts | found


def observed_values(block: Block) -> Vector:
    """The target in the user's units, or 0 and 1."""
    return block.target.astype(np.float64)


def score_sums(block: Block, scores: Vector) -> Errors | Ranking:
    if block.outcome.classes:
        return Ranking.of(scores, block.target, block.weight)
    return Errors.of(scores, observed_values(block), block.weight)


def _count_and_score(model: Model, block: Block) -> tuple[int, Any]:
    return len(block), score_sums(block, model.scores(block))


def _add_pairs(a: tuple[int, Any], b: tuple[int, Any]) -> tuple[int, Any]:
    return a[0] + b[0], a[1] + b[1]


def _known_rows(model: Model, batch: Batch) -> Block:
    block = model.block(batch)
    known = block.has_known_levels
    return block if known.all() else block.take(known)


def _check_classes(model: Model, data: Dataset) -> None:
    outcome, counts = model.outcome, data.classes.counts
    strangers = listed(repr(label_text(label)) for label in counts or () if not outcome.knows(label))
    if strangers or (counts is None and not outcome.against_rest):
        strangers = strangers or "many values"
        known = listed(repr(label_text(label)) for label in outcome.classes or ())
        raise SurelineError(
            f"{outcome.name!r} has {strangers}, but the model's classes are {known}. Correct those rows."
        )


def _is_elsewhere(block: Block, positions: tuple[int, ...]) -> Vector:
    return np.where(np.isin(block.batch.position_array(), positions), 0, np.inf)


def _minus_cooks_distance(model: Model, block: Block) -> Vector:
    assert model.uncertainty is not None
    mean = model.response(model.scores(block))
    spread = block.squared_lengths(model.uncertainty.root_by_slot) * model.outcome.scale**2
    with np.errstate(all="ignore"):
        # With the noise's variance v, a row weighs v in the information for two classes, and 1 / v otherwise.
        noise = np.float64(model.findings.residual_sd or 0) ** 2
        leverage = block.weight * spread * (mean * (1 - mean) if model.is_classifier else 1 / noise)
        pull = block.weight * (observed_values(block) - mean) / (1 if model.is_classifier else noise)
        distance = pull**2 * spread / (len(model.uncertainty.slots) * (1 - leverage) ** 2)
    return np.where(np.isfinite(distance) & (leverage < 1 - 1e-9), -distance, np.inf)
