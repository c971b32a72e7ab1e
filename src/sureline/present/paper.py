"""A model as a paper lists it: by term, with reference levels, and as ratios where those are usual."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby, product
from typing import TYPE_CHECKING, Any

import numpy as np

from sureline.design.design import reference_slots
from sureline.design.terms import Scaled, Term
from sureline.doors import as_tuple, option
from sureline.errors import SurelineError
from sureline.formatting import format_number
from sureline.formula.tree import column
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Coefficient
from sureline.language import _, ngettext, sentences
from sureline.model import Model
from sureline.model.whole_terms import Aliases, groups_of, rows_by_term
from sureline.names import find_column, listed
from sureline.notes.fit import AtBound, OpenEnds, SecondMinimum
from sureline.present import methods
from sureline.present.documents import Cell, Line, PaperTable, decimals_for, estimate_cells, fixed, p_cell, ratio_cells
from sureline.present.methods import class_sentences, measure, penalty_facts, size_sentence, spread_sentences
from sureline.table.labels import label_text

if TYPE_CHECKING:
    import polars as pl

RATIO_ERRORS = _("The standard error of a ratio is the ratio times that of its logarithm.")
TIMES = " \N{MULTIPLICATION SIGN} "
_TEXT = {"class", "feature", "level", "term", "versus", "within"}


@dataclass(frozen=True)
class Entry:
    label: str | None  # its class
    term: Term | None  # None for the intercept
    level: str | None
    coefficient: Coefficient | None  # None for a reference level, and for one that could not be estimated
    is_reference: bool = False
    is_ratio: bool = False  # the table gives e^coefficient
    step: float | None = None  # of a number, which a ratio is for
    is_aliased: bool = False  # its value depends on which redundant coefficient was dropped
    cell: frozenset[tuple[str, str]] = frozenset()  # each category of its term, with its level

    @property
    def p_value(self) -> float | None:
        return None if self.coefficient is None else self.coefficient.p_value

    @property
    def name(self) -> str:
        return "intercept" if self.term is None else self.term.name

    @property
    def term_label(self) -> str:
        if self.term is None:
            return _("Intercept")
        factors = [each.name for each in self.term.numbers] + [each.name for each in self.term.categories]
        name = TIMES.join(factors[k] for k in self.term.order or range(len(factors)))
        step = self.step or 1
        return name if step == 1 else _("{term}, per {step}", term=name, step=format_number(step))

    @property
    def mark(self) -> str:
        return " \N{DAGGER}" if self.is_aliased else ""

    @property
    def figures(self) -> tuple[float | None, float | None, float | None]:
        """The estimate and its bounds, on the table's scale."""
        if (found := self.coefficient) is None:
            return (float(self.is_ratio) if self.is_reference else None), None, None
        return exponentiated(found, self.step) if self.is_ratio else (found.coef, found.lower, found.upper)

    @property
    def estimate_and_interval(self) -> tuple[Cell, str]:
        if self.coefficient is None:
            return _("Reference") if self.is_reference else _("Not estimable"), ""
        return (ratio_cells if self.is_ratio else estimate_cells)(*self.figures)

    @property
    def std_err(self) -> Cell:
        """On the table's scale, and to the estimate's decimals unless it needs more."""
        value, lower, upper = self.figures
        if value is None or self.coefficient is None or (std_err := self.coefficient.std_err) is None:
            return ""
        if self.is_ratio:
            std_err, lower, upper = std_err * value * (self.step or 1), None, None
        lower, upper = (-3 * std_err, 3 * std_err) if lower is None or upper is None else (lower, upper)
        return fixed(std_err, decimals_for(value, lower, upper))

    @property
    def cells(self) -> list[Cell]:
        estimate, interval = self.estimate_and_interval
        return [estimate, self.std_err, interval, p_cell(self.p_value)]

    def row(self, key: str, with_class: bool, with_step: bool) -> dict[str, Any]:
        """As plain data, with every digit. `key` names the estimate."""
        row: dict[str, Any] = {"class": self.label} if with_class else {}
        row |= {"term": self.name, "level": self.level, "reference": self.is_reference}
        row |= {"per": self.step} if with_step else {}
        return row | dict(zip((key, "lower", "upper"), self.figures, strict=True)) | {"p_value": self.p_value}


def folded_terms(models: Sequence[Model], fold: str | Sequence[str]) -> set[Term | None]:
    """Those of these categories, which take one line each."""
    terms = [term for model in models for term in model.parameters.terms]
    known = list(dict.fromkeys(each.name for term in terms for each in term.categories))
    try:
        chosen = {find_column(name, known) for name in as_tuple(fold)}
    except SurelineError as error:
        fault = _("{option} takes a category that a model uses.", option=option("fold"))
        raise SurelineError(sentences(fault, error.args[0] if known else "")) from None
    return {term for term in terms if any(each.name in chosen for each in term.categories)}


