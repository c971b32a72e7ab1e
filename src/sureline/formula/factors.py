"""One spelling for each factor of a term, so that `I(x^2)` and `x^2` are the same thing."""

from sureline.errors import SurelineError
from sureline.formula.functions import OF_NUMBERS, check_arithmetic, shown
from sureline.formula.tree import Node, call, number
from sureline.policy import MAX_DEGREE


def factor(node: Node) -> Node:
    """A column, a call or a power, in the form that `Formula` documents. `poly` is left whole."""
    match node.op:
        case "C":
            if node.args[0].op != "column":
                raise SurelineError(f"{shown(node)} cannot be read as labels, as C() takes one column's name.")
            return node
        case "offset":
            return call("offset", check_arithmetic(node.args[0]))
        case "poly":
            if not 1 <= (whole(node.args[1]) or 0) <= MAX_DEGREE:
                raise SurelineError(
                    f"The degree in {shown(node)} must be a whole number from 1 to {MAX_DEGREE}, as in poly(x, 3)."
                )
            return call("poly", quantity(node.args[0]), node.args[1])
        case "s":
            return _curve(node)
        case "^" if node.args[1].columns:
            raise SurelineError(f"The power in {shown(node)} is not a number. For arithmetic, write I({shown(node)}).")
        case "^" if whole(node.args[1]) == 0:
            raise SurelineError(f"{shown(node)} is 1 in every row, as the intercept is. Leave it out.")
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
        raise SurelineError(f"{shown(node)} uses the same column twice. Write s({shown(args[0])}).")
    return call("s", *args)


def _group(group: Node, curve: Node) -> Node:
    if group.op not in ("column", "C"):
        raise SurelineError(f"In {shown(curve)}, by= takes the name of one column of labels.")
    return factor(group)
