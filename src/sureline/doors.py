"""Options, spelt as the front door in use spells them."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Door = Literal["python", "command"]

_door: ContextVar[Door] = ContextVar("door", default="python")
_FLAGS = {"columns": "-x", "formula": "-f"}


def door() -> Door:
    return _door.get()


@contextmanager
def through(door: Door) -> Iterator[None]:
    token = _door.set(door)
    try:
        yield
    finally:
        _door.reset(token)


def option(keyword: str, value: object = ...) -> str:
    """`header_row=0` in Python, and `--header-row 0` on the command line."""
    if door() == "python":
        return keyword if value is ... else f"{keyword}={value!r}"
    flag = _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))
    if value is ... or value is True:
        return flag
    return " ".join(f"{flag} {shlex.quote(str(each))}" for each in (value if isinstance(value, list) else [value]))
