"""What a formula's curves are made of: straight terms, to which the fit adds bases."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sureline.formula.tree import Formula, Node, call

Product = tuple[Node, ...]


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
