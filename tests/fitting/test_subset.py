"""`where` gives what a table of only those rows gives, from every source."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from sklearn.base import clone

import sureline
from sureline import SurelineError, SurelineWarning, jobs


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    made = pd.DataFrame({"x": rng.normal(size=120), "age": rng.integers(20, 80, 120).astype(float)})
    made["sex"], made["site"] = rng.choice(["F", "M"], 120), rng.choice(["north", "south", "west"], 120)
    made["year"], made["smokes"] = rng.integers(2001, 2007, 120), rng.random(120) < 0.5
    made["day"], made["y"] = pd.date_range("2024-01-01", periods=120), made.x + rng.normal(size=120)
    made.loc[:9, "age"], made.loc[5:14, "sex"] = np.nan, None
    return made


def source(table, kind, folder):
    if kind == "file":
        table.to_csv(folder / "rows.csv", index=False)
        return folder / "rows.csv"
    if kind == "lazy":
        return pl.from_pandas(table).lazy()
    return dd.from_pandas(table, npartitions=3) if kind == "dask" else table


@pytest.mark.parametrize("kind", ["frame", "file"])
@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("age >= 50 & sex == 'F'", lambda t: (t.age >= 50) & (t.sex == "F")),
        ("ａｇｅ ≧ 50 ＆ sex ＝ 「F」", lambda t: (t.age >= 50) & (t.sex == "F")),
        ("sex != M", lambda t: t.sex == "F"),
        ("!(age > 50)", lambda t: t.age <= 50),
        ("or(age > 50, smokes)", lambda t: (t.age > 50) | t.smokes),
        ("!(age > 50 & smokes == TRUE)", lambda t: (t.age <= 50) | ~t.smokes),
        ("is.na(sex) | x^2 < age / 50", lambda t: t.sex.isna() | (t.x**2 < t.age / 50)),
        ("day < '2024/3/1' & y > -1", lambda t: (t.day < "2024-03-01") & (t.y > -1)),
        ("year >= 2003 & year != 2005", lambda t: t.year.isin([2003, 2004, 2006])),
    ],
)
def test_a_condition_picks_rs_rows(table, where, rows, kind, tmp_path):
    found = sureline.fit("y ~ x | year", source(table, kind, tmp_path), where=where)
    assert found.coef_ == pytest.approx(sureline.fit("y ~ x | year", table[rows(table)]).coef_)
    assert f"Read {rows(table).sum()} of 120 rows" in str(found.summary())


@pytest.mark.parametrize("kind", ["frame", "file", "lazy", "dask"])
def test_every_question_takes_it_from_every_source(table, kind, tmp_path):
    data, where = source(table, kind, tmp_path), "age > 30 & site != 'north'"
    part = table[(table.age > 30) & (table.site != "north")]
    found, expected = sureline.fit("y ~ x * site", data, where=where), sureline.fit("y ~ x * site", part)
    assert found.coef_ == pytest.approx(expected.coef_)
    assert list(found.feature_names_in_) == ["x", "site"]
    for ask in (type(found).effects, type(found).residuals, lambda m, d, **k: m.means(d, "site", **k)):
        ours, theirs = (
            each.select(pl.selectors.float()).to_numpy()
            for each in (ask(found, data, where=where), ask(expected, part))
        )
        assert ours == pytest.approx(theirs)
    with pytest.warns(SurelineWarning, match="all the rows given"):
        found.effects(data)


def test_without_a_formula_it_adds_no_feature_and_may_use_the_target(table, tmp_path):
    files = jobs.Files([source(table, "file", tmp_path)], target="y")
    model = jobs.draft(files, jobs.Spec.of(features=("x",), where="y > 0 & age < 60")).model
    expected = sureline.fit("y ~ x", table[(table.y > 0) & (table.age < 60)])
    assert (model.inputs, model.user_coef[1]) == (("x",), pytest.approx(expected.coef_[0]))
    X = table[["x", "year"]].to_numpy()
    on_array = sureline.LinearRegression(where="x0 > 0").fit(X, table.y.to_numpy())
    assert on_array.coef_ == pytest.approx(sureline.LinearRegression().fit(X[X[:, 0] > 0], table.y[table.x > 0]).coef_)


def test_a_saved_model_keeps_it_for_updates_and_refits(table, tmp_path):
    sureline.fit("y ~ x", table[:60], where="smokes").save(tmp_path / "m.json")
    model, expected = sureline.load(tmp_path / "m.json"), sureline.fit("y ~ x", table[table.smokes]).coef_
    assert model.update(table[60:]).coef_ == pytest.approx(expected)
    assert clone(model).fit(table).coef_ == pytest.approx(expected)


def test_predictions_and_residuals_are_written_beside_the_chosen_rows(table, tmp_path):
    files, part = jobs.Files([source(table, "file", tmp_path)] * 1), table[table.age > 50]
    model = sureline.fit("y ~ x", part)
    jobs.predict(model.model_, files, tmp_path / "p.csv", where="age > 50")
    jobs.write_residuals(model.model_, files, tmp_path / "r.csv", where="age > 50")
    predicted, residuals = pd.read_csv(tmp_path / "p.csv"), pd.read_csv(tmp_path / "r.csv")
    assert predicted.x.tolist() == residuals.x.tolist() == pytest.approx(part.x.tolist())
    assert predicted.prediction.to_numpy() == pytest.approx(model.predict(part))
    assert residuals.residual.to_numpy() == pytest.approx(part.y.to_numpy() - model.predict(part))


def test_scores_and_pictures_take_only_the_chosen_rows(table, tmp_path):
    files, part = jobs.Files([source(table, "file", tmp_path)]), table[table.age > 50]
    model = sureline.fit("y ~ x", table, where="age > 50")
    part.to_csv(tmp_path / "part.csv", index=False)
    expected = jobs.evaluate(model.model_, jobs.Files([tmp_path / "part.csv"])).scores
    assert jobs.evaluate(model.model_, files, where="age > 50").scores == expected
    for where, rows in ((None, part), ("sex == 'F'", table[table.sex == "F"])):
        ax = Figure().subplots()
        model.plot(table, where=where, ax=ax)
        (points,) = (each for each in ax.collections if isinstance(each, PathCollection))
        assert sorted(points.get_offsets()[:, 0]) == pytest.approx(sorted(rows.x))


def test_labels_are_one_or_apart_as_the_fit_has_them(table, tmp_path):
    table["site"] = np.where(table.index % 7 == 0, table.site.str.title(), table.site)
    table["gene"] = np.resize(["AA", "Aa", "aa"], 120)
    table["grade"] = pd.Categorical(np.resize(["low", "high", "mid"], 120), ["low", "mid", "high"], ordered=True)
    for data, where, count in [
        (source(table, "file", tmp_path), "site == 'north'", (table.site.str.lower() == "north").sum()),
        (tmp_path / "rows.csv", "gene == 'Aa'", 40),
        (table, "grade >= 'mid'", 80),
    ]:
        assert sureline.fit("y ~ x", data, where=where).summary().to_dict()["n_rows"] == count


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("sex != 'Female'", "No row has sex = 'Female'"),
        ("age > 200", "None of the 120 rows"),
        ("age", "not true or false"),
        ("day > 2024-01-31", "in quotes"),
        ("site > 'north'", "no size"),
        ("20 < age < 50", "Join whole comparisons"),
        ("age %in% c(30, 40)", "one of several values"),
        ("age in [30, 40]", "one of several values"),
        ("age > 20 and smokes", "Join whole comparisons"),
        ("agee > 20", "Did you mean 'age'"),
        ("print(age)", "no function 'print'"),
    ],
)
def test_a_slip_is_refused_with_its_cause(table, where, message):
    with pytest.raises(SurelineError, match=message):
        sureline.fit("y ~ x", table, where=where)


def test_a_condition_inside_a_term_is_a_column_of_zeros_and_ones(table, tmp_path):
    table = table.dropna().assign(**{"R&D": lambda t: t.x**2})
    found = sureline.fit("y ~ R&D + I(age > 50 & !(x < 0)) + or(year == 2001, smokes):x", table)
    by_hand = table.assign(a=(table.age > 50) & (table.x >= 0), b=((table.year == 2001) | table.smokes) * table.x)
    assert found.coef_ == pytest.approx(sureline.fit("y ~ R&D + a + b", by_hand).coef_)
    found.save(tmp_path / "m.json")
    assert (sureline.load(tmp_path / "m.json").predict(table) == found.predict(table)).all()
    assert sureline.fit(found.summary().to_dict()["formula"], table).coef_ == pytest.approx(found.coef_)
    assert found.effects(table).filter(feature="age")["estimate"].item() is None


def test_a_term_may_compare_dates(table, tmp_path):
    path = source(table, "file", tmp_path)
    found = sureline.fit("y ~ x * I(day >= '2024-03-01')", path)
    table["after"] = table.day >= "2024-03-01"
    expected = sureline.fit("y ~ x * after", table)
    found.save(tmp_path / "m.json")
    assert sureline.load(tmp_path / "m.json").predict(table) == pytest.approx(expected.predict(table))
    assert found.summary().to_dict()["terms"][2]["name"] == "I(day>='2024-03-01')"
    assert found.effects(table)["estimate"][0] == pytest.approx(expected.effects(table)["estimate"][0])
    with pytest.raises(SurelineError, match="in quotes"):
        sureline.fit("y ~ I(day >= 2024-03-01)", table)


def test_a_condition_as_the_target_is_two_classes(table):
    found = sureline.fit("I(y > 0) ~ x", table)
    expected = sureline.fit("high ~ x", table := table.assign(high=table.y > 0))
    assert found.predict_proba(table) == pytest.approx(expected.predict_proba(table))
    assert found.score(table, "y") == expected.score(table, "high")
    assert found.residuals(table).to_numpy() == pytest.approx(expected.residuals(table).to_numpy())


def test_single_precision_is_compared_as_it_was_typed(table):
    table["dose"] = np.resize(np.float32([0.1, 0.2, 0.3]), 120)
    assert sureline.fit("y ~ x", table, where="dose <= 0.1 | dose == 0.3").summary().to_dict()["n_rows"] == 80


def test_an_equation_may_have_a_broken_stick(table):
    table["y"] = 2 + 3 * np.maximum(table.x - 0.4, 0) + np.resize([0.01, -0.01], 120)
    terms = sureline.fit("y = a + b * (x - k) * I(x > k)", table).summary().to_dict()["terms"]
    assert {each["name"]: each["coef"] for each in terms} == pytest.approx({"a": 2, "b": 3, "k": 0.4}, abs=0.02)
