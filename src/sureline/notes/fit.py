"""Notes on a fit: its terms and levels, whether its estimate exists, its updates, penalties and curves."""

from typing import Literal

from sureline.doors import option
from sureline.formatting import format_number
from sureline.language import N_, _, joined, ngettext, sentences
from sureline.names import in_formula, listed
from sureline.notes import Departure, Note, Routine

Remedy = Literal["firth", "weak firth", "firth as asked", "ridge", "none"]  # for an estimate that is not finite


def remedy_sentence(remedy: Remedy) -> str:
    return {
        "weak firth": _(
            "The estimate shown has Firth's penalty, weakened so that it adds at most one event, or 1%, to the "
            "predicted total."
        ),
        "ridge": _("A light penalty on all terms keeps the curve finite."),
        "none": _("Omit {firth} for Firth's penalised estimate, which is finite.", firth=option("firth", False)),
    }.get(remedy, _("Firth's penalised estimate is shown instead."))


class Redundant(Departure, frozen=True):
    terms: tuple[tuple[str, tuple[str, ...]], ...]  # each with those that it follows from
    # For each, the slots and coefficients of a sum that is zero in every row, its own slot first.
    null_vectors: tuple[tuple[tuple[int, ...], tuple[float, ...]], ...] = ()

    def __str__(self) -> str:
        reasons = (
            _("{term} (follows from {others})", term=name, others=listed(others, 5))
            if others
            else _("{term} (constant)", term=name)
            for name, others in self.terms
        )
        return _(
            "Dropped as redundant, since the other terms already hold all that they tell: {terms}.",
            terms=listed(reasons, 10),
        )


class EmptyCells(Departure, frozen=True):
    cells: tuple[str, ...]

    def __str__(self) -> str:
        return _("No row has {cells}, so nothing is estimated or predicted there.", cells=listed(self.cells, 10))


class Collinear(Note, frozen=True):
    terms: tuple[str, ...]
    inflation: float
    can_penalise: bool = True

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"alpha": "auto"}] if self.can_penalise else []

    def __str__(self) -> str:
        fact = _(
            "Strong collinearity: {terms} can nearly be worked out from the other terms (variance inflation up to "
            "{inflation:.3g}). That leaves the separate coefficients poorly determined. Drop a column only if it "
            "measures the same thing as another, as the rest then take on its effect.",
            **self.words,
        )
        penalty = _("For steadier predictions, give {alpha}.", alpha=option("alpha", "auto"))
        return sentences(fact, penalty if self.can_penalise else "")


class NoResidualDf(Note, frozen=True):
    weight: float | None = None  # the total, if it is less than the number of rows

    def __str__(self) -> str:
        if self.weight is None:
            return _("There are no more rows than terms, so there are no standard errors. Add rows.")
        return _(
            "Weights count rows, and these add up to {total:g}. There are no more rows than terms, so there are no "
            "standard errors. If the weights are not counts, give another {kind}.",
            total=self.weight,
            kind=option("weight_kind"),
        )


class FewRowsPerTerm(Note, frozen=True):
    n_terms: int
    n_rows: int
    advice = ("alpha", "auto")
    sentence = N_(
        "With {n_terms:,} terms for {n_rows:,} rows, the fit follows the noise, and will predict new rows much worse "
        "than these. To predict, give {option}."
    )


class SmallStrata(Note, frozen=True):
    """The incidental parameter problem (Neyman and Scott 1948)."""

    column: str
    n_levels: int
    size: float  # observations to a level, on average
    is_firth: bool

    @property
    def warns(self) -> bool:
        return not self.is_firth

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [] if self.is_firth else [{"firth": True}]

    def __str__(self) -> str:
        fact = _(
            "{column} has {n_levels:,} levels, with {size:.2g} observations each on average. So many small strata "
            "bias the other coefficients of a logistic model away from zero, to double for matched pairs. Conditional "
            "logistic regression avoids that, but is not supported.",
            **self.words,
        )
        random = _(
            "If the levels are subjects, and were not matched by the outcome, write (1 | {column}) in place of that "
            "term.",
            column=in_formula(self.column),
        )
        if self.is_firth:
            return sentences(fact, _("Firth's estimate, shown here, removes most of the bias."), random)
        return sentences(fact, _("Give {firth} to remove most of the bias.", firth=option("firth", True)), random)


