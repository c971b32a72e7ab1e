import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import exact_least_squares
from samples import column, found, notes
from scipy.special import expit

from sureline import GaussianBasisClassifier, GaussianBasisRegression, SurelineError, SurelineWarning, textbook

GRID = np.linspace(0.02, 0.98, 60)


def wave(n, frequency=7, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x[:, None], np.sin(frequency * x) + rng.normal(0, noise, n)


def freedom(model):
    return {curve["name"]: curve["edf"] for curve in found(model)["curves"]}


@pytest.mark.parametrize("width", [2, 5, 20])
def test_given_bases_are_solved_exactly_however_much_they_overlap(width):
    x = np.random.default_rng(0).uniform(0, 15, 20)
    y, centers = np.log(10 * x), np.arange(0, 16, 3)
    model = GaussianBasisRegression(centers, width, alpha=0).fit(x[:, None], y)
    Z = np.c_[np.ones(20), textbook.gaussian(x[:, None], centers, width)]
    assert column(model, "name").tolist() == ["intercept", *(f"basis[{k}]" for k in range(6))]
    assert_allclose(column(model), exact_least_squares(Z, y)[0], rtol=1e-7)


def test_straight_data_gives_a_straight_line():
    fits = [GaussianBasisRegression().fit(X, y + 3 * X[:, 0]) for X, y in (wave(200, 0, seed=k) for k in range(9))]
    assert np.median([freedom(fit)["x0"] for fit in fits]) < 1.05


def test_many_wiggles_get_more_bases():
    model = GaussianBasisRegression().fit(*wave(2000, frequency=150, noise=0.1))
    assert found(model)["curves"][0]["n_bases"] > 40
    assert np.std(model.predict(GRID[:, None]) - np.sin(150 * GRID)) < 0.04


@pytest.mark.parametrize(
    "x",
    [np.geomspace(1, 1e4, 300), np.repeat(np.arange(1.0, 9), 30), np.linspace(1, 20, 12)],
    ids=["skewed", "tied", "a dozen rows"],
)
def test_awkward_features(x):
    model = GaussianBasisRegression().fit(x[:, None], np.log(x) + np.random.default_rng(0).normal(0, 0.1, len(x)))
    assert np.std(model.predict(x[:, None]) - np.log(x)) < 0.09


def test_features_add_up_each_with_its_own_smoothness():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((600, 3)), columns=["wavy", "gentle", "named"])
    X = X.assign(few=rng.integers(3, size=600), site=rng.choice(["a", "b"], 600))
    truth = np.sin(14 * X["wavy"]) + 2 * X["gentle"] ** 2 + X["named"] + X["few"] + (X["site"] == "b")
    model = GaussianBasisRegression(linear=["named"]).fit(X, truth + rng.normal(0, 0.2, 600))
    assert freedom(model)["wavy"] > 2 * freedom(model)["gentle"] > 4
    assert column(model, "name").tolist() == ["intercept", "named", "few", "site[b]"]
    assert_allclose(column(model)[1:], 1, atol=0.1)
    assert np.std(model.predict(X) - truth) < 0.06


def test_bands_cover_a_known_curve():
    bands = [GaussianBasisRegression().fit(*wave(150, seed=k)).predict_interval(GRID[:, None]) for k in range(60)]
    truth = np.sin(7 * GRID)
    assert 0.92 < np.mean([(band[:, 0] < truth) & (truth < band[:, 1]) for band in bands]) < 0.99


def test_prediction_intervals_cover_new_rows():
    X, y = wave(4000, seed=1)
    lower, upper = GaussianBasisRegression().fit(*wave(1000)).predict_interval(X, kind="observation").T
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(0.95, abs=0.02)


def test_beyond_the_data_the_curve_follows_its_tangent_and_the_band_widens():
    X, y = wave(200)
    model, beyond = GaussianBasisRegression().fit(X, y), X.max() + np.array([[-1e-6], [0], [1], [2]])
    slopes = np.diff(model.predict(beyond)) / np.diff(beyond[:, 0])
    assert_allclose(slopes, slopes[0], rtol=1e-3)
    assert (np.diff(np.ptp(model.predict_interval(beyond[1:]), axis=1)) > 0).all()


def test_penguin_sex_against_mass_crosses_a_half_three_times(penguins):
    model = GaussianBasisClassifier().fit(penguins[["body_mass_g"]], penguins["sex"])
    crossings = [crossing["x"] for crossing in found(model)["boundary"]]
    assert len(crossings) == 3
    assert_allclose(model.predict_proba({"body_mass_g": crossings}), 0.5, atol=1e-6)
    assert "basis[" not in str(model.summary())


@pytest.mark.parametrize("n", [1500, 100_000])
def test_a_probability_curve_finds_the_truth(n):
    X, _ = wave(n)
    y = np.random.default_rng(1).logistic(size=n) < 2 * np.sin(7 * X[:, 0])
    probability = GaussianBasisClassifier().fit(X, y).predict_proba(GRID[:, None])[:, 1]
    assert np.std(probability - expit(2 * np.sin(7 * GRID))) < 2 / np.sqrt(n)


@pytest.mark.parametrize("n", [3000, 60_000])
def test_a_probability_curve_of_a_long_tailed_feature(n):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, n)
    score = 8 * np.tanh(np.log(x) / 3) + np.sin(2 * np.log(x))
    model = GaussianBasisClassifier().fit(x[:, None], rng.logistic(size=n) < score)
    assert np.std(model.predict_proba(x[:, None])[:, 1] - expit(score)) < 2 / np.sqrt(n)
    assert freedom(model)["x0"] < 45


def test_separated_classes_give_a_finite_curve():
    X, _ = wave(80)
    with pytest.warns(SurelineWarning, match="separated by x0"):
        by_a_threshold = GaussianBasisClassifier().fit(X, X[:, 0] > 0.5)
    in_the_middle = np.abs(X[:, 0] - 0.5) < 0.25
    for model, y in (by_a_threshold, X[:, 0] > 0.5), (GaussianBasisClassifier().fit(X, in_the_middle), in_the_middle):
        assert np.isfinite(model.predict_interval(X)).all()
        assert model.score(X, y) > 0.95


def test_too_few_values_stay_straight():
    model = GaussianBasisRegression().fit([[0], [1], [2], [0], [1], [2]], [0, 1, 2, 1, 2, 3])
    assert "stays straight" in notes(model)
    assert_allclose(model.predict([[3]]), 3.5)


def test_the_rows_by_bases_matrix_is_never_held():
    X, y = wave(1_000_000)
    GaussianBasisRegression(n_jobs=2).fit(X[:600_000], y[:600_000])  # loads what large fits need
    tracemalloc.start()
    model = GaussianBasisRegression(n_jobs=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * X.nbytes / 4
    assert np.std(model.predict(GRID[:, None]) - np.sin(7 * GRID)) < 0.003


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"width": 0}, "positive"), ({"centers": [1, 1]}, "different"), ({"linear": ["x9"]}, "no column 'x9'")],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(SurelineError, match=cause):
        GaussianBasisRegression(**options).fit(*wave(50))
