"""Choosing the penalty, and the default where terms outnumber rows."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from outcome_samples import CASES, means, outcomes
from samples import PENGUINS, column, found, notes, numbers, quietly
from sklearn import linear_model, metrics

import sureline
from sureline import LinearRegression, LogisticRegression, SurelineError, SurelineWarning
from sureline.fitting import penalised
from sureline.fitting.folds import choose_folds
from sureline.fitting.prepare import prepare
from sureline.policy import POLICY
from sureline.sources.memory import memory_table

LASSO = {"alpha": "auto", "l1_ratio": 1}


def folds_of(model, X, y):
    problem = prepare(memory_table(X, y, None), model.model_.spec)
    return choose_folds(problem).of(problem.sample)


def genes(n, p=300):
    rng = np.random.default_rng(1)
    hidden = rng.normal(size=(n, 3))
    return hidden @ rng.normal(size=(3, p)) + rng.normal(size=(n, p)), hidden.sum(axis=1) + rng.normal(0, 0.3, n)


@pytest.mark.parametrize(("n", "p"), [(200, 12), (50, 80)])
def test_the_choice_and_its_score_are_lasso_cvs(n, p):
    X, y, _ = numbers(n, p)
    X, y = X / X.std(axis=0), y + 2 * X[:, 0]
    model = LinearRegression(**LASSO).fit(X, y)
    path, folds = model.model_.path, folds_of(model, X, y)
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(10)]
    peer = linear_model.LassoCV(alphas=np.array(path.alphas) / n, cv=splits, tol=1e-9, max_iter=10**5).fit(X, y)
    assert len(path.alphas) == 100
    assert found(model)["alpha"] == model.alpha_ == pytest.approx(n * peer.alpha_)
    assert found(model)["cross_validation"]["score"] == pytest.approx(peer.mse_path_.mean(axis=1).min(), rel=1e-4)
    assert_allclose(model.coef_, peer.coef_, atol=1e-6)


@pytest.mark.parametrize(("n", "p", "intercept"), [(40, 70, True), (40, 70, False), (130, 110, True)])
def test_a_ridge_is_scored_by_refitting_without_each_fold(n, p, intercept):
    (X, y), weight = genes(n, p), np.arange(n) % 3 + 1
    model = LinearRegression(alpha="auto", fit_intercept=intercept)
    path = model.fit(X, y, sample_weight=weight).model_.path
    folds, centred = folds_of(model, X, y), X - intercept * np.average(X, axis=0, weights=weight)
    X = X / np.sqrt(np.average(centred**2, axis=0, weights=weight))
    for step, tolerance in ((path.chosen, 1e-9), (30, 1e-3), (99, 1e-3)):
        misses = np.empty(n)
        for rows in folds != np.arange(10)[:, None]:
            peer = linear_model.Ridge(path.alphas[step] * weight[rows].sum() / weight.sum(), fit_intercept=intercept)
            misses[~rows] = y[~rows] - peer.fit(X[rows], y[rows], weight[rows]).predict(X[~rows])
        assert path.scores[step] == pytest.approx(np.average(misses**2, weights=weight), rel=tolerance)


@pytest.mark.parametrize("case", ["gamma", "hits", "kind", "grade"])
def test_quadratics_along_a_tall_path_change_no_choice(case, monkeypatch):
    table = outcomes(3000)
    table.loc[:3, "site"] = "rare"
    fit = partial(sureline.fit, f"{case} ~ x + age + site", table, **CASES[case], **LASSO)
    quick = fit().model_.path
    monkeypatch.setattr(penalised, "MOST_QUADRATIC_TERMS", 0)
    slow = fit().model_.path
    assert quick.chosen == slow.chosen
    assert quick.scores[quick.chosen] == pytest.approx(slow.scores[slow.chosen], rel=1e-7)
    assert_allclose(quick.scores, slow.scores, rtol=2e-3)


def test_counts_are_scored_by_their_deviance():
    X, y, _ = numbers(100)
    y = np.random.default_rng(0).poisson(np.exp(y))
    model = sureline.PoissonRegression(alpha="auto", l1_ratio=0.5).fit(X, y)
    folds, predicted = folds_of(model, X, y), np.empty(100)
    for k in range(10):
        predicted[folds == k] = y[folds != k].mean()
    assert found(model)["cross_validation"]["baseline"] == pytest.approx(
        metrics.mean_poisson_deviance(y, predicted), 1e-9
    )


@pytest.mark.parametrize("case", CASES)
def test_order_and_copies_change_nothing(case):
    table, formula = outcomes(120), f"{case} ~ x + age + site"
    weighted = sureline.fit(formula, table, weights="copies", weight_kind="count", **CASES[case], **LASSO)
    copied = table.loc[table.index.repeat(table["copies"])].sample(frac=1, random_state=0)
    assert_allclose(means(sureline.fit(formula, copied, **CASES[case], **LASSO), table), means(weighted, table), 1e-5)


@pytest.mark.parametrize(("n", "p"), [(5000, 4), (40, 60)])
@pytest.mark.parametrize("estimator", [LinearRegression, LogisticRegression])
def test_streamed_and_dask_rows_give_the_same_fit(estimator, n, p, monkeypatch):
    import dask.dataframe as dd

    X, values, labels = numbers(n, p)
    table = pd.DataFrame(X).add_prefix("c").assign(y=values if estimator is LinearRegression else labels)
    expected = estimator(**LASSO).fit(table, "y")
    monkeypatch.setattr(POLICY, "small_rows", 10)
    sources = [pl.from_pandas(table).lazy().reverse()]
    sources += [dd.from_pandas(table, 3)] if estimator is LinearRegression or n < p else []
    for source in sources:
        assert_allclose(estimator(**LASSO).fit(source, "y").coef_, expected.coef_, rtol=1e-6, atol=1e-9)


def test_a_cluster_is_held_out_whole():
    rng = np.random.default_rng(0)
    firm = np.repeat(np.arange(30), 8)
    X = rng.normal(size=(30, 40))[firm] + rng.normal(0, 0.01, (240, 40))
    table = pd.DataFrame(X).add_prefix("c").assign(y=rng.normal(size=30)[firm] + rng.normal(0, 0.1, 240))
    leaked, honest = (
        found(sureline.fit("y ~ .", rows, **LASSO, **options))["cross_validation"]["score"]
        for rows, options in ((table, {}), (table.assign(firm=[f"f{k}" for k in firm]), {"cluster": "firm"}))
    )
    assert leaked < 0.05 < 0.5 < honest


def test_a_table_of_counts_is_split_within_its_cells():
    table = pd.DataFrame({"group": list("aabbcc"), "ill": [0, 1] * 3, "people": [900, 100, 500, 500, 100, 900]})
    model = sureline.fit("ill ~ group", table, weights="people", weight_kind="count", **LASSO)
    assert_allclose(model.predict_proba(table[::2])[:, 1], [0.1, 0.5, 0.9], atol=0.01)


def test_more_terms_than_rows_gives_a_tuned_ridge_with_a_warning():
    X, y = genes(200)
    with pytest.warns(SurelineWarning, match=r"more terms \(301\) than different rows \(60\)"):
        model = LinearRegression().fit(X[:60], y[:60])
    assert (found(model)["method"], model.alpha, found(model)["dropped_terms"]) == ("ridge", 0, [])
    assert model.score(X[60:], y[60:]) > 0.9
    assert_allclose(LinearRegression(alpha=model.alpha_).fit(X[:60], y[:60]).coef_, model.coef_, rtol=1e-9)
    copied = quietly(LinearRegression(), np.tile(X[:60], (6, 1)), np.tile(y[:60], 6))
    assert copied.score(X[60:], y[60:]) > 0.9
    assert quietly(LogisticRegression(), X[:60], y[:60] > 0).score(X[60:], y[60:] > 0) > 0.85


def test_as_many_terms_as_rows_are_fitted_exactly():
    X, y, _ = numbers(14, 13)
    assert_allclose(LinearRegression().fit(X, y).predict(X), y)


def test_noise_is_said_to_predict_nothing():
    X = np.tile([[0.0], [1.0]], (30, 1))
    model = LinearRegression(**LASSO).fit(X, np.repeat(np.arange(30.0), 2) + np.tile([0, 1e-3, 1e-3, 0], 15))
    assert "predict nothing" in notes(model)


def test_the_command_line_the_file_and_the_picture(cli):
    words = "-y body_mass_g --alpha auto --l1-ratio 1 --save m.json --plot p.png --report r.html"
    shown = cli("fit", PENGUINS, *words.split()).out
    assert "by 10-fold cross-validation. It keeps" in " ".join(shown.split())
    model = sureline.load("m.json")
    assert (model.alpha, model.l1_ratio, found(model)["method"]) == ("auto", 1, "lasso")
    assert set(column(model, "p_value")) == {None}
    assert found(model)["n_kept"] == np.count_nonzero(model.coef_)
    assert cli("evaluate", "m.json", PENGUINS, "--json").json["r_squared"] == pytest.approx(found(model)["r_squared"])
    assert cli("predict", "m.json", PENGUINS).out.splitlines()[1].endswith(",,,")  # no interval
    traces, scores = model.plot().axes[:2]
    assert traces.get_xlabel() == "penalty (alpha)"
    assert min(scores.lines[0].get_ydata()) == found(model)["cross_validation"]["score"]


@pytest.mark.parametrize(
    ("terms", "options", "cause"),
    [
        ("x", {"l1_ratio": 1}, "l1_ratio needs alpha"),
        ("x", {"alpha": 1, "l1_ratio": 2}, "from 0 to 1"),
        ("x", {"alpha": "best"}, "or 'auto'"),
        ("s(x)", LASSO, "l1_ratio cannot go with s"),
        ("x | site", LASSO, "alpha"),
        ("x", {"alpha": 1, "inference": "profile"}, "have no intervals"),
        ("x", LASSO | {"errors": "robust"}, "l1_ratio cannot go with errors"),
        ("x", {"alpha": 1, "l1_ratio": 1, "cluster": "site"}, "l1_ratio cannot go with cluster"),
    ],
)
def test_what_cannot_work_is_refused_by_name(terms, options, cause):
    with pytest.raises(SurelineError, match=cause):
        sureline.fit(f"gamma ~ {terms}", outcomes(40), **options)


@pytest.mark.parametrize("case", ["exact", "years", "spectra", "one event", "lone class", "separated classes"])
def test_hard_paths_are_followed_to_their_end(case):
    X, y, _ = numbers(60, 3)
    waves, first = numbers(60, 50)[0].cumsum(axis=1).cumsum(axis=1), np.arange(60) == 0
    estimator, X, y = {
        "exact": (LinearRegression(), X, X[:, 0]),
        "years": (LinearRegression(degree=4), 2000 + 9 * X[:, :1], np.sin(X[:, 0]) + y / 99),
        "spectra": (LinearRegression(), waves, waves[:, 20] - waves[:, 30] + y),
        "one event": (sureline.PoissonRegression(), X, 1 * first),
        "lone class": (sureline.OrdinalRegression(), X, np.where(first, 1, 2 * (y > 0))),
        "separated classes": (LogisticRegression(), X, np.digitize(X[:, 0], [-1, 0, 1])),
    }[case]
    scores = found(estimator.set_params(**LASSO).fit(X, y))["cross_validation"]
    assert len(estimator.model_.path.alphas) >= 100
    assert scores["score"] <= scores["baseline"] * (1 if case in ("one event", "lone class") else 0.5)


def test_a_scores_standard_error_is_near_that_of_a_mean_of_squared_errors():
    rng = np.random.default_rng(0)
    found = []
    for n in range(800, 812):
        model = sureline.LinearRegression(alpha="auto").fit(rng.normal(size=(n, 3)), rng.normal(size=n))
        found.append(model.summary().to_dict()["cross_validation"]["std_err"])
    assert 0.75 < np.mean(found) / np.sqrt(2 / 800) < 1.25
