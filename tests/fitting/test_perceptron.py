import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import separation_by_linear_program
from samples import found, mixed, notes, numbers, quietly
from sklearn.svm import SVC

from sureline import LogisticRegression, Perceptron, textbook
from sureline.policy import POLICY
from sureline.solvers import perceptron


@pytest.mark.parametrize("rule", [perceptron.apply_rule, perceptron.compiled_rule()])
def test_the_fast_rules_are_the_textbook_rule(rule):
    X, _, y = numbers(500)
    t, weights = 2 * y - 1, np.zeros(4)
    mistakes = rule(np.c_[np.ones(500), X] * t[:, None], weights, np.zeros(4), 0)
    plain = textbook.perceptron_rule(X, t, max_epochs=1)
    assert mistakes == len(plain.mistakes)
    assert_allclose(weights, plain.w)


@given(st.integers(0, 9999), st.integers(4, 30), st.integers(1, 4), st.booleans())
def test_the_verdict_can_be_checked(seed, n, p, whole):
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (n, p)).astype(float) if whole else rng.normal(size=(n, p))
    y = rng.logistic(size=n) < 4 * X @ rng.normal(size=p)
    assume(0 < y.sum() < n)
    raw = X * 10.0 ** rng.integers(-4, 5, p)
    model = quietly(Perceptron(), raw, y)
    assert model.n_errors_ == (model.predict(raw) != y).sum()
    if model.separable_:
        assert model.n_errors_ == 0
    else:
        assert len(model.witness_) <= p + 2
        assert separation_by_linear_program(X[model.witness_], y[model.witness_]) != "complete"


@pytest.mark.parametrize("gap", [10, 1e-3, 1e-8])
def test_however_thin_the_gap(gap):
    X = np.random.default_rng(0).uniform(100, 500, (20, 2))
    X[:4] = [[100, 100], [500, 500], [200, 200], [400, 400]]
    y = np.r_[True, True, False, False, X[4:, 1] > X[4:, 0]]
    X[y, 1] += gap
    model = Perceptron().fit(X, y)
    assert model.separable_
    assert (model.predict(X) == y).all()
    assert model.margin_ == pytest.approx(gap / np.sqrt(8), rel=1e-4)


def test_the_margin_is_the_widest_in_the_users_units():
    X = numbers(60)[0] * [1, 5, 0.5] + 3
    y = X @ [1, 0.2, -1] > 0.4
    peer = SVC(kernel="linear", C=1e9, tol=1e-9).fit(X, y)
    widest, own = Perceptron().fit(X, y), Perceptron(max_margin=False).fit(X, y)
    assert widest.margin_ == pytest.approx(1 / np.linalg.norm(peer.coef_), rel=1e-4)
    assert (found(widest)["found_by"], found(own)["found_by"]) == ("exact solver", "rule")
    assert 0 < own.margin_ < widest.margin_


def test_running_out_of_epochs_proves_nothing():
    X = numbers(400)[0]
    model = Perceptron(max_epochs=1, max_margin=False).fit(X, X.sum(axis=1) > 0)
    assert (model.separable_, model.n_errors_, model.n_epochs_) == (True, 0, 1)


@pytest.mark.parametrize("sort", [False, True])
def test_on_overlap_more_epochs_never_hurt_and_the_line_rivals_the_logistic(sort):
    X, _, y = mixed()
    if sort:
        X, y = X.iloc[np.argsort(y)], np.sort(y)
    fits = [Perceptron(max_epochs=epochs).fit(X, y) for epochs in (1, 3, 20, 1000)]
    errors = [fit.n_errors_ for fit in fits]
    assert errors == sorted(errors, reverse=True)
    assert errors[0] <= (LogisticRegression().fit(X, y).predict(X) != y).sum()
    assert "logistic regression" in notes(fits[0])


