"""A model's summary: as text, as HTML and as plain data."""

from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from sureline.assess.term_tests import term_tests
from sureline.families import Outcome
from sureline.formatting import digits_between, format_number, format_value
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Coefficient
from sureline.model import Model
from sureline.model.findings import Reading
from sureline.names import counted, listed
from sureline.output import PathLike
from sureline.present import methods
from sureline.present.equation import boundary_line, equation
from sureline.present.paper.entries import exponentiated, measure
from sureline.present.paper.frames import frame_of
from sureline.present.paper.of_model import model_rows, model_table
from sureline.present.penalty import kept_terms, penalty_facts, penalty_keys
from sureline.present.term_table import (
    MOST_TERMS_PRINTED,
    coefficient_table,
    crossing_interval,
    cut_table,
    printed_tests,
    test_table,
)
from sureline.present.terminal import paragraphs, table_lines, wrapped
from sureline.spec import WeightKind
from sureline.table.batch import Label
from sureline.table.labels import label_text
from sureline.table.table import Column

if TYPE_CHECKING:
    import polars as pl

_WEIGHTS = {
    "count": "read as counts of rows",
    "precision": "read as precisions (a row's variance is in inverse proportion)",
    "sampling": "read as sampling weights",
    "exposure": "read as exposures (a row's rate times its weight is a count)",
}


@dataclass(frozen=True)
class Ratio:
    name: str
    step: float | None  # None for a level, which is compared with the reference
    ratio: float | None
    lower: float | None
    upper: float | None
    label: Label | None = None


