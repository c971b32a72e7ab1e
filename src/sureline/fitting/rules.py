"""What goes with what. A pair is here only if it is statistically wrong, has no meaning, or is not built.

A feature is named as Python spells it: `cluster` for an option that is given, and `errors='robust'` for one of its
values. `_features` adds those that a formula or the data brings. docs/reference/models.md shows this table.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families import MODELS, Family
from sureline.formula.grammar import parse_formula
from sureline.formula.tree import BARS, Bar, call, column
from sureline.language import _, sentences
from sureline.names import listed, name_key
from sureline.spec import Spec, WeightKind

UPDATE, NO_COVARIANCE = "update", "a very wide ridge"
REFIT = _("Fit all the rows together.")


@dataclass(frozen=True)
class Rule:
    """Each of `features` goes with none of `others` or, if it `needs` the other, only with that."""

    features: str  # this and the next are lists, with commas
    others: str
    reason: str
    remedy: str | Callable[[Spec], str] = ""
    needs: bool = False


def _models_but(*allowed: str) -> str:
    return ", ".join(f"model={name!r}" for name in MODELS if name not in allowed)


def _as_terms(spec: Spec) -> str:
    terms = " + ".join(call("C", column(name)).text() for name in parse_formula(spec.formula).args[1].args[1].columns)
    return _("Where each level has many rows, write + {terms} in place of the bar and what follows it.", terms=terms)


def _as_terms_or_random(spec: Spec) -> str:
    bars = " + ".join(str(Bar((), (name,))) for name in parse_formula(spec.formula).args[1].args[1].columns)
    if spec.family == "ordinal" or spec.order:
        return _as_terms(spec)
    return sentences(_as_terms(spec), _("Where each has few, write + {bars} for random effects.", bars=bars))


_EQUATION, _OWN_EQUATION = _("an equation"), _("Omit it, or write = in place of ~.")

RULES = [
    Rule("formula", "features", _("A formula names its own features.")),
    Rule("formula", "degree", _("A formula names its own powers."), _("Write poly(x, 3) in it.")),
    Rule("formula", "fit_intercept", _("A formula says whether it has an intercept."), _("Write 0 + x in it.")),
    # Targets.
    Rule("order", "model='ordinal'", _("It ranks the classes of an ordinal model."), needs=True),
    Rule(
        "trials",
        _models_but("logistic"),
        _("It makes a logistic model of k out of n."),
        lambda spec: _("For a rate of counts, write offset(log({trials})) in a formula.", trials=spec.trials),
    ),
    Rule(
        "link",
        _models_but("logistic", "ordinal") + ", model='perceptron'",
        _("Only two classes and k of n have a choice of links."),
    ),
    Rule(
        "link='probit', link='cloglog'",
        "unordered classes, model='ordinal'",
        _("Three or more classes have only the logit."),
    ),
    Rule(
        "positive",
        _models_but("logistic", "ordinal"),
        _("It picks a class, and that model has none."),
        lambda spec: _("Use {option}.", option=option("model", "logistic")),
    ),
    Rule(
        "weight_kind='exposure'",
        _models_but("poisson", "negbin"),
        _("An exposure is for a rate of events."),
        lambda spec: _("Use {option}.", option=option("model", "poisson")),
    ),
    # The perceptron.
    Rule("max_epochs, max_margin", "model='perceptron'", _("Only the perceptron has this setting."), needs=True),
    Rule(
        "model='perceptron'",
        "s(), absorbed levels, degree, fit_intercept, trials, alpha, l1_ratio, firth, errors, cluster, inference",
        _("The perceptron takes plain columns and an intercept, and has no likelihood or standard errors."),
        lambda spec: _("Use {option}.", option=option("model", "logistic")),
    ),
    # Curves.
    Rule("centers, width", "s()", _("It shapes the basis of a curve."), needs=True),
    Rule("linear", "model='curve'", _("Only that model bends every column unless it is told not to."), needs=True),
    Rule("linear", "s() of that column", _("A column is either straight or bent.")),
    Rule("degree", "model='curve'", _("A curve bends by itself, and needs no powers.")),
    Rule("l1_ratio", "s()", _("A curve's penalty is on its roughness."), _("Omit it, or use poly(x, 3).")),
    Rule("firth=True, inference", "s()", _("A curve's penalty gives its estimate and its band.")),
    # Equations.
    Rule("start, bounds", "an equation", _("Only an equation has parameters of its own naming."), _OWN_EQUATION, True),
    Rule(
        "an equation",
        f"{_models_but('linear')}, model='curve', model='perceptron', trials, positive, alpha, firth",
        _("An equation is fitted by least squares, with no penalty."),
    ),
    # Absorbed levels.
    Rule(
        "absorbed levels",
        _models_but("linear", "poisson"),
        _("With few rows to a level, the coefficients or the dispersion would be biased (incidental parameters)."),
        _as_terms_or_random,
    ),
    Rule("absorbed levels", "their reference", _("Absorbed levels are compared with no reference.")),
    Rule(
        "absorbed levels",
        "l1_ratio, a tuned ridge",
        _("Cross-validation and the lasso are not built for absorbed levels."),
        lambda spec: _("For a ridge, give only a number as {option}.", option=option("alpha")),
    ),
    Rule("absorbed levels", "firth=True, inference='profile'", _("That is not built for absorbed levels."), _as_terms),
    # Random effects.
    Rule(
        "random effects",
        "absorbed levels",
        _("That is not built."),
        _("Write the absorbed column as a term, as in C(year), or give it random effects too."),
    ),
    Rule(
        "random effects",
        "model='perceptron', model='ordinal', unordered classes, alpha, l1_ratio, centers, width, firth=True, "
        "inference='profile'",
        _("That is not built for random effects."),
    ),
    Rule(
        "random effects",
        "errors='robust', cluster, weight_kind='sampling'",
        _("Random effects are a model of how rows are related, and their errors come from that model."),
    ),
    Rule(UPDATE, "random effects", _("The variances of random effects need every row.")),
    # Penalties.
    Rule(
        "l1_ratio",
        "alpha",
        _("It divides a penalty between the ridge and the lasso."),
        lambda spec: _("Add {option}, or a number.", option=option("alpha", "auto")),
        needs=True,
    ),
    Rule("firth=True", "alpha", _("They are two penalties for the same job.")),
    Rule("firth=True", "model='linear', model='gamma'", _("That estimate is always finite, and has no Firth penalty.")),
    Rule("inference='profile'", "alpha", _("Penalised coefficients are biased, and have no intervals.")),
    Rule(
        f"l1_ratio, {NO_COVARIANCE}",
        "errors, inference, cluster with a fixed alpha",
        _("Such a fit has no standard errors."),
    ),
    # Uncertainty.
    Rule("errors='scaled', errors='robust'", "inference='profile'", _("Those errors distrust the likelihood.")),
    Rule("errors='model', errors='scaled', inference='profile'", "cluster", _("It takes the rows as independent.")),
    Rule(
        "errors='model', errors='scaled', inference='profile'",
        "weight_kind='sampling'",
        _("The weights are read as sampling weights, which need robust errors."),
        lambda spec: _("Omit it, or give {option} if each weight counts rows.", option=option("weight_kind", "count")),
    ),
    # Updates.
    Rule(UPDATE, "model='perceptron'", _("A perceptron's verdict needs every row.")),
    Rule(UPDATE, "an equation", _("An equation's parameters need every row.")),
    Rule(UPDATE, "s()", _("A curve's bases and smoothness were chosen on the earlier rows.")),
    Rule(UPDATE, "alpha='auto', l1_ratio", _("A tuned penalty or a lasso needs every row.")),
    Rule(UPDATE, "errors='robust', weight_kind='sampling', cluster", _("Robust errors need every row.")),
    Rule(UPDATE, "firth=True, inference='profile'", _("Firth's penalty and profile intervals need every row.")),
]
_BY_FEATURE = [(name, rule) for rule in RULES for name in rule.features.split(", ")]


# Models that other programs know by these names.
_ANOTHER_OPTION: dict[str, dict[str, object]] = {
    "gaussian": {"model": "linear"},
    "ols": {"model": "linear"},
    "logit": {"model": "logistic"},
    "binomial": {"model": "logistic"},
    "multinomial": {"model": "logistic"},
    "probit": {"model": "logistic", "link": "probit"},
    "cloglog": {"model": "logistic", "link": "cloglog"},
    "quasipoisson": {"model": "poisson", "errors": "scaled"},
    "ridge": {"alpha": "auto"},
    "lasso": {"alpha": "auto", "l1_ratio": 1},
}


def check_together(
    spec: Spec, family: Family | None = None, weights: WeightKind | None = None, also: Sequence[str] = ()
) -> None:
    """Refuse the first rule that is broken. Before the rows are read, the family and the weights are not known.

    `also` are the features that only the caller knows of: an update, or a ridge with no covariance.
    """
    if spec.family is not None and spec.family not in MODELS:
        if (instead := _ANOTHER_OPTION.get(spec.family.lower())) is not None:
            options = listed(option(keyword, value) for keyword, value in instead.items())
            raise SurelineError(
                _("In place of {model}, give {options}.", model=option("model", spec.family), options=options)
            )
        choices = ", ".join(map(repr, ["auto", *MODELS, "curve", "perceptron"]))
        raise SurelineError(
            _(
                "{model} is not supported. The models are {choices}.",
                model=option("model", spec.family),
                choices=choices,
            )
        )
    found = _features(spec, family, weights) | dict.fromkeys(also, option("alpha", spec.alpha))
    for name, rule in _BY_FEATURE:
        if name in found:
            other = next(filter(None, map(found.get, rule.others.split(", "))), None)
            if (other is None) == rule.needs:
                raise SurelineError(_refusal(rule, spec, found[name], other))


def _features(spec: Spec, family: Family | None, weights: WeightKind | None) -> dict[str, str]:
    """Those of this fit, each as the door in use spells it."""
    found = {}
    settled = [("model", family.model if family else spec.family), ("weight_kind", weights)]
    for name, value in [*(each for each in settled if each[1]), *spec.keywords.items()]:
        found[name] = option(name, value) if isinstance(value, bool) else option(name)
        if isinstance(value, str | bool):
            found[f"{name}={value!r}"] = option(name, value)
    if spec.cluster and spec.alpha != "auto":
        found["cluster with a fixed alpha"] = found["cluster"]
    if spec.formula is not None:
        right = parse_formula(spec.formula).args[1]
        if parse_formula(spec.formula).op == "=":
            found["an equation"] = _EQUATION
        for curve in (node for node in right.walk() if node.op == "s"):
            found["s()"] = curve.text()
            if _share_a_name([name for each in curve.args if each.op != "by" for name in each.columns], spec.linear):
                found["s() of that column"] = curve.text()
        for bar in (node for node in right.walk() if node.op in BARS):
            found["random effects"] = bar.text()
        if right.op == "|":
            found["absorbed levels"] = f"| {right.args[1].text()}"
            in_no_term = [name for name in right.args[1].columns if not _share_a_name([name], right.args[0].columns)]
            if _share_a_name(in_no_term, spec.reference):
                found["their reference"] = found["reference"]
    if spec.learner == "curve":
        found["s()"] = found["model='curve'"]
    if spec.alpha == "auto" and "s()" not in found:
        found["a tuned ridge"] = option("alpha", "auto")
    if family is not None and family.name == "multinomial":
        found["unordered classes"] = _("a target of three or more classes")
    return found


def _share_a_name(columns: Sequence[str], given: Iterable[str | int]) -> bool:
    return any(name_key(str(name)) in map(name_key, columns) for name in given)


def _refusal(rule: Rule, spec: Spec, one: str, other: str | None) -> str:
    if other is None:
        name, equals, value = rule.others.partition("=")
        of_formulas = {"s()": "s()", "an equation": _EQUATION}
        other = of_formulas.get(name) or option(name, value.strip("'") if equals else ...)
        fault, remedy = _("{one} needs {other}.", one=one, other=other), _("Omit it, or add {other}.", other=other)
    elif rule.features == UPDATE:
        fault, remedy = _("A model with {option} cannot be updated.", option=other), REFIT
    else:
        fault, remedy = _("{one} cannot go with {other}.", one=one, other=other), _("Omit one of them.")
    return sentences(fault, rule.reason, (rule.remedy(spec) if callable(rule.remedy) else rule.remedy) or remedy)
