"""Whole fits with curves: separation, notes and saving."""

import numpy as np
import pytest
from curve_samples import by_name, table, wave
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
