"""Robust and clustered errors, against statsmodels and against the sandwich worked out by hand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from outcome_samples import CASES, fit, means, outcomes
from scipy.special import expit

import sureline
from sureline import SurelineError, SurelineWarning


def panel(n=400, clusters=40, seed=0):
    rng = np.random.default_rng(seed)
    firm = rng.integers(clusters, size=n)
    x = rng.normal(size=n) + rng.normal(size=clusters)[firm]
    y = x + rng.normal(size=n) + rng.normal(size=clusters)[firm]
    return pd.DataFrame({"x": x, "g": rng.choice(list("abc"), n), "firm": firm, "y": y})


def errors(model):
    return np.array([term["std_err"] for term in model.summary().to_dict()["terms"]])


@pytest.mark.parametrize("levels", [3, 210])
def test_clustered_least_squares_agrees_with_statsmodels(levels):
    table = panel(900).assign(g=np.arange(900) % levels)
    peer = smf.ols("y ~ C(g) + x", table).fit(cov_type="cluster", cov_kwds={"groups": table["firm"]}, use_t=True)
    model = sureline.fit("y ~ C(g) + x", table, cluster="firm")
    summary = model.summary().to_dict()
    assert model.covariance() == pytest.approx(peer.cov_params().to_numpy(), rel=1e-7, abs=1e-11)
    assert (summary["errors"], summary["n_clusters"]) == ("cluster", 40)


@pytest.mark.parametrize("case", CASES)
def test_copies_of_a_row_in_one_cluster_add_nothing(case):
    table = outcomes(150).assign(row=range(150))
    once, thrice = (fit(case, each, cluster="row") for each in (table, pd.concat([table] * 3)))
    counted = fit(case, table.assign(three=3), cluster="row", weights="three", weight_kind="count")
    assert errors(thrice) == pytest.approx(errors(once), rel=1e-6)
    assert errors(counted) == pytest.approx(errors(once), rel=1e-6)
    assert thrice.predict_interval(table[:4]) == pytest.approx(once.predict_interval(table[:4]), rel=1e-6)
    assert means(once, table) == pytest.approx(means(fit(case, table), table))


@pytest.mark.parametrize("case", ["kind", "grade"])
def test_clusters_of_one_row_give_the_plain_sandwich(case):
    table = outcomes().assign(row=range(300))
    plain = fit(case, table, "x * site", errors="robust").covariance()
    assert fit(case, table, "x * site", cluster="row").covariance() == pytest.approx(
        plain * 300 / 299, rel=1e-7, abs=1e-12
    )


def test_a_clusters_rows_may_lie_in_any_partition_or_file_under_any_spelling(tmp_path):
    table = panel()
    expected = errors(sureline.fit("y ~ x * g", table, cluster="firm"))
    named = table.assign(firm="Firm " + table["firm"].astype(str))
    for each in (table.assign(firm=table["firm"] / 8), table.assign(firm=2**60 + table["firm"]), named):
        assert errors(sureline.fit("y ~ x * g", each, cluster="firm")) == pytest.approx(expected)
    assert errors(sureline.fit("y ~ x * g", dd.from_pandas(named, 4), cluster="firm")) == pytest.approx(expected)
    named[:200].to_csv(tmp_path / "a.csv", index=False)
    named[200:].assign(firm=named["firm"].str.upper().str.replace(" ", "")).to_csv(tmp_path / "b.csv", index=False)
    assert errors(sureline.fit("y ~ x * g", tmp_path, cluster="firm")) == pytest.approx(expected)


def test_long_numbers_in_a_file_stay_different_clusters(tmp_path):
    table = panel()
    table.assign(firm=10**17 + table["firm"]).to_csv(tmp_path / "t.csv", index=False)
    assert sureline.fit("y ~ x", tmp_path / "t.csv", cluster="firm").summary().to_dict()["n_clusters"] == 40


def test_many_clusters_over_many_batches():
    table = panel(300_000, 150_000)
    model = sureline.LinearRegression(cluster="firm").fit(table[["x", "firm"]], table["y"])
    Z = np.c_[np.ones(len(table)), table["x"]]
    scores = pd.DataFrame(Z * (table["y"] - model.predict(table)).to_numpy()[:, None]).groupby(table["firm"]).sum()
    half, count = scores.to_numpy() @ np.linalg.inv(Z.T @ Z), len(scores)
    assert model.covariance() == pytest.approx(half.T @ half * count / (count - 1) * 299_999 / 299_998)


@pytest.mark.parametrize("options", [{"errors": "robust"}, {"cluster": "firm"}])
def test_near_collinearity_costs_a_sandwich_no_digits(options):
    table = panel()
    table["z"] = np.round(np.random.default_rng(1).normal(size=400) * 2**10) / 2**32
    table["x"] = np.round(table["x"] * 2**10) / 2**10
    near = sureline.fit("y ~ x + both", table.assign(both=table["x"] + table["z"]), **options)
    assert errors(near)[2] == pytest.approx(errors(sureline.fit("y ~ x + z", table, **options))[2], rel=1e-6)


def test_copies_in_one_cluster_do_not_narrow_a_curves_band():
    table = panel(150).assign(row=range(150), y=lambda t: np.sin(2 * t["x"]) + (t["y"] - t["x"]) / 4)
    copied, at = pd.concat([table] * 9), {"x": np.linspace(-1, 1, 9)}
    fits = (sureline.fit("y ~ s(x)", table), sureline.fit("y ~ s(x)", copied, cluster="row"))
    once, clustered = (np.diff(each.predict_interval(at)).mean() for each in fits)
    assert clustered == pytest.approx(once, rel=0.1)


def test_what_cannot_be_clustered_is_refused():
    table = panel().assign(one=1)
    for options, message in [
        ({"cluster": "one"}, "one cluster"),
        ({"cluster": "y"}, "is the target"),
        ({"cluster": "firm + g"}, "no column"),
        ({"cluster": table["firm"]}, "must name"),
        ({"cluster": "firm", "errors": "model"}, "independent"),
        ({"cluster": "firm", "inference": "profile"}, "independent"),
    ]:
        with pytest.raises(SurelineError, match=message):
            sureline.fit("y ~ x", table, **options)


def test_notes_on_clusters(cli):
    table = panel(clusters=8)
    table.rename(columns={"firm": "patient_id"}).to_csv("t.csv", index=False)
    assert "--cluster patient_id" in cli("fit", "t.csv", "-y", "y").err
    summary = cli("fit", "t.csv", "-y", "y", "--cluster", "patient_id", "--json").json
    assert "Few clusters carry" in summary["notes"][0]
    assert [term["name"] for term in summary["terms"]] == ["intercept", "x", "g[b]", "g[c]"]
    with pytest.warns(SurelineWarning, match="single cluster"):
        sureline.fit("y ~ x + C(firm)", table, cluster="firm")


def holds(row, truth):
    return row["lower"] <= truth <= row["upper"]


def test_clustered_intervals_cover_where_plain_ones_do_not():
    tables = [{name: each.to_numpy() for name, each in panel(400, 50, seed).items()} for seed in range(400)]
    clustered, plain = (
        np.mean([holds(sureline.fit("y ~ x", t, cluster=each).summary().to_dict()["terms"][1], 1) for t in tables])
        for each in ("firm", None)
    )
    assert 0.92 <= clustered <= 0.975
    assert plain < 0.85


def test_clustered_effects_cover():
    """Rows of a cluster share some of their luck, and each has the stated probability."""
    rng, firm, covered = np.random.default_rng(0), np.repeat(np.arange(60), 6), []
    x, treated = rng.normal(size=360) + rng.normal(size=60)[firm], firm % 2
    chance = expit(x / 2 + 0.8 * treated - 0.3)
    truths = (chance * (1 - chance)).mean() / 2, (expit(x / 2 + 0.5) - expit(x / 2 - 0.3)).mean()
    for _ in range(300):
        luck = np.where(rng.random(360) < 0.6, rng.random(60)[firm], rng.random(360))
        table = {"x": x, "treated": treated, "firm": firm, "y": luck < chance}
        effects = sureline.fit("y ~ x + treated", table, cluster="firm").effects(table)
        covered.append(list(map(holds, effects.to_dicts(), truths)))
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_a_levels_only_row_keeps_the_models_variance():
    table = panel().assign(g=["a"] * 399 + ["b"])
    robust, plain = (errors(sureline.fit("y ~ x + g", table, errors=each))[-1] for each in ("robust", "model"))
    assert robust == pytest.approx(plain, rel=0.01)


@pytest.mark.parametrize(
    "spelt",
    [
        lambda k, file: f"1.{k}",  # 1.10 is not 1.1
        lambda k, file: f"{k - 1}b" if k % 9 == 1 else f"{k}.0" if file else k,
        lambda k, file: f"{k:04}" if file else k,  # a spreadsheet dropped the zeros from one
    ],
)
def test_a_files_cluster_codes_tell_the_same_clusters_apart(spelt, tmp_path):
    table = panel()
    for file in (0, 1):
        table.assign(firm=[spelt(k, file) for k in table["firm"]])[file::2].to_csv(
            tmp_path / f"{file}.csv", index=False
        )
    expected = errors(sureline.fit("y ~ x", table, cluster="firm"))
    assert errors(sureline.fit("y ~ x", tmp_path, cluster="firm")) == pytest.approx(expected)


@pytest.mark.parametrize("options", [{"errors": "robust"}, {"cluster": "n"}])
@pytest.mark.parametrize(("case", "pure"), [("poisson", 0), ("hits", 0), ("kind", "p")])
def test_a_sandwich_does_not_take_separation_for_certainty(case, pure, options):
    table = outcomes()
    table[case] = table[case].mask(table["site"] == "c", pure)
    plain, robust = fit(case, table, errors="model"), fit(case, table, **options)
    assert errors(plain)[-1] > 1
    assert errors(robust)[-1] == pytest.approx(errors(plain)[-1], rel=0.05)


@pytest.mark.parametrize("options", [{"errors": "robust"}, {"cluster": "n"}])
@pytest.mark.parametrize("pure", [0, 599])
def test_nor_does_it_among_many_levels(pure, options):
    table = outcomes(4800).assign(level=np.arange(4800) % 600)
    table["poisson"] = table["poisson"].mask(table["level"] == pure, 0)
    plain, robust = (fit("poisson", table, "x + C(level)", **each) for each in ({"errors": "model"}, options))
    assert plain.model_.design.eliminated
    assert errors(robust)[-1] == pytest.approx(errors(plain)[-1], rel=0.1)


def two_way_by_hand(columns, table):
    """As sandwich::vcovCL with HC1."""
    residuals = table["y"] - columns @ np.linalg.lstsq(columns, table["y"])[0]
    scores = pd.DataFrame(columns * residuals.to_numpy()[:, None] @ np.linalg.inv(columns.T @ columns))
    total = 0
    for sign, names in [(1, ["firm"]), (1, ["year"]), (-1, ["firm", "year"])]:
        sums = scores.groupby([table[name] for name in names]).sum().to_numpy()
        total += sign * sums.T @ sums * len(sums) / (len(sums) - 1)
    return total


def years():
    table, rng = panel(900), np.random.default_rng(1)
    year = rng.integers(12, size=900)
    return table.assign(year=year, x=table["x"] + rng.normal(size=12)[year], y=table["y"] + rng.normal(size=12)[year])


def test_two_way_clusters_through_each_door(cli):
    table = years()
    expected = two_way_by_hand(np.c_[np.ones(900), table["x"]], table) * 899 / 898
    model = sureline.fit("y ~ x", table, cluster=["firm", "year"])
    assert model.covariance() == pytest.approx(expected)
    estimator = sureline.LinearRegression(cluster=["year", "firm"]).fit(table[["x", "firm", "year"]], table["y"])
    assert estimator.predict_interval(table[:3]) == pytest.approx(model.predict_interval(table[:3]))
    table.assign(year="Y" + table["year"].astype(str)).to_csv("t.csv", index=False)
    flags = "--cluster", "firm", "--cluster", "year", "--save", "m.json", "--report", "r.html"
    assert "clusters of firm and of year" in cli("fit", "t.csv", "-y", "y", "-x", "x", *flags).out
    assert sureline.load("m.json").predict_interval(table[:3]) == pytest.approx(model.predict_interval(table[:3]))
    assert model.summary().to_dict()["terms"][1]["df"] <= 11


def crossed(levels, firms, years, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers([levels, firms, years], size=(3000, 3)), columns=["g", "firm", "year"])
    return table.assign(x=(x := rng.normal(size=3000)), y=x + rng.normal(size=3000), arm=rng.choice(list("abc"), 3000))


def test_many_levels_do_not_inflate_the_two_way_errors_of_other_terms():
    table = crossed(120, 30, 20, seed=2)
    peer = smf.ols("y ~ x + arm + C(g)", table).fit(
        cov_type="cluster", cov_kwds={"groups": table[["firm", "year"]].values}
    )
    others = ["x", "arm[T.b]", "arm[T.c]"]
    assert np.linalg.eigvalsh(peer.cov_params())[0] < 0 < np.linalg.eigvalsh(peer.cov_params().loc[others, others])[0]
    model = sureline.fit("y ~ x + arm + C(g)", table, cluster=["firm", "year"])
    assert errors(model)[1:4] == pytest.approx(peer.bse[others].to_numpy())
    assert np.linalg.eigvalsh(model.covariance())[0] > -1e-12


@pytest.mark.parametrize("formula", ["y ~ x + C(g)", "y ~ x | g"])
def test_a_negative_two_way_variance_gives_way_to_the_larger_of_the_two(formula):
    table = crossed(20, 10, 8, seed=1)
    peer = smf.ols("y ~ x + C(g)", table).fit(cov_type="cluster", cov_kwds={"groups": table[["firm", "year"]].values})
    assert peer.cov_params().loc["x", "x"] < 0
    both, *each = (
        next(
            term
            for term in sureline.fit(formula, table, cluster=ways).summary().to_dict()["terms"]
            if term["name"] == "x"
        )
        for ways in (["firm", "year"], "firm", "year")
    )
    assert both["std_err"] == pytest.approx(max(term["std_err"] for term in each))
    assert both["upper"] >= max(term["upper"] for term in each) - 1e-12


def test_two_way_clusters_beside_absorbed_levels():
    table = years()
    within = table.assign(**(table[["x", "y"]] - table.groupby("firm")[["x", "y"]].transform("mean")))
    expected = two_way_by_hand(within[["x"]].to_numpy(), within) * 899 / 898
    assert sureline.fit("y ~ x | firm", table, cluster=["firm", "year"]).covariance() == pytest.approx(expected)


def test_three_ways_are_refused():
    with pytest.raises(SurelineError, match="one column, or two"):
        sureline.fit("y ~ x", years(), cluster=["firm", "year", "g"])


def test_the_caution_for_a_level_of_one_cluster_follows_its_error(tmp_path):
    table = panel().assign(g=lambda t: t["g"].mask(t["firm"] == 0, "solo"))
    with pytest.warns(SurelineWarning) as caught:
        model = sureline.fit("y ~ x + g", table, cluster="firm")
    model.summary().save(tmp_path / "t.md")
    assert str(caught[0].message) in (tmp_path / "t.md").read_text(encoding="utf-8").replace("\\", "")
    assert str(caught[0].message) in " ".join(str(sureline.compare(model, model)).split())
