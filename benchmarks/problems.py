"""The tables that are timed, and their right answers by plain NumPy and SciPy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit


@dataclass(frozen=True)
class Problem:
    X: object
    labels: np.ndarray
    values: np.ndarray


def numeric(rows, columns, raw, seed=0):
    """Raw columns have neighbour correlation 0.8, scales from 0.1 to 100 and means up to 10 deviations."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    if raw:
        X = X @ np.linalg.cholesky(0.8 ** np.abs(np.subtract.outer(range(columns), range(columns)))).T
    score = X @ rng.standard_normal(columns)
    if raw:
        X += rng.uniform(-10, 10, columns)
        X *= np.geomspace(0.1, 100, columns)
    return _with_targets(X, score, rng)


def with_categories(rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.standard_normal((rows, 10))).add_prefix("x")
    score = table.to_numpy() @ rng.standard_normal(10)
    for levels in (10, 100, 1000):
        codes = rng.integers(levels, size=rows)
        table[f"c{levels}"] = pd.Categorical.from_codes(codes, [f"{k:04}" for k in range(levels)])
        score += rng.standard_normal(levels)[codes]
    return _with_targets(table, score, rng)


def _with_targets(X, score, rng):
    score = 2 * (score - score.mean()) / score.std() - 1
    return Problem(X, (rng.logistic(size=len(score)) < score).astype(int), score + rng.standard_normal(len(score)))


@dataclass(frozen=True)
class Answer:
    coef: np.ndarray  # intercept first
    std_err: np.ndarray
    spread: np.ndarray  # of each column

    def error(self, coef):
        """The largest error as a share of the largest coefficient, with the columns standardised."""
        return np.abs((coef - self.coef) * self.spread).max() / np.abs(self.coef * self.spread).max()


def reference(X, y, logistic):
    """Newton's method on centred columns, run until nothing changes."""
    if isinstance(X, pd.DataFrame):
        dummies = pd.get_dummies(X.select_dtypes("category"), drop_first=True, sparse=True, dtype=float)
        Z = sparse.hstack([np.c_[np.ones(len(y)), X.select_dtypes("number")], dummies.sparse.to_coo()], "csr")
        back, spread = np.eye(Z.shape[1]), np.ones(Z.shape[1])
    else:
        mean, spread = X.mean(axis=0), np.r_[1, X.std(axis=0)]
        Z, back = np.c_[np.ones(len(y)), (X - mean) / spread[1:]], np.diag(1 / spread)
        back[0, 1:] = -mean / spread[1:]
    coef, step = np.zeros(Z.shape[1]), 1.0
    while np.abs(step).max() > 1e-11:
        fitted = expit(Z @ coef) if logistic else Z @ coef
        hessian = Z.T @ (sparse.diags(fitted * (1 - fitted)) @ Z if logistic else Z)
        covariance = np.linalg.inv(hessian.toarray() if sparse.issparse(hessian) else hessian)
        step = covariance @ (Z.T @ (y - fitted))
        coef += step
    noise = 1 if logistic else np.sum((y - fitted) ** 2) / (len(y) - len(coef))
    return Answer(back @ coef, np.sqrt(noise * np.diag(back @ covariance @ back.T)), spread)


def coefficients(model):
    return np.r_[np.ravel(model.intercept_), np.ravel(model.coef_)]
