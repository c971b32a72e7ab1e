"""Cross-validation: each row is predicted by a fit that never saw it."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Vector
from sureline.assess.observations import Observations
from sureline.assess.refitting import refitted, with_plain_errors
from sureline.assess.sampling import scrambled
from sureline.assess.written_out import WrittenOut, written_out
from sureline.design.block import Block
from sureline.design.picking import lowest_rows
from sureline.errors import SurelineError
from sureline.formula.tree import column
from sureline.inference.clusters import Grouping
from sureline.model import Model, Prediction
from sureline.names import listed
from sureline.policy import POLICY
from sureline.table.labels import label_text
from sureline.table.table import Column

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
    is_reweighted: bool  # see `WrittenOut`

    @property
    def folds(self) -> int:
        return int(self.fold.max()) + 1

    @property
    def predicted(self) -> Indices:
        return np.flatnonzero(np.isfinite(self.scores.reshape(len(self.fold), -1)).all(axis=1))

    @property
    def is_usable(self) -> bool:
        """The fold that holds all of one class fails, and the rest would then seem to be predicted perfectly."""
        has_one_class = self.tried.family.kind.predicts_probability and len(np.unique(self.tried.y[self.predicted])) < 2
        return len(self.predicted) >= max(3, len(self.fold) / 2) and not has_one_class


def cross_validate(seen: Observations) -> Validation:
    model = seen.model
    rows = written_out(model, *_sample(seen), POLICY.validation_rows)
    batch, fold = rows.block.batch, _folds(seen, rows)
    scores = np.full_like(Prediction(model, rows.block).scores, np.nan)
    failures, n_unseen, n_failed = Counter[str](), 0, 0
    for k in range(fold.max() + 1):
        mine = fold == k
        try:
            trained = _trained(seen, rows, ~mine)
        except SurelineError as error:
            failures[str(error)] += 1
            n_failed += int(mine.sum())
            continue
        held_out = trained.block(batch.take(mine))
        scores[mine] = Prediction(trained, held_out).scores * (trained.outcome.scale / model.outcome.scale)
        n_unseen += int((~held_out.is_known).sum())
    return Validation(rows.block, fold, scores, n_unseen, failures, n_failed, rows.share, rows.is_reweighted)


def _sample(seen: Observations) -> tuple[Block, Vector]:
    """Whole levels where many are absorbed: rows from throughout the table would each be alone in theirs."""
    absorbed, most = seen.model.design.absorbed, POLICY.validation_rows
    if absorbed is None or seen.data.n_rows <= most or absorbed.size * ROWS_PER_LEVEL <= most:
        return seen.sample, seen.multiples(seen.sample)
    block = lowest_rows(seen.rows, partial(_scrambled_level, name=absorbed.columns[0]), most).block
    return block, np.full(len(block), seen.data.n_rows / len(block))


def _scrambled_level(block: Block, name: str) -> Vector:
    return scrambled(block.levels[name])


def _folds(seen: Observations, rows: WrittenOut) -> Indices:
    """Shuffled, the same way each time, and dealt round: whole clusters if there are any, or each class in turn."""
    block, rng = rows.block, np.random.default_rng(0)
    count = 10 if len(block) <= POLICY.ten_fold_rows else 5
    if "cluster" in block.batch.roles:
        grouping = Grouping.of(block.batch.roles["cluster"], seen.data.table.origin.labels)
        return np.asarray(rng.permutation(len(grouping.keys))[grouping.codes] % count)
    order = rows.order[rng.permutation(len(block))]
    if block.family.kind.predicts_probability:
        order = order[np.argsort(block.y[order], kind="stable")]
    return np.argsort(order) % count


def _trained(seen: Observations, rows: WrittenOut, kept: Mask) -> Model:
    model, alpha, table = seen.model, seen.model.spec.alpha, seen.data.table.holding(rows.block.batch.take(kept))
    if rows.is_reweighted and "weight" not in table.roles:
        table = replace(table, roles={**table.roles, "weight": Column("weight")})
        model = replace(model, roles={**model.roles, "weight": column("weight")}, weight_kind="count")
    # A tuned penalty is tuned again within the fold. A given one is set against a sum over rows, so a sample of them
    # gets its share, unless its weights count the whole table.
    share = 1 if rows.is_reweighted and model.weight_kind not in ("sampling", "precision") else rows.share
    refit = refitted if model.findings.path else with_plain_errors
    trained = refit(model, table, alpha=alpha if alpha == "auto" else alpha * share)
    if model.family.several_scores and trained.outcome.classes != model.outcome.classes:
        lost = (repr(label_text(each)) for each in model.outcome.classes or () if not trained.outcome.knows(each))
        raise SurelineError(f"The other folds have no row of the class {listed(lost)}.")
    return trained