def exponentiated(coefficient: Coefficient, step: float | None) -> tuple[float | None, float | None, float | None]:
    """The ratio and its bounds."""
    logs = (coefficient.coef, coefficient.lower, coefficient.upper)
    ratio, lower, upper = (None if x is None or x * (step or 1) > 700 else math.exp(x * (step or 1)) for x in logs)
    return ratio, lower, upper


def entries(model: Model) -> list[Entry]:
    """Beside ratios the intercept, which is none, is left out. So are the weights of a basis, and a lasso's zeros."""
    design, is_ratio, found = model.parameters, measure(model).is_ratio, []
    references, aliased = _aliased(model)
    for label, group in groupby(model.findings.terms, lambda each: each.label):
        own = list(group)
        text, by_term = None if label is None else label_text(label), rows_by_term(design, own)
        if design.n_unlisted:
            found += [Entry(text, _unlisted(each.name), None, each, is_ratio=is_ratio) for each in own]
            continue
        if None in by_term and not is_ratio:
            intercept = own[by_term[None][0]]
            found.append(Entry(text, None, None, intercept, is_aliased=intercept in aliased))
        for term in design.terms:
            if model.spec.l1_ratio and not any(own[k].coef for k in by_term.get(term, ())):
                continue
            if term.basis is None and (term in by_term or term.curve is None) and not term.absorbed:
                step = model.steps.get(term.name) if is_ratio else None
                by_name = {own[k].name: own[k] for k in by_term.get(term, ())}
                found += [
                    replace(each, label=text, is_ratio=is_ratio, step=step, is_aliased=each.coefficient in aliased)
                    for each in _of_term(term, by_name, references)
                ]
    return found


def _aliased(model: Model) -> tuple[set[str], set[Coefficient]]:
    """The dropped cells that serve as references, and the coefficients that depend on any other that was dropped."""
    design, terms = model.parameters, model.findings.terms
    if (aliases := Aliases.of(model.formula, design, terms, model.findings.notes)) is None:
        return set(), set()
    slots = (slot for term in set(aliases.owners) for slot in reference_slots(design, term, model.spec.reference))
    references = {design.names.get(slot) for slot in slots}.intersection(aliases.names)
    is_moved = aliases.vectors[:, [name not in references for name in aliases.names]].any(axis=1)
    return set(filter(None, references)), {terms[k] for k in np.flatnonzero(is_moved)}


def _unlisted(name: str) -> Term | None:
    return None if name == "intercept" else Term((Scaled(column(name)),))


def _of_term(term: Term, by_name: dict[str, Coefficient], references: set[str]) -> Iterator[Entry]:
    if not term.categories:
        yield Entry(None, term, None, by_name.get(term.name))
        return
    cells = product(*(each.levels for each in reversed(term.categories)))
    for levels, (name, is_free) in zip(cells, term.cells(), strict=True):
        if is_free or (len(term.categories) == 1 and not term.numbers):
            level = TIMES.join(reversed(levels))
            cell = frozenset(zip((each.name for each in reversed(term.categories)), levels, strict=True))
            yield Entry(None, term, level, by_name.get(name), not is_free or name in references, cell=cell)


def model_rows(model: Model, tests: Sequence[TermTest]) -> list[dict[str, Any]]:
    """The same table as plain data, with every digit."""
    shown, p_values, rows = measure(model), {test.name: test.p_value for test in tests}, []
    names = {term: group.name for group in groups_of(model) for term in group.terms}
    for entry in entries(model):
        row = entry.row(shown.key, model.layout.copies > 1, with_step=shown.is_ratio)
        row["term_p_value"] = p_values.get(names.get(entry.term, "") if entry.term else "")
        rows.append(row | ({"aliased": entry.is_aliased} if model.findings.dropped_terms else {}))
    return rows


