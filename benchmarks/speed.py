"""Default fits, standard errors included, beside the fastest peer whose answer is right."""

import time
from functools import partial

import numpy as np

import sureline
from benchmarks import peers, problems
from benchmarks.measure import best_time, duration, peak_bytes, print_table, require

SHAPES = {
    "2,000,000 x 5, raw": partial(problems.numeric, 2_000_000, 5, raw=True),
    "1,000,000 x 50, raw": partial(problems.numeric, 1_000_000, 50, raw=True),
    "1,000,000 x 50, standard": partial(problems.numeric, 1_000_000, 50, raw=False),
    "100,000 x 500, raw": partial(problems.numeric, 100_000, 500, raw=True),
    "1,000,000 x 10 and 1,110 levels": partial(problems.with_categories, 1_000_000),
}
OUR_TOLERANCE, PEER_TOLERANCE = 1e-6, 1e-4
ROUNDS = 2


def run():
    headline, details = {True: [], False: []}, []
    for shape, make in SHAPES.items():
        problem = make()
        for logistic in (True, False):
            row, by_peer = _race(problem.X, problem.labels if logistic else problem.values, logistic)
            headline[logistic].append([shape, *row])
            details.append([shape, "logistic" if logistic else "least squares", by_peer])
    header = ["table", "sureline", "fastest peer that counts", "ratio", "reads of the data", "extra memory"]
    print_table("Logistic regression", header, headline[True])
    print_table("Least squares", header, headline[False])
    print_table("Every peer, first run", ["table", "model", "times"], details)


def _race(X, y, logistic):
    answer, is_array = problems.reference(X, y, logistic), isinstance(X, np.ndarray)
    ours = partial((sureline.LogisticRegression if logistic else sureline.LinearRegression)().fit, X, y)
    terms = ours().summary().to_dict()["terms"]
    for key in ("coef", "std_err"):
        error = np.abs(np.array([term[key] for term in terms]) / getattr(answer, key) - 1).max()
        require(error <= OUR_TOLERANCE, f"a {key} is off by {error:.1g} of itself")

    field = peers.LOGISTIC if logistic else peers.LEAST_SQUARES
    tried = {name: qualify(fit, X, y, answer) for name, fit in field.items() if is_array or name == "glum"}
    counting = {name: found for name, found in tried.items() if found}
    fastest = min(seconds for seconds, _ in counting.values())
    # A shared machine's speed drifts, so the leaders and we take turns.
    runners = {name: fit for name, (seconds, fit) in counting.items() if seconds < 2 * fastest} | {"ours": ours}
    times = {name: counting[name][0] if name in counting else np.inf for name in runners}
    for _ in range(ROUNDS):
        for name, fit in runners.items():
            times[name] = min(times[name], best_time(fit, repeats=3, budget=1)[0])
    our_time = times.pop("ours")
    best = min(times, key=times.get)
    reads = f"{our_time / best_time(lambda: X @ np.ones(X.shape[1]))[0]:.1f}" if is_array else ""
    size = X.nbytes if is_array else X.memory_usage().sum()
    row = [duration(our_time), f"{best}, {duration(times[best])}", f"**{times[best] / our_time:.1f}**", reads]
    by_peer = "; ".join(f"{name} {duration(found[0]) if found else 'wrong'}" for name, found in tried.items())
    return [*row, f"{peak_bytes(ours) / size:.0%}"], by_peer


def qualify(fit, X, y, answer):
    """A peer's time and call at its default tolerance or, if that is wrong, at the loosest that is right."""
    for tolerance in (None, 1e-5, 1e-6, 1e-8):
        start = time.perf_counter()
        coef = fit(X, y, tolerance)
        seconds, error = time.perf_counter() - start, answer.error(coef)
        if error <= PEER_TOLERANCE:
            return seconds, partial(fit, X, y, tolerance)
        if error > 0.1:  # it ran out of iterations, which no tolerance mends
            break
    return None
