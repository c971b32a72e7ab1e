import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import ESTIMATORS, column, found, mixed, numbers, scores, target_for
from scipy import sparse

from sureline import LinearRegression, LogisticRegression, Perceptron, SurelineError, SurelineWarning

TABLES = {
    "polars": pl.from_pandas,
    "polars, lazy": lambda table: pl.from_pandas(table).lazy(),
    "polars, categorical": lambda table: pl.from_pandas(table).cast({"site": pl.Categorical}),
    "Arrow": pa.Table.from_pandas,
    "dict": lambda table: table.to_dict("list"),
    "objects": lambda table: table.astype(object),
    "nullable": lambda table: table.convert_dtypes(),
    "Arrow-backed": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "unused levels": lambda table: table.astype({"site": pd.CategoricalDtype(["z", "a", "b", "c"])}),
    "shuffled index": lambda table: table.set_axis(table.index[::-1]),
}


@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_gives_the_same_fit(kind):
    X, y, _ = mixed()
    X = X.assign(flag=np.arange(300) % 3 == 0, y=y)
    X.loc[3, "age"], X.loc[5, "site"] = np.nan, None
    expected = LinearRegression().fit(X.dropna(), "y")
    model = LinearRegression(missing="drop").fit(TABLES[kind](X), "y")
    assert column(model, "name").tolist() == ["intercept", "dose", "age", "site[b]", "site[c]", "flag[True]"]
    assert (found(model)["n_rows"], found(model)["n_dropped"]) == (298, 2)
    assert_allclose(column(model), column(expected))
    predicted = model.predict(TABLES[kind](X))
    assert np.flatnonzero(np.isnan(predicted)).tolist() == [3, 5]
    assert_allclose(np.delete(predicted, [3, 5]), expected.predict(X.dropna()))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint8, np.int64, np.uint64, np.longdouble])
@pytest.mark.parametrize("n", [200, 200_000])
def test_every_type_of_array_is_fitted_in_float64(dtype, n):
    X, y, _ = numbers(n)
    X = np.clip(30 * X + 60, 0, 127).astype(dtype, order="F")
    assert_allclose(column(LinearRegression().fit(X, y)), column(LinearRegression().fit(X.astype(float), y)), 1e-9)


def test_dates_count_days():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=5, tz="Asia/Tokyo")})
    model = LinearRegression().fit(days, [0, 2.1, 4, 6.1, 8])
    assert model.coef_[0] == pytest.approx(2)
    assert_allclose(model.predict(pl.from_pandas(days)), model.predict(days))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_columns_are_matched_by_name(estimator):
    X, *targets = mixed()
    model = estimator().fit(X, target_for(estimator, *targets))
    assert_array_equal(scores(model, X[["site", "age", "dose"]].assign(extra="x")), scores(model, X))


def test_identifiers_are_left_out_and_named():
    X, y, _ = mixed()
    with pytest.warns(SurelineWarning, match="'id' was left out"):
        model = LinearRegression().fit(X.assign(id=[f"p{k}" for k in range(300)]), y)
    assert found(model)["dropped_terms"] == ["id"]
    assert_allclose(model.predict(X), LinearRegression().fit(X, y).predict(X))


@pytest.mark.parametrize("estimator", [LinearRegression, LogisticRegression])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, pd.DataFrame, pl.from_numpy])
def test_extra_memory_is_under_a_quarter_of_the_input(estimator, layout):
    X, *targets = numbers(400_000, 25)
    table, y = layout(X), target_for(estimator, *targets)
    estimator().fit(table, y)
    tracemalloc.start()
    estimator(n_jobs=2).fit(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "missing"), (np.inf, "infinite"), (-np.inf, "infinite")])
def test_one_bad_value_among_millions_is_found(estimator, value, cause):
    X, *targets = numbers(250_000, 9)
    X[123_457, 4] = value
    with pytest.raises(SurelineError, match=f"(?=.*{cause})(?=.*'x4')(?=.*row 123457)"):
        estimator().fit(X, target_for(estimator, *targets))


