"""The libraries that we are timed beside. Each takes a tolerance, or None for its default."""

from importlib.util import find_spec

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from sklearn import linear_model

from benchmarks.problems import coefficients


def _given(**options):
    return {name: value for name, value in options.items() if value is not None}


def _scikit_logistic(module, solver):
    def fit(X, y, tolerance):
        model = module.LogisticRegression(C=np.inf, solver=solver, max_iter=200, **_given(tol=tolerance))
        return coefficients(model.fit(X, y))

    return fit


def _glum(family):
    def fit(X, y, tolerance):
        model = GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True, **_given(gradient_tol=tolerance))
        return coefficients(model.fit(X, y))

    return fit


def with_results_read(fit, statsmodels_fit):
    """A small fit of ours, like any of statsmodels', works out its errors only when they are asked for."""
    return [
        (lambda: fit().summary().to_dict(), lambda: statsmodels_fit().bse),
        (lambda: str(fit().summary()), lambda: str(statsmodels_fit().summary())),
    ]


RESULTS_READ = ["our whole summary, beside statsmodels' standard errors alone", "both summaries, as text"]
LOGISTIC = {
    "scikit-learn newton-cholesky": _scikit_logistic(linear_model, "newton-cholesky"),
    "scikit-learn lbfgs": _scikit_logistic(linear_model, "lbfgs"),
    "glum": _glum("binomial"),
    "statsmodels": lambda X, y, _: sm.Logit(y, np.c_[np.ones(len(y)), X]).fit(disp=0).params,
}
LEAST_SQUARES = {
    "scikit-learn Ridge": lambda X, y, _: coefficients(linear_model.Ridge(alpha=0, solver="cholesky").fit(X, y)),
    "scikit-learn LinearRegression": lambda X, y, _: coefficients(linear_model.LinearRegression().fit(X, y)),
    "glum": _glum("normal"),
    "statsmodels": lambda X, y, _: sm.OLS(y, np.c_[np.ones(len(y)), X]).fit().params,
}
if find_spec("sklearnex"):
    from sklearnex import linear_model as intelex

    LOGISTIC["intelex lbfgs"] = _scikit_logistic(intelex, "lbfgs")
    LEAST_SQUARES["intelex"] = lambda X, y, _: coefficients(intelex.LinearRegression().fit(X, y))
