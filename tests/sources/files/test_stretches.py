"""Past its head, text takes quicker routes. They must give what the careful reader gives."""

import csv
import io
import warnings
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import column

from sureline import LinearRegression, SurelineError, SurelineWarning, read_table
from sureline.sources import spool
from sureline.sources.files import stretches
from sureline.sources.files.cells import date_readings, on_the_hour, parse_time
from sureline.sources.files.sheet import grid_chunk
from sureline.sources.files.stretches import RegularReader

NAMES = ["a", "b", "c"]


@pytest.fixture
def short_stretches(monkeypatch):
    monkeypatch.setattr(stretches, "HEAD_BYTES", 200)
    monkeypatch.setattr(stretches, "STRETCH_BYTES", 300)


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return tmp_path / "t.csv"

    return save


@settings(max_examples=150)
@given(
    pieces=st.lists(st.sampled_from(["\r", "\n", "\r\n", "1,2", "表", '"a\nb"', '"a\r\n""b"']), max_size=30),
    size=st.integers(1, 9),
    encoding=st.sampled_from(["utf-8", "cp932", "utf-16"]),
)
def test_stretches_are_the_whole_text_cut_outside_quotes(tmp_path, pieces, size, encoding):
    path = tmp_path / "t.csv"
    path.write_bytes("".join([*pieces, "end"]).encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stretches, "HEAD_BYTES", size)
        patch.setattr(stretches, "STRETCH_BYTES", size)
        found = [data.decode() for data, _ in stretches.stretches(path, encoding)]
    assert "".join(found) == path.read_text(encoding) + "\n"
    assert all(text.endswith("\n") and text.count('"') % 2 == 0 for text in found)


CELLS = st.sampled_from(
    ["", "1", "表", "x^", '"x,y"', '"two\n\nlines"', '"say ""hi"""', '""', "5'10\"", '"a"b', ' "a,b"']
)


@settings(max_examples=400)
@given(
    st.lists(st.one_of(st.lists(CELLS, min_size=3, max_size=3), st.lists(CELLS, max_size=4)), min_size=1, max_size=5)
)
def test_a_stretch_is_read_as_the_careful_reader_reads_it_or_not_at_all(rows):
    text = "".join(",".join(row) + "\n" for row in rows)
    quick = RegularReader(NAMES, ",", ".", frozenset(), []).read(text.encode())
    if quick is not None:
        careful = grid_chunk(list(csv.reader(io.StringIO(text), skipinitialspace=True, strict=True)), 0, NAMES, "t")
        assert quick.cells.fill_null("").rows() == careful.cells.rows()
        assert (quick.rows.tolist(), quick.blank_lines) == (careful.rows.tolist(), careful.blank_lines)


def test_blank_lines_and_cells_of_several_lines_are_regular():
    chunk = RegularReader(NAMES, ",", ".", frozenset("a"), []).read(b'\n1,"x\n\ny",z\n\n2,,\n')
    assert (chunk.cells.rows(), chunk.rows.tolist()) == ([(1, "x\n\ny", "z"), (2, None, None)], [1, 3])


@pytest.mark.usefixtures("short_stretches")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n", "\n\n\n"])
@pytest.mark.parametrize("value", ["1.5", ' "1.5"'])
def test_rows_keep_their_numbers_across_stretches(saved, end, value):
    path = saved(end.join(["k,x", *(f"{k},{value}" for k in range(999)), "999,oops", "1000,1"]))
    row = path.read_text().split("\n").index("999,oops") + 1
    with pytest.raises(SurelineError, match=f"row {row} of"):
        read_table(path)


@pytest.mark.usefixtures("short_stretches")
def test_a_late_point_among_decimal_commas_is_a_thousands_mark(saved):
    lines = ["day;x", *["15.03.2024;2,5"] * 200, "15.03.2024;1.234", *["15.03.2024;2,5"] * 200]
    assert read_table(saved("\n".join(lines)))["x"].to_list() == [*[2.5] * 200, 1234, *[2.5] * 200]


@pytest.mark.usefixtures("short_stretches")
@pytest.mark.parametrize("late", ["1.234", "1,234"])
def test_a_late_mark_among_whole_numbers_is_still_ambiguous(saved, late):
    with pytest.raises(SurelineError, match=r"row 202 .* ambiguous"):
        read_table(saved("\n".join(["k;x", *["1;25"] * 200, f"1;{late}", *["1;25"] * 200])))


