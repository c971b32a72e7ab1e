import re

import msgspec
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.path import Path
from scipy import stats

from sureline import jobs
from sureline.errors import SurelineError
from sureline.jobs.lessons import _exercise
from sureline.teaching.worlds import EXAMPLES, Sheet

END = 10**6


class Pupil:
    """A person at a lesson. Each action waits for its answer."""

    def __init__(self, tab):
        self.tab, self.page = tab, tab.page
        self.page.click('.bar a[href^="./lessons"]')
        self.page.wait_for_selector("#lessons [aria-current]")
        tab.wait()

    def __getitem__(self, name):
        return self.tab[name].inner_text()

    def open(self, lesson):
        self.page.click(f'[href="#{lesson}"]')
        self.page.wait_for_selector(f'[href="#{lesson}"][aria-current]')
        self.tab.wait()
        return self

    def click(self, name):
        self.tab[name].click()
        self.tab.wait()
        return self

    def slide(self, name, value):
        self.tab[name].fill(str(value))
        self.tab.wait()
        return self

    def ending(self, rate=None):
        if rate:
            self.slide("rate", jobs.lesson_screen(jobs.LessonState("line"))["rates"].index(rate))
        self.tab["step"].focus()
        self.tab.key("Home").key("End")
        return self.status

    @property
    def status(self):
        return self.tab["status"].get_attribute("data-status")

    def numbers(self, name):
        return [float(each) for each in re.findall(r"-?\d+\.?\d*(?:e-\d+)?(?![\d%])", self[name])]

    @property
    def given(self):
        """The values at the top of the lesson's Python."""
        found = {}
        exec(self.tab["listing"].text_content().partition("\nrun =")[0], found)
        return found

    def place(self, lesson, at):
        box, limits = self.page.locator("#panel0 .axes rect").bounding_box(), EXAMPLES[lesson].limits
        across, up = (np.asarray(at)[:2] - limits[:, 0]) / np.ptp(limits, axis=1)
        return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]

    def drag(self, lesson, start, end):
        start, end = self.place(lesson, start), self.place(lesson, end)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()
        self.tab.wait()
        return self


@pytest.fixture
def pupil(tab):
    return Pupil(tab)


def near(expected):
    """As far as three digits show."""
    return pytest.approx(expected, rel=6e-3)


def test_the_learning_rate_decides_how_the_parabola_ends(pupil):
    y = EXAMPLES["parabola"].first[:, 1]
    assert pupil.slide("hand0", 250).numbers("readout") == near([np.mean((y - 250) ** 2)])
    slope = 2 * (y.mean() - 250)
    assert pupil.click("forward").numbers("message") == near([slope, 0.1, 0.1 * slope])
    assert [pupil.ending(rate) for rate in (0.003, 1, 1.1, 0.9)] == ["crawling", "bouncing", "diverged", "arrived"]
    pupil.ending(0.5)
    assert pupil["message"].startswith("Arrived in 1 step.")
    interval = stats.ttest_1samp(y, 0).confidence_interval()
    assert pupil.click("revealed").numbers("answer") == near([y.mean(), *interval])


def test_playing_runs_to_the_ending_and_stops(pupil):
    pupil.slide("rate", 8).click("play")
    pupil.page.wait_for_selector("[data-status=arrived]")
    assert pupil["play"] == "Play"


def test_an_outlier_pulls_the_line_and_raw_data_make_a_valley(pupil):
    points = EXAMPLES["line"].first
    assert pupil.open("line").click("revealed").ending() == "arrived"
    pupil.drag("line", points[-1], [1.95, 40])
    x, y = pupil.given["x"], pupil.given["y"]
    assert [x[-1], y[-1]] == pytest.approx([1.95, 40], rel=0.02)
    exact = sm.OLS(y, sm.add_constant(x)).fit()
    assert pupil.status == "arrived"
    assert pupil.numbers("readout")[0] == near(exact.ssr / len(y))
    assert pupil.numbers("answer") == near([exact.params[1], *exact.conf_int()[1]])
    assert exact.params[1] < np.polyfit(*points.T, 1)[0] - 20
    assert pupil.click("in_turn").ending() == "arrived"
    assert pupil.click("standardise").ending() == "crawling"
    assert "narrow valley" in pupil["message"]
    assert pupil.click("in_turn").ending(0.5) == "diverged"


