import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import separation_by_linear_program
from samples import found, mixed, notes, numbers, quietly
from sklearn.svm import SVC

from sureline import LogisticRegression, Perceptron, textbook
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


def test_many_rows():
    X = numbers(200_000, 5)[0]
    y = X @ [1, 2, 3, 4, 5] > 1
    assert Perceptron().fit(X, y).score(X, y) == 1
    y[777] = not y[777]
    assert 777 in Perceptron().fit(X, y).witness_


def test_two_features_give_the_boundary_as_a_line():
    model = Perceptron().fit({"length": [0, 2, 0, 2], "weight": [0, 4, 2, 6]}, list("aabb"))
    assert "Boundary: weight = 2 * length + 1" in str(model.summary())
