"""A model fitted again, for a check."""

from dataclasses import replace
from typing import Any

from sureline.fitting.fit import fit
from sureline.fitting.resolve import Resolved
from sureline.model import Model
from sureline.table.batch import Batch
from sureline.table.table import Table


def refitted(model: Model, table: Table, **changes: Any) -> Model:
    """With the same family and terms, but for these `changes` to its spec."""
    curved = {name for term in model.design.curved for name in term.columns}
    is_curve = model.spec.learner == "curve" and curved
    settled: dict[str, Any] = {
        "family": model.family.model,
        "linear": tuple(name for name in model.design.numbers if name not in curved) if is_curve else (),
        "weight_kind": model.weight_kind or "auto",
    }
    roles = {role: model.roles[role] for role in table.roles}
    return fit(table, replace(model.spec, **settled | changes), Resolved(model.formula, roles))


def with_plain_errors(model: Model, table: Table, **changes: Any) -> Model:
    """Refit with Wald's model-based errors, the cheapest, whose covariance is the inverse of the information."""
    if "cluster" in table.roles:
        whole, roles = table.whole, dict(table.roles)
        del roles["cluster"]
        table = replace(table, roles=roles, rows=table.rows.map(_unclustered))
        table = table if whole is None else table.holding(_unclustered(whole))
    if model.weight_kind == "sampling":  # precisions give the same estimate, and do not insist on robust errors
        changes["weight_kind"] = "precision"
    return refitted(model, table, inference="wald", errors="model", cluster=None, **changes)


def _unclustered(batch: Batch) -> Batch:
    return replace(batch, roles={role: values for role, values in batch.roles.items() if role != "cluster"})
