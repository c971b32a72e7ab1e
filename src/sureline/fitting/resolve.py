"""What a spec means for one table: which columns to read, and its formula and roles in that table's own names."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NoReturn

from sureline.errors import SurelineError
from sureline.families import FAMILIES
from sureline.fitting.frame import require_numbers
from sureline.fitting.subset import condition_columns, with_dates
from sureline.formatting import Kind
from sureline.formula.equation import bind
from sureline.formula.expand import expand
from sureline.formula.grammar import parse_expression, parse_formula
from sureline.formula.tree import (
    ARITHMETIC,
    BARS,
    Formula,
    Node,
    call,
    column,
    number,
    straight_products,
    with_groups_as_labels,
)
from sureline.language import _, ngettext, sentences
from sureline.names import column_key, find_column, listed, name_key
from sureline.sources.files.options import Request
from sureline.spec import Spec
from sureline.table.batch import CLUSTER_ROLES, Role
from sureline.table.table import Column, Table

_OF_NUMBERS = {*ARITHMETIC, "poly", "offset"} - {"+", "-", "*", "/", "^", "neg"}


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


def has_dot(spec: Spec) -> bool:
    """Whether the terms stand for every other column."""
    return any(node.op == "." for node in parse_formula(spec.formula).walk()) if spec.formula else not spec.features


def is_equation(spec: Spec) -> bool:
    return spec.formula is not None and parse_formula(spec.formula).op == "="


def for_reading(spec: Spec, names: Sequence[str]) -> Spec:
    """With an equation as a formula of the same columns, since only the table's `names` tell those from parameters."""
    if not is_equation(spec):
        if _may_have_parameters(spec):
            _refuse_parameters(parse_formula(spec.formula).args[1], names)
        return spec
    formula = bound_equation(str(spec.formula), tuple(names), (*spec.start, *spec.bounds))
    terms = tuple((call("I", each) if each.op == "column" else each,) for (each,) in formula.terms)
    return replace(spec, family="linear", formula=str(replace(formula, terms=terms, equation=None)))


def _may_have_parameters(spec: Spec) -> bool:
    """R's nls takes an equation with ~, and its parameters would here be reported as missing columns."""
    ops = {node.op for node in parse_formula(spec.formula).args[1].walk()} if spec.formula else set()
    return bool(ops & {"*", "/", "^", "exp"}) and not ops & {"I", "or", *BARS}


def _refuse_parameters(right: Node, names: Sequence[str]) -> None:
    known = set(map(column_key, names))
    unknown = [name for name in right.columns if column_key(name) not in known]
    # One long name is more likely a misspelt column, for which there is a better message.
    if unknown and len(unknown) < len(right.columns) and (len(unknown) > 1 or len(unknown[0]) <= 2):
        raise SurelineError(
            sentences(
                ngettext(
                    "{names} is not a column. If it is a parameter to fit, write = in place of ~.",
                    "{names} are not columns. If they are parameters to fit, write = in place of ~.",
                    len(unknown),
                    names=listed(unknown),
                ),
                _("The columns are {names}.", names=listed(map(repr, names), 20)),
            )
        )


def named_columns(spec: Spec) -> list[str]:
    return parse_formula(spec.formula).columns if spec.formula else list(spec.features)


def used_columns(spec: Spec, table: Table) -> list[str]:
    """Those that the fit may use, as opposed to any that were read only for `where`."""
    names = [each.name for each in table.features]
    if has_dot(spec) or not table.origin.named:
        return names
    of_roles = (name for text in spec.roles.values() for name in role_expression(text, names).columns)
    keys = {column_key(name) for name in (*named_columns(spec), *of_roles)}
    return [name for name in names if column_key(name) in keys]


def _only_after_bars(spec: Spec) -> list[str]:
    """Codes such as 0012 and A7 are then read as they are written."""
    nodes = list(parse_formula(spec.formula).walk()) if spec.formula else []
    after = [each for node in nodes if node.op in ("|", *BARS) for each in node.args[1].walk() if each.op == "column"]
    return [each.name for each in dict.fromkeys(after) if after.count(each) == nodes.count(each)]


