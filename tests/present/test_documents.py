"""Each format is read back by another library, and holds the text that it was given."""

import html
import re
import shutil
import subprocess

import docx
import openpyxl
import pytest
from markdown_it import MarkdownIt

import sureline
from sureline import SurelineError
from sureline.present.documents import Figure, Line, PaperTable, estimate_cells, p_cell, ratio_cells

AWKWARD = [
    "=1+1",
    "{=A1}",
    "a|b",
    "<b>x</b>",
    "*a* _b_ `c`",
    "[a](b)",
    r"\input{x} 5% $y$ #1 &amp;",
    "体重（ｇ）",
    "007",
]
TABLE = PaperTable(
    "Of <y> & *z*",
    ["Term", "Estimate", "p"],
    [Line(["site"]), *(Line([text, Figure(-1.2345, "-1.23"), "<0.001"], indented=True) for text in AWKWARD)],
    "=n is 9_000.",
)


def test_word(tmp_path):
    TABLE.save(tmp_path / "t.docx")
    document = docx.Document(tmp_path / "t.docx")
    assert [[cell.text for cell in row.cells] for row in document.tables[0].rows] == TABLE.texts()
    assert [paragraph.text for paragraph in document.paragraphs] == [TABLE.title, TABLE.footnote]


def test_excel_has_whole_numbers_and_no_formulas(tmp_path):
    TABLE.save(tmp_path / "t.XLSX")
    rows = list(openpyxl.load_workbook(tmp_path / "t.XLSX").active.rows)
    assert [row[0].value for row in rows] == [TABLE.title, "Term", "site", *AWKWARD, TABLE.footnote]
    assert {row[0].data_type for row in rows} == {"s"}
    assert (rows[3][1].value, rows[3][1].number_format) == (-1.2345, "0.00")


def test_markdown(tmp_path):
    TABLE.save(tmp_path / "t.md")
    page = MarkdownIt().enable("table").render((tmp_path / "t.md").read_text(encoding="utf-8"))
    cells = [html.unescape(cell).strip() for cell in re.findall(r"<t[dh] [^>]*>([^<]*)</t", page)]
    assert cells == [cell for row in TABLE.texts() for cell in row]


def test_latex(tmp_path):
    TABLE.save(tmp_path / "t.tex")
    text = (tmp_path / "t.tex").read_text(encoding="utf-8")
    assert r"\textbackslash{}input\{x\} 5\% \$y\$ \#1 \&amp;" in text
    assert {len(re.findall(r"(?<!\\)&", line)) for line in text.splitlines() if line.endswith(r"\\")} == {2}
    assert "$-$1.23" in text


@pytest.mark.parametrize("suffix", [".docx", ".xlsx", ".md", ".tex"])
def test_control_characters_are_shown(tmp_path, suffix):
    PaperTable("a\x00", ["b\n\nc", "d"], [Line(["\x1b[2J\ufffe", "1"])], "\x07").save(tmp_path / f"t{suffix}")
    assert suffix.endswith("x") or not re.search(r"[\x00\x07\x1b]", (tmp_path / f"t{suffix}").read_text("utf-8"))


def test_another_format_is_refused(tmp_path):
    with pytest.raises(SurelineError, match=r"\.docx, \.xlsx, \.md and \.tex"):
        TABLE.save(tmp_path / "t.pdf")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("cells", "values", "shown"),
    [
        (estimate_cells, (3.21071, 2.0203, 4.4011), "3.21; 2.02 to 4.40"),
        (estimate_cells, (-5872.09, -6482.3, -5261.9), "-5872; -6482 to -5262"),
        (estimate_cells, (0.0021771, 0.001512, 0.002842), "0.00218; 0.00151 to 0.00284"),
        (estimate_cells, (-0.001, -1.5, 1.498), "0.00; -1.50 to 1.50"),
        (estimate_cells, (2.5e-9, 1.1e-9, 3.9e-9), "2.50e-09; 1.10e-09 to 3.90e-09"),
        (estimate_cells, (1.23456, None, None), "1.235; "),
        (ratio_cells, (1.326, 0.9983, 1.76), "1.33; 0.998 to 1.76"),
        (ratio_cells, (2.0219, 1.0818, 3.8006), "2.02; 1.08 to 3.80"),
        (ratio_cells, (1.00412, 1.00131, 1.00694), "1.0041; 1.0013 to 1.0069"),
        (ratio_cells, (12.34, 0.00456, 456.7), "12.3; 0.0046 to 457"),
        (ratio_cells, (12.34, 2, None), "12.3; 2.00 to unbounded"),
    ],
)
def test_digits_follow_the_interval(cells, values, shown):
    assert "; ".join(map(str, cells(*values))) == shown


def test_p_values():
    shown = [str(p_cell(p)) for p in (1e-9, 0.0012, 0.0496, 0.0504, 0.314, 1, None)]
    assert shown == ["<0.001", "0.001", "0.0496", "0.050", "0.31", ">0.99", ""]


def test_latex_spells_out_the_symbols_that_pdflatex_lacks(tmp_path):
    table = {"group": ["≥65", "TNF-α", "CO₂", "Δλ"] * 2, "y": [1, 2, 3, 4, 2, 4, 5, 7]}
    sureline.fit("y ~ group", table).summary().save(tmp_path / "t.tex")
    text = (tmp_path / "t.tex").read_text(encoding="ascii")
    assert all(each in text for each in (r"$\geq$65", r"TNF-$\alpha$", "CO${}_2$", r"$\Delta$$\lambda$"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize(("n_lines", "pages"), [(30, "1 page"), (120, "4 pages")])
def test_a_long_latex_table_breaks_across_pages(tmp_path, n_lines, pages):
    lines = [Line([f"[level {k}]", "-1.5"]) for k in range(n_lines)]
    PaperTable("Many levels", ["Term", "Estimate"], lines, "A footnote. " * 25).save(tmp_path / "t.tex")
    document = r"\documentclass[12pt]{article}\usepackage{longtable}\begin{document}\input{t}\end{document}"
    log = subprocess.check_output(["pdflatex", "-halt-on-error", document], cwd=tmp_path, text=True)
    assert f"({pages}," in log
    assert not re.search("too large|Overfull", log)


def test_joiners_are_part_of_a_spelling(tmp_path):
    word = "a\u200cb\u200dc"
    PaperTable("", ["Term"], [Line([word + "\u202e"])], "").save(tmp_path / "t.md")
    assert word + "\\\\u202e" in (tmp_path / "t.md").read_text(encoding="utf-8")
