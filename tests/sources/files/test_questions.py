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
