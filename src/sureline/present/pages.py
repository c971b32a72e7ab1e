"""HTML from templates, with all text escaped."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup, escape
from rich.cells import cell_len

from sureline.present.terminal import printable

WHOLE_CELL = 14  # characters: a cell of one word no longer than this is never broken


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader("sureline", f"{each}/templates") for each in ("present", "teaching")]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"prose": _prose, "width": cell_len}
    environment.globals |= {"whole_cell": WHOLE_CELL, "measure": _measure}
    return environment


def _prose(text: object) -> Markup:
    """A browser would break a line inside 9.8e-27, and inside a date."""
    escaped = str(escape(printable(str(text))))
    return Markup(re.sub(r"-?\d[\d.]{0,17}e-\d{1,3}|\d{4}-\d\d-\d\d", r'<span class="whole">\g<0></span>', escaped))


def _measure(rows: Sequence[Sequence[str]]) -> tuple[list[int], int]:
    """The least width of each column, in characters, and of the whole table with its padding."""
    widths = []
    for header, *cells in zip(*rows, strict=True):
        words = [*re.split("[ -]", header), *" ".join(cells).split()]
        longest_word, longest_cell = (max(map(cell_len, each), default=0) for each in (words, cells))
        widths.append(min(max(longest_word, longest_cell // 3), WHOLE_CELL) + 1)
    return widths, sum(widths) + 2 * len(widths)
