"""Correct digits with default settings, against exact rational arithmetic on the data as printed.

NIST's regressions need their data: set NIST to a folder with Filip.csv and the rest, each with y first.
"""

import csv
import os
import runpy
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from sklearn import linear_model

import sureline
from benchmarks.measure import print_table
from benchmarks.problems import coefficients

# By path, since some peers install a top-level package called tests.
exact_least_squares = runpy.run_path(str(Path(__file__).parent.parent / "tests/oracles.py"))["exact_least_squares"]

NIST_DEGREES = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10, "Longley": 1}
NIST_DEGREES |= {f"Wampler{k}": 5 for k in range(1, 6)}


def run():
    warnings.simplefilter("ignore")  # importing statsmodels turns some back on
    header = ["data", "sureline", "its standard errors", "scikit-learn", "statsmodels", "glum", "NumPy lstsq"]
    print_table("Correct digits in the worst coefficient", header, [_digits_on(*each) for each in _data_sets()])
    header = ["interval", "covered"]
    print_table("Coverage of 95% intervals for a slope, 2,000 samples of 40 rows", header, _coverage())


def _data_sets():
    folder = os.environ.get("NIST")
    for name, degree in NIST_DEGREES.items() if folder else ():
        with (Path(folder) / f"{name}.csv").open() as file:
            rows = [list(map(Fraction, row)) for row in list(csv.reader(file))[1:]]
        yield name, rows, degree, not name.startswith("NoInt")
    yield "a cubic in the year", [[(year - 2000) ** 3 + year % 3, year] for year in range(1990, 2026)], 3, True
    yield "millisecond timestamps", [[7 + k + k % 4, 1_800_000_000_000 + 1000 * k] for k in range(60)], 1, True
    yield "columns 1e12 apart", [[k + k % 5, 10**6 * (k % 7), Fraction(k, 10**6)] for k in range(40)], 1, True


def _digits_on(name, rows, degree, intercept):
    terms = [[1] * intercept + [x**k for x in row[1:] for k in range(1, degree + 1)] for row in rows]
    coef, std_err = exact_least_squares(terms, [row[0] for row in rows])
    table, Z = np.array(rows, dtype=float), np.array(terms, dtype=float)
    y, powers = table[:, 0], Z[:, int(intercept) :]
    ours = sureline.LinearRegression(degree, fit_intercept=intercept).fit(table[:, 1:], y).summary().to_dict()["terms"]

    def peer(model):
        try:
            return coefficients(model.fit(powers, y))[1 - intercept :]
        except np.linalg.LinAlgError:
            return None

    return [
        name,
        _digits([term["coef"] for term in ours], coef),
        _digits([term["std_err"] for term in ours], std_err) if all(std_err) else "exact fit",
        _digits(peer(linear_model.LinearRegression(fit_intercept=intercept)), coef),
        _digits(sm.OLS(y, Z).fit().params, coef),
        _digits(peer(GeneralizedLinearRegressor(alpha=0, fit_intercept=intercept)), coef),
        _digits(np.linalg.lstsq(Z, y)[0], coef),
    ]


def _digits(found, exact):
    if found is None:
        return "fails"
    error = np.abs(np.array(found) / exact - 1).max()
    return f"{np.clip(-np.log10(max(error, 1e-16)), 0, 15) + 0.0:.1f}"


def _coverage():
    rng = np.random.default_rng(0)
    models = {
        "least squares, Student's t": sureline.LinearRegression(),
        "logistic, profile (default)": sureline.LogisticRegression(),
        "logistic, Wald": sureline.LogisticRegression(inference="wald"),
        "Firth, penalised profile": sureline.LogisticRegression(firth=True),
    }
    covered = dict.fromkeys(models, 0)
    for _ in range(2000):
        X = rng.standard_normal((40, 1))
        for name, model in models.items():
            y = X[:, 0] + rng.standard_normal(40) if "squares" in name else rng.logistic(size=40) < X[:, 0]
            slope = model.fit(X, y).summary().to_dict()["terms"][1]
            covered[name] += slope["lower"] < 1 < slope["upper"]
    return [[name, f"{count / 2000:.1%}"] for name, count in covered.items()]
