"""Targets that a model cannot hold, and the order of classes."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from outcome_samples import CASES, fit, outcomes
from samples import column, found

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


@pytest.mark.parametrize("order", [["2", "9", "10", "11"], ["Zero", "one", "two", "three"]])
def test_numbers_held_as_text_need_no_order(order):
    table = TABLE.assign(grade=TABLE["grade"].map(dict(zip(CASES["grade"]["order"], order, strict=True))))
    assert fit("grade", table, order=None).order_ == order


def test_an_order_asks_for_the_ordinal_model():
    assert found(sureline.fit("grade ~ x", TABLE, order=CASES["grade"]["order"]))["model"] == "ordinal"


@pytest.mark.parametrize(("terms", "errors"), [("x", "robust"), ("1", "scaled")])
@pytest.mark.parametrize("unit", [1000, 0.37])
def test_the_errors_of_fractional_counts_do_not_depend_on_their_unit(unit, terms, errors):
    """With x, the expected counts differ so much that the errors are robust."""
    with pytest.warns(sureline.SurelineWarning, match="not all whole"):
        model = sureline.fit(f"poisson ~ {terms}", TABLE.assign(poisson=TABLE["poisson"] / unit), model="poisson")
    counted = fit("poisson", TABLE, terms, errors=errors)
    assert column(model, "std_err") == pytest.approx(column(counted, "std_err"))
