"""Random effects, against the dense normal likelihood, direct integration and the classical analysis of variance."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import sureline
from sureline import SurelineError
from sureline.fitting import mixed
from sureline.policy import POLICY


def panel(seed=0, n=240):
    """Subjects lie within sites, and cross items. The design is unbalanced."""
    rng = np.random.default_rng(seed)
    g, item, x = rng.integers(0, 24, n), rng.integers(0, 9, n), rng.normal(3, 2, n)
    f = rng.choice(list("abc"), n)
    score = 0.2 * x + rng.normal(0, 0.8, 24)[g] + rng.normal(0, 0.3, 24)[g] * (x - 3) + rng.normal(0, 0.6, 9)[item]
    score += rng.normal(0, 0.9, 6)[g // 4] + rng.normal(0, 0.5, (24, 3))[g, np.searchsorted(list("abc"), f)] - 0.6
    table = pd.DataFrame({"g": g, "site": g // 4, "item": item, "x": x, "f": f, "y": score + rng.normal(0, 0.7, n)})
    counts = rng.poisson(np.exp(score / 2 + 1) * rng.gamma(4, 1 / 4, n))
    amounts = np.exp(score / 3) * rng.gamma(6, 1 / 6, n)
    return table.assign(b=rng.binomial(1, special.expit(score)), k=counts, amount=amounts, w=rng.uniform(0.5, 2, n))


def summary(formula, table, **options):
    return sureline.fit(formula, table, **options).summary().to_dict()


def column(found, key, part="terms"):
    return np.array([each[key] for each in found[part]])


def written_out(found, table):
    """The random effects' columns, and their covariance."""
    values = {"intercept": 1.0, "x": table.x, "f[a]": table.f == "a", "f[b]": table.f == "b", "f[c]": table.f == "c"}
    columns, keys = [], []
    for each in found["random"]:
        labels = table[each["group"].split(":")].astype(str).agg(":".join, axis=1)
        for level in labels.unique():
            columns.append((labels == level) * values[each["name"]] * 1.0)
            keys.append((each["group"], level, each["name"], each["sd"]))
    pairs = {(each["group"], frozenset(each["names"])): each["value"] or 0 for each in found["correlations"]}
    covariance = [
        [a[3] * b[3] * (a[:2] == b[:2]) * pairs.get((a[0], frozenset([a[2], b[2]])), a[2] == b[2]) for b in keys]
        for a in keys
    ]
    return np.transpose(columns), np.array(covariance), [key[:3] for key in keys]


def restricted(V, X, y):
    inverse = np.linalg.inv(V)
    information = X.T @ inverse @ X
    coef = np.linalg.solve(information, X.T @ inverse @ y)
    determinants = np.linalg.slogdet(V)[1] + np.linalg.slogdet(information)[1]
    misfit = (y - X @ coef) @ inverse @ (y - X @ coef)
    return determinants + misfit + (len(y) - X.shape[1]) * np.log(2 * np.pi), coef, np.linalg.inv(information)


