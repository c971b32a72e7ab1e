"""Right answers by slow and simple means."""

from fractions import Fraction

import numpy as np
from scipy.optimize import linprog


def exact_least_squares(terms, y):
    """Coefficients and standard errors from the normal equations, in rational arithmetic."""
    Z = np.array([[Fraction(value) for value in row] for row in terms])
    y, (n, p) = np.array([Fraction(value) for value in y]), Z.shape
    system = np.c_[Z.T @ Z, Z.T @ y, np.eye(p, dtype=int).astype(object)]
    for j in range(p):
        system[j] /= system[j, j]
        for i in set(range(p)) - {j}:
            system[i] -= system[i, j] * system[j]
    coef, residuals = system[:, p], y - Z @ system[:, p]
    variances = system[:, p + 1 :].diagonal() * (residuals @ residuals) / (n - p)
    return coef.astype(float), np.sqrt(variances.astype(float))


def separation_by_linear_program(X, y):
    signed = np.c_[np.ones(len(y)), X] * np.where(y, 1, -1)[:, None]
    n, p = signed.shape
    if linprog(np.zeros(p), A_ub=-signed, b_ub=-np.ones(n), bounds=(None, None)).status == 0:
        return "complete"
    furthest = linprog(-signed.sum(axis=0), A_ub=-signed, b_ub=np.zeros(n), bounds=(-1, 1))
    return "quasi" if -furthest.fun > 1e-7 else "none"


def firth_objective(X, y, coef):
    Z = np.c_[np.ones(len(y)), X]
    score = Z @ coef
    information = (Z.T / (2 + 2 * np.cosh(score))) @ Z
    return (y * score - np.logaddexp(0, score)).sum() + np.linalg.slogdet(information)[1] / 2
