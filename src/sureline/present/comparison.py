"""Models side by side: as text, as HTML, as plain data and as a table for a paper."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

from sureline.assess.comparison import NestedTest, compare_models
from sureline.model import Model
from sureline.output import PathLike
from sureline.present import methods
from sureline.present.paper.digits import Cell, fixed, p_cell
from sureline.present.paper.entries import entries, figures, measure
from sureline.present.paper.frames import frame_of
from sureline.present.paper.of_model import (
    alias_sentences,
    class_heading,
    class_sentences,
    estimate_and_interval,
    mark,
    r_squared_text,
    size_sentence,
    term_label,
)
from sureline.present.paper.writing import Line, PaperTable
from sureline.present.term_table import MOST_TERMS_PRINTED, p_text, test_cells
from sureline.present.terminal import paragraphs, table_lines

if TYPE_CHECKING:
    import polars as pl


class Comparison:
    """It prints as text, renders in a notebook, and `to_dict()` gives it as plain data."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.models = models
        self.tests, self.notes = compare_models(models)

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
                **{key: getattr(model.findings.goodness, key) for key in ("log_likelihood", "aic", "bic", "r_squared")},
            }
            for model in self.models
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
        return frame_of(
            [
                {"model": k, **({"class": entry.label} if has_classes else {})}
                | {"term": entry.name, "level": entry.level, "reference": entry.is_reference, "per": entry.step}
                | dict(zip(("estimate", "lower", "upper"), figures(model, entry), strict=True))
                | {"p_value": entry.p_value}
                for k, model in enumerate(self.models, start=1)
                for entry in entries(model)
            ]
        )

    def save(self, path: PathLike) -> None:
        """Write the table for a paper, as .docx, .xlsx, .md or .tex."""
        lines = [*self._term_lines(), *self._fit_lines()]
        for each in self.tests:
            cells: list[Cell] = [""] * len(self.models)
            cells[each.larger - 1] = p_cell(each.test.p_value)
            lines.append(Line([f"p against model {each.smaller}", *cells]))
        footnote = [self._measures(), *dict.fromkeys(map(size_sentence, self.models)), *self._shared_classes]
        footnote += [f"{name}." for name in self._descriptions(with_formula=False)]
        footnote += dict.fromkeys(
            s for model in self.models for s in methods.interaction_sentences(model, measure(model))
        )
        footnote += alias_sentences(entry for model in self.models for entry in entries(model))
        footnote += [f"Models {each.smaller} and {each.larger}: {_test_text(each)}." for each in self.tests]
        PaperTable(self.title, self._header, lines, " ".join([*footnote, *map(str, self.notes)])).save(path)

    def __str__(self) -> str:
        lines = paragraphs([self.title, *self.reading])
        for rows in self.tables(2 * MOST_TERMS_PRINTED):
            lines += ["", *table_lines(rows)]
        return "\n".join([*lines, "", *paragraphs(self.facts)])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from sureline.present.pages import render

        return render("comparison.html", comparison=self)

    @property
    def title(self) -> str:
        return f"Models of {self.models[0].outcome.name}"

    @property
    def reading(self) -> list[str]:
        return [
            *self._descriptions(with_formula=True),
            f"{self.models[0].findings.reading.n_rows:,} rows used by each.",
            *self._shared_classes,
        ]

    @property
    def facts(self) -> list[str]:
        has_aic = any(model.findings.goodness.aic is not None for model in self.models)
        return [self._measures() + " A lower AIC or BIC is better." * has_aic, *(f"Note: {n}" for n in self.notes)]

    def tables(self, most_lines: int) -> list[list[list[str]]]:
        lines = self._term_lines()
        if len(lines) > most_lines:  # the levels of a long category give way first
            lines = _with_few_levels(lines)
            lines = lines if len(lines) <= most_lines else [*lines[:most_lines], Line(["..."])]
        table = PaperTable("", self._header, [*lines, Line([""]), *self._fit_lines()], "").texts(indent="  ")
        tests = [["test", "", "df", "statistic", "p-value"]]
        for each in self.tests:
            tests.append([f"model {each.larger} against {each.smaller}", each.test.kind, *test_cells(each.test)])
        return [table, tests] if self.tests else [table]

    @property
    def _header(self) -> list[str]:
        return ["Term", *(f"Model {k}" for k in range(1, len(self.models) + 1))]

    @property
    def _shared_classes(self) -> list[str]:
        """Unless they differ. One model's ratios may then be the inverses of another's, so each says its own."""
        first, *others = map(class_sentences, self.models)
        return first if all(each == first for each in others) else []

    def _descriptions(self, with_formula: bool) -> list[str]:
        lines = []
        for k, model in enumerate(self.models, start=1):
            classes = [] if self._shared_classes else class_sentences(model)
            text = " ".join(
                [
                    f"{methods.title(model)}.",
                    *classes,
                    *methods.errors_sentences(model),
                    *methods.cluster_cautions(model),
                ]
            )
            text += f" Weighted by {model.roles['weight'].name}." if model.weight_kind else ""
            lines.append(f"Model {k}: {model.formula_text}. {text}" if with_formula else f"Model {k}: {text[:-1]}")
        return lines

    def _measures(self) -> str:
        names = [f"{measure(model) or 'coefficient'}s" for model in self.models]
        if len(set(names)) > 1:
            names = [f"{name} for model {k}" for k, name in enumerate(names, start=1)]
        has_intervals = any(model.findings.inference for model in self.models)
        return f"The figures are {', '.join(dict.fromkeys(names))}{', with 95% intervals' * has_intervals}."

    def _term_lines(self) -> list[Line]:
        # By class, term and level, each in the order that it first appears.
        cells: dict[str | None, dict[str, dict[str | None, list[Cell]]]] = {}
        headings, steps = {}, self._shared_steps()
        for k, model in enumerate(self.models):
            for own in entries(model):
                entry = replace(own, step=steps.get(own.name) if measure(model) else None)
                heading = entry.label and class_heading(model, entry.label)
                headings[heading] = [Line([heading], is_heading=True)] if heading else []
                levels = cells.setdefault(heading, {}).setdefault(term_label(entry), {})
                estimate, interval = estimate_and_interval(model, entry)
                row = levels.setdefault(entry.level, [""] * len(self.models))
                row[k] = f"{estimate} ({interval})" if interval else estimate
                row[k] = f"{row[k]}{mark(entry)}" if entry.is_aliased else row[k]
            for curve in model.findings.curves:
                headings.setdefault(None, [])
                levels = cells.setdefault(None, {}).setdefault(f"f({curve.name})", {})
                levels.setdefault(None, [""] * len(self.models))[k] = f"Curve ({curve.edf:.1f} df)"
        lines = []
        for heading, terms in cells.items():
            lines += headings[heading]
            for name, levels in terms.items():
                lines.append(Line([name, *levels.pop(None, ())]))
                lines += [Line([level or "", *row], indented=True) for level, row in levels.items()]
        return lines

    def _shared_steps(self) -> dict[str, float | None]:
        """A number has no step in a model where it interacts, but its ratios must be for the same one."""
        return {name: step for model in self.models for name, step in model.steps.items()}

    def _fit_lines(self) -> list[Line]:
        figures = [model.findings.goodness for model in self.models]
        rows: dict[str, list[Cell]] = {
            **{
                f"A level for each {name}": ["Yes" if name in model.formula.absorbed else "No" for model in self.models]
                for name in (name for model in self.models for name in model.formula.absorbed)
            },
            **{
                f"Offset: {offset.name}": ["Yes" if offset in model.design.offsets else "No" for model in self.models]
                for offset in (each for model in self.models for each in model.design.offsets)
            },
            "Coefficients": [fixed(each.edf, 0 if (each.edf or 0) % 1 == 0 else 1) for each in figures],
            "R-squared": [
                "" if each.r_squared is None else r_squared_text(each.r_squared) + " (uncentred)" * is_uncentred
                for each, is_uncentred in zip(
                    figures, (not model.design.intercept for model in self.models), strict=True
                )
            ],
            "Log-likelihood": [fixed(each.log_likelihood, 1) for each in figures],
            "AIC": [fixed(each.aic, 1) for each in figures],
            "BIC": [fixed(each.bic, 1) for each in figures],
        }
        return [Line([name, *cells]) for name, cells in rows.items() if any(cells)]


def _with_few_levels(lines: list[Line], most: int = 4) -> list[Line]:
    kept = []
    for is_level, group in groupby(lines, lambda line: line.indented):
        run = list(group)
        is_long = is_level and len(run) > most + 1
        kept += [*run[:most], Line([f"({len(run) - most:,} more)"], indented=True)] if is_long else run
    return kept


def _test_text(nested: NestedTest) -> str:
    test = nested.test
    df, statistic, _ = test_cells(test)
    name = "F" if test.kind == "F" else f"{methods.TESTS[test.kind]} chi-squared"
    return f"{name} = {statistic} on {df} df, p = {p_text(test.p_value)}".replace("= <", "< ")
