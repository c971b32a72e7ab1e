"""Equations: their minima, intervals and answers against SciPy and closed forms, and what they refuse."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import ROOT
from scipy import optimize, stats
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import sureline
from sureline import SurelineError, SurelineWarning
from sureline.fitting.equations import recipe
from sureline.formula.grammar import OF_EQUATIONS, parse_arithmetic
from sureline.formula.tree import column, differentiate

ENZYME = pd.read_csv(ROOT / "examples/enzyme.csv")
DOSES = np.repeat(np.r_[0, np.geomspace(0.01, 100, 9)], 3)
SHARED_KM = "rate = vmax[state] * conc / (km + conc)"
quietly = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")


def logistic(x, bottom=5, top=100, ec50=1, hill=1):
    with np.errstate(all="ignore"):
        return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def plate(x=DOSES, seed=0, **truth):
    return pd.DataFrame({"x": x, "y": logistic(x, **truth) + np.random.default_rng(seed).normal(0, 3, len(x))})


def screen(count, **truth):
    plates = (plate(seed=k, ec50=10 ** np.sin(k), **truth).assign(g=f"c{k:03}") for k in range(count))
    return pd.concat(plates, ignore_index=True)


def terms(model, key="coef"):
    return {term["name"]: term[key] for term in model.summary().to_dict()["terms"]}


def figures(model):
    return [list(terms(model, key).values()) for key in ("coef", "std_err", "lower", "upper")]


def shared_km(table, coef):
    return np.where(table["state"] == "treated", *coef[:2]) * table["conc"] / (coef[2] + table["conc"])


def slopes(f, at):
    """By complex steps, which are exact."""
    return np.array([np.imag(f(at + 1e-30j * each)) * 1e30 for each in np.eye(len(at))]).T


@pytest.mark.parametrize("function", OF_EQUATIONS)
def test_derivatives_are_exact(function):
    tree = parse_arithmetic(f"{function}(a * 0.7)^a / (2 - a)")

    def at(a):
        return differentiate(tree, lambda leaf: np.float64(a), [column("a")])

    assert at(1.6)[1][0] == pytest.approx((at(1.6 + 1e-6)[0] - at(1.6 - 1e-6)[0]) / 2e-6, rel=1e-7)


@pytest.mark.parametrize(
    ("shape", "truth", "curve"),
    [
        ("logistic4", [2, 9, 3, -2], lambda x, a, b, c, d: a + (b - a) / (1 + (c / x) ** d)),
        ("logistic5", [2, 9, 3, 2, 0.5], lambda x, a, b, c, d, e: a + (b - a) / (1 + (c / x) ** d) ** e),
        ("michaelis_menten", [9, 2], lambda x, a, b: a * x / (b + x)),
        ("exponential", [2, 9, 0.4], lambda x, a, b, c: a + (b - a) * np.exp(-c * x)),
        ("biexponential", [1, 5, 3, 4, 0.3], lambda x, a, b, c, d, e: a + b * np.exp(-c * x) + d * np.exp(-e * x)),
        ("growth", [9, 1.5, 4], lambda x, a, b, c: a / (1 + np.exp(-b * (x - c)))),
        ("gompertz", [9, 0.8, 4], lambda x, a, b, c: a * np.exp(-np.exp(-b * (x - c)))),
        ("peak", [1, -5, 6, 0.7], lambda x, a, b, c, d: a + b * np.exp(-(((x - c) / d) ** 2) / 2)),
        ("power", [2, -0.7], lambda x, a, b: a * x**b),
    ],
)
def test_every_shape_agrees_with_scipy_started_at_the_truth(shape, truth, curve):
    x = np.linspace(0.1, 10, 60)
    y = curve(x, *truth) + np.random.default_rng(0).normal(0, 0.01, 60)
    coef, covariance = optimize.curve_fit(curve, x, y, truth)
    found = figures(sureline.fit(f"y = {shape}(x)", {"x": x, "y": y}))
    assert_allclose(found[:2], [coef, np.sqrt(covariance.diagonal())], rtol=1e-4)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e-9, 1e7), (1e8, 1e-12)])
def test_two_peaks_on_a_slope_are_found_in_any_units_and_order(x_unit, y_unit):
    rng, x = np.random.default_rng(1), np.arange(1.0, 201)
    y = 90 * np.exp(-0.01 * x) + 100 * np.exp(-(((x - 90) / 20) ** 2)) + 70 * np.exp(-(((x - 125) / 15) ** 2))
    noise = rng.normal(0, 2, 200)
    table = pd.DataFrame({"x": x * x_unit, "y": (y + noise) * y_unit}).sample(frac=1, random_state=int(x_unit > 1))
    model = sureline.fit("y = a*exp(-k*x) + b*exp(-((x - c)/d)^2) + e*exp(-((x - f)/g)^2)", table)
    assert np.square((table["y"] - model.predict(table)) / y_unit).sum() < noise @ noise


def test_a_profile_ends_where_f_reaches_t_squared():
    model = sureline.fit(SHARED_KM, ENZYME)
    least = np.square(ENZYME["rate"] - model.predict(ENZYME)).sum()
    for k, ends in enumerate(np.transpose(figures(model)[2:])):
        for end in ends:
            held = optimize.least_squares(
                lambda rest, k=k, end=end: ENZYME["rate"] - shared_km(ENZYME, np.insert(rest, k, end)),
                np.delete(model.coef_, k),
            )
            assert (2 * held.cost / least - 1) * 20 == pytest.approx(stats.f.ppf(0.95, 1, 20), rel=1e-3)


def test_bands_estimates_inverses_and_robust_errors_follow_the_jacobian():
    model = sureline.fit(SHARED_KM, ENZYME)
    jacobian = slopes(lambda coef: shared_km(ENZYME, coef), model.coef_)
    residuals, bread = (ENZYME["rate"] - model.predict(ENZYME)).to_numpy(), np.linalg.inv(jacobian.T @ jacobian)
    covariance, leverages = bread * (residuals @ residuals) / 20, np.sum(jacobian @ bread * jacobian, axis=1)
    reach = stats.t.ppf(0.975, 20) * np.sqrt(leverages * (residuals @ residuals) / 20)
    assert_allclose(np.diff(model.predict_interval(ENZYME))[:, 0], 2 * reach)
    gradient = slopes(lambda coef: np.log(coef[0] / coef[1]), model.coef_)
    found = model.estimate("log(vmax[treated] / vmax[untreated])")
    assert found["std_err"] == pytest.approx(np.sqrt(gradient @ covariance @ gradient))
    (crossing,) = model.invert("90%", at={"state": "treated"})
    assert crossing["x"] == pytest.approx(9 * model.coef_[2])
    assert crossing["lower"] < crossing["x"] < crossing["upper"]
    with pytest.warns(SurelineWarning, match="no value"):
        assert model.invert(300, at={"state": "treated"}) == []  # not the branch beyond the pole
    scores = jacobian * (residuals / (1 - leverages))[:, None]
    assert_allclose(sureline.fit(SHARED_KM, ENZYME, errors="robust").covariance(), bread @ scores.T @ scores @ bread)
    plain, treated = (model.predict(ENZYME.assign(state=state)).mean() for state in ("untreated", "treated"))
    assert model.effects(ENZYME)["estimate"][1] == pytest.approx(plain - treated)


@quietly
@pytest.mark.parametrize("options", [{}, {"errors": "robust"}, {"cluster": "run"}, {"weights": "1 / conc"}])
def test_an_equation_that_is_a_line_has_the_lines_answers(options):
    table = ENZYME.assign(run=np.arange(23) % 8)
    texts = ("rate = a + b * log(conc)", "rate ~ 1", "rate ~ log(conc)")
    equation, flat, line = (sureline.fit(text, table, **options) for text in texts)
    assert_allclose(figures(equation), figures(line), rtol=1e-5)
    assert equation.estimate("a / b") == pytest.approx(line.estimate("intercept / log(conc)"))
    ours, theirs = (sureline.compare(flat, each).to_dict()["tests"][0] for each in (equation, line))
    assert ours["p_value"] == pytest.approx(theirs["p_value"], rel=1e-5)


def test_compare_sees_nesting_however_it_is_written():
    texts = ["rate = conc * V / (conc + K)", "rate = michaelis_menten(conc, by=state)", "rate = power(conc, by=state)"]
    found = sureline.compare(*(sureline.fit(text, ENZYME) for text in texts)).to_dict()
    assert [(test["larger"], test["df"]) for test in found["tests"]] == [(2, 2)]
    assert "special case" in found["notes"][0]


@pytest.mark.parametrize("keywords", ["", ", top=top"])
def test_many_groups_have_the_answers_of_one_dense_problem(keywords, monkeypatch, tmp_path):
    table, formula = screen(12), f"y = logistic4(x, by=g{keywords})"
    monkeypatch.setattr(recipe, "JOINT_SLOTS", 100)
    dense = sureline.fit(formula, table)
    monkeypatch.setattr(recipe, "JOINT_SLOTS", 0)
    monkeypatch.setattr(recipe.POLICY, "many_levels", 2)
    sureline.fit(formula, table).save(tmp_path / "m.json")
    blocked = sureline.load(tmp_path / "m.json")
    assert_allclose(figures(blocked), figures(dense), rtol=1e-3, atol=1e-3)
    assert_allclose(blocked.predict_interval(table), dense.predict_interval(table))
    for ask in (lambda m: m.estimate("ec50[c001] / ec50[c002]"), lambda m: m.invert("90%", at={"g": "c003"})[0]):
        assert ask(blocked) == pytest.approx(ask(dense))


@pytest.mark.parametrize("by", ["", ", by=g, hill=hill"])
def test_a_large_table_is_finished_on_every_row(by):
    table = plate(10 ** np.random.default_rng(0).uniform(-2, 2, 60_000)).assign(g=np.arange(60_000) % 3 // 2)
    formula = f"y = logistic4(x{by})"
    quick = sureline.fit(formula, dd.from_pandas(table, npartitions=3))
    assert quick.summary().to_dict()["inference"] == "t"
    assert_allclose(figures(quick)[:2], figures(sureline.fit(formula, table, inference="profile"))[:2], rtol=1e-5)


@pytest.mark.parametrize(
    ("table", "open_ends", "advice"),
    [
        (plate(top=1e5, ec50=1e5), {"top", "ec50"}, "x above 100"),
        (plate(ec50=1.8, hill=60), {"hill"}, "x between 1 and 3.162"),
        ({"x": DOSES, "y": 100.0 * (DOSES > 2)}, {"hill"}, "x between 1 and 3.162"),
        (plate(top=5), {"bottom", "top", "ec50", "hill"}, "no clear response"),
    ],
)
@pytest.mark.parametrize("errors", ["auto", "robust"])
def test_what_the_data_leave_open_is_none(table, open_ends, advice, errors):
    with pytest.warns(SurelineWarning) as warned:
        model = sureline.fit("y = logistic4(x)", table, errors=errors)
    assert any(advice in str(each.message) for each in warned)
    assert open_ends <= {name for name, end in terms(model, "upper").items() if end is None}


def test_a_bound_is_reported_and_not_evaded_by_turning_the_curve_over():
    with pytest.warns(SurelineWarning, match="bound of bottom"):
        model = sureline.fit("y = logistic4(x)", plate(bottom=-8), bounds={"bottom": (0, np.inf)})
    assert terms(model)["bottom"] == terms(model, "lower")["bottom"] == 0
    assert_allclose(model.coef_[1:], sureline.fit("y = logistic4(x, bottom=0)", plate(bottom=-8)).coef_, rtol=1e-6)


def test_a_second_minimum_is_reported_and_a_start_chooses_it():
    x = np.linspace(0, 10, 80)
    y = np.exp(-((x - 3) ** 2) * 4) + 0.98 * np.exp(-((x - 7) ** 2) * 4)
    for start, center, other in ((None, 3, 7), ({"c": 7}, 7, 3)):
        with pytest.warns(SurelineWarning, match=f"about as well.*c = {other}"):
            model = sureline.fit("y = a * exp(-4 * (x - c)^2)", {"x": x, "y": y}, start=start)
        assert terms(model)["c"] == pytest.approx(center)


def test_a_line_that_misses_a_shape_names_it():
    note = sureline.fit("y ~ x", plate(bottom=0, ec50=10)).summary().to_dict()["notes"][-1]
    assert "y = michaelis_menten(x)" in note


def test_replicates_show_a_wrong_equation():
    assert "misses their means" in sureline.fit("y = power(x)", plate(hill=3)).summary().to_dict()["notes"][-1]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("rate = V * conc / (K + cnoc)", {}, "Did you mean 'conc'"),
        ("rate = V * dose / (K + dose)", {}, "uses no column"),
        ("rate = gain * V * conc / (K + conc)", {}, "cannot tell gain and V apart"),
        ("rate = gain * V[state] * conc / (K + conc)", {}, "cannot tell gain"),
        ("rate = conc", {}, "write ~"),
        ("rate = a * state * conc", {}, r"a\[state\]"),
        ("rate = a * exp(-rate * conc)", {}, "both sides"),
        ("rate = a * log(-conc)", {}, "finite in every row"),
        ("rate = __import__(conc)", {}, "no function"),
        ("rate = logistic4(conc, tpo=1)", {}, "keywords"),
        ("rate = peak(conc) + peak(conc)", {}, "Two shapes"),
        ("rate ~ logistic4(conc)", {}, "Write ="),
        ("rate ~ a + b * conc", {}, "a and b are not columns.*write = in place"),
        ("rate ~ conc^k", {}, "k is not a column.*write = in place"),
        ("rate ~ a * sin(b * conc)", {}, "write = in place"),
        ("rate ~ SSmicmen(conc, Vm, K)", {}, "write = in place.*michaelis_menten"),
        ("rate ~ V * conc / (K + conc)", {}, "V and K are not columns.*write = in place"),
        ("rate = min(a * conc, b)", {}, "^(?!.*Did you mean)There is no function"),
        ("rate = logistic4(log10(conc))", {}, r"write logistic4\(10\^"),
        ("rate = a * conc + b * I(state == 'treated')", {}, r"a\[state\]"),
        ("rate = power(conc)", {"start": {"k": 1}}, "no parameter"),
        ("rate = power(conc)", {"bounds": {"scale": (2, 1)}}, "higher bound"),
        ("rate = power(conc)", {"bounds": {"scale": (2, 3)}, "start": {"scale": 1}}, "outside its bounds"),
        ("rate = power(conc)", {"alpha": 1}, "cannot go with"),
        ("rate ~ conc", {"start": {"k": 1}}, "needs"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(SurelineError, match=message):
        sureline.fit(formula, ENZYME, **options)


def test_a_group_with_too_few_doses_is_named():
    with pytest.raises(SurelineError, match=r"c002.*only 3"):
        sureline.fit("y = logistic4(x, by=g)", screen(3)[:69])


def test_a_shapes_parameters_are_never_columns():
    assert [*terms(sureline.fit("rate = exponential(conc, rate=rate)", ENZYME.assign(plateau=1)))] == [
        "plateau",
        "initial",
        "rate",
    ]


def test_the_estimator_works_in_scikit_learn():
    estimator, table = (
        sureline.NonlinearRegression("y = logistic4(x0)", bounds={"top": (0, None)}),
        plate().sample(frac=1, random_state=0),
    )
    assert cross_val_score(clone(estimator), table[["x"]].to_numpy(), table["y"].to_numpy(), cv=3).min() > 0.95


def test_estimate_names_the_terms_of_any_model():
    model = sureline.fit("state ~ rate * log(conc)", ENZYME)
    assert model.estimate("2 * rate:log(conc)")["std_err"] == pytest.approx(
        2 * terms(model, "std_err")["rate:log(conc)"]
    )
    with pytest.raises(SurelineError, match="no term 'conc'"):
        model.estimate("rate / conc")


def test_the_picture_sets_the_controls_apart_and_marks_each_ec50(tmp_path, cli):
    table = screen(2)
    (ax,) = sureline.fit("y = logistic4(x, by=g)", table).plot(table).axes
    assert (ax.get_xscale(), ax.get_xticks()[0]) == ("symlog", 0)
    assert sum(line.get_marker() == "D" for line in ax.lines) == 2
    table.to_csv(tmp_path / "t.csv", index=False)
    cli("fit", tmp_path / "t.csv", "-f", "y = logistic4(x, by=g)", "--report", tmp_path / "r.html")
    assert "ec50[c001]" in (tmp_path / "r.html").read_text(encoding="utf-8")


@quietly
@pytest.mark.parametrize("hill", [0.6, 1.5])
def test_a_curve_that_is_infinitely_steep_at_zero_has_no_average_slope(hill):
    table = plate(hill=hill)
    assert (sureline.fit("y = logistic4(x)", table).effects(table)["estimate"][0] is None) == (hill < 1)


def test_an_exact_twin_is_reported_unless_it_only_renames():
    t = np.array([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
    table = {"t": t, "y": 10 * (np.exp(-0.1 * t) - np.exp(-1.5 * t)) + np.random.default_rng(0).normal(0, 0.1, 10)}
    with pytest.warns(SurelineWarning, match="about as well"):
        sureline.fit("y = D * ka / (ka - ke) * (exp(-ke * t) - exp(-ka * t))", table)
    assert sureline.fit("y = a * exp(-b * t) + c * exp(-d * t)", table).summary().to_dict()["notes"] == []


def test_the_equation_is_shown_with_spaces_round_its_operators():
    table = ENZYME.rename(columns={"conc": "c-1"})
    model = sureline.fit("rate = v2e*`c-1`/(k+`c-1`+1e-9)-v2e*-1e-9", table)
    assert model.summary().to_dict()["equation"] == "rate = v2e * `c-1` / (k + `c-1` + 1e-09) - v2e * -1e-09"


def test_a_parameter_used_twice_keeps_its_slope_where_one_use_is_at_a_limit():
    rng, x = np.random.default_rng(0), np.tile([0, 0.5, 2, 8], 10)
    z = rng.normal(size=40)
    y = 2 * x**0.5 + 0.5 * z + rng.normal(0, 0.1, 40)
    model = sureline.fit("y = a * x^b + b * z", pd.DataFrame({"x": x, "z": z, "y": y}))
    coef, covariance = optimize.curve_fit(lambda _x, a, b: a * x**b + b * z, x, y, [2, 0.5])
    assert_allclose(figures(model)[:2], [coef, np.sqrt(covariance.diagonal())], rtol=1e-5)


@quietly
def test_the_place_of_a_jump_is_refused_with_advice_that_finds_it():
    x = np.linspace(0, 10, 200)
    table = pd.DataFrame({"x": x, "y": 1 + 2 * (x > 3) + np.random.default_rng(0).normal(0, 0.1, 200)})
    with pytest.raises(SurelineError, match="k is only in a comparison"):
        sureline.fit("y = a + b * I(x > k)", table)
    model = sureline.fit("y = a + b * sigmoid((x - k) / width)", table)
    assert terms(model)["k"] == pytest.approx(3, abs=0.06)
    with pytest.raises(SurelineError, match="no term 'k>3'"):  # it would have a standard error of zero
        model.estimate("I(k > 3)")


@quietly
@pytest.mark.parametrize("factor", ["ka * ke / Cl", "ka / Cl"])
def test_absorption_is_the_faster_in_every_group_and_the_twin_is_named(factor):
    t, ka = np.tile([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24], 6), np.repeat([0.7, 1, 1.5, 2, 3, 6], 10)
    y = 10 * (np.exp(-0.1 * t) - np.exp(-ka * t)) + np.random.default_rng(0).normal(0, 0.02, 60)
    formula = re.sub(r"ka|ke|Cl", r"\g<0>[g]", f"y = {factor} / (ka - ke) * (exp(-ke * t) - exp(-ka * t))")
    model = sureline.fit(formula, {"t": t, "y": y, "g": np.repeat([*"abcdef"], 10)})
    assert_allclose(model.coef_[:6], ka[::10], rtol=0.05)
    assert "about as well" in model.summary().to_dict()["notes"][0]


def test_a_written_logistic_has_its_top_above_its_bottom():
    table = plate(DOSES[3:], bottom=20, hill=-1)
    model = sureline.fit("y = bottom + (top - bottom) / (1 + 10^((m - log10(x)) * hill))", table)
    assert_allclose(model.coef_[[0, 1, 3]], sureline.fit("y = logistic4(x)", table).coef_[[0, 1, 3]], rtol=1e-5)


@quietly
@pytest.mark.parametrize("level", [3.0, 3.1, 0.7])
def test_a_constant_target_leaves_the_curve_open_however_its_mean_rounds(level):
    model = sureline.fit("y = a + b * x / (k + x)", plate(DOSES[3:]).assign(y=level))
    assert [terms(model, key)["k"] for key in ("std_err", "lower", "upper")] == [None] * 3


def test_an_exact_fit_is_not_its_own_rival():
    model = sureline.fit("y = logistic4(x)", {"x": DOSES, "y": 100 / (1 + DOSES)})
    assert "about as well" not in str(model.summary())


@pytest.mark.parametrize("first", [0, 1920])
@pytest.mark.parametrize("wave", ["a * sin(w * t + phase)", "a * cos(w * (t - t0))", "a * sin(w * t) + b * cos(w * t)"])
def test_a_wave_is_found_from_any_origin_and_not_as_an_alias(wave, first):
    t = first + np.arange(240) / 12
    y = 49 + 11 * np.sin(2 * np.pi * t + 4) + np.random.default_rng(0).normal(0, 2.5, 240)
    found = terms(sureline.fit(f"y = m + {wave}", {"t": t, "y": y}))
    assert found["w"] == pytest.approx(2 * np.pi, rel=0.002)
    assert abs(found.get("phase", 0)) < 2 * np.pi


def test_arithmetic_on_one_term_carries_over_its_profile_interval():
    model = sureline.fit("y = logistic4(x)", plate(bottom=-0.5))
    low, high, found = terms(model, "lower"), terms(model, "upper"), model.estimate("-log10(ec50)")
    assert_allclose([found["lower"], found["upper"]], -np.log10([high["ec50"], low["ec50"]]))
    assert low["bottom"] < 0 < terms(model)["bottom"]
    beyond_a_pole, turning = model.estimate("1 / bottom"), model.estimate("bottom^2")
    assert (beyond_a_pole["lower"], beyond_a_pole["upper"]) == (pytest.approx(1 / high["bottom"]), None)
    assert turning["lower"] < 0 < turning["upper"]


@quietly
def test_a_step_has_no_narrow_ec50_or_ec90():
    model = sureline.fit("y = logistic4(x)", {"x": DOSES, "y": 100.0 * (DOSES > 2)})
    (half,) = model.invert("50%")
    assert_allclose([half["lower"], half["upper"]], [1, 3.162], rtol=0.01)
    for ask in (lambda: model.invert("90%"), lambda: model.invert(30), lambda: model.estimate("ec50 / top")):
        with pytest.warns(SurelineWarning, match="do not bound hill"):
            ask()


def test_e_is_eulers_number_only_to_the_power_of_a_column():
    assert [*terms(sureline.fit("rate = a * (1 - e^(-k * conc))", ENZYME))] == ["a", "k"]
    assert "e" in terms(sureline.fit("rate = a * conc^h / (e^h + conc^h)", ENZYME))


def test_the_ec50_is_marked_among_log_doses():
    table = plate(DOSES[3:], ec50=3).assign(x=np.log10(DOSES[3:]))
    model = sureline.fit("y = logistic4(10^x)", table)
    (mark,) = (line for line in model.plot(table).axes[0].lines if line.get_marker() == "D")
    assert mark.get_xdata()[0] == pytest.approx(np.log10(terms(model)["ec50"]))


def test_an_equation_written_for_nls_is_recognised_in_a_file():
    with pytest.raises(SurelineError, match="write = in place"):
        sureline.fit("rate ~ V * conc / (K + conc)", ROOT / "examples/enzyme.csv")
    from_file, in_memory = (
        sureline.fit("rate ~ state / conc", each) for each in (ROOT / "examples/enzyme.csv", ENZYME)
    )
    assert_allclose(from_file.coef_, in_memory.coef_)


def test_a_peak_is_refused_where_the_rows_only_rise():
    x = np.linspace(0, 10, 40)
    for y in (10 * x / (1 + x) + np.random.default_rng(0).normal(0, 0.2, 40), 2 * x + 1):
        with pytest.raises(SurelineError, match=r"no peak among these values of x.*exponential\(x\)"):
            sureline.fit("y = peak(x)", {"x": x, "y": y})


@quietly
def test_overflow_does_not_close_the_interval_of_a_parameter_that_runs_off():
    x, noise = np.linspace(0, 10, 40), np.random.default_rng(0).normal(0, 0.2, 80)
    y = np.r_[10 * x / (1 + x), 8 * np.exp(-((x - 4) ** 2))] + noise
    found = sureline.fit("y = peak(x, by=g)", {"x": np.tile(x, 2), "y": y, "g": np.repeat(["a", "b"], 40)})
    terms = {each["name"]: each for each in found.summary().to_dict()["terms"]}
    assert (terms["center[a]"]["lower"], terms["width[a]"]["upper"]) == (None, None)
    assert terms["center[b]"]["lower"] < 4 < terms["center[b]"]["upper"]


@quietly
def test_a_peak_that_widens_to_a_parabola_has_no_p_value_for_its_height():
    x = np.linspace(0, 10, 40)
    y = np.exp(x / 4) + np.random.default_rng(0).normal(0, 0.3, 40)
    terms = {each["name"]: each for each in sureline.fit("y = peak(x)", {"x": x, "y": y}).summary().to_dict()["terms"]}
    assert [terms[name]["p_value"] for name in ("baseline", "height", "width")] == [None] * 3


def test_parameters_are_suspected_only_if_a_file_lacks_the_columns(tmp_path):
    rows = np.random.default_rng(0).normal(size=(20, 4)).round(3)
    path = tmp_path / "t.csv"
    path.write_text("Result,Dose,Dose,Time\ny,a,b,t\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    assert len(sureline.fit("y ~ a * b + `Time t`", path).coef_) == 4
    with pytest.raises(SurelineError, match=r"V and K are not columns.*write = in place"):
        sureline.fit("rate ~ V * conc / (K + conc)", ROOT / "examples/enzyme.csv")
