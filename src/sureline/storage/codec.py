"""Between a model and plain JSON values. The model's own dataclasses, and their annotations, are the file's schema.

So to rename, move or remove a field of one is to change the format: see `migrations.py`. A new field needs only a
default. A field is left out of the file if it holds an empty default. Named tuples are written by position, and
notes by their tag and fields.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from functools import cache, reduce
from importlib import import_module
from operator import or_
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from sureline import notes
from sureline.families import FAMILIES, Family
from sureline.linalg.root import BlockedRoot
from sureline.linalg.sparse import compressed, is_dense, sparse_matrix
from sureline.solvers.memory import Curvature


class Codec(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


@cache
def codec(kind: Any) -> Codec:
    """For the values of one annotation. What is written may still hold anything that msgspec encodes, and arrays."""
    origin, args = get_origin(kind), get_args(kind)
    if kind in _SPECIAL:
        return _SPECIAL[kind]
    if _is_plain(kind):
        return Codec(lambda value: value, lambda value: msgspec.convert(value, kind))
    if origin is np.ndarray:
        return Codec(_write_array, lambda value: _read_array(value, *get_args(args[1])))
    if origin in (Union, UnionType):
        return _of_union([each for each in args if each is not NoneType])
    if origin is tuple:
        write, read = codec(args[0])
        return Codec(lambda items: list(map(write, items)), lambda items: tuple(map(read, items)))
    if origin is dict:
        write, read = codec(args[1])
        return Codec(
            lambda items: {key: write(each) for key, each in items.items()},
            lambda items: {key: read(each) for key, each in items.items()},
        )
    return _of_dataclass(kind)


def _is_plain(kind: Any) -> bool:
    """Whether msgspec can read it alone."""
    is_ours = is_dataclass(kind) or get_origin(kind) is np.ndarray or kind in _SPECIAL
    return not is_ours and all(map(_is_plain, get_args(kind)))


def _of_dataclass(kind: Any) -> Codec:
    hints = get_type_hints(kind)
    parts = {each.name: codec(hints[each.name]) for each in fields(kind)}
    empty = {each.name: each.default for each in fields(kind) if not each.default}

    def write(value: Any) -> dict[str, Any]:
        held = ((name, getattr(value, name)) for name in parts)
        return {name: parts[name].write(each) for name, each in held if name not in empty or each is not empty[name]}

    return Codec(write, lambda value: kind(**{name: parts[name].read(each) for name, each in value.items()}))


def _of_union(kinds: list[Any]) -> Codec:
    """Of one kind or None; or of several dataclasses, which are told apart by their names."""
    named = {each.__name__: codec(each) for each in kinds}

    def write(value: Any) -> Any:
        if len(kinds) == 1:
            return codec(kinds[0]).write(value)
        return {"type": type(value).__name__, **named[type(value).__name__].write(value)}

    def read(value: Any) -> Any:
        if len(kinds) == 1:
            return codec(kinds[0]).read(value)
        return named[value["type"]].read({key: each for key, each in value.items() if key != "type"})

    return Codec(
        lambda value: None if value is None else write(value), lambda value: None if value is None else read(value)
    )


def _write_array(array: Any) -> list[Any]:
    """A matrix's rows are written without their leading zeros, which halves a triangle and loses nothing."""
    if array.ndim == 1:
        return list(array.tolist())
    return [(np.trim_zeros(row, "f") if k else row).tolist() for k, row in enumerate(array)]


def _read_array(value: list[Any], dtype: Any = np.float64) -> Any:
    if not (value and isinstance(value[0], list)):
        return np.array(value, dtype=dtype)
    matrix = np.zeros((len(value), len(value[0])))
    for row, given in zip(matrix, value, strict=True):
        row[len(row) - len(given) :] = given
    return matrix


def _write_matrix(matrix: Any) -> Any:
    """A sparse one is in compressed rows. A blocked root's `own` is too, and its `loadings` are transposed, which
    keeps the lists few.
    """
    if isinstance(matrix, BlockedRoot):
        parts = {"loadings": _write_matrix(matrix.loadings.T), "shared": _write_array(matrix.shared)}
        return _write_matrix(matrix.own) | parts
    if is_dense(matrix):
        return _write_array(matrix)
    rows = compressed(matrix)
    parts = {"values": rows.data, "columns": rows.indices, "starts": rows.indptr}
    return {name: _write_array(each) for name, each in parts.items()} | {"width": matrix.shape[1]}


def _read_matrix(saved: Any) -> Any:
    if isinstance(saved, list):
        return _read_array(saved)
    n_rows = len(saved["starts"]) - 1
    rows = np.repeat(np.arange(n_rows), np.diff(saved["starts"]))
    columns = _read_array(saved["columns"], np.intp)
    matrix = sparse_matrix(_read_array(saved["values"]), rows, columns, (n_rows, saved["width"]))
    if "loadings" not in saved:
        return matrix
    loadings = _read_matrix(saved["loadings"])
    loadings = np.ascontiguousarray(loadings.reshape(-1, n_rows).T) if is_dense(loadings) else compressed(loadings.T)
    return BlockedRoot(matrix, loadings, _read_array(saved["shared"]) if saved["shared"] else np.empty((0, 0)))


@cache
def kinds_of_note() -> list[type[notes.Note]]:
    for module in pkgutil.iter_modules(notes.__path__):
        import_module(f"{notes.__name__}.{module.name}")
    kinds = [notes.Note]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return kinds


_SPECIAL: dict[Any, Codec] = {
    Any: Codec(_write_matrix, _read_matrix),  # only roots and sparse matrices have no one type
    Family: Codec(
        lambda family: {"name": family.name, "link": family.link.name},
        lambda saved: FAMILIES[saved["name"]].with_link(saved.get("link")),
    ),
    notes.Note: Codec(lambda note: note, lambda value: msgspec.convert(value, reduce(or_, kinds_of_note()))),
}
_SPECIAL[Curvature] = Codec(
    lambda value: _of_dataclass(Curvature).write(
        replace(value, upper=np.triu(value.upper)) if is_dense(value.upper) else value
    ),
    _of_dataclass(Curvature).read,
)
