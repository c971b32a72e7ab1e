"""Cross-validation: each row is predicted by a fit that never saw it.

A row that counts several observations is first expanded, so that a weighted table, k of n and their rows check alike.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Vector
from sureline.assess.scores import Observations, class_shares
from sureline.design.block import Block, lowest_rows
from sureline.errors import SurelineError
from sureline.fitting.draft import Draft
from sureline.fitting.fit import drafted
from sureline.fitting.resolve import Resolved
from sureline.formula.tree import column
from sureline.inference.clusters import Clusters
from sureline.language import _
from sureline.model import Model, PathModel, Prediction
from sureline.model.mixed import averaged
from sureline.names import listed
from sureline.policy import POLICY
from sureline.table.batch import CLUSTER_ROLES
from sureline.table.labels import label_text
from sureline.table.sampling import deal_folds, scrambled, shuffled
from sureline.table.table import Column, Table

SORTING_COLUMNS = 20  # rows alike in so many are seldom told apart by another
RARE = 0.1  # of an equal share of the rows; a class that would get less of a sample is given this much
FEWEST_GROUPS = 5
ROWS_PER_LEVEL = 20  # in an even sample, enough to fit and predict nearly every level


@dataclass(frozen=True)
class ExpandedRows:
    block: Block  # in the table's order; a row of k of n has become trials of 1 or 0
    order: Indices  # of its rows by their values, which is the same however the table was written
    share: float  # of the table's observations
    is_reweighted: bool  # a rare class has more than its share of the rows, and weights make up for that


def counts_of(model: Model, block: Block) -> Vector | None:
    """How many observations each row stands for, if that is not always one."""
    if _weights_count(model, block):
        return block.weight
    return block.trials if model.family.kind.trials_role else None


def _weights_count(model: Model, block: Block) -> bool:
    """A fraction of a row cannot be expanded, so such weights stay weights."""
    return model.weight_kind == "count" and "weight" in block.batch.roles and not (block.copies % 1).any()


def expand_counts(model: Model, block: Block, multiples: Vector, most: int) -> ExpandedRows:
    """Past `most` observations, an even sample of them. Each row stands for `multiples` of the table's."""
    counts = counts_of(model, block)
    shares = class_shares(block) * (1 if counts is None else counts[:, None])
    rows, classes = np.nonzero(shares)
    counts, y = shares[rows, classes], classes.astype(np.float64) if model.family.kind.trials_role else block.y[rows]
    numbers = [block.values(column(name)) for name in list(block.design.numbers)[:SORTING_COLUMNS]]
    keys = [each[rows] for each in (*numbers, *block.levels.values())]
    by_value, in_table = np.lexsort([*keys[::-1], y]), counts * multiples[rows]
    totals, least = np.bincount(classes, in_table), max(RARE * most / shares.shape[1], 1)
    quotas = totals * (most / totals.sum())
    is_rare = (quotas > 0) & (quotas < least)
    is_rare[0] &= not model.family.is_log_linear  # counts of zero are not missed
    is_reweighted = bool(totals.sum() > most and is_rare.any())
    strata = [(by_value, most)]
    if is_reweighted:
        quotas = np.maximum((1 - RARE) * quotas, least)
        strata = [(by_value[classes[by_value] == k], quotas[k]) for k in np.flatnonzero(totals)]
    picks, weight = [], np.ones(len(rows))
    for own, quota in strata:
        ends, taken = np.cumsum(in_table[own]), min(quota, counts[own].sum())
        if is_reweighted:  # by whole numbers, since they may be trials
            weight[own] = stride = np.ceil(ends[-1] / taken - 1e-6)
            taken = ends[-1] / stride
        taken = max(round(taken), 1)
        picks.append(own[np.searchsorted(ends, (np.arange(taken) + 0.5 - 1e-6) * (ends[-1] / taken))])
    chosen = np.concatenate(picks)
    in_table_order = np.argsort(chosen, kind="stable")
    chosen = chosen[in_table_order]
    batch = block.batch.take(rows[chosen])
    roles = dict(batch.roles)
    if role := model.family.kind.trials_role:
        roles |= {"target": y[chosen], role: np.ones(len(chosen))}
    if _weights_count(model, block):
        roles["weight"] = np.ones(len(chosen))
    if is_reweighted:
        roles["weight"] = weight[chosen] * np.asarray(roles.get("weight", 1))
    written = model.block(replace(batch, roles=roles))
    return ExpandedRows(written, np.argsort(in_table_order), float(len(chosen) / totals.sum()), is_reweighted)


def refitted(model: Model, table: Table, **changes: Any) -> Draft:
    """With the same family and terms, but for these `changes` to its spec."""
    curved = {name for term in model.design.curved for name in term.columns}
    is_curve = model.spec.learner == "curve" and curved
    settled: dict[str, Any] = {
        "family": model.family.model,
        "linear": tuple(name for name in model.design.numbers if name not in curved) if is_curve else (),
        "weight_kind": model.weight_kind or "auto",
    }
    roles = {role: model.roles[role] for role in table.roles}
    return drafted(table, replace(model.spec, **settled | changes), Resolved(model.formula, roles))[0]


def with_model_errors(model: Model, table: Table, **changes: Any) -> Draft:
    """Refit with Wald's model-based errors, the cheapest, whose covariance is the inverse of the information."""
    table = table.with_roles(table.roles.keys() - {*CLUSTER_ROLES})
    if model.weight_kind == "sampling":  # precisions give the same estimate, and do not insist on robust errors
        changes["weight_kind"] = "precision"
    return refitted(model, table, inference="wald", errors="model", cluster=None, **changes)


