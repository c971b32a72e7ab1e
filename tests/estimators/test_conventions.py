import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import ESTIMATORS, mixed, numbers, scores, target_for
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sureline import LinearRegression, LogisticRegression, SurelineError


@pytest.mark.filterwarnings("ignore::sureline.SurelineWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator())
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_grid_search_over_a_pipeline_finds_the_degree():
    X, y, _ = numbers(p=1)
    search = GridSearchCV(make_pipeline(StandardScaler(), LinearRegression()), {"linearregression__degree": [1, 2]})
    assert search.fit(X, y + X[:, 0] ** 2).best_params_ == {"linearregression__degree": 2}


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_pickle_predicts_the_same_and_holds_no_rows(estimator):
    X, *targets = mixed(20_000)
    model = estimator().fit(X, target_for(estimator, *targets))
    pickled = pickle.dumps(model)
    assert_array_equal(scores(pickle.loads(pickled), X), scores(model, X))
    assert X["age"].to_numpy()[100:102].tobytes() not in pickled


def test_the_second_class_is_the_one_modelled(penguins):
    model = LogisticRegression().fit(penguins[["body_mass_g"]], penguins["sex"])
    assert model.classes_.tolist() == ["female", "male"]
    assert model.predict({"body_mass_g": [3000, 6000]}).tolist() == ["female", "male"]
    assert_allclose(model.predict_proba(penguins)[:, 1].mean(), np.mean(penguins["sex"] == "male"))


def test_a_failed_fit_leaves_no_model_behind():
    X, y, _ = numbers()
    model = LinearRegression().fit(X, y)
    with pytest.raises(SurelineError):
        model.fit(X, y[1:])
    with pytest.raises(NotFittedError):
        model.predict(X)
