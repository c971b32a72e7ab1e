import re
import shlex

import numpy as np
import pandas as pd
import pytest
from samples import found, notes
from statsmodels.formula.api import ols

import sureline
from sureline import LinearRegression
from sureline.notes.misses import MissedInteraction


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
