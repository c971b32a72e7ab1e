"""Cross-validation: each row is predicted by a fit that never saw it."""

from dataclasses import dataclass, replace

import numpy as np

from sureline.arrays import Vector
from sureline.assess.observations import Observations
from sureline.design.block import Block
from sureline.errors import SurelineError
from sureline.fitting.fit import fit
from sureline.fitting.resolve import Resolved
from sureline.model import Prediction
from sureline.policy import POLICY
from sureline.table.survey import thinned


@dataclass(frozen=True)
class Validation:
    folds: int
    block: Block  # the rows that could be predicted
    scores: Vector
    n_unpredicted: int  # their level, or their class, occurs in no other fold


def cross_validate(seen: Observations) -> Validation | None:
    """None where the table is too small to be split."""
    model, batch = seen.model, thinned(seen.sample.batch, POLICY.validation_rows)
    block = model.block(batch)
    folds = min(len(batch), 10 if len(batch) <= POLICY.ten_fold_rows else 5)
    # Shuffle, the same way each time, and deal each class round the folds.
    order = np.random.default_rng(0).permutation(len(batch))
    if model.family.takes_labels:
        order = order[np.argsort(block.y[order], kind="stable")]
    fold = np.argsort(order) % folds
    table, resolved = seen.data.table, Resolved(model.formula, model.roles)
    curved = {term.name for term in model.design.curved}
    linear = tuple(name for name in model.design.numbers if name not in curved) if curved else ()
    spec = replace(model.spec, inference="wald", linear=linear, weight_kind=model.weight_kind or "auto")
    scores = np.full(len(batch), np.nan)
    for k in range(folds):
        try:
            trained = fit(table.holding(batch.take(fold != k)), spec, resolved)
        except SurelineError:
            continue
        held_out = Prediction(trained, trained.block(batch.take(fold == k)))
        scores[fold == k] = held_out.scores * (trained.outcome.scale / model.outcome.scale)
    predicted = np.isfinite(scores)
    if predicted.sum() < max(3, len(batch) / 2):
        return None
    return Validation(folds, block.take(predicted), scores[predicted], int((~predicted).sum()))
