"""A rate with its exposure as the weight is the count with an offset."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import column, notes

import sureline

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")


def claims(spread, unit=1.0):
    rng = np.random.default_rng(4)
    table = pd.DataFrame({"x": rng.normal(size=60), "years": rng.integers(20, 900, 60) * unit})
    table["claims"] = rng.poisson(table["years"] / unit * np.exp(-2 + 0.3 * table["x"] + rng.normal(0, spread, 60)))
    return table.assign(rate=table["claims"] / table["years"])


def counted(table):
    return sureline.fit("claims ~ x + offset(log(years))", table, model="poisson")


@pytest.mark.parametrize("unit", [1, 0.731])
@pytest.mark.parametrize(("spread", "errors"), [(0, "model"), (0.3, "robust")])
def test_a_rate_has_the_results_of_its_counts(spread, errors, unit, tmp_path):
    table = claims(spread, unit)
    sureline.fit("rate ~ x", table, model="poisson", weights="years").save(tmp_path / "rate.json")
    model, expected = sureline.load(tmp_path / "rate.json"), counted(table)
    for name in "coef", "std_err", "lower", "upper":
        assert_allclose(column(model, name), column(expected, name), rtol=1e-5)
    ours, theirs = model.summary().to_dict(), expected.summary().to_dict()
    assert (ours["errors"], ours["weight_kind"]) == (errors, "exposure")
    for name in "log_likelihood", "bic", "dispersion":
        assert ours[name] == pytest.approx(theirs[name])
    assert_allclose(model.predict(table[["x"]]) * table["years"], expected.predict(table))


def test_rounding_a_rate_hardly_moves_its_errors():
    table = claims(0.3)
    model = sureline.PoissonRegression().fit(table[["x"]], table["rate"].round(3), sample_weight=table["years"])
    assert_allclose(column(model, "std_err"), column(counted(table), "std_err"), rtol=0.01)


@pytest.mark.parametrize("kind", ["precision", "exposure"])
def test_a_stated_kind_gives_the_scaled_errors_of_the_counts(kind):
    table = claims(0.3)
    model = sureline.fit("rate ~ x", table, model="poisson", weights="years", weight_kind=kind)
    assert_allclose(column(model, "std_err"), column(counted(table), "std_err"))


def test_an_update_keeps_the_exposures():
    table = claims(0)
    model = sureline.fit("rate ~ x", table[:40], model="poisson", weights="years").update(table[40:])
    assert_allclose(column(model, "std_err"), column(counted(table[:40]).update(table[40:]), "std_err"), rtol=1e-6)


def test_rounded_amounts_keep_their_sampling_weights():
    table = claims(0).assign(w=np.linspace(1000.37, 5000.11, 60)).round({"rate": 2})
    assert sureline.fit("rate ~ x", table, model="poisson", weights="w").summary().to_dict()["errors"] == "robust"


def test_other_models_refuse_exposures():
    with pytest.raises(sureline.SurelineError, match=r"offset\(log\(years\)\)"):
        sureline.fit("rate ~ x", claims(0.3), model="negbin", weights="years")
    with pytest.raises(sureline.SurelineError, match="model='poisson'"):
        sureline.fit("rate ~ x", claims(0.3), model="gamma", weights="years", weight_kind="exposure")


def test_a_negative_binomial_of_small_fractions_is_scaled_like_a_poisson():
    models = (sureline.fit("rate ~ x", claims(0.3), model=name) for name in ("negbin", "poisson"))
    assert_allclose(*(column(model, "std_err") for model in models))


@pytest.mark.parametrize("name", ["gamma", "poisson"])
def test_an_exact_fit_says_that_its_errors_mean_nothing(name):
    assert "exact to rounding" in notes(
        sureline.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [0.2, 0.4, 0.8, 1.6]}, model=name)
    )


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize(("per", "unit"), [(1, 1000), (1, 1e6), (1e5, 1), (1e5, 1e6)])
def test_the_errors_of_a_rate_do_not_depend_on_the_unit_of_its_exposure(per, unit):
    rng = np.random.default_rng(0)
    x, people = rng.normal(size=300), rng.integers(20, 400, 300) * 1000
    k = rng.poisson(people * 2e-4 * np.exp(0.3 * x))
    table = {"x": x, "k": k, "people": people, "rate": k / people * per, "size": people / unit}
    counted = sureline.fit("k ~ x + offset(log(people))", table, model="poisson", errors="robust").summary().to_dict()
    found = sureline.fit("rate ~ x", table, model="poisson", weights="size", weight_kind="exposure").summary().to_dict()
    assert found["terms"][1]["std_err"] == pytest.approx(counted["terms"][1]["std_err"])
    assert "negbin" not in " ".join(found["notes"])  # which refuses rates
