"""The table of families."""

from sureline.families.distributions import Binomial, Gamma, Gaussian, NegativeBinomial, Poisson
from sureline.families.family import Family, Outcome
from sureline.families.kinds import Amounts, Counts, OrderedLabels, OutcomeKind, Proportions, Successes, TwoLabels
from sureline.families.links import Identity, Log, Logit
from sureline.families.ordinal import Ordinal
from sureline.families.several import MULTINOMIAL

__all__ = ["FAMILIES", "MODELS", "Family", "Outcome"]

_ALL = (
    Gaussian("linear", "linear", "Linear regression", OutcomeKind(), Identity()),
    Binomial("logistic", "logistic", Logit.titles[0], TwoLabels(), Logit()),
    Binomial("binomial", "logistic", Logit.titles[1], Successes(), Logit()),
    Binomial("proportion", "logistic", Logit.titles[1], Proportions(), Logit()),
    MULTINOMIAL,
    Ordinal("ordinal", "ordinal", "Ordinal logistic regression", OrderedLabels(), Logit()),
    Poisson("poisson", "poisson", "Poisson regression", Counts(), Log()),
    NegativeBinomial("negbin", "negbin", "Negative binomial regression", Counts(), Log()),
    Gamma("gamma", "gamma", "Gamma regression", Amounts(), Log()),
)
FAMILIES: dict[str, Family] = {each.name: each for each in _ALL}
MODELS = tuple(dict.fromkeys(each.model for each in _ALL))
