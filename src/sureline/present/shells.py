"""A command as a POSIX shell or PowerShell reads it, in lines so short that no printed page has to break them."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from sureline.present.terminal import printable

WIDTH = 76
_BARE = re.compile(r"--?[a-z][a-z0-9-]*|\w[\w./-]*")  # what neither shell would read anything into


class Shell(NamedTuple):
    quotes: str  # the characters that would end a quotation
    in_quotes: str  # how each is written inside one
    control: Callable[[str], str]  # a character that a page cannot show, or would not copy
    glue: str  # between the pieces of a word
    glue_over_lines: str
    brackets: str  # round a word in pieces
    go_on: str  # ends a line that the next continues

    def command(self, phrases: Sequence[Sequence[str]], width: int = WIDTH) -> str:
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
