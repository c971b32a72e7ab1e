"""Fitted curves: their smoothness and bands, the terms beside them, and the number and width of their bases."""

import numpy as np
import pandas as pd
import pytest
from curve_samples import BY_GROUP, FAMILIES, GRID, by_name, freedom, panel, table, three_classes, wave
from numpy.testing import assert_allclose
from samples import column, found, notes
from scipy.special import expit

import sureline
from sureline import GaussianBasisClassifier, GaussianBasisRegression
from sureline.policy import POLICY


def test_straight_data_gives_a_straight_line():
    fits = [GaussianBasisRegression().fit(X, y + 3 * X[:, 0]) for X, y in (wave(200, 0, seed=k) for k in range(9))]
    assert np.median([freedom(fit)["x0"] for fit in fits]) < 1.05


def test_features_add_up_each_with_its_own_smoothness():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((600, 3)), columns=["wavy", "gentle", "named"])
    X = X.assign(few=rng.integers(3, size=600), site=rng.choice(["a", "b"], 600))
    truth = np.sin(14 * X["wavy"]) + 2 * X["gentle"] ** 2 + X["named"] + X["few"] + (X["site"] == "b")
    model = GaussianBasisRegression(linear=["named"]).fit(X, truth + rng.normal(0, 0.2, 600))
    assert freedom(model)["wavy"] > 2 * freedom(model)["gentle"] > 4
    assert column(model, "name").tolist() == ["intercept", "named", "few", "site[b]"]
    assert_allclose(column(model)[1:], 1, atol=0.1)
    assert np.std(model.predict(X) - truth) < 0.06


def test_bands_cover_a_known_curve():
    bands = [GaussianBasisRegression().fit(*wave(150, seed=k)).predict_interval(GRID[:, None]) for k in range(60)]
    truth = np.sin(7 * GRID)
    assert 0.92 < np.mean([(band[:, 0] < truth) & (truth < band[:, 1]) for band in bands]) < 0.99


def test_prediction_intervals_cover_new_rows():
    X, y = wave(4000, seed=1)
    lower, upper = GaussianBasisRegression().fit(*wave(1000)).predict_interval(X, kind="observation").T
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("n", [1500, 100_000])
def test_a_probability_curve_finds_the_truth(n):
    X, _ = wave(n)
    y = np.random.default_rng(1).logistic(size=n) < 2 * np.sin(7 * X[:, 0])
    probability = GaussianBasisClassifier().fit(X, y).predict_proba(GRID[:, None])[:, 1]
    assert np.std(probability - expit(2 * np.sin(7 * GRID))) < 2 / np.sqrt(n)


@pytest.mark.parametrize("n", [70, 3000])
def test_a_group_with_two_values_gets_its_line_in_any_order_of_rows(n):
    rows = table(n).assign(g=np.where(np.arange(n) < 10, "two", "many"))
    rows.loc[:9, "x"], between = [0.3, 0.4] * 5, {"x": [0.3, 0.35, 0.4, 0.9], "g": ["two"] * 4}
    fits = [sureline.fit("y ~ s(x, by=g)", rows.sample(frac=1, random_state=k)) for k in range(3)]
    bands = [each.predict_interval(between) for each in fits]
    assert_allclose(bands, [bands[0]] * 3, rtol=1e-3)
    widths = np.ptp(bands[0], axis=1)
    assert widths[1] == pytest.approx(widths[0] / np.sqrt(2), rel=0.01)


def test_overdispersed_counts_are_smoothed_as_such():
    rng = np.random.default_rng(0)
    x = rng.random(400)
    rows = {"x": x, "y": rng.poisson(200 * np.exp(x) * rng.gamma(4, 1 / 4, len(x)))}
    assert by_name(sureline.fit("y ~ s(x)", rows, model="poisson", errors="scaled"), "curves", "edf")["x"] < 5
    assert by_name(sureline.fit("y ~ s(x)", rows, model="poisson", errors="model"), "curves", "edf")["x"] > 20


