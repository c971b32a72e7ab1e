"""Whole fits with curves: separation, notes and saving; each curve's level and test; and smoothness with clusters."""

import numpy as np
import pytest
from curve_samples import by_name, panel, table, wave
from numpy.testing import assert_allclose
from samples import found, notes

import sureline
from sureline import GaussianBasisClassifier, SurelineWarning


def test_penguin_sex_against_mass_crosses_a_half_three_times(penguins):
    model = GaussianBasisClassifier().fit(penguins[["body_mass_g"]], penguins["sex"])
    crossings = [crossing["x"] for crossing in found(model)["boundary"]]
    assert len(crossings) == 3
    assert_allclose(model.predict_proba({"body_mass_g": crossings}), 0.5, atol=1e-6)
    assert "basis[" not in str(model.summary())


def test_separated_classes_give_a_finite_curve():
    X, _ = wave(80)
    with pytest.warns(SurelineWarning, match="separated by x0"):
        by_a_threshold = GaussianBasisClassifier().fit(X, X[:, 0] > 0.5)
    in_the_middle = np.abs(X[:, 0] - 0.5) < 0.25
    for model, y in (by_a_threshold, X[:, 0] > 0.5), (GaussianBasisClassifier().fit(X, in_the_middle), in_the_middle):
        assert np.isfinite(model.predict_interval(X)).all()
        assert model.score(X, y) > 0.95


def test_classes_that_only_a_curved_boundary_separates_have_a_useful_band():
    x, z = np.random.default_rng(0).normal(size=(2, 200))
    model = sureline.fit("y ~ s(x, z)", {"x": x, "z": z, "y": x**2 + z**2 < 1.3})
    lower, upper = model.predict_interval({"x": [0, 1.14, 1.8], "z": [0, 0, 0]}).T
    assert lower[0] > 0.5 > upper[2]
    assert lower[1] < 0.5 < upper[1]
    assert "separates the classes" in notes(model)


@pytest.mark.parametrize("terms", ["s(x, by=g)", "s(x, z) + s(v^2)"])
def test_a_saved_model_is_the_same(terms, tmp_path):
    rows = table(200)
    model = sureline.fit(f"y ~ {terms}", rows)
    model.save(tmp_path / "model.json")
    loaded = sureline.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict_interval(rows), model.predict_interval(rows))
    assert found(loaded) == found(model)


def test_whole_weights_that_make_a_curve_rough_are_pointed_out():
    rows = table(100).assign(t=30, Freq=30)
    assert "weight_kind='precision'" in notes(sureline.fit("y ~ s(x)", rows, weights="Freq"))
    assert by_name(sureline.fit("y ~ s(x)", rows, weights="t", weight_kind="precision"), "curves", "edf")["x"] < 8


def test_three_classes_that_only_curves_separate_get_a_light_penalty():
    x = np.random.default_rng(0).random(300)
    labels = np.array(list("abcab"))[(5 * x).astype(int)]
    model = sureline.GaussianBasisClassifier().fit(x[:, None], labels)
    assert "separates the classes" in notes(model)
    assert model.score(x[:, None], labels) > 0.97
    assert by_name(model, "tests", "p_value")["s(x0)"] < 1e-30


def test_a_curve_through_six_precise_rows_leaves_a_degree_of_freedom_for_its_test():
    standards = {"ml": [0.1, 0.3, 0.5, 0.6, 0.7, 0.9], "density": [0.086, 0.269, 0.446, 0.538, 0.626, 0.782]}
    model = sureline.fit("density ~ s(ml)", standards)
    assert model.summary().to_dict()["tests"][0]["p_value"] < 0.01
    assert np.abs(model.predict_interval(standards).T - standards["density"]).max() < 0.02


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
