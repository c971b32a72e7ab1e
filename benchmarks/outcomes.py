"""Counts, amounts and classes, with raw columns and standard errors, beside a peer whose answer agrees with ours."""

import time
from functools import partial

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from scipy.linalg import block_diag
from scipy.special import expit, logit, ndtri, softmax
from sklearn import linear_model

import sureline
from benchmarks import problems
from benchmarks.measure import best_time, duration, print_table, require
from benchmarks.rscript import run_r

OUR_TOLERANCE, PEER_TOLERANCE = 1e-6, 1e-4
CLM = """
data <- as.data.frame(matrix(read("table"), ncol = 21, byrow = TRUE))
data$V21 <- factor(data$V21, ordered = TRUE)
seconds <- system.time(fit <- suppressWarnings(ordinal::clm(V21 ~ ., data = data)))[["elapsed"]]
cat(format(c(seconds, fit$beta, sqrt(diag(solve(fit$Hessian, tol = 0)))[-(1:4)]), digits = 15))
"""


def run():
    rows = [*_log_links(), *_binary_links(), _negative_binomial(), _five_classes(), _five_ordered_classes()]
    print_table("Other outcomes", ["fit", "sureline", "peer", "ratio"], rows)
    print_table("Many classes", ["job", "sureline"], [_sparse_levels(), _class_intervals()])
    print_table("Coverage of 95% intervals, in 1,000 samples of 60 rows", ["outcome", "covered"], _coverage())


def _coverage(samples=1000, n=60, slope=0.5):
    rng = np.random.default_rng(0)
    cases = {
        "three classes": (lambda z: (np.c_[0 * z, z, -z] + rng.gumbel(size=(n, 3))).argmax(axis=1), "logistic"),
        "four ordered classes": (lambda z: np.searchsorted([-1, 0, 1], z + rng.logistic(size=n)), "ordinal"),
        "k of 8": (lambda z: rng.binomial(8, expit(z)), "auto"),
        "Poisson": (lambda z: rng.poisson(np.exp(1 + z)), "poisson"),
        "Poisson, with events in fours": (lambda z: 4 * rng.poisson(np.exp(1 + z)), "poisson"),
        "negative binomial": (lambda z: rng.negative_binomial(2, 2 / (2 + np.exp(1 + z))), "negbin"),
        "gamma": (lambda z: rng.gamma(3, np.exp(z)), "gamma"),
        "probit": (lambda z: z > rng.standard_normal(n), "logistic"),
        "cloglog": (lambda z: np.exp(z) > rng.exponential(size=n), "logistic"),
    }
    for name, (draw, model) in cases.items():
        covered, trials, link = 0, "n" if model == "auto" else None, name if name in ("probit", "cloglog") else None
        for x in rng.standard_normal((samples, n)):
            table = {"x": x, "y": draw(slope * x), "n": np.full(n, 8)}
            terms = sureline.fit("y ~ x", table, model=model, trials=trials, link=link).summary().to_dict()["terms"]
            term = next(each for each in terms if each["name"] == "x")
            covered += term["lower"] < slope < term["upper"]
        yield [name, f"{covered / samples:.1%}"]


def _table(rows, columns, n_scores=1):
    """Raw columns, scores of unit spread, and the columns standardised with a constant."""
    X, rng = problems.numeric(rows, columns, raw=True).X, np.random.default_rng(1)
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    scores = standard @ rng.standard_normal((columns, n_scores))
    return X, (scores / scores.std(axis=0)).squeeze(), np.c_[np.ones(rows), standard], rng


def _log_links():
    X, score, Z, rng = _table(1_000_000, 50)
    mean = np.exp(0.5 + score / 2)
    for name, y in (("Poisson", rng.poisson(mean)), ("gamma", rng.gamma(2, mean / 2))):
        is_count = name == "Poisson"
        ours, model = _ours(sureline.PoissonRegression() if is_count else sureline.GammaRegression(), X, y)
        fitted = model.predict(X)
        dispersion = 1 if is_count else np.sum((y / fitted - 1) ** 2) / (len(y) - Z.shape[1])
        weight = fitted if is_count else np.ones(len(y))
        _check(model, X, Z.T @ ((y / fitted - 1) * weight) / dispersion, (Z.T * weight) @ Z / dispersion)
        scikit = linear_model.PoissonRegressor if is_count else linear_model.GammaRegressor
        peers = {
            "glum": GeneralizedLinearRegressor(family=name.lower(), alpha=0),
            "scikit-learn newton-cholesky": scikit(alpha=0, solver="newton-cholesky"),
        }
        times = {peer: _peer(partial(_slopes, each, X, y), model.coef_, X) for peer, each in peers.items()}
        yield _row(f"{name}, 1,000,000 x 50", ours, *min(times.items(), key=lambda item: item[1]))


