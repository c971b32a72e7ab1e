"""A size threshold may change how much a user is told, but never the estimate. The order of rows changes nothing."""

import gc
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from rich.cells import cell_len
from samples import column, found, mixed

import sureline
from sureline.policy import POLICY

SOURCE = str(Path(sureline.__file__).parent)
FITS = {
    "line": ("value ~ dose + age + site", {}),
    "redundant": ("value ~ dose + age + I(dose + age) + site", {}),
    "collinear": ("value ~ dose + near + site", {}),
    "collinear sigmoid": ("label ~ dose + near + site", {}),
    "sigmoid": ("label ~ dose + age + site", {}),
    "separated": ("label ~ dose + age + rare + site", {}),
    "pure level": ("label ~ dose + age + ward", {}),
    "counts": ("count ~ dose + age + site", {"model": "poisson"}),
    "classes": ("site ~ dose + value", {}),
    "ordered": ("grade ~ dose + age + site", {"model": "ordinal"}),
}
SQUARES = ["line", "redundant"]
LIKELIHOODS = ["sigmoid", "separated", "counts", "classes", "ordered"]
# For each threshold, a value that puts a table of 600 rows on its other side, and the fits that it bears on.
BEYOND = {
    "small_rows": (100, SQUARES + LIKELIHOODS),
    "small_cells": (100, SQUARES + LIKELIHOODS),
    "many_levels": (3, [*SQUARES, "collinear", "sigmoid", "separated", "pure level", "counts"]),
    "every_digit_cells": (0, SQUARES),
    "costly_qr_work": (0, ["redundant", "collinear", "collinear sigmoid"]),
    "costly_qr_terms": (0, ["collinear sigmoid"]),
    "profile_seconds": (0, LIKELIHOODS),
    "profile_weight": (1, LIKELIHOODS),
    "lack_of_fit_rows": (400, [*SQUARES, "sigmoid", "counts"]),
    "lack_of_fit_terms": (0, [*SQUARES, "sigmoid", "counts", "ordered"]),
    "proportional_odds_rows": (400, ["ordered"]),
    "separation_terms": (0, ["separated", "pure level"]),
    "costly_separation_terms": (0, ["pure level"]),
}


@pytest.fixture(scope="module")
def table():
    X, value, label = mixed(600)
    rng, rare = np.random.default_rng(0), label * (X.index < 9)
    count = rng.poisson(np.exp(X["dose"] / 10))
    X = X.assign(rare=rare, ward=np.where(rare, "d", X["site"]), near=X["dose"] + rng.normal(0, 2e-4, 600))
    return X.assign(value=value, label=label, count=count, grade=np.digitize(value, [0, 1]))


def summary(name, table):
    formula, options = FITS[name]
    with warnings.catch_warnings(action="ignore", category=sureline.SurelineWarning):
        return found(sureline.fit(formula, table, **options))


def lines_run(name, table):
    """Of the source, by a fit that has been made before, so that its imports are ready."""
    summary(name, table)  # fills the caches that depend on those imports
    lines, earlier = set(), sys.gettrace()

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.startswith(SOURCE):
            return None
        lines.add((frame.f_code.co_filename, frame.f_lineno))
        return trace

    gc.disable()  # collecting another test's fit would run its clean-up here
    sys.settrace(trace)
    try:
        summary(name, table)
    finally:
        sys.settrace(earlier)
        gc.enable()
    return lines


def move(monkeypatch, threshold):
    monkeypatch.setattr(POLICY, threshold, BEYOND[threshold][0])
    if threshold.startswith("small"):  # or the sample would still be the whole table
        monkeypatch.setattr(POLICY, "sample_rows", 300)


@pytest.mark.parametrize(("threshold", "name"), [(key, name) for key, (_, names) in BEYOND.items() for name in names])
def test_both_sides_of_a_threshold_give_one_estimate_in_any_order_and_units(monkeypatch, table, name, threshold):
    usual = summary(name, table)
    usual_lines = lines_run(name, table)
    assert lines_run(name, table) == usual_lines
    move(monkeypatch, threshold)
    beyond = summary(name, table)
    assert lines_run(name, table) != usual_lines, "the fit did not cross the threshold"
    for key in ("coef", "std_err"):
        assert_allclose(column(beyond, key), column(usual, key), rtol=3e-6)
    for key in ("method", "dropped_terms", "separation", "errors"):
        assert beyond[key] == usual[key]
    shuffled = summary(name, table.sample(frac=1, random_state=1))
    assert (shuffled["notes"], shuffled["inference"]) == (beyond["notes"], beyond["inference"])
    for key in ("coef", "lower", "upper"):
        assert_allclose(column(shuffled, key), column(beyond, key), rtol=1e-4, atol=1e-6)
    rescaled = summary(name, table.assign(**{key: table[key] * 1e6 for key in ("dose", "age", "near")}))
    assert_allclose(column(rescaled, "p_value"), column(beyond, "p_value"), rtol=1e-3)


@pytest.mark.parametrize("rows", [300, 60_000])
def test_the_step_of_an_odds_ratio_comes_from_all_the_rows(rows):
    """Most rows are near zero, so the spread of a few of them is far below that of all."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows) * np.where(np.arange(rows) % 100 == 1, 20, 0.2)
    table = pd.DataFrame({"x": x, "y": rng.logistic(size=rows) < x / 5})
    orders = (table.sample(frac=1, random_state=seed) for seed in range(4))
    assert {found(sureline.fit("y ~ x", each))["odds_ratios"][0]["step"] for each in (table, *orders)} == {1}


def test_a_column_named_intercept_keeps_its_name():
    table = pd.DataFrame({"intercept": [1, 2, 3, 5], "y": [5, 7, 9, 13]})
    model = sureline.LinearRegression().fit(table, "y")
    assert [(term["name"], term["coef"]) for term in found(model)["terms"]] == [("intercept", 3), ("`intercept`", 2)]


def test_japanese_text_wraps_by_its_width():
    name = "過去一年間に医療機関を受診した回数についてお答えください" * 2
    X, value, _ = mixed()
    with pytest.warns(sureline.SurelineWarning, match=name):
        model = sureline.LinearRegression().fit(X.assign(**{name: 2 * X["dose"]}), value)
    assert max(map(cell_len, str(model.summary()).splitlines())) <= 100
