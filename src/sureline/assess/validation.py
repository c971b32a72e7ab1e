"""Cross-validation: each row is predicted by a fit that never saw it."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from sureline.arrays import AnyArray, Indices, Vector
from sureline.assess.observations import Observations
from sureline.assess.refitting import refitted, with_plain_errors
from sureline.assess.written_out import WrittenOut, counts_of, written_out
from sureline.design.block import Block
from sureline.design.picking import lowest_rows
from sureline.errors import SurelineError
from sureline.inference.clusters import Grouping
from sureline.model import Model, Prediction
from sureline.names import listed
from sureline.policy import POLICY
from sureline.table.batch import Batch
from sureline.table.labels import label_text

ROWS_PER_LEVEL = 20  # in an even sample, enough to fit and predict nearly every level


@dataclass(frozen=True)
class Validation:
    tried: Block  # the rows, with any counts written out
    fold: Indices
    scores: AnyArray  # not finite where there is no prediction
    n_unseen: int  # rows with a level that no other fold has
    failures: Counter[str]  # how many folds could not be fitted, for each cause
    n_failed: int  # their rows
    share: float  # of the table's observations that were tried

    @property
    def folds(self) -> int:
        return int(self.fold.max()) + 1

    @property
    def predicted(self) -> Indices:
        return np.flatnonzero(np.isfinite(self.scores.reshape(len(self.fold), -1)).all(axis=1))

    @property
    def is_usable(self) -> bool:
        return len(self.predicted) >= max(3, len(self.fold) / 2)


def cross_validate(seen: Observations) -> Validation:
    model = seen.model
    rows = written_out(model, _sample(seen), POLICY.validation_rows)
    batch, fold, share = rows.block.batch, _folds(seen, rows), _share_tried(seen, rows.block)
    scores = np.full_like(Prediction(model, rows.block).scores, np.nan)
    failures, n_unseen, n_failed = Counter[str](), 0, 0
    for k in range(fold.max() + 1):
        mine = fold == k
        try:
            trained = _trained(seen, batch.take(~mine), share)
        except SurelineError as error:
            failures[str(error)] += 1
            n_failed += int(mine.sum())
            continue
        held_out = trained.block(batch.take(mine))
        scores[mine] = Prediction(trained, held_out).scores * (trained.outcome.scale / model.outcome.scale)
        n_unseen += int((~held_out.is_known).sum())
    return Validation(rows.block, fold, scores, n_unseen, failures, n_failed, share)


def _sample(seen: Observations) -> Block:
    """Whole levels where many are absorbed: rows from throughout the table would each be alone in theirs."""
    absorbed, most = seen.model.design.absorbed, POLICY.validation_rows
    if absorbed is None or seen.data.n_rows <= most or absorbed.size * ROWS_PER_LEVEL <= most:
        return seen.sample
    return lowest_rows(seen.rows, partial(_scrambled_level, name=absorbed.columns[0]), most).block


def _scrambled_level(block: Block, name: str) -> Vector:
    return np.asarray(block.levels[name] * (5**0.5 - 1) / 2 % 1)


def _folds(seen: Observations, rows: WrittenOut) -> Indices:
    """Shuffled, the same way each time, and dealt round: whole clusters if there are any, or each class in turn."""
    block, rng = rows.block, np.random.default_rng(0)
    count = 10 if len(block) <= POLICY.ten_fold_rows else 5
    if "cluster" in block.batch.roles:
        grouping = Grouping.of(block.batch.roles["cluster"], seen.data.table.origin.labels)
        return np.asarray(rng.permutation(len(grouping.keys))[grouping.codes] % count)
    order = rows.order[rng.permutation(len(block))]
    if block.family.ratio == "odds":
        order = order[np.argsort(block.y[order], kind="stable")]
    return np.argsort(order) % count


def _share_tried(seen: Observations, tried: Block) -> float:
    counts = counts_of(seen.model, seen.sample)
    return float(len(tried) / (seen.data.n_rows * (1 if counts is None else counts.mean())))


def _trained(seen: Observations, batch: Batch, share: float) -> Model:
    model, alpha = seen.model, seen.model.spec.alpha
    # A tuned penalty is tuned again within the fold. A given one is set against a sum over rows, so a sample of them
    # gets its share.
    refit = refitted if model.findings.path else with_plain_errors
    trained = refit(model, seen.data.table.holding(batch), alpha=alpha if alpha == "auto" else alpha * share)
    if model.family.several_scores and trained.outcome.classes != model.outcome.classes:
        lost = (repr(label_text(each)) for each in model.outcome.classes or () if not trained.outcome.knows(each))
        raise SurelineError(f"The other folds have no row of the class {listed(lost)}.")
    return trained
