"""One seeded table with a target for every family."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import sureline

# The target's column has the name of its case.
CASES = {
    "poisson": {"model": "poisson"},
    "negbin": {"model": "negbin"},
    "gamma": {"model": "gamma"},
    "hits": {"trials": "n"},
    "probit": {"trials": "n", "link": "probit"},
    "cloglog": {"link": "cloglog"},
    "kind": {},
    "grade": {"model": "ordinal", "order": ["low", "fair", "good", "top"]},
}
TERMS = "x + age + site"
SLOPE = 0.5  # of x, for every target and for the class "q"


def outcomes(n=300, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=n), "age": rng.normal(50, 9, n), "site": rng.choice(list("abc"), n)})
    score = (SLOPE * table["x"] + (table["age"] - 50) / 30 + 0.4 * (table["site"] == "b")).to_numpy()
    trials, mean = rng.integers(1, 12, n), np.exp(1 + score)
    return table.assign(
        n=trials,
        copies=rng.integers(1, 4, n),
        poisson=rng.poisson(mean),
        negbin=rng.negative_binomial(2, 2 / (2 + mean)),
        gamma=rng.gamma(3, mean / 3),
        hits=rng.binomial(trials, expit(score)),
        kind=np.array(list("pqr"))[(np.c_[0 * score, score, -score / 2] + rng.gumbel(size=(n, 3))).argmax(axis=1)],
        grade=np.array(CASES["grade"]["order"])[np.searchsorted([-1, 0.2, 1.3], score + rng.logistic(size=n))],
        probit=rng.binomial(trials, ndtr(score)),
        cloglog=1 * (np.exp(score) > rng.exponential(size=n)),
    )


def fit(case, table, terms=TERMS, **options):
    """With Wald's intervals, which are quick, and without warnings."""
    defaults = {} if case == "gamma" else {"inference": "wald"}
    with warnings.catch_warnings(action="ignore", category=sureline.SurelineWarning):
        return sureline.fit(f"{case} ~ {terms}", table, **defaults | CASES[case] | options)


def matrix(table):
    """The columns of `TERMS`."""
    return np.c_[np.ones(len(table)), table[["x", "age"]], table["site"] == "b", table["site"] == "c"].astype(float)


def means(model, table):
    return model.predict_proba(table) if hasattr(model, "predict_proba") else model.predict(table)
