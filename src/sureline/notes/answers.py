"""Notes on the answers that a fitted model gives."""

from typing import Literal

from sureline.doors import option
from sureline.language import N_, _, ngettext, sentences
from sureline.notes import Departure, Note

Untested = Literal[
    "not nested",
    "other weights",
    "same",
    "no errors",
    "other errors",
    "overdispersed",
    "not by terms",
    "curves",
    "too many",
    "other scale",
]
Mismatch = Literal[
    "target", "trials", "count", "count of gaps", "gaps", "target values", "weights", "values", "no record"
]


class NotAveraged(Note, frozen=True):
    count: int

    def __str__(self) -> str:
        return ngettext(
            "Left out for a gap, or a value that the model cannot take: {count:,} row.",
            "Left out for a gap, or a value that the model cannot take: {count:,} rows.",
            self.count,
        )


class NotEstimable(Departure, frozen=True):
    names: tuple[str, ...]
    sentence = N_(
        "There is no estimate for {names}. It needs a combination of levels that no fitted row had, a term that was "
        "dropped as redundant or that absorbed levels take in, or a slope that is infinite in some row."
    )


class FarSetting(Departure, frozen=True):
    column: str
    values: tuple[str, ...]
    low: str
    high: str
    sentence = N_("At {column} = {values} the answer is an extrapolation: the data have {low} to {high}.")


class Jump(Note, frozen=True):
    column: str
    comparison: str
    advice = ("by",)
    sentence = N_(
        "An effect per unit of {column} cannot show a jump at {comparison}. Compare a value on each side of it, with "
        "{option}."
    )


class OtherRows(Departure, frozen=True):
    condition: str
    advice = ("where",)
    sentence = N_(
        "The model was fitted to the rows with {condition}, but this answer is for all the rows given. For those "
        "alone, give that condition to {option}."
    )


class NotTheFittedRows(Departure, frozen=True):
    n_rows: int
    n_fitted: int
    sentence = N_(
        "These are {n_rows:,} rows, and the model was fitted to {n_fitted:,}. A standardised residual, a leverage and "
        "a Cook's distance hold only for a row that was fitted."
    )


class NoLeverages(Departure, frozen=True):
    sentence = N_(
        "There are no standardised residuals, leverages or Cook's distances. A lasso and an exact fit have none, and "
        "with robust or clustered errors they need all the rows that were fitted, and no others."
    )


class NoCrossing(Departure, frozen=True):
    value: str
    column: str
    within: str | None = None  # the range searched, where that was the data's alone

    def __str__(self) -> str:
        if self.within:
            return _("The model gives {value} at no value of {column} within the data, {within}.", **self.words)
        return _("The model gives {value} at no value of {column}.", value=self.value, column=self.column)


class SeveralCrossings(Note, frozen=True):
    value: str
    column: str
    count: int
    sentence = N_("The model gives {value} at {count} values of {column}, and cannot tell them apart.")


class FarCrossing(Departure, frozen=True):
    value: str
    column: str
    extent: str
    sentence = N_("The answer for {value} is an extrapolation: the data have {column} from {extent}.")


class OpenInterval(Note, frozen=True):
    value: str
    column: str
    sentence = N_("The interval for {value} is unbounded: the data rule out no {column} on its open side.")


class Unweighted(Departure, frozen=True):
    column: str
    sentence = N_("The fit was weighted by {column}, which these rows lack, so each of them counts once.")


class NoTest(Note, frozen=True):
    first: int
    second: int
    reason: Untested

    def __str__(self) -> str:
        why = {
            "not nested": _("Neither is a special case of the other."),
            "other weights": _("They weight the rows differently."),
            "same": _("They are the same model, though perhaps written differently."),
            "no errors": _("One has no standard errors, as it is penalised or fits exactly."),
            "other errors": _("Only the smaller has its robust or clustered errors; fit both alike."),
            "overdispersed": _(
                "To test for overdispersion, fit the Poisson model with {option}.", option=option("errors", "model")
            ),
            "not by terms": _(
                "These errors can test only whole terms that the smaller model leaves out. To test an absorbed "
                "column, fit it as a term, as in C(year)."
            ),
            "curves": _("They differ by a curve, so compare their AICs instead. Lower is better."),
            "too many": _("The errors cannot test the added terms, as these are too many or rest on one cluster."),
            "other scale": _("They take the target on different scales, which AIC can judge."),
        }[self.reason]
        return sentences(_("There is no test of model {first} against model {second}.", **self.words), why)


class OtherData(Departure, frozen=True):
    first: int
    second: int
    reason: Mismatch
    details: tuple[str, ...] = ()  # the column, or the two names or counts

    def __str__(self) -> str:
        a, b, *_rest = *self.details, "", ""
        counts = _("One was fitted to {first} rows, and the other to {second}.", first=a, second=b)
        remedy = _("Remove the rows that have a gap in any column of either, and fit both again.")
        why = {
            "target": _("One predicts {first}, and the other {second}.", first=a, second=b),
            "trials": _("They do not count the target out of the same trials. Fit both with the same."),
            "count": counts,
            "count of gaps": sentences(counts, remedy),
            "gaps": sentences(_("They left out different rows for gaps."), remedy),
            "target values": _("Their values of {column} differ, so they have other rows or other classes.", column=a),
            "weights": _("Their rows have different weights. Fit both with the same."),
            "values": _("Their values of {column} differ, so they have other rows.", column=a),
            "no record": _("One does not record which rows it was fitted to, as after an update. Fit it again."),
        }[self.reason]
        fact = _(
            "There is no test of model {first} against model {second}, and their AICs cannot be compared.", **self.words
        )
        return sentences(fact, why)


class UnlikeLikelihoods(Note, frozen=True):
    sentence = N_(
        "One model takes the target as counts or classes, and another as a measurement. Their likelihoods are in "
        "different units, so AIC and BIC cannot choose between them."
    )


class RestsOnOpenEnds(Departure, frozen=True):
    expression: str
    names: tuple[str, ...]
    sentence = N_("The data do not bound {names}, so the interval of {expression} is only a rough guide.")


class NoFiniteEffect(Departure, frozen=True):
    names: tuple[str, ...]
    sentence = N_(
        "There is no finite answer for {names}: in some rows the equation has no value, or is infinitely steep, as a "
        "Hill slope below 1 is at zero. Leave out those rows."
    )
