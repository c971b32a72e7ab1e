"""How a model was fitted, in words."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sureline.formatting import format_number
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Coefficient
from sureline.language import _, sentences
from sureline.model import Model
from sureline.names import listed
from sureline.notes import Note
from sureline.notes.clusters import CAUTIONS

METHODS = {
    "ols": _("least squares"),
    "mle": _("maximum likelihood"),
    "firth": _("Firth's penalised likelihood"),
    "ridge": _("ridge penalty"),
    "lasso": _("lasso"),
    "elastic net": _("elastic net"),
    "reml": _("smoothness chosen by REML"),
    "penalised": _("smoothness set by alpha"),
    "perceptron": _("mistake-driven rule"),
}
LEARNERS = {"curve": _("Gaussian-basis curve"), "perceptron": _("Perceptron")}
TESTS = {"F": "F", "likelihood ratio": _("likelihood-ratio"), "Wald": _("Wald")}
LOSSES = {"mean squared error": _("mean squared error"), "log loss": _("log loss"), "mean deviance": _("mean deviance")}
_INFERENCE = {
    "t": _("95% intervals and p-values from Student's t."),
    "wald": _("95% Wald intervals and Wald p-values."),
    "profile": _("95% profile-likelihood intervals and likelihood-ratio p-values."),
    "posterior": _("95% intervals and p-values given the smoothness."),
}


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
    family = LEARNERS.get(model.spec.learner, model.family.title)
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
    if findings.n_clusters and len(names := model.spec.clusters) == 2:
        both = _(
            "Standard errors allow for clusters of {first} and of {second}, of which the fewer number {count:,}.",
            first=names[0],
            second=names[1],
            count=findings.n_clusters,
        )
        return [both, *raised]
    if findings.n_clusters:
        return [
            _(
                "Standard errors allow for {count:,} clusters of {column}.",
                count=findings.n_clusters,
                column=model.spec.cluster,
            ),
            *raised,
        ]
    if findings.errors == "robust":
        return [
            _("Standard errors are robust ({method}).", method=_("sandwich") if model.family.several_scores else "HC3"),
            *raised,
        ]
    return [_("Standard errors are scaled by Pearson's dispersion.")] if findings.errors == "scaled" else []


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
            found.append(
                _(
                    "Each row of {term} is an effect within one level of {groups}.",
                    term=term.name,
                    groups=listed(within),
                )
            )
    if measure(model).is_ratio and (crossed := [term.name for term in terms if n_compared[term] > 1]):
        found.append(_("For {terms}, the figure is a ratio of such ratios.", terms=listed(crossed)))
    return found


def r_squared_name(model: Model) -> str:
    """Scores have an R-squared too, which is of the target in its own units."""
    name = _("R-squared") if model.inverse is None else _("R-squared of {target}", target=model.outcome.name)
    return name if model.design.intercept else _("{r_squared} (uncentred)", r_squared=name)


def penalty_keys(model: Model) -> dict[str, Any]:
    path, spec = model.findings.path, model.spec
    alpha = path.alpha if path else None if spec.alpha == "auto" or spec.learner == "perceptron" else spec.alpha
    keys = {"alpha": alpha, "l1_ratio": spec.l1_ratio if alpha else None, "n_kept": None, "cross_validation": None}
    if path is None:
        return keys
    scores: dict[str, Any] = {"folds": path.n_folds, "measure": path.measure}
    if path.n_folds:
        scores |= {"score": path.scores[path.chosen], "std_err": path.std_errs[path.chosen], "baseline": path.baseline}
    return keys | {"n_kept": path.n_kept[path.chosen], "cross_validation": scores if path.n_folds else None}


def penalty_facts(model: Model) -> list[str]:
    path, ratio = model.findings.path, model.spec.l1_ratio
    if path is None:
        return []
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
        facts.append(
            _(
                "Cross-validated {loss}: {score} (std err {std_err}), against {baseline} with no terms.",
                loss=LOSSES[path.measure or "log loss"],
                score=score,
                std_err=std_err,
                baseline=baseline,
            )
        )
    return facts


def kept_terms(model: Model) -> tuple[Coefficient, ...]:
    """Those worth printing: not the zeros of a lasso."""
    terms = model.findings.terms
    return tuple(each for each in terms if each.coef or each.name == "intercept") if model.spec.l1_ratio else terms