def _binary_links():
    X, score, Z, rng = _table(1_000_000, 20)
    for link, own in (("probit", sm.families.links.Probit()), ("cloglog", sm.families.links.CLogLog())):
        y = 1.0 * (rng.random(len(X)) < own.inverse(score / 2))
        ours, model = _ours(sureline.LogisticRegression(link=link), X, y)
        fitted = model.intercept_ + X @ model.coef_[0]
        mean, slope = own.inverse(fitted), own.inverse_deriv(fitted)
        ratio = slope / (mean * (1 - mean))
        _check(model, X, Z.T @ ((y - mean) * ratio), (Z.T * (slope * ratio)) @ Z)
        with_constant = np.c_[np.ones(len(y)), X]
        peers = {"statsmodels GLM": sm.GLM(y, with_constant, sm.families.Binomial(own)).fit}
        if link == "probit":
            peers["statsmodels Probit"] = partial(sm.Probit(y, with_constant, check_rank=False).fit, disp=0)
        times = {peer: _peer(lambda fit=fit: fit().params[1:], model.coef_[0], X) for peer, fit in peers.items()}
        yield _row(f"{link}, 1,000,000 x 20", ours, *min(times.items(), key=lambda item: item[1]))


def _negative_binomial():
    X, score, Z, rng = _table(500_000, 20)
    y = rng.negative_binomial(2, 2 / (2 + np.exp(1 + score / 2)))
    ours, model = _ours(sureline.NegativeBinomialRegression(), X, y)
    fitted = model.predict(X)
    shrink = 1 / (1 + fitted / model.theta_)
    _check(model, X, Z.T @ ((y - fitted) * shrink), (Z.T * (fitted * shrink)) @ Z)

    def peer():  # its default, BFGS, does not converge on raw columns
        found = sm.NegativeBinomial(y, np.c_[np.ones(len(y)), X]).fit(method="newton", disp=0).params
        require(abs(found[-1] * model.theta_ - 1) < OUR_TOLERANCE, "theta differs from statsmodels'")
        return found[1:-1]

    return _row("negative binomial, 500,000 x 20", ours, "statsmodels", _peer(peer, model.coef_, X))


def _five_classes():
    X, scores, Z, rng = _table(500_000, 20, 5)
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    ours, model = _ours(sureline.LogisticRegression(), X, y)
    shares = softmax(model.intercept_ + X @ model.coef_.T, axis=1).T
    others = range(1, 5)
    information = np.block([[(Z.T * (shares[a] * ((a == b) - shares[b]))) @ Z for b in others] for a in others])
    _check(model, X, np.concatenate([Z.T @ ((y == a) - shares[a]) for a in others]), information)

    def peer():
        found = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-5).fit(X, y).coef_
        return found - found[0]

    return _row("five classes, 500,000 x 20", ours, "scikit-learn newton-cholesky", _peer(peer, model.coef_, X))


def _five_ordered_classes():
    X, score, _, rng = _table(500_000, 20)
    y = (rng.random(len(X))[:, None] > expit(np.array([-1.5, -0.5, 0.5, 1.5]) - score[:, None])).sum(axis=1)
    name = "five ordered classes, 500,000 x 20"
    ours, model = _ours(sureline.OrdinalRegression(), X, y)
    if (printed := run_r("ordinal", CLM, table=np.c_[X, y])) is None:
        return [name, duration(ours), "skipped: R's ordinal package is not installed", ""]
    seconds, *found = printed
    terms = model.summary().to_dict()["terms"]
    expected = np.array([term[key] for key in ("coef", "std_err") for term in terms])
    require(np.abs(expected / found - 1).max() < 10 * OUR_TOLERANCE, "the ordinal fit differs from clm's")
    return _row(name, ours, "R's ordinal::clm", seconds)


