"""A precision, against the dense matrix that it stands for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sureline.design.layout import Layout
from sureline.design.parts import CodedPart, DensePart, gram_of_parts
from sureline.linalg.factor import cholesky
from sureline.solvers.penalty import Penalty, Precision


@pytest.mark.parametrize("on_levels", [0.0, 2.0])
def test_a_precision_beside_eliminated_levels_is_its_dense_matrix(on_levels):
    rng = np.random.default_rng(0)
    columns, levels = DensePart(slice(0, 5), np.r_[np.ones((1, 90)), rng.normal(size=(4, 90))]), np.arange(90) % 7
    gram = gram_of_parts([columns], rng.random(90), CodedPart(slice(5, 12), levels))
    block, ridge = np.cov(rng.normal(size=(3, 9))), np.r_[0, 3.0, 0, 0, 0, np.full(7, on_levels)]
    precision = Precision([Penalty(np.array([[2, 3, 4]]), block[None]), *Precision.ridge(ridge).penalties])
    dense, free = np.diag(ridge), np.delete(np.arange(12), 5)
    dense[2:5, 2:5] = block
    assert_allclose(precision @ np.eye(12), dense)
    assert_allclose(np.asarray(precision.added_to(gram)), np.asarray(gram) + dense)
    assert_allclose((root := precision.root(free, 12)).T @ root, dense[np.ix_(free, free)])
    plain = np.asarray(gram)[np.ix_(free, free)]
    influence = np.linalg.solve(plain + dense[np.ix_(free, free)], plain)
    factor = cholesky(precision.added_to(gram), free)
    assert_allclose(precision.edf(factor)[free], influence.diagonal())
    assert_allclose(precision.ranks(factor)[free], (2 * influence - influence @ influence).diagonal())


def test_a_ridge_holds_classes_towards_their_mean():
    coef = np.random.default_rng(0).normal(size=(3, 2))
    with_reference, ridge = np.r_[np.zeros((1, 2)), coef], np.array([0.0, 5.0])
    penalty = coef.ravel() @ (Precision.ridge(ridge, Layout(2, 3)) @ coef.ravel())
    assert penalty == pytest.approx(np.sum(ridge * (with_reference - with_reference.mean(axis=0)) ** 2))
