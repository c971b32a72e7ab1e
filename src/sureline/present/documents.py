"""A table as Word, Excel, Markdown or LaTeX, with no more digits than its uncertainty supports.

In each format, users' text stays text.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rich.cells import cell_len

from sureline.errors import SurelineError
from sureline.language import _
from sureline.names import listed
from sureline.output import PathLike, atomic_output
from sureline.present.terminal import aligned, printable

MOST_LINES_IN_A_FLOAT = 30  # with its caption and footnote, so many fit on a page of LaTeX's 12-point article


class Figure(NamedTuple):
    """A number and how it is shown. A spreadsheet gets both."""

    value: float
    text: str

    def __str__(self) -> str:
        return self.text


Cell = str | Figure


def read_cell(text: str) -> Cell:
    """A spreadsheet can calculate with a number. A date, a percentage or an interval stays text."""
    try:
        return Figure(float(text), text)
    except ValueError:
        return text


def fixed(value: float | None, decimals: int) -> Cell:
    if value is None:
        return ""
    if abs(value) >= 1e9 or decimals > 6:
        shown = decimals + _magnitude(value)
        return Figure(value, f"{value:.{min(max(shown, 1), 14)}e}")
    return Figure(value, f"{value:z.{max(decimals, 0)}f}")


def estimate_cells(value: float | None, lower: float | None, upper: float | None) -> tuple[Cell, str]:
    """An estimate and its interval, to the place of the second digit of a third of the interval's half-width."""
    places = decimals_for(value, lower, upper)
    return fixed(value, places), interval_text(fixed(lower, places), fixed(upper, places))


def ratio_cells(value: float | None, lower: float | None, upper: float | None) -> tuple[Cell, str]:
    """Two decimals, as is usual; more for a tiny ratio or a narrow interval, and fewer for a large ratio."""
    needed = 1 - _magnitude(upper - lower) if lower is not None and upper is not None and upper > lower else -99

    def cell(ratio: float | None) -> Cell:
        size = _magnitude(ratio or 1)
        places = max(needed, 2 - size if size >= 0 else 1 - size)
        # Which side of 1 a bound is on matters more than a tidy column.
        return fixed(ratio, next((n for n in range(places, 5) if ratio == 1 or round(ratio or 0, n) != 1), places))

    return cell(value), interval_text(cell(lower), cell(upper))


def decimals_for(value: float | None, lower: float | None, upper: float | None) -> int:
    if lower is None or upper is None or upper <= lower:
        return 3 - _magnitude(value or 1)
    # An exact fit's interval is only rounding error.
    return min(1 - _magnitude((upper - lower) / 6), 9 - _magnitude(value or upper))


def p_cell(p_value: float | None) -> Cell:
    if p_value is None:
        return ""
    if p_value < 0.001:
        return "<0.001"
    if p_value > 0.99:
        return ">0.99"
    # Rounding must not carry a value up to the 0.05 that it is under.
    return fixed(p_value, 2 if p_value >= 0.0995 else 4 if 0.0495 <= p_value < 0.05 else 3)


def interval_text(lower: Cell, upper: Cell) -> str:
    """An empty end is unbounded."""
    low, high = (end or _("unbounded") for end in (lower, upper))
    return _("{low} to {high}", low=low, high=high) if lower or upper else ""


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value else 0


class Line(NamedTuple):
    cells: Sequence[Cell]  # those left off the end are empty
    indented: bool = False
    is_heading: bool = False


@dataclass(frozen=True)
class PaperTable:
    title: str
    header: Sequence[str]
    lines: Sequence[Line]
    footnote: str

    def save(self, path: PathLike) -> None:
        check_table_format(path)
        with atomic_output(path) as draft:
            _WRITERS[Path(path).suffix.lower()](self, draft)

    def texts(self, escape: Callable[[str], str] = str, indent: str = "") -> list[list[str]]:
        """The header and the lines, all of one length."""
        rows = []
        for line in (Line(self.header), *self.lines):
            first, *others = (escape(_shown(str(cell))) for cell in line.cells)
            rows.append([indent * line.indented + first, *others, *[""] * (len(self.header) - len(line.cells))])
        return rows

    @property
    def widths(self) -> list[int]:
        """In characters."""
        return [min(max(map(cell_len, column)), 50) + 3 for column in zip(*self.texts(indent="  "), strict=True)]


