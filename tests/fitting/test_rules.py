"""Every feature with every family, and with every other: each fits and has its effect, or is refused by name."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from samples import ROOT

import sureline
from sureline.fitting.rules import RULES
from sureline.spec import FIT_OPTIONS

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")

FAMILIES = {
    "linear": {"model": "linear"},
    "two": {},
    "three": {},
    "k": {"trials": "n"},
    "ordinal": {"model": "ordinal"},
    "poisson": {"model": "poisson"},
    "negbin": {"model": "negbin"},
    "gamma": {"model": "gamma"},
    "line": {"model": "perceptron"},
    "bent": {"model": "curve"},
}
# What each adds to a fit. Its refusal must name one of the keywords, or the part of the formula.
FEATURES = {
    "curve": {"terms": " + s(v)"},
    "absorbed": {"terms": " | firm"},
    "reference": {"reference": {"g": "b"}},
    "precisions": {"weights": "w", "weight_kind": "precision"},
    "sampling": {"weights": "w", "weight_kind": "sampling"},
    "ridge": {"alpha": 3.0},
    "tuned": {"alpha": "auto"},
    "lasso": {"alpha": 3.0, "l1_ratio": 1.0},
    "probit": {"link": "probit"},
    "firth": {"firth": True},
    "scaled": {"errors": "scaled"},
    "robust": {"errors": "robust"},
    "cluster": {"cluster": "site"},
    "wald": {"inference": "wald"},
    "profile": {"inference": "profile"},
    "centers": {"centers": 5},
    "width": {"width": 0.7},
    "straight": {"linear": "x"},
    "epochs": {"max_epochs": 1},
}


@cache
def table(n=240):
    rng = np.random.default_rng(0)
    x, v = rng.normal(size=(2, n))
    score = np.sin(2 * x) + np.sin(2 * v)
    ranks, two = np.digitize(score + rng.logistic(size=n), [-0.7, 0.7]), score + rng.logistic(size=n) > 0
    measured, mean = score + rng.normal(size=n), np.exp(1 + score / 3)
    features = {"x": x, "v": v, "g": rng.choice(list("abc"), n), "w": rng.uniform(0.5, 2, n), "n": 10}
    targets = {"linear": measured, "bent": measured, "two": two, "line": x > 0.1, "ordinal": ranks}
    targets |= {"three": np.array(list("pqr"))[ranks], "k": rng.binomial(10, 1 / (1 + np.exp(-score / 4)))}
    targets |= {"poisson": rng.poisson(mean), "negbin": rng.poisson(mean * rng.gamma(2, 0.5, n))}
    return pd.DataFrame(
        features | targets | {"gamma": rng.gamma(3, mean), "firm": np.arange(n) % 20, "site": np.arange(n) % 30}
    )


@cache
def outcome(family, *features):
    """The summary, or the refusal."""
    terms, keywords = "x + g", dict(FAMILIES[family])
    for name in features:
        keywords |= FEATURES[name]
        terms += keywords.pop("terms", "")
    try:
        return sureline.fit(f"{family} ~ {terms}", table(), **keywords).summary().to_dict()
    except sureline.SurelineError as error:
        return str(error)


def is_named(feature, message):
    return any((value.strip(" +") if name == "terms" else name) in message for name, value in FEATURES[feature].items())


def is_already_so(feature, summary):
    """Asking for what a fit does by default changes nothing. In least squares, t is both Wald's and the profile."""
    if errors := FEATURES[feature].get("errors"):
        return summary["errors"].replace("cluster", "robust") == errors
    if feature == "wald" and summary["method"] == "ridge":  # its bands are Wald's, though its terms have no intervals
        return True
    asked = FEATURES[feature].get("inference")
    return summary["inference"] in (asked, "t") if asked else feature == "tuned" and summary["method"] == "reml"


def check(family, feature, *others):
    found, without = outcome(family, *sorted([feature, *others], key=list(FEATURES).index)), outcome(family, *others)
    if isinstance(found, str):
        assert found == without or any(is_named(each, found) for each in (feature, *others)), found
    else:
        assert found != without or is_already_so(feature, found), f"{feature} is ignored beside {others}"


@pytest.mark.parametrize("family", FAMILIES)
def test_each_feature_changes_each_family_or_is_refused_by_name(family):
    assert isinstance(outcome(family), dict)
    for feature in FEATURES:
        check(family, feature)


@pytest.mark.parametrize("family", ["linear", "poisson"])
def test_neither_of_two_features_is_ignored(family):
    for one, other in combinations(FEATURES, 2):
        if not FEATURES[one].keys() & FEATURES[other].keys() - {"terms"}:
            check(family, one, other)
            check(family, other, one)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("bent ~ s(x) + v", {"model": "curve", "linear": "x"}, r"linear cannot go with s\(x\)"),
        ("linear ~ x | firm", {"reference": {"firm": 3}}, "firm cannot go with reference"),
        ("ordinal ~ x", {"order": [0, 1, 2], "model": "logistic"}, "order needs model='ordinal'"),
        ("poisson ~ x", {"trials": "n", "model": "poisson"}, r"offset\(log\(n\)\)"),
        ("poisson ~ x", {"model": "poisson", "link": "logit"}, "link cannot go with model='poisson'"),
        ("poisson ~ x", {"model": "poisson", "positive": 1}, "positive cannot go with model='poisson'"),
        ("gamma ~ x", {"model": "gamma", "weights": "w", "weight_kind": "exposure"}, "Use model='poisson'"),
        ("linear ~ x", {"l1_ratio": 1}, "Add alpha='auto'"),
        ("linear ~ x", {"model": "cubic"}, "'cubic'.* 'auto', 'linear'"),
    ],
)
def test_a_refusal_comes_before_any_reading(formula, options, message):
    with pytest.raises(sureline.SurelineError, match=message):
        sureline.fit(formula, "absent.csv", **options)


def test_a_refusal_spells_options_as_the_command_does(cli):
    refusal = cli("fit", "absent.csv", "-y", "y", "--cluster", "firm", "--errors", "model").error
    assert "--errors model cannot go with --cluster." in refusal


def shown(features):
    """A name with no spaces must be an option's, or the rule would never apply."""
    names = features.split(", ")
    assert all(" " in name or name.partition("=")[0] in {*FIT_OPTIONS, "model", "update", "s()"} for name in names)
    return ", ".join(name if " " in name else f"`{name}`" for name in names)


def manual_table():
    rows = ["| each of these | goes | why |", "| --- | --- | --- |"]
    for rule in RULES:
        others = f"{'only' if rule.needs else 'not'} with {shown(rule.others)}"
        rows.append(f"| {shown(rule.features)} | {others} | {rule.reason} |")
    return "\n".join(rows)


def test_the_manual_shows_the_table():
    manual = (ROOT / "docs/reference/models.md").read_text(encoding="utf-8")
    assert manual.endswith(f"\n\n{manual_table()}\n"), f"Put this table in docs/reference/models.md:\n{manual_table()}"
