"""A model's summary: as text, as HTML and as plain data."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from sureline.formatting import format_number, format_value
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Coefficient
from sureline.language import _, joined, ngettext, sentences, speaking
from sureline.model import MixedModel, Model, PathModel, PerceptronModel
from sureline.model.whole_terms import term_tests
from sureline.names import listed
from sureline.output import PathLike
from sureline.present import methods, tables
from sureline.present.findings import plain_findings
from sureline.present.methods import (
    describe_reading,
    digits_needed,
    equation,
    kept_terms,
    measure,
    penalty_facts,
    weighted_sum,
)
from sureline.present.paper import exponentiated, frame_of, model_rows, model_table
from sureline.present.terminal import paragraphs, screen, table_lines, wrapped
from sureline.table.table import Column

if TYPE_CHECKING:
    import polars as pl

FIGURES = ("log_likelihood", "aic", "bic", "dispersion", "residual_sd", "r_squared")
_FINDERS = {
    "rule": _("The rule found this line."),
    "exact solver": _("The exact solver found this line."),
    "logistic regression": _("A logistic regression found this line."),
    "sweep": _("Turning a line about each row found this line."),
}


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
        model, findings, classes = self.model, self.findings, self.model.outcome.classes
        absorbed = [{"column": term.name, "n_levels": term.size} for term in model.design.absorbed_terms]
        with speaking("en"):  # a program may parse it
            formula = str(equation(model))
        summary: dict[str, Any] = {
            "model": _model_name(model),
            "family": model.family.name if model.has_mean else None,
            "link": model.family.link.name if model.has_mean else None,
            "formula": model.formula_text,
            "method": findings.method,
            "target": model.outcome.name,
            "positive": model.outcome.positive,
            "classes": None if classes is None else list(classes),
            "n_rows": findings.reading.n_rows,
            "n_dropped": findings.reading.n_dropped,
            "read": list(map(str, findings.reading.description)),
            "findings": self.found,
            "equation": formula,
            "terms": list(map(_with_class, findings.terms)),
            "tests": [dict(vars(test)) for test in self.tests],
            "inference": findings.inference and findings.inference.kind,
            "errors": findings.errors,
            "n_clusters": model.n_clusters,
            "weight_kind": model.weight_kind,
            "absorbed": absorbed[0] if absorbed else None,
            "also_absorbed": absorbed[1:],
            **_random_keys(model),
            "dropped_terms": list(findings.dropped_terms),
            "separation": findings.separation,
            **{name: getattr(findings.goodness, name) for name in FIGURES},
            "theta": model.outcome.theta,
            "cuts": list(map(_with_class, findings.cuts)) or None,
            "odds_ratios": None,
            "rate_ratios": None,
            f"{model.ratio or 'odds'}_ratios": _ratios(model) or None,
            "curves": [asdict(curve) for curve in findings.curves] or None,
            "boundary": None if findings.boundary is None else [asdict(each) for each in findings.boundary],
            **_penalty_keys(model),
            "notes": list(map(str, findings.notes)),
        }
        if isinstance(model, PerceptronModel):
            verdict = model.verdict
            summary |= asdict(verdict) | {
                "witness": list(verdict.witness),
                "witness_rows": list(map(str, verdict.witness_rows)),
            }
        return summary

    def to_frame(self) -> "pl.DataFrame":
        """The table for a paper, with every digit: a row for each term and level, reference levels too."""
        return frame_of(model_rows(self.model, self.tests))

    def save(self, path: PathLike, *, standard_errors: bool = False, fold: str | Sequence[str] = ()) -> None:
        """Write the table for a paper, as .docx, .xlsx, .md or .tex. Each category to `fold` takes one line."""
        model_table(self.model, self.tests, standard_errors, fold).save(path)

    def __str__(self) -> str:
        return screen(
            paragraphs([self.title]),
            paragraphs(self.found),
            paragraphs(self.reading),
            [line for each in self.equations for line in wrapped(each, "    ", breaks=" (?=[-+] )")],
            *map(table_lines, self.tables(tables.MOST_TERMS_PRINTED)),
            paragraphs(self.facts),
            paragraphs(methods.note_lines(self.findings.notes)),
        )

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from sureline.present.pages import render

        return render("summary.html", shown=self, equations=self.equations, notes=self.findings.notes)

    @property
    def found(self) -> list[str]:
        """At most five plain sentences."""
        return list(map(str, plain_findings(self.model, self.tests)))

    @property
    def equations(self) -> list[str]:
        return equation(self.model).split("\n")

    @property
    def title(self) -> str:
        return methods.title(self.model)

    @property
    def reading(self) -> list[str]:
        return describe_reading(self.findings.reading, self.model.outcome, self.model.weight_kind)

    def tables(self, most_terms: int | None = None) -> list[list[list[str]]]:
        """Each is a header and rows of text."""
        model, cuts, curves = self.model, self.findings.cuts, self.findings.curves
        found = [tables.coefficient_table(model, most_terms)] if kept_terms(model) else []
        found += [tables.spread_table(model)] if model.spreads else []
        others = [tables.cut_table(cuts)] if cuts else []
        others += [tables.curve_table(curves)] if curves else []
        others += [tables.test_table(self._printed_tests)] if self._printed_tests else []
        return found + [tables.shortened(each, most_terms) for each in others]

    @property
    def reference_facts(self) -> list[str]:
        coded = (each for term in self.model.parameters.terms for each in term.categories if each.contrasts)
        references = list(dict.fromkeys(f"{each.name}[{each.levels[0]}]" for each in coded))
        return [_("Levels are compared with {references}.", references=listed(references))] if references else []

    @property
    def facts(self) -> list[str]:
        goodness, design = self.findings.goodness, self.model.design
        facts = penalty_facts(self.model) + methods.inference_sentences(self.model)
        facts += [methods.whole_term_sentence(self._printed_tests)] if self._printed_tests else []
        facts += methods.spread_sentences(self.model)
        if measure(self.model).is_ratio and methods.interaction_sentences(self.model):
            facts.append(_("A term in an interaction has no single ratio, as its effect depends on the other."))
        facts += self.reference_facts
        if self.model.inverse:
            facts.append(_("Predictions are medians of {target}, in its own units.", target=self.model.target))
        facts += [
            ngettext(
                "Absorbed: {count:,} level of {column}.",
                "Absorbed: {count:,} levels of {column}.",
                t.size,
                column=t.name,
            )
            for t in design.absorbed_terms
        ]
        columns = (*design.columns, Column(self.model.outcome.name, self.model.outcome.kind))
        if dates := listed(column.name for column in columns if column.kind == "date"):
            facts.append(_("In the equation, {columns} counts days since 1970-01-01.", columns=dates))
        if times := listed(column.name for column in columns if column.kind == "time"):
            facts.append(_("In the equation, {columns} counts hours.", columns=times))
        figures = [
            (methods.r_squared_name(self.model), goodness.r_squared),
            (_("residual SD"), goodness.residual_sd),
            ("theta", self.model.outcome.theta),
            (_("dispersion"), None if self.model.family.is_quadratic else goodness.dispersion),
            (_("log-likelihood"), goodness.log_likelihood),
            ("AIC", goodness.aic),
            ("BIC", goodness.bic),
        ]
        if shown := joined(f"{name} {format_number(value, 5)}" for name, value in figures if value is not None):
            facts.append(_("Fit: {figures}.", figures=shown))
        return [*facts, *_boundary_facts(self.model), *_verdict_facts(self.model)]

    @cached_property
    def tests(self) -> list[TermTest]:
        return term_tests(self.model)

    @cached_property
    def _printed_tests(self) -> list[TermTest]:
        return tables.printed_tests(self.model, self.tests)


def _random_keys(model: Model) -> dict[str, Any]:
    if not isinstance(model, MixedModel):
        return dict.fromkeys(["random", "correlations", "icc", "reml_criterion"])
    sizes = [
        {"group": each.grouping.name, "name": name, "sd": sd, "n_levels": each.grouping.n_levels}
        for each in model.spreads
        for name, sd in zip(each.grouping.names, each.sd.tolist(), strict=True)
    ]
    correlations = [
        {"group": each.grouping.name, "names": names, "value": value}
        for each in model.spreads
        for *names, value in each.correlations()
    ]
    return {
        "random": sizes,
        "correlations": correlations,
        "icc": model.icc,
        "reml_criterion": model.random.reml_criterion,
    }


def _ratios(model: Model) -> list[dict[str, Any]]:
    """A level has no step, as it is compared with the reference."""
    rows = []
    for term in model.findings.terms if model.ratio else ():
        if term.name in model.steps:
            ratio, lower, upper = exponentiated(term, step := model.steps[term.name])
            rows.append(
                _class(term) | {"name": term.name, "step": step, "ratio": ratio, "lower": lower, "upper": upper}
            )
    return rows


def _with_class(term: Coefficient) -> dict[str, Any]:
    absent = ("label", "df") if term.df is None else ("label",)
    return _class(term) | {key: value for key, value in vars(term).items() if key not in absent}


def _class(term: Coefficient) -> dict[str, Any]:
    return {} if term.label is None else {"class": term.label}


def _model_name(model: Model) -> str:
    """For a program."""
    if model.is_equation:
        return "nonlinear"
    return model.spec.learner if model.spec.learner in methods.LEARNERS else model.family.model


def _penalty_keys(model: Model) -> dict[str, Any]:
    alpha, ratio = None if model.alpha == "auto" or not model.has_mean else model.alpha, model.spec.l1_ratio
    keys = {"alpha": alpha, "l1_ratio": ratio if alpha else None, "n_kept": None, "cross_validation": None}
    if not isinstance(model, PathModel):
        return keys
    path = model.path
    scores: dict[str, Any] = {"folds": path.n_folds, "measure": path.measure}
    if path.n_folds:
        scores |= {"score": path.scores[path.chosen], "std_err": path.std_errs[path.chosen], "baseline": path.baseline}
    return keys | {"n_kept": path.n_kept[path.chosen], "cross_validation": scores if path.n_folds else None}


def _boundary_facts(model: Model) -> list[str]:
    found = model.findings.boundary
    if found is None:
        line = _boundary_line(model)
        return [_("Boundary: {line}", line=line)] if line else []
    if not found:
        return [_("Boundary: none, as the prediction is the same class throughout.")]
    (feature,), (extent,) = model.design.columns, model.extents.values()
    if extent.is_indicator:  # two groups, with nothing between them
        return []
    shown = partial(format_value, kind=feature.kind, digits=extent.digits)
    facts: list[str] = []
    for crossing in found:
        point = f"{feature.name} = {shown(crossing.x)}"
        fact = _("Boundary: {point}.", point=point)
        if model.findings.inference:
            fact = _(
                "Boundary: {point} (95% interval {interval}).",
                point=point,
                interval=tables.crossing_interval(crossing, shown),
            )
        facts.append(sentences(fact, "" if extent.low <= crossing.x <= extent.high else _("That is outside the data.")))
    return facts


def _boundary_line(model: Model) -> str | None:
    """For a straight classifier of two numbers: the second as a function of the first."""
    design = model.design
    if not model.family.kind.has_boundary or not design.is_plain or (len(design.numbers), design.n_slots) != (2, 3):
        return None
    (first, second), (constant, across, up) = design.columns, model.user_coef.tolist()
    constant -= model.family.link(0.5)
    if abs(model.coef[2]) > 1e-12 * abs(model.coef[1]):
        terms = [(design.terms[0].name, -across / up), ("intercept", -constant / up)]
        return f"{second.name} = {weighted_sum(terms, digits_needed(model))}"
    return f"{first.name} = {format_value(-constant / across, first.kind)}" if across else None


def _verdict_facts(model: Model) -> list[str]:
    if not isinstance(model, PerceptronModel):
        return []
    verdict = model.verdict
    epochs = ngettext("The rule ran {count:,} epoch.", "The rule ran {count:,} epochs.", verdict.n_epochs)
    origin = sentences(epochs, _FINDERS[verdict.found_by])
    if verdict.margin is not None:
        margin = format_number(verdict.margin)
        return [_("Separable: no errors, and the nearest row is {margin} from the boundary.", margin=margin), origin]
    errors, total = format_number(verdict.n_errors, 6), format_number(model.findings.reading.weight, 6)
    return [
        _("Not separable. Rows that prove it: {rows}.", rows=listed(map(str, verdict.witness_rows), 12)),
        _("The best line seen misclassifies {errors} of {total} rows.", errors=errors, total=total),
        origin,
    ]
