"""What a lesson is made from: the user's rows as plain arrays, and the fit that descent should reach."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.design.gaussians import WIDTH_PER_SPACING, spread_basis
from sureline.errors import SurelineError
from sureline.fitting.fit import fit
from sureline.fitting.prepare import prepare
from sureline.language import _, sentences
from sureline.model.findings import Reading
from sureline.names import listed
from sureline.present.equation import digits_needed
from sureline.present.reading import describe_reading
from sureline.sources.memory import memory_table
from sureline.spec import Spec
from sureline.table.sampling import gather, scattered
from sureline.table.table import Column, Table
from sureline.teaching.functions import gaussian

MOST_ROWS, N_BASES = 5000, 8


@dataclass(frozen=True)
class Material:
    learner: Literal["straight", "curve", "perceptron"]
    features: tuple[Column, ...]
    target: Column
    classes: tuple[str, ...]  # none for a number
    x: Matrix  # rows x features
    y: Vector  # 0 and 1 for classes
    weight: Vector
    n_rows: int  # in the whole table
    reading: list[str]
    bumps: tuple[Vector, Vector] | None  # a curve's centres and widths
    best: Vector  # in the user's units: the intercept and slopes, or the weights of the bumps
    separated: bool
    digits: int  # with which `fit` prints its equation


def material_from(table: Table, spec: Spec) -> Material:
    problem = prepare(table, replace(spec, alpha=0.0))
    design, outcome = problem.design, problem.outcome
    if problem.family.name not in ("linear", "logistic"):
        raise SurelineError(
            _(
                "A replay learns a number by least squares, or two classes, and {column!r} would be neither. Choose "
                "--model linear, or one class against the rest with --positive.",
                column=outcome.name,
            )
        )
    family = problem.family.name if spec.learner == "regression" else spec.learner
    _check_features(family, design.columns)
    some = partial(scattered, most=MOST_ROWS)
    block = Block(design, outcome, some(gather(problem.data.table.rows, some)))
    x, y, bumps = block.batch.number_matrix().T, block.y * np.float64(outcome.scale), None
    _check_spread(x)
    if family == "curve":
        bumps = _bumps(x)
        rows = memory_table(gaussian(x, *bumps), y, block.weight)
        model = fit(rows, Spec(problem.family.name, fit_intercept=False, inference="wald"))
    else:
        quick = replace(problem.spec, inference="auto" if family == "perceptron" else "wald")
        model = fit(problem.data.table.holding(block.batch), quick)
    verdict = model.findings.verdict
    return Material(
        "curve" if family == "curve" else "perceptron" if verdict else "straight",
        tuple(design.columns),
        Column(outcome.name, outcome.kind),
        tuple(outcome.class_texts),
        x,
        y,
        block.weight,
        problem.data.n_rows,
        describe_reading(Reading.of(problem.data), outcome, problem.weight_kind),
        bumps,
        model.user_coef[bumps is not None :],
        verdict.separable if verdict else model.findings.method == "firth",
        digits_needed(model),
    )


def _check_features(family: str, features: tuple[Column, ...]) -> None:
    allowed, need = {
        "logistic": ((1, 2), _("A replay of a logistic regression needs 1 or 2 numeric features.")),
        "perceptron": ((2,), _("A replay of the perceptron needs 2 numeric features.")),
    }.get(family, ((1,), _("A replay of a line or a curve needs 1 numeric feature.")))
    if any(each.kind == "category" for each in features) or len(features) not in allowed:
        names = listed(repr(each.name) for each in features)
        raise SurelineError(sentences(need, _("It was given {names}. Choose with -x.", names=names)))


def _check_spread(x: Matrix) -> None:
    if not np.ptp(x, axis=0).all() or np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(x.T)))[0] < 1e-12:
        raise SurelineError(
            _("A feature is constant, or follows from the other, so there is nothing to watch. Change -x.")
        )


def _bumps(x: Matrix) -> tuple[Vector, Vector]:
    """Narrower than an exact solver would want: descent crawls where they overlap."""
    distinct = np.unique(x)
    basis = spread_basis(distinct, min(N_BASES, len(distinct)))
    return basis.centers, 0.65 * basis.widths / WIDTH_PER_SPACING
