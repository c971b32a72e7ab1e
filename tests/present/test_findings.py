import re

import numpy as np
import pandas as pd
import pytest
from samples import ROOT, doses
from sklearn.metrics import roc_auc_score

import sureline
from sureline.language import speaking

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")
LOW = "low ~ age + weight_lb + race + smoke"
CLAIMS = re.compile(r"^(Among otherwise|In these data|The \d+ levels|The link with|As |There are also|In this fit)")


def found(formula, data, **options):
    return sureline.fit(formula, data, **options).summary().to_dict()["findings"]


def about(sentences, words):
    return next(each for each in sentences if words in each)


def assert_gives(sentence, *expected):
    """These figures stand in it, in this order, each right to its last digit."""
    texts = iter(re.findall(r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?", sentence.replace("95%", "")))
    for value in expected:
        is_right = (abs(float(t.replace(",", "")) - value) <= 0.501 * 10.0 ** -len(t.partition(".")[2]) for t in texts)
        assert any(is_right), f"{value} is not in {sentence}"


def figures(row, times=1):
    return [times * row[key] for key in ("estimate", "lower", "upper")]


@pytest.fixture
def births():
    return pd.read_csv(ROOT / "examples/births.csv")


@pytest.fixture
def made():
    rng, n = np.random.default_rng(0), 600
    table = pd.DataFrame({"x": rng.uniform(0, 10, n), "z": rng.uniform(20, 60, n), "e": rng.normal(size=n)})
    return table.assign(g=rng.choice(["a", "b"], n), firm=[f"f{k:02}" for k in rng.integers(0, 40, n)])


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_chances_are_the_average_effects(births, link):
    model = sureline.fit(LOW, births, link=link)
    said, effects = model.summary().to_dict()["findings"], model.effects(births).to_dicts()
    smoke, age = (next(row for row in effects if row["feature"] == name) for name in ("smoke", "age"))
    assert said[0].startswith("Among otherwise similar rows, smoke = yes rather than no goes with a chance of low = 1")
    assert_gives(said[0], *figures(smoke, 100))
    assert_gives(about(said, "For age the data are unclear"), *figures(age, 100)[1:])
    assert_gives(said[-1], 100 * roc_auc_score(births.low, model.predict_proba(births)[:, 1]), 50)


def test_a_saved_model_says_the_same_in_either_language(births, tmp_path):
    model = sureline.fit(LOW, births)
    model.save(tmp_path / "m.json")
    for language, word in ("en", "points"), ("ja", "ポイント"):
        with speaking(language):
            said = sureline.load(tmp_path / "m.json").summary().to_dict()["findings"]
            assert said == model.summary().to_dict()["findings"]
            assert word in said[0]


def test_an_updated_model_has_the_tables_odds_ratio(births):
    model = sureline.fit(LOW, births).partial_fit(births)
    summary = model.summary().to_dict()
    row = next(each for each in summary["odds_ratios"] if each["name"] == "smoke[yes]")
    assert_gives(about(summary["findings"], "times the odds of low = 1"), row["ratio"], row["lower"], row["upper"])


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/models/[12]/*.json")), ids=lambda path: path.stem)
def test_a_released_file_gets_findings(path):
    assert 1 <= len(sureline.load(path).summary().to_dict()["findings"]) <= 5


@pytest.mark.parametrize(
    ("formula", "options", "words", "turn"),
    [
        ("y ~ z", {}, "each increase of 10 in z goes with a mean y", lambda x: 10 * x),
        ("y ~ log(z)", {}, "each doubling of z", lambda x: np.log(2) * x),
        ("y ~ I(z > 40)", {}, "True rather than False", lambda x: x),
        ("log10(y) ~ z", {}, "times the median y", lambda x: 10 ** (10 * x)),
        ("y ~ z", {"model": "gamma"}, "times the mean y", lambda x: np.exp(10 * x)),
        ("count ~ z + offset(log(x))", {"model": "poisson"}, "times the rate of count", lambda x: np.exp(10 * x)),
        ("grade ~ z", {"model": "ordinal"}, "times the odds of a higher grade", lambda x: np.exp(10 * x)),
        ("y ~ z | firm", {"cluster": "firm"}, "each increase of 10 in z", lambda x: 10 * x),
    ],
)
def test_a_number_has_its_coefficient_in_the_users_units(made, formula, options, words, turn):
    made["y"], made["grade"] = made.z + 3 * made.e, np.digitize(made.z + 20 * made.e, [30, 50])
    made["count"] = np.random.default_rng(1).poisson(made.x * made.z / 40)
    summary = sureline.fit(formula, made, **options).summary().to_dict()
    term = summary["terms"][-1]
    assert_gives(about(summary["findings"], words), *(turn(term[key]) for key in ("coef", "lower", "upper")))


def test_slopes_that_differ_are_each_groups_own(made):
    made["y"] = made.x * np.where(made.g == "a", 2, -1) + made.e
    first = found("y ~ x * g", made)[0]
    a, b = sureline.fit("y ~ g / x", made).summary().to_dict()["terms"][-2:]
    assert re.match("The link with x differs by g: .* higher .* where g = a, against .* lower .* where g = b", first)
    assert_gives(first, a["coef"], a["lower"], a["upper"], -b["coef"], -b["upper"], -b["lower"])


@pytest.mark.parametrize("sign", [1, -1])
def test_an_interval_that_spans_zero_says_which_way_each_end_goes(made, sign):
    made["y"] = sign * (made.x * (made.g == "a") + made.e)
    row = sureline.fit("y ~ g / x", made).summary().to_dict()["terms"][-1]
    less, more = re.search(r"([\d.]+) less to ([\d.]+) more\) where g = b", found("y ~ x * g", made)[0]).groups()
    assert_gives(f"{less} {more}", -row["lower"], row["upper"])


def test_a_coefficient_that_holds_only_at_zero_is_not_given_for_all_rows(made):
    # The blocks take in a:b, so the data do not settle the link with a at either value of b.
    made = made.assign(a=(made.x > 5) * 1, b=(made.z > 40) * 1)
    made = made.assign(block=np.where(made.a == made.b, "same", "other"), y=3 * made.a + made.e)
    assert "The mean y varies with a." in found("y ~ block + a * b", made)


def test_an_interaction_that_passes_only_on_its_own_is_perhaps_a_fluke():
    cells = pd.DataFrame([(g, h, e) for g in "ab" for h in "uv" for e in (-1, 1) * 5], columns=["g", "h", "e"])
    cells["y"] = cells.e + np.where((cells.g == "a") == (cells.h == "u"), 0.37, -0.37)  # t = 2.22 on 36 df
    assert "Perhaps the link with g differs by h" in " ".join(found("y ~ g * h", cells))


def test_only_a_test_of_differences_is_said_to_show_them(made):
    made["y"] = 50 + made.x + made.e
    assert "unclear on whether the link with x differs by g" in " ".join(found("y ~ x * g", made))
    assert "differs" not in " ".join(found("y ~ g / x", made))
    assert "unclear" in found("y ~ 0 + firm", made.assign(y=50 + made.e))[0]


def test_a_difference_in_differences_beside_absorbed_levels(made):
    made["treated"], made["after"] = (made.firm < "f20") * 1, (made.x > 5) * 1
    made["y"] = 2 * made.treated * made.after + made.e
    assert found("y ~ treated * after | firm", made)[0].startswith("The link with after differs by treated")
    summary = sureline.fit("y ~ treated:after | firm + after", made).summary().to_dict()
    assert_gives(summary["findings"][0], summary["terms"][0]["coef"])


def test_of_many_levels_the_extremes_get_a_wider_interval(made):
    made["y"] = 5 * (made.firm == "f33") - 5 * (made.firm == "f28") + made.e
    model = sureline.fit("y ~ firm", made)
    pairs = model.means(made, by="firm", differences=True, level=1 - 0.05 / 780).to_dicts()
    row = next(each for each in pairs if (each["level"], each["versus"]) == ("f33", "f28"))
    assert_gives(about(model.summary().to_dict()["findings"], "firm = f33 rather than f28"), *figures(row))


def test_levels_that_differ_only_as_a_whole_leave_their_gap_uncertain(births):
    said = about(found(LOW, births), "levels of race")
    assert "the gap between the extremes is uncertain" in said
    assert re.search(r"95% interval [\d.]+ less to [\d.]+ more", said)


def test_a_name_of_several_words_is_quoted(made):
    table = pd.DataFrame({"How old are you?": made.z, "mean score": made.z + made.e})
    first, last = found("`mean score` ~ `How old are you?`", table)
    assert "in 'How old are you?' goes with a mean 'mean score'" in first
    assert last.endswith("variation in 'mean score'.")


@pytest.mark.parametrize("right", ["s(x)", "poly(x, 2)", "x + I(x^2)", "s(x) + z"])
def test_a_hump_rises_and_falls_where_it_does(made, right):
    first = found(f"y ~ {right}", made.assign(y=-((made.x - 4) ** 2) + made.e))[0]
    rise, peak, fall = re.search(
        r"a rise of (\S+) between .* and about (\S+), then a fall of (\S+) until [^,]*$", first
    ).groups()
    assert [float(rise), float(peak), float(fall)] == pytest.approx([16, 4, 36], rel=0.05)


def test_a_plateaus_wiggles_are_not_turns(made):
    for seed in range(5):
        y = 5 * np.minimum(made.x, 2) + np.random.default_rng(seed).normal(size=len(made))
        assert "fall" not in found("y ~ s(x)", made.assign(y=y))[0]


def test_a_steep_classifier_keeps_its_turns(penguins):
    assert re.search("a rise .* a fall .* a rise", found("sex ~ s(body_mass_g)", penguins)[0])


def test_a_surface_has_its_peak(made):
    y = 5 * np.exp(-((made.x - 3) ** 2) / 8 - (made.z - 50) ** 2 / 200) + made.e / 3
    x, z = re.search(r"highest near x = (\S+) and z = (\S+),", found("y ~ s(x, z)", made.assign(y=y))[0]).groups()
    assert [float(x), float(z)] == pytest.approx([3, 50], rel=0.1)


def test_a_lasso_names_its_largest_terms_whatever_their_units():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 60))
    y = 3 * X[:, 59] - 2 * X[:, 40] + X[:, :15].sum(axis=1) / 2 + rng.normal(size=200)
    X[:, 59] *= 1000
    summary = sureline.LinearRegression(alpha="auto", l1_ratio=1).fit(X, y).summary()
    said = summary.to_dict()
    assert f"kept {said['n_kept']} of 60 terms, the largest first: x59, x40," in said["findings"][0]
    assert_gives(
        said["findings"][-1], 100 - 100 * said["cross_validation"]["score"] / said["cross_validation"]["baseline"]
    )
    assert "* x59" in said["equation"]
    assert "\nx59 " in str(summary)


@pytest.mark.parametrize("seed", range(6))
def test_a_slope_does_not_seem_to_differ_where_a_lasso_dropped_the_interaction(seed):
    x, z, noise = np.random.default_rng(seed).normal(size=(3, 200))
    rows = {"x": x, "z": z, "y": 0.7 * x + z + noise / 10}
    said = sureline.fit("y ~ x * z", rows, alpha=30, l1_ratio=1).summary().to_dict()
    assert said["n_kept"] == 2
    assert [each.count(" where ") for each in said["findings"][1:3]] == [1, 1]


def test_a_perceptron_says_whether_a_line_parts_the_classes(made):
    made["y"] = np.where(4 * made.x > made.z, "yes", "no")
    first, second = found("y ~ x + z", made, model="perceptron")
    assert first.startswith("A straight boundary separates y = yes from no")
    assert "higher x" in second
    assert "lower z" in second


@pytest.mark.parametrize("family", ["linear", "logistic", "poisson"])
def test_noise_seldom_yields_a_finding(family):
    rng, said = np.random.default_rng(0), []
    for _ in range(60):
        table = pd.DataFrame(rng.normal(size=(200, 8)), columns=[*"abcdefgh"]).assign(k=rng.choice([*"pqrstu"], 200))
        y = (
            rng.normal(size=200)
            if family == "linear"
            else rng.poisson(1, 200).clip(0, 1 if family == "logistic" else 9)
        )
        said.append(found("y ~ .", table.assign(y=y), model=family))
    assert sum(any(map(CLAIMS.match, each)) for each in said) <= 7
    assert sum("no better than one with no features" in each[-1] for each in said) >= 52


def test_a_table_that_is_cut_short_keeps_the_extremes_and_the_clearest():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(900, 30))).add_prefix("v").assign(g=rng.integers(10, 50, 900).astype(str))
    table["y"] = table.v29 + 4 * (table.g == "47") - 4 * (table.g == "41") + rng.normal(size=900)
    printed = str(sureline.fit("y ~ .", table).summary())
    assert [name for name in ("intercept", "v29", "g[47]", "g[41]") if f"\n{name} " not in printed] == []


def test_many_links_still_take_five_sentences(penguins):
    said = found("body_mass_g ~ .", penguins)
    assert len(said) == 5
    assert said[3].startswith("There are also clear links with")


def test_a_term_that_follows_from_others_is_given_no_size(made):
    said = found("y ~ x + twice + z", made.assign(y=made.x + made.z + made.e, twice=2 * made.x))
    assert "These data cannot tell a link with x from those of the other terms." in said


def test_an_equation_gives_its_shape_and_its_parameters(made):
    summary = sureline.fit("y = michaelis_menten(x)", made.assign(y=20 * made.x / (2 + made.x) + made.e)).summary()
    shape, parameters, _share = summary.to_dict()["findings"]
    assert "shows a rise" in shape
    assert_gives(parameters, *(term[key] for term in summary.to_dict()["terms"] for key in ("coef", "lower", "upper")))


def test_random_effects_have_their_share_or_their_spreads(made):
    made["y"] = made.x + np.sin(made.firm.str[1:].astype(int)) * (2 + made.x / 5) + made.e
    summary = sureline.fit("y ~ x + (1 | firm)", made).summary().to_dict()
    assert_gives(about(summary["findings"], "between levels of firm"), 100 * summary["icc"]["firm"])
    summary = sureline.fit("y ~ x * g + (x | firm)", made).summary().to_dict()
    assert_gives(about(summary["findings"], "standard deviation"), *(each["sd"] for each in summary["random"][:2]))


def test_a_wide_fit_with_a_given_penalty_claims_nothing():
    rng = np.random.default_rng(0)
    model = sureline.LinearRegression(alpha=1.0).fit(rng.normal(size=(40, 6000)), rng.normal(size=40))
    (said,) = model.summary().to_dict()["findings"]
    assert "only cross-validation or new rows" in said


def test_an_equation_of_many_groups_shows_its_ec50s():
    summary = sureline.fit("y = logistic4(dose, by=drug)", doses(11)).summary()
    shape, extremes, _fit = summary.to_dict()["findings"]
    assert shape.endswith("and 7 more).")
    assert re.fullmatch(r"Over the 11 groups, ec50 runs from ec50\[d0\] = 0.95 .* to ec50\[d10\] = 12.1 .*", extremes)
    assert len(re.findall(r"(?m)^ec50\[d\d+\]  ", str(summary))) == 11


def test_a_table_that_is_cut_short_says_so():
    x = np.random.default_rng(0).normal(size=600)
    text = str(sureline.fit("y ~ x", {"x": x, "y": np.arange(600) % 24}, model="ordinal").summary())
    assert "\n(3 more)\n" in text
