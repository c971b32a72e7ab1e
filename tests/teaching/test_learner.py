import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from looking import AGE, INCOME, QUESTION, picture_faults, survey
from matplotlib.path import Path
from numpy.testing import assert_allclose
from samples import PENGUINS

from sureline import LinearRegression, LogisticRegression, textbook
from sureline.sources.memory import memory_table
from sureline.spec import Spec
from sureline.teaching.learner import captions, chosen_moves, material_from, run_lesson
from sureline.teaching.panels import sides
from sureline.teaching.replay import build_scene

RNG = np.random.default_rng(0)
HEIGHT = RNG.normal(1.75, 0.1, (20, 1))
WEIGHT = 22 * HEIGHT[:, 0] ** 2 + RNG.normal(0, 2, 20)
PLANE = RNG.normal(size=(200, 2))
MIXED = PLANE.sum(axis=1) + RNG.normal(size=200) > 0


def lesson_on(X, y, model="auto", rate=None, steps=None, weight=None, **how):
    return run_lesson(material_from(memory_table(X, y, weight), Spec.of(model)), rate, steps, **how)


@pytest.mark.parametrize("slope", [0.001, 0.03, 5])
@pytest.mark.parametrize("shift", [0, 2000])
@pytest.mark.parametrize("classes", [False, True])
def test_converged_means_the_equation_that_fit_prints(slope, shift, classes):
    x, noise = np.tile(PLANE[:, :1], (2, 1)), np.r_[PLANE[:, 1], -PLANE[:, 1]]  # the noise adds no trend
    y = slope * x[:, 0] + noise > 0 if classes else slope * x[:, 0] + noise + 7
    y[0] = ~y[0] if classes else y[0]
    lesson = lesson_on(x + shift, y)
    printed = (LogisticRegression if classes else LinearRegression)().fit(x + shift, y).summary().to_dict()["equation"]
    assert lesson.status == "converged"
    last = captions(lesson, chosen_moves(lesson, 100))[-1][1]
    assert [each for each in zip(last.split(), printed.split(), strict=True) if each[0] != each[1]] == []


def test_a_weighted_table_learns_as_its_rows_written_out():
    counts = np.arange(20) % 4 + 1
    written = lesson_on(HEIGHT.repeat(counts, axis=0), WEIGHT.repeat(counts))
    assert_allclose(lesson_on(HEIGHT, WEIGHT, weight=counts).path, written.path, atol=1e-12)


def test_raw_and_coordinatewise_is_the_textbooks_own_descent():
    lesson = lesson_on(HEIGHT, WEIGHT, rate=0.5, steps=50, raw=True, coordinatewise=True)
    textbooks = textbook.gradient_descent(
        lambda v: np.mean((v[0] + v[1] * HEIGHT[:, 0] - WEIGHT) ** 2), [0, 0], rate=0.5, steps=50, coordinatewise=True
    )
    assert_allclose(lesson.path[::2], textbooks.path, rtol=1e-6, atol=1e-6)
    assert ((np.diff(lesson.path, axis=0) != 0).sum(axis=1) == 1).all()
    assert re.search(r"a valley \d\d times as long", lesson.ending)
    assert lesson_on(HEIGHT, WEIGHT, rate=0.5, raw=True).status == "diverged"


@pytest.mark.parametrize("how", [{"rate": 3}, {"rate": 0.5, "raw": True}, {"rate": 0.99, "steps": 400}])
def test_every_point_of_the_path_drawn_is_on_the_path_taken(how):
    lesson = lesson_on(HEIGHT, WEIGHT, **how)
    scene = build_scene(lesson, 30)
    panel = scene.panels[2]
    taken = panel.ax.transData.transform(lesson.path[:, ::-1]) @ [1, 1j]
    drawn = [line for frame in range(len(scene.moves)) for line in panel.pixels(panel.layers[0], frame)]
    points = np.vstack([*drawn, *((line[1:] + line[:-1]) / 2 for line in drawn)]) @ [1, 1j]
    start, stride = taken[:-1, None], np.diff(taken)[:, None]
    nearest = start + stride * np.clip(((points - start) / stride).real, 0, 1)
    assert np.abs(points - nearest).min(axis=0).max() < 0.5


