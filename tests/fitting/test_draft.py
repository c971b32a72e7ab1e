"""That an estimator's results wait until they are asked for must not show."""

import copy
import gc
import pickle
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import sureline
from sureline import jobs
from sureline.design.quadratic import NotFiniteError
from sureline.doors import door, through
from sureline.fitting.draft import WAITING, Draft
from sureline.fitting.results import conclude
from sureline.language import language, speaking
from sureline.policy import POLICY


def table(n=300):
    rng = np.random.default_rng(0)
    x, z, g = rng.normal(size=n), rng.normal(size=n), rng.choice(list("abc"), n)
    columns = {"x": x, "z": z, "twice": 2 * x, "g": g, "one": "same", "colour": rng.integers(40, size=n).astype(str)}
    return pd.DataFrame(columns).assign(
        w=rng.uniform(1, 3, n),
        y=x + x**2 + (g == "b") + rng.normal(size=n),
        won=x + rng.logistic(size=n) > 0,
        apart=x > 0,
        count=rng.negative_binomial(1, 1 / (1 + np.exp(1 + x))),
        amount=rng.gamma(2, np.exp(z)),
        grade=np.digitize(x + rng.logistic(size=n), [-1, 1]),
        gappy=np.where(z > 1.5, np.nan, z),
    )


FITS = [
    ("y ~ x", {}),
    ("y ~ x * g + gappy", {}),
    ("y ~ x + twice + one", {}),
    ("log(amount) ~ z", {"errors": "robust"}),
    ("y ~ x", {"weights": 1 / table()["w"]}),
    ("y ~ x + z", {"alpha": 2.0}),
    ("y ~ x + z", {"alpha": "auto", "l1_ratio": 1.0}),
    ("y ~ x + g", {"cluster": "g"}),
    ("y ~ x | colour", {}),
    ("y ~ x + (1 | colour)", {}),
    ("y ~ s(x) + z", {"where": "w > 1.2"}),
    ("amount = a * exp(b * z)", {}),
    ("won ~ x", {}),
    ("won ~ x + g", {"link": "probit"}),
    ("won ~ x + C(colour)", {}),
    ("won ~ x + z", {"inference": "profile"}),
    ("apart ~ x", {}),
    ("g ~ x + z", {}),
    ("grade ~ x + g", {"model": "ordinal"}),
    ("count ~ x", {"model": "poisson"}),
    ("count ~ z", {"model": "poisson"}),
    ("count ~ x", {"model": "negbin"}),
    ("amount ~ z", {"model": "gamma"}),
]


@pytest.fixture(autouse=True)
def no_earlier_drafts():
    WAITING.clear()


def saved(model, folder):
    model.save(folder / "model.json")
    return (folder / "model.json").read_text()


