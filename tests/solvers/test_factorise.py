import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import column, found, mixed, notes, numbers, quietly, scores, target_for

from sureline import LinearRegression, LogisticRegression, SurelineWarning
from sureline.policy import POLICY


@pytest.fixture(params=["QR", "confirmed guess"])
def either_route(request, monkeypatch):
    if request.param != "QR":
        monkeypatch.setattr(POLICY, "costly_qr_work", 0)


@pytest.mark.usefixtures("either_route")
@pytest.mark.parametrize("estimator", [LinearRegression, LogisticRegression])
@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (lambda X: X["age"] * 1.8 + 32, r"extra \(follows from age\)"),
        (lambda X: X["age"] - X["dose"] / 3, r"extra \(follows from dose and age\)"),
        (lambda X: 0.1, r"extra \(constant\)"),
        (lambda X: (X["site"] != "a") * 1.0, r"extra \(follows from site\[b\] and site\[c\]\)"),
    ],
)
def test_a_redundant_term_is_dropped_and_named(estimator, extra, reason):
    X, *targets = mixed()
    y = target_for(estimator, *targets)
    with pytest.warns(SurelineWarning, match=reason):
        model = estimator().fit(X.assign(extra=extra(X)), y)
    plain = estimator().fit(X, y)
    assert found(model)["dropped_terms"] == ["extra"]
    assert_allclose(np.ravel(model.coef_), [*np.ravel(plain.coef_), 0])
    assert_allclose(column(model, "std_err"), column(plain, "std_err"))


def test_a_sum_of_timestamps_is_redundant_at_their_own_rounding():
    X, y, _ = numbers()
    start, length = 1.7e9 + 1000 * X[:, 0], np.exp(X[:, 1])
    table = pd.DataFrame({"start": start, "length": length, "end": start + length})
    assert found(quietly(LinearRegression(), table, y))["dropped_terms"] == ["end"]


@pytest.mark.parametrize("n", [30_000, 130_000, 260_000])
def test_rounding_over_many_equal_rows_does_not_pass_for_a_term(n):
    for seed in range(6):
        x, y, _ = numbers(n, 2, seed)
        model = quietly(LinearRegression(4), np.c_[1000.0 * (x[:, 0] > 3.6), x[:, 1]], y)
        assert found(model)["dropped_terms"] == ["x0^2", "x0^3", "x0^4"]


def test_strong_collinearity_is_kept_with_a_note():
    X, y, _ = numbers()
    X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    model = LinearRegression().fit(X, y)
    assert found(model)["dropped_terms"] == []
    assert "Strong collinearity: x0 and x1" in notes(model)


def test_a_wide_model_keeps_the_note_although_its_inflation_is_only_estimated(monkeypatch):
    monkeypatch.setattr("sureline.linalg.factor.WIDE", 1)
    rng = np.random.default_rng(0)
    apart = np.linalg.qr(np.c_[np.ones(200), rng.normal(size=(200, 12))])[0][:, 1:]
    for j in range(1, 12):
        X = apart.copy()
        X[:, j] = X[:, j - 1] + X[:, j] / 10.2  # a variance inflation of 105
        assert f"Strong collinearity: x{j - 1} and x{j}" in notes(LinearRegression().fit(X, rng.normal(size=200)))


def test_two_points_give_their_line_whatever_the_degree():
    with pytest.warns(SurelineWarning, match="redundant"):
        model = LinearRegression(degree=3).fit([[1], [3]], [2, 6])
    assert found(model)["dropped_terms"] == ["x0^2", "x0^3"]
    assert model.predict([[10]]) == pytest.approx([20])


def test_the_square_of_a_two_valued_column_is_dropped():
    X, y, _ = numbers(p=1)
    X = np.c_[X, np.resize([3, 8], 200)]
    model = quietly(LinearRegression(2), X, y)
    Z = np.c_[np.ones(200), X[:, 0], X[:, 0] ** 2, X[:, 1]]
    assert found(model)["dropped_terms"] == ["x1^2"]
    assert_allclose(column(model), np.linalg.lstsq(Z, y)[0])


@pytest.mark.parametrize("estimator", [LinearRegression, LogisticRegression])
def test_a_column_that_varies_only_outside_the_sample_is_kept(estimator):
    X, *targets = numbers(200_000)
    y = target_for(estimator, *targets)
    X[:, 2], y[1:5] = 0, [0, 1, 1, 1]
    X[1:5, 2] = 1
    model = estimator().fit(X, y)
    fitted = model.predict(X[1:5]) if estimator is LinearRegression else 1 / (1 + np.exp(-scores(model, X[1:5])))
    assert fitted.mean() == pytest.approx(0.75)
