"""Several absorbed columns, against the same model with every level written out."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import sureline
from sureline.fitting import problem
from sureline.policy import POLICY
from sureline.table import batch

approx = pytest.approx
pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")


def panel(n_firms=40, n_years=12, n=600):
    rng = np.random.default_rng(0)
    firm, year = np.arange(n) % n_firms, rng.integers(n_years, size=n)
    level = rng.normal(size=n_firms)[firm] / 2 + np.sin(year)
    table = pd.DataFrame({"firm": firm, "year": year, "shift": rng.integers(3, size=n), "z": rng.uniform(1, 3, n)})
    table["x"], table["w"] = 50 + level + rng.normal(size=n), rng.uniform(0.5, 2, n)
    score = 0.3 * (table.x - 50) - 0.2 * table.z + level
    table["y"], table["count"] = score + rng.normal(size=n), rng.poisson(np.exp(2 + score))
    # Three sets of firms that share no season; and columns that are nested in others, or follow from two.
    table["season"], table["industry"] = year % 4 + 10 * (firm % 3), firm % 5
    return table.assign(decade=year // 4, age=year - firm % 7)


def figures(model, names=("x", "z")):
    terms = {each["name"]: each for each in model.summary().to_dict()["terms"]}
    return np.array([[terms[name]["coef"], terms[name]["std_err"]] for name in names])


def written_out(formula, table, **options):
    left, absorbed = formula.split(" | ")
    return sureline.fit(" + ".join([left, *(f"C({name})" for name in absorbed.split(" + "))]), table, **options)


@pytest.fixture(params=["one block", "thin blocks", "compiled"])
def route(request, monkeypatch):
    if request.param == "thin blocks":
        monkeypatch.setattr(batch, "batch_rows", lambda width: 35)
    if request.param == "compiled":
        monkeypatch.setattr(problem, "COMPILE_FROM_CELLS", 0)


@pytest.mark.parametrize(
    "absorbed",
    [
        "firm + year",
        "year + shift + firm",
        "firm + season",
        "firm + industry",
        "firm + decade + year",
        "firm + year + age",
    ],
)
@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("y", {}),
        ("y", {"weights": "w", "errors": "robust"}),
        ("count", {"model": "poisson", "inference": "wald", "errors": "model"}),
    ],
)
def test_absorbing_equals_a_term_for_each_level(absorbed, target, options, route):
    table, formula = panel(), f"{target} ~ x + z | {absorbed}"
    model, whole = sureline.fit(formula, table, **options), written_out(formula, table, **options)
    summary = model.summary().to_dict()
    assert [each["name"] for each in summary["terms"]] == ["x", "z"]
    assert summary["dropped_terms"] == []
    assert summary["aic"] == approx(whole.summary().to_dict()["aic"])
    assert figures(model) == approx(figures(whole), rel=1e-7)
    assert model.predict(table) == approx(whole.predict(table))
    if options.get("errors") != "robust":
        assert model.predict_interval(table) == approx(whole.predict_interval(table))


@pytest.mark.parametrize("errors", ["model", "robust"])
def test_many_levels_in_both_columns(errors, route):
    table, formula = panel(120, 90, 1500), "y ~ x + z | firm + year"
    model, whole = sureline.fit(formula, table, errors=errors), written_out(formula, table, errors=errors)
    assert figures(model) == approx(figures(whole), rel=1e-7)
    if errors == "model":
        assert model.predict_interval(table) == approx(whole.predict_interval(table))


def test_the_summary_the_levels_and_the_file(tmp_path):
    table = panel()
    model = sureline.fit("y ~ x | year + firm", table)
    summary = model.summary().to_dict()
    assert summary["absorbed"] == {"column": "year", "n_levels": 12}
    assert summary["also_absorbed"] == [{"column": "firm", "n_levels": 40}]
    assert summary["equation"].endswith("level[year] + level[firm]")
    assert "40 levels of firm" in str(model.summary())
    assert model.levels_ == model.absorbed_["year"]
    levels = sum(table[name].astype(str).map(each) for name, each in model.absorbed_.items())
    assert model.predict(table) == approx((levels + model.coef_[0] * table.x).to_numpy())
    assert model.effects(table)["estimate"][0] == approx(model.coef_[0])
    model.save(tmp_path / "model.json")
    assert sureline.load(tmp_path / "model.json").predict_interval(table) == approx(model.predict_interval(table))


def test_levels_that_no_rows_link_are_not_predicted(tmp_path):
    sureline.fit("y ~ x | firm + season", panel()).save(tmp_path / "model.json")
    model = sureline.load(tmp_path / "model.json")
    assert "2 more of them are redundant" in " ".join(str(model.summary()).split())
    assert np.isfinite(model.predict({"x": [50], "firm": [1], "season": [12]})).all()
    with pytest.raises(sureline.SurelineError, match=r"link firm\[1\] and season\[22\]"):
        model.predict({"x": [50], "firm": [1], "season": [22]})


def test_a_term_that_the_levels_explain_is_dropped_by_name():
    table = panel().assign(rate=lambda t: np.cos(t.year))
    with pytest.warns(sureline.SurelineWarning, match=r"rate \(follows from .*year"):
        model = sureline.fit("y ~ rate + x + z | firm + year", table)
    assert figures(model) == approx(figures(sureline.fit("y ~ x + z | firm + year", table)))


@pytest.mark.parametrize(("reference", "dropped"), [({}, "treated:year[0]"), ({"year": 5}, "treated:year[5]")])
def test_an_event_study_drops_the_reference_year(reference, dropped):
    table = panel().assign(treated=lambda t: 1.0 * (t.firm > 20))
    model = sureline.fit("y ~ treated:C(year) | firm + year", table, reference=reference)
    assert model.summary().to_dict()["dropped_terms"] == [dropped]


@pytest.mark.parametrize("absorbed", ["season + firm", "firm + industry", "firm + decade + year"])
def test_a_picture_holds_levels_that_go_together(absorbed):
    table = panel()
    lines = sureline.fit(f"y ~ x | {absorbed}", table).plot(table).axes[0].lines
    assert any(len(line.get_ydata()) > 1 and np.isfinite(line.get_ydata()).all() for line in lines)


def test_rows_that_the_levels_send_to_zero_are_left_out():
    table = panel()
    table.loc[(table.firm == 3) | (table.season == 2), "count"] = 0
    bridge = table[:2].assign(firm=1, season=20, count=0)
    model = sureline.fit("count ~ x + z | firm + season", pd.concat([table, bridge]), model="poisson")
    rest = table[(table.firm != 3) & (table.season != 2)]
    assert model.summary().to_dict()["n_rows"] == len(rest)
    assert figures(model) == approx(figures(sureline.fit("count ~ x + z | firm + season", rest, model="poisson")))
    assert (model.predict(table)[(table.firm == 3) | (table.season == 2)] == 0).all()


@pytest.mark.parametrize("cluster", ["firm", "year", "shift"])
def test_singletons_of_any_column_change_no_clustered_error(cluster):
    table, formula = panel(), "y ~ x + z | firm + year"
    # Year 90 has one row; without it so has firm 80; and without that, year 91.
    chain = table[:4].assign(firm=[80, 80, 5, 81], year=[90, 91, 91, 3])
    model = sureline.fit(formula, pd.concat([table, chain]), cluster=cluster)
    assert figures(model) == approx(figures(sureline.fit(formula, table, cluster=cluster)))
    assert "year has 2 levels of a single row" in " ".join(str(model.summary()).split())


@pytest.mark.parametrize(("cluster", "n_counted"), [("firm", 2 + 12), ("year", 2 + 40), ("shift", 2 + 40 + 11)])
def test_levels_within_clusters_cost_no_degrees_of_freedom(cluster, n_counted):
    table = panel()
    levels = pd.get_dummies(table[["firm", "year"]].astype(str)).to_numpy(float)
    within = table[["x", "z", "y"]] - levels @ np.linalg.lstsq(levels, table[["x", "z", "y"]])[0]
    influence = np.linalg.pinv(within[["x", "z"]])
    sums = pd.DataFrame((influence * (within.y - within[["x", "z"]] @ (influence @ within.y)).to_numpy()).T)
    sums = sums.groupby(table[cluster]).sum()
    variances = (sums**2).sum() * len(sums) / (len(sums) - 1) * (len(table) - 1) / (len(table) - n_counted)
    model = sureline.fit("y ~ x + z | firm + year", table, cluster=cluster)
    assert figures(model)[:, 1] == approx(np.sqrt(variances).to_numpy())


def test_an_update_can_join_sets_and_bring_levels():
    first = panel()
    later = first[:50].assign(season=np.arange(50) % 25, y=lambda t: t.y + np.sin(t.x))
    both, formula = pd.concat([first, later]), "y ~ x + z | firm + season"
    updated, whole = sureline.fit(formula, first).update(later), sureline.fit(formula, both)
    assert figures(updated) == approx(figures(whole))
    assert updated.predict(both) == approx(whole.predict(both))


def test_a_file_and_a_dask_frame_give_the_same(tmp_path):
    table, formula = panel(), "y ~ x + z | firm + year"
    table.to_csv(tmp_path / "panel.csv", index=False)
    for source in sureline.read_table(tmp_path / "panel.csv"), dd.from_pandas(table, npartitions=3):
        assert figures(sureline.fit(formula, source)) == approx(figures(sureline.fit(formula, table)))


def test_too_many_other_levels_are_refused(monkeypatch):
    monkeypatch.setattr(POLICY, "most_other_levels", 14)
    with pytest.raises(sureline.SurelineError, match="Besides those of 'firm', there are 15 levels"):
        sureline.fit("y ~ x | firm + year + shift", panel())


@pytest.mark.parametrize("columns", [["firm"], ["firm", "year"]])
def test_a_ridge_shrinks_the_terms_and_leaves_the_levels_alone(columns, route):
    table, alpha = panel(), 200.0
    terms, levels = table[["x", "z"]].to_numpy(), pd.get_dummies(table[columns].astype(str)).to_numpy(float)
    held = np.c_[np.diag(np.sqrt(alpha) * terms.std(axis=0)), np.zeros((2, levels.shape[1]))]
    coef = np.linalg.lstsq(np.r_[np.c_[terms, levels], held], np.r_[table.y, 0, 0])[0]
    model = sureline.fit("y ~ x + z | " + " + ".join(columns), table, alpha=alpha)
    assert model.coef_ == approx(coef[:2])
    assert model.predict(table) == approx(np.c_[terms, levels] @ coef)


def test_a_ridge_on_counts_leaves_each_levels_total_as_observed():
    table = panel()
    fitted = sureline.fit("count ~ x + z | firm + year", table, model="poisson", alpha=1e4).predict(table)
    for name in "firm", "year":
        assert np.bincount(table[name], fitted) == approx(np.bincount(table[name], table["count"]))


@pytest.mark.parametrize("options", [{}, {"cluster": "a"}, {"model": "poisson"}])
def test_a_wide_rest_that_is_never_inverted_gives_the_same_fit(monkeypatch, options):
    rng = np.random.default_rng(0)
    a, b, x = rng.integers(400, size=6000), rng.integers(80, size=6000), rng.normal(size=6000)
    table = {"a": a, "b": b, "x": x, "twin": np.sin(b), "y": rng.poisson(np.exp(1 + x / 3 + np.sin(b)))}
    found = []
    for wide in 1000, 10:
        monkeypatch.setattr("sureline.linalg.factor.WIDE", wide)
        with pytest.warns(sureline.SurelineWarning, match="twin"):
            model = sureline.fit("y ~ x + twin | a + b", table, **options)
        (term,) = model.summary().to_dict()["terms"]
        found.append([term["coef"], term["std_err"], *model.predict_interval(table)[:5].ravel()])
    np.testing.assert_allclose(*found, rtol=1e-9)


@pytest.mark.parametrize("cluster", ["firm", "year", ["firm", "year"]])
@pytest.mark.parametrize("size", [(40, 12, 600), (400, 12, 6000)])
def test_predictions_have_intervals_whichever_absorbed_column_is_the_clusters(cluster, size, tmp_path):
    table = panel(*size)
    sureline.fit("y ~ x + z | firm + year", table, cluster=cluster).save(tmp_path / "m.json")
    widths = np.diff(sureline.load(tmp_path / "m.json").predict_interval(table[:50]))
    ratios = widths / np.diff(sureline.fit("y ~ x + z | firm + year", table).predict_interval(table[:50]))
    assert 0.9 < ratios.min() <= ratios.max() < 1.5


def test_a_ridge_drops_what_the_levels_take_in():
    table = panel().assign(trend=lambda t: t.year + t.firm % 7)
    model = sureline.fit("y ~ x + industry + trend + z | firm + year", table, alpha=30)
    assert model.summary().to_dict()["dropped_terms"] == ["industry", "trend"]
    assert model.effects(table)["estimate"].is_null().to_list() == [False, True, True, False]
    assert model.predict(table) == approx(sureline.fit("y ~ x + z | firm + year", table, alpha=30).predict(table))


@pytest.mark.parametrize("bend", ["trend + I(trend^2)", "s(trend)"])
def test_a_curve_whose_slope_the_levels_take_in_is_given_no_shape(bend):
    table = panel().assign(trend=lambda t: t.year + t.firm % 7, y=lambda t: t.y + t.trend**2 / 20)
    findings = sureline.fit(f"y ~ {bend} | firm + year", table).summary().to_dict()["findings"]
    assert findings[0] == "The mean y varies with trend."


def test_a_curve_that_the_levels_take_in_whole_is_not_a_finding():
    findings = sureline.fit("y ~ s(industry) | firm", panel()).summary().to_dict()["findings"]
    assert findings[0] == "These data cannot tell a link with industry from those of the other terms."


def test_a_comparison_says_how_to_test_an_absorbed_column():
    smaller, absorbed, term = (
        sureline.fit(each, panel(), cluster="firm")
        for each in ("y ~ x | firm", "y ~ x | firm + year", "y ~ x + C(year) | firm")
    )
    assert "C(year)" in str(sureline.compare(smaller, absorbed))
    assert sureline.compare(smaller, term).to_dict()["tests"][0]["p_value"] < 0.001
