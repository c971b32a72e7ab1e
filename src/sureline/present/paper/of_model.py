"""One model's table for a paper."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from sureline.design.terms import Term
from sureline.formatting import format_number
from sureline.inference.hypotheses import TermTest
from sureline.language import _, sentences
from sureline.model import Model
from sureline.model.groups import groups_of
from sureline.names import listed
from sureline.present import methods
from sureline.present.methods import measure, penalty_facts
from sureline.present.paper.digits import Cell, estimate_cells, p_cell, ratio_cells
from sureline.present.paper.entries import Entry, entries, figures
from sureline.present.paper.writing import Line, PaperTable
from sureline.present.reading import class_sentences, size_sentence


def model_rows(model: Model, tests: Sequence[TermTest]) -> list[dict[str, Any]]:
    """The same table as plain data, with every digit."""
    shown, p_values, rows = measure(model), {test.name: test.p_value for test in tests}, []
    names = {term: group.name for group in groups_of(model) for term in group.terms}
    for entry in entries(model):
        row: dict[str, Any] = {"class": entry.label} if model.layout.copies > 1 else {}
        row |= {"term": entry.name, "level": entry.level, "reference": entry.is_reference}
        row |= {"per": entry.step} if shown.is_ratio else {}
        row |= zip((shown.key, "lower", "upper"), figures(model, entry), strict=True)
        row["p_value"] = entry.p_value
        row["term_p_value"] = p_values.get(names.get(entry.term, "") if entry.term else "")
        rows.append(row | ({"aliased": entry.is_aliased} if model.findings.dropped_terms else {}))
    return rows


def model_table(model: Model, tests: Sequence[TermTest]) -> PaperTable:
    """A column gives the whole terms' tests, where they say more than a coefficient's own."""
    groups = groups_of(model)
    alone = {each.name for each in groups if len(each.rows) == 1 and not each.relatives}
    polynomials: dict[Term | None, str] = {term: each.name for each in groups for term in each.terms if each.terms[1:]}
    whole, found = {test.name: test for test in tests if test.name not in alone}, entries(model)
    lines, unshown, straight = [], dict(whole), {each.name for each in groups}
    for label, of_class in groupby(found, lambda entry: entry.label):
        lines += [] if label is None else [Line([class_heading(model, label)], is_heading=True)]
        for _term, group in groupby(of_class, lambda entry: entry.term):
            first, *others = group
            if label is None and (test := unshown.pop(polynomials.get(first.term, ""), None)):
                lines.append(Line([_crossed(test.name), "", "", "", p_cell(test.p_value)]))
            test = unshown.pop(first.name, None) if label is None else None
            overall = p_cell(None if test is None else test.p_value)
            if first.level is None:
                lines.append(Line([term_label(first) + mark(first), *_cells(model, first), overall]))
                continue
            lines.append(Line([term_label(first), "", "", "", overall]))
            for each in (first, *others):
                lines.append(Line([(each.level or "") + mark(each), *_cells(model, each)], indented=True))
    lines += [Line([_("All classes")], is_heading=True)] if unshown and model.layout.copies > 1 else []
    for name, test in unshown.items():
        lines.append(Line([_crossed(name), "" if name in straight else _("Curve"), "", "", p_cell(test.p_value)]))
    header = [_("Term"), measure(model).heading]
    header += [_("{level:g}% CI", level=95), _("p-value")] * bool(model.findings.inference) + [_("Overall p")] * bool(
        whole
    )
    lines = [line._replace(cells=line.cells[: len(header)]) for line in lines]
    footnote = [size_sentence(model), *class_sentences(model), *methods.inference_sentences(model)]
    footnote += methods.cluster_cautions(model)
    footnote += [methods.whole_term_sentence(list(whole.values()), in_paper=True)] if whole else []
    footnote += [*methods.interaction_sentences(model), *alias_sentences(found), *_fit_sentences(model)]
    return PaperTable(methods.title(model), header, lines, sentences(*footnote))


def mark(entry: Entry) -> str:
    return " \N{DAGGER}" if entry.is_aliased else ""


def alias_sentences(found: Iterable[Entry]) -> list[str]:
    if not any(each.is_aliased for each in found):
        return []
    sentence = _(
        "\N{DAGGER} The data cannot tell this apart from a term that is not estimable, so it is not an effect of its "
        "own: it would change if another term or level were dropped instead."
    )
    return [sentence]


def class_heading(model: Model, label: str) -> str:
    return _("{label} against {reference}", label=label, reference=model.outcome.class_texts[0])


def term_label(entry: Entry) -> str:
    if entry.term is None:
        return _("Intercept")
    factors = [each.name for each in entry.term.numbers] + [each.name for each in entry.term.categories]
    name = " \N{MULTIPLICATION SIGN} ".join(factors[k] for k in entry.term.order or range(len(factors)))
    return name if entry.step in (None, 1) else _("{term}, per {step}", term=name, step=format_number(entry.step or 1))


def estimate_and_interval(model: Model, entry: Entry) -> tuple[Cell, str]:
    if entry.coefficient is None:
        return _("Reference") if entry.is_reference else _("Not estimable"), ""
    return (ratio_cells if measure(model).is_ratio else estimate_cells)(*figures(model, entry))


def _cells(model: Model, entry: Entry) -> list[Cell]:
    return [*estimate_and_interval(model, entry), p_cell(entry.p_value)]


def _crossed(name: str) -> str:
    return name.replace(":", " \N{MULTIPLICATION SIGN} ")


def _fit_sentences(model: Model) -> list[str]:
    facts, r_squared = penalty_facts(model)[:1], model.findings.goodness.r_squared
    facts += [_("The model includes {offset} as an offset.", offset=each.name) for each in model.design.offsets]
    facts += [_("Each {column} has a level of its own.", column=name) for name in model.formula.absorbed]
    if measure(model).is_ratio and (unreferenced := _without_reference(model)):
        facts.append(_("Each level of {columns} shows its own value, which is no ratio.", columns=listed(unreferenced)))
    if r_squared is not None and model.design.terms:
        facts.append(_("{name} = {value}.", name=methods.r_squared_name(model), value=r_squared_text(r_squared)))
    return [*facts, _("CI, confidence interval.")] if model.findings.inference else facts


def _without_reference(model: Model) -> list[str]:
    plain = (term for term in model.design.coded if not term.numbers and not term.absorbed)
    if model.design.intercept:  # then a dropped level is the reference
        return []
    return [term.name for term in plain if not any(each.contrasts for each in term.categories)]


def r_squared_text(value: float) -> str:
    """A calibration's 0.99987 is not 1.000."""
    return next(
        (text for places in range(3, 8) if (text := f"{value:.{places}f}")[-2:] != "99" and float(text) < 1), "1"
    )
