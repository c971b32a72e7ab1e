"""Blocked Gram matrices, factors and roots, against the same matrices written out."""

import numpy as np
import pytest

from sureline.linalg import sparse
from sureline.linalg.factor import cholesky, eliminate
from sureline.linalg.gram import Blocks, Gram, sum_by_group
from sureline.linalg.root import dense_root, mapped, placed, row_lengths

# For each grouping from the innermost: its levels, and the size of their blocks.
SHAPES = [[], [(9, 1)], [(9, 3)], [(12, 1), (4, 1)], [(12, 2), (6, 3), (2, 1)]]


class Example:
    def __init__(self, shapes, n=200, width=4, is_sparse=False):
        rng = np.random.default_rng(0)
        size = width + sum(count * k for count, k in shapes)
        order = rng.permutation(size)
        rest, start = np.sort(order[:width]), width
        self.z, self.rows = np.zeros((n, size)), rng.normal(size=(n, width))
        self.rows *= rng.random((n, width)) < (0.05 if is_sparse else 1)
        self.z[:, rest] = self.rows
        lower, groupings, self.levels = np.tril(self.rows.T @ self.rows), [], None
        for j in reversed(range(len(shapes))):
            count, k = shapes[j]
            slots, start = order[start : start + count * k].reshape(count, k), start + count * k
            self.levels, values = np.arange(n) % count, rng.normal(size=(n, k))
            self.z[np.arange(n)[:, None], slots[self.levels]] = values
            self.rows = np.hstack([self.rows, values])
            sums = sum_by_group(self.levels, values[:, :, None] * self.rows[:, None], count)
            groupings.insert(
                0, Blocks.of(slots, sums, width, np.arange(count) % shapes[j + 1][0] if groupings else None)
            )
        if is_sparse:
            lower = sparse.compressed(lower)
            groupings = [each.with_parts(sparse.compressed(each.crossed), each.local) for each in groupings]
        self.gram, self.dense = Gram(lower, tuple(groupings)), self.z.T @ self.z
        held = [rest[1], *(slot for blocks in groupings for slot in blocks.slots[0])]
        self.free = rng.permutation(np.setdiff1d(np.arange(size), held))
        self.inverse = np.zeros((size, size))
        self.inverse[np.ix_(self.free, self.free)] = np.linalg.inv(self.dense[np.ix_(self.free, self.free)])
        self.factor, self.columns = cholesky(self.gram, self.free), rng.normal(size=(size, 3))


@pytest.fixture(params=[(shape, False) for shape in SHAPES] + [(shape, True) for shape in SHAPES[1:]], ids=str)
def case(request, monkeypatch):
    monkeypatch.setattr(sparse, "LEAST_CELLS", 0)
    monkeypatch.setattr(sparse, "MOST_FILLED", 1 if request.param[1] else 0)
    return Example(request.param[0], is_sparse=request.param[1])


def test_a_gram_matrix_acts_like_the_array(case):
    gram, dense, columns = case.gram, case.dense, case.columns
    assert np.asarray(gram * 3.0 + gram - gram) == pytest.approx(3 * dense)
    assert gram.diagonal() == pytest.approx(dense.diagonal())
    assert gram @ columns[:, 0] == pytest.approx(dense @ columns[:, 0])
    assert columns.T @ gram == pytest.approx(columns.T @ dense)


def test_penalties_add_to_the_blocks_and_the_rest(case):
    gram = case.gram.plus_blocks(*(np.eye(each.slots.shape[1]) for each in case.gram.groupings)) + np.eye(4)
    assert np.asarray(gram) == pytest.approx(case.dense + np.eye(len(gram)))


def test_solves_and_determinants(case):
    factor, columns = case.factor, case.columns
    assert factor.solve(columns) == pytest.approx(case.inverse @ columns)
    assert factor.solve(columns[:, 0]) == pytest.approx(case.inverse @ columns[:, 0])
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(case.dense[np.ix_(case.free, case.free)])[1])
    levels = np.setdiff1d(case.free, case.gram.rest_slots)
    of_levels = np.linalg.slogdet(case.dense[np.ix_(levels, levels)])[1]
    assert sum(each.log_determinant for each in factor.pivots) == pytest.approx(of_levels)


def test_the_root_and_the_whitened_coordinates_agree(case):
    factor, root, columns = case.factor, np.asarray(case.factor.root), case.columns
    assert root @ root.T == pytest.approx(case.inverse)
    assert factor.whiten(columns) == pytest.approx(root.T @ columns)
    assert factor.coordinates(factor.solve(columns)) == pytest.approx(root.T @ columns)
    assert row_lengths(factor.root) ** 2 == pytest.approx(case.inverse.diagonal())
    assert np.asarray(placed(factor.inverse, factor.free, factor.n_slots)) == pytest.approx(root)
    few = dense_root(factor.root[np.arange(3)])
    assert few @ few.T == pytest.approx(case.inverse[:3, :3])


def test_the_selected_inverse(case):
    is_held = case.dense != 0
    assert np.asarray(case.factor.selected_inverse())[is_held] == pytest.approx(case.inverse[is_held])


def test_a_singular_block_has_no_factor():
    gram = Example([(9, 2)]).gram
    gram.groupings[0].local[3] = 0
    assert cholesky(gram, np.arange(len(gram))) is None


def test_a_light_reference_level_is_not_lost_beside_heavy_ones():
    weights = np.array([1e-9, 1e9, 3e9])
    blocks = Blocks.of(np.arange(1, 4)[:, None], np.repeat(weights, 2).reshape(3, 1, 2), 1)
    assert eliminate(Gram(np.array([[weights.sum()]]), (blocks,), [0]), np.array([0, 2, 3]))[1] == 1e-9


@pytest.mark.parametrize("size", [10, 10**6])
def test_pieces_add_up(size):
    thin = sparse.Sum((size, 2), pieces=((np.array([1, 7, 7]), np.ones(3)),))
    total = sum([thin] * 9, sparse.Sum.of(thin.total)).total
    assert sparse.is_dense(total) == (size == 10)
    assert sparse.dense(total[:5])[:, 1].tolist() == [10, 0, 0, 20, 0]


def test_levels_that_meet_few_of_many_slots_give_the_same_root(monkeypatch):
    monkeypatch.setattr(sparse, "LEAST_CELLS", 0)
    rng = np.random.default_rng(0)
    counts = np.c_[rng.random((300, 99)) < 0.02, np.ones(300)]
    blocks = Blocks.of(np.arange(100, 400)[:, None], np.c_[counts, counts.sum(axis=1) + 1.0][:, None], 100)
    gram = Gram(np.diag(counts.sum(axis=0) + 1.0), (blocks.with_parts(sparse.compressed(counts), blocks.local),))
    root, inverse = cholesky(gram, np.arange(400)).root, np.linalg.inv(gram)
    assert not sparse.is_dense(root.loadings)
    assert row_lengths(root * 1e200) / 1e200 == pytest.approx(inverse.diagonal() ** 0.5)
    rows, columns = rng.integers(400, size=50), rng.integers(100, size=50)
    assert root.entries(rows, columns, 100) == pytest.approx(inverse[rows, columns])
    turn = np.eye(400)
    turn[3, 99] = 2
    assert np.asarray(mapped(lambda each: turn @ each, root)) == pytest.approx(turn @ np.asarray(root))
