"""Where no finite estimate exists: that is decided, named, and met with the penalised estimate."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from outcome_samples import fit, outcomes
from samples import column, found, notes, quietly
from scipy import optimize
from scipy.special import expit, softmax

import sureline

TABLE = outcomes(120)
AT_C = TABLE["site"] == "c"


def shares(flat, X, ordered):
    if not ordered:
        return softmax(np.c_[np.zeros(len(X)), np.c_[np.ones(len(X)), X] @ flat.reshape(2, -1).T], axis=1)
    return np.diff(expit(np.r_[-np.inf, flat[-2:], np.inf] - (X @ flat[:-2])[:, None]), axis=1)


def penalised(flat, X, y, ordered):
    """The log-likelihood plus half the log determinant of the information, from numerical slopes."""
    p = shares(flat, X, ordered)
    steps = 1e-5 * np.eye(len(flat))
    slopes = np.array([shares(flat + h, X, ordered) - shares(flat - h, X, ordered) for h in steps]) / 2e-5
    return (
        np.log(p[np.arange(len(y)), y]).sum() + np.linalg.slogdet(np.einsum("anc,bnc->ab", slopes, slopes / p))[1] / 2
    )


def is_separated(X, y, ordered):
    """By one linear program on every inequality."""
    rows = []
    for x, own in zip(X, y, strict=True):
        if ordered:
            rows += [sign * np.r_[x, -np.eye(2)[k]] for sign, k in ((1, own - 1), (-1, own)) if 0 <= k < 2]
        else:
            rows += [np.kron((np.eye(3)[own] - np.eye(3)[k])[1:], np.r_[1, x]) for k in range(3) if k != own]
    return optimize.linprog(-np.sum(rows, axis=0), -np.array(rows), np.zeros(len(rows)), bounds=(-1, 1)).fun < -1e-7


@pytest.mark.parametrize("ordered", [False, True])
def test_the_verdict_is_the_linear_programs_and_the_estimate_is_a_maximum(ordered):
    verdicts = set()
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.integers(-2, 3, (15, 2)).astype(float)
        y = np.argsort(np.argsort(X[:, 0] + rng.normal(0, 0.3 + seed / 30, 15))) // 5
        kind = sureline.OrdinalRegression if ordered else sureline.LogisticRegression
        model, expected = quietly(kind(inference="wald"), X, y), is_separated(X, y, ordered)
        assert (found(model)["method"] == "firth") == expected, seed
        verdicts.add(expected)
        if expected:
            flat = np.r_[model.coef_, model.cuts_] if ordered else column(model)
            around = [penalised(flat + sign * h, X, y, ordered) for h in 1e-3 * np.eye(len(flat)) for sign in (-1, 1)]
            assert max(around) < penalised(flat, X, y, ordered) + 1e-8, seed
    assert verdicts == {False, True}


def test_a_level_that_lacks_a_class_gets_half_a_row_of_each():
    table = TABLE.assign(kind=TABLE["kind"].mask(AT_C & (TABLE["kind"] == "r"), "p"))
    with pytest.warns(sureline.SurelineWarning, match=r"site\[c\] has none of 'r'"):
        model = sureline.fit("kind ~ site", table)
    counts = pd.crosstab(table["site"], table["kind"]).to_numpy() + 0.5
    assert_allclose(model.predict_proba({"site": list("abc")}), counts / counts.sum(axis=1, keepdims=True), rtol=1e-7)
    assert found(model)["inference"] == "profile"


def test_the_separated_class_is_named():
    model = fit("kind", TABLE.assign(kind=TABLE["kind"].mask(TABLE["x"] > 1, "far")))
    assert "separated by x: 'far' from 'p', 'q' and 'r'" in notes(model)


@pytest.mark.parametrize(("case", "value"), [("poisson", 0), ("negbin", 0), ("hits", 0), ("grade", "top")])
def test_a_level_with_one_outcome_is_named_and_gets_a_finite_estimate(case, value):
    table = TABLE.assign(**{case: TABLE[case].mask(AT_C, value)})
    model = fit(case, table)
    assert found(model)["method"] == "firth"
    assert "site[c]" in notes(model)
    assert 3 < abs(column(model)[-1]) < 8
    with pytest.raises(sureline.SurelineError, match="no finite"):
        fit(case, table, firth=False)


def test_a_level_with_no_events_gets_half_an_event():
    table = TABLE.assign(poisson=TABLE["poisson"].mask(AT_C, 0))
    sums = table.groupby("site")[["poisson", "n"]].sum()
    rates = fit("poisson", table, "site + offset(log(n))").predict({"site": list("abc"), "n": [1, 1, 1]})
    assert_allclose(rates, (sums["poisson"] + 0.5) / sums["n"], rtol=1e-8)


@pytest.mark.parametrize("model", ["poisson", "negbin"])
@pytest.mark.parametrize("n_levels", [40, 300])
def test_sparse_levels_do_not_inflate_the_predicted_counts(model, n_levels):
    rng = np.random.default_rng(0)
    level = np.r_[np.zeros(400, dtype=int), rng.integers(0, n_levels, 5 * n_levels)]
    table = pd.DataFrame({"level": level, "y": rng.poisson(np.where(level, 0.2, 1))})
    with pytest.warns(sureline.SurelineWarning, match="weakened"):
        predicted = sureline.fit("y ~ C(level)", table, model=model).predict(table)
    assert predicted.sum() == pytest.approx(1.01 * table["y"].sum(), rel=2e-3)
    assert predicted[0] == pytest.approx(table["y"][level == 0].mean(), rel=1e-3)


def test_firths_penalty_is_whole_when_it_is_asked_for():
    table = pd.DataFrame({"level": np.repeat(np.arange(20), 3), "y": np.arange(60) % 7 == 0}).astype(int)
    predicted = sureline.fit("y ~ C(level)", table, model="poisson", firth=True).predict(table[::3])
    assert_allclose(predicted, (table.groupby("level")["y"].sum() + 0.5) / 3, rtol=1e-7)


def test_a_level_in_a_middle_class_has_an_ordinal_estimate():
    assert found(fit("grade", TABLE.assign(grade=TABLE["grade"].mask(AT_C, "fair"))))["method"] == "mle"


def test_the_penalised_negative_binomial_converges_where_the_spread_is_vast():
    rng = np.random.default_rng(0)
    table = outcomes(400).assign(negbin=rng.negative_binomial(0.03, 0.005, 400))
    model = fit("negbin", table.assign(negbin=table["negbin"].mask(table["site"] == "c", 0)), inference="profile")
    assert found(model)["method"] == "firth"
    assert 0.01 < model.theta_ < 0.06


def test_a_profile_that_meets_a_higher_maximum_moves_the_fit_there():
    X = np.array([[0.2, 3.5, -0.7, 0, -0.4, -0.4, 0.2, -0.1], [0.3, 1, -0.7, 0.5, 0.8, 0.8, -1.5, -0.4]]).T
    Z, y = np.c_[np.ones(8), X], np.array([1, 1, 0, 1, 0, 0, 1, 0])

    def loss(coef):
        p = expit(Z @ coef)
        return -np.log(np.where(y, p, 1 - p)).sum() - np.linalg.slogdet((Z.T * p * (1 - p)) @ Z)[1] / 2

    nearest, highest = (
        optimize.minimize(loss, start, method="Nelder-Mead", tol=1e-9) for start in ([0.1] * 3, [1, 6, 1])
    )
    assert highest.fun < nearest.fun - 0.01
    assert_allclose(column(quietly(sureline.LogisticRegression(), X, y)), highest.x, rtol=1e-5)


def test_a_far_off_first_row_of_the_top_class_leaves_an_ordinal_fit_alone():
    far = pd.concat([TABLE[:1].assign(x=1e15, grade="top"), TABLE])
    assert_allclose(column(fit("grade", far)), column(fit("grade", TABLE)), rtol=1e-6)
