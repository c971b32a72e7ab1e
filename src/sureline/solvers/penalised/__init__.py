"""The lasso and the elastic net: Newton's method outside, coordinate descent inside, for all folds at once."""