@pytest.mark.usefixtures("short_stretches")
@pytest.mark.parametrize("below", [[], ["Source: the harbour office"], ["-;-"]])
@pytest.mark.parametrize(("cells", "values"), [("1,234;-2,5E-7", (1.234, -2.5e-7)), ("1234;-25", (1234, -25))])
def test_numbers_keep_their_values_wherever_the_file_ends(saved, below, cells, values):
    for n in range(10, 130, 3):
        with warnings.catch_warnings(action="ignore", category=SurelineWarning):
            table = read_table(saved("\n".join(["x;y", *[cells] * n, *below])), delimiter=";")
        assert table.drop_nulls().rows() == [values] * n


@pytest.mark.usefixtures("short_stretches")
@pytest.mark.parametrize("cells", [["12", "NA", "12%"], ["NA", "12%", "NA", "12"], ["12", "NA", "12 kg"]])
def test_bare_numbers_and_units_do_not_mix_however_far_apart(saved, cells):
    path = saved("\n".join(["k,j,x", *(f"1,2,{cell}" for cell in cells for _ in range(200))]))
    with pytest.raises(SurelineError, match="not like the others"):
        read_table(path)


@pytest.mark.usefixtures("short_stretches")
@pytest.mark.parametrize(("early", "late", "value"), [("", "12%", 0.12), ("0", "12%", 0.12), ("5", "$12", 12)])
def test_a_unit_may_first_appear_late(saved, early, late, value):
    cells = [*[early] * 200, *["NA"] * 200, *[late] * 200, *["NA"] * 200, *[early] * 200]
    found = read_table(saved("\n".join(["k,j,x", *(f"1,2,{cell}" for cell in cells)])))["x"]
    assert (found[400], found[-1]) == (value, float(early) if early else None)


@pytest.mark.usefixtures("short_stretches")
def test_a_late_unit_or_gap_is_met_in_a_column_that_began_plain(saved):
    path = saved("\n".join(["x,unused", *["1,2"] * 200, "#N/A,heavy", '"1,200",2', "$3,2"]))
    assert read_table(path, columns="x")["x"][-3:].to_list() == [None, 1200, 3]


@pytest.mark.usefixtures("short_stretches")
@pytest.mark.parametrize("row", [b"\xff,1,a", b"a,1\xff,a", b"a,1,\xe8\xa1"])
def test_late_bytes_that_are_not_utf8_are_refused_in_any_column(saved, row):
    path = saved(b"\n".join([b"g,x,unused", *[b"a,1,a"] * 200, row, *[b"b,2,a"] * 200]))
    with pytest.raises(SurelineError, match="not utf-8 text throughout"):
        read_table(path, columns=["g", "x"], encoding="utf-8")


@pytest.mark.usefixtures("short_stretches")
def test_late_bytes_that_are_not_cp932_are_refused(saved):
    path = saved(b"\n".join([b"g,x", *[b"a,1"] * 200, b"\x95,1", *[b"b,2"] * 200]))
    with pytest.raises(SurelineError, match="not cp932 text throughout"):
        read_table(path, encoding="cp932")


@pytest.mark.usefixtures("short_stretches")
@pytest.mark.parametrize("delimiter", ",|\t")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932", "euc_jp", "iso2022_jp"])
def test_japanese_labels_keep_their_text_across_stretches(saved, encoding, delimiter):
    rows = [(label, k / 4) for k in range(150) for label in ("ポ", "表ソ", "あ")]
    path = saved("".join(f"{g}{delimiter}{x}\r\n" for g, x in [("群", "値"), *rows]), encoding)
    assert read_table(path, encoding=encoding).rows() == rows


@pytest.mark.usefixtures("short_stretches")
def test_a_late_row_of_gaps_is_kept_and_an_empty_one_is_not(saved):
    path = saved("\n".join(["x,y", "1,NA", *[*["1,2"] * 200, "NA,NA", *["1,2"] * 200, ","] * 2, *["3,4"] * 200]))
    table = read_table(path)
    assert (len(table), table["x"].is_null().arg_true().to_list()) == (1003, [201, 602])


