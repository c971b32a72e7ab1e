"""Notes on penalised fits: the ridge, the lasso and curves."""

from sureline.doors import option
from sureline.language import _, sentences
from sureline.names import listed
from sureline.notes import Departure, Note


class MoreTermsThanRows(Departure, frozen=True):
    n_terms: int
    n_rows: int

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"alpha": "auto", "l1_ratio": 1}]

    def __str__(self) -> str:
        return _(
            "There are more terms ({terms:,}) than different rows ({rows:,}), so the rows alone cannot settle the "
            "coefficients. A ridge penalty tuned by cross-validation is used instead. To pick out a few terms, give "
            "{alpha} and {ratio}.",
            terms=self.n_terms,
            rows=self.n_rows,
            alpha=option("alpha", "auto"),
            ratio=option("l1_ratio", 1),
        )


class Penalised(Note, frozen=True):
    selects: bool

    def __str__(self) -> str:
        fact = _("The penalty pulls the coefficients towards zero, so there are no intervals or p-values.")
        rivals = _("Of terms that tell much the same, it may keep any one.")
        return sentences(fact, rivals if self.selects else "")


class NothingPredicts(Note, frozen=True):
    def __str__(self) -> str:
        return _("In cross-validation, no lighter penalty did better than the heaviest: the terms predict nothing.")


class StaysStraight(Note, frozen=True):
    curves: tuple[str, ...]

    def __str__(self) -> str:
        return _(
            "A curve needs three distinct values, so a straight line stands for {curves}.", curves=listed(self.curves)
        )


class CurvesSeparate(Note, frozen=True):
    def __str__(self) -> str:
        return _(
            "A curved boundary separates the classes, or nearly, so the data cannot say how sharp it is. A light "
            "penalty on all terms keeps the probabilities and their band from the extremes."
        )


class FollowsCopies(Note, frozen=True):
    weights: str

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"weight_kind": "precision"}]

    def __str__(self) -> str:
        return _(
            "The curve follows the rows closely, as each is read as {weights} identical copies. If a row is the mean "
            "of that many, give {option}.",
            weights=self.weights,
            option=option("weight_kind", "precision"),
        )


class FewBases(Note, frozen=True):
    curves: tuple[str, ...]

    def __str__(self) -> str:
        return _(
            "There is no room for more bases in {curves}, and most are in use, so finer detail may be missing from "
            "the fit and its band. Fit fewer curves at once, or a smaller region.",
            curves=listed(self.curves),
        )
