"""The model file: readable JSON, with a format version and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import msgspec

from sureline.errors import SurelineError
from sureline.language import _
from sureline.model import MixedModel, Model, PathModel, PerceptronModel
from sureline.output import PathLike, atomic_output, readable
from sureline.storage.codec import codec
from sureline.storage.migrations import MIGRATIONS

FORMAT, FORMAT_VERSION = "sureline model", 4
_MODELS = Model | MixedModel | PathModel | PerceptronModel


class _Envelope(msgspec.Struct):
    """The model stays unparsed until the file is known to be one."""

    format: str | None = None
    format_version: int | float | str | None = None
    checksum: str | None = None
    model: msgspec.Raw = msgspec.Raw(b"null")


def save(model: Model, path: PathLike) -> None:
    values = msgspec.json.decode(
        msgspec.json.encode(codec(_MODELS).write(model), enc_hook=lambda scalar: scalar.item())
    )
    codec(_MODELS).read(values)  # which proves that the file will open
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, "checksum": _checksum(values), "model": values}
    with atomic_output(path) as draft:
        draft.write_text(_layout(document) + "\n", encoding="utf-8")


def load(path: PathLike) -> Model:
    envelope = _open(path)
    version, text = envelope.format_version, bytes(envelope.model)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise SurelineError(
            _(
                "{file} is from a newer sureline: its format version is {version}, and this one reads up to {known}. "
                "Upgrade sureline.",
                file=path,
                version=version,
                known=FORMAT_VERSION,
            )
        )
    try:
        values = msgspec.json.decode(text)
        if envelope.checksum != (_first_checksum(text) if version == 1 else _checksum(values)):
            raise ValueError(_("its checksum does not match, so it may have been edited"))
        for earlier in range(msgspec.convert(version, int), FORMAT_VERSION):
            values = MIGRATIONS[earlier](values)
        model: Model = codec(_MODELS).read(values)
        if len(model.coef) < model.layout.size or len(model.user_coef) != len(model.coef):
            raise ValueError(_("its coefficients do not match its terms"))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise _damaged(path, error) from None
    return model


def _damaged(path: PathLike, cause: object) -> SurelineError:
    return SurelineError(
        _(
            "The model file {file} is damaged: {cause}. Restore it from a copy, or fit and save the model again.",
            file=path,
            cause=cause,
        )
    )


def _open(path: PathLike) -> _Envelope:
    with readable(path), Path(path).open("rb") as file:
        start = file.read(4096)
        # A table given in place of the model can be very large.
        content = start + file.read() if b"{" in start[:64] else b"{}"
    try:
        envelope = msgspec.json.decode(content.decode(json.detect_encoding(content)), type=_Envelope)
    except msgspec.ValidationError:
        envelope = _Envelope()
    except (ValueError, RecursionError) as error:
        raise _damaged(path, _("it is not whole JSON ({reason})", reason=str(error))) from None
    if envelope.format != FORMAT:
        raise SurelineError(
            _("{file} is not a sureline model file. Make one with fit --save, or model.save().", file=path)
        )
    return envelope


def _checksum(values: Any) -> str:
    """Of the values, so that changing the file's spacing, line ends or key order does no harm."""
    return hashlib.sha256(msgspec.msgpack.encode(values, order="sorted")).hexdigest()


def _first_checksum(text: bytes) -> str:
    """As version 1 had it."""
    return hashlib.sha256(json.dumps(json.loads(text, parse_int=float), sort_keys=True).encode()).hexdigest()


def _layout(value: Any, indent: str = "") -> str:
    """Indented JSON, with each innermost list or object on one line."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if {dict, list}.isdisjoint(map(type, items)) or not any(isinstance(item, dict | list) and item for item in items):
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    inner = indent + "  "
    if isinstance(value, dict):
        lines = [f"{inner}{_layout(key)}: {_layout(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
