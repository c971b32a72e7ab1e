"""Real jobs in a browser, from a file to a download, with the command line's numbers."""

import re
import shlex
import shutil
import threading
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from samples import PENGUINS, ROOT

from sureline import jobs
from sureline.errors import SurelineError
from sureline.web import asking
from sureline.web.analysis import AnalysisView
from sureline.web.controls import NO_COLUMN, Choices
from sureline.web.routes import Abandoned

EXAMPLES = ROOT / "examples"


def assert_printed(rows, run):
    assert run.status == 0, run.err
    assert rows
    lines = [line.split() for line in run.out.splitlines()]
    assert [row for row in rows if row not in lines] == []


def drop(tab, name, text):
    with tab.page.expect_response("**/show?*"):
        tab.page.evaluate(
            """([name, text]) => {
              const dataTransfer = new DataTransfer();
              dataTransfer.items.add(new File([text], name));
              document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
            }""",
            [name, text],
        )
    return tab.wait()


def paste(tab, text):
    with tab.page.expect_response("**/show?*"):
        tab.page.evaluate(
            """text => {
              const clipboardData = new DataTransfer();
              clipboardData.setData("text/plain", text);
              document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
            }""",
            text,
        )
    return tab.wait()


def test_three_actions_give_a_fit_and_every_download_is_the_commands(tab, cli, tmp_path):
    shutil.copy(PENGUINS, tmp_path)
    tab.open(PENGUINS)
    assert "11 gaps" in tab["pane.data"].inner_text()
    tab.choose("target", "sex").tick("body_mass_g")
    assert tab["picture.0"].locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 500
    tab.choose("group", "species").unfold("references").choose("reference:species", "Gentoo")
    rows = tab.rows("tables")

    tab.click("tab.save")
    command = shlex.split(tab["command"].inner_text())[1:]
    assert command == ["fit", "penguins.csv", "-f", "sex ~ body_mass_g * species", "--reference", "species=Gentoo"]
    assert_printed(rows, run := cli(*command, "--save", "m.json"))
    exec(tab["python"].inner_text(), scope := {"print": str})
    assert scope["model"].summary().to_dict()["terms"] == cli(*command, "--json").json["terms"]

    assert cli("show", model := tab.download("model.json", tmp_path)).out == run.out
    cli("predict", "m.json", "penguins.csv", "-o", "predicted.csv")
    assert tab.download("predictions.csv", tmp_path).read_bytes() == (tmp_path / "predicted.csv").read_bytes()
    report = tab.download("report.html", tmp_path).read_text(encoding="utf-8")
    assert "sureline fit penguins.csv" in report
    assert "sureline-" not in report  # the temporary folder
    assert b"Gentoo" in zipfile.ZipFile(tab.download("table.docx", tmp_path)).read("word/document.xml")
    assert tab.download("picture.png", tmp_path).read_bytes().startswith(b"\x89PNG")

    assert tab.open(model).rows("tables") == rows
    assert "male" in tab.click("tab.ask").type("ask.at:body_mass_g", "6000").rows("answer")[0]


def test_a_japanese_workbook_in_japanese(new_tab, cli, tmp_path, penguins):
    table = penguins.rename(columns={"body_mass_g": "体重（ｇ）", "flipper_length_mm": "翼 の長さ", "species": "種"})
    with pd.ExcelWriter(path := tmp_path / "ペンギン.xlsx") as book:
        table.to_excel(book, sheet_name="全体", index=False)
        table[table.year == 2009].to_excel(book, sheet_name="2009年", index=False, startrow=2)
    tab = new_tab("ja").open(path).choose("sheet", "2009年").choose("target", "体重（ｇ）").tick("翼 の長さ").tick("種")
    words = ["fit", path.name, "--sheet", "2009年", "-f", tab.formula, "--lang"]
    assert_printed(tab.rows("tables"), cli(*words, "ja"))
    english = re.findall(r"[A-Za-z]{2,} [a-z]{2,} [a-z]{2,}", tab.page.inner_text("body"))
    assert english == []

    saved = tab.click("ダウンロード").download("table.xlsx", tmp_path)
    assert saved.name == "ペンギン-table.xlsx"
    assert "切片" in pd.read_excel(saved, header=None, engine="openpyxl").to_string()

    tab.click("tab.result").page.get_by_role("link", name="English").click()
    tab.page.wait_for_url("**lang=en")
    assert_printed(tab.wait().rows("tables"), cli(*words, "en"))


