"""The functions that a formula may call, and one spelling for each factor, so that `I(x^2)` and `x^2` are equal."""

import difflib
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.formula.tree import ARITHMETIC, Node, call, column, number
from sureline.language import _, sentences
from sureline.names import listed
from sureline.policy import MAX_DEGREE

OF_NUMBERS = ("log", "log2", "log10", "sqrt", "exp", "abs", "I")
FUNCTIONS = (*OF_NUMBERS, "poly", "C", "factor", "as.factor", "s", "offset")
_ONLY_OF_EQUATIONS = ("sin", "cos", "tan", "atan", "tanh", "sigmoid")
OF_EQUATIONS = (*OF_NUMBERS[:-1], *_ONLY_OF_EQUATIONS)


class NamedShape(NamedTuple):
    equation: str
    positive: tuple[str, ...] = ()
    # Where two sets of values give one curve: the pairs that change places, the first in rising order, and what
    # changes its sign with them.
    swapped: tuple[tuple[str, str], ...] = ()
    negated: tuple[str, ...] = ()
    marked: str | None = None  # a value of x that the picture shows


SHAPES = {
    "logistic4": NamedShape(
        "bottom + (top - bottom) / (1 + (ec50 / x)^hill)", ("ec50",), (("bottom", "top"),), ("hill",), "ec50"
    ),
    "logistic5": NamedShape("bottom + (top - bottom) / (1 + (middle / x)^hill)^asymmetry", ("middle", "asymmetry")),
    "michaelis_menten": NamedShape("vmax * x / (km + x)", ("km",), marked="km"),
    "exponential": NamedShape("plateau + (initial - plateau) * exp(-rate * x)"),
    "biexponential": NamedShape(
        "plateau + fast * exp(-fast_rate * x) + slow * exp(-slow_rate * x)",
        swapped=(("slow_rate", "fast_rate"), ("slow", "fast")),
    ),
    "growth": NamedShape("top / (1 + exp(-rate * (x - middle)))", marked="middle"),
    "gompertz": NamedShape("top * exp(-exp(-rate * (x - middle)))"),
    "peak": NamedShape("baseline + height * exp(-((x - center) / width)^2 / 2)", ("width",), marked="center"),
    "power": NamedShape("scale * x^exponent"),
}


def applied(name: str, arguments: Sequence[tuple[str | None, Node]]) -> Node:
    """The node for a call, from its arguments and their keywords."""
    if name in SHAPES:
        raise SurelineError(_("{name}() is a shape for an equation. Write = in place of ~.", name=name))
    if name in ("or", "is.na"):
        return _condition(name, arguments)
    if name not in FUNCTIONS:
        _refuse_options(name, [value for key, value in arguments])
        written = f"{name}({', '.join(value.name for key, value in arguments)})"
        fault = _("There is no function {name!r} in formulas.", name=name)
        raise SurelineError(sentences(fault, _instead_of(name, written[:60])))
    args, by = [], []
    for keyword, value in arguments:
        if keyword is None or (name, keyword) == ("poly", "degree"):
            args.append(value)
        elif (name, keyword) == ("s", "by"):
            by.append(call("by", value))
        elif not ((name, keyword) == ("poly", "raw") and value in map(column, ("TRUE", "True", "T"))):
            fault = _(
                "{function}() does not take {keyword}={value}.", function=name, keyword=keyword, value=value.text()
            )
            raise SurelineError(sentences(fault, _usage(name)))
    if (len(args), len(by)) not in {"poly": [(2, 0)], "s": [(1, 0), (2, 0), (1, 1)]}.get(name, [(1, 0)]):
        fault = _("{term} has the wrong number of arguments.", term=shown(call(name, *args, *by)))
        raise SurelineError(sentences(fault, _usage(name)))
    return call("C" if name.endswith("factor") else name, *args, *by)


