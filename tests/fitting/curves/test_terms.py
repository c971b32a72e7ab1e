"""Which terms bend, and what is refused."""

import numpy as np
import pytest
from curve_samples import table, wave
from numpy.testing import assert_allclose
from oracles import exact_least_squares
from samples import column, found, notes

import sureline
from sureline import GaussianBasisRegression, SurelineError, textbook


@pytest.mark.parametrize("width", [2, 5, 20])
def test_given_bases_are_solved_exactly_however_much_they_overlap(width):
    x = np.random.default_rng(0).uniform(0, 15, 20)
    y, centers = np.log(10 * x), np.arange(0, 16, 3)
    model = GaussianBasisRegression(centers, width, alpha=0).fit(x[:, None], y)
    Z = np.c_[np.ones(20), textbook.gaussian(x[:, None], centers, width)]
    assert column(model, "name").tolist() == ["intercept", *(f"basis[{k}]" for k in range(6))]
    assert_allclose(column(model), exact_least_squares(Z, y)[0], rtol=1e-7)


def test_too_few_values_stay_straight():
    model = GaussianBasisRegression().fit([[0], [1], [2], [0], [1], [2]], [0, 1, 2, 1, 2, 3])
    assert "stays straight" in notes(model)
    assert_allclose(model.predict([[3]]), 3.5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"width": 0}, "positive"), ({"centers": [1, 1]}, "different"), ({"linear": ["x9"]}, "no column 'x9'")],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(SurelineError, match=cause):
        GaussianBasisRegression(**options).fit(*wave(50))


def test_a_curve_takes_in_its_own_straight_term():
    rows = table(300)
    model = sureline.fit("y ~ x + s(x)", rows)
    assert_allclose(model.predict(rows), sureline.fit("y ~ s(x)", rows).predict(rows))
    assert not found(model)["notes"]


@pytest.mark.parametrize(("target", "flag", "options"), [("y", True, {}), ("event", False, {"cluster": "t"})])
def test_a_curve_for_a_group_of_no_rows_is_refused(target, flag, options):
    with pytest.raises(SurelineError, match=rf"no row for the curve s\(x\):flag\[{not flag}\]"):
        sureline.fit(f"{target} ~ s(x, by=flag)", table(100).assign(flag=flag), **options)


def test_a_curve_of_few_values_is_said_to_stay_straight():
    rows = table(100).assign(h=np.arange(100) % 2)
    assert "straight line stands for s(h)" in notes(sureline.fit("y ~ s(x) + s(h)", rows))


@pytest.mark.parametrize("doses", [[0, 1, 2], [0, 1, 10, 100]])
def test_a_curve_that_is_asked_for_bends_over_a_few_doses(doses):
    means, which = np.array([0.0, 2, 1, -1])[: len(doses)], np.arange(60) % len(doses)
    rows = {"x": np.take(doses, which), "y": means[which] + np.random.default_rng(0).normal(0, 0.1, 60)}
    assert_allclose(sureline.fit("y ~ s(x)", rows).predict({"x": doses}), means, atol=0.08)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ s(x, by=z)", {}, r"3,000 curves.*s\(x, z\)"),
        ("y ~ s(x, g)", {}, "'g' holds labels"),
        ("event ~ s(x)", {"firth": True}, "firth"),
        ("event ~ s(x)", {"inference": "profile"}, "inference"),
        ("y ~ s(x, z)", {"centers": 5}, "plain curve"),
    ],
)
def test_what_cannot_go_with_a_curve_is_refused(formula, options, cause):
    with pytest.raises(SurelineError, match=cause):
        sureline.fit(formula, table(3000), **options)
