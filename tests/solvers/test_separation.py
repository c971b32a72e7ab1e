import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import firth_objective, separation_by_linear_program
from samples import column, found, numbers, quietly
from scipy.optimize import minimize

from sureline import LogisticRegression, SurelineError, SurelineWarning
from sureline.policy import POLICY


@settings(max_examples=150)
@given(st.integers(0, 9999), st.integers(6, 40), st.integers(1, 4), st.booleans())
def test_the_verdict_is_that_of_a_linear_program_over_all_rows(seed, n, p, whole):
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (n, p)).astype(float) if whole else rng.normal(size=(n, p))
    y = rng.logistic(size=n) < 3 * X @ rng.normal(size=p)
    assume(0 < y.sum() < n)
    units = 10.0 ** rng.integers(-6, 7, p)
    model = quietly(LogisticRegression(inference="wald"), X * units, y)
    assert found(model)["separation"] == separation_by_linear_program(X, y)


def test_firth_on_a_two_by_two_table_adds_a_half_to_each_cell():
    with pytest.warns(SurelineWarning, match="separated by x0.*Firth") as caught:
        model = LogisticRegression().fit([[0], [0], [1]], [0, 1, 1], [7, 3, 5])
    assert len(caught) == 1
    assert found(model)["method"] == "firth"
    assert_allclose(column(model), [np.log(3.5 / 7.5), np.log(5.5 / 0.5) - np.log(3.5 / 7.5)])


@pytest.mark.parametrize("separated", [False, True])
def test_firth_maximises_the_penalised_likelihood(separated):
    X, _, y = numbers(40)
    y = X[:, 0] > X[:, 1] if separated else y
    best = minimize(lambda coef: -firth_objective(X, y, coef), np.zeros(4), method="BFGS", tol=1e-9, jac="3-point")
    assert_allclose(column(LogisticRegression(firth=True).fit(X, y)), best.x, atol=1e-5)


def test_firth_false_refuses_and_names_only_the_columns_responsible():
    X = pd.DataFrame(numbers(400, 4)[0], columns=["noise", "left", "right", "other"])
    with pytest.raises(SurelineError, match="completely separated by left and right,"):
        LogisticRegression(firth=False).fit(X, X["left"] > X["right"])


@pytest.mark.parametrize("n", [500, 120_000])
@pytest.mark.parametrize("level", ["a first level", "rare"])
def test_a_pure_level_of_three_rows_is_found_at_any_size(n, level):
    X, _, y = numbers(n)
    table = pd.DataFrame(X).assign(site=np.resize(["north", "south"], n))
    table.loc[[11, 12, 13], "site"], y[[11, 12, 13]] = level, 1
    with pytest.warns(SurelineWarning, match=rf"All the rows with site\[{level}\] have the same outcome"):
        model = LogisticRegression().fit(table, y)
    assert found(model)["separation"] == "quasi"
    assert model.predict_proba(table[11:14])[:, 1].max() < 0.98


def test_an_indicator_true_in_three_of_many_rows_is_found():
    X, _, y = numbers(150_000)
    X[:, 2], y[5:8] = 0, 1
    X[5:8, 2] = 1
    with pytest.warns(SurelineWarning, match="quasi-completely separated by x2,"):
        LogisticRegression().fit(X, y)


@pytest.mark.parametrize("n", [200, 200_000])
def test_one_pair_of_rows_out_of_order_is_overlap(n):
    x = np.arange(n, dtype=float)
    y = x >= n / 2
    y[[n // 2 - 1, n // 2]] = True, False
    model = LogisticRegression().fit(x[:, None], y)
    assert (found(model)["separation"], found(model)["method"]) == ("none", "mle")
    assert found(model)["boundary"][0]["x"] == pytest.approx(n / 2 - 0.5)


def test_complete_separation_of_many_rows():
    X = numbers(100_000, 6)[0]
    y = X[:, 1] + 2 * X[:, 4] > 0.5
    with pytest.warns(SurelineWarning, match="are completely separated by x1 and x4,"):
        model = LogisticRegression().fit(X, y)
    assert model.score(X, y) > 0.9999


def test_many_levels_some_of_them_pure():
    rng = np.random.default_rng(0)
    codes = rng.integers(300, size=6000)
    y = (rng.random(6000) < 0.5) | (codes < 4)
    table = pd.DataFrame({"shop": [f"{code:03}" for code in codes]})
    with pytest.warns(SurelineWarning, match=r"shop\[000\], shop\[001\], shop\[002\] and shop\[003\] have"):
        model = LogisticRegression().fit(table, y)
    expected = (np.bincount(codes, y) + 0.5) / (np.bincount(codes) + 1)
    assert_allclose(model.predict_proba(table)[:, 1], expected[codes], rtol=1e-6)


@pytest.mark.parametrize("as_level", [False, True])
def test_a_rare_pure_indicator_in_a_large_table_gets_the_estimate_of_a_small_one(monkeypatch, as_level):
    X, _, y = numbers(60_000)
    rare = (y == 1) & (np.arange(len(y)) % 5000 == 1)
    table = {"a": X[:, 0], "b": X[:, 1], "rare": np.where(rare, "yes", "no") if as_level else rare * 1.0}
    with pytest.warns(SurelineWarning, match="rare"):
        large = LogisticRegression().fit(table, y)
    monkeypatch.setattr(POLICY, "small_rows", 10**6)
    with pytest.warns(SurelineWarning, match="rare"):
        small = LogisticRegression(inference="wald").fit(table, y)
    assert found(large)["notes"] == found(small)["notes"]
    for key in ("coef", "std_err"):
        assert_allclose(column(large, key), column(small, key), rtol=1e-8)


@pytest.mark.parametrize(("mixed_rows", "kind"), [(0, "complete"), (3, "quasi")])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_pure_levels_of_a_wide_model_need_no_linear_program(monkeypatch, n_classes, mixed_rows, kind):
    level = np.arange(420) // 6
    y = np.where(np.arange(420) < mixed_rows, 1, level % n_classes)
    monkeypatch.setattr(POLICY, "costly_separation_terms", 50)
    monkeypatch.setattr("sureline.solvers.separation._solve", None)
    with pytest.warns(SurelineWarning, match="level"):
        assert (
            found(LogisticRegression(inference="wald").fit({"level": level.astype(str).astype(object) + "x"}, y))[
                "separation"
            ]
            == kind
        )
