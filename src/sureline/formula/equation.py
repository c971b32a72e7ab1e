"""An equation's names: which are columns and which parameters, and what each named shape stands for."""

import difflib
import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.formula.expand import quantity
from sureline.formula.grammar import OF_EQUATIONS, SHAPES, parse_arithmetic
from sureline.formula.tree import ARITHMETIC, CONDITIONS, Formula, Node, call, column, number, shown
from sureline.language import _, sentences
from sureline.names import find_column, listed, name_key

MOST_PARAMETERS = 30  # by name, each of which may have a value for every group
_GROUPED = re.compile(r"([^\[]+)\[\s*`?(.+?)`?\s*\]")


def bind(tree: Node, names: Sequence[str], declared: Collection[str] = ()) -> Formula:
    """A parsed equation for a table with these columns. The `declared` names are parameters in any case."""
    left, right = tree.args
    left = left.renamed(lambda name: find_column(name, names))
    if unknown := [each for each in left.walk() if each.op in (*SHAPES, "keyword")]:
        raise SurelineError(_("{part} belongs on the right side of the equation.", part=shown(unknown[0])))
    binding = _Binding(names, {*left.columns, *right.columns}, left.columns, {n.partition("[")[0] for n in declared})
    right = binding.bound(right)
    groups = dict.fromkeys(each.args[0] for each in parameters_of(right) if each.args)
    numbers = dict.fromkeys(column(name) for name in right.numbers)
    terms = tuple((each,) for each in (*numbers, *groups))
    formula = Formula(quantity(left), terms, equation=right, shapes=tuple(binding.shapes))
    _check(formula, right, names, has_numbers=bool(numbers))
    return formula


def parameters_of(node: Node) -> list[Node]:
    """In the order in which they first appear."""
    return list(dict.fromkeys(each for each in node.walk() if each.op == "parameter"))


def linear_parameters(equation: Node, among: Sequence[Node]) -> list[Node]:
    """Some that the equation is linear in, all at once."""
    found: list[Node] = []
    for each in among:
        if _degree(equation, [*found, each]) <= 1:
            found.append(each)
    return found


def _degree(node: Node, parameters: Sequence[Node]) -> float:
    """Of a polynomial in the parameters, or else infinite."""
    if node.op == "parameter":
        return node in parameters
    degrees = [_degree(each, parameters) for each in node.args]
    if node.op in ("+", "-", "neg", "I") or not any(degrees):
        return max(degrees, default=0)
    return sum(degrees) if node.op == "*" or (node.op == "/" and not degrees[1]) else math.inf


def in_shape(shape: Node) -> dict[str, Node]:
    """What stands for x and for each parameter, in one of a formula's `shapes`."""
    return {str(each.value): each.args[0] for each in shape.args}


def _with_slopes(node: Node) -> set[Node]:
    """The parameters that stand anywhere outside a comparison."""
    if node.op == "parameter":
        return {node}
    return set() if node.op in CONDITIONS else set().union(*map(_with_slopes, node.args))


