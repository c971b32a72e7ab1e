"""Effects and means, against predictions on altered tables and a numerical delta method."""

import copy
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from outcome_samples import CASES, fit, outcomes

import sureline
from sureline import SurelineError, SurelineWarning
from sureline.fitting.draft import Draft
from sureline.notes.fit import Redundant


def average(model, table):
    has_classes = model.model_.outcome.classes is not None
    predicted = model.predict_proba(table) if has_classes else model.predict(table)[:, None]
    by_class = np.average(predicted, axis=0, weights=table["n"] if getattr(model, "trials", None) else None)
    if len(by_class) > 2:  # effects list the classes as the summary does
        return by_class[[list(model.classes_).index(label) for label in model.model_.outcome.classes]]
    return by_class[-1:]


def by_hand(model, quantity):
    """Its value and standard error."""
    fitted, moved, slopes = model.model_, copy.copy(model), []
    for direction in np.asarray(fitted.uncertainty.root_by_slot).T:
        ends = []
        for step in (-1e-3, 1e-3):
            moved._hold(Draft(replace(fitted, coef=fitted.coef + step * direction)))
            ends.append(quantity(moved))
        slopes.append((ends[1] - ends[0]) / 2e-3)
    return quantity(model), np.linalg.norm(slopes, axis=0)


