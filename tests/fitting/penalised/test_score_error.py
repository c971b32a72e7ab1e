"""The standard error of a cross-validated score."""

import numpy as np

import sureline


def test_it_is_near_that_of_a_mean_of_squared_errors():
    rng = np.random.default_rng(0)
    found = []
    for n in range(800, 812):
        model = sureline.LinearRegression(alpha="auto").fit(rng.normal(size=(n, 3)), rng.normal(size=n))
        found.append(model.summary().to_dict()["cross_validation"]["std_err"])
    assert 0.75 < np.mean(found) / np.sqrt(2 / 800) < 1.25
