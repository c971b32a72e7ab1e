"""Headers as surveys and programs write them."""

import numpy as np
import polars as pl
import pytest

from sureline import SurelineError, SurelineWarning, read_table

VALUES = np.random.default_rng(3).normal([20, 300, 5], [4, 70, 1], (18, 3)).round(2)


def line(label, values):
    return ",".join([label, *(f"{value:.8g}" for value in values)]) + "\n"


def body(values=VALUES):
    return "".join(line(f"s{k}", row) for k, row in enumerate(values))


def test_a_survey_of_words_alone_has_its_three_header_rows(read):
    top = 'Q1,Q2\nAgree?,Gender\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'
    assert read(top + "Yes,M\nNo,F\n" * 4, columns=["Q1"])["Q1"].to_list() == ["Yes", "No"] * 4


def test_a_name_without_its_code_and_unit_is_met_with_the_whole(read):
    with pytest.raises(SurelineError, match="Did you mean 'A4101_出生数【人】'"):
        read("地域,A4101_出生数【人】\n北,5\n南,7\n", columns=["出生数"])


def test_a_row_joined_to_the_header_is_told_of(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\nfirst,second\n1,5\n2,3\n4,4\n")
    with pytest.warns(SurelineWarning, match="header in rows 1 to 2"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_a_header_may_be_a_comment(tmp_path, delimiter):
    np.savetxt(tmp_path / "t.txt", VALUES, delimiter=delimiter, header=delimiter.join("abc"))
    assert read_table(tmp_path / "t.txt").equals(pl.DataFrame(VALUES, list("abc")))
