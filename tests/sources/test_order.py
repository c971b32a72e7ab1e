"""A target stays with its row, or the fit is refused."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from sureline import LinearRegression, SurelineError

KEYS = np.random.default_rng(0).permutation(4000)
LEFT, RIGHT = pd.DataFrame({"key": KEYS, "x": KEYS * 1.0}), pd.DataFrame({"key": KEYS[::-1], "y": KEYS[::-1] * 3.0})
LINE = LEFT.assign(y=3 * LEFT["x"] + np.cos(KEYS))
LAZY = pl.from_pandas(LINE).lazy()
SHUFFLED = LAZY.select(pl.all().gather(pl.int_range(pl.len()).shuffle()))


def slope(*data):
    return LinearRegression().fit(*data).coef_[0]


def merged():
    return dd.from_pandas(LEFT, npartitions=4).merge(dd.from_pandas(RIGHT, npartitions=4), on="key")


def joined():
    return pl.from_pandas(LEFT).lazy().join(pl.from_pandas(RIGHT).lazy(), on="key")


def tied():
    return dd.from_pandas(LINE.assign(key=KEYS % 7), npartitions=4).set_index("key")


@pytest.mark.parametrize(
    "steps",
    [
        lambda t: t.filter(pl.col("x") > 5).drop_nulls().with_row_index().rename({"key": "a.sort("}).head(3000),
        lambda t: t.with_columns(x=pl.col("x").cast(pl.Float32).abs().clip(0).fill_nan(0) + pl.col("x").mean().over(1)),
        lambda t: t.with_columns(x=pl.when(pl.col("key").cast(pl.String).str.contains("7")).then("x").otherwise("x")),
        lambda t: t.sort(pl.col("key") % 7, maintain_order=True),
        lambda t: t.sort("key", descending=True, maintain_order=True).head(99),
        lambda t: t.group_by(pl.col("key") % 70, maintain_order=True).mean(),
        lambda t: pl.concat([t, t]).unique(maintain_order=True),
    ],
)
@pytest.mark.parametrize("scan", ["csv", "parquet", None])
def test_steps_that_keep_order_are_paired_by_position(tmp_path, scan, steps):
    if scan:
        getattr(LAZY, f"sink_{scan}")(tmp_path / "t")
    query = steps(getattr(pl, f"scan_{scan}")(tmp_path / "t") if scan else LAZY)
    assert slope(query.select("x"), query.collect()["y"]) == pytest.approx(3, rel=1e-2)


def test_a_sorted_table_keeps_its_own_target():
    query = LAZY.sort(pl.col("key") % 7)
    assert slope(query.select("x", "y"), "y") == pytest.approx(3, rel=1e-4)
    assert slope(query.select("x"), query.select("y")) == pytest.approx(3, rel=1e-4)
    unique = dd.from_pandas(LINE, npartitions=4).set_index("key")
    assert slope(unique[["x"]].compute(), unique["y"]) == pytest.approx(3, rel=1e-4)


def test_a_merged_dask_target_stays_with_its_rows():
    table = merged()
    table = table[table["x"] > 5]
    assert slope(table[["x"]], 2 * table["y"], table["key"]) == pytest.approx(6)


def test_a_persisted_shuffle_has_a_fixed_order():
    table = dd.from_pandas(LINE, npartitions=4).shuffle("key").persist()
    assert slope(table[["x"]], table["y"].compute()) == pytest.approx(3, rel=1e-4)


def test_a_polars_column_as_the_target_is_no_feature():
    assert LinearRegression().fit(joined().select("x", "y"), pl.col("y")).n_features_in_ == 1


def test_partitions_that_differ_each_time_are_made_once():
    table = dd.from_map(lambda _: LINE.sample(frac=1, ignore_index=True), range(3), meta=LINE[:0])
    assert slope(table[["x"]], table["y"]) == pytest.approx(slope(LINE[["x"]], LINE["y"]))


@pytest.mark.parametrize("y", [lambda t: t.select("y"), lambda t: t.select(pl.col("y") + 1), lambda t: pl.col("x") * 3])
def test_a_joined_lazy_target_stays_with_its_rows(y):
    table = joined()
    assert slope(table.select("x"), y(table)) == pytest.approx(3)


@pytest.mark.parametrize(
    "data",
    [
        lambda: (merged()[["x"]], merged()["y"].compute()),
        lambda: (merged()[["x"]].to_dask_array(), merged()["y"].to_dask_array()),
        lambda: (SHUFFLED.select("x"), SHUFFLED.select("y")),
        lambda: (joined().select("x"), joined().collect()["y"]),
        lambda: (joined().select("x"), pl.from_pandas(RIGHT).lazy().select("y")),
        lambda: (pl.from_pandas(LEFT).lazy().unique("key"), LINE["y"].to_numpy()),
        lambda: (LAZY.sort("key").select("x"), LINE["y"]),
        lambda: (LAZY.top_k(4000, by="key").select("x"), LINE["y"]),
        lambda: (pl.union([LAZY.head(9), LAZY.slice(9)]).select("x"), LINE["y"]),
        lambda: (LAZY.select(pl.col("x").value_counts()).unnest("x").select("x"), LINE["y"]),
        lambda: (LAZY.select(pl.col("x").unique()), LINE["y"]),
        lambda: (LAZY.select(pl.col("x").sort_by("key")), LINE["y"]),
        lambda: (LAZY.select("x").map_batches(lambda rows: rows), LINE["y"]),
        lambda: (LAZY.select("x"), LAZY.sort("key").select("y")),
        lambda: (dd.from_pandas(LINE, npartitions=4).sort_values("key")[["x"]], LINE["y"].to_numpy()),
        lambda: (tied()[["x"]].compute(), tied()["y"]),
    ],
)
def test_a_target_from_another_run_of_a_shuffle_is_refused(data):
    with pytest.raises(SurelineError, match="no fixed order"):
        slope(*data())


def test_columns_of_parquet_files_through_dask(tmp_path):
    dd.from_pandas(LINE.assign(a=1.0, b=2.0, c="wide"), npartitions=8).to_parquet(tmp_path)
    table, expected = dd.read_parquet(tmp_path), LinearRegression().fit(LINE[["x"]], LINE["y"])
    for X in (table[["x"]], table[["x", "a", "b", "c"]].drop(columns=["a", "b", "c"])):
        assert_allclose(LinearRegression().fit(X, table["y"]).predict(X).compute(), expected.predict(LINE))


@pytest.mark.parametrize(
    "y", [LINE["y"], LINE["y"].tolist(), dd.from_pandas(LINE["y"], npartitions=7), da.from_array(LINE["y"].values, 900)]
)
def test_a_target_cut_in_other_places(y):
    assert slope(dd.from_pandas(LINE[["x"]], npartitions=3), y) == pytest.approx(slope(LINE[["x"]], LINE["y"]))


@pytest.mark.parametrize("y", [LINE["y"][1:], np.ones(4001), pl.LazyFrame({"y": [1.0, 2.0]})])
def test_a_lazy_frame_needs_one_target_for_each_row(y):
    with pytest.raises(SurelineError, match="each row"):
        slope(pl.from_pandas(LINE[["x"]]).lazy(), y)


SORTED = LINE.sort_values("x")


@pytest.mark.parametrize(
    "data",
    [
        (SORTED[["x"]], LINE["y"]),
        (SORTED[["x"]], LINE[["y"]]),
        (LINE[["x"]], "x", SORTED["key"]),
        ({"x": SORTED["x"], "y": LINE["y"]}, "y"),
        (dd.from_pandas(SORTED[["x"]], npartitions=3, sort=False), LINE["y"]),
        (dd.from_pandas(SORTED[["x"]], npartitions=3, sort=False), dd.from_pandas(LINE["y"], npartitions=2)),
    ],
)
def test_the_same_index_in_another_order_is_refused(data):
    with pytest.raises(SurelineError, match="same index in different orders"):
        slope(*data)


def test_unrelated_indexes_are_matched_by_position():
    assert slope(SORTED[["x"]][9:], SORTED["y"][9:].reset_index(drop=True)) == pytest.approx(3, rel=1e-4)


def test_a_score_keeps_each_target_with_its_row():
    model, table, lazy = LinearRegression().fit(LEFT[["x"]], 3 * LEFT["x"]), merged(), joined()
    assert model.score(table[["x"]], table["y"]) == pytest.approx(1)
    assert model.score(table, "y") == pytest.approx(1)
    assert model.score(lazy.select("x"), lazy.select("y")) == pytest.approx(1)
    with pytest.raises(SurelineError, match="index"):
        model.score(LINE[["x"]].sort_values("x"), LINE["y"])


def test_a_shuffled_target_for_rows_in_memory_is_refused():
    table = merged()
    with pytest.raises(SurelineError, match="no fixed order"):
        slope(table[["x"]].compute(), table["y"])
