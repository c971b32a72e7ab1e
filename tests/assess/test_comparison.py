"""Comparisons of models."""

import warnings

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from outcome_samples import fit, outcomes
from samples import doses
from scipy.stats import chi2

import sureline
from sureline import SurelineError


def by_term(model):
    return {test["name"]: test for test in model.summary().to_dict()["tests"]}


def nested(*models):
    (test,) = sureline.compare(*models).to_dict()["tests"]
    return test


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
        assert "Neither is a special case" in found["notes"][0]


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


def test_other_rows_or_targets_get_no_test_even_from_files(tmp_path):
    table = outcomes().assign(high=lambda t: t["poisson"] > 3)
    first, second = table.index[table["high"]][:2]
    gaps = table.assign(x=table["x"].mask(table.index == first), age=table["age"].mask(table.index == second))
    for a, b, message in [
        (("gamma ~ x", table), ("poisson ~ x + age", table), "One predicts gamma"),
        (("gamma ~ x", table[:-1]), ("log(gamma) ~ x + age", table[1:]), "values of gamma"),
        (("gamma ~ x", table), ("gamma ~ x + age", table[1:]), "300 rows"),
        (("gamma ~ 1", table[:-1]), ("gamma ~ x", table[1:]), "values of gamma"),
        (("high ~ x", gaps), ("high ~ age", gaps), "different rows"),
        (("high ~ x", table.drop(first)), ("high ~ x + age", table.drop(second)), "values of x"),
        (("gamma ~ x", table), ("gamma ~ x + age", table.assign(gamma=table["gamma"].to_numpy()[::-1])), "values of x"),
    ]:
        for name, arguments in (("a", a), ("b", b)):
            sureline.fit(*arguments).save(tmp_path / name)
        found = sureline.compare(tmp_path / "a", sureline.load(tmp_path / "b"))
        assert not found.tests
        assert message in found.to_dict()["notes"][-1]
        assert "lower AIC" not in str(found)
    counted = sureline.fit("gamma ~ x + age", table, weights="copies", weight_kind="count")
    found = sureline.compare(sureline.fit("gamma ~ x", table), counted).to_dict()
    assert not found["tests"]
    assert "different weights" in found["notes"][0]


@pytest.mark.parametrize(
    ("target", "slope"),
    [
        ("log(gamma)", lambda y: 1 / y),
        ("log10(gamma + 2)", lambda y: 1 / (y + 2) / np.log(10)),
        ("sqrt(gamma)", lambda y: 0.5 / y**0.5),
    ],
)
@pytest.mark.parametrize("counted", [False, True])
def test_a_transformed_target_gets_the_aic_of_the_plain_one(target, slope, counted, tmp_path):
    table = outcomes()
    options = {"weights": "copies", "weight_kind": "count"} if counted else {}
    plain, changed = (sureline.fit(f"{each} ~ x", table, **options) for each in ("gamma", target))
    changed.save(tmp_path / "changed")
    found = sureline.compare(plain, tmp_path / "changed").to_dict()
    jacobian = (np.log(slope(table["gamma"])) * (table["copies"] if counted else 1)).sum()
    expected = [plain.summary().to_dict()["aic"], changed.summary().to_dict()["aic"] - 2 * jacobian]
    assert [each["aic"] for each in found["models"]] == pytest.approx(expected)
    assert not found["tests"]


def test_the_footnote_names_only_the_targets_that_were_put_on_one_scale():
    models = (sureline.fit(f"{each} ~ x", outcomes()) for each in ("gamma", "log(gamma)", "I(1/gamma)"))
    text = " ".join(str(sureline.compare(*models)).split())
    assert "For log(gamma), the log-likelihood, AIC and BIC are those of gamma itself." in text


def test_a_term_is_one_row_whichever_way_it_was_written():
    table = outcomes().assign(old=lambda t: np.where(t["age"] > t["age"].median(), "yes", "no"))
    found = sureline.compare(*(sureline.fit(f"gamma ~ {t}", table) for t in ("x * site * old", "old * site * x")))
    first, second = (each.drop("model").sort("term", "level") for each in found.to_frame().partition_by("model"))
    assert first.select("term", "level").equals(second.select("term", "level"))
    assert first["estimate"].to_list() == pytest.approx(second["estimate"].to_list())
    assert all(line[1] == line[2] for line in found.tables(100)[0][1:] if len(line) == 3)


