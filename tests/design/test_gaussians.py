"""Where the bases go, for features that are skewed, tied or long-tailed."""

import numpy as np
import pytest
from curve_samples import freedom, table, wave
from numpy.testing import assert_allclose
from scipy.special import expit

import sureline
from sureline import GaussianBasisClassifier, GaussianBasisRegression
from sureline.policy import POLICY


@pytest.mark.parametrize(
    "x",
    [np.geomspace(1, 1e4, 300), np.repeat(np.arange(1.0, 9), 30), np.linspace(1, 20, 12)],
    ids=["skewed", "tied", "a dozen rows"],
)
def test_awkward_features(x):
    model = GaussianBasisRegression().fit(x[:, None], np.log(x) + np.random.default_rng(0).normal(0, 0.1, len(x)))
    assert np.std(model.predict(x[:, None]) - np.log(x)) < 0.09


def test_beyond_the_data_the_curve_follows_its_tangent_and_the_band_widens():
    X, y = wave(200)
    model, beyond = GaussianBasisRegression().fit(X, y), X.max() + np.array([[-1e-6], [0], [1], [2]])
    slopes = np.diff(model.predict(beyond)) / np.diff(beyond[:, 0])
    assert_allclose(slopes, slopes[0], rtol=1e-3)
    assert (np.diff(np.ptp(model.predict_interval(beyond[1:]), axis=1)) > 0).all()


@pytest.mark.parametrize("n", [3000, 60_000])
def test_a_probability_curve_of_a_long_tailed_feature(n):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, n)
    score = 8 * np.tanh(np.log(x) / 3) + np.sin(2 * np.log(x))
    model = GaussianBasisClassifier().fit(x[:, None], rng.logistic(size=n) < score)
    assert np.std(model.predict_proba(x[:, None])[:, 1] - expit(score)) < 2 / np.sqrt(n)
    assert freedom(model)["x0"] < 45


def test_a_surface_keeps_no_row_as_a_centre():
    rows = table(30)
    (surface,) = sureline.fit("y ~ s(x, z)", rows).model_.design.curved
    points = rows[["x", "z"]].to_numpy()
    distances = np.linalg.norm((points[:, None] - surface.basis.places.T) / points.std(axis=0), axis=2)
    assert np.median(distances.min(axis=1)) > 0.25


AWKWARD = {
    "a stray value": lambda x: np.r_[99999, x[1:]],
    "skewed": lambda x: np.exp(5 * x),
    "a long tail": lambda x: np.exp(12 * x),
    "a long lower tail": lambda x: -np.exp(12 * x),
    "two tails": lambda x: np.sinh(20 * x - 10),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_a_surface_sees_the_rows_that_a_tail_crowds_together(kind, monkeypatch, tmp_path):
    rows = table(400).assign(y=lambda rows: np.sin(6 * rows["x"]) + 0.3 * rows["v"])
    truth, rows["x"] = np.sin(6 * rows["x"]), AWKWARD[kind](rows["x"].to_numpy())
    sureline.fit("y ~ s(x, z)", rows).save(tmp_path / "model.json")
    exact = sureline.load(tmp_path / "model.json").predict(rows)
    assert np.std(exact - truth) < 0.15
    monkeypatch.setattr(POLICY, "exact_curve_rows", 0)
    assert np.std(sureline.fit("y ~ s(x, z)", rows).predict(rows) - exact) < 0.01