@pytest.mark.parametrize("estimator", [LinearRegression, LogisticRegression])
@pytest.mark.parametrize("row", [0, 123_457])
def test_one_missing_target_among_millions_is_dropped(estimator, row):
    X, *targets = numbers(250_000, 9)
    y = target_for(estimator, *targets).astype(float)
    y[row] = np.nan
    assert found(estimator(missing="drop").fit(X, y))["n_dropped"] == 1


def spoilt(X):
    return X.astype({"age": str}).assign(age=lambda table: table["age"].mask(table.index == 9, "5O"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X, y: (X[:0], y[:0]), "empty"),
        (lambda X, y: (X, "dos"), "Did you mean 'dose'"),
        (lambda X, y: (X, 0 * y), "one class"),
        (lambda X, y: (X, "age"), "many values"),
        (lambda X, y: (X, y[1:]), "300 rows"),
        (lambda X, y: (X, y, np.r_[1, -1, np.ones(298)]), "row 1 .* is negative"),
        (lambda X, y: (X, y, 0 * y), "Every weight is zero"),
        (lambda X, y: (X.assign(age=np.nan), y), "missing='drop'"),
        (lambda X, y: (spoilt(X), y), "'age' is mostly numbers, but has '5O' in row 9"),
        (lambda X, y: (X.set_axis(["a", "a", "b"], axis=1), y), "both named 'a'"),
        (lambda X, y: (X["age"].to_numpy(), y), "Reshape"),
        (lambda X, y: (X.to_numpy(), y), "pass a pandas or polars table"),
        (lambda X, y: (sparse.eye_array(300, 2**20 + 1), y), "limit is 1,048,576"),
        (lambda X, y: (X.assign(age=np.r_[1e300, X["age"][1:]]), y), "overflows"),
    ],
)
def test_bad_input_gets_its_cause(change, cause):
    X, _, y = mixed()
    with pytest.raises(SurelineError, match=cause):
        LogisticRegression().fit(*change(X, y))


def test_only_logistic_regression_takes_three_classes():
    X, _, _ = mixed()
    assert len(LogisticRegression().fit(X, "site").classes_) == 3
    with pytest.raises(SurelineError, match="3 classes"):
        Perceptron().fit(X, "site")


@pytest.mark.parametrize(
    "options", [{"degree": 0}, {"degree": 1.5}, {"alpha": -1}, {"missing": "fill"}, {"firth": "yes"}, {"n_jobs": 0}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(SurelineError, match=f"{next(iter(options))} is "):
        LogisticRegression(**options).fit([[0], [1]], [0, 1])


def test_too_many_terms_are_refused_by_column():
    table = pd.DataFrame({"x": np.arange(18_000.0), "postcode": [f"p{k % 6000}" for k in range(18_000)]})
    with pytest.raises(SurelineError, match=r"limit is 5,000\. Of those, 'postcode' gives 5,999"):
        LinearRegression().fit(table, table["x"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X: X.assign(site="d"), "'d', which the model has not seen"),
        (lambda X: X.assign(age=np.inf), "age is infinite"),
        (lambda X: X.assign(age=np.nan), "age is missing"),
        (lambda X: X.assign(age="old"), "must hold numbers"),
        (lambda X: X.drop(columns="age"), "no column 'age'"),
    ],
)
def test_rows_that_cannot_be_predicted_get_their_cause(change, cause):
    X, y, _ = mixed()
    with pytest.raises(SurelineError, match=cause):
        LinearRegression().fit(X, y).predict(change(X))


def test_a_path_to_predict_is_named_as_one():
    model = LinearRegression().fit([[0], [1], [2]], [1.0, 3.1, 4.9])
    with pytest.raises(SurelineError, match="read_table"):
        model.predict("rows.csv")
