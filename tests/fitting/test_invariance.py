"""Changes to a table that must leave the predictions as they were."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import ESTIMATORS, column, mixed, numbers, quietly, scores, target_for

from sureline import GaussianBasisClassifier, GaussianBasisRegression, LinearRegression, LogisticRegression
from sureline.table import batch

# A curve's smoothness is searched for on a grid, so its fit is reproduced less closely.
MODELS = {
    "line": (LinearRegression, {}, 1e-8),
    "cubic": (LinearRegression, {"degree": 3}, 1e-7),
    "ridge line": (LinearRegression, {"alpha": 5, "degree": 2}, 1e-8),
    "sigmoid": (LogisticRegression, {"inference": "wald"}, 1e-7),
    "ridge sigmoid": (LogisticRegression, {"alpha": 5}, 1e-7),
    "Firth": (LogisticRegression, {"firth": True, "inference": "wald"}, 1e-6),
    "curve": (GaussianBasisRegression, {}, 0.01),
    "probability curve": (GaussianBasisClassifier, {}, 0.05),
}
each_model = pytest.mark.parametrize("name", MODELS)
few = settings(max_examples=6)
seeds = st.integers(0, 9999)


def case(name, seed):
    estimator, options, tolerance = MODELS[name]
    X, *targets = mixed(120, seed)

    def predictions(X, y, weight=None, at=None):
        return scores(quietly(estimator(**options), X, y, weight), X if at is None else at)

    return X, target_for(estimator, *targets), predictions, tolerance


@each_model
@few
@given(seeds, st.integers(-12, 12), st.integers(-(10**5), 10**5))
def test_rescaling_and_shifting_a_column(name, seed, exponent, shift):
    X, y, predictions, tolerance = case(name, seed)
    moved = X.assign(dose=(X["dose"] + shift) * 10.0**exponent)
    assert_allclose(predictions(moved, y), predictions(X, y), atol=tolerance)


@each_model
@few
@given(seeds, st.permutations(["dose", "age", "site"]))
def test_permuting_rows_and_columns(name, seed, names):
    X, y, predictions, tolerance = case(name, seed)
    order = np.random.default_rng(seed).permutation(len(y))
    assert_allclose(predictions(X.iloc[order][list(names)], y[order], at=X), predictions(X, y), atol=tolerance)


@each_model
@few
@given(seeds)
def test_swapping_the_labels_or_the_sign(name, seed):
    X, y, predictions, tolerance = case(name, seed)
    assert_allclose(-predictions(X, 1 - y if y.dtype == int else -y), predictions(X, y), atol=tolerance)


@each_model
@few
@given(seeds)
@example(641)  # whose curves separate most of the weight, but not most of the rows
def test_replacing_weights_by_copies(name, seed):
    X, y, predictions, tolerance = case(name, seed)
    weight = np.random.default_rng(seed).integers(4, size=len(y))
    copies = np.repeat(np.arange(len(y)), weight)
    assert_allclose(predictions(X, y, weight), predictions(X.iloc[copies], y[copies], at=X), atol=tolerance)


@pytest.mark.parametrize("estimator", [LinearRegression, LogisticRegression])
def test_weights_count_rows_in_the_intervals_too(estimator):
    X, *targets = mixed(60)
    y, weight = target_for(estimator, *targets), np.arange(60) % 4
    copies = np.repeat(np.arange(60), weight)
    weighted, copied = estimator().fit(X, y, weight), estimator().fit(X.iloc[copies], y[copies])
    for key in ("std_err", "lower", "p_value"):
        assert_allclose(column(weighted, key), column(copied, key), rtol=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("block_rows", [7, 50])
def test_the_fit_does_not_depend_on_block_size(monkeypatch, estimator, block_rows):
    X, *targets = mixed(120)
    y = target_for(estimator, *targets)
    whole = scores(estimator().fit(X, y), X)
    monkeypatch.setattr(batch, "batch_rows", lambda _: block_rows)
    assert_allclose(scores(estimator().fit(X, y), X), whole, atol=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_thread_count_changes_no_bit(estimator):
    X, *targets = numbers(270_000, 1)
    one, three = (estimator(n_jobs=n).fit(X, target_for(estimator, *targets)) for n in (1, 3))
    assert_array_equal(one.coef_, three.coef_)
