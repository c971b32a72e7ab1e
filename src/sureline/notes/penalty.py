"""Notes on penalised fits: the ridge, the lasso and curves."""

from sureline.doors import option
from sureline.names import listed
from sureline.notes import Departure, Note


class MoreTermsThanRows(Departure, frozen=True):
    n_terms: int
    n_rows: int

    def __str__(self) -> str:
        return (
            f"There are more terms ({self.n_terms:,}) than different rows ({self.n_rows:,}), so the rows alone cannot "
            "settle the coefficients. A ridge penalty tuned by cross-validation is used instead. To pick out a few "
            f"terms, give {option('alpha', 'auto')} and {option('l1_ratio', 1)}."
        )


class Penalised(Note, frozen=True):
    selects: bool

    def __str__(self) -> str:
        rivals = " Of terms that tell much the same, it may keep any one." if self.selects else ""
        return f"The penalty pulls the coefficients towards zero, so there are no intervals or p-values.{rivals}"


class NothingPredicts(Note, frozen=True):
    def __str__(self) -> str:
        return "In cross-validation, no lighter penalty did better than the heaviest: the terms predict nothing."


class StaysStraight(Note, frozen=True):
    curves: tuple[str, ...]

    def __str__(self) -> str:
        return f"A curve needs three distinct values, so a straight line stands for {listed(self.curves)}."


class CurvesSeparate(Note, frozen=True):
    def __str__(self) -> str:
        return (
            "A curved boundary separates the classes, or nearly, so the data cannot say how sharp it is. A light "
            "penalty on all terms keeps the probabilities and their band from the extremes."
        )


class FollowsCopies(Note, frozen=True):
    weights: str

    def __str__(self) -> str:
        return (
            f"The curve follows the rows closely, as each is read as {self.weights} identical copies. If a row is the "
            f"mean of that many, give {option('weight_kind', 'precision')}."
        )


class FewBases(Note, frozen=True):
    curves: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"There is no room for more bases in {listed(self.curves)}, and most are in use, so finer detail may be "
            "missing from the fit and its band. Fit fewer curves at once, or a smaller region."
        )
