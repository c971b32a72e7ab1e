from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import exact_least_squares
from samples import column, found, notes, numbers

from sureline import LinearRegression


def assert_exact(X, y, degree=1, intercept=True):
    terms = [[1] * intercept + [Fraction(x) ** k for x in row for k in range(1, degree + 1)] for row in X.tolist()]
    coef, std_err = exact_least_squares(terms, y.tolist())
    model = LinearRegression(degree, fit_intercept=intercept).fit(X, y)
    assert_allclose(column(model), coef, rtol=1e-13)
    assert_allclose(column(model, "std_err"), std_err, rtol=1e-9 if np.linalg.cond(X - X.mean(0)) < 1e6 else 1e-5)


def test_longley():
    data = sm.datasets.longley.load()
    assert_exact(data.exog.to_numpy(), data.endog.to_numpy())


@given(st.integers(0, 999), st.integers(2, 10), st.sampled_from([0, -6, 2000]))
def test_polynomials_agree_with_rational_arithmetic(seed, degree, offset):
    rng = np.random.default_rng(seed)
    x = offset + rng.uniform(-3, 3, 30)
    assert_exact(x[:, None], np.sin(x) + rng.normal(0, 0.01, 30), degree)


@given(st.integers(0, 999), st.integers(0, 9), st.booleans())
def test_nearly_collinear_columns_agree_with_rational_arithmetic(seed, digits, intercept):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(25, 1)) + rng.normal(size=(25, 4)) * 10.0**-digits
    assert_exact(X, X.sum(axis=1) + rng.normal(size=25), intercept=intercept)


@pytest.mark.parametrize(
    ("scales", "offsets", "unit"),
    [([1, 1000, 1], [0, 1.8e12, 2020], 1), ([1e-6, 1, 1e6], 0, 1), (1, 0, 1e-200), (1, 0, 1e200), (1e-200, 0, 1e-100)],
)
def test_units_do_not_matter(scales, offsets, unit):
    X, y, _ = numbers(40)
    X = X * scales + offsets
    coef = exact_least_squares(np.c_[np.ones(40), X], y)[0] if np.min(scales) > 1e-99 else None
    model, plain = LinearRegression().fit(X, y * unit), LinearRegression().fit(*numbers(40)[:2])
    assert coef is None or np.allclose(column(model), coef * unit, rtol=1e-13, atol=0)
    assert_allclose(column(model, "p_value")[1:], column(plain, "p_value")[1:], rtol=1e-4)


def test_one_far_off_row():
    X, y, _ = numbers(40)
    X[7, 1] = 1e12
    assert_exact(X, y)


def test_an_exact_polynomial_is_recovered_and_called_exact():
    x = np.arange(21.0)
    model = LinearRegression(5).fit(x[:, None], np.polyval(np.ones(6), x))
    assert_allclose(column(model), 1, rtol=1e-14)
    assert "exact to rounding" in notes(model)


def test_many_rows_with_a_large_offset_and_little_noise():
    rng = np.random.default_rng(0)
    x, noise = rng.integers(10**6, size=300_000) + 1.7e9, rng.integers(-1, 2, 300_000) / 1024
    model = LinearRegression().fit(x[:, None], 3 * x + noise)
    assert model.coef_[0] - 3 == pytest.approx(np.polyfit(x - x.mean(), noise, 1)[0], abs=1e-15)
    assert found(model)["residual_sd"] == pytest.approx(noise.std(), rel=1e-4)


def test_ridge_is_on_standardised_terms_and_spares_the_intercept():
    X, y, _ = numbers()
    X = X * [1, 1e3, 1e-3] + 5
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    model = LinearRegression(alpha=30).fit(X, y)
    assert_allclose(model.coef_ * X.std(axis=0), np.linalg.solve(Z.T @ Z + 30 * np.eye(3), Z.T @ y))
    assert model.predict(X).mean() == pytest.approx(y.mean())
    assert set(column(model, "p_value")) == {None}


def test_as_many_terms_as_rows_leaves_no_standard_errors():
    model = LinearRegression().fit([[0], [2]], [1, 5])
    assert_allclose(column(model), [1, 2])
    assert set(column(model, "std_err")) == {None}