def model_table(
    model: Model, tests: Sequence[TermTest], standard_errors: bool, fold: str | Sequence[str]
) -> PaperTable:
    """A column gives the whole terms' tests, where they say more than a coefficient's own."""
    groups = groups_of(model)
    alone = {each.name for each in groups if len(each.rows) == 1 and not each.relatives}
    polynomials: dict[Term | None, str] = {term: each.name for each in groups for term in each.terms if each.terms[1:]}
    whole, found = {test.name: test for test in tests if test.name not in alone}, entries(model)
    lines, unshown, straight = [], dict(whole), {each.name for each in groups}
    folded = folded_terms([model], fold)
    for label, of_class in groupby(found, lambda entry: entry.label):
        lines += [] if label is None else [Line([class_heading(model, label)], is_heading=True)]
        for _term, group in groupby(of_class, lambda entry: entry.term):
            first, *others = group
            if label is None and (test := unshown.pop(polynomials.get(first.term, ""), None)):
                lines.append(_term_line(test.name.replace(":", TIMES), test))
            test = unshown.pop(first.name, None) if label is None else None
            if first.level is None:
                lines.append(_term_line(first.term_label + first.mark, test, *first.cells))
            elif first.term in folded:
                lines.append(_term_line(first.term_label, test, folded_cell([first, *others])))
            else:
                lines.append(_term_line(first.term_label, test))
                lines += [Line([(e.level or "") + e.mark, *e.cells], indented=True) for e in (first, *others)]
    lines += [Line([_("All classes")], is_heading=True)] if unshown and model.layout.copies > 1 else []
    for name, test in unshown.items():
        lines.append(_term_line(name.replace(":", TIMES), test, "" if name in straight else _("Curve")))
    lines += spread_lines([model])
    interval = _("{level:g}% CI", level=95)
    header = [_("Term"), measure(model).heading, _("Std err"), interval, _("p-value"), _("Overall p")]
    has_errors = bool(model.findings.inference)
    is_shown = [True, True, has_errors and standard_errors, has_errors, has_errors, bool(whole)]
    header = list(compress(header, is_shown))
    lines = [line._replace(cells=list(compress(line.cells, is_shown))) for line in lines]
    footnote = [size_sentence(model), *class_sentences(model), *methods.inference_sentences(model)]
    footnote += methods.cluster_cautions(model) + ([] if model.family.is_quadratic else spread_sentences(model))
    footnote += [methods.whole_term_sentence(list(whole.values()), in_paper=True)] if whole else []
    footnote += [*methods.interaction_sentences(model), *alias_sentences(found), *_fit_sentences(model)]
    footnote += [RATIO_ERRORS] * (is_shown[2] and measure(model).is_ratio)
    return PaperTable(methods.title(model), header, lines, sentences(*footnote))


def _term_line(name: str, test: TermTest | None, *cells: Cell) -> Line:
    return Line([name, *cells, *[""] * (4 - len(cells)), p_cell(None if test is None else test.p_value)])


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


def folded_cell(found: Sequence[Entry]) -> str:
    return ngettext("{count:,} level", "{count:,} levels", len(found))


def _fit_sentences(model: Model) -> list[str]:
    facts, r_squared = penalty_facts(model)[:1], model.findings.goodness.r_squared
    facts += [_("The model includes {offset} as an offset.", offset=each.name) for each in model.design.offsets]
    if model.is_equation:
        facts.append(_("The equation is {equation}.", equation=model.formula_text))
        facts += [str(note) for note in model.findings.notes if isinstance(note, OpenEnds | AtBound | SecondMinimum)]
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


def frame_of(rows: Sequence[dict[str, Any]]) -> "pl.DataFrame":
    """A column keeps its type even where it is all gaps."""
    import polars as pl

    kinds = dict.fromkeys(_TEXT, pl.String) | {"reference": pl.Boolean, "aliased": pl.Boolean, "model": pl.Int64}
    return pl.DataFrame(rows, schema={name: kinds.get(name, pl.Float64) for name in (rows[0] if rows else ())})


def spread_lines(models: Sequence[Model]) -> list[Line]:
    """The random effects, with a cell for each model."""
    found = list(map(_spread_cells, models))
    lines = []
    for heading in dict.fromkeys(heading for each in found for heading in each):
        lines.append(Line([heading], is_heading=True))
        for name in dict.fromkeys(name for each in found for name in each.get(heading, ())):
            cells = [each.get(heading, {}).get(name, "") for each in found]
            lines.append(Line([name, *cells], indented=True))
    if lines and any(residuals := [each.findings.goodness.residual_sd for each in models]):
        cells = ["" if each is None else _sd_cell(each) for each in residuals]
        lines.append(Line([_("Residual SD"), *cells]))
    return lines


def _spread_cells(model: Model) -> dict[str, dict[str, Cell]]:
    found: dict[str, dict[str, Cell]] = {}
    for spread in model.spreads:
        group = spread.grouping
        own = found[_("Random effects of {group}", group=group.name)] = {_("Levels"): fixed(group.n_levels, 0)}
        for name, sd in zip(group.names, spread.sd.tolist(), strict=True):
            own[_("SD of {name}", name=name)] = _sd_cell(sd)
        for first, second, value in spread.correlations():
            own[_("Correlation of {first} and {second}", first=first, second=second)] = fixed(value, 2)
        if shares := model.icc:
            own[_("Share of variance (ICC)")] = fixed(shares[group.name], 2)
    return found


def _sd_cell(sd: float) -> Cell:
    """With three digits."""
    return fixed(sd, max(2 - int(f"{sd:e}".partition("e")[2]), 0) if sd else 0)
