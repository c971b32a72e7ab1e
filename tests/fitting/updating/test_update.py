"""Updates, against one fit of all the rows."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

import sureline
from sureline.cli.commands import sureline as command
from sureline.fitting.updating import approximate
from sureline.policy import POLICY

approx = pytest.approx
pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")


def rows(n, seed=0, groups="bcd", shift=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(2000 + shift, 1, n), "z": rng.uniform(1, 3, n)})
    table["g"], table["h"] = rng.choice(list(groups), n), rng.choice(["no", "yes"], n)
    table["code"], table["firm"] = table.g.map(lambda g: 3 * ord(g[0]) - 285), rng.integers(300 + 9 * seed, size=n)
    score = 0.5 * (table.x - 2000) - 0.4 * (table.z - 2) + 0.3 * (table.g == "c")
    table["y"], table["w"], table["copies"] = score + rng.normal(size=n), rng.uniform(0.5, 2, n), rng.integers(1, 4, n)
    table["yes"], table["count"] = rng.logistic(size=n) < score, rng.poisson(np.exp(score))
    table["amount"], table["spread"] = rng.gamma(2, np.exp(score)), rng.poisson(np.exp(score) * rng.gamma(3, 1, n))
    table["n"], table["k"] = 5, rng.binomial(5, expit(score))
    table["grade"] = np.digitize(score + rng.logistic(size=n), [-0.7, 0.8])
    return table


def facts(model):
    return model.summary().to_dict()


def figures(model, key):
    return np.array([each[key] for each in facts(model)["terms"] + (facts(model)["cuts"] or [])], dtype=float)


def assert_equal_fits(model, whole, table):
    assert [each["name"] for each in facts(model)["terms"]] == [each["name"] for each in facts(whole)["terms"]]
    for key in ("coef", "std_err"):
        assert figures(model, key) == approx(figures(whole, key), rel=1e-7, nan_ok=True)
    for key in ("n_rows", "n_dropped", "r_squared", "residual_sd", "aic", "dropped_terms", "weight_kind"):
        assert facts(model)[key] == approx(facts(whole)[key])
    assert model.predict_interval(table) == approx(whole.predict_interval(table), nan_ok=True)
    for name, extent in whole.model_.extents.items():
        assert vars(model.model_.extents[name]) == approx(vars(extent))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + log(z) + offset(z)", {}),
        ("y ~ x * g + h", {}),
        ("y ~ g * h + z", {"reference": {"g": "c"}}),
        ("y ~ 0 + C(code) + z", {}),
        ("y ~ poly(z, 7) + g", {}),
        ("log(amount) ~ x + g", {"weights": "w"}),
        ("y ~ x + g", {"weights": "copies", "weight_kind": "count"}),
        ("y ~ x + z + g", {"alpha": 30}),
        ("y ~ x + code + g", {}),
        ("y ~ x + g | firm", {}),
        ("y ~ x + I(firm / 7) + z | firm", {"weights": "w"}),
        ("y ~ x + C(firm)", {}),
    ],
)
def test_least_squares_equals_the_fit_of_all_the_rows(formula, options, tmp_path):
    batches = [rows(900), rows(1, 1), rows(200, 2, "ae", shift=5), rows(60, 3, "cdf")]
    batches[2].loc[:3, "z"] = np.nan
    model = sureline.fit(formula, batches[0], **options)
    for batch in batches[1:]:
        model.save(tmp_path / "m.json")
        model = sureline.load(tmp_path / "m.json").update(batch)
    table = pd.concat(batches)
    assert_equal_fits(model, sureline.fit(formula, table, **options), table)
    assert "equals the fit of all the rows" in " ".join(facts(model)["notes"])


def test_terms_that_the_first_rows_could_not_tell_apart_are_found_later():
    table = rows(40)
    table.loc[:19, "z"] = 2.5
    table.loc[:19, "g"] = "c"
    table.loc[:19, "w"] = 3 * table.x
    model = sureline.fit("y ~ x + z + w + g", table[:2], model="linear")
    for start in range(2, 40, 2):
        model = model.update(table[start : start + 2])
        if start == 18:
            assert facts(model)["dropped_terms"] == ["z", "w"]
    assert_equal_fits(model, sureline.fit("y ~ x + z + w + g", table), table)


def test_update_leaves_the_model_alone_and_partial_fit_changes_it():
    table = rows(90)
    X, y = table[["x", "z"]].to_numpy(), table.y.to_numpy()
    model = sureline.LinearRegression().partial_fit(X[:30], y[:30])
    before = model.coef_.copy()
    assert model.update(X[30:], y[30:]).coef_ == approx(sureline.LinearRegression().fit(X, y).coef_)
    assert (model.coef_ == before).all()
    weights = np.r_[np.ones(30), table.w[30:]]
    assert model.partial_fit(X[30:], y[30:], weights[30:]) is model
    assert_equal_fits(model, sureline.LinearRegression().fit(X, y, weights), X)
    with pytest.raises(sureline.SurelineError, match="had weights"):
        model.partial_fit(X, y)


@pytest.mark.parametrize(
    ("target", "options", "n_terms"),
    [
        ("yes", {}, 5),
        ("yes", {"alpha": 10}, 5),
        ("k", {"trials": "n"}, 5),
        ("count", {"model": "poisson", "errors": "model"}, 5),
        ("spread", {"model": "negbin"}, 5),
        ("amount", {"model": "gamma"}, 5),
        ("grade", {"model": "ordinal"}, 6),
        ("C(grade)", {}, 10),
    ],
)
def test_a_hundred_rows_a_term_stay_within_a_tenth_of_a_standard_error(target, options, n_terms):
    formula = f"{target} ~ x + z + g"
    options = options if target == "amount" or "alpha" in options else options | {"inference": "wald"}
    for seed in (0, 5):
        batches = [rows(100 * n_terms, seed + k) for k in range(5)]
        model = sureline.fit(formula, batches[0], **options)
        for k in range(1, 5):
            model, whole = model.update(batches[k]), sureline.fit(formula, pd.concat(batches[: k + 1]), **options)
            std_err = np.sqrt(np.square(whole.model_.uncertainty.root_by_slot).sum(axis=1))
            if "alpha" in options:
                assert model.predict_proba(batches[0]) == approx(
                    whole.predict_proba(batches[0]), abs=0.1 * std_err[0] / 4
                )
                continue
            assert np.abs(figures(model, "coef") - figures(whole, "coef")).max() > 0
            assert (np.abs(figures(model, "coef") - figures(whole, "coef")) < 0.1 * figures(whole, "std_err")).all()
            assert figures(model, "std_err") == approx(figures(whole, "std_err"), rel=0.05)
            assert facts(model)["log_likelihood"] == approx(facts(whole)["log_likelihood"], rel=0.002)
    assert "approximate" in " ".join(facts(model)["notes"])


def test_a_new_level_of_a_logistic_model_is_fitted_unless_it_has_one_outcome():
    old, new = rows(1000), rows(1000, 1, "abcd")
    model = sureline.fit("yes ~ x + g", old)
    whole = sureline.fit("yes ~ x + g", pd.concat([old, new]))
    assert figures(model.update(new), "coef") == approx(figures(whole, "coef"), rel=0.01, abs=0.005)
    with pytest.raises(sureline.SurelineError, match="a new level has only one outcome"):
        model.update(new.assign(yes=new.yes | (new.g == "a")))


@pytest.mark.parametrize(("target", "model"), [("yes", "logistic"), ("count", "poisson"), ("amount", "gamma")])
def test_a_likelihood_whose_largest_category_was_eliminated_is_updated_as_any_other(target, model, monkeypatch):
    old, new, formula = rows(1000), rows(1000, 1, "abcd"), f"{target} ~ g + x + h"
    plain = sureline.fit(formula, old, model=model).update(new)
    monkeypatch.setattr(POLICY, "many_levels", 3)
    first = sureline.fit(formula, old, model=model)
    assert first.model_.design.eliminated
    for key in ("coef", "std_err"):
        assert figures(first.update(new), key) == approx(figures(plain, key), rel=1e-4)


def assert_only_the_safeguard_refuses(monkeypatch, switched_off, formula, old, new, **options):
    """The update is refused. Without the safeguard it is made, and is further off than the note promises."""
    model = sureline.fit(formula, old, **options)
    with pytest.raises(sureline.SurelineError, match="tenth of a standard error"):
        model.update(new)
    monkeypatch.setattr(*switched_off)
    whole = sureline.fit(formula, pd.concat([old, new]), **options)
    errors = np.abs(figures(model.update(new), "coef") - figures(whole, "coef")) / figures(whole, "std_err")
    assert errors.max() > 1.5 * approximate.MOST_ERROR


def test_few_earlier_rows_leave_a_margin_for_the_error_that_new_rows_cannot_show(monkeypatch):
    no_margin = approximate, "MARGIN_FOR_FEW_ROWS", 1
    assert_only_the_safeguard_refuses(monkeypatch, no_margin, "yes ~ x + z + g", rows(30, 40), rows(10, 140))


def test_new_rows_of_the_same_means_but_another_theta_are_refused(monkeypatch):
    def counts(n, theta, seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=n)
        return pd.DataFrame({"x": x, "y": rng.poisson(np.exp(1 + x) * rng.gamma(theta, 1 / theta, n))})

    old, new = counts(1000, 20, 13), counts(500, 1 / 0.6, 113)
    assert_only_the_safeguard_refuses(monkeypatch, (approximate, "MISSED", (0, 0)), "y ~ x", old, new, model="negbin")


def test_an_update_that_moves_too_far_is_refused():
    with pytest.raises(sureline.SurelineError, match=r"tenth of a standard error.*40 rows for 5 terms"):
        sureline.fit("yes ~ x + z + g", rows(40)).update(rows(2000, 1))
    changed = rows(1000, 1)
    with pytest.raises(sureline.SurelineError, match="disagree"):
        sureline.fit("count ~ x", rows(1000), model="poisson").update(changed.assign(count=3 * changed["count"]))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ s(x)", {}, "cannot be updated. A curve"),
        ("y ~ s(copies)", {"alpha": 5}, "cannot be updated. A curve"),
        ("y ~ x + z", {"alpha": "auto"}, "A tuned penalty"),
        ("y ~ x + z", {"alpha": 1, "l1_ratio": 1}, "lasso"),
        ("y ~ x", {"errors": "robust"}, "cannot be updated. Robust errors"),
        ("yes ~ x", {"weights": "w"}, "cannot be updated. Robust errors"),
        ("y ~ x", {"cluster": "firm"}, "with cluster cannot"),
        ("y ~ x * z", {"alpha": 1}, "powers or products"),
        ("yes ~ x + C(firm)", {}, "Firth"),
        ("count ~ x | firm", {"model": "poisson"}, "absorbed"),
    ],
)
def test_what_cannot_be_updated_is_refused_by_name(formula, options, message):
    table = rows(60)
    table["firm"] %= 20
    with pytest.raises(sureline.SurelineError, match=message):
        sureline.fit(formula, table, **options).update(table)


def test_bad_new_rows_are_refused_and_change_nothing():
    table = rows(400)
    model = sureline.LogisticRegression().partial_fit(table[["x"]], table.g, classes=list("bcd"))
    before = model.coef_.copy()
    with pytest.raises(sureline.SurelineError, match=r"'e'\. The model's classes"):
        model.partial_fit(table[["x"]], table.g.replace("b", "e"))
    with pytest.raises(sureline.SurelineError, match="missing"):
        model.partial_fit(table[["x"]].mask(table.z > 2), table.g)
    assert (model.coef_ == before).all()
    with pytest.raises(sureline.SurelineError, match="first batch must have every class"):
        sureline.LogisticRegression().partial_fit(table[["x"]], table.g, classes=list("abcd"))
    with pytest.raises(sureline.SurelineError, match="not all whole"):
        sureline.fit("y ~ x", table.assign(Freq=table.copies), weights="Freq").update(table.assign(Freq=table.w))
    with pytest.raises(sureline.SurelineError, match=r"log\(z\) has no finite value"):
        sureline.fit("y ~ log(z)", table).update(table.assign(z=0))
    assert not hasattr(sureline.LinearRegression(errors="robust"), "partial_fit")


def test_the_command_updates_a_saved_model_in_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new = rows(50, groups=["north", "south"]).drop(columns="code"), rows(30, 1, ["east", "North "])
    old.to_csv("old.csv", index=False)
    new.to_csv("new.csv", index=False)
    CliRunner().invoke(command, ["fit", "old.csv", "-y", "y", "-x", "x", "-x", "g", "--save", "m.json"])
    from_python = sureline.load("m.json").update("new.csv")
    done = CliRunner().invoke(command, ["update", "m.json", "new.csv", "--save", "m.json", "--json"])
    assert json.loads(done.stdout)["n_rows"] == 80
    table = pd.concat([old, new.replace("North ", "north")])
    for model in (sureline.load("m.json"), from_python):
        assert_equal_fits(model, sureline.fit("y ~ x + g", table), table)


@pytest.mark.parametrize("size", [1, 5])
def test_batches_with_more_terms_than_rows_end_in_exact_least_squares(size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 14))
    y = X.sum(axis=1) + rng.normal(size=40)
    model = sureline.LinearRegression()
    for end in range(size, 41, size):
        model.partial_fit(X[end - size : end], y[end - size : end])
        if end == 10:
            assert model.coef_ == approx(sureline.LinearRegression(alpha=model.alpha_).fit(X[:10], y[:10]).coef_)
            assert "still more terms (15) than rows (10)" in " ".join(str(model.summary()).split())
    assert_equal_fits(model, sureline.LinearRegression().fit(X, y), X)
    assert model.alpha_ == 0


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ log(z) + x:z + x * h + g"])
def test_a_first_month_with_a_row_for_each_level_is_updated_exactly(formula, tmp_path):
    table = rows(36).assign(g=list("abcdefghijkl") * 3)
    first = sureline.fit(formula, table[:12])
    assert facts(first)["method"] == "ridge"
    first.save(tmp_path / "m.json")
    assert_equal_fits(sureline.load(tmp_path / "m.json").update(table[12:]), sureline.fit(formula, table), table)
    with pytest.raises(sureline.SurelineError, match=r"tuned penalty.*for 13 rows"):
        first.update(table[12:13].assign(g="new"))
    with pytest.raises(sureline.SurelineError, match=r"tuned penalty.*for 12 rows"):
        first.update(table[:12])


def test_a_changed_option_is_not_ignored():
    table = rows(40)
    X, y = table[["x", "z"]], table.y
    with pytest.raises(sureline.SurelineError, match="you changed alpha"):
        sureline.LinearRegression().fit(X, y).set_params(alpha=5).partial_fit(X, y)
    model = sureline.LinearRegression().fit(X, y).set_params(missing="drop")
    assert facts(model.partial_fit(X, y.mask(table.index < 3)))["n_rows"] == 77


def test_theta_is_that_of_all_the_rows_even_if_they_are_not_quite_negative_binomial(tmp_path):
    rng = np.random.default_rng(0)
    table = rows(8000)
    table["visits"] = rng.poisson(np.exp(0.5 * table.z + 1.2 * rng.normal(size=8000)))
    model = sureline.fit("visits ~ z + g", table[:2000], model="negbin", inference="wald")
    for start in range(2000, 8000, 2000):
        model.save(tmp_path / "m.json")
        model = sureline.load(tmp_path / "m.json").update(table[start : start + 2000])
    whole = sureline.fit("visits ~ z + g", table, model="negbin", inference="wald")
    assert facts(model)["theta"] == approx(facts(whole)["theta"], rel=0.005)
    assert facts(model)["aic"] == approx(facts(whole)["aic"], abs=1)
    assert figures(model, "std_err") == approx(figures(whole, "std_err"), rel=0.01)
    assert (np.abs(figures(model, "coef") - figures(whole, "coef")) < 0.05 * figures(whole, "std_err")).all()


@pytest.mark.parametrize(("target", "family"), [("amount", "gamma"), ("count", "poisson"), ("y", "linear")])
def test_precisions_of_another_size_give_the_figures_of_one_fit(target, family):
    first, second = rows(3000), rows(1000, seed=1).eval("w = w * 1.5")
    options = {"model": family, "weights": "w", "weight_kind": "precision", "errors": "model"}
    updated = sureline.fit(f"{target} ~ x + g", first, **options).update(second)
    whole = sureline.fit(f"{target} ~ x + g", pd.concat([first, second]), **options)
    assert facts(updated)["aic"] == approx(facts(whole)["aic"], abs=0.05)
    assert figures(updated, "std_err") == approx(figures(whole, "std_err"), rel=3e-3)
