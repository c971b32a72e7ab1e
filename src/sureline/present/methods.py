"""A model in words: what was read, how it was fitted, and its equation."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sureline.assess.associations import prominent_first
from sureline.design.terms import Scaled, Term
from sureline.families import Outcome
from sureline.families.kinds import Labels, OrderedLabels, Proportions, TwoLabels
from sureline.formatting import format_number
from sureline.formula.equation import in_shape, parameters_of
from sureline.formula.grammar import SHAPES
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Coefficient
from sureline.language import N_, _, ngettext, sentences
from sureline.model import Model, PathModel
from sureline.model.findings import Reading
from sureline.names import listed
from sureline.notes import Note, Sentence
from sureline.notes.groups import CAUTIONS
from sureline.spec import WeightKind
from sureline.table.labels import label_text

METHODS = {
    "ols": _("least squares"),
    "nls": _("least squares"),
    "mle": _("maximum likelihood"),
    "firth": _("Firth's penalised likelihood"),
    "ridge": _("ridge penalty"),
    "lasso": _("lasso"),
    "elastic net": _("elastic net"),
    "reml": _("smoothness chosen by REML"),
    "penalised": _("smoothness set by alpha"),
    "restricted": _("random effects, by REML"),
    "laplace": _("random effects, by Laplace's approximation"),
    "quadrature": _("random effects, by adaptive quadrature"),
    "perceptron": _("mistake-driven rule"),
}
LEARNERS = {"curve": _("Gaussian-basis curve"), "perceptron": _("Perceptron")}
TESTS = {"F": "F", "likelihood ratio": _("likelihood-ratio"), "Wald": _("Wald")}
LOSSES = {"mean squared error": _("mean squared error"), "log loss": _("log loss"), "mean deviance": _("mean deviance")}
_INFERENCE = {
    "t": _("95% intervals and p-values from Student's t."),
    "wald": _("95% Wald intervals and Wald p-values."),
    "profile": _("95% profile-likelihood intervals and likelihood-ratio p-values."),
    "F profile": _("95% profile intervals, and p-values from Student's t."),
    "posterior": _("95% intervals and p-values given the smoothness."),
}
# By the kind of outcome.
_TARGETS = {
    Proportions: N_("{target} is read as a share of successes, and each weight as its number of trials."),
    TwoLabels: N_("The class modelled is {target} = {label}, against {other}."),
    Labels: N_("Each class of {target} is compared with {other}."),
    OrderedLabels: N_("The classes are {order}. A positive coefficient favours the higher ones."),
}
_TARGETS_IN_PAPER = {
    TwoLabels: _TARGETS[TwoLabels],
    OrderedLabels: N_("The odds are of a higher class, in the order {order}."),
}
_WEIGHTS = {
    "count": _("The weights are read as counts of rows."),
    "precision": _("The weights are read as precisions (a row's variance is in inverse proportion)."),
    "sampling": _("The weights are read as sampling weights."),
    "exposure": _("The weights are read as exposures (a row's rate times its weight is a count)."),
}
MOST_TERMS, MOST_CLASSES = 10, 4
# What stays whole (a name in backticks, or the e- of 1e-05); or else an operator that follows an operand.
_OPERATOR = re.compile(r"(`[^`]*`|\b[\d.]+e[-+])|(?<=[\w.)\]`])[-+*/]")


class Measure(NamedTuple):
    """What a table gives for each term: the coefficient, or the ratio that e^coefficient is."""

    key: str  # of its column in a frame
    name: str
    heading: str  # in a paper
    sentence: str

    @property
    def is_ratio(self) -> bool:
        return self.key != "coef"


_MEASURES = {
    None: Measure("coef", _("coef"), _("Coefficient"), _("The figures are coefficients.")),
    "odds": Measure("odds_ratio", _("odds ratio"), _("Odds ratio"), _("The figures are odds ratios.")),
    "rate": Measure("rate_ratio", _("rate ratio"), _("Rate ratio"), _("The figures are rate ratios.")),
    "mean": Measure("mean_ratio", _("mean ratio"), _("Mean ratio"), _("The figures are mean ratios.")),
}


def measure(model: Model) -> Measure:
    ratio = model.ratio if model.design.terms else None
    return _MEASURES["mean" if ratio and model.family.estimates_dispersion else ratio]


def title(model: Model) -> str:
    family = _("Nonlinear regression") if model.is_equation else LEARNERS.get(model.spec.learner, model.family.title)
    if model.design.curved and model.family.is_quadratic and model.spec.learner not in LEARNERS:
        family = _("Smooth regression")  # "linear" would stand over a picture of a curve
    return _(
        "{model} of {target} ({method})", model=family, target=model.outcome.name, method=METHODS[model.findings.method]
    )


def title_sentence(model: Model) -> str:
    return _("{title}.", title=title(model))


def inference_sentences(model: Model) -> list[str]:
    findings = model.findings
    if findings.inference is None:
        return []
    sentence = _INFERENCE[findings.inference.kind]
    if findings.method == "firth" and findings.inference.kind == "profile":
        sentence = _("95% penalised profile-likelihood intervals and likelihood-ratio p-values.")
    return [sentence, *errors_sentences(model)]


def errors_sentences(model: Model) -> list[str]:
    findings = model.findings
    raised = [_("Because of separation, none is below the model's own.")] * (findings.separation not in (None, "none"))
    if model.uncertainty is not None and model.uncertainty.corrections:
        raised.append(_("Intervals and tests have a small-sample correction, with Satterthwaite's degrees of freedom."))
    if count := model.n_clusters:
        errors = _("Standard errors allow for {count:,} clusters of {column}.", count=count, column=model.spec.cluster)
        if len(names := model.spec.clusters) == 2:
            errors = _(
                "Standard errors allow for clusters of {first} and of {second}, of which the fewer number {count:,}.",
                first=names[0],
                second=names[1],
                count=count,
            )
        return [errors, *raised]
    scaled = [_("Standard errors are scaled by Pearson's dispersion.")] * (findings.errors == "scaled")
    if model.design.random:
        return [sentences(*scaled, _("The degrees of freedom are Satterthwaite's."))]
    if findings.errors == "robust":
        method = _("sandwich") if model.family.several_scores else "HC3"
        return [_("Standard errors are robust ({method}).", method=method), *raised]
    return [*scaled]


def errors_and_cautions(model: Model) -> list[str]:
    return [*errors_sentences(model), *cluster_cautions(model)]


def cluster_cautions(model: Model) -> list[str]:
    """The summary has them among its notes. They must follow the errors wherever else those are shown."""
    return [str(note) for note in model.findings.notes if isinstance(note, CAUTIONS)]


def whole_term_sentence(tests: Sequence[TermTest], in_paper: bool = False) -> str:
    kinds = listed(
        TESTS[kind] for kind in dict.fromkeys(test.kind for test in [each for each in tests if each.df] or tests)
    )
    first = _("Whole terms have type II {kinds} tests: each after all terms but those that contain it.", kinds=kinds)
    if in_paper:
        first = _(
            "Overall p is from type II {kinds} tests: each after all terms but those that contain it.", kinds=kinds
        )
    flat = _("A curve's is that it is flat.") if any(test.name.startswith("s(") for test in tests) else ""
    untestable = _("A term with no degrees of freedom follows from the others, so it has no test.")
    return sentences(first, flat, "" if all(test.df for test in tests) else untestable)


def note_lines(notes: Iterable[Note]) -> list[str]:
    return [_("Note: {note}", note=note) for note in notes]


def interaction_sentences(model: Model) -> list[str]:
    """That a term in an interaction has no single effect, which readers often miss."""
    terms = [term for term in model.design.terms if len(term.numbers) + len(term.categories) > 1 and term.curve is None]
    if not terms:
        return []
    found: list[str] = [_("A term in an interaction has this figure only at the other's reference level or zero.")]
    # In `sex / quit`, sex has no reference within sex:quit, which is just the effect of quit in each sex.
    n_compared = {term: len(term.numbers) + sum(each.contrasts for each in term.categories) for term in terms}
    for term in terms:
        within = [each.name for each in term.categories if not each.contrasts]
        if within and n_compared[term] == 1:
            nested = N_("Each row of {term} is an effect within one level of {groups}.")
            found.append(nested(term=term.name, groups=listed(within)))
    if measure(model).is_ratio and (crossed := [term.name for term in terms if n_compared[term] > 1]):
        found.append(_("For {terms}, the figure is a ratio of such ratios.", terms=listed(crossed)))
    return found


def r_squared_name(model: Model) -> str:
    """Scores have an R-squared too, which is of the target in its own units."""
    name = _("R-squared") if model.inverse is None else _("R-squared of {target}", target=model.outcome.name)
    return name if model.design.intercept else _("{r_squared} (uncentred)", r_squared=name)


def penalty_facts(model: Model) -> list[str]:
    if not isinstance(model, PathModel):
        return []
    path, ratio = model.path, model.spec.l1_ratio
    penalty = f"alpha {format_number(path.alpha)}" + (f", l1_ratio {ratio:g}" if 0 < ratio < 1 else "")
    fact = _("Penalty: {penalty}.", penalty=penalty)
    if path.n_folds:
        fact = _(
            "Penalty: {penalty}, the best of {count} by {folds}-fold cross-validation.",
            penalty=penalty,
            count=len(path.alphas),
            folds=path.n_folds,
        )
        if "cluster" in model.roles:
            fact = sentences(fact, _("The folds keep each {column} whole.", column=model.roles["cluster"].columns[0]))
    counts = {"kept": path.n_kept[path.chosen], "total": path.n_terms}
    kept = _("It keeps {kept:,} of {total:,} terms.", **counts)
    if model.layout.copies > 1:
        kept = _("It keeps {kept:,} of {total:,} coefficients, over all the classes.", **counts)
    facts: list[str] = [sentences(fact, kept) if ratio else fact]
    if path.n_folds and None not in (figures := [path.scores[path.chosen], path.std_errs[path.chosen], path.baseline]):
        score, std_err, baseline = (format_number(each or 0.0) for each in figures)
        scored = N_("Cross-validated {loss}: {score} (std err {std_err}), against {baseline} with no terms.")
        facts.append(scored(loss=LOSSES[path.measure or "log loss"], score=score, std_err=std_err, baseline=baseline))
    return facts


def key_parameters(model: Model) -> list[Term]:
    """Those that an equation is fitted for: the ones that its named shapes mark, as the EC50, or else all."""
    marked = (in_shape(each)[key] for each in model.formula.shapes if (key := SHAPES[each.op].marked))
    names = {leaf.value for each in marked for leaf in parameters_of(each)}
    terms = list(model.parameters.terms) if model.is_equation else []
    return [term for term in terms if term.name in names] or terms


def kept_terms(model: Model) -> tuple[Coefficient, ...]:
    """Those worth printing: not the zeros of a lasso."""
    terms = model.findings.terms
    return tuple(each for each in terms if each.coef or each.name == "intercept") if model.spec.l1_ratio else terms


def describe_reading(reading: Reading, outcome: Outcome, weight_kind: WeightKind | None) -> list[str]:
    """The files, the rows, their weights and the classes."""
    lines: list[str] = [_("Read {file}", file=each) for each in reading.description]
    rows = ngettext("{count:,} row used.", "{count:,} rows used.", reading.n_rows)
    if reading.n_dropped:
        gaps = listed((_("{column} in {count:,}", column=name, count=n) for name, n in reading.missing.items()), 5)
        rows = ngettext(
            "{count:,} row used; {dropped:,} left out for missing values ({gaps}).",
            "{count:,} rows used; {dropped:,} left out for missing values ({gaps}).",
            reading.n_rows,
            dropped=reading.n_dropped,
            gaps=gaps,
        )
    lines.append(sentences(rows, _weightless(outcome, weight_kind, reading.n_weightless)))
    if weight_kind:
        total = _("The total weight is {weight}.", weight=format_number(reading.weight, 6))
        lines.append(sentences(_WEIGHTS[weight_kind], total))
    return [*lines, *_target_sentences(outcome, _TARGETS)]


def _target_sentences(outcome: Outcome, by_kind: Mapping[Any, Sentence]) -> list[str]:
    other, label, *_rest = *outcome.class_texts, "", ""
    words = {"target": outcome.name, "label": label, "other": other, "order": " < ".join(outcome.class_texts)}
    return [sentence(**words)] if (sentence := by_kind.get(type(outcome.family.kind))) else []


def _weightless(outcome: Outcome, weight_kind: WeightKind | None, count: int) -> str:
    if not count:
        return ""
    if outcome.family.kind.is_count and weight_kind:
        return _("{count:,} left out for no exposure or a weight of zero.", count=count)
    if outcome.family.kind.is_count:
        return _("{count:,} left out for no exposure and no events.", count=count)
    if outcome.family.kind.trials_role == "trials":
        return _("{count:,} left out for no trials or a weight of zero.", count=count)
    return _("{count:,} left out for a weight of zero.", count=count)


def class_sentences(model: Model) -> list[str]:
    """For a paper."""
    return _target_sentences(model.outcome, _TARGETS_IN_PAPER)


def size_sentence(model: Model) -> str:
    """For a paper."""
    reading, size = model.findings.reading, _("n = {count:,.0f}.", count=model.findings.reading.n_rows)
    weights = model.roles["weight"].name if model.weight_kind else None
    if model.weight_kind == "count":
        size = _(
            "n = {count:,.0f}, counted by {column} in {rows:,} rows.",
            count=reading.weight,
            column=weights,
            rows=reading.n_rows,
        )
    elif model.weight_kind:
        size = sentences(size, _("Weighted by {column}.", column=weights), _WEIGHTS[model.weight_kind])
    if role := model.family.kind.trials_role:
        size = sentences(
            size, _("Each row is {target} out of {trials}.", target=model.outcome.name, trials=model.roles[role].name)
        )
    dropped = _("{count:,} left out for missing values.", count=reading.n_dropped)
    return sentences(size, dropped) if reading.n_dropped else size


def spread_sentences(model: Model) -> list[str]:
    """What a reader needs to take the figures rightly."""
    if not model.spreads:
        return []
    if model.family.is_quadratic:
        return [_("The log-likelihood, AIC and BIC are those of maximum likelihood, so that models can be compared.")]
    return [_("Coefficients and ratios hold within a level. The SDs and shares are on the link's scale.")]


def equation(model: Model) -> str:
    if model.is_equation:
        return _OPERATOR.sub(lambda found: found[1] or f" {found[0]} ", str(model.formula))
    if model.family.several_scores:
        return _several_equations(model)
    left, score = left_side(model, model.outcome.name), _score(model, kept_terms(model)) or "0"
    if not model.has_mean:
        return decision_rule(left, score)
    inverse = model.family.link.inverse_name
    return f"{left} = {inverse}({score})" if inverse else f"{left} = {score}"


def left_side(model: Model, target: str) -> str:
    """What a model of one score predicts: y, k / n, P(y = yes), or the perceptron's y = yes."""
    if model.family.kind.trials_role == "trials":
        return f"{target} / {model.roles['trials'].operand}"
    if not (labels := model.outcome.class_texts):
        return target
    return f"P({target} = {labels[1]})" if model.has_mean else f"{target} = {labels[1]}"


