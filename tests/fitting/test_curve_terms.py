"""s(x), s(x, by=g) and s(x, z) in formulas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import column, found, notes
from scipy.special import expit, logit, softmax

import sureline
from sureline import SurelineError
from sureline.policy import POLICY

BY_GROUP = "s(x, by=g) + s(z) + v"
# The target with its offset, the options, and the score from the prediction.
FAMILIES = {
    "linear": ("y ~ ", {}, lambda model, rows: model.predict(rows)),
    "logistic": ("event ~ ", {}, lambda model, rows: logit(model.predict_proba(rows)[:, 1])),
    "k of n": ("k ~ ", {"trials": "t"}, lambda model, rows: logit(model.predict(rows))),
    "poisson": ("count ~ offset(log(t)) + ", {"model": "poisson"}, lambda m, rows: np.log(m.predict(rows) / rows["t"])),
    "negbin": ("spread ~ ", {"model": "negbin"}, lambda model, rows: np.log(model.predict(rows))),
    "gamma": ("amount ~ ", {"model": "gamma"}, lambda model, rows: np.log(model.predict(rows))),
    "ordinal": ("grade ~ ", {"model": "ordinal"}, lambda model, rows: -logit(model.predict_proba(rows)[:, 0])),
}


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    x, z, v, g, t = (
        rng.random(n),
        rng.normal(size=n),
        rng.normal(size=n),
        rng.choice(["a", "b"], n),
        rng.integers(1, 6, n),
    )
    score = np.where(g == "a", np.sin(7 * x), x) + np.tanh(2 * z) / 2 + 0.3 * v
    mean, latent = np.exp(score), score + rng.logistic(size=n)
    return pd.DataFrame(
        {"x": x, "z": z, "v": v, "g": g, "t": t, "score": score, "y": score + rng.normal(0, 0.5, n)}
        | {"event": latent > 0, "grade": np.digitize(latent, [0, 1, 2]), "k": rng.binomial(t, expit(score))}
        | {"count": rng.poisson(t * mean), "spread": rng.poisson(mean * rng.gamma(2, 0.5, n))}
        | {"amount": rng.gamma(4, mean / 4), "family": np.arange(n) // 20}
    )


def by_name(model, key, value):
    return {each["name"]: each[value] for each in found(model)[key]}


@pytest.mark.parametrize("family", FAMILIES)
def test_binned_and_exact_curves_agree_and_find_the_truth(family, monkeypatch):
    (start, options, scores), rows = FAMILIES[family], table(2500)
    binned = sureline.fit(start + BY_GROUP, rows, **options)
    monkeypatch.setattr(POLICY, "exact_curve_rows", len(rows))
    exact = sureline.fit(start + BY_GROUP, rows, **options)
    error = np.sqrt(np.mean((scores(exact, rows) - rows["score"]) ** 2))
    assert error < 0.2
    assert np.std(scores(binned, rows) - scores(exact, rows)) < error / 10
    assert_allclose(column(binned, "std_err"), column(exact, "std_err"), rtol=0.01)
    assert by_name(binned, "terms", "coef")["v"] == pytest.approx(0.3, abs=3 * by_name(binned, "terms", "std_err")["v"])
    edf = by_name(binned, "curves", "edf")
    assert edf["x:g[a]"] > 4 > edf["x:g[b]"]
    assert by_name(binned, "tests", "p_value")["s(x):g[a]"] < 1e-10


@pytest.mark.parametrize("options", [{}, {"errors": "robust"}, {"cluster": "family"}, {"weights": "1 / t"}])
def test_binning_changes_no_band(options, monkeypatch):
    rows = table(2100)
    binned = sureline.fit("y ~ " + BY_GROUP, rows, **options).predict_interval(rows)
    monkeypatch.setattr(POLICY, "exact_curve_rows", len(rows))
    exact = sureline.fit("y ~ " + BY_GROUP, rows, **options).predict_interval(rows)
    assert (np.abs(binned - exact) < np.diff(exact) / 100).all()


def test_a_binned_surface_is_the_exact_one(monkeypatch):
    rows = table(1500)
    exact = sureline.fit("y ~ s(x, z) + s(v)", rows).predict_interval(rows)
    monkeypatch.setattr(POLICY, "exact_curve_rows", 0)
    binned = sureline.fit("y ~ s(x, z) + s(v)", rows).predict_interval(rows)
    assert (np.abs(binned - exact) < np.diff(exact) / 20).all()


def test_the_fit_does_not_depend_on_how_the_rows_are_ordered_or_split(monkeypatch):
    rows = table(9000)
    whole = sureline.fit("event ~ " + BY_GROUP, rows)
    monkeypatch.setattr("sureline.table.batch.CELLS_PER_BATCH", 1)
    monkeypatch.setattr("sureline.fitting.curves.search.KEPT_CELLS", 0)
    split = sureline.fit("event ~ " + BY_GROUP, rows.sort_values("x"))
    assert_allclose(split.predict_interval(rows), whole.predict_interval(rows), atol=1e-5)


@pytest.mark.parametrize("noise", [1e-3, 1e-5])
def test_a_precise_curve_stays_precise(noise):
    rng = np.random.default_rng(0)
    x = rng.random(10_000)
    model = sureline.fit("y ~ s(x)", {"x": x, "y": np.sin(3 * x) + rng.normal(0, noise, len(x))})
    assert found(model)["residual_sd"] == pytest.approx(noise, rel=0.05)


@pytest.mark.parametrize("far", [1e4, 1e12])
def test_far_off_rows_do_not_upset_the_bins(far):
    rng = np.random.default_rng(0)
    x = rng.random(12_000)
    y = np.sin(9 * x) + rng.normal(0, 0.1, len(x))
    model = sureline.fit("y ~ s(x)", {"x": np.r_[far, 300, -50, x[3:]], "y": y})
    assert np.std(model.predict({"x": x}) - np.sin(9 * x)) < 0.01


@pytest.mark.parametrize("n", [1000, 60_000])
def test_the_number_of_bases_follows_the_data(n):
    rng = np.random.default_rng(0)
    x, z = rng.random((2, n))
    model = sureline.fit("y ~ s(x) + s(z)", {"x": x, "z": z, "y": np.sin(5 * x) + np.sin(170 * z) + rng.normal(size=n)})
    sizes = by_name(model, "curves", "n_bases")
    assert sizes["x"] == 40 < sizes["z"]


@pytest.mark.parametrize("n", [70, 3000])
def test_a_group_with_two_values_gets_its_line_in_any_order_of_rows(n):
    rows = table(n).assign(g=np.where(np.arange(n) < 10, "two", "many"))
    rows.loc[:9, "x"], between = [0.3, 0.4] * 5, {"x": [0.3, 0.35, 0.4, 0.9], "g": ["two"] * 4}
    fits = [sureline.fit("y ~ s(x, by=g)", rows.sample(frac=1, random_state=k)) for k in range(3)]
    bands = [each.predict_interval(between) for each in fits]
    assert_allclose(bands, [bands[0]] * 3, rtol=1e-3)
    widths = np.ptp(bands[0], axis=1)
    assert widths[1] == pytest.approx(widths[0] / np.sqrt(2), rel=0.01)


def test_groups_are_compared_at_equal_x():
    rows = table(400).assign(h=lambda rows: (rows["g"] == "b") + 1).eval("x = x + h / 3")
    model = sureline.fit("y ~ s(x, by=h)", rows)
    means = {h: model.predict(rows.assign(h=h)).mean() for h in (1, 2)}
    assert by_name(model, "terms", "coef") == pytest.approx({"intercept": means[1], "h[2]": means[2] - means[1]})
    assert found(model)["equation"].endswith(" + f(x, by=h)")
    for same in "y ~ h + s(x, by=h)", "y ~ s(x, by=C(h))", "y ~ 0 + s(x, by=h)":
        assert_allclose(sureline.fit(same, rows).predict(rows), model.predict(rows), atol=1e-3)


def test_a_curve_takes_in_its_own_straight_term():
    rows = table(300)
    model = sureline.fit("y ~ x + s(x)", rows)
    assert_allclose(model.predict(rows), sureline.fit("y ~ s(x)", rows).predict(rows))
    assert not found(model)["notes"]


def test_a_surface_finds_a_round_boundary():
    rng = np.random.default_rng(0)
    (x, z), angles = rng.normal(size=(2, 500)), np.linspace(0, 2 * np.pi, 30)
    model = sureline.fit("y ~ s(x, z)", {"x": x, "z": 1000 * z, "y": rng.logistic(size=500) < 3 - 3 * (x**2 + z**2)})
    lower, upper = model.predict_interval({"x": np.cos(angles), "z": 1000 * np.sin(angles)}).T
    assert np.mean((lower < 0.5) & (upper > 0.5)) > 0.8
    assert (upper - lower < 0.45).all()
    assert list(by_name(model, "tests", "df")) == ["s(x, z)"]


def test_classes_that_only_a_curved_boundary_separates_have_a_useful_band():
    x, z = np.random.default_rng(0).normal(size=(2, 200))
    model = sureline.fit("y ~ s(x, z)", {"x": x, "z": z, "y": x**2 + z**2 < 1.3})
    lower, upper = model.predict_interval({"x": [0, 1.14, 1.8], "z": [0, 0, 0]}).T
    assert lower[0] > 0.5 > upper[2]
    assert lower[1] < 0.5 < upper[1]
    assert "separates the classes" in notes(model)


def test_a_surface_keeps_no_row_as_a_centre():
    rows = table(30)
    (surface,) = sureline.fit("y ~ s(x, z)", rows).model_.design.curved
    points = rows[["x", "z"]].to_numpy()
    distances = np.linalg.norm((points[:, None] - surface.basis.places.T) / points.std(axis=0), axis=2)
    assert np.median(distances.min(axis=1)) > 0.25


@pytest.mark.parametrize("terms", ["s(x, by=g)", "s(x, z) + s(v^2)"])
def test_a_saved_model_is_the_same(terms, tmp_path):
    rows = table(200)
    model = sureline.fit(f"y ~ {terms}", rows)
    model.save(tmp_path / "model.json")
    loaded = sureline.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict_interval(rows), model.predict_interval(rows))
    assert found(loaded) == found(model)


def test_overdispersed_counts_are_smoothed_as_such():
    rng = np.random.default_rng(0)
    x = rng.random(400)
    rows = {"x": x, "y": rng.poisson(200 * np.exp(x) * rng.gamma(4, 1 / 4, len(x)))}
    assert by_name(sureline.fit("y ~ s(x)", rows, model="poisson", errors="scaled"), "curves", "edf")["x"] < 5
    assert by_name(sureline.fit("y ~ s(x)", rows, model="poisson", errors="model"), "curves", "edf")["x"] > 20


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


AWKWARD = {
    "a stray value": lambda x: np.r_[99999, x[1:]],
    "skewed": lambda x: np.exp(5 * x),
    "a long tail": lambda x: np.exp(12 * x),
    "a long lower tail": lambda x: -np.exp(12 * x),
    "two tails": lambda x: np.sinh(20 * x - 10),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_a_surface_sees_the_rows_that_a_tail_crowds_together(kind, monkeypatch, tmp_path):
    rows = table(400).assign(y=lambda rows: np.sin(6 * rows["x"]) + 0.3 * rows["v"])
    truth, rows["x"] = np.sin(6 * rows["x"]), AWKWARD[kind](rows["x"].to_numpy())
    sureline.fit("y ~ s(x, z)", rows).save(tmp_path / "model.json")
    exact = sureline.load(tmp_path / "model.json").predict(rows)
    assert np.std(exact - truth) < 0.15
    monkeypatch.setattr(POLICY, "exact_curve_rows", 0)
    assert np.std(sureline.fit("y ~ s(x, z)", rows).predict(rows) - exact) < 0.01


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


def test_whole_weights_that_make_a_curve_rough_are_pointed_out():
    rows = table(100).assign(t=30, Freq=30)
    assert "weight_kind='precision'" in notes(sureline.fit("y ~ s(x)", rows, weights="Freq"))
    assert by_name(sureline.fit("y ~ s(x)", rows, weights="t", weight_kind="precision"), "curves", "edf")["x"] < 8


def test_a_curve_does_not_draw_the_noise_of_clusters():
    rng, family, p_values, edf = np.random.default_rng(0), np.arange(400) // 8, [], []
    for _ in range(20):
        rows = {"x": rng.random(50)[family], "family": family, "y": rng.normal(size=50)[family] + rng.normal(size=400)}
        summary = found(sureline.fit("y ~ s(x)", rows, cluster="family"))
        p_values.append(summary["tests"][0]["p_value"])
        edf.append(summary["curves"][0]["edf"])
    assert np.median(edf) < 2
    assert np.sum(np.array(p_values) < 0.05) <= 3


def test_curves_that_lack_room_are_pointed_out(monkeypatch):
    rows = table(400).assign(y=lambda rows: np.sin(15 * rows["x"]) + rows["v"] / 20)
    assert "no room" not in notes(sureline.fit("y ~ s(x, by=g)", rows))
    monkeypatch.setattr("sureline.fitting.curves.terms.MOST_BASES", 20)
    monkeypatch.setattr("sureline.fitting.curves.search.MOST_BASES", 20)
    assert "no room for more bases in s(x, by=g)" in notes(sureline.fit("y ~ s(x, by=g)", rows))


def three_classes(n, frequency=2):
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-3, 3, (2, n))
    scores = np.c_[0 * x, x**2 / 2 - 1, 2 * np.sin(frequency * x) + z / 3]
    labels = np.array(list("abc"))[np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)]
    return pd.DataFrame({"x": x, "z": z, "y": labels}), softmax(scores, axis=1)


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


def test_one_wavy_class_of_three_gets_more_bases():
    rows, truth = three_classes(5000, frequency=30)
    model = sureline.fit("y ~ s(x) + z", rows)
    assert by_name(model, "curves", "n_bases")["x"] > 40
    assert np.abs(model.predict_proba(rows) - truth).mean() < 0.06


def test_three_classes_that_only_curves_separate_get_a_light_penalty():
    x = np.random.default_rng(0).random(300)
    labels = np.array(list("abcab"))[(5 * x).astype(int)]
    model = sureline.GaussianBasisClassifier().fit(x[:, None], labels)
    assert "separates the classes" in notes(model)
    assert model.score(x[:, None], labels) > 0.97
    assert by_name(model, "tests", "p_value")["s(x0)"] < 1e-30


def panel(n, n_levels):
    rng, rows = np.random.default_rng(0), table(n)
    firm = rng.permutation(n) % n_levels
    level = rng.normal(size=n_levels)[firm]
    score = rows["score"] + level / 2
    return rows.assign(firm=firm, level=level, y=rows["y"] + level, visits=rng.poisson(np.exp(score + 2)))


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


def test_a_curve_that_the_absorbed_levels_account_for_has_no_test():
    with pytest.warns(sureline.SurelineWarning, match="follows from firm"):
        model = sureline.fit("y ~ s(x) + s(level) | firm", panel(1000, 50))
    assert by_name(model, "tests", "p_value")["s(level)"] is None
    assert by_name(model, "curves", "edf")["level"] < 0.01