def test_a_table_shows_standard_errors_and_folds_a_category(tmp_path):
    table = outcomes()
    small, large = (sureline.fit(f"gamma ~ {terms}", table) for terms in ("x", "x + site"))
    std_err, count = large.summary().to_dict()["terms"][1]["std_err"], table["site"].nunique()
    lines = {
        line[0]: line[1:] for line in sureline.compare(small, large, standard_errors=True, fold="site").tables(99)[0]
    }
    assert lines["site"] == ["", f"{count} levels"]
    assert float(lines["x"][1].split("(")[1][:-1]) == pytest.approx(std_err, rel=0.05)
    large.summary().save(tmp_path / "table.md", standard_errors=True, fold=["site"])
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in (tmp_path / "table.md").read_text("utf-8").splitlines()
    ]
    header, _rule, _intercept, x, site = filter(None, rows)
    assert (header[2], site[1]) == ("Std err", f"{count} levels")
    assert float(x[2]) == pytest.approx(std_err, rel=0.05)
    with pytest.raises(SurelineError, match="takes a category"):
        sureline.compare(small, large, fold="x")


def test_the_order_the_source_and_the_reference_do_not_stop_a_comparison(tmp_path):
    table = outcomes()
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    smaller, larger = (
        fit("kind", table, "x + site"),
        fit("kind", tmp_path / "t.csv", reference={"kind": "r", "site": "b"}),
    )
    assert nested(smaller, larger)["statistic"] == pytest.approx(nested(smaller, fit("kind", table))["statistic"])


@pytest.mark.parametrize("rows", [300, 300_000])
@pytest.mark.parametrize("middle", [0, 1e9])
@pytest.mark.parametrize(
    ("terms", "options"),
    [("x", {}), ("0 + x", {}), ("x | g", {}), ("x + offset(x)", {}), ("x", {"alpha": 5}), ("x", {"weights": "w"})],
)
def test_a_fingerprint_has_the_targets_plain_averages_however_it_was_fitted(rows, middle, terms, options):
    rng = np.random.default_rng(0)
    x, g, w = rng.normal(size=rows), rng.integers(9, size=rows), rng.uniform(1, 2, rows)
    y = middle + 50 * (x + rng.normal(size=rows))
    found = sureline.fit(f"y ~ {terms}", {"x": x, "g": g, "w": w, "y": y}, **options).model_.findings.fingerprint
    size = np.sqrt(np.mean(y**2))
    assert (found.mean, found.root_mean_square) == pytest.approx((y.mean(), size), rel=0, abs=1e-13 * size)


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


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize(("larger", "is_bounded", "df"), [("", False, 1), (", by=drug", True, 3)])
def test_a_parameter_held_at_its_bound_is_tested_as_a_known_one(larger, is_bounded, df):
    table, bounds = doses(2), {"bottom": (0, None)}
    bounded = nested(
        sureline.fit("y = logistic4(dose)", table, bounds=bounds),
        sureline.fit(f"y = logistic4(dose{larger})", table, bounds=bounds if is_bounded else {}),
    )
    known = nested(
        sureline.fit("y = logistic4(dose, bottom=0)", table),
        sureline.fit(f"y = logistic4(dose{larger}{', bottom=0' * is_bounded})", table),
    )
    assert bounded["df"] == df
    assert all(bounded[key] == pytest.approx(known[key], rel=1e-3) for key in ("statistic", "p_value"))


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize(
    ("smaller", "larger", "df"),
    [
        ("(x | pen)", "(I(x - 5) + z | pen)", 3),
        ("(1 | pen)", "(0 + h | pen)", 2),
        ("(1 | pen)", "(1 | farm / pen)", 1),
        ("(0 + x | pen)", "(x || pen)", 1),
        ("(x || pen)", "(I(x - 5) + z || pen)", None),
        ("(x | pen)", "(x + z + h || pen)", None),
        ("(1 | farm)", "(x | farm:pen)", None),
    ],
)
def test_random_effects_are_nested_by_what_they_span(smaller, larger, df):
    rng, pen = np.random.default_rng(0), np.arange(24).repeat(10)
    x, z, own = rng.normal(size=240), rng.normal(size=240), rng.normal(size=(3, 24))[:, pen]
    table = {"x": x, "z": z, "h": ["p", "q"] * 120, "pen": [f"p{k}" for k in pen], "farm": [f"f{k // 4}" for k in pen]}
    table["y"] = own[0] + own[1] * x + own[2] * z + rng.normal(size=240)
    found = sureline.compare(*(sureline.fit(f"y ~ x + z + h + {each}", table) for each in (smaller, larger))).to_dict()
    assert [test["df"] for test in found["tests"]] == ([] if df is None else [df])


def test_the_advice_on_overdispersed_counts_leads_to_their_test():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    rows = {"x": x, "y": rng.negative_binomial(2, 2 / (2 + np.exp(2 + x)))}
    with pytest.warns(sureline.SurelineWarning, match="robust"):
        poisson = sureline.fit("y ~ x", rows, model="poisson")
    negbin = sureline.fit("y ~ x", rows, model="negbin")
    assert "errors='model'" in str(sureline.compare(poisson, negbin))
    with warnings.catch_warnings(action="ignore"):
        assert nested(sureline.fit("y ~ x", rows, model="poisson", errors="model"), negbin)["p_value"] < 1e-10
