"""The perceptron's whole fit, verdict included, beside scikit-learn's default."""

from functools import partial

import numpy as np
from sklearn import linear_model

import sureline
from benchmarks import problems
from benchmarks.measure import best_time, duration, print_table, require


def run():
    problem, rows = problems.numeric(1_000_000, 50, raw=False), []
    X = problem.X
    for separable, y in (True, X @ np.random.default_rng(1).standard_normal(50) > 1), (False, problem.labels):
        models = sureline.Perceptron(), linear_model.Perceptron()
        ours, theirs = (best_time(partial(model.fit, X, y), repeats=3, budget=15)[0] for model in models)
        errors = [int((model.predict(X) != y).sum()) for model in models]
        require(models[0].separable_ == separable == (errors[0] == 0), "the verdict")
        name = "separable" if separable else "overlapping"
        rows.append(
            [name, duration(ours), duration(theirs), f"**{theirs / ours:.1f}**", "{:,} and {:,}".format(*errors)]
        )
    print_table("Perceptron, 1,000,000 x 50", ["classes", "sureline", "scikit-learn", "ratio", "errors"], rows)
