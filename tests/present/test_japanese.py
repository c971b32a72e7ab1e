"""What is shown follows the language, and what a program reads does not."""

import re

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from babel.messages.pofile import read_po
from matplotlib import font_manager
from rich.cells import cell_len

import sureline
from sureline.language import CATALOGUES, speaking
from sureline.present.pictures.text import font_families
from sureline.present.terminal import WIDTH, table_lines, wrapped

rng = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"身長": rng.normal(165, 8, 120).round(1), "組": rng.choice(["一組", "二組", "三組"], 120)})
PEOPLE["体重"] = (PEOPLE.身長**2 / 450 + rng.normal(0, 4, 120)).round(1)
PEOPLE["判定"] = np.where(PEOPLE.身長 + rng.normal(0, 8, 120) > 165, "高", "低")
FORMULAS = ["体重 ~ 身長 * 組", "判定 ~ 身長 + 組", "組 ~ 身長", "log(体重) ~ s(身長) + 組"]


@pytest.mark.parametrize("formula", FORMULAS)
def test_keys_and_frames_have_no_language(formula):
    model = sureline.fit(formula, PEOPLE)
    data, frame, effects = model.summary().to_dict(), model.summary().to_frame(), model.effects(PEOPLE)
    with speaking("ja"):
        summary = model.summary()
        assert summary.to_dict() | {"notes": None, "findings": None} == data | {"notes": None, "findings": None}
        assert summary.to_frame().equals(frame)
        assert model.effects(PEOPLE).equals(effects)


def test_a_perceptrons_equation_is_worded_only_where_it_is_shown():
    summary = sureline.Perceptron().fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1]).summary()
    with speaking("ja"):
        assert "> 0 ならば" in str(summary)
        assert " where " in summary.to_dict()["equation"]


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_summary_made_in_english_is_shown_in_japanese_and_lines_up(formula):
    summary = sureline.fit(formula, PEOPLE).summary()
    assert "std err" in str(summary)
    with speaking("ja"):
        shown, tables, facts = str(summary), summary.tables(), " ".join(map(str, summary.facts))
        header, *rows = table_lines(tables[0])
    assert "標準誤差" in header
    assert cell_len(header) == max(map(cell_len, rows))
    assert max(map(cell_len, shown.splitlines())) <= WIDTH
    assert not re.search("[a-z]+ [a-z]+", facts)


def test_a_list_of_latin_names_breaks_after_its_commas():
    assert wrapped("species、island、sex", indent="", width=16) == ["species、", "island、sex"]


def test_the_fonts_of_a_picture_have_every_character_of_the_catalogue():
    fonts = [font_manager.get_font(font_manager.findfont(name)) for name in font_families()]
    with (CATALOGUES / "ja/LC_MESSAGES/sureline.po").open("rb") as file:
        used = {char for message in read_po(file) for char in "".join(message.string) if char != "\n"}
    assert {char for char in used if not any(font.get_char_index(ord(char)) for font in fonts)} == set()


def test_tables_for_a_paper(tmp_path):
    summary = sureline.fit("判定 ~ 身長 + 組", PEOPLE).summary()
    with speaking("ja"):
        for ending in ("docx", "xlsx", "md", "tex"):
            summary.save(tmp_path / f"t.{ending}")
    document = docx.Document(tmp_path / "t.docx")
    assert [cell.text for cell in document.tables[0].rows[0].cells][:2] == ["項", "オッズ比"]
    assert document.styles["Normal"].element.xpath(".//w:rFonts/@w:eastAsia") == ["MS Mincho"]
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").active.column_dimensions["E"].width > cell_len("項全体の p 値")
    rows = [line for line in (tmp_path / "t.md").read_text(encoding="utf-8").splitlines() if line.startswith("|")]
    assert len(set(map(cell_len, rows))) == 1
    assert re.match(r"% 日本語.*\\usepackage\{luatexja\}", (tmp_path / "t.tex").read_text(encoding="utf-8"))


def test_predictions_keep_their_names_and_fit_their_columns(cli):
    remark = "午後に保健室でもう一度測りました"
    PEOPLE.assign(備考=remark).to_csv("t.csv", index=False)
    cli("fit", "t.csv", "-f", "体重 ~ 身長", "--save", "m.json")
    assert cli("predict", "m.json", "t.csv", "-o", "p.xlsx", "--lang", "ja").status == 0
    sheet = openpyxl.load_workbook("p.xlsx").active
    assert [cell.value for cell in sheet[1]][4:] == ["備考", "prediction", "lower", "upper", "note"]
    assert sheet.column_dimensions["E"].width > cell_len(remark)


def test_a_pictures_words():
    with speaking("ja"):
        (ax,) = sureline.fit("判定 ~ 身長", PEOPLE).plot(PEOPLE).axes
    assert {"予測値", "95% 信頼帯"} <= {text.get_text() for text in ax.get_legend().get_texts()}


def test_the_other_classes_are_worded_only_where_they_are_shown(cli):
    PEOPLE.to_csv("t.csv", index=False)
    assert (
        "一組以外" in cli("fit", "t.csv", "-f", "組 ~ 身長", "--positive", "一組", "--save", "m.json", "--lang=ja").out
    )
    assert ",not 一組," in cli("predict", "m.json", "t.csv", "--lang=ja").out
    assert cli("show", "m.json", "--json", "--lang=ja").json["classes"] == ["not 一組", "一組"]
