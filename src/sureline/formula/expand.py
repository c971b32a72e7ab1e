"""Multiply a formula out into its terms, with R's meaning and in R's order, and one spelling for each factor."""

import math
from collections.abc import Collection, Sequence
from itertools import product

from sureline.errors import SurelineError
from sureline.formula.grammar import OF_NUMBERS, check_arithmetic
from sureline.formula.tree import BARS, Bar, Formula, Node, Product, call, column, number, shown
from sureline.language import N_, _
from sureline.policy import MAX_DEGREE, POLICY

Factors = frozenset[Node]
TermSet = dict[Factors, None]  # a set that keeps its order

_OF_TERMS = ("+", "-", "*", "/", ":", "neg", ".", "|")
_PRODUCTS_PER_TERM = 100  # most products can be repeats, so their number needs a limit of its own
# What cannot be part of an interaction.
_ALONE = {
    tuple(BARS): N_(
        "Random effects cannot be part of an interaction, as they are in {term}. Add them by themselves, as in "
        "y ~ a * b + (a | g)."
    ),
    ("s",): N_(
        "A curve cannot be part of an interaction, as it is in {term}. Write s(x, by=g) for a curve for each group, or "
        "s(x, z) for a surface."
    ),
    ("offset",): N_(
        "An offset has no coefficient, so it cannot be part of the interaction {term}. Add it by itself, as in "
        "y ~ a * b + offset(log(years))."
    ),
}


def expand(tree: Node, others: Sequence[str]) -> Formula:
    """The terms of a parsed formula. `others` are the columns that a dot stands for."""
    left, right = tree.args
    target = factor(left) if left.op == "C" else quantity(left)
    if target.op == "^":
        target = call("I", target)
    absorbed: tuple[str, ...] = ()
    if right.op == "|":
        right, absorbed = right.args[0], _absorbed(right.args[1])
    groups = [name for node in right.walk() if node.op in BARS for name in node.args[1].columns]
    expansion = _Expansion([name for name in others if name not in (*absorbed, *groups)])
    terms = expansion.in_order(expansion.terms(right))
    _check_alone(terms)
    bars = tuple(dict.fromkeys(bar for term in terms if term[0].op in BARS for bar in _bars(term[0], expansion.others)))
    offsets = tuple(term[0].args[0] for term in terms if term[0].op == "offset")
    terms = _with_groups([term for term in terms if term[0].op not in ("offset", *BARS)], absorbed)
    # Absorbed levels span the intercept, whether or not it was asked for.
    intercept = expansion.intercept or bool(absorbed)
    polynomials = tuple(dict.fromkeys(each.args[0] for each in expansion.places if each.op == "poly"))
    formula = Formula(target, tuple(terms), intercept, offsets, absorbed, polynomials, random=bars)
    _check_sides(formula)
    return formula


