"""Notes on the answers that a fitted model gives."""

from typing import Literal

from sureline.names import counted, listed
from sureline.notes import Departure, Note

Untested = Literal[
    "not nested", "other weights", "same", "no errors", "other errors", "not by terms", "curves", "too many"
]


class NotAveraged(Note, frozen=True):
    count: int

    def __str__(self) -> str:
        return f"Left out for a gap, or a value that the model cannot take: {counted(self.count, 'row')}."


class NotEstimable(Departure, frozen=True):
    names: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"There is no estimate for {listed(self.names)}. It needs a combination of levels that no fitted row had, "
            "a term that was dropped as redundant, or a slope that is infinite in some row."
        )


class NoCrossing(Departure, frozen=True):
    value: str
    column: str
    within: str | None = None  # the range searched, where that was the data's alone

    def __str__(self) -> str:
        where = f" within the data, {self.within}" if self.within else ""
        return f"The model gives {self.value} at no value of {self.column}{where}."


class SeveralCrossings(Note, frozen=True):
    value: str
    column: str
    count: int

    def __str__(self) -> str:
        return f"The model gives {self.value} at {self.count} values of {self.column}, and cannot tell them apart."


class FarCrossing(Departure, frozen=True):
    value: str
    column: str
    extent: str

    def __str__(self) -> str:
        return f"The answer for {self.value} is an extrapolation: the data have {self.column} from {self.extent}."


class OpenInterval(Note, frozen=True):
    value: str
    column: str

    def __str__(self) -> str:
        return f"The interval for {self.value} is unbounded: the data rule out no {self.column} on its open side."


class Unweighted(Departure, frozen=True):
    column: str

    def __str__(self) -> str:
        return f"The fit was weighted by {self.column}, which these rows lack, so each of them counts once."


class NoTest(Note, frozen=True):
    first: int
    second: int
    reason: Untested

    def __str__(self) -> str:
        why = {
            "not nested": "neither is a special case of the other",
            "other weights": "they weight the rows differently",
            "same": "they are the same model, though perhaps written differently",
            "no errors": "one has no standard errors, as it is penalised or fits exactly",
            "other errors": "only the smaller has its robust or clustered errors; fit both alike",
            "not by terms": "these errors can test only whole terms that the smaller model leaves out",
            "curves": "they differ by a curve, which AIC judges better",
            "too many": "the errors cannot test so many coefficients at once",
        }[self.reason]
        return f"There is no test of model {self.first} against model {self.second}: {why}."


class UnlikeLikelihoods(Note, frozen=True):
    def __str__(self) -> str:
        return (
            "One model takes the target as counts or classes, and another as a measurement. Their likelihoods are in "
            "different units, so AIC and BIC cannot choose between them."
        )
