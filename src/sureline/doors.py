"""What an option is, and how the front door in use spells it."""

import math
import reprlib
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, NoReturn

from sureline.errors import SurelineError
from sureline.language import _, sentences

Door = Literal["python", "command", "page"]
Spelling = Callable[[str, Any], str]

_in_use: ContextVar[tuple[Door, Spelling | None]] = ContextVar("door", default=("python", None))
_SHORT_FLAGS = {"columns": "-x", "features": "-x", "target": "-y", "formula": "-f", "output": "-o", "film": "-o"}


def door_in_use() -> tuple[Door, Spelling | None]:
    """What `through` was given."""
    return _in_use.get()


def door() -> Door:
    return _in_use.get()[0]


@contextmanager
def through(door: Door, spelling: Spelling | None = None) -> Iterator[None]:
    """A door with controls in place of keywords brings its own `spelling` of `option`."""
    token = _in_use.set((door, spelling))
    try:
        yield
    finally:
        _in_use.reset(token)


def flag(keyword: str) -> str:
    return _SHORT_FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


def option(keyword: str, value: object = ...) -> str:
    """`header_row=0` in Python, and `--header-row 0` on the command line."""
    if spelling := _in_use.get()[1]:
        return spelling(keyword, value)
    if door() == "python":
        return keyword if value is ... else f"{keyword}={value!r}"
    if value is ... or isinstance(value, bool):
        return flag(keyword if value else f"no_{keyword}")
    if isinstance(value, Mapping):
        value = [f"{name}={_typed(each)}" for name, each in value.items()]
    values = value if isinstance(value, list) else [value]  # a list repeats the flag, and a tuple takes commas
    return " ".join(f"{flag(keyword)} {shlex.quote(_typed(each))}" for each in values)


def asking(question: str, keyword: str, choices: Mapping[Any, str]) -> SurelineError:
    """An error that one option would settle. `choices` has a line on each value; the message lists them."""
    message = question
    for value, meaning in choices.items():
        choice = option(keyword, list(value) if isinstance(value, tuple) else value)  # of a repeated option
        message = _("{above}\n  {choice}: {meaning}", above=message, choice=choice, meaning=meaning)
    error = offering(message, keyword, choices)
    error.question = question
    return error


def offering(message: str, keyword: str, choices: Mapping[Any, str]) -> SurelineError:
    """As `asking`, for a message that already gives its remedies."""
    error = SurelineError(message)
    error.question, error.option, error.choices = message, keyword, dict(choices)
    return error


def _typed(value: object) -> str:
    if not isinstance(value, tuple):
        return "" if value is None else str(value)
    return ",".join(map(_typed, value)) + "," * (len(value) == 1)


@dataclass(frozen=True)
class Option:
    """An entry in the table of options. One with no `metavar` and no `choices` is a switch."""

    help: str
    metavar: str = ""
    default: Any = None  # of a field; another option has the default of its job
    choices: tuple[Any, ...] = ()  # with True and False among them, it has --name and --no-name
    repeat: Literal["list", "pairs"] | None = None  # a repeated flag gives a tuple, or from NAME=VALUE a dict
    parse: Callable[[str], Any] = str  # a typed value, as Python would give it
    tidy: Callable[[Any], Any] | None = None  # Python's several forms of a value, as one
    must: tuple[Callable[[Any], bool], str] | None = None  # a test of the tidy value, and the sentence that states it

    def from_text(self, name: str, typed: Any) -> Any:
        """`typed` is one text, or for a repeated option, several."""
        if self.repeat is None:
            return self.parse(typed)
        if self.repeat == "list":
            return tuple(map(self.parse, typed))
        pairs: dict[str, Any] = {}
        for each in typed:
            key, sign, text = each.partition("=" if "=" in each else "＝")
            if not sign:
                self.refuse(name, each, _("It must have the form {form}.", form=self.metavar))
            if pairs.setdefault(key, value := self.parse(text)) != value:
                raise SurelineError(_("{option} gives {name} two values. Keep one.", option=option(name), name=key))
        return pairs

    def checked(self, name: str, value: Any) -> Any:
        value = self.tidy(value) if self.tidy else value
        if self.choices and value not in self.choices:
            self.refuse(name, value, _("It must be one of {choices}.", choices=", ".join(map(repr, self.choices))))
        if self.must and not self.must[0](value):
            self.refuse(name, value)
        return value

    def refuse(self, name: str, value: Any, remedy: str = "") -> NoReturn:
        shown = str(value) if isinstance(value, Path) else reprlib.repr(value)
        fault = _("{option} is {value}.", option=option(name), value=shown)
        raise SurelineError(sentences(fault, remedy or (self.must[1] if self.must else "")))


def declared(default: Any, words: str, metavar: str = "", **details: Any) -> Any:
    """A field of a dataclass that is an option. The arguments after its default are those of `Option`."""
    metadata = {"option": Option(words, metavar, default=default, **details)}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


def options_of(kind: Any) -> dict[str, Option]:
    return {each.name: each.metadata["option"] for each in fields(kind) if each.metadata}


def check_fields(holder: object, options: Mapping[str, Option]) -> None:
    """Check and tidy the options of a frozen dataclass, as it is made."""
    for name, each in options.items():
        if (value := getattr(holder, name)) is not each.default:
            object.__setattr__(holder, name, each.checked(name, value))


def as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def number(text: str, kind: type = float) -> Any:
    """Text that is no such number is left for the option's own test, which knows the words that it takes."""
    with suppress(ValueError):
        return kind(text)
    return text.strip().lower()


def is_number(value: Any, least: float = -math.inf, most: float = math.inf, kind: type = Real) -> bool:
    given: Any = value
    return isinstance(value, kind) and not isinstance(value, bool) and least <= given <= most and abs(given) < math.inf


def whole_numbers(least: int, most: float = math.inf) -> dict[str, Any]:
    """The `parse` and `must` of an option that takes them."""
    sentence = _("It must be a whole number from {least:,} up.", least=least)
    if most < math.inf:
        sentence = _("It must be a whole number from {least:,} to {most:,}.", least=least, most=most)
    return {
        "parse": partial(number, kind=int),
        "must": (partial(is_number, least=least, most=most, kind=Integral), sentence),
    }


def numbers(least: float, most: float) -> dict[str, Any]:
    sentence = _("It must be a number from {least:g} to {most:g}.", least=least, most=most)
    return {"parse": number, "must": (partial(is_number, least=least, most=most), sentence)}
