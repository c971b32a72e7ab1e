import numpy as np
import pytest
from looking import INCOME, QUESTION, drawn_words, picture_faults
from matplotlib.figure import Figure

from sureline.present.pictures.figure import lay_out
from sureline.present.pictures.style import house_style
from sureline.present.pictures.text import label_axis, literal, wrap


@pytest.mark.parametrize("text", [QUESTION, INCOME, "W" * 40, "i" * 90, "snake_case_name_" * 4, "$1 to $2, or $3 " * 4])
def test_lines_fill_their_width_and_lose_nothing(text):
    lines = wrap(literal(text), 150, 10, 9)
    assert "".join(lines.split()) == "".join(literal(text).split())
    with house_style():
        width = Figure(dpi=72).text(0, 0, lines).get_window_extent().width
    assert 110 < width < 151


def test_a_japanese_line_never_starts_with_a_closing_mark():
    starts = {line[0] for width in range(40, 200, 5) for line in wrap(INCOME, width, 10, 30).split("\n")}
    assert not starts & set("、）")


def test_too_long_a_text_keeps_both_ends():
    short = wrap(f"{QUESTION} = Yes", 120, 10, 1)
    assert short.startswith("Would")
    assert short.endswith("= Yes")


@pytest.mark.parametrize(
    ("low", "high", "log", "expected"),
    [
        (0, 3e7, False, "20,000,000"),
        (1990, 2024, False, "2000"),
        (1e9, 1e9 + 3, False, "1,000,000,002"),
        (-0.003, 0.001, False, "0.000"),
        (0, 3e-9, False, "2e−9"),
        (0.93, 1.2, True, "1"),
        (0.004, 900, True, "0.1"),
        (2e5, 8e7, True, "1,000,000"),
        (1e-40, 1e60, True, "1"),
    ],
)
def test_ticks_are_plain_and_stand_clear(low, high, log, expected):
    with house_style():
        figure = Figure(figsize=(4.3, 3), layout="constrained")
        ax = figure.subplots()
        ax.plot(*np.tile([low, high], (2, 1)))
        for axis in ax.xaxis, ax.yaxis:
            label_axis(axis, "x", log=log)
        lay_out(figure)
    assert picture_faults(figure) == []
    assert expected in [text for text, _ in drawn_words(figure)]
    assert len(ax.get_xticks()) >= 2
