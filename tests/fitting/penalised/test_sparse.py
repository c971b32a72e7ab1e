"""A sparse matrix gives its dense copy's answer, and is never made dense."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import column, found, quietly, scores
from scipy import sparse

import sureline
from sureline import LinearRegression, LogisticRegression, PoissonRegression, SurelineError


def words(n, p, per_row=4):
    rng = np.random.default_rng(0)
    cells = np.repeat(np.arange(n), per_row), np.where(rng.random(n * per_row) < 0.5, 8, p) * rng.random(n * per_row)
    X = sparse.coo_array((rng.uniform(1, 2, n * per_row), (cells[0], cells[1].astype(int))), shape=(n, p)).tocsr()
    return X, X[:, :4] @ np.array([1, -1, 1, -1.0]) + rng.normal(0, 0.5, n)


@pytest.mark.parametrize("options", [{}, {"errors": "robust"}, {"alpha": 2}, {"alpha": "auto", "l1_ratio": 1}], ids=str)
@pytest.mark.parametrize("kind", ["line", "two classes", "three classes", "counts"])
def test_sparse_gives_the_dense_answer(kind, options):
    X, y = words(300, 10)
    X = sparse.hstack([X, 2000 + np.arange(300)[:, None] % 7], format="csc")  # a year
    estimator, y = {
        "line": (LinearRegression, y),
        "two classes": (LogisticRegression, y > 0),
        "three classes": (LogisticRegression, np.digitize(y, [-1, 1])),
        "counts": (PoissonRegression, np.rint(np.exp(y / 3))),
    }[kind]
    options = options | ({} if kind == "line" or "l1_ratio" in options else {"inference": "wald"})
    ours, dense = (quietly(estimator(**options), each, y, 1 + np.arange(300) % 3) for each in (X, X.toarray()))
    for key in ("coef", "std_err") if "alpha" not in options else ("coef",):
        assert_allclose(column(ours, key), column(dense, key), rtol=1e-5, atol=1e-8)
    assert_allclose(scores(dense, X), scores(ours, X.toarray()), atol=1e-6)
    assert_allclose(scores(ours, X), scores(ours, X.toarray()), atol=1e-9)


def test_a_level_that_separates_is_found_in_a_sparse_matrix():
    X, y = words(200, 60)
    ours, dense = (quietly(LogisticRegression(inference="wald"), each, y > 0) for each in (X, X.toarray()))
    assert found(ours)["method"] == "firth"
    assert_allclose(ours.coef_, dense.coef_, rtol=1e-4, atol=1e-6)


def test_many_columns_take_little_memory():
    X, y = words(2000, 100_000)
    tracemalloc.start()
    model = LinearRegression(alpha=150, l1_ratio=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # the dense matrix has 1,600 MB
    assert np.flatnonzero(model.coef_).tolist() == [0, 1, 2, 3]
    assert column(model, "name").tolist() == ["intercept", "x0", "x1", "x2", "x3"]
    assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_)


def test_unlisted_columns_are_saved_drawn_and_checked(tmp_path):
    X, y = words(100, 6000)
    model = LinearRegression(alpha=9, l1_ratio=1, missing="drop")
    X.data[X.indptr[5]] = np.nan
    model.fit(X, y).save(tmp_path / "m.json")
    loaded = sureline.load(tmp_path / "m.json")
    assert (found(loaded), found(loaded)["n_dropped"], loaded.n_features_in_) == (found(model), 1, 6000)
    assert np.flatnonzero(np.isnan(loaded.predict(X))).tolist() == [5]
    assert_allclose(model.fit(X.toarray(), y).predict(X), loaded.predict(X), atol=1e-7)
    assert loaded.plot(X, y).axes[0].get_xlabel() == "penalty (alpha)"
    with pytest.raises(SurelineError, match=f"'x{X.indices[X.indptr[5]]}' in 1 row, first in row 5"):
        LinearRegression(alpha=9, l1_ratio=1).fit(X, y)
    assert loaded.summary().to_frame()["term"].to_list() == column(loaded, "name").tolist()
    assert found(loaded)["formula"] == "y ~ ."
    for question in (lambda: loaded.effects(X), lambda: loaded.update(X, y), lambda: loaded.invert(1)):
        with pytest.raises(SurelineError, match="matrix of 6,000 columns"):
            question()
    with pytest.raises(SurelineError, match="expecting 6000"):
        loaded.predict(X[:, :50])


@pytest.mark.parametrize(
    ("estimator", "shape", "cause"),
    [
        (LinearRegression(), (7000, 5900), "without a penalty the limit is 5,000"),
        (LinearRegression(alpha=1), (10, 2**20 + 1), "limit is 1,048,576"),
        (LogisticRegression(alpha=1), (10, 10**6), "limit is 4,000,000"),
        (LinearRegression(degree=2), (10, 3), "Sparse .* a degree"),
        (sureline.GaussianBasisRegression(), (10, 3), "Sparse .* a curve"),
    ],
)
def test_limits(estimator, shape, cause):
    with pytest.raises(SurelineError, match=cause):
        estimator.fit(sparse.eye_array(*shape, format="csr"), np.arange(shape[0]) % (5 if shape[0] == 10 else 7000))
