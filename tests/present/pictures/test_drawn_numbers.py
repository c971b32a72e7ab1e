"""What is drawn is what the model predicts and the table holds."""

import numpy as np
import pandas as pd
import pytest
from looking import AGE, INCOME, JOB, JOBS, QUESTION, drawn_words, picture_faults, survey
from matplotlib import pyplot
from matplotlib.collections import FillBetweenPolyCollection, PathCollection
from numpy.testing import assert_allclose
from samples import PENGUINS

import sureline
from sureline.present.pictures.text import wrap

DOSES = pd.DataFrame({"dose": [1, 3, 10, 30, 100], "dead": [1, 4, 9, 30, 19], "n": [20, 20, 20, 40, 20]})


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def drawn(ax, name):
    """By its label or its id."""
    (artist,) = (each for each in (*ax.lines, *ax.collections) if name in (each.get_label(), each.get_gid()))
    return artist


def line(ax, name):
    return drawn(ax, name).get_xydata().T


def points(ax):
    return np.vstack([each.get_offsets() for each in ax.findobj(PathCollection) if each in ax.collections]).T


def outline(ax, name):
    """Of a contour, without where it runs along the picture's edge."""
    corners = np.vstack([path.vertices for path in drawn(ax, name).get_paths()])
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    return corners[((corners > low + 1e-9) & (corners < high - 1e-9)).all(axis=1)].T


def test_each_group_has_its_own_line_and_band_over_its_own_rows(penguins):
    model = sureline.fit("body_mass_g ~ flipper_length_mm * species", penguins)
    (ax,) = model.plot(penguins).axes
    for (name, rows), band in zip(penguins.groupby("species"), ax.findobj(FillBetweenPolyCollection), strict=True):
        x, y = line(ax, name)
        assert_allclose(y, np.polyval(np.polyfit(rows["flipper_length_mm"], rows["body_mass_g"], 1), x))
        assert (x.min(), x.max()) == (rows["flipper_length_mm"].min(), rows["flipper_length_mm"].max())
        ends = model.predict_interval({"flipper_length_mm": x, "species": [name] * len(x)})
        assert_allclose(np.unique(band.get_paths()[0].vertices[:, 1]), np.unique(ends))


def test_logarithms_are_drawn_in_the_columns_own_units_on_log_axes(penguins):
    (ax,) = sureline.fit("log(body_mass_g) ~ log10(bill_length_mm)", penguins).plot(penguins).axes
    rows = penguins[["bill_length_mm", "body_mass_g"]].to_numpy().T
    assert (ax.get_xscale(), ax.get_yscale(), ax.get_ylabel()) == ("log", "log", "body_mass_g")
    assert_allclose(points(ax), rows)
    x, y = line(ax, "median")
    assert_allclose(np.log(y), np.polyval(np.polyfit(*np.log(rows), 1), np.log(x)))


@pytest.mark.parametrize("terms", ["bill_depth_mm * sex", "species * sex", "bill_depth_mm + bill_length_mm"])
def test_a_logged_target_is_called_a_median(penguins, terms):
    figure = sureline.fit(f"log(body_mass_g) ~ {terms}", penguins).plot(penguins)
    assert any("median" in text for text, _ in drawn_words(figure))


def test_k_of_n_shows_the_observed_proportions_sized_by_their_trials():
    model = sureline.fit("dead ~ log(dose)", DOSES, trials="n")
    (ax,) = model.plot(DOSES).axes
    assert_allclose(points(ax), [DOSES["dose"], DOSES["dead"] / DOSES["n"]])
    sizes = drawn(ax, "observed, sized by trials").get_sizes()
    assert_allclose(sizes / sizes[0], DOSES["n"] / 20)
    x, y = line(ax, "fit")
    assert_allclose(y, model.predict({"dose": x}))


