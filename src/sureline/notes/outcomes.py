"""Notes on whether a model suits its target: its family, its spread and its shape."""

from typing import Literal

from sureline.doors import door, option
from sureline.formatting import format_number
from sureline.language import N_, _, sentences
from sureline.names import listed
from sureline.notes import Departure, Note, Routine, Sentence
from sureline.notes.fit import Remedy, remedy_sentence

Looks = Literal["counts", "proportions", "class codes"]
_FOR_A_RATE = N_("For a rate, fit the counts, and write offset(log(exposure)) in a formula.")


class Overdispersed(Departure, frozen=True):
    family: str
    dispersion: float
    has_fractions: bool = False
    advice = ("model", "negbin")

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return super().suggestions if self.family == "poisson" and not self.has_fractions else []

    def __str__(self) -> str:
        remedy = [N_("{option} models the extra spread instead.")] if self.suggestions else []
        return sentences(*(each(scale=self.dispersion**0.5, **self.words) for each in (*self.facts(), *remedy)))

    def facts(self) -> list[Sentence]:
        if not self.has_fractions:
            return [self.excess(), N_("So the standard errors are scaled, to {scale:.3g} times the plain ones.")]
        fact = N_(
            "The target is not all whole numbers, so its variance need not equal its mean. The standard errors are "
            "scaled to the spread in the data, to {scale:.3g} times the plain ones."
        )
        return [fact, _FOR_A_RATE]

    def excess(self) -> Sentence:
        if self.family == "poisson":
            return N_(
                "The counts are overdispersed: they vary {dispersion:.3g} times as much as a Poisson model allows."
            )
        return N_("The counts are overdispersed: they vary {dispersion:.3g} times as much as a binomial model allows.")


class OverdispersedWithinLevels(Overdispersed, frozen=True):
    """Beside random effects, whose own share of a standard error is not scaled."""

    def facts(self) -> list[Sentence]:
        of_counts = N_(
            "The counts are overdispersed: within the levels they vary {dispersion:.3g} times as much as the model "
            "allows. So the standard errors are scaled, to at most {scale:.3g} times the plain ones."
        )
        of_fractions = N_(
            "The target is not all whole numbers, so the standard errors are scaled to the spread in the data, and "
            "the random effects depend on its unit. For a rate, fit the counts, and write offset(log(exposure))."
        )
        return [of_fractions if self.has_fractions else of_counts]


class UnevenSpread(Overdispersed, frozen=True):
    """Overdispersion among counts of different sizes, which no one factor can allow for."""

    def facts(self) -> list[Sentence]:
        if self.has_fractions:
            fact = N_(
                "The target is not all whole numbers, so its variance need not equal its mean, and the standard errors "
                "are robust."
            )
            return [fact, _FOR_A_RATE]
        of_counts = N_(
            "The intervals allow for that, with robust standard errors, since some counts are much larger than others."
        )
        of_trials = N_(
            "The intervals allow for that, with robust standard errors, since the numbers of trials differ widely."
        )
        return [self.excess(), of_counts if self.family == "poisson" else of_trials]


class RatesNotPoisson(Departure, frozen=True):
    """Rates may be per thousand, or their exposures in thousands, so the dispersion itself tells nothing."""

    sentence = N_(
        "The rates times their exposures do not vary as Poisson counts do: they are overdispersed, or in another unit. "
        "So the standard errors come from the spread in the data."
    )


class NoExtraSpread(Routine, frozen=True):
    sentence = N_(
        "The counts vary no more than a Poisson model allows, so theta is infinite and this is the Poisson fit."
    )


class ClassesApart(Note, frozen=True):
    """Separation among three or more classes."""

    target: str
    remedy: Remedy
    terms: tuple[str, ...] = ()
    apart: tuple[tuple[str, tuple[str, ...]], ...] = ()  # classes, each with those that the terms part it from
    lacking: tuple[tuple[str, tuple[str, ...]], ...] = ()  # levels, each with the classes that it has no row of

    @property
    def warns(self) -> bool:
        return self.remedy != "firth as asked"

    def __str__(self) -> str:
        if self.lacking:
            cells = (
                _("{level} has none of {classes}", level=level, classes=_quoted(classes))
                for level, classes in self.lacking
            )
            fact = _(
                "Some levels lack a class of {target} (quasi-complete separation): {cells}.",
                target=self.target,
                cells=listed(cells, 10),
            )
        else:
            pairs = (_("{one!r} from {others}", one=one, others=_quoted(others)) for one, others in self.apart)
            fact = _(
                "Classes of {target} are separated by {terms}: {pairs}.",
                target=self.target,
                terms=listed(self.terms, 20),
                pairs="; ".join(pairs),
            )
        return sentences(fact, _("So no finite maximum-likelihood estimate exists."), remedy_sentence(self.remedy))


class OddsNotProportional(Note, frozen=True):
    term: str  # the worst
    p_value: float
    advice = ("model", "logistic")
    sentence = N_(
        "The odds are not proportional ({p_value}): the effect of {term} differs from one cut to the next, and its "
        "coefficient is only an average. {option} gives each class its own."
    )

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"model": "logistic", "order": ()}]


