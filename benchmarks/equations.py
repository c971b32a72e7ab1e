"""Equations: speed beside SciPy's curve_fit, and failures and coverage on simulated plates.

`python -m benchmarks.equations 200` simulates 200 plates of each kind, and times nothing.
"""

import sys
import warnings
from contextlib import suppress

import numpy as np
from scipy import optimize

import sureline
from benchmarks.measure import best_time, duration, print_table, require, time_per_call

DOSES = np.repeat(np.r_[0, np.geomspace(0.01, 100, 9)], 3)


def logistic4(x, bottom, top, ec50, hill):
    with np.errstate(all="ignore"):
        return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def michaelis_menten(x, vmax, km):
    return vmax * x / (km + x)


def exponential(x, plateau, initial, rate):
    return plateau + (initial - plateau) * np.exp(-rate * x)


def growth(x, top, rate, middle):
    return top / (1 + np.exp(-rate * (x - middle)))


def peak(x, baseline, height, center, width):
    return baseline + height * np.exp(-(((x - center) / width) ** 2) / 2)


def doses(rng, x, y, middle=(-1, 1), hill=(0.7, 2.5)):
    truth = [0.1 * y, y, x * 10 ** rng.uniform(*middle), rng.choice([-1, 1]) * rng.uniform(*hill)]
    return logistic4, DOSES * x, truth


# Each gives a shape, its x and its parameters, in the units x and y.
PLATES = {
    "logistic4, both plateaus seen": doses,
    "logistic4, EC50 near the last dose": lambda rng, x, y: doses(rng, x, y, middle=(1.5, 2.3)),
    "logistic4, steep": lambda rng, x, y: doses(rng, x, y, hill=(4, 12)),
    "logistic4, EC50 far beyond the doses": lambda rng, x, y: doses(rng, x, y, middle=(3, 5)),
    "michaelis_menten": lambda rng, x, y: (
        michaelis_menten,
        x * np.repeat(2.0 ** np.arange(-3, 4), 3),
        [y, x * 10 ** rng.uniform(-0.7, 1)],
    ),
    "exponential": lambda rng, x, y: (exponential, x * np.linspace(0, 1, 24), [0.2 * y, y, rng.uniform(1, 10) / x]),
    "growth": lambda rng, x, y: (
        growth,
        x * np.linspace(0, 1, 24),
        [y, rng.uniform(6, 20) / x, x * rng.uniform(0.3, 0.8)],
    ),
    "peak": lambda rng, x, y: (
        peak,
        x * np.linspace(5, 6, 40),
        [y, -y, x * rng.uniform(5.2, 5.8), x * rng.uniform(0.04, 0.2)],
    ),
}


def least_squares(shape, x, y, start):
    """What curve_fit reaches from the truth, or the truth's own if it fails."""
    with suppress(RuntimeError):
        start = optimize.curve_fit(shape, x, y, start, maxfev=5000)[0]
    return np.square(y - shape(x, *start)).sum()


def simulate(plate, count):
    rng, refused, worse, opened, covered = np.random.default_rng(0), 0, 0, 0, []
    for _ in range(count):
        x_unit, y_unit = 10 ** rng.uniform(-12, 6), 10 ** rng.uniform(-6, 9)
        shape, x, truth = plate(rng, x_unit, y_unit)
        y = shape(x, *truth) + rng.normal(0, y_unit * rng.uniform(0.01, 0.08), len(x))
        try:
            model = sureline.fit(f"y = {shape.__name__}(x)", {"x": x, "y": y})
        except sureline.SurelineError:
            refused += 1
            continue
        squares, terms = np.square(y - model.predict({"x": x})).sum(), model.summary().to_dict()["terms"]
        worse += squares > least_squares(shape, x, y, truth) * (1 + 0.01 / len(x))
        ends = np.array([[term["lower"], term["upper"]] for term in terms], dtype=float)
        opened += np.isnan(ends).any()
        covered.append(~((ends[:, 0] > truth) | (ends[:, 1] < truth)))
    shares = zip(terms, np.mean(covered, axis=0), strict=True)
    return refused, worse, f"{opened / count:.0%}", ", ".join(f"{term['name']} {share:.1%}" for term, share in shares)


def screen(count):
    """About half of the compounds are inactive, or have no plateau among the doses."""
    rng, compound = np.random.default_rng(0), np.repeat(np.arange(count), len(DOSES))
    ec50, hill, x = 10 ** rng.uniform(-2, 4, count), -rng.uniform(0.7, 2.5, count), np.tile(DOSES, count)
    y = logistic4(x, 5, 100, ec50[compound], hill[compound]) + rng.normal(0, 4, len(x))
    return {"x": x, "y": y, "compound": compound}


def against_curve_fit(shape, truth, x):
    y = shape(x, *truth) + np.random.default_rng(1).normal(0, 3, len(x))
    table, start, calls = {"x": x, "y": y}, np.array(truth) * 1.2, 20 if len(x) < 1000 else 1

    def ours():
        return sureline.fit(f"y = {shape.__name__}(x)", table).coef_

    def theirs():
        return optimize.curve_fit(shape, x, y, start)[0]

    require(np.allclose(ours(), theirs(), rtol=1e-3), shape.__name__)
    own, peer = time_per_call(ours, calls), time_per_call(theirs, calls)
    return shape.__name__, f"{len(x):,}", duration(own), duration(peer), f"{peer / own:.2g}"


def timings():
    x = np.random.default_rng(0).random(1_000_000)
    cases = [
        (logistic4, [5, 100, 1, 1.2], DOSES),
        (logistic4, [5, 100, 1, 1.2], 10 ** (4 * x - 2)),
        (exponential, [20, 100, 4], x),
        (michaelis_menten, [100, 0.2], x),
        (peak, [10, 50, 0.4, 0.1], x),
    ]
    header = ["shape", "rows", "sureline, no start", "curve_fit, from within 20%", "times as fast"]
    print_table("One curve", header, [against_curve_fit(*case) for case in cases])
    rows = []
    for formula in ("y = logistic4(x, by=compound)", "y = logistic4(x, by=compound, top=top)"):
        tables = map(screen, (250, 1000, 4000))
        times = [best_time(lambda f=formula, t=table: sureline.fit(f, t), repeats=2)[0] for table in tables]
        rows.append([f"`{formula}`", *map(duration, times)])
    print_table("A screen, with every profile interval", ["equation", "250 compounds", "1,000", "4,000"], rows)


def run(count=None):
    warnings.simplefilter("ignore")
    if count is None:
        timings()
    count = int(count or 1000)
    header = ["plate", "refused", "short of curve_fit from the truth", "with an open end", "coverage of 95% intervals"]
    rows = [[name, *simulate(plate, count)] for name, plate in PLATES.items()]
    print_table(
        f"{count:,} plates of each kind, with x in units from 1e-12 to 1e6 and y from 1e-6 to 1e9", header, rows
    )


if __name__ == "__main__":
    run(*sys.argv[1:])
