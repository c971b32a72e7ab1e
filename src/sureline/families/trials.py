"""k successes out of n trials. Solvers see the share k / n, with n times the weight."""

from typing import ClassVar

import numpy as np
from scipy import special

from sureline.arrays import Mask, Vector
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families.binomial import Binomial
from sureline.families.family import Family, Outcome
from sureline.spec import Spec
from sureline.table.batch import Batch, Role
from sureline.table.survey import Dataset


class Trials(Binomial):
    name, variant_of, title = "binomial", "logistic", "Binomial logistic regression"
    requirement = "whole numbers, with the successes from 0 up to the trials"
    trials_role: ClassVar[Role | None] = "trials"
    takes_labels = False
    has_constant = may_overdisperse = True

    def outcome(self, data: Dataset, spec: Spec, intercept: bool) -> Outcome:
        target = data.table.target
        if target.kind == "category" or spec.positive is not None:
            raise SurelineError(
                f"With {option('trials')}, {target.name!r} must count the successes, and not name a class. "
                f"If each row stands for several of one class, give their number as {option('weights')}."
            )
        return Family.outcome(self, data, spec, intercept)

    def observe(self, outcome: Outcome, batch: Batch) -> Vector:
        return np.asarray(batch.target, dtype=np.float64) / np.asarray(batch.roles["trials"], dtype=np.float64)

    def holds(self, y: Vector, trials: Vector) -> Mask:
        successes = y * trials
        is_whole = (np.abs(successes - np.rint(successes)) <= 1e-9 * (1 + successes)) & (trials == np.rint(trials))
        return np.asarray((y >= 0) & (y <= 1) & (trials > 0) & is_whole)

    def constant(self, y: Vector, shape: float, trials: Vector) -> Vector:
        """The binomial coefficient, shared among the trials."""
        return np.asarray(-(np.log1p(trials) + special.betaln(1 + y * trials, 1 + (1 - y) * trials)) / trials)


class Proportion(Trials):
    """The target is k / n, perhaps rounded, and the weights are n."""

    name = "proportion"
    requirement = "proportions from 0 to 1, with whole-number weights"
    trials_role = "weight"

    def observe(self, outcome: Outcome, batch: Batch) -> Vector:
        share, trials = np.asarray(batch.target, dtype=np.float64), batch.weight
        return share if trials is None else np.rint(share * trials) / trials
