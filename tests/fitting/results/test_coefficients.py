import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracles import firth_objective
from samples import column, found, mixed, notes, numbers, quietly
from scipy import stats
from scipy.optimize import minimize_scalar

import sureline
from sureline import LinearRegression, LogisticRegression, SurelineError
from sureline.inference import profile


def test_least_squares_agrees_with_statsmodels(penguins):
    peer = smf.ols("body_mass_g ~ species + bill_depth_mm + I(bill_depth_mm ** 2)", penguins).fit()
    model = LinearRegression(2).fit(penguins[["species", "bill_depth_mm"]], penguins["body_mass_g"])
    names = ["intercept", "species[Chinstrap]", "species[Gentoo]", "bill_depth_mm", "bill_depth_mm^2"]
    assert column(model, "name").tolist() == names
    ours = np.transpose([column(model, key) for key in ("coef", "std_err", "p_value", "lower", "upper")])
    assert_allclose(ours, np.c_[peer.params, peer.bse, peer.pvalues, peer.conf_int()], rtol=1e-7)
    figures = [found(model)[key] for key in ("log_likelihood", "residual_sd", "r_squared")]
    assert_allclose(figures, [peer.llf, np.sqrt(peer.scale), peer.rsquared])
    for kind in ("mean", "observation"):
        expected = peer.get_prediction(penguins).conf_int(obs=kind == "observation", alpha=0.1)
        assert_allclose(model.predict_interval(penguins, 0.9, kind), expected)


def test_without_an_intercept_r_squared_is_about_zero_as_in_r():
    X, y, _ = numbers()
    peer, model = sm.OLS(y + 3, X + 1).fit(), LinearRegression(fit_intercept=False).fit(X + 1, y + 3)
    assert_allclose([*model.coef_, found(model)["r_squared"]], [*peer.params, peer.rsquared])


def test_wald_inference_agrees_with_statsmodels(penguins):
    penguins["male"] = (penguins["sex"] == "male") * 1
    peer = smf.glm("male ~ species + body_mass_g", penguins, family=sm.families.Binomial()).fit(tol=1e-13)
    model = LogisticRegression(inference="wald").fit(penguins[["species", "body_mass_g"]], penguins["sex"])
    ours = np.transpose([column(model, key) for key in ("coef", "std_err", "p_value", "lower", "upper")])
    assert_allclose(ours, np.c_[peer.params, peer.bse, peer.pvalues, peer.conf_int()], rtol=1e-5)
    assert_allclose(model.predict_interval(penguins), peer.get_prediction(penguins).conf_int(), rtol=1e-6)
    odds = found(model)["odds_ratios"][-1]
    assert (odds["step"], odds["ratio"]) == (100, pytest.approx(np.exp(100 * peer.params["body_mass_g"])))


def test_profile_bounds_and_p_values_come_from_the_likelihood_ratio():
    X, _, y = numbers(40, 2)
    model, Z = LogisticRegression().fit(X, y), sm.add_constant(X)
    assert found(model)["inference"] == "profile"

    def statistic(j, value):
        held = sm.GLM(y, np.delete(Z, j, 1), sm.families.Binomial(), offset=value * Z[:, j]).fit(tol=1e-12)
        return 2 * (found(model)["log_likelihood"] - held.llf)

    for j, term in enumerate(found(model)["terms"]):
        assert_allclose([statistic(j, term["lower"]), statistic(j, term["upper"])], stats.chi2.ppf(0.95, 1), rtol=1e-5)
        assert term["p_value"] == pytest.approx(stats.chi2.sf(statistic(j, 0), 1), rel=1e-6)


def test_firth_bounds_come_from_the_penalised_likelihood():
    X = np.arange(12.0)[:, None]
    y = X[:, 0] > 4
    model = quietly(LogisticRegression(), X, y)
    slope, best = found(model)["terms"][1], firth_objective(X, y, column(model))
    for bound in slope["lower"], slope["upper"]:
        held = minimize_scalar(lambda a, b=bound: -firth_objective(X, y, [a, b]), bounds=(-9 * bound - 3, 3))
        assert 2 * (best + held.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


def test_a_large_fit_says_that_its_inference_is_walds():
    X, _, y = numbers(100_000)
    model = LogisticRegression().fit(X, y)
    assert "Wald" in str(model.summary())
    profiled = LogisticRegression(inference="profile").fit(X, y)
    assert found(profiled)["inference"] == "profile"
    assert_allclose(column(profiled, "lower"), column(model, "lower"), atol=1e-4)


@pytest.mark.parametrize("estimator", [LinearRegression, LogisticRegression])
def test_95_percent_intervals_cover_about_95_percent(estimator):
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        x = rng.standard_normal(50)
        y = x + rng.standard_normal(50) if estimator is LinearRegression else rng.logistic(size=50) < x
        slope = found(estimator().fit(x[:, None], y))["terms"][1]
        covered.append(slope["lower"] < 1 < slope["upper"])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)


