"""What a spec means for one table: a formula and roles, in that table's own column names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sureline.formula.tree import Formula, Node, call, column, number
from sureline.names import find_column
from sureline.spec import Spec
from sureline.table.batch import Role
from sureline.table.table import Column, Table


@dataclass(frozen=True)
class Resolved:
    formula: Formula
    roles: dict[Role, Node]
    named: Collection[str] = ()  # the columns that a formula names, which are never left out


def resolve(spec: Spec, table: Table, without: Collection[str] = ()) -> Resolved:
    """`-x`, `--degree` and an estimator's X are other ways to say a formula."""
    names = [each.name for each in table.features]
    roles = {role: column(each.name) for role, each in table.roles.items()}
    roles |= {role: _expression(text, names) for role, text in spec.roles.items() if role not in roles}
    taken = {*without, *(node.name for role, node in roles.items() if role not in table.roles)}
    chosen = dict.fromkeys(find_column(name, names) for name in spec.features) or [n for n in names if n not in taken]
    numbers = {each.name for each in table.numbers} if spec.degree > 1 else ()
    terms = tuple(
        (call("^", column(name), number(k)) if k > 1 else column(name),)
        for name in chosen
        if name not in without
        for k in range(1, 1 + (spec.degree if name in numbers else 1))
    )
    return Resolved(Formula(roles["target"], terms, bool(spec.fit_intercept)), roles)


def _expression(text: str, names: Sequence[str]) -> Node:
    return column(find_column(text, names))


def columns_for(formula: Formula, table: Table) -> tuple[Column, ...]:
    """Those that the terms and offsets use. One inside C() is a category, and may be there as a number too."""
    by_name = {each.name: each for each in table.features}
    columns: dict[Column, None] = {}
    for factor in (*(factor for term in formula.terms for factor in term), *formula.offsets):
        for name in factor.columns:
            own = by_name[name]
            columns[Column(name, "category") if factor.op == "C" and own.kind != "category" else own] = None
    return tuple(columns)