@dataclass
class _Binding:
    names: Sequence[str]
    written: set[str]
    targets: list[str]
    declared: set[str]
    shapes: list[Node] = field(default_factory=list)
    owned: set[str] = field(default_factory=set)  # the parameters that shapes brought

    def bound(self, node: Node, own: Collection[str] = ()) -> Node:
        """`own` are the parameters of the shape that it is a keyword of."""
        if node.op == "column":
            return self._name(str(node.value), own)
        if node.op in SHAPES:
            return self._shape(node)
        is_euler = node.op == "^" and node.args[0] == column("e") and "e" not in (*self.names, *self.declared)
        if is_euler and set(node.args[1].columns) & set(self.names):  # in x^h / (e^h + x^h) it is a parameter
            return call("exp", self.bound(node.args[1], own))
        if node.columns and any(each.op == "text" for each in node.args):
            raise SurelineError(
                _(
                    "An equation cannot compare labels. For a parameter that differs among them, write a[{column}].",
                    column=node.columns[0],
                )
            )
        if node.op != "number" and node.op not in ARITHMETIC:
            raise SurelineError(
                _(
                    "{part} has no meaning in an equation, which takes names, numbers, + - * / ^ and {functions}.",
                    part=shown(node),
                    functions=listed(OF_EQUATIONS, 20),
                )
            )
        return node._replace(args=tuple(self.bound(each, own) for each in node.args))

    def _name(self, name: str, own: Collection[str]) -> Node:
        if name in own or name in self.declared:
            return Node("parameter", (), name)
        if name in self.names:
            return column(name)
        if name == "pi":
            return number(math.pi)
        # In t / T the second is a parameter, and so is A where the table happens to have a column a.
        unnamed = [each for each in self.names if each not in self.written]
        if len(name) > 2 or not any(each in self.names and each not in self.targets for each in self.written):
            with suppress(SurelineError):
                return column(find_column(name, unnamed))
        if grouped := _GROUPED.fullmatch(name):
            return Node("parameter", (self._group(grouped[2]),), grouped[1])
        if not name.replace(".", "_").isidentifier():
            return column(find_column(name, self.names))
        if near := [each for each in self.names if each not in self.targets and _is_slip(name, each)]:
            raise SurelineError(
                sentences(
                    _("There is no column {name!r}.", name=name),
                    _("Did you mean {name!r}?", name=(difflib.get_close_matches(name, near, 1, 0))[0]),
                    _("If it is a parameter, say so with {option}.", option=option("start", {name: 1})),
                )
            )
        return Node("parameter", (), name)

    def _group(self, name: str) -> Node:
        return call("C", column(find_column(name, self.names)))

    def _shape(self, node: Node) -> Node:
        equation = parse_arithmetic(SHAPES[node.op].equation)
        own = [name for name in equation.columns if name != "x"]
        given = {str(each.value) if each.op == "keyword" else "x": each for each in node.args}
        given = {key: each.args[0] if each.op == "keyword" else each for key, each in given.items()}
        by = given.get("by")
        if len(given) < len(node.args) or not {"x"} <= given.keys() <= {"x", "by", *own} or (by and by.op != "column"):
            raise SurelineError(
                _(
                    "{written} cannot be read. Write {shape}(x), with any of the keywords {keywords}, each once. "
                    "by= takes one column.",
                    written=shown(node),
                    shape=node.op,
                    keywords=listed([*own, "by"]),
                )
            )
        if clash := [name for name in own if name not in given and name in self.owned]:
            raise SurelineError(
                _(
                    "Two shapes have a parameter named {name}. Name one otherwise, as in {shape}(x, {name}={name}2).",
                    name=clash[0],
                    shape=node.op,
                )
            )
        self.owned.update(name for name in own if name not in given)
        groups = (self._group(str(by.value)),) if by else ()
        x = given["x"]
        parts = {"x": column(find_column(x.name, self.names)) if x.op == "column" else self.bound(x)}
        parts |= {n: self.bound(given[n], own) if n in given else Node("parameter", groups, n) for n in own}
        self.shapes.append(call(node.op, *(Node("keyword", (part,), name) for name, part in parts.items())))
        return _filled(equation, parts)


def _filled(node: Node, parts: dict[str, Node]) -> Node:
    if node.op == "column":
        return parts[str(node.value)]
    args = tuple(_filled(each, parts) for each in node.args)
    if node.op in ("+", "-", "^") and args[1] == number(node.op == "^"):  # as bottom=0 and hill=1 leave
        return args[0]
    return args[1] if node.op == "+" and args[0] == number(0) else node._replace(args=args)


def _is_slip(name: str, header: str) -> bool:
    """Whether a name looks like a column's, mistyped. conc50 and time_lag are parameters named after a column."""
    typed, own = name_key(name), name_key(header)
    if own.startswith((typed + "(", typed + "[")):  # the header has a unit
        return True
    if typed[-1].isdigit() and own[-1:].isdigit():
        return typed.rstrip("0123456789") == own.rstrip("0123456789")
    if len(typed) < 3 or (typed.startswith(own) and (typed[-1].isdigit() or len(typed) > len(own) + 1)):
        return False
    is_alike = (typed[0] == own[:1] or len(typed) > 4) and difflib.SequenceMatcher(None, typed, own).ratio() >= 0.75
    return is_alike or sorted(typed) == sorted(own)


def _check(formula: Formula, right: Node, names: Sequence[str], has_numbers: bool) -> None:
    found = [str(each.value) for each in parameters_of(right)]
    if set(formula.target.columns) <= set(right.columns):
        message = _(
            "The target {name!r} is on both sides of the equation. If the second is a parameter, rename it.",
            name=formula.target.name,
        )
    elif not found:
        message = _("The equation has no parameter to fit, as all its names are columns. For a formula, write ~ for =.")
    elif not has_numbers:
        message = _(
            "The right side of the equation uses no column of numbers: {found} would all be parameters. "
            "The columns are {names}.",
            found=listed(found),
            names=listed(map(repr, names), 20),
        )
    elif twice := [name for name in found if found.count(name) > 1]:
        message = _("The parameter {name} is written with different groups. Write it alike throughout.", name=twice[0])
    elif thresholds := [each for each in parameters_of(right) if each not in _with_slopes(right)]:
        message = _(
            "{name} is only in a comparison, and the place of a jump cannot be fitted. For a steep step, write "
            "sigmoid((x - {name}) / width) in place of I(x > {name}).",
            name=thresholds[0].name,
        )
    elif len(found) > MOST_PARAMETERS:
        message = _(
            "The equation has {count} parameters, and the limit is {most}. Use fewer.",
            count=len(found),
            most=MOST_PARAMETERS,
        )
    else:
        return
    raise SurelineError(message)
