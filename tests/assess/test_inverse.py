"""Inverse predictions: each is checked by predicting from it."""

import json
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from outcome_samples import fit, outcomes

import sureline
from sureline import SurelineError, SurelineWarning
from sureline.cli.commands import invert

CONC = np.repeat([0.5, 1, 2, 5, 10, 20, 50], 2)
STANDARDS = pd.DataFrame({"conc": CONC, "area": 3 + 40 * CONC * (1 + np.random.default_rng(0).normal(0, 0.03, 14))})


def assert_inverts(model, column, value, kind="mean", at=None, pick=slice(None)):
    found = model.invert(value, kind, at)
    assert found
    for each in found:
        rows = pd.DataFrame({column: [each["x"], each["lower"], each["upper"]], **(at or {})})
        predicted = model.predict(rows) if pick == slice(None) else model.predict_proba(rows)[:, pick]
        bounds = model.predict_interval(rows[1:], kind=kind)[:, pick]
        assert each["lower"] < each["x"] < each["upper"]
        assert predicted[0] == pytest.approx(value)
        assert np.abs(bounds - value).min(axis=1) == pytest.approx(0, abs=1e-7 * abs(value))
    return found


@pytest.mark.parametrize("kind", ["mean", "observation"])
@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        ("area ~ conc", None),
        ("area ~ conc", "1/conc^2"),
        ("log(area) ~ log(conc)", None),
        ("area ~ conc + conc^2", None),
    ],
)
def test_a_calibration_reads_an_unknown(formula, weights, kind):
    assert len(assert_inverts(sureline.fit(formula, STANDARDS, weights=weights), "conc", 300, kind)) == 1


@pytest.mark.parametrize(("case", "value"), [("hits", 0.6), ("poisson", 4), ("gamma", 3)])
def test_the_dose_for_a_mean_with_the_others_fixed(case, value):
    model = fit(case, outcomes(), "log(age) + x * site", cluster="copies" if case == "gamma" else None)
    assert_inverts(model, "age", value, at={"x": 0.2, "site": "b"})
    with pytest.raises(SurelineError, match="depends on 'x'"):
        model.invert(value, at={"site": "b"})


def test_one_of_several_classes():
    model = fit("kind", outcomes(900), "x")
    assert_inverts(model, "x", 0.5, at={"kind": "q"}, pick=1)


def test_a_curve_may_cross_several_times_or_never():
    x = np.linspace(0, 6, 200)
    model = sureline.fit("y ~ s(x)", {"x": x, "y": np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 200)})
    assert [each["x"] for each in assert_inverts(model, "x", 0.5)] == pytest.approx([np.pi / 6, 5 * np.pi / 6], abs=0.1)
    with pytest.warns(SurelineWarning, match="at no value of x within the data"):
        assert model.invert(3) == []


def test_a_doubtful_slope_bounds_nothing():
    (found,) = sureline.fit("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [2.0, 1, 3, 1.5, 2.5]}).invert(2.1)
    assert found == {"x": pytest.approx(3 + 0.1 / 0.15), "lower": None, "upper": None}


def test_extrapolations_and_impossible_values_are_told():
    with pytest.warns(SurelineWarning, match="extrapolation"):
        assert_inverts(sureline.fit("area ~ conc", STANDARDS), "conc", 1e5)
    with pytest.raises(SurelineError, match="probability"):
        fit("hits", outcomes(), "x").invert(50)
    with pytest.raises(SurelineError, match="never give"):
        sureline.fit("log(area) ~ conc", STANDARDS).invert(-1)
    with pytest.warns(SurelineWarning, match="at no value"):  # the sign changes only at the pole
        assert sureline.fit("area ~ 0 + I(1/conc)", STANDARDS).invert(0) == []


def test_a_flat_model_has_no_inverse():
    with pytest.raises(SurelineError, match="at every value of x"):
        sureline.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 2, 2, 2]}).invert(2)


def test_a_parabola_is_not_followed_round_a_turn_beyond_the_data():
    x = np.linspace(1, 10, 10)
    for sign in (1, -1):
        bent = sureline.fit("y ~ x + x^2", {"x": sign * x, "y": 20 * x + x**2})
        with pytest.warns(SurelineWarning, match="extrapolation"):
            assert [each["x"] for each in bent.invert(384)] == pytest.approx([sign * 12])  # and not -32
    valley = sureline.fit("y ~ x + x^2", {"x": x, "y": (x - 5) ** 2})
    with pytest.warns(SurelineWarning, match="extrapolation"):
        assert [each["x"] for each in valley.invert(100)] == pytest.approx([-5, 15])


def test_the_answer_for_a_date_is_a_date(tmp_path):
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=4), "purity": [100.1, 98.9, 97.9, 97.1]})
    model = sureline.fit("purity ~ day", table)
    (found,) = model.invert(98.5)
    assert found["lower"] < found["x"] == datetime(2024, 1, 2, 12) < found["upper"]
    model.save(tmp_path / "m.json")
    printed = CliRunner().invoke(invert, [str(tmp_path / "m.json"), "98.5", "--json"]).stdout
    assert json.loads(printed)["values"][0]["crossings"][0]["x"] == "2024-01-02T12:00:00"


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("terms", ["x * z", "s(x) + z"])
def test_a_prediction_on_a_grid_point_inverts_to_its_own_x(terms, seed):
    rng, x = np.random.default_rng(seed), np.tile(np.arange(9.0), 6)
    table = {"x": x, "z": rng.integers(20, 60, 54), "n": [10] * 54, "k": rng.binomial(10, 1 / (1 + np.exp(2 - x / 2)))}
    model = sureline.fit(f"k ~ {terms}", table, trials="n")
    for at in range(9):
        (found,) = model.invert(model.predict({"x": [at], "z": [40]})[0], at={"z": 40})
        assert found["x"] == pytest.approx(at, abs=1e-9)


@pytest.mark.parametrize("gap", [0, 1e-5, 1e-3, 0.1])
def test_both_roots_beside_a_peak_are_found(gap):
    x = np.linspace(0, 10, 30)
    model = sureline.fit("y ~ poly(x, 2)", {"x": x, "y": np.random.default_rng(0).normal(9 - (x - 4) ** 2)})
    _, linear, square = (each["coef"] for each in model.summary().to_dict()["terms"])
    peak = -linear / (2 * square)
    found = model.invert(model.predict({"x": [peak + gap]})[0])
    assert [each["x"] for each in found] == pytest.approx(sorted({peak - gap, peak + gap}), abs=5e-7)
    assert all(each["lower"] < peak < each["upper"] for each in found)


def test_a_probability_can_be_a_percentage():
    model = sureline.fit("dead ~ dose", {"dose": [1, 2, 3, 4], "dead": [1, 4, 9, 13]}, trials=15)
    assert model.invert("75%") == model.invert(0.75)
