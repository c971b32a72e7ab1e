"""The probit and cloglog links. What holds for every family is in test_every_family.py."""

import ctypes
import json
import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from outcome_samples import fit, matrix, outcomes
from samples import column, found
from scipy import optimize, stats
from sklearn.metrics import log_loss

import sureline
from sureline.design import kernels
from sureline.families.links import BINARY_LINKS

TABLE = outcomes()
LAWS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
PEERS = {"probit": sm.families.links.Probit(), "cloglog": sm.families.links.CLogLog()}
SCORES = {
    "logit": np.linspace(-600, 600, 101),
    "probit": np.r_[np.linspace(-37, 37, 99), -1e5, 1e5],
    "cloglog": np.r_[np.linspace(-30, 6.5, 99), -250, -600],
}
new_links = pytest.mark.parametrize("link", PEERS)


def binary(link, table=TABLE, terms="x + age + site", **options):
    return fit("cloglog", table, terms, link=link, **options)


def log_likelihood(link, Z, y, coef):
    return np.where(y, LAWS[link].logcdf(Z @ coef), LAWS[link].logsf(Z @ coef)).sum()


@pytest.mark.parametrize("link", LAWS)
@pytest.mark.parametrize("y", [0.0, 1.0])
def test_the_loss_and_its_derivatives_keep_their_digits_far_in_the_tails(link, y):
    law, score, y = LAWS[link], SCORES[link], np.full(101, y)
    loss, slope, information = BINARY_LINKS[link].derivatives_for(expected=True)(score, y, 0.0)
    own, close = np.where(y, law.logcdf(score), law.logsf(score)), np.abs(score) < 1e3
    assert_allclose(loss, -own, rtol=1e-11, atol=1e-300)
    assert_allclose(slope[close], ((1 - 2 * y) * np.exp(law.logpdf(score) - own))[close], rtol=1e-10, atol=1e-300)
    assert_allclose(information, np.exp(2 * law.logpdf(score) - law.logcdf(score) - law.logsf(score)), 1e-10, 1e-300)
    observed = BINARY_LINKS[link].derivatives_for(expected=False)
    step = 1e-5 * np.where(close, 1, 1e4)
    change = (observed(score + step, y, 0.0)[1] - observed(score - step, y, 0.0)[1]) / (2 * step)
    assert np.all(np.abs(observed(score, y, 0.0)[2] - change) <= 1e-4 * change + 1e-9 * np.abs(slope) + 1e-300)


@new_links
@pytest.mark.parametrize("expected", [True, False])
def test_the_compiled_loss_is_numpys(link, expected):
    derivatives, score = BINARY_LINKS[link].derivatives_for(expected=expected), SCORES[link]
    y, work = np.resize([0, 1, 0.25], 101), np.zeros((kernels.SHAPE + 1, kernels.PITCH))
    work[kernels.SCORE, :101], work[kernels.TARGET, :101], work[kernels.WEIGHT] = score, y, 1
    kernels.compiled_loss(derivatives).ctypes(work.ctypes.data_as(ctypes.POINTER(ctypes.c_double)))
    assert_allclose(work[[kernels.LOSS, kernels.SLOPE, kernels.SCORE], :101], derivatives(score, y, 0.0), 1e-9, 1e-300)


@pytest.mark.parametrize("link", LAWS)
@pytest.mark.parametrize("expected", [True, False])
@pytest.mark.parametrize("y", [0.0, 1.0])
def test_steepness_bounds_how_fast_a_slope_or_a_curvature_changes(link, expected, y):
    own, score = BINARY_LINKS[link], np.linspace(-50, 50, 100_001)
    _, slope, curvature = own.derivatives_for(expected=expected)(score, np.full(len(score), y), 0.0)
    counts = (np.abs(slope) > 1e-300) & (curvature > 1e-300)
    assert (curvature[counts] / np.abs(slope[counts])).max() <= own.steepness * (1 + 1e-9)
    assert np.abs(np.diff(np.log(curvature[counts]))).max() <= 1e-3 * own.steepness * (1 + 1e-6)


@new_links
def test_k_of_n_agrees_with_statsmodels(link):
    counts = np.c_[TABLE["probit"], TABLE["n"] - TABLE["probit"]]
    peer = sm.GLM(counts, matrix(TABLE), sm.families.Binomial(PEERS[link])).fit(tol=1e-14)
    model = fit("probit", TABLE, link=link, errors="model")
    assert_allclose([column(model), column(model, "std_err")], [peer.params, peer.bse], rtol=1e-6)
    assert_allclose([found(model)["aic"], *model.predict(TABLE)], [peer.aic, *peer.fittedvalues], rtol=1e-6)


@new_links
@pytest.mark.parametrize("seed", range(4))
def test_a_separated_fit_maximises_the_likelihood_times_jeffreys_prior(link, seed):
    table, law = outcomes(30, seed), LAWS[link]
    table["cloglog"] = 1 * (table["x"] > 0.2) if seed % 2 else table["cloglog"].where(table["site"] != "c", 1)
    Z = matrix(table.assign(age=(table["age"] - 50) / 10))

    def objective(coef):
        weight = np.exp(2 * law.logpdf(Z @ coef) - law.logcdf(Z @ coef) - law.logsf(Z @ coef))
        return -log_likelihood(link, Z, table["cloglog"], coef) - np.linalg.slogdet((Z.T * weight) @ Z)[1] / 2

    model = binary(link, table.assign(age=(table["age"] - 50) / 10), inference="profile")
    assert found(model)["method"] == "firth"
    assert found(model)["separation"] in ("quasi", "complete")
    assert_allclose(optimize.minimize(objective, 0.9 * column(model)).x, column(model), atol=1e-3)


