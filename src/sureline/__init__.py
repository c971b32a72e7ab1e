"""Lines, curves and decision boundaries fitted to a table: right by default, and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sureline.errors import SurelineError, SurelineWarning

if TYPE_CHECKING:
    from sureline import textbook
    from sureline.estimators.curves import GaussianBasisClassifier, GaussianBasisRegression
    from sureline.estimators.loading import load
    from sureline.estimators.perceptron import Perceptron
    from sureline.estimators.straight import LinearRegression, LogisticRegression
    from sureline.sources.files.read_table import read_table

__all__ = [
    "GaussianBasisClassifier",
    "GaussianBasisRegression",
    "LinearRegression",
    "LogisticRegression",
    "Perceptron",
    "SurelineError",
    "SurelineWarning",
    "load",
    "read_table",
    "textbook",
]

# scikit-learn takes over a second to import, and the command line does without it.
_HOMES = {
    "GaussianBasisClassifier": "estimators.curves",
    "GaussianBasisRegression": "estimators.curves",
    "LinearRegression": "estimators.straight",
    "LogisticRegression": "estimators.straight",
    "Perceptron": "estimators.perceptron",
    "load": "estimators.loading",
    "read_table": "sources.files.read_table",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("sureline")
    if name == "textbook":
        return import_module("sureline.textbook")
    if name not in _HOMES:
        raise AttributeError(f"module 'sureline' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"sureline.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
