import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import numbers

from sureline import SurelineError
from sureline.textbook import (
    cross_entropy,
    gradient_descent,
    likelihood,
    numerical_gradient,
    perceptron_rule,
    sigmoid,
)


def test_the_sigmoid_has_a_gain_and_never_overflows():
    assert_allclose(sigmoid([-1e6, -1, 0, 1e6], gain=2), [0, 1 / (1 + math.e**2), 0.5, 1])


def test_the_cross_entropy_is_the_mean_negative_log_of_the_likelihood():
    p, t = [0.2, 0.7, 1.0, 0.0], [0, 1, 1, 0]
    assert likelihood(p, t) == pytest.approx(0.56)
    assert cross_entropy(p, t) == pytest.approx(-math.log(0.56) / 4)


@pytest.mark.parametrize("x", [1e-3, 1, 1e6, 1e15])
def test_the_difference_step_suits_the_size_of_x(x):
    assert numerical_gradient(lambda v: v[0] ** 2, [x])[0] == pytest.approx(2 * x, rel=1e-8)


@pytest.mark.parametrize("size", [1e-60, 1e-6, 1, 1e12])
@pytest.mark.parametrize("coordinatewise", [False, True])
def test_the_line_search_finds_its_own_scale(size, coordinatewise):
    run = gradient_descent(lambda v: size * ((v - [3, -2]) ** 2 @ [1, 4]), [100, 100], coordinatewise=coordinatewise)
    assert run.status == "converged"
    assert_allclose(run.x, [3, -2], atol=1e-5)
    assert (np.diff(run.values) <= 0).all()


def test_a_given_gradient_is_used():
    run = gradient_descent(lambda v: v[0] ** 2, [8], rate=0.5, steps=3, gradient=lambda v: v)
    assert (run.path.ravel().tolist(), run.status) == ([8, 4, 2, 1], "max_steps")


@pytest.mark.parametrize(
    ("f", "rate"),
    [(lambda v: v[0] ** 2, 1.01), (lambda v: v[0] ** 4, 1), (lambda v: math.cosh(v[0]), 9), (lambda v: v[0], None)],
)
def test_divergence_is_reported_with_a_finite_path(f, rate):
    run = gradient_descent(f, [3], rate=rate)
    assert run.status == "diverged"
    assert np.isfinite(run.path).all()


def test_a_stall_on_a_vanishing_likelihood_is_not_convergence():
    X, _, t = numbers(200, 1)
    run = gradient_descent(lambda v: -likelihood(sigmoid(v[0] * X[:, 0] + v[1]), t), [1, 1], rate=0.5)
    assert (run.status, run.x.tolist()) == ("max_steps", [1, 1])


def test_the_rule_stops_only_where_a_line_exists():
    square = [[0, 0], [0, 1], [1, 0], [1, 1]]
    either, exclusive = (perceptron_rule(square, t, max_epochs=50) for t in ([-1, 1, 1, 1], [-1, 1, 1, -1]))
    assert either.converged
    assert np.sign(either.w[0] + square @ either.w[1:]).tolist() == [-1, 1, 1, 1]
    assert (exclusive.converged, exclusive.epochs) == (False, 50)


def test_the_rule_refuses_labels_of_zero_and_one():
    with pytest.raises(SurelineError, match="-1 or 1"):
        perceptron_rule([[0], [1]], [0, 1])
