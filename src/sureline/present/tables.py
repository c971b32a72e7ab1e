"""Coefficients, tests of whole terms and scores, as rows of text."""

from collections.abc import Callable, Sequence
from itertools import groupby, zip_longest
from typing import Any

import numpy as np

from sureline.assess.associations import prominence
from sureline.assess.scores import hit_rates
from sureline.doors import door
from sureline.families import Outcome
from sureline.formatting import format_number
from sureline.inference.boundary import Crossing
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Coefficient
from sureline.language import _, joined, pgettext
from sureline.model import Model
from sureline.model.findings import CurveSummary
from sureline.model.whole_terms import groups_of, slots_of
from sureline.present.documents import interval_text
from sureline.present.methods import kept_terms, key_parameters, measure
from sureline.present.paper import exponentiated
from sureline.table.labels import label_text

MOST_TERMS_PRINTED = 20
Rows = list[list[str]]  # a header, then the others
_SCORES = {
    "accuracy": _("accuracy"),
    "classes_off": _("mean classes off"),
    "recall": _("recall"),
    "precision": pgettext("of a classifier", "precision"),
    "auc": "AUC",
    "log_loss": _("log loss"),
    "mean_deviance": _("mean deviance"),
    "deviance_explained": _("deviance explained"),
    "rmse": "RMSE",
    "mae": "MAE",
    "r_squared": _("R-squared"),
}


