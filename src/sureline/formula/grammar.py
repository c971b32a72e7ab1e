"""From the text of a formula to its tree, with the functions and named shapes that it may call."""

import difflib
import math
import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial, reduce
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.formula.tree import ARITHMETIC, Node, call, column, number, shown
from sureline.language import _, sentences
from sureline.names import listed

if TYPE_CHECKING:
    from lark import Lark, Token

LONGEST = 100_000  # characters
DEEPEST = 100  # levels of the tree, which is walked by recursion
_LONGEST_CHAIN = 16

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

_LETTER = r"[^\s~+\-*\/:^|,=`()（）＜＞＝！＆｜≠≤≥≦≧]"
_GRAMMAR = rf"""
    formula: sum "~" bar
    equation: sum "=" sum
    ?bar: either | bar "|" sum -> given
    ?either: both | either _OR both
    ?both: denied | both _AND denied
    ?denied: comparison | "！" denied -> denial
    ?comparison: sum | sum COMPARES sum
    ?sum: product ((PLUS | MINUS) product)*
    ?product: interaction ((TIMES | OVER) interaction)*
    ?interaction: signed (COLON signed)*
    ?signed: power | "-" signed -> neg | "+" signed -> positive
    ?power: atom | atom ("^" | "**") signed
    ?atom: NUMBER | NAME | QUOTED | TEXT | _OPEN either _CLOSE
        | NAME _OPEN [argument ("," argument)*] _CLOSE -> function
        | _OPEN sum "|" sum _CLOSE -> correlated | _OPEN sum "|" "|" sum _CLOSE -> uncorrelated
    argument: [NAME "="] bar

    PLUS: "+"
    MINUS: "-"
    TIMES: "*"
    OVER: "/"
    COLON: ":"
    _OPEN: "(" | "（"
    _CLOSE: ")" | "）"
    QUOTED: /`[^`]+`/
    // The signs of a condition, as `_with_conditions` marks them.
    COMPARES: /[＜＞＝！]＝|[＜＞＝≠≤≥≦≧]/
    _AND: /＆＆?/
    _OR: /｜｜?/
    TEXT.3: /＂＿*＂/
    NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?(?!{_LETTER}|（)/
    // Full-width brackets belong to the name before them, as in 体重（ｇ）, unless that name is a function's.
    NAME: /(FUNCTIONS)(?=（)|(\[[^\[\]~]*\]|{_LETTER})+(（[^（）~]*）{_LETTER}*)*/
    %ignore /\s+/
"""
# The operator that each rule stands for, where that is not the rule's own name.
_OPERATORS = {"formula": "~", "equation": "=", "given": "|", "power": "^", "either": "or", "both": "&", "denial": "!"}
# One character for one, so that a place in the narrowed text is the same place in the user's.
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F) if chr(wide) not in "（）"} | str.maketrans(
    "〜−", "~-"
)
_WIDE = {ord(each): ord(each) + 0xFEE0 for each in "<>=!&|"}
_SIGNS = {"=": "==", "≠": "!=", "≤": "<=", "≦": "<=", "≥": ">=", "≧": ">="}
_PIECE = re.compile(r"`[^`]*`|\[[^\[\]~]*\]|(?<![\w.])(I|or)\s*[(（]|.", re.DOTALL)
_LABEL = re.compile(r"""(?<!\w)('[^']*'|"[^"]*"|[‘’][^’]*’|[“”][^”]*”)|「[^」]*」""")
_UNSUPPORTED = {
    "surv": _("Surv() is for survival models of censored times, which are not supported."),
    "strata": _("strata() is for conditional logistic and survival models, which are not supported."),
}
_OTHER_MODEL = re.compile(rf"(?<!{_LETTER})({'|'.join(_UNSUPPORTED)})\s*\(", re.IGNORECASE)


@lru_cache(32)
def parse_formula(text: str) -> Node:
    """The tree of `target ~ terms`, or of `target = arithmetic`.

    >>> parse_formula("log(y) ～ (a + b) * `dose given`").text()
    'log(y)~(a+b)*`dose given`'
    """
    unquoted = re.sub(r"`[^`]*`", "", text.translate(_NARROW))
    is_equation = "=" in unquoted and "~" not in unquoted
    return _parse(text, "equation" if is_equation else "formula", is_equation)


