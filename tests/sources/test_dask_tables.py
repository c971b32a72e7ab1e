import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_allclose
from samples import ESTIMATORS, column, found, mixed, numbers, quietly, scores, target_for

from sureline import LinearRegression, LogisticRegression, SurelineError, fit
from sureline.policy import POLICY
from sureline.sources import dask_tables as cluster_rows


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # Dask's own balancing now and then hands a partition to an idle worker, which would count as our traffic.
    with dask.config.set({"distributed.scheduler.work-stealing": False}):
        cluster = LocalCluster(processes=True, **options)
    with cluster, Client(cluster) as client:
        yield client


def in_partitions(table, *edges):
    parts = [table[start:stop] for start, stop in zip((0, *edges), (*edges, len(table)), strict=True)]
    return dd.from_map(lambda part: part, parts, meta=table[:0])


def assert_same_fit(model, expected):
    assert column(model, "name").tolist() == column(expected, "name").tolist()
    assert found(model)["method"] == found(expected)["method"]
    for key in ("coef", "std_err"):
        assert_allclose(column(model, key).astype(float), column(expected, key).astype(float), rtol=2e-6)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_empty_partitions_sorted_rows_and_a_level_in_one_partition(estimator):
    X, *targets = mixed(600)
    table = X.assign(y=target_for(estimator, *targets))
    table.loc[:29, "site"] = "only here"
    table = table.iloc[[*range(30), *(30 + np.argsort(table["y"][30:]))]]
    spread = in_partitions(table, 0, 30, 200, 200, 599)
    model, expected = estimator().fit(spread, "y"), estimator().fit(table, "y")
    assert_same_fit(model, expected)
    lazy = scores(model, spread)
    assert isinstance(lazy, da.Array)
    assert_allclose(lazy.compute(), scores(expected, table), atol=1e-6)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_arrays_too_large_to_gather(estimator):
    X, *targets = numbers(60_000, 2)
    y, weight = target_for(estimator, *targets), np.arange(60_000) % 3
    spread = da.from_array(X, (9000, 1)), da.from_array(y, 25_000), da.from_array(weight, 7000)
    model, expected = estimator().fit(*spread), estimator().fit(X, y, weight)
    assert_allclose(scores(model, X), scores(expected, X), atol=1e-3 if "Basis" in estimator.__name__ else 1e-7)


@pytest.mark.usefixtures("client")
def test_a_separating_column_in_one_partition_gets_firths_estimate():
    X, _, y = mixed(60_000)
    table = X.assign(rare=0.0, y=y)
    table.loc[40_001:40_003, ["rare", "y"]] = 1
    model = quietly(LogisticRegression(), in_partitions(table, 0, 20_000, 40_000, 40_000), "y")
    assert found(model)["separation"] == "quasi"
    assert_same_fit(model, quietly(LogisticRegression(), table, "y"))


@pytest.mark.usefixtures("client")
def test_bad_rows_are_numbered_across_partitions():
    X, y, _ = mixed()
    X.loc[250, "age"] = np.inf
    with pytest.raises(SurelineError, match="row 250"):
        LinearRegression().fit(in_partitions(X, 100, 200), y)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_workers_read_the_files(client, cli, tmp_path, suffix):
    X, _, y = mixed(900)
    (tmp_path / "parts").mkdir()
    for k in range(3):
        getattr(X.assign(y=y)[k::3], f"to_{suffix}")(f"parts/{k}.{suffix}", index=False)
    options = ["fit", "parts", "-y", "y", "--json"]
    on_cluster = cli(*options, "--scheduler", client.scheduler.address, "--report", "report.html").json
    assert_same_fit(on_cluster, cli(*options).json)
    assert "no speed" in cli(*options, "--model", "perceptron", "--scheduler", client.scheduler.address).err
    assert "no column 'z'" in cli("fit", "parts", "-y", "z", "--scheduler", client.scheduler.address).error


def test_only_summaries_travel(client):
    def sent():
        return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

    X = da.random.default_rng(0).standard_normal((3_000_000, 10), chunks=(500_000, 10))
    table = dd.from_dask_array(X, columns=list("abcdefghij"))
    table = table.assign(y=table["a"] > table["b"]).drop(columns="a").persist()
    wait(table)
    before = sent()
    LogisticRegression().fit(table, "y")
    assert sent() - before < X.nbytes / 12  # half a partition; the sample is under that


def test_without_dask_the_message_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "sureline[dask]" in cli("fit", "t.csv", "-y", "y", "--scheduler", "tcp://127.0.0.1:1").error


def test_a_worker_killed_during_the_fit_changes_nothing(client, monkeypatch):
    X, _, y = numbers(120_000)
    spread = da.from_array(X, (15_000, 3)), da.from_array(y, 15_000)
    expected, workers = LogisticRegression().fit(*spread), set(client.nthreads())
    passes, reduce = [], cluster_rows.DaskRows.reduce

    def kill_before_the_fourth_pass(rows, f, merge):
        passes.append(f)
        if len(passes) == 4:
            holder = next(address for address, keys in client.has_what().items() if keys)
            nanny = next(each for each in client.cluster.workers.values() if each.worker_address == holder)
            nanny.process.process._process.kill()
        return reduce(rows, f, merge)

    monkeypatch.setattr(cluster_rows.DaskRows, "reduce", kill_before_the_fourth_pass)
    model = LogisticRegression().fit(*spread)
    assert workers - set(client.nthreads())
    assert found(model) == found(expected)


@pytest.mark.usefixtures("client")
def test_binned_curves_by_group(monkeypatch):
    monkeypatch.setattr(POLICY, "small_rows", 1000)
    rng, n = np.random.default_rng(0), 24_000
    table = pd.DataFrame({"x": rng.random(n), "z": rng.normal(size=n), "g": rng.choice(["a", "b"], n)})
    table["y"] = np.sin(6 * table["x"]) * (table["g"] == "a") + np.tanh(table["z"]) + rng.normal(size=n)
    model, expected = (fit("y ~ s(x, by=g) + s(z)", each) for each in (in_partitions(table, 0, 50, 9000), table))
    assert_allclose(model.predict_interval(table), expected.predict_interval(table), atol=1e-4)
