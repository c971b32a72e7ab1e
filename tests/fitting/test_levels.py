"""Absorbed levels and large categories, against the same model with every level written out."""

import json
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from matplotlib.text import Text

import sureline
from sureline.cli.commands import sureline as command
from sureline.fitting import problem
from sureline.fitting.results import coordinates
from sureline.linalg import sparse
from sureline.policy import POLICY
from sureline.table import batch

approx = pytest.approx
pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")


def panel(n_firms=40, n=400, seed=0):
    rng = np.random.default_rng(seed)
    firm = np.concatenate([np.arange(2 * n_firms) // 2, rng.integers(n_firms, size=n - 2 * n_firms)])
    level = rng.normal(size=n_firms)[firm]
    table = pd.DataFrame({"firm": [f"f{k:04}" for k in firm], "x": 50 + level + rng.normal(size=n)})
    table["z"], table["year"] = rng.uniform(1, 3, size=n), rng.choice(list("abcd"), size=n)
    table["size"], table["state"], table["wave"] = 0.1 * level + 7, firm % 13, rng.integers(9, size=n)
    score = 0.3 * (table.x - 50) - 0.2 * table.z + 0.3 * level
    table["y"], table["count"] = score + rng.normal(size=n) * table.z, rng.poisson(np.exp(2.5 + score))
    table["copies"], table["w"] = rng.integers(1, 4, size=n), rng.uniform(0.5, 2, size=n)
    table["amount"], table["yes"] = rng.gamma(3, np.exp(score)), rng.logistic(size=n) < score
    table["spread"] = rng.poisson(np.exp(3 + score) * rng.gamma(4, 0.25, size=n))
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def figures(model, names=None):
    terms = {each["name"]: each for each in model.summary().to_dict()["terms"]}
    return np.array([[terms[name]["coef"], terms[name]["std_err"]] for name in names or terms], float)


def intervals(model, names=None):
    terms = {each["name"]: each for each in model.summary().to_dict()["terms"]}
    return np.array([[terms[name][key] for key in ("lower", "upper", "p_value")] for name in names or terms], float)


def names_of(model):
    return [each["name"] for each in model.summary().to_dict()["terms"]]


@pytest.fixture(params=["one block", "thin blocks", "compiled", "sparse"])
def route(request, monkeypatch):
    if request.param == "thin blocks":
        monkeypatch.setattr(batch, "batch_rows", lambda width: 35)
    if request.param == "sparse":
        monkeypatch.setattr(sparse, "LEAST_CELLS", 0)
        monkeypatch.setattr(sparse, "MOST_FILLED", 10)
    if request.param == "compiled":
        monkeypatch.setattr(problem, "COMPILE_FROM_CELLS", 0)


@pytest.mark.parametrize(
    ("left", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ poly(x, 2) + z * year", {"weights": "w"}),
        ("y ~ x + z", {"weights": "copies", "weight_kind": "count", "errors": "robust"}),
        ("y ~ x + year", {"cluster": "wave"}),
        ("y ~ x + z", {"weights": "w", "weight_kind": "sampling"}),
        ("count ~ x + year + offset(log(z))", {"model": "poisson", "inference": "wald"}),
        ("count ~ x + z", {"model": "poisson", "weights": "w"}),
    ],
)
def test_absorbing_equals_a_term_for_each_level(left, options, route):
    table = panel()
    absorbed, whole = (sureline.fit(f"{left} {sign} firm", table, **options) for sign in "|+")
    names = names_of(absorbed)
    assert names == [name for name in names_of(whole) if name != "intercept" and "firm" not in name]
    assert figures(absorbed) == approx(figures(whole, names), rel=1e-7)
    assert intervals(absorbed) == approx(intervals(whole, names), rel=1e-6)
    assert absorbed.coef_ == approx(figures(whole, names)[:, 0])
    assert absorbed.predict(table) == approx(whole.predict(table))
    if "cluster" not in options:
        assert absorbed.predict_interval(table) == approx(whole.predict_interval(table))
    for key in ("aic", "r_squared", "residual_sd"):
        assert absorbed.summary().to_dict()[key] == approx(whole.summary().to_dict()[key])


def test_the_levels_are_intercepts():
    table = panel()
    model = sureline.fit("y ~ x | firm", table)
    assert list(table.firm.map(model.levels_) + model.coef_[0] * table.x) == approx(model.predict(table))
    assert model.intercept_ == 0
    assert sureline.fit("y ~ 1 | firm", table).levels_ == approx(table.groupby("firm").y.mean().to_dict())


@pytest.mark.parametrize("cluster", ["firm", "state"])
def test_levels_within_clusters_cost_no_degrees_of_freedom_and_single_rows_do_not_count(cluster):
    table = panel()
    x, y = (table[["x", "y"]] - table.groupby("firm")[["x", "y"]].transform("mean")).to_numpy().T
    slope = x @ y / (x @ x)
    scores, n = pd.Series(x * (y - slope * x)).groupby(table[cluster]).sum(), len(x)
    variance = scores @ scores / (x @ x) ** 2 * len(scores) / (len(scores) - 1) * (n - 1) / (n - 2)
    lone = table[:25].assign(firm=[f"lone{k}" for k in range(25)], state=range(100, 125))
    for rows in (table, pd.concat([table, lone])):
        model = sureline.fit("y ~ x | firm", rows, cluster=cluster)
        assert figures(model)[0] == approx([slope, np.sqrt(variance)])
    assert "25 levels of a single row" in " ".join(model.summary().to_dict()["notes"])
    assert model.predict(lone) == approx(lone.y)


def test_a_feature_that_is_constant_within_levels_is_dropped_by_name():
    table = panel().assign(both=lambda t: 3 * t.x + t["size"])
    with pytest.warns(sureline.SurelineWarning, match=r"size \(follows from firm\).*both \(follows from x and firm\)"):
        model = sureline.fit("y ~ size + x + both | firm", table)
    assert figures(model) == approx(figures(sureline.fit("y ~ x | firm", table)))
    assert names_of(sureline.fit("y ~ size | firm", table, cluster="firm")) == []


def test_a_feature_that_barely_varies_within_levels_keeps_its_digits():
    table = panel()
    far = table.assign(x=table.x + 2.0**20 * table.state)
    for options in ({}, {"errors": "robust"}, {"cluster": "firm"}):
        fits = (sureline.fit("y ~ x + z | firm", each, **options) for each in (far, table))
        assert figures(next(fits)) == approx(figures(next(fits)), rel=1e-6)


def test_levels_with_no_events_are_predicted_zero_and_change_nothing(tmp_path):
    table = panel()
    quiet = table[:30].assign(firm=["none1", "none2", "a"] * 10, count=0, year="e")
    fit = lambda rows: sureline.fit("count ~ x + year | firm", rows, model="poisson", errors="scaled")  # noqa: E731
    fit(pd.concat([quiet, table])).save(tmp_path / "m.json")
    model = sureline.load(tmp_path / "m.json")
    assert figures(model) == approx(figures(fit(table)))
    assert not model.predict(quiet).any()
    assert "zero in 3 levels of firm" in " ".join(model.summary().to_dict()["notes"])


def test_a_term_that_picks_out_zeros_is_named():
    table = panel()
    table["closed"] = np.arange(len(table)) < 12
    table.loc[table.closed, "count"] = 0
    with pytest.raises(sureline.SurelineError, match=r"no finite estimate for closed\[True\]:"):
        sureline.fit("count ~ x + closed | firm", table, model="poisson")


def test_counts_of_very_different_sizes_converge():
    table = panel(200, 800)
    table["count"] *= np.where(np.arange(800) % 7 == 0, 10**5, np.arange(800) % 2)
    model = sureline.fit("count ~ x | firm", table, model="poisson")
    errors = table["count"] - model.predict(table)
    assert errors.groupby(table.firm).sum().abs().max() < 1e-4
    assert abs(errors @ table.x) < 1e-2


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("yes ~ x | firm", {}, "incidental parameter"),
        ("count ~ x | firm", {"model": "negbin"}, "dispersion"),
        ("y ~ x | firm", {"alpha": "auto"}, "alpha"),
        ("y ~ x | firm", {"reference": {"firm": "f0001"}}, "no reference"),
        ("count ~ x | firm", {"model": "poisson", "inference": "profile"}, "profile"),
    ],
)
def test_what_cannot_be_absorbed_says_why(formula, options, message):
    with pytest.raises(sureline.SurelineError, match=message):
        sureline.fit(formula, panel(), **options)