@pytest.mark.parametrize("n", [1500, 20_000])
def test_curves_for_three_classes_find_the_truth_whichever_is_the_reference(n, tmp_path):
    rows, truth = three_classes(n)
    model, other = (sureline.fit("y ~ s(x) + z", rows, reference={"y": each}) for each in "ac")
    assert np.abs(model.predict_proba(rows) - truth).mean() < 1.4 / np.sqrt(n)
    assert_allclose(other.predict_proba(rows)[:, np.argsort(other.classes_)], model.predict_proba(rows), atol=1e-3)
    assert by_name(other, "tests", "statistic") == pytest.approx(by_name(model, "tests", "statistic"), rel=1e-2)
    model.save(tmp_path / "model.json")
    band = sureline.load(tmp_path / "model.json").predict_interval(rows)
    assert np.mean((band[..., 0] < truth) & (truth < band[..., 1])) > 0.85
    up, down = (model.predict_proba(rows.assign(x=rows["x"] + step)).mean(axis=0) for step in (1e-4, -1e-4))
    assert_allclose(model.effects(rows).filter(feature="x")["estimate"], (up - down) / 2e-4, atol=1e-4)


@pytest.mark.filterwarnings("ignore:All the rows with")  # the light penalty that follows is on the levels too
@pytest.mark.parametrize("n", [1500, 4000])
@pytest.mark.parametrize("family", ["linear", "logistic", "poisson", "negbin"])
def test_eliminating_levels_beside_a_curve_changes_nothing(family, n, monkeypatch, tmp_path):
    (start, options, _), rows = FAMILIES[family], panel(n, 300)
    sureline.fit(start + BY_GROUP + " + C(firm)", rows, **options).save(tmp_path / "model.json")
    eliminated = sureline.load(tmp_path / "model.json")
    monkeypatch.setattr(POLICY, "many_levels", 1000)
    dense = sureline.fit(start + BY_GROUP + " + C(firm)", rows, **options)
    assert eliminated.model_.design.eliminated
    assert_allclose(eliminated.predict_interval(rows), dense.predict_interval(rows), rtol=1e-6, atol=1e-8)
    assert_allclose(column(eliminated, "std_err"), column(dense, "std_err"), rtol=1e-6)
    for part, figure in ("curves", "edf"), ("tests", "statistic"):
        assert by_name(eliminated, part, figure) == pytest.approx(by_name(dense, part, figure), rel=1e-5)


@pytest.mark.parametrize("columns", [["firm"], ["firm", "t"]])
@pytest.mark.parametrize(("target", "model"), [("y", "linear"), ("visits", "poisson")])
def test_a_curve_beside_absorbed_levels_is_that_beside_listed_ones(target, model, columns):
    rows, formula = panel(2500, 100), f"{target} ~ {BY_GROUP}"
    absorbed = sureline.fit(f"{formula} | {' + '.join(columns)}", rows, model=model)
    listed = sureline.fit(formula + "".join(f" + C({each})" for each in columns), rows, model=model)
    assert_allclose(absorbed.predict_interval(rows), listed.predict_interval(rows), rtol=1e-3, atol=1e-3)
    assert by_name(absorbed, "terms", "std_err")["v"] == pytest.approx(
        by_name(listed, "terms", "std_err")["v"], rel=1e-3
    )


def test_absorbed_levels_with_no_events_leave_a_curve_alone():
    rows = panel(1000, 50).eval("visits = visits * (firm > 4)")
    whole, rest = (
        sureline.fit(f"visits ~ {BY_GROUP} | firm", each, model="poisson") for each in (rows, rows.query("firm > 4"))
    )
    assert_allclose(whole.predict(rows.query("firm > 4")), rest.predict(rows.query("firm > 4")), rtol=1e-3)
    assert not whole.predict(rows.query("firm <= 4")).any()


