"""When two headers or labels are the same, and how to find the column that was meant."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from sureline.errors import SurelineError
from sureline.language import _, joined, sentences


def name_key(text: str) -> str:
    """Equal for texts that differ only in case, spaces or character width."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def column_key(name: str) -> str:
    """Equal for names that `find_column` takes for one another, as it does body_mass and Body Mass."""
    return name_key(name).replace("_", "")


def in_formula(name: str) -> str:
    """A column's name, in backticks if a formula needs them."""
    return name if re.fullmatch(r"(?![\d.]+([eE]\d+)?$)[\w.]+", name) else f"`{name}`"


def decoded(argument: str) -> str:
    """Under an ASCII locale, Python passes on a Japanese argument or file name as undecoded bytes."""
    return argument.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def find_column(wanted: str, names: Sequence[str]) -> str:
    """The one of `names` that `wanted` means, or an error that suggests the nearest."""
    if wanted in names:
        return wanted
    alike = [name for name in names if column_key(name) == column_key(wanted)]
    if len(alike) == 1:
        return alike[0]
    by_key = {name_key(name): name for name in names}
    nearest = alike or [by_key[key] for key in difflib.get_close_matches(name_key(wanted), by_key, n=1)]
    nearest = nearest or [name for key, name in by_key.items() if key.startswith(name_key(wanted) + "(")]  # a unit
    nearest = nearest or sorted((name for key, name in by_key.items() if name_key(wanted) in key), key=len)
    raise SurelineError(
        sentences(
            _("There is no column {name!r}.", name=wanted),
            _("Did you mean {name!r}?", name=nearest[0]) if nearest else "",
            _("The columns are {names}.", names=listed(map(repr, names), 20)),
        )
    )


def listed(items: Iterable[str], most: int = 8) -> str:
    """'a, b and c' for a message; past `most` items the rest are counted."""
    shown = list(items)
    if len(shown) > most:
        return _("{items} and {count:,} more", items=joined(shown[: most - 1]), count=len(shown) - most + 1)
    return _("{items} and {last}", items=joined(shown[:-1]), last=shown[-1]) if len(shown) > 1 else joined(shown)
