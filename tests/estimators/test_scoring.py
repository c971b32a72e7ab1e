"""Scores and searches on tables with gaps and rare values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import sureline
from sureline import LinearRegression, LogisticRegression, SurelineError

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=90), "site": rng.choice(["a", "b"], 90)})
Y, WEIGHT = 2 * X["x"] + rng.normal(size=90), rng.integers(1, 4, 90)
GAPS = X.assign(x=X["x"].mask(X.index % 7 == 0), site=X["site"].mask(X.index % 11 == 0))


@pytest.mark.parametrize(
    ("estimator", "y", "metric"),
    [
        (LinearRegression, Y, r2_score),
        (LogisticRegression, Y > 0, accuracy_score),
        (LogisticRegression, (Y > 0) * 1, accuracy_score),
        (LogisticRegression, pd.cut(Y, 3, labels=["low", "mid", "high"]).astype(str), accuracy_score),
        (sureline.Perceptron, Y > 0, accuracy_score),
    ],
)
def test_rows_with_gaps_are_left_out_of_a_score(estimator, y, metric):
    holed = y.mask(y.index == 1)
    model, whole = estimator(missing="drop").fit(GAPS, holed), GAPS.notna().all(axis=1) & holed.notna()
    expected = metric(y[whole], model.predict(GAPS[whole]), sample_weight=WEIGHT[whole])
    assert model.score(GAPS, holed, WEIGHT) == pytest.approx(expected)
    assert model.score(GAPS.assign(y=holed, w=WEIGHT), "y", "w") == pytest.approx(expected)
    assert np.isfinite(cross_val_score(model, GAPS, y, cv=KFold(3), error_score="raise")).all()


def test_a_search_over_rows_with_gaps_finds_the_better_model():
    search = GridSearchCV(LinearRegression(missing="drop"), {"alpha": [1e6, 0]}, cv=3, error_score="raise")
    assert search.fit(GAPS, Y).best_params_ == {"alpha": 0}


def test_gaps_are_refused_unless_dropped_and_some_row_must_be_left():
    with pytest.raises(SurelineError, match="missing value"):
        LinearRegression().fit(X, Y).score(X, Y.mask(Y > 1))
    with pytest.raises(SurelineError, match="nothing to score"):
        LinearRegression(missing="drop").fit(X, Y).score(X.assign(x=np.nan), Y)


def test_one_class_is_scored_against_the_rest():
    table = X.assign(y=pd.cut(Y, 3, labels=["low", "mid", "high"]).astype(str))
    model = sureline.fit("y ~ x", table, positive="high")
    assert model.score(table, "y") == np.mean((model.predict(table) == "high") == (table["y"] == "high"))


@pytest.mark.parametrize("flag", [X.index == 0, X.index != 0])
def test_a_rare_boolean_is_cross_validated_like_zeros_and_ones(flag):
    scores = [cross_val_score(LinearRegression(), X.assign(rare=each), Y, cv=3) for each in (flag, flag * 1)]
    np.testing.assert_allclose(*scores, equal_nan=False)
