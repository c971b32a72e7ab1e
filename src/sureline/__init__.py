"""Lines, curves and decision boundaries fitted to a table: right by default, and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sureline.errors import SurelineError, SurelineWarning
from sureline.language import set_language
from sureline.policy import VERSION

if TYPE_CHECKING:
    from sureline import textbook
    from sureline.estimators.models import *  # noqa: F403
    from sureline.sources.files.plan import read_table

__version__ = VERSION

# ruff: noqa: F405
__all__ = [
    "GammaRegression",
    "GaussianBasisClassifier",
    "GaussianBasisRegression",
    "LinearRegression",
    "LogisticRegression",
    "NegativeBinomialRegression",
    "NonlinearRegression",
    "OrdinalRegression",
    "Perceptron",
    "PoissonRegression",
    "SurelineError",
    "SurelineWarning",
    "compare",
    "fit",
    "load",
    "read_table",
    "set_language",
    "textbook",
]


def __getattr__(name: str) -> Any:
    if name == "textbook":
        return import_module("sureline.textbook")
    if name not in __all__:
        raise AttributeError(f"module 'sureline' has no attribute {name!r}")
    # scikit-learn takes over a second to import, and the command line does without it.
    home = "sources.files.plan" if name == "read_table" else "estimators.models"
    globals()[name] = getattr(import_module(f"sureline.{home}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
