"""Notes on a model that was updated with new rows."""

from sureline.names import counted
from sureline.notes import Departure, Note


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