STRUCTURES = [
    "(1 | g)",
    "(x | g)",
    "(x || g)",
    "(0 + x | g)",
    "(0 + f | g)",
    "(1 | site / g)",
    "(1 | g / f)",
    "(1 | g) + (1 | item)",
    "(x | g) + (x | site) + (x | item)",
]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("random", STRUCTURES)
def test_a_linear_fit_is_that_of_the_dense_likelihood(random, weights):
    table = panel()
    model = sureline.fit(
        f"y ~ x + {random}", table, **({"weights": "w", "weight_kind": "precision"} if weights else {})
    )
    found, X, y = model.summary().to_dict(), np.c_[np.ones(len(table)), table.x], table.y.to_numpy()
    Z, G, keys = written_out(found, table)
    noise = np.diag(found["residual_sd"] ** 2 / (table.w if weights else np.ones(len(y))))
    criterion, coef, covariance = restricted(V := Z @ G @ Z.T + noise, X, y)
    assert found["reml_criterion"] == pytest.approx(criterion, abs=1e-5)
    assert column(found, "coef") == pytest.approx(coef, rel=1e-5)
    assert model.covariance() == pytest.approx(covariance, rel=1e-5)

    rng = np.random.default_rng(0)
    for _ in range(4):  # no nearby spreads do better
        stretch = {key[::2]: np.exp(rng.normal(0, 0.02)) for key in keys}
        turned = Z * [stretch[key[::2]] for key in keys]
        assert restricted(turned @ G @ turned.T + noise, X, y)[0] > criterion - 1e-7

    gain = G @ Z.T @ np.linalg.inv(V)
    levels = {row[:3]: row[3:] for row in model.random_effects().rows()}
    estimates, errors = np.transpose([levels[key] for key in keys])
    assert estimates == pytest.approx(gain @ (y - X @ coef), abs=1e-5)
    assert errors == pytest.approx(np.sqrt(np.diag(G - gain @ Z @ G).clip(0)), abs=1e-5)
    assert model.predict(table) == pytest.approx(X @ coef + Z @ estimates, abs=1e-4)

    # Each interval rests on the error of the prediction, and has the t of the fixed part.
    moved = X - Z @ gain @ X
    variance = np.diag(moved @ covariance @ moved.T + Z @ (G - gain @ Z @ G) @ Z.T)
    own, average = (np.diff(model.predict_interval(each)).ravel() for each in (table, table[["x", "f"]]))
    assert (own / average) ** 2 == pytest.approx(variance / np.diag(X @ covariance @ X.T), rel=1e-4)


def test_the_log_likelihood_is_the_maximum_of_the_plain_one():
    table = panel()
    X, Z = np.c_[np.ones(len(table)), table.x], pd.get_dummies(table.g).to_numpy(float)

    def loss(logs):
        V = np.exp(logs[0]) * Z @ Z.T + np.exp(logs[1]) * np.eye(len(X))
        return -stats.multivariate_normal.logpdf(table.y, X @ restricted(V, X, table.y.to_numpy())[1], V)

    least, found = optimize.minimize(loss, [0, 0]).fun, summary("y ~ x + (1 | g)", table)
    assert [found["log_likelihood"], found["aic"]] == pytest.approx([-least, 2 * least + 8], abs=1e-4)


def test_a_balanced_split_plot_has_the_classical_tests():
    rng, (plot, part) = np.random.default_rng(1), np.divmod(np.arange(48), 4)
    y = rng.normal(size=12)[plot] + rng.normal(size=48)
    found = summary("y ~ C(a) + C(b) + (1 | plot)", {"plot": plot, "a": plot % 3, "b": part, "y": y})
    between = stats.f_oneway(*y.reshape(4, 3, 4).mean(axis=2).T)
    assert column(found, "df_denominator", "tests") == pytest.approx([9, 33], rel=1e-3)
    assert [found["tests"][0][key] for key in ("statistic", "p_value")] == pytest.approx(list(between), rel=1e-3)
    assert found["icc"]["plot"] == pytest.approx(1 / (1 + (found["residual_sd"] / found["random"][0]["sd"]) ** 2))


def test_many_crossed_levels_keep_nearly_the_same_intervals(monkeypatch):
    table, formula = panel(n=500), "y ~ x + (1 | g) + (1 | item)"
    whole = sureline.fit(formula, table)
    monkeypatch.setattr(mixed, "KEPT_COVARIANCES", 0)
    brief = sureline.fit(formula, table)
    assert np.diff(brief.predict_interval(table)) == pytest.approx(np.diff(whole.predict_interval(table)), rel=0.08)
    assert brief.random_effects()["std_err"].to_numpy() == pytest.approx(whole.random_effects()["std_err"].to_numpy())


