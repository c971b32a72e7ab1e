"""Notes on rows that come in groups: random effects, and clustered errors."""

from sureline.doors import option
from sureline.language import N_, _, ngettext, sentences
from sureline.names import listed
from sureline.notes import Departure, Note


class NoSpread(Note, frozen=True):
    group: str
    effects: tuple[str, ...]
    simpler: str  # a formula

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"formula": self.simpler}]

    @property
    def without_formula(self) -> str:
        return ngettext(
            "The spread of {effects} between levels of {group} is estimated as zero: they differ no more than chance "
            "would make them. That is a result, and no failure. A simpler model gives the same coefficients.",
            "The spreads of {effects} between levels of {group} are estimated as zero: they differ no more than "
            "chance would make them. That is a result, and no failure. A simpler model gives the same coefficients.",
            len(self.effects),
            **self.words,
        )

    def __str__(self) -> str:
        return sentences(self.without_formula, _("Its formula is {simpler}", **self.words))


class PerfectCorrelation(NoSpread, frozen=True):
    """The other singular fit: it is a combination of the effects that has no spread."""

    @property
    def without_formula(self) -> str:
        return _(
            "The random effects of {group} ({effects}) are perfectly correlated, so that one follows from the rest: "
            "the data cannot show them varying separately. The fit still holds. Use a simpler model only if compare "
            "finds it no worse.",
            **self.words,
        )


class FarIntercepts(Note, frozen=True):
    group: str
    column: str
    centred: str  # the column less a value in the middle of the data, as a formula has it
    is_correlated: bool

    def __str__(self) -> str:
        if self.is_correlated:
            return _(
                "The random intercepts of {group} are those at {column} = 0, far from the data, so their SD and "
                "correlation say little. For the same fit with intercepts amid the data, write {centred} before the "
                "bar.",
                **self.words,
            )
        return _(
            "The slopes of {group} are taken to be uncorrelated with its intercepts at {column} = 0, far from the "
            "data. That is rarely so, and the SDs, intervals and p-values may be far off. Write {centred} before the "
            "bar.",
            **self.words,
        )


class RelatedRows(Note, frozen=True):
    column: str
    n_levels: int
    correlation: float  # of two residuals of one level
    formula: str | None  # with random effects, if the model can have them

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"formula": self.formula} if self.formula else {"cluster": self.column}]

    @property
    def without_formula(self) -> str:
        return _(
            "The fit takes the rows as independent, but those of each {column} are alike ({n_levels:,} levels; their "
            "residuals have a correlation of {correlation:.2f}). So its intervals and p-values may be far off.",
            **self.words,
        )

    def __str__(self) -> str:
        remedy = _(
            "Fit random effects, with any term whose effect may differ between levels before the bar: {formula}",
            formula=self.formula,
        )
        if self.formula is None:
            remedy = _("Give {option} to allow for that.", option=option("cluster", self.column))
        return sentences(self.without_formula, remedy)


class NoClusterTest(Departure, frozen=True):
    terms: tuple[str, ...]
    column: str

    def __str__(self) -> str:
        return ngettext(
            "The estimate of {terms} rests largely on a single {column}, which cannot show how clusters vary. So it "
            "has no standard error, interval or test, and nor has a prediction that depends on it.",
            "The estimates of {terms} each rest largely on a single {column}, which cannot show how clusters vary. So "
            "they have no standard errors, intervals or tests, and nor has a prediction that depends on them.",
            len(self.terms),
            **self.words,
        )


class LevelsAreClusters(Departure, frozen=True):
    column: str
    sentence = N_(
        "Each level of {column} is a single cluster, which cannot show how clusters vary. So those levels, the "
        "intercept and the predictions have no intervals or tests. In a linear or Poisson model, a formula that ends "
        "in | {column} does not show the levels."
    )


class TwoClusters(Departure, frozen=True):
    column: str
    sentence = N_(
        "There are only two values of {column}, which cannot show how clusters vary. So there are no standard errors, "
        "intervals or tests."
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
    sentence = N_("With only {count} clusters, intervals tend to be too narrow, and p-values too small.")


class ClusterIsTerm(Departure, frozen=True):
    column: str
    sentence = N_(
        "Each level of {column} is a single cluster, so the errors of the intercept and of those levels are far too "
        "small. The other terms' are sound. A formula that ends in | {column} does not show them."
    )


class OneCluster(Departure, frozen=True):
    terms: tuple[str, ...]
    sentence = N_(
        "The estimate of {terms} rests on a single cluster, which cannot show how clusters vary. Its standard error is "
        "too small, and its p-value cannot be trusted."
    )


CAUTIONS = (NoClusterTest, LevelsAreClusters, TwoClusters, FewBehind, FewClusters, ClusterIsTerm, OneCluster)
