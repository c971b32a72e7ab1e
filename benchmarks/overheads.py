"""Other layouts, prediction, growth and the one-off compilation."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn import linear_model

import sureline
from benchmarks import problems
from benchmarks.measure import best_time, duration, print_table, require, time_per_call

FIRST_FIT = """
import time, numpy as np, sureline
X, model = np.random.default_rng(0).normal(size=(200_000, 5)), sureline.LogisticRegression()
start = time.perf_counter()
model.fit(X, X[:, 0] > X[::-1, 1])
print(time.perf_counter() - start)
"""


def run():
    problem = problems.numeric(1_000_000, 50, raw=True)
    _layouts(problem)
    _beside_scikit_learn(problem)
    _compilation()


def _layouts(problem):
    X, rows = problem.X, []
    layouts = {"Fortran order": np.asfortranarray(X), "pandas": pd.DataFrame(X), "polars": pl.from_numpy(X)}
    for estimator, y in (sureline.LogisticRegression(), problem.labels), (sureline.LinearRegression(), problem.values):
        expected = problems.coefficients(estimator.fit(X, y))
        for each in layouts.values():
            require(np.allclose(problems.coefficients(estimator.fit(each, y)), expected, rtol=1e-8), "layouts differ")
        fits = [partial(estimator.fit, each, y) for each in (X, *layouts.values())]
        fits.append(partial(estimator.fit, X[:100_000], y[:100_000]))
        array, *others, tenth = np.min([[best_time(fit, 2)[0] for fit in fits] for _ in range(5)], axis=0)
        rows.append([type(estimator).__name__, *(f"{t / array:.2f}" for t in others), f"{array / tenth:.1f}"])
    header = ["1,000,000 x 50", *layouts, "growth from 100,000 rows"]
    print_table("Time as a multiple of the C-order array's", header, rows)


def _beside_scikit_learn(problem):
    rows = []

    def compare(name, ours, theirs, calls):
        a, b = np.min([[time_per_call(f, calls) for f in (ours, theirs)] for _ in range(3)], axis=0)
        rows.append([name, duration(a), duration(b), f"**{b / a:.1f}**"])

    for ours, theirs, y, method in [
        (sureline.LinearRegression(), linear_model.LinearRegression(), problem.values, "predict"),
        (sureline.LogisticRegression(), linear_model.LogisticRegression(max_iter=1), problem.labels, "predict_proba"),
    ]:
        ours.fit(problem.X, y)
        theirs.fit(problem.X[:1000], y[:1000])
        theirs.coef_, theirs.intercept_ = ours.coef_, ours.intercept_
        for X, calls in (problem.X[:1], 500), (problem.X, 1):
            both = [partial(getattr(model, method), X) for model in (ours, theirs)]
            require(np.allclose(both[0](), both[1]()), method)
            compare(f"`{method}`, {len(X):,} x 50", *both, calls)
    print_table("Prediction", ["job", "sureline", "scikit-learn", "ratio"], rows)


def _compilation():
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        times = [float(subprocess.check_output([sys.executable, "-c", FIRST_FIT], env=environment)) for _ in range(2)]
    print_table("The first large fit", ["after installing", "in each later process"], [map(duration, times)])
