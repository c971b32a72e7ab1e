import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from samples import column, found, numbers
from sklearn import linear_model

from sureline import LogisticRegression, SurelineError
from sureline.solvers import newton


def assert_is_the_maximum(X, y, rtol=1e-6):
    """Against statsmodels, which is given standardised columns."""
    spread = X.std(axis=0)
    peer = sm.Logit(y, sm.add_constant((X - X.mean(axis=0)) / spread)).fit(disp=0, tol=1e-12, maxiter=100)
    model = LogisticRegression(inference="wald").fit(X, y)
    assert_allclose(column(model)[1:] * spread, peer.params[1:], rtol=rtol)
    assert_allclose(column(model, "std_err")[1:] * spread, peer.bse[1:], rtol=rtol)
    assert found(model)["log_likelihood"] == pytest.approx(peer.llf, rel=1e-10)


@pytest.mark.parametrize("n", [100, 200_000])
def test_raw_units(n):
    X, _, y = numbers(n, 4)
    assert_is_the_maximum(X * [1e-6, 1e6, 1e3, 1] + [0, 0, 1.7e9, 2020], y)


def test_wide_tables():
    X, _, y = numbers(60_000, 70)
    assert_is_the_maximum(X, y)


def test_rows_sorted_by_class():
    X, _, y = numbers(200_000)
    order = np.argsort(y)
    assert_is_the_maximum(X[order], y[order])


def test_rare_events():
    X = numbers(200_000)[0]
    assert_is_the_maximum(X, np.random.default_rng(5).logistic(size=200_000) < X[:, 0] - 9.5)


def test_a_sample_that_misleads():
    X, _, y = numbers(170_000)
    y[::11] = 1 - y[::11]
    y[::13] = X[::13, 1] > 0.1
    assert_is_the_maximum(X, y)


@pytest.mark.parametrize("n", [300, 200_000])
@pytest.mark.parametrize("far", [1e4, 1e9, 1e12])
def test_a_far_off_row_on_its_own_side_changes_nothing(n, far):
    X, _, y = numbers(n)
    without = LogisticRegression().fit(X[1:], y[1:])
    X[0, 0], y[0] = far, 1
    model = LogisticRegression().fit(X, y)
    assert found(model)["separation"] == "none"
    assert_allclose(column(model), column(without), rtol=1e-6)


@pytest.mark.parametrize("n", [300, 200_000])
def test_a_far_off_row_on_the_wrong_side_is_balanced(n):
    X, _, y = numbers(n)
    X[1, 0], y[1] = 1e9, 0
    residuals = y - LogisticRegression().fit(X, y).predict_proba(X)[:, 1]
    Z = np.c_[np.ones(n), X]
    assert_allclose(residuals @ Z / (np.abs(residuals) @ np.abs(Z)), 0, atol=1e-6)


@pytest.mark.parametrize("n", [200, 200_000])
def test_ridge_is_scikit_learns_on_standardised_columns(n):
    X, _, y = numbers(n)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = linear_model.LogisticRegression(C=1 / 20, solver="newton-cholesky", tol=1e-12).fit(Z, y)
    model = LogisticRegression(alpha=20).fit(X * 1000 + 7, y)
    assert_allclose(model.predict_proba(X * 1000 + 7), peer.predict_proba(Z), atol=1e-8)
    assert set(column(model, "p_value")) == {None}


def test_a_fit_that_has_not_converged_is_an_error(monkeypatch):
    monkeypatch.setattr(newton, "MAX_STEPS", 2)
    X, _, y = numbers()
    with pytest.raises(SurelineError, match="did not converge"):
        LogisticRegression().fit(X, y)
