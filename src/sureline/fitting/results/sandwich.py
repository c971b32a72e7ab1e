"""A fit's robust or clustered covariance, its small-sample correction, and the notes on what it cannot test."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import total_quadratic
from sureline.design.terms import Term
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.fitting.results.statistics import Statistics
from sureline.inference.clusters import Clusters, ClusterSums, ClusterTotals
from sureline.inference.sandwich.correction import TINY, Correction
from sureline.inference.sandwich.leverage import (
    LEAST_LEVERAGE,
    Heavy,
    Spread,
    WorkingModel,
    cluster_leverages,
    heavy_clusters,
    heavy_rows,
    levels_of_clusters,
    levels_of_rows,
)
from sureline.inference.sandwich.meat import (
    Meat,
    absorbed_meat,
    cluster_meat,
    cluster_scores,
    level_variances,
    plain_meat,
    robust_meat,
    semidefinite_root,
)
from sureline.inference.sandwich.satterthwaite import Shown, correction_from, reduced_bias
from sureline.inference.uncertainty import Coefficient, CrossedLevels, Uncertainty
from sureline.language import _
from sureline.linalg.factor import Factor
from sureline.model.whole_terms import whole_terms
from sureline.notes import Note
from sureline.notes.groups import FewBehind, LevelsAreClusters, NoClusterTest, TwoClusters
from sureline.solvers.factor import INFLATION_LIMIT
from sureline.solvers.likelihood import curvatures
from sureline.table.batch import CLUSTER_ROLES, Role
from sureline.table.rows import Rows, add_each

MANY_ABSORBED = 50
# Up to both, eliminated levels are written out for the correction, which costs the cube of the coefficients.
MOST_WRITTEN_OUT, MOST_CELLS_WRITTEN_OUT = 300, 2_000_000
FEW_DF = 4  # below which Student's t is over 40% wider than the normal distribution


def model_uncertainty(statistics: Statistics, dispersion: float, df: float | None) -> Uncertainty:
    """A sandwich whose meat is the identity, so it needs no pass."""
    sandwich, factor = _Sandwich(statistics, dispersion), statistics.estimate.solution.factor
    if not sandwich.n_crossed:
        root = factor.inverse if df is None else factor.inverse * math.sqrt(dispersion)
        return Uncertainty(factor.free, root, factor.n_slots, df)
    meat = absorbed_meat(dispersion * np.eye(sandwich.loadings.shape[1]), factor, dispersion)
    return sandwich.uncertainty(meat, df, [], dispersion)


def robust_uncertainty(statistics: Statistics, dispersion: float, df: float | None) -> Uncertainty:
    sandwich, problem, fit = (
        _Sandwich(statistics, dispersion),
        statistics.estimate.problem,
        statistics.estimate.solution,
    )
    model, weights_count = sandwich.working_model, problem.weight_kind == "count"
    meat_of = partial(robust_meat, problem.rows, fit, sandwich.loadings, weights_count, dispersion)
    meat, leverage = (plain_meat(problem.rows, fit, weights_count), 1.0) if problem.family.several_scores else meat_of()
    meat = unbiased = sandwich.with_prior(meat)
    if leverage <= LEAST_LEVERAGE and model.spread is None:
        return sandwich.uncertainty(meat, df, [])
    heavy, levels = heavy_rows(problem.rows, model, weights_count), None
    if problem.family.several_scores:
        unbiased = Meat(reduced_bias(heavy, meat.shared))
    elif model.spread is not None and not sandwich.is_separated:
        # HC3 errs on the high side. With the few df of uneven spreads as well, it would hardly ever reject.
        unbiased = sandwich.with_prior(meat_of(power=1)[0])
    if sandwich.has_levels_apart:
        levels = levels_of_rows(problem.rows, model, weights_count)
        levels[1] = unbiased.of_levels / np.maximum(meat.of_levels, TINY)
    return sandwich.uncertainty(meat, df, [sandwich.correction(heavy, meat.shared, unbiased.shared, levels)])


def clustered_uncertainty(statistics: Statistics, dispersion: float) -> Uncertainty:
    sandwich, problem, fit = (
        _Sandwich(statistics, dispersion),
        statistics.estimate.problem,
        statistics.estimate.solution,
    )
    rows, n, n_lone = problem.rows, problem.n, 0
    if (lone := statistics.singletons) is not None:  # as in fixest, they count towards neither rows nor clusters
        rows, n_lone = rows.map(lone.other_rows), lone.n_rows
    roles = [role for role in CLUSTER_ROLES if role in problem.roles]
    ways = [_Clustering.of(sandwich, rows, (role,)) for role in roles]
    times = 1.0  # for least squares (n - 1) / (n - k), as in Stata
    if problem.family.is_quadratic:
        times = (n - n_lone - 1) / (statistics.df + _nested_levels(statistics, [way.scores for way in ways]))
    lacking: list[Matrix | float] = [0.0]  # what each way's own meat leaves out
    if len(ways) == 1 and sandwich.has_levels_apart and not problem.design.absorbed:
        meat = cluster_meat(ways[0].scores, fit.factor, sandwich.loadings, times * ways[0].usual)
        meats = [meat.shared]
    else:
        meats = [way.meat(sandwich.loadings, times) for way in ways]
        meat = Meat(meats[0])
        if len(ways) == 2:  # Cameron, Gelbach and Miller (2011): rows that share both would count twice
            both = _Clustering.of(sandwich, rows, tuple(roles)).meat(sandwich.loadings, times)
            meat, lacking = (
                Meat(_semidefinite(meats[0] + meats[1] - both)),
                [_semidefinite(each - both) for each in meats[::-1]],
            )
        if sandwich.has_levels_apart:
            meat = absorbed_meat(meat.rest, fit.factor, statistics.dispersion or 1.0)
    whole = sandwich.with_prior(meat)
    # A difference can be small by chance, so no test takes less variance than either way has alone.
    biased = [own + other + (whole.shared - meat.shared) for own, other in zip(meats, lacking, strict=True)]
    found = [
        _cluster_correction(sandwich, rows, way, whole.shared, each, times)
        for way, each in zip(ways, biased, strict=True)
    ]
    return sandwich.uncertainty(whole, min(way.count for way in ways) - 1.0, found)


def _semidefinite(meat: Matrix) -> Matrix:
    return (root := semidefinite_root(meat)) @ root.T


@dataclass(frozen=True)
class _Sandwich:
    """What robust and clustered errors share."""

    statistics: Statistics
    dispersion: float

    @cached_property
    def working_model(self) -> WorkingModel:
        """A sampling weight multiplies its row's variance, and extra spread grows with a count's size."""
        problem, fit = self.statistics.estimate.problem, self.statistics.estimate.solution
        spread: Spread | None = None
        if problem.weight_kind == "sampling":
            spread = operator.attrgetter("copies")
        elif self.statistics.is_overdispersed:
            spread = partial(sizes, fit.coef, problem.weight_kind == "count")
        if self.is_written_out or not fit.factor.pivots:
            is_observed = problem.family.several_scores and self.statistics.estimate.method in ("mle", "ridge")
            return WorkingModel(fit.coef, np.asarray(fit.factor.root), spread, expected=not is_observed)
        return WorkingModel(fit.coef, self.loadings, spread, level_variances(fit.factor))

    @cached_property
    def is_written_out(self) -> bool:
        """Whether the fit is small enough to treat its eliminated levels as ordinary coefficients."""
        size, n_rows = len(self._factor.free), self.statistics.estimate.problem.data.n_rows
        return size <= MOST_WRITTEN_OUT and size * n_rows <= MOST_CELLS_WRITTEN_OUT

    @cached_property
    def has_levels_apart(self) -> bool:
        """Whether the meat's coordinates are the other terms' alone, and each eliminated level has its own error."""
        problem = self.statistics.estimate.problem
        is_the_models = problem.design.absorbed is not None and "cluster" in problem.roles
        return bool(self._factor.pivots) and (is_the_models or not self.is_written_out)

    @cached_property
    def loadings(self) -> Matrix:
        """The columns of the information's root that are the meat's coordinates."""
        factor, rest = self._factor, self._factor.rest
        if not self.has_levels_apart:
            return np.asarray(factor.root)
        return factor.profiled(rest.unwhiten(np.eye(width := len(rest.free), width - self.n_crossed, -self.n_crossed)))

    @cached_property
    def n_crossed(self) -> int:
        """Many absorbed levels are left out of the coordinates, of which they are the first. See `CrossedLevels`."""
        design = self.statistics.estimate.problem.design
        count = int(np.cumprod(design.is_absorbed[self._factor.rest.free]).sum()) if design.absorbed else 0
        return count if count > MANY_ABSORBED and not self.is_written_out else 0

    @property
    def _factor(self) -> Factor:
        return self.statistics.estimate.solution.factor

    @property
    def is_separated(self) -> bool:
        return self.statistics.estimate.separation not in (None, "none")

    def with_prior(self, meat: Meat) -> Meat:
        """A penalty's share of the information allows for its bias, as in the model's own covariance."""
        estimate = self.statistics.estimate
        fit, loadings = estimate.solution, self.loadings
        if estimate.bias is not None:
            meat = meat.plus(self.dispersion * loadings.T @ (estimate.bias @ loadings))
        elif estimate.edf < len(fit.factor.free) - 1e-6:
            information = total_quadratic(estimate.problem.rows, fit.coef, expected=True).hessian
            meat = meat.plus(self.dispersion * (np.eye(loadings.shape[1]) - loadings.T @ (information @ loadings)))
        # Separated rows have next to no residuals, which a sandwich would take for certainty.
        return meat.at_least_the_models(fit.factor) if self.is_separated else meat

    def correction(self, heavy: Heavy, plain: Matrix, unbiased: Matrix, levels: Matrix | None) -> Correction | None:
        """None where it is negligible. `levels` has the variance, bias, noise and unseen share of each."""
        estimate = self.statistics.estimate
        if levels is not None:
            is_own = level_variances(estimate.solution.factor) > 0
            levels = is_own * levels[0] / heavy.other_spread * np.vstack([is_own, levels[1:]])
        has_thin_levels = levels is not None and (levels[2:] > LEAST_LEVERAGE * levels[0]).any()
        if len(plain) == 0 or not (heavy.units or has_thin_levels):
            return None
        is_clustered = "cluster" in estimate.problem.roles
        found = correction_from(heavy.within(len(plain)), self.loadings, plain, unbiased, self._shown, is_clustered)
        return replace(found, levels=levels, shown_unit=estimate.problem.outcome.scale)

    @cached_property
    def _shown(self) -> Shown:
        estimate = self.statistics.estimate
        design = estimate.problem.design
        copies, slots = np.divmod(estimate.shown, design.n_slots)
        named = [Coefficient(design.name_of(slot), 0.0, label=k) for k, slot in np.c_[copies, slots].tolist()]
        is_apart = (slots >= design.n_narrow) & self.has_levels_apart
        tests: list[tuple[list[int], list[int]]] = [([k], []) for k in np.flatnonzero(~is_apart).tolist()]
        for group in whole_terms(estimate.problem.formula, design, named):
            if not is_apart[group.rows[0]] and (len(group.rows) > 1 or group.relatives):
                tests.append((group.rows, group.relatives))
        # These depend on the reference level, and are not there at all if the same model absorbs their category.
        is_arbitrary = np.arange(design.n_slots) == 0
        for term in design.coded:
            is_arbitrary[design.span(term)] = not term.numbers and term.size > 2
        return Shown(estimate.shown, estimate.report, tests, is_arbitrary[slots])

    def uncertainty(
        self, meat: Meat, df: float | None, corrections: Sequence[Correction | None], dispersion: float = 0.0
    ) -> Uncertainty:
        """The `dispersion` is that of levels that are left out, if it is not Pearson's."""
        factor, crossing = self._factor, None
        if self.n_crossed:
            crossing = CrossedLevels.of(
                factor.gram, factor.rest.free[: self.n_crossed], dispersion or self.statistics.dispersion or 1.0
            )
            meat = Meat(meat.shared, meat.own)
        root = meat.root(factor, self.loadings)
        return Uncertainty(factor.free, root, factor.n_slots, df, tuple(filter(None, corrections)), crossing)


