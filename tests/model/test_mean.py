"""A nonlinear mean, fitted here by SciPy, gets its predictions and answers from the code that serves a design."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import column
from scipy import optimize, stats

import sureline
from sureline.design.design import Design
from sureline.design.terms import Coded, Scaled, Term
from sureline.formula import tree
from sureline.inference.uncertainty import Coefficient, Uncertainty
from sureline.model.mean import Mean

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"conc": np.tile([0, 0.5, 1, 2, 4, 8.0], 4), "state": np.repeat(["plain", "treated"], 12)})
NAMES = ["Vmax", "Km[plain]", "Km[treated]", "blank"]


def rate(table, coef):
    vmax, plain, treated, blank = coef
    return blank + vmax * table["conc"] / (np.where(table["state"] == "plain", plain, treated) + table["conc"])


def slopes(f, at):
    """By complex steps, which are exact."""
    return np.array([np.imag(f(at + 1e-30j * each)) * 1e30 for each in np.eye(len(at))]).T


TABLE["rate"] = rate(TABLE, [10, 1, 3, 0.5]) + rng.normal(0, 0.2, 24)
COEF, COVARIANCE = optimize.curve_fit(lambda _, *coef: rate(TABLE, coef), TABLE["conc"], TABLE["rate"], [9, 1, 1, 0])
T = stats.t.ppf(0.975, 20)


@dataclass
class Written:
    matrix: np.ndarray

    def matvec(self, coef):
        return self.matrix @ coef

    def rmatvec(self, by_row):
        return self.matrix.T @ by_row

    def squared_lengths(self, root):
        return np.square(self.matrix @ root).sum(axis=1)


class MichaelisMenten(Mean):
    is_linear = False

    def parameters(self, design):
        vmax, blank = (Term((Scaled(tree.column(name)),)) for name in ("Vmax", "blank"))
        return Design((), (vmax, Term(categories=(Coded("Km", ("plain", "treated"), False),)), blank), False)

    def value(self, rows, coef):
        table = {"conc": rows.values(tree.column("conc")), "state": np.where(rows.levels["state"], "treated", "plain")}
        return rate(table, coef[SLOTS])

    def jacobian(self, rows, coef):
        return Written(slopes(lambda each: self.value(rows, each), coef))


SLOTS = np.array([1, 3, 4, 2])  # the constant comes first, and levels last


@pytest.fixture(scope="module")
def fitted():
    estimator = sureline.fit("rate ~ conc + state", TABLE)
    line, coef, errors = estimator.model_, np.zeros(5), np.sqrt(COVARIANCE.diagonal())
    coef[SLOTS] = COEF
    terms = map(Coefficient, NAMES, COEF, errors, COEF - T * errors, COEF + T * errors, 0.01 + 0 * COEF)
    estimator.model_ = replace(
        line,
        mean=MichaelisMenten(),
        outcome=replace(line.outcome, scale=1.0),
        coef=coef,
        user_coef=coef,
        uncertainty=Uncertainty(SLOTS, np.linalg.cholesky(COVARIANCE), 5, 20),
        findings=replace(line.findings, terms=tuple(terms)),
    )
    return estimator


def delta_method(f):
    jacobian = np.atleast_2d(slopes(f, COEF))
    return np.ravel(f(COEF)), np.sqrt(np.sum(jacobian @ COVARIANCE * jacobian, axis=1))


def test_predictions_and_their_band(fitted):
    value, error = delta_method(lambda coef: rate(TABLE, coef))
    assert_allclose(fitted.predict(TABLE), value)
    assert_allclose(fitted.predict_interval(TABLE), np.c_[value - T * error, value + T * error])


def test_the_inverse_is_where_the_curve_and_its_band_reach_the_value(fitted):
    (found,) = fitted.invert(5, at={"state": "treated"})
    assert found["x"] == pytest.approx(COEF[2] * (5 - COEF[3]) / (COEF[0] + COEF[3] - 5))
    ends = fitted.predict_interval({"conc": [found["lower"], found["upper"]], "state": ["treated"] * 2})
    assert_allclose([ends[0, 1], ends[1, 0]], 5)


def test_average_effects_of_a_dose_with_zeros_and_of_a_group(fitted):
    def effects(coef):
        km = np.where(TABLE["state"] == "plain", coef[1], coef[2])
        change = rate(TABLE.assign(state="treated"), coef) - rate(TABLE.assign(state="plain"), coef)
        return np.array([np.mean(coef[0] * km / (km + TABLE["conc"]) ** 2), np.mean(change)])

    found = fitted.effects(TABLE)
    assert_allclose([found["estimate"], found["std_err"]], delta_method(effects), rtol=1e-6)


def test_the_tables_list_the_parameters(fitted):
    summary = fitted.summary()
    assert [row[0] for row in summary.tables()[0][1:]] == NAMES
    assert_allclose(summary.to_frame()["coef"], column(fitted))
    assert_allclose(fitted.covariance(), COVARIANCE)