class Summary:
    """What a fit found. It prints as text, renders in a notebook, and `to_dict()` gives it as plain data.

    >>> import sureline
    >>> summary = sureline.LinearRegression().fit([[0], [1], [2], [3]], [1.0, 3.1, 4.9, 7.0]).summary()
    >>> summary.to_dict()["equation"]
    'y = 1.03 + 1.98 * x0'
    """

    def __init__(self, model: Model) -> None:
        self.model, self.findings = model, model.findings

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data: what does not apply is None."""
        model, findings, verdict = self.model, self.findings, self.findings.verdict
        classes, absorbed = model.outcome.classes, model.design.absorbed
        summary: dict[str, Any] = {
            "model": model.spec.learner if model.spec.learner in methods.LEARNERS else model.family.model,
            "family": None if verdict else model.family.name,
            "formula": model.formula_text,
            "method": findings.method,
            "target": model.outcome.name,
            "positive": None if classes is None or model.family.several_scores else classes[1],
            "classes": None if classes is None else list(classes),
            "n_rows": findings.reading.n_rows,
            "n_dropped": findings.reading.n_dropped,
            "read": list(map(str, findings.reading.description)),
            "equation": equation(model),
            "terms": list(map(_with_class, findings.terms)),
            "tests": [dict(vars(test)) for test in self.tests],
            "inference": findings.inference,
            "errors": findings.errors,
            "n_clusters": findings.n_clusters,
            "weight_kind": model.weight_kind,
            "absorbed": absorbed and {"column": absorbed.name, "n_levels": absorbed.size},
            "dropped_terms": list(findings.dropped_terms),
            "separation": findings.separation,
            "log_likelihood": findings.log_likelihood,
            "aic": findings.aic,
            "bic": findings.bic,
            "dispersion": findings.dispersion,
            "residual_sd": findings.residual_sd,
            "r_squared": findings.r_squared,
            "theta": model.outcome.theta,
            "cuts": list(map(_with_class, findings.cuts)) or None,
            "odds_ratios": None,
            "rate_ratios": None,
            f"{model.family.ratio or 'odds'}_ratios": list(map(_with_class, self.ratios.values())) or None,
            "curves": [asdict(curve) for curve in findings.curves] or None,
            "boundary": None if findings.boundary is None else [asdict(each) for each in findings.boundary],
            **penalty_keys(model),
            "notes": list(map(str, findings.notes)),
        }
        if verdict is not None:
            summary |= asdict(verdict) | {"witness": list(verdict.witness), "witness_rows": list(verdict.witness_rows)}
        return summary

    def to_frame(self) -> "pl.DataFrame":
        """The table for a paper, with every digit: a row for each term and level, reference levels too."""
        return frame_of(model_rows(self.model, self.tests))

    def save(self, path: PathLike) -> None:
        """Write the table for a paper, as .docx, .xlsx, .md or .tex."""
        model_table(self.model, self.tests).save(path)

    def __str__(self) -> str:
        lines = paragraphs([self.title, *self.reading])
        lines += [
            "",
            *(line for each in equation(self.model).split("\n") for line in wrapped(each, "    ", breaks=" (?=[-+] )")),
            "",
        ]
        for rows in self.tables(MOST_TERMS_PRINTED):
            lines += [*table_lines(rows), ""]
        lines += paragraphs(self.facts)
        if self.findings.notes:
            lines += ["", *paragraphs(f"Note: {note}" for note in self.findings.notes)]
        return "\n".join(lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from sureline.present.pages import render

        return render("summary.html", summary=self, equation=equation(self.model))

    @property
    def title(self) -> str:
        return methods.title(self.model)

    @property
    def reading(self) -> list[str]:
        return describe_reading(self.findings.reading, self.model.outcome, self.model.weight_kind)

    def tables(self, most_terms: int | None = None) -> list[list[list[str]]]:
        """Each is a header and rows of text."""
        tables = [coefficient_table(self.model, most_terms)] if kept_terms(self.model) else []
        tables += [cut_table(self.findings.cuts[:most_terms])] if self.findings.cuts else []
        if curves := self.findings.curves:
            cells = [[f"f({c.name})", f"{c.edf:.1f}", str(c.n_bases)] for c in curves[:most_terms]]
            tables.append([["curve", "effective degrees of freedom", "bases"], *cells])
        return [*tables, test_table(self._printed_tests, most_terms)] if self._printed_tests else tables

    @property
    def facts(self) -> list[str]:
        findings, design = self.findings, self.model.design
        facts = penalty_facts(self.model) + methods.inference_sentences(self.model)
        facts += [methods.tests_sentence(self._printed_tests)] if self._printed_tests else []
        if (ratio := measure(self.model)) and methods.interaction_sentences(self.model, ratio):
            facts.append(f"A term in an interaction has no single {ratio}, as its effect depends on the other.")
        coded = (each for term in design.terms for each in term.categories if each.contrasts)
        references = list(dict.fromkeys(f"{each.name}[{each.levels[0]}]" for each in coded))
        facts += [f"Levels are compared with {listed(references)}."] if references else []
        if self.model.inverse:
            facts.append(f"Predictions are medians of {self.model.target}, in its own units.")
        if design.absorbed:
            facts.append(f"Absorbed: {counted(design.absorbed.size, 'level')} of {design.absorbed.name}.")
        target = Column(self.model.outcome.name, self.model.outcome.kind)
        for kind, unit in (("date", "days since 1970-01-01"), ("time", "hours")):
            if names := [column.name for column in (*design.columns, target) if column.kind == kind]:
                facts.append(f"In the equation, {listed(names)} counts {unit}.")
        figures = {methods.r_squared_name(self.model): findings.r_squared, "residual SD": findings.residual_sd}
        figures["theta"] = self.model.outcome.theta
        figures["dispersion"] = None if self.model.family.is_quadratic else findings.dispersion
        figures |= {"log-likelihood": findings.log_likelihood, "AIC": findings.aic, "BIC": findings.bic}
        if shown := [f"{name} {format_number(value, 5)}" for name, value in figures.items() if value is not None]:
            facts.append(f"Fit: {', '.join(shown)}.")
        return [*facts, *self._boundary_facts(), *self._verdict_facts()]

    @cached_property
    def ratios(self) -> dict[Coefficient, Ratio]:
        by_name = self.model.steps if self.model.family.ratio and not self.findings.verdict else {}
        ratios = {}
        for term in self.findings.terms:
            if term.name in by_name:
                step = by_name[term.name]
                ratios[term] = Ratio(term.name, step, *exponentiated(term, step), term.label)
        return ratios

    @cached_property
    def tests(self) -> list[TermTest]:
        return term_tests(self.model)

    @cached_property
    def _printed_tests(self) -> list[TermTest]:
        return printed_tests(self.model, self.tests)

    def _boundary_facts(self) -> list[str]:
        found = self.findings.boundary
        if found is None:
            line = boundary_line(self.model)
            return [f"Boundary: {line}"] if line else []
        if not found:
            return ["Boundary: none, as the prediction is the same class throughout."]
        (feature,), (extent,) = self.model.design.columns, self.model.extents.values()
        if extent.is_indicator:  # two groups, with nothing between them
            return []
        shown, facts = partial(format_value, kind=feature.kind, digits=digits_between(extent.low, extent.high)), []
        for crossing in found:
            fact = f"Boundary: {feature.name} = {shown(crossing.x)}"
            fact += f" (95% interval {crossing_interval(crossing, shown)})" if self.findings.inference else ""
            facts.append(fact + ("." if extent.low <= crossing.x <= extent.high else ", outside the data."))
        return facts

    def _verdict_facts(self) -> list[str]:
        verdict = self.findings.verdict
        if verdict is None:
            return []
        finder = {"rule": "the rule", "exact solver": "the exact solver"}.get(verdict.found_by, verdict.found_by)
        origin = f"The rule ran {counted(verdict.n_epochs, 'epoch')}, and {finder} found this line."
        if verdict.margin is not None:
            return [
                f"Separable: no errors, and the nearest row is {format_number(verdict.margin)} from the boundary.",
                origin,
            ]
        errors = format_number(verdict.n_errors, 6)
        return [
            f"Not separable. Rows that prove it: {listed(verdict.witness_rows, 12)}.",
            f"The best line seen misclassifies {errors} of {format_number(self.findings.reading.weight, 6)} rows.",
            origin,
        ]


def _with_class(row: Coefficient | Ratio) -> dict[str, Any]:
    values = asdict(row)
    label = values.pop("label")
    return values if label is None else {"class": label, **values}


def describe_reading(reading: Reading, outcome: Outcome, weight_kind: WeightKind | None) -> list[str]:
    rows = f"{counted(reading.n_rows, 'row')} used"
    if weight_kind:
        rows += f", with a total weight of {format_number(reading.weight, 6)}, {_WEIGHTS[weight_kind]}"
    if reading.n_dropped:
        gaps = listed((f"{name} in {count:,}" for name, count in reading.missing.items()), 5)
        rows += f"; {reading.n_dropped:,} left out for missing values ({gaps})"
    if reading.n_weightless:
        cause = "no trials or a weight of zero" if outcome.family.trials_role == "trials" else "a weight of zero"
        rows += f"; {reading.n_weightless:,} left out for {cause}"
    lines = [*(f"Read {line}" for line in reading.description), f"{rows}."]
    if outcome.family.trials_role == "weight":
        lines.append(f"{outcome.name} is read as a share of successes, and each weight as its number of trials.")
    if outcome.family.several_scores:
        labels = outcome.class_texts
        if outcome.family.is_ordered:
            lines.append(f"The classes are {' < '.join(labels)}. A positive coefficient favours the higher ones.")
        else:
            lines.append(f"Each class of {outcome.name} is compared with {labels[0]}.")
    elif outcome.classes is not None:
        other, modelled = map(label_text, outcome.classes)
        lines.append(f"The class modelled is {outcome.name} = {modelled}, against {other}.")
    return lines
