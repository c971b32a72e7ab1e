"""The summary's tables of coefficients and of whole terms, as rows of text."""

from collections.abc import Callable, Sequence
from itertools import groupby

from sureline.doors import door
from sureline.formatting import format_number
from sureline.inference.boundary import Crossing
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Coefficient
from sureline.model import Model
from sureline.model.groups import groups_of, slots_of
from sureline.present.methods import kept_terms
from sureline.present.paper.entries import exponentiated, measure
from sureline.table.labels import label_text

MOST_TERMS_PRINTED = 20
Rows = list[list[str]]  # a header, then the others


def coefficient_table(model: Model, most: int | None) -> Rows:
    """Where a term has a ratio, the interval shown is the ratio's, and stands beside it."""
    design, terms, ratio = model.parameters, kept_terms(model), measure(model)
    owners = [design.owners.get(slot) for slot in slots_of(design, terms)]
    runs = [list(run) for _, run in groupby(range(len(terms)), lambda k: (terms[k].label, owners[k]))]
    with_ratio = {
        owner for owner, term in zip(owners, terms, strict=True) if ratio and owner and term.name in model.steps
    }
    # The intercept's own interval is seldom wanted, and is not worth a column.
    is_all_ratios = any(owners) and all(term is None or term in with_ratio for term in owners)
    rows = []
    most = most and most * min(model.layout.copies, 2)
    for run, shown in zip(runs, _shares(list(map(len, runs)), most), strict=False):
        for k in run[:shown]:
            rows.append(_cells(terms[k], with_interval=not is_all_ratios))
            if owners[k] in with_ratio:
                step = model.steps.get(terms[k].name)
                value, lower, upper = exponentiated(terms[k], step)
                per = "" if step is None or (step == 1 and _is_flag(model, terms[k].name)) else f" per {step:,.15g}"
                rows[-1][ratio or ""] = "" if value is None else format_number(value) + per
                rows[-1]["its 95% interval"] = _interval(lower, upper) if terms[k].lower is not None else ""
        if shown < len(run):
            owner = owners[run[0]]
            rows.append({"term": f"({len(run) - shown:,} more of {owner.name if owner else ''})"})
    if most and len(runs) > most:
        where = "--json" if door() == "command" else "to_dict()"
        rows.append({"term": f"({sum(map(len, runs[most:])):,} more: see {where})"})
    return _used(rows)


def cut_table(cuts: Sequence[Coefficient]) -> Rows:
    header, *rows = _used([_cells(cut, with_interval=True) for cut in cuts])
    return [["cut", *header[1:]], *rows]


def printed_tests(model: Model, tests: Sequence[TermTest]) -> list[TermTest]:
    """Without the tests of lone numbers, which would repeat their coefficients' p-values."""
    plain = {
        group.name
        for group in groups_of(model)
        if group.df == len(group.rows) == 1 and not group.relatives and not group.terms[0].categories
        if len(group.terms[0].numbers) == 1
    }
    return [test for test in tests if test.name not in plain]


def test_table(tests: Sequence[TermTest], most: int | None) -> Rows:
    statistics = {"F" if test.kind == "F" else "chi-squared" for test in tests if test.statistic is not None}
    header = ["whole term", "df", statistics.pop() if len(statistics) == 1 else "statistic", "p-value"]
    more = [[f"({len(tests) - most:,} more)", "", "", ""]] if most and len(tests) > most else []
    return [header, *([test.name, *test_cells(test)] for test in tests[:most]), *more]


def test_cells(test: TermTest) -> list[str]:
    statistic = "not testable" if test.statistic is None else format_number(test.statistic)
    return [f"{round(test.df, 1):g}", statistic, p_text(test.p_value)]


def p_text(p_value: float | None) -> str:
    return "" if p_value is None else f"{p_value:.2g}" if p_value > 1e-300 else "<1e-300"


def _is_flag(model: Model, name: str) -> bool:
    """Its ratio is of one value against the other."""
    extent = model.extents.get(name)
    return extent is not None and extent.is_binary and extent.high - extent.low == 1


def _shares(sizes: list[int], most: int | None) -> list[int]:
    """How many rows of each term to show. The longest give way first, and each keeps one."""
    if most is None or sum(sizes) <= most:
        return sizes
    sizes = sizes[:most]
    cap = next((c for c in range(most, 3, -1) if sum(min(size, c) for size in sizes) <= most), 3)
    return [size if size <= cap else cap - 1 for size in sizes]


def _cells(term: Coefficient, with_interval: bool) -> dict[str, str]:
    return {
        "class": "" if term.label is None else label_text(term.label),
        "term": term.name,
        "coef": format_number(term.coef),
        "std err": "" if term.std_err is None else format_number(term.std_err),
        "df": "" if term.df is None else f"{term.df:,.{int(term.df < 100)}f}",
        "95% interval": _interval(term.lower, term.upper) if with_interval and term.lower is not None else "",
        "p-value": p_text(term.p_value),
    }


def _interval(lower: float | None, upper: float | None) -> str:
    return " to ".join("inf" if end is None else format_number(end) for end in (lower, upper))


def _used(rows: list[dict[str, str]]) -> Rows:
    names = [name for name in {name: None for row in rows for name in row} if any(row.get(name) for row in rows)]
    return [names, *([row.get(name, "") for name in names] for row in rows)]


def crossing_interval(crossing: Crossing, shown: Callable[[float], str]) -> str:
    if crossing.lower is None and crossing.upper is None:
        return "unbounded"
    return " to ".join("unbounded" if end is None else shown(end) for end in (crossing.lower, crossing.upper))
