"""The fixed list of functions that a formula may call, and what each one takes."""

import difflib
from collections.abc import Sequence

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.formula.tree import ARITHMETIC, Node, call, column
from sureline.language import _
from sureline.names import listed

OF_NUMBERS = ("log", "log2", "log10", "sqrt", "exp", "abs", "I")
FUNCTIONS = (*OF_NUMBERS, "poly", "C", "factor", "as.factor", "s", "offset")


def applied(name: str, arguments: Sequence[tuple[str | None, Node]]) -> Node:
    """The node for a call, from its arguments and their keywords."""
    if name not in FUNCTIONS:
        _refuse_options(name, [value for key, value in arguments])
        written = f"{name}({', '.join(value.name for key, value in arguments)})"
        raise SurelineError(f"There is no function {name!r} in formulas. {_instead_of(name, written[:60])}")
    args, by = [], []
    for keyword, value in arguments:
        if keyword is None or (name, keyword) == ("poly", "degree"):
            args.append(value)
        elif (name, keyword) == ("s", "by"):
            by.append(call("by", value))
        elif not ((name, keyword) == ("poly", "raw") and value in map(column, ("TRUE", "True", "T"))):
            raise SurelineError(f"{name}() does not take {keyword}={value.text()}. {_usage(name)}")
    if (len(args), len(by)) not in {"poly": [(2, 0)], "s": [(1, 0), (2, 0), (1, 1)]}.get(name, [(1, 0)]):
        raise SurelineError(f"{shown(call(name, *args, *by))} has the wrong number of arguments. {_usage(name)}")
    return call("C" if name.endswith("factor") else name, *args, *by)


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
        return "Write s(x), s(x, by=g) or s(x, z); the smoothness is chosen from the data."
    if name == "poly":
        return "Write poly(x, 3) for the plain powers x, x^2 and x^3."
    if name == "C" or name.endswith("factor"):
        return f"Write {name}(x), and choose its reference level with {option('reference')}."
    return "Write log(x), log2(x) or log10(x)." if name == "log" else f"Write {name}(x)."


def _instead_of(name: str, written: str) -> str:
    match name.removeprefix("np.").lower():
        case "scale" | "center" | "standardize":
            return "A fit needs no scaling. For other units, write the arithmetic, as in I((x - 50) / 10)."
        case "relevel" | "treatment":
            return f"Choose a reference level with {option('reference')}."
        case "ns" | "bs" | "cr" | "rcs" | "te" | "lo":
            return "For a curve write s(x), and for a surface s(x, z)."
        case "ln":
            return "Did you mean 'log'?"
        case "log1p":
            return "Write log(x + 1)."
        case plain:
            known = {each.lower(): each for each in FUNCTIONS}
            nearest = difflib.get_close_matches(plain, known, n=1)
    hint = f"Did you mean {known[nearest[0]]!r}? " if nearest else ""
    return f"{hint}The functions are {listed(FUNCTIONS, 20)}. A column's name goes in backticks: `{written}`."


def check_arithmetic(node: Node) -> Node:
    """`node`, if it is arithmetic on at least one column."""
    for each in node.walk():
        if each.op not in (*ARITHMETIC, "column", "number"):
            where = "" if each is node else f" in {shown(node)}"
            raise SurelineError(
                f"{shown(each)} cannot be worked out as a number{where}. Arithmetic takes columns, numbers, "
                f"+ - * / ^ and {listed(OF_NUMBERS[:-1])}."
            )
    if not node.columns:
        raise SurelineError(
            f"{shown(node)} uses no column, so it is the same in every row. A column whose name is a number goes in "
            "backticks, as in `2024`."
        )
    return node


def shown(node: Node) -> str:
    """A part of a formula, short enough for a message."""
    text = node.text()
    return text if len(text) <= 60 else text[:57] + "..."
