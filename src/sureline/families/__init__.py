"""The table of families."""

from sureline.families.distributions import Binomial, Gamma, Gaussian, NegativeBinomial, Poisson
from sureline.families.family import Family, Outcome
from sureline.families.kinds import Amounts, Counts, OrderedLabels, OutcomeKind, Proportions, Successes, TwoLabels
from sureline.families.links import Identity, Log, Logit
from sureline.families.several import MULTINOMIAL, Ordinal
from sureline.language import _

__all__ = ["FAMILIES", "MODELS", "Family", "Outcome"]

_ALL = (
    Gaussian("linear", "linear", _("Linear regression"), OutcomeKind(), Identity()),
    Binomial("logistic", "logistic", Logit.titles[0], TwoLabels(), Logit()),
    Binomial("binomial", "logistic", Logit.titles[1], Successes(), Logit()),
    Binomial("proportion", "logistic", Logit.titles[1], Proportions(), Logit()),
    MULTINOMIAL,
    Ordinal("ordinal", "ordinal", _("Ordinal logistic regression"), OrderedLabels(), Logit()),
    Poisson("poisson", "poisson", _("Poisson regression"), Counts(), Log()),
    NegativeBinomial("negbin", "negbin", _("Negative binomial regression"), Counts(), Log()),
    Gamma("gamma", "gamma", _("Gamma regression"), Amounts(), Log()),
)
FAMILIES: dict[str, Family] = {each.name: each for each in _ALL}
MODELS = tuple(dict.fromkeys(each.model for each in _ALL))