def applied_in_equation(name: str, arguments: Sequence[tuple[str | None, Node]]) -> Node:
    if name in SHAPES:
        return call(name, *(Node("keyword", (value,), key) if key else value for key, value in arguments))
    if name == "or":
        return _condition(name, arguments)
    if name not in (*OF_EQUATIONS, "I"):
        known = [*OF_EQUATIONS, *SHAPES]
        typed = name.removeprefix("np.").lower()
        nearest = ["log"] if typed == "ln" else difflib.get_close_matches(typed, known, 1, 0.7)
        raise SurelineError(
            sentences(
                _("There is no function {name!r} in equations.", name=name),
                _("Did you mean {name!r}?", name=nearest[0]) if nearest else _("To multiply, write *."),
                _("The functions and shapes are {names}.", names=listed(known, 30)),
            )
        )
    if [key for key, value in arguments] != [None]:
        raise SurelineError(_("{name}() takes one argument, as in {name}(x).", name=name))
    return call(name, arguments[0][1])


def _condition(name: str, arguments: Sequence[tuple[str | None, Node]]) -> Node:
    args = [value for key, value in arguments]
    if name == "or" and len(args) > 1:
        return reduce(partial(call, "or"), args)
    if name == "is.na" and len(args) == 1:
        return call(name, *args)
    raise SurelineError(_("{term} has the wrong number of arguments.", term=shown(call(name, *args))))


def _refuse_options(name: str, args: Sequence[Node]) -> None:
    """R's functions that are options here."""
    match name.lower(), args:
        case "cluster", [group]:
            message = _("Clusters are not part of a formula. Give {cluster}.", cluster=option("cluster", group.name))
        case "cbind", [successes, failures]:
            total = failures.args[0] if failures.op == "-" and failures.args[1] == successes else call("+", *args)
            message = _(
                "For successes out of a total, make {successes} the target, and give {trials}.",
                successes=shown(successes),
                trials=option("trials", total.text()),
            )
        case _:
            return
    raise SurelineError(message)


def _usage(name: str) -> str:
    if name == "s":
        return _("Write s(x), s(x, by=g) or s(x, z); the smoothness is chosen from the data.")
    if name == "poly":
        return _("Write poly(x, 3) for the plain powers x, x^2 and x^3.")
    if name == "C" or name.endswith("factor"):
        return _(
            "Write {function}(x), and choose its reference level with {option}.",
            function=name,
            option=option("reference"),
        )
    return _("Write log(x), log2(x) or log10(x).") if name == "log" else _("Write {function}(x).", function=name)


def _instead_of(name: str, written: str) -> str:
    match name.removeprefix("np.").lower():
        case "scale" | "center" | "standardize":
            return _("A fit needs no scaling. For other units, write the arithmetic, as in I((x - 50) / 10).")
        case "relevel" | "treatment":
            return _("Choose a reference level with {option}.", option=option("reference"))
        case "ns" | "bs" | "cr" | "rcs" | "te" | "lo":
            return _("For a curve write s(x), and for a surface s(x, z).")
        case plain if plain in _ONLY_OF_EQUATIONS or name.startswith("SS"):  # R's self-starting models
            return _(
                "For an equation with parameters to fit, write = in place of ~. Its functions and shapes are {names}.",
                names=listed([*OF_EQUATIONS, *SHAPES], 30),
            )
        case "ln":
            return _("Did you mean {name!r}?", name="log")
        case "log1p":
            return _("Write log(x + 1).")
        case plain:
            known = {each.lower(): each for each in FUNCTIONS}
            nearest = difflib.get_close_matches(plain, known, n=1)
    hint = _("Did you mean {name!r}?", name=known[nearest[0]]) if nearest else ""
    return sentences(
        hint,
        _(
            "The functions are {functions}. A column's name goes in backticks: `{name}`.",
            functions=listed(FUNCTIONS, 20),
            name=written,
        ),
    )


