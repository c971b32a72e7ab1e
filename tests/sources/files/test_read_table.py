"""The penguins, saved in the ways that people save them, must read as the clean file does."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest
import xlwt
from polars.testing import assert_frame_equal
from samples import PENGUINS, column

import sureline
from sureline import SurelineError, read_table
from sureline.sources.files import stretches

NAMES = ["species", "bill_length_mm", "body_mass_g", "sex"]
ROWS = pd.read_csv(PENGUINS, dtype=str, keep_default_na=False)[NAMES].to_numpy().tolist()
TOTALS = [f"{pd.read_csv(PENGUINS)[name].sum():.1f}" for name in NAMES[1:3]]
FULL_WIDTH = str.maketrans("0123456789.", "０１２３４５６７８９．")


def written(rows=(NAMES, *ROWS), delimiter=",", end="\n", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator=end, **options).writerows(rows)
    return file.getvalue()


def retyped(change, columns=(1, 2)):
    return [NAMES, *([change(c) if j in columns and c != "NA" else c for j, c in enumerate(row)] for row in ROWS)]


def with_gaps(word):
    return written([NAMES, *([word if cell == "NA" else cell for cell in row] for row in ROWS)])


TEXTS = {
    "plain": written(),
    "Windows line ends": written(end="\r\n"),
    "old Mac line ends": written(end="\r"),
    "doubled line ends": written(end="\r\r\n"),
    "no last line end": written().rstrip(),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "tabs": written(delimiter="\t"),
    "semicolons": written(delimiter=";"),
    "spaces": written(delimiter=" "),
    "aligned": "".join("".join(f"{cell:>16}" for cell in row) + "\n" for row in (NAMES, *ROWS)),
    "spaces after commas": written().replace(",", ", "),
    "trailing commas": written(end=",,\n"),
    "empty first column": written([["", *row] for row in (NAMES, *ROWS)]),
    "titles": "Palmer penguins\nMeasured 2007, 2008 and 2009\n\n" + written(),
    "padded titles": written([["Palmer penguins", "", "", ""], [""] * 4, NAMES, *ROWS]),
    "units": written([NAMES, ["", "mm", "g", ""], *ROWS]),
    "empty rows": written([NAMES, *ROWS[:50], [], [""] * 4, *ROWS[50:], [""] * 4]),
    "repeated header": written([NAMES, *ROWS[:50], NAMES, *ROWS[50:]]),
    "totals": written([NAMES, *ROWS, ["Total", *TOTALS, ""]]),
    "Japanese totals": written([NAMES, *ROWS, ["合計", *TOTALS, ""]]),
    "unlabelled totals": written([NAMES, *ROWS, ["", *TOTALS, ""]]),
    "footnote": written([NAMES, *ROWS, [], ["Source: Palmer Station"]]),
    "code fence": f"```csv\n{written()}```\n",
    "decimal commas": written(retyped(lambda cell: cell.replace(".", ",")), ";"),
    "quoted decimal commas": written(retyped(lambda cell: cell.replace(".", ","))),
    "thousands": written(retyped(lambda cell: f"{int(cell):,}", [2])),
    "European thousands": written(retyped(lambda c: f"{float(c):,g}".translate(str.maketrans(",.", ".,"))), ";"),
    "full-width digits": written(retyped(lambda cell: cell.translate(FULL_WIDTH))),
    "exponents": written(retyped(lambda cell: f"{float(cell):.5E}")),
    "currency": written(retyped(lambda cell: f"¥{int(cell):,}", [2])),
    "typed units": written(retyped(lambda cell: f"{cell} g", [2])),
    "mixed spellings": written().replace(",male", ", MALE ", 5).replace(",female", ",ｆｅｍａｌｅ", 3),
    **{f"gaps as {word!r}": with_gaps(word) for word in ("", "n/a", "#N/A", "#DIV/0!", "NULL", "欠損")},
}
pytestmark = pytest.mark.filterwarnings("ignore:.*(skipped|were merged):sureline.SurelineWarning")


def assert_reads_as_the_clean_file(path, cli):
    assert_frame_equal(sureline.read_table(path), sureline.read_table(PENGUINS, columns=NAMES), check_exact=True)
    fit = cli("fit", path, "-y", "sex", "--json", "--alpha", 1).json
    clean = cli("fit", PENGUINS, "-y", "sex", *(f"-x{name}" for name in NAMES[:3]), "--json", "--alpha", 1).json
    assert (fit["n_rows"], fit["n_dropped"], fit["positive"]) == (333, 11, "male")
    assert column(fit) == pytest.approx(column(clean))


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("way", TEXTS)
def test_text(way, chunked, cli, tmp_path, monkeypatch):
    if chunked:  # as a large file is read
        monkeypatch.setattr(stretches, "HEAD_BYTES", 1000)
        monkeypatch.setattr(stretches, "STRETCH_BYTES", 1500)
    (tmp_path / "g[1].csv").write_bytes(TEXTS[way].encode())
    assert_reads_as_the_clean_file(tmp_path / "g[1].csv", cli)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932", "cp1252"])
def test_encodings_are_detected_and_printed(encoding, cli, tmp_path):
    target, label = ("Geschlecht", "männlich") if encoding == "cp1252" else ("性別", "雄")
    (tmp_path / "p.csv").write_bytes(written().replace("sex", target).replace(",male", f",{label}").encode(encoding))
    fit = cli("fit", "p.csv", "-y", target, "--json").json
    assert (fit["positive"], fit["n_rows"]) == (label, 333)
    assert encoding in fit["read"][0]


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_workbook_with_its_table_on_the_second_sheet(suffix, cli, tmp_path):
    with pd.ExcelWriter(tmp_path / f"p.{suffix}") as book:
        pd.DataFrame({"About": ["Measured at Palmer Station"]}).to_excel(book, sheet_name="notes", index=False)
        pd.read_csv(PENGUINS)[NAMES].to_excel(book, sheet_name="データ", index=False, startrow=2, startcol=1)
    assert_reads_as_the_clean_file(tmp_path / f"p.{suffix}", cli)
    assert "Its sheets are 'notes' and 'データ'" in cli("fit", f"p.{suffix}", "-y", "sex", "--sheet", "raw").error


def test_an_old_excel_workbook(cli, tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("birds")
    for i, row in enumerate(retyped(float)):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(tmp_path / "p.xls")
    assert_reads_as_the_clean_file(tmp_path / "p.xls", cli)


def test_parquet(cli, tmp_path):
    pd.read_csv(PENGUINS)[NAMES].to_parquet(tmp_path / "g[1].parquet")
    assert_reads_as_the_clean_file(tmp_path / "g[1].parquet", cli)


def test_a_folder_of_mixed_files_whose_headers_differ_in_case_and_order(cli, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.csv").write_text(written([NAMES, *ROWS[:200]]))
    (tmp_path / "parts/b.tsv").write_text(written([row[::-1] for row in ([n.upper() for n in NAMES], *ROWS[200:])]))
    (tmp_path / "parts/README.txt").write_text("Two seasons.")
    assert_reads_as_the_clean_file(tmp_path / "parts", cli)


def test_every_skipped_row_is_counted(cli, tmp_path):
    (tmp_path / "p.csv").write_text(written([NAMES, *ROWS[:9], [""] * 4, [], *ROWS[9:], ["Total", *TOTALS, ""]]))
    (read,) = cli("fit", "p.csv", "-y", "sex", "--json").json["read"]
    assert "skipped 2 empty rows" in read
    assert "skipped 1 totals row (row 348)" in read


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("stray", ["heavy", "37OO", "<3000", "3.7 kg"])
def test_a_stray_word_is_an_error_naming_its_cell(stray, chunked, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(stretches, "HEAD_BYTES", 1000 if chunked else 2**20)
    (tmp_path / "p.csv").write_text(written([["Title"], NAMES, *ROWS[:200], ["Adelie", "40", stray, "male"], *ROWS]))
    assert f"'body_mass_g' is a column of numbers, but row 203 of p.csv has {stray!r}" in (
        cli("fit", "p.csv", "-y", "sex").error
    )


@pytest.mark.parametrize("gap", ["NA", "#N/A", "-", "不明", ""])
@pytest.mark.parametrize("at", [0, 3])
@pytest.mark.parametrize("measured", ["weight", "Na"])
def test_an_early_row_with_a_name_and_no_measurement_is_not_the_header(gap, at, measured, tmp_path):
    rows = [[f"bird {k}", f"nest {k}", gap if k == at else k + 0.5] for k in range(30)]
    (tmp_path / "t.csv").write_text(written([["name", "home", measured], *rows]), encoding="utf-8")
    table = sureline.read_table(tmp_path / "t.csv", encoding="utf-8")
    assert table[measured].to_list() == [None if k == at else k + 0.5 for k in range(30)]


def test_a_table_of_labels_alone_has_its_header_first(tmp_path):
    rows = [["a", "u"], ["b", "v"], ["c", "w"], *[["x", "p"], ["x", "q"], ["x", "r"]] * 10]
    (tmp_path / "t.csv").write_text(written([["group", "reply"], ["x", "p"], *rows]))
    assert sureline.read_table(tmp_path / "t.csv")["group"].to_list() == ["x", *(row[0] for row in rows)]


@pytest.mark.parametrize(
    ("header", "row", "cells"),
    [
        ("a,b", "on the ice; alone,2", ("on the ice; alone", 2)),
        ("a, m;b, kg", "1,5;2,5", (1.5, 2.5)),
        ("a;b", "1,5;2,5", (1.5, 2.5)),
    ],
)
def test_even_commas_are_the_delimiter_unless_the_header_has_another(header, row, cells, tmp_path):
    (tmp_path / "t.csv").write_text("\n".join([header, *[row] * 20]))
    assert sureline.read_table(tmp_path / "t.csv").rows() == [cells] * 20


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_cell_merged_over_rows_belongs_to_each(suffix, tmp_path):
    table = pd.DataFrame({"site": list("aaabb"), "plot": [1, 2, 3, 1, 2], "y": [4, 9, 2, 7, 5]})
    table.set_index(["site", "plot"]).to_excel(tmp_path / f"t.{suffix}")
    assert sureline.read_table(tmp_path / f"t.{suffix}").to_dict(as_series=False) == table.to_dict("list")


@pytest.mark.parametrize("name", ["t.xlsx", "t.ods"])
def test_a_damaged_workbook_is_read_whole_or_named(tmp_path, name):
    table, rng = pd.DataFrame({"x": range(9), "y": [k * k % 7 for k in range(9)]}), random.Random(0)
    table.to_excel(tmp_path / name, index=False)
    whole, messages = (tmp_path / name).read_bytes(), []
    for _ in range(150):
        content = bytearray(whole)
        for at in rng.sample(range(1, 600), 6):  # the list of parts is at the end
            content[-at] = rng.randrange(256)
        (tmp_path / name).write_bytes(content)
        try:
            assert read_table(tmp_path / name).to_pandas().equals(table)
        except SurelineError as error:
            messages.append(str(error))
    assert messages
    assert all("damaged" in message or "unpacks" in message for message in messages)


@pytest.mark.parametrize("row", [-1, "2", 1.5])
def test_a_header_row_is_a_whole_number_in_python_too(read, row):
    with pytest.raises(SurelineError, match=r"header_row is .* whole number"):
        read("x,y\n1,2\n3,4\n", header_row=row)


def test_a_code_for_a_gap_may_be_one_of_numpys_numbers(read):
    assert read("x\n1\n-9\n3\n", na=np.int64(-9))["x"].to_list() == [1, None, 3]
