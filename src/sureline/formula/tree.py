"""A formula as plain data, never evaluated as Python: its tree and terms, and its arithmetic with the derivatives."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sureline.arrays import Vector
from sureline.names import in_formula
from sureline.table.batch import Batch
from sureline.table.labels import LabelIndex

Levels = tuple[int, LabelIndex]  # a column's place among a batch's categories, and its known labels


def _compared(test: Callable[[Vector, Vector], Any]) -> Callable[..., Vector]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, test(a, b))


# True is 1 and false 0. As in R, a gap leaves the answer open (NaN), unless the other side of & or or() settles it.
COMPARISONS = {
    "==": _compared(np.equal),
    "!=": _compared(np.not_equal),
    "<": _compared(np.less),
    "<=": _compared(np.less_equal),
    ">": _compared(np.greater),
    ">=": _compared(np.greater_equal),
}
CONDITIONS: dict[str, Callable[..., Vector]] = COMPARISONS | {
    "&": lambda a, b: np.where((a == 0) | (b == 0), 0.0, np.abs(np.sign(a * b))),
    "or": lambda a, b: np.where((np.abs(a) > 0) | (np.abs(b) > 0), 1.0, a + b),
    "!": lambda a: 1 - np.abs(np.sign(a)),
    "is.na": lambda a: np.isnan(a) * 1.0,
}
# Each operation, and then its derivative by each argument, from its result f and its arguments. None stands for 1.
_SMOOTH: dict[str, tuple[Any, ...]] = {
    "+": (np.add, None, None),
    "-": (np.subtract, None, lambda f, a, b: -1.0),
    "*": (np.multiply, lambda f, a, b: b, lambda f, a, b: a),
    "/": (np.divide, lambda f, a, b: 1 / b, lambda f, a, b: -f / b),
    "^": (np.power, lambda f, a, b: b * (f / a if np.all(a) else a ** (b - 1)), lambda f, a, b: f * np.log(a)),
    "neg": (np.negative, lambda f, a: -1.0),
    "I": (np.positive, None),
    "date": (np.positive, None),  # or a time: its value is the text, and its argument the number for it
    "log": (np.log, lambda f, a: 1 / a),
    "log2": (np.log2, lambda f, a: 1 / (a * np.log(2))),
    "log10": (np.log10, lambda f, a: 1 / (a * np.log(10))),
    "sqrt": (np.sqrt, lambda f, a: 0.5 / f),
    "exp": (np.exp, lambda f, a: f),
    "abs": (np.abs, lambda f, a: np.sign(a)),
    "sin": (np.sin, lambda f, a: np.cos(a)),
    "cos": (np.cos, lambda f, a: -np.sin(a)),
    "tan": (np.tan, lambda f, a: 1 + f * f),
    "atan": (np.arctan, lambda f, a: 1 / (1 + a * a)),
    "tanh": (np.tanh, lambda f, a: np.cosh(a) ** -2.0),
    "sigmoid": (lambda a: 1 / (1 + np.exp(-a)), lambda f, a: f / (1 + np.exp(a))),
}
ARITHMETIC: dict[str, Callable[..., Vector]] = CONDITIONS | {op: each[0] for op, each in _SMOOTH.items()}
LOG_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0}
BARS = {"correlated": "|", "uncorrelated": "||"}  # the operators of random effects
_PRECEDENCE = {"~": 0, "=": 0, "|": 1, "&": 2, "!": 3} | dict.fromkeys(COMPARISONS, 4)
_PRECEDENCE |= {"+": 5, "-": 5, "*": 6, "/": 6, ":": 7, "neg": 8, "^": 9}


class Node(NamedTuple):
    """An operator or a function of `args`; or a leaf, whose `op` is "column", "number" or "." (every other column).

    An equation also has a "parameter", whose one argument is any column of groups, and a shape's "keyword". A
    condition also has "text", in quotes, which in a formula becomes a "label" of the column that is its argument.
    """

    op: str
    args: tuple["Node", ...] = ()
    value: str | float | None = None

    @property
    def name(self) -> str:
        """As the summary shows it."""
        return str(self.value) if self.op == "column" else self.text(quoted=False)

    @property
    def operand(self) -> str:
        """Its name, to stand beside an operator."""
        return f"({self.name})" if self.op in _PRECEDENCE else self.name

    def text(self, quoted: bool = True) -> str:
        """With `quoted`, it can be parsed again."""
        if self.op == "column":
            return in_formula(str(self.value)) if quoted else str(self.value)
        if self.op == "parameter":
            return f"{self.value}[{self.args[0].args[0].text(quoted)}]" if self.args else str(self.value)
        if not self.args or self.op in ("date", "label"):
            return self.op if self.value is None else repr(self.value).removesuffix(".0")
        texts = [each.text(quoted) for each in self.args]
        if self.op in ("by", "keyword"):
            return f"{self.value or 'by'}={texts[0]}"
        if self.op in BARS:
            return f"({texts[0]} {BARS[self.op]} {texts[1]})"
        if self.op not in _PRECEDENCE:
            return f"{self.op}({', '.join(texts)})"
        for k, each in enumerate(self.args):
            # Powers group from the right, and all else from the left.
            is_strict = k == (self.op != "^") or self.op in COMPARISONS
            if _PRECEDENCE.get(each.op, 99) < _PRECEDENCE[self.op] + is_strict:
                texts[k] = f"({texts[k]})"
        return self.op.join(texts) if texts[1:] else self.op.replace("neg", "-") + texts[0]

    def walk(self) -> Iterator["Node"]:
        yield self
        for each in self.args:
            yield from each.walk()

    @property
    def columns(self) -> list[str]:
        if self.op == "column":
            return [str(self.value)]
        return list(dict.fromkeys(str(each.value) for each in self.walk() if each.op == "column"))

    @property
    def numbers(self) -> list[str]:
        """The columns in its arithmetic, as opposed to those that name groups or are tested for a label."""
        if self.op == "parameter" or (self.op in ("==", "!=") and any(a.op in ("text", "label") for a in self.args)):
            return []
        return self.columns if self.op == "column" else [name for each in self.args for name in each.numbers]

    def renamed(self, rename: Callable[[str], str]) -> "Node":
        if self.op == "column":
            return column(rename(str(self.value)))
        return Node(self.op, tuple(each.renamed(rename) for each in self.args), self.value)

    def on(self, batch: Batch, places: Mapping[str, int], labels: Mapping[str, Levels] = {}) -> Vector:
        """The value of this arithmetic in each row. `places` says where each column is among the batch's numbers.

        A label, and a column of `labels`, stand for their places among that column's levels.
        """
        if self.op == "column" and self.value in labels:
            place, index = labels[self.name]
            codes = index.lookup(category := batch.categories[place])
            return np.where(codes < 0, np.nan, codes).take(category.codes)
        if self.op == "column":
            return np.asarray(batch.numbers[places[self.name]], dtype=np.float64)
        if self.op in ("number", "label"):
            value = labels[self.args[0].name][1].find(str(self.value)) if self.args else self.value
            return np.broadcast_to(np.float64(value), len(batch))
        with np.errstate(all="ignore"):
            return ARITHMETIC[self.op](*(each.on(batch, places, labels) for each in self.args))

    def at(self, columns: Mapping[str, Any]) -> Vector:
        """The same, where its columns have these numbers."""
        numbers = tuple(map(np.asarray, columns.values()))
        return self.on(Batch(numbers, (), range(len(numbers[0]))), {name: j for j, name in enumerate(columns)})


Product = tuple[Node, ...]  # the factors of a term


def column(name: str) -> Node:
    return Node("column", (), name)


def number(value: float) -> Node:
    return Node("number", (), float(value))


def call(op: str, *args: Node) -> Node:
    return Node(op, args)


def shown(node: Node) -> str:
    """A part of a formula, short enough for a message."""
    text = node.text()
    return text if len(text) <= 60 else text[:57] + "..."


@dataclass(frozen=True)
class Bar:
    """The random effects in one pair of brackets, such as (x | g), for one grouping."""

    terms: tuple[Product, ...]
    group: tuple[str, ...]  # the columns whose combinations are its levels
    intercept: bool = True
    correlated: bool = True

    def __str__(self) -> str:
        terms = [":".join(factor.text() for factor in term) for term in self.terms]
        left = " + ".join(terms if self.intercept else ["0", *terms]) or "1"
        return f"({left} {'|' if self.correlated else '||'} {':'.join(column(name).text() for name in self.group)})"


@dataclass(frozen=True)
class Formula:
    """A formula multiplied out. Each term is a product of factors, and a factor is one of:

    - a column, of numbers or of labels, or `C(column)`;
    - arithmetic, such as `log(x)` or `I(a/b)`;
    - `x^k`, a whole power from 2 up of a column or of arithmetic;
    - `s(x)`, `s(x, z)` or `s(x, by(g))`, which stands alone in its term.
    """

    target: Node
    terms: tuple[Product, ...]  # in R's order: main effects, then pairs, and so on
    intercept: bool = True
    offsets: tuple[Node, ...] = ()
    absorbed: tuple[str, ...] = ()  # the columns after |
    polynomials: tuple[Node, ...] = ()  # the numbers whose powers were asked for together, and are tested together
    equation: Node | None = None  # the right side of one, whose terms are only the columns that it reads
    shapes: tuple[Node, ...] = ()  # the named shapes in it, each with a keyword for x and for every parameter
    random: tuple[Bar, ...] = ()

    @property
    def all_terms(self) -> tuple[Product, ...]:
        """With the absorbed levels, which come first."""
        return (*((call("C", column(name)),) for name in self.absorbed), *self.terms)

    @property
    def groups(self) -> list[str]:
        """The columns after the bars of random effects."""
        return list(dict.fromkeys(name for bar in self.random for name in bar.group))

    @property
    def random_terms(self) -> list[Product]:
        """What stands on either side of those bars."""
        return [*(term for bar in self.random for term in bar.terms), *((call("C", column(g)),) for g in self.groups)]

    @property
    def curves(self) -> list[Node]:
        return [term[0] for term in self.terms if term[0].op == "s"]

    def __str__(self) -> str:
        if self.equation is not None:
            return f"{self.target.text()} = {self.equation.text()}"
        terms = [":".join(factor.text() for factor in term) for term in self.terms]
        terms += [call("offset", each).text() for each in self.offsets]
        right = " + ".join([*["0"] * (not self.intercept), *terms, *map(str, self.random)]) or "1"
        absorbed = " + ".join(column(name).text() for name in self.absorbed)
        return f"{self.target.text()} ~ {right}" + (f" | {absorbed}" if absorbed else "")


def features_and_group(curve: Node) -> tuple[Product, Node | None]:
    *others, last = curve.args
    return (tuple(others), last.args[0]) if last.op == "by" else (curve.args, None)


def straight_parts(curve: Node) -> list[Product]:
    """A line; a slope for each group; or a plane."""
    features, group = features_and_group(curve)
    return [(each,) if group is None else (each, group) for each in features]


def straight_products(terms: Sequence[Product]) -> list[Product]:
    """With each curve as its straight parts. One that the formula has twice, as in x + s(x), is there once."""
    if not any(term[0].op == "s" for term in terms):
        return list(terms)
    products: dict[frozenset[Node], Product] = {}
    for term in terms:
        for product in straight_parts(term[0]) if term[0].op == "s" else [term]:
            products.setdefault(frozenset(product), product)
    return list(products.values())


def with_groups_as_labels(formula: Formula, labels: Collection[str]) -> Formula:
    """A column after by= names groups even if it holds numbers, and so it does as a term of its own."""
    groups = {group for curve in formula.curves if (group := features_and_group(curve)[1])}
    coded = {each: call("C", each) for each in groups if each.op == "column" and each.value not in labels}

    def recoded(node: Node) -> Node:
        if node.op == "s" and (group := features_and_group(node)[1]) in coded:
            return call("s", node.args[0], call("by", coded[group]))
        return coded.get(node, node)

    terms = dict.fromkeys(tuple(map(recoded, term)) for term in formula.terms)
    return replace(formula, terms=tuple(terms)) if coded else formula


ONE = number(1)
Sum = dict[Node, float]  # the weight of each part; a constant is a weight on ONE
_INVERSES: dict[str, Callable[[Vector], Vector]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
    "sqrt": lambda values: np.square(np.maximum(values, 0)),
}


def as_sum(expression: Node) -> Sum:
    """What is not a sum or a multiple is one part."""
    if expression.op == "number":
        return {ONE: float(expression.value or 0)}
    match expression.op, list(map(as_sum, expression.args)):
        case ("I" | "neg", [inside]):
            return combined([(inside, 1 if expression.op == "I" else -1)])
        case ("+" | "-", [left, right]):
            return combined([(left, 1), (right, 1 if expression.op == "+" else -1)])
        case ("*", [factor, other]) if factor.keys() == {ONE}:
            return combined([(other, factor[ONE])])
        case ("*", [other, factor]) if factor.keys() == {ONE}:
            return combined([(other, factor[ONE])])
        case ("/", [other, divisor]) if divisor.keys() == {ONE} and divisor[ONE]:
            return combined([(other, 1 / divisor[ONE])])
        case ("log2" | "log10", _):
            return {call("log", *expression.args): 1 / math.log(int(expression.op[3:]))}
    return {expression: 1.0}


def combined(weighted: Iterable[tuple[Sum, float]]) -> Sum:
    total: Sum = defaultdict(float)
    for each, factor in weighted:
        for part, weight in each.items():
            total[part] += factor * weight
    return {part: weight for part, weight in total.items() if weight}


def slope(expression: Node, by: str, values: Callable[[Node], Vector]) -> Any:
    """A number, or one for each row."""
    with np.errstate(all="ignore"):
        return differentiate(expression, values, [column(by)])[1][0]


def differentiate(expression: Node, values: Callable[[Node], Any], by: Sequence[Node] = ()) -> tuple[Any, list[Any]]:
    """The value, and its exact derivative by each of some leaves, in one sweep up the tree and one down (reverse mode).

    `values` gives those of the columns and parameters, in any shapes that broadcast together.
    """
    value, way = _forward(expression, values, {leaf: k for k, leaf in enumerate(by)})
    slopes: list[Any] = [None] * len(by)
    if way is not None:
        _backward(way, None, slopes)
    return value, [0.0 if each is None else each for each in slopes]


# These two are not closures: a recursive closure is a cycle, which would hold its arrays until the collector runs.
def _forward(node: Node, values: Callable[[Node], Any], places: Mapping[Node, int]) -> tuple[Any, Any]:
    """The value, and the way back down to the leaves in `places`, if any are below."""
    if node.op == "number":
        return np.float64(node.value), None
    if node.op not in ARITHMETIC:
        return values(node), places.get(node)
    arguments, ways = zip(*[_forward(each, values, places) for each in node.args], strict=True)
    result = ARITHMETIC[node.op](*arguments)
    is_flat = node.op in CONDITIONS or ways.count(None) == len(ways)
    return result, None if is_flat else (node.op, result, arguments, ways)


def _backward(way: Any, outer: Any, slopes: list[Any]) -> None:
    """Add to the leaves' `slopes` by the chain rule. An `outer` derivative of None stands for 1."""
    if isinstance(way, int):
        outer = 1.0 if outer is None else outer
        slopes[way] = outer if slopes[way] is None else _sum_of_uses(slopes[way], outer)
        return
    op, result, arguments, ways = way
    for partial, each in zip(_SMOOTH[op][1:], ways, strict=True):
        if each is not None:
            inner = partial and partial(result, *arguments)
            _backward(each, outer if inner is None else inner if outer is None else outer * inner, slopes)


def at_limits(slopes: Any) -> Any:
    """At a dose of zero, or where e^x overflows, a curve is on its plateau and the chain rule gives 0 x infinity."""
    return np.where(np.isnan(slopes), 0.0, slopes)


def _sum_of_uses(one: Any, other: Any) -> Any:
    """In a * x^b + b * z, the first use of b is at its limit where x is zero, and the second still counts."""
    total = one + other
    return at_limits(one) + at_limits(other) if np.isnan(total).any() else total


@dataclass(frozen=True)
class Inverse:
    """Of function(column + constant)."""

    function: str
    column: str
    constant: float = 0.0

    @classmethod
    def of(cls, target: Node) -> "Inverse | None":
        if target.op not in _INVERSES:
            return None
        (inside,) = target.args
        match inside:
            case Node("column", _, str(name)):
                return cls(target.op, name)
            case Node("+" | "-", (Node("column", _, str(name)), Node("number", _, float(constant)))) | Node(
                "+", (Node("number", _, float(constant)), Node("column", _, str(name)))
            ):
                return cls(target.op, name, constant if inside.op == "+" else -constant)
        return None

    def __call__(self, values: Vector) -> Vector:
        with np.errstate(over="ignore"):
            return _INVERSES[self.function](values) - self.constant
