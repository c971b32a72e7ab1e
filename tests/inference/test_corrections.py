"""The small-sample correction, against R's clubSandwich and against cases with a textbook answer."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from outcome_samples import CASES, fit, outcomes
from scipy import stats

import sureline
from sureline import SurelineWarning

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")


def trial(clusters=40, treated=3, size=10):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(clusters), size)
    y = rng.normal(0, 0.5, clusters)[g] + rng.normal(size=len(g))
    return pd.DataFrame({"g": g, "x": (g < treated) * 1, "z": rng.normal(size=len(g)), "k": g % 4, "y": y})


def terms(model, among="terms"):
    return {each["name"]: each for each in model.summary().to_dict()[among]}


@pytest.mark.parametrize("treated", [2, 3, 20])
def test_equal_clusters_get_welchs_error_and_the_designs_degrees_of_freedom(treated):
    table = trial(treated=treated)
    model, means = sureline.fit("y ~ x", table, cluster="g"), table.groupby("g")["y"].mean()
    ours, counts = terms(model)["x"], np.array([treated, 40 - treated])
    df = (1 / counts).sum() ** 2 / (1 / counts**2 / (counts - 1)).sum()
    t = stats.ttest_ind(means[:treated], means[treated:], equal_var=False).statistic
    assert [ours["df"], ours["p_value"]] == pytest.approx([df, 2 * stats.t.sf(abs(t), df)])
    assert terms(model, "tests")["x"]["p_value"] == pytest.approx(ours["p_value"])
    (effect,) = model.effects(table).to_dicts()
    assert [effect["lower"], effect["p_value"]] == pytest.approx([ours["lower"], ours["p_value"]])
    band = stats.ttest_1samp(means[:treated], 0).confidence_interval()
    assert np.diff(model.predict_interval({"x": [1]})[0]) == pytest.approx(np.diff(band), rel=0.2)


@pytest.mark.parametrize("unit", [1e-3, 1e4])
@pytest.mark.parametrize("formula", ["y ~ x + z * C(k)", "y ~ C(g)"])
def test_the_targets_unit_changes_no_test(formula, unit):
    table = trial()
    options = {"errors": "robust"} if "C(g)" in formula else {"cluster": "g"}
    plain, scaled = (
        terms(sureline.fit(formula, table.assign(y=table["y"] * k), **options), "tests") for k in (1, unit)
    )
    assert [each["p_value"] for each in scaled.values()] == pytest.approx([each["p_value"] for each in plain.values()])


def test_least_squares_agrees_with_clubsandwich():
    """The figures are from coef_test and Wald_test with CR2. Our degrees of freedom are a little more cautious."""
    table = trial(24, 4)
    table = table[np.random.default_rng(1).random(len(table)) < 0.3 + 0.03 * table["g"]]
    model = sureline.fit("y ~ x + z + C(k)", table, cluster="g")
    for name, std_err, df in [
        ("x", 0.20056838285, 3.4064),
        ("z", 0.08550947246, 14.899),
        ("k[1]", 0.30167441018, 8.074),
    ]:
        ours = terms(model)[name]
        assert (ours["upper"] - ours["coef"]) / stats.t.ppf(0.975, ours["df"]) == pytest.approx(std_err)
        assert 0.8 * df < ours["df"] < df
    assert terms(model, "tests")["k"]["p_value"] == pytest.approx(0.5373, abs=0.01)


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x:z + z | g"])
def test_one_treated_cluster_has_no_test(formula):
    table = trial(treated=1)
    with pytest.warns(SurelineWarning, match="rests largely on a single g"):
        model = sureline.fit(formula, table, cluster="g")
    name = "x" if "|" not in formula else "x:z"
    assert [terms(model)[name][key] for key in ("std_err", "lower", "upper", "p_value")] == [None] * 4
    assert terms(model, "tests")[name]["p_value"] is None
    assert terms(model)["z"]["p_value"] is not None
    assert np.isnan(model.covariance()).any()
    bands = model.predict_interval({"x": [1, 0], "z": [3, 3], "g": [0, 5]})
    assert np.isnan(bands).tolist() == [[True, True], [False, False]]
    assert "rests largely on a single g" in " ".join(str(model.summary()).split())


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize("other", ["z", "s(z)"])
@pytest.mark.parametrize(("model", "top"), [("ordinal", 2), ("logistic", 2), ("logistic", 1), ("poisson", 9)])
def test_nor_has_it_in_any_family(model, top, other):
    for seed in range(3):
        rng, g = np.random.default_rng(seed), np.repeat(np.arange(20), 30)
        z = rng.normal(size=len(g))
        y = (z + np.sin(2 * z) + rng.logistic(size=len(g)) + 1).round().clip(0, top)
        fitted = sureline.fit(f"y ~ x + {other}", {"y": y, "x": (g == 0) * 1, "z": z, "g": g}, model=model, cluster="g")
        assert terms(fitted)["x"]["p_value"] is None


@pytest.mark.parametrize("years", [8, 60])
@pytest.mark.parametrize("formula", ["y ~ law | year", "y ~ law | g + year"])
def test_nor_has_it_beside_absorbed_levels_that_cross_the_clusters(formula, years):
    table = trial(55, size=years).assign(year=lambda t: t.index % years)
    for treated in (1, 3):
        law = (table["g"] < treated) * (table["year"] > 3) * 1.0
        found = terms(sureline.fit(formula, table.assign(law=law), cluster="g"))["law"]
        assert found["p_value"] is None if treated == 1 else 2 < found["df"] < 2.6


def test_two_clusters_have_no_tests():
    with pytest.warns(SurelineWarning, match="only two values of g"):
        model = sureline.fit("y ~ x + z", trial(2, 1), cluster="g")
    assert {each["std_err"] for each in terms(model).values()} == {None}


def test_an_inverse_has_no_bounds_where_the_band_has_none():
    model = sureline.fit("y ~ x + z", trial(treated=1).assign(y=lambda t: t["y"] + 3 * t["z"]), cluster="g")
    (lone,), (others,) = (model.invert(0.5, at={"x": x}, kind="mean") for x in (1, 0))
    assert (lone["lower"], lone["upper"]) == (None, None)
    assert others["lower"] < others["x"] < others["upper"]


@pytest.mark.parametrize("options", [{"errors": "robust"}, {"cluster": "firm"}])
@pytest.mark.parametrize("case", CASES)
def test_every_familys_correction_is_saved(case, options, tmp_path):
    table = outcomes(120).assign(firm=np.arange(120) % 12)
    model = fit(case, table, **options)
    model.save(tmp_path / "m.json")
    loaded = sureline.load(tmp_path / "m.json")
    assert loaded.model_.uncertainty.corrections
    assert loaded.predict_interval(table) == pytest.approx(model.predict_interval(table), rel=1e-12)
    assert terms(loaded, "tests") == terms(model, "tests")


def test_a_model_file_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for clusters in (4, 20):
        sureline.fit("y ~ x + z", trial(clusters), errors="robust").save(tmp_path / "m.json")
        sizes.append((tmp_path / "m.json").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]


def test_a_large_even_table_needs_none_unless_a_term_is_rare():
    table = trial(2000, 3)
    assert not sureline.fit("y ~ z", table, cluster="g").model_.uncertainty.corrections
    assert terms(sureline.fit("y ~ z + x", table, cluster="g"))["x"]["df"] == pytest.approx(2, abs=0.01)


def test_rows_that_count_as_several_are_corrected_as_their_copies():
    table = trial(4).assign(n=1 + np.arange(40) % 3)
    counted = sureline.fit("y ~ x + z", table, errors="robust", weights="n", weight_kind="count")
    copied = sureline.fit("y ~ x + z", table.loc[table.index.repeat(table["n"])], errors="robust")
    assert terms(counted)["z"] == pytest.approx(terms(copied)["z"])


def test_each_of_many_levels_has_the_degrees_of_freedom_of_its_own_rows():
    model = sureline.fit("y ~ C(g)", trial(300, size=5), errors="robust")
    assert model.model_.design.eliminated
    assert terms(model)["g[7]"]["df"] == pytest.approx(8)


@pytest.mark.parametrize(("spread", "errors"), [(0.1, "scaled"), (1.5, "robust")])
def test_overdispersed_counts_get_a_sandwich_where_their_sizes_differ(spread, errors):
    rng = np.random.default_rng(0)
    t = rng.lognormal(3, spread, 200)
    table = {"x": rng.normal(size=200), "t": t, "y": rng.poisson(t * rng.gamma(3, 1 / 3, 200))}
    with pytest.warns(SurelineWarning, match="overdispersed"):
        summary = sureline.fit("y ~ x + offset(log(t))", table, model="poisson").summary().to_dict()
    assert (summary["errors"], summary["aic"]) == (errors, None)


def test_hundreds_of_thin_levels_under_sampling_weights_are_seldom_called_different():
    rng, levels = np.random.default_rng(0), np.arange(750) % 150
    tables = ({"k": levels, "w": rng.lognormal(0, 0.7, 750), "y": rng.normal(size=750)} for _ in range(60))
    fits = (sureline.fit("y ~ C(k)", each, weights="w", weight_kind="sampling") for each in tables)
    tests = [each.summary().to_dict()["tests"][0] for each in fits]
    assert max(each["df"] for each in tests) <= 40
    assert np.mean([each["p_value"] < 0.05 for each in tests]) < 0.09


@pytest.mark.parametrize(
    "options", [{"model": "poisson"}, {"weights": "w", "weight_kind": "sampling"}, {"errors": "robust"}]
)
def test_the_heavy_rows_are_the_same_in_any_order_and_any_partitions(options):
    rng = np.random.default_rng(0)
    x = rng.gamma(3, 0.3, 6000)
    table = pd.DataFrame({"x": x, "g": rng.choice(list("abc"), 6000, p=[0.6, 0.39, 0.01]), "w": np.exp(x)})
    table["y"] = rng.negative_binomial(2, 2 / (2 + np.exp(x)))
    whole = sureline.fit("y ~ x + g", table, **options)
    assert whole.model_.uncertainty.corrections
    for rows in table.sort_values("x"), table.sort_values("x", ascending=False):
        parts = sureline.fit("y ~ x + g", dd.from_pandas(rows.reset_index(drop=True), 7), **options)
        for figure in "std_err", "df", "upper":
            ours, expected = ([term[figure] for term in terms(each).values()] for each in (parts, whole))
            assert ours == pytest.approx(expected, rel=1e-5)
