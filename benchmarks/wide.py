"""The tuned lasso beside scikit-learn and R's glmnet. Each peer is given sureline's folds and penalties."""

import time
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit

from benchmarks.measure import best_time, duration, print_table, require
from benchmarks.rscript import run_r
from sureline import LinearRegression, LogisticRegression
from sureline.design.block import Block
from sureline.fitting.folds import choose_folds
from sureline.fitting.prepare import prepare
from sureline.sources.memory import matrix_table

GLMNET = """
y <- read("y"); folds <- read("folds") + 1; lambda <- read("lambdas")
X <- if (file.exists("X")) matrix(read("X"), length(y), byrow = TRUE) else as(Matrix::readMM("X.mtx"), "CsparseMatrix")
family <- if (all(y %in% 0:1)) "binomial" else "gaussian"
fit <- function() cv.glmnet(X, y, family = family, foldid = folds, lambda = lambda)
seconds <- system.time(model <- fit())[["elapsed"]]
if (seconds < 3) seconds <- min(replicate(2, system.time(fit())[["elapsed"]]))
halved <- if (family == "binomial") 2 else 1
cat(format(c(seconds, min(model$cvm) / halved, as.vector(coef(model, s = read("chosen")))[-1]), digits = 15))
"""


def dense_table(n, p, classes=False):
    """Neighbouring columns are correlated, and ten matter. They are standardised, as LassoCV does not do it."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    X[:, 1:] += 0.5 * X[:, :-1]
    X /= X.std(axis=0)
    score = X[:, rng.choice(p, 10, replace=False)] @ (rng.choice([-1, 1], 10) * rng.uniform(0.5, 1.5, 10))
    return X, 1.0 * (rng.logistic(size=n) < score / 2) if classes else score + rng.normal(size=n)


def sparse_table(n, p, per_row=50):
    """One column in 25 matters."""
    rng = np.random.default_rng(0)
    cells = np.repeat(np.arange(n), per_row), rng.integers(0, p, n * per_row)
    X = sparse.csr_array((rng.normal(size=n * per_row), cells), shape=(n, p))
    return X, 1.0 * (rng.logistic(size=n) < X[:, : p // 25] @ rng.normal(0, 3, p // 25))


def lasso_cv(X, y, folds, lambdas, chosen):
    """Seconds, the least cross-validated error, and the coefficients."""
    start = time.perf_counter()
    model = LassoCV(alphas=lambdas, cv=PredefinedSplit(folds)).fit(X, y)
    seconds = time.perf_counter() - start
    return [seconds, np.average(model.mse_path_, axis=1, weights=np.bincount(folds)).min(), *model.coef_]


def cv_glmnet(X, y, folds, lambdas, chosen):
    return run_r("glmnet", GLMNET, X=X, y=y, folds=folds, lambdas=lambdas, chosen=[chosen])


CASES = {
    "lasso, 1,000,000 x 50": (partial(dense_table, 1_000_000, 50), lasso_cv),
    "lasso, 50,000 x 500": (partial(dense_table, 50_000, 500), lasso_cv),
    "lasso, 200 x 10,000": (partial(dense_table, 200, 10_000), cv_glmnet),
    "logistic lasso, 10,000 x 500": (partial(dense_table, 10_000, 500, classes=True), cv_glmnet),
    "logistic lasso, sparse, 20,000 x 50,000": (partial(sparse_table, 20_000, 50_000), cv_glmnet),
}


def run(cases=CASES):
    header = ["tuned fit", "sureline", "peer", "its time", "ratio", "least cross-validated error", "the peer's"]
    print_table("10 folds, 100 penalties", header, [[name, *_race(*CASES[name])] for name in cases])


def _race(make, peer):
    X, y = make()
    model = (LogisticRegression if np.isin(y, (0, 1)).all() else LinearRegression)(alpha="auto", l1_ratio=1)
    model.fit(X, y)  # loads the kernels
    ours, _ = best_time(partial(model.fit, X, y), repeats=5, budget=3)
    problem, path = prepare(matrix_table(X, y, None, 1), model.model_.spec), model.model_.path
    folds = choose_folds(problem).of(Block(problem.design, problem.outcome, problem.data.table.whole))
    name, error = {lasso_cv: "LassoCV", cv_glmnet: "cv.glmnet"}[peer], path.scores[path.chosen]
    found = peer(X, y, folds, np.array(path.alphas) / len(y), path.alpha / len(y))
    if found is None:
        return [duration(ours), name, "skipped: needs R with glmnet", "", f"{error:.5g}", ""]
    theirs, their_error, *coef = found
    # glmnet standardises within each fold, and sureline once, so on few rows they differ a little.
    require(abs(error / their_error - 1) < (0.001 if peer is lasso_cv else 0.03), f"{name} finds another error")
    require(np.abs(model.coef_ - coef).max() < 0.01 * np.abs(coef).max(), f"{name} finds other coefficients")
    return [duration(ours), name, duration(theirs), f"**{theirs / ours:.3g}**", f"{error:.5g}", f"{their_error:.5g}"]