def sizes(coef: Vector, weights_count: bool, block: Block) -> Vector:
    """Each row's trials, or its expected count."""
    if block.family.kind.trials_role:
        return np.broadcast_to(block.trials, len(block))
    return np.asarray(curvatures(block, coef=coef) / (np.maximum(block.copies, TINY) if weights_count else 1))


@dataclass(frozen=True)
class _Clustering:
    """One way of grouping the rows, with each cluster's sums."""

    group: "partial[Clusters]"
    scores: ClusterTotals
    leverages: ClusterTotals

    @classmethod
    def of(cls, sandwich: _Sandwich, rows: Rows[Block], roles: tuple[Role, ...]) -> "_Clustering":
        estimate, model = sandwich.statistics.estimate, sandwich.working_model
        problem = estimate.problem
        name, group = problem.roles[roles[0]].name, partial(_grouping, roles, problem.data.table.origin.labels)
        levels = next((t for t in problem.design.absorbed_terms if t.name == name and len(roles) == 1), None)
        group = group if levels is None else partial(_levels_grouping, levels)
        if name in problem.formula.target.columns:
            message = _(
                "{column!r} is the target, so it cannot also mark the clusters. Choose another column.", column=name
            )
            raise SurelineError(message)
        if estimate.solution.factor.inflation > INFLATION_LIMIT:
            levels = None  # their own scores are only rounding, but cancel that of a column that is nearly one of them
        found = cls(
            group, *(each.total() for each in rows.reduce(partial(_cluster_sums, model, group, levels), add_each))
        )
        if found.count < 2:
            raise SurelineError(
                _(
                    "Every row has the same {column!r}, and one cluster cannot show how clusters vary. "
                    "Omit {option}, or give a column that tells them apart.",
                    column=name,
                    option=option("cluster"),
                )
            )
        return found

    @property
    def count(self) -> int:
        return len(self.scores.keys)

    @property
    def usual(self) -> float:
        """The usual small-sample factor, G / (G - 1)."""
        return self.count / (self.count - 1)

    def meat(self, loadings: Matrix, times: float) -> Matrix:
        return self.scores.gram(loadings) * (times * self.usual)