def check_table_format(path: PathLike | None) -> None:
    if path is not None and Path(path).suffix.lower() not in _WRITERS:
        raise SurelineError(
            _(
                "Cannot write a table to {path}. The formats are {endings}: end its name in one.",
                path=path,
                endings=listed(_WRITERS),
            )
        )


def _shown(text: str) -> str:
    """XML cannot hold control characters, or these two."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))


def _write_word(table: PaperTable, path: Path) -> None:
    import docx
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml.ns import qn
    from docx.shared import Inches, Pt

    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    section, style = document.sections[0], document.styles["Normal"]
    section.left_margin = section.right_margin = Inches(1)
    style.font.name, style.font.size = "Times New Roman", Pt(10)
    # Word takes the font and the line breaks of Japanese text from settings of their own, which python-docx lacks.
    style.element.rPr.rFonts.set(qn("w:eastAsia"), "MS Mincho")
    style.element.rPr.append(_word_element('<w:lang w:eastAsia="ja-JP"/>'))
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(2)
    style.paragraph_format.line_spacing = 1
    document.add_paragraph().add_run(_shown(table.title)).bold = True

    grid, widths = document.add_table(0, len(table.header)), table.widths
    grid.autofit = False
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Inches(6.5 * width / sum(widths))
    for texts, line in zip(table.texts(), (Line(table.header), *table.lines), strict=True):
        first, *others = paragraphs = [cell.paragraphs[0] for cell in grid.add_row().cells]
        for paragraph, text in zip(paragraphs, texts, strict=True):
            paragraph.add_run(text).bold = line.cells is table.header or line.is_heading
        first.paragraph_format.left_indent = Pt(12 * line.indented)
        for paragraph in others:
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    _rule(grid.rows[0], "top", "bottom")
    _rule(grid.rows[-1], "bottom")
    grid.rows[0]._tr.get_or_add_trPr().append(_word_element("<w:tblHeader/>"))  # repeated on each page
    document.add_paragraph().add_run(_shown(table.footnote)).font.size = Pt(9)
    document.save(str(path))


def _rule(row: Any, *sides: str) -> None:
    """python-docx has no call for a cell's borders."""
    lines = "".join(f'<w:{side} w:val="single" w:sz="6" w:color="000000"/>' for side in sides)
    for cell in row.cells:
        cell._tc.get_or_add_tcPr().append(_word_element(f"<w:tcBorders>{lines}</w:tcBorders>"))


def _word_element(xml: str) -> Any:
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    return parse_xml(f"<w:body {nsdecls('w')}>{xml}</w:body>")[0]


