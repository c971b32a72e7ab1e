"""`predict` gives back the user's own cells with their meaning unchanged."""

from datetime import date, datetime
from decimal import Decimal

import openpyxl
import polars as pl
import pytest

import sureline


@pytest.fixture
def predict(cli, tmp_path):
    """The input columns of the output, for files of text or of Parquet."""
    sureline.LinearRegression().fit({"x": [1, 2, 3, 5]}, [1, 3, 2, 6]).save("m.json")

    def run(suffix, *tables):
        names = [f"{k}.csv" if isinstance(table, str) else f"{k}.parquet" for k, table in enumerate(tables)]
        for name, table in zip(names, tables, strict=True):
            (tmp_path / name).write_text(table, "utf-8") if isinstance(table, str) else table.write_parquet(name)
        outcome = cli("predict", "m.json", *names, "-o", f"out.{suffix}")
        if outcome.status:
            assert {path.name for path in tmp_path.iterdir()} == {"m.json", *names}
            return outcome.error
        if suffix == "xlsx":
            header, *rows = openpyxl.load_workbook("out.xlsx").active.values
            columns = dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
        else:
            read = pl.read_parquet("out.parquet") if suffix == "parquet" else pl.read_csv("out.csv", infer_schema=False)
            columns = read.to_dict(as_series=False)
        return {name: columns[name] for name in list(columns)[: list(columns).index("prediction")]}

    return run


GERMAN = "x;Preis;Teil\n1,5;2.500;a\n1.250;1.234,50;1.250\n2,25;-0,5;b,c\n"


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_decimal_commas(predict, suffix):
    found = predict(suffix, GERMAN)
    assert [[float(cell) for cell in found[name]] for name in ("x", "Preis")] == [
        [1.5, 1250, 2.25],
        [2500, 1234.5, -0.5],
    ]
    assert found["Teil"] == ["a", "1.250", "b,c"]


def test_text_in_a_workbook(predict):
    found = predict(
        "xlsx", "x,code,day,ok,memo\n1,1234567890123456789,2024-02-29,TRUE,<r>&</r>\n2,007,1850-01-01,FALSE,a\n"
    )
    assert found == {
        "x": [1, 2],
        "code": ["1234567890123456789", "007"],
        "day": [datetime(2024, 2, 29), "1850-01-01"],
        "ok": [True, False],
        "memo": ["<r>&</r>", "a"],
    }


def test_typed_columns_in_a_workbook(predict):
    columns = {
        "x": pl.Series([0.1, 2], dtype=pl.Float32),
        "big": [2**62 + 1, 7],
        "exact": [Decimal("12345678901234567.89"), Decimal("1.50")],
        "zip": ["123", "1.10"],
        "day": [date(2024, 1, 2), None],
        "ratio": [float("inf"), 0.25],
    }
    assert predict("xlsx", pl.DataFrame(columns)) == columns | {
        "x": [0.1, 2],
        "big": [str(2**62 + 1), 7],
        "exact": ["12345678901234567.89", 1.5],
        "day": [datetime(2024, 1, 2), None],
        "ratio": ["inf", 0.25],
    }


def test_a_cell_too_long_for_excel_is_refused(predict):
    assert "40,000 characters" in predict("xlsx", pl.DataFrame({"x": [1], "note": ["a" * 40_000]}))


def test_files_of_different_types_lose_no_digit(predict):
    found = predict("parquet", pl.DataFrame({"x": [1], "n": [2**62 + 1]}), pl.DataFrame({"x": [1.5], "n": [0.5]}))
    assert found == {"x": [1, 1.5], "n": [str(2**62 + 1), "0.5"]}


def test_a_column_without_a_name_is_kept_if_any_row_fills_it(predict):
    rows = "x,y,,\n" + "1,2,,\n" * 5000 + "2,3,late,\n"
    found = predict("csv", rows)
    assert (list(found), found["column3"][-1]) == (["x", "y", "column3"], "late")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_database_s_infinite_date_is_copied(predict, suffix):
    until = pl.Series([2**63 - 1, None]).cast(pl.Datetime("us"))
    assert predict(suffix, pl.DataFrame({"x": [1, 2], "until": until}))["until"] == [
        "294247-01-10T04:00:54.775807",
        None,
    ]
    assert sureline.read_table("0.parquet")["until"].to_physical()[0] > 9e18
