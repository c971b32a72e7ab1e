"""The perceptron."""

from dataclasses import dataclass

import numpy as np

from sureline.estimators.classifiers import Classifier
from sureline.model import Model


@dataclass(eq=False, repr=False)
class Perceptron(Classifier):
    """The mistake-driven rule, ending in a verdict that can be checked.

    If `separable_`, the line has no errors and `margin_` is its distance from the nearest row. If not,
    `witness_` holds the positions of a few rows that no line separates, and the line is the best one seen.

    max_epochs: the most passes of the rule. An exact solver settles what they do not.
    max_margin: True gives the line of widest margin in the user's units; False keeps the rule's own.

    >>> import sureline
    >>> model = sureline.Perceptron().fit([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])
    >>> model.separable_, model.witness_.tolist()
    (False, [0, 1, 2, 3])
    """

    _learner = "perceptron"

    max_epochs: int = 1000
    max_margin: bool = True

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        verdict = model.findings.verdict
        assert verdict is not None
        self.separable_ = verdict.separable
        self.margin_ = verdict.margin
        self.n_errors_ = int(verdict.n_errors) if float(verdict.n_errors).is_integer() else verdict.n_errors
        self.n_epochs_ = verdict.n_epochs
        self.witness_ = None if verdict.separable else np.array(verdict.witness)
