"""Every family against statsmodels, and its likelihood against SciPy's distributions."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from outcome_samples import CASES, TERMS, fit, matrix, outcomes
from samples import column, found, notes
from scipy import stats
from sklearn import linear_model
from statsmodels.miscmodels.ordinal_model import OrderedModel

import sureline

TABLE = outcomes()
Z = matrix(TABLE)
GRADES = TABLE["grade"].map({label: k for k, label in enumerate(CASES["grade"]["order"])}).to_numpy()


def glm(y, family, **options):
    return sm.GLM(np.asarray(y), Z, family, **options).fit(tol=1e-13, tol_criterion="params")


def agree(model, peer, rtol=1e-7):
    assert_allclose(column(model), np.ravel(peer.params, "F"), rtol=rtol)
    assert_allclose(column(model, "std_err"), np.ravel(peer.bse, "F"), rtol=rtol)


def test_a_rate_with_an_offset():
    model = fit("poisson", TABLE, TERMS + " + offset(log(n))", errors="model")
    peer = glm(TABLE["poisson"], sm.families.Poisson(), offset=np.log(TABLE["n"].to_numpy()))
    agree(model, peer)
    assert_allclose([found(model)[key] for key in ("log_likelihood", "aic")], [peer.llf, peer.aic])
    assert_allclose(
        model.predict_interval(TABLE), peer.get_prediction(Z, offset=peer.model.offset).conf_int(), rtol=1e-7
    )


def test_scaled_errors_of_overdispersed_counts():
    model = sureline.fit(f"negbin ~ {TERMS}", TABLE, model="poisson", errors="scaled")
    peer = sm.GLM(TABLE["negbin"].to_numpy(), Z, sm.families.Poisson()).fit(scale="X2", use_t=True, tol=1e-13)
    agree(model, peer, 1e-6)
    assert_allclose(column(model, "p_value"), peer.pvalues, rtol=1e-4)
    assert (found(model)["errors"], found(model)["dispersion"]) == ("scaled", pytest.approx(peer.scale))
    assert found(fit("poisson", TABLE))["errors"] == "model"


def test_negative_binomial():
    model = fit("negbin", TABLE)
    joint = sm.NegativeBinomial(TABLE["negbin"].to_numpy(), Z).fit(method="newton", disp=0, tol=1e-12)
    assert_allclose([model.theta_, found(model)["aic"]], [1 / joint.params[-1], joint.aic], rtol=1e-7)
    agree(model, glm(TABLE["negbin"], sm.families.NegativeBinomial(alpha=1 / model.theta_)))


@pytest.mark.parametrize(("theta", "mean"), [(0.02, 5), (3e3, 1e4), (1e7, 1e8), (0.5, 1e9)])
def test_theta_is_the_maximum_at_any_size(theta, mean):
    y = np.random.default_rng(0).negative_binomial(theta, theta / (theta + mean), 500)
    model = sureline.fit("y ~ 1", {"y": y}, model="negbin")
    at = [stats.nbinom.logpmf(y, t, t / (t + y.mean())).sum() for t in model.theta_ * np.array([0.99, 1, 1.01])]
    assert np.argmax(at) == 1
    assert found(model)["log_likelihood"] == pytest.approx(at[1], rel=1e-6)


def test_without_extra_spread_the_negative_binomial_is_poisson():
    table = TABLE.assign(negbin=TABLE["hits"] // 3 + 4, poisson=TABLE["hits"] // 3 + 4)
    model, poisson = fit("negbin", table), fit("poisson", table)
    assert_allclose(column(model, "std_err"), column(poisson, "std_err"), rtol=1e-8)
    assert (model.theta_, found(model)["theta"]) == (np.inf, None)
    assert "Poisson fit" in notes(model)


def test_gamma():
    model, y = fit("gamma", TABLE), TABLE["gamma"].to_numpy()
    peer = glm(y, sm.families.Gamma(sm.families.links.Log()))
    agree(model, peer)
    shape = len(y) / peer.deviance
    expected = stats.gamma.logpdf(y, shape, scale=peer.mu / shape).sum()
    assert_allclose([found(model)[key] for key in ("dispersion", "aic")], [peer.scale, 12 - 2 * expected])


def test_k_of_n():
    model, peer = fit("hits", TABLE), glm(np.c_[TABLE["hits"], TABLE["n"] - TABLE["hits"]], sm.families.Binomial())
    agree(model, peer)
    assert found(model)["aic"] == pytest.approx(peer.aic)
    assert_allclose(model.predict(TABLE), peer.mu)


@pytest.mark.parametrize("shown", ["{:.2f}", "{:.3g}", "{}"])
def test_a_rounded_proportion_with_its_weights_is_k_of_n(shown):
    table = TABLE.assign(share=[float(shown.format(each)) for each in TABLE["hits"] / TABLE["n"]])
    model, counted = sureline.fit(f"share ~ {TERMS}", table, weights="n", inference="wald"), fit("hits", TABLE)
    assert_allclose(column(model, "std_err"), column(counted, "std_err"), rtol=1e-10)
    assert found(model)["bic"] == pytest.approx(found(counted)["bic"])


def test_other_shares_with_weights_stay_a_line():
    table = TABLE.assign(share=np.random.default_rng(0).uniform(size=len(TABLE)).round(3))
    assert found(sureline.fit("share ~ x", table, weights="n", weight_kind="precision"))["model"] == "linear"


def test_many_classes():
    model, peer = fit("kind", TABLE), sm.MNLogit(TABLE["kind"].to_numpy(), Z).fit(disp=0, tol=1e-12)
    agree(model, peer)
    assert found(model)["aic"] == pytest.approx(peer.aic)
    assert_allclose(model.predict_proba(TABLE), peer.predict(), rtol=1e-8)
    assert_allclose(model.coef_, np.pad(peer.params[1:].T, ((1, 0), (0, 0))), rtol=1e-7)

    def log_odds(flat):
        shares = peer.model.predict(flat.reshape(2, -1).T, Z[:1])[0]
        return np.log(shares / (1 - shares))

    flat = peer.params.ravel("F")
    jacobian = np.array([(log_odds(flat + step) - log_odds(flat - step)) / 2e-6 for step in 1e-6 * np.eye(10)]).T
    reach = stats.norm.ppf(0.975) * np.sqrt(np.diag(jacobian @ peer.cov_params() @ jacobian.T))
    expected = stats.logistic.cdf(log_odds(flat)[:, None] + reach[:, None] * [-1, 1])
    assert_allclose(model.predict_interval(TABLE[:1])[0], expected, rtol=1e-6)


def test_a_ridge_on_many_classes_is_scikit_learns():
    X = TABLE[["x", "age"]].to_numpy()
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = linear_model.LogisticRegression(C=1 / 30, solver="newton-cholesky", tol=1e-12).fit(X, TABLE["kind"])
    model = sureline.LogisticRegression(alpha=30).fit(X, TABLE["kind"])
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), rtol=1e-6)


def test_ordered_classes():
    model = fit("grade", TABLE)
    peer = OrderedModel(GRADES, Z[:, 1:], distr="logit")
    ours = np.r_[model.coef_, model.cuts_[0], np.log(np.diff(model.cuts_))]
    covariance = np.linalg.inv(-peer.hessian(ours))
    assert np.abs(covariance @ peer.score(ours)).max() < 1e-5
    errors = [*column(model, "std_err"), found(model)["cuts"][0]["std_err"]]
    assert_allclose(errors, np.sqrt(covariance.diagonal())[:5], rtol=1e-4)
    assert_allclose(model.predict_proba(TABLE), peer.predict(ours)[:, np.argsort(model.order_)], rtol=1e-9)
    assert found(model)["log_likelihood"] == pytest.approx(peer.loglike(ours))


def test_two_ordered_classes_are_logistic_regression():
    table = TABLE.assign(y=GRADES > 1)
    ordinal, plain = (sureline.fit("y ~ x", table, model=model) for model in ("ordinal", "logistic"))
    assert_allclose(ordinal.predict_interval(table)[:, 1], plain.predict_interval(table), rtol=1e-8)
    assert_allclose(column(ordinal, "lower"), column(plain, "lower")[1:], rtol=1e-6)


@pytest.mark.parametrize("case", ["poisson", "hits", "grade"])
def test_at_a_profile_bound_the_likelihood_has_fallen_by_the_critical_value(case):
    model = fit(case, TABLE, inference="profile")
    (term,) = (each for each in found(model)["terms"] if each["name"] == "x")
    for bound in term["lower"], term["upper"]:
        held = fit(case, TABLE.assign(held=bound * TABLE["x"]), "age + site + offset(held)")
        fall = found(model)["log_likelihood"] - found(held)["log_likelihood"]
        assert 2 * fall == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)


def test_a_gamma_profile_holds_the_dispersion_fixed():
    model, family = fit("gamma", TABLE, inference="profile"), sm.families.Gamma(sm.families.links.Log())
    whole, y = glm(TABLE["gamma"], family), TABLE["gamma"].to_numpy()
    for key in "lower", "upper":
        held = sm.GLM(y, np.delete(Z, 1, 1), family, offset=column(model, key)[1] * Z[:, 1]).fit(tol=1e-13)
        assert (held.deviance - whole.deviance) / whole.scale == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)
    rise = sm.GLM(y, Z[:, :3], family).fit(tol=1e-13).deviance - whole.deviance
    assert found(model)["tests"][-1]["statistic"] == pytest.approx(rise / whole.scale, rel=1e-6)