def test_an_unknown_level_is_not_predicted():
    table = panel()
    with pytest.raises(sureline.SurelineError, match="'new', which the model has not seen"):
        sureline.fit("y ~ x | firm", table).predict(table.assign(firm="new"))
    with pytest.raises(sureline.SurelineError, match="has not seen"):
        sureline.fit("y ~ x | firm", table.assign(firm=True)).predict(table.assign(firm=False))


def test_the_picture_is_of_the_median_level_that_has_events():
    table = panel()
    table.loc[table.firm < "f0025", "count"] = 0
    model = sureline.fit("count ~ x | firm", table, model="poisson")
    median = sorted((level, firm) for firm, level in model.levels_.items())[25 + 7][1]
    assert f"firm = {median}" in " ".join(each.get_text() for each in model.plot(table).findobj(Text))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + firm + year", {}),
        ("y ~ 0 + firm + x", {"errors": "robust"}),
        ("y ~ size + C(state) + firm + x", {}),
        ("y ~ firm + size + x", {"cluster": "wave"}),
        ("count ~ x + firm", {"model": "poisson", "errors": "robust"}),
        ("amount ~ x + firm", {"model": "gamma"}),
        ("spread ~ x + firm", {"model": "negbin"}),
        ("yes ~ x + firm", {}),
    ],
)
def test_a_large_category_gives_the_dense_answer(formula, options, monkeypatch, tmp_path):
    table = panel(260, 1500)
    sureline.fit(formula, table, **options).save(tmp_path / "m.json")
    model = sureline.load(tmp_path / "m.json")
    assert model.model_.design.eliminated
    monkeypatch.setattr(POLICY, "many_levels", 1000)
    dense = sureline.fit(formula, table, **options)
    assert names_of(model) == names_of(dense)
    assert figures(model) == approx(figures(dense), rel=1e-6, abs=1e-8, nan_ok=True)
    assert intervals(model) == approx(intervals(dense), rel=1e-6, abs=1e-8, nan_ok=True)
    assert model.predict_interval(table) == approx(dense.predict_interval(table), rel=1e-6, nan_ok=True)
    assert statistics_of(model) == approx(statistics_of(dense), rel=1e-5)
    assert model.summary().to_dict()["method"] == dense.summary().to_dict()["method"]


