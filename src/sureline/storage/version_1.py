"""Format version 1, and its migration. Its slots were in the order that a design still has."""

import hashlib
import json
from typing import Any

import msgspec

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.design import Design
from sureline.design.terms import Coded, Scaled, Term
from sureline.families import FAMILIES, Outcome
from sureline.formatting import Kind
from sureline.formula.tree import Formula, Node, call, column, number
from sureline.inference.uncertainty import Uncertainty
from sureline.model.model import Extent, Model
from sureline.notes import Recorded
from sureline.spec import Spec
from sureline.storage import schema
from sureline.storage.convert import decode_value, from_file
from sureline.table.batch import Label, Role
from sureline.table.table import Column


class _Feature(schema.Part):
    name: str
    kind: Kind
    center: float
    scale: float
    degree: int
    levels: tuple[str, ...]
    basis: schema.Basis | None


class _Design(schema.Part):
    features: tuple[_Feature, ...]
    intercept: bool
    loose_labels: bool


class _Outcome(schema.Part):
    name: str
    kind: Kind
    scale: float
    classes: tuple[Label, Label] | None
    against_rest: bool
    loose_labels: bool


class _Uncertainty(schema.Part):
    slots: Indices
    root: Matrix
    n_slots: int
    freedom: float | None


class File(schema.Part):
    settings: dict[str, Any]
    findings: dict[str, Any]
    inputs: tuple[str, ...]
    named: bool
    weights: str | None
    outcome: _Outcome
    design: _Design
    extents: tuple[dict[str, float], ...]
    user_coef: Vector
    coef: Vector
    uncertainty: _Uncertainty | None


def checksum(content: bytes) -> str:
    return hashlib.sha256(json.dumps(json.loads(content, parse_int=float), sort_keys=True).encode()).hexdigest()


def migrated(old: File) -> Model:
    family = FAMILIES["linear" if old.outcome.classes is None else "logistic"]
    features, kept = old.design.features, old.uncertainty
    design, products = _design(old.design)
    numbers = [each for each in features if each.kind != "category"]
    extents = {f.name: e for f, e in zip(numbers, old.extents, strict=True)}
    steps: dict[str, float | None] = {
        Scaled(column(f.name)).name: extents[f.name]["step"] for f in numbers if f.degree == 1 and f.basis is None
    }
    steps |= {design.names[k]: None for t in design.coded if t.categories[0].contrasts for k in design.slots[t][1:]}
    roles: dict[Role, Node] = {"target": column(old.outcome.name)}
    return Model(
        _spec(old.settings, family.name),
        Formula(roles["target"], products, design.intercept),
        roles | {"weight": column(old.weights)} if old.weights else roles,
        "count" if old.weights else None,
        old.inputs,
        old.named,
        Outcome(family, **msgspec.structs.asdict(old.outcome)),
        design,
        {f.name: Extent(extents[f.name]["low"], extents[f.name]["high"], f.center) for f in numbers},
        steps,
        old.user_coef,
        old.coef / old.outcome.scale,
        None if kept is None else Uncertainty(kept.slots, kept.root, kept.n_slots, kept.freedom),
        _findings(old.findings, design.intercept),
    )


def _design(old: _Design) -> tuple[Design, tuple[tuple[Node, ...], ...]]:
    terms: list[Term] = []
    factors: list[Node] = []
    for each in old.features:
        own, curve = column(each.name), None if each.basis is None else each.name
        if each.kind == "category":
            contrasts = old.intercept or any(term.categories for term in terms)
            terms.append(Term(categories=(Coded(each.name, each.levels, contrasts),)))
        powers = range(1, each.degree + 1)
        terms += [Term((Scaled(own, k, each.center, each.scale),), curve=curve) for k in powers]
        if each.basis is not None:
            terms.append(Term((Scaled(own, 1, each.center, each.scale),), basis=from_file(each.basis), curve=curve))
        factors += [own, *(call("^", own, number(k)) for k in powers[1:])]
    columns = tuple(Column(each.name, each.kind) for each in old.features)
    return Design(columns, tuple(terms), old.intercept, (), old.loose_labels), tuple((each,) for each in factors)


def _spec(settings: dict[str, Any], family: str) -> Spec:
    learner = settings["family"] if settings["family"] in ("curve", "perceptron") else "regression"
    fields = {name: value for name, value in settings.items() if name != "classify"}
    spec: Spec = from_file(msgspec.convert(fields | {"family": family, "learner": learner}, schema.Spec))
    return spec


def _findings(old: dict[str, Any], has_intercept: bool) -> Any:
    def recorded(sentences: list[str], warned: bool = False) -> list[Any]:
        return [msgspec.to_builtins(Recorded(text, warned)) for text in sentences]

    fields = {name: value for name, value in old.items() if name not in ("departures", "remarks")}
    fields["notes"] = recorded(old["departures"], warned=True) + recorded(old["remarks"])
    fields["reading"] = old["reading"] | {"description": recorded(old["reading"]["description"])}
    # A column named intercept had the same name as the constant, which comes first.
    renamed, first = {"intercept": Scaled(column("intercept")).name}, int(has_intercept)
    others = [term | {"name": renamed.get(term["name"], term["name"])} for term in old["terms"][first:]]
    fields["terms"] = old["terms"][:first] + others
    fields["dropped_terms"] = [renamed.get(name, name) for name in old["dropped_terms"]]
    fields["errors"] = None if old["verdict"] else "model"
    return from_file(msgspec.convert(fields, schema.Findings, dec_hook=decode_value))
