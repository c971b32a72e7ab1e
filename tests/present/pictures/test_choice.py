import io
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from numpy.testing import assert_allclose
from samples import ESTIMATORS, PENGUINS, mixed, numbers, target_for

from sureline import LinearRegression, LogisticRegression


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def words_in(figure):
    return " ".join(text.get_text() for text in figure.findobj(mpl.text.Text))


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("names", ["dose", "site", "dose site", "dose age", "dose age site"])
def test_every_model_is_drawn_in_the_users_names(estimator, names):
    X, *targets = mixed(80)
    X, y = X[names.split()].assign(response=target_for(estimator, *targets)), "response"
    model = estimator().fit(X, y)
    for figure in model.plot(X, y), model.plot():
        words = words_in(figure)
        assert y in words
        assert X.columns[0] in words


def test_the_curve_drawn_is_the_models(penguins):
    model = LogisticRegression().fit(penguins[["body_mass_g"]], penguins["sex"])
    ax = pyplot.subplots()[1]
    assert model.plot(penguins, ax=ax) is ax.figure
    x, probability = max((line.get_xydata() for line in ax.lines), key=len).T
    assert_allclose(probability, model.predict_proba({"body_mass_g": x})[:, 1])


def test_many_rows_are_thinned_and_the_picture_says_so():
    X, y, _ = numbers(60_000, 1)
    figure = LinearRegression().fit(X, y).plot(X, y)
    (points,) = (each for each in figure.axes[0].collections if type(each) is PathCollection)
    assert len(points.get_offsets()) == 5000
    assert "5,000 of 60,000 rows drawn" in words_in(figure)


@pytest.mark.filterwarnings("error::UserWarning")  # which is how a missing glyph shows
def test_japanese_and_dollars_are_drawn_as_typed_and_settings_are_left_alone():
    before, x = dict(mpl.rcParams), np.arange(9.0)
    table = {"体重（ｇ）": x, r"$\frac{ and $": x**2}
    figure = LinearRegression().fit(table, r"$\frac{ and $").plot(table)
    figure.savefig(io.BytesIO(), dpi=30)
    assert "体重（ｇ）" in words_in(figure)
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_plot_formats(cli, tmp_path, suffix, start):
    cli("fit", PENGUINS, "-y", "sex", "-x", "body_mass_g", "--plot", f"p.{suffix}")
    assert (tmp_path / f"p.{suffix}").read_bytes().startswith(start)


def test_plotting_in_threads_leaves_the_settings_alone():
    before, table = dict(mpl.rcParams), {"x": np.arange(9.0), "y": np.arange(9.0) ** 2}
    model = LinearRegression().fit(table, "y")
    with ThreadPoolExecutor(4) as pool:
        figures = list(pool.map(lambda _: model.plot(table), range(6)))
    assert dict(mpl.rcParams) == before
    assert not any(figure.axes[0].spines["top"].get_visible() for figure in figures)
