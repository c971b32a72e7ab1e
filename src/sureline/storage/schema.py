"""Format version 2. Only what is declared here reaches a file.

Each struct mirrors the class of the same name, attribute for attribute. To rename an attribute, keep its key with
`field(name=...)`. A default here is what a file without that key means, so it never changes. Named tuples are written
by position, and notes by their own fields.
"""

import pkgutil
from functools import reduce
from importlib import import_module
from operator import or_
from typing import TYPE_CHECKING, Literal

import msgspec

from sureline import notes
from sureline.arrays import Indices, Matrix, Vector
from sureline.design.terms import Coded, Scaled
from sureline.families import Family
from sureline.formatting import Kind
from sureline.formula.tree import Node
from sureline.table.batch import Label, Role


def _kinds_of(note: type[notes.Note]) -> list[type[notes.Note]]:
    return [note, *(kind for each in note.__subclasses__() for kind in _kinds_of(each))]


for _module in pkgutil.iter_modules(notes.__path__):
    import_module(f"{notes.__name__}.{_module.name}")
AnyNote = notes.Note
if not TYPE_CHECKING:
    AnyNote = reduce(or_, _kinds_of(notes.Note))


class Part(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Spec(Part):
    family: str | None = None
    learner: Literal["regression", "curve", "perceptron"] = "regression"
    missing: str = "raise"
    formula: str | None = None
    features: tuple[str, ...] = ()
    fit_intercept: bool = True
    degree: int = 1
    reference: dict[str, str] = {}
    positive: str | None = None
    order: tuple[str, ...] = ()
    trials: str | None = None
    weights: str | None = None
    weight_kind: str = "auto"
    alpha: float | Literal["auto"] = 0.0
    l1_ratio: float = 0.0
    firth: bool | Literal["auto"] = "auto"
    errors: str = "auto"
    cluster: str | None = None
    inference: str = "auto"
    centers: int | tuple[float, ...] | None = None
    width: float | tuple[float, ...] | None = None
    linear: tuple[str | int, ...] = ()
    max_epochs: int = 1000
    max_margin: bool = True


class Formula(Part):
    target: Node
    terms: tuple[tuple[Node, ...], ...]
    intercept: bool = True
    offsets: tuple[Node, ...] = ()
    absorbed: str | None = None


class Outcome(Part):
    family: Family
    name: str
    kind: Kind = "number"
    scale: float = 1.0
    weight_scale: float = 1.0
    shape: float = 0.0
    classes: tuple[Label, ...] | None = None
    against_rest: bool = False
    loose_labels: bool = False


class Column(Part):
    name: str
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    ordered: bool = False
    unit: str = ""


class Basis(Part, tag=True):
    centers: Vector
    widths: Vector
    span: tuple[float, float] | None = None


class Squeeze(Part):
    origin: float = 0.0
    scale: float | None = None


class Surface(Part, tag=True):
    places: Matrix
    widths: Vector
    squeezes: tuple[Squeeze, Squeeze] = (Squeeze(), Squeeze())


class Term(Part):
    numbers: tuple[Scaled, ...] = ()
    categories: tuple[Coded, ...] = ()
    basis: Basis | Surface | None = None
    order: tuple[int, ...] = ()
    curve: str | None = None
    empty: tuple[int, ...] = ()
    eliminated: bool = False
    absorbed: bool = False


class Design(Part):
    columns: tuple[Column, ...]
    terms: tuple[Term, ...]
    intercept: bool = True
    offsets: tuple[Node, ...] = ()
    loose_labels: bool = False
    n_unlisted: int = 0


class Extent(Part):
    low: float
    high: float
    middle: float
    is_binary: bool = False


class SplitRoot(Part):
    """`own` is in compressed rows, and `loadings` is transposed, which keeps the lists few."""

    values: Vector
    columns: Indices
    starts: Indices
    width: int
    loadings: Matrix
    shared: Matrix


class Uncertainty(Part):
    slots: Indices
    n_slots: int
    root: Matrix | None = None
    df: float | None = None
    split: SplitRoot | None = None  # in place of the root


class Reading(Part):
    n_rows: int
    weight: float
    n_dropped: int = 0
    n_weightless: int = 0
    missing: dict[str, int] = {}
    description: tuple[AnyNote, ...] = ()


class Coefficient(Part):
    name: str
    coef: float
    std_err: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    label: Label | None = None


class Crossing(Part):
    x: float
    lower: float | None = None
    upper: float | None = None


class CurveSummary(Part):
    name: str
    edf: float
    n_bases: int


class TermTest(Part):
    name: str
    df: float
    statistic: float | None = None
    p_value: float | None = None
    kind: str = "Wald"


class Fingerprint(Part):
    mean: float
    root_mean_square: float
    places: int = 0
    levels: dict[str, int] = {}
    products: dict[str, float] = {}


class Verdict(Part):
    separable: bool
    margin: float | None
    n_errors: float
    n_epochs: int
    found_by: str
    witness: tuple[int, ...] = ()
    witness_rows: tuple[str, ...] = ()


class PenaltyPath(Part):
    alphas: tuple[float, ...]
    chosen: int
    n_kept: tuple[int, ...]
    n_terms: int
    traces: dict[str, tuple[float, ...]]
    n_folds: int = 0
    measure: str | None = None
    scores: tuple[float | None, ...] = ()
    std_errs: tuple[float | None, ...] = ()
    baseline: float | None = None


class Findings(Part):
    method: str
    reading: Reading
    terms: tuple[Coefficient, ...]
    inference: str | None = None
    errors: str | None = None
    n_clusters: int | None = None
    dropped_terms: tuple[str, ...] = ()
    separation: str | None = None
    edf: float | None = None
    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None
    dispersion: float | None = None
    residual_sd: float | None = None
    r_squared: float | None = None
    boundary: tuple[Crossing, ...] | None = None
    curves: tuple[CurveSummary, ...] = ()
    cuts: tuple[Coefficient, ...] = ()
    tests: tuple[TermTest, ...] = ()
    term_roots: Matrix | None = None
    loss: float | None = None
    fingerprint: Fingerprint | None = None
    path: PenaltyPath | None = None
    verdict: Verdict | None = None
    notes: tuple[AnyNote, ...] = ()


class Curvature(Part):
    upper: Matrix
    of_levels: Matrix | None = None
    triangle: Matrix | None = None


class Memory(Part):
    hessian: Curvature
    loss: float
    pearson: float = 0.0
    constant: float = 0.0
    has_dispersion: bool = True
    information: Curvature | None = None
    gradient: Vector | None = None
    plain: Curvature | None = None
    error: float = 0.0
    by_shape: Vector | None = None


class Model(Part):
    spec: Spec
    formula: Formula
    findings: Findings
    roles: dict[Role, Node]
    weight_kind: str | None
    inputs: tuple[str, ...]
    named: bool
    outcome: Outcome
    design: Design
    extents: dict[str, Extent]
    steps: dict[str, float | None]
    user_coef: Vector
    coef: Vector
    uncertainty: Uncertainty | None
    memory: Memory | None = None
    units: dict[str, str] = {}