@pytest.mark.usefixtures("short_stretches")
def test_labels_that_come_late_or_are_spelt_anew_are_read(saved):
    cells = [*["a", " b"] * 200, "NA", *["a"] * 200, "c", "ＮＡ", *["b", "", "c "] * 200]
    found = read_table(saved("\n".join(["g,x", *(f"{cell},1" for cell in cells)])))["g"]
    assert found.to_list() == [cell.strip() if cell.islower() else None for cell in cells]


@pytest.mark.usefixtures("short_stretches")
def test_an_end_of_file_mark_is_not_a_row(saved):
    assert len(read_table(saved("x,y\r\n" + "1,2\r\n" * 500 + "\x1a"))) == 500


@pytest.mark.usefixtures("short_stretches")
def test_between_spaces_a_late_gap_is_read_and_a_late_short_row_is_refused(saved):
    lines = ["g x y", *['"a b" 1 NA', "c 2 3"] * 100]
    assert read_table(saved("\n".join(lines)))["y"].to_list() == [None, 3] * 100
    with pytest.raises(SurelineError, match=r"Row 202 .* which is missing"):
        read_table(saved("\n".join([*lines, '"a b" 1', *lines[1:]])))


@pytest.mark.usefixtures("short_stretches")
def test_subtotals_are_found_among_rows_whose_real_label_is_total(saved):
    group = [f"{'total' if k % 2 else 'partial'},{k}.1" for k in range(30)]
    with pytest.warns(SurelineWarning, match="skipped 8 totals rows"):
        assert len(read_table(saved("\n".join(["kind,x", *[*group, "total,438"] * 8])))) == 240


@pytest.mark.usefixtures("short_stretches")
def test_a_label_met_early_is_no_total_in_the_last_row(saved):
    assert len(read_table(saved("\n".join(["level,x", "max,7", *["low,1", "high,2"] * 200, "max,8"])))) == 402


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_named(saved, encoding):
    with pytest.raises(SurelineError, match=f"no encoding '{encoding}'"):
        read_table(saved("x,y\n1,2\n"), encoding=encoding)


@given(
    moment=st.datetimes(datetime(1000, 1, 1)),
    day=st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%m/%d/%Y"]),
    clock=st.sampled_from(["", " %H:%M", " %H:%M:%S", "T%H:%M:%S.%f", "T%H:%M:%SZ", " %H:%M-03:30", "T%H:%M:%S+09:00"]),
    padded=st.booleans(),
)
def test_a_timestamp_is_its_hour_plus_the_rest(moment, day, clock, padded):
    cell, order = moment.strftime(day + clock), "mdy" if day.startswith("%m") else "dmy"
    cell = cell if padded else cell.replace("/0", "/").replace(" 0", " ")
    (day,), (hours,) = on_the_hour(pl.Series([cell]))
    assert date_readings(day)[order] + hours / 24 == pytest.approx(date_readings(cell)[order], rel=0, abs=1e-9)


def test_a_time_is_its_hour_plus_the_rest():
    cells = ["9:30", "09:30:15", "23:59:59.25", "0:00", "25:00", "1:15 PM", "100:30", "1:15:30 PM", "0:01:02,5"]
    rest, hours = on_the_hour(pl.Series(cells))
    assert list(map(parse_time, rest)) + hours == pytest.approx(list(map(parse_time, cells)))


@pytest.mark.parametrize("budget", [0, 2**30])
def test_very_many_labels_keep_their_text(cli, monkeypatch, budget):
    monkeypatch.setattr(spool, "MEMORY_BUDGET_FOR_TEXT", budget)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": [f"札{k}" for k in range(30_000)], "x": rng.random(30_000), "y": rng.random(30_000)})
    table.to_csv("ids.csv", index=False)
    assert "'g' was left out" in cli("fit", "ids.csv", "-y", "y").err
    assert read_table("ids.csv")["g"].to_list() == table["g"].tolist()

    table.loc[::100, "g"] = rng.choice(["東", "西"], 300)
    table.loc[table.index % 100 > 0, "y"] = None  # so only two of the labels are in complete rows
    table.to_csv("few.csv", index=False)
    found, model = cli("fit", "few.csv", "-y", "y", "--json").json, LinearRegression().fit(table.dropna(), "y")
    assert column(found, "name").tolist() == column(model, "name").tolist()
    assert column(found) == pytest.approx(column(model))
