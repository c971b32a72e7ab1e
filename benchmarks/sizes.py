"""Default fits from a few hundred rows to a million, beside scikit-learn's fastest solver whose answer is right."""

from functools import partial
from itertools import product

import numpy as np
import statsmodels.api as sm
from sklearn import linear_model

import sureline
from benchmarks import peers, problems
from benchmarks.measure import best_time, duration, print_table, require, time_per_call
from benchmarks.speed import OUR_TOLERANCE, PEER_TOLERANCE, qualify

SMALL = [(400, 5), (4000, 12), (25_000, 8)]
LARGE = [(20_000, 900), (100_000, 500), (1_000_000, 50)]
ROUNDS = 3


def run():
    small_fits()
    rows = [[f"{n:,} x {p}", *_ratios(problems.numeric(n, p, raw=True))] for n, p in LARGE]
    rows.append(["1,000,000 x 50, standard", *_ratios(problems.numeric(1_000_000, 50, raw=False))])
    rows.append(["500,000 x 21, one rare pure indicator", _rare_indicator(), ""])
    print_table("Beside scikit-learn", ["raw columns", "logistic", "least squares"], rows)
    problem = problems.numeric(1000, 500, raw=True)
    seconds, model = best_time(partial(sureline.LogisticRegression().fit, problem.X, problem.labels), repeats=1)
    require(model.summary().to_dict()["method"] == "firth", "1,000 x 500 was not found separated")
    print_table("Firth's estimate", ["table", "sureline"], [["1,000 x 500", duration(seconds)]])


def small_fits():
    """A small fit works out its intervals and checks only for a summary, so each job has a peer that does as much."""
    rows = []
    for n, p in SMALL:
        problem = problems.numeric(n, p, raw=True)
        X, calls = problem.X, max(2, 100_000 // problem.X.size)
        for logistic, y in (True, problem.labels), (False, problem.values):
            ours = sureline.LogisticRegression() if logistic else sureline.LinearRegression()
            answer = _checked(ours, X, y, logistic)
            tried = [each.fit(X, y) for each in _scikit_learn(logistic)]
            right = [each for each in tried if answer.error(problems.coefficients(each)) <= PEER_TOLERANCE]
            predicting = _in_turns(*(partial(_predictions, each, X, y) for each in (ours, *right)), calls=calls)
            fit, peer = partial(ours.fit, X, y), partial(_statsmodels, logistic, X, y)
            reading = [_in_turns(*both, calls=calls) for both in peers.with_results_read(fit, peer)]
            rows.append([f"{n:,} x {p}", "logistic" if logistic else "least squares", predicting, *reading])
    header = ["raw columns", "model", "fit and predict, beside scikit-learn", *peers.RESULTS_READ]
    print_table("Small fits", header, rows)


def _scikit_learn(logistic):
    if not logistic:
        return [linear_model.Ridge(alpha=0, solver="cholesky"), linear_model.LinearRegression()]
    solvers = product(("newton-cholesky", "lbfgs"), (1e-4, 1e-6, 1e-8))
    return [linear_model.LogisticRegression(C=np.inf, solver=solver, tol=tol, max_iter=200) for solver, tol in solvers]


def _predictions(estimator, X, y):
    return estimator.fit(X, y).predict(X)


def _statsmodels(logistic, X, y):
    return sm.Logit(y, sm.add_constant(X)).fit(disp=0) if logistic else sm.OLS(y, sm.add_constant(X)).fit()


def _checked(estimator, X, y, logistic):
    answer = problems.reference(X, y, logistic)
    require(answer.error(problems.coefficients(estimator.fit(X, y))) <= OUR_TOLERANCE, "a coefficient is off")
    return answer


def _ratios(problem):
    """These tables are too large for anything to wait, so our fits include their standard errors and checks."""
    return [
        _race(sureline.LogisticRegression(), problem.X, problem.labels, peers.LOGISTIC),
        _race(sureline.LinearRegression(), problem.X, problem.values, peers.LEAST_SQUARES),
    ]


def _race(estimator, X, y, field):
    answer = _checked(estimator, X, y, field is peers.LOGISTIC)
    tried = [qualify(fit, X, y, answer) for name, fit in field.items() if name.startswith("scikit-learn")]
    fastest = min(seconds for seconds, _ in filter(None, tried))
    theirs = [fit for seconds, fit in filter(None, tried) if seconds < 2 * fastest + 0.02]
    return _in_turns(partial(estimator.fit, X, y), *theirs)


def _in_turns(*jobs, calls=1):
    """The time of the first, which is ours, and its ratio to the fastest of the others."""
    times = np.min([[time_per_call(f, calls, repeats=2, budget=1) for f in jobs] for _ in range(ROUNDS)], axis=0)
    return f"{duration(times[0])}, **{times[1:].min() / times[0]:.2g}**"


def _rare_indicator():
    """No finite maximum exists. scikit-learn stops somewhere, which counts as right."""
    problem = problems.numeric(500_000, 20, raw=True)
    y, rare = problem.labels, np.zeros(500_000)
    rare[np.flatnonzero(y)[::5000][:20]] = 1
    X = np.c_[problem.X, rare]
    ours = partial(sureline.LogisticRegression().fit, X, y)
    theirs = partial(peers.LOGISTIC["scikit-learn newton-cholesky"], X, y, None)
    model, answer = ours(), problems.reference(problem.X[rare == 0], y[rare == 0], logistic=True)
    require(model.summary().to_dict()["method"] == "firth", "the indicator was not noticed")
    require(answer.error(problems.coefficients(model)[:-1]) < 1e-3, "the other coefficients moved")
    return _in_turns(ours, theirs)
