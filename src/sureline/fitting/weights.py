"""What the weights mean: counts, precisions, sampling weights, exposures or trials."""

import operator
import re
from functools import partial

import numpy as np

from sureline.arrays import Mask
from sureline.doors import asking, option
from sureline.errors import SurelineError
from sureline.families import Family
from sureline.formula.tree import Node, call
from sureline.language import _
from sureline.names import name_key
from sureline.spec import Spec, WeightKind
from sureline.table.batch import Batch
from sureline.table.sampling import thinned
from sureline.table.survey import Dataset

MOST_DIGITS = 7  # a share with more is as good as exact, also as a float32
# Not "n" or "count", which as often stand beside a group's mean; nor SAS's _FREQ_, which always does.
FREQUENCY = re.compile(r"(freq\.?|frequency|frequencies|fweight|度数|頻度)(\(.*\))?")


def weight_kind_of(
    data: Dataset, spec: Spec, family: Family, weights: Node | None, counted_before: bool = False
) -> WeightKind | None:
    """Refuses whole numbers that could mean several things, unless earlier rows' weights were `counted_before`."""
    if weights is None:
        if spec.weight_kind != "auto":
            raise SurelineError(
                _(
                    "{kind} says what weights mean, but there are none. Give {weights}.",
                    kind=option("weight_kind"),
                    weights=option("weights"),
                )
            )
        return None
    if family.kind.trials_role == "weight":
        return None
    if _weights_are_exposures(data, spec, family, weights):
        return "exposure"
    if spec.weight_kind != "auto":
        return spec.weight_kind
    if data.fractional_weights or _divides(weights):  # 1 / x^2 is no count, even where it happens to be whole
        return "precision" if family.is_quadratic else "sampling"
    if not counted_before and not _are_plainly_counts(data, spec, weights) and len(kinds := _kinds(spec, family)) > 1:
        question = _(
            "The weights {weights} are whole numbers, which can mean different things, and the standard errors depend "
            "on which. Choose one:",
            weights=repr(weights.name),
        )
        raise asking(question, "weight_kind", kinds)
    return "count"


def _divides(weights: Node) -> bool:
    """By a column. Half of a count may well be a count."""
    divisors = [each.args[1] for each in weights.walk() if each.op == "/"]
    divisors += [each.args[0] for each in weights.walk() if each.op == "^" and each.args[1].op == "neg"]
    return any(each.columns for each in divisors)


def _are_plainly_counts(data: Dataset, spec: Spec, weights: Node) -> bool:
    is_sample_weight = spec.weights is None and not data.table.origin.weights_option
    is_frequency = weights.op == "column" and FREQUENCY.fullmatch(name_key(weights.name))
    return bool(is_sample_weight or is_frequency or data.weight == data.n_rows)


def _kinds(spec: Spec, family: Family) -> dict[str, str]:
    """The readings that this fit could take, each with when it is right."""
    kinds: dict[str, str] = {
        "count": _("Each row stands for that many identical observations, as in a frequency table.")
    }
    if spec.learner == "perceptron":  # it has no standard errors, and every reading gives the same line
        return kinds
    if family.estimates_dispersion:
        kinds["precision"] = _("Each row is a mean of that many, or its variance falls as its weight grows.")
    if family.kind.is_count and not family.estimates_shape:
        kinds["exposure"] = _("The target is a rate, and the weight is the time or the number at risk.")
    if spec.errors in ("auto", "robust") and spec.inference != "profile":
        kinds["sampling"] = _("Each row represents that many of a population, as with survey or population weights.")
    return kinds


def weights_are_trials(data: Dataset, spec: Spec) -> bool:
    """Whether the target is a proportion that its weights turn into counts, to the rounding shown."""
    if data.sample.weight is None or data.fractional_weights or spec.weight_kind != "auto":
        return False
    if data.table.target.kind != "number" or set(data.classes.counts or [0.5]) <= {0, 1}:
        return False
    return _makes_counts(data, most=1)


def _weights_are_exposures(data: Dataset, spec: Spec, family: Family, weights: Node) -> bool:
    """Whether the target is a rate that its weights turn into counts. Only a Poisson model can take it so."""
    if spec.weight_kind != "exposure":
        if spec.weight_kind != "auto" or not family.kind.is_count or not data.table.rows.reduce(_has_fractions, max):
            return False
        # Any rounded number would pass beside large sampling weights, so fractional ones must give exact counts.
        if not (data.table.rows.reduce(_is_exact, min) if data.fractional_weights else _makes_counts(data, np.inf)):
            return False
    if family.estimates_shape:
        raise SurelineError(
            _(
                "{target} is a rate, with its exposure as the weight, but a negative binomial's spread depends on the "
                "count itself. Fit the counts, with {offset} in a formula and no weights, or use {model}.",
                target=repr(data.table.target.name),
                offset=call("offset", call("log", weights)).text(),
                model=option("model", "poisson"),
            )
        )
    return True


def rates_give_counts(data: Dataset) -> bool:
    """Whether rates times exposures are whole. They are not if, say, the exposures are in thousands."""
    return data.table.rows.reduce(_is_exact, min) or _makes_counts(data, np.inf)


def _has_fractions(batch: Batch) -> bool:
    target = np.asarray(batch.target)
    return bool((target != np.rint(target)).any())


def _is_exact(batch: Batch) -> bool:
    counts = np.asarray(batch.target, dtype=np.float64) * np.asarray(batch.weight)
    return bool((np.abs(counts - np.rint(counts)) <= np.minimum(1e-6 * counts, 0.01)).all())


def _makes_counts(data: Dataset, most: float) -> bool:
    """Whether each target, from 0 to `most`, is a whole number over its weight, to the rounding shown."""
    if not _roundings(thinned(data.sample, 500), most)[0].any():
        return False
    fits, shown = data.table.rows.reduce(partial(_roundings, most=most), operator.and_)
    return bool((fits & shown).any())


def _roundings(batch: Batch, most: float) -> Mask:
    """For each number of decimals, then of digits: whether the shares are k / n to that, and are rounded to that."""
    share, trials = np.asarray(batch.target, dtype=np.float64), np.asarray(batch.weight)
    found = np.zeros((2, 2 * MOST_DIGITS), dtype=bool)
    if ((share < 0) | (share > most)).any():
        return found
    error = np.abs(share - np.rint(share * trials) / trials)
    size = 10 ** np.ceil(np.log10(np.where(share > 0, share, 1)))
    for k, unit in enumerate(scale * 0.1**digits for scale in (1, size) for digits in range(1, MOST_DIGITS + 1)):
        is_rounded = (np.abs(share - np.rint(share / unit) * unit) <= 1e-7 * share).all()
        found[:, k] = (error <= 0.5000001 * unit + 1e-7 * share).all(), is_rounded or (k + 1) % MOST_DIGITS == 0
    return found