def test_the_map_of_the_loss_sets_the_start(pupil):
    box = pupil.open("line").page.locator("#panel1 .axes rect").bounding_box()
    pupil.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    pupil.tab.wait()
    assert pupil.given["start"] == pytest.approx([70, 0], abs=0.5)


def test_more_bumps_overfit(pupil):
    assert pupil.open("curve").ending() == "arrived"
    pupil.click("solved")
    found = {count: (pupil.slide("bumps", count).status, *pupil.numbers("readout")) for count in (2, 5, 14)}
    assert [each[0] for each in found.values()] == ["underfit", "close", "overfit"]
    assert found[14][1] < found[5][1] < found[5][2] < found[14][2]
    given = pupil.given
    assert found[14][1] == near(np.sqrt(sm.OLS(given["y"], given["bumps"]).fit().ssr / len(given["y"])))
    assert pupil.tab["data-bumps"].get_attribute("d").count("M") == 14
    assert pupil.click("revealed").numbers("answer")[0] < found[14][2]


def test_a_bump_is_weighted_by_dragging_its_top(pupil):
    pupil.open("curve").drag("curve", [12, 5], [12, 15])
    assert pupil.given["start"] == pytest.approx([5, 5, 15, 5, 5], abs=0.2)
    pupil.slide("bumps", 3).drag("curve", [12, 5], [12, 25])
    assert pupil.given["start"] == pytest.approx([5, 25, 5], abs=0.2)


def test_the_likelihood_is_a_product_that_peaks_at_the_share(pupil):
    *factors, product = pupil.open("proportion").slide("hand0", 0.2).numbers("readout")
    assert (sorted(factors), product) == ([0.2] * 3 + [0.8] * 7, near(0.2**3 * 0.8**7))
    assert pupil.slide("hand0", 0.3).status == "close"
    assert pupil.slide("hand0", 0.6).ending() == "arrived"
    assert pupil.ending(100) == "diverged"
    assert pupil.click("logarithm").ending() == "arrived"
    estimate, *ends = pupil.drag("proportion", [1, 0], [1, 1]).click("revealed").numbers("answer")
    assert estimate == 0.4
    assert 2 * (stats.binom.logpmf(4, 10, 0.4) - stats.binom.logpmf(4, 10, ends)) == pytest.approx(3.84, abs=0.03)


def test_parting_the_classes_sends_the_sigmoid_steeper_for_ever(pupil):
    x, y = EXAMPLES["sigmoid"].first.T
    exact = sm.Logit(y, sm.add_constant(x)).fit(disp=False)
    assert pupil.open("sigmoid").click("revealed").ending() == "arrived"
    assert pupil.numbers("readout") == near([np.exp(exact.llf), -exact.llf / len(y)])
    assert pupil.numbers("answer")[0] == near(exact.params[1])
    assert pupil.tab["map-best"].count() == 1
    assert pupil.page.locator("#hand0 + output").inner_text() == "0.0"
    for hours, passed in zip(x, y, strict=True):
        if passed != (hours > 5):
            pupil.drag("sigmoid", [hours, passed], [hours, 1 - passed])
    assert pupil.status == "steeper"
    assert "penalty" in pupil["answer"]
    assert pupil.tab["map-best"].count() == 0


def test_one_point_across_the_boundary_keeps_the_perceptron_going(pupil):
    points = EXAMPLES["perceptron"].first
    assert pupil.open("perceptron").ending() == "arrived"
    assert pupil.numbers("readout") == [0]
    pupil.drag("perceptron", points[0], points[1::2].mean(axis=0))
    assert pupil.status == "cycling"
    assert pupil.numbers("readout")[0] == pupil.tab["data-wrong"].get_attribute("d").count("M") > 0
    assert pupil.click("revealed").tab["data-proof"].get_attribute("d").count("M") in (3, 4)


