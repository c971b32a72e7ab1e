"""Scores as tables of text."""

from typing import Any

from sureline.families import Outcome
from sureline.formatting import format_number
from sureline.table.labels import label_text

_NAMES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "log_loss": "log loss",
    "rmse": "RMSE",
    "mae": "MAE",
    "r_squared": "R-squared",
}


def score_table(columns: dict[str, dict[str, Any]]) -> list[list[str]]:
    """A column for each set of scores."""
    keys = [key for key in _NAMES if any(scores.get(key) is not None for scores in columns.values())]
    cells = [
        ["" if scores.get(key) is None else format_number(scores[key]) for scores in columns.values()] for key in keys
    ]
    return [["score", *columns], *([_NAMES[key], *row] for key, row in zip(keys, cells, strict=True))]


def confusion_table(outcome: Outcome, counts: dict[str, float]) -> list[list[str]]:
    other, modelled = map(label_text, outcome.classes or ())
    shown = {key: format_number(count, 6) for key, count in counts.items()}
    return [
        [outcome.name, f"predicted {other}", f"predicted {modelled}"],
        [f"observed {other}", shown["true_negative"], shown["false_positive"]],
        [f"observed {modelled}", shown["false_negative"], shown["true_positive"]],
    ]
