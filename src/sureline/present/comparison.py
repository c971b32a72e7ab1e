"""Models side by side: as text, as HTML, as plain data and as a table for a paper."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from sureline.assess.comparison import NestedTest, compare_models, goodness_on_one_scale, held_at_bounds
from sureline.design.terms import Term
from sureline.language import _, sentences
from sureline.model import Model
from sureline.names import listed
from sureline.notes.answers import OtherData
from sureline.output import PathLike
from sureline.present import methods, paper
from sureline.present.documents import Cell, Line, PaperTable, fixed, p_cell
from sureline.present.methods import class_sentences, measure, size_sentence
from sureline.present.paper import RATIO_ERRORS, Entry, entries
from sureline.present.tables import MOST_TERMS_PRINTED, test_cells
from sureline.present.terminal import paragraphs, screen, table_lines

if TYPE_CHECKING:
    import polars as pl


class Comparison:
    """It prints as text, renders in a notebook, and `to_dict()` gives it as plain data."""

    def __init__(self, models: Sequence[Model], standard_errors: bool = False, fold: str | Sequence[str] = ()) -> None:
        self.models, self.standard_errors = models, standard_errors
        self.tests, self.notes = compare_models(models)
        self.goodness, self._folded = goodness_on_one_scale(models), paper.folded_terms(models, fold)

    def to_dict(self) -> dict[str, Any]:
        """Models are numbered from 1."""
        models = [
            {
                "formula": model.formula_text,
                "family": model.family.name,
                "method": model.findings.method,
                "errors": model.findings.errors,
                "n_rows": model.findings.reading.n_rows,
                "df": model.findings.goodness.edf,
                **{key: getattr(goodness, key) for key in ("log_likelihood", "aic", "bic", "r_squared")},
            }
            for model, goodness in zip(self.models, self.goodness, strict=True)
        ]
        tests = [
            {"smaller": each.smaller, "larger": each.larger}
            | {key: value for key, value in vars(each.test).items() if key != "name"}
            for each in self.tests
        ]
        return {"models": models, "tests": tests, "notes": list(map(str, self.notes))}

    def to_frame(self) -> "pl.DataFrame":
        """A row for each term and level of each model. `estimate` is a ratio wherever the printed table has one."""
        has_classes = any(model.layout.copies > 1 for model in self.models)
        rows = [{"model": k + 1} | entry.row("estimate", has_classes, with_step=True) for k, entry in self._entries()]
        return paper.frame_of(rows)

    def save(self, path: PathLike) -> None:
        """Write the table for a paper, as .docx, .xlsx, .md or .tex."""
        lines = [*self._term_lines(), *self._fit_lines()]
        for each in self.tests:
            cells: list[Cell] = [""] * len(self.models)
            cells[each.larger - 1] = p_cell(each.test.p_value)
            lines.append(Line([_("p against model {number}", number=each.smaller), *cells]))
        sizes = map(size_sentence, self.models if self._has_one_table else ())
        footnote = [*self._measures(), *sizes, *self._shared_classes]
        footnote += self._descriptions(with_formula=False)
        footnote += [each for model in self.models for each in methods.interaction_sentences(model)]
        footnote += paper.alias_sentences(entry for model in self.models for entry in entries(model))
        footnote += [*map(_test_sentence, self.tests), *map(str, self.notes)]
        PaperTable(self.title, self._header, lines, sentences(*dict.fromkeys(footnote))).save(path)

    def __str__(self) -> str:
        tables = map(table_lines, self.tables(2 * MOST_TERMS_PRINTED))
        below = [*self.facts, *methods.note_lines(self.notes)]
        return screen(paragraphs([self.title, *self.reading]), *tables, paragraphs(below))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from sureline.present.pages import render

        return render("summary.html", shown=self, equations=[], notes=self.notes)

    @property
    def title(self) -> str:
        return _("Models of {target}", target=listed(dict.fromkeys(each.outcome.name for each in self.models)))

    @property
    def reading(self) -> list[str]:
        rows = _("{count:,} rows used by each.", count=self.models[0].findings.reading.n_rows)
        return [*self._descriptions(with_formula=True), *[rows] * self._has_one_table, *self._shared_classes]

    @property
    def facts(self) -> list[str]:
        has_aic = self._has_one_table and any(each.aic is not None for each in self.goodness)
        return [sentences(*self._measures(), _("A lower AIC or BIC is better.") if has_aic else "")]

    def tables(self, most_lines: int) -> list[list[list[str]]]:
        lines = self._term_lines()
        if len(lines) > most_lines:  # the levels of a long category give way first
            lines = _with_few_levels(lines)
            lines = lines if len(lines) <= most_lines else [*lines[:most_lines], Line(["..."])]
        table = PaperTable("", self._header, [*lines, Line([""]), *self._fit_lines()], "").texts(indent="  ")
        tests: list[list[str]] = [[_("test"), "", _("df"), _("statistic"), _("p-value")]]
        for each in self.tests:
            pair = _("model {larger} against {smaller}", larger=each.larger, smaller=each.smaller)
            tests.append([pair, methods.TESTS[each.test.kind], *test_cells(each.test)])
        return [table, tests] if self.tests else [table]

    @property
    def _has_one_table(self) -> bool:
        return not any(isinstance(note, OtherData) for note in self.notes)

    @property
    def _header(self) -> list[str]:
        return [_("Term"), *(_("Model {number}", number=k) for k in range(1, len(self.models) + 1))]

    @property
    def _shared_classes(self) -> list[str]:
        """Unless they differ. One model's ratios may then be the inverses of another's, so each says its own."""
        first, *others = map(class_sentences, self.models)
        return first if all(each == first for each in others) else []

    def _descriptions(self, with_formula: bool) -> list[str]:
        lines: list[str] = []
        for k, model in enumerate(self.models, start=1):
            facts = [_("{title}.", title=model.formula_text) if with_formula else "", methods.title_sentence(model)]
            if not with_formula and len({each.outcome.name for each in self.models}) > 1:
                facts.append(_("The target is {target}.", target=model.outcome.name))
            facts += [_("Only the rows with {condition}.", condition=model.spec.where)] if model.spec.where else []
            facts += [] if self._shared_classes else class_sentences(model)
            facts += methods.errors_and_cautions(model)
            facts += [_("Weighted by {column}.", column=model.roles["weight"].name)] if model.weight_kind else []
            if held := listed(held_at_bounds(model)):
                facts.append(_("Held at a bound, and so taken as known in the tests: {names}.", names=held))
            lines.append(_("Model {number}: {facts}", number=k, facts=sentences(*facts)))
        return lines

    def _measures(self) -> list[str]:
        each = [measure(model) for model in self.models]
        facts = [each[0].sentence]
        if len({one.key for one in each}) > 1:
            facts = [_("Model {number}: {facts}", number=k, facts=one.sentence) for k, one in enumerate(each, start=1)]
        if any(model.findings.inference for model in self.models):
            if self.standard_errors:
                facts += [_("Standard errors are in brackets."), *[RATIO_ERRORS] * any(one.is_ratio for one in each)]
            else:
                facts.append(_("95% intervals are in brackets."))
        rescaled = [
            model for model, own in zip(self.models, self.goodness, strict=True) if own != model.findings.goodness
        ]
        for target in dict.fromkeys(model.target for model in rescaled):
            facts.append(
                _(
                    "For {transformed}, the log-likelihood, AIC and BIC are those of {target} itself. Each R-squared "
                    "is on its model's own scale.",
                    transformed=listed(dict.fromkeys(each.outcome.name for each in rescaled if each.target == target)),
                    target=target,
                )
            )
        return facts

    def _entries(self) -> Iterator[tuple[int, Entry]]:
        """With each term and cell spelt as it first was, since x:a is a:x."""
        terms: dict[Hashable, Term | None] = {}
        levels: dict[Hashable, str | None] = {}
        for k, model in enumerate(self.models):
            for entry in entries(model):
                factors: tuple[Any, ...] = (*entry.term.numbers, *entry.term.categories) if entry.term else ()
                key = frozenset((type(each), each.name) for each in factors)
                first = terms.setdefault(key, entry.term)
                yield k, replace(entry, term=first, level=levels.setdefault((key, entry.cell), entry.level))

    def _term_lines(self) -> list[Line]:
        # By class, term and level, each in the order that it first appears.
        cells: dict[str | None, dict[str, dict[str | None, list[Cell]]]] = {}
        # A number has no step in a model where it interacts, but its ratios must be for the same one.
        steps = {name: step for model in self.models for name, step in model.steps.items()}
        aligned = list(self._entries())
        for k, model in enumerate(self.models):
            for (label, term), group in groupby((e for j, e in aligned if j == k), attrgetter("label", "term")):
                own = [replace(e, step=steps.get(e.name) if e.is_ratio else None) for e in group]
                heading = label and paper.class_heading(model, label)
                levels = cells.setdefault(heading, {}).setdefault(own[0].term_label, {})
                shown: Mapping[str | None, Cell] = (
                    {None: paper.folded_cell(own)} if term in self._folded else {e.level: self._cell(e) for e in own}
                )
                for level, cell in shown.items():
                    levels.setdefault(level, [""] * len(self.models))[k] = cell
            for curve in model.findings.curves:
                levels = cells.setdefault(None, {}).setdefault(f"f({curve.name})", {})
                levels.setdefault(None, [""] * len(self.models))[k] = _("Curve ({df:.1f} df)", df=curve.edf)
        lines = []
        for heading, terms in cells.items():
            lines += [Line([heading], is_heading=True)] if heading else []
            for name, levels in terms.items():
                lines.append(Line([name, *levels.pop(None, ())]))
                lines += [Line([level or "", *row], indented=True) for level, row in levels.items()]
        return lines

    def _cell(self, entry: Entry) -> Cell:
        estimate, interval = entry.estimate_and_interval
        beside = entry.std_err if self.standard_errors else interval
        cell = f"{estimate} ({beside})" if beside else estimate
        return f"{cell}{entry.mark}" if entry.is_aliased else cell

    def _fit_lines(self) -> list[Line]:
        models, answers = self.models, (_("No"), _("Yes"))
        rows: list[list[Cell]] = [
            [_("A level for each {column}", column=name), *(answers[name in each.formula.absorbed] for each in models)]
            for name in dict.fromkeys(name for model in models for name in model.formula.absorbed)
        ]
        rows += [
            [_("Offset: {offset}", offset=offset.name), *(answers[offset in each.design.offsets] for each in models)]
            for offset in dict.fromkeys(each for model in models for each in model.design.offsets)
        ]
        figures = self.goodness
        rows += [[_("Rows"), *(fixed(each.findings.reading.n_rows, 0) for each in models)]] * (not self._has_one_table)
        rows += [
            [
                _("Fixed and random parameters") if any(each.spreads for each in models) else _("Coefficients"),
                *(fixed(each.edf, 0 if (each.edf or 0) % 1 == 0 else 1) for each in figures),
            ],
            [_("R-squared"), *map(_r_squared_cell, models)],
            [_("Log-likelihood"), *(fixed(each.log_likelihood, 1) for each in figures)],
            ["AIC", *(fixed(each.aic, 1) for each in figures)],
            ["BIC", *(fixed(each.bic, 1) for each in figures)],
        ]
        return [*paper.spread_lines(models), *(Line(row) for row in rows if any(row[1:]))]


def _r_squared_cell(model: Model) -> str:
    if (value := model.findings.goodness.r_squared) is None:
        return ""
    text = paper.r_squared_text(value)
    return text if model.design.intercept else _("{r_squared} (uncentred)", r_squared=text)


def _with_few_levels(lines: list[Line], most: int = 4) -> list[Line]:
    kept = []
    for is_level, group in groupby(lines, lambda line: line.indented):
        run = list(group)
        is_long = is_level and len(run) > most + 1
        more = Line([_("({count:,} more)", count=len(run) - most)], indented=True)
        kept += [*run[:most], more] if is_long else run
    return kept


def _test_sentence(nested: NestedTest) -> str:
    kind, (df, statistic, p) = nested.test.kind, test_cells(nested.test)
    return _(
        "Models {smaller} and {larger}: {name} = {statistic} on {df} df, {p}.",
        smaller=nested.smaller,
        larger=nested.larger,
        name="F" if kind == "F" else _("{kind} chi-squared", kind=methods.TESTS[kind]),
        statistic=statistic,
        df=df,
        p=f"p = {p}".replace("= <", "< "),
    )