FAMILIES = {
    "logit": ("b", {}, lambda y, z, _: stats.binom.logpmf(y, 1, special.expit(z))),
    "probit": ("b", {"link": "probit"}, lambda y, z, _: special.log_ndtr((2 * y - 1) * z)),
    "cloglog": ("b", {"link": "cloglog"}, lambda y, z, _: np.where(y, np.log(-np.expm1(-np.exp(z))), -np.exp(z))),
    "poisson": ("k", {"model": "poisson", "errors": "model"}, lambda y, z, _: stats.poisson.logpmf(y, np.exp(z))),
    "negbin": (
        "k",
        {"model": "negbin"},
        lambda y, z, theta: stats.nbinom.logpmf(y, theta, 1 / (1 + np.exp(z) / theta)),
    ),
    "gamma": ("amount", {"model": "gamma"}, lambda y, z, share: stats.gamma.logpdf(y, 1 / share, 0, np.exp(z) * share)),
}


def slopes(function, at, step=1e-3):
    """The gradient and the Hessian."""
    steps = np.eye(len(at)) * step

    def gradient(at):
        return np.array([function(at + each) - function(at - each) for each in steps]) / (2 * step)

    return gradient(at), np.array([gradient(at + each) - gradient(at - each) for each in steps]) / (2 * step)


def check_maximum(log_likelihood, found, spreads):
    shape = found["theta"] or found["dispersion"]
    at = np.r_[column(found, "coef"), spreads, [shape] if shape else []]
    gradient, hessian = slopes(log_likelihood, at)
    covariance = np.linalg.inv(-hessian)
    assert found["log_likelihood"] == pytest.approx(log_likelihood(at), abs=2e-3)
    assert gradient @ covariance @ gradient < 1e-3
    assert column(found, "std_err") == pytest.approx(np.sqrt(covariance.diagonal()[:2]), rel=0.01)


@pytest.mark.parametrize("family", FAMILIES)
def test_one_intercept_has_the_likelihood_of_direct_integration(family):
    table, (target, options, density) = panel(n=120), FAMILIES[family]
    found = summary(f"{target} ~ x + (1 | g)", table, **options)
    grid, members = np.linspace(-7, 7, 141), pd.get_dummies(table.g).to_numpy(float).T

    def log_likelihood(at):
        scores = (at[0] + at[1] * table.x.to_numpy())[:, None] + at[2] * grid
        by_level = members @ density(table[target].to_numpy()[:, None], scores, at[-1]).clip(-1e5)
        return special.logsumexp(by_level + stats.norm.logpdf(grid), b=0.1, axis=1).sum()

    assert found["method"] == "quadrature"
    check_maximum(log_likelihood, found, column(found, "sd", "random"))


@pytest.mark.parametrize("family", ["logit", "cloglog", "negbin", "gamma"])
def test_several_groupings_have_laplaces_approximation(family):
    table, (target, options, density) = panel(n=300), FAMILIES[family]
    found = summary(f"{target} ~ x + (1 | g) + (1 | item) + (1 | site)", table, **options)
    y, x, columns = table[target].to_numpy(), table.x.to_numpy(), [table.g, table.item, table.site]
    columns, u = [pd.get_dummies(each).to_numpy(float) for each in columns], np.zeros(24 + 9 + 6)

    def log_likelihood(at):
        Z, mode = np.hstack([each * sd for each, sd in zip(columns, at[2:5], strict=True)]), u
        for _ in range(3 if u.any() else 15):
            low, middle, high = density(y, at[0] + at[1] * x + Z @ mode + np.c_[[-0.01, 0, 0.01]], at[-1])
            hessian = Z.T * ((2 * middle - low - high) / 1e-4) @ Z + np.eye(len(u))
            value = middle.sum() - mode @ mode / 2 - np.linalg.slogdet(hessian)[1] / 2
            mode = mode + np.linalg.solve(hessian, Z.T @ (high - low) / 0.02 - mode)
        u[:] = mode
        return value

    assert found["method"] == "laplace"
    check_maximum(log_likelihood, found, column(found, "sd", "random"))


def test_trials_and_counted_weights_stand_for_their_rows():
    table = panel().assign(x=lambda t: (t.x > 3) * 1)
    whole = summary("b ~ x + (1 | g)", table)
    trials = table.groupby(["g", "x"]).b.agg(["sum", "size"]).reset_index()
    counted = table.groupby(["g", "x", "b"]).size().reset_index(name="n")
    for found in (
        summary("sum ~ x + (1 | g)", trials, trials="size", errors="model"),
        summary("b ~ x + (1 | g)", counted, weights="n", weight_kind="count"),
    ):
        assert column(found, "coef") == pytest.approx(column(whole, "coef"), abs=2e-3)
        assert column(found, "std_err") == pytest.approx(column(whole, "std_err"), rel=2e-3)