def test_questions_have_the_commands_answers(tab, cli, tmp_path):
    data = EXAMPLES / "budworms.csv"
    tab.click("Insecticide")
    cli("fit", data, "-f", tab.formula, "--trials", "total", "--save", "m.json")
    tab.click("tab.ask").click("question.invert").choose("ask.at:sex", "male").type("ask.values", "50% 90%")
    assert_printed(tab.rows("answer"), cli("invert", "m.json", "50%", "90%", "--at", "sex=male"))
    assert_printed(
        tab.click("question.groups").rows("answer"), cli("effects", "m.json", data, "--by", "sex", "--versus", "female")
    )
    assert_printed(tab.click("question.effects").rows("answer"), cli("effects", "m.json", data))

    (new := tmp_path / "new.csv").write_text("sex,dose\nmale,3\nfemale,12\n")
    cli("predict", "m.json", new, "-o", "out.csv")
    expected = pd.read_csv("out.csv")
    typed = tab.click("question.predict").type("ask.at:dose", "3").rows("answer")
    np.testing.assert_allclose(np.array(typed[0], float), expected.iloc[0, 2:].dropna().astype(float), rtol=1e-4)
    tab.click("question.file").open(new)
    pd.testing.assert_frame_equal(pd.read_csv(tab.download("new-predictions.csv", tmp_path)), expected)


def test_a_notes_button_fits_its_advice_and_earlier_fits_stay_at_hand(tab, cli):
    tab.open(PENGUINS).choose("target", "body_mass_g").tick("flipper_length_mm")
    straight = tab.rows("tables")
    assert tab.click("Let the effect of flipper_length_mm bend").formula == "body_mass_g ~ s(flipper_length_mm)"
    cli("fit", PENGUINS, "-f", "body_mass_g ~ flipper_length_mm", "--save", "a.json")
    cli("fit", PENGUINS, "-f", tab.formula, "--save", "b.json")
    assert_printed(tab.click("tab.compare").rows("answer"), cli("compare", "a.json", "b.json"))
    assert tab.click("Go back to it").click("tab.result").rows("tables") == straight


def test_groups_against_a_control_among_the_rows_that_are_kept(tab, cli):
    tab.open(PENGUINS).choose("target", "body_mass_g").tick("species").unfold("subset")
    assert tab["subset"].locator("""option[value="sex == 'male'"]""").count() == 1
    kept = ["--where", "sex == 'male'"]
    tab.type("where", kept[1]).tick("bill_length_mm")
    assert "168 of 344 rows" in tab["found"].inner_text()
    assert_printed(tab.rows("tables"), cli("fit", PENGUINS, "-f", tab.formula, *kept, "--save", "m.json"))
    tab.click("tab.ask").click("question.groups").choose("ask.versus", "Gentoo").choose("ask.adjust", "dunnett")
    means = ["effects", "m.json", PENGUINS, "--by", "species", *kept]
    assert_printed(tab.rows("answer"), cli(*means, "--versus", "Gentoo", "--adjust", "dunnett"))
    assert_printed(tab.choose("ask.compare", "pairs").rows("answer"), cli(*means, "--differences"))
    assert_printed(tab.choose("ask.compare", "means").rows("answer"), cli(*means))


def test_a_rate_is_a_poisson_model_with_an_offset(tab, cli):
    data = EXAMPLES / "ships.csv"
    tab.open(data).choose("kind:year", "labels").choose("target", "incidents").tick("year")
    tab.unfold("design")
    tab.choose("exposure", "months")
    words = ["fit", data, "-f", "incidents ~ C(year) + offset(log(months))", "--model"]
    assert_printed(tab.rows("tables"), cli(*words, "poisson"))
    assert_printed(tab.click("Negative binomial").rows("tables"), cli(*words, "negbin"))


