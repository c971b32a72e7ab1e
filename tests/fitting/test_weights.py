"""Whole-number weights are asked about, unless the input says what they mean."""

import pickle

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import wls

import sureline

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": rng.normal(size=40), "n": rng.integers(2, 60, 40), "one": 1, "sd": [0.5, 0.25] * 20})
TABLE = TABLE.assign(y=np.exp(rng.normal(size=40)), k=rng.poisson(3, 40), ill=rng.integers(0, 2, 40))


def kind_of(model):
    return model.summary().to_dict()["weight_kind"]


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
@pytest.mark.parametrize(
    ("formula", "keywords", "kinds"),
    [
        ("y ~ x", {}, "count precision sampling"),
        ("y ~ x", {"weights": "n^2"}, "count precision sampling"),
        ("y ~ x", {"weights": "n * (n - 1) / 2"}, "count precision sampling"),
        ("y ~ x", {"weights": TABLE["n"].to_numpy()}, "count precision sampling"),
        ("y ~ x", {"errors": "model"}, "count precision"),
        ("y ~ s(x)", {}, "count precision sampling"),
        ("y ~ x | k", {}, "count precision sampling"),
        ("y ~ x", {"alpha": 1.0}, "count precision sampling"),
        ("y ~ x + sd", {"alpha": 0.1, "l1_ratio": 1}, "count precision sampling"),
        ("y ~ x", {"model": "gamma"}, "count precision sampling"),
        ("ill ~ x", {}, "count sampling"),
        ("k ~ x", {"model": "poisson"}, "count exposure sampling"),
        ("k ~ x", {"model": "negbin"}, "count sampling"),
        ("k ~ x", {"model": "ordinal"}, "count sampling"),
        ("k ~ x", {"trials": "20"}, "count sampling"),
    ],
)
def test_each_kind_that_is_offered_settles_it(formula, keywords, kinds):
    keywords = {"weights": "n"} | keywords
    with pytest.raises(sureline.SurelineError) as caught:
        sureline.fit(formula, TABLE, **keywords)
    error = pickle.loads(pickle.dumps(caught.value))
    assert list(error.choices) == kinds.split()
    for kind, meaning in error.choices.items():
        assert f"weight_kind={kind!r}: {meaning}" in str(error)
        assert kind_of(sureline.fit(formula, TABLE, **keywords, **{error.option: kind})) == kind


def test_group_means_get_the_errors_of_weighted_least_squares():
    terms = sureline.fit("y ~ x", TABLE, weights="n", weight_kind="precision").summary().to_dict()["terms"]
    assert [each["std_err"] for each in terms] == pytest.approx(wls("y ~ x", TABLE, weights=TABLE.n).fit().bse.tolist())


@pytest.mark.parametrize("header", ["Freq", "frequency", "Freq.", "度数", "度数（人）"])
def test_a_header_that_says_frequency_settles_it(header):
    table = TABLE.rename(columns={"n": header})
    assert kind_of(sureline.fit("y ~ x", table, weights=header)) == "count"
    assert kind_of(sureline.fit("y ~ x", table, weights=table[header])) == "count"


@pytest.mark.parametrize(("weights", "kind"), [("one", "count"), ("1 / sd^2", "precision"), ("sd^-2", "precision")])
def test_ones_and_divisions_settle_it(weights, kind):
    assert kind_of(sureline.fit("y ~ x", TABLE, weights=weights)) == kind


def test_sample_weight_means_copies_but_an_estimators_weights_are_asked_about():
    assert kind_of(sureline.LinearRegression().fit(TABLE[["x"]], TABLE.y, sample_weight=TABLE.n)) == "count"
    with pytest.raises(sureline.SurelineError, match="weight_kind"):
        sureline.LinearRegression(formula="y ~ x", weights="n").fit(TABLE)


def test_an_update_does_not_guess_either():
    with pytest.raises(sureline.SurelineError, match="were all 1"):
        sureline.fit("y ~ x", TABLE, weights="one").update(TABLE.assign(one=TABLE.n))


def test_the_command_line_gives_each_choice_a_line(cli):
    TABLE.to_csv("t.csv", index=False)
    _, *lines = cli("fit", "t.csv", "-f", "y ~ x", "--weights", "n").error.splitlines()
    assert [line.split(":")[0] for line in lines] == [
        f"  --weight-kind {k}" for k in ("count", "precision", "sampling")
    ]