def test_an_offset_moves_its_coefficient():
    table = panel()
    plain, moved = (summary(f"k ~ x{each} + (1 | g)", table, model="negbin") for each in ("", " + offset(x / 4)"))
    assert column(moved, "coef") == pytest.approx(column(plain, "coef") - [0, 0.25], abs=1e-3)


def test_overdispersion_widens_the_errors_of_terms_within_groups():
    table = panel(n=600).assign(treated=lambda t: t.g % 2)
    formula = "k ~ x + treated + (1 | g)"
    with pytest.warns(Warning, match="overdispersed"):
        found, trusted = (summary(formula, table, model="poisson", errors=each) for each in ("auto", "model"))
    ratios = column(found, "std_err") / column(trusted, "std_err")
    assert found["errors"] == "scaled"
    assert ratios[1] == pytest.approx(found["dispersion"] ** 0.5, rel=0.02)
    assert 1 < ratios[2] < 1.1


@pytest.mark.parametrize(("target", "options"), [("y", {}), ("b", {}), ("k", {"model": "negbin"})])
def test_units_and_the_order_of_rows_change_nothing(target, options):
    table, formula = panel(), f"{target} ~ x + (x | g)"
    moved = table.assign(x=2000 + table.x / 1000, g="s" + (50 - table.g).astype(str))[::-1]
    first, second = (sureline.fit(formula, each, **options) for each in (table, moved))
    a, b = first.summary().to_dict(), second.summary().to_dict()
    assert b["log_likelihood"] == pytest.approx(a["log_likelihood"], abs=1e-4)
    assert b["terms"][1]["std_err"] == pytest.approx(1000 * a["terms"][1]["std_err"], rel=2e-3)
    assert b["random"][1]["sd"] == pytest.approx(1000 * a["random"][1]["sd"], rel=5e-3)
    assert second.predict_interval(moved)[::-1] == pytest.approx(first.predict_interval(table), rel=5e-3, abs=1e-3)


@pytest.mark.parametrize("spread", [1e-2, 1e2, 1e4])
def test_any_ratio_of_spreads_gives_the_analysis_of_variance(spread):
    rng, size = np.random.default_rng(0), 3 if spread > 1 else 30_000
    y = 1e6 + rng.normal(0, spread, (10, 1)) + rng.normal(size=(10, size))
    found = summary("y ~ 1 + (1 | g)", {"g": np.repeat(np.arange(10), size), "y": y.ravel()})
    within = y.var(axis=1, ddof=1).mean()
    assert found["residual_sd"] ** 2 == pytest.approx(within, rel=2e-3)
    assert found["random"][0]["sd"] ** 2 == pytest.approx(y.mean(axis=1).var(ddof=1) - within / size, rel=2e-3)
    assert found["terms"][0]["df"] == pytest.approx(9, rel=0.02)


def test_a_variance_of_zero_and_a_correlation_of_one_are_results():
    rng, (g, x) = np.random.default_rng(0), np.divmod(np.arange(120), 6)
    noise = rng.normal(size=(20, 6))
    basis = np.linalg.qr(np.c_[np.ones(6), np.arange(6)])[0]
    noise = (noise - 0.7 * noise @ basis @ basis.T).ravel()  # the levels' lines differ less than chance would have it
    flat, plain = (summary(each, {"g": g, "x": x, "y": noise}) for each in ("y ~ x + (x | g)", "y ~ x"))
    assert column(flat, "sd", "random").tolist() == [0, 0]
    assert flat["correlations"][0]["value"] is None
    assert column(flat, "p_value") == pytest.approx(column(plain, "p_value"), rel=1e-4)
    fan = summary("y ~ x + (x | g)", {"g": g, "x": x, "y": noise + rng.normal(size=20)[g] * (1 + x)})
    assert fan["correlations"] == [{"group": "g", "names": ["intercept", "x"], "value": pytest.approx(1, abs=1e-12)}]


