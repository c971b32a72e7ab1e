"""Notes on clustered errors."""

from sureline.notes import Departure, Note


class FewClusters(Note, frozen=True):
    count: int

    def __str__(self) -> str:
        return f"With only {self.count} clusters, intervals tend to be too narrow, and p-values too small."


class ClusterIsTerm(Departure, frozen=True):
    column: str

    def __str__(self) -> str:
        return (
            f"Each level of {self.column} is a single cluster, so the errors of the intercept and of those levels are "
            f"far too small. The other terms' are sound. A formula that ends in | {self.column} does not show them."
        )
