"""How many bases a curve gets, and how wide a surface's are."""

import numpy as np
import pytest
from curve_samples import GRID, by_name, table, three_classes, wave
from samples import found, notes

import sureline
from sureline import GaussianBasisRegression


def test_many_wiggles_get_more_bases():
    model = GaussianBasisRegression().fit(*wave(2000, frequency=150, noise=0.1))
    assert found(model)["curves"][0]["n_bases"] > 40
    assert np.std(model.predict(GRID[:, None]) - np.sin(150 * GRID)) < 0.04


@pytest.mark.parametrize("n", [1000, 60_000])
def test_the_number_of_bases_follows_the_data(n):
    rng = np.random.default_rng(0)
    x, z = rng.random((2, n))
    model = sureline.fit("y ~ s(x) + s(z)", {"x": x, "z": z, "y": np.sin(5 * x) + np.sin(170 * z) + rng.normal(size=n)})
    sizes = by_name(model, "curves", "n_bases")
    assert sizes["x"] == 40 < sizes["z"]


def test_a_surface_finds_a_round_boundary():
    rng = np.random.default_rng(0)
    (x, z), angles = rng.normal(size=(2, 500)), np.linspace(0, 2 * np.pi, 30)
    model = sureline.fit("y ~ s(x, z)", {"x": x, "z": 1000 * z, "y": rng.logistic(size=500) < 3 - 3 * (x**2 + z**2)})
    lower, upper = model.predict_interval({"x": np.cos(angles), "z": 1000 * np.sin(angles)}).T
    assert np.mean((lower < 0.5) & (upper > 0.5)) > 0.8
    assert (upper - lower < 0.45).all()
    assert list(by_name(model, "tests", "df")) == ["s(x, z)"]


def test_curves_that_lack_room_are_pointed_out(monkeypatch):
    rows = table(400).assign(y=lambda rows: np.sin(15 * rows["x"]) + rows["v"] / 20)
    assert "no room" not in notes(sureline.fit("y ~ s(x, by=g)", rows))
    monkeypatch.setattr("sureline.fitting.curves.terms.MOST_BASES", 20)
    monkeypatch.setattr("sureline.fitting.curves.search.MOST_BASES", 20)
    assert "no room for more bases in s(x, by=g)" in notes(sureline.fit("y ~ s(x, by=g)", rows))


def test_one_wavy_class_of_three_gets_more_bases():
    rows, truth = three_classes(5000, frequency=30)
    model = sureline.fit("y ~ s(x) + z", rows)
    assert by_name(model, "curves", "n_bases")["x"] > 40
    assert np.abs(model.predict_proba(rows) - truth).mean() < 0.06


@pytest.mark.parametrize("n", [5, 6, 8])
def test_a_curve_of_a_few_rows_leaves_some_to_estimate_the_noise(n):
    rng, x = np.random.default_rng(n), np.linspace(0, 1, n)
    for _ in range(10):
        rows = {"x": x, "y": np.sin(3 * x) + rng.normal(0, 0.05, n)}
        model = sureline.fit("y ~ s(x)", rows)
        assert n - 1 - by_name(model, "curves", "edf")["x"] >= 1.5
        assert np.ptp(model.predict_interval(rows), axis=1).max() < 2
