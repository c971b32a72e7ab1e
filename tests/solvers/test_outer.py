"""The outer parameters, against a direct search of what they maximise."""

import numpy as np
import pytest
from curve_samples import table, wave
from samples import found
from scipy import optimize, stats

import sureline


def test_the_smoothness_maximises_the_restricted_likelihood():
    X, y = wave(150)
    model = sureline.fit("y ~ s(x)", {"x": X[:, 0], "y": y})
    basis = model.model_.design.curved[0].basis
    columns, roughness = np.c_[np.ones(150), X, basis.values(X[:, 0]).T], basis.roughness(by_spacing=False)
    penalty, gram = np.pad(roughness + 1e-10 * np.diag(roughness.diagonal()), (2, 0)), columns.T @ columns

    def criterion(log_lambda):
        total = gram + np.exp(log_lambda) * penalty
        squares = y @ y - y @ columns @ np.linalg.solve(total, columns.T @ y)
        return 148 * np.log(squares) + np.linalg.slogdet(total)[1] - len(basis) * log_lambda

    best = optimize.minimize_scalar(criterion, bounds=(-14, 0)).x
    edf = np.trace(np.linalg.solve(gram + np.exp(best) * penalty, gram))
    assert found(model)["curves"][0]["edf"] == pytest.approx(edf - 1, abs=0.02)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x + v", {}),
        ("x + v", {"alpha": 20.0}),
        ("x + v", {"firth": True}),
        ("s(x, by=g)", {}),
        ("s(x)", {"cluster": "family"}),
    ],
)
def test_the_shape_maximises_the_likelihood_at_the_fitted_means(terms, options):
    rows = table(800)
    model = sureline.fit(f"spread ~ {terms}", rows, model="negbin", **options)
    means = model.predict(rows)

    def loss(theta):
        return -stats.nbinom.logpmf(rows["spread"], theta, theta / (theta + means)).sum()

    best = optimize.minimize_scalar(loss, bounds=(0.1, 20), options={"xatol": 1e-9}).x
    assert model.theta_ == pytest.approx(best, rel=2e-3 if "s(" in terms else 1e-6)
