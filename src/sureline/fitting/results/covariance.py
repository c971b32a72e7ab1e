"""Which errors a fit gets, their covariance with its small-sample correction, and notes on what it cannot test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import total_quadratic
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.fitting.results.coordinates import Coordinates
from sureline.fitting.results.statistics import Statistics
from sureline.inference import leverage, sandwich
from sureline.inference.clusters import Clusters, ClusterSums, ClusterTotals, Group, cluster_scores, summed_scores
from sureline.inference.corrections import TINY, Correction
from sureline.inference.leverage import LEAST_LEVERAGE, Heavy, Shown, Suspects
from sureline.inference.sandwich import Meat, Spread, WorkingModel, WorkingRows
from sureline.inference.uncertainty import Coefficient, CrossedLevels, Uncertainty
from sureline.language import _
from sureline.linalg.factor import Factor
from sureline.linalg.gram import Gram
from sureline.model.findings import Errors
from sureline.model.whole_terms import whole_terms
from sureline.notes import Note
from sureline.notes.groups import FewBehind, LevelsAreClusters, NoClusterTest, TwoClusters
from sureline.solvers.factorise import INFLATION_LIMIT
from sureline.table.batch import CLUSTER_ROLES, Role
from sureline.table.rows import Rows, add_each

# The squared coefficient of variation of the counts' sizes, up to which scaled errors reject at most 8% of true nulls.
UNEVEN = 0.15
FEW_DF = 4  # below which Student's t is over 40% wider than the normal distribution


def choose_errors(statistics: Statistics) -> Errors:
    problem = statistics.estimate.problem
    if statistics.estimate.mixed:
        return statistics.estimate.mixed.errors
    if "cluster" in problem.roles:
        return "cluster"
    asked, is_sampled = problem.spec.errors, problem.weight_kind == "sampling"
    if asked == "scaled" and not statistics.has_dispersion:
        raise SurelineError(
            _(
                "A row of one trial or one class cannot be overdispersed, so {option} has no meaning here. Omit it, "
                "or use {robust}.",
                option=option("errors", "scaled"),
                robust=option("errors", "robust"),
            )
        )
    if asked != "auto" or is_sampled:
        return "robust" if asked == "auto" else asked
    if problem.earlier is not None and problem.earlier.meat is not None:
        return "robust"
    if not statistics.is_overdispersed:
        return "model"
    if problem.spec.inference == "profile":
        raise SurelineError(
            _(
                "The counts are overdispersed, so the intervals of {option} would be too narrow. Omit it.",
                option=option("inference", "profile"),
            )
        )
    # One factor cannot scale extra spread that grows with a count's size. An update cannot begin a sandwich.
    return "robust" if problem.earlier is None and _has_uneven_sizes(statistics) else "scaled"


def is_robust_for_overdispersion(problem: Problem, errors: Errors) -> bool:
    """Rather than because the user asked, or for sampling weights."""
    return errors == "robust" and problem.spec.errors == "auto" and problem.weight_kind != "sampling"


def _has_uneven_sizes(statistics: Statistics) -> bool:
    problem = statistics.estimate.problem
    model = WorkingModel(statistics.estimate.solution.coef, problem.weight_kind == "count", "sizes")
    rows = problem.rows.map(model.on)
    count, total, squares = rows.reduce(lambda each: [each.copies @ each.spreads**k for k in range(3)], add_each)
    return bool(count * squares > (1 + UNEVEN) * total**2)


@dataclass(frozen=True)
class Covariance:
    """Every kind is a sandwich. The model's own has the identity for its meat, and so needs no pass."""

    statistics: Statistics
    errors: Errors

    def uncertainty(self) -> Uncertainty | None:
        """None where the dispersion is needed, and no residual is left to tell it."""
        if mixed := self.statistics.estimate.mixed:
            return mixed.uncertainty
        if self.df == 0:
            return None
        if self.errors in ("robust", "cluster"):
            return self._robust() if self.errors == "robust" else self._clustered()
        factor, dispersion = self.factor, self.dispersion
        if self.coordinates.n_crossed:
            meat = sandwich.absorbed_meat(dispersion * np.eye(self.loadings.shape[1]), factor, dispersion)
            return self._from_meat(meat, self.df, [], dispersion)
        root = factor.inverse if self.df is None else factor.inverse * math.sqrt(dispersion)
        return Uncertainty(factor.free, root, factor.n_slots, self.df)

    def _robust(self) -> Uncertainty:
        model, coordinates, (suspects, level_sums, _grams) = self.working_model, self.coordinates, self.row_sums
        heavy = suspects.heavy(model).within(coordinates.n_corrected)
        meat, unbiased, bias = self._hc0(heavy) if self.problem.family.several_scores else self._hc3(heavy)
        levels = leverage.levels_of_rows(level_sums, bias) if model.apart else None
        found = self._correction(heavy, coordinates.narrowed(meat.shared), unbiased, levels)
        return self._from_meat(meat, self.df, [found])

    def _hc3(self, heavy: Heavy) -> tuple[Meat, Matrix, Vector | float]:
        """The meat, the one that tests take, and what multiplies the variance of each level that is apart."""
        model, grams, is_apart = self.working_model, self.row_sums.grams, self.coordinates.has_levels_apart
        loadings = self.loadings if is_apart else None
        meat_of = partial(sandwich.robust_meat, self.problem.rows, model, self.factor, loadings)
        meat = unbiased = self._with_prior(meat_of(grams[0], 0))
        if len(grams) > 1 and not self.is_separated and (heavy.units or model.apart):
            # HC3 errs on the high side. With the few df of uneven spreads as well, it would hardly ever reject.
            unbiased = self._with_prior(meat_of(grams[1], 1))
        bias = (unbiased.of_levels + TINY) / (meat.of_levels + TINY) if is_apart else 1.0
        return meat, self.coordinates.narrowed(unbiased.shared), bias

    def _hc0(self, heavy: Heavy) -> tuple[Meat, Matrix, None]:
        """As `_hc3`, for several scores. Tests allow for the heavy rows' leverage, and for what the others have on
        average in the wide terms.
        """
        meat, n = self._with_prior(Meat(self.loadings.T @ self.row_sums.grams[0] @ self.loadings)), self.problem.n
        usual = n / max(n - self.coordinates.n_wide_levels, 1)
        return meat, leverage.reduced_bias(heavy, usual * self.coordinates.narrowed(meat.shared), usual), None

    def _clustered(self) -> Uncertainty:
        """Liang and Zeger's sandwich. Standard errors have the usual factor (CR1), and tests a `Correction` (CR2)."""
        statistics, problem, loadings = self.statistics, self.problem, self.loadings
        rows, n = problem.rows, problem.n
        if (lone := statistics.singletons) is not None:  # as in fixest, they count towards neither rows nor clusters
            rows, n = rows.map(lone.other_rows), n - lone.n_rows
        roles = tuple(role for role in CLUSTER_ROLES if role in problem.roles)
        ways = [_Clustering.of(self, rows, role) for role in roles]
        times = 1.0  # for least squares (n - 1) / (n - k), as in Stata
        if problem.family.is_quadratic:
            times = (n - 1) / (statistics.df + _nested_levels(statistics, [way.scores for way in ways]))
        if self.coordinates.has_levels_apart and not problem.design.absorbed:
            alone = [sandwich.cluster_meat(way.scores, self.factor, loadings, times) for way in ways]
        else:
            alone = [Meat(way.scores.gram(loadings) * (times * way.scores.usual)) for way in ways]
        meat, meats = alone[0], [each.shared for each in alone]
        lacking: list[Matrix | float] = [0.0]  # what each way's own meat leaves out
        if len(ways) == 2:  # Cameron, Gelbach and Miller (2011): rows that share both would count twice
            cells = summed_scores(rows, self.working_model.coef, roles, problem.data.table.origin.labels)
            both, spans = cells.gram(loadings) * (times * cells.usual), self.coordinates.spans_of_terms()
            meat = Meat(sandwich.two_way_meat(meats, both, spans))
            if alone[0].own is not None:
                meat = sandwich.with_two_way_levels(meat.rest, alone, cells, self.factor, times)
            lacking = [sandwich.semidefinite(each - both, spans) for each in meats[::-1]]
        if self.coordinates.has_levels_apart and problem.design.absorbed:
            meat = sandwich.absorbed_meat(meat.rest, self.factor, statistics.dispersion or 1.0)
        whole = self._with_prior(meat)
        # A difference can be small by chance, so no test takes less variance than either way has alone.
        found = [
            self._cluster_correction(rows, way, whole.shared, own + other + (whole.shared - meat.shared), times)
            for way, own, other in zip(ways, meats, lacking, strict=True)
        ]
        return self._from_meat(whole, min(len(way.scores.keys) for way in ways) - 1.0, found)

    def _cluster_correction(
        self, rows: Rows[Block], way: "_Clustering", plain: Matrix, biased: Matrix, times: float
    ) -> Correction | None:
        """`biased` is the meat to correct, in which this way's scores have the usual factor: `times` G / (G - 1)."""
        model, coordinates, n, levels, left = self.working_model, self.coordinates, self.problem.n, None, 1.0
        heavy = leverage.heavy_clusters(rows, model, way.group, way.leverages).within(coordinates.n_corrected)
        if coordinates.level_variances.any():
            levels = leverage.levels_of_clusters(way.leverages, coordinates.level_variances, heavy.other_spread)
        if model.level_variances is not None:
            # What the usual factor allows for levels that cross clusters, whose leverage is not among the clusters'.
            left = max(times * (n - model.loadings.shape[1]) / n, way.scores.usual if coordinates.wide_terms else 1)
        unbiased = leverage.reduced_bias(heavy, coordinates.narrowed(biased), times * way.scores.usual, left)
        found = self._correction(heavy, coordinates.narrowed(plain), unbiased, levels)
        # Two clusters' scores are one number and its negative, which is no evidence of how clusters vary.
        return replace(found, unseen=np.eye(len(found.noise))) if found and len(way.scores.keys) == 2 else found

    @property
    def problem(self) -> Problem:
        return self.statistics.estimate.problem

    @property
    def factor(self) -> Factor:
        return self.statistics.estimate.solution.factor

    @property
    def df(self) -> float | None:
        """Of the dispersion, if that is estimated."""
        return self.statistics.df if self.problem.family.estimates_dispersion or self.errors == "scaled" else None

    @property
    def dispersion(self) -> float:
        return 1.0 if self.df is None else self.statistics.pearson / self.df

    @cached_property
    def working_model(self) -> WorkingModel:
        estimate, kind = self.statistics.estimate, self.problem.weight_kind
        spread: Spread = "weights" if kind == "sampling" else "sizes" if self.statistics.is_overdispersed else "even"
        root = self.factor.root if self.errors == "robust" else None  # which many crossed levels make costly
        expected = not (self.problem.family.several_scores and estimate.method in ("mle", "ridge"))
        model = partial(
            WorkingModel, estimate.solution.coef, kind == "count", spread, self.dispersion, root, expected=expected
        )
        return model(*self.coordinates.working())

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.problem, self.factor, self.errors)

    @property
    def loadings(self) -> Matrix:
        return self.coordinates.loadings

    @cached_property
    def row_sums(self) -> "RowSums":
        """In an update, earlier rows keep the residuals that they had."""
        suspects, levels, *grams = self.problem.rows.map(self.working_model.on).reduce(_row_sums, add_each)
        earlier = self.problem.earlier and self.problem.earlier.meat
        return RowSums(suspects, levels, [each if earlier is None else each + earlier for each in grams])

    @property
    def is_separated(self) -> bool:
        return self.statistics.estimate.separation not in (None, "none")

    def _with_prior(self, meat: Meat) -> Meat:
        """A penalty's share of the information allows for its bias, as in the model's own covariance."""
        estimate = self.statistics.estimate
        fit, loadings = estimate.solution, self.loadings
        if estimate.curves:
            meat = meat.plus(self.dispersion * loadings.T @ (estimate.curves.bias @ loadings))
        elif estimate.edf < len(fit.factor.free) - 1e-6:
            information = total_quadratic(estimate.problem.rows, fit.coef, expected=True).hessian
            meat = meat.plus(self.dispersion * (np.eye(loadings.shape[1]) - loadings.T @ (information @ loadings)))
        # Separated rows have next to no residuals, which a sandwich would take for certainty.
        return meat.at_least_the_models(fit.factor) if self.is_separated else meat

    def _correction(self, heavy: Heavy, plain: Matrix, unbiased: Matrix, levels: Matrix | None) -> Correction | None:
        """None where it is negligible. `levels` has the variance, bias, noise and unseen share of each."""
        if levels is not None:
            is_own = self.coordinates.level_variances > 0
            levels = is_own * levels[0] / heavy.other_spread * np.vstack([is_own, levels[1:]])
        has_thin_levels = levels is not None and (levels[2:] > LEAST_LEVERAGE * levels[0]).any()
        if len(plain) == 0 or not (heavy.units or has_thin_levels):
            return None
        found = leverage.correction_from(
            heavy, self.coordinates.corrected_loadings, plain, unbiased, self._shown, self.errors == "cluster"
        )
        return replace(found, levels=levels, shown_unit=self.problem.outcome.scale)

    @cached_property
    def _shown(self) -> Shown:
        estimate, design = self.statistics.estimate, self.problem.design
        copies, slots = np.divmod(estimate.shown, design.n_slots)
        named = [Coefficient(design.name_of(slot), 0.0, label=k) for k, slot in np.c_[copies, slots].tolist()]
        is_apart = self.coordinates.level_variances[estimate.shown] > 0
        tests: list[tuple[list[int], list[int]]] = [([k], []) for k in np.flatnonzero(~is_apart).tolist()]
        for group in whole_terms(estimate.problem.formula, design, named):
            if not is_apart[group.rows[0]] and (len(group.rows) > 1 or group.relatives):
                tests.append((group.rows, group.relatives))
        # These depend on the reference level, and are not there at all if the same model absorbs their category.
        is_arbitrary = np.arange(design.n_slots) == 0
        for term in design.coded:
            is_arbitrary[design.span(term)] = not term.numbers and term.size > 2
        return Shown(estimate.shown, estimate.report, tests, is_arbitrary[slots])

    def _from_meat(
        self, meat: Meat, df: float | None, corrections: Sequence[Correction | None], dispersion: float = 0.0
    ) -> Uncertainty:
        """The `dispersion` is that of levels that are left out, if it is not Pearson's."""
        factor, crossing = self.factor, None
        if self.coordinates.n_crossed:
            slots = factor.rest.free[: self.coordinates.n_crossed]
            crossing = CrossedLevels.of(factor.gram, slots, dispersion or self.statistics.dispersion or 1.0)
            meat = Meat(meat.shared, meat.own)
        root = meat.root(factor, self.loadings)
        return Uncertainty(factor.free, root, factor.n_slots, df, tuple(filter(None, corrections)), crossing)