def check_arithmetic(node: Node, labels: bool = False) -> Node:
    """`node`, if it is arithmetic on at least one column. With `labels`, it is a condition that picks rows."""
    for each in node.walk():
        if each.op in ("text", "is.na") and not labels:
            raise SurelineError(
                _(
                    "{term} cannot be worked out. A term can test a column of labels with == or !=, as in "
                    "I(sex == 'F'). To pick the target's class, give {positive}; to pick rows, {where}.",
                    positive=option("positive"),
                    term=shown(node),
                    where=option("where"),
                )
            )
        if each.op not in (*ARITHMETIC, "column", "number", "text", "label"):
            if each is node:
                fault = _("{term} cannot be worked out as a number.", term=shown(each))
            else:
                fault = _("{part} cannot be worked out as a number in {term}.", part=shown(each), term=shown(node))
            remedy = _(
                "Arithmetic takes columns, numbers, + - * / ^ and {functions}.", functions=listed(OF_NUMBERS[:-1])
            )
            raise SurelineError(sentences(fault, remedy))
    if not node.columns:
        raise SurelineError(
            _(
                "{term} uses no column, so it is the same in every row. A column whose name is a number goes in "
                "backticks, as in `2024`.",
                term=shown(node),
            )
        )
    return node


def shown(node: Node) -> str:
    """A part of a formula, short enough for a message."""
    text = node.text()
    return text if len(text) <= 60 else text[:57] + "..."


def factor(node: Node) -> Node:
    """A column, a call or a power, in the form that `Formula` documents. `poly` is left whole."""
    match node.op:
        case "C":
            if node.args[0].op != "column":
                raise SurelineError(
                    _("{term} cannot be read as labels, as C() takes one column's name.", term=shown(node))
                )
            return node
        case "offset":
            return call("offset", check_arithmetic(node.args[0]))
        case "poly":
            if not 1 <= (whole(node.args[1]) or 0) <= MAX_DEGREE:
                raise SurelineError(
                    _(
                        "The degree in {term} must be a whole number from 1 to {limit}, as in poly(x, 3).",
                        term=shown(node),
                        limit=MAX_DEGREE,
                    )
                )
            return call("poly", quantity(node.args[0]), node.args[1])
        case "s":
            return _curve(node)
        case "^" if node.args[1].columns:
            raise SurelineError(
                _("The power in {term} is not a number. For arithmetic, write I({term}).", term=shown(node))
            )
        case "^" if whole(node.args[1]) == 0:
            raise SurelineError(_("{term} is 1 in every row, as the intercept is. Leave it out.", term=shown(node)))
    return quantity(node)


def quantity(node: Node) -> Node:
    """Arithmetic, inside I() only where a formula would otherwise read it as terms."""
    check_arithmetic(node)
    while node.op == "I":
        node = node.args[0]
    if node.op == "^" and _stands_alone(node.args[0]) and 0 < (degree := whole(node.args[1]) or 0) <= MAX_DEGREE:
        return power(quantity(node.args[0]), degree)
    return node if _stands_alone(node) else call("I", node)


def power(base: Node, degree: int) -> Node:
    if degree == 1:
        return base
    raised = call("^", base, number(degree))
    return raised if _stands_alone(base) else call("I", raised)


def powers(node: Node) -> list[Node]:
    """The factors that `node` stands for: several for `poly`, or else itself."""
    if node.op != "poly":
        return [node]
    return [power(node.args[0], degree + 1) for degree in range(width(node))]


def width(node: Node) -> int:
    return (whole(node.args[1]) or 1) if node.op == "poly" else 1


def whole(node: Node) -> int | None:
    """The value of a number written without a sign or a fraction."""
    return int(node.value) if isinstance(node.value, float) and node.value.is_integer() else None


def _stands_alone(node: Node) -> bool:
    return node.op == "column" or node.op in OF_NUMBERS


def _curve(node: Node) -> Node:
    args = [call("by", _group(each.args[0], node)) if each.op == "by" else quantity(each) for each in node.args]
    if len(args) == 2 and (args[0] == args[1] or (args[1].op == "by" and args[1].columns == args[0].columns)):
        raise SurelineError(
            _("{term} uses the same column twice. Write s({column}).", term=shown(node), column=shown(args[0]))
        )
    return call("s", *args)


def _group(group: Node, curve: Node) -> Node:
    if group.op not in ("column", "C"):
        raise SurelineError(_("In {term}, by= takes the name of one column of labels.", term=shown(curve)))
    return factor(group)