@lru_cache(32)
def parse_arithmetic(text: str) -> Node:
    """The tree of what may stand on the right side of an equation. Every name in it is taken for a column."""
    return _parse(text, "sum", in_equation=True)


def parse_expression(text: str) -> Node:
    """The tree of arithmetic on columns, such as `1 / conc^2`."""
    return check_arithmetic(_parse(text, "sum"))


@lru_cache(32)
def parse_condition(text: str) -> Node:
    """The tree of a condition on a table's rows.

    >>> parse_condition("age ≥ 50 & (sex = 'F' | !smokes)").text()
    "age>=50&or(sex=='F', !smokes)"
    """
    tree = _parse(text, "either")
    check_arithmetic(tree, labels=True)
    return tree


def _with_conditions(narrow: str, depth: int) -> str:
    """With the signs inside I() and or() made wide, and labels blanked. Elsewhere they are letters, as in R&D."""
    marked = ""
    while piece := (depth and _LABEL.match(narrow, len(marked))) or _PIECE.match(narrow, len(marked)):
        text = piece[0]
        if piece.re is _LABEL:
            text = f"＂{'＿' * (len(text) - 2)}＂"
        elif piece[1] or (depth and text in "(（"):
            depth += 1
        elif depth and text in ")）":
            depth -= 1
        elif len(text) == 1:
            text = text.translate(_WIDE) if depth else "＿" if text in "≠≤≥≦≧" else text
        marked += text
    return marked


@cache
def _parser(in_equation: bool) -> "Lark":
    from lark import Lark

    functions = "|".join((*OF_EQUATIONS, *SHAPES) if in_equation else FUNCTIONS).replace(".", "[.]")
    start = ["equation" if in_equation else "formula", "sum", "either"]
    return Lark(_GRAMMAR.replace("FUNCTIONS", functions), parser="lalr", lexer="basic", start=start)


def _parse(text: str, start: str, in_equation: bool = False) -> Node:
    from lark import UnexpectedCharacters, UnexpectedToken

    if len(text) > LONGEST:
        raise SurelineError(
            _(
                "The formula has {count:,} characters, and the limit is {limit:,}. A dot stands for every other "
                "column, as in y ~ . - id.",
                count=len(text),
                limit=LONGEST,
            )
        )
    narrow = _with_conditions(text.translate(_NARROW), int(start == "either"))
    unquoted = re.sub(r"`[^`]*`", "", narrow)
    if start == "formula" and (other := _OTHER_MODEL.search(unquoted)):  # its arguments may be beyond the grammar
        raise SurelineError(_UNSUPPORTED[other[1].lower()])
    brackets = re.findall(r"[()（）]", unquoted)
    _check_depth(max(accumulate(1 if each in "(（" else -1 for each in brackets), default=0))
    if start == "formula" and "~" not in narrow:
        raise SurelineError(
            _(
                "The formula {formula!r} has no ~. Write the target, then ~, then the terms, as in y ~ a + b.",
                formula=_around(text, 0)[0],
            )
        )
    try:
        parsed = _parser(in_equation).parse(narrow, start=start)
    except UnexpectedCharacters as error:  # any other character can start a token
        fault = _("This backtick does not enclose a name.")
        raise _syntax_error(start, text, error.pos_in_stream or 0, fault) from None
    except UnexpectedToken as error:
        place = len(text.rstrip()) if error.token.type == "$END" else error.token.start_pos
        raise _syntax_error(start, text, place, _fault(error.token, error.accepts, start == "either")) from None
    tree = _node(parsed, text, 0, applied_in_equation if in_equation else applied)
    level, depth = [tree], 0
    while level := [each for node in level for each in node.args]:
        _check_depth(depth := depth + 1)
    return tree


def _check_depth(depth: int) -> None:
    if depth > DEEPEST:
        raise SurelineError(
            _("The formula is nested more than {limit} levels deep. Write it with fewer brackets.", limit=DEEPEST)
        )