@pytest.mark.parametrize(("target", "options"), [("y", {}), ("b", {})])
@pytest.mark.parametrize("random", ["(1 | g)", "(x | g) + (1 | site) + (1 | item:f)"])
def test_a_levels_rows_may_lie_in_any_partition(target, options, random, monkeypatch):
    table, formula = panel(), f"{target} ~ x + {random}"
    whole = summary(formula, table, **options)
    monkeypatch.setattr(POLICY, "small_rows", 50)
    monkeypatch.setattr(POLICY, "sample_rows", 30)
    parted = summary(formula, dd.from_pandas(table, npartitions=3), **options)
    assert parted["log_likelihood"] == pytest.approx(whole["log_likelihood"], abs=1e-3)
    assert column(parted, "std_err") == pytest.approx(column(whole, "std_err"), rel=2e-3)


def test_new_levels_get_the_average_and_a_saved_model_predicts_the_same(tmp_path):
    table = panel()
    model = sureline.fit("y ~ x + (x | site / g) + (1 | item)", table)
    found, new = model.summary().to_dict(), {"x": [5.0], "g": [99], "site": [99], "item": ["new"]}
    assert model.predict(new) == model.predict({"x": [5.0]}) == pytest.approx(column(found, "coef") @ [1, 5])
    widths = [np.diff(model.predict_interval(each, kind="observation")).mean() for each in (new, table.assign(x=5))]
    assert widths[0] > 1.5 * widths[1]
    model.save(tmp_path / "m.json")
    loaded = sureline.load(tmp_path / "m.json")
    assert loaded.summary().to_dict() == found
    assert np.array_equal(loaded.predict_interval(table), model.predict_interval(table))


def test_a_comparison_uses_one_approximation_for_both_models():
    table = panel()
    smaller, larger = (sureline.fit(f"b ~ x + {each}", table) for each in ("(1 | g)", "(1 | g) + (1 | item)"))
    (test,) = sureline.compare(smaller, larger).to_dict()["tests"]
    rise = larger.summary().to_dict()["log_likelihood"] - smaller.model_.random.laplace
    assert [test["df"], test["statistic"]] == pytest.approx([1, 2 * rise])
    assert sureline.compare(sureline.fit("b ~ x + (0 + x | g)", table), larger).to_dict()["tests"] == []


@pytest.mark.parametrize("target", ["y", "b"])
def test_a_curve_is_told_from_the_levels(target):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(100), 20)
    x, effects = rng.uniform(0, 3, len(g)), rng.normal(size=100)
    score = 1.5 * np.sin(3 * x) + (effects - effects.mean())[g]
    table = {"x": x, "g": g, "y": score + rng.normal(0, 0.5, len(g)), "b": rng.binomial(1, special.expit(score))}
    model, grid = sureline.fit(f"{target} ~ s(x) + (1 | g)", table), np.linspace(0.3, 2.7, 9)
    fitted = model.predict({"x": grid}) if target == "y" else model.decision_function({"x": grid})
    assert fitted == pytest.approx(1.5 * np.sin(3 * grid), abs=0.1 if target == "y" else 0.4)
    assert model.summary().to_dict()["random"][0]["sd"] == pytest.approx(effects.std(), rel=0.15)
    assert model.summary().to_dict()["tests"][0]["p_value"] < 1e-10


