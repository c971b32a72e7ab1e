"""Notes on a penalty."""

from sureline.doors import option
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
