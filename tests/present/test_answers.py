"""Whole jobs from a workbook, and what they print and write."""

import docx
import numpy as np
import pandas as pd
import pytest
from outcome_samples import CASES, fit, outcomes
from samples import doses
from scipy.special import expit

import sureline


def word_rows(path):
    return [[cell.text for cell in row.cells] for row in docx.Document(path).tables[0].rows]


def test_adjusted_odds_ratios_to_a_word_table(cli):
    outcomes().assign(high=lambda t: t["poisson"] > 3).to_excel("t.xlsx", index=False)
    run = cli("fit", "t.xlsx", "-f", "high ~ age + site * x", "--reference", "site=b", "--table", "t.docx", "--json")
    terms, rows = {term["name"]: term for term in run.json["terms"]}, word_rows("t.docx")
    assert rows[0] == ["Term", "Odds ratio", "95% CI", "p-value", "Overall p"]
    assert [row[0] for row in rows[1:]] == [
        "age, per 10",
        "site",
        "b",
        "a",
        "c",
        "x",
        "site \N{MULTIPLICATION SIGN} x",
        "a",
        "c",
    ]
    assert rows[3][1] == "Reference"
    for row, name in ((rows[4], "site[a]"), (rows[9], "site[c]:x")):
        ratio, lower, upper = (f"{np.exp(terms[name][key]):.2f}" for key in ("coef", "lower", "upper"))
        assert row[1:3] == [ratio, f"{lower} to {upper}"]
    footnote = docx.Document("t.docx").paragraphs[-1].text
    assert "n = 300" in footnote
    assert "profile-likelihood" in footnote


def test_a_weighted_calibration_to_an_unknown(cli):
    conc = np.array([1, 2, 5, 10, 20, 50])
    pd.DataFrame({"濃度": conc, "面積": -9 + 2 * conc + [0.01, -0.02, 0.1, -0.1, 0.3, -0.6]}).to_excel(
        "t.xlsx", index=False
    )
    cli("fit", "t.xlsx", "-f", "面積 ~ 濃度", "--weights", "1/濃度^2", "--save", "m.json")
    low, high = cli("invert", "m.json", -3, 51, "--kind", "observation", "--json").json["values"]
    (low,), (high,) = low["crossings"], high["crossings"]
    assert [low["x"], high["x"]] == pytest.approx([3, 30], rel=0.01)
    assert high["upper"] - high["lower"] > 5 * (low["upper"] - low["lower"])
    assert "one new reading" in cli("invert", "m.json", 51).out
    assert "no option" in cli("invert", "m.json", 51, "--knid").error


def test_deaths_by_dose_to_ld50_and_ld90(cli):
    dose = np.array([1, 2, 4, 8, 16, 32])
    pd.DataFrame({"dose": dose, "n": 1000, "dead": np.rint(1000 * expit(2 * np.log(dose / 5)))}).to_excel(
        "t.xlsx", index=False
    )
    cli("fit", "t.xlsx", "-f", "dead ~ log(dose)", "--trials", "n", "--save", "m.json")
    values = cli("invert", "m.json", "50%", 0.9, "--json").json["values"]
    assert [each["crossings"][0]["x"] for each in values] == pytest.approx([5, 15], rel=0.01)


def test_effects_and_comparisons_of_saved_models(cli):
    table = outcomes()
    table.to_csv("t.csv", index=False)
    for name, terms in (("a.json", "x"), ("b.json", "x + site")):
        cli("fit", "t.csv", "-f", f"hits ~ {terms}", "--trials", "n", "--save", name)
    expected = sureline.load("b.json").effects(table).to_dicts()
    assert cli("effects", "b.json", "t.csv", "--json").json["effects"] == [pytest.approx(row) for row in expected]
    printed = cli("effects", "b.json", "t.csv", "--table", "e.docx").out
    assert "percentage points" in printed
    assert f"{100 * expected[0]['estimate']:.4g}" in printed
    assert len(cli("effects", "b.json", "t.csv", "--by", "site", "--differences", "--json").json["differences"]) == 3
    assert "--by" in cli("effects", "b.json", "t.csv", "--differences").error
    assert cli("compare", "a.json", "b.json", "--json", "--table", "c.docx").json["tests"][0]["df"] == 2
    assert word_rows("c.docx")[3] == ["a", "", "Reference"]
    assert "model 2 against 1" in cli("compare", "a.json", "b.json").out
    assert ".docx" in cli("show", "a.json", "--table", "t.pdf").error