def test_points_are_added_and_removed_by_pointer_and_keys_and_outlast_a_reload(pupil):
    pupil.drag("parabola", [12, 250], [12, 250])
    assert pupil.given["y"][10:] == pytest.approx([250], abs=1)
    pupil.page.check("[value=remove]")
    pupil.drag("parabola", [12, 250], [12, 250])
    pupil.tab["panel0"].focus()
    pupil.tab.key("Enter").key("Delete").key("ArrowUp").key("+")
    y = EXAMPLES["parabola"].first[:, 1]
    assert pupil.given["y"].tolist() == [y[1] + 5, *y[2:], 300]
    before = pupil.click("forward").click("revealed")["stage"]
    pupil.open("line").open("parabola").page.reload()
    pupil.tab.wait()
    assert pupil["stage"] == before
    assert pupil.click("reset").given["y"].tolist() == y.tolist()


def test_an_edit_that_leaves_nothing_to_learn_is_refused(pupil):
    pupil.open("proportion")
    for throw in (3, 5, 10):
        pupil.drag("proportion", [throw, 1], [throw, 0])
    assert (pupil.status, pupil.given["y"].sum()) == ("problem", 1)
    assert pupil["message"] == "This lesson needs at least one point of each kind."


def test_a_slow_answer_never_replaces_a_newer_one(pupil):
    held = []
    pupil.page.route("**/lesson?*", lambda route: held.append(route), times=1)
    for guess in (220, 260, 350):
        pupil.tab["hand0"].fill(str(guess))
    held[0].continue_()
    pupil.tab.wait()
    assert (pupil.tab["hand0"].input_value(), pupil.given["start"]) == ("350", [350])


def test_a_tap_while_a_table_is_on_its_way_does_not_bring_the_old_points_along(tab):
    pupil, held = Pupil(tab.click("example.penguins")), []
    pupil.page.route("**/lesson?*", lambda route: held.append(route), times=1)
    with pupil.page.expect_request("**/lesson?*"):
        pupil.tab["own"].click()
    pupil.page.mouse.click(*pupil.place("parabola", [12, 250]))
    held[0].continue_()
    pupil.tab.wait()
    assert len(pupil.given["y"]) == 342


def test_each_sample_adds_its_interval(pupil):
    pupil.open("line").click("sample").click("sample")
    truth, held, count = pupil.numbers("message")[:3]
    assert (truth, count) == (75, 2)
    assert held == pupil.tab["intervals-holding"].get_attribute("d").count("M")
    assert pupil.numbers("answer")[0] == near(np.polyfit(pupil.given["x"], pupil.given["y"], 1)[0])


@pytest.mark.parametrize("lesson", ["parabola", "line", "curve", "proportion", "sigmoid"])
def test_about_95_of_100_intervals_hold_the_truth(lesson):
    message = jobs.lesson_screen(jobs.LessonState(lesson, samples=tuple(range(100))))["message"]
    assert 88 <= int(re.search(r"(\d+) of 100 intervals", message)[1]) <= 99


def test_every_lesson_takes_the_open_table(tab):
    pupil = Pupil(tab.click("example.penguins"))
    for lesson in EXAMPLES:
        assert pupil.open(lesson).click("own").click("sample").status != "problem"
        assert "of the table's 344 rows" in pupil["note"]
    table = pd.read_csv("examples/penguins.csv").dropna(subset=["body_mass_g"])
    exact = sm.OLS(table["body_mass_g"], sm.add_constant(table["flipper_length_mm"])).fit()
    assert pupil.open("line").click("reset").click("revealed").ending() == "arrived"
    assert pupil.numbers("answer") == near([exact.params.iloc[1], *exact.conf_int().iloc[1]])


