import io
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from numpy.testing import assert_allclose
from samples import ESTIMATORS, PENGUINS, mixed, numbers, target_for

import sureline
from sureline import LinearRegression, LogisticRegression
from sureline.present.pictures.text import wrap_apart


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


@pytest.mark.parametrize("options", [{}, {"order": ["Adelie", "Chinstrap", "Gentoo"]}])
def test_a_curve_of_several_classes_beside_other_terms_shows_their_probabilities(penguins, options):
    model = sureline.fit("species ~ s(bill_length_mm) + body_mass_g + sex", penguins, **options)
    lines = {line.get_label(): line.get_ydata() for line in model.plot(penguins).axes[0].lines}
    assert_allclose(lines["Adelie"] + lines["Chinstrap"] + lines["Gentoo"], 1)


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


def row_names(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_of_many_levels_the_highest_and_lowest_are_drawn_and_crowd_out_no_number():
    rng = np.random.default_rng(0)
    shop, price, noise = rng.integers(0, 40, 2000), rng.normal(size=2000), rng.normal(size=2000)
    table = {"shop": [f"s{k:02}" for k in shop], "price": price, "y": 3.0 * (shop == 37) - 3 * (shop == 31) + noise}
    names = row_names(sureline.fit("y ~ shop", table).plot(table))
    assert (names[0], names[-1], len(names)) == ("s37", "s31", 25)
    table["y"] = table["y"] + 0.1 * price
    assert {"s37", "s31", "price  (+1)"} <= set(row_names(sureline.fit("y ~ shop + price", table).plot()))


@pytest.mark.parametrize("size", [0.01, 0.3, 1.5, 6])
def test_a_ratio_axis_has_ticks_on_both_sides_of_one(size):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (500, 3))
    ax = (
        sureline.fit(
            "y ~ .",
            dict(zip("abc", X.T, strict=True)) | {"y": np.exp(X @ [size, size / 2, 0] + rng.normal(0, size / 9, 500))},
            model="gamma",
        )
        .plot()
        .axes[0]
    )
    (low, high), ticks = ax.get_xlim(), ax.get_xticks().tolist()
    assert low < ticks[0] < 1 < ticks[-1] < high
    assert 1 in ticks


def test_labels_that_differ_only_in_the_middle_stay_apart():
    labels = [f"{'How satisfied were you ' * 5}with part {k} {'during your last visit ' * 5}" for k in range(5)]
    assert len(set(wrap_apart(labels, 200, 9, 2))) == 5
