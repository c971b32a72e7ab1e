"""Lines and sigmoids."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from sureline.estimators.base import ProbabilityClassifier, Regressor, WithIntervals


@dataclass(eq=False, repr=False)
class Straight(WithIntervals):
    degree: int = 1
    alpha: float = 0.0
    fit_intercept: bool = True


class LinearRegression(Regressor, Straight):
    """Exact least squares, with standard errors.

    degree: add the powers of each numeric column up to this one, without cross terms.
    alpha: a ridge penalty on the standardised terms, never on the intercept.
    weight_kind: "count", "precision" or "sampling". "auto" is the first for whole numbers.
    errors: "model", "scaled" or "robust".
    cluster: a column of X whose values mark related rows, for errors that allow for them.
    missing: "raise", or "drop" to leave out rows with a missing value and count them.
    n_jobs: threads; None is every core that the process may use.

    >>> import sureline
    >>> model = sureline.LinearRegression(degree=2).fit([[0], [1], [2], [3], [4]], [1, 2, 5, 10, 17])
    >>> model.predict([[5]]).round(6)
    array([26.])
    """

    _family = "linear"


@dataclass(eq=False, repr=False)
class ByLikelihood(Straight):
    _: KW_ONLY
    firth: bool | Literal["auto"] = "auto"
    inference: Literal["auto", "profile", "wald"] = "auto"


@dataclass(eq=False, repr=False)
class LogisticRegression(ProbabilityClassifier, ByLikelihood):
    """The probability of each class by maximum likelihood, or by Firth's estimate where that has none.

    With three or more classes, `coef_` has a row for each, and the reference's is zero.

    trials: a column of X. Then y counts the successes out of it.
    firth: "auto" uses Firth's estimate on separated classes and warns; False raises then; True always uses it.
    inference: "profile" for likelihood-ratio tests and profile intervals, "wald" for Wald's, and "auto" for
    the former wherever they are affordable. The other parameters are those of `LinearRegression`.

    >>> import sureline
    >>> penguins = sureline.read_table("examples/penguins.csv")
    >>> model = sureline.LogisticRegression(missing="drop").fit(penguins[["body_mass_g"]], penguins["sex"])
    >>> round(model.summary().to_dict()["boundary"][0]["x"])
    4164
    """

    _: KW_ONLY
    trials: str | None = None
