"""A fitted formula takes the user's own columns again: with their units, dates, booleans and weights."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import column, found, notes
from statsmodels.formula.api import ols, wls

import sureline
from sureline import LinearRegression, SurelineError

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 60
    x, dose, sd = rng.uniform(1, 9, n), rng.choice([1, 2, 5], n), rng.uniform(0.5, 3, n)
    day = pd.Timestamp("2024-03-09") + pd.to_timedelta(rng.integers(3, size=n), "D")
    y = (20 + 2 * x + dose + rng.normal(0, sd)).round(2)
    return pd.DataFrame({"y": y, "x": x, "dose": dose, "sd": sd, "day": day, "smokes": rng.random(n) < 0.5})


def in_units(table, **units):
    return table.assign(**{name: table[name].astype(str) + f" {unit}" for name, unit in units.items()})


def test_the_target_and_the_weights_keep_their_units(table, cli):
    in_units(table, y="mm", dose="mg").to_csv("t.csv", index=False)
    in_units(table, y="cm", dose="mg").to_csv("cm.csv", index=False)
    in_units(table, y="mm", dose="g").to_csv("g.csv", index=False)
    fit = cli("fit", "t.csv", "-f", "y ~ x", "--weights", "1/dose", "--save", "m.json", "--json").json
    assert cli("evaluate", "m.json", "t.csv", "--json").json["r_squared"] == pytest.approx(fit["r_squared"])
    assert "column of mm" in cli("evaluate", "m.json", "cm.csv").error
    assert "column of mg" in cli("evaluate", "m.json", "g.csv").error
    with pytest.raises(SurelineError, match="column of mm"):
        sureline.load("m.json").update("t.csv").update("cm.csv")
    model, peer = sureline.load("m.json"), wls("y ~ x", table, weights=1 / table.dose).fit()
    expected = peer.get_prediction(pd.DataFrame({"x": [3]}), weights=[1 / 2]).conf_int(obs=True)
    assert_allclose(model.predict_interval({"x": [3], "dose": ["2 mg"]}, kind="observation"), expected)
    with pytest.raises(SurelineError, match="is in mg"):
        model.predict_interval({"x": [3], "dose": ["2 g"]}, kind="observation")


def test_a_plain_column_of_weights_may_have_a_unit(table, tmp_path):
    in_units(table, dose="mg").to_csv(tmp_path / "t.csv", index=False)
    model = sureline.fit("y ~ x", tmp_path / "t.csv", weights="dose", weight_kind="precision")
    assert_allclose(column(model), wls("y ~ x", table, weights=table.dose).fit().params)


def test_a_target_of_measurements_is_never_taken_for_classes(table):
    measured, peer = in_units(table, y="mm"), ols("y ~ x", table).fit()
    with pytest.raises(SurelineError, match=r"write I\(y\)"):
        sureline.fit("y ~ x", measured)
    for model in (sureline.fit("I(y) ~ x", measured), sureline.fit("y ~ x", measured, model="linear")):
        assert_allclose(column(model), peer.params)
        assert model.score(measured, "y") == pytest.approx(peer.rsquared)
        assert_allclose(column(model.update(measured)), peer.params)


def test_a_column_with_a_unit_can_be_both_labels_and_numbers(table):
    measured = in_units(table, dose="mg")
    model = sureline.fit("y ~ C(dose) + x:log(dose)", measured)
    assert_allclose(model.predict(measured), ols("y ~ C(dose) + x:np.log(dose)", table).fit().fittedvalues)


@pytest.mark.parametrize("target", ["I(y / 1000)", "I(1 / y)", "I(y / sd)", "exp(y / 50)"])
def test_the_score_is_of_the_target_as_written(table, target):
    model = sureline.fit(f"{target} ~ x", table)
    assert model.score(table, "y") == pytest.approx(ols(f"{target.replace('exp', 'np.exp')} ~ x", table).fit().rsquared)


def test_a_vector_of_weights_is_not_the_column_that_it_is_named_after(table):
    weights = 1 / table.sd**2
    expected = wls("y ~ x", table, weights=weights).fit().get_prediction(table, weights=weights).conf_int(obs=True)
    for model in (
        sureline.fit("y ~ x", table, weights=weights),
        LinearRegression().fit(table[["x"]], table.y, weights),
    ):
        with pytest.raises(SurelineError, match="Give sample_weight"):
            model.predict_interval(table, kind="observation")
        assert_allclose(model.predict_interval(table, kind="observation", sample_weight=weights), expected)
    model, X = LinearRegression().fit(table[["x"]].to_numpy(), table.y, weights), table[["x"]].to_numpy()[:1]
    assert_allclose(model.predict_interval(X, kind="observation", sample_weight=weights[0]), expected[:1])
    with pytest.raises(SurelineError, match="Omit it"):
        model.predict_interval(X, sample_weight=2)


@pytest.mark.parametrize("source", ["frame", "t.csv", "t.parquet", "t.xlsx"])
def test_dates_as_labels_and_booleans_as_numbers(table, cli, source):
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    table.to_excel("t.xlsx", index=False)
    data = table if source == "frame" else source
    model = sureline.fit("y ~ C(day) + I(smokes * x)", data, reference={"day": "2024-03-10"})
    assert column(model, "name").tolist()[1:3] == ["day[2024-03-09]", "day[2024-03-11]"]
    expected = ols("y ~ C(day) + I(smokes * x)", table).fit().fittedvalues
    assert_allclose(model.predict(table), expected)
    model.save("m.json")
    cli("predict", "m.json", "t.csv" if source == "frame" else source, "-o", "out.csv")
    assert_allclose(pd.read_csv("out.csv")["prediction"], expected)


def test_the_reference_finds_the_target_as_loosely_as_a_formula_does(table):
    assert found(sureline.fit("Smokes ~ x", table, reference={"Smokes": True}))["positive"] is False


@pytest.mark.parametrize(
    ("formula", "keywords", "cause"),
    [
        ("y ~ x", {"firth": True}, "no Firth penalty"),
        ("y ~ x", {"centers": 4}, "centers needs s"),
        ("y ~ x", {"max_epochs": 4}, "perceptron"),
        ("mass(g) ~ x", {}, r"backticks: `mass\(g\)`"),
        ("mass ~ x", {}, r"Did you mean 'mass \(kilograms\)'"),
    ],
)
def test_what_cannot_be_used_is_refused(table, formula, keywords, cause):
    with pytest.raises(SurelineError, match=cause):
        sureline.fit(formula, table.assign(**{"mass (kilograms)": 1}), **keywords)


def test_no_curve_is_suggested_for_a_column_of_two_values(table):
    table = table.assign(flag=table.smokes * 1, y=table.y + 100)
    assert "s(x)" in notes(sureline.fit("y ~ 0 + flag + x", pd.concat([table] * 3)))


def test_a_column_named_like_a_term(table):
    X = table[["x"]].assign(**{"x^2": table.sd})
    with pytest.raises(SurelineError, match=r"Two terms would be named x\^2"):
        sureline.fit("y ~ . + x^2", X.assign(y=table.y))
    expected = ols("y ~ x + I(x ** 2) + sd + I(sd ** 2)", table).fit().cov_params()
    assert_allclose(LinearRegression(degree=2).fit(X, table.y).covariance(), expected)


def test_predictions_say_what_they_are(table, cli):
    table.to_csv("t.csv", index=False)
    fit = cli("fit", "t.csv", "-f", "log(y) ~ C(dose)", "--reference", "dose＝5", "--save", "m.json")
    assert "Predictions are medians of y" in fit.out
    assert "compared with dose[5]" in fit.out
    assert "Each is a median of y." in cli("predict", "m.json", "t.csv", "-o", "out.csv").err
    cli("fit", "t.csv", "-f", "I(1/y) ~ x", "--save", "m.json")
    assert "Each is of I(1/y)." in cli("predict", "m.json", "t.csv", "-o", "out.csv").err


@pytest.mark.parametrize("spread", [lambda t: pl.from_pandas(t).lazy(), lambda t: dd.from_pandas(t, 2)])
def test_streamed_tables_take_the_same_columns(table, spread):
    formula, measured = "I(y / 10) ~ C(day) + I(smokes * x)", spread(in_units(table, y="mm"))
    model, peer = sureline.fit(formula, measured), ols(formula.replace("smokes", "1 * smokes"), table).fit()
    assert_allclose(np.asarray(model.predict(measured)), peer.fittedvalues)
    assert model.score(measured, "y") == pytest.approx(peer.rsquared)
    assert_allclose(column(model.update(measured)), peer.params)


def test_no_odds_ratio_is_printed_for_a_term_in_an_interaction(table):
    lines = str(sureline.fit("smokes ~ sd + x * C(dose)", table).summary()).splitlines()
    start = next(k for k, line in enumerate(lines) if line.startswith("term"))
    edge = lines[start].index("p-value") + len("p-value")
    assert [line.split()[0] for line in lines[start + 1 : start + 9] if line[edge:].strip()] == ["sd"]
