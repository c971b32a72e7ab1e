"""Means against a control, within a factor, at chosen values and as ratios."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import sureline
from sureline import SurelineError, SurelineWarning


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    made = pd.DataFrame(
        {"arm": rng.choice(list("abcd"), 200, p=[0.1, 0.5, 0.25, 0.15]), "day": rng.uniform(0, 21, 200)}
    )
    made["sex"], made["ward"] = rng.choice(["F", "M"], 200), rng.integers(12, size=200)
    made["pen"] = made.arm + rng.integers(3, size=200).astype(str)
    made["y"] = np.exp((made.arm == "c") * 0.4 + made.day / 30 + rng.normal(0, 0.5, 200))
    return made


def test_a_one_way_design_gets_scipys_dunnett_and_tukey(table):
    model, groups = sureline.fit("y ~ arm", table), [each.to_numpy() for _arm, each in table.groupby("arm").y]
    found, peer = (
        model.means(table, "arm", versus="a", adjust="dunnett"),
        stats.dunnett(*groups[1:], control=groups[0], rng=0),
    )
    assert found["p_value"].to_numpy() == pytest.approx(peer.pvalue, abs=5e-4)
    assert found["lower"].to_numpy() == pytest.approx(peer.confidence_interval().low, abs=5e-3)
    found, peer, pairs = (
        model.means(table, "arm", differences=True, adjust="tukey"),
        stats.tukey_hsd(*groups),
        np.triu_indices(4, 1),
    )
    assert found["p_value"].to_numpy() == pytest.approx(peer.pvalue[pairs], rel=1e-5)
    assert found["upper"].to_numpy() == pytest.approx(peer.confidence_interval().high.T[pairs], rel=1e-5)


@pytest.mark.parametrize("adjust", ["tukey", "dunnett"])
def test_an_adjusted_interval_agrees_with_its_p_value_under_clustered_errors(table, adjust):
    model = sureline.fit("y ~ arm + day", table, cluster="ward")
    plain, found = (model.means(table, "arm", versus="b", adjust=each) for each in ("none", adjust))
    assert (plain["p_value"] < found["p_value"]).all()
    edge = model.means(table, "arm", versus="b", adjust=adjust, level=1 - found["p_value"][1])
    assert edge["lower"][1] == pytest.approx(0, abs=1e-8)


def test_within_and_at_set_the_rows_first(table):
    model = sureline.fit("y ~ arm * sex * day", table)
    found = model.means(table, "arm", versus="b", within="sex", at={"day": 14})
    for sex in "FM":
        expected = model.means(table.assign(sex=sex, day=14), "arm", versus="b")
        for key in ("estimate", "std_err", "p_value"):
            assert found.filter(within=sex)[key].to_numpy() == pytest.approx(expected[key].to_numpy())
    by_day = model.means(table, {"day": [0.5, 14]}, versus=7)
    assert by_day.select("level", "versus").rows() == [("0.5", "7"), ("14", "7")]
    assert by_day["estimate"][1] == pytest.approx(
        np.mean(model.predict(table.assign(day=14)) - model.predict(table.assign(day=7)))
    )
    assert by_day.equals(model.means(table, "day=0.5,14", versus="7"))
    assert model.means(table, ["arm", "sex"], versus="a, M")["versus"].to_list() == ["a, M"] * 7
    with pytest.warns(SurelineWarning, match="day = 50 the answer is an extrapolation"):
        model.effects(table, at={"day": 50})


@pytest.mark.parametrize(("formula", "model"), [("log(y) ~ arm + day", "linear"), ("y ~ arm + day", "gamma")])
def test_a_ratio_on_a_log_scale_is_the_coefficients(table, formula, model):
    fitted = sureline.fit(formula, table, model=model, inference="wald")
    found = fitted.means(table, "arm", versus="a", ratios=True, adjust="none").select("estimate", "lower", "upper")
    terms = [[each[key] for key in ("coef", "lower", "upper")] for each in fitted.summary().to_dict()["terms"][1:4]]
    assert found.to_numpy() == pytest.approx(np.exp(terms))


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize("formula", ["y ~ arm / pen", "y ~ arm + pen", "y ~ pen + arm", "y ~ arm / C(number)"])
def test_a_nested_design_has_the_means_of_its_own_cells(table, formula):
    table = table[table.pen != "b2"].assign(number=lambda t: t.pen.str[1].astype(int))
    model, spread = sureline.fit(formula, table), smf.ols("y ~ pen", table).fit().scale ** 0.5
    found, by_arm = model.means(table, "arm"), table.groupby("arm").y
    assert found["estimate"].to_numpy() == pytest.approx(by_arm.mean())
    assert found["std_err"].to_numpy() == pytest.approx(spread / np.sqrt(by_arm.size()))
    effects = model.effects(table).filter(feature="arm")
    assert effects["estimate"].to_numpy() == pytest.approx((by_arm.mean() - by_arm.mean()["a"])[1:])
    assert effects["std_err"].to_numpy() == pytest.approx(
        spread * np.sqrt(1 / by_arm.size() + 1 / by_arm.size()["a"])[1:]
    )
    inner = "number" if "number" in formula else "pen"
    assert model.means(table, inner, within="arm")["estimate"].to_numpy() == pytest.approx(
        table.groupby("pen").y.mean()
    )


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"differences": True, "adjust": "dunnett"}, "Name it with versus"),
        ({"adjust": "tukey"}, "none is asked for"),
        ({"versus": "a", "adjust": "sidak"}, "must be one of"),
        ({"versus": "z"}, "no level 'z'"),
        ({"within": "arm"}, "given twice"),
        ({"within": "day"}, "Give the values to take"),
        ({"at": {"day": [1, 2]}}, "one value"),
        ({"ratios": True}, "zero or less"),
    ],
)
def test_what_cannot_be_answered_is_refused(table, asked, message):
    with pytest.raises(SurelineError, match=message):
        sureline.fit("I(y - 2) ~ arm + day", table).means(table, "arm", **asked)
