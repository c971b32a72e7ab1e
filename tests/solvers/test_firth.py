"""Firth's estimate for many classes: the quick routes give the plain one's answer, to every digit shown."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import column

import sureline
from sureline.design import block, jacobians
from sureline.design.jacobians import grouping_for
from sureline.fitting.straight import recipe
from sureline.linalg.factor import Factor
from sureline.solvers import firth
from sureline.solvers.firth import firth_estimate
from sureline.solvers.newton import Local, Trail, minimise

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")


def sites(n_sites, n_rows):
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"x": rng.normal(size=n_rows), "site": [f"s{k % n_sites}" for k in range(n_rows)]})
    kinds = np.digitize(table["x"] + rng.logistic(size=n_rows), [-1.5, 0, 1.5])
    return table.assign(
        y=np.array(list("abcd"))[kinds], w=rng.integers(1, 4, n_rows), sex=rng.choice(["f", "m"], n_rows)
    )


def ranked(table):
    return table.assign(y=pd.Categorical(table["y"], ordered=True))


@pytest.mark.parametrize("terms", ["x + site", "0 + site + x", "x * sex + site + offset(x / 4)"])
def test_eliminating_levels_changes_nothing(terms, monkeypatch):
    table, used = sites(70, 280), []
    monkeypatch.setattr(recipe, "grouping_for", lambda *given: used.append(grouping_for(*given)) or used[0])
    quick = sureline.fit(f"y ~ {terms}", table, weights="w", weight_kind="count")
    assert used[0] is not None
    monkeypatch.setattr(recipe, "grouping_for", lambda *given: None)
    plain = sureline.fit(f"y ~ {terms}", table, weights="w", weight_kind="count")
    for name in "coef", "std_err":
        assert_allclose(column(quick, name), column(plain, name), atol=1e-6)


def test_eliminating_levels_changes_no_finite_estimate(monkeypatch):
    table = sites(70, 7000)
    quick = sureline.fit("y ~ x + site", table)
    assert quick.summary().to_dict()["method"] == "mle"
    monkeypatch.setattr(recipe, "grouping_for", lambda *given: None)
    assert_allclose(column(quick), column(sureline.fit("y ~ x + site", table)), atol=1e-9)


def test_levels_alone_add_half_a_row_to_each_class():
    table = sites(70, 280)
    counts = pd.crosstab(table["site"], table["y"]) + 0.5
    shares = sureline.fit("y ~ site", table).predict_proba({"site": counts.index.tolist()})
    assert_allclose(shares, counts.div(counts.sum(axis=1), axis=0), rtol=1e-7)


@pytest.mark.parametrize("model", ["logistic", "ordinal"])
@pytest.mark.parametrize(
    "changes",
    [
        [],
        [(block, "MOST_SLOTS_WRITTEN_OUT", 0)],
        [(jacobians, "FEW_COLUMNS", 0)],
        [(jacobians, "SQUARING_LIMIT", 0)],
        [(jacobians, "MOST_PRODUCTS", 64)],
    ],
)
def test_every_route_by_secants_meets_that_by_the_exact_hessian(changes, model, monkeypatch):
    options = {"weights": "w", "weight_kind": "count", "inference": "wald", "model": model, "firth": True}
    table = ranked(sites(6, 300))
    exact = sureline.fit("y ~ x * sex + site", table, **options)
    for change in [(firth, "MOST_CELLS_FOR_PAIRS", 0), *changes]:
        monkeypatch.setattr(*change)
    assert_allclose(column(sureline.fit("y ~ x * sex + site", table, **options)), column(exact), atol=1e-6)


@pytest.mark.parametrize("model", ["logistic", "ordinal"])
def test_the_exact_hessian_is_the_slope_of_the_gradient(model, monkeypatch):
    objectives = []
    monkeypatch.setattr(recipe, "firth_estimate", lambda *given: objectives.append(given) or firth_estimate(*given))
    sureline.fit(
        "y ~ x + sex", ranked(sites(2, 30)), weights="w", weight_kind="count", model=model, firth=True, inference="wald"
    )
    objective, start, *_ = objectives[0]
    at = objective(start := start + 0.1 * np.isin(range(len(start)), objective.free)).second_order()
    root = at.factor.root
    up, down = ([objective(start + step * each).second_order().gradient for each in root.T] for step in (1e-5, -1e-5))
    assert_allclose(np.subtract(up, down) @ root / 2e-5, at.hessian, atol=1e-4)


@pytest.mark.parametrize("whitened_from", [1e5, np.inf])
def test_levels_are_eliminated_beside_nearly_collinear_terms(whitened_from, monkeypatch):
    monkeypatch.setattr(recipe, "INFLATION_LIMIT", whitened_from)
    table = sites(70, 280).assign(z=lambda t: t["x"] + 1e-5 * np.random.default_rng(0).normal(size=280))
    quick, plain = sureline.fit("y ~ x + z + site", table), sureline.fit("y ~ x + I(1e5 * (z - x)) + site", table)
    assert_allclose(quick.predict_proba(table), plain.predict_proba(table), atol=1e-5)


def test_a_flat_minimum_is_followed_to_its_end_through_a_noisy_value():
    rng, trail, guess = np.random.default_rng(0), Trail(), Factor(np.arange(30), np.eye(30), 30)
    curvatures = np.geomspace(0.01, 1.5, 30)

    def objective(x):
        value = curvatures @ x**2 / 2 + rng.uniform(0, 1e-8)
        return Local(value, None, lambda: trail.second_order(x, curvatures * x, guess), noise=1e-8)

    assert np.abs(minimise(objective, np.full(30, 0.1), 1e-16).coef).max() < 1e-6
