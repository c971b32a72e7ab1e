"""Effects, means and inverses of a model with random effects, against numerical integration."""

import numpy as np
import pandas as pd
import pytest
from samples import ROOT
from scipy import integrate, special, stats

import sureline
from sureline.families.links import Probit
from sureline.model.mixed import averaged

SLEEP = pd.read_csv(ROOT / "examples/sleep.csv")
INVERSES = {"logit": special.expit, "probit": special.ndtr, "cloglog": lambda s: -np.expm1(-np.exp(s)), "log": np.exp}


def visits(seed=0, n_levels=60, each=8, sd=1.5, slope_sd=0.0):
    rng, g = np.random.default_rng(seed), np.arange(n_levels).repeat(each)
    x = rng.integers(-1, 3, len(g)) * 1.0
    score = 0.7 * x - 0.5 * (g % 2) + rng.normal(0, sd, n_levels)[g] + rng.normal(0, slope_sd, n_levels)[g] * x
    ill, count = 1 * (score + rng.logistic(size=len(g)) > 0), rng.poisson(np.exp(score / 2 + 1))
    return pd.DataFrame({"g": g, "x": x, "arm": np.array(["a", "b"])[g % 2], "ill": ill, "count": count})


def integrated(model, x, is_b):
    found = model.summary().to_dict()
    coef, sds = {each["name"]: each["coef"] for each in found["terms"]}, [each["sd"] for each in found["random"]]
    a, b, r = *[*sds, 0][:2], sum(each["value"] for each in found["correlations"])
    score, sd = (
        coef["intercept"] + coef["x"] * x + coef["arm[b]"] * is_b,
        np.sqrt(a**2 + 2 * r * a * b * x + (b * x) ** 2),
    )
    return integrate.quad(lambda z: INVERSES[found["link"]](score + sd * z) * np.exp(-z * z / 2), -12, 12)[0] / np.sqrt(
        2 * np.pi
    )


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("ill ~ x + arm + (1 | g)", {}),
        ("ill ~ x + arm + (x | g)", {}),
        ("ill ~ x + arm + (1 | g)", {"link": "probit"}),
        ("ill ~ x + arm + (1 | g)", {"link": "cloglog"}),
        ("count ~ x + arm + (x | g)", {"model": "poisson"}),
    ],
)
def test_answers_are_averaged_over_the_random_effects(formula, options):
    rows = visits(slope_sd=0.8)
    model, shares = sureline.fit(formula, rows, **options), rows.groupby(["x", "arm"]).size() / len(rows)
    means = [sum(share * integrated(model, x, is_b) for (x, _), share in shares.items()) for is_b in (0, 1)]
    slope = sum(
        share * (integrated(model, x + 1e-3, arm == "b") - integrated(model, x - 1e-3, arm == "b")) / 2e-3
        for (x, arm), share in shares.items()
    )
    assert list(model.means(rows, by="arm")["estimate"]) == pytest.approx(means, rel=1e-6)
    assert list(model.effects(rows[["x", "arm"]])["estimate"]) == pytest.approx([slope, means[1] - means[0]], rel=1e-4)
    (found,) = model.invert(integrated(model, 0.8, 1), at={"arm": "b"})
    assert found["lower"] < found["x"] == pytest.approx(0.8, abs=1e-5)


def test_the_error_of_a_mean_count_allows_for_that_of_the_spread():
    """With large counts the levels are known, and log(mean) = mu + v / 2 has the variance v / m + v^2 / 2m."""
    rng, g = np.random.default_rng(1), np.arange(200).repeat(2)
    rows = pd.DataFrame({"g": g, "arm": ["a", "b"] * 200, "count": rng.poisson(np.exp(rng.normal(9, 1.2, 200))[g])})
    model = sureline.fit("count ~ arm + (1 | g)", rows, model="poisson")
    v, found = model.summary().to_dict()["random"][0]["sd"] ** 2, model.means(rows, by="arm")
    assert found["std_err"][0] / found["estimate"][0] == pytest.approx(np.sqrt((v + v**2 / 2) / 200), rel=0.01)
    lower, middle, upper = (np.log(found[key][0]) for key in ("lower", "estimate", "upper"))
    assert [middle - lower, upper - middle] == pytest.approx([1.97 * np.sqrt((v + v**2 / 2) / 200)] * 2, rel=0.02)


def test_a_linear_model_answers_with_its_fixed_part_and_its_degrees_of_freedom():
    model = sureline.fit("reaction_ms ~ day + (day | subject)", SLEEP)
    found = model.effects(SLEEP[:25])  # whichever subjects the rows have
    reach = stats.t.ppf(0.975, 17) * 1.54579  # lmerTest's
    assert [found[key][0] for key in ("estimate", "upper")] == pytest.approx([10.46729, 10.46729 + reach], rel=1e-4)
    assert model.means(SLEEP[:25], by={"day": [0]})["estimate"][0] == pytest.approx(251.4051)
    mean, new, own = (
        model.invert(300, **asked)[0] for asked in ({}, {"kind": "observation"}, {"at": {"subject": 308}})
    )
    assert mean["x"] == pytest.approx((300 - 251.4051) / 10.46729, rel=1e-5)
    assert mean["lower"] > 2
    assert new["lower"] is None  # a new subject's slope may have either sign
    assert own["x"] == pytest.approx((300 - 253.6637) / 19.66626, rel=1e-4)  # lme4's coef()


def test_a_grouping_made_of_fixed_columns_is_averaged_over_too():
    rng, (a, b) = np.random.default_rng(0), np.divmod(np.arange(90) % 30, 5)
    rows = pd.DataFrame({"a": a, "b": b, "y": rng.normal(0, 2, 30)[5 * a + b] + rng.normal(size=90)})
    model = sureline.fit("y ~ C(a) + C(b) + (1 | a:b)", rows)
    means = model.means(rows, by="a", at={"b": 0})["estimate"]
    assert list(means) == pytest.approx(model.intercept_ + np.r_[0, model.coef_[:5]])


@pytest.mark.parametrize("sd", [100, 1e4, 1e9])
def test_a_vast_spread_averages_to_a_normal_probability(sd):
    """Far along a random slope. Errors in the derivatives there gave an inverse bounds that it does not have."""
    score, by_score, by_variance = averaged(Probit(), np.array([0.7 * sd]), np.array([sd**2]))[:, 0]
    assert (score, by_score * sd, by_variance * sd**2) == pytest.approx((0.7, 1, -0.35), rel=1e-3)
