import io

import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import PENGUINS
from sklearn import metrics

import sureline

NEW = """\
name,species,body_mass_g
007,adelie,"3,700"
=1+1,Gentoo,42000
@雄,Emperor,4000
-2+3,Adelie,
-5,Adelie,heavy
"""


@pytest.fixture
def model(cli, tmp_path):
    cli("fit", PENGUINS, "-y", "sex", "-x", "species", "-x", "body_mass_g", "--save", "m.json")
    (tmp_path / "new.csv").write_text(NEW, encoding="utf-8")
    return sureline.load("m.json")


def test_every_row_gets_a_result_or_a_reason(cli, model):
    run = cli("predict", "m.json", "new.csv")
    table = pd.read_csv(io.StringIO(run.out))
    assert list(table) == ["name", "species", "body_mass_g", "prediction", "probability", "lower", "upper", "note"]
    known = {"species": ["Adelie", "Gentoo"], "body_mass_g": [3700, 42000]}
    assert_allclose(table["probability"][:2], model.predict_proba(known)[:, 1])
    assert_allclose(table[["lower", "upper"]][:2], model.predict_interval(known))
    assert table["prediction"].fillna("").tolist() == [*model.predict(known), "", "", ""]
    reasons = ["", "42000 is far outside the training range, 2700 to 6300", "has not seen", "missing", "'heavy'"]
    assert all(reason in note for reason, note in zip(reasons, table["note"].fillna(""), strict=True))
    assert "Predicted 2 of 5 rows" in run.err


@pytest.mark.usefixtures("model")
def test_a_csv_opens_in_excel_with_no_live_formula(cli, tmp_path):
    cli("predict", "m.json", "new.csv", "-o", "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert pd.read_csv("out.csv", dtype=str)["name"].tolist() == ["007", "'=1+1", "'@雄", "'-2+3", "-5"]


@pytest.mark.usefixtures("model")
def test_a_workbook_has_text_as_text_and_numbers_as_numbers(cli):
    cli("predict", "m.json", "new.csv", "-o", "out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:4]] == [("007", "s"), ("=1+1", "s"), ("@雄", "s")]
    assert (sheet["C3"].value, sheet["E2"].data_type) == (42000, "n")


def test_a_new_file_is_read_by_the_models_column_types(cli, tmp_path):
    (tmp_path / "t.csv").write_text("ward,y\n" + "1,1\n1,3\nB,9\nC,20\nB,11\nC,22\n")
    (tmp_path / "new.csv").write_text("prediction,ward\n5,1\n6,1\n")
    cli("fit", "t.csv", "-y", "y", "--save", "m.json")
    table = pd.read_csv(io.StringIO(cli("predict", "m.json", "new.csv", "--interval", "observation").out))
    assert_allclose(table[["prediction_input", "prediction"]], [[5, 2], [6, 2]])
    assert_allclose(
        table[["lower", "upper"]], sureline.load("m.json").predict_interval({"ward": ["1"] * 2}, 0.95, "observation")
    )


def test_a_model_from_python_predicts_a_file(cli, penguins):
    model = sureline.LinearRegression().fit(penguins[["sex", "bill_depth_mm"]], penguins["body_mass_g"])
    model.save("m.json")
    penguins.assign(sex=penguins["sex"].str.upper()).to_csv("new.csv")
    assert_allclose(
        pd.read_csv(io.StringIO(cli("predict", "m.json", "new.csv").out))["prediction"], model.predict(penguins)
    )


def test_evaluate_agrees_with_scikit_learn(cli, model, penguins):
    scores, probability = cli("evaluate", "m.json", PENGUINS, "--json").json, model.predict_proba(penguins)[:, 1]
    assert scores["accuracy"] == pytest.approx(model.score(penguins, "sex"))
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(penguins["sex"], probability))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(penguins["sex"], probability))
    confusion = metrics.confusion_matrix(penguins["sex"], model.predict(penguins))
    assert list(scores["confusion"].values()) == confusion.ravel().tolist()
    assert "predicted male" in cli("evaluate", "m.json", PENGUINS).out


@pytest.mark.usefixtures("model")
def test_evaluate_counts_unseen_levels_and_refuses_unseen_classes(cli, penguins):
    penguins.assign(species=penguins["species"].mask(penguins.index < 4, "Emperor")).to_csv("a.csv")
    penguins.assign(sex=penguins["sex"].mask(penguins.index < 4, "chick")).to_csv("b.csv")
    assert cli("evaluate", "m.json", "a.csv", "--json").json.items() >= {"n_rows": 329, "n_unseen": 4}.items()
    assert "'chick'" in cli("evaluate", "m.json", "b.csv").error
