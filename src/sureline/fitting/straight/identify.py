"""Which coefficients the data can identify, what penalty they bear, and what to say of the others."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sureline.arrays import AnyArray, Indices, Vector
from sureline.design.design import Design, coarsest, reference_slots
from sureline.design.layout import Layout
from sureline.design.units import to_user_units, uncentred_norms
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.language import _
from sureline.linalg.factor import PROBE_ERROR, Factor
from sureline.linalg.gram import Gram
from sureline.linalg.rank import Rank
from sureline.linalg.root import Root, mapped, placed
from sureline.notes import Note
from sureline.notes.fit import Collinear, EmptyCells, Redundant
from sureline.solvers.factorise import INFLATION_LIMIT, factorise, find_rank, row_weights
from sureline.solvers.penalty import NO_PENALTY, Precision

STRONG_INFLATION = 100  # of a coefficient's variance, by its collinearity with the others


@dataclass(frozen=True)
class Identified:
    design: Design
    rank: Rank
    ridge: Vector | None = None  # by slot

    @classmethod
    def none(cls, design: Design) -> "Identified":
        return cls(design, Rank(Factor(design.candidates, np.empty((0, 0)), design.n_slots), {}))

    def keeping(self, slots: Indices) -> "Identified":
        """No longer counting these slots as dropped."""
        dependencies = {slot: each for slot, each in self.rank.dependencies.items() if slot not in slots}
        return replace(self, rank=replace(self.rank, dependencies=dependencies))

    @property
    def free(self) -> Indices:
        return self.rank.factor.free

    @property
    def dropped(self) -> tuple[str, ...]:
        return tuple(self.design.names[slot] for slot in self.rank.dependencies)

    def penalty(self, layout: Layout) -> Precision:
        return NO_PENALTY if self.ridge is None else Precision.ridge(self.ridge, layout)

    def report(self, by_slot: Root) -> Root:
        return mapped(self.without_dropped, to_user_units(self.design, by_slot))

    def without_dropped(self, user: AnyArray) -> AnyArray:
        """Expanding (x - c)^2 yields some x. If x was dropped, that share goes to the terms it depends on."""
        dropped = list(self.rank.dependencies)
        if not dropped or not user[dropped].any():
            return user
        zero_sums = to_user_units(self.design, np.array(list(self.rank.dependencies.values())).T)
        user = user - zero_sums @ np.linalg.solve(zero_sums[dropped], user[dropped])
        user[dropped] = 0
        return user

    def notes(self) -> tuple[Note, ...]:
        return (*self.departures(), *self._collinearity())

    def departures(self) -> tuple[Note, ...]:
        design, empty = self.design, self.design.empty_slots
        vectors = [self._null_vector(slot) for slot in self.rank.dependencies if slot not in empty]
        redundant = tuple((design.names[slot], self._names(sources)) for (slot, *sources), _ in vectors)
        named = coarsest(design, empty)
        notes: list[Note] = [EmptyCells(tuple(design.slot_names[slot] for slot in named))] if empty else []
        return (*notes, Redundant(redundant, tuple(vectors))) if redundant else tuple(notes)

    def _collinearity(self) -> tuple[Note, ...]:
        design = self.design
        if self.ridge is not None or self.rank.factor.inflation * PROBE_ERROR < STRONG_INFLATION:
            return ()
        factor = self.rank.factor
        # Likeness to absorbed levels is why they are absorbed, so it does not count.
        if design.absorbed:
            inflation = factor.rest.variance_inflations(int(design.is_absorbed[factor.rest.free].sum()))
        else:
            inflation = factor.variance_inflations(design.intercept)
        # Powers, products, the levels of a category and neighbouring bases are collinear by nature.
        by_group = {number.expression for term in design.coded for number in term.numbers}
        singles = design.singles[: len(design.dense)]
        single = [False, *(each is not None and each.expression not in by_group for each in singles)]
        involved = [
            k
            for k, slot in enumerate(factor.rest.free)
            if slot < len(single) and single[slot] and inflation[k] > STRONG_INFLATION
        ]
        if len(involved) < (1 if all(design.singles) and design.intercept else 2):
            return ()
        names = tuple(design.names[factor.rest.free[k]] for k in involved)
        return (Collinear(names, float(inflation[involved].max()), design.absorbed is None),)

    def _null_vector(self, dropped: int) -> tuple[tuple[int, ...], tuple[float, ...]]:
        """Without the entries that are only rounding."""
        combination = self.rank.dependencies[dropped]
        shares = np.abs(combination[self.free]) * self.rank.factor.norms
        slots = [dropped, *self.free[shares > 1e-6 * shares.max(initial=0)].tolist()]
        return tuple(slots), tuple(combination[slots].tolist())

    def _names(self, slots: list[int]) -> tuple[str, ...]:
        design = self.design
        absorbed = [term.name for term in design.absorbed_terms if any(slot in design.slots[term] for slot in slots)]
        return (*(design.names[slot] for slot in slots if slot and slot in design.names), *absorbed)


def identify(problem: Problem, gram: Gram, candidates: Indices | None = None) -> Identified:
    """`gram` is Z'WZ. Under a ridge penalty only what is constant, or constant within absorbed levels, is dropped."""
    design, alpha = problem.design, problem.spec.alpha
    if alpha in (0, "auto") or candidates is not None:
        slots = design.candidates if candidates is None else candidates
        kept = Identified(design, _rank_dropping_references(problem, gram, slots))
    else:
        kept = _under_ridge(problem, gram, float(alpha) * problem.outcome.weight_scale)
    if len(kept.free) == 0:
        raise SurelineError(_("Every term is zero in every row, so there is nothing to fit. Add a column that varies."))
    return kept