@pytest.mark.parametrize(
    ("formula", "options", "n"),
    [
        ("y ~ s(x, by=g)", {}, 400),
        ("y ~ s(x, by=g) + s(z)", {"errors": "robust"}, 2400),
        ("y ~ s(x, by=g) + s(z, by=h)", {"cluster": "firm"}, 400),
        ("y ~ s(x, by=g) | firm", {}, 400),
        ("y ~ s(x, by=g) + (1 | firm)", {}, 400),
        ("I(y > 0) ~ s(x, by=g)", {}, 400),
        ("kind ~ s(x, by=h)", {}, 400),
    ],
)
def test_many_groups_held_apart_give_what_one_dense_matrix_does(monkeypatch, formula, options, n):
    rng = np.random.default_rng(0)
    x, z, g, h = rng.random(n), rng.random(n), np.arange(n) % 3, rng.integers(2, size=n)
    y = np.sin(6 * x + g) + z**2 + rng.normal(0, 0.5, n)
    table = {"x": x, "z": z, "g": g, "h": h, "firm": rng.integers(20, size=n), "y": y}
    table["kind"] = np.array(list("abc"))[np.digitize(y + rng.normal(size=n), [0, 1])]
    found = []
    for least in 2, 100:
        monkeypatch.setattr(POLICY, "many_curves", least)
        model = sureline.fit(formula, table, **options)
        summary = model.summary().to_dict()
        tests = [[each["df"], each["statistic"]] for each in summary["tests"]]
        found.append((getattr(model, "predict_proba", model.predict)(table), np.array(tests, dtype=float)))
    assert_allclose(found[0][0], found[1][0], atol=1e-4)
    assert_allclose(found[0][1], found[1][1], rtol=1e-3)


def test_many_wiggles_get_more_bases():
    model = GaussianBasisRegression().fit(*wave(2000, frequency=150, noise=0.1))
    assert found(model)["curves"][0]["n_bases"] > 40
    assert np.std(model.predict(GRID[:, None]) - np.sin(150 * GRID)) < 0.04


@pytest.mark.parametrize("n", [1000, 60_000])
def test_the_number_of_bases_follows_the_data(n):
    rng = np.random.default_rng(0)
    x, z = rng.random((2, n))
    model = sureline.fit("y ~ s(x) + s(z)", {"x": x, "z": z, "y": np.sin(5 * x) + np.sin(170 * z) + rng.normal(size=n)})
    sizes = by_name(model, "curves", "n_bases")
    assert sizes["x"] == 40 < sizes["z"]


def test_a_surface_finds_a_round_boundary():
    rng = np.random.default_rng(0)
    (x, z), angles = rng.normal(size=(2, 500)), np.linspace(0, 2 * np.pi, 30)
    model = sureline.fit("y ~ s(x, z)", {"x": x, "z": 1000 * z, "y": rng.logistic(size=500) < 3 - 3 * (x**2 + z**2)})
    lower, upper = model.predict_interval({"x": np.cos(angles), "z": 1000 * np.sin(angles)}).T
    assert np.mean((lower < 0.5) & (upper > 0.5)) > 0.8
    assert (upper - lower < 0.45).all()
    assert list(by_name(model, "tests", "df")) == ["s(x, z)"]


def test_curves_that_lack_room_are_pointed_out(monkeypatch):
    rows = table(400).assign(y=lambda rows: np.sin(15 * rows["x"]) + rows["v"] / 20)
    assert "no room" not in notes(sureline.fit("y ~ s(x, by=g)", rows))
    monkeypatch.setattr("sureline.fitting.curves.terms.MOST_BASES", 20)
    monkeypatch.setattr("sureline.fitting.curves.search.MOST_BASES", 20)
    assert "no room for more bases in s(x, by=g)" in notes(sureline.fit("y ~ s(x, by=g)", rows))


def test_one_wavy_class_of_three_gets_more_bases():
    rows, truth = three_classes(5000, frequency=30)
    model = sureline.fit("y ~ s(x) + z", rows)
    assert by_name(model, "curves", "n_bases")["x"] > 40
    assert np.abs(model.predict_proba(rows) - truth).mean() < 0.06


@pytest.mark.parametrize("n", [5, 6, 8])
def test_a_curve_of_a_few_rows_leaves_some_to_estimate_the_noise(n):
    rng, x = np.random.default_rng(n), np.linspace(0, 1, n)
    for _ in range(10):
        rows = {"x": x, "y": np.sin(3 * x) + rng.normal(0, 0.05, n)}
        model = sureline.fit("y ~ s(x)", rows)
        assert n - 1 - by_name(model, "curves", "edf")["x"] >= 1.5
        assert np.ptp(model.predict_interval(rows), axis=1).max() < 2
