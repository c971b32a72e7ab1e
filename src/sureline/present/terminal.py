"""Users' text on a terminal: it stays text, and lines up whatever its script."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, chop_cells

WIDTH = 100
JOINERS = "\u200c\u200d"  # part of the spelling in Persian, in Indic scripts and in emoji


def printable(text: str) -> str:
    """Control characters are shown by their escapes rather than obeyed."""
    return "".join(repr(char)[1:-1] if _is_control(char) else char for char in text)


def printable_message(text: str) -> str:
    """A message may go on in indented lines, which cannot be mistaken for the start of another."""
    return "\n  ".join(map(printable, text.split("\n  ")))


def _is_control(char: str) -> bool:
    return unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp") and char not in JOINERS


def table_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column is set to the left, and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        others = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + gaps[0], *others]).rstrip())
    return lines


def wrapped(text: str, indent: str = "  ", breaks: str = " ") -> list[str]:
    """Broken at spaces that match `breaks`; lines after the first are indented."""
    lines: list[str] = []
    for word in re.split(breaks, printable(text)):
        if lines and cell_len(f"{lines[-1]} {word}") <= WIDTH:
            lines[-1] += f" {word}"
        else:  # Japanese has no spaces, so one word can fill several lines
            for piece in chop_cells(word, WIDTH - len(indent)) or [""]:
                lines.append(indent * bool(lines) + piece)
    return lines


def paragraphs(texts: Iterable[str]) -> list[str]:
    """The lines of each in turn."""
    return [line for text in texts for line in wrapped(text)]
