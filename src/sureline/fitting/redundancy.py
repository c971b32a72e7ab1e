"""Which terms are fitted, what penalty they bear, and what to say of the others."""

from dataclasses import dataclass, replace

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.terms import Design
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.names import listed
from sureline.solvers.factor import Factor, factorise, row_weights
from sureline.solvers.rank import INFLATION_LIMIT, Rank, find_rank

STRONG_INFLATION = 100  # of a coefficient's variance, by its collinearity with the others


@dataclass(frozen=True)
class Terms:
    design: Design
    rank: Rank
    penalty: Matrix | None = None

    @classmethod
    def none(cls, design: Design) -> "Terms":
        return cls(design, Rank(Factor(design.terms, np.empty((0, 0)), design.n_slots), {}))

    def keeping(self, slots: Indices) -> "Terms":
        """No longer counting these slots as dropped."""
        dependencies = {slot: each for slot, each in self.rank.dependencies.items() if slot not in slots}
        return replace(self, rank=replace(self.rank, dependencies=dependencies))

    @property
    def free(self) -> Indices:
        return self.rank.factor.free

    @property
    def names(self) -> list[str]:
        return [self.design.names[slot] for slot in self.free.tolist()]

    @property
    def dropped(self) -> tuple[str, ...]:
        return tuple(self.design.names[slot] for slot in self.rank.dependencies)

    def reported(self, by_slot: Matrix) -> Matrix:
        return self.without_dropped(self.design.to_user_units(by_slot))

    def without_dropped(self, user: Matrix) -> Matrix:
        """Expanding (x - c)^2 yields some x. If x was dropped, that share goes to the terms it depends on."""
        dropped = list(self.rank.dependencies)
        if not user[dropped].any():
            return user
        zero_sums = self.design.to_user_units(np.array(list(self.rank.dependencies.values())).T)
        user = user.copy()
        user -= zero_sums @ np.linalg.solve(zero_sums[dropped], user[dropped])
        user[dropped] = 0
        return user

    def departures(self) -> tuple[str, ...]:
        if not self.dropped:
            return ()
        reasons = listed(map(self._reason, self.dropped, self.rank.dependencies.values()), 10)
        return (f"Dropped as redundant, since the other terms already hold all that they tell: {reasons}.",)

    def remarks(self) -> tuple[str, ...]:
        if self.penalty is not None or self.rank.factor.inflation < STRONG_INFLATION:
            return ()
        inflation = variance_inflation(self.design, self.rank.factor)
        # Powers of one number, the levels of a category and neighbouring bases are collinear by nature.
        firsts = {slots.powers.start for slots in self.design.slots.values() if slots.powers}
        involved = [k for k, slot in enumerate(self.free) if slot in firsts and inflation[k] > STRONG_INFLATION]
        if len(involved) < (1 if self.design.is_linear and self.design.intercept else 2):
            return ()
        return (
            f"Strong collinearity: {listed(self.names[k] for k in involved)} can nearly be worked out from the "
            f"other terms (variance inflation up to {inflation[involved].max():.3g}). Predictions are sound, but "
            "the separate coefficients are poorly determined. Drop one such column, or set alpha.",
        )

    def _reason(self, name: str, combination: Vector) -> str:
        shares = np.abs(combination[self.free]) * self.rank.factor.norms
        others = [other for other, share in zip(self.names, shares, strict=True) if share > 1e-6 * shares.max()]
        others = [other for other in others if other != "intercept"]
        return f"{name} (follows from {listed(others, 5)})" if others else f"{name} (constant)"


def choose_terms(problem: Problem, gram: Matrix, candidates: Indices | None = None) -> Terms:
    """`gram` is Z'WZ. Under a ridge penalty only constants are dropped, since it settles the rest."""
    design, alpha = problem.design, problem.settings.alpha
    terms = design.terms if candidates is None else candidates
    if alpha in (0, "auto") or candidates is not None:
        rank = find_rank(problem.rows, design, gram, terms, problem.data.n_rows)
        chosen = Terms(design, rank)
    else:
        chosen = _ridge_terms(problem, gram, float(alpha))
    if len(chosen.free) == 0:
        raise SurelineError("Every term is zero in every row, so there is nothing to fit. Add a column that varies.")
    return chosen


def variance_inflation(design: Design, factor: Factor) -> Vector:
    """Of each free term. The first row of the triangle is the part that the intercept explains."""
    centred = factor.triangle[1:] if design.intercept else factor.triangle
    return np.asarray(np.square(centred).sum(axis=0) * np.square(factor.inverse).sum(axis=1))


def _ridge_terms(problem: Problem, gram: Matrix, alpha: float) -> Terms:
    design = problem.design
    squares = gram.diagonal() / gram[0, 0]
    means = gram[0] / gram[0, 0] if design.intercept else np.zeros(len(gram))
    variance = squares - means**2
    offsets = np.zeros(len(gram))
    offsets[1 : design.n_dense] = np.repeat(design.centers / design.scales, design.degrees)
    constant = variance <= 1e-14 * squares + (1e-14 * offsets) ** 2
    constant[0], variance[0] = False, 0
    dropped = design.terms[constant[design.terms]].tolist()
    penalty = np.diag(alpha * variance * ~constant)
    free = design.terms[~constant[design.terms]]
    dependencies = {slot: np.eye(1, len(gram), slot)[0] - means[slot] * np.eye(1, len(gram))[0] for slot in dropped}
    factor = factorise(problem.rows, gram, free, row_weights, limit=INFLATION_LIMIT, penalty=penalty)
    return Terms(design, Rank(factor, dependencies), penalty)
