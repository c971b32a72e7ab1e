"""Scores as tables of text."""

from typing import Any

import numpy as np

from sureline.assess.scores import hit_rates
from sureline.families import Outcome
from sureline.formatting import format_number
from sureline.language import _
from sureline.model import Model
from sureline.table.labels import label_text

_NAMES = {
    "accuracy": "accuracy",
    "classes_off": "mean classes off",
    "recall": "recall",
    "precision": "precision",
    "auc": "AUC",
    "log_loss": "log loss",
    "mean_deviance": "mean deviance",
    "deviance_explained": "deviance explained",
    "rmse": "RMSE",
    "mae": "MAE",
    "r_squared": "R-squared",
}


def score_table(model: Model, columns: dict[str, dict[str, Any]]) -> list[list[str]]:
    """A column for each set of scores, and one for the first set's model with no features."""
    first = next(iter(columns.values()))
    columns = columns | ({"no features": first["no_features"]} if "no_features" in first else {})
    keys = [key for key in _NAMES if any(isinstance(scores.get(key), float) for scores in columns.values())]
    # The summary's R-squared is of a transformed target, and this one is not.
    names = _NAMES | ({} if model.inverse is None else {"r_squared": _("R-squared of {target}", target=model.target)})
    return [["score", *columns], *([names[key], *(_cell(each.get(key)) for each in columns.values())] for key in keys)]


def confusion_table(outcome: Outcome, counts: dict[str, Any]) -> list[list[str]]:
    """With many classes, each one's recall and precision stand in the margins."""
    labels = list(map(label_text, outcome.classes or ("failure", "success")))
    if outcome.family.several_scores:
        matrix = np.array([list(row.values()) for row in counts.values()], dtype=np.float64)
        recalls = zip(matrix.tolist(), hit_rates(matrix), strict=True)
        rows = [[*(_cell(n) for n in row), _cell(recall)] for row, recall in recalls]
        header = [f"{outcome.name}, predicted as", *labels, "recall"]
        margin = [["precision", *map(_cell, hit_rates(matrix.T)), ""]]
    else:
        cells = [_cell(n) for n in counts.values()]
        rows, header, margin = [cells[:2], cells[2:]], [outcome.name, *(f"predicted {label}" for label in labels)], []
    return [header, *([f"observed {label}", *row] for label, row in zip(labels, rows, strict=True)), *margin]


def _cell(value: float | None) -> str:
    return "" if value is None else format_number(value)