class ExactFit(Note, frozen=True):
    sentence = N_("The fit is exact to rounding, so its standard errors and p-values mean nothing.")


class Shrunk(Routine, frozen=True):
    sentence = N_(
        "A ridge penalty biases the coefficients towards zero, so they have no standard errors or p-values. Intervals "
        "for predictions treat the penalty as a prior."
    )


class Separated(Note, frozen=True):
    kind: Literal["complete", "quasi", "levels"]  # the last is quasi-complete, by pure levels alone
    terms: tuple[str, ...]
    classes: bool  # if not, the rows that escape have no events
    remedy: Remedy

    @property
    def warns(self) -> bool:
        return self.remedy != "firth as asked"

    def __str__(self) -> str:
        if not self.classes and self.kind == "levels":
            fact = N_("All the rows with {terms} have no events, so no finite maximum-likelihood estimate exists.")
        elif not self.classes:
            fact = N_(
                "Some rows with no events are set apart by {terms}, so no finite maximum-likelihood estimate exists."
            )
        elif self.kind == "complete":
            fact = N_(
                "The classes are completely separated by {terms}, so no finite maximum-likelihood estimate exists."
            )
        elif self.kind == "quasi":
            fact = N_(
                "The classes are quasi-completely separated by {terms}, so no finite maximum-likelihood estimate "
                "exists."
            )
        else:
            fact = N_(
                "All the rows with {terms} have the same outcome (quasi-complete separation), so no finite "
                "maximum-likelihood estimate exists."
            )
        return sentences(fact(terms=listed(self.terms, 20)), remedy_sentence(self.remedy))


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


class UnboundedBoundary(Note, frozen=True):
    column: str
    sentence = N_(
        "The 95% interval of a boundary is unbounded: the data cannot rule out that {column} makes no difference "
        "there, so the boundary could lie anywhere on the open side."
    )


class AllStraight(Routine, frozen=True):
    sentence = N_("Every feature stays straight: there are too few rows or distinct values for a curve.")


class MarginLost(Departure, frozen=True):
    sentence = N_("The widest margin was lost in rounding, so this is another line without errors.")


class NotSeparable(Routine, frozen=True):
    n_witnesses: int
    sentence = N_(
        "No line separates the classes: none can get even these {n_witnesses:,} rows right. For classes that overlap, "
        "logistic regression gives each row a probability instead."
    )


class NoEvents(Note, frozen=True):
    column: str
    n_levels: int
    n_rows: int

    def __str__(self) -> str:
        return sentences(
            ngettext(
                "Every count is zero in {count:,} level of {column}, which is predicted to be zero.",
                "Every count is zero in {count:,} levels of {column}, which are predicted to be zero.",
                self.n_levels,
                column=self.column,
            ),
            ngettext(
                "Their {count:,} row can tell nothing of the terms, and is not counted.",
                "Their {count:,} rows can tell nothing of the terms, and are not counted.",
                self.n_rows,
            ),
        )


class ZerosBetweenSets(Note, frozen=True):
    columns: tuple[str, ...]
    n_rows: int

    def __str__(self) -> str:
        return ngettext(
            "{count:,} row has a count of zero that the levels of {columns} fit exactly, whatever the terms are. It "
            "can tell nothing of the terms, and is neither counted nor predicted.",
            "{count:,} rows have counts of zero that the levels of {columns} fit exactly, whatever the terms are. They "
            "can tell nothing of the terms, and are neither counted nor predicted.",
            self.n_rows,
            columns=listed(self.columns),
        )


