"""Tests of whole terms, and comparisons of models."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from outcome_samples import CASES, fit, outcomes
from scipy.special import fdtrc
from scipy.stats import chi2

import sureline
from sureline import SurelineError


def by_term(model):
    return {test["name"]: test for test in model.summary().to_dict()["tests"]}


def nested(*models):
    (test,) = sureline.compare(*models).to_dict()["tests"]
    return test


@pytest.mark.parametrize("errors", ["model", "robust"])
def test_type_two_tests_agree_with_statsmodels(errors):
    table, formula = outcomes(), "gamma ~ x * site + age"
    peer = sm.stats.anova_lm(smf.ols(formula, table).fit(), typ=2, robust="hc3" if errors == "robust" else None)
    ours = by_term(sureline.fit(formula, table, errors=errors))
    for name in ("age", "x:site") if errors == "robust" else ("x", "site", "age", "x:site"):
        test = ours[name]
        q, left = test["df"], test["df_denominator"]
        hotelling = left / (left + q - 1) if errors == "robust" else 1
        assert [q, test["statistic"]] == pytest.approx([peer.loc[name, "df"], peer.loc[name, "F"] * hotelling])
        assert test["p_value"] == pytest.approx(fdtrc(q, left, test["statistic"]))
        assert 30 < left < 293 if errors == "robust" else left == peer.loc["Residual", "df"]


@pytest.mark.parametrize("case", ["poisson", "hits", "kind", "grade"])
def test_a_terms_likelihood_ratio_is_that_of_refitting_without_it(case):
    table = outcomes(150)
    tests = by_term(fit(case, table, "x * site", inference="profile"))
    for name, smaller, larger in [("site", "x", "x + site"), ("x:site", "x + site", "x * site")]:
        expected = nested(fit(case, table, smaller, errors="model"), fit(case, table, larger, errors="model"))
        assert tests[name]["kind"] == expected["kind"] == "likelihood ratio"
        assert [tests[name]["df"], tests[name]["statistic"]] == pytest.approx([expected["df"], expected["statistic"]])


@pytest.mark.parametrize("case", CASES)
def test_wald_tests_and_the_covariance_survive_saving_and_another_reference(case, tmp_path):
    table = outcomes().assign(twice=lambda t: 2 * t["age"])
    for terms in ("x * site + age", "x * site + age + twice + twice^2"):
        model = fit(case, table, terms, errors="robust")
        model.save(tmp_path / "m.json")
        loaded = sureline.load(tmp_path / "m.json")
        assert np.sqrt(loaded.covariance().diagonal()) == pytest.approx(
            [t["std_err"] for t in model.summary().to_dict()["terms"]]
        )
        assert by_term(loaded) == by_term(model)
        other = by_term(fit(case, table, terms, errors="robust", reference={"site": "c"}))
        assert [t["statistic"] for t in other.values()] == pytest.approx(
            [t["statistic"] for t in by_term(model).values()]
        )


def test_too_few_clusters_cannot_test_a_wide_term():
    test = by_term(sureline.fit("gamma ~ C(n)", outcomes(), cluster="site"))["n"]
    assert (test["df"], test["statistic"], test["p_value"]) == (10, None, None)


@pytest.mark.parametrize(
    ("smaller", "larger"),
    [
        ("1", "x + site"),
        ("copies", "C(copies)"),
        ("x + site", "site / x"),
        ("x", "0 + site + x"),
        ("I(x + 2 * n)", "x + n"),
        ("age", "I((age - 50) / 1e9) + x"),
        ("I(x - n)", "I(x + age) + I(n + age) + site"),
    ],
)
def test_nested_lines_get_the_f_test_in_either_order(smaller, larger):
    table = outcomes()
    ours = [sureline.fit(f"gamma ~ {terms}", table) for terms in (smaller, larger)]
    peers = [smf.ols(f"gamma ~ {terms}", table).fit() for terms in (smaller, larger)]
    for test in (nested(*ours), nested(*ours[::-1])):
        assert [test["statistic"], test["p_value"], test["df"]] == pytest.approx(peers[1].compare_f_test(peers[0]))


def test_models_that_are_not_nested_get_no_test():
    table = outcomes()
    for terms in ("log(age) + x", "x + site", "age + n + offset(x)", "I(age + x) + n", "0 + I(age - 50) + x"):
        found = sureline.compare(sureline.fit("gamma ~ age", table), sureline.fit(f"gamma ~ {terms}", table)).to_dict()
        assert found["tests"] == []
        assert "neither is a special case" in found["notes"][0]


def test_an_offset_is_tested_against_a_free_coefficient():
    table = outcomes()
    for target, family in (("poisson", sm.families.Poisson()), ("gamma", sm.families.Gaussian())):
        options = {"model": "poisson" if target == "poisson" else "linear", "errors": "model"}
        fixed, free = (
            sureline.fit(f"{target} ~ x + {t}", table, **options) for t in ("offset(log(age))", "log10(age)")
        )
        less = smf.glm(f"{target} ~ x", table, family=family, offset=np.log(table["age"])).fit()
        more = smf.glm(f"{target} ~ x + np.log(age)", table, family=family).fit()
        test = nested(fixed, free)
        assert (test["df"], test["statistic"]) == (1, pytest.approx((less.deviance - more.deviance) / more.scale))
    assert ["Offset:", "log(age)", "Yes", "No"] in [
        line.split() for line in str(sureline.compare(fixed, free)).split("\n")
    ]
    # A Wald test of the added term would ask whether it is 0, and not 1.
    robust = sureline.fit("gamma ~ x + log(age)", table, errors="robust")
    assert sureline.compare(fixed, robust).to_dict()["tests"] == []


def test_a_comparison_says_which_class_each_model_is_of():
    table = outcomes().assign(high=lambda t: np.where(t["poisson"] > 3, "yes", "no"))
    a, b = sureline.fit("high ~ x", table), sureline.fit("high ~ x + age", table, positive="no")
    _, first, second = " ".join(str(sureline.compare(a, b)).split()).split("Model ")[:3]
    assert ("high = yes" in first, "high = no" in second) == (True, True)
    a, b = (sureline.fit(f"high ~ {t} + offset(x)", table, positive=p) for t, p in (("1", "yes"), ("age", "no")))
    assert sureline.compare(a, b).to_dict()["tests"] == []


def test_a_comparison_uses_the_models_own_errors():
    table = outcomes()
    smaller, larger = (fit("poisson", table, terms, cluster="n") for terms in ("x", "x + site"))
    assert nested(smaller, larger)["p_value"] == pytest.approx(by_term(larger)["site"]["p_value"])
    assert sureline.compare(smaller, fit("poisson", table, "x + site")).to_dict()["tests"] == []

    peers = [
        smf.glm(f"gamma ~ {t}", table, family=sm.families.Gamma(sm.families.links.Log())).fit()
        for t in ("x", "x + site")
    ]
    expected = (peers[0].deviance - peers[1].deviance) / 2 / peers[1].scale
    assert nested(fit("gamma", table, "x"), fit("gamma", table, "x + site"))["statistic"] == pytest.approx(
        expected, rel=1e-5
    )


def test_the_poisson_is_on_the_boundary_of_the_negative_binomial():
    table = outcomes(40)
    test = nested(fit("negbin", table, model="poisson", errors="model"), fit("negbin", table))
    assert (test["df"], test["p_value"]) == (1, pytest.approx(chi2.sf(test["statistic"], 1) / 2))


def test_other_rows_or_targets_are_refused_even_from_files(tmp_path):
    table = outcomes().assign(high=lambda t: t["poisson"] > 3)
    first, second = table.index[table["high"]][:2]
    gaps = table.assign(x=table["x"].mask(table.index == first), age=table["age"].mask(table.index == second))
    for a, b, message in [
        (("gamma ~ x", table), ("log(gamma) ~ x + age", table), "same target"),
        (("gamma ~ x", table), ("gamma ~ x + age", table[1:]), "300 rows"),
        (("gamma ~ 1", table[:-1]), ("gamma ~ x", table[1:]), "values of gamma"),
        (("high ~ x", gaps), ("high ~ age", gaps), "different rows"),
        (("high ~ x", table.drop(first)), ("high ~ x + age", table.drop(second)), "values of x"),
        (("gamma ~ x", table), ("gamma ~ x + age", table.assign(gamma=table["gamma"].to_numpy()[::-1])), "values of x"),
    ]:
        for name, arguments in (("a", a), ("b", b)):
            sureline.fit(*arguments).save(tmp_path / name)
        with pytest.raises(SurelineError, match=message):
            sureline.compare(tmp_path / "a", sureline.load(tmp_path / "b"))
    with pytest.raises(SurelineError, match="different weights"):
        sureline.compare(
            sureline.fit("gamma ~ x", table),
            sureline.fit("gamma ~ x + age", table, weights="copies", weight_kind="count"),
        )


def test_the_order_the_source_and_the_reference_do_not_stop_a_comparison(tmp_path):
    table = outcomes()
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    smaller, larger = (
        fit("kind", table, "x + site"),
        fit("kind", tmp_path / "t.csv", reference={"kind": "r", "site": "b"}),
    )
    assert nested(smaller, larger)["statistic"] == pytest.approx(nested(smaller, fit("kind", table))["statistic"])


def test_arrays_are_nested_only_if_their_columns_are_the_same():
    table = outcomes()
    a, b, c = (
        sureline.LinearRegression().fit(table[names].to_numpy(), table["gamma"].to_numpy())
        for names in (["x"], ["x", "age"], ["n", "age"])
    )
    assert nested(a, b)["df"] == 1
    assert sureline.compare(a, c).to_dict()["tests"] == []


def test_a_comparison_with_curves():
    table = outcomes().assign(y=lambda t: np.sin(2 * t["x"]) + t["gamma"] / 9)
    models = [sureline.fit(f"y ~ {terms}", table) for terms in ("1", "s(x)", "s(x) + site", "s(x, by=site)")]
    found = sureline.compare(*models).to_dict()
    expected = by_term(models[1])["s(x)"], by_term(models[2])["site"]
    assert [test["p_value"] for test in found["tests"]] == pytest.approx([test["p_value"] for test in expected])
    assert "differ by a curve" in found["notes"][0]


def pens(n=240):
    rng = np.random.default_rng(0)
    pen = rng.integers(0, 9, n)
    table = outcomes(n).assign(pen=[f"p{k}" for k in pen], farm=[f"f{k // 3}" for k in pen])
    return table.assign(block=np.where(pen < 2, "b0", rng.choice(["b1", "b2", "b3"], n)))


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize("case", ["gamma", "poisson", "kind"])
@pytest.mark.parametrize(
    ("terms", "name", "smaller", "larger"),
    [
        ("farm + pen", "pen", "farm", "pen"),
        ("pen + farm", "pen", "farm", "pen"),
        ("pen + block + x", "pen", "block + x", "pen + block + x"),
        ("pen * x + farm * x", "pen:x", "pen + farm * x", "pen * x"),
        ("poly(x, 3) + site", "poly(x, 3)", "site", "poly(x, 3) + site"),
        ("poly(x, 2) * site", "poly(x, 2):site", "poly(x, 2) + site", "poly(x, 2) * site"),
    ],
)
def test_a_whole_terms_test_is_that_of_refitting_without_it(case, terms, name, smaller, larger):
    def fitted(terms):
        if case == "gamma":
            return sureline.fit(f"gamma ~ {terms}", pens(600))
        return fit(case, pens(600), terms, inference="profile", errors="model")

    test, less, more = by_term(fitted(terms))[name], *(fitted(each).summary().to_dict() for each in (smaller, larger))
    assert test["df"] == len(more["terms"]) - len(less["terms"])
    rise = 2 * (more["log_likelihood"] - less["log_likelihood"])
    if case == "gamma":
        rise = np.expm1(rise / 600) * (600 - len(more["terms"])) / test["df"]
    assert test["statistic"] == pytest.approx(rise, rel=1e-6)


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
def test_a_nested_factor_has_no_test_and_is_marked_for_a_paper(tmp_path):
    sureline.fit("gamma ~ farm + pen + x", pens()).save(tmp_path / "m.json")
    model = sureline.load(tmp_path / "m.json")
    assert (by_term(model)["farm"]["df"], by_term(model)["farm"]["p_value"]) == (0, None)
    marked = model.summary().to_frame().filter("aliased")["level"].to_list()
    assert marked == ["f1", "f2", "p3", "p4", "p6", "p7"]
    model.summary().save(tmp_path / "t.md")
    assert (tmp_path / "t.md").read_text(encoding="utf-8").count("\N{DAGGER}") == len(marked) + 1


def test_a_degree_is_tested_as_one_term_and_written_powers_are_not():
    table = outcomes()
    by_degree = sureline.LinearRegression(degree=3).fit(table[["x", "age"]], table["gamma"])
    assert by_term(by_degree) == by_term(sureline.fit("gamma ~ poly(x, 3) + poly(age, 3)", table))
    assert list(by_term(by_degree)) == ["poly(x, 3)", "poly(age, 3)"]
    assert list(by_term(sureline.fit("gamma ~ x + I(x^2)", table))) == ["x", "x^2"]


@pytest.mark.parametrize("options", [{"model": "gamma", "inference": "wald"}, {"errors": "robust"}])
def test_a_statistic_is_named_for_the_distribution_of_its_p_value(options):
    for test in by_term(sureline.fit("gamma ~ x + site", outcomes(), **options)).values():
        is_chi_squared = test["p_value"] == pytest.approx(chi2.sf(test["statistic"], test["df"]), rel=1e-9, abs=0)
        assert is_chi_squared == (test["kind"] != "F")


@pytest.mark.parametrize(("terms", "is_crossed"), [("site / x", False), ("site * x", True)])
def test_only_a_crossed_term_is_called_a_ratio_of_ratios(terms, is_crossed, tmp_path):
    fit("poisson", outcomes(), terms).summary().save(tmp_path / "t.md")
    assert ("ratio of such ratios" in (tmp_path / "t.md").read_text(encoding="utf-8")) == is_crossed


def test_the_r_squared_of_a_logged_target_says_so():
    assert "R-squared of log(gamma)" in str(sureline.fit("log(gamma) ~ x", outcomes()).summary())
