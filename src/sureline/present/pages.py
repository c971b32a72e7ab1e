"""HTML from templates, with all text escaped."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup, escape
from rich.cells import cell_len

from sureline.language import Text, _, language, ngettext
from sureline.present.terminal import printable

WIDEST_COLUMN = 16  # characters that a column can insist on
_UNBROKEN = re.compile(
    r"\d{4}-\d\d-\d\d|(?<![\w#.])-?\d[\d.,]{0,19}(?:e[-+]\d{1,3})?(?![\w;])|(?<!\S)--?[a-z][a-z1-]{0,15}(?![\w-])"
)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader("sureline", f"{each}/templates") for each in ("present", "teaching", "web")]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(str(value)) if type(value) in (str, Text) else value,
    )
    environment.filters |= {"prose": prose, "verbatim": escape}
    environment.globals |= {"measure": _measure, "language": language, "_": _, "ngettext": ngettext}
    return environment


def prose(text: object) -> Markup:
    """A browser would break a line inside 9.8e-27, a date or an --option, and in a narrow cell inside any number."""
    escaped = str(escape(printable(str(text))))
    return Markup(_UNBROKEN.sub(r'<span class="whole">\g<0></span>', escaped))


class _Column(NamedTuple):
    width: int  # the least, in digits
    is_text: bool


def _measure(rows: Sequence[Sequence[str]]) -> tuple[list[_Column], int]:
    """With the least width of the whole table."""
    columns = []
    for header, *cells in zip(*rows, strict=True):
        words = [*re.split(" |(?<=..)-", header), *" ".join(cells).split()]
        longest_word, longest_cell = (max(map(cell_len, each), default=0) for each in (words, cells))
        is_text = any(re.match(r"[^\d<+.-]", cell) for cell in cells)
        least = max(longest_word, longest_cell // 3) if is_text else longest_word
        columns.append(_Column(min(least, WIDEST_COLUMN), is_text))
    return columns, sum(column.width + 2 for column in columns) - 1
