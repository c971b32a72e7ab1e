"""How often the lack-of-fit note appears: for right models, where it should not, and for wrong ones."""

import warnings

import numpy as np
from scipy.special import expit

import sureline
from benchmarks.measure import print_table

STANDARDS = 2.0 ** np.arange(8)


def calibration(rng, bend, copies=2, spread=lambda x: 1):
    x = np.repeat(STANDARDS, copies)
    return sureline.fit("y ~ x", {"x": x, "y": x - bend * 20 * (x / 64 - 1) ** 2 + rng.normal(size=len(x)) * spread(x)})


def factorial(rng, bend):
    a, b = np.divmod(np.repeat(np.arange(6), 2), 3)
    return sureline.fit("y ~ C(a) + C(b)", {"a": a, "b": b, "y": a + b + bend * 8 * a * b + rng.normal(size=12)})


def k_of_n(rng, bend, rows=60, trials=lambda rng, rows: np.full(rows, 50), as_shares=False):
    x, g, n = rng.normal(size=rows), np.arange(rows) % 2, trials(rng, rows)
    p = expit(x / 2 + bend * 0.7 * (np.minimum(x**2, 4) - 1))
    k = rng.binomial(n, rng.beta(8 * p, 8 * (1 - p)))
    if as_shares:
        return sureline.fit("y ~ x + C(g)", {"x": x, "g": g, "y": k / n, "n": n}, weights="n", model="logistic")
    return sureline.fit("k ~ x + C(g)", {"x": x, "g": g, "k": k, "n": n}, trials="n")


def counts(rng, bend, as_rates=False, is_quasi=False):
    x, z, t = rng.normal(size=200), rng.normal(size=200), rng.lognormal(2, 1.5, 200)
    mean = t * np.exp(x / 3 + bend * 0.4 * np.minimum(x**2, 4))
    k = rng.poisson(rng.gamma(mean / 3, 3) if is_quasi else mean * rng.gamma(3, 1 / 3, 200))
    if as_rates:
        return sureline.fit("y ~ x + z", {"x": x, "z": z, "y": k / t, "t": t}, weights="t", model="poisson")
    return sureline.fit("k ~ x + z + offset(log(t))", {"x": x, "z": z, "k": k, "t": t}, model="poisson")


DESIGNS = {
    "8 standards in duplicate": calibration,
    "the same in triplicate, with a spread of 3% of x": lambda rng, bend: calibration(rng, bend, 3, lambda x: 0.03 * x),
    "a 2 x 3 design in duplicate": factorial,
    "overdispersed k of 50, 60 rows": k_of_n,
    "the same with 20 rows": lambda rng, bend: k_of_n(rng, bend, 20),
    "overdispersed shares of 5 to 500": lambda rng, bend: k_of_n(
        rng, bend, trials=lambda rng, rows: np.rint(5 * 100 ** rng.random(rows)).astype(int), as_shares=True
    ),
    "negative binomial counts, uneven exposure": counts,
    "the same as rates": lambda rng, bend: counts(rng, bend, as_rates=True),
    "counts with four times the variance": lambda rng, bend: counts(rng, bend, is_quasi=True),
}


def alarms(design, bend, runs):
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):
        notes = [design(rng, bend).model_.findings.notes for _ in range(runs)]
    return np.mean([any("Lack of fit" in str(note) for note in each) for each in notes])


def run(runs=1000):
    rows = [[name, *(f"{alarms(design, bend, runs):.1%}" for bend in (0, 1))] for name, design in DESIGNS.items()]
    print_table(f"Lack-of-fit notes in {runs:,} fits", ["design", "right model", "wrong model"], rows)