@pytest.mark.parametrize("case", CASES)
def test_every_family_has_a_table(case, tmp_path):
    table = outcomes()
    model = fit(case, table, "x * site")
    frame, terms = model.summary().to_frame(), model.summary().to_dict()["terms"]
    (measure,) = (name for name in frame.columns if name == "coef" or name.endswith("_ratio"))
    ratios = [np.exp(term["coef"]) for term in terms if term["name"] != "intercept"]
    expected = [term["coef"] for term in terms] if measure == "coef" else ratios
    assert frame.filter(reference=False)[measure].to_list() == pytest.approx(expected)
    comparison = sureline.compare(fit(case, table, "x"), model)
    for each in (model.summary(), comparison):
        each.save(tmp_path / "t.md")
        assert "Reference" in (tmp_path / "t.md").read_text(encoding="utf-8")
        assert "<table" in each._repr_html_()
    assert comparison.to_frame().filter(model=2)["estimate"].to_list() == frame[measure].to_list()


def test_a_long_category_leaves_room_for_the_other_terms():
    table = outcomes().assign(clinic=np.arange(300) % 60)
    lines = str(sureline.fit("x ~ C(clinic) + age + site", table).summary()).splitlines()
    assert len(lines) - lines.index("", 2) <= 42  # after the plain findings
    for start in ("age ", "site[b] ", "site[c] ", "clinic ", "(44 more of clinic)"):
        assert any(line.startswith(start) for line in lines), start


def test_a_ratio_is_printed_beside_its_own_interval_and_r_squared_says_if_it_is_uncentred():
    summary = fit("hits", outcomes()).summary()
    ratio = summary.to_dict()["odds_ratios"][-1]
    assert str(summary).split("\nsite[c]")[1].split("\n")[0].split()[-4:] == [
        f"{ratio['ratio']:.4g}",
        *f"{ratio['lower']:.4g} to {ratio['upper']:.4g}".split(),
    ]
    assert "R-squared (uncentred)" in str(sureline.fit("gamma ~ 0 + age", outcomes()).summary())
    assert "uncentred" not in str(sureline.fit("gamma ~ age", outcomes()).summary())


@pytest.mark.parametrize(("terms", "is_crossed"), [("site / x", False), ("site * x", True)])
def test_only_a_crossed_term_is_called_a_ratio_of_ratios(terms, is_crossed, tmp_path):
    fit("poisson", outcomes(), terms).summary().save(tmp_path / "t.md")
    assert ("ratio of such ratios" in (tmp_path / "t.md").read_text(encoding="utf-8")) == is_crossed


def test_each_r_squared_of_a_logged_target_names_its_scale(cli):
    outcomes().to_csv("t.csv", index=False)
    assert "R-squared of log(gamma)" in cli("fit", "t.csv", "-f", "log(gamma) ~ x", "--save", "m.json").out
    assert "R-squared of gamma" in cli("evaluate", "m.json", "t.csv").out


def test_a_potency_ratio_has_the_interval_of_its_logarithm(cli):
    model = sureline.fit("y = logistic4(dose, by=drug)", doses(2))
    ratio, logged = (model.estimate(each) for each in ("ec50[d1] / ec50[d0]", "log(ec50[d1] / ec50[d0])"))
    assert [ratio["lower"], ratio["upper"]] == pytest.approx(np.exp([logged["lower"], logged["upper"]]))
    assert ratio["p_value"] is None
    assert model.estimate("ec50[d0] / ec50[d1]")["lower"] == pytest.approx(1 / ratio["upper"])
    unsigned = model.estimate("bottom[d1] / bottom[d0]")
    assert unsigned["lower"] + unsigned["upper"] == pytest.approx(2 * unsigned["estimate"])
    model.save("m.json")
    assert "logarithm" in cli("estimate", "m.json", "ec50[d1] / ec50[d0]").out