@pytest.mark.parametrize("how", [{}, {"model": "ordinal", "order": ["Adelie", "Chinstrap", "Gentoo"]}])
def test_each_class_has_its_probability_in_a_panel_for_each_group(penguins, how):
    model = sureline.fit("species ~ flipper_length_mm + sex", penguins, **how)
    for ax, sex in zip(model.plot(penguins).axes, ["female", "male"], strict=True):
        assert ax.get_title("left") == f"sex = {sex}"
        for k, name in enumerate(model.classes_):
            x, y = line(ax, name)
            assert_allclose(y, model.predict_proba({"flipper_length_mm": x, "sex": [sex] * len(x)})[:, k])


def test_a_class_is_shaded_where_it_is_predicted(penguins):
    model = sureline.fit("species ~ bill_length_mm + bill_depth_mm", penguins)
    (ax,), predicted = model.plot(penguins).axes, model.predict(penguins)
    for name in model.classes_:
        (region,) = drawn(ax, f"region {name}").get_paths()
        assert (region.contains_points(penguins[["bill_length_mm", "bill_depth_mm"]]) == (predicted == name)).all()


@pytest.mark.parametrize("terms", ["bill_depth_mm * body_mass_g", "s(bill_depth_mm, body_mass_g)"])
def test_the_boundary_is_at_one_half_and_its_band_ends_where_an_interval_does(penguins, terms):
    model = sureline.fit(f"sex ~ {terms}", penguins)
    ax, names = model.plot(penguins).axes[0], ["bill_depth_mm", "body_mass_g"]
    (boundary,) = (each for each in ax.collections if each.get_gid() == "boundary")
    along = dict(zip(names, boundary.get_paths()[0].vertices.T, strict=True))
    assert_allclose(model.predict_proba(along)[:, 1], 0.5, atol=0.005)
    ends = model.predict_interval(dict(zip(names, outline(ax, "band"), strict=True)))
    assert np.abs(ends - 0.5).min(axis=1).max() < 0.005


def test_levels_show_their_means_and_intervals(penguins):
    model = sureline.fit("body_mass_g ~ species", penguins)
    (ax,), means = model.plot(penguins).axes, penguins.groupby("species")["body_mass_g"].mean()
    assert [label.get_text() for label in ax.get_yticklabels()] == list(means.index)
    assert_allclose(line(ax, "fit, with 95% interval"), [means, ax.get_yticks()])
    ends = np.array(drawn(ax, "intervals").get_segments())[:, :, 0]
    assert_allclose(ends, model.predict_interval({"species": list(means.index)}))


def claims():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.uniform(20, 70, 90), "years": rng.uniform(1, 9, 90), "car": [*"abc"] * 30})
    return table.assign(km=rng.normal(size=90), claims=rng.poisson(table["years"] * np.exp(table["age"] / 50)))


def test_counts_are_drawn_as_rates():
    model = sureline.fit("claims ~ age + offset(log(years))", table := claims(), model="poisson")
    (ax,) = model.plot(table).axes
    assert ax.get_ylabel() == "claims / years"
    assert_allclose(points(ax), [table["age"], table["claims"] / table["years"]])
    x, y = line(ax, "fit")
    assert_allclose(y, model.predict({"age": x, "years": np.ones(len(x))}))


def test_the_chart_has_the_summarys_rate_ratios():
    model = sureline.fit("claims ~ age + car + km + offset(log(years))", claims(), model="poisson")
    (ax,), ratios = model.plot().axes, model.summary().to_dict()["rate_ratios"]
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert (names, ax.get_xscale()) == (["age  (+10)", "car: a", "b", "c", "km  (+1)"], "log")
    assert_allclose(np.delete(line(ax, "effects")[0], 1), [each["ratio"] for each in ratios])
    ends = [each[:, 0] for each in drawn(ax, "intervals").get_segments() if len(each)]
    assert_allclose(ends, [[each["lower"], each["upper"]] for each in ratios])