def _rank_dropping_references(problem: Problem, gram: Gram, slots: Indices) -> Rank:
    """In `treated:C(t) + C(t) | state` one period must go, and it should be the reference, not the last."""
    design = problem.design
    rank_of = partial(find_rank, problem.rows, design, gram, n_rows=problem.data.n_rows)
    rank = rank_of(slots)
    if not rank.dependencies:
        return rank
    short = {design.owners.get(slot) for slot in rank.dependencies.keys() - set(design.empty_slots)}
    order = slots.copy()
    for term in filter(short.__contains__, design.coded):
        own = np.isin(slots, design.slots[term])
        is_reference = np.isin(slots[own], reference_slots(design, term, problem.spec.reference))
        order[own] = slots[own][np.argsort(is_reference, kind="stable")]
    if np.array_equal(order, slots):
        return rank
    dependencies = rank_of(order).dependencies
    return Rank(rank_of(slots[~np.isin(slots, list(dependencies))]).factor, dependencies)


def _under_ridge(problem: Problem, gram: Gram, alpha: float) -> Identified:
    design, slots = problem.design, problem.design.candidates
    squares = gram.lower.diagonal() / gram[0, 0]
    means = gram[0] / gram[0, 0] if design.intercept else np.zeros(len(squares))
    variance = squares - means**2
    rounding = 1e-14 * uncentred_norms(design, np.sqrt(gram.diagonal() / gram[0, 0]))[: len(squares)]
    constant = variance <= 1e-14 * squares + rounding**2
    constant[0], variance[0] = False, 0
    ridge = np.pad(alpha * variance * ~constant, (0, len(gram) - len(squares))) * ~design.is_absorbed
    dependencies = {
        slot: np.eye(1, len(gram), slot)[0] - means[slot] * np.eye(1, len(gram))[0]
        for slot in slots[constant[slots]].tolist()
    }
    unpenalised = slots[:0]
    if design.absorbed:  # those levels bear no penalty, so they take in all of any term that they can
        levels = find_rank(problem.rows, design, gram, slots[:0], problem.data.n_rows).factor
        within = placed(np.eye(len(slots)), slots, len(gram))
        within -= levels.solve(gram @ within)
        is_taken = np.vecdot(within.T, (gram @ within).T) <= 1e-12 * gram.diagonal()[slots]
        dependencies |= zip(slots[is_taken].tolist(), within.T[is_taken], strict=True)
        unpenalised = levels.free
    free = np.r_[unpenalised, slots[~np.isin(slots, list(dependencies))]]
    factor = factorise(problem.rows, gram, free, row_weights, limit=INFLATION_LIMIT, penalty=Precision.ridge(ridge))
    return Identified(design, Rank(factor, dependencies), ridge)
