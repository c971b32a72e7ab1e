"""Between a model and the file's schema."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from sureline.design.design import Design
from sureline.design.gaussians import Basis, Surface
from sureline.design.split_root import SplitRoot, sparse_matrix
from sureline.design.squeeze import Squeeze
from sureline.design.terms import Term
from sureline.families import FAMILIES, Family, Outcome
from sureline.formula.tree import Formula
from sureline.inference.boundary import Crossing
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Coefficient, Uncertainty
from sureline.model.findings import CurveSummary, Findings, Reading, Verdict
from sureline.model.fingerprint import Fingerprint
from sureline.model.memory import Curvature, Memory
from sureline.model.model import Extent, Model
from sureline.model.path import PenaltyPath
from sureline.spec import Spec
from sureline.storage import schema
from sureline.table.table import Column

SAVED: list[type] = [
    Basis,
    Coefficient,
    Column,
    Curvature,
    Memory,
    Crossing,
    CurveSummary,
    Design,
    Extent,
    Findings,
    Fingerprint,
    Formula,
    Model,
    Outcome,
    PenaltyPath,
    Reading,
    Spec,
    Squeeze,
    Surface,
    Term,
    TermTest,
    Uncertainty,
    Verdict,
]
_TO_FILE = {kind: getattr(schema, kind.__name__) for kind in SAVED}
_FROM_FILE = {struct: kind for kind, struct in _TO_FILE.items()}


def to_file(model: Model) -> Any:
    return _mirrored(model, _TO_FILE)


def from_file(content: Any) -> Any:
    return _mirrored(content, _FROM_FILE)


def _mirrored(value: Any, twins: Mapping[type, type]) -> Any:
    kind = type(value)
    if kind is Uncertainty and isinstance(value.root, SplitRoot):
        return schema.Uncertainty(value.slots, value.n_slots, None, value.df, _split_to_file(value.root))
    if kind is schema.Uncertainty and value.root is None:
        return Uncertainty(value.slots, _split_from_file(value.split), value.n_slots, value.df)
    if kind is Curvature:
        return schema.Curvature(np.triu(value.upper), value.of_levels, value.triangle)
    if kind in twins:
        # By the model's own fields, so that one which the schema lacks is an error and is never lost.
        names = [each.name for each in fields(_FROM_FILE.get(kind, kind))]
        return twins[kind](**{name: _mirrored(getattr(value, name), twins) for name in names})
    if kind is dict:
        return {key: _mirrored(each, twins) for key, each in value.items()}
    return tuple(_mirrored(each, twins) for each in value) if kind is tuple else value


def _split_to_file(root: SplitRoot) -> schema.SplitRoot:
    own = root.own
    return schema.SplitRoot(own.data, own.indices, own.indptr, root.shape[1], root.loadings.T, root.shared)


def _split_from_file(saved: schema.SplitRoot | None) -> SplitRoot:
    if saved is None:
        raise ValueError("its covariance is missing")
    n_rows = len(saved.starts) - 1
    rows = np.repeat(np.arange(n_rows), np.diff(saved.starts))
    own = sparse_matrix(saved.values, rows, saved.columns, (n_rows, saved.width))
    loadings = np.ascontiguousarray(saved.loadings.reshape(-1, n_rows).T)
    return SplitRoot(own, loadings, saved.shared if len(saved.shared) else np.empty((0, 0)))


def encode_value(value: Any) -> Any:
    """A matrix's rows are written without their leading zeros, which halves a triangle and loses nothing."""
    if isinstance(value, Family):
        return value.name
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return [(np.trim_zeros(row, "f") if k else row).tolist() for k, row in enumerate(value)]
    return value.tolist()


def decode_value(kind: Any, value: Any) -> Any:
    if kind is Family:
        if value not in FAMILIES:
            raise ValueError(f"it has an unknown family, {value!r}")
        return FAMILIES[value]
    if value and isinstance(value[0], list):
        matrix = np.zeros((len(value), len(value[0])))
        for row, given in zip(matrix, value, strict=True):
            row[len(row) - len(given) :] = given
        return matrix
    return np.array(value, dtype=kind.__args__[1].__args__[0])