class _Expansion:
    def __init__(self, others: Sequence[str]) -> None:
        self.others = others
        self.intercept = True
        self.places: dict[Node, int] = {}  # R orders a term's factors by where the formula first names them
        self.dotted: TermSet = {}
        self.products = 0

    def terms(self, node: Node, adding: bool = True) -> TermSet:
        """`adding` is false within what is being taken away, where 1 removes the intercept and 0 restores it."""
        match node.op:
            case "number" if node.value in (0, 1):
                self.intercept = bool(node.value) == adding
                return {}
            case "number":
                raise SurelineError(
                    _(
                        "The number {number} is not a term: only 0 and 1 are, for the intercept. Arithmetic goes "
                        "inside I(), and a column with that name in backticks, as in `{number}`.",
                        number=node.text(),
                    )
                )
            case ".":
                self.dotted = self.dotted or {self._term(column(name)): None for name in self.others}
                return self.dotted
            case "+":
                return self.terms(node.args[0], adding) | self.terms(node.args[1], adding)
            case "-" | "neg":
                kept = self.terms(node.args[0], adding) if node.op == "-" else {}
                return self._without(kept, self.terms(node.args[-1], not adding))
            case ":" | "*" | "/":
                return self._crossed(node, adding)
            case "^" if _is_crossing(node):
                return self._raised(node, adding)
            case "|":
                raise SurelineError(_("A formula has one | at most, as in y ~ x | firm. Keep one."))
        if node.op == "offset" and not adding:
            raise SurelineError(
                _("An offset cannot be taken away. Write + offset(-({term})).", term=shown(node.args[0]))
            )
        return {self._term(node if node.op in BARS else factor(node)): None}

    def _term(self, node: Node) -> Factors:
        _check_count(width(node))
        for each in (node, *powers(node)):
            self.places.setdefault(each, len(self.places))
        return frozenset([node])

    def _crossed(self, node: Node, adding: bool) -> TermSet:
        if not all(_has_factor(each) for each in node.args):
            raise SurelineError(
                _(
                    "In {term}, {operator} joins terms, and a number is not one. For arithmetic, use I(), as in I(x / "
                    "2). A column whose name is a number goes in backticks.",
                    term=shown(node),
                    operator=node.op,
                )
            )
        left, right = (self.terms(each, adding) for each in node.args)
        if node.op == "/":
            return left | self._products([frozenset().union(*left)], right) if left else {}
        products = self._products(left, right)
        return products if node.op == ":" else left | right | products

    def _raised(self, node: Node, adding: bool) -> TermSet:
        order = whole(node.args[1])
        if not order:
            raise SurelineError(
                _(
                    "{term} crosses terms, so its power must be a whole number from 1 up. For arithmetic, write "
                    "I({term}).",
                    term=shown(node),
                )
            )
        terms = base = self.terms(node.args[0], adding)
        for _step in range(order - 1):
            before, terms = terms, self._products(base, terms)
            if list(terms) == list(before):
                break
        return terms

    def _products(self, left: Collection[Factors], right: Collection[Factors]) -> TermSet:
        self.products += len(left) * len(right)
        _check_count(self.products // _PRODUCTS_PER_TERM)
        found: TermSet = {}
        for one, other in product(left, right):
            found[one | other] = None
            _check_count(len(found))
        return found

    def _without(self, terms: TermSet, removed: TermSet) -> TermSet:
        gone = {frozenset(each) for term in removed for each in self._without_poly(term)}
        kept: TermSet = {}
        for term in terms:
            parts = [frozenset(each) for each in self._without_poly(term)] if _has_poly(term) else [term]
            if gone.isdisjoint(parts):
                kept[term] = None
            else:
                kept |= dict.fromkeys(each for each in parts if each not in gone)
        return kept

    def _without_poly(self, term: Factors) -> list[Product]:
        """A term as ordered factors. Until here `poly` is one factor, as in R, so it is not crossed with itself."""
        factors = sorted(term, key=self.places.__getitem__)
        if not _has_poly(term):
            return [tuple(factors)]
        _check_count(math.prod(map(width, factors)))
        parts = [each[::-1] for each in product(*map(powers, reversed(factors)))]  # the first varies fastest
        if any(len(set(each)) < len(each) for each in parts):
            raise SurelineError(
                _(
                    "{term} multiplies a polynomial by one of its own powers. Raise its degree instead.",
                    term=_shown_term(factors),
                )
            )
        return parts

    def in_order(self, terms: TermSet) -> list[Product]:
        _check_count(sum(math.prod(map(width, term)) for term in terms if term not in self.dotted))
        found: dict[Factors, Product] = {}
        for term in sorted(terms, key=len):
            for each in self._without_poly(term):
                found.setdefault(frozenset(each), each)
        return list(found.values())


def _shown_term(factors: Sequence[Node]) -> str:
    return ":".join(map(shown, factors))


def _has_poly(term: Factors) -> bool:
    return any(each.op == "poly" for each in term)


def _has_factor(node: Node) -> bool:
    return any(each.op in ("column", ".") for each in node.walk())


def _is_crossing(node: Node) -> bool:
    """Whether `^` crosses several terms, as opposed to raising one factor to a power."""
    base = node.args[0]
    return _is_crossing(base) if base.op == "^" else base.op in _OF_TERMS


def _check_count(count: int) -> None:
    if count > POLICY.most_terms:
        raise SurelineError(
            _(
                "The formula multiplies out to more than {limit:,} terms, which is the limit. Cross fewer columns, or "
                "name the interactions that you want, as in a + b + c + a:b.",
                limit=POLICY.most_terms,
            )
        )


def _absorbed(node: Node) -> tuple[str, ...]:
    if node.op == "+":
        return tuple(dict.fromkeys(name for each in node.args for name in _absorbed(each)))
    if node.op not in ("column", "C"):
        raise SurelineError(
            _(
                "After | come the names of columns, joined by +, and {term} is not one. Write it before the bar, or "
                "make a column that has a label for each of its levels.",
                term=shown(node),
            )
        )
    return (factor(node).columns[0],)


def _bars(node: Node, others: Sequence[str]) -> list[Bar]:
    """(1 | a / b) stands for (1 | a) + (1 | a:b)."""
    left, right = node.args
    if any(each.op not in ("column", "C", ":", "/") for each in right.walk()):
        raise SurelineError(
            _(
                "In {term}, after the bar comes a column's name, a:b for the combinations of two, or a / b for b "
                "within a. Give each grouping its own brackets, as in (1 | a) + (1 | b).",
                term=shown(node),
            )
        )
    if any(each.op in ("s", "offset", *BARS) for each in left.walk()):
        raise SurelineError(
            _(
                "In {term}, only plain terms can stand before the bar, as in (x | g) or (poly(x, 2) | g).",
                term=shown(node),
            )
        )
    effects, groups = _Expansion(others), _Expansion(())
    terms = tuple(effects.in_order(effects.terms(left)))
    if not (terms or effects.intercept):
        raise SurelineError(_("{term} gives the levels nothing. For an intercept each, write 1.", term=shown(node)))
    names = (call(":", *each).columns for each in groups.in_order(groups.terms(right)))
    return [Bar(terms, tuple(each), effects.intercept, node.op == "correlated") for each in names]


def _check_alone(terms: Sequence[Product]) -> None:
    for term in (each for each in terms if len(each) > 1):
        for ops, refusal in _ALONE.items():
            if any(each.op in ops for each in term):
                raise SurelineError(refusal(term=_shown_term(term)))


def _as_labels(name: str) -> set[Product]:
    return {(column(name),), (call("C", column(name)),)}


def _with_groups(terms: Sequence[Product], absorbed: Sequence[str]) -> list[Product]:
    """Each group of s(x, by=g) needs a level of its own, as its curve is centred."""
    present = set(terms).union(*map(_as_labels, absorbed))
    completed = []
    for term in terms:
        if term[0].op == "s" and (by := term[0].args[-1]).op == "by" and present.isdisjoint(_as_labels(by.columns[0])):
            completed.append(by.args)
            present.add(by.args)
        completed.append(term)
    return completed


def _check_sides(formula: Formula) -> None:
    if not formula.terms and not formula.intercept:
        raise SurelineError(_("The formula has no terms and no intercept, so there is nothing to fit. Add a term."))
    for name in formula.absorbed:
        if not _as_labels(name).isdisjoint(formula.terms):
            raise SurelineError(_("{column!r} is both a term and a column after |. Keep one of the two.", column=name))
    used = {
        name
        for term in (*formula.terms, *formula.random_terms, formula.offsets)
        for each in term
        for name in each.columns
    }
    # A change may be explained by its baseline, as in I(after - before) ~ before.
    if used.union(formula.absorbed).issuperset(formula.target.columns):
        raise SurelineError(
            _(
                "The target {target!r} is on both sides of ~, so it would be predicted from itself. Take {column!r} "
                "out of the right side.",
                target=formula.target.name,
                column=formula.target.columns[0],
            )
        )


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