def test_separation_is_named_and_gets_a_finite_estimate():
    table = panel().assign(b=lambda t: t.b * (t.f != "c"))
    with pytest.warns(Warning, match=r"f\[c\]"):
        found = summary("b ~ f + (1 | g)", table)
    assert found["separation"] == "quasi"
    assert -12 < found["terms"][2]["coef"] < -3
    with pytest.raises(SurelineError, match=r"f\[c\]"):
        sureline.fit("b ~ f + (1 | g)", table, firth=False)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + (1 | one)", {}, "one has only one level"),
        ("y ~ x + (1 | row)", {}, "row has a level for every row"),
        ("b ~ x + (1 | row)", {}, "row has a level for every row"),
        ("y ~ x + (x | pair)", {}, "240 random effects for 240 rows"),
        ("y ~ x + (site | g)", {}, "site never changes within a level of g"),
        ("y ~ x + (C(site) | g)", {}, "site never changes within a level of g"),
        ("y ~ (1 | g) + (x | g)", {}, "intercept twice"),
        ("y ~ (x + I(2 * x) | g)", {}, "repeat one another"),
        ("y ~ C(g) + (1 | g)", {}, "already give each level of g its own intercept"),
        ("b ~ C(g) + (1 | site)", {}, "already give each level of site"),
        ("y ~ (1 | g) + (1 | site:g)", {}, "into the same groups"),
        ("y ~ (C(pair) | site)", {}, "the limit is 30"),
        ("site ~ x + (1 | g)", {"model": "linear"}, "fit site exactly"),
        ("site ~ x + (x | g)", {"model": "linear"}, "fit site exactly"),
        ("one ~ x + (1 | g)", {"model": "linear"}, "fit one exactly"),
        ("odd ~ x + (1 | g)", {}, "odd never changes within a level of g"),
        ("above ~ x + (1 | g)", {}, "the terms predict above perfectly"),
        ("y ~ x + (1 | g) | item", {}, "cannot go with"),
        ("f ~ x + (1 | g)", {}, "cannot go with"),
        ("y ~ x + (1 | g)", {"cluster": "g"}, "cannot go with"),
        ("y ~ x + (1 | g)", {"alpha": 1.0}, "cannot go with"),
    ],
)
def test_what_the_rows_cannot_support_is_refused_by_name(formula, options, message):
    table = panel().assign(one=1, row=np.arange(240), pair=np.arange(240) // 2, odd=lambda t: t.g % 2)
    with pytest.raises(SurelineError, match=message):
        sureline.fit(formula, table.assign(above=(table.x > table.g / 4) * 1), **options)


def test_too_many_crossed_levels_are_refused(monkeypatch):
    monkeypatch.setattr(POLICY, "most_other_levels", 8)
    sureline.fit("y ~ x + (1 | g / f) + (1 | site)", panel())
    with pytest.raises(SurelineError, match="cross g have 9 random effects"):
        sureline.fit("y ~ x + (1 | g) + (1 | item)", panel())


def test_a_trend_may_have_a_random_intercept_for_each_of_its_values():
    table = panel()
    same, apart = (sureline.fit(f"y ~ item + (1 | {g})", table.assign(copy=table.item)) for g in ("item", "copy"))
    assert same.summary().to_dict()["findings"][0] == apart.summary().to_dict()["findings"][0]
    assert same.effects(table).equals(apart.effects(table))
    assert same.invert(0.0) == apart.invert(0.0)


def test_counted_rows_give_the_linear_fit_of_their_copies():
    table = panel().assign(n=lambda t: 1 + t.item % 3)
    counted = summary("y ~ x + (x | g)", table, weights="n", weight_kind="count")
    copied = summary("y ~ x + (x | g)", table.loc[table.index.repeat(table.n)])
    assert counted["reml_criterion"] == pytest.approx(copied["reml_criterion"])
    assert column(counted, "df") == pytest.approx(column(copied, "df"), rel=1e-3)


@pytest.mark.parametrize("target", ["y", "b"])
def test_sparse_crossings_give_the_fit_of_dense_ones(target, monkeypatch):
    rng = np.random.default_rng(0)
    g, item, x = np.repeat(np.arange(300), 3), rng.integers(0, 130, 900), rng.normal(size=900)
    y = rng.normal(size=300)[g] + rng.normal(size=130)[item] * (1 + x / 2) + rng.normal(size=900)
    table, formula = {"g": g, "item": item, "x": x, "y": y, "b": y > 0}, f"{target} ~ x + (1 | g) + (x | item)"
    dense = summary(formula, table)
    monkeypatch.setattr("sureline.linalg.sparse.LEAST_CELLS", 0)
    monkeypatch.setattr("sureline.solvers.variances.BULKY_WIDTH", 0)
    sparse = summary(formula, table)
    assert sparse["log_likelihood"] == pytest.approx(dense["log_likelihood"], abs=1e-4)
    assert column(sparse, "std_err") == pytest.approx(column(dense, "std_err"), rel=1e-3)


def yearly():
    """Each level has a trend of its own over calendar years."""
    rng = np.random.default_rng(0)
    g, x = np.repeat(np.arange(12), 15), np.tile(np.arange(2001, 2016), 12)
    score = rng.normal(0, 0.5, 12)[g] + rng.normal(0, 0.1, 12)[g] * (x - 2008)
    counts = {"k": rng.poisson(np.exp(score + 4)), "hits": rng.binomial(300, special.expit(score))}
    return pd.DataFrame({"g": g, "x": x, "y": score + rng.normal(0, 0.1, 180), "n": 300, **counts})


def test_uncorrelated_slopes_on_years_reach_the_higher_of_two_maxima():
    table = yearly()
    X, same = np.c_[np.ones(180), table.x], table.g.to_numpy()[:, None] == table.g.to_numpy()

    def criterion(logs):
        V = same * (X * np.exp(2 * logs[:2]) @ X.T) + np.exp(2 * logs[2]) * np.eye(180)
        return restricted(V, X - [0, 2008], table.y.to_numpy())[0]

    best = optimize.minimize(criterion, np.log([200, 0.1, 0.1]), method="Nelder-Mead", options={"fatol": 1e-3})
    found = summary("y ~ x + (x || g)", table)
    assert found["reml_criterion"] == pytest.approx(best.fun, abs=1e-2)
    assert column(found, "sd", "random") == pytest.approx(np.exp(best.x[:2]), rel=1e-2)


@pytest.mark.parametrize(
    ("target", "options"), [("k", {"model": "poisson"}), ("k", {"model": "negbin"}), ("hits", {"trials": "n"})]
)
def test_so_do_those_of_other_families(target, options):
    free, tied = (summary(f"{target} ~ x + (x {bar} g)", yearly(), **options) for bar in ("|", "||"))
    assert tied["random"][1]["sd"] == pytest.approx(free["random"][1]["sd"], rel=0.1)


@pytest.mark.parametrize(
    ("values", "slope", "centred"),
    [
        (np.positive, "x", "I(x - 2008)"),
        (np.negative, "x", "I(x + 2008)"),
        (np.positive, "log(x)", "I(log(x) - 7.605)"),
        (lambda x: pd.to_datetime(10 * x, unit="D"), "x", "I(x - 20080)"),
    ],
)
@pytest.mark.parametrize(("bar", "words"), [("|", "say little"), ("||", "may be far off")])
def test_intercepts_far_from_the_data_get_a_note_that_centres_them(values, slope, centred, bar, words):
    table = yearly().assign(x=lambda each: values(each.x))
    far, near = (summary(f"y ~ {slope} + ({each} {bar} g)", table) for each in (slope, centred))
    [note] = far["notes"]
    assert words in note
    assert centred in note
    assert near["notes"] == []
    assert near["random"][0]["sd"] == pytest.approx(table.groupby("g").y.mean().std(), rel=0.01)
    assert (far["reml_criterion"] == pytest.approx(near["reml_criterion"])) == (bar == "|")


def test_a_new_level_that_differs_only_in_case_is_warned_of():
    rng = np.random.default_rng(0)
    table = {"g": np.repeat(["Ann", "Bob", "Cy", "Di"], 8), "y": np.repeat([0, 3, 6, 9], 8) + rng.normal(size=32)}
    model = sureline.fit("y ~ 1 + (1 | g)", table)
    with pytest.warns(sureline.SurelineWarning, match="g = 'ann' is predicted as a new level.*'Ann'") as caught:
        predicted = model.predict({"g": ["Eve", "ann"]})
    assert (predicted[0], caught[0].filename) == (predicted[1], __file__)
