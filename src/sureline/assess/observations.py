"""Labelled rows seen through a fitted model: to score it on, or to draw it over."""

import operator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.assess.scores import score_sums, with_baseline
from sureline.design.block import Block, joined
from sureline.errors import SurelineError
from sureline.fitting.frame import framed, survey_exposed, to_read, with_units_read
from sureline.fitting.prepare import check_targets
from sureline.language import _, sentences
from sureline.model import Model, Prediction
from sureline.names import listed
from sureline.table.batch import CLUSTER_ROLES, Batch, Category
from sureline.table.labels import label_text
from sureline.table.rows import Rows, add_each, single_threaded_blas
from sureline.table.sampling import by_chance, gather
from sureline.table.survey import Dataset
from sureline.table.table import Column, Table

ROWS_PER_CLASS = 1000  # in a sample, if the table has so many


def columns_to_score(model: Model) -> tuple[tuple[Column, ...], tuple[Column, ...]]:
    """Those that labelled rows must have, and those of the other roles, which are used if they are there."""
    outcome = model.outcome
    is_labelled = any(isinstance(label, bool) for label in outcome.classes or ())
    own = model.role_columns("target", "category" if is_labelled else outcome.kind)
    role = model.family.kind.trials_role
    trials = model.role_columns(role) if role else []
    needed = to_read([*model.design.columns, *own, *trials])
    others = to_read(each for role in model.roles if role not in CLUSTER_ROLES for each in model.role_columns(role))
    return needed, tuple(each for each in others if each.name not in {column.name for column in needed})


def labelled_rows(model: Model, table: Table, drop_missing: bool = True) -> Dataset:
    """`table` has the user's own columns. A role that it does not fill is taken from them, if they allow."""
    names = {column.name for column in table.features}
    roles = {role: node for role, node in model.roles.items() if role in table.roles or names >= {*node.columns}}
    if "weight" in table.roles:  # given as they stand
        roles.pop("weight", None)
    takes_labels = model.family.kind.takes_labels
    table = with_units_read(table, [Column(name, unit=unit) for name, unit in model.units.items()])
    table = framed(table, model.design.columns, roles)
    data = survey_exposed(
        table,
        model.formula.offsets if model.family.kind.is_count else (),
        drop_missing=drop_missing,
        count_classes=takes_labels,
        keep_columns=True,
        absorbed=(*model.formula.absorbed, *model.formula.groups),
    )
    if takes_labels:
        _check_classes(model, data)
    elif isinstance(data.sample.target, Category):
        raise SurelineError(
            _("The model predicts a number, but {column!r} holds labels. Convert it.", column=model.outcome.name)
        )
    return data


@dataclass(frozen=True)
class Observations:
    model: Model
    data: Dataset
    rows: Rows[Block]  # complete, and with levels that the model knows

    @classmethod
    def of(cls, model: Model, table: Table) -> "Observations":
        data = labelled_rows(model, table)
        return cls(model, data, data.table.rows.map(partial(_known_rows, model)))

    @cached_property
    def sample(self) -> Block:
        """All the rows of a small table. Of a large one, a rare class has more than its share."""
        if self.data.is_small:
            return _known_rows(self.model, self.data.sample)
        chances = self._chances
        return _known_rows(self.model, gather(self.rows, lambda b: by_chance(b.batch, _row_chances(b, chances))))

    @cached_property
    def _chances(self) -> Vector:
        """For each class, the chance that a row of it is sampled."""
        share = len(self.data.sample) / self.data.n_rows
        if self.model.family.is_quadratic:
            return np.array([share])
        counts = self.rows.reduce(lambda block: np.count_nonzero(class_shares(block), axis=0), operator.add)
        return np.asarray(np.clip(ROWS_PER_CLASS / np.maximum(counts, 1), share, 1))

    def multiples(self, block: Block) -> Vector:
        """How many of the table's rows each of these rows of the sample stands for."""
        return np.ones(len(block)) if self.data.is_small else 1 / _row_chances(block, self._chances)

    def at(self, positions: tuple[int, ...]) -> Block:
        there = self.rows.map(lambda block: block.take(np.isin(block.batch.position_array(), positions)))
        return there.reduce(lambda block: block, joined)

    def scores(self, threshold: float = 0.5) -> dict[str, Any]:
        model = self.model
        if model.family.kind.requirement:
            check_targets(self.rows, self.data.table.origin.locate)
        with single_threaded_blas():
            n_rows, sums = self.rows.reduce(
                lambda block: [len(block), score_sums(model, block, Prediction(model, block).scores, threshold)],
                add_each,
            )
            if n_rows == 0:
                raise SurelineError(_("Every row has a level that the model has not seen. Check the labels."))
            found = with_baseline(model, self.rows, sums)
        return {"n_rows": n_rows, "n_dropped": self.data.n_dropped, "n_unseen": self.data.n_rows - n_rows} | found


def _known_rows(model: Model, batch: Batch) -> Block:
    return model.block(batch).known_rows()


def _check_classes(model: Model, data: Dataset) -> None:
    outcome, counts = model.outcome, data.classes.counts
    strangers = [repr(label_text(label)) for label in counts or () if not outcome.knows(label)]
    if strangers:
        fault = _("{column!r} has {labels}.", column=outcome.name, labels=listed(strangers))
    elif counts is None and not outcome.against_rest:
        fault = _("{column!r} has many values.", column=outcome.name)
    else:
        return
    known = listed(map(repr, outcome.class_texts))
    raise SurelineError(sentences(fault, _("The model's classes are {labels}. Correct the other rows.", labels=known)))


def class_shares(block: Block) -> Matrix:
    """Rows x classes. Failures and successes are two, as are counts of zero and the rest. Other numbers are one."""
    return block.family.kind.shares(block.y, len(block.outcome.classes or ()))


def observed_shares(model: Model, block: Block) -> Matrix:
    """Rows x classes where there are several scores; otherwise one column, the target in its own units."""
    return class_shares(block) if model.family.several_scores else model.observed(block)[:, None]


def _row_chances(block: Block, chances: Vector) -> Vector:
    return np.asarray(((class_shares(block) > 0) * chances).max(axis=1))