@pytest.mark.parametrize("formula", ["y ~ x + firm", "yes ~ x + firm"])
def test_levels_by_levels_is_never_held(formula):
    table = panel(3000, 12_000)
    sureline.fit(formula, panel(260, 1000))  # loads the libraries
    tracemalloc.start()
    sureline.fit(formula, table).summary().to_dict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2 * 8 / 5


def test_files_and_lazy_frames_of_many_levels_give_the_same_fit(tmp_path):
    table = panel(25_000, 60_000)[["y", "x", "firm"]]
    expected = sureline.fit("y ~ x | firm", table, cluster="firm")
    lazy = sureline.fit("y ~ x | firm", pl.LazyFrame(table.to_dict("list")), cluster="firm")
    assert figures(lazy) == approx(figures(expected))
    data, saved = str(tmp_path / "t.csv"), str(tmp_path / "m.json")
    table.assign(firm=table.firm.str[1:]).to_csv(data, index=False)
    done = CliRunner().invoke(command, ["fit", data, "-f", "y ~ x | firm", "--cluster", "firm", "--save", saved])
    assert "25,000 levels of firm" in done.output, done.exception
    assert figures(sureline.load(saved)) == approx(figures(expected))
    scored = CliRunner().invoke(command, ["evaluate", saved, data, "--json"])
    assert json.loads(scored.output)["r_squared"] == approx(expected.summary().to_dict()["r_squared"])


