import shlex
from contextlib import ExitStack

import numpy as np
import pytest
import statsmodels.api as sm
from looking import INCOME, JOB, QUESTION, page_faults, survey
from numpy.testing import assert_allclose
from samples import PENGUINS, numbers

from sureline import LinearRegression, LogisticRegression
from sureline.assess.influence import most_influential
from sureline.assess.observations import Observations
from sureline.assess.validation import cross_validate
from sureline.jobs.memory import open_table

MARKUP = "<img src=x onerror=alert(1)></script>"


def observed(estimator, X, y):
    return Observations.of(estimator.fit(X, y).model_, open_table(X, y, None, ExitStack(), 1))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (
            "-y sex -x body_mass_g",
            ["333 rows used", "P(sex = male)", "AUC", "predicted male", "Lack of fit", "percentage"],
        ),
        (
            "-y body_mass_g",
            ["species[Gentoo]", "whole term", "Average effects on body_mass_g", "RMSE", "cross-validated", "Cook"],
        ),
        ("-y body_mass_g -x bill_depth_mm -x sex --model curve", ["effective degrees of freedom", "RMSE"]),
        ("-y sex -x body_mass_g -x bill_depth_mm --model perceptron", ["Not separable", "accuracy"]),
        ("-y species -x body_mass_g", ["observed Gentoo", "cross-validated", "its probability"]),
        ("-y body_mass_g -x sex --model gamma --cluster island", ["mean deviance", "any row of the same island"]),
    ],
)
def test_the_report_is_whole_and_offline(cli, open_page, tmp_path, words, expected):
    command = ["fit", str(PENGUINS), *words.split(), "--report", "r.html"]
    assert cli(*command).status == 0
    page = open_page(tmp_path / "r.html")
    text = page.inner_text("body")
    shown = shlex.join(["sureline", "fit", PENGUINS.name, *command[2:]])
    assert [each for each in (*expected, shown) if each not in text] == []
    assert page.evaluate("document.images.length > 0 && [...document.images].every(i => i.naturalWidth > 500)")
    assert page_faults(page) == []


@pytest.mark.parametrize("target", [QUESTION, INCOME, JOB], ids=["two classes", "yen", "many classes"])
def test_long_labels_leave_every_number_whole_on_a_phone_a_laptop_and_paper(cli, open_page, tmp_path, target):
    survey().to_csv("t.csv", index=False)
    assert cli("fit", "t.csv", "-y", target, "--report", "r.html").status == 0
    assert page_faults(open_page(tmp_path / "r.html")) == []


@pytest.mark.parametrize("words", ["fit --report page.html", "replay -o page.html"])
def test_markup_in_a_name_stays_text(cli, open_page, tmp_path, penguins, words):
    penguins.rename(columns={"sex": MARKUP}).replace("male", MARKUP + "!").to_csv("t.csv")
    assert cli(*words.split(), "t.csv", "-y", MARKUP, "-x", "body_mass_g").status == 0
    assert MARKUP + "!" in open_page(tmp_path / "page.html").inner_text("body")


def test_a_notebook_gets_escaped_html():
    html = LinearRegression().fit({MARKUP: [0, 1, 2]}, [1, 3, 4]).summary()._repr_html_()
    assert "<table" in html
    assert "<img" not in html


@pytest.mark.parametrize("logistic", [False, True])
def test_the_most_influential_rows_have_statsmodels_cooks_distance(logistic):
    X, values, labels = numbers()
    Z = sm.add_constant(X)
    peer = sm.GLM(labels, Z, sm.families.Binomial()).fit(tol=1e-13) if logistic else sm.OLS(values, Z).fit()
    seen = observed(LogisticRegression(), X, labels) if logistic else observed(LinearRegression(), X, values)
    distance, picked = peer.get_influence().cooks_distance[0], most_influential(seen, 5)
    assert picked.block.batch.position_array().tolist() == np.argsort(-distance)[:5].tolist()
    assert_allclose(-picked.keys, np.sort(distance)[:-6:-1], rtol=1e-5)


def test_cross_validation_predicts_each_row_without_it():
    X, y, _ = numbers(10, 2)
    without = [LinearRegression().fit(np.delete(X, k, 0), np.delete(y, k)).predict(X[[k]])[0] for k in range(10)]
    assert_allclose(cross_validate(observed(LinearRegression(), X, y)).scores, without)


@pytest.mark.parametrize(
    ("options", "weighted"),
    [
        ("", False),
        ("--weights w --weight-kind precision", False),
        ("--weights w --weight-kind count", True),
        ("--cluster w", False),
    ],
)
def test_the_reports_effects_are_those_of_the_command(cli, tmp_path, penguins, options, weighted):
    penguins.assign(w=1 + (penguins["species"] == "Gentoo") * (1 + penguins.index % 40)).to_csv("t.csv", index=False)
    cli("fit", "t.csv", "-f", "body_mass_g ~ species * sex", *options.split(), "--save", "m.json", "--report", "r.html")
    page, printed = (tmp_path / "r.html").read_text(encoding="utf-8"), cli("effects", "m.json", "t.csv").out
    estimate = next(line.split()[2] for line in printed.splitlines() if line.startswith("sex "))
    assert f">{estimate}<" in page
    assert page.count("weighted by w.") == page.count("rows are weighted by") == weighted


def test_weights_given_to_effects_count_even_if_the_fit_had_none(penguins):
    model = LinearRegression(formula="body_mass_g ~ species * sex").fit(penguins)
    is_gentoo = (penguins["species"] == "Gentoo").to_numpy()
    weighted, alone = model.effects(penguins, sample_weight=is_gentoo * 1.0), model.effects(penguins[is_gentoo])
    assert_allclose(weighted["estimate"], alone["estimate"])
