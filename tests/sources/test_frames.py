import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from samples import column, mixed

import sureline
from sureline import LinearRegression, LogisticRegression, SurelineError
from sureline.sources.dask_tables import dask_table
from sureline.sources.lazy import lazy_table
from sureline.sources.memory import memory_table
from sureline.table.table import Column

KEYS = np.random.default_rng(0).permutation(4000)
LINE = pd.DataFrame({"key": KEYS, "x": KEYS * 1.0, "y": 3 * KEYS + np.cos(KEYS)})


def slope(*data):
    return LinearRegression().fit(*data).coef_[0]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.LazyFrame, lambda t: dd.from_dict(t, npartitions=2)])
def test_mixed_codes_are_labels_where_a_formula_says_so(convert):
    table = convert({"g": ["120", "135", "150", "K7"] * 6, "x": np.sin(range(24)), "y": np.cos(range(24))})
    assert len(sureline.fit("y ~ C(g)", table).effects(table)) == 3
    assert len(sureline.fit("y ~ x | g", table).coef_) == 1
    with pytest.raises(SurelineError, match="mostly numbers"):
        sureline.fit("y ~ g", table)


def test_a_top_code_in_a_frame_is_a_label():
    table = pd.DataFrame({"children": ["0", "1", "2", "3+"] * 3, "y": np.cos(range(12))})
    assert len(LinearRegression().fit(table, "y").coef_) == 3


@pytest.mark.parametrize("index", [None, "subject"])
def test_an_index_kept_by_arrow_is_no_feature(index):
    table = pa.Table.from_pandas(LINE.sort_values("x")[["x", "y"]].rename_axis(index))
    assert column(LinearRegression().fit(table, "y"), "name").tolist() == ["intercept", "x"]


FLAG = KEYS % 3 == 0
FLAGS = {
    "bool": lambda: pd.DataFrame({"flag": FLAG}),
    "int": lambda: pd.DataFrame({"flag": FLAG.astype(int)}),
    "float": lambda: pd.DataFrame({"flag": FLAG.astype(float)}),
    "nullable": lambda: pd.DataFrame({"flag": FLAG}, dtype="boolean"),
    "mixed": lambda: pd.DataFrame({"flag": [int(f) if k % 2 else bool(f) for k, f in enumerate(FLAG)]}),
    "polars": lambda: pl.DataFrame({"flag": FLAG}),
}


@pytest.mark.parametrize("kind", FLAGS)
def test_booleans_and_zeros_and_ones_are_interchangeable(kind):
    y, flags = LINE["y"].to_numpy(), FLAGS[kind]()
    model = LinearRegression().fit(flags, y)
    for other in FLAGS.values():
        assert_allclose(model.predict(other()), np.where(FLAG, y[FLAG].mean(), y[~FLAG].mean()))
    for estimator in (LinearRegression, LogisticRegression):
        model, expected = (estimator().fit(LINE[["x"]], target) for target in (flags["flag"], FLAG))
        assert_allclose(column(model), column(expected))


@pytest.mark.parametrize("dtype", ["uint64", "UInt64", "uint64[pyarrow]", object])
def test_integers_past_63_bits_keep_their_values(dtype):
    x = pd.Series([k * 2**60 for k in range(16)], dtype=dtype)
    assert slope(x.to_frame("x"), np.arange(16) + 0.0) == pytest.approx(2.0**-60, abs=0)
    assert slope(np.arange(16)[:, None], x) == pytest.approx(2.0**60)
    labels = pd.Series([2**64 - 1, 2**64 - 2] * 8, dtype=dtype)
    assert LogisticRegression().fit(np.arange(16)[:, None], labels).classes_.tolist() == [2**64 - 2, 2**64 - 1]


def test_integers_past_64_bits():
    assert slope({"x": [k * 10**30 for k in range(-3, 4)]}, range(7)) == pytest.approx(1e-30, abs=0)
    with pytest.raises(SurelineError, match="too large"):
        slope({"x": [1, 2, 10**400]}, [1, 2, 3])


def test_small_unsigned_targets_and_weights_do_not_wrap():
    X, y, _ = mixed()
    y, weight = (np.argsort(y) % 250).astype(np.uint8), np.full(300, 200, np.uint8)
    narrow, wide = (LinearRegression().fit(X, y.astype(t), weight.astype(t)) for t in (np.uint8, float))
    assert_allclose(column(narrow, "std_err"), column(wide, "std_err"))


def test_a_declared_order_of_levels_is_carried():
    order, text = ("low", "mid", "high"), pd.DataFrame({"dose": ["high", "low"] * 3, "y": ["mid", "low"] * 3})
    declared, enums = text.astype(pd.CategoricalDtype(order, ordered=True)), pl.from_pandas(text).cast(pl.Enum(order))
    spread = dd.from_pandas(declared, npartitions=2)
    for table in (
        memory_table(declared, "y", None),
        memory_table(enums, "y", None),
        lazy_table(enums.lazy().drop("y"), declared["y"], None, None, 1),
        dask_table(spread, "y", None),
        dask_table(spread[["dose"]], spread["y"], None),
    ):
        assert (*table.features, table.target) == tuple(Column(name, "category", order, True) for name in text)
    for table in (
        memory_table(text, None, None),
        lazy_table(enums.lazy().cast(pl.Categorical), None, None, None, 1),
        dask_table(dd.from_pandas(text, npartitions=2).astype("category"), None, None),
    ):
        assert (table.features, table.roles) == (tuple(Column(name, "category") for name in text), {})
