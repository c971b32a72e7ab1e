"""Seeded tables, and short ways to read a fit."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import sureline

ROOT = Path(__file__).parent.parent
PENGUINS = ROOT / "examples" / "penguins.csv"
ESTIMATORS = [
    sureline.LinearRegression,
    sureline.LogisticRegression,
    sureline.GaussianBasisRegression,
    sureline.GaussianBasisClassifier,
    sureline.Perceptron,
]


def numbers(n=200, p=3, seed=0):
    """X, a numeric target and overlapping classes."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    score = X @ np.linspace(1, -0.5, p) / np.sqrt(p) - 0.3
    return X, score + rng.standard_normal(n), (rng.logistic(size=n) < score).astype(int)


def mixed(n=300, seed=0):
    """A table of two numbers and a category, a numeric target and overlapping classes."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"dose": rng.uniform(0, 10, n), "age": rng.normal(50, 9, n), "site": rng.choice(list("abc"), n)})
    score = np.sin(X["dose"].to_numpy() / 2) + (X["age"].to_numpy() - 50) / 20 + (X["site"] == "b").to_numpy()
    return X, score + rng.normal(0, 0.5, n), (rng.logistic(size=n) < score).astype(int)


def target_for(estimator, values, labels):
    return labels if hasattr(estimator, "decision_function") else values


def scores(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def quietly(estimator, *data):
    """Fit where a departure is possible, but is not what is being tested."""
    with warnings.catch_warnings(action="ignore", category=sureline.SurelineWarning):
        return estimator.fit(*data)


def found(model):
    return model if isinstance(model, dict) else model.summary().to_dict()


def column(model, key="coef"):
    """One column of the table of terms, from a model or its summary's data."""
    return np.array([term[key] for term in found(model)["terms"]])


def notes(model):
    return " ".join(found(model)["notes"])


def doses(n_groups):
    """Falling curves, whose EC50s are 1, 2, 3 and so on, and whose bottom is -3."""
    rng, dose = np.random.default_rng(0), np.tile([0, 0.1, 0.3, 1, 3, 10, 30, 100, 300], 2 * n_groups)
    group = np.arange(n_groups).repeat(18)
    y = 100 / (1 + (dose / (1 + group)) ** 1.2) - 3 + rng.normal(0, 4, len(dose))
    return {"dose": dose, "drug": [f"d{k}" for k in group], "y": y}
