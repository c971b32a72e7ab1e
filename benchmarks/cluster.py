"""Logistic regression beside dask-glm, on the same two workers and the same persisted arrays."""

from functools import partial

import dask.array as da
import numpy as np
from dask_glm import algorithms
from dask_glm.families import Logistic
from distributed import Client, wait

import sureline
from benchmarks import problems
from benchmarks.measure import best_time, duration, print_table, require

ROWS, COLUMNS, PARTITIONS, ACCURACY = 4_000_000, 20, 8, 1e-6


def run():
    rows = []
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        for raw in (False, True):
            problem = problems.numeric(ROWS, COLUMNS, raw)
            answer = problems.reference(problem.X, problem.labels, logistic=True)
            with_ones = np.c_[np.ones(ROWS), problem.X]
            X, X1, y = (_spread(client, array) for array in (problem.X, with_ones, problem.labels))
            ours, model = best_time(partial(sureline.LogisticRegression().fit, X, y), repeats=4, budget=20)
            require(answer.error(problems.coefficients(model)) <= ACCURACY, "the fit on the cluster")
            times = {name: _peer(getattr(algorithms, name), X1, y, answer) for name in ("newton", "lbfgs")}
            shown = [duration(seconds) if seconds else "never as accurate" for seconds in times.values()]
            ratio = min(filter(None, times.values())) / ours
            rows.append(["raw" if raw else "standard", duration(ours), *shown, f"**{ratio:.1f}**"])
    header = ["columns", "sureline", "dask-glm newton", "dask-glm lbfgs", "ratio"]
    print_table(f"{ROWS:,} x {COLUMNS} on two workers, to an accuracy of {ACCURACY:g}", header, rows)


def _spread(client, array):
    parts = np.array_split(array, PARTITIONS)
    blocks = [da.from_delayed(client.scatter(part), part.shape, part.dtype) for part in parts]
    spread = da.concatenate(blocks).persist()
    wait(spread)
    return spread


def _peer(solve, X, y, answer):
    """Its time at the loosest tolerance that is as accurate."""
    for tolerance in (1e-1, 1e-2, 1e-4, 1e-8):
        fit = partial(solve, X, y, family=Logistic, tol=tolerance, max_iter=100)
        seconds, coef = best_time(fit, repeats=2, budget=10)
        if answer.error(np.asarray(coef)) <= ACCURACY:
            return seconds
    return None
