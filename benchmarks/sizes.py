"""Default fits from a few hundred rows to a million, beside scikit-learn's fastest solver whose answer is right."""

from functools import partial

import numpy as np

import sureline
from benchmarks import peers, problems
from benchmarks.measure import best_time, duration, print_table, require, time_per_call
from benchmarks.speed import OUR_TOLERANCE, qualify

SHAPES = [(400, 5), (4000, 12), (25_000, 8), (20_000, 900), (100_000, 500), (1_000_000, 50)]
ROUNDS = 3


def run():
    rows = [[f"{n:,} x {p}", *_ratios(problems.numeric(n, p, raw=True))] for n, p in SHAPES]
    rows.append(["1,000,000 x 50, standard", *_ratios(problems.numeric(1_000_000, 50, raw=False))])
    rows.append(["500,000 x 21, one rare pure indicator", _rare_indicator(), "", ""])
    print_table("Beside scikit-learn", ["raw columns", "logistic", 'with `inference="wald"`', "least squares"], rows)
    problem = problems.numeric(1000, 500, raw=True)
    seconds, model = best_time(partial(sureline.LogisticRegression().fit, problem.X, problem.labels), repeats=1)
    require(model.summary().to_dict()["method"] == "firth", "1,000 x 500 was not found separated")
    print_table("Firth's estimate", ["table", "sureline"], [["1,000 x 500", duration(seconds)]])


def _ratios(problem):
    X, logistic = problem.X, [sureline.LogisticRegression()]
    if X.size < 1e6:  # larger tables get Wald's intervals anyway
        logistic.append(sureline.LogisticRegression(inference="wald"))
    cells = _race(logistic, X, problem.labels, peers.LOGISTIC)
    return [*cells, ""][:2] + _race([sureline.LinearRegression()], X, problem.values, peers.LEAST_SQUARES)


def _race(estimators, X, y, field):
    answer = problems.reference(X, y, field is peers.LOGISTIC)
    for estimator in estimators:
        require(answer.error(problems.coefficients(estimator.fit(X, y))) <= OUR_TOLERANCE, "a coefficient is off")
    tried = [qualify(fit, X, y, answer) for name, fit in field.items() if name.startswith("scikit-learn")]
    fastest = min(seconds for seconds, _ in filter(None, tried))
    theirs = [fit for seconds, fit in filter(None, tried) if seconds < 2 * fastest + 0.02]
    return _in_turns([partial(each.fit, X, y) for each in estimators], theirs, calls=max(1, 400_000 // X.size // 4))


def _in_turns(ours, theirs, calls):
    times = np.min([[time_per_call(f, calls, repeats=2, budget=1) for f in ours + theirs] for _ in range(ROUNDS)], 0)
    return [f"{duration(own)}, **{times[len(ours) :].min() / own:.2g}**" for own in times[: len(ours)]]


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
    return _in_turns([ours], [theirs], calls=1)[0]
