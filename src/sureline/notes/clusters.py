"""Notes on clustered errors."""

from sureline.names import listed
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


class OneCluster(Departure, frozen=True):
    terms: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"The estimate of {listed(self.terms)} rests on a single cluster, which cannot show how clusters vary. "
            "Its standard error is too small, and its p-value cannot be trusted. Merge that level with another."
        )
