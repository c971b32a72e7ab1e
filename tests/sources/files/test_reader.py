"""Cells with two readings."""

from datetime import date, datetime, timedelta
from itertools import cycle

import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from samples import column

from sureline import SurelineError, SurelineWarning, read_table


@pytest.fixture
def saved(tmp_path):
    def save(*cells, name="g"):
        rows = (f'"{cell}",{k * k % 7}' for k, cell in enumerate(cells))
        (tmp_path / "t.csv").write_text("\n".join([f"{name},y", *rows]), encoding="utf-8")
        return tmp_path / "t.csv"

    return save


def levels(cli, *options):
    found = cli("fit", "t.csv", "-y", "y", "--json", *options).json
    return len(found["terms"]), " ".join(found["notes"])


@pytest.mark.parametrize("codes", [["AA", "Aa", "aa"], ["AABB", "AaBb", "aabb"], ["A/A", "A/a", "a/a"]])
def test_genotypes_are_kept_apart(cli, saved, codes):
    saved(*codes * 4, "B", "B")
    assert (levels(cli)[0], levels(cli, "--labels", "merge")[0]) == (4, 2)
    assert "kept apart" in levels(cli)[1]


def test_other_short_codes_are_refused_until_settled(cli, saved):
    path = saved(*["Co", "CO", "Fe"] * 4)
    assert (
        "--labels exact: They are different.\n  --labels merge: They are one label."
        in cli("fit", path, "-y", "y").error
    )
    assert (levels(cli, "--labels", "exact")[0], levels(cli, "--labels", "merge")[0]) == (3, 2)
    with pytest.warns(SurelineWarning, match="labels='merge'"):
        assert read_table(path)["g"].n_unique() == 3


@pytest.mark.parametrize("cells", [["male", "MALE", "female"], ["M", "m", "F"], ["No", "no", "yes"], ["A", "Ａ", "B"]])
def test_slips_are_merged_and_said(cli, saved, cells):
    saved(*cells * 4, cells[0])
    n_terms, notes = levels(cli)
    assert (n_terms, levels(cli, "--labels", "exact")[0]) == (2, 3)
    assert f"{cells[1]!r} as {cells[0]!r}" in notes


@pytest.mark.parametrize(
    ("code", "values"),
    [("-999", range(0, 9000, 900)), ("9999.0", range(10)), ("99", [1, 2, 3] * 3), ("-99.9", range(9))],
)
def test_nines_far_from_their_column_are_refused_until_settled(saved, code, values):
    path = saved(*values, code)
    with pytest.raises(SurelineError, match=rf"row {len(values) + 2} .*\n  na=\["):
        read_table(path)
    assert read_table(path, na=[float(code)])["g"].to_list() == [*values, None]
    assert read_table(path, na=[])["g"][-1] == float(code)


def test_nines_within_reach_are_values(saved):
    assert read_table(saved(*range(20, 90, 5), 99))["g"][-1] == 99
    assert read_table(saved(*range(100, 900, 50), 999))["g"][-1] == 999


def test_given_gaps_replace_the_usual_ones(saved):
    path = saved("EU", "NA", "AS", "", "x")
    assert read_table(path, na="x")["g"].to_list() == ["EU", "NA", "AS", None, None]
    with pytest.raises(SurelineError, match="a gap or a place"):
        read_table(saved("EU", "NA", "AS"))
    assert read_table(saved("CA", "NA", "NY"))["g"].null_count() == 1


def test_a_comma_beside_decimal_points_is_no_decimal_mark(saved):
    path = saved("1.5", "2.25", "1,2")
    with pytest.raises(SurelineError, match=r"row 4 .* '1,2'"):
        read_table(path)
    assert read_table(path, decimal=".")["g"][2] == 1.2


def test_stars_are_a_gap_among_numbers_and_labels_by_themselves(saved):
    assert read_table(saved(1, "***", 3, 4))["g"].to_list() == [1, None, 3, 4]
    assert read_table(saved("*", "***", "**"))["g"].to_list() == ["*", "***", "**"]


@pytest.mark.parametrize("ids", [[1234567890123456701, 1234567890123456702, None], [5, 6, 2**53 + 1]])
def test_long_whole_numbers_keep_their_digits(saved, tmp_path, ids):
    pl.DataFrame({"g": ids, "y": [1, 2, 3]}).write_parquet(tmp_path / "t.parquet")
    assert read_table(saved(*(each or "" for each in ids)))["g"].to_list() == ids
    assert read_table(tmp_path / "t.parquet")["g"].to_list() == ids


def test_long_identifiers_are_no_feature(cli, tmp_path):
    (tmp_path / "t.csv").write_text("order,x,y\n" + "".join(f"{10**20 + k},{k},{k * k}\n" for k in range(20)))
    assert column(cli("fit", "t.csv", "-y", "y", "--json").json, "name").tolist() == ["intercept", "x"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp932", "有無"), ("cp932", "男女"), ("cp932", "○×"), ("cp1252", ["café", "thé"]), ("cp1252", ["Köln", "São"])],
)
def test_a_few_characters_show_their_encoding(tmp_path, encoding, names):
    (tmp_path / "t.csv").write_bytes("".join(["x,g\n", *(f"{k},{names[k % 2]}\n" for k in range(20))]).encode(encoding))
    assert set(read_table(tmp_path / "t.csv")["g"]) == set(names)


def workbook(path, rows, **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)
    return book


