"""Firth's estimate for many classes: the quick routes give the plain one's answer, to every digit shown."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import column

import sureline
from sureline.design import block
from sureline.fitting.recipes import likelihood
from sureline.linalg.factor import Factor
from sureline.solvers.firth import grouping_for
from sureline.solvers.newton import Local, Trail, minimise

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")


def sites(n_sites, n_rows):
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"x": rng.normal(size=n_rows), "site": [f"s{k % n_sites}" for k in range(n_rows)]})
    kinds = np.digitize(table["x"] + rng.logistic(size=n_rows), [-1.5, 0, 1.5])
    return table.assign(
        y=np.array(list("abcd"))[kinds], w=rng.integers(1, 4, n_rows), sex=rng.choice(["f", "m"], n_rows)
    )


@pytest.mark.parametrize("terms", ["x + site", "0 + site + x", "x * sex + site + offset(x / 4)"])
def test_eliminating_levels_changes_nothing(terms, monkeypatch):
    table, used = sites(70, 280), []
    monkeypatch.setattr(likelihood, "grouping_for", lambda *given: used.append(grouping_for(*given)) or used[0])
    quick = sureline.fit(f"y ~ {terms}", table, weights="w", weight_kind="count")
    assert used[0] is not None
    monkeypatch.setattr(likelihood, "grouping_for", lambda *given: None)
    plain = sureline.fit(f"y ~ {terms}", table, weights="w", weight_kind="count")
    for name in "coef", "std_err":
        assert_allclose(column(quick, name), column(plain, name), atol=1e-6)


def test_levels_alone_add_half_a_row_to_each_class():
    table = sites(70, 280)
    counts = pd.crosstab(table["site"], table["y"]) + 0.5
    shares = sureline.fit("y ~ site", table).predict_proba({"site": counts.index.tolist()})
    assert_allclose(shares, counts.div(counts.sum(axis=1), axis=0), rtol=1e-7)


def test_products_of_slots_change_nothing(monkeypatch):
    table = sites(6, 24)
    quick = sureline.fit("y ~ x + site", table, weights="w", weight_kind="count", inference="wald")
    monkeypatch.setattr(block, "MOST_SLOTS_IN_PRODUCTS", 0)
    plain = sureline.fit("y ~ x + site", table, weights="w", weight_kind="count", inference="wald")
    assert quick.summary().to_dict()["method"] == "firth"
    assert_allclose(column(quick), column(plain), atol=1e-6)


def test_a_flat_minimum_is_followed_to_its_end_through_a_noisy_value():
    rng, trail, guess = np.random.default_rng(0), Trail(), Factor(np.arange(30), np.eye(30), 30)
    curvatures = np.geomspace(0.01, 1.5, 30)

    def objective(x):
        value = curvatures @ x**2 / 2 + rng.uniform(0, 1e-8)
        return Local(value, None, lambda: trail.second_order(x, curvatures * x, guess), noise=1e-8)

    assert np.abs(minimise(objective, np.full(30, 0.1), 1e-16).coef).max() < 1e-6
