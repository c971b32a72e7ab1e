import json
import re
from datetime import date, timedelta

import msgspec
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import ESTIMATORS, ROOT, found, mixed, numbers, scores, target_for

import sureline
from sureline.storage.codec import kinds_of_note

KEPT = ROOT / "tests" / "models"
EXPECTED = json.loads((KEPT / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_files_of_every_released_format_open_whole(name, penguins):
    """These files are never regenerated: a new format adds its own folder."""
    model, expected = sureline.load(KEPT / name), EXPECTED[name]
    assert type(model).__name__ == expected["estimator"]
    assert_allclose(scores(model, penguins[::111]), expected["scores"], rtol=1e-9)
    if "intervals" in expected:
        assert_allclose(model.predict_interval(penguins[::111]), expected["intervals"], rtol=1e-9)
    kept = json.loads((KEPT / name).read_text("utf-8"))["model"]["findings"]
    if name.startswith("1/"):
        assert found(model)["terms"] == kept["terms"]
        sentences = [re.sub(r"--model curve \((\w+)\)", r"\1", each) for each in kept["departures"] + kept["remarks"]]
        assert found(model)["notes"] == sentences  # whose advice now follows the door
        assert found(model)["read"] == kept["reading"]["description"]
    else:
        assert [term["coef"] for term in found(model)["terms"]] == [term["coef"] for term in kept["terms"]]
        assert len(found(model)["notes"]) == len(kept.get("notes", ()))


def test_every_released_note_keeps_its_name_and_fields():
    today = {kind.__name__: kind for kind in kinds_of_note()}
    for name, released in json.loads((KEPT / "notes.json").read_text("utf-8")).items():
        own = msgspec.structs.fields(today[name])
        assert {each.name for each in own if each.required} <= set(released) <= {each.name for each in own}


@pytest.mark.parametrize("name", ["named_intercept.json", "named_intercept_alone.json"])
def test_a_released_file_with_a_column_named_intercept(name, penguins):
    model, X = sureline.load(KEPT / "1" / name), penguins[["bill_depth_mm", "flipper_length_mm"]]
    X = X.rename(columns={"bill_depth_mm": "intercept"})
    again = sureline.LinearRegression(fit_intercept=model.fit_intercept).fit(X, penguins["body_mass_g"])
    assert found(model)["terms"] == [pytest.approx(term) for term in found(again)["terms"]]
    assert found(model)["equation"] == found(again)["equation"]
    assert_allclose(model.covariance(), again.covariance())


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("make", [mixed, numbers])
def test_a_loaded_model_is_the_same_bit_for_bit(estimator, make, tmp_path):
    X, *targets = make()
    model = estimator().fit(X, target_for(estimator, *targets))
    model.save(tmp_path / "m.json")
    loaded = sureline.load(tmp_path / "m.json")
    assert (type(loaded), loaded.get_params(), found(loaded)) == (estimator, model.get_params(), found(model))
    for method in {"predict", "predict_proba", "predict_interval", "decision_function"} & set(dir(model)):
        assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X), strict=True)


@pytest.mark.parametrize("classes", [(False, True), (-1, 1), (0.0, 1.0), ("いいえ", "はい"), ("0", "1")])
def test_classes_keep_their_type(classes, tmp_path):
    X, _, y = numbers()
    model = sureline.LogisticRegression().fit(X, np.array(classes)[y])
    model.save(tmp_path / "m.json")
    assert repr(sureline.load(tmp_path / "m.json").classes_.tolist()) == repr(list(classes))


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for n_rows in (400, 40_000):
        sureline.LinearRegression().fit(*numbers(n_rows)[:2]).save(tmp_path / "m.json")
        sizes.append((tmp_path / "m.json").stat().st_size)
    assert sizes[1] < min(sizes[0] + 200, 5000)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_migrated_model_is_saved_again_with_nothing_lost(name, tmp_path):
    model = sureline.load(KEPT / name)
    model.save(tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_text("utf-8"))["format_version"] == 4
    assert found(sureline.load(tmp_path / "m.json")) == found(model)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.startswith("2/")])
def test_a_version_2_file_keeps_its_figures_and_tests(name):
    kept, summary = json.loads((KEPT / name).read_text("utf-8"))["model"]["findings"], found(sureline.load(KEPT / name))
    for key in (
        "inference",
        "errors",
        "n_clusters",
        "log_likelihood",
        "aic",
        "bic",
        "dispersion",
        "residual_sd",
        "r_squared",
    ):
        assert summary[key] == kept.get(key)
    assert {test["statistic"] for test in kept.get("tests", ())} <= {test["statistic"] for test in summary["tests"]}


@pytest.mark.parametrize("name", ["1/logistic.json", "2/curves.json"])
def test_reformatting_the_file_does_no_harm(name, tmp_path):
    document = json.loads((KEPT / name).read_text("utf-8"))
    (tmp_path / "m.json").write_text(json.dumps(document, sort_keys=True, indent=1), "utf-8-sig", newline="\r\n")
    assert found(sureline.load(tmp_path / "m.json")) == found(sureline.load(KEPT / name))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:500], "not whole JSON"),
        (lambda text: text.replace("0.00", "0.01", 1), "checksum"),
        (lambda text: text.replace('"format_version": ', '"format_version": 9'), "newer sureline"),
        (lambda text: "{}", "not a sureline model"),
        (lambda text: "x,y\n1,2\n", "not a sureline model"),
    ],
)
@pytest.mark.parametrize("name", ["1/logistic.json", "2/curves.json"])
def test_a_damaged_file_is_refused_by_name(name, damage, cause, tmp_path):
    (tmp_path / "mine.json").write_text(damage((KEPT / name).read_text("utf-8")), "utf-8")
    with pytest.raises(sureline.SurelineError, match=f"(?=.*mine.json)(?=.*{cause})"):
        sureline.load(tmp_path / "mine.json")


def test_a_version_1_model_still_knows_parquets_dates_as_labels(cli):
    days, hours = [date(2020, 1, 1), date(2020, 1, 2)], [timedelta(hours=1), timedelta(hours=2)]
    pl.DataFrame({"day": days, "dur": hours, "x": [0.1257302210933933, -0.1321048632913019]}).write_parquet("t.parquet")
    cli("predict", KEPT / "1/parquet_dates.json", "t.parquet", "-o", "out.csv")
    assert_allclose(pl.read_csv("out.csv")["prediction"], [-0.3663088082996847, 0.08480322131175405])
