"""Where one option would settle a refusal, the error names it, and each of its choices leads to a fit."""

import pytest

import sureline
from sureline.language import speaking

Y = [2, 4, 5, 9, 9, 13, 14, 15]


@pytest.mark.parametrize("code", ["en", "ja"])
@pytest.mark.parametrize(
    ("cells", "option", "choices"),
    [
        ([f"{k},{k}25" for k in range(1, 9)], "decimal", [".", ","]),
        ([f"0{k}/02/2024" for k in range(1, 9)], "date_order", ["dmy", "mdy"]),
        ([1, 2, 3, -999, 5, 6, 7, 8], "na", [("-999", "NA"), ("NA",)]),
        ([1, 2, 3, "lost", 5, 6, 7, 8], "na", [("lost", "NA")]),
        ([1, 2, 3, "<0.5", 5, 6, 7, 8], "categorical", [("x",)]),
    ],
)
def test_each_choice_settles_the_refusal(tmp_path, code, cells, option, choices):
    path = tmp_path / "t.csv"
    path.write_text("x;y\n" + "".join(f"{x};{y}\n" for x, y in zip(cells * 3, Y * 3, strict=True)))
    with speaking(code), pytest.raises(sureline.SurelineError) as raised:
        sureline.fit("y ~ x", path)
    assert (raised.value.option, sorted(raised.value.choices)) == (option, sorted(choices))
    for choice in choices:
        assert sureline.fit("y ~ x", path, **{option: choice}).summary().to_dict()["n_rows"] >= 21


@pytest.mark.parametrize(
    ("last_rows", "remedy", "options"),
    [
        ("lost,3\n1,2", "marks a gap", ["--na"]),
        ("7..2,3\n1,2", "Correct it.", []),
        ("7.2kg,3\n1,2", "one unit", []),
        ("3a,3\n1,2", "holds labels", ["--categorical"]),
        ("red,3\nblue,4\ngreen,1\npink,2\n1,2", "holds labels", ["--categorical"]),
        ("second,run\n1,2", "not look like data", ["--rows"]),
        ("1,234,5\n1,2", "Put quotes", []),
        ("1,2,3\n4,5,6\n7,8,9", "Another table", ["--rows"]),
    ],
)
def test_a_bad_row_gets_the_one_remedy_that_it_points_to(cli, tmp_path, last_rows, remedy, options):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{k},{k * k % 7}\n" for k in range(400)) + last_rows + "\n")
    message = cli("fit", "t.csv", "-f", "y ~ x").error
    assert remedy in message
    assert sorted({word.rstrip(".") for word in message.split() if word.startswith("--")}) == options


def test_a_header_that_is_plainly_legible_gets_no_advice_on_encodings(cli, tmp_path):
    (tmp_path / "t.csv").write_text("体重,心臓重量\n2,7\n3,9\n4,12\n", encoding="cp932")
    assert "--encoding" not in cli("fit", "t.csv", "-y", "心臓").error
    assert "--encoding" in cli("fit", "t.csv", "-y", "Größe").error


@pytest.mark.parametrize(("header", "option"), [("x;y", "delimiter"), ("x,y", "header_row")])
def test_a_header_shorter_than_every_row_is_the_fault(tmp_path, header, option):
    (tmp_path / "t.csv").write_text(header + "\n" + "".join(f"{k}.5,{k},{k % 3},7\n" for k in range(9)))
    with pytest.raises(sureline.SurelineError, match=rf"[Gg]ive {option}"):
        sureline.read_table(tmp_path / "t.csv", delimiter="comma", header_row=1)
