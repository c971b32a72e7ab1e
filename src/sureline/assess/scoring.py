"""The scores that suit a model's outcome, beside those of the model with no features."""

from functools import partial
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Vector
from sureline.assess.scores import Confusion, ErrorSums, Ranking
from sureline.design.block import Block
from sureline.families.links import BinaryLink
from sureline.model import Model
from sureline.table.rows import Rows

Sums = ErrorSums | Ranking | Confusion


def score_sums(model: Model, block: Block, scores: AnyArray, threshold: float = 0.5) -> Sums:
    family = model.family
    if family.several_scores:
        labels, loss = tuple(model.outcome.class_texts), block.several.slopes(scores, block.y)[0]
        return Confusion.of(labels, family.kind.is_ordered, block.y, family.likeliest(scores), loss, block.weight)
    if isinstance(family.link, BinaryLink):
        return Ranking.of(family.link.log_odds(scores), block.y, block.weight, threshold)
    return _errors(model, block, model.response(scores))


def with_baseline(model: Model, rows: Rows[Block], sums: Sums) -> dict[str, Any]:
    """`sums` are those of `rows`. The model with no features is fitted to the same rows, so no constant does better."""
    scores = sums.to_dict()
    if isinstance(sums, ErrorSums):
        rate = sums.mean * sums.weight / rows.reduce(_total_exposure, np.add)
        baseline = rows.reduce(partial(_constant_errors, model, rate=rate), ErrorSums.__add__).to_dict()
    else:
        baseline = sums.without_features().to_dict()
    if "mean_deviance" in scores:
        own, most = scores["mean_deviance"], baseline["mean_deviance"]
        scores["deviance_explained"] = 1 - own / most if most and own is not None else None
        baseline["deviance_explained"] = 0.0 if most else None
    if not model.has_mean:
        scores["log_loss"] = baseline["log_loss"] = scores["threshold"] = baseline["threshold"] = None
    return scores | {"no_features": baseline}


def _errors(model: Model, block: Block, predicted: Vector) -> ErrorSums:
    observed, family = model.observed(block), model.family
    with np.errstate(all="ignore"):
        has_deviance = family.is_log_linear and model.inverse is None
        deviance = family.deviance(observed, predicted, model.outcome.shape) if has_deviance else None
        return ErrorSums.of(predicted, observed, block.weight, deviance)


def _exposure(block: Block) -> Vector:
    """A rate's offset is no feature, so the model without features keeps it."""
    return np.exp(block.offset) if block.offset is not None and block.family.is_log_linear else np.ones(len(block))


def _total_exposure(block: Block) -> float:
    return float(block.weight @ _exposure(block))


def _constant_errors(model: Model, block: Block, rate: float) -> ErrorSums:
    return _errors(model, block, rate * _exposure(block))
