"""Equal rows get equal predictions, to the last bit, so that ties in a ranking stay ties."""

import platform

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sureline

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.normal(size=(900, 13))).add_prefix("x")
TERMS = " + ".join(TABLE.columns) + " + g * x0 + log(t)"
TABLE = TABLE.assign(g=rng.choice(list("abc"), 900), firm=rng.integers(0, 250, 900), t=rng.uniform(1, 3, 900))
TABLE = TABLE.assign(y=np.sin(2 * TABLE.x1) + rng.normal(size=900), k=rng.poisson(4, 900), c=rng.integers(0, 9, 900))
SEVEN = TABLE[:7]


def answer(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (f"y ~ {TERMS}", {}),
        (f"y ~ {TERMS} | firm", {}),
        (f"y ~ {TERMS} + s(x1) + s(x2, by=g)", {}),
        (f"log(t) ~ {TERMS} - log(t)", {"alpha": 0.001, "l1_ratio": 1}),
        (f"k ~ {TERMS} + offset(log(t))", {"model": "poisson"}),
        (f"c ~ {TERMS}", {"positive": 1}),
        (f"c ~ {TERMS}", {"model": "logistic"}),
        (f"c ~ {TERMS}", {"model": "ordinal"}),
    ],
)
def test_position_block_and_route_change_no_bit(formula, options):
    model = sureline.fit(formula, TABLE, **options)
    alone = np.concatenate([answer(model, SEVEN[k : k + 1]) for k in range(7)])
    for n in (7, 23, 1001, 150_003):  # the last is compiled, in several blocks
        found = answer(model, SEVEN.iloc[np.arange(n) % 7])
        assert np.array_equal(found, found[np.arange(n) % 7])
        if platform.machine().lower() in ("x86_64", "amd64"):  # elsewhere NumPy may fuse a multiply with its add
            assert np.array_equal(found[:7], alone)


@pytest.mark.parametrize("terms", ["x0 + x1 + g", "x0 + g + site", "x0 + I(x0 + x1 / 1000000)"])
def test_intervals_of_classes_are_the_same_for_few_rows_as_for_many(terms):
    table = TABLE.assign(site=(TABLE.firm % 40).astype(str))
    model = sureline.fit(f"c ~ {terms}", table, model="logistic", inference="wald")
    assert np.allclose(model.predict_interval(table)[:2], model.predict_interval(table[:2]), rtol=1e-7, atol=0)


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
def test_equal_rows_of_a_wide_matrix(form):
    X = rng.normal(size=(7, 5003))
    found = sureline.LinearRegression(alpha=1.0).fit(form(X), X[:, 0]).predict(form(X[np.arange(101) % 7]))
    assert np.array_equal(found, found[np.arange(101) % 7])