class Disconnected(Note, frozen=True):
    columns: tuple[str, ...]
    n_redundant: int

    def __str__(self) -> str:
        return ngettext(
            "The levels of {columns} are nested, or fall into sets that share no rows, so {count:,} more of them is "
            "redundant. The degrees of freedom allow for that. Levels can be compared only within a set.",
            "The levels of {columns} are nested, or fall into sets that share no rows, so {count:,} more of them are "
            "redundant. The degrees of freedom allow for that. Levels can be compared only within a set.",
            self.n_redundant,
            columns=listed(self.columns),
        )


class Singletons(Routine, frozen=True):
    column: str
    n_levels: int

    def __str__(self) -> str:
        return ngettext(
            "{column} has {count:,} level of a single row. Such a row is fitted exactly by its own level, so it tells "
            "nothing of the terms, and does not count towards the clusters.",
            "{column} has {count:,} levels of a single row. Such a row is fitted exactly by its own level, so it "
            "tells nothing of the terms, and does not count towards the clusters.",
            self.n_levels,
            column=self.column,
        )


class Updated(Note, frozen=True):
    n_rows: int
    exact: bool

    def __str__(self) -> str:
        fact = ngettext(
            "The model was updated, last with {count:,} row.",
            "The model was updated, last with {count:,} rows.",
            self.n_rows,
        )
        if self.exact:
            return sentences(fact, _("It equals the fit of all the rows at once."))
        return sentences(
            fact,
            _(
                "The update is approximate, since only a summary of the earlier rows is kept: expect each coefficient "
                "within a tenth of a standard error of the fit of all the rows at once."
            ),
        )


class StillWide(Departure, frozen=True):
    n_terms: int
    n_rows: int
    sentence = N_(
        "There are still more terms ({n_terms:,}) than rows ({n_rows:,}), so a ridge penalty stands in, which only a "
        "fit of all the rows at once could tune. With enough rows, an update is exact least squares."
    )


class MoreTermsThanRows(Departure, frozen=True):
    n_terms: int
    n_rows: int

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"alpha": "auto", "l1_ratio": 1}]

    def __str__(self) -> str:
        return _(
            "There are more terms ({n_terms:,}) than different rows ({n_rows:,}), so the rows alone cannot settle the "
            "coefficients. A ridge penalty tuned by cross-validation is used instead. To pick out a few terms, give "
            "{alpha} and {ratio}.",
            alpha=option("alpha", "auto"),
            ratio=option("l1_ratio", 1),
            **self.words,
        )


class Penalised(Routine, frozen=True):
    selects: bool

    def __str__(self) -> str:
        fact = _("The penalty pulls the coefficients towards zero, so there are no intervals or p-values.")
        rivals = _("Of terms that tell much the same, it may keep any one.")
        return sentences(fact, rivals if self.selects else "")


class NothingPredicts(Routine, frozen=True):
    sentence = N_("In cross-validation, no lighter penalty did better than the heaviest: the terms predict nothing.")


class StaysStraight(Note, frozen=True):
    curves: tuple[str, ...]
    sentence = N_("A curve needs three distinct values, so a straight line stands for {curves}.")


class CurvesSeparate(Note, frozen=True):
    sentence = N_(
        "A curved boundary separates the classes, or nearly, so the data cannot say how sharp it is. A light penalty "
        "on all terms keeps the probabilities and their band from the extremes."
    )


class FollowsCopies(Note, frozen=True):
    weights: str
    advice = ("weight_kind", "precision")
    sentence = N_(
        "The curve follows the rows closely, as each is read as {weights} identical copies. If a row is the mean of "
        "that many, give {option}."
    )


class FewBases(Note, frozen=True):
    curves: tuple[str, ...]
    sentence = N_(
        "There is no room for more bases in {curves}, and most are in use, so finer detail may be missing from the fit "
        "and its band. Fit fewer curves at once, or a smaller region."
    )
