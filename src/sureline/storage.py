"""The model file: readable JSON, with a format version and a checksum.

The file's fields are those of `Model` and its parts. Renaming or reinterpreting one changes the format:
raise `FORMAT_VERSION`, and bring older files up to date in `load_model`.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sureline.errors import SurelineError
from sureline.model import Model
from sureline.output import PathLike, atomic_output

FORMAT, FORMAT_VERSION = "sureline model", 1


def save_model(model: Model, path: PathLike) -> None:
    content = json.loads(msgspec.json.encode(model, enc_hook=_plain))
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, "checksum": _checksum(content), "model": content}
    with atomic_output(path) as draft:
        draft.write_text(_layout(document) + "\n", encoding="utf-8")


def load_model(path: PathLike) -> Model:
    remedy = "Restore it from a copy, or fit and save the model again."
    try:
        with Path(path).open("rb") as file:
            start = file.read(4096)
            # A table given in place of the model can be very large.
            document = json.loads(start + file.read()) if b"{" in start[:64] else None
    except OSError as error:
        raise SurelineError(f"Cannot read {path}: {error.strerror}. Check the name and the folder.") from None
    except (ValueError, RecursionError) as error:
        raise SurelineError(f"The model file {path} is damaged: it is not whole JSON ({error}). {remedy}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise SurelineError(f"{path} is not a sureline model file. Make one with fit --save, or model.save().")
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise SurelineError(
            f"{path} is from a newer sureline: its format version is {version}, and this one reads up to "
            f"{FORMAT_VERSION}. Upgrade sureline."
        )
    if version != FORMAT_VERSION or document.get("checksum") != _checksum(document.get("model")):
        raise SurelineError(f"The model file {path} is damaged or was edited: its checksum does not match. {remedy}")
    try:
        return msgspec.convert(document["model"], Model, dec_hook=_array)
    except (msgspec.ValidationError, SurelineError) as error:
        raise SurelineError(f"The model file {path} is damaged: {error}. {remedy}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim == 2:  # an upper triangle, from its diagonal on
        return [row[k:].tolist() for k, row in enumerate(value)]
    return value.tolist()


def _array(kind: Any, value: list[Any]) -> Any:
    if value and isinstance(value[0], list):
        triangle = np.zeros((len(value), len(value)))
        for k, row in enumerate(value):
            triangle[k, k:] = row
        return triangle
    return np.array(value, dtype=kind.__args__[1].__args__[0])


def _checksum(content: Any) -> str:
    """Of the values, so that changing the file's spacing, line ends or key order does no harm."""
    canonical = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()


def _layout(value: Any, indent: str = "") -> str:
    """Indented JSON, with each innermost list or object on one line."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if not any(isinstance(item, dict | list) and item for item in items):
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    inner = indent + "  "
    if isinstance(value, dict):
        lines = [f"{inner}{_layout(key)}: {_layout(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
