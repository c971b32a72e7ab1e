"""Formulas from end to end: what is fitted, and what is then predicted from the user's own columns."""

from fractions import Fraction

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import column, found, notes
from statsmodels.formula.api import wls

import sureline
from sureline import LinearRegression, SurelineError
from sureline.policy import POLICY
from sureline.sources import spool

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 240
    x, dose = rng.standard_normal(n), rng.choice([1.0, 2, 5, 10], n)
    g, h = rng.choice(list("abc"), n), rng.choice(list("uv"), n)
    y = np.exp(x * (g == "b") + np.log(dose) / 2 + rng.normal(0, 0.3, n))
    return pd.DataFrame({"y": y, "x": x, "dose": dose, "g": g, "h": h, "event": rng.integers(2, size=n)})


def values_of(name, table):
    """A coefficient's column, read off its name."""
    product = np.ones(len(table))
    for factor in name.split(":") if name != "intercept" else ():
        own, _, level = factor.rstrip("]").partition("[")
        product *= table[own] == level if level else table.eval(own.replace("^", "**"))
    return product


@pytest.mark.parametrize(
    ("terms", "names"),  # the columns of R's model.matrix
    [
        ("1", "intercept"),
        ("g * h", "intercept g[b] g[c] h[v] g[b]:h[v] g[c]:h[v]"),
        ("0 + g + h", "g[a] g[b] g[c] h[v]"),
        ("0 + g:h", "g[a]:h[u] g[b]:h[u] g[c]:h[u] g[a]:h[v] g[b]:h[v] g[c]:h[v]"),
        ("g / h", "intercept g[b] g[c] g[a]:h[v] g[b]:h[v] g[c]:h[v]"),
        ("h / x", "intercept h[v] h[u]:x h[v]:x"),
        ("x / h", "intercept x x:h[v]"),
        ("x:h", "intercept x:h[u] x:h[v]"),
        ("x * dose - 1", "x dose x:dose"),
        ("(x + dose + h)^2 - x:dose", "intercept x dose h[v] x:h[v] dose:h[v]"),
        ("poly(x, 2) * h", "intercept x x^2 h[v] x:h[v] x^2:h[v]"),
        ("x^3 + log(dose):h", "intercept x^3 log(dose):h[u] log(dose):h[v]"),
        (". - event - g", "intercept x dose h[v]"),
    ],
)
def test_levels_are_coded_as_in_r(table, terms, names):
    model, matrix = sureline.fit(f"y ~ {terms}", table), np.transpose([values_of(n, table) for n in names.split()])
    expected = np.linalg.lstsq(matrix, table["y"])[0]
    assert column(model, "name").tolist() == names.split()
    assert_allclose(column(model), expected, rtol=1e-9)
    assert_allclose(model.predict(table.drop(columns="y")), matrix @ expected, atol=1e-10)


def test_degree_and_the_estimators_say_a_formula(table):
    model = LinearRegression(degree=2).fit(table[["x", "g"]], table["y"])
    assert found(model)["formula"] == "y ~ x + x^2 + g"
    assert found(model)["terms"] == found(sureline.fit("y ~ poly(x, 2) + g", table))["terms"]


@pytest.mark.parametrize(
    "declare",
    [
        lambda table, order: table.assign(g=pd.Categorical(table["g"], order)),
        lambda table, order: dd.from_pandas(table.assign(g=pd.Categorical(table["g"], order)), 3),
        lambda table, order: pl.from_pandas(table).cast({"g": pl.Enum(order)}),
        lambda table, order: pl.from_pandas(table).cast({"g": pl.Enum(order)}).lazy(),
    ],
)
def test_the_first_declared_level_that_occurs_is_the_reference(table, declare):
    declared = declare(table[["g", "y"]], ["unused", "c", "a", "b"])
    means = table.groupby("g")["y"].mean()
    for model in (sureline.fit("y ~ g", declared), LinearRegression().fit(declared, "y")):
        assert column(model, "name").tolist() == ["intercept", "g[a]", "g[b]"]
        assert_allclose(column(model), [means["c"], means["a"] - means["c"], means["b"] - means["c"]])
    assert column(sureline.fit("y ~ g", declared, reference={"g": "b"}), "name").tolist()[1:] == ["g[c]", "g[a]"]


def test_a_reference_for_numbers_as_labels_and_for_the_target(table):
    model = sureline.fit("h ~ C(dose)", table, reference={"dose": 5, "h": "v"})
    assert column(model, "name").tolist() == ["intercept", "dose[1]", "dose[2]", "dose[10]"]
    assert_allclose(1 / (1 + np.exp(-column(model)[0])), (table.query("dose == 5")["h"] == "u").mean())