def coefficient_table(model: Model, most: int | None) -> Rows:
    """Where a term has a ratio, the interval shown is the ratio's, and stands beside it."""
    design, terms, ratio = model.parameters, kept_terms(model), measure(model)
    owners = [design.owners.get(slot) for slot in slots_of(design, terms)]
    runs = [list(run) for _key, run in groupby(range(len(terms)), lambda k: (terms[k].label, owners[k]))]
    stepped = {owner for owner, term in zip(owners, terms, strict=True) if owner and term.name in model.steps}
    with_ratio = stepped if ratio.is_ratio else set()
    # The intercept's own interval is seldom wanted, and is not worth a column.
    is_all_ratios = any(owners) and all(term is None or term in with_ratio for term in owners)
    rows = [[*_header(_("term")), ratio.name, _("its 95% interval")]]
    is_profile = model.findings.inference is not None and model.findings.inference.kind == "F profile"
    most = most and most * min(model.layout.copies, 2)
    if most and len(runs) > most:  # those that stand out most go first
        sizes = prominence(model, terms)
        order = np.argsort([-sizes[run].max() if owners[run[0]] else -np.inf for run in runs], kind="stable")
        runs = [runs[k] for k in (*np.sort(order[:most]), *order[most:])]
    shares, key = _shares(list(map(len, runs)), most), key_parameters(model)
    keyed = [k for k, run in enumerate(runs[:most]) if owners[run[0]] in key]  # these have more room, of their own
    for k, share in zip(keyed, _shares([len(runs[k]) for k in keyed], most and 3 * most), strict=True):
        shares[k] = share
    for run, shown in zip(runs, shares, strict=False):
        by_coef = sorted(run, key=lambda k: terms[k].coef)  # of too many levels, the lowest and the highest
        for k in sorted(by_coef[: shown // 2] + by_coef[len(run) - shown + shown // 2 :]):
            rows.append(_cells(terms[k], not is_all_ratios, is_profile))
            if owners[k] in with_ratio:
                rows[-1] += _ratio_cells(model, terms[k])
        if shown < len(run):
            owner = owners[run[0]]
            rows.append(["", _("({count:,} more of {term})", count=len(run) - shown, term=owner.name if owner else "")])
    if most and len(runs) > most:
        where = {"command": "--json", "python": "to_dict()", "page": _("Table for a paper")}[door()]
        rows.append(["", _("({count:,} more: see {where})", count=sum(map(len, runs[most:])), where=where)])
    return without_empty_columns(rows)


def cut_table(cuts: Sequence[Coefficient]) -> Rows:
    return without_empty_columns([_header(_("cut")), *(_cells(cut, with_interval=True) for cut in cuts)])


def curve_table(curves: Sequence[CurveSummary]) -> Rows:
    header: list[str] = [_("curve"), _("effective degrees of freedom"), _("bases")]
    return [header, *([f"f({curve.name})", f"{curve.edf:.1f}", str(curve.n_bases)] for curve in curves)]


def printed_tests(model: Model, tests: Sequence[TermTest]) -> list[TermTest]:
    """Without the tests of lone numbers, which would repeat their coefficients' p-values."""
    plain = {
        group.name
        for group in groups_of(model)
        if group.df == len(group.rows) == 1 and not group.relatives and not group.terms[0].categories
        if len(group.terms[0].numbers) == 1
    }
    return [test for test in tests if test.name not in plain]


def test_table(tests: Sequence[TermTest]) -> Rows:
    is_f = {test.kind == "F" for test in tests if test.statistic is not None}
    statistic = _("statistic") if len(is_f) != 1 else "F" if True in is_f else _("chi-squared")
    header = [_("whole term"), _("df"), statistic, _("p-value")]
    return [header, *([test.name, *test_cells(test)] for test in tests)]


def shortened(rows: Rows, most: int | None) -> Rows:
    if most is None or len(rows) - 1 <= most:
        return rows
    return [*rows[: most + 1], [_("({count:,} more)", count=len(rows) - 1 - most), *[""] * (len(rows[0]) - 1)]]


def test_cells(test: TermTest) -> list[str]:
    statistic = _("not testable") if test.statistic is None else format_number(test.statistic)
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


def _header(name: str) -> list[str]:
    return [_("class"), name, _("coef"), _("std err"), _("df"), _("{level:g}% interval", level=95), _("p-value")]


def _cells(term: Coefficient, with_interval: bool, is_profile: bool = False) -> list[str]:
    return [
        "" if term.label is None else label_text(term.label),
        term.name,
        number_cell(term.coef),
        number_cell(term.std_err),
        "" if term.df is None else ">9,999" if term.df > 9999 else f"{term.df:,.{int(term.df < 100)}f}",
        _own_interval(term, is_profile) if with_interval else "",
        p_text(term.p_value),
    ]


def _ratio_cells(model: Model, term: Coefficient) -> list[str]:
    step = model.steps.get(term.name)
    value, lower, upper = exponentiated(term, step)
    ratio = number_cell(value)
    if ratio and step is not None and not (step == 1 and _is_flag(model, term.name)):
        ratio = _("{ratio} per {step:,.15g}", ratio=ratio, step=step)
    return [ratio, "" if term.lower is None else _interval(lower, upper)]


def number_cell(value: float | None) -> str:
    return "" if value is None else format_number(value)


def _own_interval(term: Coefficient, is_profile: bool) -> str:
    """Only an equation's can be open."""
    return interval_text(number_cell(term.lower), number_cell(term.upper)) or (_("unbounded") if is_profile else "")


def _interval(lower: float | None, upper: float | None) -> str:
    return interval_text(number_cell(lower) or "inf", number_cell(upper) or "inf")


def without_empty_columns(rows: Rows) -> Rows:
    """Cells left off the end of a row are empty."""
    columns = (column for column in zip_longest(*rows, fillvalue="") if any(column[1:]))
    return list(map(list, zip(*columns, strict=True)))


def crossing_interval(crossing: Crossing, shown: Callable[[float], str]) -> str:
    ends = ("" if end is None else shown(end) for end in (crossing.lower, crossing.upper))
    return interval_text(*ends) or _("unbounded")


def score_table(model: Model, columns: Sequence[tuple[str, dict[str, Any]]]) -> Rows:
    """A column for each heading and its scores, and one for the first one's model with no features."""
    headings, sets = zip(*columns, (_("no features"), columns[0][1]["no_features"]), strict=True)
    keys = [key for key in _SCORES if any(isinstance(scores.get(key), float) for scores in sets)]
    # The summary's R-squared is of a transformed target, and this one is not.
    names = _SCORES | ({} if model.inverse is None else {"r_squared": _("R-squared of {target}", target=model.target)})
    return [
        [pgettext("of a model", "score"), *headings],
        *([names[key], *(number_cell(each.get(key)) for each in sets)] for key in keys),
    ]


def confusion_table(outcome: Outcome, counts: dict[str, Any]) -> Rows:
    """With many classes, each one's recall and precision stand in the margins."""
    labels = outcome.class_texts or [_("failure"), _("success")]
    observed = [_("observed {label}", label=label) for label in labels]
    if not outcome.family.several_scores:
        cells = list(map(number_cell, counts.values()))
        header = [outcome.name, *(_("predicted {label}", label=label) for label in labels)]
        return [header, [observed[0], *cells[:2]], [observed[1], *cells[2:]]]
    matrix = np.array([list(row.values()) for row in counts.values()], dtype=np.float64)
    rows = zip(observed, matrix.tolist(), hit_rates(matrix), strict=True)
    return [
        [_("{target}, predicted as", target=outcome.name), *labels, _SCORES["recall"]],
        *([name, *map(number_cell, [*row, recall])] for name, row, recall in rows),
        [_SCORES["precision"], *map(number_cell, hit_rates(matrix.T)), ""],
    ]


def spread_table(model: Model) -> list[list[str]]:
    """Of the random effects. Each shows its correlations with those above it."""
    rows: list[list[str]] = [
        [_("group"), _("levels"), _("random effect"), _("SD"), _("share of variance"), _("correlation")]
    ]
    shares = model.icc or {}
    for spread in model.spreads:
        group, correlations = spread.grouping, list(spread.correlations())
        for k, (name, sd) in enumerate(zip(group.names, spread.sd.tolist(), strict=True)):
            own = joined(
                _("{value:.2f} with {name}", value=value, name=first)
                for first, second, value in correlations
                if second == name and value is not None
            )
            start = ["", ""] if k else [group.name, f"{group.n_levels:,}"]
            rows.append([*start, name, format_number(sd), f"{shares[group.name]:.1%}" if shares else "", own])
    if (residual := model.findings.goodness.residual_sd) is not None:
        rest = f"{1 - sum(shares.values()):.1%}" if shares else ""
        rows.append([_("residual"), "", "", format_number(residual), rest, ""])
    return without_empty_columns(rows)
