"""Notes on an equation: what its data leave open, and how well it follows them."""

from typing import Literal

from sureline.doors import option
from sureline.formatting import format_number
from sureline.language import N_, _, joined, ngettext, sentences
from sureline.names import listed
from sureline.notes import Departure, Note


class OpenEnds(Departure, frozen=True):
    names: tuple[str, ...]
    column: str | None = None
    needed: Literal["above", "below", "between", "flat"] | None = None
    low: float = 0.0
    high: float = 0.0

    def __str__(self) -> str:
        fact = _(
            "The data do not bound {names}: where an interval is open, the estimate is only one of many values that "
            "fit about as well.",
            names=listed(self.names),
        )
        advice = {
            "above": N_("Values of {column} above {low} would settle it."),
            "below": N_("Values of {column} below {high} would settle it."),
            "between": N_("Values of {column} between {low} and {high} would settle it."),
            "flat": N_("There is no clear response over these values of {column}."),
            None: N_("Widen the range of the data, or put a known number in the place of a parameter."),
        }[self.needed]
        return sentences(fact, advice(column=self.column, low=format_number(self.low), high=format_number(self.high)))


class MoreOpen(Note, frozen=True):
    column: str
    levels: tuple[str, ...]

    def __str__(self) -> str:
        return ngettext(
            "{count:,} more level of {column} has an open interval: {levels}.",
            "{count:,} more levels of {column} have open intervals: {levels}.",
            len(self.levels),
            **self.words,
        )


class AtBound(Departure, frozen=True):
    names: tuple[str, ...]
    sentence = N_(
        "The fit ends at a bound of {names}, and would go beyond it. A standard error or a p-value takes no account of "
        "the bound, but a profile interval does."
    )


class SecondMinimum(Departure, frozen=True):
    values: dict[str, float]
    n_more: int = 0  # groups

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"start": self.values}]

    def __str__(self) -> str:
        fact = _(
            "Other values fit about as well, and lie outside the intervals: {values}. To choose those, give them as "
            "{start}.",
            values=joined(f"{name} = {format_number(value)}" for name, value in self.values.items()),
            start=option("start"),
        )
        more = ngettext(
            "The same holds for {count:,} more group.", "The same holds for {count:,} more groups.", self.n_more
        )
        return sentences(fact, more if self.n_more else "")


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