def test_only_the_rows_that_meet_the_condition_are_taken():
    files, picks = jobs.Files(["examples/penguins.csv"]), [("body_mass_g", None), ("sex", "male")]
    sheet = jobs.lesson_sheet("sigmoid", files, picks, "species == 'Gentoo'")["sheet"]
    table = pd.read_csv("examples/penguins.csv").query("species == 'Gentoo'").dropna(subset=["sex"])
    assert sheet.rows == tuple(zip(table["body_mass_g"], table["sex"] == "male", strict=True))
    assert sheet.classes == ("sex = female", "sex = male")


def test_a_large_table_is_sampled_and_an_unsuitable_one_explained(tab, tmp_path):
    pupil = Pupil(tab)
    assert pupil.click("own")["message"].startswith("No table is open.")
    pd.DataFrame({"<b>量</b>": np.random.default_rng(0).normal(size=5000)}).to_csv(tmp_path / "a.csv", index=False)
    tab.page.get_by_role("link", name="Analyse").click()
    tab.page.wait_for_selector("#chooser", state="attached")
    pupil = Pupil(tab.wait().open(tmp_path / "a.csv"))
    assert pupil.click("own")["note"] == "400 of the table's 5,000 rows. They are a sample from throughout it."
    assert "<b>量</b>" in tab["panel0"].text_content()
    assert "needs 2, and it has 1" in pupil.open("line").click("own")["message"]
    assert "such as yes and no" in pupil.open("proportion").click("own")["message"]


@pytest.mark.parametrize("language", ["en", "ja"])
def test_every_lesson_fits_a_projector(new_tab, language):
    pupil = Pupil(new_tab(language))
    for lesson in EXAMPLES:
        pupil.open(lesson).click("sample")
        assert pupil.page.evaluate(
            "[...document.querySelectorAll('html, article, #stage')]"
            ".every(e => e.scrollHeight <= e.clientHeight && e.scrollWidth <= e.clientWidth)"
        )
        assert pupil.tab["panel0"].bounding_box()["height"] > 230
        words = set(re.findall("[A-Za-z]{3,}", pupil["view"])) - {"sureline"}
        assert bool(words) == (language == "en")


@pytest.mark.parametrize("lesson", EXAMPLES)
@pytest.mark.parametrize("how", [{}, {"standardise": False, "in_turn": True, "logarithm": True, "rate": 0.01}])
def test_the_python_that_is_shown_repeats_the_run_and_the_answer(lesson, how, capsys):
    state, pasted = jobs.LessonState(lesson, step=END, **how), {}
    shown = jobs.lesson_screen(state)
    exec(shown["python"], pasted)
    exercise, w = _exercise(state), pasted["run"].path[-1]
    if lesson == "perceptron":
        assert shown["hand"] == pytest.approx(exercise.parameters(w[None], pasted["centre"], pasted["spread"])[0])
    else:
        assert exercise.to_program @ shown["hand"] == pytest.approx(w)
    assert jobs.summary(exercise.model).to_dict()["equation"][:40] in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("lesson", EXAMPLES)
@pytest.mark.parametrize(("offset", "scale"), [(0, 1e-9), (2000, 1), (1e12, 1e9)])
def test_the_units_of_a_table_do_not_matter(lesson, offset, scale):
    example = EXAMPLES[lesson]
    rows = example.first[:, 1:] if lesson in ("parabola", "proportion") else example.first
    numbers = np.arange(rows.shape[1]) < rows.shape[1] - bool(example.classes)
    rows = np.where(numbers, offset + scale * rows, rows)
    sheet = Sheet(tuple("abc"[: rows.shape[1]]), example.classes, tuple(map(tuple, rows.tolist())))
    shown = jobs.lesson_screen(jobs.LessonState(lesson, sheet, step=END, revealed=True, bumps=3))
    assert shown["status"] == "arrived"
    for rate in shown["rates"][:: len(shown["rates"]) - 1]:
        raw = jobs.LessonState(lesson, sheet, step=END, standardise=False, rate=rate)
        assert "nan" not in jobs.lesson_screen(raw)["readout"]


