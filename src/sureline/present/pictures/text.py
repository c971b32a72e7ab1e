"""Users' text in a picture: drawn as typed, and broken into lines by its measured width."""

import re
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path

from matplotlib import font_manager
from matplotlib.textpath import text_to_path

from sureline.present.terminal import printable

# Japanese may break after any character, but not before a closing mark or after an opening one.
_WIDE, _OPENING, _CLOSING = (
    "\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uffef",
    "（「『【",
    "、。，．）」』】？！ー・",
)
_WORD = re.compile(rf"[{_OPENING}(\[]*(?:[{_WIDE}]|[^ {_WIDE}_:\[]+|.)[{_CLOSING})\]_:]* *")


@cache
def font_families() -> list[str]:
    """Importing matplotlib-fontja would change the global font, so only its file is used."""
    spec = find_spec("matplotlib_fontja")
    assert spec is not None
    font_manager.fontManager.addfont(Path(spec.origin or "").parent / "fonts" / "ipaexg.ttf")
    return ["DejaVu Sans", "IPAexGothic"]


def literal(text: str) -> str:
    """Never mathematics, and never left out of a legend, as a label that starts with _ would be."""
    return " " * text.startswith("_") + printable(text).replace("$", r"\$")


def text_width(text: str, size: float) -> float:
    """In points, of one line."""
    return size * sum(map(_advance, text))


def wrap(text: str, width: float, size: float, most_lines: int) -> str:
    """`literal` text in lines of at most `width` points.

    Too long a text loses its middle, because the end is what tells `question = Yes` from `question = No`.
    """
    lines = [line for part in text.replace(r"\$", "$").split("\n") for line in _even_lines(part, width, size)]
    if len(lines) > most_lines:
        kept, rest = lines[: most_lines - 1], "".join(lines[most_lines - 1 :]).rstrip()
        room = width - text_width("…", size)
        end = _start_of(rest[::-1], 0.6 * room, size)[::-1]
        lines = [*kept, f"{_start_of(rest, room - text_width(end, size), size)}…{end}"]
    return "\n".join(line.rstrip() for line in lines).replace("$", r"\$")


def _even_lines(text: str, width: float, size: float) -> list[str]:
    """A last line of a character or two takes some from the line above."""
    lines = _lines(text, width, size)
    if len(lines) > 1 and text_width(lines[-1], size) < 3 * size:
        last_two = lines[-2] + lines[-1]
        longest = max(text_width(word, size) for word in _WORD.findall(last_two))
        if longest < 0.75 * width and len(evened := _lines(last_two, 0.75 * width, size)) == 2:
            lines[-2:] = evened
    return lines


def _lines(text: str, width: float, size: float) -> list[str]:
    lines = [""]
    for word in _WORD.findall(text):
        for piece in [word] if text_width(word.rstrip(), size) <= width else word:
            if lines[-1] and text_width((lines[-1] + piece).rstrip(), size) > width:
                lines.append("")
            lines[-1] += piece
    return lines


def _start_of(text: str, width: float, size: float) -> str:
    return text[: sum(size * reach <= width for reach in accumulate(map(_advance, text)))]


@lru_cache(maxsize=8192)
def _advance(char: str) -> float:
    """At a size of 1. It is measured between bars, since ink alone would leave out the space beside it."""
    font = font_manager.FontProperties(family=font_families(), size=1)
    with_char, without = (text_to_path.get_text_width_height_descent(s, font, False)[0] for s in (f"|{char}|", "||"))
    return float(with_char - without)