@pytest.mark.parametrize("steps", [300, 301])
def test_a_bouncing_line_bounces_in_every_frame(steps):
    lesson = lesson_on(HEIGHT, WEIGHT, rate=0.999, steps=steps)
    moves = chosen_moves(lesson, 60)
    assert (moves[0], moves[-1]) == (0, steps)
    assert len(moves) <= 60
    side = np.sign(lesson.path[moves, 1] - lesson.task.best[1])
    assert (side[1:] == -side[:-1]).all()


def test_a_ringed_row_is_wrong_now_and_makes_the_next_frames_move():
    lesson = lesson_on(PLANE, MIXED, "perceptron", raw=True)
    scene = build_scene(lesson, 60)
    assert len(lesson.path) > 500
    rings = [scene.panels[0].layers[-1].lines(frame)[0] for frame in range(len(scene.moves))]
    assert sum(map(len, rings)) >= 29
    for ring, (now, then) in zip(rings, pairwise(lesson.path[scene.moves]), strict=False):
        for point in ring:
            signed = np.r_[1, point] * (2 * MIXED[(point == PLANE).all(axis=1)] - 1)
            assert signed @ now <= 0
            assert_allclose(then - now, signed)


@pytest.mark.parametrize(
    ("model", "y"), [("perceptron", MIXED), ("perceptron", PLANE[:, 0] > 0), ("auto", PLANE[:, 0] > 0)]
)
def test_nothing_is_called_exact_where_no_exact_fit_exists(model, y):
    panels = build_scene(lesson_on(PLANE, y, model, steps=50), 10).panels
    assert "exact" not in " ".join(text.get_text() for panel in panels for text in panel.ax.get_legend().texts)


def test_a_few_steps_are_the_first_steps_of_the_whole_run():
    assert_allclose(lesson_on(HEIGHT, WEIGHT, steps=5).path, lesson_on(HEIGHT, WEIGHT).path[:6])


def test_a_crawl_along_a_valley_costs_no_more_than_its_steps():
    calls = []
    run = textbook.gradient_descent(
        lambda v: calls.append(v) or (v[0] - 1) ** 2, [0], rate=1e-16, steps=1000, gradient=lambda v: 2 * (v - 1)
    )
    assert run.status == "max_steps"
    assert len(calls) < 3000


def test_a_sample_is_not_called_the_whole():
    x = np.linspace(0, 1, 12_000)[:, None]
    assert "That is for a sample of 5,000 of the 12,000 rows" in lesson_on(x, np.sin(9 * x[:, 0])).ending


@pytest.mark.parametrize("model", ["perceptron", "auto"])
def test_a_sample_that_misses_the_overlap_says_so(monkeypatch, model):
    monkeypatch.setattr("sureline.teaching.learner.MOST_ROWS", 50)
    y = PLANE[:, 0] > 0
    X = PLANE + np.outer(y, [2, 0])
    lesson = lesson_on(X, y, model)
    assert lesson.ending.endswith("That is for a sample of 50 of the 200 rows.")
    y[np.where(np.isin(X[:, 0], lesson.task.material.x) | ~y, np.inf, np.hypot(*(X - [3, 0]).T)).argmin()] = False
    assert lesson_on(X, y, model).ending.endswith("only of this sample of 50 rows: in all 200 the classes overlap.")


def penguins(target, event, *features):
    rows = pd.read_csv(PENGUINS).dropna()
    return rows[list(features)].to_numpy(), (rows[target] == event).to_numpy()


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    ("X", "y", "fewest"),
    [
        (*penguins("sex", "male", "bill_length_mm", "flipper_length_mm"), 100),
        (np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]]), np.array([False, False, True, True]), 1),
    ],
)
def test_the_rule_never_beats_the_line_of_fewest_errors(X, y, fewest, raw):
    lesson = lesson_on(X, y, "perceptron", raw=raw)
    assert lesson.task.loss(lesson.task.best) == fewest <= min(map(lesson.task.loss, lesson.path))


