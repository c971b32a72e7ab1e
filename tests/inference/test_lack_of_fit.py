import re
import shlex

import numpy as np
import pandas as pd
import pytest
from samples import found, notes
from statsmodels.formula.api import ols, wls

import sureline
from sureline import LinearRegression
from sureline.inference.lack_of_fit import pure_error_test, replicate_groups
from sureline.notes.outcomes import MissedInteraction


def growth(n=200, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"day": rng.uniform(0, 20, n), "diet": rng.integers(1, 4, n), "sex": rng.choice(["f", "m"], n)}
    )
    return table.assign(noise=rng.standard_normal(n), chance=rng.logistic(size=n))


def interactions(model):
    return [note for note in model.model_.findings.notes if isinstance(note, MissedInteraction)]


def test_curves_forced_parallel_get_a_formula_that_mends_them(cli):
    table = growth().eval("weight = day * diet + noise").rename(columns={"day": "day no"})
    table.to_csv("t.csv", index=False)
    (note,) = cli("fit", "t.csv", "-f", "weight ~ `day no` + sex + C(diet)", "--json").json["notes"]
    assert "the effect of day no changes with diet" in note
    options = shlex.split(re.search(r"Try (.*)\.$", note)[1])
    assert options == ["-f", "weight ~ `day no` + sex + C(diet) + `day no`:C(diet)"]
    assert cli("fit", "t.csv", *options, "--json").json["notes"] == []


def test_the_test_is_the_f_test_of_the_added_term():
    table = growth().eval("y = (diet == 2) * (sex == 'm') * 2 + noise")
    (note,) = interactions(sureline.fit("y ~ C(diet) + sex", table))
    expected = ols("y ~ C(diet) * sex", table).fit().compare_f_test(ols("y ~ C(diet) + sex", table).fit())[1]
    assert note.p_value == pytest.approx(expected, rel=1e-6, abs=0)


def test_the_likeliest_pair_is_found_among_many_columns():
    X = np.random.default_rng(0).standard_normal((500, 21))
    y = 2 * X[:, 7] + X[:, 15] + X[:, 7] * X[:, 15] + X[:, 20]
    assert "sureline.fit('y ~ . + x7:x15', data)" in notes(LinearRegression().fit(X[:, :20], y))


def test_classes_get_the_note_too():
    table = growth(800).eval("y = (day - 10) * (sex == 'm') / 3 > chance")
    assert [note.formula for note in interactions(sureline.fit("y ~ day + sex", table))] == ["y ~ day + sex + day:sex"]


def test_a_bend_is_not_taken_for_an_interaction():
    table = growth().eval("age = day + 3 * chance").eval("y = (day - 10) ** 2 + age + noise")
    (note,) = found(sureline.fit("y ~ age + day", table))["notes"]
    assert "Try a curve, with s(day)" in note


def test_a_right_model_is_seldom_doubted():
    tables = [growth(150, seed).eval("y = day / 10 + diet + noise") for seed in range(60)]
    fits = [sureline.fit("y ~ day + C(diet) + sex", table) for table in tables]
    tables = [table.eval("y = day / 4 - diet - 2 > chance") for table in tables]
    fits += [sureline.fit("y ~ day + diet + sex", table, inference="wald") for table in tables]
    assert sum("Lack of fit" in notes(each) for each in fits) <= 2


@pytest.mark.parametrize(
    ("target", "terms"),
    [
        ("day * diet / 20 + noise", "day + diet"),
        ("(day - 10) * (diet - 2) / 8 > chance", "diet + day"),
        ("(sex == 'm') * (diet - 2) > chance", "sex + diet"),  # only 12 different rows
    ],
)
@pytest.mark.parametrize("n", [3000, 60_000])
def test_the_order_of_a_large_table_changes_nothing(target, terms, n):
    table = growth(n).eval(f"y = {target}")
    orders = (table, table.sort_values("y"), table.sort_values(["diet", "day"]))
    (first,), *others = (interactions(sureline.fit(f"y ~ {terms}", each, inference="wald")) for each in orders)
    assert 0 < first.p_value < 1e-4
    assert [note.p_value for (note,) in others] == pytest.approx([first.p_value] * 2, rel=1e-4, abs=0)


def test_many_equal_rows_raise_no_false_alarm():
    for seed in range(5):
        table = growth(20_000, seed).eval("day = day * (noise > 0)").eval("y = day / 10 - 1 > chance")
        assert notes(sureline.fit("y ~ day + sex", table, inference="wald")) == ""


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize(("bend", "least", "most"), [(0, 0, 1), (1, 30, 40)])
@pytest.mark.parametrize("as_rates", [False, True])
def test_overdispersion_is_told_from_a_bend(as_rates, bend, least, most):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(40):
        x, n = rng.uniform(-2, 2, 60), rng.integers(20, 200, 60)
        p = 1 / (1 + np.exp(1 - x / 2 - bend * 0.7 * x**2))
        table = pd.DataFrame({"x": x, "n": n, "k": rng.binomial(n, rng.beta(8 * p, 8 * (1 - p)))})
        if as_rates:
            table["y"] = rng.poisson(n * np.exp(x / 2 + bend * x**2 / 2) * rng.gamma(3, 1 / 3, 60)) / n
        options = {"model": "poisson", "weights": "n"} if as_rates else {"trials": "n"}
        alarms += "Lack of fit" in notes(sureline.fit("y ~ x" if as_rates else "k ~ x", table, **options))
    assert least <= alarms <= most


def standards(copies=2):
    x = np.repeat(np.arange(8.0), copies)
    return pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(x * x / 4, 0.1), "w": 1 + np.arange(len(x)) % 3})


def test_the_pure_error_test_is_the_f_test_against_a_mean_for_each_setting():
    table = standards(3).drop([0, 1, 7])
    line, free = (wls(f"y ~ {terms}", table, weights=table["w"]).fit() for terms in ("x", "C(x)"))
    groups = replicate_groups([table["x"].to_numpy()])
    test = pure_error_test(groups, line.resid.to_numpy(), table["w"].to_numpy(), line.model.exog)
    assert (test.statistic, test.p_value, test.df) == pytest.approx(free.compare_f_test(line), rel=1e-8, abs=0)
    assert test.pure_df == free.df_resid


def test_rows_entered_twice_are_no_replicates():
    table = pd.concat([standards(1)] * 2)
    assert "Lack of fit" not in notes(sureline.fit("y ~ x", table))


def test_replicates_show_a_bend_in_few_rows_and_the_advice_mends_it():
    assert "Try a curve, with s(x)" in notes(sureline.fit("y ~ x", standards()))
    assert notes(sureline.fit("y ~ s(x)", standards())) == ""


def test_replicates_that_share_an_error_are_told_so():
    table = growth(90).assign(x=np.arange(90) % 30).eval("y = x + 10 * (x % 2) + noise")
    assert "replicates agree with each other better" in notes(sureline.fit("y ~ x", table))
