"""How a model was fitted, in words."""

from collections.abc import Sequence
from typing import Any

from sureline.formatting import format_number
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Coefficient
from sureline.language import _, sentences
from sureline.model import Model
from sureline.names import listed
from sureline.notes.clusters import CAUTIONS

METHODS = {
    "ols": "least squares",
    "mle": "maximum likelihood",
    "firth": "Firth's penalised likelihood",
    "ridge": "ridge penalty",
    "lasso": "lasso",
    "elastic net": "elastic net",
    "reml": "smoothness chosen by REML",
    "penalised": "smoothness set by alpha",
    "perceptron": "mistake-driven rule",
}
LEARNERS = {"curve": "Gaussian-basis curve", "perceptron": "Perceptron"}
_INFERENCE = {
    "t": "95% intervals and p-values from Student's t.",
    "wald": "95% Wald intervals and Wald p-values.",
    "profile": "95% profile-likelihood intervals and likelihood-ratio p-values.",
    "posterior": "95% intervals and p-values given the smoothness.",
}
TESTS = {"F": "F", "likelihood ratio": "likelihood-ratio", "Wald": "Wald"}


def title(model: Model) -> str:
    family = LEARNERS.get(model.spec.learner, model.family.title)
    return f"{family} of {model.outcome.name} ({METHODS[model.findings.method]})"


def inference_sentences(model: Model) -> list[str]:
    findings = model.findings
    if findings.inference is None:
        return []
    sentence, is_penalised = _INFERENCE[findings.inference.kind], findings.method == "firth"
    if is_penalised and findings.inference.kind == "profile":
        sentence = sentence.replace("95% ", "95% penalised ")
    return [sentence, *errors_sentences(model)]


def errors_sentences(model: Model) -> list[str]:
    findings = model.findings
    raised = ["Because of separation, none is below the model's own."] * (findings.separation not in (None, "none"))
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
        return [f"Standard errors allow for {findings.n_clusters:,} clusters of {model.spec.cluster}.", *raised]
    if findings.errors == "robust":
        return [f"Standard errors are robust ({'sandwich' if model.family.several_scores else 'HC3'}).", *raised]
    return ["Standard errors are scaled by Pearson's dispersion."] if findings.errors == "scaled" else []


def cluster_cautions(model: Model) -> list[str]:
    """The summary has them among its notes. They must follow the errors wherever else those are shown."""
    return [str(note) for note in model.findings.notes if isinstance(note, CAUTIONS)]


def tests_sentence(tests: Sequence[TermTest]) -> str:
    kinds = listed(dict.fromkeys(TESTS[test.kind] for test in [each for each in tests if each.df] or tests))
    sentence = f"Whole terms have type II {kinds} tests: each after all terms but those that contain it."
    sentence += " A curve's is that it is flat." * any(test.name.startswith("s(") for test in tests)
    untestable = _("A term with no degrees of freedom follows from the others, so it has no test.")
    return sentence if all(test.df for test in tests) else sentences(sentence, untestable)


def interaction_sentences(model: Model, ratio: str | None) -> list[str]:
    """That a term in an interaction has no single effect, which readers often miss."""
    terms = [term for term in model.design.terms if len(term.numbers) + len(term.categories) > 1 and term.curve is None]
    if not terms:
        return []
    found = [f"A term in an interaction has this {ratio or 'coefficient'} only at the other's reference level or zero."]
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
    if ratio and (crossed := [term.name for term in terms if n_compared[term] > 1]):
        found.append(_("For {terms}, the figure is a ratio of such ratios.", terms=listed(crossed)))
    return found


def r_squared_name(model: Model) -> str:
    """Scores have an R-squared too, which is of the target in its own units."""
    if not model.design.intercept:
        return (
            _("uncentred R-squared")
            if model.inverse is None
            else _("uncentred R-squared of {target}", target=model.outcome.name)
        )
    return _("R-squared") if model.inverse is None else _("R-squared of {target}", target=model.outcome.name)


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
    fact = f"Penalty: alpha {format_number(path.alpha)}" + (f", l1_ratio {ratio:g}" if 0 < ratio < 1 else "")
    if path.n_folds:
        fact += f", the best of {len(path.alphas)} by {path.n_folds}-fold cross-validation"
        fact += f" that keeps each {model.roles['cluster'].columns[0]} whole" if "cluster" in model.roles else ""
    counted = "coefficients, over all the classes" if model.layout.copies > 1 else "terms"
    facts = [f"{fact}." + (f" It keeps {path.n_kept[path.chosen]:,} of {path.n_terms:,} {counted}." if ratio else "")]
    if path.n_folds and None not in (figures := [path.scores[path.chosen], path.std_errs[path.chosen], path.baseline]):
        score, std_err, baseline = (format_number(each or 0.0) for each in figures)
        facts.append(f"Cross-validated {path.measure}: {score} (std err {std_err}), against {baseline} with no terms.")
    return facts


def kept_terms(model: Model) -> tuple[Coefficient, ...]:
    """Those worth printing: not the zeros of a lasso."""
    terms = model.findings.terms
    return tuple(each for each in terms if each.coef or each.name == "intercept") if model.spec.l1_ratio else terms
