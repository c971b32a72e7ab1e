"""Notes on what a straight model misses."""

from sureline.doors import door, option
from sureline.language import _
from sureline.names import listed
from sureline.notes import Note
from sureline.notes.fit import evidence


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
