"""What must hold alike for every family."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from outcome_samples import CASES, SLOPE, fit, means, outcomes
from samples import column, found
from sklearn.metrics import get_scorer
from sklearn.utils.estimator_checks import check_estimator

import sureline
from sureline.policy import POLICY

TABLE = outcomes()
every_family = pytest.mark.parametrize("case", CASES)


def same(a, b, rtol=1e-7):
    for key in ("coef", "std_err"):
        assert_allclose(column(a, key), column(b, key), rtol=rtol)


@every_family
@pytest.mark.parametrize(("scale", "shift"), [(1e-60, 0), (1e60, 0), (1, 1e7)])
def test_units_do_not_matter(case, scale, shift):
    moved = TABLE.assign(x=TABLE["x"] * scale + shift)
    assert_allclose(fit(case, moved).predict_interval(moved), fit(case, TABLE).predict_interval(TABLE), rtol=1e-7)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_an_amounts_units_move_only_the_intercept(scale):
    model, plain = fit("gamma", TABLE.assign(gamma=TABLE["gamma"] * scale)), fit("gamma", TABLE)
    assert_allclose(model.predict_interval(TABLE) / scale, plain.predict_interval(TABLE), rtol=1e-8)
    assert_allclose(column(model)[0], column(plain)[0] + np.log(scale))


@every_family
def test_a_weight_is_so_many_copies_in_any_order(case):
    copied = fit(case, TABLE.loc[TABLE.index.repeat(TABLE["copies"])].sample(frac=1, random_state=0))
    weighted = fit(case, TABLE, weights="copies", weight_kind="count")
    same(weighted, copied)
    assert found(weighted)["bic"] == pytest.approx(found(copied)["bic"])


@every_family
@pytest.mark.parametrize(
    "source", [lambda t: dd.from_pandas(t, npartitions=3), lambda t: pl.DataFrame(t.to_dict("list")).lazy()]
)
def test_the_fit_does_not_depend_on_where_the_rows_are(case, source):
    same(fit(case, source(TABLE)), fit(case, TABLE))


@every_family
def test_a_large_table_started_from_its_sample_gets_the_same_answer(case, monkeypatch):
    table = outcomes(45_000)
    whole = fit(case, table)
    monkeypatch.setattr(POLICY, "small_rows", 100)
    monkeypatch.setattr("sureline.fitting.problem.COMPILE_FROM_CELLS", 0)
    assert_allclose(fit(case, table).predict_interval(TABLE), whole.predict_interval(TABLE), rtol=1e-6)


@every_family
def test_nearly_collinear_terms_keep_their_digits(case):
    table = TABLE.assign(twin=TABLE["x"] + 1e-6 * (TABLE["age"] - 50) / 9)
    close, plain = fit(case, table, "x + twin"), fit(case, table, "x + age")
    assert_allclose(means(close, table), means(plain, table), rtol=1e-6)
    assert_allclose(close.predict_interval(table), plain.predict_interval(table), rtol=1e-6)


@every_family
@pytest.mark.parametrize("errors", ["auto", "robust"])
def test_a_saved_model_is_the_same_model(case, errors, tmp_path):
    model = fit(case, TABLE, errors=errors)
    model.save(tmp_path / "m.json")
    loaded = sureline.load(tmp_path / "m.json")
    assert (type(loaded), found(loaded), str(loaded.summary())) == (type(model), found(model), str(model.summary()))
    assert_array_equal(loaded.predict_interval(TABLE), model.predict_interval(TABLE))


def test_the_reference_class_changes_no_probability():
    model = fit("kind", TABLE, reference={"kind": "q"})
    assert model.classes_.tolist() == ["p", "q", "r"]
    assert not model.coef_[1].any()
    assert_allclose(model.predict_interval(TABLE), fit("kind", TABLE).predict_interval(TABLE), rtol=1e-7)
    assert_array_equal(model.predict(TABLE), model.classes_[model.decision_function(TABLE).argmax(axis=1)])


@pytest.mark.parametrize(("case", "cluster"), [*((case, 1) for case in CASES), ("poisson", 4)])
def test_intervals_cover_the_truth(case, cluster):
    table, covered = outcomes(120 * 150, seed=1), 0
    table["poisson"] *= cluster  # events that come in fours are overdispersed
    for start in range(0, len(table), 150):
        terms = found(fit(case, table[start : start + 150]))["terms"]
        term = next(each for each in terms if each["name"] == "x")
        covered += term["lower"] < SLOPE < term["upper"]
    assert 0.88 <= covered / 120 <= 0.995


@pytest.mark.parametrize(
    ("case", "model"), [("poisson", "poisson"), ("negbin", "negbin"), ("negbin", "poisson"), ("gamma", "gamma")]
)
def test_new_observations_fall_in_their_intervals(case, model):
    new = outcomes(5000, seed=2)
    lower, upper = fit(case, outcomes(5000), model=model).predict_interval(new, 0.9, "observation").T
    # Whole bounds hold at least the share asked for, and their insides at most that.
    assert np.mean((lower <= new[case]) & (new[case] <= upper)) > 0.88
    assert np.mean((lower < new[case]) & (new[case] < upper)) < 0.92


@pytest.mark.parametrize("case", ["kind", "grade"])
def test_scikit_learns_scorers_match_probabilities_to_classes(case):
    model = fit(case, TABLE)
    score = get_scorer("neg_log_loss")(model, TABLE, TABLE[case])
    assert score == pytest.approx(found(model)["log_likelihood"] / len(TABLE))


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", ["Poisson", "NegativeBinomial", "Gamma", "Ordinal"])
def test_scikit_learns_checks(name):
    results = check_estimator(getattr(sureline, f"{name}Regression")(inference="wald"))
    assert sum(result["status"] == "passed" for result in results) > 40