def test_hours_past_a_day_are_hours(tmp_path):
    hours = [6, 24, 25.5, 100, 2000]
    book = workbook(tmp_path / "t.xlsx", [("t", "y"), *((each / 24, 1) for each in hours)])
    for cell in book.active["A"]:
        cell.number_format = "h:mm"
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx")["t"].to_list() == [timedelta(hours=each) for each in hours]


@pytest.mark.parametrize("stores_zero", [False, True])
def test_formulas_that_were_never_computed_are_refused_where_they_are_needed(tmp_path, stores_zero):
    path, rows = tmp_path / "t.xlsx", [("x", "y"), *((k, f"=A{k}*2") for k in range(2, 9))]
    workbook(path, rows)
    if stores_zero:
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for r, row in enumerate(rows):
                sheet.write_row(r, 0, row)
    with pytest.raises(SurelineError, match=r"'y' in row 2 .* formula"):
        read_table(path)
    assert read_table(path, columns="x")["x"].to_list() == list(range(2, 9))


def test_a_total_that_was_never_computed_is_skipped(tmp_path):
    workbook(tmp_path / "t.xlsx", [("k", "x"), ("a", 1), ("b", 5), ("c", 2), ("Total", "=SUM(B2:B4)")])
    with pytest.warns(SurelineWarning, match="1 totals row"):
        assert read_table(tmp_path / "t.xlsx")["x"].to_list() == [1, 5, 2]


def test_a_stray_cell_far_away_is_passed_over_or_named(tmp_path):
    rows = [("x", "y"), (1, 2), (3, 5), (4, 4)]
    workbook(tmp_path / "t.xlsx", rows, C100000="oops")
    with pytest.warns(SurelineWarning, match="row 100000"):
        assert read_table(tmp_path / "t.xlsx").rows() == rows[1:]
    workbook(tmp_path / "t.xlsx", rows, BZ1048576="oops")
    with pytest.raises(SurelineError, match="row 1,048,576 and column 78"):
        read_table(tmp_path / "t.xlsx")


def test_a_workbook_that_fails_gives_the_true_reason(tmp_path):
    workbook(tmp_path / "t.xlsx", [("x",), (1,)])
    locked = b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le")
    causes = {"cut short": (tmp_path / "t.xlsx").read_bytes()[:900], "web page": b"<html>", "csv": b"a,b", "empty": b""}
    for cause, content in {**causes, "password": locked}.items():
        (tmp_path / "t.xlsx").write_bytes(content)
        with pytest.raises(SurelineError, match=cause) as error:
            read_table(tmp_path / "t.xlsx")
        assert ("password" in str(error.value)) == (cause == "password")


def test_parquet_s_lists_and_index_are_no_features_and_its_dates_may_be_far_off(cli, tmp_path):
    days = [date(1, 1, 1), date(1500, 3, 1), date(2024, 1, 1), date(9999, 12, 31), date(9999, 12, 31)]
    table = pd.DataFrame({"key": [3, 9, 4, 1, 7], "tags": [["a"]] * 5, "day": days, "y": [1.0, 3, 2, 7, 5]})
    table.set_index("key").to_parquet(tmp_path / "t.parquet")
    found = cli("fit", "t.parquet", "-y", "y", "--json").json
    assert column(found, "name").tolist() == ["intercept", "day"]
    assert "tags" in " ".join(found["notes"])
    read = read_table(tmp_path / "t.parquet")
    assert (read["day"].dt.date().to_list(), read["tags"].to_list()) == (days, [["a"]] * 5)
    pl.DataFrame({"end": [datetime(9999, 12, 31, 23, 59, 59)]}).write_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").item() == datetime(9999, 12, 31, 23, 59, 59)


def test_every_code_for_a_gap_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("x\n" + "\n".join(map(str, [*range(20), -888, -999, -999.25])))
    with pytest.raises(SurelineError, match=r"na=\['-999.25', '-999', '-888', 'NA'\]"):
        read_table(tmp_path / "t.csv")


def test_a_rare_comma_among_whole_numbers_is_no_decimal_mark(tmp_path):
    (tmp_path / "t.csv").write_text("x,answer\n" + "".join(f"{k},{k % 5}\n" for k in range(20)) + '20,"1,2"\n')
    with pytest.raises(SurelineError, match="'1,2'"):
        read_table(tmp_path / "t.csv")


def test_advice_on_gaps_keeps_the_other_gaps(cli, tmp_path):
    rows = [f"{x},{g},{k * k % 7}" for k, (x, g) in enumerate(zip([*range(11), "lost", "NA", -999], cycle("ab")))]
    (tmp_path / "t.csv").write_text("\n".join(["x,g,y", "3,N/A,1", *rows]))
    assert "--na lost --na N/A" in cli("fit", "t.csv", "-y", "y").error
    (tmp_path / "t.csv").write_text((tmp_path / "t.csv").read_text().replace("lost", ""))
    assert "--na -999 --na N/A" in cli("fit", "t.csv", "-y", "y").error
    assert cli("fit", "t.csv", "-y", "y", "--na", "-999", "--na", "N/A", "--json").json["n_dropped"] == 4


def test_a_place_called_na_beside_numbers_with_gaps(read):
    table = read("region,y\nEU,1\nNA,NA\nNA,3\nEU,5\n", na="")
    assert table.rows() == [("EU", 1), ("NA", None), ("NA", 3), ("EU", 5)]


def test_a_detection_limit_is_not_offered_as_a_gap(cli, saved):
    saved(1.5, 2.5, "<1", 4, 7)
    message = cli("fit", "t.csv", "-y", "y").error
    assert "is a limit" in message
    assert "--na" not in message
