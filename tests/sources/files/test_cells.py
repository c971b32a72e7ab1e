from datetime import datetime, timedelta

import pandas as pd
import pytest

from sureline import SurelineError, read_table


@pytest.fixture
def read(tmp_path):
    def cells(*values, delimiter="\t", **options):
        lines = [f"id{delimiter}value", *(f'{k}{delimiter}"{value}"' for k, value in enumerate(values))]
        (tmp_path / "t.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_table(tmp_path / "t.csv", **options)["value"].to_list()

    return cells


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["−3", "－４", "▲5", "(6)", "+7"], [-3, -4, -5, -6, 7]),
        (["12%", "0.7 %", "-1.5％"], [0.12, 0.007, -0.015]),
        (["$1,200.50", "-$3", "$ 4"], [1200.5, -3, 4]),
        (["1,200円", "1,234,567円"], [1200, 1234567]),
        (["1.234,5", "2,25", "1 000,5"], [1234.5, 2.25, 1000.5]),
        (["1", "-", "#REF!", "n/a", "2", "3"], [1, None, None, None, 2, 3]),
        (["0.1234567890123456789", "1.23e-10"], [0.1234567890123456789, 1.23e-10]),
        (["F", "T", "F"], ["F", "T", "F"]),
        (["Na", "K", "NA", "-"], ["Na", "K", None, "-"]),
        (["9:30", "25:00:30", "1:15 PM"], [timedelta(hours=9.5), timedelta(1, 3630), timedelta(hours=13.25)]),
    ],
)
def test_values_as_people_write_them(read, cells, values):
    assert read(*cells) == values


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-15",
        "2024/3/15",
        "2024年3月15日(金)",
        "令和6年3月15日",
        "R6.3.15",
        "15.03.2024",
        "3/15/2024",
        "15 Mar 2024",
    ],
)
def test_dates_as_people_write_them(read, cell):
    assert read(cell, cell) == [datetime(2024, 3, 15)] * 2


def test_a_time_zone_is_turned_to_utc(read):
    assert read("2024-03-15T09:30:00+09:00", "2024-03-15 00:30") == [datetime(2024, 3, 15, 0, 30)] * 2


def test_an_ambiguous_date_is_refused_until_settled(read):
    with pytest.raises(
        SurelineError,
        match=r"'01/02/2024' in column 'value', row 2 .*\n  date_order=.dmy.: 2024-02-01\n.*mdy.: 2024-01-02",
    ):
        read("01/02/2024", "03/04/2024")
    assert read("01/02/2024", "03/04/2024", date_order="mdy")[0] == datetime(2024, 1, 2)
    assert read("01/02/2024", "13/04/2024")[0] == datetime(2024, 2, 1)


def test_an_ambiguous_decimal_mark_is_refused_until_settled(read):
    with pytest.raises(SurelineError, match=r"row 2 .*\n  decimal='\.': 1234\n  decimal=',': 1\.234"):
        read("1,234", "2,500", delimiter=";")
    assert read("1,234", "2,500", delimiter=";", decimal=",") == [1.234, 2.5]
    assert read("1,234", "2,500", delimiter=",") == [1234, 2500]


@pytest.mark.parametrize(
    "cells", [["12%", "13%", "14"], ["$1", "$2", "€3"], ["2024-01-30", "2024-01-31", "2024-02-30"]]
)
def test_a_cell_unlike_the_others_is_refused(read, cells):
    with pytest.raises(SurelineError, match="row 4"):
        read(*cells)


def test_a_fraction_after_very_many_whole_numbers_is_not_rounded(read):
    assert read(*range(150_000), 0.4)[-1] == 0.4


def test_a_label_can_be_the_word_total(read):
    assert read(*["total", "partial"] * 3, "total") == [*["total", "partial"] * 3, "total"]


@pytest.mark.parametrize("name", ["t.xlsx", "t.ods"])
def test_a_cell_merged_over_rows_belongs_to_each(tmp_path, name):
    table = pd.DataFrame({"site": list("aaabb"), "plot": range(5), "x": [0.5, 1, 2, 4, 9]})
    table.set_index(["site", "plot"]).to_excel(tmp_path / name, merge_cells=True)
    assert read_table(tmp_path / name)["site"].to_list() == list("aaabb")


def test_a_workbook_keeps_its_tiny_numbers_and_dates(tmp_path):
    table = pd.DataFrame({"x": [1.23e-10, "#DIV/0!", 1.234], "day": pd.date_range("2024-01-02 03:04", periods=3)})
    table.to_excel(tmp_path / "t.xlsx", index=False)
    found = read_table(tmp_path / "t.xlsx")
    assert found["x"].to_list() == [1.23e-10, None, 1.234]
    assert found["day"].to_list() == table["day"].tolist()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"1,2\n3,4\n5,6\n", "no header"),
        ("t.csv", b"a,b\n1,2\n3,4\n5,6,7\n8,9\n", "Row 4 .* has 3 cells"),
        ("t.csv", b'a,b\n1,2\n3,"4\n5,6\n', "Row 3 .* quote"),
        ("t.csv", b"a,a,b\n1,2,3\n4,5,6\n", "two columns named 'a'"),
        ("t.csv", b"PK\x03\x04\0\0\0\0", "NUL"),
        ("t.txt", b"a b c\n1 2 3\n4 6\n7 8 9\n", "Row 3 .* which is missing"),
        ("t.xlsx", b"a,b\n1,2\n", "cannot be opened as a workbook"),
        ("t.parquet", b"a,b\n1,2\n", "cannot be read as Parquet"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SurelineError, match=cause):
        read_table(tmp_path / name)
