"""Which columns are read, and as what."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import column

import sureline
from sureline.sources.files import stretches
from sureline.sources.files.options import ReadOptions, Request
from sureline.sources.files.plan import read_files
from sureline.sources.files.sources import find_sources

K = np.arange(24)
TABLE = pd.DataFrame({"x": K + 0.5, "y": 2 * K + np.cos(K)})


def fitted(cli, codes, *options):
    TABLE.assign(g=np.resize(codes, 24)).to_csv("t.csv", index=False, lineterminator="\n")
    return cli("fit", "t.csv", *options, "--json", "--save", "m.json")


@pytest.mark.parametrize(
    ("term", "codes"),
    [
        ("C(g)", ["0001", "01", "0002", "02"]),
        ("C(g)", ["9", "12B", "20", "120", "135", "K7"]),
        ("C(g)", ["5", "10", "20", "control"]),
        ("C(g)", ["0.5", "2", "10", "20"]),
        ("g", ["0", "1", "2", "3+"]),
        ("g", ["0", "1", "2", ">=3"]),
        ("g", ["0", "1", "2", "≧3"]),
        ("g", ["1", "2", "5", "10+"]),
        ("g", ["1", "2", "3", "4以上"]),
    ],
)
def test_codes_are_levels_as_written_and_in_order(cli, term, codes):
    found = fitted(cli, codes[::-1], "-f", f"y ~ x + {term}").json
    assert [name.split("[")[1][:-1] for name in column(found, "name")[2:]] == codes[1:]
    assert cli("evaluate", "m.json", "t.csv", "--json").json["r_squared"] == pytest.approx(found["r_squared"])


def test_padded_clusters_stay_apart_and_a_dash_is_a_gap(cli):
    found = fitted(cli, ["01", "02", "1", "0001", "0002", "-"], "-f", "y ~ x", "--cluster", "g").json
    assert (found["n_clusters"], found["n_dropped"]) == (5, 4)


@pytest.mark.parametrize("options", [["-f", "y ~ x", "--cluster", "g"], ["-f", "y ~ x + C(g)"]])
def test_a_padded_code_late_in_a_large_file_is_not_merged(cli, monkeypatch, options):
    monkeypatch.setattr(stretches, "HEAD_BYTES", 256)
    codes = ["1", "2", "3", "4"] * 5 + ["001"] * 4
    assert "'001'" in fitted(cli, codes, *options).error
    found = fitted(cli, codes, *options, "--categorical", "g").json
    assert found.get("n_clusters") == 5 or len(found["terms"]) == 6


@pytest.mark.parametrize(
    ("term", "codes"),
    [
        ("g", ["<1", "2", "3", "4"]),
        ("g", ["1", "2+", "3", "4"]),
        ("log(g)", ["1", "2", "3", "4+"]),
        ("g", [*K[:23], "23+"]),
    ],
)
def test_limits_among_measurements_are_no_labels(cli, term, codes):
    assert "column of numbers" in fitted(cli, codes, "-f", f"y ~ {term}").error


@pytest.mark.parametrize("names", [("^x$", "^.*$", "^y$", "^n$"), ("*", "^$", "y", "^($")])
@pytest.mark.parametrize("file", ["t.csv", "large.csv", "t.xlsx", "t.parquet"])
def test_a_header_is_no_pattern(cli, monkeypatch, names, file):
    table = TABLE.assign(g=["a", "b"] * 12, day=pd.Timestamp("2024-01-01"))[["x", "g", "y", "day"]]
    expected, (x, g, y, _) = sureline.fit("y ~ x + g", table), names
    table = table.set_axis(names, axis=1)
    if file == "large.csv":
        monkeypatch.setattr(stretches, "HEAD_BYTES", 256)
    getattr(table, {"xlsx": "to_excel", "parquet": "to_parquet"}.get(file[2:], "to_csv"))(file, index=False)
    found = cli("fit", file, "-y", y, "-x", x, "-x", g, "--json", "--save", "m.json").json
    assert_allclose(column(found, "coef"), column(expected, "coef"))
    for output in ("out.csv", "out.xlsx", "out.parquet"):
        assert cli("predict", "m.json", file, "-o", output).status == 0
        assert sureline.read_table(output).columns[:4] == list(names)
    frame = sureline.read_table(file, categorical=[g], na="NA")
    for data in (frame, frame.lazy(), frame.to_arrow(), pl.from_pandas(table)):
        model = sureline.fit(f"`{y}` ~ `{x}` + `{g}`", data)
        assert_allclose(column(model, "coef"), column(expected, "coef"))
        assert len(model.predict(data)) == 24
        assert len(model.effects(data)) == 2


def kinds(tmp_path, request):
    (tmp_path / "t.csv").write_text("dose,site,y\n10 mg,a,1\n20 mg,b,2\n10 mg,a,4\n")
    with ExitStack() as cleanup:
        table = read_files(find_sources([tmp_path / "t.csv"], ReadOptions(), cleanup), request, ReadOptions(), cleanup)
    return [(column.name, column.kind) for column in table.features], list(table.roles), table.origin.implicit


def test_columns_can_be_read_without_roles(tmp_path):
    assert kinds(tmp_path, Request(None, ("Y", "dose"))) == ([("y", "number"), ("dose", "category")], [], False)


def test_the_others_follow_those_named_and_doses_can_be_numbers(tmp_path):
    request = Request(None, ("y",), others=True, numeric=("dose", "site"))
    assert kinds(tmp_path, request) == ([("y", "number"), ("dose", "number"), ("site", "category")], [], True)
