"""Notes on a fit: its terms and levels, whether its estimate exists, and its updates."""

from typing import Literal

from sureline.doors import option
from sureline.language import _, ngettext, sentences
from sureline.names import counted, listed
from sureline.notes import Departure, Note

Remedy = Literal["firth", "weak firth", "firth as asked", "ridge", "none"]  # for an estimate that is not finite


def evidence(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.1g}"


def remedy_sentence(remedy: Remedy) -> str:
    return {
        "weak firth": _(
            "The estimate shown has Firth's penalty, weakened so that it adds at most one event, or 1%, to the "
            "predicted total."
        ),
        "ridge": "A light penalty on all terms keeps the curve finite.",
        "none": _("Omit {firth} for Firth's penalised estimate, which is finite.", firth=option("firth", False)),
    }.get(remedy, "Firth's penalised estimate is shown instead.")


class Redundant(Departure, frozen=True):
    terms: tuple[tuple[str, tuple[str, ...]], ...]  # each with those that it follows from
    # For each, the slots and coefficients of a sum that is zero in every row, its own slot first.
    null_vectors: tuple[tuple[tuple[int, ...], tuple[float, ...]], ...] = ()

    def __str__(self) -> str:
        reasons = (
            f"{name} (follows from {listed(others, 5)})" if others else f"{name} (constant)"
            for name, others in self.terms
        )
        return f"Dropped as redundant, since the other terms already hold all that they tell: {listed(reasons, 10)}."


class EmptyCells(Departure, frozen=True):
    cells: tuple[str, ...]

    def __str__(self) -> str:
        return f"No row has {listed(self.cells, 10)}, so nothing is estimated or predicted there."


class Collinear(Note, frozen=True):
    terms: tuple[str, ...]
    inflation: float
    can_penalise: bool = True

    def __str__(self) -> str:
        fact = _(
            "Strong collinearity: {terms} can nearly be worked out from the other terms (variance inflation up to "
            "{inflation:.3g}). That leaves the separate coefficients poorly determined. Drop a column only if it "
            "measures the same thing as another, as the rest then take on its effect.",
            terms=listed(self.terms),
            inflation=self.inflation,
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

    def __str__(self) -> str:
        return _(
            "With {terms:,} terms for {rows:,} rows, the fit follows the noise, and will predict new rows much worse "
            "than these. To predict, give {alpha}.",
            terms=self.n_terms,
            rows=self.n_rows,
            alpha=option("alpha", "auto"),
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

    def __str__(self) -> str:
        fact = _(
            "{column} has {levels:,} levels, with {size:.2g} observations each on average. So many small strata bias "
            "the other coefficients of a logistic model away from zero, to double for matched pairs. Conditional "
            "logistic regression avoids that, but is not supported.",
            column=self.column,
            levels=self.n_levels,
            size=self.size,
        )
        if self.is_firth:
            return sentences(fact, _("Firth's estimate, shown here, removes most of the bias."))
        return sentences(fact, _("Give {firth} to remove most of the bias.", firth=option("firth", True)))


class ExactFit(Note, frozen=True):
    def __str__(self) -> str:
        return "The fit is exact to rounding, so its standard errors and p-values mean nothing."


class Shrunk(Note, frozen=True):
    def __str__(self) -> str:
        return (
            "A ridge penalty biases the coefficients towards zero, so they have no standard errors or p-values. "
            "Intervals for predictions treat the penalty as a prior."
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
        terms, no_estimate = listed(self.terms, 20), "so no finite maximum-likelihood estimate exists"
        fact = {
            (True, "complete"): f"The classes are completely separated by {terms}, {no_estimate}.",
            (True, "quasi"): f"The classes are quasi-completely separated by {terms}, {no_estimate}.",
            (True, "levels"): f"All the rows with {terms} have the same outcome (quasi-complete separation), "
            f"{no_estimate}.",
            (False, "levels"): f"All the rows with {terms} have no events, {no_estimate}.",
        }.get((self.classes, self.kind), f"Some rows with no events are set apart by {terms}, {no_estimate}.")
        return f"{fact} {remedy_sentence(self.remedy)}"


class UnboundedBoundary(Note, frozen=True):
    column: str

    def __str__(self) -> str:
        return (
            f"The 95% interval of a boundary is unbounded: the data cannot rule out that {self.column} makes no "
            "difference there, so the boundary could lie anywhere on the open side."
        )


class AllStraight(Note, frozen=True):
    def __str__(self) -> str:
        return "Every feature stays straight: there are too few rows or distinct values for a curve."


class MarginLost(Departure, frozen=True):
    def __str__(self) -> str:
        return "The widest margin was lost in rounding, so this is another line without errors."


class NotSeparable(Note, frozen=True):
    n_witnesses: int

    def __str__(self) -> str:
        return (
            f"No line separates the classes: none can get even these {counted(self.n_witnesses, 'row')} right. "
            "For classes that overlap, logistic regression gives each row a probability instead."
        )


class NoEvents(Note, frozen=True):
    column: str
    n_levels: int
    n_rows: int

    def __str__(self) -> str:
        return (
            f"Every count is zero in {counted(self.n_levels, 'level')} of {self.column}. Those are predicted to be "
            f"zero, and their {counted(self.n_rows, 'row')}, which can tell nothing of the terms, are not counted."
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


class Singletons(Note, frozen=True):
    column: str
    n_levels: int

    def __str__(self) -> str:
        return (
            f"{self.column} has {counted(self.n_levels, 'level')} of a single row. Such a row is fitted exactly by its "
            "own level, so it tells nothing of the terms, and does not count towards the clusters."
        )


class Updated(Note, frozen=True):
    n_rows: int
    exact: bool

    def __str__(self) -> str:
        start = f"The model was updated, last with {counted(self.n_rows, 'row')}"
        if self.exact:
            return f"{start}. It equals the fit of all the rows at once."
        return (
            f"{start}. The update is approximate, since only a summary of the earlier rows is kept: expect each "
            "coefficient within a tenth of a standard error of the fit of all the rows at once."
        )


class StillWide(Departure, frozen=True):
    n_terms: int
    n_rows: int

    def __str__(self) -> str:
        return (
            f"There are still more terms ({self.n_terms:,}) than rows ({self.n_rows:,}), so a ridge penalty stands in, "
            "which only a fit of all the rows at once could tune. With enough rows, an update is exact least squares."
        )
