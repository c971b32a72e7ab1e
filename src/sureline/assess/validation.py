"""Cross-validation: each row is predicted by a fit that never saw it."""

from dataclasses import dataclass, replace

import numpy as np

from sureline.arrays import Vector
from sureline.assess.observations import Observations, observed_values
from sureline.design.block import Block
from sureline.errors import SurelineError
from sureline.fitting.fit import fit
from sureline.table.survey import thinned

MOST_ROWS = 10_000


@dataclass(frozen=True)
class Validation:
    folds: int
    block: Block  # the rows that could be predicted
    scores: Vector
    n_unpredicted: int  # their level, or their class, occurs in no other fold


def cross_validate(seen: Observations) -> Validation | None:
    """None where the table is too small to be split."""
    model, batch = seen.model, thinned(seen.sample.batch, MOST_ROWS)
    block = model.block(batch)
    folds = min(len(batch), 10 if len(batch) <= 2000 else 5)
    # Shuffle, the same way each time, and deal each class round the folds.
    order = np.random.default_rng(0).permutation(len(batch))
    if model.is_classifier:
        order = order[np.argsort(observed_values(block)[order], kind="stable")]
    fold = np.argsort(order) % folds
    table = replace(seen.data.table, origin=replace(seen.data.table.origin, implicit=False))
    linear = tuple(f.name for f in model.design.numbers if f.basis is None)
    settings = replace(model.settings, inference="wald", linear=linear if model.design.curves else ())
    scores = np.full(len(batch), np.nan)
    for k in range(folds):
        try:
            trained = fit(table.holding(batch.take(fold != k)), settings)
        except SurelineError:
            continue
        kept = {column.name for column in trained.design.columns}
        held_out = table.holding(batch.take(fold == k)).without({c.name for c in table.features} - kept)
        assert held_out.whole is not None
        scores[fold == k] = trained.scores(trained.block(held_out.whole))
    predicted = np.isfinite(scores)
    if predicted.sum() < max(3, len(batch) / 2):
        return None
    return Validation(folds, block.take(predicted), scores[predicted], int((~predicted).sum()))