@new_links
def test_at_a_profile_bound_the_likelihood_has_fallen_by_the_critical_value(link):
    table = TABLE[:40]
    model, Z = binary(link, table, "x", inference="profile"), matrix(table)[:, :2]
    for end in column(model, "lower")[1], column(model, "upper")[1]:
        best = optimize.minimize_scalar(lambda a, b=end: -log_likelihood(link, Z, table["cloglog"], [a, b]), (-1, 1))
        assert 2 * (found(model)["log_likelihood"] + best.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)


@new_links
@pytest.mark.parametrize("terms", ["x", "s(x)"])
def test_the_boundary_and_the_class_change_where_the_probability_is_one_half(link, terms):
    model = binary(link, terms=terms, inference=None)
    (boundary,) = found(model)["boundary"]
    around = {"x": boundary["x"] + np.array([-1e-3, 0, 1e-3])}
    assert model.predict_proba(around)[1, 1] == pytest.approx(0.5)
    assert model.predict(around)[::2].tolist() == (model.decision_function(around)[::2] > 0).tolist() == [0, 1]
    ends = model.predict_interval({"x": [boundary["lower"], boundary["upper"]]})
    assert_allclose([ends[0, 1], ends[1, 0]], 0.5, rtol=1e-6)


@new_links
@pytest.mark.parametrize("seed", range(6))
def test_a_curve_that_tells_the_classes_apart_is_not_called_flat(link, seed):
    x = np.random.default_rng(seed).uniform(-3, 3, (60, 300)[seed % 2])
    model = binary(link, {"x": x, "cloglog": np.abs(x) < 1}, "s(x)", inference=None)
    assert found(model)["tests"][0]["p_value"] < 0.01


@new_links
def test_inverses_and_effects_are_of_the_probability(link):
    model = binary(link, terms="x")
    a, b = column(model)
    assert model.invert(0.7)[0]["x"] == pytest.approx((LAWS[link].ppf(0.7) - a) / b)
    assert model.effects(TABLE)["estimate"][0] == pytest.approx(b * LAWS[link].pdf(a + b * TABLE["x"]).mean())


@new_links
def test_the_lasso_meets_its_optimality_conditions(link):
    model, Z, y = binary(link, alpha=12, l1_ratio=1, inference=None), matrix(TABLE), TABLE["cloglog"]
    coef, law = column(model), LAWS[link]
    gradient = Z.T @ (law.pdf(Z @ coef) / (y - law.sf(Z @ coef)))
    kept = coef[1:3] != 0
    assert kept.any()
    assert_allclose(np.r_[gradient[0], (gradient[1:3] / Z[:, 1:3].std(axis=0))[kept] - 12], 0, atol=0.01)


@new_links
def test_an_update_is_within_a_tenth_of_a_standard_error(link):
    table = outcomes(6000)
    updated, whole = binary(link, table[:4000]).update(table[4000:]), binary(link, table)
    assert found(updated)["link"] == link
    assert np.abs((column(updated) - column(whole)) / column(whole, "std_err")).max() < 0.1
    assert_allclose(column(updated, "std_err"), column(whole, "std_err"), rtol=0.01)


@new_links
def test_the_command_line_shows_no_odds_and_scores_the_right_probabilities(link, cli, tmp_path):
    TABLE.to_csv("t.csv", index=False)
    cli("fit", "t.csv", "-f", "cloglog ~ x + age", "--link", link, "--save", "m.json")
    model = sureline.load("m.json")
    assert (model.link, found(model)["link"], found(model)["odds_ratios"]) == (link, link, None)
    assert "odds" not in str(model.summary())
    assert not [name for name in model.summary().to_frame().columns if "ratio" in name]
    scores = json.loads(cli("evaluate", "m.json", "t.csv", "--json").out)
    assert scores["log_loss"] == pytest.approx(log_loss(TABLE["cloglog"], model.predict_proba(TABLE)))
    assert scores["accuracy"] == pytest.approx(model.score(TABLE, TABLE["cloglog"]))


def test_models_with_different_links_are_not_nested():
    with warnings.catch_warnings(action="ignore", category=sureline.SurelineWarning):
        assert "special case" in str(sureline.compare(binary("logit", terms="x"), binary("probit")))
        assert "special case" not in str(sureline.compare(binary("probit", terms="x"), binary("probit")))


@pytest.mark.parametrize(
    ("case", "options"), [("kind", {}), ("grade", {}), ("poisson", {}), ("cloglog", {"model": "perceptron"})]
)
def test_other_models_refuse_a_link(case, options):
    with pytest.raises(sureline.SurelineError, match=r"link\S* cannot go with|cannot go with link"):
        fit(case, TABLE, link="probit", inference=None, **options)