class RowSums(NamedTuple):
    """All that robust errors need of the rows, from one pass."""

    suspects: Suspects
    levels: Matrix
    grams: list[Gram]


def _row_sums(rows: WorkingRows) -> list[Any]:
    return [Suspects.of(rows), leverage.level_sums(rows) if rows.model.apart else 0, *rows.grams()]


@dataclass(frozen=True)
class _Clustering:
    """One way of grouping the rows, with each cluster's sums."""

    group: Group
    scores: ClusterTotals
    leverages: ClusterTotals

    @classmethod
    def of(cls, covariance: Covariance, rows: Rows[Block], role: Role) -> "_Clustering":
        problem = covariance.problem
        name, spellings = problem.roles[role].name, problem.data.table.origin.labels
        if name in problem.formula.target.columns:
            message = _(
                "{column!r} is the target, so it cannot also mark the clusters. Choose another column.", column=name
            )
            raise SurelineError(message)
        levels = next((term for term in problem.design.absorbed_terms if term.name == name), None)
        # The levels' own scores are only rounding, but they cancel that of a column that is nearly one of them.
        left_out = levels if covariance.factor.inflation <= INFLATION_LIMIT else None

        def group(block: Block) -> Clusters:
            return Clusters.of(block.cells(levels)) if levels else Clusters.of(block.batch.roles[role], spellings)

        def sums(rows: WorkingRows) -> list[ClusterSums]:
            grouping = group(rows.block)
            scores = cluster_scores(rows.block, rows.model.coef, grouping, left_out)
            return [scores, leverage.cluster_leverages(rows, grouping)]

        found = cls(group, *(each.total() for each in rows.map(covariance.working_model.on).reduce(sums, add_each)))
        if len(found.scores.keys) < 2:
            raise SurelineError(
                _(
                    "Every row has the same {column!r}, and one cluster cannot show how clusters vary. "
                    "Omit {option}, or give a column that tells them apart.",
                    column=name,
                    option=option("cluster"),
                )
            )
        return found


def _nested_levels(statistics: Statistics, ways: Sequence[ClusterTotals]) -> int:
    """As in fixest, absorbed levels that each lie within one cluster cost no degrees of freedom."""
    design, factor, total = statistics.estimate.problem.design, statistics.estimate.solution.factor, 0
    for term in design.absorbed_terms:
        slots = np.asarray(design.slots[term])
        if any(each.clusters_met(slots).max(initial=0) <= 1 for each in ways):
            has_rows = statistics.singletons.are_left if statistics.singletons else factor.gram.diagonal() > 0
            total += min(int(np.isin(slots, factor.free).sum()), int(has_rows[slots].sum()) - 1)
    return total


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
