"""Each piece of advice is followed, on an input that triggers it, and must lead to a right model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import sureline
from sureline import SurelineError

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")

SLOPE, N = 0.7, 600


def table():
    """Every target has the same slope in x, on the scale of the model that suits it."""
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, N))
    firm, years, n = np.arange(N) % 12, rng.uniform(1, 5, N), rng.integers(5, 30, N)
    score, latent = SLOPE * x, SLOPE * x + rng.logistic(size=N)
    k, events = rng.binomial(n, expit(score + 1.5)), rng.poisson(years * np.exp(score))
    columns = {"x": x, "z": z, "twin": z + 1e-3 * noise, "firm": firm, "years": years, "n": n, "k": k, "events": events}
    return pd.DataFrame(columns).assign(
        y=score + rng.normal(size=N),
        count=rng.poisson(np.exp(score)),
        spread=rng.poisson(5 * np.exp(score) * rng.gamma(2, 0.5, N)),
        ill=1 * (latent > 0),
        grade=np.array(["low", "mid", "high"])[np.digitize(latent, [-1, 1])],
        failures=n - k,
        share=k / n,
        percent=100 * k / n,
        rate=events / years,
        g=np.array(["a", "b"])[firm % 2],
        one="same",
    )


TABLE = table()


def said(formula, rows=TABLE, **options):
    """The refusal, or else the notes."""
    try:
        return " ".join(sureline.fit(formula, rows, **options).summary().to_dict()["notes"])
    except SurelineError as error:
        return str(error)


def term(model, name="x"):
    return next(each for each in model.summary().to_dict()["terms"] if each["name"] == name)


POISSON, NEGBIN, ORDER = {"model": "poisson"}, {"model": "negbin"}, {"order": ["low", "mid", "high"]}
RATE = "events ~ x + offset(log(years))"
# The formula and options that trigger it; the advice; and the formula and options that follow it.
ADVICE = [
    ("log(count) ~ x", {}, "count itself with model='poisson'", "count ~ x", POISSON),
    ("count ~ x", {}, "Try model='poisson'", "count ~ x", POISSON),
    ("spread ~ x", POISSON, "model='negbin'", "spread ~ x", NEGBIN),
    ("spread ~ x", POISSON | {"inference": "profile"}, "Omit it", "spread ~ x", POISSON),
    ("rate ~ x", POISSON, "offset(log(exposure))", RATE, POISSON),
    ("rate ~ x", NEGBIN | {"weights": "years"}, "offset(log(years))", RATE, NEGBIN),
    ("rate ~ x", NEGBIN | {"weights": "years"}, "model='poisson'", "rate ~ x", POISSON | {"weights": "years"}),
    (
        "rate ~ x",
        {"weights": "years", "weight_kind": "exposure"},
        "poisson",
        "rate ~ x",
        POISSON | {"weights": "years"},
    ),
    ("events ~ x", POISSON | {"trials": "years"}, "offset(log(years))", RATE, POISSON),
    ("events ~ x:offset(log(years))", POISSON, "by itself", RATE, POISSON),
    ("events ~ x - offset(log(1/years))", POISSON, "+ offset(-(", "events ~ x + offset(-(log(1/years)))", POISSON),
    ("cbind(k, failures) ~ x", {}, "trials='k+failures'", "k ~ x", {"trials": "k+failures"}),
    ("cbind(k, n - k) ~ x", {}, "trials='n'", "k ~ x", {"trials": "n"}),
    ("share ~ x", {"trials": "n"}, "weights in place of trials", "share ~ x", {"weights": "n"}),
    ("grade ~ x", {"model": "ordinal"}, "lowest first", "grade ~ x", ORDER),
    ("grade ~ x", {"order": ["low", "high"]}, "every class", "grade ~ x", ORDER),
    ("grade ~ 0 + x", ORDER, "Keep the intercept", "grade ~ x", ORDER),
    ("grade ~ x", {"model": "perceptron"}, "logistic", "grade ~ x", {"positive": "high"}),
    (
        "ill ~ x",
        {"model": "linear", "positive": 1},
        "model='logistic'",
        "ill ~ x",
        {"model": "logistic", "positive": 1},
    ),
    ("ill ~ x", {"errors": "scaled"}, "errors='robust'", "ill ~ x", {"errors": "robust"}),
    ("ill ~ x | firm", {}, "+ C(firm)", "ill ~ x + C(firm)", {}),
    ("y ~ x + cluster(firm)", {}, "cluster='firm'", "y ~ x", {"cluster": "firm"}),
    ("y ~ x", {"cluster": "one"}, "Omit cluster", "y ~ x", {}),
    ("y ~ x + firm", {"reference": {"firm": 3}}, "C(firm)", "y ~ x + C(firm)", {"reference": {"firm": 3}}),
    ("y ~ x + relevel(g)", {}, "reference", "y ~ x + g", {"reference": {"g": "b"}}),
    ("y ~ x + scale(z)", {}, "I((x - 50) / 10)", "y ~ x + I((z - 50) / 10)", {}),
    ("y ~ x + ns(z)", {}, "s(x)", "y ~ x + s(z)", {}),
    ("y ~ x + s(z):g", {}, "s(x, by=g)", "y ~ x + s(z, by=g)", {}),
    ("y ~ x + s(z, by=years)", {}, "s(z, years)", "y ~ x + s(z, years)", {}),
    ("y ~ x + years^z", {}, "I(years^z)", "y ~ x + I(years^z)", {}),
    ("y ~ x + z / 2", {}, "I(x / 2)", "y ~ x + I(z / 2)", {}),
    ("y ~ x + z %in% g", {}, "a / b", "y ~ x + g / z", {}),
    ("y ~ x + z", {"degree": 2}, "poly(x, 3)", "y ~ x + poly(z, 2)", {}),
    ("y ~ x", {"fit_intercept": False}, "0 + x", "y ~ 0 + x", {}),
    ("y ~ x + y", {}, "out of the right side", "y ~ x", {}),
    ("y ~ x + firm | firm", {}, "Keep one", "y ~ x | firm", {}),
    ("ill ~ x", {"model": "binomial"}, "give model='logistic'", "ill ~ x", {"model": "logistic"}),
    ("spread ~ x", {"model": "quasipoisson"}, "errors='scaled'", "spread ~ x", POISSON | {"errors": "scaled"}),
    ("y ~ x + z + twin", {}, "measures the same thing", "y ~ x + z", {}),
]


@pytest.mark.parametrize(("formula", "options", "advice", "new_formula", "new_options"), ADVICE)
def test_the_advised_model_finds_the_true_slope(formula, options, advice, new_formula, new_options):
    assert advice in said(formula, **options)
    found = term(sureline.fit(new_formula, TABLE, **new_options))
    assert abs(abs(found["coef"]) - SLOPE) < 3 * found["std_err"] < SLOPE / 2


def test_leaving_out_a_control_gives_an_ld50_that_is_free_of_units():
    rows = pd.DataFrame({"dose": [0, 0.01, 0.02, 0.04, 0.08, 0.16], "dead": [0, 2, 5, 10, 15, 18], "n": 20})
    message = said("dead ~ log(dose)", rows, trials="n")
    assert "Leave out the rows where dose is 0" in message
    assert "+1" not in message
    for unit in (1, 1000):
        model = sureline.fit("dead ~ log(dose)", rows[1:].assign(dose=rows.dose * unit), trials="n")
        assert model.invert(0.5)[0]["x"] == pytest.approx(0.04 * unit)


FALLS = pd.DataFrame({"arm": list("aaabbb"), "days": [10, 30, 0, 10, 10, 0], "falls": [2, 2, 0, 3, 3, 0]})


@pytest.mark.parametrize("model", ["poisson", "negbin"])
@pytest.mark.parametrize("offset", ["offset(log(days))", "offset(log(days / 7)) + offset(log(7 + 0 * days))"])
def test_rows_with_no_exposure_and_no_events_are_left_out_and_counted(model, offset):
    fitted = sureline.fit(f"falls ~ arm + {offset}", FALLS, model=model)
    assert [fitted.intercept_, *fitted.coef_] == pytest.approx(np.log([0.1, 3]))
    assert fitted.predict(FALLS) == pytest.approx([1, 3, 0, 3, 3, 0])
    for kind in ("mean", "observation"):
        assert fitted.predict_interval(FALLS, kind=kind)[2].tolist() == [0, 0]
    assert "4 rows used. 2 left out for no exposure and no events" in str(fitted.summary())
    assert "events but no exposure in row 2" in said(f"falls ~ arm + {offset}", FALLS.assign(falls=1), model=model)


def test_every_command_takes_rows_with_no_exposure(cli):
    FALLS.to_csv("t.csv", index=False)
    fit = ["-f", "falls ~ arm + offset(log(days))", "--model", "poisson", "--save", "m.json", "--report", "r.html"]
    assert cli("fit", "t.csv", *fit, "--json").json["n_rows"] == 4
    assert cli("predict", "m.json", "t.csv").out.splitlines()[3].startswith("a,0,0,0")
    assert cli("effects", "m.json", "t.csv").status == 0
    assert cli("evaluate", "m.json", "t.csv", "--json").json["n_rows"] == 4
    assert cli("update", "m.json", "t.csv", "--json").json["n_rows"] == 8


def test_clusters_allow_for_slopes_that_vary():
    rng, (g, x) = np.random.default_rng(0), np.divmod(np.arange(180), 10)
    rows = pd.DataFrame({"g": g, "x": x, "y": rng.normal(10, 6, 18)[g] * x + rng.normal(0, 25, 180)})
    slopes = [np.polyfit(each.x, each.y, 1)[0] for _, each in rows.groupby("g")]
    expected = np.std(slopes, ddof=1) / np.sqrt(18)  # a mixed model's, in a balanced design
    assert term(sureline.fit("y ~ x", rows, cluster="g"))["std_err"] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("Surv(years, ill == 1) ~ x", {}), ("ill ~ x + strata(firm)", {}), ("ill ~ x", {"model": "cox"})],
)
def test_other_kinds_of_model_are_named_as_unsupported(formula, options):
    assert "not supported" in said(formula, **options)


def test_firth_removes_most_of_the_bias_of_matched_pairs():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 2))
    case = (SLOPE * x + rng.gumbel(size=x.shape)).argmax(axis=1)
    rows = {"x": x.ravel(), "ill": np.eye(2)[case].ravel(), "pair": np.repeat(np.arange(150), 2)}
    conditional = term(sureline.fit("ill ~ 0 + x", {"ill": case, "x": x[:, 1] - x[:, 0]}))["coef"]
    assert "Give firth=True" in said("ill ~ x + C(pair)", rows, inference="wald")
    plain, firth = (sureline.fit("ill ~ x + C(pair)", rows, inference="wald", firth=each) for each in (False, True))
    assert term(plain)["coef"] == pytest.approx(2 * conditional)
    assert term(firth)["coef"] == pytest.approx(conditional, rel=0.25)
    assert "strata" not in said("ill ~ x + C(firm)")


def test_a_penalty_predicts_better_with_nearly_as_many_terms_as_rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1050, 45))).add_prefix("x")
    rows["y"] = rows.sum(axis=1) / 5 + rng.normal(size=1050)
    assert "To predict, give alpha='auto'" in said("y ~ .", rows[:50])
    assert "To predict" not in said("y ~ .", rows[:100])
    plain, ridge = (sureline.fit("y ~ .", rows[:50], **each).predict(rows[50:]) for each in ({}, {"alpha": "auto"}))
    assert np.var(ridge - rows.y[50:]) < np.var(plain - rows.y[50:]) / 2


@pytest.mark.parametrize(
    ("target", "advice", "formula"),
    [(lambda t: t.y + t.x**2, "s(x)", "y ~ s(x) + z"), (lambda t: t.y + t.x * t.z, "x:z", "y ~ x + z + x:z")],
)
def test_the_advice_on_a_lack_of_fit_ends_it(target, advice, formula):
    rows = TABLE.assign(y=target)
    assert advice in said("y ~ x + z", rows).replace("x * z", "x:z")
    assert sureline.fit(formula, rows).summary().to_dict()["residual_sd"] == pytest.approx(1, rel=0.1)


def test_separation_without_firth_points_back_to_it():
    rows = {"x": [1, 2, 3, 4, 5, 6], "ill": [0, 0, 0, 1, 1, 1]}
    assert "Omit firth=False" in said("ill ~ x", rows, firth=False)
    assert sureline.fit("ill ~ x", rows).invert(0.5)[0]["x"] == pytest.approx(3.5)


def test_odds_that_are_not_proportional_point_to_a_model_that_fits():
    rng = np.random.default_rng(0)
    scores = np.outer(TABLE.x, [0, 1.5, 0.3]) + rng.gumbel(size=(N, 3))
    rows = TABLE.assign(grade=np.array(ORDER["order"])[scores.argmax(axis=1)])
    assert "model='logistic'" in said("grade ~ x", rows, **ORDER)
    ordinal, free = (
        sureline.fit("grade ~ x", rows, **each).summary().to_dict() for each in (ORDER, {"model": "logistic"})
    )
    assert free["aic"] < ordinal["aic"] - 10


def test_percentages_point_to_shares_with_their_totals():
    rows = TABLE.assign(k=np.random.default_rng(0).binomial(TABLE.n, expit(2 + 2 * TABLE.x)))
    assert "totals as weights" in said("percent ~ x", rows.assign(percent=100 * rows.k / rows.n))
    assert term(sureline.fit("share ~ x", rows.assign(share=rows.k / rows.n), weights="n"))["coef"] == pytest.approx(
        2, rel=0.1
    )


def test_a_new_count_is_bounded_by_the_model_that_is_advised():
    with pytest.raises(SurelineError, match="negbin"):
        sureline.fit("spread ~ x", TABLE, **POISSON, errors="robust").predict_interval(TABLE, kind="observation")
    low, high = sureline.fit("spread ~ x", TABLE, **NEGBIN).predict_interval(TABLE, kind="observation").T
    assert 0.94 < TABLE.spread.between(low, high).mean() < 0.99


LINE, CLASSES = sureline.fit("y ~ x + g", TABLE), sureline.fit("ill ~ x", TABLE)
GAPS = TABLE.assign(z=TABLE.z.mask(TABLE.index < 5))


def fit(formula, rows=TABLE, **options):
    return sureline.fit(formula, rows, **options)


@pytest.mark.parametrize(
    ("refused", "advice", "followed", "expected"),
    [
        (lambda: CLASSES.invert(50), "0.5", lambda: CLASSES.invert(0.5)[0]["x"], 0),
        (
            lambda: CLASSES.invert(0.5, kind="observation"),
            "'mean'",
            lambda: CLASSES.invert(0.5, kind="mean")[0]["x"],
            0,
        ),
        (
            lambda: CLASSES.predict_interval({"x": [0]}, kind="observation"),
            "kind='mean'",
            lambda: CLASSES.predict_interval({"x": [0]}, kind="mean").mean(),
            0.5,
        ),
        (lambda: LINE.predict([[1, "a"]]), "table", lambda: LINE.predict({"x": [1], "g": ["a"]})[0], SLOPE),
        (
            lambda: fit("y ~ x + firm").means(TABLE, by="firm"),
            "C\\(",
            lambda: fit("y ~ x + C(firm)").means(TABLE, by="firm")["estimate"].mean(),
            0,
        ),
        (
            lambda: fit("y ~ x", weights="years").predict_interval({"x": [1]}, kind="observation"),
            "a table that has 'years'",
            lambda: fit("y ~ x", weights="years").predict_interval({"x": [1], "years": [3]}, kind="observation").mean(),
            SLOPE,
        ),
    ],
)
def test_advice_on_a_question_leads_to_its_answer(refused, advice, followed, expected):
    with pytest.raises(SurelineError, match=advice):
        refused()
    assert followed() == pytest.approx(expected, abs=0.25)


def test_group_means_point_from_copies_to_precisions():
    rng, x = np.random.default_rng(0), np.linspace(0, 6, 30)
    rows = {"x": x, "y": np.sin(x) + rng.normal(0, 0.3, 30), "Freq": [200] * 30}
    assert "weight_kind='precision'" in said("y ~ s(x)", rows, weights="Freq")
    copies, means = (fit("y ~ s(x)", rows, weights="Freq", weight_kind=each) for each in ("count", "precision"))
    assert np.std(means.predict(rows) - np.sin(x)) < 0.7 * np.std(copies.predict(rows) - np.sin(x))


def test_a_wide_table_points_to_a_lasso_that_finds_its_terms():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 60))).add_prefix("x")
    rows["y"] = 3 * rows.x7 + rows.pop("x59") / 5
    assert "alpha='auto' and l1_ratio=1" in said("y ~ .", rows)
    assert fit("y ~ .", rows, alpha="auto", l1_ratio=1).coef_ == pytest.approx(3 * (np.arange(59) == 7), abs=0.2)


def test_removing_the_rows_with_gaps_gives_the_test_of_two_models():
    untested, tested = (sureline.compare(fit("y ~ x", rows), fit("y ~ x + z", rows)) for rows in (GAPS, GAPS.dropna()))
    assert "Remove the rows that have a gap" in " ".join(str(untested).split())
    assert [len(each.to_dict()["tests"]) for each in (untested, tested)] == [0, 1]
