from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import mixed, numbers

from sureline import textbook
from sureline.design.gaussians import spread_basis
from sureline.design.quadratic import block_quadratic
from sureline.fitting.curves.terms import find_curves, with_bases
from sureline.fitting.prepare import prepare
from sureline.sources.memory import memory_table
from sureline.spec import Spec


def block_of(X, y, weight=None, **settings):
    problem = prepare(memory_table(X, y, weight), Spec(**settings))
    if settings.get("learner") == "curve":
        curves, _ = find_curves(problem)
        problem = with_bases(problem, curves, [each.term(problem.spec, 0) for each in curves])
    return replace(problem.sample, compiled=False)


def some_coefficients(block):
    return np.random.default_rng(1).normal(0, 0.3, block.design.n_slots)


def assert_twins_agree(block):
    coef, twin = some_coefficients(block), replace(block, compiled=True)
    plain, fast = (block_quadratic(each, coef=coef, hessian=True) for each in (block, twin))
    assert fast.value == pytest.approx(plain.value, rel=1e-12)
    assert_allclose(fast.gradient, plain.gradient, rtol=1e-10, atol=1e-9)
    assert_allclose(np.tril(fast.hessian), np.tril(plain.hessian), rtol=1e-10, atol=1e-9)
    assert_allclose(fast.moments[:2], plain.moments[:2], rtol=0)
    assert_allclose(fast.moments[2:], plain.moments[2:], rtol=1e-10, atol=1e-9)
    assert_allclose(block_quadratic(twin, coef=coef, hessian=False).gradient, plain.gradient, rtol=1e-10, atol=1e-9)
    assert_allclose(twin.standard, block.standard, rtol=1e-15)
    assert_allclose(twin.matvec(coef), block.matvec(coef), rtol=1e-10, atol=1e-12)
    root = np.column_stack([coef, coef[::-1], coef**2])
    assert_allclose(twin.squared_lengths(root), block.squared_lengths(root), rtol=1e-10)


@pytest.mark.parametrize("settings", [{"degree": 3}, {"learner": "curve", "alpha": "auto"}])
def test_the_three_products_are_those_of_the_written_out_matrix(settings):
    X, y, _ = mixed(3000)
    block = block_of(X.assign(kind=np.resize(list("pqrstuv"), 3000)), y, **settings)
    Z, coef, weight = block.dense(np.arange(block.design.n_slots)), some_coefficients(block), np.abs(y)
    assert_allclose(block.matvec(coef), Z @ coef, atol=1e-11)
    assert_allclose(block.rmatvec(y), y @ Z, atol=1e-9)
    assert_allclose(np.asarray(block.gram(weight)), (Z.T * weight) @ Z, atol=1e-8)


def test_leverages_of_many_levels_are_those_of_the_written_out_matrix():
    X, y, _ = mixed(2000)
    block = block_of(X.assign(many=[f"m{k % 250}" for k in range(2000)]), y)
    size = block.design.n_slots
    root = np.random.default_rng(0).normal(size=(size, size))
    assert_allclose(block.squared_lengths(root), np.square(block.dense(np.arange(size)) @ root).sum(axis=1))


LAYOUTS = {
    "C order": lambda X: X,
    "Fortran order": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "float16": lambda X: X.astype(np.float16),
    "int64": lambda X: (9 * X).astype(np.int64),
    "int8": lambda X: (9 * X).astype(np.int8),
    "big-endian": lambda X: X.astype(">f8"),
    "unaligned": lambda X: np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape),
    "reversed": lambda X: X[::-1, ::-1],
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "frame": lambda X: pd.DataFrame(X).astype({0: np.float32, 1: np.int64}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("width", [2, 9, 43, 110, 201])
def test_the_kernels_read_every_layout(layout, width):
    X, values, labels = numbers(700, width)
    for y in values, labels:
        assert_twins_agree(block_of(LAYOUTS[layout](X), y))


@pytest.mark.parametrize("n", [5, 255, 256, 257, 1025])
@pytest.mark.parametrize("degree", [1, 3])
def test_the_kernels_take_weights_powers_and_levels(n, degree):
    X, values, _ = mixed(n)
    X["kind"] = np.resize(list("pq"), n)
    for y in values, np.arange(n) % 2:
        assert_twins_agree(block_of(X, y, np.linspace(0.5, 3, n), degree=degree))


@pytest.mark.parametrize("compiled", [False, True])
def test_the_kernels_agree_with_the_textbook(compiled):
    X, _, t = numbers(500)
    block = replace(block_of(X, t), compiled=compiled)
    coef, Z = some_coefficients(block), block.standard.T

    def loss(w):
        return len(t) * textbook.cross_entropy(textbook.sigmoid(Z @ w), t)

    sums = block_quadratic(block, coef=coef, hessian=True)
    assert sums.value == pytest.approx(loss(coef), rel=1e-13)
    assert_allclose(sums.gradient, textbook.numerical_gradient(loss, coef), rtol=1e-7)


def test_the_compiled_loss_keeps_its_digits_at_any_score():
    for score in [0, 1e-9, 0.3, 5, 36, 300, 699, 1e9]:
        block = replace(block_of([[0.0], [1.0]], [0, 1]), compiled=True).take(slice(1, 2))
        for sign in (1, -1):
            sums = block_quadratic(block, coef=np.array([sign * score, 0.0]), hessian=True)
            assert sums.value == pytest.approx(np.logaddexp(0, -sign * score), rel=1e-14, abs=0)
            assert sums.gradient[0] == pytest.approx(-textbook.sigmoid(-sign * score), rel=1e-13, abs=0)


def test_bases_are_the_textbook_gaussians_inside_the_data_and_tangents_outside():
    x = np.linspace(0, 10, 101)
    basis = spread_basis(x, 12)
    assert_allclose(basis.values(x), textbook.gaussian(x, basis.centers[:, None], basis.widths[:, None]))
    at_end, just_before, beyond = basis.values(np.array([10, 10 - 1e-7, 13])).T
    assert_allclose(beyond, at_end + 3 * (at_end - just_before) / 1e-7, atol=1e-6)
