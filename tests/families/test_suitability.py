"""Targets that a model cannot hold, and models that do not suit their target."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from outcome_samples import CASES, fit, outcomes
from samples import column, found, notes
from scipy.special import expit

import sureline

TABLE = outcomes()


@pytest.mark.parametrize(
    ("case", "value"), [("poisson", -1), ("negbin", -1), ("gamma", 0), ("hits", 99), ("hits", -1), ("hits", 0.5)]
)
def test_a_target_that_the_family_cannot_hold_is_refused_with_its_row(case, value):
    table = TABLE.assign(**{case: TABLE[case].astype(float).mask(TABLE.index.isin([17, 40]), value)})
    with pytest.raises(sureline.SurelineError, match=f"'{case}' is {value} .*in row 17"):
        fit(case, table)


@pytest.mark.parametrize(
    ("case", "options", "message"),
    [
        ("grade", {"order": None}, "order is not known"),
        ("grade", {"order": ["low", "good", "top"]}, "'fair', which order does not list"),
        ("grade", {"order": ["low", "fair", "low", "good", "top"]}, "'low' more than once"),
        ("grade", {"positive": "top"}, "positive picks one class"),
        ("grade", {"terms": "0 + x"}, "cuts are its intercepts"),
        ("kind", {"order": list("pqr"), "model": "logistic"}, "order needs model=.ordinal"),
        ("kind", {"errors": "scaled"}, "cannot be overdispersed"),
        ("kind", {"trials": "n"}, "must count the successes"),
        ("poisson", {"trials": "n"}, "offset"),
        ("gamma", {"firth": True}, "firth"),
        ("negbin", {"model": "poisson", "inference": "profile"}, "overdispersed"),
    ],
)
def test_options_that_cannot_work_are_refused_by_name(case, options, message):
    with pytest.raises(sureline.SurelineError, match=message):
        fit(case, TABLE, **options)


@pytest.mark.parametrize("case", ["poisson", "negbin", "hits"])
def test_no_events_at_all_are_refused(case):
    with pytest.raises(sureline.SurelineError, match="no events"):
        fit(case, TABLE.assign(**{case: 0}))


def test_rows_of_no_trials_are_left_out():
    table = pd.concat([TABLE[:3].assign(n=0, hits=0), TABLE])
    assert_allclose(column(fit("hits", table), "std_err"), column(fit("hits", TABLE), "std_err"))


def test_an_ordered_categorical_needs_no_order():
    order = ["none", *CASES["grade"]["order"]]
    table = TABLE.assign(grade=pd.Categorical(TABLE["grade"], order, ordered=True))
    assert fit("grade", table, order=None).order_ == order[1:]


def test_odds_that_are_not_proportional_are_noted_with_their_term():
    table, rng = outcomes(1000), np.random.default_rng(0)
    spread = np.searchsorted([-1, 0, 1], rng.logistic(size=1000) * np.where(table["site"] == "c", 3, 1))
    model = sureline.fit("y ~ x + site", table.assign(y=spread), model="ordinal", inference="wald")
    assert "not proportional (p < 0.0001): the effect of site" in notes(model)
    assert not any(notes(fit("grade", table[start : start + 200])) for start in range(0, 800, 40))


def wrong_model_cases():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 200)
    yield np.arange(6), [0.02, 0.1, 0.45, 0.8, 0.97, 1.0], "trials"
    yield np.arange(6), [2, 10, 45, 80, 97, 100], "trials"
    yield x, rng.poisson(np.exp(x)), "poisson"
    yield x, rng.negative_binomial(3, 3 / (3 + 12 + 5 * x)), "poisson"
    yield x, 1 + rng.binomial(4, expit(2.5 * x)), "ordinal"
    yield x, np.rint(50 + 5 * x + rng.normal(size=200)), None
    yield x, rng.uniform(0.3, 0.7, 200), None
    yield np.arange(6), [0.0, 0.17, 0.37, 0.55, 0.74, 0.93], None


@pytest.mark.parametrize(("x", "y", "advice"), list(wrong_model_cases()))
def test_least_squares_names_the_model_to_try(x, y, advice):
    said = [note for note in found(sureline.fit("y ~ x", {"x": x, "y": y}))["notes"] if "looks like" in note]
    assert [advice in note for note in said] == ([True] if advice else [])


@pytest.mark.parametrize("order", [["2", "9", "10", "11"], ["Zero", "one", "two", "three"]])
def test_numbers_held_as_text_need_no_order(order):
    table = TABLE.assign(grade=TABLE["grade"].map(dict(zip(CASES["grade"]["order"], order, strict=True))))
    assert fit("grade", table, order=None).order_ == order


def test_an_order_asks_for_the_ordinal_model():
    assert found(sureline.fit("grade ~ x", TABLE, order=CASES["grade"]["order"]))["model"] == "ordinal"


def test_the_errors_of_fractional_counts_do_not_depend_on_their_unit():
    with pytest.warns(sureline.SurelineWarning, match="not all whole"):
        model = sureline.fit("poisson ~ x", TABLE.assign(poisson=TABLE["poisson"] / 1000), model="poisson")
    counted = fit("poisson", TABLE, "x", errors="scaled")
    assert column(model, "std_err") == pytest.approx(column(counted, "std_err"))
