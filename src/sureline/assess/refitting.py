"""A model fitted again, for a check."""

from dataclasses import replace

from sureline.fitting.fit import fit
from sureline.fitting.resolve import Resolved
from sureline.model import Model
from sureline.table.batch import Batch
from sureline.table.table import Table


def refitted(model: Model, table: Table) -> Model:
    """With the same family and terms, and the plainest errors: their covariance is the inverse of the information."""
    curved = {name for term in model.design.curved for name in term.columns}
    is_curve = model.spec.learner == "curve" and curved
    spec = replace(
        model.spec,
        family=model.family.model,
        inference="wald",
        errors="model",
        cluster=None,
        linear=tuple(name for name in model.design.numbers if name not in curved) if is_curve else (),
        # Sampling weights give the estimate that precisions do, but would insist on robust errors.
        weight_kind="precision" if model.weight_kind == "sampling" else model.weight_kind or "auto",
    )
    if "cluster" in table.roles:
        table = replace(table, roles={role: each for role, each in table.roles.items() if role != "cluster"})
        whole = table.whole
        table = (
            replace(table, rows=table.rows.map(_unclustered)) if whole is None else table.holding(_unclustered(whole))
        )
    return fit(table, spec, Resolved(model.formula, {role: model.roles[role] for role in table.roles}))


def _unclustered(batch: Batch) -> Batch:
    return replace(batch, roles={role: values for role, values in batch.roles.items() if role != "cluster"})
