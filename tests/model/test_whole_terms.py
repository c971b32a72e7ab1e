"""Tests of whole terms."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from outcome_samples import CASES, fit, outcomes
from scipy.special import fdtrc
from scipy.stats import chi2

import sureline
from sureline.model.whole_terms import groups_of, term_roots, term_tests, wald_test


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


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize("terms", ["C(pen) + C(farm)", "C(farm) + C(pen)"])
@pytest.mark.parametrize("n_pens", [300, 2100])
def test_many_nested_levels_have_the_f_of_a_nested_anova(terms, n_pens):
    rng, pen = np.random.default_rng(0), np.repeat(np.arange(n_pens), 2)
    y = rng.normal(size=len(pen)) + pen % 3
    of_pens, of_farms = (np.sum((y - (np.bincount(g, y) / np.bincount(g))[g]) ** 2) for g in (pen, pen % 3))
    test = by_term(sureline.fit(f"y ~ {terms}", {"y": y, "pen": pen, "farm": pen % 3}))["pen"]
    assert test["df"] == n_pens - 3
    assert test["statistic"] == pytest.approx((of_farms - of_pens) / (n_pens - 3) / (of_pens / n_pens))


@pytest.mark.parametrize(
    ("terms", "options"), [("x + age", {"errors": "robust"}), ("x + age", {"cluster": "firm"}), ("x + (1 | firm)", {})]
)
def test_a_single_coefficients_corrected_t_gives_the_joint_test(terms, options):
    model = sureline.fit(f"gamma ~ {terms}", outcomes(120).assign(firm=np.arange(120) % 12), **options).model_
    assert model.uncertainty.corrections
    for test, group in zip(term_tests(model), groups_of(model), strict=True):
        assert vars(test) == pytest.approx(vars(wald_test(model, lambda: term_roots(model), group)))
