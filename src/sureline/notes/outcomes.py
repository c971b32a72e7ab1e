"""Notes on whether a model suits its target: its family, its spread and its shape."""

from typing import Literal

from sureline.doors import door, option
from sureline.language import _
from sureline.names import listed
from sureline.notes import Departure, Note
from sureline.notes.fit import Remedy, evidence, remedy_sentence

Looks = Literal["counts", "proportions", "class codes"]


class Overdispersed(Departure, frozen=True):
    family: str
    dispersion: float
    has_fractions: bool = False

    def __str__(self) -> str:
        if self.has_fractions:
            return (
                "The target is not all whole numbers, so its variance need not equal its mean. The standard errors are "
                f"scaled to the spread in the data, to {self.dispersion**0.5:.3g} times the plain ones. For a rate, "
                "fit the counts, and write offset(log(exposure)) in a formula."
            )
        is_count = self.family == "poisson"
        other = f" {option('model', 'negbin')} models the extra spread instead." if is_count else ""
        return (
            f"The counts are overdispersed: they vary {self.dispersion:.3g} times as much as a "
            f"{'Poisson' if is_count else 'binomial'} model allows. So the standard errors are scaled, to "
            f"{self.dispersion**0.5:.3g} times the plain ones.{other}"
        )


class UnevenSpread(Overdispersed, frozen=True):
    """Overdispersion among counts of different sizes, which no one factor can allow for."""

    def __str__(self) -> str:
        if self.has_fractions:
            return _(
                "The target is not all whole numbers, so its variance need not equal its mean, and the standard errors "
                "are robust. For a rate, fit the counts, and write offset(log(exposure)) in a formula."
            )
        if self.family == "poisson":
            return _(
                "The counts are overdispersed: they vary {times:.3g} times as much as a Poisson model allows. They "
                "also differ in size, so the standard errors are robust. {option} models the extra spread instead.",
                times=self.dispersion,
                option=option("model", "negbin"),
            )
        return _(
            "The counts are overdispersed: they vary {times:.3g} times as much as a binomial model allows. Their "
            "numbers of trials also differ, so the standard errors are robust.",
            times=self.dispersion,
        )


class NoExtraSpread(Note, frozen=True):
    def __str__(self) -> str:
        return "The counts vary no more than a Poisson model allows, so theta is infinite and this is the Poisson fit."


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
            cells = (f"{level} has none of {_quoted(classes)}" for level, classes in self.lacking)
            fact = f"Some levels lack a class of {self.target} (quasi-complete separation): {listed(cells, 10)}"
        else:
            pairs = (f"{one!r} from {_quoted(others)}" for one, others in self.apart)
            fact = f"Classes of {self.target} are separated by {listed(self.terms, 20)}: {'; '.join(pairs)}"
        return f"{fact}. So no finite maximum-likelihood estimate exists. {remedy_sentence(self.remedy)}"


class OddsNotProportional(Note, frozen=True):
    term: str  # the worst
    p_value: float

    def __str__(self) -> str:
        return (
            f"The odds are not proportional ({evidence(self.p_value)}): the effect of {self.term} differs from one cut "
            f"to the next, and its coefficient is only an average. "
            f"{option('model', 'logistic')} gives each class its own."
        )


class WrongModel(Note, frozen=True):
    target: str
    looks_like: Looks
    symptom: Literal["impossible", "spread"]

    def __str__(self) -> str:
        symptom = {
            ("counts", "impossible"): "the line predicts negative ones",
            ("proportions", "impossible"): "the line predicts less than none or more than all",
            ("class codes", "impossible"): "the line predicts values beyond them",
        }.get((self.looks_like, self.symptom), "their spread changes with their mean")
        remedy = {
            "counts": f"{option('model', 'poisson')} or {option('model', 'negbin')}",
            "proportions": f"shares from 0 to 1 with their totals as {option('weights')}, "
            f"or the successes with their totals as {option('trials')}",
            "class codes": f"{option('model', 'ordinal')}, or {option('model', 'logistic')} if they have no order",
        }[self.looks_like]
        return f"{self.target} looks like {self.looks_like}, and {symptom}, so least squares may mislead. Try {remedy}."


def _quoted(labels: tuple[str, ...]) -> str:
    return listed(map(repr, labels), 5)


class LackOfFit(Note, frozen=True):
    family: str
    p_value: float
    curve: str | None = None  # the term to try, where the user wrote a formula

    def __str__(self) -> str:
        estimator = {"linear": "GaussianBasisRegression", "logistic": "GaussianBasisClassifier"}.get(self.family)
        curve = "s() in a formula" if estimator is None else estimator if door() == "python" else "--model curve"
        fault = (
            f"Lack of fit: the probabilities are badly calibrated as a plain sigmoid ({evidence(self.p_value)})."
            if self.family == "logistic"
            else f"Lack of fit: the residuals follow a bend that the model misses ({evidence(self.p_value)})."
        )
        return f"{fault} Try {f'a curve, with {self.curve}' if self.curve else curve}, or add another feature."


class ReplicatesMissed(Note, frozen=True):
    p_value: float

    def __str__(self) -> str:
        return _(
            "Lack of fit: replicates agree with each other better than with the model ({evidence}). It misses a bend "
            "or an interaction, or each set of replicates shares an error, and then their means should be fitted.",
            evidence=evidence(self.p_value),
        )


class MissedInteraction(Note, frozen=True):
    pairs: tuple[tuple[str, str], ...]
    p_value: float  # of the first
    formula: str

    def __str__(self) -> str:
        (first, second), *others = self.pairs
        also = f" The same goes for {listed(f'{a}:{b}' for a, b in others)}." if others else ""
        remedy = f"sureline.fit({self.formula!r}, data)" if door() == "python" else option("formula", self.formula)
        return (
            f"Lack of fit: the effect of {first} changes with {second}, which the model does not allow for "
            f"({evidence(self.p_value)}).{also} Try {remedy}."
        )