def _sparse_levels(n=3000, count=47):
    """Most levels lack some class, so the estimate is Firth's. The check is that its modified score is zero."""
    rng = np.random.default_rng(0)
    x, level, y = rng.standard_normal(n), rng.integers(count, size=n), rng.integers(count, size=n)
    table = {"x": x, "level": [f"level {k:02}" for k in level], "y": [f"class {k:02}" for k in y]}
    seconds, model = best_time(lambda: _with_summary(sureline.fit("y ~ x + level", table)), repeats=1)
    Z, shares = np.c_[x, np.eye(count)[level]], model.predict_proba(table)
    covariance, scores = np.linalg.inv(_information(Z, shares)), np.eye(count)[y] - shares
    by_class = covariance.reshape(count - 1, Z.shape[1], count - 1, Z.shape[1])
    for row, (z, p) in enumerate(zip(Z, shares, strict=True)):
        used = np.flatnonzero(z)
        V = np.pad(np.einsum("i,aibj,j->ab", z[used], by_class[:, used][..., used], z[used]), (1, 0))
        spread = V.diagonal() - 2 * V @ p
        scores[row] += p * (spread - p @ spread) / 2
    step = covariance @ (scores[:, 1:].T @ Z).ravel()
    require(np.abs(step / np.sqrt(covariance.diagonal())).max() <= OUR_TOLERANCE, "Firth's estimate is off")
    return [f"{count} classes, a category of {count} levels, {n:,} rows, with the summary", duration(seconds)]


def _class_intervals(n=5000, count=100):
    X, _, Z, rng = _table(n, 5)
    model = _with_summary(sureline.LogisticRegression().fit(X, [f"class {k:02}" for k in rng.integers(count, size=n)]))
    seconds, bounds = best_time(partial(model.predict_interval, X), budget=1.0)
    shares = model.predict_proba(X)
    covariance = np.linalg.inv(_information(Z, shares))
    for z, p, found in zip(Z[:5], shares, np.asarray(bounds), strict=False):  # the delta method, on the log-odds
        slopes = np.kron(((np.eye(count) - p) / (1 - p[:, None]))[:, 1:], z)
        reach = np.sqrt(np.vecdot(slopes @ covariance, slopes))[:, None] * ndtri([0.025, 0.975])
        require(np.abs(found / expit(logit(p)[:, None] + reach) - 1).max() <= OUR_TOLERANCE, "an interval is off")
    return [f"predict_interval with {count} classes, for each row", duration(seconds / n)]


def _information(Z, shares):
    """Of a multinomial model, whose first class is the reference."""
    weighted = (shares[:, 1:, None] * Z[:, None]).reshape(len(Z), -1)
    return block_diag(*np.split(weighted.T @ Z, shares.shape[1] - 1)) - weighted.T @ weighted


def _with_summary(model):
    model.summary()
    return model


def _ours(estimator, X, y):
    estimator.fit(X, y)  # loads the kernels
    return best_time(partial(estimator.fit, X, y), budget=1.0)


def _check(model, X, gradient, information):
    """By plain NumPy on the standardised columns: Newton's method has no step left, and the errors are right."""
    covariance, width = np.linalg.inv(information), X.shape[1] + 1
    coef, std_err = (
        np.reshape([t[key] for t in model.summary().to_dict()["terms"]], (-1, width)) for key in ("coef", "std_err")
    )
    step, expected = (
        each.reshape(-1, width)[:, 1:] for each in (covariance @ gradient, np.sqrt(covariance.diagonal()))
    )
    require(np.abs(step).max() <= OUR_TOLERANCE * np.abs(coef[:, 1:] * X.std(axis=0)).max(), "a coefficient is off")
    require(np.abs(std_err[:, 1:] * X.std(axis=0) / expected - 1).max() <= OUR_TOLERANCE, "a standard error is off")


def _slopes(estimator, X, y):
    return estimator.fit(X, y).coef_


def _peer(fit, slopes, X):
    """Its time, or infinity if its answer is wrong."""
    start = time.perf_counter()
    found = fit()
    seconds, spread = time.perf_counter() - start, X.std(axis=0)
    if seconds < 3:
        seconds = min(seconds, best_time(fit, repeats=1)[0])
    return (
        seconds if np.abs((found - slopes) * spread).max() <= PEER_TOLERANCE * np.abs(slopes * spread).max() else np.inf
    )


def _row(name, ours, peer, seconds):
    require(seconds < np.inf, f"{peer} disagrees with us on {name}")
    return [name, duration(ours), f"{peer}, {duration(seconds)}", f"**{seconds / ours:.1f}**"]
