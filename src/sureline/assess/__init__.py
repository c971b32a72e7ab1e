"""Questions put to a fitted model and some rows: scores, cross-validation and influence."""