def attributes(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


@pytest.mark.parametrize(("formula", "options"), FITS)
def test_waiting_changes_no_result_and_no_warning(formula, options, monkeypatch, tmp_path):
    def results():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = sureline.fit(formula, table(), **options)
            at_fit = [str(each.message) for each in caught]
            assert (model._draft in WAITING) == bool(POLICY.draft_cells)
            early = attributes(model), model.predict(table().dropna())
            text = saved(model, tmp_path)
        assert at_fit == [str(note) for note in model.model_.findings.notes if note.warns]
        assert len(caught) == len(at_fit)
        return early, text, str(model.summary())

    waited = results()
    monkeypatch.setattr(POLICY, "draft_cells", 0)
    np.testing.assert_equal(waited, results())


def test_a_fit_whose_profile_overflows_still_gets_intervals(monkeypatch):
    def overflow(*_):
        raise NotFiniteError

    model = sureline.fit("won ~ x", table())
    monkeypatch.setattr("sureline.fitting.results.coefficients.profile_terms", overflow)
    assert model.model_.findings.inference.kind == "wald"


def test_a_search_works_out_no_intervals(monkeypatch):
    monkeypatch.setattr(conclude, "infer", None)
    rows = table()
    for model, target, scoring in [
        (sureline.LinearRegression(), "y", None),
        (sureline.LogisticRegression(), "won", None),
        (sureline.LogisticRegression(), "won", "roc_auc"),
        (sureline.LogisticRegression(), "grade", "accuracy"),
    ]:
        assert cross_val_score(model, rows[["x", "g"]], rows[target], scoring=scoring, error_score="raise").mean() > 0.1


@pytest.mark.parametrize("kind", ["array", "columns", "sparse", "pandas", "polars"])
def test_changing_the_input_afterwards_has_no_effect(kind, tmp_path):
    def fitted():
        X, y, weight = table()[["x", "z"]].to_numpy(copy=True), table()["y"].to_numpy(copy=True), np.ones(300)
        X, codes = np.asfortranarray(X), (np.arange(300) % 3).astype(np.int8)
        columns = {"x": X[:, 0], "z": X[:, 1], "flag": codes > 0}
        groups = pd.Categorical.from_codes(codes, list("abc"))
        given = {
            "array": X,
            "columns": columns,
            "sparse": (matrix := sparse.csr_array(X)),
            "pandas": pd.DataFrame({"x": X[:, 0], "g": groups}, copy=False),
            "polars": pl.DataFrame(columns),
        }[kind]
        return sureline.LinearRegression().fit(given, y, weight), (X, y, weight, codes, columns["flag"], matrix.data)

    model, arrays = fitted()
    assert model._draft in WAITING
    for each in (*arrays, model.coef_):
        each[:100] = 0
    assert saved(model, tmp_path) == saved(fitted()[0], tmp_path)


def test_an_unused_column_of_subjects_is_read_at_the_fit():
    rows = table().assign(subject=np.arange(300) // 5)
    rows["y"] += rows["subject"] % 7
    model = sureline.fit("y ~ z", rows)
    assert model._draft in WAITING
    rows.loc[:, "subject"] = np.arange(300)
    assert "subject" in str(model.summary())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_pickle_or_a_deep_copy_holds_no_rows(duplicate):
    model = sureline.fit("won ~ x + g", table(5000))
    other = duplicate(model)
    assert other._draft not in WAITING
    assert len(pickle.dumps(sureline.fit("won ~ x + g", table(5000)))) < 20_000
    assert other.summary().to_dict() == model.summary().to_dict()


def test_the_rows_are_released_once_the_results_are_known(monkeypatch):
    infer, held = conclude.infer, []

    def watched(covariance):
        held.append(weakref.ref(covariance.problem.data.sample.numbers[0]))
        return infer(covariance)

    monkeypatch.setattr(conclude, "infer", watched)
    rows = table()
    model, given = sureline.fit("won ~ x", rows), weakref.ref(rows)
    del rows
    gc.collect()
    assert given() is None
    model.summary()
    gc.collect()
    assert [each() for each in held] == [None]


@pytest.mark.parametrize(("limit", "value"), [("all_drafts_cells", 3 * 600), ("most_drafts", 4)])
def test_many_kept_models_do_not_each_keep_their_rows(limit, value, monkeypatch):
    monkeypatch.setattr(POLICY, limit, value)
    models = [sureline.fit("y ~ x", table()) for _ in range(8)]
    assert [model._draft in WAITING for model in models] == [True] * 4 + [False] * 4


def test_threads_that_ask_at_once_get_one_answer():
    model, barrier, calls = sureline.fit("won ~ x + g", table()), threading.Barrier(4), []
    model._draft.later(lambda found: calls.append(1) or found)

    def ask(_):
        barrier.wait()
        return model.model_

    with ThreadPoolExecutor(4) as pool:
        assert len(set(map(id, pool.map(ask, range(4))))) == len(calls) == 1


def test_a_step_runs_in_the_language_and_through_the_door_of_the_fit():
    seen, model = [], sureline.fit("y ~ x", table()).model_
    with speaking("ja"), through("command"):
        japanese = Draft(model).later(lambda found: seen.append((language(), door())) or found)
    english = Draft(model).later(lambda found: seen.append((language(), door())) or found)
    sureline.set_language("ja")
    try:
        assert japanese.finished() is english.finished() is model
    finally:
        sureline.set_language(None)
    assert seen == [("ja", "command"), ("en", "python")]


def test_an_interrupted_summary_can_be_asked_for_again(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    model = sureline.fit("won ~ x", table())
    with monkeypatch.context() as patch:
        patch.setattr(conclude, "fingerprint", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.summary()
    assert str(model.summary()) == str(sureline.fit("won ~ x", table()).summary())


def test_update_compare_and_clone_take_a_model_that_has_only_predicted():
    rows = table()
    updated = sureline.fit("y ~ x", rows[:200]).update(rows[200:])
    assert updated.coef_ == pytest.approx(sureline.fit("y ~ x", rows).coef_)
    assert sureline.compare(sureline.fit("won ~ z", rows), sureline.fit("won ~ z + x", rows)).to_dict()["tests"]
    assert not hasattr(clone(sureline.fit("y ~ x", rows)), "model_")


def test_a_fit_that_is_finished_at_once_copies_no_rows_to_look_for_subjects(monkeypatch):
    subject = np.arange(300) % 20
    rows = table().assign(subject=subject, y=lambda each: each.y + subject)
    monkeypatch.setattr("sureline.jobs.fitting.private_copy", lambda table: pytest.fail("a copy was made"))
    with jobs.fitted(jobs.InMemory(rows), jobs.Spec.of(formula="y ~ x")) as fit:
        assert type(fit.model.findings.notes[0]).__name__ == "RelatedRows"
