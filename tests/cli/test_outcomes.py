"""Every outcome through fit, predict and evaluate."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from outcome_samples import CASES, TERMS, fit, outcomes
from samples import column
from sklearn import metrics

TABLE, NEW = outcomes(), outcomes(seed=1)


def fitted(cli, case, *words):
    TABLE.to_csv("old.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    options = [f"--{name}={','.join(v) if name == 'order' else v}" for name, v in CASES[case].items()]
    words = words or ("-y", case, "-x", "x", "-x", "age", "-x", "site")
    return cli("fit", "old.csv", *words, *options, "--save", "m.json", "--json").json


@pytest.mark.parametrize("case", CASES)
def test_the_command_line_fits_and_predicts_as_python_does(cli, case):
    model = fit(case, TABLE)
    assert_allclose(column(fitted(cli, case)), column(model), rtol=1e-9)
    written, bounds = pd.read_csv(io.StringIO(cli("predict", "m.json", "new.csv").out)), model.predict_interval(NEW)
    assert written["prediction"].tolist() == pytest.approx(model.predict(NEW).tolist())
    names = [f"upper[{label}]" for label in model.classes_] if bounds.ndim == 3 else "upper"
    assert_allclose(written[names], bounds[..., 1], rtol=1e-9)
    assert "no features" in cli("evaluate", "m.json", "new.csv").out


def test_a_rate_is_scored_by_its_deviance_beside_a_constant_rate(cli):
    terms = f"{TERMS} + offset(log(n))"
    fitted(cli, "poisson", "-f", f"poisson ~ {terms}")
    scores, y = cli("evaluate", "m.json", "new.csv", "--json").json, NEW["poisson"]
    own = metrics.mean_poisson_deviance(y, fit("poisson", TABLE, terms).predict(NEW))
    constant = metrics.mean_poisson_deviance(y, NEW["n"] * y.sum() / NEW["n"].sum())
    assert_allclose([scores["mean_deviance"], scores["no_features"]["mean_deviance"]], [own, constant])
    assert scores["deviance_explained"] == pytest.approx(1 - own / constant)
    NEW.assign(poisson=-1).to_csv("bad.csv", index=False)
    assert "row 2" in cli("evaluate", "m.json", "bad.csv").error


def test_many_classes_are_scored_class_by_class(cli):
    fitted(cli, "kind")
    scores, model, y = cli("evaluate", "m.json", "new.csv", "--json").json, fit("kind", TABLE), NEW["kind"]
    precision, recall, *_ = metrics.precision_recall_fscore_support(y, model.predict(NEW))
    assert_allclose([list(scores[key].values()) for key in ("precision", "recall")], [precision, recall])
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(y, model.predict_proba(NEW)))
    assert scores["no_features"]["accuracy"] == pytest.approx(y.value_counts(normalize=True).max())
    assert "two classes" in cli("evaluate", "m.json", "new.csv", "--threshold", 0.3).error


def test_k_of_n_is_scored_trial_by_trial(cli):
    fitted(cli, "hits")
    scores, p = cli("evaluate", "m.json", "new.csv", "--json").json, np.tile(fit("hits", TABLE).predict(NEW), 2)
    y, weight = np.repeat([1, 0], len(NEW)), np.r_[NEW["hits"], NEW["n"] - NEW["hits"]]
    expected = [score(y, p, sample_weight=weight) for score in (metrics.log_loss, metrics.roc_auc_score)]
    assert_allclose([scores["log_loss"], scores["auc"]], expected)


def test_a_threshold_trades_precision_for_recall(cli):
    fitted(cli, "kind", "-y", "kind", "-x", "x", "--positive", "r")
    written = pd.read_csv(io.StringIO(cli("predict", "m.json", "new.csv", "--threshold", 0.2).out))
    y, chosen = NEW["kind"] == "r", written["probability"] > 0.2
    assert (written["prediction"] == "r").equals(chosen)
    scores = cli("evaluate", "m.json", "new.csv", "--threshold", 0.2, "--json").json
    expected = [score(y, chosen) for score in (metrics.recall_score, metrics.precision_score, metrics.accuracy_score)]
    assert_allclose([scores[key] for key in ("recall", "precision", "accuracy")], expected)
    assert scores["recall"] > cli("evaluate", "m.json", "new.csv", "--json").json["recall"]
    assert "a number from 0 to 1" in cli("evaluate", "m.json", "new.csv", "--threshold", 20).error