def statistics_of(model):
    return {each["name"]: each["statistic"] or 0 for each in model.summary().to_dict()["tests"]}


@pytest.mark.parametrize(("target", "options"), [("y", {}), ("count", {"model": "poisson", "errors": "robust"})])
def test_questions_get_the_answers_of_a_term_for_each_level(target, options):
    table = panel()
    absorbed, whole = (sureline.fit(f"{target} ~ x * year {sign} firm", table, **options) for sign in "|+")
    expected = whole.effects(table).filter(pl.col("feature") != "firm")
    assert absorbed.effects(table)[:, 2:].to_numpy() == approx(expected[:, 2:].to_numpy(), rel=1e-5)
    assert absorbed.means(table, by="year")[:, 1:].to_numpy() == approx(whole.means(table, by="year")[:, 1:].to_numpy())
    assert statistics_of(absorbed) == approx(
        {name: each for name, each in statistics_of(whole).items() if name != "firm"}
    )
    assert np.sqrt(np.diagonal(absorbed.covariance())) == approx(figures(absorbed)[:, 1])


def test_absorbed_levels_are_tested_against_a_model_without_them():
    table = panel()
    compared = sureline.compare(sureline.fit("y ~ x", table), sureline.fit("y ~ x | firm", table)).to_dict()
    assert compared["tests"][0]["statistic"] == approx(statistics_of(sureline.fit("y ~ x + firm", table))["firm"])


def test_a_cluster_gives_the_same_fit_and_update():
    table = panel(300, 2000)
    spread = dd.from_pandas(table, npartitions=5)
    for formula, options in (("count ~ x | firm", {"model": "poisson", "cluster": "firm"}), ("y ~ x | firm", {})):
        model = sureline.fit(formula, spread, **options)
        assert figures(model) == approx(figures(sureline.fit(formula, table, **options)))
    assert figures(sureline.fit(formula, table[:500]).update(dd.from_pandas(table[500:], 3))) == approx(figures(model))


def test_more_levels_and_terms_than_rows_are_refused():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(20, 18))).add_prefix("x").assign(firm=list("abcd") * 5)
    with pytest.raises(sureline.SurelineError, match="outnumber the 20 rows"):
        sureline.fit("x0 ~ . | firm", table)
    assert sureline.fit("x0 ~ . + C(firm)", table).summary().to_dict()["method"] == "ridge"


def test_collinearity_is_judged_within_the_absorbed_levels():
    table = panel()
    table["x"] += 1000 * table["size"]
    assert "collinearity" not in str(sureline.fit("y ~ x + z | firm", table).summary())
    table["twin"] = table.z + 0.01 * table.w
    (note,) = sureline.fit("y ~ x + z + twin | firm", table).summary().to_dict()["notes"]
    within = table[["x", "z", "twin"]] - table.groupby("firm")[["x", "z", "twin"]].transform("mean")
    assert "collinearity: z and twin" in note
    assert f"{np.linalg.inv(within.corr()).diagonal().max():.3g}" in note
    assert "alpha" not in note


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize("states", ["| state", "+ C(state)"])
@pytest.mark.parametrize("reference", [0, 2])
def test_an_event_study_is_compared_with_its_reference_period(states, reference):
    state, t = np.divmod(np.arange(100), 5)
    table = {"state": state, "t": t, "treated": 1 * (state < 8), "y": np.random.default_rng(0).normal(size=100)}
    short, crossed = (
        {each["name"]: each["coef"] for each in model.summary().to_dict()["terms"] if "treated:" in each["name"]}
        for terms in ("treated:C(t) + C(t)", "treated * C(t)")
        for model in [sureline.fit(f"y ~ {terms} {states}", table, reference={"t": reference})]
    )
    assert short == pytest.approx(crossed)
    assert f"treated:t[{reference}]" not in short