def _only_coded(spec: Spec) -> tuple[str, ...]:
    """The columns that the formula names nowhere but inside C()."""
    nodes = list(parse_formula(spec.formula).walk()) if spec.formula else []
    coded = [name for node in nodes if node.op == "C" for name in node.columns]
    return tuple(name for name in coded if coded.count(name) == nodes.count(column(name)))


def label_columns(spec: Spec) -> tuple[str, ...]:
    """Those that are labels whatever they hold, so that K7 among numbers is no slip."""
    return (*_only_coded(spec), *_only_after_bars(spec), *spec.clusters)


def numeric_columns(spec: Spec, arithmetic: list[Node]) -> tuple[str, ...]:
    """Those that a function of the formula, or this other arithmetic, takes as numbers."""
    nodes = list(arithmetic)
    if spec.formula and spec.family in FAMILIES and not FAMILIES[spec.family].kind.takes_labels:
        nodes.append(parse_formula(spec.formula).args[0])
    for node in parse_formula(spec.formula).walk() if spec.formula else ():
        if node.op in _OF_NUMBERS or (node.op == "^" and node.args[0].op == "column"):
            nodes.append(node)
        elif node.op == "s":
            nodes += [each for each in node.args if each.op != "by"]
    return tuple(name for node in nodes for name in node.numbers)


def _request(
    spec: Spec, request: Request, of_roles: list[str], arithmetic: list[Node], header: Sequence[str] | None = None
) -> Request:
    if header is not None and is_equation(spec):
        spec = for_reading(spec, header)
    features = tuple(dict.fromkeys([*named_columns(spec), *of_roles]))
    if header is not None and not has_dot(spec):
        taken = {name_key(name) for name in (*features, request.target or "")}
        features += tuple(name for name in condition_columns(spec.where, header) if name_key(name) not in taken)
    if is_equation(spec) or (header is None and spec.where is not None):
        return replace(request, features=features, given_header=partial(_request, spec, request, of_roles, arithmetic))
    return replace(
        request,
        features=features,
        others=has_dot(spec),
        numeric=numeric_columns(spec, arithmetic),
        categorical=(*request.categorical, *_only_after_bars(spec)),
        coded=_only_coded(spec),
        identifiers=tuple(name for name in spec.clusters if name_key(name) not in map(name_key, named_columns(spec))),
    )


def _read_or_hint(spec: Spec, request: Request, read: Callable[[Request], Table]) -> Table:
    """Only a failure is explained by parameters, since the reader also finds a column by a part of its header."""
    try:
        return read(request)
    except SurelineError as error:
        if is_equation(spec) or not _may_have_parameters(spec):
            raise
        return read(replace(request, given_header=partial(_explained, spec, error)))


def _explained(spec: Spec, error: SurelineError, header: Sequence[str]) -> NoReturn:
    _refuse_parameters(parse_formula(spec.formula).args[1], header)
    raise error


def read_for(spec: Spec, request: Request, read: Callable[[Request], Table]) -> Table:
    """Read files. A role's text is first taken for a column's name, and failing that for arithmetic."""

    def settle(names: list[str], arithmetic: list[Node], texts: list[str]) -> Table:
        if not texts:
            return _read_or_hint(spec, _request(spec, request, names, arithmetic), read)
        text, *rest = texts
        try:
            return settle([*names, text], [*arithmetic, column(text)], rest)
        except SurelineError:
            if text.isidentifier() or (node := arithmetic_in(text)) is None:
                raise
        if request.target is not None and name_key(request.target) in map(name_key, node.columns):
            raise SurelineError(
                _(
                    '{term} uses the target, so the model needs a formula: -f "{target} ~ ...".',
                    term=text,
                    target=request.target,
                )
            )
        return settle([*names, *node.columns], [*arithmetic, node], rest)

    amounts = [text for text in (spec.weights, spec.trials) if text is not None]
    return settle(list(spec.clusters), [], amounts)