def _node(parsed: Any, text: str, depth: int, apply: Callable[..., Node]) -> Node:
    _check_depth(depth)
    if isinstance(parsed, str):
        return _leaf(parsed, text)  # type: ignore[arg-type]

    def below(child: Any) -> Node:
        return _node(child, text, depth + 1, apply)

    children = parsed.children
    match parsed.data:
        case "sum" | "product" | "interaction":
            return _chain([below(each) for each in children[::2]], [str(each) for each in children[1::2]])
        case "comparison":
            sign = children[1].translate(_NARROW)
            return call(_SIGNS.get(sign, sign), below(children[0]), below(children[2]))
        case "positive":
            return below(children[0])
        case "function":
            arguments = [each.children for each in children[1:] if each is not None]
            return apply(str(children[0]), [(key and str(key), below(value)) for key, value in arguments])
    return call(_OPERATORS.get(parsed.data, str(parsed.data)), *map(below, children))


def _leaf(token: "Token", text: str) -> Node:
    written = text[token.start_pos : token.end_pos]
    if token.type == "NUMBER":
        if math.isinf(float(token)):
            raise SurelineError(
                _(
                    "The number {number} is too large. If it is a column's name, put it in backticks.",
                    number=written[:30],
                )
            )
        return number(float(token))
    if token.type == "TEXT":
        return Node("text", (), written[1:-1])
    if token.type == "QUOTED":
        return column(written[1:-1])
    return Node(".") if token == "." else column(written)


def _chain(operands: Sequence[Node], operators: Sequence[str]) -> Node:
    """Operands joined from the left. A long run of + or of - is summed first, to keep the tree shallow."""
    tree = operands[0]
    for op, pairs in groupby(zip(operators, operands[1:], strict=True), key=lambda pair: pair[0]):
        run = [operand for _, operand in pairs]
        for operand in [_balanced_sum(run)] if op in "+-" and len(run) > _LONGEST_CHAIN else run:
            tree = call(op, tree, operand)
    return tree


def _balanced_sum(run: Sequence[Node]) -> Node:
    half = len(run) // 2
    return call("+", _balanced_sum(run[:half]), _balanced_sum(run[half:])) if half else run[0]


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


def _fault(token: "Token", accepted: set[str], in_condition: bool) -> str:
    if token.type == "$END" and "NAME" not in accepted:
        return _("A bracket is still open.") if "_CLOSE" in accepted else _("~ and the terms should follow.")
    if token == "~":
        return _("A name should come before ~.") if "NAME" in accepted else _("~ belongs once, right after the target.")
    if "NAME" in accepted:
        return _("A name or a number should come here.")
    if token.type == "_CLOSE":
        return _("This bracket was never opened.")
    if in_condition and token.lower() in ("in", "%in%"):
        return _("For one of several values, join a comparison for each with |, as in dose == 1 | dose == 2.")
    if token.type == "COMPARES" or token.lower() in ("and", "or", "in", "between"):
        return _("Join whole comparisons with & for and, or with | for or, as in age > 20 & age < 50.")
    if token == "%in%":
        return _("For b nested in a, write a / b.")
    if token[0] in "<>=!&":
        return _("A comparison goes inside I(), as in I(age > 50).")
    if token.type in ("NAME", "NUMBER", "QUOTED", "_OPEN"):
        return _(
            "An operator such as + should come here. A name that holds a space goes in backticks, as in `body mass`."
        )
    return _("{sign} cannot stand here. A name that holds it goes in backticks.", sign=token.translate(_NARROW))


def _around(text: str, place: int) -> tuple[str, str]:
    """A line's worth of `text` around `place`, and the part of that which comes before the place."""
    shown = "".join(each if each.isprintable() else " " for each in text)
    before = ("..." if place > 30 else "") + shown[max(place - 30, 0) : place]
    return before + shown[place : place + 30] + ("..." if len(text) > place + 30 else ""), before


def _syntax_error(start: str, text: str, place: int, fault: str) -> SurelineError:
    from rich.cells import cell_len

    line, before = _around(text, place)
    pointer = " " * cell_len(before) + "^"
    if start in ("formula", "equation"):
        where = _("The formula cannot be read at character {place:,}.", place=place + 1)
    else:
        where = _("The expression cannot be read at character {place:,}.", place=place + 1)
    return SurelineError(_("{fault}\n  {line}\n  {pointer}", fault=sentences(where, fault), line=line, pointer=pointer))