@pytest.mark.parametrize(
    ("left", "options"),
    [
        ("y ~ x + z", {"errors": "robust"}),
        ("y ~ x + z", {"weights": "w", "weight_kind": "sampling"}),
        ("spread ~ x + z", {"model": "poisson"}),
    ],
)
def test_levels_too_many_to_write_out_are_corrected_nearly_alike(left, options, monkeypatch):
    table = panel(200, 1200)
    whole = sureline.fit(f"{left} + firm", table, **options)
    monkeypatch.setattr(coordinates, "MOST_WRITTEN_OUT", 0)
    absorbed = sureline.fit(f"{left} | firm", table, **options)
    ours, theirs = (np.diff(intervals(each, ["x", "z"])[:, :2]) for each in (absorbed, whole))
    assert ours == approx(theirs, rel=0.02)
    scale = np.log if "model" in options else np.asarray
    ours, theirs = (np.diff(scale(each.predict_interval(table))) for each in (absorbed, whole))
    assert np.median(ours / theirs) == approx(1, abs=0.02)


def test_a_large_category_is_eliminated_under_two_way_clusters(tmp_path):
    table, ways = panel(300, 6000), ["wave", "year"]
    table["wave"], table["year"] = np.random.default_rng(1).integers(25, size=(2, 6000))
    model = sureline.fit("y ~ x + firm", table, cluster=ways)
    assert model.model_.design.eliminated
    columns = pd.get_dummies(table[["x", "firm"]], drop_first=True).assign(one=1).to_numpy(float)
    shares = columns @ np.linalg.inv(columns.T @ columns) * (table.y - model.predict(table)).to_numpy()[:, None]
    sums = [pd.DataFrame(shares).groupby([table[name] for name in by]).sum() for by in (["wave"], ["year"], ways)]
    a, b, both = (np.square(each).sum() * len(each) / (len(each) - 1) * 5999 / 5699 for each in sums)
    errors = figures(model)[:, 1]
    assert errors[1] == approx(np.sqrt(a + b - both)[0])
    assert np.quantile(errors[2:] / np.sqrt(np.maximum(a + b - both, np.maximum(a, b)))[1:-1], [0.1, 0.9]) == approx(
        1, abs=0.1
    )
    model.save(tmp_path / "m.json")
    assert sureline.load(tmp_path / "m.json").predict_interval(table[:9]) == approx(model.predict_interval(table[:9]))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + firm", {"cluster": "wave"}),
        ("y ~ x + firm", {"cluster": ["wave", "state"]}),
        ("y ~ x + firm", {"errors": "robust"}),
        ("y ~ s(z) + firm", {"weights": "w", "weight_kind": "sampling"}),
        ("y ~ x + firm | wave + year", {"cluster": "wave"}),
        ("yes ~ x + firm", {"cluster": "wave"}),
        ("year ~ x + firm", {"cluster": "wave"}),
        ("year ~ x + firm", {"errors": "robust"}),
        ("year ~ x + firm", {"weights": "w", "weight_kind": "sampling"}),
        ("year ~ x + firm", {"errors": "robust", "order": list("abcd")}),
        ("year ~ x + firm", {"cluster": "wave", "order": list("abcd")}),
    ],
)
def test_the_levels_of_a_wide_term_are_corrected_apart_nearly_alike(formula, options, monkeypatch, tmp_path):
    table = panel(60, 3000)
    table["wave"], table["state"] = np.random.default_rng(1).integers(40, size=(2, 3000))
    monkeypatch.setattr(coordinates, "MOST_CORRECTION_WORK", np.inf)
    whole = sureline.fit(formula, table, **options)
    whole.summary()
    monkeypatch.setattr(coordinates, "MOST_CORRECTION_WORK", 0)
    monkeypatch.setattr(coordinates, "MOST_WRITTEN_OUT", 0)
    sureline.fit(formula, table, **options).save(tmp_path / "m.json")
    apart = sureline.load(tmp_path / "m.json")
    assert all(each.loadings.shape[1] < 50 for each in apart.model_.uncertainty.corrections)
    assert figures(apart) == approx(figures(whole), nan_ok=True)
    for bounds in (
        lambda model: intervals(model)[:, :2],
        lambda model: model.predict_interval(table[:50]),
        lambda model: model.effects(table[:50]).select("lower", "upper").to_numpy(),
    ):
        ratios = np.diff(bounds(apart)) / np.diff(bounds(whole))
        # Corrected together, two-way levels have their negative eigenvalues raised twice, which widens them further.
        middle = 0.93 if isinstance(options.get("cluster"), list) else 1
        assert np.nanquantile(ratios, [0.05, 0.5]) == approx(middle, abs=0.1)