def _grouping(roles: tuple[Role, ...], spellings: str, block: Block) -> Clusters:
    return reduce(Clusters.crossed, (Clusters.of(block.batch.roles[role], spellings) for role in roles))


def _levels_grouping(levels: Term, block: Block) -> Clusters:
    return Clusters.of(block.cells(levels))


def _cluster_sums(
    model: WorkingModel, group: "partial[Clusters]", levels: Term | None, block: Block
) -> list[ClusterSums]:
    grouping = group(block)
    return [cluster_scores(block, model.coef, grouping, levels), cluster_leverages(model, block, grouping)]


def _nested_levels(statistics: Statistics, ways: Sequence[ClusterTotals]) -> int:
    """As in fixest, absorbed levels that each lie within one cluster cost no degrees of freedom."""
    design, factor, total = statistics.estimate.problem.design, statistics.estimate.solution.factor, 0
    for term in design.absorbed_terms:
        slots = np.asarray(design.slots[term])
        if any(each.clusters_met(slots).max(initial=0) <= 1 for each in ways):
            has_rows = statistics.singletons.are_left if statistics.singletons else factor.gram.diagonal() > 0
            total += min(int(np.isin(slots, factor.free).sum()), int(has_rows[slots].sum()) - 1)
    return total


def _cluster_correction(
    sandwich: _Sandwich, rows: Rows[Block], clusters: _Clustering, plain: Matrix, biased: Matrix, times: float
) -> Correction | None:
    """`biased` is the meat to correct, in which these clusters' scores have the usual factor: `times` G / (G - 1)."""
    estimate, model, count = sandwich.statistics.estimate, sandwich.working_model, clusters.count
    problem, factor = estimate.problem, estimate.solution.factor
    heavy, levels, left = heavy_clusters(rows, model, clusters.group, clusters.leverages), None, 1.0
    if sandwich.has_levels_apart:
        levels = levels_of_clusters(clusters.leverages, level_variances(factor), heavy.other_spread)
    if model.level_variances is not None:
        # What the usual factor allows for levels that cross clusters, whose leverage is not among the clusters'.
        left = max(times * (problem.n - model.loadings.shape[1]) / problem.n, 1)
    unbiased = reduced_bias(heavy.within(len(plain)), biased, times * clusters.usual, left)
    found = sandwich.correction(heavy, plain, unbiased, levels)
    # Two clusters' scores are one number and its negative, which is no evidence of how clusters vary.
    return replace(found, unseen=np.eye(len(found.noise))) if found and count == 2 else found


def cluster_notes(problem: Problem, terms: Sequence[Coefficient], count: int) -> list[Note]:
    names, notes = [problem.roles[role].name for role in CLUSTER_ROLES if role in problem.roles], list[Note]()
    name = " / ".join(names)
    if count == 2:
        return [TwoClusters(name)]
    if untested := tuple(dict.fromkeys(each.name for each in terms if each.std_err is None)):
        shown = [term.name for term in problem.design.coded if term.name in names and not term.absorbed]
        notes.append(LevelsAreClusters(shown[0]) if shown else NoClusterTest(untested, name))
    if few := tuple(dict.fromkeys(each.name for each in terms if each.df is not None and each.df < FEW_DF)):
        notes.append(FewBehind(few))
    return notes