def test_the_boundary_interval_is_where_the_band_crosses_a_half(penguins):
    model = LogisticRegression().fit(penguins[["body_mass_g"]], penguins["sex"])
    (crossing,) = found(model)["boundary"]
    assert crossing["x"] == pytest.approx(-model.intercept_[0] / model.coef_[0, 0])
    bands = model.predict_interval({"body_mass_g": [crossing["lower"], crossing["upper"]]})
    assert_allclose([bands[0, 1], bands[1, 0]], 0.5)


def test_a_slope_that_may_be_zero_leaves_the_boundary_unbounded():
    model = LogisticRegression().fit(np.arange(8.0)[:, None], [0, 1, 0, 0, 1, 1, 0, 1])
    assert found(model)["boundary"][0]["lower"] is None
    assert "unbounded" in notes(model)


def test_lack_of_fit_is_noted_only_where_there_is_a_bend(penguins):
    assert "GaussianBasisClassifier" in notes(LogisticRegression().fit(penguins[["body_mass_g"]], penguins["sex"]))
    X, y, _ = numbers()
    assert "Lack of fit" in notes(LinearRegression().fit(X, y + X[:, 1] ** 2))
    samples = [numbers(seed=seed) for seed in range(100)]
    alarms = [notes(LinearRegression().fit(X, y)) for X, y, _ in samples]
    alarms += [notes(LogisticRegression(inference="wald").fit(X, t)) for X, _, t in samples]
    assert sum(map(bool, alarms)) <= 3


@pytest.mark.parametrize(("options", "cause"), [({"level": 95}, "between 0 and 1"), ({"kind": "observation"}, "class")])
def test_meaningless_intervals_are_refused(options, cause):
    X, _, y = numbers()
    with pytest.raises(SurelineError, match=cause):
        LogisticRegression().fit(X, y).predict_interval(X, **options)


@pytest.mark.parametrize("rows", [15, 60, 3000])
@pytest.mark.parametrize("model", ["logistic", "poisson", "negbin", "auto"])
def test_all_ends_at_once_are_those_of_the_search_for_each(monkeypatch, rows, model):
    X, value, label = mixed(rows, seed=3)
    y = label if model == "logistic" else np.random.default_rng(0).poisson(np.exp(value))
    y = np.array(list("abc"))[y % 3] if model == "auto" else y

    def fitted():
        return sureline.fit(
            "y ~ dose + age",
            X.assign(y=y, w=1 + X.index % 3),
            model=model,
            weights="w",
            weight_kind="count",
            errors="model",
        )

    together = fitted()
    monkeypatch.setattr(profile, "MOST_TERMS", 0)
    apart = fitted()
    assert found(together)["inference"] == "profile"
    for key in ("lower", "upper"):
        assert_allclose((column(together, key) - column(apart, key)) / column(apart, "std_err"), 0, atol=1e-5)
    assert_allclose(column(together, "p_value"), column(apart, "p_value"), rtol=1e-6)


def test_an_end_that_runs_off_to_where_the_loss_is_flat_is_searched_for_again(monkeypatch):
    table = {
        "people": np.repeat(["Indian", "Irish"], 9),
        "first": np.tile(np.repeat(["MM", "MN", "NN"], 3), 2),
        "second": np.tile(["SS", "Ss", "ss"], 6),
        "count": [91, 147, 85, 32, 78, 75, 5, 17, 7, 121, 248, 164, 53, 422, 375, 9, 65, 241],
    }
    together = [column(sureline.fit("second ~ .", table), key) for key in ("lower", "upper")]
    monkeypatch.setattr(profile, "MOST_TERMS", 0)
    apart = [column(sureline.fit("second ~ .", table), key) for key in ("lower", "upper")]
    assert_allclose(together, apart, atol=1e-3)