@pytest.mark.parametrize("many_levels", [50, 256])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("noise ~ x * firm", {"errors": "robust"}),
        ("noise ~ x * firm", {"cluster": "wave"}),
        ("noise ~ firm * C(copies)", {"weights": "w", "weight_kind": "sampling"}),
    ],
)
def test_levels_apart_are_tested_nearly_alike_beside_a_product(formula, options, many_levels, monkeypatch):
    table, rng = panel(60, 3000), np.random.default_rng(1)
    table["wave"], table["noise"] = rng.integers(300, size=3000), rng.normal(size=3000)

    def statistic():
        tests = sureline.fit(formula, table, **options).summary().to_dict()["tests"]
        return next(each["statistic"] for each in tests if each["name"] == "firm")

    monkeypatch.setattr(coordinates, "MOST_CORRECTION_WORK", np.inf)
    whole = statistic()
    monkeypatch.setattr(coordinates, "MOST_CORRECTION_WORK", 0)
    monkeypatch.setattr(coordinates, "MOST_WRITTEN_OUT", 0)
    monkeypatch.setattr(POLICY, "many_levels", many_levels)
    assert statistic() == approx(whole, rel=0.2)


def test_a_large_category_alone_has_errors_clustered_two_ways():
    table, ways = panel(320, 6000), ["wave", "year"]
    by_firm = table.groupby("firm").y
    table["share"] = (table.y - by_firm.transform("mean")) / by_firm.transform("size")
    sums = [table.pivot_table("share", by, "firm", "sum") for by in (["wave"], ["year"], ways)]
    a, b, both = (np.square(each).sum() * len(each) / (len(each) - 1) * 5999 / 5680 for each in sums)
    errors = figures(sureline.fit("y ~ 0 + firm", table, cluster=ways))[:, 1]
    assert errors == approx(np.sqrt(np.max([a + b - both, a, b], axis=0)))


@pytest.mark.parametrize("options", [{}, {"errors": "robust"}, {"cluster": "wave"}])
def test_a_curve_beside_a_large_category_is_drawn_with_its_band(options, monkeypatch):
    table = panel(300, 3000)

    def band():
        figure = sureline.fit("y ~ s(z) + x + firm", table, **options).plot(table)
        (ax,) = (ax for ax in figure.figure.axes if ax.get_ylabel() == "effect on y")
        return ax.collections[0].get_paths()[0].vertices

    eliminated = band()
    monkeypatch.setattr(POLICY, "many_levels", 1000)
    assert eliminated == approx(band(), abs=0.01)


