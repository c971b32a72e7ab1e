"""Notes on curves."""

from sureline.doors import option
from sureline.names import listed
from sureline.notes import Note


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