def decision_rule(event: str, score: str) -> str:
    return _("{event} where {score} > 0", event=event, score=score)


def _several_equations(model: Model) -> str:
    """One to a line."""
    terms, (reference, *others) = kept_terms(model), model.outcome.classes or ()
    if model.family.kind.is_ordered:
        return f"P({model.outcome.name} <= k) = sigmoid(cut[k] - ({_score(model, terms) or 0}))"
    lines = [
        f"log(P({label_text(label)}) / P({label_text(reference)})) = "
        + (_score(model, [term for term in terms if term.label == label]) or "0")
        for label in others[:MOST_CLASSES]
    ]
    return "\n".join(lines) + ("\n..." if len(others) > MOST_CLASSES else "")


def _score(model: Model, terms: Sequence[Coefficient]) -> str:
    design, terms = model.design, prominent_first(model, terms, MOST_TERMS)
    straight = weighted_sum([(term.name, term.coef) for term in terms], digits_needed(model))
    curved = [f"f({term.curve})" for term in design.curved if term.basis and not term.basis.is_given]
    level = " + ".join(f"level[{term.name}]" for term in design.absorbed_terms)
    score = " + ".join(filter(None, [straight, level, *curved[:MOST_TERMS], *(each.name for each in design.offsets)]))
    return score + (" + ..." if len(curved) > MOST_TERMS else "")


def weighted_sum(terms: Sequence[tuple[str, float]], digits: int) -> str:
    text = ""
    for name, coef in terms[:MOST_TERMS]:
        sign = (" - " if coef < 0 else " + ") if text else "-" if coef < 0 else ""
        text += sign + format_number(abs(coef), digits) + ("" if name == "intercept" else f" * {name}")
    more = _("({count:,} more terms)", count=len(terms) - MOST_TERMS)
    return f"{text} + ... {more}" if len(terms) > MOST_TERMS else text


def digits_needed(model: Model) -> int:
    """Terms that cancel, as the powers of a calendar year do, need more digits to give the right answer."""
    design = model.design
    sizes = [
        np.abs(model.user_coef[design.slots[term]]).max() * math.prod(_size(model, each) for each in term.numbers)
        for term in design.multiplied
    ]
    cancellation = max(sizes, default=0) / (np.abs(model.coef).max() * model.outcome.scale or 1)
    return int(min(3.5 + math.log10(max(cancellation, 4)), 15))


def _size(model: Model, number: Scaled) -> float:
    extent = model.extents.get(number.expression.name)
    largest = abs(number.center) + number.scale if extent is None else max(abs(extent.low), abs(extent.high))
    return float(np.float64(largest) ** number.power)
