"""What is told of each curve: its level, its test of flatness, and its smoothness with clusters."""

import numpy as np
import pytest
from curve_samples import by_name, panel, table
from numpy.testing import assert_allclose
from samples import found

import sureline


def test_groups_are_compared_at_equal_x():
    rows = table(400).assign(h=lambda rows: (rows["g"] == "b") + 1).eval("x = x + h / 3")
    model = sureline.fit("y ~ s(x, by=h)", rows)
    means = {h: model.predict(rows.assign(h=h)).mean() for h in (1, 2)}
    assert by_name(model, "terms", "coef") == pytest.approx({"intercept": means[1], "h[2]": means[2] - means[1]})
    assert found(model)["equation"].endswith(" + f(x, by=h)")
    for same in "y ~ h + s(x, by=h)", "y ~ s(x, by=C(h))", "y ~ 0 + s(x, by=h)":
        assert_allclose(sureline.fit(same, rows).predict(rows), model.predict(rows), atol=1e-3)


@pytest.mark.parametrize("classes", [False, True])
def test_the_test_of_flatness_holds_its_level(classes):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(80):
        noise = rng.normal(size=400)
        rows = {"x": rng.integers(20, size=400), "g": np.arange(400) % 4, "y": noise > 0 if classes else noise}
        p_values += [each["p_value"] for each in found(sureline.fit("y ~ s(x, by=g)", rows))["tests"][1:]]
    assert 0.02 <= np.mean(np.array(p_values) < 0.05) <= 0.09
    assert 0.4 <= np.median(p_values) <= 0.6


def test_a_straight_curve_has_the_test_of_its_slope():
    rows = table(300)
    (curve,), (line,) = (found(sureline.fit(f, rows, alpha=a))["tests"] for f, a in (("y ~ s(v)", 1e6), ("y ~ v", 0)))
    assert (curve["df"], curve["statistic"]) == (1, pytest.approx(line["statistic"], rel=1e-3))


@pytest.mark.parametrize("n", [200, 2500])
@pytest.mark.parametrize(
    ("target", "options"),
    [
        (lambda score: score > 0.5, {}),
        (lambda score: 5 * (score > 0.5), {"trials": "five"}),
        (lambda score: np.digitize(score, [-0.5, 0.5]), {"model": "ordinal"}),
    ],
)
def test_a_curve_that_separates_the_outcomes_is_not_called_flat(target, options, n):
    rows = table(n).assign(y=lambda rows: target(np.sin(6 * rows["x"])), five=5)
    p_values = by_name(sureline.fit("y ~ s(x) + s(z)", rows, **options), "tests", "p_value")
    assert p_values["s(x)"] < 1e-30
    assert p_values["s(z)"] > 0.05


def test_a_steep_curve_is_tested_against_the_model_without_it():
    rows = table(200).assign(y=lambda rows: np.sin(6 * rows["x"]) + rows["z"] / 8 > 0.5)
    curved, flat = (found(sureline.fit(formula, rows)) for formula in ("y ~ s(x) + v", "y ~ v"))
    statistic = next(each["statistic"] for each in curved["tests"] if each["name"] == "s(x)")
    unpenalised, edf = 2 * (curved["log_likelihood"] - flat["log_likelihood"]), curved["curves"][0]["edf"]
    assert unpenalised - 2 * edf < statistic < unpenalised


def test_a_curve_does_not_draw_the_noise_of_clusters():
    rng, family, p_values, edf = np.random.default_rng(0), np.arange(400) // 8, [], []
    for _ in range(20):
        rows = {"x": rng.random(50)[family], "family": family, "y": rng.normal(size=50)[family] + rng.normal(size=400)}
        summary = found(sureline.fit("y ~ s(x)", rows, cluster="family"))
        p_values.append(summary["tests"][0]["p_value"])
        edf.append(summary["curves"][0]["edf"])
    assert np.median(edf) < 2
    assert np.sum(np.array(p_values) < 0.05) <= 3


def test_a_curve_allows_for_either_of_two_clusters():
    rng, family = np.random.default_rng(0), np.arange(400) // 8
    rows = {"x": rng.random(50)[family], "family": family, "visit": np.arange(400) % 8}
    rows["y"] = 2 * rng.normal(size=50)[family] + rng.normal(size=400)
    alone, first, second = (
        found(sureline.fit("y ~ s(x)", rows, cluster=cluster))["curves"][0]["edf"]
        for cluster in ("visit", ["family", "visit"], ["visit", "family"])
    )
    assert first == pytest.approx(second)
    assert second < 3 < alone


def test_a_curve_that_the_absorbed_levels_account_for_has_no_test():
    with pytest.warns(sureline.SurelineWarning, match="follows from firm"):
        model = sureline.fit("y ~ s(x) + s(level) | firm", panel(1000, 50))
    assert by_name(model, "tests", "p_value")["s(level)"] is None
    assert by_name(model, "curves", "edf")["level"] < 0.01


def test_the_cuts_of_ordered_classes_go_with_the_centred_curve():
    rows = table(1000)
    near, far = (
        found(sureline.fit("grade ~ s(x)", each, model="ordinal"))["cuts"] for each in (rows, rows.eval("x = x + 100"))
    )
    assert [each["coef"] for each in far] == pytest.approx([each["coef"] for each in near], abs=1e-3)