def _write_excel(table: PaperTable, path: Path) -> None:
    import io

    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet, widths, last = book.add_worksheet("table"), table.widths, len(table.lines) + 1
        sheet.hide_gridlines(2)
        sheet.fit_to_pages(1, 0)  # printed one page wide
        sheet.write_string(0, 0, _shown(table.title), book.add_format({"bold": True}))
        lines = zip(table.texts(), (Line(table.header), *table.lines), strict=True)
        for row, (texts, line) in enumerate(lines, start=1):
            for j, text in enumerate(texts):
                look: dict[str, Any] = {"align": "right"} if j else {"indent": int(line.indented)}
                look |= {"bold": row == 1 or line.is_heading, "top": int(row == 1), "bottom": int(row in (1, last))}
                if j < len(line.cells) and isinstance(figure := line.cells[j], Figure):
                    pattern = re.sub(r"\d", "0", re.sub(r"^-?\d+", "0", text)).replace("e-", "e+").upper()
                    sheet.write_number(row, j, figure.value, book.add_format(look | {"num_format": pattern}))
                else:
                    sheet.write_string(row, j, text, book.add_format(look))
        for j, width in enumerate(widths):
            sheet.set_column(j, j, width)
        footnote, wrapping = _shown(table.footnote), book.add_format({"text_wrap": True, "valign": "top"})
        sheet.merge_range(last + 1, 0, last + 1, len(widths) - 1, "", wrapping)
        sheet.write_string(last + 1, 0, footnote, wrapping)
        sheet.set_row(last + 1, 15 * (1 + cell_len(footnote) // sum(widths)))  # merged cells do not grow
    path.write_bytes(content.getvalue())


def _write_markdown(table: PaperTable, path: Path) -> None:
    def escape(text: str) -> str:
        # Neither <0.001 nor the underscore inside a word is markup.
        return re.sub(r"[\\`*\[\]|~$&@#]|<(?!0\.)|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", text)

    title, footnote = (escape(_shown(text)) for text in (table.title, table.footnote))
    header, *rows = aligned(table.texts(escape, "&emsp;"))
    first, *others = ("-" * (cell_len(cell) + 1) for cell in header)
    top, *below = (f"| {' | '.join(row)} |" for row in (header, *rows))
    body = "\n".join([top, f"|:{first}|" + "".join(f"{each}:|" for each in others), *below])
    path.write_text(f"**{title}**\n\n{body}\n\n{footnote}\n", encoding="utf-8")


_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {char: f"{{{char}}}" for char in "[]*`"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}"}
# pdfLaTeX stops at these, which labels such as "≥65" and "TNF-α" often hold.
_SYMBOLS = {"×": r"\times", "≠": r"\neq", "≈": r"\approx", "−": "-", "′": "'", "∞": r"\infty"}
_SYMBOLS |= dict.fromkeys("≥≧", r"\geq") | dict.fromkeys("≤≦", r"\leq")
_SYMBOLS |= {
    letter: "\\" + (str.capitalize if letter.isupper() else str.lower)(unicodedata.name(letter).split()[-1])
    for letter in "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΥΦΨΩ"
} | {"λ": r"\lambda", "Λ": r"\Lambda", "ο": "o", "ς": r"\varsigma"}
_SYMBOLS |= {char: f"{{}}_{k}" for k, char in enumerate("₀₁₂₃₄₅₆₇₈₉")}
_SYMBOLS |= {char: f"{{}}^{plain}" for char, plain in zip("⁰⁴⁵⁶⁷⁸⁹⁺⁻", "0456789+-", strict=True)}
_LATEX |= {char: f"${symbol}$" for char, symbol in _SYMBOLS.items()}


def _write_latex(table: PaperTable, path: Path) -> None:
    def escape(text: str) -> str:
        text = re.sub(r"-(?=-)", "-{}", text.translate(str.maketrans(_LATEX)))  # or -- is set as one dash
        return re.sub(r"(?<![^ (])-(?=\d)", "$-$", text)

    title, footnote = (escape(_shown(text)) for text in (table.title, table.footnote))
    caption, below = rf"\caption{{{title}}}", rf"\par\smallskip{{\footnotesize\noindent {footnote}\par}}"
    header, *rows = (rf" {' & '.join(row)} \\" for row in aligned(table.texts(escape, r"\quad ")))
    columns = "l" + "r" * (len(table.header) - 1)
    head, body, needs = [r"\hline", header, r"\hline"], [*rows, r"\hline"], []
    if len(table.lines) <= MOST_LINES_IN_A_FLOAT:
        lines = [r"\begin{table}[ht]", r"\centering", caption, rf"\begin{{tabular}}{{{columns}}}", *head, *body]
        lines += [r"\end{tabular}", below, r"\end{table}"]
    else:  # a float cannot break across pages
        needs.append(_("Put {line} in the preamble.", line=r"\usepackage{longtable}"))
        lines = [rf"\begin{{longtable}}{{{columns}}}", rf"{caption} \\"]
        lines += [*head, r"\endfirsthead", *head, r"\endhead", *body, r"\end{longtable}", below]
    if any(re.search("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]", line) for line in lines):
        line = r"\usepackage{luatexja}"
        needs.append(_("For the Japanese text, use LuaLaTeX with {line} in the preamble, or upLaTeX.", line=line))
    path.write_text("\n".join([*(f"% {need}" for need in needs), *lines, ""]), encoding="utf-8")


_WRITERS = {".docx": _write_word, ".xlsx": _write_excel, ".md": _write_markdown, ".tex": _write_latex}
