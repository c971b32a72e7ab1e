"""The language that a person reads, and the words of the catalogue in it."""

import gettext
import locale
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from sureline.errors import SurelineError

DOMAIN = "sureline"
CATALOGUES = Path(__file__).with_name("locale")
_chosen: str | None = None  # for the whole process
_spoken: ContextVar[str | None] = ContextVar("language", default=None)  # for one command, or one visitor of the page


def set_language(code: str | None) -> None:
    """Choose the language of everything that a person reads: "en" or "ja". None goes back to the default.

    The default is `SURELINE_LANG`, and then the system's language.

    >>> import sureline
    >>> sureline.set_language("ja")
    >>> sureline.fit("y ~ z", {"x": [1, 2, 3], "y": [2.0, 4.1, 5.9]})
    Traceback (most recent call last):
    sureline.errors.SurelineError: 列 'z' がありません。列は 'x'、'y' です。
    >>> sureline.set_language(None)
    """
    global _chosen
    _chosen = None if code is None else _available(code)


@contextmanager
def speaking(code: str) -> Iterator[None]:
    token = _spoken.set(_available(code))
    try:
        yield
    finally:
        _spoken.reset(token)


def language() -> str:
    """The code of the language in use."""
    return _spoken.get() or _chosen or _default()


@cache
def languages() -> tuple[str, ...]:
    return ("en", *sorted(path.parts[-3] for path in CATALOGUES.glob(f"*/LC_MESSAGES/{DOMAIN}.mo")))


def _available(code: str) -> str:
    if (found := _language_of(str(code))) not in languages():
        known = ", ".join(languages())
        raise SurelineError(_("There is no language {code!r}. The languages are {known}.", code=code, known=known))
    return found


@cache
def _default() -> str:
    """The first variable that is set decides, as in gettext. A language with no catalogue gets English."""
    names = ("SURELINE_LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
    wanted = next(filter(None, map(os.environ.get, names)), "")
    if sys.platform == "win32" and not wanted:
        from ctypes import windll

        wanted = locale.windows_locale.get(windll.kernel32.GetUserDefaultUILanguage(), "")
    return next((code for code in map(_language_of, wanted.split(":")) if code in languages()), "en")


def _language_of(locale_name: str) -> str:
    """ja, for ja_JP.UTF-8."""
    return re.split("[-_.@]", locale_name.strip().lower())[0]


class Text(str):
    """Words in the language in use. `str()` and f-strings say them again, in the language then in use.

    So an error raised on a worker, or a label made at import, is read in the language of whoever is shown it.
    """

    _say: Callable[[], str]
    _language: str

    def __new__(cls, say: Callable[[], str]) -> Self:
        text = super().__new__(cls, say())
        text._say, text._language = say, language()
        return text

    def __str__(self) -> str:
        return str.__str__(self) if language() == self._language else self._say()

    def __reduce__(self) -> tuple[Any, ...]:
        return Text, (self._say,)


def _(message: str, /, **fields: object) -> Text:
    """A whole sentence or label, with named fields as in `str.format`."""
    return Text(partial(_say, "gettext", (message,), fields))


def N_(message: str, /) -> Callable[..., Text]:
    """gettext's mark for a sentence that is chosen before it is said. Call the result with its fields."""
    return lambda **fields: Text(partial(_say, "gettext", (message,), fields))


def ngettext(singular: str, plural: str, count: int, /, **fields: object) -> Text:
    """The form that suits `count`, which is also the field of that name."""
    return Text(partial(_say, "ngettext", (singular, plural, count), fields | {"count": count}))


def pgettext(context: str, message: str, /, **fields: object) -> Text:
    """For a short label that means different things in different places."""
    return Text(partial(_say, "pgettext", (context, message), fields))


def sentences(*parts: str) -> Text:
    """Whole sentences, one after another. Empty ones are skipped."""
    return Text(partial(_join, pgettext("two sentences", "{first} {second}", first="{}", second="{}"), parts))


def joined(items: Iterable[str]) -> Text:
    """a, b, c. Empty ones are skipped."""
    return Text(partial(_join, pgettext("list", "{first}, {second}", first="{}", second="{}"), tuple(items)))


def _join(pair: Text, parts: tuple[str, ...]) -> str:
    return str(pair).split("{}")[1].join(map(str, filter(None, parts)))


def _say(lookup: str, key: tuple[object, ...], fields: dict[str, object]) -> str:
    template: str = getattr(_catalogue(language()), lookup)(*key)
    return template.format(**fields)


@cache
def _catalogue(code: str) -> gettext.NullTranslations:
    return gettext.NullTranslations() if code == "en" else gettext.translation(DOMAIN, CATALOGUES, [code])