def test_a_named_shape_and_rows_from_the_same_subject(tab, cli, tmp_path):
    random, dose, animal = np.random.default_rng(0), np.tile([1, 2, 4, 8, 16, 32], 8), np.repeat(list("abcdefgh"), 6)
    rate = (np.repeat(random.normal(100, 15, 8), 6) * dose / (5 + dose) + random.normal(0, 3, 48)).round(1)
    table = pd.DataFrame({"animal": animal, "drug": np.where(animal < "e", "A", "B"), "dose": dose, "rate": rate})
    table.to_csv(path := tmp_path / "rates.csv", index=False)
    tab.open(path).choose("target", "rate").tick("dose").choose("group", "drug").choose("shape", "michaelis_menten")
    assert_printed(
        tab.rows("tables"), cli("fit", path, "-f", "rate = michaelis_menten(dose, by=drug)", "--save", "m.json")
    )
    ratio = "km[A] / km[B]"
    answer = tab.click("tab.ask").click("question.estimate").type("ask.expression", ratio).rows("answer")
    assert_printed(answer, cli("estimate", "m.json", ratio))

    tab.click("tab.result").unfold("design")
    assert "“Rows from the same subject”" in tab.choose("subject", "animal")["design"].inner_text()
    tab.choose("shape", "").choose("form:dose", "log").choose("slope", "dose")
    assert_printed(tab.rows("tables"), cli("fit", path, "-f", "rate ~ log(dose) * drug + (log(dose) | animal)"))
    assert tab.click("tab.ask").click("question.predict").rows("answer")


def test_subjects_have_their_own_slope_unless_that_is_declined(tab):
    tab.open(EXAMPLES / "sleep.csv").choose("target", "reaction_ms").tick("day").unfold("design")
    assert tab.choose("subject", "subject").formula == "reaction_ms ~ day + (day | subject)"
    assert "1.546" in tab.rows("tables")[1]  # lme4's standard error; with one slope for all it is 0.8042
    assert tab.choose("slope", NO_COLUMN).formula == "reaction_ms ~ day + (1 | subject)"


