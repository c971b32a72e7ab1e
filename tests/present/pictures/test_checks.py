"""The report's cross-validation, calibration and influence."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from markupsafe import Markup
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import sureline
from sureline.assess import validation
from sureline.assess.influence import most_influential
from sureline.assess.scores import Observations, score_sums
from sureline.assess.validation import cross_validate
from sureline.model import Prediction
from sureline.present.pictures.checks import Checked, _residuals, check_drawings
from sureline.present.report import influential_table
from sureline.sources.memory import memory_table

GROUPED = pd.DataFrame({"dose": [1, 2, 3, 4, 5], "dead": [3, 11, 24, 41, 47], "n": 50})
COUNTED = pd.concat([GROUPED.assign(dead=1, n=GROUPED["dead"]), GROUPED.assign(dead=0, n=50 - GROUPED["dead"])])


def seen_by(formula, table, **how):
    model = sureline.fit(formula, table, **how).model_
    return Observations.of(model, memory_table(table, model.roles["target"].name, None))


def written(table):
    return table.iloc[np.repeat(np.arange(len(table)), table["n"])].sample(frac=1, random_state=0)


def checks(seen):
    found, model = cross_validate(seen), seen.model
    scores = score_sums(model, found.tried, found.scores).to_dict()
    calibration = Checked(model, found.tried, found.scores).calibration(0, model.observed(found.tried))
    return scores.get("log_loss") or scores["rmse"], -most_influential(seen, 1).keys[0], calibration


@pytest.mark.parametrize("most_rows", [10_000, 120])
def test_weights_k_of_n_and_the_written_out_rows_agree(monkeypatch, most_rows):
    monkeypatch.setattr(validation.POLICY, "validation_rows", most_rows)
    expected = checks(seen_by("dead ~ dose", written(COUNTED)))
    for table, how in [
        (COUNTED, {"weights": "n", "weight_kind": "count"}),
        (GROUPED, {"trials": "n"}),
        (GROUPED.assign(dead=GROUPED["dead"] / 50), {"weights": "n"}),
    ]:
        for found, right in zip(checks(seen_by("dead ~ dose", table, **how)), expected, strict=True):
            assert_allclose(found, right, rtol=1e-6)
    assert_allclose(expected[2][1], GROUPED["dead"] / 50, atol=1e-12 if most_rows > 250 else 0.05)


@pytest.mark.parametrize("model", ["linear", "poisson", "gamma", "ordinal", "logistic"])
def test_counted_rows_check_as_written_out_in_every_family(model):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=30), "y": rng.integers(1, 4, 30), "n": rng.integers(1, 5, 30)})
    counted, plain = (
        seen_by("y ~ x", table, model=model, weights="n", weight_kind="count"),
        seen_by("y ~ x", written(table), model=model),
    )
    assert_allclose(checks(counted)[:2], checks(plain)[:2], rtol=1e-5)


@pytest.mark.parametrize("how", [{"errors": "robust"}, {"cluster": "island"}])
@pytest.mark.parametrize("formula", ["body_mass_g ~ bill_depth_mm + sex", "species ~ body_mass_g"])
def test_influence_does_not_depend_on_the_kind_of_errors(penguins, formula, how):
    both = seen_by(formula, penguins), seen_by(formula, penguins, **how)
    assert_allclose(*(most_influential(each, 5).keys for each in both), rtol=1e-5)


def test_with_many_classes_the_distance_is_that_of_one_newton_step_without_the_row(penguins):
    seen = seen_by("species ~ bill_depth_mm", penguins)
    picked, y = most_influential(seen, 1), pd.Categorical(penguins["species"]).codes
    X, rest = sm.add_constant(penguins["bill_depth_mm"].to_numpy()), penguins.index != picked.block.batch.positions[0]
    whole, without = sm.MNLogit(y, X), sm.MNLogit(y[rest], X[rest])
    coef = whole.fit(disp=0).params.ravel("F")
    step = np.linalg.solve(without.hessian(coef), without.score(coef))
    assert picked.keys[0] == pytest.approx(step @ whole.hessian(coef) @ step / 4, rel=1e-5)


def test_a_cluster_is_predicted_from_the_other_clusters_alone(penguins):
    found = cross_validate(seen := seen_by("body_mass_g ~ flipper_length_mm", penguins, cluster="island"))
    assert found.folds == 3
    for _, rows in penguins.groupby("island"):
        line = np.polyfit(*penguins.drop(rows.index)[["flipper_length_mm", "body_mass_g"]].to_numpy().T, 1)
        assert_allclose(seen.model.response(found.scores)[rows.index], np.polyval(line, rows["flipper_length_mm"]))


def test_each_cause_of_a_missing_prediction_is_told_apart(cli, tmp_path):
    table = pd.DataFrame({"x": np.arange(60) % 7, "site": [*"ab" * 29, "a", "c"], "y": ["z", *"pqq" * 19, "p", "q"]})
    table.to_csv("t.csv", index=False)
    assert cli("fit", "t.csv", "-y", "y", "--report", "r.html").status == 0
    page = Markup((tmp_path / "r.html").read_text("utf-8")).striptags()
    assert "1 of the 10 folds could not be predicted" in page
    assert "no row of the class 'z'" in page
    assert "1 row had a level that no other fold has" in page


@pytest.mark.parametrize("how", [{"alpha": "auto", "l1_ratio": 1, "cluster": "island"}, {"alpha": 3, "l1_ratio": 1}])
def test_a_lasso_is_validated(penguins, how):
    found = cross_validate(seen_by("body_mass_g ~ flipper_length_mm + sex", penguins, **how))
    assert (found.failures, len(found.predicted)) == ({}, len(penguins))


def test_a_sample_of_the_rows_gets_its_share_of_a_given_penalty(monkeypatch):
    monkeypatch.setattr(validation.POLICY, "validation_rows", 200)
    x = np.linspace(-1, 1, 4000)
    found = cross_validate(seen := seen_by("y ~ x", pd.DataFrame({"x": x, "y": x}), alpha=len(x)))
    assert seen.model.user_coef[1] == pytest.approx(0.5, abs=0.001)
    slope = np.polyfit(found.tried.batch.numbers[0], seen.model.response(found.scores), 1)[0]
    assert slope == pytest.approx(0.9 / 1.9, abs=0.01)  # nine folds of ten, against the penalty of ten


@pytest.mark.parametrize(
    ("formula", "how"),
    [
        ("y ~ x", {}),
        ("y ~ x", {"alpha": 30}),
        ("y ~ x", {"weights": "w"}),
        ("y ~ x", {"trials": "n", "errors": "robust"}),
        ("kind ~ x", {}),
        ("y ~ x + offset(log(n))", {"model": "poisson", "errors": "robust"}),
    ],
)
def test_a_rare_class_of_a_large_table_is_validated(monkeypatch, formula, how):
    monkeypatch.setattr(validation.POLICY, "validation_rows", 2100)
    rng = np.random.default_rng(0)
    x, chance, w = rng.normal(size=60_000), *rng.random((2, 60_000))
    y = (chance < np.exp(x - 7.5)).astype(int)
    table = pd.DataFrame({"x": x, "y": y, "w": w + 0.5, "n": 2, "kind": np.where(y, "c", np.where(w < 0.5, "a", "b"))})
    found = cross_validate(seen := seen_by(formula, table, **how))
    scores, fitted = score_sums(seen.model, found.tried, found.scores).to_dict(), seen.scores()
    assert (found.failures, np.sum(found.tried.y == found.tried.y.max())) == ({}, y.sum())
    loss = "log_loss" if "log_loss" in scores else "mean_deviance"
    assert scores[loss] == pytest.approx(fitted[loss], rel=0.015)


@pytest.mark.filterwarnings("ignore::sureline.errors.SurelineWarning")
def test_residuals_are_drawn_where_a_level_has_no_events():
    site = np.arange(90) % 9
    seen = seen_by(
        "y ~ x | site",
        pd.DataFrame({"x": np.cos(range(90)), "site": site, "y": site * (np.arange(90) % 2)}),
        model="poisson",
    )
    checked = Checked(seen.model, seen.sample, Prediction(seen.model, seen.sample).scores)
    dict(check_drawings(checked))["Residuals"].draw(ax := Figure().subplots())
    assert np.isfinite(ax.lines[-1].get_xydata()).all()


def test_folds_without_the_only_event_are_not_called_perfect():
    assert not cross_validate(seen_by("y ~ x", pd.DataFrame({"x": np.arange(40), "y": np.arange(40) == 20}))).is_usable


def test_influential_rows_show_the_digits_that_differ_and_whole_yen():
    x = np.arange(9.0)
    table = pd.DataFrame({"yen": 3e12 + 1e11 * x, "mass": 1000 + 1e-5 * (x + 9 * (x == 8))})
    assert influential_table(seen_by("mass ~ yen", table))[1][2:] == ["1000.00017", "1000.000114", "3,800,000,000,000"]
    assert influential_table(seen_by("yen ~ x", table.assign(x=x))) is None  # an exact fit


def test_absorbed_levels_check_as_their_dummies_do(penguins):
    both = (seen_by(f"body_mass_g ~ bill_depth_mm {join} species", penguins, errors="robust") for join in "+|")
    assert_allclose(*(checks(each)[:2] for each in both), rtol=1e-6)


def test_of_many_absorbed_levels_whole_ones_are_sampled(monkeypatch):
    monkeypatch.setattr(validation.POLICY, "validation_rows", 300)
    x, y = np.random.default_rng(0).normal(size=(2, 3000))
    found = cross_validate(seen_by("y ~ x | firm", pd.DataFrame({"x": x, "y": y, "firm": np.arange(3000) // 10})))
    assert (len(found.predicted), found.share) == (300, 0.1)


@pytest.mark.parametrize("model", ["poisson", "negbin", "gamma"])
def test_the_residuals_drawn_are_pearsons(model):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": (x := rng.normal(size=200)), "y": 1 + rng.negative_binomial(2, 2 / (2 + np.exp(2 + x)))})
    seen = seen_by("y ~ x", table, model=model, errors="model")
    families = {"poisson": sm.families.Poisson(), "gamma": sm.families.Gamma(sm.families.links.Log())}
    family = families.get(model) or sm.families.NegativeBinomial(alpha=seen.model.outcome.shape)
    drawn = _residuals(Checked(seen.model, seen.sample, Prediction(seen.model, seen.sample).scores))[1]
    assert_allclose(drawn, sm.GLM(table["y"], sm.add_constant(x), family).fit(tol=1e-12).resid_pearson, atol=1e-5)
