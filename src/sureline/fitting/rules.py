"""What goes with what. A pair is here only if it is statistically wrong, has no meaning, or is not built.

A feature is named as Python spells it: `cluster` for an option that is given, `errors='robust'` for one of its values,
and the capitals below for what a formula or the data brings. docs/python.md shows this table, and a test compares them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families import MODELS, Family
from sureline.fitting.resolve import parsed
from sureline.formula.tree import call, column
from sureline.language import _, sentences
from sureline.names import name_key
from sureline.spec import Spec, WeightKind

CURVE, ABSORBED, UPDATE = "s()", "| levels", "update"
CLASSES, NO_COVARIANCE = "3 or more unordered classes", "a ridge too wide for bands"
OWN_REFERENCE, FIXED_CLUSTER = "a reference for that column", "cluster with a fixed alpha"
PERCEPTRON, FIRTH, PROFILE = "model='perceptron'", "firth=True", "inference='profile'"
MODEL_ERRORS, SAMPLING = ("errors='model'", "errors='scaled'"), "weight_kind='sampling'"

REFIT = _("Fit all the rows together.")


@dataclass(frozen=True)
class Rule:
    feature: str
    others: tuple[str, ...]  # it goes with none of these or, if it `needs` them, only with one
    reason: str
    remedy: str | Callable[[Spec], str] = ""
    needs: bool = False


def _models_but(*allowed: str) -> tuple[str, ...]:
    return tuple(f"model={name!r}" for name in MODELS if name not in allowed)


def _as_terms(spec: Spec) -> str:
    terms = " + ".join(call("C", column(name)).text() for name in parsed(spec.formula).args[1].args[1].columns)
    return _("Where each level has many rows, write + {terms} in place of the bar and what follows it.", terms=terms)


def _use_model(name: str) -> Callable[[Spec], str]:
    return lambda spec: _("Omit it, or use {option}.", option=option("model", name))


RULES = [
    Rule("formula", ("features",), _("A formula names its own features.")),
    Rule("formula", ("degree",), _("A formula names its own powers."), _("Write poly(x, 3) in it.")),
    Rule("formula", ("fit_intercept",), _("A formula says whether it has an intercept."), _("Write 0 + x in it.")),
    Rule("order", ("model='ordinal'",), _("It ranks the classes of an ordinal model."), needs=True),
    Rule(
        "trials",
        _models_but("logistic"),
        _("It makes a logistic model of k out of n."),
        lambda spec: _("For a rate of counts, write offset(log({trials})) in a formula.", trials=spec.trials),
    ),
    Rule(
        "link",
        (*_models_but("logistic"), PERCEPTRON, CLASSES),
        _("Only a probability of one of two results has a choice of links."),
        lambda spec: _("Omit it, or fit one class against the rest with {option}.", option=option("positive")),
    ),
    # The perceptron.
    *(
        Rule(name, (PERCEPTRON,), _("Only the perceptron has this setting."), needs=True)
        for name in ("max_epochs", "max_margin")
    ),
    Rule(
        PERCEPTRON,
        (
            CURVE,
            ABSORBED,
            "degree",
            "fit_intercept",
            "trials",
            "alpha",
            "l1_ratio",
            "firth",
            "errors",
            "cluster",
            "inference",
        ),
        _("The perceptron takes plain columns and an intercept, and has no likelihood or standard errors."),
        lambda spec: _("Use {option}.", option=option("model", "logistic")),
    ),
    # Curves.
    *(Rule(name, (CURVE,), _("It shapes the basis of a curve."), needs=True) for name in ("centers", "width")),
    Rule("linear", ("model='curve'",), _("Only that model bends every column unless it is told not to."), needs=True),
    Rule("degree", ("model='curve'",), _("A curve bends by itself, and needs no powers.")),
    Rule("l1_ratio", (CURVE,), _("A curve's penalty is on its roughness."), _("Omit it, or use poly(x, 3).")),
    Rule(CURVE, (FIRTH, PROFILE), _("A curve's penalty gives its estimate and its band.")),
    Rule(
        CURVE,
        (CLASSES,),
        _("Curves for 3 classes or more are not built."),
        lambda spec: _("Fit one class against the rest with {option}, or use poly(x, 3).", option=option("positive")),
    ),
    # Absorbed levels.
    Rule(
        ABSORBED,
        _models_but("linear", "poisson"),
        _(
            "With few rows to a level, the other coefficients or the dispersion would be biased (the "
            "incidental parameter problem). Only least squares and Poisson models escape that."
        ),
        _as_terms,
    ),
    Rule(ABSORBED, (OWN_REFERENCE,), _("Absorbed levels are compared with no reference.")),
    Rule(ABSORBED, (CURVE, "alpha"), _("A curve or a penalty beside absorbed levels is not built."), _as_terms),
    Rule(ABSORBED, (FIRTH, PROFILE), _("Firth's penalty and profiles are not built for absorbed levels."), _as_terms),
    # Penalties.
    Rule(
        "l1_ratio",
        ("alpha",),
        _("It divides a penalty between the ridge and the lasso."),
        lambda spec: _("Add {option}, or a number.", option=option("alpha", "auto")),
        needs=True,
    ),
    Rule(FIRTH, ("alpha",), _("They are two penalties for the same job.")),
    Rule(FIRTH, ("model='linear'", "model='gamma'"), _("That estimate is always finite, and has no Firth penalty.")),
    Rule(PROFILE, ("alpha",), _("Penalised coefficients are biased, and have no intervals.")),
    Rule("l1_ratio", ("errors", "inference"), _("A lasso or elastic net has no standard errors.")),
    Rule(NO_COVARIANCE, ("errors", "inference"), _("A ridge fit of so many terms has no standard errors.")),
    Rule(
        FIXED_CLUSTER,
        ("l1_ratio", NO_COVARIANCE),
        _("Such a fit has no standard errors, so clusters serve only to choose the folds that tune its penalty."),
    ),
    # Uncertainty.
    Rule(
        PROFILE,
        ("errors='scaled'", "errors='robust'"),
        _("A profile rests on the likelihood, which those errors distrust."),
    ),
    Rule("cluster", (*MODEL_ERRORS, PROFILE), _("Clusters take rows as related, and the other as independent.")),
    Rule(
        SAMPLING,
        (*MODEL_ERRORS, PROFILE),
        _("The weights are read as sampling weights, which need robust errors."),
        lambda spec: _(
            "Omit the other, or give {option} if each weight counts rows.", option=option("weight_kind", "count")
        ),
    ),
    # Updates.
    Rule(UPDATE, (PERCEPTRON,), _("A perceptron's verdict needs every row."), REFIT),
    Rule(UPDATE, (CURVE,), _("A curve's bases and smoothness were chosen on the earlier rows."), REFIT),
    Rule(UPDATE, ("alpha='auto'", "l1_ratio"), _("A tuned penalty or a lasso needs every row."), REFIT),
    Rule(UPDATE, ("errors='robust'", SAMPLING, "cluster"), _("Robust errors need every row's new residual."), REFIT),
    Rule(UPDATE, (FIRTH, PROFILE), _("Firth's penalty and profile intervals need every row."), REFIT),
]


def check_together(
    spec: Spec, family: Family | None = None, weights: WeightKind | None = None, also: Sequence[str] = ()
) -> None:
    """Refuse the first rule that is broken. Before the rows are read, the family and the weights are not known.

    `also` are the features that only the caller knows of: an update, or a ridge with no covariance.
    """
    if spec.family is not None and spec.family not in MODELS:
        choices = ", ".join(map(repr, ["auto", *MODELS, "curve", "perceptron"]))
        fault = _("{option} is {value}.", option=option("model"), value=repr(spec.family))
        raise SurelineError(sentences(fault, _("It must be one of {choices}.", choices=choices)))
    found = _features(spec, family, weights) | dict.fromkeys(also, option("alpha", spec.alpha))
    for rule in RULES:
        if rule.feature in found and any(name in found for name in rule.others) != rule.needs:
            raise SurelineError(_refusal(rule, spec, found))


def _features(spec: Spec, family: Family | None, weights: WeightKind | None) -> dict[str, str]:
    """Those of this fit, each as the door in use spells it."""
    found = {}
    settled = [("model", family.model if family else spec.family), ("weight_kind", weights)]
    for name, value in [*(each for each in settled if each[1]), *spec.keywords.items()]:
        found[name] = option(name, value) if isinstance(value, bool) else option(name)
        if isinstance(value, str | bool):
            found[f"{name}={value!r}"] = option(name, value)
    if spec.cluster and spec.alpha != "auto":
        found[FIXED_CLUSTER] = found["cluster"]
    if spec.formula is not None:
        right = parsed(spec.formula).args[1]
        if curve := next((node for node in right.walk() if node.op == "s"), None):
            found[CURVE] = curve.text()
        if right.op == "|":
            found[ABSORBED] = f"| {right.args[1].text()}"
            if set(map(name_key, right.args[1].columns)) & set(map(name_key, spec.reference)):
                found[OWN_REFERENCE] = found["reference"]
    if spec.learner == "curve":
        found[CURVE] = found["model='curve'"]
    if family is not None and family.name == "multinomial":
        found[CLASSES] = _("a target of three or more classes")
    return found


def _refusal(rule: Rule, spec: Spec, found: dict[str, str]) -> str:
    one = found[rule.feature]
    if rule.needs:
        name, equals, value = rule.others[0].partition("=")
        wanted = name if name == CURVE else option(name, value.strip("'") if equals else ...)
        fault, remedy = _("{one} needs {other}.", one=one, other=wanted), _("Omit it, or add what it needs.")
    else:
        other = next(found[name] for name in rule.others if name in found)
        fault, remedy = _("{one} cannot go with {other}.", one=one, other=other), _("Omit one of them.")
        if rule.feature == UPDATE:
            fault = _("A model with {option} cannot be updated.", option=other)
    return sentences(fault, rule.reason, (rule.remedy(spec) if callable(rule.remedy) else rule.remedy) or remedy)
