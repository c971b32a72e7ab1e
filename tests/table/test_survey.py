from dataclasses import replace

import numpy as np
import pytest

import sureline
from sureline import SurelineError
from sureline.notes.reading import LeftOut
from sureline.sources.memory import memory_table
from sureline.table.rows import LocalRows
from sureline.table.survey import survey
from sureline.table.table import Origin

ROW = np.arange(60)
SPARSE = np.where(ROW % 4, np.nan, ROW / 7)


def surveyed(columns, implicit=True, **options):
    table = memory_table({"x": np.sin(ROW), "y": np.cos(ROW)} | columns, "y", None)
    table = replace(table, rows=LocalRows(table.whole.split(20), 1), whole=None, origin=Origin(implicit=implicit))
    return survey(table, drop_missing=True, count_classes=True, **options)


@pytest.mark.parametrize(
    "name",
    ["id", "ID", "rownames", "PassengerId", "subject", "userid", "Case No.", "出席番号", "患者ＩＤ", "No.", "index"],
)
def test_an_identifier_is_left_out_unless_it_was_named(name):
    assert surveyed({name: ROW + 1}).left_out == {name: LeftOut(name, "numbering")}
    assert not surveyed({name: ROW}, implicit=False).left_out
    assert not surveyed({name: ROW}, named=[name]).left_out


@pytest.mark.parametrize(
    "columns",
    [
        *({name: ROW} for name in ("day", "year", "lipid", "covid", "price index", "number of cases", "原子番号")),
        {"id": ROW / 2},
        {"NO": ROW % 17},
        {"index": ROW**2},
        {"patient": ROW % 2},
    ],
)
def test_a_measurement_stays(columns):
    assert not surveyed(columns).left_out


def test_repeats_are_seen_across_batches():
    assert surveyed({"id": ROW % 20 * 1000}).left_out["id"].repeats


def test_a_mostly_empty_column_costs_no_rows():
    data = surveyed({"z": SPARSE})
    assert (data.n_rows, data.left_out) == (60, {"z": LeftOut("z", "mostly empty")})
    assert surveyed({"z": SPARSE}, named=["z"]).n_rows == 15


@pytest.mark.parametrize("columns", [{"z": SPARSE, "y": SPARSE}, {"x": SPARSE, "id": ROW}])
def test_it_stays_if_it_is_as_full_as_the_target_or_is_all_there_is(columns):
    data = surveyed(columns)
    assert (data.n_rows, set(data.left_out) - {"id"}) == (15, set())


def test_a_target_left_with_one_class_is_refused():
    columns = {"x": np.where(ROW < 9, np.nan, ROW), "y": np.where(ROW == 59, np.nan, ROW >= 9)}
    with pytest.raises(SurelineError, match=r"one class.*'0' \(9 rows\).*'x'"):
        surveyed(columns)
    assert surveyed(columns, keep_columns=True).n_rows == 50


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x * g", "y ~ x + C(n)"])
def test_a_category_with_one_level_is_named(formula):
    table = {"x": [1, 2, 4, 7, None], "g": list("aaaab"), "n": [3] * 5, "y": [1.0, 3, 2, 5, 4]}
    with pytest.warns(sureline.SurelineWarning, match="'[gn]' was left out because it is '[a3]' in every row used"):
        sureline.fit(formula, table)
    assert sureline.fit("y ~ 0 + g + x", table).summary().to_dict()["notes"] == []
