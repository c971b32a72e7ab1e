"""Models of counts."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from sureline.estimators.base import Regressor
from sureline.estimators.straight import Straight


@dataclass(eq=False, repr=False)
class PoissonRegression(Regressor, Straight):
    """Counts, whose mean is e^score. The parameters are those of `LogisticRegression`.

    >>> import sureline
    >>> model = sureline.PoissonRegression().fit([[0], [0], [1], [1]], [4, 6, 9, 11])
    >>> round(model.summary().to_dict()["rate_ratios"][0]["ratio"], 6)
    2.0
    """

    _family = "poisson"

    _: KW_ONLY
    firth: bool | Literal["auto"] = "auto"
    inference: Literal["auto", "profile", "wald"] = "auto"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags
