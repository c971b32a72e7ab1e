"""Questions put to a fitted model: scores, cross-validation, influence, effects, inverses and comparisons."""
