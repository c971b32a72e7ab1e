"""Ditto marks, stopwatch times and other cells as people write them."""

from zipfile import ZipFile

import polars as pl
import pytest

from sureline import LinearRegression, SurelineError, read_table
from sureline.sources.files import stretches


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


def test_na_beside_continents_may_be_north_america(read):
    text = "area,y\nEurope,1\nNA,4\nAsia,3\n"
    with pytest.raises(SurelineError, match="gap or a place"):
        read(text)
    assert read(text + "North America,2\n")["area"].null_count() == 1


def test_dask_s_copy_of_an_index_is_no_feature():
    table = pl.DataFrame({"x": [1, 2, 4, 7], "y": [3, 5, 9, 15], "__null_dask_index__": [0, 1, 0, 1]})
    assert LinearRegression().fit(table.lazy(), "y").coef_ == pytest.approx([2])
