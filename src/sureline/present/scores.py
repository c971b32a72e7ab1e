"""Scores as tables of text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sureline.assess.scores import hit_rates
from sureline.families import Outcome
from sureline.language import _, pgettext
from sureline.model import Model
from sureline.present.term_table import Rows, number_cell

_SCORES = {
    "accuracy": _("accuracy"),
    "classes_off": _("mean classes off"),
    "recall": _("recall"),
    "precision": pgettext("of a classifier", "precision"),
    "auc": "AUC",
    "log_loss": _("log loss"),
    "mean_deviance": _("mean deviance"),
    "deviance_explained": _("deviance explained"),
    "rmse": "RMSE",
    "mae": "MAE",
    "r_squared": _("R-squared"),
}


def score_table(model: Model, columns: Sequence[tuple[str, dict[str, Any]]]) -> Rows:
    """A column for each heading and its scores, and one for the first one's model with no features."""
    headings, sets = zip(*columns, (_("no features"), columns[0][1]["no_features"]), strict=True)
    keys = [key for key in _SCORES if any(isinstance(scores.get(key), float) for scores in sets)]
    # The summary's R-squared is of a transformed target, and this one is not.
    names = _SCORES | ({} if model.inverse is None else {"r_squared": _("R-squared of {target}", target=model.target)})
    return [
        [pgettext("of a model", "score"), *headings],
        *([names[key], *(number_cell(each.get(key)) for each in sets)] for key in keys),
    ]


def confusion_table(outcome: Outcome, counts: dict[str, Any]) -> Rows:
    """With many classes, each one's recall and precision stand in the margins."""
    labels = outcome.class_texts or [_("failure"), _("success")]
    observed = [_("observed {label}", label=label) for label in labels]
    if not outcome.family.several_scores:
        cells = list(map(number_cell, counts.values()))
        header = [outcome.name, *(_("predicted {label}", label=label) for label in labels)]
        return [header, [observed[0], *cells[:2]], [observed[1], *cells[2:]]]
    matrix = np.array([list(row.values()) for row in counts.values()], dtype=np.float64)
    rows = zip(observed, matrix.tolist(), hit_rates(matrix), strict=True)
    return [
        [_("{target}, predicted as", target=outcome.name), *labels, _SCORES["recall"]],
        *([name, *map(number_cell, [*row, recall])] for name, row, recall in rows),
        [_SCORES["precision"], *map(number_cell, hit_rates(matrix.T)), ""],
    ]
