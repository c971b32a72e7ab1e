"""Binned fits, against those from the exact rows."""

import tracemalloc

import numpy as np
import pytest
from curve_samples import BY_GROUP, FAMILIES, GRID, by_name, table, wave
from numpy.testing import assert_allclose
from samples import column, found

import sureline
from sureline import GaussianBasisRegression
from sureline.design.bins import Bins
from sureline.policy import POLICY


def test_the_rows_by_bases_matrix_is_never_held():
    X, y = wave(1_000_000)
    GaussianBasisRegression(n_jobs=2).fit(X[:600_000], y[:600_000])  # loads what large fits need
    tracemalloc.start()
    model = GaussianBasisRegression(n_jobs=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * X.nbytes / 4
    assert np.std(model.predict(GRID[:, None]) - np.sin(7 * GRID)) < 0.003


@pytest.mark.parametrize("family", FAMILIES)
def test_binned_and_exact_curves_agree_and_find_the_truth(family, monkeypatch):
    (start, options, scores), rows = FAMILIES[family], table(2500)
    binned = sureline.fit(start + BY_GROUP, rows, **options)
    monkeypatch.setattr(POLICY, "exact_curve_rows", len(rows))
    exact = sureline.fit(start + BY_GROUP, rows, **options)
    error = np.sqrt(np.mean((scores(exact, rows) - rows["score"]) ** 2))
    assert error < 0.2
    assert np.std(scores(binned, rows) - scores(exact, rows)) < error / 10
    assert_allclose(column(binned, "std_err"), column(exact, "std_err"), rtol=0.01)
    assert by_name(binned, "terms", "coef")["v"] == pytest.approx(0.3, abs=3 * by_name(binned, "terms", "std_err")["v"])
    edf = by_name(binned, "curves", "edf")
    assert edf["x:g[a]"] > 4 > edf["x:g[b]"]
    assert by_name(binned, "tests", "p_value")["s(x):g[a]"] < 1e-10


@pytest.mark.parametrize("options", [{}, {"errors": "robust"}, {"cluster": "family"}, {"weights": "1 / t"}])
def test_binning_changes_no_band(options, monkeypatch):
    rows = table(2100)
    binned = sureline.fit("y ~ " + BY_GROUP, rows, **options).predict_interval(rows)
    monkeypatch.setattr(POLICY, "exact_curve_rows", len(rows))
    exact = sureline.fit("y ~ " + BY_GROUP, rows, **options).predict_interval(rows)
    assert (np.abs(binned - exact) < np.diff(exact) / 100).all()


def test_a_binned_surface_is_the_exact_one(monkeypatch):
    rows = table(1500)
    exact = sureline.fit("y ~ s(x, z) + s(v)", rows).predict_interval(rows)
    monkeypatch.setattr(POLICY, "exact_curve_rows", 0)
    binned = sureline.fit("y ~ s(x, z) + s(v)", rows).predict_interval(rows)
    assert (np.abs(binned - exact) < np.diff(exact) / 20).all()


def test_the_fit_does_not_depend_on_how_the_rows_are_ordered_or_split(monkeypatch):
    rows = table(9000)
    whole = sureline.fit("event ~ " + BY_GROUP, rows)
    monkeypatch.setattr("sureline.table.batch.CELLS_PER_BATCH", 1)
    monkeypatch.setattr("sureline.fitting.problem.KEPT_CELLS", 0)
    split = sureline.fit("event ~ " + BY_GROUP, rows.sort_values("x"))
    assert_allclose(split.predict_interval(rows), whole.predict_interval(rows), atol=1e-5)


@pytest.mark.parametrize("noise", [1e-3, 1e-5])
def test_a_precise_curve_stays_precise(noise):
    rng = np.random.default_rng(0)
    x = rng.random(10_000)
    model = sureline.fit("y ~ s(x)", {"x": x, "y": np.sin(3 * x) + rng.normal(0, noise, len(x))})
    assert found(model)["residual_sd"] == pytest.approx(noise, rel=0.05)


@pytest.mark.parametrize("far", [1e4, 1e12])
def test_far_off_rows_do_not_upset_the_bins(far):
    rng = np.random.default_rng(0)
    x = rng.random(12_000)
    y = np.sin(9 * x) + rng.normal(0, 0.1, len(x))
    model = sureline.fit("y ~ s(x)", {"x": np.r_[far, 300, -50, x[3:]], "y": y})
    assert np.std(model.predict({"x": x}) - np.sin(9 * x)) < 0.01


@pytest.mark.parametrize("spread", [0.1, 4.0])
def test_each_row_goes_to_its_nearest_node(spread):
    rng = np.random.default_rng(0)
    nodes = np.sort(rng.lognormal(0, spread, 300))
    x = np.r_[rng.lognormal(0, spread, 5000), nodes, -1.0, 1e300]
    nearest = Bins(None, (nodes,)).locate([x])
    assert np.array_equal(nearest, np.abs(x.clip(0, nodes[-1])[:, None] - nodes).argmin(axis=1))
