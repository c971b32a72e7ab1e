"""Arithmetic on a model's coefficients, such as a half-life or a ratio of potencies."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sureline.errors import SurelineError
from sureline.formula.grammar import parse_arithmetic
from sureline.formula.tree import ARITHMETIC, CONDITIONS, Node, column, differentiate, shown
from sureline.inference.uncertainty import LEVEL, Coefficient, finite
from sureline.language import _
from sureline.model import Model
from sureline.model.prediction import check_level
from sureline.model.whole_terms import term_roots
from sureline.names import listed, name_key
from sureline.notes import Note
from sureline.notes.answers import RestsOnOpenEnds
from sureline.table.labels import label_text


def combination(model: Model, expression: str, level: float = LEVEL) -> tuple[Coefficient, list[Note]]:
    """Its p-value is of its being zero, if it can be. With several classes, coefficients are named class:term."""
    check_level(level)
    model.require_listed()
    terms = model.findings.terms
    places = {
        each.name if each.label is None else f"{label_text(each.label)}:{each.name}": k for k, each in enumerate(terms)
    }
    tree = _parsed(expression, places)
    names = [name for name in tree.columns if name in places]
    if not names:
        raise SurelineError(_("{expression} uses no term of the model.", expression=shown(tree)))
    rows = [places[name] for name in names]
    values = {"pi": np.float64(math.pi)} | {name: np.float64(terms[places[name]].coef) for name in names}
    with np.errstate(all="ignore"):
        value, slopes = differentiate(tree, lambda leaf: values[str(leaf.value)], list(map(column, names)))
    if not np.isfinite([value, *slopes]).all():
        raise SurelineError(_("{expression} has no finite value or slope at the estimates.", expression=shown(tree)))
    if tree.op == "column" and level == LEVEL:  # its own interval may be a profile's
        return terms[rows[0]], []
    if model.sampling is None:
        return Coefficient(expression, float(value)), []
    roots, gradient = term_roots(model), np.array([slopes], dtype=np.float64)

    def combine(root: Any) -> Any:
        return gradient @ root[rows]

    with np.errstate(all="ignore"):
        figures = model.sampling.of_terms(roots).estimate(np.array([value]), combine, level)[:4, 0]
        if model.is_equation and _is_positive_ratio(tree, {name: terms[places[name]] for name in names}):
            # By the delta method on its logarithm, so the interval of b / a is that of a / b turned over.
            figures[1:] = *(value * np.exp(figures[1:3] / value - 1)), np.nan
        found = Coefficient(expression, float(value), *map(finite, figures))
        if len(rows) == 1 and level == LEVEL and (ends := _carried_over(tree, names[0], terms[rows[0]])):
            found = replace(found, lower=ends[0], upper=ends[1])
            return found if terms[rows[0]].std_err else replace(found, std_err=None, p_value=None), []
    unbounded = open_terms(model, [name.partition("[")[2][:-1] for name in names])
    return found, [RestsOnOpenEnds(expression, unbounded)] if unbounded else []


def _is_positive_ratio(tree: Node, terms: Mapping[str, Coefficient]) -> bool:
    """Between groups, as of potencies: ec50[a] / ec50[b] if both are clearly positive, or 10^(p[a] - p[b])."""

    def is_positive(node: Node) -> bool:
        if node.op == "column":
            return node.value not in terms or (terms[str(node.value)].lower or 0) > 0
        if node.op in ("*", "/"):
            return all(map(is_positive, node.args))
        return node.op in ("number", "exp") or (node.op == "^" and is_positive(node.args[0]))

    is_one_parameter = len({name.partition("[")[0] for name in terms}) == 1
    return len(terms) > 1 and is_one_parameter and is_positive(tree)


def open_terms(model: Model, levels: Collection[str]) -> tuple[str, ...]:
    """An equation's parameters that have an open interval, of those that are shared or are these levels' own."""
    terms = model.findings.terms if model.is_equation and model.sampling else ()
    return tuple(term.name for term in terms if None in (term.lower, term.upper) and is_of_levels(term.name, levels))


def is_of_levels(name: str, levels: Collection[str]) -> bool:
    return name.partition("[")[2][:-1] in ("", *levels)


def _carried_over(tree: Node, name: str, term: Coefficient) -> list[float | None]:
    """The interval of arithmetic on one term, from the term's own. There is none if the arithmetic turns within it.

    An end is open where the term's is, or lies beyond a pole, as a half-life's does if the rate may be zero.
    """
    ends: list[float | None] = []
    for end in (term.lower, term.upper):
        path = np.linspace(term.coef, term.coef if end is None else end, 1000)
        leaves = {column("pi"): np.float64(math.pi), column(name): path}
        values, (slopes,) = differentiate(tree, leaves.__getitem__, [column(name)])
        slopes = np.broadcast_to(slopes, path.shape)
        if (slopes * slopes[0] < 0).any() or not slopes[0]:
            return []
        is_unbroken = (np.diff(values) * np.diff(path) * slopes[0] >= 0).all()
        ends.append(finite(values[-1]) if end is not None and is_unbroken else None)
    return ends if slopes[0] > 0 else ends[::-1]


def _parsed(expression: str, places: dict[str, int]) -> Node:
    """A term's name stands for its coefficient even where it looks like arithmetic, as log(x) and a:b do."""
    if not isinstance(expression, str):
        raise SurelineError(_('An expression is text, such as "log(2) / rate".'))
    present = [name for name in places if name in expression and "`" not in name and not name.isdecimal()]
    names = "|".join(map(re.escape, sorted(present, key=len, reverse=True))) or "(?!)"
    quoted = re.sub(rf"`([^`]*)`|(?<![\w.\[])({names})(?![\w.(\[\]])", r"`\1\2`", expression)
    by_key = {name_key(name): name for name in places}
    tree = parse_arithmetic(quoted).renamed(lambda name: name if name in places else by_key.get(name_key(name), name))
    for node in tree.walk():
        is_smooth = node.op in (*ARITHMETIC, "number") and node.op not in CONDITIONS  # as the delta method needs
        if not is_smooth and not (node.op == "column" and node.value in (*places, "pi")):
            raise SurelineError(
                _("The model has no term {name!r}. Its terms are {names}.", name=node.name, names=listed(places, 20))
            )
    return tree
