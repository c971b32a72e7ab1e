import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from looking import A4, INCOME, JOB, PHONE, QUESTION, page_faults, survey
from numpy.testing import assert_allclose
from samples import PENGUINS, numbers

from sureline import LinearRegression, LogisticRegression
from sureline.assess.influence import most_influential
from sureline.assess.scores import Observations
from sureline.assess.validation import cross_validate
from sureline.sources.memory import memory_table

MARKUP = "<img src=x onerror=alert(1)></script>"


def observed(estimator, X, y):
    return Observations.of(estimator.fit(X, y).model_, memory_table(X, y, None))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (
            "-y sex -x body_mass_g",
            ["333 rows used", "P(sex = male)", "AUC", "predicted male", "Lack of fit", "percentage"],
        ),
        (
            "-y body_mass_g",
            ["species[Gentoo]", "whole term", "otherwise similar", "RMSE", "cross-validated", "Cook"],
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
    assert [each for each in (*expected, f"sureline fit {PENGUINS.name} -y") if each not in text] == []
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


def report_of(cli, open_page, tmp_path, table, *words):
    table.to_csv("t.csv", index=False)
    assert cli("fit", "t.csv", *words, "--report", "r.html").status == 0
    return open_page(tmp_path / "r.html")


def shops(n=1200):
    rng = np.random.default_rng(0)
    shop, price = rng.integers(0, 40, n), rng.normal(size=n)
    table = pd.DataFrame({"shop": [f"s{k:02}" for k in shop], "price": price, "sales": price + rng.normal(size=n)})
    return table.assign(plan=np.array(["basic", "family", "premium"])[np.digitize(table.sales, [-0.5, 0.5])])


def test_findings_and_warnings_come_first_and_the_analysts_details_last(cli, open_page, tmp_path, penguins):
    text = report_of(cli, open_page, tmp_path, penguins, "-y", "sex", "-x", "body_mass_g").inner_text("body")
    parts = [
        "goes with",
        "not fitted to",
        "Lack of fit",
        "A line is",
        "std err",
        "AUC",
        "utf-8",
        "= sigmoid",
        "sureline fit",
    ]
    assert sorted(parts, key=text.index) == parts


def test_the_command_repeats_the_report_and_replaces_nothing(cli, open_page, tmp_path, penguins):
    table, words = penguins.rename(columns={"body_mass_g": "mass\n(g)"}), ["-y", "mass\n(g)", "-x", "sex", "-x", "year"]
    page = report_of(cli, open_page, tmp_path, table, *words, "--plot-x", "year", "--save", "m.json")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert cli(*shlex.split(page.inner_text("#command").replace("\\\n", ""))[1:]).status == 0
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert (tmp_path / "r-again.html").read_text("utf-8").replace("-again-again", "-again") == (
        tmp_path / "r.html"
    ).read_text("utf-8")


def test_files_of_one_name_keep_the_folders_that_tell_them_apart(cli, tmp_path, penguins):
    for year in "2023", "2024":
        (tmp_path / year).mkdir()
        penguins.to_csv(tmp_path / year / "t.csv", index=False)
    cli("fit", tmp_path / "2023/t.csv", "2024/t.csv", "-y", "body_mass_g", "-x", "sex", "--report", "r.html")
    assert "sureline fit 2023/t.csv 2024/t.csv -y" in (tmp_path / "r.html").read_text("utf-8")


def test_many_levels_and_classes_print_on_few_pages(cli, open_page, tmp_path):
    page = report_of(cli, open_page, tmp_path, shops(), "-f", "plan ~ shop + price")
    assert page.text_content("body").count("shop[s") > 78  # the whole table is folded, not lost
    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    assert page.evaluate("document.querySelector('figure').getBoundingClientRect().bottom") < A4["height"]
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 6


def test_on_a_phone_the_confusion_table_is_still_a_matrix(cli, open_page, tmp_path):
    page = report_of(cli, open_page, tmp_path, survey(), "-y", JOB, "-x", INCOME)
    page.set_viewport_size(PHONE)
    lefts = "rows => rows.map(row => [...row.cells].slice(1, 5).map(cell => cell.getBoundingClientRect().left))"
    first, *others = page.eval_on_selector_all(".confusion tr", lefts)
    assert first == sorted(set(first))
    assert others == [first] * 5


@pytest.mark.parametrize("formula", ["sales ~ price | shop", "sales ~ price + shop"])
def test_levels_that_are_the_clusters_are_cross_validated_within_them(cli, open_page, tmp_path, formula):
    text = report_of(cli, open_page, tmp_path, shops(), "-f", formula, "--cluster", "shop").inner_text("body")
    assert "cannot predict for a new shop" in text
    assert "cross-validated" in text
    assert "no other fold has" not in text


def test_a_lassos_effects_leave_out_its_zeros(cli, open_page, tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 41))
    table = pd.DataFrame(X[:, 1:]).add_prefix("v").assign(y=2 * X[:, 40] + X[:, 0] > 0)
    text = report_of(cli, open_page, tmp_path, table, "-y", "y", "--alpha", "auto", "--l1-ratio", "1").inner_text(
        "body"
    )
    kept = int(re.search(r"kept (\d+) of 40", text)[1])
    assert f"set to zero are left out: {40 - kept} in all" in text
    assert "Each fold tunes its own penalty" in text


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


def test_a_report_joins_percentage_points_to_odds_ratios(cli):
    formula = "sex ~ body_mass_g + bill_depth_mm + island"
    found = cli("fit", PENGUINS, "-f", formula, "--report", "r.html", "--json").json
    joint = re.sub("<.*?>", "", re.search('id="odds">(.*)', Path("r.html").read_text("utf-8"))[1])
    ratio, points = re.search(r"body_mass_g goes with (\S+) times the odds.* of (\S+) percentage", joint).groups()
    assert float(ratio) == pytest.approx(found["odds_ratios"][0]["ratio"], abs=0.005)
    assert f"{points} percentage points higher" in found["findings"][0]