def test_along_one_of_many_features_the_others_are_held_and_the_rows_keep_their_residuals(penguins):
    model = sureline.fit("body_mass_g ~ bill_length_mm + flipper_length_mm + sex", penguins)
    (ax,), mean = model.plot(penguins, x="bill_length_mm").axes, penguins["flipper_length_mm"].mean()
    assert ax.get_title("left") == "at flipper_length_mm = 201 and sex = female"

    def held(x):
        return model.predict(pd.DataFrame({"bill_length_mm": x, "flipper_length_mm": mean, "sex": "female"}))

    (x, y), (across, up) = line(ax, "fit"), points(ax)
    assert_allclose(y, held(x))
    assert_allclose(up - held(across), penguins["body_mass_g"] - model.predict(penguins), atol=1e-8)


@pytest.mark.parametrize(("n", "period"), [(8000, 2), (59_500, 3)])
def test_rows_that_come_in_a_cycle_are_all_drawn_alike(n, period):
    table = pd.DataFrame({"x": np.linspace(0, 1, n), "visit": np.resize([*"abc"[:period]], n), "y": np.cos(range(n))})
    (ax,) = sureline.fit("y ~ x + visit", table).plot(table).axes
    counts = [len(each.get_offsets()) for each in ax.collections if type(each) is PathCollection]
    assert_allclose(counts, [5000 / period] * period, rtol=0.02)


def test_a_rare_class_is_drawn_with_its_true_shares_on_an_axis_that_shows_them():
    x = np.linspace(0, 1, 60_000)
    table = pd.DataFrame({"x": x, "y": np.random.default_rng(0).random(len(x)) < x / 500})
    (ax,) = sureline.fit("y ~ x", table).plot(table).axes
    assert len(drawn(ax, "y = True").get_offsets()) == table["y"].sum()
    assert line(ax, "shares")[1].mean() == pytest.approx(table["y"].mean(), rel=0.02)
    assert ax.get_ylim()[1] < 0.01
    assert "rare class" in ax.get_title("left").replace("\n", " ")


def test_years_have_whole_ticks_and_a_boundary_between_them():
    table = pd.DataFrame({"year": [2021, 2022, 2023], "k": [2, 7, 9], "n": 10})
    model = sureline.fit("k ~ year", table, trials="n")
    words = [text for text, _ in drawn_words(model.plot(table))]
    assert [word for word in words if word.startswith("202")] == ["2021", "2022", "2023"]
    (crossing,) = model.model_.findings.boundary
    assert f"50% at {crossing.x:.3f}" in words


def test_yen_are_written_out_where_they_are_held_and_in_a_step():
    model = sureline.fit(f"`{QUESTION}` ~ .", survey())
    note = model.plot(x=AGE).axes[0].get_title("left").replace("\n", "")
    assert f"{survey()[INCOME].mean():,.0f}" in note
    assert "per 1,000,000" in str(model.summary())


def test_plot_x_on_the_command_line(cli, tmp_path):
    words = ["fit", PENGUINS, "-f", "sex ~ body_mass_g * species + bill_depth_mm", "--plot-x"]
    assert cli(*words, "body_mass_g", "--plot", "p.svg").status == 0
    assert all(text in (tmp_path / "p.svg").read_text("utf-8") for text in ("at bill_depth_mm = 17.16", "Chinstrap"))
    assert "needs --plot or --report" in cli(*words, "body_mass_g").error
    assert "Did you mean 'body_mass_g'?" in cli(*words, "body_mass", "--plot", "p.svg").error


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("`{0}` ~ log(`{1}`) + `{3}`", [JOBS[0], JOBS[2], "10,000,000"]),
        ("`{0}` ~ `{1}` + `{2}`", ["Yes", "No"]),
        ("`{1}` ~ `{0}` * `{3}` + `{2}`", ["Yes", "No"]),
        ("`{3}` ~ .", [JOBS[0], "Yes"]),
    ],
)
def test_long_labels_are_neither_cut_off_nor_overprinted(formula, expected):
    figure = sureline.fit(formula.format(QUESTION, INCOME, AGE, JOB), survey()).plot(survey())
    assert picture_faults(figure) == []
    assert set(expected) <= {text for text, _ in drawn_words(figure)}


def test_a_label_does_not_end_in_a_line_of_one_character():
    assert wrap("最も近いものをお選びください", 135, 10, 3) == "最も近いものをお選び\nください"