def assert_effects(model, table, features):
    table, found = {name: values.to_numpy() for name, values in table.items()}, model.effects(table)
    for feature, level in features:
        if level is None:
            above, below, step = (
                table | {feature: table[feature] + 1e-4},
                table | {feature: table[feature] - 1e-4},
                2e-4,
            )
        else:
            above, below, step = *(table | {feature: np.full(len(table["x"]), each)} for each in (level, "a")), 1
        value, error = by_hand(model, lambda m, a=above, b=below, h=step: (average(m, a) - average(m, b)) / h)
        rows = found.filter(feature=feature) if level is None else found.filter(feature=feature, level=level)
        assert rows["estimate"].to_numpy() == pytest.approx(value, rel=1e-5, abs=1e-9)
        assert rows["std_err"].to_numpy() == pytest.approx(error, rel=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_effects_pass_through_every_term_of_a_column(case):
    table = outcomes(120)
    assert_effects(fit(case, table, "x + log(age) * site"), table, [("x", None), ("age", None), ("site", "c")])


@pytest.mark.parametrize(
    "formula",
    [
        "x ~ age^2 * site + gamma:age + age",
        "x ~ s(age) + site",
        "high ~ s(age) + site",
        "x ~ s(age, by=site)",
        "x ~ s(age, gamma) + site",
    ],
)
def test_effects_of_powers_products_and_curves(formula):
    table = outcomes(120).assign(x=lambda t: t["x"] + np.sin(t["age"] / 4), high=lambda t: t["x"] > 0)
    assert_effects(sureline.fit(formula, table), table, [("age", None), ("site", "b")])


def test_logistic_effects_agree_with_statsmodels():
    table = outcomes().assign(high=lambda t: (t["poisson"] > 3).astype(int), b=lambda t: (t["site"] == "b").astype(int))
    peer = smf.logit("high ~ x + age + b", table).fit(disp=0).get_margeff(dummy=True)
    found = sureline.fit("high ~ x + age + b", table).effects(table)
    assert found.columns == ["feature", "level", "estimate", "std_err", "lower", "upper", "p_value"]
    assert found["level"].to_list() == [None, None, "1"]
    assert found["estimate"].to_numpy() == pytest.approx(peer.margeff)
    assert found["std_err"].to_numpy() == pytest.approx(peer.margeff_se)


def test_a_lines_effects_are_its_coefficients_on_the_fitted_scale():
    table = outcomes()
    model = sureline.fit("log(gamma) ~ x + site", table, errors="robust")
    for ours, term in zip(model.effects(table).to_dicts(), model.summary().to_dict()["terms"][1:], strict=True):
        assert [ours[key] for key in ("estimate", "lower", "p_value")] == pytest.approx(
            [term[key] for key in ("coef", "lower", "p_value")]
        )


def test_means_and_their_differences():
    table = outcomes()
    model = sureline.fit("gamma ~ site", table)
    assert model.means(table, by="site")["estimate"].to_numpy() == pytest.approx(
        table.groupby("site")["gamma"].mean().to_numpy()
    )
    pairs = model.means(table, by="site", differences=True)
    peer = smf.ols("gamma ~ site", table).fit().t_test_pairwise("site", method="holm").result_frame
    assert pairs.select("level", "versus").rows() == [("b", "a"), ("c", "a"), ("c", "b")]
    assert pairs.select("estimate", "std_err", "p_value").to_numpy() == pytest.approx(
        peer[["coef", "std err", "pvalue-holm"]].to_numpy()
    )


def test_each_levels_class_probabilities_add_up_to_one():
    table = outcomes()
    found = fit("grade", table).means(table, by="site")
    assert found["class"].unique(maintain_order=True).to_list() == CASES["grade"]["order"]
    assert found.group_by("level").agg(pl.sum("estimate"))["estimate"].to_numpy() == pytest.approx(1)


def test_effects_do_not_depend_on_where_the_rows_are_or_how_they_are_counted(tmp_path):
    table = outcomes()
    model = fit("poisson", table, "x * site + C(copies)")
    table.to_parquet(tmp_path / "t.parquet")
    expected = model.effects(table).select("estimate", "std_err").to_numpy()
    for rows in (tmp_path / "t.parquet", pl.scan_parquet(tmp_path / "t.parquet"), dd.from_pandas(table, 3)):
        assert model.effects(rows).select("estimate", "std_err").to_numpy() == pytest.approx(expected)
    many = pd.concat([table] * 600)
    assert model.effects(many).select("estimate", "std_err").to_numpy() == pytest.approx(expected)

    copied, counted = (
        table.loc[table.index.repeat(table["copies"])],
        fit("poisson", table, weights="copies", weight_kind="count"),
    )
    assert counted.effects(table)["std_err"].to_numpy() == pytest.approx(
        fit("poisson", copied).effects(copied)["std_err"].to_numpy()
    )
    with pytest.warns(SurelineWarning, match="weighted by copies"):
        counted.effects(table.drop(columns="copies"))


def test_rows_with_gaps_are_not_averaged():
    table = outcomes()
    model, spoilt = fit("poisson", table), table.assign(x=table["x"].mask(table.index < 9))
    assert model.effects(spoilt)["estimate"].to_numpy() == pytest.approx(
        model.effects(table[9:])["estimate"].to_numpy()
    )
    with pytest.raises(SurelineError, match="no row to average"):
        model.effects(table.assign(site="z"))
    with pytest.raises(SurelineError, match="has no levels"):
        model.means(table, by="x")


def test_a_combination_that_no_row_had_gives_no_estimate():
    table = outcomes().query("not (site == 'c' and copies == 3)")
    with pytest.warns(SurelineWarning, match="no estimate for site = c"):
        found = fit("poisson", table, "site * C(copies)").means(table, by="site")
    assert found["estimate"].is_null().to_list() == [False, False, True]


def test_means_of_a_logged_target_come_in_its_own_units_too():
    table = outcomes()
    found = sureline.fit("log10(gamma) ~ site", table).means(table, by="site")
    geometric = np.exp(np.log(table["gamma"]).groupby(table["site"]).mean())
    assert found["median"].to_list() == pytest.approx(list(geometric))
    assert np.log10(found["median_lower", "median", "median_upper"]) == pytest.approx(
        found["lower", "estimate", "upper"].to_numpy()
    )


def test_a_column_of_the_table_that_the_model_lacks_is_named_as_such():
    with pytest.raises(SurelineError, match="model has no feature 'site'"):
        sureline.fit("gamma ~ x", outcomes()).means(outcomes(), by="site")


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize(
    ("terms", "unknown"),
    [
        ("treated * after + x | firm", {"treated"}),
        ("treated * after + x + C(firm)", {"treated", "firm"}),
        ("after + C(year) + x", {"after", "year"}),
        ("C(year) + C(after) + x", set()),  # nested, so the years change with it
        ("x + age + I(x + age)", set()),
        ("year + C(year) + x", set()),
    ],
)
def test_no_effect_rests_on_which_redundant_term_was_dropped(terms, unknown):
    table = outcomes().assign(firm=np.arange(300) // 4, year=np.arange(300) % 4)
    table = table.assign(treated=table["firm"] % 2, after=table["year"] // 2)
    model = sureline.fit(f"gamma ~ {terms}", table)
    assert set(model.effects(table).filter(pl.col("estimate").is_null())["feature"]) == unknown
    for name in unknown:
        assert model.means(table, by=name)["estimate"].is_null().all()


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize("model", ["linear", "poisson"])
@pytest.mark.parametrize(
    ("short", "crossed", "n_unknown"),
    [
        ("site:old | firm", "site * old | firm", 0),
        ("treated:site + site | firm", "treated * site | firm", 1),
        ("treated:x + x | firm", "treated * x | firm", 1),
        ("C(treated):x | firm", "C(treated) * x | firm", 1),
    ],
)
def test_two_spellings_of_a_model_have_the_same_effects(model, short, crossed, n_unknown):
    table = outcomes().assign(firm=lambda rows: np.arange(len(rows)) % 7).eval("treated = 1 * (firm < 3)")
    table["old"] = np.where(table["age"] > table["age"].median(), "yes", "no")
    a, b = (
        sureline.fit(f"poisson ~ {terms}", table, model=model).effects(table).sort("feature", "level")
        for terms in (short, crossed)
    )
    assert a["estimate"].null_count() == n_unknown
    for key in "estimate", "std_err":
        assert a[key].to_list() == pytest.approx(b[key].to_list())


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize("terms", ["x + age + I(x + age)", "level * x | site", "x + age + I(2 * age) + site"])
def test_an_older_file_without_null_vectors_gives_the_same_effects(terms):
    table = outcomes().eval("level = 1 + (site == 'b') * 2")
    model = sureline.fit(f"gamma ~ {terms}", table)
    expected, findings = model.effects(table), model.model_.findings
    notes = tuple(Redundant(each.terms) for each in findings.notes if isinstance(each, Redundant))
    assert notes
    model._hold(Draft(replace(model.model_, findings=replace(findings, notes=notes))))
    assert model.effects(table).equals(expected)
