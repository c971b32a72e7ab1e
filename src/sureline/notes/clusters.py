"""Notes on clustered errors."""

from sureline.language import _, ngettext
from sureline.names import listed
from sureline.notes import Departure, Note


class NoClusterTest(Departure, frozen=True):
    terms: tuple[str, ...]
    column: str

    def __str__(self) -> str:
        return ngettext(
            "The estimate of {terms} rests on a single {column}, which cannot show how clusters vary. So it has no "
            "standard error, interval or test, and nor has a prediction that depends on it.",
            "The estimates of {terms} each rest on a single {column}, which cannot show how clusters vary. So they "
            "have no standard errors, intervals or tests, and nor has a prediction that depends on them.",
            len(self.terms),
            terms=listed(self.terms),
            column=self.column,
        )


class LevelsAreClusters(Departure, frozen=True):
    column: str

    def __str__(self) -> str:
        return _(
            "Each level of {column} is a single cluster, which cannot show how clusters vary. So those levels, the "
            "intercept and the predictions have no intervals or tests. A formula that ends in | {column} does not "
            "show the levels.",
            column=self.column,
        )


class TwoClusters(Departure, frozen=True):
    column: str

    def __str__(self) -> str:
        return _(
            "There are only two values of {column}, which cannot show how clusters vary. So there are no standard "
            "errors, intervals or tests.",
            column=self.column,
        )


class FewBehind(Note, frozen=True):
    terms: tuple[str, ...]

    def __str__(self) -> str:
        return ngettext(
            "Few clusters carry the estimate of {terms}, so its interval is much wider than two standard errors.",
            "Few clusters carry the estimates of {terms}, so their intervals are much wider than two standard errors.",
            len(self.terms),
            terms=listed(self.terms),
        )


# The next three are only in files of format 2, whose intervals have no small-sample correction.


class FewClusters(Note, frozen=True):
    count: int

    def __str__(self) -> str:
        return _(
            "With only {count} clusters, intervals tend to be too narrow, and p-values too small.", count=self.count
        )


class ClusterIsTerm(Departure, frozen=True):
    column: str

    def __str__(self) -> str:
        return _(
            "Each level of {column} is a single cluster, so the errors of the intercept and of those levels are far "
            "too small. The other terms' are sound. A formula that ends in | {column} does not show them.",
            column=self.column,
        )


class OneCluster(Departure, frozen=True):
    terms: tuple[str, ...]

    def __str__(self) -> str:
        return _(
            "The estimate of {terms} rests on a single cluster, which cannot show how clusters vary. Its standard "
            "error is too small, and its p-value cannot be trusted.",
            terms=listed(self.terms),
        )


CAUTIONS = (NoClusterTest, LevelsAreClusters, TwoClusters, FewBehind, FewClusters, ClusterIsTerm, OneCluster)
