import errno
import tempfile
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import column, mixed

from sureline import GaussianBasisRegression, LinearRegression, LogisticRegression, SurelineError
from sureline.fitting import fit
from sureline.output import atomic_output
from sureline.sources import spool
from sureline.sources.files import columnar, reader, stretches


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Makes a modest table go to disk in many pieces, and gives the temporary folder."""
    monkeypatch.setattr(spool, "MEMORY_BUDGET", 10_000)
    monkeypatch.setattr(spool, "MEMORY_BUDGET_FOR_TEXT", 10_000)
    monkeypatch.setattr(stretches, "STRETCH_BYTES", 2**18)
    monkeypatch.setattr(columnar, "CELLS_PER_READ", 2**15)
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture
def table(tmp_path):
    X, value, label = mixed(60_000)
    X.loc[59_000:, "site"] = "late"
    X.loc[::1000, "age"] = None
    table = X.assign(value=value, label=label).sort_values("label", kind="stable")
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet", index=False)
    return table


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("file", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(
    ("estimator", "target", "family"),
    [
        (LinearRegression, "value", "auto"),
        (LogisticRegression, "label", "auto"),
        (GaussianBasisRegression, "value", "curve"),
    ],
)
def test_a_streamed_file_gives_the_fit_in_memory(cli, table, file, estimator, target, family):
    features = ["dose", "age", "site"]
    model = estimator(missing="drop").fit(table[features], table[target])
    options = ["-y", target, *(f"-x{name}" for name in features), "--model", family]
    found = cli("fit", file, *options, "--json", "--save", "m.json").json
    assert found["n_dropped"] == 60
    for key in ("coef", "std_err"):
        assert_allclose(column(found, key), column(model, key), rtol=1e-6)
    score = cli("evaluate", "m.json", file, "--json").json["accuracy" if target == "label" else "r_squared"]
    assert score == pytest.approx(model.score(table.dropna(), target))
    assert cli("predict", "m.json", file, "-o", "out.parquet").status == 0
    assert_allclose(pd.read_parquet("out.parquet")[["lower", "upper"]], model.predict_interval(table), atol=1e-6)


@pytest.mark.usefixtures("scratch")
def test_a_lazy_frame_streams(table, tmp_path):
    lazy = pl.scan_parquet(tmp_path / "t.parquet").drop_nulls()
    assert_allclose(LinearRegression().fit(lazy, "value").coef_, LinearRegression().fit(table.dropna(), "value").coef_)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, SurelineError, MemoryError])
def test_the_temporary_folder_goes_whatever_ends_the_fit(cli, table, scratch, monkeypatch, tmp_path, fault):
    def interrupted(_):
        assert list(scratch.glob("*/*"))
        raise fault

    monkeypatch.setattr(fit, "estimate_straight", interrupted)
    assert cli("fit", "t.csv", "-y", "value", "--save", "m.json").status != 0
    assert not (tmp_path / "m.json").exists()


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.usefixtures("scratch", "table")
def test_a_full_temporary_folder_is_named(cli, monkeypatch):
    usual = Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, mode="r", **more: full_disk() if mode == "wb" else usual(path, mode, **more)
    )
    assert "TMPDIR" in cli("fit", "t.csv", "-y", "value").error


def test_a_full_disk_leaves_the_old_output(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(SurelineError, match="disk is full"), atomic_output(tmp_path / "out") as draft:
        full_disk(draft.write_text("half of the n"))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("file", ["t.csv", "t.parquet"])
def test_a_file_that_changes_while_it_is_read_is_named(cli, monkeypatch, tmp_path, file):
    monkeypatch.setattr(reader, "announce", lambda *_: (tmp_path / file).touch())
    assert f"{file} changed while it was being read" in cli("fit", file, "-y", "value").error


@pytest.mark.parametrize(
    "change", [lambda t: t.drop(columns="age"), lambda t: t.assign(extra=1), lambda t: t.assign(age="old")]
)
@pytest.mark.parametrize("second", ["b.csv", "b.parquet"])
def test_a_file_whose_columns_disagree_is_named(cli, table, change, second):
    (pd.DataFrame.to_csv if second == "b.csv" else pd.DataFrame.to_parquet)(change(table[:50]), second, index=False)
    assert second in cli("fit", "t.parquet", second, "-y", "value").error