@pytest.mark.parametrize("terms", ["log(dose) * h", "dose + dose^2", "poly(dose, 2)", "I(x / dose)"])
def test_a_column_with_units_is_numbers_inside_a_function(table, tmp_path, terms):
    typed, formula = table.assign(dose=[f"{each:g} mg" for each in table["dose"]]), f"y ~ {terms}"
    typed.to_csv(tmp_path / "t.csv", index=False)
    expected = sureline.fit(formula, table)
    for data in (tmp_path / "t.csv", dd.from_pandas(typed, 2), typed):
        model = sureline.fit(formula, data)
        assert_allclose(column(model), column(expected))
    model.save(tmp_path / "m.json")
    model = sureline.load(tmp_path / "m.json")
    assert_allclose(model.predict(typed), expected.predict(table))
    with pytest.raises(SurelineError, match="is in mg, but has '5 g'"):
        model.predict(typed.assign(dose="5 g"))


def test_a_file_in_another_unit_is_not_predicted(table, cli):
    table.assign(dose=[f"{each:g} mg" for each in table["dose"]]).to_csv("t.csv", index=False)
    cli("fit", "t.csv", "-f", "y ~ log(dose)", "--save", "m.json")
    expected = sureline.fit("y ~ log(dose)", table).predict({"dose": [3]})[0]
    assert sureline.load("m.json").predict({"dose": ["3 mg"]})[0] == pytest.approx(expected)
    for cell in ("3 mg", "3"):
        pd.DataFrame({"dose": [cell], "y": [1]}).to_csv("new.csv", index=False)
        assert f"{expected:.9f}"[:-1] in cli("predict", "m.json", "new.csv").out
    pd.DataFrame({"dose": ["3 g", "4 g"], "y": [1, 2]}).to_csv("new.csv", index=False)
    run = cli("predict", "m.json", "new.csv")
    assert f"{expected:.4f}"[:-1] not in run.out
    assert "'3 g', which is not a number of mg" in run.out + run.err
    assert "column of mg" in cli("evaluate", "m.json", "new.csv").error


def test_units_stay_labels_outside_a_function_and_are_never_mixed(table):
    typed = table.assign(dose=[f"{each:g} mg" for each in table["dose"]])
    assert "dose[5 mg]" in column(sureline.fit("y ~ dose", typed), "name")
    with pytest.raises(SurelineError, match=r"several units \(g and mg\)"):
        sureline.fit("y ~ log(dose)", typed.replace("10 mg", "0.01 g"))


def test_a_new_row_gets_its_own_weight_and_a_logged_target_its_own_units(table, cli):
    new = pd.DataFrame({"x": [0.5, 0.5], "g": ["b", "b"], "dose": [1, 20]})
    peer = wls("np.log(y + 1) ~ x * g", table, weights=1 / table["dose"] ** 2).fit()
    bounds = peer.get_prediction(new, weights=1 / new["dose"].to_numpy() ** 2).conf_int(obs=True)
    model = sureline.fit("log(y + 1) ~ x * g", table, weights="1 / dose^2")
    assert_allclose(model.predict(new), np.expm1(peer.predict(new)))
    assert_allclose(model.predict_interval(new, kind="observation"), np.expm1(bounds))
    with pytest.raises(SurelineError, match="'dose'"):
        model.predict_interval(new[["x", "g"]], kind="observation")

    table.to_csv("t.csv", index=False)
    new.to_csv("new.csv", index=False)
    cli("fit", "t.csv", "-f", "log(y + 1) ~ x * g", "--weights", "1 / dose^2", "--save", "m.json")
    cli("predict", "m.json", "new.csv", "--interval", "observation", "-o", "out.csv")
    assert_allclose(pd.read_csv("out.csv")[["lower", "upper"]], np.expm1(bounds))


@pytest.mark.parametrize("terms", ["a * b", "a * g", "g / a", "a * b * g", "poly(a, 2) * g"])
def test_far_off_columns_keep_their_digits(terms):
    rng = np.random.default_rng(1)
    a, b, y = rng.integers(20, size=(3, 60)).astype(float)
    near = pd.DataFrame({"a": a, "b": b, "g": np.resize(list("pq"), 60), "y": y})
    far = near.assign(a=a + 1e8, b=b + 1e7)
    expected, model = sureline.fit(f"y ~ {terms}", near), sureline.fit(f"y ~ {terms}", far)
    assert_allclose(model.predict(far), expected.predict(near), rtol=1e-12)
    for key in ("coef", "std_err"):
        assert_allclose(column(model, key)[-1], column(expected, key)[-1], rtol=1e-12)


