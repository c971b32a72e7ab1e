"""Whether a fit ignores a column of subjects that were measured more than once."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import special

from sureline.arrays import Indices
from sureline.assess.scores import Observations
from sureline.design.block import Block
from sureline.errors import SurelineError
from sureline.fitting.rules import check_together
from sureline.formula.tree import Bar, column
from sureline.inference.clusters import Clusters
from sureline.model import Model, PathModel, Prediction
from sureline.notes.groups import RelatedRows
from sureline.table.batch import Category
from sureline.table.table import Table
from sureline.table.unwanted import names_subjects

MOST_ROWS, MOST_TRIED = 100_000, 2  # each column that is tried costs one more reading
FEWEST_LEVELS, LEAST_CORRELATION, CLEAR = 5, 0.1, 0.001


def suspects(model: Model, table: Table) -> list[str]:
    """The unused columns whose names suggest subjects, if the fit's errors take its rows as independent."""
    allows = model.formula.random or model.formula.absorbed or model.spec.clusters
    is_untested = isinstance(model, PathModel)
    if allows or is_untested or model.family.several_scores or model.findings.reading.n_rows > MOST_ROWS:
        return []
    return list(filter(names_subjects, table.origin.unread))[:MOST_TRIED]


def with_related_rows(table: Table, name: str, model: Model) -> Model:
    """`table` has that column for its clusters. Only the first such column is spoken of."""
    findings = model.findings
    if findings.inference and not any(isinstance(note, RelatedRows) for note in findings.notes):
        with suppress(SurelineError):
            if note := _related_rows(model, table, name):
                return model.with_findings(notes=(note, *findings.notes))
    return model


def _related_rows(model: Model, table: Table, name: str) -> RelatedRows | None:
    """By one-way analysis of variance of the residuals, which gives their intraclass correlation (Fisher 1925)."""
    block = Observations.of(replace(model, roles={**model.roles, "cluster": column(name)}), table).sample
    labels = block.batch.roles["cluster"]
    if not isinstance(labels, Category) and (labels % 1).any():  # a measurement, such as a child's height
        return None
    codes = Clusters.of(labels, table.origin.labels).codes
    residuals = block.y - model.family.mean(Prediction(model, block).scores)
    sizes = np.bincount(codes)
    n, k, means = len(codes), len(sizes), np.bincount(codes, residuals) / sizes
    if k < FEWEST_LEVELS or n < 1.5 * k or not residuals.any():
        return None
    between = sizes @ (means - residuals.mean()) ** 2 / (k - 1)
    ratio = between / max(np.sum((residuals - means[codes]) ** 2) / (n - k), 1e-12 * between, 1e-300)
    correlation = float((ratio - 1) / (ratio - 1 + (n - sizes @ sizes / n) / (k - 1)))
    if not (correlation >= LEAST_CORRELATION and special.fdtrc(k - 1, n - k, ratio) < CLEAR):
        return None
    return RelatedRows(name, k, correlation, _formula(model, name, block, codes))


def _formula(model: Model, name: str, block: Block, codes: Indices) -> str | None:
    """With slopes too if just one number changes within the levels, as time does, and they have rows enough."""
    numbers = [each for each, *others in model.formula.terms if not others and each.op not in ("s", "C")]
    numbers = [each for each in numbers if block.design.numbers.keys() >= {*each.columns}]
    first = np.unique(codes, return_index=True)[1]
    if (block.y == block.y[first][codes]).all():  # random effects would fit it exactly
        return None
    slopes = tuple((each,) for each in numbers if ((x := block.values(each)) != x[first][codes]).any())
    has_slope = len(slopes) == 1 and len(codes) >= 3 * len(first) and not model.family.kind.takes_labels
    formula = str(replace(model.formula, random=(Bar(slopes * has_slope, (name,)),)))
    try:
        check_together(replace(model.spec, formula=formula, features=(), degree=1), model.family, model.weight_kind)
    except SurelineError:
        return None
    return None if model.is_equation else formula
