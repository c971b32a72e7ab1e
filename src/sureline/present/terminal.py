"""Users' text on a terminal, shown or typed into a shell: it stays text, and lines up whatever its script."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

WIDTH = 100
JOINERS = "\u200c\u200d"  # part of the spelling in Persian, in Indic scripts and in emoji
# At a space, or between Japanese characters, but never before a closing mark or after an opening one (kinsoku).
_JAPANESE = "[\u3001-\u30ff\u3400-\u9fff]"
_CLOSING = "[、。・ー」』】）)ゃゅょっャュョッァィゥェォ]"
_BREAKS = f" |(?<={_JAPANESE})(?<![「『【])(?!{_CLOSING})(?={_JAPANESE})|(?<=[、。])(?!{_CLOSING})(?=\\S)"
COMMAND_WIDTH = 76  # so short that no printed page has to break a line
_BARE = re.compile(r"--?[a-z][a-z0-9-]*|\w[\w./-]*")  # what neither shell would read anything into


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


class Shell(NamedTuple):
    """How a POSIX shell or PowerShell reads a command."""

    quotes: str  # the characters that would end a quotation
    in_quotes: str  # how each is written inside one
    control: Callable[[str], str]  # a character that a page cannot show, or would not copy
    glue: str  # between the pieces of a word
    glue_over_lines: str
    brackets: str  # round a word in pieces
    go_on: str  # ends a line that the next continues

    def command(self, phrases: Sequence[Sequence[str]], width: int = COMMAND_WIDTH) -> str:
        """The words of a phrase, such as an option and its value, stay on one line."""
        text = ""
        for first, *others in phrases:
            # Windows PowerShell drops an empty argument.
            words = [f"{first}="] if others == [""] else [first, *others]
            phrase = " ".join(self._word(each, width) for each in words)
            fits = cell_len(text.rpartition("\n")[2] + " " + phrase) <= width
            text += phrase if not text else f" {phrase}" if fits else f" {self.go_on}\n  {phrase}"
        return text

    def _word(self, word: str, width: int) -> str:
        if _BARE.fullmatch(word) and cell_len(word) < width - 10:
            return word
        lines = [list(map(self._piece, _runs(line))) for line in _lines(word, width - 10)]
        text = self.glue_over_lines.join(map(self.glue.join, lines))
        return text if len(lines) == len(lines[0]) == 1 else self.brackets.format(text)

    def _piece(self, run: str) -> str:
        if _is_hidden(run):
            return self.control(run)
        return "'" + re.sub(f"[{self.quotes}]", self.in_quotes, run) + "'"


def _lines(text: str, width: int) -> list[str]:
    """Broken after spaces where it can be. Together they are the text again."""
    lines = [""]
    for piece in (each for word in re.split("(?<= )", text) for each in chop_cells(word, width)):
        if cell_len(lines[-1] + piece) > width:
            lines.append("")
        lines[-1] += piece
    return lines


def _runs(text: str) -> list[str]:
    """Each hidden character alone, after a run that may be empty."""
    hidden = "".join(filter(_is_hidden, set(text)))
    return re.split(f"([{hidden}])", text) if hidden else [text]


def _is_hidden(text: str) -> bool:
    """Both shells take a line break inside quotes as it stands."""
    return len(text) == 1 and text != "\n" and printable(text) != text


def _octal(char: str) -> str:
    return "\"$(printf '" + "".join(f"\\{byte:03o}" for byte in char.encode(errors="replace")) + "')\""


POSIX = Shell("'", r"'\\''", _octal, "", "\\\n", "{}", "\\")
POWERSHELL = Shell(
    "'\u2018-\u201b",
    r"\g<0>\g<0>",
    lambda char: f"[char]::ConvertFromUtf32({ord(char)})",
    " + ",
    " +\n    ",
    "({})",
    "`",
)