def test_a_wide_term_whose_levels_are_the_clusters_has_no_tests(monkeypatch):
    monkeypatch.setattr(coordinates, "MOST_CORRECTION_WORK", 0)
    monkeypatch.setattr(coordinates, "MOST_WRITTEN_OUT", 0)
    p_values = intervals(sureline.fit("y ~ x + firm", panel(60, 600), cluster="firm"))[:, 2]
    assert p_values[1] < 0.05
    assert np.isnan(p_values[2:]).all()


def test_overdispersed_counts_of_uneven_size_keep_their_robust_errors_in_an_update(tmp_path):
    table = panel(40, 4000)
    sureline.fit("spread ~ x + z", table[:3000], model="poisson").save(tmp_path / "m.json")
    updated = sureline.load(tmp_path / "m.json").update(table[3000:3500]).update(table[3500:])
    whole = sureline.fit("spread ~ x + z", table, model="poisson")
    assert updated.model_.findings.errors == whole.model_.findings.errors == "robust"
    assert figures(updated) == approx(figures(whole), rel=0.02)


def test_random_effects_that_cross_are_the_same_when_held_sparse(monkeypatch):
    table, formula = jobs(60, 20, 600).assign(x=lambda t: t.x - 50), "y ~ x + (x | worker) + (1 | state) + (z | firm)"
    expected = sureline.fit(formula, table).predict_interval(table)
    monkeypatch.setattr(sparse, "LEAST_CELLS", 0)
    monkeypatch.setattr(sparse, "MOST_FILLED", 100)
    assert sureline.fit(formula, table).predict_interval(table) == approx(expected, abs=1e-4)


def jobs(n_workers, n_firms, n):
    table = panel(n_workers, n).rename(columns={"firm": "worker"})
    return table.assign(firm=np.random.default_rng(1).integers(n_firms, size=n))


@pytest.mark.parametrize(
    ("left", "options"),
    [("y ~ x * year", {}), ("y ~ x + z", {"errors": "robust"}), ("count ~ x", {"model": "poisson", "errors": "model"})],
)
def test_many_crossed_levels_give_the_answers_of_terms(left, options, tmp_path):
    table = jobs(700, 550, 5000)
    sureline.fit(f"{left} | worker + firm", table, **options).save(tmp_path / "m.json")
    model, whole = sureline.load(tmp_path / "m.json"), sureline.fit(f"{left} + worker + C(firm)", table, **options)
    assert (tmp_path / "m.json").stat().st_size < 550**2 * 4
    assert figures(model) == approx(figures(whole, names_of(model)), rel=1e-6)
    ours, theirs = (each.predict_interval(table) for each in (model, whole))
    if options.get("errors") == "robust":  # the firms' own errors are the model's
        assert np.median(np.diff(ours) / np.diff(theirs)) == approx(1, abs=0.2)
    else:
        assert ours == approx(theirs, rel=1e-6)


def test_many_crossed_levels_are_updated(tmp_path):
    table = jobs(700, 550, 5000)
    sureline.fit("y ~ x | worker + firm", table[:3000]).save(tmp_path / "m.json")
    model, whole = sureline.load(tmp_path / "m.json").update(table[3000:]), sureline.fit("y ~ x | worker + firm", table)
    assert figures(model) == approx(figures(whole))
    assert model.predict_interval(table) == approx(whole.predict_interval(table))


@pytest.mark.parametrize("options", [{}, {"errors": "robust"}, {"cluster": "firm"}])
def test_workers_by_firms_is_never_held(options):
    table = jobs(25_000, 600, 60_000)
    sureline.fit("y ~ x | worker + firm", table, **options)  # loads the libraries
    tracemalloc.start()
    sureline.fit("y ~ x | worker + firm", table, **options).predict_interval(table[:1000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25_000 * 600 * 8 / 2
