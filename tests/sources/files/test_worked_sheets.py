"""Sheets that people have worked in: statistics under the data, ditto marks, stopwatch times and loggers' codes."""

from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from sureline import LinearRegression, SurelineError, SurelineWarning, read_table
from sureline.sources.files import stretches

VALUES = np.random.default_rng(3).normal([20, 300, 5], [4, 70, 1], (18, 3)).round(2)


def line(label, values):
    return ",".join([label, *(f"{value:.8g}" for value in values)]) + "\n"


def body(values=VALUES):
    return "".join(line(f"s{k}", row) for k, row in enumerate(values))


MEAN, SD, TOTAL = VALUES.mean(axis=0), VALUES.std(axis=0, ddof=1), VALUES.sum(axis=0)
ENDINGS = {
    "shares under the total": line("合計", TOTAL) + "構成比,100,100,100\n",
    "a correlation under the statistics": ",,,\n" + line("平均", MEAN) + line("標準偏差", SD) + "相関係数,0.93,,\n",
    "describe": pd.DataFrame(VALUES).describe().to_csv(header=False),
    "the nation's mean": line("全国平均", MEAN),
    "notes with numbers": "\nslope,-5.3\nyear,2020\n",
    "counts": "\nn,18,18,18\n",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_is_worked_out_below_the_data_is_not_data(read, ending):
    assert np.array_equal(read("name,a,b,c\n" + body() + ENDINGS[ending])[:, 1:].to_numpy(), VALUES)


@pytest.mark.parametrize("labels", [("Mean", "SD", "n"), ("平均", "標準偏差"), ("{} 平均",), ("{} Average", "SEM")])
def test_each_group_may_have_its_own_statistics(read, labels):
    text = "group,a,b,c\n"
    for name, rows in zip("CNP", np.split(VALUES, 3), strict=True):
        worked = rows.mean(axis=0).round(2), rows.std(axis=0, ddof=1).round(2), [6] * 3
        text += "".join(line(name, row) for row in rows)
        text += "".join(line(label.format(name), row) for label, row in zip(labels, worked, strict=False))
    assert np.array_equal(read(text)[:, 1:].to_numpy(), VALUES)


def test_statistics_may_be_named_in_a_column_of_doses(read):
    text = "dose,y\n" + "".join(f"{d},4\n{d},5\n{d},9\nMean,6\nSD,2.65\n" for d in (1, 2, 4))
    assert read(text).rows() == [(d, y) for d in (1, 2, 4) for y in (4, 5, 9)]


def test_a_design_s_centre_points_are_data(read):
    runs = [(a, b, c) for a in (100, 200) for b in (1000, 3000) for c in (1, 2)] + [(150, 2000, 1.5)] * 2
    assert read("a,b,c\n" + "".join(f"{a},{b},{c}\n" for a, b, c in runs)).rows() == runs


def test_levels_named_like_statistics_are_data(read):
    levels = ["Below average", "Average", "Above average", "SD", "N", "SE"] * 3
    assert read("level,a,b,c\n" + "".join(map(line, levels, VALUES)))["level"].to_list() == levels


WEIGHTED = np.average(VALUES, axis=0, weights=np.arange(18) + 5)


@pytest.mark.parametrize(
    "ending", [line("All", WEIGHTED), line("全国平均", WEIGHTED), line("", MEAN), line("", MEAN) + line("", SD)]
)
def test_a_weighted_or_unlabelled_mean_is_refused_until_the_rows_are_given(read, ending):
    text = "name,a,b,c\n" + body() + ending
    with pytest.raises(SurelineError, match=r"Row 20 .* rows"):
        read(text)
    assert np.array_equal(read(text, rows=":19")[:, 1:].to_numpy(), VALUES)


def test_a_survey_of_words_alone_has_its_three_header_rows(read):
    top = 'Q1,Q2\nAgree?,Gender\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'
    assert read(top + "Yes,M\nNo,F\n" * 4, columns=["Q1"])["Q1"].to_list() == ["Yes", "No"] * 4


def test_a_name_without_its_code_and_unit_is_met_with_the_whole(read):
    with pytest.raises(SurelineError, match="Did you mean 'A4101_出生数【人】'"):
        read("地域,A4101_出生数【人】\n北,5\n南,7\n", columns=["出生数"])


def test_a_row_joined_to_the_header_is_told_of(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\nfirst,second\n1,5\n2,3\n4,4\n")
    with pytest.warns(SurelineWarning, match="header in rows 1 to 2"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_a_header_may_be_a_comment(tmp_path, delimiter):
    np.savetxt(tmp_path / "t.txt", VALUES, delimiter=delimiter, header=delimiter.join("abc"))
    assert read_table(tmp_path / "t.txt").equals(pl.DataFrame(VALUES, list("abc")))


def test_ditto_marks_are_the_label_above(read):
    assert read("群,x\nA,1\n〃,5\n,2\n同上,7\nB,3\n〃,4\n")["群"].to_list() == ["A", "A", None, "A", "B", "B"]
    with pytest.raises(SurelineError, match="row 2"):
        read("群,x\n〃,1\nA,5\nA,2\n")


def test_ditto_marks_carry_across_stretches(read, monkeypatch):
    monkeypatch.setattr(stretches, "HEAD_BYTES", 9000)
    monkeypatch.setattr(stretches, "STRETCH_BYTES", 9000)
    text = "".join(f"{'〃' if k % 1000 else 'ABCD'[k // 1000]},{k % 7}\n" for k in range(4000))
    assert read("群,x\n" + text)["群"].to_list() == sorted("ABCD" * 1000)


def test_a_stopwatch_gives_minutes_and_seconds(read):
    times = read("k,t\na,12:30.5\nb,9:58.1\nc,13:02\nd,1:02:03.5\n")["t"]
    assert times.dt.total_milliseconds().to_list() == [750_500, 598_100, 782_000, 3_723_500]


def test_titres_are_not_times(read):
    assert read("k,titre\na,1:160\nb,1:320\nc,1:160\n")["titre"].to_list() == ["1:160", "1:320", "1:160"]


def test_hours_past_a_day_in_opendocument(tmp_path):
    urn = "urn:oasis:names:tc:opendocument:xmlns:"
    spaces = " ".join(f'xmlns:{name}="{urn}{name}:1.0"' for name in ("office", "table", "text"))
    cells = ['"string" office:string-value="t"', *(f'"time" office:time-value="PT{h:02}H30M00S"' for h in (9, 27, 100))]
    rows = "".join(f"<table:table-row><table:table-cell office:value-type={c}/></table:table-row>" for c in cells)
    sheet = f'<office:spreadsheet><table:table table:name="s">{rows}</table:table></office:spreadsheet>'
    with ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f"<office:document-content {spaces}>{sheet}</office:document-content>")
    assert read_table(tmp_path / "t.ods")["t"].dt.total_minutes().to_list() == [570, 1650, 6030]


@pytest.mark.parametrize("code", ["-9", "-32768", "65535", "-1e+30", "9.96921e+36"])
def test_a_logger_s_code_for_a_gap_is_not_a_number(read, code):
    text = f"name,a,b,c\nlost,{code},300,5\n" + body()
    with pytest.raises(SurelineError, match="code for a gap"):
        read(text)
    assert read(text, na=[code])["a"].to_list() == [None, *VALUES[:, 0]]


def test_na_beside_continents_may_be_north_america(read):
    text = "area,y\nEurope,1\nNA,4\nAsia,3\n"
    with pytest.raises(SurelineError, match="gap or a place"):
        read(text)
    assert read(text + "North America,2\n")["area"].null_count() == 1


def test_dask_s_copy_of_an_index_is_no_feature():
    table = pl.DataFrame({"x": [1, 2, 4, 7], "y": [3, 5, 9, 15], "__null_dask_index__": [0, 1, 0, 1]})
    assert LinearRegression().fit(table.lazy(), "y").coef_ == pytest.approx([2])