def test_the_lower_terms_of_a_far_off_product_are_exact():
    a, b = np.divmod(np.arange(30.0), 6)
    far = {"a": a + 10**7, "b": b + 10**6, "y": 3 * a * b}
    assert list(map(Fraction, column(sureline.fit("y ~ a * b", far)))) == [3 * 10**13, -3 * 10**6, -3 * 10**7, 3]


def test_an_empty_cell_is_dropped_named_once_and_never_predicted(table):
    with pytest.warns(sureline.SurelineWarning, match=r"No row has g\[c\]:h\[v\], so"):
        model = sureline.fit("y ~ g * h * x", table.query("g != 'c' or h != 'v'"))
    assert found(model)["dropped_terms"] == ["g[c]:h[v]", "g[c]:h[v]:x"]
    assert "collinearity" not in notes(model)
    with pytest.raises(SurelineError, match="Cannot predict row 1"):
        model.predict({"g": ["c", "c"], "h": ["u", "v"], "x": [0, 0]})


@pytest.mark.parametrize(("target", "family"), [("log(y)", "linear"), ("event", "logistic")])
def test_the_fit_does_not_depend_on_where_the_rows_are(table, tmp_path, monkeypatch, target, family):
    table = pd.concat([table] * 5, ignore_index=True).sort_values("g").query("g != 'c' or h != 'v'")
    table.loc[::50, "x"] = np.nan
    table.to_parquet(tmp_path / "t.parquet", index=False)
    formula = f"{target} ~ g * h + x:g + log(dose) + offset(x / 4)"
    expected = sureline.fit(formula, table, model=family, inference="wald")
    monkeypatch.setattr(POLICY, "small_rows", 100)
    monkeypatch.setattr(spool, "MEMORY_BUDGET", 1000)
    for data in (tmp_path / "t.parquet", pl.from_pandas(table).lazy(), dd.from_pandas(table, 3, sort=False)):
        model = sureline.fit(formula, data, model=family, inference="wald")
        assert found(model)["dropped_terms"] == ["g[c]:h[v]"]
        assert found(model)["n_dropped"] == found(expected)["n_dropped"] > 0
        for key in ("coef", "std_err"):
            assert_allclose(column(model, key), column(expected, key), rtol=2e-6)


def test_a_saved_model_holds_the_tree_and_needs_no_parser(table, tmp_path, monkeypatch):
    table = table.rename(columns={"dose": "用量（ｍｇ）", "x": "a b"})
    model = sureline.fit("sqrt(y) ~ log(用量（ｍｇ）) * g + I(`a b` / 2)^2 + C(event)", table, reference={"g": "c"})
    model.save(tmp_path / "m.json")
    monkeypatch.delattr("sureline.formula.grammar._parser")
    loaded = sureline.load(tmp_path / "m.json")
    assert found(loaded) == found(model)
    assert_allclose(loaded.predict_interval(table), model.predict_interval(table), rtol=0)


def test_a_ratio_is_shown_only_for_a_term_that_can_change_alone(table):
    def named(formula, model, key):
        return [each["name"] for each in found(sureline.fit(formula, table, model=model))[key] or ()]

    assert named("event ~ x * g + log(dose) + h", "logistic", "odds_ratios") == ["log(dose)", "h[v]"]
    assert named("event ~ 0 + g + poly(x, 2) + dose + log(dose)", "logistic", "odds_ratios") == []
    assert named("event ~ x + log(dose) + offset(log(dose))", "poisson", "rate_ratios") == ["x"]


def test_columns_are_never_matched_by_a_guess_at_their_order(table):
    model = sureline.fit("y ~ dose + x", table)
    assert model.feature_names_in_.tolist() == ["dose", "x"]
    with pytest.raises(SurelineError, match="by name"):
        model.predict(table[["x", "dose"]].to_numpy())
    X = table[["x", "dose"]].to_numpy()
    assert_allclose(LinearRegression(formula="y ~ x1 + x0").fit(X, table["y"]).predict(X), model.predict(table))


