"""Curves from Gaussian bases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sureline.estimators.base import Regressor, WithIntervals
from sureline.estimators.classifiers import ProbabilityClassifier
from sureline.spec import Spec


@dataclass(eq=False, repr=False)
class _GaussianBasis(WithIntervals):
    _learner = "curve"

    centers: Sequence[float] | int | None = None
    width: Sequence[float] | float | None = None
    alpha: float | Literal["auto"] = "auto"
    linear: Sequence[str | int] = ()
    fit_intercept: bool = True

    def _spec(self) -> Spec:
        named = [self.linear] if isinstance(self.linear, str | int) else self.linear
        return replace(super()._spec(), linear=tuple(n if isinstance(n, str) else int(n) for n in named))


class GaussianBasisRegression(_GaussianBasis, Regressor):
    """A smooth curve of each feature, added up. By default the bases and the smoothness come from the data.

    centers, width: give either to get the textbook model, a plain weighted sum of Gaussians. `centers` is a
    list, or a count to spread evenly.
    alpha: "auto" chooses the penalty by REML, a number sets it, and 0 is plain least squares.
    linear: names or positions of the features that stay straight.

    >>> import numpy as np, sureline
    >>> x = np.linspace(0, 6, 200)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.05, 200)
    >>> sureline.GaussianBasisRegression().fit(x[:, None], y).predict([[1.57]]).round(1)
    array([1.])
    """

    _family = "linear"


class GaussianBasisClassifier(_GaussianBasis, ProbabilityClassifier):
    """A probability whose log-odds are smooth curves. The parameters are those of `GaussianBasisRegression`.

    >>> import sureline
    >>> penguins = sureline.read_table("examples/penguins.csv")
    >>> model = sureline.GaussianBasisClassifier(missing="drop").fit(penguins[["body_mass_g"]], penguins["sex"])
    >>> len(model.summary().to_dict()["boundary"])
    3
    """