class WrongModel(Note, frozen=True):
    target: str
    looks_like: Looks
    symptom: Literal["impossible", "spread"]

    @property
    def suggestions(self) -> list[dict[str, object]]:
        models = {"counts": ("poisson", "negbin"), "class codes": ("ordinal", "logistic")}
        return [{"model": model} for model in models.get(self.looks_like, ())]

    def __str__(self) -> str:
        facts = {
            ("counts", "impossible"): N_(
                "{target} looks like counts, and the line predicts negative ones, so least squares may mislead."
            ),
            ("proportions", "impossible"): N_(
                "{target} looks like proportions, and the line predicts less than none or more than all, so least "
                "squares may mislead."
            ),
            ("class codes", "impossible"): N_(
                "{target} looks like class codes, and the line predicts values beyond them, so least squares may "
                "mislead."
            ),
            ("counts", "spread"): N_(
                "{target} looks like counts, and their spread changes with their mean, so least squares may mislead."
            ),
        }
        otherwise = N_("The spread of {target} changes with its mean, so least squares may mislead.")
        fact = facts.get((self.looks_like, self.symptom), otherwise)(**self.words)
        remedy = {
            "counts": _(
                "Try {poisson} or {negbin}.", poisson=option("model", "poisson"), negbin=option("model", "negbin")
            ),
            "proportions": _(
                "Try shares from 0 to 1 with their totals as {weights}, or the successes with their totals as "
                "{trials}.",
                weights=option("weights"),
                trials=option("trials"),
            ),
            "class codes": _(
                "Try {ordinal}, or {logistic} if they have no order.",
                ordinal=option("model", "ordinal"),
                logistic=option("model", "logistic"),
            ),
        }[self.looks_like]
        return sentences(fact, remedy)


def _quoted(labels: tuple[str, ...]) -> str:
    return listed(map(repr, labels), 5)


class LackOfFit(Note, frozen=True):
    family: str
    p_value: float
    curve: str | None = None  # the term to try, where the user wrote a formula

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"curve": self.curve}] if self.curve not in (None, "s()") else []

    @property
    def without_formula(self) -> str:
        if self.family == "logistic":
            return _(
                "Lack of fit: the probabilities are badly calibrated as a plain sigmoid ({p_value}).", **self.words
            )
        return _("Lack of fit: the residuals follow a bend that the model misses ({p_value}).", **self.words)

    def __str__(self) -> str:
        estimator = {"linear": "GaussianBasisRegression", "logistic": "GaussianBasisClassifier"}.get(self.family)
        if self.curve:
            remedy = _("Try a curve, with {term}, or add another feature.", term=self.curve)
        elif estimator is None:
            remedy = _("Try s() in a formula, or add another feature.")
        else:
            remedy = _(
                "Try {model}, or add another feature.",
                model=estimator if door() == "python" else option("model", "curve"),
            )
        return sentences(self.without_formula, remedy)


class ReplicatesMissed(Note, frozen=True):
    p_value: float
    sentence = N_(
        "Lack of fit: replicates agree with each other better than with the model ({p_value}). It misses a bend or an "
        "interaction, or each set of replicates shares an error, and then their means should be fitted."
    )


class MissedInteraction(Note, frozen=True):
    pairs: tuple[tuple[str, str], ...]
    p_value: float  # of the first
    formula: str

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"formula": self.formula}]

    @property
    def without_formula(self) -> str:
        (first, second), *others = self.pairs
        also = _("The same goes for {pairs}.", pairs=listed(f"{a}:{b}" for a, b in others)) if others else ""
        fault = _(
            "Lack of fit: the effect of {first} changes with {second}, which the model does not allow for ({p_value}).",
            first=first,
            second=second,
            **self.words,
        )
        return sentences(fault, also)

    def __str__(self) -> str:
        remedy = f"sureline.fit({self.formula!r}, data)" if door() == "python" else option("formula", self.formula)
        return sentences(self.without_formula, _("Try {remedy}.", remedy=remedy))


class PureError(Note, frozen=True):
    statistic: float
    df: int
    pure_df: int
    p_value: float
    is_missed: bool

    @property
    def is_routine(self) -> bool:
        return not self.is_missed

    def __str__(self) -> str:
        test = _(
            "Test for lack of fit, against the scatter of replicates: F = {ratio} on {df:,} and {pure_df:,} degrees of "
            "freedom ({p_value}).",
            ratio=format_number(self.statistic, 3),
            **self.words,
        )
        advice = _(
            "The equation misses their means. Try another, or fit the means if each set of replicates shares an error."
        )
        return sentences(test, advice if self.is_missed else "")


class LooksLikeShape(Note, frozen=True):
    shape: str
    equation: str
    sentence = N_("The rows follow the shape {shape}. Try the equation {equation}.")

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"formula": self.equation}]

    @property
    def without_formula(self) -> str:
        return _("The rows follow a named shape more closely than this model.")