def test_numbers_are_written_as_at_school():
    assert jobs.lesson_screen(jobs.LessonState("sigmoid"))["readout"] == "Likelihood 3.37 × 10⁻¹⁹, loss 2.127"
    assert jobs.lesson_screen(jobs.LessonState("line"))["readout"].endswith("327 - 159 × height (m)")


def test_the_rate_is_blamed_only_where_raising_it_would_help():
    def message(lesson, points, **how):
        return jobs.lesson_screen(jobs.LessonState(lesson, points=points, step=END, **how))["message"]

    throws = tuple((float(k), float(k % 3 == 0)) for k in range(300))
    assert message("proportion", throws).startswith("Stuck:")
    assert message("proportion", throws, logarithm=True).startswith("Arrived")
    bunched = ((1.74, 60.0), (1.75, 66.0), (1.75, 64.0), (1.76, 70.0))
    assert "almost equally well" in message("line", bunched)
    assert "Raise it" in message("line", None, rate=0.001)


def test_a_tablet_has_room_for_the_steps_and_escape_closes_the_python(pupil):
    pupil.open("proportion").page.set_viewport_size({"width": 820, "height": 1180})
    assert pupil.page.evaluate("document.documentElement.scrollHeight") <= 1180
    assert pupil.tab["step"].bounding_box()["width"] > 100
    assert pupil.click("code").tab["listing"].is_visible()
    assert not pupil.tab.key("Escape")["listing"].is_visible()


@pytest.mark.parametrize("rate", [30, 100])
def test_a_sigmoid_bounces_even_where_its_chances_round_to_zero(rate):
    shown = jobs.lesson_screen(jobs.LessonState("sigmoid", standardise=False, rate=rate, step=END))
    assert shown["status"] == "bouncing"
    assert shown["last"] >= 30


def test_a_rate_that_is_slow_because_it_overshoots_is_not_called_too_small():
    assert jobs.lesson_screen(jobs.LessonState("parabola", rate=0.999, step=END))["status"] == "bouncing"


@pytest.mark.parametrize("hand", [(20, 0.5), (200, -3), (90, 0)])
def test_a_point_is_ringed_if_it_lies_on_the_other_colour(hand):
    shown = jobs.lesson_screen(jobs.LessonState("perceptron", hand=hand))
    lines = {each["name"]: each["lines"][0].reshape(-1, 2) for each in shown["panels"][0]["layers"] if each["lines"]}
    astray = [p for k in (0, 1) for p in lines[f"class{k}"].tolist() if Path(lines[f"side{1 - k}"]).contains_point(p)]
    assert sorted(astray) == sorted(lines["wrong"].tolist()) != []


@pytest.mark.parametrize(
    "posted",
    [
        {"lesson": "circle"},
        {"points": [[1, 2], [3], [4, 5], [6, 8]]},
        {"samples": [-1]},
        {"width": 1e300},
        {"sheet": {"names": ["a", "b"], "classes": [], "rows": [[k, k % 3] for k in range(401)]}},
        {"sheet": {"names": ["a", "b"], "classes": [], "rows": [[k] for k in range(9)]}},
        {"sheet": {"names": ["a", "b", "c"], "classes": [], "rows": [[k, k, k] for k in range(9)]}},
        {"lesson": "sigmoid", "sheet": {"names": ["a", "b"], "classes": [], "rows": [[k, k] for k in range(9)]}},
    ],
)
def test_a_state_that_the_page_could_not_have_made_is_refused_before_any_work(posted):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"lesson": "line"} | posted, jobs.LessonState)


def test_points_that_are_all_alike_are_refused():
    with pytest.raises(SurelineError, match="same value"):
        jobs.lesson_screen(jobs.LessonState("line", points=tuple((1.7, 60.0 + k) for k in range(5))))