def fewest_errors_by_trial(X, y, weight):
    """Small whole numbers leave wide gaps between the directions at which two rows change places."""
    angles = np.linspace(0, 2 * np.pi, 720) + 0.001
    heights = np.c_[np.cos(angles), np.sin(angles)][:, : X.shape[1]] @ X.T
    return min((((heights[:, None] > heights[..., None]) != y) @ weight).min(), weight @ ~y)


@given(st.integers(0, 9999), st.integers(4, 30), st.integers(1, 2))
def test_with_two_features_no_line_has_fewer_errors_whatever_the_order_of_the_rows(seed, n, p):
    rng = np.random.default_rng(seed)
    X, y, weight = rng.integers(-3, 4, (n, p)), rng.random(n) < rng.random(), rng.integers(1, 4, n)
    assume(0 < y.sum() < n and np.linalg.matrix_rank(X - X[0]) == p)
    raw, order = X * 10.0 ** rng.integers(-3, 4, p) + 7, rng.permutation(n)
    model = quietly(Perceptron(), raw, y, weight)
    assert model.n_errors_ == weight @ (model.predict(raw) != y) == fewest_errors_by_trial(X, y, weight)
    if found(model)["found_by"] == "sweep":
        shuffled = quietly(Perceptron(), raw[order], y[order], weight[order])
        assert_allclose(shuffled.decision_function(raw), model.decision_function(raw), atol=1e-9)


@pytest.mark.parametrize("signal", [0, 1, 8])
@pytest.mark.parametrize(
    "shape",
    [
        lambda X: X,
        lambda X: X[:, :1],
        lambda X: (6 * X).round(),
        lambda X: np.exp(4 * X),
        lambda X: X @ [[1, 1], [0, 1e-3]],
        lambda X: np.c_[X[:, 0], X[:, 1] > 0],
    ],
)
def test_ruling_out_pivots_does_not_change_the_line(shape, signal, monkeypatch):
    rng = np.random.default_rng(signal)
    X, weight = rng.normal(size=(900, 2)), rng.integers(1, 4, 900)
    rows = shape(X), rng.logistic(size=900) < signal * (X.sum(axis=1) - 0.5), weight
    pruned = quietly(Perceptron(), *rows)
    monkeypatch.setattr(perceptron, "_promising", lambda points, gains, tie: gains > 0)
    assert pruned.coef_.tolist() == quietly(Perceptron(), *rows).coef_.tolist()


def test_an_exact_sweep_needs_few_pivots_and_one_epoch(monkeypatch):
    X, turned, pivots = numbers(3000, 2)[0], perceptron._turned, []
    monkeypatch.setattr(perceptron, "_turned", lambda *given: pivots.extend(given[-1]) or turned(*given))
    model = quietly(Perceptron(), X, np.random.default_rng(1).logistic(size=3000) < X.sum(axis=1))
    assert model.n_epochs_ == 1
    assert 0 < len(pivots) < 150


def test_a_sample_of_a_long_table_is_swept(monkeypatch):
    monkeypatch.setattr(POLICY, "swept_rows", 200)
    corner = np.repeat([[0, 0], [1, 1], [0, 1], [1, 0]], 500, axis=0)
    X = corner + np.random.default_rng(0).normal(0, 0.02, corner.shape)
    model = quietly(Perceptron(max_epochs=1), X, corner.sum(axis=1) == 1)
    assert model.n_errors_ < 540


def test_many_rows():
    X = numbers(200_000, 5)[0]
    y = X @ [1, 2, 3, 4, 5] > 1
    assert Perceptron().fit(X, y).score(X, y) == 1
    y[777] = not y[777]
    assert 777 in Perceptron().fit(X, y).witness_


def test_two_features_give_the_boundary_as_a_line():
    model = Perceptron().fit({"length": [0, 2, 0, 2], "weight": [0, 4, 2, 6]}, list("aabb"))
    assert "Boundary: weight = 2 * length + 1" in str(model.summary())
