"""Sheets that people have worked in, with statistics under the data and loggers' codes among it."""

import numpy as np
import pandas as pd
import pytest

from sureline import SurelineError

VALUES = np.random.default_rng(3).normal([20, 300, 5], [4, 70, 1], (18, 3)).round(2)


def line(label, values):
    return ",".join([label, *(f"{value:.8g}" for value in values)]) + "\n"


def body(values=VALUES):
    return "".join(line(f"s{k}", row) for k, row in enumerate(values))


MEAN, SD, TOTAL = VALUES.mean(axis=0), VALUES.std(axis=0, ddof=1), VALUES.sum(axis=0)
ENDINGS = {
    "shares under the total": line("合計", TOTAL) + "構成比,100,100,100\n",
    "a correlation under the statistics": ",,,\n" + line("平均", MEAN) + line("標準偏差", SD) + "相関係数,0.93,,\n",
    "describe": pd.DataFrame(VALUES).describe().to_csv(header=False),
    "the nation's mean": line("全国平均", MEAN),
    "notes with numbers": "\nslope,-5.3\nyear,2020\n",
    "counts": "\nn,18,18,18\n",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_is_worked_out_below_the_data_is_not_data(read, ending):
    assert np.array_equal(read("name,a,b,c\n" + body() + ENDINGS[ending])[:, 1:].to_numpy(), VALUES)


@pytest.mark.parametrize("labels", [("Mean", "SD", "n"), ("平均", "標準偏差"), ("{} 平均",), ("{} Average", "SEM")])
def test_each_group_may_have_its_own_statistics(read, labels):
    text = "group,a,b,c\n"
    for name, rows in zip("CNP", np.split(VALUES, 3), strict=True):
        worked = rows.mean(axis=0).round(2), rows.std(axis=0, ddof=1).round(2), [6] * 3
        text += "".join(line(name, row) for row in rows)
        text += "".join(line(label.format(name), row) for label, row in zip(labels, worked, strict=False))
    assert np.array_equal(read(text)[:, 1:].to_numpy(), VALUES)


def test_statistics_may_be_named_in_a_column_of_doses(read):
    text = "dose,y\n" + "".join(f"{d},4\n{d},5\n{d},9\nMean,6\nSD,2.65\n" for d in (1, 2, 4))
    assert read(text).rows() == [(d, y) for d in (1, 2, 4) for y in (4, 5, 9)]


def test_a_design_s_centre_points_are_data(read):
    runs = [(a, b, c) for a in (100, 200) for b in (1000, 3000) for c in (1, 2)] + [(150, 2000, 1.5)] * 2
    assert read("a,b,c\n" + "".join(f"{a},{b},{c}\n" for a, b, c in runs)).rows() == runs


def test_levels_named_like_statistics_are_data(read):
    levels = ["Below average", "Average", "Above average", "SD", "N", "SE"] * 3
    assert read("level,a,b,c\n" + "".join(map(line, levels, VALUES)))["level"].to_list() == levels


WEIGHTED = np.average(VALUES, axis=0, weights=np.arange(18) + 5)


@pytest.mark.parametrize(
    "ending", [line("All", WEIGHTED), line("全国平均", WEIGHTED), line("", MEAN), line("", MEAN) + line("", SD)]
)
def test_a_weighted_or_unlabelled_mean_is_refused_until_the_rows_are_given(read, ending):
    text = "name,a,b,c\n" + body() + ending
    with pytest.raises(SurelineError, match=r"Row 20 .* rows"):
        read(text)
    assert np.array_equal(read(text, rows=":19")[:, 1:].to_numpy(), VALUES)


@pytest.mark.parametrize("code", ["-9", "-32768", "65535", "-1e+30", "9.96921e+36"])
def test_a_logger_s_code_for_a_gap_is_not_a_number(read, code):
    text = f"name,a,b,c\nlost,{code},300,5\n" + body()
    with pytest.raises(SurelineError, match="code for a gap"):
        read(text)
    assert read(text, na=[code])["a"].to_list() == [None, *VALUES[:, 0]]