@dataclass(frozen=True)
class Validation:
    tried: Block  # the rows, with any counts expanded
    fold: Indices
    scores: AnyArray  # not finite where there is no prediction
    n_unseen: int  # rows with a level that no other fold has
    failures: Counter[str]  # how many folds could not be fitted, for each cause
    n_failed: int  # their rows
    share: float  # of the table's observations that were tried
    is_reweighted: bool  # see `ExpandedRows`
    held_whole: str | None = None  # the clusters or the grouping, none of whose levels is in two folds
    within: str | None = None  # a category whose levels lie within the clusters, which could then not be held out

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
    rows = expand_counts(model, *_sample(seen), POLICY.validation_rows)
    name, groups = _groups(seen, rows.block)
    within = None if groups is None else _within_clusters(rows.block, groups)
    batch, fold = rows.block.batch, _folds(rows, None if within else groups)
    scores = np.full_like(Prediction(model, rows.block).scores, np.nan)
    failures, n_unseen, n_failed = Counter[str](), 0, 0
    for k in range(fold.max() + 1):
        is_held_out = fold == k
        try:
            trained = _fit_to_other_folds(seen, rows, ~is_held_out)
        except SurelineError as error:
            failures[str(error)] += 1
            n_failed += int(is_held_out.sum())
            continue
        held_out = trained.block(batch.take(is_held_out))
        scores[is_held_out] = _predicted(trained, held_out) * (trained.outcome.scale / model.outcome.scale)
        n_unseen += int((~held_out.is_known).sum())
    counts, name = (n_unseen, failures, n_failed), None if within else name
    return Validation(rows.block, fold, scores, *counts, rows.share, rows.is_reweighted, name, within)


def _groups(seen: Observations, block: Block) -> tuple[str | None, Indices | None]:
    """What to hold out whole, and each row's. Of nested groupings, it is the outermost with enough levels."""
    if (clusters := block.batch.roles.get("cluster")) is not None:
        return seen.model.roles["cluster"].name, Clusters.of(clusters, seen.data.table.origin.labels).codes
    if not (random := block.design.random):
        return None, None
    grouping = next((each for each in random if each.eliminated and each.n_levels >= FEWEST_GROUPS), random[-1])
    return grouping.name, np.unique(block.groups[grouping], return_inverse=True)[1]


def _predicted(model: Model, block: Block) -> AnyArray:
    """The scores. That of a new level is averaged over the effects that it might have."""
    scores = Prediction(model, block).scores
    return averaged(model.family.link, scores, model.unseen_variances(block))[0] if model.design.random else scores


def _sample(seen: Observations) -> tuple[Block, Vector]:
    """Whole levels where there are many: rows from throughout the table would each be alone in theirs."""
    design, most = seen.model.design, POLICY.validation_rows
    n_levels = design.random[-1].n_levels if design.random else design.absorbed.size if design.absorbed else 0
    if seen.data.n_rows <= most or n_levels * ROWS_PER_LEVEL <= most:
        return seen.sample, seen.multiples(seen.sample)
    block = lowest_rows(seen.rows, _scrambled_level, most).block
    return block, np.full(len(block), seen.data.n_rows / len(block))


def _scrambled_level(block: Block) -> Vector:
    design = block.design
    return scrambled(block.cells(design.absorbed) if design.absorbed else block.groups[design.random[-1]])


def _within_clusters(block: Block, clusters: Indices) -> str | None:
    """A category, most of whose rows have a level that no other cluster has."""
    for name, levels in block.levels.items():
        n_clusters = np.bincount(np.unique(np.c_[levels, clusters], axis=0)[:, 0])
        if name not in block.design.only_groups and np.mean(n_clusters[levels] == 1) > 0.5:
            return name
    return None


def _folds(rows: ExpandedRows, groups: Indices | None) -> Indices:
    """Shuffled, the same way each time, and dealt round: whole clusters if there are any, or each class in turn."""
    block = rows.block
    count = 10 if len(block) <= POLICY.ten_fold_rows else 5
    if groups is not None:
        return deal_folds(shuffled(np.arange(groups.max() + 1)), count)[groups]
    return deal_folds(shuffled(rows.order), count, block.y if block.family.kind.predicts_probability else None)


def _fit_to_other_folds(seen: Observations, rows: ExpandedRows, kept: Mask) -> Model:
    model, alpha, table = seen.model, seen.model.spec.alpha, seen.data.table.holding(rows.block.batch.take(kept))
    if rows.is_reweighted and "weight" not in table.roles:
        table = replace(table, roles={**table.roles, "weight": Column("weight")})
        model = replace(model, roles={**model.roles, "weight": column("weight")}, weight_kind="count")
    # A tuned penalty is tuned again within the fold. A given one is set against a sum over rows, so a sample of them
    # gets its share, unless its weights count the whole table.
    share = 1 if rows.is_reweighted and model.weight_kind not in ("sampling", "precision") else rows.share
    refit = refitted if isinstance(model, PathModel) else with_model_errors
    trained = refit(model, table, alpha=alpha if alpha == "auto" else alpha * share).model  # it need only predict
    if model.family.several_scores and trained.outcome.classes != model.outcome.classes:
        lost = (repr(label_text(each)) for each in model.outcome.classes or () if not trained.outcome.knows(each))
        raise SurelineError(_("The other folds have no row of the class {labels}.", labels=listed(lost)))
    return trained