def test_a_stall_in_the_valley_is_not_blamed_on_separation():
    rows = penguins("species", "Gentoo", "body_mass_g", "bill_depth_mm")
    assert "steepens the sigmoid for ever" in lesson_on(*rows).ending
    assert re.match(r"Still short of Firth's .* valley .* omit --raw\.$", lesson_on(*rows, raw=True).ending)
    assert re.match(r"Still short of Firth's .* more --steps", lesson_on(*rows, steps=3).ending)


@pytest.mark.parametrize("rate", [50, 100])
@pytest.mark.parametrize("feature", ["body_mass_g", "bill_depth_mm"])
def test_a_run_that_diverges_late_is_shown_until_it_does(feature, rate):
    lesson = lesson_on(*penguins("species", "Gentoo", feature), rate=rate)
    losses = np.array([lesson.task.loss(w) for w in lesson.path])
    assert lesson.status == "diverged"
    assert (losses / np.minimum.accumulate(losses))[-31:].max() > 1.05


@pytest.mark.parametrize("raw", [False, True])
def test_a_caption_names_the_one_parameter_that_has_moved_since_the_last_frame(raw):
    lesson = lesson_on(HEIGHT, WEIGHT, raw=raw, coordinatewise=True)
    moves = chosen_moves(lesson, 30)
    named = [re.search(r", (.*) moved", place) for place, _ in captions(lesson, moves)[1:]]
    names = ["intercept", "slope"] if raw else ["intercept (standardised)", "slope (standardised)"]
    assert any(named)
    for name, change in zip(named, np.diff(lesson.path[moves], axis=0), strict=True):
        assert name is None or [name[1]] == [names[j] for j in np.flatnonzero(change)]
    assert ("one move can change several numbers" in lesson.method) != raw


def test_a_path_that_starts_level_with_the_best_fit_stays_in_the_picture():
    lesson = lesson_on(HEIGHT - 1.5, 3 * (HEIGHT[:, 0] - 1.5) + WEIGHT / 1e4, raw=True, coordinatewise=True, steps=99)
    limits = build_scene(lesson, 9).panels[2].ax.viewLim
    assert all(limits.contains(*w[::-1]) for w in lesson.path)


@pytest.mark.parametrize("seed", range(8))
def test_the_best_curve_of_a_small_table_stays_near_its_rows(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.lognormal(size=(6 + seed, 1)), rng.normal(size=6 + seed)
    task = lesson_on(x, y, "curve", steps=1).task
    curve = task.response(task.terms(np.linspace(x.min(), x.max(), 200)[:, None]) @ task.best)
    assert y.min() - np.ptp(y) / 2 < curve.min() < curve.max() < y.max() + np.ptp(y) / 2


@pytest.mark.parametrize("w", [[0.2, 1, -2], [0, 0, 1], [50, 1, 1], [-1, 0, 0]])
def test_each_side_is_shaded_for_the_class_that_is_predicted_there(w):
    task = lesson_on(PLANE * [1, 300] + 9, MIXED, "perceptron", steps=1).task
    for k, polygon in enumerate(sides(task.material.x, lambda x: task.scores(np.array(w), x))):
        assert (Path(polygon).contains_points(task.material.x) == ((task.matrix @ w > 0) == k)).all()


@pytest.mark.parametrize("words", [["-y", QUESTION, "-x", AGE], ["-y", INCOME], ["-y", QUESTION]])
def test_long_labels_fit_their_panels(cli, monkeypatch, words):
    survey().to_csv("t.csv", index=False)
    scenes = []
    monkeypatch.setattr("sureline.teaching.replay.replay_page", lambda each: scenes.append(build_scene(each, 9)) or "")
    assert cli("replay", "t.csv", *words, "-x", AGE if INCOME in words else INCOME, "-o", "r.html").status == 0
    assert [fault for panel in scenes[0].panels for fault in picture_faults(panel.figure)] == []
