"""Which of a table's columns a spec needs, so that no others are read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NoReturn

from sureline.errors import SurelineError
from sureline.families import FAMILIES
from sureline.fitting.resolve import arithmetic_in, bound_equation, role_expression
from sureline.fitting.subset import condition_columns
from sureline.formula.grammar import parse_formula
from sureline.formula.tree import ARITHMETIC, BARS, Node, call, column
from sureline.language import _, ngettext, sentences
from sureline.names import column_key, listed, name_key
from sureline.sources.files.options import Request
from sureline.spec import Spec
from sureline.table.table import Table

_OF_NUMBERS = {*ARITHMETIC, "poly", "offset"} - {"+", "-", "*", "/", "^", "neg"}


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