@pytest.mark.parametrize("formula", ["x ~ log(event) + dose", "log(event) ~ x + dose"])
def test_the_log_of_zero_names_its_row_unless_that_is_left_out(table, formula):
    table["event"] = np.abs(np.arange(len(table)) - 7.0)
    with pytest.raises(SurelineError, match=r"row 7 .* event = 0.* logarithm"):
        sureline.fit(formula, table)
    table.loc[7, "dose"] = np.nan
    assert found(sureline.fit(formula, table))["n_dropped"] == 1


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        ("y ~ x + * g", {}, r"character 9\. .*\n  y ~ x \+ \* g\n {10}\^"),
        ("y ~ log(does)", {}, "Did you mean 'dose'"),
        ("log(y) ~ x * y", {}, "both sides"),
        ("y ~ g^2", {}, "'g' holds labels"),
        ("y ~ log(g)", {}, "'g' holds labels"),
        ("y ~ C(x) * C(x2)", {}, "limit is 5,000"),
        ("y ~ poly(x, 4000)", {}, "from 1 to 30"),
        ("y ~ dose^1000000000", {}, "no finite value in row"),
        ("y ~ x > 0", {}, "goes inside I"),
        ("y ~ __import__(x)", {}, "no function"),
        ("y ~ x", {"weights": "1 / event"}, "1/event has no finite value in row"),
        ("y ~ g", {"reference": {"g": "d"}}, "Choose among 'a', 'b' and 'c'"),
        ("y ~ g", {"reference": {"h": "u"}}, "a column that the model uses"),
        ("y ~ x", {"reference": {"x": 1}}, r"Write C\(x\)"),
        ("y ~ g", {"reference": "g=a"}, "must be a dict"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, formula, keywords, message):
    with pytest.raises(SurelineError, match=message):
        sureline.fit(formula, table.assign(x2=-table["x"]), **keywords)


@pytest.mark.parametrize(
    ("terms", "rows", "outcome", "blamed"),
    [
        ("g * h + g * x", "g == 'b'", "x < 99", "All the rows with g[b] have"),
        ("g * h + g * x", "g == 'a'", "x < 99", "All the rows with g[a] have"),
        ("g * h * x", "g == 'a' and h == 'u'", "x < 99", "All the rows with g[a]:h[u] have"),
        ("g * x + h", "g == 'a'", "x > 0.3", "quasi-completely separated by g[a]:x,"),
        ("g * x + h", "g != 'a'", "g == 'b' or x > 0.3", "quasi-completely separated by g[b] and g[c]:x,"),
        ("flag * g + x", "flag == 1", "x < 99", "quasi-completely separated by flag,"),
        ("flag * g + x", "flag == 1 and g == 'b'", "x < 99", "quasi-completely separated by flag:g[b],"),
        ("x * dose + g", "x < 99", "x * (dose - 3) > 0", "are completely separated by x:dose,"),
    ],
)
def test_separation_is_blamed_on_the_term_that_makes_it(table, terms, rows, outcome, blamed):
    table["flag"] = (table["h"] == "v").astype(int)
    table["event"] = np.where(table.eval(rows), table.eval(outcome), table["event"])
    assert blamed in notes(sureline.fit(f"event ~ {terms}", table, model="logistic", inference="wald"))


def test_a_class_that_a_level_lacks_is_not_named_again_for_its_cells(table):
    table.loc[(table["h"] == "v") & (table["g"] == "b"), "g"] = "a"
    assert "separation): h[v] has none of 'b'. So" in notes(sureline.fit("g ~ h * C(event)", table, inference="wald"))


@pytest.mark.parametrize("from_file", [False, True])
def test_a_term_may_test_for_a_label(tmp_path, from_file):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=60), "g": np.tile(["a", "b", "c"], 20), "y": rng.normal(size=60)})
    table.to_csv(path := tmp_path / "t.csv", index=False)
    formula = "y ~ I(g == 'b') + I(x * ('a' != g))"
    found = sureline.fit(formula, path if from_file else table)
    Z = np.column_stack([np.ones(60), table.g == "b", table.x * (table.g != "a")])
    coef = np.linalg.lstsq(Z, table.y)[0]
    assert found.coef_ == pytest.approx(coef[1:])
    found.save(tmp_path / "m.json")
    assert sureline.load(tmp_path / "m.json").predict(table[::-1]) == pytest.approx((Z @ coef)[::-1])
    assert sureline.fit(found.summary().to_dict()["formula"], table).coef_ == pytest.approx(coef[1:])
    effects = found.effects(table)
    assert effects.filter(level="b")["estimate"].item() == pytest.approx(coef[1] + coef[2] * table.x.mean())
    assert effects.filter(feature="x")["estimate"].item() == pytest.approx(coef[2] * 2 / 3)
    with pytest.raises(sureline.SurelineError, match="'d', which the model has not seen"):
        found.predict({"x": [0.0], "g": ["d"]})
    with pytest.raises(sureline.SurelineError, match=r"No row has g = 'B'\. It has 'a', 'b' and 'c'"):
        sureline.fit("y ~ I(g == 'B')", table)
    for refused in ("I(g == 'b') ~ x", "y ~ I(g > 'a')", "y ~ I(x == 'a')"):
        with pytest.raises(sureline.SurelineError, match="A term can test a column of labels with == or !="):
            sureline.fit(refused, table)
