"""Refusing a threshold, a level or an interval that a model cannot give."""

from sureline.doors import door, option
from sureline.errors import SurelineError
from sureline.model.model import Model
from sureline.policy import POLICY


def checked_threshold(model: Model, threshold: float | None) -> float:
    if threshold is None:
        return 0.5
    if not model.family.kind.has_boundary or model.findings.verdict:
        raise SurelineError(f"{option('threshold')} is for a model of two classes with probabilities. Omit it.")
    if not 0 < threshold < 1:
        raise SurelineError(f"{option('threshold')} is {threshold!r}, but must be between 0 and 1, such as 0.2.")
    return threshold


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise SurelineError(f"{option('level')} is {level!r}, but must be between 0 and 1, such as 0.95.")


def check_interval(model: Model, level: float, kind: str, flag: str = "interval") -> None:
    """`flag` is what the command calls `kind`."""
    keyword = "kind" if door() == "python" else flag
    check_level(level)
    if kind not in ("mean", "observation"):
        raise SurelineError(f"kind is {kind!r}, but must be 'mean' or 'observation'.")
    if kind == "observation" and model.family.kind.takes_labels:
        raise SurelineError(f"A new observation is a class, which has no interval. Use {option(keyword, 'mean')}.")
    if kind == "observation" and not model.family.is_quadratic:
        if not model.family.is_log_linear or model.inverse is not None:
            raise SurelineError(f"This model bounds only its mean or probability. Use {option(keyword, 'mean')}.")
        if model.family.may_overdisperse and model.findings.errors in ("robust", "cluster"):
            raise SurelineError(
                "Robust errors do not trust the Poisson spread, so they cannot bound a new count. "
                f"Use {option(keyword, 'mean')}, or fit {option('model', 'negbin')}."
            )
    if model.uncertainty is None and model.findings.path is not None:
        raise SurelineError(
            f"This {model.findings.method} fit has no intervals, as it keeps no covariance. A ridge fit of up to "
            f"{POLICY.banded_terms:,} terms has them."
        )
    if model.uncertainty is None:
        raise SurelineError(
            "This fit has no residual degrees of freedom, so it has no intervals. Fit more rows or fewer terms."
        )
