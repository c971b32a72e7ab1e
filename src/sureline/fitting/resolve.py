"""What a spec means for one table: a formula and roles, in that table's own column names."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from sureline.errors import SurelineError
from sureline.fitting.frame import require_numbers
from sureline.fitting.subset import with_dates
from sureline.formatting import Kind
from sureline.formula.equation import bind
from sureline.formula.expand import expand
from sureline.formula.grammar import parse_expression, parse_formula
from sureline.formula.tree import Formula, Node, call, column, number, straight_products, with_groups_as_labels
from sureline.language import _
from sureline.names import find_column
from sureline.spec import Spec
from sureline.table.batch import CLUSTER_ROLES, Role
from sureline.table.table import Column, Table


@dataclass(frozen=True)
class Resolved:
    formula: Formula
    roles: dict[Role, Node]
    named: Collection[str] = ()  # the columns that a formula names, which are never left out


def resolve(spec: Spec, table: Table, without: Collection[str] = ()) -> Resolved:
    """`without` are the columns that turned out to be of no use."""
    names = [each.name for each in table.features]
    roles = {role: column(each.name) for role, each in table.roles.items()}
    for role, text in spec.roles.items():
        if role in roles:
            raise SurelineError(
                _(
                    "Both {one!r} and {other!r} are given for the same purpose. Give only one.",
                    one=text,
                    other=roles[role].name,
                )
            )
        is_name = role in CLUSTER_ROLES or (role == "weight" and text.strip().isdecimal())
        roles[role] = column(find_column(text, names)) if is_name else role_expression(text, names)
    taken = {*without, *(roles[role].name for role in spec.roles)}
    if spec.formula is not None:
        found = _of_formula(spec, {each.name: each.kind for each in table.features}, taken, roles)
        return replace(found, formula=with_groups_as_labels(found.formula, {each.name for each in table.categories}))
    # -x, --degree and an estimator's X are other ways to say a formula.
    chosen = dict.fromkeys(find_column(name, names) for name in spec.features) or [n for n in names if n not in taken]
    numbers = {each.name for each in table.numbers} if spec.degree > 1 else ()
    terms = tuple(
        (call("^", column(name), number(k)) if k > 1 else column(name),)
        for name in chosen
        if name not in without
        for k in range(1, 1 + (spec.degree if name in numbers else 1))
    )
    polynomials = tuple(column(name) for name in chosen if name in numbers)
    return Resolved(Formula(roles["target"], terms, bool(spec.fit_intercept), polynomials=polynomials), roles)


@lru_cache(32)
def bound_equation(formula: str, names: tuple[str, ...], declared: tuple[str, ...]) -> Formula:
    return bind(parse_formula(formula), names, declared)


def role_expression(text: str, names: Sequence[str]) -> Node:
    """A column, whatever its name holds, or else arithmetic."""
    with suppress(SurelineError):
        return column(find_column(text, names))
    return (arithmetic_in(text) or column(text)).renamed(lambda name: find_column(name, names))


def arithmetic_in(text: str) -> Node | None:
    """None if it cannot be read, as it may be a misspelt name. Text that starts with 1/ is never taken for one."""
    if text.strip().isdecimal():  # the same in every row, as trials often are
        return number(int(text))
    try:
        return parse_expression(text)
    except SurelineError:
        if text.replace(" ", "").startswith("1/"):
            raise
    return None


def _of_formula(spec: Spec, kinds: dict[str, Kind], taken: set[str], roles: dict[Role, Node]) -> Resolved:
    tree, names = parse_formula(spec.formula), list(kinds)
    left, right = tree.args
    if "target" in roles and len(left.columns) != 1:
        raise SurelineError(
            _("The target {target} is made of several columns, so y cannot hold it. Pass y=None.", target=left.name)
        )
    # A y that is given holds the target's column.
    known = [*names, *(name for name in left.columns if "target" in roles and name not in names)]
    if tree.op == "=":
        formula = bound_equation(str(spec.formula), tuple(known), (*spec.start, *spec.bounds))
        return Resolved(formula, {**roles, "target": formula.target}, [t[0].columns[0] for t in formula.terms])
    left, right = (with_dates(side.renamed(lambda name: find_column(name, known)), kinds) for side in (left, right))
    right = _with_labels(right, kinds)
    offsets = (name for node in right.walk() if node.op == "offset" for name in node.columns)
    taken = {*taken, *left.columns, *offsets}
    formula = expand(call("~", left, right), [name for name in names if name not in taken])
    _check_names(formula)
    return Resolved(formula, {**roles, "target": formula.target}, right.columns)


def _with_labels(node: Node, kinds: dict[str, Kind]) -> Node:
    """With text that a column of labels is tested for as one of its labels."""
    args = [_with_labels(each, kinds) for each in node.args]
    for k, (own, other) in enumerate(zip(args, args[::-1], strict=True) if node.op in ("==", "!=") else ()):
        if own.op == "text" and other.op == "column" and kinds.get(other.name) == "category":
            args[k] = Node("label", (other,), own.value)
    return node._replace(args=tuple(args))


def _check_names(formula: Formula) -> None:
    """A column named log(x), made by hand, could not be told from the formula's own log(x)."""
    named: dict[str, tuple[Node, ...]] = {}
    for term in formula.terms:
        if named.setdefault(name := ":".join(each.name for each in term), term) != term:
            raise SurelineError(
                _(
                    "Two terms would be named {name}, as a column is named like a part of the formula. Rename the "
                    "column, or leave one of the two out.",
                    name=name,
                )
            )


def columns_for(formula: Formula, table: Table) -> tuple[Column, ...]:
    """Those that the terms and offsets use. One inside C() is a category, and may be there as a number too."""
    by_name = {each.name: each for each in table.features}
    columns: dict[Column, None] = {}
    terms = (*straight_products(formula.all_terms), *formula.random_terms, formula.offsets)
    for factor in (factor for term in terms for factor in term):
        for name in factor.columns:
            own = by_name[name]
            if factor.op == "^":
                require_numbers(factor, by_name)
            columns[replace(own, kind="category") if factor.op == "C" else own] = None
    return tuple(columns)


def input_names(table: Table, spec: Spec, formula: Formula, roles: dict[Role, Node]) -> tuple[str, ...]:
    """The columns offered as features. A formula finds its target and weights among them, which are left out."""
    names = [each.name for each in table.features]
    if spec.formula is None or not table.origin.named:
        return tuple(names)
    of_roles = {name for node in roles.values() for name in node.columns}
    used = {each.name for each in columns_for(formula, table)}
    return tuple(name for name in names if name in used or name not in of_roles)
