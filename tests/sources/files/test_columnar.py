"""Files of SPSS, Stata, SAS and R."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_allclose
from samples import column

import sureline
from sureline import SurelineError, read_table
from sureline.sources.files import columnar

ARMS = {1: "placebo", 2: "low", 3: "high"}
K = np.arange(30)
TRIAL = pd.DataFrame({"arm": K % 3 + 1, "mood": K % 5 + 1, "y": K % 3 * 2 + np.cos(K)})
LABELS = {"arm": ARMS, "mood": {1: "poor", 5: "good"}}


def save(path, table=TRIAL, labels=LABELS, **more):
    write = pyreadstat.write_dta if path.suffix == ".dta" else pyreadstat.write_sav
    write(table, str(path), variable_value_labels=labels, **more)
    return path


@pytest.mark.parametrize("name", ["t.sav", "t.dta", "試験.SAV"])
def test_value_labels_are_levels_in_their_declared_order(cli, tmp_path, name):
    path = save(tmp_path / name)
    found = cli("fit", name, "-y", "y", "--json", "--save", "m.json").json
    assert column(found, "name").tolist() == ["intercept", "arm[low]", "arm[high]", "mood"]
    X = np.column_stack([K**0, TRIAL["arm"] == 2, TRIAL["arm"] == 3, TRIAL["mood"]])
    coef = np.linalg.lstsq(X, TRIAL["y"])[0]
    assert_allclose(column(found, "coef"), coef)
    assert cli("predict", "m.json", name, "-o", "out.csv").status == 0
    assert_allclose(pd.read_csv("out.csv")["prediction"], X @ coef)
    table = read_table(path)
    assert table.schema == {"arm": pl.Enum(list(ARMS.values())), "mood": pl.Int64, "y": pl.Float64}
    assert_allclose(column(sureline.fit("y ~ .", table), "coef"), coef)


def test_a_formula_chooses_between_codes_and_labels(cli, tmp_path):
    save(tmp_path / "t.sav")
    found = cli("fit", "t.sav", "-f", "y ~ I(arm) + C(mood)", "--json", "--save", "m.json").json
    assert [name.split("[")[-1] for name in column(found, "name")[2:]] == ["2]", "3]", "4]", "good]"]
    assert cli("evaluate", "m.json", "t.sav", "--json").json["r_squared"] == pytest.approx(found["r_squared"])


def test_an_ordinal_target_has_ordered_classes(cli, tmp_path):
    save(tmp_path / "t.sav", labels={"arm": ARMS | {9: "unused"}}, variable_measure={"arm": "ordinal"})
    assert "placebo < low < high" in cli("fit", "t.sav", "-y", "arm", "-x", "mood", "--model", "ordinal").out


def test_declared_gaps_are_missing(tmp_path):
    spss = TRIAL.assign(arm=[9, *TRIAL["arm"][1:]], y=[*TRIAL["y"][:-2], -98, -97])
    gaps = {"arm": [9], "y": [{"lo": -99, "hi": -90}]}
    table = read_table(save(tmp_path / "t.sav", spss, {"arm": ARMS | {9: "refused"}}, missing_ranges=gaps))
    assert table.null_count().row(0) == (1, 0, 2)
    stata = TRIAL.assign(arm=["a", *TRIAL["arm"][1:]])
    path = save(tmp_path / "t.dta", stata, {"arm": ARMS | {"a": "refused"}}, missing_user_values={"arm": ["a"]})
    assert read_table(path)["arm"].to_list()[:3] == [None, "low", "high"]


def test_a_labelled_code_far_from_a_measurement_is_asked_about(tmp_path):
    path = save(tmp_path / "t.dta", TRIAL.assign(mood=[98, *TRIAL["mood"][1:]]), {"mood": {98: "refused"}})
    with pytest.raises(SurelineError, match="code for a gap"):
        read_table(path)
    assert read_table(path, na=98)["mood"].null_count() == 1


def test_two_codes_with_one_label_stay_apart(tmp_path):
    path = save(tmp_path / "t.sav", labels={"arm": {1: "same", 2: "same"}})
    assert read_table(path, rows="2:4")["arm"].to_list() == ["same (1)", "same (2)", "3"]


def test_a_folder_counts_no_export_twice(tmp_path):
    save(tmp_path / "a.sav", TRIAL[TRIAL["arm"] == 3])
    save(tmp_path / "b.dta")
    read_table(save(tmp_path / "c.sav")).write_csv(tmp_path / "c.csv")
    table = read_table(tmp_path)
    assert (len(table), list(table["arm"].dtype.categories)) == (70, list(ARMS.values()))


@pytest.mark.parametrize(("name", "write"), [("t.xpt", pyreadstat.write_xport), ("t.por", pyreadstat.write_por)])
def test_transport_files(tmp_path, name, write):
    write(TRIAL, str(tmp_path / name))
    assert_allclose(read_table(tmp_path / name).to_numpy(), TRIAL, atol=1e-9)


def test_a_sas_catalogue_gives_the_labels(tmp_path, monkeypatch):
    """pyreadstat writes neither kind of file, so its readers are stood in for."""
    meta = SimpleNamespace(number_columns=3, variable_to_label={"arm": "ARMF8.", "y": "BEST12."}, variable_measure={})
    monkeypatch.setattr(pyreadstat, "read_sas7bdat", lambda *_, **__: (pl.from_pandas(TRIAL), meta))
    catalogue = SimpleNamespace(value_labels={"ARMF": ARMS})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: (None, catalogue))
    for name in ("t.sas7bdat", "formats.sas7bcat"):
        (tmp_path / name).touch()
    assert read_table(tmp_path)["arm"].to_list()[:3] == list(ARMS.values())


@pytest.mark.parametrize(("name", "program"), [("t.sav", "SPSS"), ("t.dta", "Stata"), ("t.sas7bdat", "SAS")])
@pytest.mark.parametrize("share", [0, 0.3, 0.7])
def test_a_file_cut_short_is_named(tmp_path, name, program, share):
    content = save(tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(SurelineError, match=f"cannot be read as a file of {program}"):
        read_table(tmp_path / name)


def test_the_limit_is_stated(tmp_path, monkeypatch):
    monkeypatch.setattr(columnar, "MOST_CELLS", 89)
    with pytest.raises(SurelineError, match="over 89 cells"):
        read_table(save(tmp_path / "t.sav"))


@pytest.mark.parametrize("name", ["t.rds", "t.RData", "t.rda"])
def test_an_r_file_is_named_for_what_it_is(tmp_path, name):
    (tmp_path / name).write_bytes(b"\x1f\x8b\x08\0")
    with pytest.raises(SurelineError, match=r"R objects.*write\.csv"):
        read_table(tmp_path / name)
