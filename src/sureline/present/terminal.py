"""Users' text on a terminal: it stays text, and lines up whatever its script."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, chop_cells

WIDTH = 100
JOINERS = "\u200c\u200d"  # part of the spelling in Persian, in Indic scripts and in emoji
# At a space, or between Japanese characters, but never before a closing mark or after an opening one (kinsoku).
_JAPANESE = "[\u3001-\u30ff\u3400-\u9fff]"
_CLOSING = "[、。・ー」』】）)ゃゅょっャュョッァィゥェォ]"
_BREAKS = f" |(?<={_JAPANESE})(?<![「『【])(?!{_CLOSING})(?={_JAPANESE})|(?<=[、。])(?!{_CLOSING})(?=\\S)"


def printable(text: str) -> str:
    """Control characters are shown by their escapes rather than obeyed."""
    return "".join(repr(char)[1:-1] if _is_control(char) else char for char in str(text))


def printable_message(text: str) -> str:
    """A message may go on in indented lines, which cannot be mistaken for the start of another."""
    return "\n  ".join(map(printable, str(text).split("\n  ")))


def _is_control(char: str) -> bool:
    return unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp") and char not in JOINERS


def aligned(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Padded to their columns' widths: the first to the left, and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = []
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded.append([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:])])
    return padded


def table_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    return ["  ".join(row).rstrip() for row in aligned(rows)]


def wrapped(text: str, indent: str = "  ", breaks: str = _BREAKS, width: int = WIDTH) -> list[str]:
    """Broken where `breaks` matches; lines after the first are indented."""
    pieces = re.split(f"({breaks})", printable(text))
    lines: list[str] = []
    for space, word in zip(["", *pieces[1::2]], pieces[::2], strict=True):
        if lines and cell_len(lines[-1] + space + word) <= width:
            lines[-1] += space + word
        else:
            for piece in chop_cells(word, width - len(indent)) or [""]:
                lines.append(indent * bool(lines) + piece)
    return lines


def paragraphs(texts: Iterable[str]) -> list[str]:
    """The lines of each in turn."""
    return [line for text in texts for line in wrapped(text)]


def screen(*blocks: Sequence[str]) -> str:
    """Blocks of lines, with a blank line between them."""
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)
