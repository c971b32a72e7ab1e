"""Models that do not suit their target."""

import numpy as np
import pytest
from outcome_samples import fit, outcomes
from samples import found, notes
from scipy.special import expit

import sureline


def test_odds_that_are_not_proportional_are_noted_with_their_term():
    table, rng = outcomes(1000), np.random.default_rng(0)
    spread = np.searchsorted([-1, 0, 1], rng.logistic(size=1000) * np.where(table["site"] == "c", 3, 1))
    model = sureline.fit("y ~ x + site", table.assign(y=spread), model="ordinal", inference="wald")
    assert "not proportional (p < 0.0001): the effect of site" in notes(model)
    assert not any(notes(fit("grade", table[start : start + 200])) for start in range(0, 800, 40))


def wrong_model_cases():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 200)
    yield np.arange(6), [0.02, 0.1, 0.45, 0.8, 0.97, 1.0], "trials"
    yield np.arange(6), [2, 10, 45, 80, 97, 100], "trials"
    yield x, rng.poisson(np.exp(x)), "poisson"
    yield x, rng.negative_binomial(3, 3 / (3 + 12 + 5 * x)), "poisson"
    yield x, 1 + rng.binomial(4, expit(2.5 * x)), "ordinal"
    yield x, np.rint(50 + 5 * x + rng.normal(size=200)), None
    yield x, rng.uniform(0.3, 0.7, 200), None
    yield np.arange(6), [0.0, 0.17, 0.37, 0.55, 0.74, 0.93], None


@pytest.mark.parametrize(("x", "y", "advice"), list(wrong_model_cases()))
def test_least_squares_names_the_model_to_try(x, y, advice):
    said = [note for note in found(sureline.fit("y ~ x", {"x": x, "y": y}))["notes"] if "looks like" in note]
    assert [advice in note for note in said] == ([True] if advice else [])
