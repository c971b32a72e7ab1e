"""From a table and settings to a model: the way in for both front doors."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sureline.design.quadratic import NotFiniteError
from sureline.errors import SurelineError
from sureline.fitting.curve import fit_curve
from sureline.fitting.diagnose import with_boundary
from sureline.fitting.linear import fit_linear
from sureline.fitting.logistic import fit_logistic
from sureline.fitting.perceptron import fit_perceptron
from sureline.fitting.problem import Problem, check_size
from sureline.fitting.target import is_classification
from sureline.model import Model, Settings
from sureline.model.settings import Family
from sureline.policy import POLICY
from sureline.solvers.solution import NotConvergedError
from sureline.table.survey import survey
from sureline.table.table import Table
from sureline.table.threads import single_threaded_blas

RECIPES: dict[Family, Callable[[Problem], Model]] = {
    "linear": fit_linear,
    "logistic": fit_logistic,
    "curve": fit_curve,
    "perceptron": fit_perceptron,
}


def fit(table: Table, settings: Settings) -> Model:
    check_size({column.name: settings.degree for column in table.numbers})
    # Overflow and division by zero are caught where they matter, by looking at the results.
    with single_threaded_blas(), np.errstate(all="ignore"):
        try:
            if _can_check_on_the_way(table, settings):
                with suppress(NotFiniteError):
                    return _solve(pose(table, settings, scan_numbers=False))
            return _solve(pose(table, settings))
        except NotFiniteError:
            raise SurelineError(
                "Some value is so far from the rest of its column (over 1e150 times their spread) that its "
                "square overflows. Look for a mistyped value or a code for 'missing', or lower the degree."
            ) from None
        except NotConvergedError:
            raise SurelineError(
                "The fit did not converge, so there is no result. The terms are probably too nearly collinear for "
                "float64: use fewer columns or a lower degree, or set a penalty with alpha."
            ) from None


def _can_check_on_the_way(table: Table, settings: Settings) -> bool:
    """Scanning a large array for NaN costs as much as fitting it, and the fit's own passes notice one anyway."""
    large = table.whole is not None and len(table.whole) * table.whole.width > POLICY.small_cells
    return large and settings.family in ("linear", "logistic") and settings.alpha == 0


def pose(table: Table, settings: Settings, scan_numbers: bool = True) -> Problem:
    """Make the first pass, and settle what the settings left to the data."""
    data = survey(
        table,
        drop_missing=settings.missing == "drop",
        count_classes=settings.classify is not False,
        scan_numbers=scan_numbers,
    )
    classify = is_classification(data, settings)
    settings = replace(settings, family=settings.family or ("logistic" if classify else "linear"), classify=classify)
    return Problem.of(data, settings, tuple(column.name for column in table.features))


def _solve(problem: Problem) -> Model:
    assert problem.settings.family is not None
    model = RECIPES[problem.settings.family](problem)
    if not np.isfinite(model.user_coef).all():
        raise NotFiniteError
    return with_boundary(model)