def test_only_a_column_that_differs_within_a_subject_changes_within_it(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,age,day\na,30,1\na,,2\nb,41,1\nb,41,1\n")
    assert jobs.changing_within(jobs.Files([path]), "id", ["age", "day"]) == ["day"]


def test_advice_is_taken_by_the_controls_that_write_its_formula(tab):
    tab.open(EXAMPLES / "sleep.csv").choose("target", "reaction_ms").tick("day").click("Rows from the same subject")
    assert (tab.formula, tab["subject"].input_value()) == ("reaction_ms ~ day + (day | subject)", "subject")
    rates = "".join(f"{x},{9 * x / (3 + x) + (-1) ** x / 20}\n" for x in range(1, 25))
    drop(tab, "rates.csv", f"x,y\n{rates}").choose("target", "y").tick("x").click("Named shape")
    assert tab["shape"].input_value() == "michaelis_menten"
    assert not tab["unedit"].count()
    assert "y = michaelis_menten(x)" in tab.click("tab.compare")["pane.compare"].inner_text()


def test_numbers_as_groups_are_compared_within_the_groups_that_they_differ_by(tab, cli):
    tab.open(PENGUINS).choose("target", "body_mass_g").tick("year").choose("form:year", "C").choose("group", "species")
    tab.unfold("references").choose("reference:year", "2009")
    assert "Levels are compared with year[2009]" in tab["found"].inner_text()
    fit = ["fit", PENGUINS, "-f", "body_mass_g ~ C(year) * species", "--reference", "year=2009", "--save", "m.json"]
    assert_printed(tab.rows("tables"), cli(*fit))
    means = ["effects", "m.json", PENGUINS, "--by", "year", "--versus", "2009"]
    assert_printed(tab.click("to.groups").rows("answer"), cli(*means, "--within", "species"))
    assert_printed(tab.choose("ask.within", NO_COLUMN).rows("answer"), cli(*means))
    assert not tab["question.invert"].count()


def test_a_probability_names_its_class_which_is_chosen_in_plain_sight(tab):
    tab.open(PENGUINS).choose("target", "sex").tick("body_mass_g").click("tab.ask").type("ask.at:body_mass_g", "3000")
    assert "probability of sex = male" in tab["answer"].locator("thead").inner_text()
    ((predicted, of_male, *_limits),) = tab.rows("answer")
    assert predicted == "female"
    assert float(tab.choose("positive", "female").rows("answer")[0][1]) == pytest.approx(1 - float(of_male), abs=1e-4)


def test_pasted_cells_and_questions_asked_with_buttons(tab, cli, tmp_path):
    cells = "x\ty\tn\n1\t2.1\t4\n2\t3.9\t9\n3\t6.2\t5\n4\tn.d.\t3\n5\t9.7\t8\n6\t12.4\t2\n7\t13.8\t6\n8\t16.1\t6\n"
    (tmp_path / "cells.tsv").write_text(cells)
    paste(tab, cells).choose("target", "y").tick("x").click("It marks a gap")
    tab.unfold("design")
    tab.type("weights", "n")
    tab["design"].locator(".question button").nth(1).click()
    assert tab.wait()["weight_kind"].input_value() == "precision"
    words = ["fit", "cells.tsv", "-f", "y ~ x", "--na", "n.d.", "--weights", "n", "--weight-kind", "precision"]
    assert_printed(tab.rows("tables"), cli(*words))


def test_an_error_is_beside_its_cause_and_neither_it_nor_a_reload_loses_a_choice(tab):
    rows = tab.click("Births").rows("tables")
    tab.choose("model", "gamma")
    assert tab["model"].get_attribute("aria-invalid") == "true"
    assert "above zero" in tab.page.inner_text(".field:has(#model) + .problem")
    tab.page.reload()
    assert tab.wait().page.inner_text(".field:has(#model) + .problem")
    assert tab.choose("model", "").rows("tables") == rows
    tab.type("formula", "low ~ smok")
    assert "Did you mean 'smoke'?" in tab.page.inner_text(".formula + .problem")
    assert tab.click("Undo the edit").rows("tables") == rows


def test_a_corrected_file_keeps_the_choices_and_another_does_not(tab):
    rows = drop(tab, "a.csv", "x,y\n1,2.1\n2,3.9\n3,6.2\n4,80\n").choose("target", "y").tick("x").rows("tables")
    assert drop(tab, "a.csv", "x,y\n1,2.1\n2,3.9\n3,6.2\n4,8\n").rows("tables") not in (rows, [])
    assert drop(tab, "b.csv", "x,y\n1,2.1\n2,3.9\n3,6.2\n4,8\n").formula == ""
    assert "b.xlsx cannot be opened" in drop(tab, "b.xlsx", "x,y")["pane.data"].inner_text()


def test_two_tabs_share_nothing(new_tab):
    first = new_tab().click("Calibration")
    second = new_tab("ja")
    assert second["welcome"].is_visible()
    assert second.click("example.budworms").click("tab.compare").page.locator(".fits tbody tr").count() == 1
    first.page.reload()
    assert first.wait().formula == "density ~ ml"
    assert first["tab.result"].inner_text() == "Result"


def test_names_labels_and_file_names_stay_text(tab):
    name, label = "<img src=x onerror=alert(1)>'\"&", "</option><script>alert(2)</script>{{7*7}}"
    table = pd.DataFrame({name: np.arange(12) ** 1.5, "g'": [label, "b"] * 6, "y": np.arange(12) % 5 + 0.5})
    tab.open({"name": f"{name}.csv", "mimeType": "text/csv", "buffer": table.to_csv(index=False).encode()})
    tab.choose("target", "y").tick(name).tick("g'").unfold("references").choose("reference:g'", label)
    assert f"{name}.csv" in tab["choices"].inner_text()
    for step in ("data", "result", "ask", "compare", "save"):
        assert name[:20] in tab.click(f"tab.{step}")[f"pane.{step}"].inner_text()
        assert tab.page.locator("#view script, img[onerror], #view .problem").all_inner_texts() == []


@pytest.fixture
def slow_with_year(monkeypatch):
    """A formula with the year in it is fitted over and over, until the page gives up on it."""
    fitted, stopped = jobs.fitted, threading.Semaphore(0)

    def slowly(files, spec):
        try:
            while "year" in spec.formula:
                with fitted(files, spec):
                    threading.Event().wait(0.1)
        except Abandoned:
            stopped.release()
            raise
        return fitted(files, spec)

    monkeypatch.setattr(jobs, "fitted", slowly)
    monkeypatch.setattr("sureline.web.routes.PROGRESS_SECONDS", 0)  # or a quick fit reports only its reading
    return stopped


def test_a_long_fit_shows_progress_can_be_cancelled_and_never_replaces_a_newer_one(tab, slow_with_year):
    rows = tab.click("Penguins").rows("tables")
    year = tab.page.get_by_role("checkbox", name="year")
    year.click()
    tab["progress"].get_by_text("Fitting").wait_for()
    tab.click("cancel")
    assert slow_with_year.acquire(timeout=30)
    assert "Cancelled" in tab["pane.result"].inner_text()
    assert year.is_checked()

    tab["again"].click()
    tab["progress"].get_by_text("Fitting").wait_for()
    assert tab.tick("year").rows("tables") == rows
    assert slow_with_year.acquire(timeout=30)


def test_it_works_by_keyboard_and_fits_a_laptop_and_a_tablet(tab):
    def tab_to(selector):
        for _ in range(40):
            if tab.key("Tab").page.locator(f"{selector}:focus").count():
                return tab
        pytest.fail(f"{selector} is out of reach")

    tab_to('[id="example.standards"]').key("Enter")
    assert tab["target"].evaluate("menu => menu === document.activeElement")
    tab_to("[name=features]").key("Space").key("Space")  # the focus outlives each answer
    assert tab.formula == "density ~ ml"
    for width, height in [(1366, 680), (768, 1024)]:
        tab.page.set_viewport_size({"width": width, "height": height})
        for part in ("found", "picture.0", "tables"):
            assert tab[part].bounding_box()["y"] < height - 60
        for part in ("html", "#choices", ".pane"):
            assert tab.page.locator(part).evaluate("part => part.scrollWidth <= part.clientWidth")
    tab_to('[id="tab.save"]').key("Enter")
    with tab.page.expect_download():
        tab_to('[id="table.docx"]').key("Enter")


def test_an_exposure_is_only_ever_added_to_a_logarithm():
    files, held = jobs.Files([PENGUINS]), {"target": "body_mass_g", "features": ["sex"], "exposure": "bill_depth_mm"}
    overview = jobs.overview(files)

    def family(changes):
        with jobs.fitted(files, Choices.of(held | changes).spec(overview)) as fit:
            return fit.model.family

    assert family({}).is_log_linear
    assert family({"form:body_mass_g": "log"}).is_quadratic
    with pytest.raises(SurelineError, match="only if it explains a logarithm"):
        family({"model": "linear"})


def test_a_suggested_curve_joins_a_formula_whose_target_has_a_tilde_in_its_name():
    view = AnalysisView(Choices(), [], "", False, formula="`10～19歳` ～ x + g")
    ((_label, changes),) = view.buttons([{"curve": "s(x)"}])
    assert changes == {"formula": "`10～19歳` ~ s(x) + x + g"}


def test_unknowns_are_downloaded_as_numbers(tab, tmp_path):
    rows = (
        tab.click("Calibration").click("tab.ask").click("question.invert").type("ask.values", "0.3 0.5").rows("answer")
    )
    saved = pd.read_excel(tab.download("answer.xlsx", tmp_path), header=1, engine="openpyxl")
    assert saved[["density", "ml"]][:2].to_numpy().tolist() == [[float(cell) for cell in row[:2]] for row in rows]


def test_groups_alone_are_compared_first_but_their_saved_model_predicts(tab, tmp_path):
    tab.open(PENGUINS).choose("target", "body_mass_g").tick("species")
    assert "Differences in" in tab.click("tab.ask")["answer"].inner_text()
    tab.open(tab.click("tab.save").download("model.json", tmp_path))
    assert "Prediction of" in tab.click("tab.ask")["answer"].inner_text()


def test_the_grid_shows_only_the_rows_that_are_kept(tab):
    penguins = pd.read_csv(PENGUINS)
    tab.open(PENGUINS).unfold("subset").type("where", "species == 'Gentoo' & year > 2008")
    kept = penguins.index[(penguins.species == "Gentoo") & (penguins.year > 2008)]
    assert [int(row[0]) for row in tab.rows("pane.data")] == list(kept + 2)
    assert f"{len(kept)} of 344 rows" in tab["pane.data"].inner_text()
    assert "Did you mean 'year'?" in tab.type("where", "yaer > 2008")["subset"].inner_text()
    assert len(tab.type("where", "").rows("pane.data")) == 100


def test_a_doubtful_column_keeps_step_with_the_rows_that_are_kept(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,y\n1,2.5\n2,<1\n\n3,4.5\n4,5.5\n")
    kept = jobs.overview(jobs.Files([path]), "x >= 2")
    assert (kept.row_numbers, kept.columns["y"].cells) == ([3, 5, 6], ["<1", "4.5", "5.5"])


def test_fits_of_other_files_are_folded_away(tab):
    tab.click("Births").click("close").click("Calibration").click("tab.compare")
    assert tab.page.locator(".fits code:visible").all_inner_texts() == ["density ~ ml"]
    assert tab.unfold("others").click("Go back to it").formula.startswith("low ~")


def test_the_x_for_a_y_is_that_of_one_new_reading(tab, cli):
    tab.click("Calibration").click("tab.ask").click("question.invert").type("ask.values", "0.3")
    cli("fit", EXAMPLES / "standards.csv", "-f", tab.formula, "--save", "m.json")
    assert_printed(tab.rows("answer"), cli("invert", "m.json", 0.3, "--kind", "observation"))
    assert_printed(tab.choose("ask.kind", "mean").rows("answer"), cli("invert", "m.json", 0.3))


@pytest.mark.parametrize(
    ("weights", "typed", "kind"),
    [
        ("1 / flipper_length_mm", "4000", "observation"),
        ("1 / bill_depth_mm", "4000", "mean"),  # a new reading's is unknown
        (None, "50%", "mean"),
    ],
)
def test_a_value_that_cannot_be_a_reading_is_taken_as_exact(weights, typed, kind):
    model = jobs.draft(
        jobs.Files([PENGUINS]), jobs.Spec.of(formula="body_mass_g ~ flipper_length_mm", weights=weights)
    ).model
    assert asking.kind_of_value(model, Choices.of({"ask.values": typed})) == kind


def test_a_file_that_crashes_its_reader_leaves_the_page_up(tab, tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"x": [1.0, 2.0]}), path := tmp_path / "a.sav", variable_value_labels={"x": {1: "a"}}
    )
    assert len(tab.open(path).rows("pane.data")) == 2
    content = bytearray(path.read_bytes())
    content[180] = 255  # the first variable's type
    path.write_bytes(content)
    assert "cannot be read as a file of SPSS" in tab.open(path)["pane.data"].inner_text()


def test_a_note_beside_its_button_quotes_a_formula_only_to_one_who_typed_one(tab):
    tab.open(PENGUINS).choose("target", "body_mass_g").tick("species").tick("sex")
    assert "the effect of species changes with sex" in tab["found"].inner_text()
    assert "~" not in tab["found"].inner_text()
    assert tab.click("Differs by group: species").formula == "body_mass_g ~ sex * species"
    assert "sex + species + sex:species" in tab.type("formula", "body_mass_g ~ sex + species")["found"].inner_text()


def test_a_saved_model_shows_its_advice_with_no_button_to_refit(tab, cli, tmp_path):
    cli("fit", PENGUINS, "-f", "body_mass_g ~ flipper_length_mm", "--save", "m.json")
    assert "s(flipper_length_mm)" in tab.open(tmp_path / "m.json")["found"].inner_text()
    assert not tab["found"].locator("button").count()
