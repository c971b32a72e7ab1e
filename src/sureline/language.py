"""The language that a person reads, and the words of the catalogue in it."""

import gettext
from collections.abc import Callable
from functools import partial
from typing import Any, Self


class Text(str):
    """Words in the language in use. `str()` and f-strings say them again, in the language then in use.

    So an error raised on a worker, or a label made at import, is read in the language of whoever is shown it.
    """

    _say: Callable[[], str]

    def __new__(cls, say: Callable[[], str]) -> Self:
        text = super().__new__(cls, say())
        text._say = say
        return text

    def __str__(self) -> str:
        return self._say()

    def __reduce__(self) -> tuple[Any, ...]:
        return Text, (self._say,)


def _(message: str, /, **fields: object) -> Text:
    """A whole sentence or label, with named fields as in `str.format`."""
    return Text(partial(_say, "gettext", (message,), fields))


def ngettext(singular: str, plural: str, count: int, /, **fields: object) -> Text:
    """The form that suits `count`, which is also the field of that name."""
    return Text(partial(_say, "ngettext", (singular, plural, count), fields | {"count": count}))


def pgettext(context: str, message: str, /, **fields: object) -> Text:
    """For a short label that means different things in different places."""
    return Text(partial(_say, "pgettext", (context, message), fields))


def sentences(*parts: str) -> Text:
    """Whole sentences, one after another. Empty ones are skipped."""
    first, *rest = [part for part in parts if part] or [""]
    if not rest:
        return Text(partial(str, first))
    return pgettext("two sentences", "{first} {second}", first=first, second=sentences(*rest))


def _say(lookup: str, key: tuple[object, ...], fields: dict[str, object]) -> str:
    template: str = getattr(_catalogue(), lookup)(*key)
    return template.format(**fields)


def _catalogue() -> gettext.NullTranslations:
    return gettext.NullTranslations()
