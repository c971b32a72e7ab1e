"""A penalised fit is the minimum of its objective, by whichever route it is found."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from outcome_samples import CASES, matrix, means, outcomes
from samples import column, found, numbers, quietly
from scipy.special import expit
from sklearn import linear_model

import sureline
from sureline.fitting import penalised

TABLE = outcomes()


@pytest.fixture(params=["by pieces", "by columns"])
def route(request, monkeypatch):
    if request.param == "by columns":
        monkeypatch.setattr(penalised, "MOST_GRAM_TERMS", 0)


def fit(case, table=TABLE, terms="x + age + site", **options):
    return sureline.fit(f"{case} ~ {terms}", table, **CASES[case] | options)


def assert_optimal(X, slopes, coef, alpha, ratio, weight=None):
    """`slopes` are those of each row's loss by its score."""
    weight = np.ones(len(X)) if weight is None else weight
    sd = np.sqrt(np.cov(X.T, aweights=weight, ddof=0).diagonal())
    pull = -(weight * slopes) @ X / sd - alpha * (1 - ratio) * coef * sd
    assert 0 < np.count_nonzero(coef) < len(coef)
    assert_allclose(pull[coef != 0], alpha * ratio * np.sign(coef[coef != 0]), rtol=1e-7)
    assert (np.abs(pull[coef == 0]) <= alpha * ratio).all()
    assert abs(weight @ slopes) < 1e-7 * alpha


@pytest.mark.parametrize(("case", "alpha"), [("poisson", 120), ("negbin", 30), ("gamma", 30), ("hits", 120)])
def test_the_conditions_hold_with_weights_and_an_offset(case, alpha, route):
    model = fit(
        case,
        terms="x + age + site + offset(log(n) / 9)",
        alpha=alpha,
        l1_ratio=0.8,
        weights="copies",
        weight_kind="count",
    )
    X, y, n = matrix(TABLE), TABLE[case].to_numpy(), TABLE["n"].to_numpy()
    score = X @ column(model) + np.log(n) / 9
    mean, weight = np.exp(score), TABLE["copies"].to_numpy() * (n if case == "hits" else 1)
    slopes = {"poisson": mean - y, "gamma": 1 - y / mean, "hits": expit(score) - y / n}.get(case)
    slopes = (mean - y) / (1 + mean / model.theta_) if slopes is None else slopes
    assert_optimal(X[:, 1:], slopes, column(model)[1:], alpha, 0.8, weight)


def test_ordered_classes(route):
    model, X = fit("grade", alpha=12, l1_ratio=1), matrix(TABLE)[:, 1:]
    y = TABLE["grade"].map(CASES["grade"]["order"].index).to_numpy()
    cuts = np.r_[-np.inf, model.cuts_, np.inf]
    below, above = (expit(cuts[y + k] - X @ model.coef_) for k in (0, 1))
    assert_optimal(X, 1 - below - above, model.coef_, 12, 1)


def test_many_classes_are_scikit_learns_whatever_the_reference(route):
    X = matrix(TABLE)[:, 1:]
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = linear_model.LogisticRegression(C=1 / 9, l1_ratio=0.7, solver="saga", tol=1e-11, max_iter=9999)
    expected = peer.fit(standard, TABLE["kind"]).predict_proba(standard)
    for reference in "pr":
        assert_allclose(means(fit("kind", alpha=9, l1_ratio=0.7, reference={"kind": reference}), TABLE), expected, 1e-6)


@pytest.mark.parametrize(("n", "p", "intercept"), [(200, 8, True), (40, 120, True), (200, 8, False), (40, 120, False)])
def test_least_squares_is_scikit_learns_in_any_units(n, p, intercept):
    X, y, _ = numbers(n, p)
    X, y = (X + 1e4 * intercept) * np.geomspace(1e-6, 1e6, p), 1000 * y
    sd = X.std(axis=0) if intercept else np.sqrt((X**2).mean(axis=0))
    model = sureline.LinearRegression(alpha=50 * n, l1_ratio=0.999, fit_intercept=intercept).fit(X, y)
    peer = linear_model.ElasticNet(50, l1_ratio=0.999, fit_intercept=intercept, tol=1e-14, max_iter=10**6)
    assert_allclose(model.coef_ * sd, peer.fit(X / sd, y).coef_, rtol=1e-6, atol=1e-6)
    assert found(model)["r_squared"] == pytest.approx(
        1 - ((y - model.predict(X)) ** 2).mean() / (y.var() if intercept else (y**2).mean())
    )


def test_the_zeros_are_those_of_the_terms_as_written():
    model = sureline.fit("gamma ~ x * age + x^2", TABLE, alpha=60, l1_ratio=1)
    columns = {"x": TABLE.x, "age": TABLE.age, "x^2": TABLE.x**2, "x:age": TABLE.x * TABLE.age}
    X = np.column_stack([columns[name] for name in column(model, "name")[1:]])
    assert_optimal(X, model.predict(TABLE) - TABLE["gamma"].to_numpy(), model.coef_, 60, 1)


def test_a_ridge_too_wide_to_factor_has_the_closed_form():
    X, y, _ = numbers(30, 5001)
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = standard.T @ np.linalg.solve(standard @ standard.T + 70 * np.eye(30), y - y.mean())
    model = sureline.LinearRegression(alpha=70).fit(X, y)
    assert_allclose(model.coef_ * X.std(axis=0), expected, rtol=1e-6, atol=1e-10)
    assert model.predict(X).mean() == pytest.approx(y.mean())


def test_constant_and_copied_columns_and_a_constant_target(route):
    X, y, _ = numbers()
    plain = sureline.LinearRegression(alpha=9, l1_ratio=1).fit(X, y)
    padded = np.c_[X, X[:, 0], np.full(len(X), 0.1)]
    model = sureline.LinearRegression(alpha=9, l1_ratio=1).fit(padded, y)
    assert model.coef_[-1] == 0
    assert_allclose(model.predict(padded), plain.predict(X), rtol=1e-7)
    flat = quietly(sureline.LinearRegression(alpha="auto", l1_ratio=1), X, np.full(len(X), 7.1))
    assert_allclose(flat.predict(X), 7.1)
