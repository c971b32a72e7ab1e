"""What a summary says of a penalty."""

from typing import Any

from sureline.formatting import format_number
from sureline.inference.uncertainty import Coefficient
from sureline.model import Model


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
